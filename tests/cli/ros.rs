//! Exported nodes, built by colcon, on rclpy and the bridge. Each trial has a network of its own, with only loopback.

use serde_json::Value;

use crate::export::{HASTY, ODD_ARM, ODD_SCENARIO};
use crate::support::{Folder, in_repository};

const NODE: &str = "install/robot_policy/lib/robot_policy/node --ros-args --params-file install/robot_policy/share/robot_policy/config/parameters.yaml";

/// What lets a node import the Python package.
const PACKAGE: &str = "export PYTHONPATH=$ROLLCAGE_TEST_PACKAGE";

/// Trains, exports and builds.
fn workspace(folder: &Folder, training: &str) {
    folder.run(&format!("train {training} --out run --set eval.episodes=1"));
    build(folder);
}

/// Exports the folder's `run`, and builds it.
pub(crate) fn build(folder: &Folder) {
    folder.run("export run --format ros2 --out src/robot --name robot --steps 20");
    let python = std::env::var("ROLLCAGE_ROS_PYTHON").expect("`cargo xtask test` sets ROLLCAGE_ROS_PYTHON");
    std::os::unix::fs::symlink(std::path::Path::new(&python).parent().unwrap(), folder.path("tools"))
        .unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_rollcage"), folder.path("rollcage")).unwrap();
    folder.write("trials.py", std::fs::read(in_repository("tests/cli/ros_trials.py")).unwrap());
    let said = folder.succeeds(&format!("tools/colcon build --base-paths src >/dev/null 2>&1; {PACKAGE}; . install/setup.sh; install/robot_policy/lib/robot_policy/self_check"));
    assert!(said.starts_with("passed"), "{said}");
}

/// Runs a script with the workspace sourced. All that it starts ends with it.
fn isolated(folder: &Folder, script: &str) -> (bool, String) {
    let start = "ip link set lo up; export FASTDDS_BUILTIN_TRANSPORTS=UDPv4 ROS_HOME=$PWD/ros; unset ROS_DOMAIN_ID; . install/setup.sh";
    folder.write("trial.sh", format!("{PACKAGE}\n{start}\npython=$(readlink tools)/python\n{script}\n"));
    folder.shell("timeout -s KILL 400 unshare --map-root-user --net --pid --fork --kill-child sh -e trial.sh")
}

#[track_caller]
fn passes(folder: &Folder, trial: &str) {
    let (has_passed, said) = isolated(folder, &format!("$python trials.py {trial} {NODE}"));
    assert!(has_passed, "{said}");
}

/// The bridge's summary of some episodes in lockstep. `more` ends the node's command line.
#[track_caller]
pub(crate) fn closed_loop(folder: &Folder, episodes: usize, more: &str) -> Value {
    let bridge =
        format!("./rollcage bridge run --lockstep --episodes {episodes} --threads 1 --json > result.json");
    let (has_ended, said) =
        isolated(folder, &format!("{NODE} -p lockstep:=true -p ramp_time:=0 {more} &\n{bridge}"));
    assert!(has_ended && !said.contains("safe"), "{said}");
    serde_json::from_slice(&folder.read("result.json")).unwrap()
}

/// Returns the evaluation of the same episodes.
#[track_caller]
fn assert_as_evaluated(folder: &Folder, found: &Value, metric: &str, bound: f64) -> Value {
    let expected = folder.json(&format!("eval run --episodes {}", found["episodes"]));
    let ([low, high], rate) =
        ([0, 1].map(|end| expected["success_interval"][end].as_f64()), found["success_rate"].as_f64());
    let [ours, theirs] = [found, &expected].map(|summary| summary["metrics"][metric].as_f64().unwrap());
    assert!(low <= rate && rate <= high && (ours / theirs - 1.0).abs() < bound, "{found}\n{expected}");
    expected
}

#[test]
#[ignore = "needs rclpy and colcon; run by `cargo xtask test`"]
fn the_quadrotor_hovers_in_lockstep_and_its_node_takes_px4s_frames() {
    let folder = Folder::new();
    workspace(&folder, "quadrotor-hover");
    let flown = closed_loop(&folder, 5, "");
    assert_as_evaluated(&folder, &flown, "position_rmse", 0.05);
    assert_eq!(flown["success_rate"], 1.0);
    passes(&folder, "frames");

    // In real time, under a namespace, on the bridge's clock.
    let script = format!(
        "{NODE} -p use_sim_time:=true -p timeout:=5 -r __ns:=/drone &\n./rollcage bridge run --episodes 1 --namespace drone --set episode.duration=0.5"
    );
    let (has_ended, said) = isolated(&folder, &script);
    assert!(has_ended && said.contains("running") && said.contains("of 1 episodes"), "{said}");
}

#[test]
#[ignore = "needs rclpy and colcon; run by `cargo xtask test`"]
fn the_lidar_robot_drives_as_evaluated_and_takes_any_scanner() {
    let folder = Folder::new();
    workspace(&folder, "lidar-nav --set train.steps=4e5");
    assert_as_evaluated(&folder, &closed_loop(&folder, 5, ""), "speed", 0.02);
    passes(&folder, "scans");
}

