//! Arms: relative and end-effector control, chunks, experts and tabletop scenes.

mod chunks;
mod control;
mod experts;
mod refusals;
mod tabletop;

use rollcage_contract::VecEnv;
use rollcage_contract::settings::{self, Invalid};
use rollcage_envs::{TaskModel, Terms};
use rollcage_kernels::{Device, Stream};
use rollcage_sim::scene::Source;
use serde_json::Value;

use crate::support::{Rig, config, merge};

/// A carriage on a rail along x with a servo, and a finger on that.
const RAIL: &str = r#"<mujoco><option gravity="0 0 0" timestep="0.01" integrator="implicitfast"/><worldbody>
    <body name="bed"><body name="carriage"><joint name="rail" type="slide" axis="1 0 0" range="-2 2"/>
      <geom size="0.1" mass="1"/><body name="finger" pos="0 0 0.3"><joint name="grip" range="-90 90"/>
      <geom size="0.1" mass="1"/></body></body></body></worldbody>
    <actuator><position joint="rail" kp="400" kv="40"/><position joint="grip" kp="4" kv="0.4"/></actuator></mujoco>"#;
const ON_RAIL: &str = "robot.file = 'rail.xml'\nsimulation.substeps = 10\naction.kind = 'position'";
const ARM: &str =
    "robot.file = 'robots/arm.xml'\nsimulation = { timestep = 0.01, substeps = 10 }\nstart.keyframe = 'home'";

const PICK: &str = include_str!("../../../../examples/arm-pick.toml");
const PUT_IN: &str = include_str!("../../../../examples/put-in.toml");

fn build(config: &rollcage_envs::TaskConfig) -> Result<TaskModel, Invalid> {
    let files = [("rail.xml", RAIL), ("robots/arm.xml", include_str!("../../../../examples/robots/arm.xml"))];
    let source = Source::memory(files.map(|(path, text)| (path, text.as_bytes())));
    TaskModel::with_shelves(config, &Terms::default(), &[source.into()])
}

/// A robot with the least of a task.
fn model(robot: &str, layers: &[&str]) -> Result<TaskModel, Invalid> {
    build(&config(robot, layers)?)
}

/// The task of a shipped scenario, without some of its tables and under some further TOML.
fn shipped(scenario: &str, without: &[&str], layers: &[&str]) -> Result<TaskModel, Invalid> {
    let mut all: Value = toml::from_str(scenario).unwrap();
    let is_kept = |key: &str| !["format", "policy", "train"].iter().chain(without).any(|other| *other == key);
    all.as_object_mut().unwrap().retain(|key, _| is_kept(key));
    layers.iter().for_each(|layer| merge(&mut all, toml::from_str(layer).unwrap()));
    build(&settings::read(&all)?)
}

fn rig(model: Result<TaskModel, Invalid>, worlds: usize) -> Rig {
    Rig::of(model.unwrap(), &Device::cpu(2).unwrap(), worlds)
}

/// Numbers from −1 to 1.
fn draws(seed: i32, count: usize) -> Vec<f64> {
    (0..count as i32).map(|at| 2.0 * Stream::of_seed(7).uniform_pair(seed, at)[0].value() - 1.0).collect()
}

impl Rig {
    /// The expert's outputs, which are left in the action buffer.
    fn advice(&mut self) -> Vec<f64> {
        self.task.advise(&mut self.actions).unwrap();
        self.actions.read(self.task.layout().action).unwrap()
    }

    /// Each world's packed pixels of each image, or of the `last` ones of truncated episodes.
    fn pixels(&self, last: bool) -> Vec<Vec<i32>> {
        let read = |at: usize| {
            self.out.images[at].read(self.task.layout().image_fields(at)[usize::from(last)]).unwrap()
        };
        let images: Vec<_> = (0..self.out.images.len()).map(read).collect();
        (0..self.task.worlds())
            .map(|world| images.iter().flat_map(|all| self.own(all, world)).collect())
            .collect()
    }

    /// One world's share of the values of all.
    fn own<T: Clone>(&self, all: &[T], world: usize) -> Vec<T> {
        all.chunks(all.len() / self.task.worlds()).nth(world).unwrap().to_vec()
    }

    fn ended(&self) -> Vec<bool> {
        let ends =
            self.read(|layout| layout.terminated).into_iter().zip(self.read(|layout| layout.truncated));
        ends.map(|(terminated, truncated)| terminated + truncated > 0.0).collect()
    }
}
