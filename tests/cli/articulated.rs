//! Runs whose robot comes from a file, and those robots on every device.

use rollcage::Scenario;
use rollcage::contract::{Start, VecEnv};
use rollcage::envs::{Task, Terms};
use rollcage::kernels::{Device, Stream};

use crate::support::Folder;

/// The quadruped's task, cut down to iterations of 200 steps, with a mesh beside it.
const SMALL: &str = r#"
extends = "../task/quadruped-stand.toml"
scene.stone = { file = "assets/stone.obj", scale = 0.1, position = [1, 0, 0.01] }
episode.duration = 0.2
eval.episodes = 10
train = { steps = 1200, worlds = 40, horizon = 5, minibatch = 100, schedule = "adaptive" }
"#;

const STONE: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n";

fn project() -> Folder {
    let folder = Folder::new();
    folder.run("init quadruped-stand --out project/task/quadruped-stand.toml");
    folder.write("project/mine/small.toml", SMALL);
    folder.write("project/mine/assets/stone.obj", STONE);
    folder
}

/// Pitfalls T3 and T6.
#[test]
fn a_run_resumes_exactly_after_it_is_moved_and_its_models_are_deleted() {
    let folder = project();
    let mut trained = folder.json("train project/mine/small.toml --out straight --threads 1")["eval"].clone();
    folder.run("train project/mine/small.toml --out stopped --set train.steps=600");
    std::fs::remove_dir_all(folder.path("project")).unwrap();
    std::fs::rename(folder.path("stopped"), folder.path("moved")).unwrap();
    folder.run("train moved --resume --set train.steps=1200");
    assert!(folder.checkpoint("straight") == folder.checkpoint("moved"));
    trained["format"] = 1.into();
    assert_eq!(folder.json("eval moved"), trained);
    assert_ne!(
        folder.json("eval moved --set robot.actuators.legs.kp=20")["mean_return"],
        trained["mean_return"]
    );
    folder.run("inspect moved --mjcf scene.xml");
    assert_eq!(folder.json("inspect scene.xml")["nq"], 26);
    assert!(folder.text("moved/report.html").contains("Paths of base.position"));
}

#[test]
fn a_model_that_has_changed_is_told_of_on_resuming() {
    let folder = project();
    folder.run("train project/mine/small.toml --out run --set train.steps=200");
    let before = folder.json("eval run");
    let robot = folder.text("project/task/robots/quadruped.xml");
    folder.write("project/task/robots/quadruped.xml", robot.replace("damping=\"0.1\"", "damping=\"2\""));
    assert_eq!(folder.json("eval run"), before);
    assert_ne!(folder.json("eval run --set robot.file=project/task/scenes/quadruped-floor.xml"), before);
    folder.run("train project/mine/small.toml --out run --resume --set train.steps=400");
    assert!(folder.text("run/run.json").contains("quadruped.xml: the file has changed"));
}

