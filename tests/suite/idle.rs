//! A driver with nothing to offer stays out of the program, until anything it depends on changes.

use crate::scene::{Build, Fake, Launch, NOBODY, Outcome, Place, Scene};
use std::fs::{self, File};
use std::os::unix::net::UnixListener;

const LOOK: &str = "list mapped libgpu.so";

/// A driver whose platform has a GPU when a condition of its script holds, and else no device.
pub fn conditional_driver(name: &str, condition: &str) -> Fake {
    Fake::driver(name)
        .set("cpus", 0)
        .on("devices", &format!("{condition} set gpus 1"))
}

fn gpu_driver(condition: &str) -> Fake {
    conditional_driver("gpu", condition)
}

fn machine(condition: &str) -> Scene {
    Scene::with([Fake::driver("cpu"), gpu_driver(condition)])
}

fn machine_without_a_gpu() -> Scene {
    machine("if exists ~/inputs/gpu")
}

/// Launches as often as a driver may take to become idle, and returns the last launch.
fn settle(launch: &Launch) -> Outcome {
    for _launch in 1..=2 {
        launch.run().prints("device", &["cpu-cpu0"]);
    }
    launch.run()
}

#[track_caller]
fn assert_becomes_idle(launch: &Launch) {
    settle(launch)
        .has_platforms(&["cpu", "gpu"])
        .prints("mapped", &["no"]);
}

#[track_caller]
fn assert_finds_the_gpu(launch: &Launch) {
    launch
        .run()
        .prints("device", &["gpu-gpu0", "cpu-cpu0"])
        .is_quiet();
}

/// The driver is idle after `before`, and its device appears on the first launch after `change`.
#[track_caller]
fn assert_noticed(condition: &str, before: impl Fn(&Scene), change: impl Fn(&Scene)) {
    let scene = machine(condition);
    before(&scene);
    assert_becomes_idle(&scene.host(LOOK));
    change(&scene);
    assert_finds_the_gpu(&scene.host(LOOK));
}

fn nothing(_: &Scene) {}

fn create(name: &str, content: &str) -> impl Fn(&Scene) {
    move |scene| drop(scene.write(name, content))
}

#[test]
fn a_driver_with_no_device_is_left_out_of_the_second_launch() {
    for kind in [1, 2] {
        let scene = Scene::with([
            Fake::driver("cpu"),
            gpu_driver("if env GPU").set("icd", kind),
        ]);
        let launch = scene.host(LOOK).steps("report").log("info");
        let first = launch.run();
        first.prints("mapped", &["yes"]);
        scene.take_journal();

        let second = launch.run();
        second
            .has_platforms(&["cpu", "gpu"])
            .prints("no-device", &["-1"])
            .prints("mapped", &["no"])
            .logs(&["gpu.icd loaded", "idle"])
            .notes("gpu.icd", "idle");
        assert!(!scene.journal().mentions("gpu"));
        for field in ["status", "library", "platforms"] {
            assert_eq!(
                first.reported("gpu.icd")[field],
                second.reported("gpu.icd")[field]
            );
        }
    }
}

#[test]
fn a_driver_with_no_platform_is_left_out_and_reported_as_before() {
    let gpu = Fake::driver("gpu").on("platforms", "unless exists ~/inputs/gpu set platforms 0");
    let scene = Scene::with([Fake::driver("cpu"), gpu]);
    let launch = scene.host(LOOK).log("info");
    settle(&launch).prints("mapped", &["no"]).skips(
        "gpu.icd",
        "no-platform",
        &["CL_PLATFORM_NOT_FOUND_KHR", "idle"],
    );
    scene.write("inputs/gpu", "");
    launch.run().has_platforms(&["cpu", "gpu"]);
}

#[test]
fn the_stand_in_answers_as_the_driver_would() {
    let scene = Scene::with([gpu_driver("if env GPU")
        .set("platforms", 2)
        .set("suffix", "IDLE")]);
    let queries = "query 0x900 query 0x901 query 0x902 query 0x903 query 0x904 query 0x920";
    let launch = scene.host(&format!(
        "{queries} list mapped libgpu.so contexts null-platform"
    ));
    let (real, stand_in) = (launch.run(), launch.run());
    stand_in.prints("mapped", &["no"]);
    assert_eq!(
        stand_in.stdout.replace("mapped no", "mapped yes"),
        real.stdout
    );
}

#[test]
fn a_question_the_record_cannot_answer_goes_to_the_real_driver() {
    let questions = [
        ("query 0x7fa0", "answer", "known-to-the-driver-alone"),
        ("extension-by-platform clWhoFAKE", "owner", "gpu"),
        ("extension clWhoFAKE", "owner", "gpu"),
    ];
    for kind in [1, 2] {
        let scene = Scene::with([gpu_driver("if env GPU").set("icd", kind)]);
        scene.list();
        for (question, key, answer) in questions {
            scene
                .host(&format!("{LOOK} {question} {LOOK}"))
                .run()
                .prints(key, &[answer])
                .prints("mapped", &["no", "yes"])
                .has_platforms(&["gpu", "gpu"]);
        }
    }
}

