//! The shapes of driver that the loader accepts, and how it starts.

use crate::scene::{Fake, Place, Scene};

#[test]
fn a_driver_may_offer_its_entry_points_in_any_way_that_other_loaders_accept() {
    let scene = Scene::with([
        Fake::driver("a-by-lookup"),
        Fake::driver("b-table-only").set("withhold", "clGetPlatformInfo"),
        Fake::driver("c-icd2")
            .set("icd", 2)
            .set("withhold", "clGetPlatformInfo"),
        Fake::driver("d-by-symbol")
            .define("FAKE_EXPORTS")
            .set("withhold", "clGetPlatformInfo")
            .set("withhold", "clIcdGetPlatformIDsKHR"),
    ]);
    scene
        .list()
        .has_platforms(&["a-by-lookup", "b-table-only", "c-icd2", "d-by-symbol"])
        .is_quiet();
}

#[test]
fn a_driver_may_have_several_platforms() {
    let scene = Scene::with([Fake::driver("many").set("platforms", 3).set("icd", 2)]);
    scene
        .list()
        .prints("device", &["many-cpu0", "many.1-cpu0", "many.2-cpu0"]);
}

#[test]
fn each_platform_is_judged_by_itself() {
    for flaw in ["null-platform", "null-table", "huge-strings"] {
        let scene = Scene::with([Fake::driver("mixed").set("platforms", 2).set("flaw", flaw)]);
        let outcome = scene.host("list report").run();
        outcome.has_platforms(&["mixed.1"]);
        assert_eq!(outcome.reported("mixed.icd")["status"], "loaded");
    }
}

#[test]
fn nothing_happens_before_the_first_call() {
    let scene = Scene::with([Fake::driver("good"), Fake::layer("spy")]);
    scene.host("secure").log("debug").run().is_quiet();
    assert!(!scene.journal().mentions("good") && !scene.journal().mentions("spy"));
    assert!(!scene.cache().exists());
}

#[test]
fn it_starts_once_however_many_threads_call() {
    let scene = Scene::with([Fake::driver("slow").on("load", "sleep 100")]);
    scene
        .host("race 32 list list")
        .log("info")
        .run()
        .prints("racer", &["1"; 32])
        .logs_once(&["slow.icd loaded"]);
    assert_eq!(scene.journal().loads("slow", Place::Program), 1);
}

#[test]
fn a_driver_may_call_back_in_while_it_starts() {
    // A thread started by a constructor cannot use the dynamic linker, so that pair is left out.
    let cases = [
        ("load", "call-back"),
        ("platforms", "call-back"),
        ("devices", "call-back"),
        ("platforms", "call-back-from-thread"),
        ("devices", "call-back-from-thread"),
    ];
    for (stage, action) in cases {
        let scene = Scene::with([
            Fake::driver("caller").on(stage, action),
            Fake::driver("good"),
        ]);
        for isolation in ["", "", "off"] {
            let launch = scene.host("list").env("OCL_LOADER_ISOLATION", isolation);
            launch.run().has_platforms(&["caller", "good"]).is_quiet();
            let journal = scene.take_journal();
            assert!(
                journal
                    .events("caller", Place::Program)
                    .contains(&"called-back")
            );
            assert!(journal.loads("good", Place::Helper) <= 2, "{journal:?}");
        }
    }
}
