//! A hung driver costs one time limit, and a slow one is waited for.

use crate::isolation::STAGES;
use crate::scene::{Fake, Launch, Place, Scene, wait_until};
use std::thread;
use std::time::Duration;

const LIMIT: u64 = 2;

fn impatient(scene: &Scene) -> Launch {
    scene
        .host("list")
        .env("OCL_LOADER_TIMEOUT", LIMIT.to_string())
}

/// A machine whose driver has timed out twice in a row, and hangs while `inputs/hang` exists.
fn twice_timed_out() -> Scene {
    let stuck = Fake::driver("stuck").on("load", "unless env CURED if exists ~/inputs/hang hang");
    let scene = Scene::with([Fake::driver("good"), stuck]);
    scene.write("inputs/hang", "");
    for _launch in 1..=2 {
        impatient(&scene)
            .run()
            .rejects("stuck.icd", "timed-out", &[]);
        assert!(scene.take_journal().loads("stuck", Place::Helper) > 0);
    }
    scene
}

fn assert_timed_out_at_every_stage(action: &str) {
    let stuck = STAGES.map(|(stage, _)| Fake::driver(stage).on(stage, action));
    let scene = Scene::with(stuck.into_iter().chain([Fake::driver("good")]));
    for _launch in 1..=2 {
        let outcome = impatient(&scene).run();
        outcome.has_platforms(&["good"]);
        for (stage, stage_name) in STAGES {
            outcome.rejects(&format!("{stage}.icd"), "timed-out", &[stage_name]);
            assert_eq!(scene.journal().loads(stage, Place::Program), 0);
        }
        assert_eq!(scene.processes(), [0; 0]);
    }
}

#[test]
fn a_driver_that_sleeps_forever_is_timed_out() {
    assert_timed_out_at_every_stage("hang");
}

#[test]
fn a_driver_that_spins_forever_is_timed_out() {
    assert_timed_out_at_every_stage("spin");
}

#[test]
fn several_hung_drivers_cost_about_one_limit() {
    let stuck = (0..8).map(|n| Fake::driver(&format!("stuck{n}")).on("platforms", "hang"));
    let scene = Scene::with(stuck.chain([Fake::driver("z")]));
    let outcome = impatient(&scene).run();
    outcome.has_platforms(&["z"]);
    assert_eq!(
        outcome.lines_with(&["rejected [timed-out]"]).len(),
        8,
        "{outcome}"
    );
    assert!(
        outcome.elapsed.as_secs() < 3 * LIMIT,
        "{:?}",
        outcome.elapsed
    );
}

#[test]
fn a_slow_driver_is_waited_for_and_named_once() {
    let slow = Fake::driver("slow").on("load", "if helper sleep 4000");
    let scene = Scene::with([Fake::driver("good"), slow]);
    scene
        .list()
        .has_platforms(&["good", "slow"])
        .logs_once(&["waiting for", &scene.text("vendors/slow.icd")])
        .logs_once(&[""]);
}

#[test]
fn the_limit_is_for_each_driver_and_not_for_all_together() {
    let names = ["a", "b", "c", "d"];
    let scene = Scene::with(names.map(|name| Fake::driver(name).on("load", "if helper sleep 700")));
    impatient(&scene)
        .run()
        .has_platforms(&names)
        .never_logs("rejected");
}

#[test]
fn time_spent_stopped_does_not_count() {
    let driver = Fake::driver("good").on("load", "if helper sleep 300 sleep 300 sleep 300");
    let scene = Scene::with([driver]);
    let running = impatient(&scene).start();
    wait_until("the helper has the driver", || scene.journal().helper_ran());
    // A cgroup freezer or a suspend stops the helper too, whatever process group it is in.
    let signal_all = |signal: &str| {
        let ids: Vec<_> = scene.processes().iter().map(u32::to_string).collect();
        scene.shell(&format!("kill -s {signal} {} || true", ids.join(" ")));
    };
    signal_all("STOP");
    thread::sleep(Duration::from_secs(LIMIT + 1));
    signal_all("CONT");
    running
        .finish()
        .has_platforms(&["good"])
        .never_logs("rejected");
}

#[test]
fn one_time_out_is_not_remembered() {
    let scene = Scene::with([Fake::driver("once").on("load", "if exists ~/inputs/hang hang")]);
    scene.write("inputs/hang", "");
    impatient(&scene)
        .run()
        .rejects("once.icd", "timed-out", &[]);
    scene.remove("inputs/hang");
    impatient(&scene).run().has_platforms(&["once"]);
}

#[test]
fn two_time_outs_are_remembered_and_logged_until_the_driver_changes() {
    let scene = twice_timed_out();
    let outcome = impatient(&scene).run();
    outcome
        .has_platforms(&["good"])
        .rejects("stuck.icd", "timed-out", &[]);
    assert!(!scene.journal().mentions("stuck"));

    scene.install(Fake::driver("stuck"));
    impatient(&scene)
        .run()
        .has_platforms(&["good", "stuck"])
        .is_quiet();
}

#[test]
fn a_remembered_time_out_does_not_hold_for_a_longer_limit() {
    let scene = twice_timed_out();
    scene.remove("inputs/hang");
    scene.list().has_platforms(&["good", "stuck"]);
}

#[test]
fn a_remembered_time_out_does_not_hold_for_other_variables() {
    let scene = twice_timed_out();
    impatient(&scene)
        .env("CURED", "1")
        .run()
        .has_platforms(&["good", "stuck"]);
}
