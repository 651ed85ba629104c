//! Rapier beside the native engine, and against closed forms.

use std::sync::Arc;

use rollcage_contract::{Start, VecEnv, settings};
use rollcage_envs::{Task, TaskModel, Terms};
use rollcage_kernels::Device;
use rollcage_sim::scene::Source;
use rollcage_sim2real::rapier;

const TASK: &str = r#"
robot.file = "model.xml"
simulation = { timestep = 0.0005, control_rate = 50 }
episode = { duration = 10, success = "time > 0" }
rewards.none.expr = "time"
observations.actor.time.expr = "time"
"#;

/// A tumbling body with every kind of joint, actuator and coupling, whose mass is off its origin.
const FLOATING: &str = r#"<mujoco><compiler angle="radian"/><option integrator="implicitfast"/><default><geom contype="0" conaffinity="0"/></default>
<worldbody><body name="hub" pos="0 0 2" euler="0.3 0.2 0.1" gravcomp="0.5"><freejoint/><geom type="box" size="0.1 0.2 0.05" pos="0.1 0 0.05"/>
  <site name="imu" pos="0.1 0.1 0" euler="0 1 0"/><body pos="0 -0.2 0" euler="1 0 0"><geom size="0.08" pos="0 0.1 0"/>
    <body pos="0 0 0.2"><joint name="ball" type="ball" damping="0.01" pos="0 0.05 0"/><geom type="capsule" size="0.03" fromto="0 0 0 0.2 0 0.1"/></body></body>
  <body pos="0.3 0 0" gravcomp="1"><joint name="a" axis="0 1 1" ref="0.3" armature="0.02" stiffness="1" springref="0.1" actuatorgravcomp="true"/>
    <joint name="b" type="slide" axis="1 0 0" damping="2"/><geom type="ellipsoid" size="0.1 0.05 0.04" pos="0.1 0 0"/>
    <body pos="0.2 0 0"><joint name="c" axis="-1 0 0"/><geom size="0.05" pos="0 0.1 0"/></body>
    <body pos="0.2 0.2 0"><joint name="d" axis="0 0 1"/><geom size="0.05" pos="0 0.1 0"/></body></body></body>
  <body pos="2 0 1"><joint name="e" axis="0 1 0" range="-0.2 0.2" solreflimit="0.002 1"/><geom size="0.05" pos="0.2 0 0"/></body></worldbody>
<tendon><fixed name="t" stiffness="3" damping="0.1"><joint joint="b" coef="1"/><joint joint="c" coef="0.2"/></fixed></tendon>
<equality><joint joint1="d" joint2="c" polycoef="0 -0.5 0 0 0" solref="0.002 1" solimp="0.99 0.99 0.001"/></equality>
<actuator><position joint="a" kp="30" kv="1" gear="2" ctrlrange="-1 1" forcerange="-2 2"/><velocity joint="c" kv="0.1" ctrlrange="-3 3"/>
  <general tendon="t" dyntype="filter" dynprm="0.05" ctrlrange="-2 2"/><motor site="imu" gear="1 0 2 0 0.1 0" ctrlrange="-5 5"/></actuator>
<keyframe><key name="thrown" qpos="0 0 2 0.8 0 0.6 0  0.6 0.8 0 0  0.5 0.05 0.2 -0.1 0" qvel="1 0 2 1 -2 1.5  1 2 0  0.5 0 1 -0.5 0"/></keyframe></mujoco>"#;

/// Each shape lies on the floor, and a block is pushed along it.
const GROUNDED: &str = r#"<mujoco><option integrator="implicitfast" cone="elliptic"/>
<asset><mesh name="wedge" vertex="-0.1 -0.1 0  0.1 -0.1 0  0 0.1 0  0 0 0.1"/><hfield name="hill" nrow="2" ncol="3" elevation="1 1 0 1 1 0" size="1 1 0.3 0.1"/></asset>
<worldbody><geom name="floor" type="plane" size="9 9 1" friction="0.1"/><geom type="hfield" hfield="hill" pos="0.5 5 0"/>
  <body pos="0 -1 0.05"><freejoint/><geom type="box" size="0.2 0.2 0.05"/></body>
  <body pos="1 0 0.1"><freejoint/><geom type="cylinder" size="0.15 0.08"/></body><body pos="2 0 0.1" euler="90 0 0"><freejoint/><geom type="capsule" size="0.05 0.1"/></body>
  <body pos="3 0 0.1"><freejoint/><geom type="ellipsoid" size="0.2 0.15 0.06"/></body><body pos="4 0 0.02"><freejoint/><geom type="mesh" mesh="wedge"/></body>
  <body pos="0 5 0.42"><freejoint/><geom size="0.1"/></body>
  <body name="hung" pos="6 0 1"><freejoint/><geom size="0.1"/></body>
  <body name="block" pos="0 -3 0.05"><joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/>
    <geom size="0.05" mass="2" friction="0.5"/><site name="hook"/></body></worldbody>
