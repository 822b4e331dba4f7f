//! Whatever changes between launches, records never alter what a program sees.

use crate::idle::conditional_driver;
use crate::scene::Scene;
use proptest::collection::vec;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use std::cell::Cell;
use std::fs;

/// What each driver's device depends on. Each input can be switched on and off.
const INPUTS: [(&str, &str); 7] = [
    ("file", "if opens-raw ~/inputs/file"),
    ("content", "if holds-1 ~/inputs/content"),
    ("directory", "if has-entries ~/inputs/directory"),
    ("link", "if links-to-1 ~/inputs/link"),
    ("variable", "if env variable"),
    ("environ", "if environ environ"),
    ("upgrade", "if env never"),
];

fn switch(scene: &Scene, input: &str, on: bool) {
    let digit = if on { "1" } else { "0" };
    let presence = |name| match on {
        true => drop(scene.write(name, "")),
        false => drop(fs::remove_file(scene.path(name))),
    };
    match input {
        "file" => presence("inputs/file"),
        "directory" => presence("inputs/directory/entry"),
        "content" => drop(scene.write("inputs/content", digit)),
        "link" => scene.shell(&format!("ln -sfn {digit} inputs/link")),
        "upgrade" => drop(scene.library(conditional_driver(
            input,
            if on { "" } else { "if env never" },
        ))),
        // Variables belong to the launch.
        _ => {}
    }
}

#[test]
fn a_launch_with_records_sees_what_a_launch_without_them_sees() {
    let mut runner = TestRunner::new(Config {
        cases: 8,
        max_shrink_iters: 40,
        rng_seed: RngSeed::Fixed(0x1d1e),
        failure_persistence: None,
        ..Config::default()
    });
    let idle_launches = Cell::new(0);
    // A step switches one input, and then launches up to three times.
    let steps = vec((0..INPUTS.len(), 0..4), 4..16);
    let result = runner.run(&steps, |steps| {
        let scene =
            Scene::with(INPUTS.map(|(name, condition)| conditional_driver(name, condition)));
        let mut on = [false; INPUTS.len()];
        for (index, launches) in steps {
            on[index] = !on[index];
            switch(&scene, INPUTS[index].0, on[index]);
            let switched_on = INPUTS.iter().zip(on).filter(|(_, on)| *on);
            let launch = switched_on
                .map(|((name, _), _)| *name)
                .filter(|name| ["variable", "environ"].contains(name))
                .fold(scene.host("list").log("info"), |launch, name| {
                    launch.env(name, "1")
                });

            let truth = launch.clone().env("OCL_LOADER_ISOLATION", "off").run();
            assert_eq!(
                truth.values("device").len(),
                on.iter().filter(|on| **on).count()
            );
            for _launch in 0..launches {
                let outcome = launch.run();
                assert_eq!(outcome.stdout, truth.stdout);
                idle_launches.set(idle_launches.get() + outcome.lines_with(&["idle"]).len().min(1));
            }
        }
        Ok(())
    });
    result.unwrap();
    assert!(idle_launches.get() > 0, "no launch used a record");
}
