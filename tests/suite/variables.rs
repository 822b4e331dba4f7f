//! Each variable that picks, orders or admits drivers does what the manual says.

use crate::scene::{Fake, Place, Scene};

fn three_drivers() -> Scene {
    Scene::with(["a", "b", "c"].map(Fake::driver))
}

fn unequal_drivers() -> Scene {
    Scene::with([
        Fake::driver("a-empty").set("cpus", 0),
        Fake::driver("b-accelerators")
            .set("cpus", 0)
            .set("accelerators", 5),
        Fake::driver("c-cpu"),
        Fake::driver("d-cpu"),
        Fake::driver("e-cpu-and-more").set("accelerators", 1),
        Fake::driver("f-cpus").set("cpus", 3),
        Fake::driver("g-gpu").set("cpus", 0).set("gpus", 1),
    ])
}

#[test]
fn ocl_icd_vendors_takes_directories_manifests_and_libraries_in_order() {
    let scene = three_drivers();
    scene.manifest("inputs/more/d.icd", scene.library(Fake::driver("d")));
    scene.rename(scene.library(Fake::driver("e")), "lib/libe.so");
    let items = [
        "c.icd".into(),
        scene.text("inputs/more"),
        "libe.so".into(),
        scene.text("drivers/libb.so"),
        scene.text("vendors/a.icd"),
    ];
    let outcome = scene
        .host("list")
        .env("OCL_ICD_VENDORS", items.join(":"))
        .run();
    outcome.has_platforms(&["c", "d", "e", "b", "a"]).is_quiet();
}

#[test]
fn ocl_icd_vendors_replaces_the_default() {
    let scene = three_drivers();
    let outcome = scene.host("list").env("OCL_ICD_VENDORS", ":b.icd:").run();
    outcome.has_platforms(&["b"]).is_quiet();
}

#[test]
fn a_bare_manifest_name_is_sought_in_the_vendors_directory_and_then_here() {
    let scene = three_drivers();
    scene.manifest("work/a.icd", scene.library(Fake::driver("shadowed")));
    scene.manifest("work/local.icd", scene.library(Fake::driver("local")));
    let outcome = scene
        .host("list")
        .env("OCL_ICD_VENDORS", "a.icd:local.icd")
        .run();
    outcome.has_platforms(&["a", "local"]);
}

#[test]
fn extra_libraries_come_first_but_do_not_displace_a_gpu() {
    let scene = Scene::with([Fake::driver("cpu"), Fake::driver("gpu").set("gpus", 1)]);
    let extras = ["y", "x"].map(|name| scene.library(Fake::driver(name)));
    let extras = std::env::join_paths(extras).unwrap();
    let outcome = scene.host("list").env("OCL_ICD_FILENAMES", extras).run();
    outcome.has_platforms(&["gpu", "y", "x", "cpu"]);
}

#[test]
fn platforms_sort_by_gpus_then_cpus_then_devices_and_ties_keep_their_order() {
    let scene = unequal_drivers();
    let sorted = [
        "g-gpu",
        "f-cpus",
        "e-cpu-and-more",
        "c-cpu",
        "d-cpu",
        "b-accelerators",
        "a-empty",
    ];
    for sort in ["", "devices", ""] {
        let outcome = scene.host("list").env("OCL_ICD_PLATFORM_SORT", sort).run();
        outcome.has_platforms(&sorted).is_quiet();
    }
    let mut discovered = sorted;
    discovered.sort();
    let outcome = scene
        .host("list")
        .env("OCL_ICD_PLATFORM_SORT", "none")
        .run();
    outcome.has_platforms(&discovered);
}

#[test]
fn the_default_platform_is_chosen_by_index() {
    let scene = three_drivers();
    let with_index = |index| {
        scene
            .host("null-platform list")
            .env("OCL_ICD_DEFAULT_PLATFORM", index)
            .run()
    };
    with_index("2")
        .has_platforms(&["a", "b", "c"])
        .prints("default-platform", &["c"])
        .prints("default-device", &["c-cpu0"])
        .prints("default-context", &["c-cpu0"]);
    with_index("3")
        .has_platforms(&["a", "b", "c"])
        .prints("default-platform", &["-32"])
        .prints("default-device", &["-32"])
        .prints("default-context", &["-32"]);
}