<equality><connect body1="hung" anchor="0 0 0.3" solref="0.002 1"/></equality>
<actuator><motor site="hook" gear="1 0 0 0 0 0" ctrlrange="-20 20"/></actuator></mujoco>"#;

fn task_model(model: &str, settings: &str, expressions: &[&str]) -> Arc<TaskModel> {
    let watched = expressions
        .iter()
        .enumerate()
        .map(|(at, text)| format!("observations.actor.x{at}.expr = \"{text}\"\n"));
    let config =
        settings::read(&toml::from_str(&format!("{TASK}{}{settings}", watched.collect::<String>())).unwrap())
            .unwrap();
    let files = Source::memory([("model.xml", model.as_bytes().to_vec())]);
    Arc::new(TaskModel::with_shelves(&config, &Terms::default(), &[files.into()]).unwrap())
}

/// The expressions' values in two worlds after some steps of one action: on the native engine, and on Rapier.
fn on_both(
    model: &str,
    settings: &str,
    (action, steps): (&[f64], usize),
    expressions: &[&str],
) -> [Vec<Vec<f64>>; 2] {
    let (model, device) = (task_model(model, settings, expressions), Device::reference(1).unwrap());
    let tasks = [Task::new(&model, &device, 2, 0).unwrap(), rapier::task(&model, &device, 2, 0).unwrap()];
    tasks.map(|mut task| {
        let (mut actions, mut step) = task.buffers().unwrap();
        actions.write(task.layout().action, &action.repeat(2)).unwrap();
        // The second episode must owe nothing to the first.
        for steps in [2, steps] {
            task.reset(&[Start::Next; 2], &mut step).unwrap();
            (0..steps).for_each(|_| task.step(&actions, &mut step).unwrap());
        }
        expressions.iter().map(|text| task.probe(text).unwrap().read(&task).unwrap()).collect()
    })
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], bound: f64) {
    let is_near =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < bound);
    assert!(is_near, "{found:.4?} is not within {bound} of {expected:.4?}");
}

/// Both are first-order in a step of 0.5 ms, and rates reach 7 rad/s, of which the second bound is 1%.
#[test]
fn the_engines_agree_on_joints_actuators_pushes_delays_and_drawn_parameters() {
    let settings = r#"
        robot.imu = "imu"
        robot.action_delay = 0.03
        start.keyframe = "thrown"
        forces.shove = { body = "hub", force_range = [20, 20, 20], interval = 0.1, duration = 0.06 }
        randomize = { mass = { names = "hub", scale = [0.5, 2] }, center_of_mass = { names = "hub", offset = [-0.05, 0.05] }, damping = { names = "b", scale = [0.5, 3] } }
    "#;
    let watched = ["state.qpos", "state.qvel", "joints.torque", "imu.accelerometer"];
    let [native, rapier] = on_both(FLOATING, settings, (&[0.3, -0.5, 0.8, 0.4], 20), &watched);
    for ((found, expected), bound) in rapier.iter().zip(&native).zip([5e-3, 0.07, 0.07, 0.1]) {
        assert_near(found, expected, bound);
        assert_ne!(found, expected);
    }
}

#[test]
fn shapes_rest_at_their_heights_and_a_pushed_block_slides_by_coulombs_law() {
    let watched = ["contact['block', 'floor'].force", "body.block.velocity.x", "state.qpos"];
    let [native, rapier] = on_both(GROUNDED, "", (&[0.75], 25), &watched);
    assert_near(&rapier[0], &[-9.81, 0.0, 19.62].repeat(2), 0.05);
    assert_near(&rapier[1], &[0.5 * (15.0 - 9.81) / 2.0; 2], 0.01);
    let heights = |qpos: &[f64]| qpos[..49].iter().skip(2).step_by(7).copied().collect::<Vec<_>>();
    assert_near(&heights(&rapier[2]), &heights(&native[2]), 3e-3);
}

#[test]
fn what_rapier_cannot_do_is_named() {
    let model = FLOATING
        .replace("<option ", r#"<option viscosity="0.1" "#)
        .replace(r#"type="ball""#, r#"type="ball" range="0 1""#);
    let refusal =
        rapier::task(&task_model(&model, "", &[]), &Device::cpu(1).unwrap(), 1, 0).err().unwrap().to_string();
    assert!(
        refusal.ends_with("a fluid; a limit, spring or friction on a ball or free joint (`ball`)"),
        "{refusal}"
    );
}