#[test]
fn a_file_that_appears_is_noticed_however_it_was_sought() {
    for check in ["opens", "opens-raw", "exists", "writable"] {
        assert_noticed(
            &format!("if {check} ~/inputs/a/b"),
            nothing,
            create("inputs/a/b", ""),
        );
    }
}

#[test]
fn a_file_that_disappears_is_noticed() {
    let remove = |scene: &Scene| scene.remove("inputs/off");
    assert_noticed(
        "unless exists ~/inputs/off",
        create("inputs/off", ""),
        remove,
    );
}

#[test]
fn new_content_is_noticed_even_with_the_same_size_and_time() {
    let overwrite = |scene: &Scene| {
        let modified = scene
            .path("inputs/switch")
            .metadata()
            .unwrap()
            .modified()
            .unwrap();
        let file = File::open(scene.write("inputs/switch", "1")).unwrap();
        file.set_modified(modified).unwrap();
    };
    assert_noticed(
        "if holds-1 ~/inputs/switch",
        create("inputs/switch", "0"),
        overwrite,
    );
}

#[test]
fn a_new_directory_entry_is_noticed() {
    let mkdir = |scene: &Scene| scene.mkdir("inputs/dri");
    assert_noticed(
        "if has-entries ~/inputs/dri",
        mkdir,
        create("inputs/dri/card0", ""),
    );
}

#[test]
fn a_link_that_points_elsewhere_is_noticed() {
    for check in ["links-to-1", "holds-1"] {
        assert_noticed(
            &format!("if {check} ~/inputs/link"),
            |scene| scene.shell("cd inputs; echo 0 > 0; echo 1 > 1; ln -s 0 link"),
            |scene| scene.shell("ln -sf 1 inputs/link"),
        );
    }
}

#[test]
fn a_device_node_that_appears_is_noticed() {
    let link = |scene: &Scene| scene.symlink("/dev/zero", "inputs/renderD128");
    assert_noticed("if opens ~/inputs/renderD128", nothing, link);
}

#[test]
fn a_library_that_appears_on_the_search_path_is_noticed() {
    let install = |scene: &Scene| Build::dependency().write_to(&scene.path("lib/libbackend.so"));
    assert_noticed("if loads libbackend.so", nothing, install);
}

#[test]
fn an_upgrade_of_the_driver_is_noticed() {
    let upgrade = |scene: &Scene| drop(scene.library(gpu_driver("")));
    assert_noticed("if env GPU", nothing, upgrade);
}

#[test]
fn a_variable_is_noticed_however_it_was_read() {
    for check in ["env", "environ"] {
        let scene = machine(&format!("if {check} ENABLE"));
        assert_becomes_idle(&scene.host(LOOK));
        assert_finds_the_gpu(&scene.host(LOOK).env("ENABLE", "1"));
        assert_becomes_idle(&scene.host(LOOK));
        assert_finds_the_gpu(&scene.host("putenv ENABLE=1 list"));
    }
}

#[test]
fn another_working_directory_is_noticed_by_a_driver_that_looks_there() {
    let scene = machine("if exists gpu.conf");
    scene.write("inputs/gpu.conf", "");
    assert_becomes_idle(&scene.host(LOOK));
    assert_finds_the_gpu(&scene.host(LOOK).directory(scene.path("inputs")));
}

#[test]
fn new_permissions_are_noticed_on_the_file_and_above_it() {
    for denied in ["inputs/dri/node", "inputs/dri"] {
        let scene = machine("if opens ~/inputs/dri/node");
        scene.write("inputs/dri/node", "");
        scene.chmod(denied, 0o700);
        let launch = scene.host(LOOK).user(NOBODY);
        assert_becomes_idle(&launch);
        scene.chmod(denied, 0o755);
        assert_finds_the_gpu(&launch);
    }
}

#[test]
fn joining_a_group_is_noticed() {
    let scene = machine("if group 4242");
    assert_becomes_idle(&scene.host(LOOK).user(NOBODY));
    assert_finds_the_gpu(&scene.host(LOOK).member(NOBODY, 4242));
}

#[test]
fn another_user_is_noticed() {
    let scene = machine("if user 0");
    assert_becomes_idle(&scene.host(LOOK).user(NOBODY));
    assert_finds_the_gpu(&scene.host(LOOK));
}

#[test]
fn a_record_does_not_outlive_the_boot() {
    let scene = machine_without_a_gpu();
    assert_becomes_idle(&scene.host(LOOK));
    scene
        .rebooted(scene.host(LOOK))
        .run()
        .prints("mapped", &["yes"]);
}