#[test]
fn select_and_disable_match_the_manifest_or_the_library() {
    let scene = three_drivers();
    let cases: [(_, _, &[_]); 7] = [
        ("OCL_LOADER_SELECT", "b", &["b"]),
        ("OCL_LOADER_SELECT", "c.icd,a", &["a", "c"]),
        ("OCL_LOADER_SELECT", "libb.so", &["b"]),
        ("OCL_LOADER_SELECT", "?.icd", &["a", "b", "c"]),
        ("OCL_LOADER_DISABLE", "b", &["a", "c"]),
        ("OCL_LOADER_DISABLE", "liba*,c.icd", &["b"]),
        ("OCL_LOADER_DISABLE", "*", &[]),
    ];
    for (variable, globs, kept) in cases {
        let outcome = scene.host("list").env(variable, globs).log("info").run();
        outcome.has_platforms(kept);
        let journal = scene.take_journal();
        for name in ["a", "b", "c"].iter().filter(|name| !kept.contains(name)) {
            outcome.skips(&format!("{name}.icd"), "filtered", &[variable]);
            assert!(!journal.mentions(name), "{variable}={globs} loaded {name}");
        }
    }
}

#[test]
fn disable_narrows_what_select_chose() {
    three_drivers()
        .host("list")
        .env("OCL_LOADER_SELECT", "a,b")
        .env("OCL_LOADER_DISABLE", "a")
        .run()
        .has_platforms(&["b"])
        .is_quiet();
}

#[test]
fn devices_are_picked_by_type_or_name_and_platforms_without_one_disappear() {
    let scene = Scene::with([Fake::driver("mixed").set("gpus", 2), Fake::driver("plain")]);
    let picking = |devices| scene.host("list").env("OCL_LOADER_DEVICES", devices).run();
    picking("gpu")
        .has_platforms(&["mixed"])
        .prints("device", &["mixed-gpu0", "mixed-gpu1"]);
    picking("cpu").prints("device", &["mixed-cpu0", "plain-cpu0"]);
    picking("*gpu1,plain*").prints("device", &["mixed-gpu1", "plain-cpu0"]);
    picking("accelerator").has_platforms(&[]);
}

#[test]
fn isolation_off_starts_no_helper_and_keeps_no_record() {
    let scene = three_drivers();
    let outcome = scene.host("list").env("OCL_LOADER_ISOLATION", "off").run();
    outcome.has_platforms(&["a", "b", "c"]).is_quiet();
    assert!(!scene.journal().helper_ran());
    assert!(scene.files(scene.cache()).is_empty());
}

#[test]
fn an_empty_value_counts_as_unset() {
    let names = "OCL_LOADER_LOG OCL_LOADER_LOG_FILE OCL_LOADER_SELECT OCL_LOADER_DISABLE \
        OCL_LOADER_DEVICES OCL_LOADER_ISOLATION OCL_LOADER_TIMEOUT OCL_LOADER_BIND OCL_ICD_VENDORS \
        OCL_ICD_FILENAMES OCL_ICD_PLATFORM_SORT OCL_ICD_DEFAULT_PLATFORM OPENCL_LAYERS \
        OCL_ICD_ASSUME_ICD_EXTENSION OCL_ICD_ENABLE_TRACE OCL_ICD_DEBUG OCL_ICD_FORCE_LEGACY_TERMINATION";
    let scene = Scene::with([
        Fake::driver("good"),
        Fake::driver("plain").set("extensions", "none"),
    ]);
    let launch = names
        .split_whitespace()
        .fold(scene.host("list"), |launch, name| launch.env(name, ""));
    launch
        .run()
        .has_platforms(&["good"])
        .rejects("plain.icd", "not-a-driver", &[])
        .logs_once(&["ocl-loader"]);
}

#[test]
fn a_senseless_value_gets_one_warning_and_the_default() {
    let cases = [
        ("OCL_LOADER_TIMEOUT", "soon"),
        ("OCL_LOADER_TIMEOUT", "-1"),
        ("OCL_LOADER_TIMEOUT", "NaN"),
        ("OCL_LOADER_ISOLATION", "perhaps"),
        ("OCL_LOADER_BIND", "tight"),
        ("OCL_LOADER_LOG", "ocl=loud"),
        ("OCL_ICD_PLATFORM_SORT", "upwards"),
        ("OCL_ICD_DEFAULT_PLATFORM", "first"),
    ];
    for (name, value) in cases {
        let scene = Scene::with([Fake::driver("cpu"), Fake::driver("gpu").set("gpus", 1)]);
        scene
            .host("list null-platform")
            .env(name, value)
            .run()
            .has_platforms(&["gpu", "cpu"])
            .prints("default-platform", &["gpu"])
            .logs_once(&["warning", name])
            .logs_once(&[""]);
        assert!(scene.journal().loads("cpu", Place::Helper) > 0, "{name}");
    }
}