#[test]
#[ignore = "needs the xacro program; run by `cargo xtask test`"]
fn a_run_of_a_xacro_robot_needs_neither_its_files_nor_xacro() {
    let folder = Folder::new();
    let robot = |inside: &str| {
        format!(r#"<robot name="pole" xmlns:xacro="http://www.ros.org/wiki/xacro">{inside}</robot>"#)
    };
    folder.write("project/sizes.xacro", robot(r#"<xacro:property name="reach" value="0.1"/>"#));
    folder.write("project/stone.obj", STONE);
    let links = r#"<xacro:include filename="sizes.xacro"/><link name="base"/>
        <link name="pole"><collision><geometry><mesh filename="stone.obj" scale="${reach} ${reach} ${3 * reach}"/></geometry></collision></link>
        <joint name="swing" type="continuous"><parent link="base"/><child link="pole"/><axis xyz="0 1 0"/>
        <limit effort="1" velocity="0.01"/></joint>"#;
    folder.write("project/pole.urdf.xacro", robot(links));
    let task = "robot = { file = 'pole.urdf.xacro', base = 'fixed', density = 900 }\naction = { kind = 'torque', scale = 0.1 }\n\
                episode.duration = 0.1\nobservations.actor.angle.expr = 'joints.position'\nrewards.up.expr = 'cos(joints.position)'\n\
                eval.episodes = 4\ntrain = { steps = 100, worlds = 20, horizon = 5, minibatch = 100 }";
    folder.write("project/pole.toml", task);
    let trained = folder.json("train project/pole.toml --out run")["eval"]["mean_return"].clone();
    let from_files = folder.json("simulate project/pole.toml --steps 5");
    std::fs::remove_dir_all(folder.path("project")).unwrap();
    assert_eq!(folder.json("simulate run/scenario.toml --steps 5"), from_files, "the speed limit is kept");
    let output = folder.command("eval run --json").env("PATH", "").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["mean_return"], trained);
}

/// Pitfall M5.
#[test]
fn a_run_keeps_the_meshes_of_a_package_that_only_the_environment_leads_to() {
    let folder = Folder::new();
    folder.write("far/away/parts/package.xml", "<package><name>stones</name></package>");
    folder.write("far/away/parts/meshes/stone.obj", STONE);
    let mesh = r#"<collision><geometry><mesh filename="package://stones/meshes/stone.obj" scale="0.1 0.1 0.1"/></geometry></collision>"#;
    folder.write(
        "project/stone.urdf",
        format!(r#"<robot name="stone"><link name="stone">{mesh}</link></robot>"#),
    );
    folder.write(
        "project/task.toml",
        SMALL
            .replace("../task/quadruped-stand.toml", "arm-reach")
            .replace("assets/stone.obj\", scale = 0.1", "stone.urdf\", density = 900"),
    );
    let output = folder
        .command("train project/task.toml --out run")
        .env("ROS_PACKAGE_PATH", folder.path("far"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    ["far", "project"].iter().for_each(|name| std::fs::remove_dir_all(folder.path(name)).unwrap());
    assert_eq!(
        folder.json("eval run"),
        serde_json::from_slice::<serde_json::Value>(&folder.read("run/eval.json")).unwrap()
    );
}

/// Pitfall P1.
#[test]
fn training_stops_when_contacts_have_no_room() {
    project().refuses(
        "train project/mine/small.toml --set simulation.contacts=2",
        &["world", "needed room", "`simulation.contacts`"],
    );
}

#[test]
fn a_fault_in_a_model_gets_both_files_and_both_lines() {
    let folder = Folder::new();
    folder.write("bad.xml", "<mujoco>\n<worldbody>\n<geom size='nan'/></worldbody></mujoco>");
    folder.write("bad.toml", "extends = 'arm-reach'\n\nrobot.file = 'bad.xml'");
    folder.refuses("train bad.toml", &["bad.toml:3", "bad.xml:3"]);
    folder.write("bad.toml", "extends = 'arm-reach'\n[action]\njoints = 'elbow*'");
    folder.refuses("train bad.toml", &["bad.toml:3", "matches `elbow*`"]);
    assert!(!folder.path("runs").exists());
}

const WORLDS: usize = 20;

/// The scene's positions after each step of small random actions, over two episodes of 100 physics steps.
fn positions(name: &str, device: &Device) -> Vec<f64> {
    let settings: &[&str] = match name {
        "arm-reach" => &["robot.file=arm-cubes", "remove=['scene.table']", "simulation.control_rate=50"],
        _ => &[],
    };
    let settings = [settings, &["simulation.timestep=0.002", "episode.duration=0.2"]].concat();
    let scenario = Scenario::load(name, &settings, &Terms::default()).unwrap();
    let mut task = Task::new(scenario.model(), device, WORLDS, 3).unwrap();
    let ((mut actions, mut step), field) = (task.buffers().unwrap(), task.layout().action);
    task.reset(&[Start::Next; WORLDS], &mut step).unwrap();
    let (mut probe, mut positions) = (task.probe("state.qpos").unwrap(), Vec::new());
    for time in 0..20 {
        let draw = |value: usize| 0.3 * Stream::of_seed(1).uniform_pair(time, value as i32)[0].value() - 0.15;
        actions.write(field, &(0..field.len() * WORLDS).map(draw).collect::<Vec<_>>()).unwrap();
        task.step(&actions, &mut step).unwrap();
        positions.extend(probe.read(&task).unwrap());
    }
    task.check().unwrap();
    assert!(task.diverged().unwrap().is_empty());
    positions
}

/// Only rounding differs, and over 100 steps it grows to far less than a millimetre or a milliradian.
fn assert_matches_the_cpu(device: &Device) {
    for name in ["quadruped-stand", "arm-reach"] {
        let pairs = positions(name, device).into_iter().zip(positions(name, &Device::cpu(2).unwrap()));
        let largest = pairs.map(|(found, expected)| (found - expected).abs()).max_by(f64::total_cmp).unwrap();
        println!("{name} on {}: {largest:.1e}", device.description());
        assert!(largest <= 1e-3, "{name} on {}: {largest}", device.description());
    }
}

#[test]
fn the_reference_matches_the_cpu() {
    assert_matches_the_cpu(&Device::reference(2).unwrap());
}

#[test]
#[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
fn wgpu_matches_the_cpu() {
    assert_matches_the_cpu(&Device::wgpu().unwrap());
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler; run by `cargo xtask test`"]
fn the_cuda_source_matches_the_cpu() {
    assert_matches_the_cpu(&Device::cuda_on_host().unwrap());
}