#[test]
fn a_library_of_the_program_is_noticed() {
    let scene = machine("if symbol dependency");
    Build::dependency().write_to(&scene.path("inputs/libframework.so"));
    settle(&scene.host(LOOK));
    for _launch in 1..=3 {
        assert_finds_the_gpu(&scene.host("load-globally ../inputs/libframework.so list"));
    }
}

#[test]
fn a_driver_that_reached_a_device_a_service_or_a_program_is_never_idle() {
    for reach in ["opens /dev/zero", "connects ~/inputs/socket", "runs true"] {
        let scene = machine(&format!("if {reach} if env GPU"));
        let _service = UnixListener::bind(scene.path("inputs/socket")).unwrap();
        settle(&scene.host(LOOK)).prints("mapped", &["yes"]);
    }
}

#[test]
fn a_service_that_starts_is_noticed() {
    let scene = machine("if connects ~/inputs/socket");
    drop(UnixListener::bind(scene.path("inputs/socket")).unwrap());
    settle(&scene.host(LOOK));
    fs::remove_file(scene.path("inputs/socket")).unwrap();
    let _service = UnixListener::bind(scene.path("inputs/socket")).unwrap();
    assert_finds_the_gpu(&scene.host(LOOK));
}

#[test]
fn a_driver_that_cannot_be_watched_is_loaded_as_usual() {
    // A process has one tracer at most, and here strace is the helper's.
    let scene = machine_without_a_gpu();
    let launch = scene
        .host(LOOK)
        .through(["strace", "-f", "-o", "/dev/null"]);
    settle(&launch)
        .has_platforms(&["cpu", "gpu"])
        .prints("mapped", &["yes"]);
    assert!(scene.journal().helper_ran());
}

#[test]
fn a_new_environment_costs_no_helper_and_earns_a_record_if_it_recurs() {
    let scene = machine_without_a_gpu();
    assert_becomes_idle(&scene.host(LOOK));
    scene.take_journal();

    let launch = scene.host(LOOK).env("JOB", "17");
    launch.run().prints("mapped", &["yes"]);
    assert!(!scene.take_journal().helper_ran());
    launch.run();
    launch.run().prints("mapped", &["no"]);
    scene.host(LOOK).run().prints("mapped", &["no"]);
}

#[test]
fn a_shells_volatile_variables_do_not_void_the_record() {
    let scene = machine_without_a_gpu();
    let launch = |value| {
        scene
            .host(LOOK)
            .env("_", value)
            .env("OLDPWD", value)
            .env("SHLVL", value)
    };
    assert_becomes_idle(&launch("1"));
    launch("2").run().prints("mapped", &["no"]);
}

#[test]
fn switching_off_the_cache_or_isolation_loads_every_driver() {
    for name in ["OCL_LOADER_CACHE", "OCL_LOADER_ISOLATION"] {
        let scene = machine_without_a_gpu();
        assert_becomes_idle(&scene.host(LOOK));
        scene.take_journal();
        settle(&scene.host(LOOK).env(name, "off")).prints("mapped", &["yes"]);
        assert_eq!(scene.journal().loads("gpu", Place::Program), 3);
    }
}

#[test]
fn an_idle_driver_is_not_woken_in_an_order_that_is_fatal() {
    let scene = Scene::with([
        Fake::driver("cpu").on("devices", "if loads ~/drivers/libplugin.so"),
        Fake::driver("gpu")
            .set("cpus", 0)
            .on("load", "if mapped libplugin.so abort"),
    ]);
    scene.versioned("drivers/libplugin.so", &["PLUGIN_1"]);
    assert_becomes_idle(&scene.host(LOOK));
    let known = "known-to-the-driver-alone";
    scene
        .host("query 0x7fa0")
        .run()
        .prints("answer", &[known, "-32"]);
    scene
        .host("query 0x7fa0")
        .run()
        .prints("answer", &[known, known]);
}

#[test]
fn a_driver_that_another_needs_for_its_devices_is_never_idle() {
    let scene = Scene::with([
        Fake::driver("empty").set("cpus", 0),
        Fake::driver("gpu")
            .set("cpus", 0)
            .on("devices", "if mapped libempty.so set gpus 1"),
    ]);
    for _launch in 1..=3 {
        scene.list().prints("device", &["gpu-gpu0"]);
    }
}

#[test]
fn no_record_holds_the_value_of_a_variable() {
    let driver = Fake::driver("gpu")
        .set("cpus", 0)
        .on("load", "if env TOKEN");
    let scene = Scene::with([Fake::driver("cpu"), driver]);
    assert_becomes_idle(&scene.host(LOOK).env("TOKEN", "a-secret-value"));
    for path in scene.files(scene.cache()) {
        let record = fs::read(&path).unwrap();
        assert!(
            memchr::memmem::find(&record, b"a-secret-value").is_none(),
            "{path:?}"
        );
    }
}