#[test]
#[ignore = "needs rclpy and colcon; run by `cargo xtask test`"]
fn an_off_policy_actor_and_a_residual_on_it_fly_as_evaluated() {
    let folder = Folder::new();
    let brief = "quadrotor-hover-td3 --set train.steps=2e4 --set episode.duration=0.5";
    folder.run(&format!("train {brief} --out base --set eval.episodes=1"));
    workspace(&folder, &format!("{brief} --set start_from=base --set train.off_policy.residual=0.3"));
    assert_as_evaluated(&folder, &closed_loop(&folder, 5, ""), "position_rmse", 0.05);
}

/// PyPI has no `ackermann_msgs`, so the loop is closed through the array.
#[test]
#[ignore = "needs rclpy and colcon; run by `cargo xtask test`"]
fn the_car_drives_as_evaluated() {
    let folder = Folder::new();
    workspace(
        &folder,
        "race --set train.steps=1.5e6 --set map.source=track:1-2 --set episode.duration=3 --set remove=['splits']",
    );
    assert_as_evaluated(&folder, &closed_loop(&folder, 3, "-p as_array:=true"), "speed", 0.02);
    passes(&folder, "drive");
}

/// Pitfalls E1 to E3, E7 and E9.
#[test]
#[ignore = "needs rclpy and colcon; run by `cargo xtask test`"]
fn joints_go_by_name_and_a_cut_sensor_brings_safe_mode() {
    let folder = Folder::new();
    folder.write("odd.xml", ODD_ARM);
    folder.write("odd.toml", format!("{ODD_SCENARIO}metrics.lift.expr = 'sum(joints.position)'"));
    workspace(&folder, &format!("odd.toml {HASTY}"));
    let straight = closed_loop(&folder, 2, "");
    assert_as_evaluated(&folder, &straight, "lift", 1e-4);
    assert_eq!(closed_loop(&folder, 2, "-r joint_states:=shuffled & $python trials.py shuffle"), straight);
    passes(&folder, "pilot");
    passes(&folder, "timing");
    assert!(!folder.path("hacked").exists());

    let (has_ended, said) = isolated(&folder, "$python trials.py wrong & ./rollcage bridge run --lockstep");
    assert!(!has_ended && said.contains("`commands` has 1 values, and the robot takes 2"), "{said}");
}

/// A Gaussian head draws no noise, so the node must repeat the evaluation.
#[cfg(feature = "torch")]
#[test]
#[ignore = "needs rclpy and colcon; run by `cargo xtask test`"]
fn the_arm_follows_its_cameras_and_its_instruction_as_evaluated() {
    let folder = Folder::new();
    let scenario = r#"
        extends = "vla-flow-ppo"
        remove = ["splits", "policy.head", "train.flow", "tabletop.objects", "tabletop.receptacles", "tabletop.phrasings", "tabletop.first"]
        tabletop.objects = { cube = { shape = "box", size = [0.02, 0.02, 0.02], color = [0.9, 0.1, 0.1] }, ball = { shape = "sphere", size = [0.023], color = [0.1, 0.7, 0.1] } }
        tabletop.receptacles = { tray = { size = [0.05, 0.05, 0.012], color = [0.9, 0.9, 0.9] }, box = { size = [0.04, 0.04, 0.03], color = [0.1, 0.1, 0.1] } }
        tabletop.phrasings."put the {object} in the {receptacle}" = {}
        cameras.wrist.outputs = ["color", "depth"]
        policy.head.kind = "gaussian"
        metrics.reach.expr = "norm(to_object)"
        collect.episodes = 4
        clone = { steps = 60, batch = 16 }
        train.steps = 0
    "#;
    folder.write("vla.toml", scenario);
    workspace(&folder, "vla.toml");
    crate::export::assert_onnx_agrees(&folder, "run", 200, 1e-4);
    assert_as_evaluated(&folder, &closed_loop(&folder, 2, ""), "reach", 0.01);
    passes(&folder, "images");
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "needs rclpy, colcon, LeRobot and the Python package; run by `cargo xtask test`"]
fn a_pretrained_vla_drives_the_arm_through_the_python_package() {
    let folder = crate::smolvla::with_checkpoints();
    workspace(&folder, "tuned.toml --set train.steps=0");
    assert_eq!(closed_loop(&folder, 2, "")["episodes"], 2);
    // Without the model's own weights, the self-check fails.
    folder.run("train tuned.toml --out other --set train.learning_rate=0.01");
    folder.succeeds("cp other/checkpoints/iteration-2.safetensors src/robot/robot_policy/policy.safetensors");
    let (has_passed, said) =
        folder.shell(&format!("{PACKAGE}; $(readlink tools)/python src/robot/robot_policy/policy.py"));
    assert!(!has_passed && said.starts_with("FAILED"), "{said}");
}
