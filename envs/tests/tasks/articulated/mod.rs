//! Tasks whose robot comes from a file.

mod actions;
mod episodes;
mod legs;
mod mirrors;
mod objects;
mod quantities;
mod refusals;
mod terrain;
mod twist;

use rollcage_contract::settings::Invalid;
use rollcage_envs::{TaskModel, Terms};
use rollcage_kernels::Device;
use rollcage_sim::scene::Source;

use crate::support::{Rig, config};

/// A wheel of 1 kg·m² on a vertical hinge, with a motor of gear 2.
const WHEEL: &str = r#"<mujoco><worldbody><body name="wheel" pos="0 0 1">
    <joint name="axle"/><inertial pos="0 0 0" mass="2" diaginertia="1 1 1"/>
    </body></worldbody><actuator><motor name="drive" joint="axle" gear="2" ctrlrange="-50 50"/></actuator></mujoco>"#;

/// A free body of 1 kg whose centre of mass is 0.1 m along x, and a wheel for the action to drive.
const PUCK: &str = r#"<mujoco><option gravity="0 0 0"/><worldbody>
    <body name="the puck"><freejoint/><inertial pos="0.1 0 0" mass="1" diaginertia="1 1 1"/>
      <site name="rim" pos="0 1 0" euler="90 0 0"/></body>
    <body name="wheel" pos="0 0 9"><joint name="axle"/><geom size="0.1"/></body></worldbody>
    <actuator><motor joint="axle" ctrlrange="-1 1"/></actuator>
    <sensor><gyro name="rim gyro" site="rim" cutoff="1.5"/><framequat name="turn" objtype="site" objname="rim"/></sensor>
    <keyframe><key name="spinning" qvel="0 -0.2 0 0 0 2 0"/></keyframe></mujoco>"#;

/// Two fingers, of which one mimics the other, and a fingertip that is a fixed link.
const PINCER: &str = r#"<robot name="pincer"><link name="palm"/>
    <link name="left"><collision><geometry><sphere radius="0.01"/></geometry></collision>
      <inertial><origin xyz="0.5 0 0"/><mass value="1"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
    <link name="right"><inertial><mass value="1"/><inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
    <link name="tip"><collision><geometry><sphere radius="0.1"/></geometry></collision></link>
    <joint name="leader" type="revolute"><parent link="palm"/><child link="left"/><axis xyz="0 0 1"/>
      <limit lower="-1" upper="1" effort="50" velocity="10"/></joint>
    <joint name="follower" type="revolute"><parent link="palm"/><child link="right"/><axis xyz="0 0 1"/>
      <limit lower="-1" upper="1" effort="50" velocity="10"/><mimic joint="leader" multiplier="-1" offset="0.1"/></joint>
    <joint name="weld" type="fixed"><parent link="left"/><child link="tip"/><origin xyz="1 0 0"/></joint></robot>"#;

const SPATIAL: &str = r#"<mujoco><worldbody><site name="a"/>
    <body><joint name="axle"/><geom size="0.1"/><site name="b" pos="1 0 0"/></body></worldbody>
    <tendon><spatial stiffness="1"><site site="a"/><site site="b"/></spatial></tendon>
    <actuator><motor joint="axle" ctrlrange="-1 1"/></actuator></mujoco>"#;

const ROVER: &str = include_str!("../../../../examples/robots/rover.xml");

/// A cube whose corners are 1 from its centre along each axis.
const CUBE: &str = "v -1 -1 -1\nv 1 -1 -1\nv 1 1 -1\nv -1 1 -1\nv -1 -1 1\nv 1 -1 1\nv 1 1 1\nv -1 1 1\n\
    f 1 4 3 2\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n";

/// A box of 1 kg on a floor.
const CRATE: &str = r#"
    scene.floor.shape = "plane"
    scene.crate = { shape = "box", size = [0.1, 0.1, 0.1], mass = 1, position = [3, 0, 0.1] }
"#;

/// The quadruped in its home pose, at 50 Hz. It has no floor.
const LEGGED: &str = r#"
    simulation = { timestep = 0.005, control_rate = 50 }
    action = { kind = "position", scale = 0.5 }
    start.keyframe = "home"
    feet = { names = "*_foot", gait = { frequency = 2, offsets = [0, 0.5, 0.5, 0] } }
"#;
const FLOOR: &str = "scene.floor.shape = 'plane'";

fn model(file: &str, layers: &[&str]) -> Result<TaskModel, Invalid> {
    let flat =
        CUBE.replace(" -1\nv", " -0.5\nv").replace(" 1\nv", " 0.5\nv").replace(" 1\nf 1 4", " 0.5\nf 1 4");
    let corners = CUBE.lines().filter(|line| line.starts_with('v'));
    let twins = format!(
        "{CUBE}{}\nf 9 12 11 10\nf 13 14 15 16\nf 9 10 14 13\nf 10 11 15 14\nf 11 12 16 15\nf 12 9 13 16\n",
        corners.map(|line| line.replace("v 1", "v 6").replace("v -1", "v 4")).collect::<Vec<_>>().join("\n")
    );
    let files = [
        ("wheel.xml", WHEEL),
        ("puck.xml", PUCK),
        ("pincer.urdf", PINCER),
        ("spatial.xml", SPATIAL),
        ("cube.obj", CUBE),
        ("flat.obj", &flat),
        ("twins.obj", &twins),
        ("quadruped.xml", include_str!("../../../../examples/robots/quadruped.xml")),
        ("rover.xml", ROVER),
        (
            "mirrored.xml",
            &ROVER.replace(r#"<joint name="right_wheel""#, r#"<joint axis="0 -1 0" name="right_wheel""#),
        ),
        (
            "skewed.xml",
            &ROVER.replace(r#"<joint name="right_wheel""#, r#"<joint axis="1 0 0" name="right_wheel""#),
        ),
    ];
    let source = Source::memory(files.map(|(path, text)| (path, text.as_bytes().to_vec())));
    TaskModel::with_shelves(
        &config(&format!("robot.file = '{file}'"), layers)?,
        &Terms::default(),
        &[source.into()],
    )
}

fn rig(file: &str, worlds: usize, layers: &[&str]) -> Rig {
    Rig::of(model(file, layers).unwrap(), &Device::cpu(2).unwrap(), worlds)
}

/// One world in double precision.
fn exact(file: &str, layers: &[&str]) -> Rig {
    Rig::of(model(file, layers).unwrap(), &Device::reference(1).unwrap(), 1)
}
