//! Where no helper can run safely, healthy drivers load and the program survives.

use crate::scene::{Build, Fake, NOBODY, POCL, Scene};
use std::os::unix::fs::chown;

fn healthy_machine() -> Scene {
    Scene::with([Fake::driver("a"), Fake::driver("b")])
}

#[test]
fn a_set_uid_program_honours_no_variable_and_starts_no_helper() {
    let scene = Scene::with([Fake::driver("planted"), Fake::layer("spy")]);
    let driver = scene.path("drivers/libplanted.so");
    Build::host()
        .rpath(&scene.text("lib"))
        .write_to(&scene.path("bin/set-uid"));
    // Stepping down from root sets AT_SECURE too, and leaves no way up lying in /tmp.
    chown(scene.path("bin/set-uid"), Some(NOBODY), None).expect("this test must run as root");
    scene.chmod("bin/set-uid", 0o4700);
    scene.manifest("wheel/.libs/planted.icd", &driver);

    let outcome = scene
        .program("bin/set-uid")
        .steps("secure children list children loader-info")
        .env("OCL_ICD_VENDORS", &driver)
        .env("OCL_ICD_FILENAMES", &driver)
        .env("PYOPENCL_HOME", scene.path("wheel"))
        .env("OPENCL_LAYERS", scene.path("drivers/libspy.so"))
        .env("OCL_LOADER_DISABLE", "*")
        .env("OCL_LOADER_DEVICES", "nothing")
        .env("OCL_LOADER_LOG_FILE", scene.path("run/log"))
        .env("XDG_RUNTIME_DIR", scene.path("run"))
        .log("debug")
        .run();
    outcome
        .prints("secure", &["1"])
        .prints("loader-name", &["ocl-loader"])
        .shows(POCL)
        .never_logs("ocl-loader: debug");
    let children = outcome.values("children");
    assert_eq!(children[0], children[1], "a process was started");
    assert!(!scene.journal().mentions("planted") && !scene.journal().mentions("spy"));
    assert!(scene.files("run").is_empty());
}

#[test]
fn under_a_process_limit_drivers_load_without_isolation() {
    let scene = healthy_machine();
    let launch = scene.host("limit-processes state list state").user(NOBODY);
    launch.run().has_platforms(&["a", "b"]).is_quiet();
    let outcome = launch.log("info").run();
    outcome.logs(&["info", "without isolation"]);
    assert_eq!(outcome.values("state")[0], outcome.values("state")[1]);
}

#[test]
fn a_limit_that_admits_only_part_of_the_helper_loses_no_driver() {
    // No other process has this user, so the limit counts the host and its helper alone.
    let user = 3_000_000 + std::process::id();
    for limit in ["--nproc=2", "--nproc=3"] {
        let scene = healthy_machine();
        let launch = scene.host("list").through(["prlimit", limit]).user(user);
        launch.run().has_platforms(&["a", "b"]).is_quiet();
    }
}

#[test]
fn a_filter_that_forbids_new_processes_is_survived() {
    for verdict in ["kill", "trap", "refuse"] {
        // A program may filter itself, or be started with a filter as a service manager does.
        for then in ["", "exec"] {
            let scene = healthy_machine();
            let outcome = scene
                .host(&format!("seccomp {verdict} {then} list"))
                .log("info")
                .run();
            outcome
                .has_platforms(&["a", "b"])
                .logs(&["info", "without isolation"])
                .never_logs("warning");
        }
    }
}

#[test]
fn a_filter_added_inside_a_container_is_survived() {
    let scene = healthy_machine();
    let outcome = scene
        .host("seccomp allow in-child exec seccomp kill list")
        .run();
    outcome.has_platforms(&["a", "b"]).is_quiet();
}

#[test]
fn an_ordinary_containers_filter_keeps_isolation() {
    Scene::with([Fake::crashing("bad"), Fake::driver("good")])
        .host("seccomp allow in-child exec list")
        .run()
        .has_platforms(&["good"])
        .rejects("bad.icd", "crashed", &[]);
}

#[test]
fn with_no_proc_file_system_drivers_load() {
    let scene = healthy_machine();
    let outcome = scene
        .host("list")
        .after_mounting("mount -t tmpfs none /proc")
        .run();
    outcome.has_platforms(&["a", "b"]).is_quiet();
}
