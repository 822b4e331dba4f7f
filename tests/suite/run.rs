//! `ocl-loader run`, with and without `--fix`.

use crate::doctor_program::{machine_with_an_old_program, machine_with_intels_runtime};
use crate::scene::{Fake, Scene};
use std::os::unix::process::ExitStatusExt;

#[test]
fn the_program_gets_this_loader_and_keeps_its_own_preloads() {
    let scene = Scene::with([Fake::driver("a")]);
    let own = scene.versioned("inputs/libown.so", &["OWN_1"]);
    let launch = scene
        .command("run -- ../bin/host list loader-info mapped libown.so")
        .unset("LD_LIBRARY_PATH");
    launch
        .env("LD_PRELOAD", own)
        .run()
        .has_platforms(&["a"])
        .prints("loader-name", &["ocl-loader"])
        .prints("mapped", &["yes"])
        .is_quiet();
}

#[test]
fn exit_statuses_and_signals_are_passed_on() {
    let scene = Scene::new();
    scene.command("run -- sh -c").args(["exit 42"]).exits(42);
    assert_eq!(
        scene
            .command("run -- ../bin/host abort")
            .start()
            .finish()
            .status
            .signal(),
        Some(6)
    );
    scene
        .command("run -- no-such-program")
        .exits(127)
        .logs(&["cannot run no-such-program"]);
}

#[test]
fn a_command_with_no_library_beside_it_unpacks_its_own() {
    let scene = Scene::with([Fake::driver("a")]);
    let launch = scene
        .command("run -- ../bin/host list which")
        .unset("LD_LIBRARY_PATH");
    scene.remove("lib/libOpenCL.so.1");
    launch
        .run()
        .has_platforms(&["a"])
        .says(&["loader", &scene.text("home/.cache/ocl-loader/")]);
}

#[test]
fn a_confirmed_fix_is_applied_and_named() {
    let scene = machine_with_an_old_program();
    scene
        .command("run -- ../bin/old list")
        .run()
        .has_platforms(&[]);
    let outcome = scene.command("run --fix -- ../bin/old list").run();
    outcome.has_platforms(&["vendor"]).logs(&[
        "vendor.icd",
        "LD_PRELOAD=",
        "drivers/libcxx.so.6",
        "tried",
    ]);
    scene
        .command("run --fix -- ../bin/host list")
        .run()
        .has_platforms(&["vendor"])
        .logs(&["no fix to apply"]);
}

#[test]
fn a_fix_that_harms_another_driver_or_gives_up_safety_is_not_applied() {
    let scene = Scene::with([
        Fake::driver("a").on("load", "if env B_ENABLE abort"),
        Fake::driver("b")
            .set("cpus", 0)
            .on("load", "if env B_ENABLE set cpus 1"),
        Fake::driver("c").define("FAKE_NEEDS=nowhere"),
    ]);
    let outcome = scene.command("run --fix -- ../bin/host list").run();
    outcome
        .prints("device", &["a-cpu0"])
        .logs(&["no fix to apply"]);
}

#[test]
#[ignore = "slow: run by make test"]
fn real_drivers_intels_runtime_is_fixed_for_clpeak() {
    let scene = machine_with_intels_runtime();
    scene
        .command("run --fix -- clpeak --kernel-latency")
        .run()
        .logs(&["LD_PRELOAD=", "libstdc++.so.6"])
        .shows("Kernel launch latency");
}
