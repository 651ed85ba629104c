use std::sync::Arc;

use rollcage_contract::settings::{self, Invalid};
use rollcage_contract::{Start, Step, VecEnv};
use rollcage_envs::{Task, TaskConfig, TaskModel, Terms};
use rollcage_kernels::{Buffer, Device, Reals, Values};
use serde_json::Value;

pub(crate) const CRAZYFLIE: &str = include_str!("../../../examples/robots/crazyflie.toml");
pub(crate) const QUAD_500: &str = include_str!("../../../examples/robots/quad-500.toml");

const LEAST: &str = r#"
    episode = { duration = 100, success = "time < 0" }
    observations.actor.position.expr = "base.position"
    rewards.alive.expr = "1"
"#;

pub(crate) fn merge(below: &mut Value, above: Value) {
    match above {
        Value::Object(table) if below.is_object() => {
            table.into_iter().for_each(|(key, value)| merge(&mut below[key], value))
        }
        value => *below = value,
    }
}

/// A Crazyflie at rest with the least of a task, under some further TOML.
pub(crate) fn model(layers: &[&str]) -> Result<TaskModel, Invalid> {
    TaskModel::new(&config(CRAZYFLIE, layers)?, &Terms::default())
}

/// A robot with the least of a task, under some further TOML.
pub(crate) fn config(robot: &str, layers: &[&str]) -> Result<TaskConfig, Invalid> {
    let mut all = Value::Null;
    [robot, LEAST].iter().chain(layers).for_each(|layer| merge(&mut all, toml::from_str(layer).unwrap()));
    settings::read(&all)
}

pub(crate) struct Rig {
    pub(crate) task: Task,
    pub(crate) actions: Buffer,
    pub(crate) out: Step,
}

impl Rig {
    pub(crate) fn on(device: &Device, worlds: usize, layers: &[&str]) -> Self {
        Self::of(model(layers).unwrap(), device, worlds)
    }

    pub(crate) fn of(model: TaskModel, device: &Device, worlds: usize) -> Self {
        let mut task = Task::new(&Arc::new(model), device, worlds, 0).unwrap();
        let (actions, mut out) = task.buffers().unwrap();
        task.reset(&vec![Start::Next; worlds], &mut out).unwrap();
        Self { task, actions, out }
    }

    pub(crate) fn new(worlds: usize, layers: &[&str]) -> Self {
        Self::on(&Device::cpu(2).unwrap(), worlds, layers)
    }

    /// One world in double precision.
    pub(crate) fn exact(layers: &[&str]) -> Self {
        Self::on(&Device::reference(1).unwrap(), 1, layers)
    }

    /// Takes steps with an action that is repeated to fill the worlds.
    pub(crate) fn hold(&mut self, action: &[f64], steps: usize) {
        let field = self.task.layout().action;
        let all: Vec<f64> = action.iter().copied().cycle().take(field.len() * self.task.columns()).collect();
        self.actions.write(field, &all).unwrap();
        (0..steps).for_each(|_| self.task.step(&self.actions, &mut self.out).unwrap());
    }

    pub(crate) fn neutral(&self) -> Vec<f64> {
        self.task.contract().action.neutral.clone()
    }

    pub(crate) fn get(&self, expression: &str) -> Vec<f64> {
        self.task.probe(expression).unwrap().read(&self.task).unwrap()
    }

    pub(crate) fn read(&self, field: impl Fn(&rollcage_contract::StepLayout) -> Reals) -> Vec<f64> {
        self.out.values.read(field(self.task.layout())).unwrap()
    }

    pub(crate) fn observation(&self) -> Vec<f64> {
        self.read(|layout| layout.observations[0])
    }

    /// A figure of the episode that has just ended in a world.
    pub(crate) fn figure(&self, world: usize, name: &str) -> f64 {
        let names = &self.task.layout().summary_names;
        self.read(|layout| layout.summary)
            [world * names.len() + names.iter().position(|known| known == name).unwrap()]
    }

    /// Overwrites a field of one world's state.
    pub(crate) fn put(&mut self, world: usize, name: &str, values: &[f64]) {
        let (mut state, shape) = (self.task.save().unwrap(), [self.task.columns(), values.len()]);
        let mut all = state.reals(name, &shape).unwrap();
        all[world * values.len()..][..values.len()].copy_from_slice(values);
        state.insert(name, &shape, Values::F64(all));
        self.task.restore(&state, &mut self.out).unwrap();
    }
}

#[track_caller]
pub(crate) fn assert_near(found: &[f64], expected: &[f64], bound: f64) {
    let near =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= bound);
    assert!(near, "{found:?} is not within {bound} of {expected:?}");
}

pub(crate) fn mean_and_deviation(values: &[f64]) -> [f64; 2] {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    [mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / values.len() as f64).sqrt()]
}

/// A task in which everything that can carry over between steps or episodes does.
pub(crate) const BUSY: &str = r#"
    simulation = { control_rate = 50, physics_rate = 200 }
    action.kind = "rates"
    episode.duration = 0.4
    robot = { linear_drag = [0.01, 0.01, 0.02], gust_speed = 1.0, gyro_noise = 0.01, accelerometer_noise = 0.1 }
    start = { position_range = [1, 1, 1], max_angle = 1, velocity_range = [1, 1, 1] }
    commands.goal.position_range = [1, 1, 1]
    randomize = { mass.scale = [0.8, 1.2], action_delay.uniform = [0, 0.05] }
    terminations.fast.expr = "norm(base.velocity) > 5"
    rewards.near.expr = "-norm(base.position - goal.position)"
    metrics.peak = { expr = "norm(base.velocity)", reduce = "max" }

    [observations.actor]
    imu = { expr = "[sensor.gyro, sensor.accelerometer]", history = 3 }
    actions = { expr = "[action, previous_action]", filter = 0.1 }
    goal.expr = "goal.position"
"#;
