//! `rollcage bench`.

mod model;

use std::path::PathBuf;
use std::time::Instant;

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rollcage_contract::{EnvError, Start, VecEnv};
use rollcage_envs::{Task, Terms};
use rollcage_kernels::{Bind, Buffer, Stage, Stream, TableLayout, purpose};
use serde_json::json;

use super::{Options, Outcome, drive};
use crate::report::count;
use crate::scenario::Subject;

/// Random actions are drawn beforehand for this many steps, and used in turn.
const DRAWS: usize = 7;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// An MJCF, URDF or xacro file, a scenario file, or a shipped model's or scenario's name
    #[arg(value_name = "MODEL|SCENARIO")]
    subject: PathBuf,
    /// How many worlds
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = clap::value_parser!(u64).range(1..))]
    worlds: u64,
    /// How long each measurement lasts [default: 1]. That of a model goes on to the end of an episode
    #[arg(long, value_name = "S")]
    seconds: Option<f64>,
    /// For a model: take this many steps in each world, instead of going by time
    #[arg(long, value_name = "N", conflicts_with = "seconds", value_parser = clap::value_parser!(u64).range(1..=1 << 31))]
    steps: Option<u64>,
    /// For a model: the steps after which every world starts again [default: 1000, or the rows of --controls]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1 << 31))]
    episode: Option<u64>,
    #[command(flatten, next_help_heading = "For a model [default: ±0.3 about the keyframe `home`]")]
    drive: drive::Arguments,
}

impl Arguments {
    fn seconds(&self) -> f64 {
        self.seconds.unwrap_or(1.0)
    }
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    let began = Instant::now();
    if !(arguments.seconds() > 0.0 && arguments.seconds().is_finite()) {
        bail!("--seconds must be a positive number");
    }
    let subject = options.subject(&arguments.subject, terms)?;
    let device = options.asked_devices()?.worlds;
    let (worlds, seed) = (arguments.worlds as usize, options.seed.unwrap_or(0));
    let scenario = match subject {
        Subject::Model(setup) => return model::run(&setup, arguments, &device, seed, began),
        Subject::Scenario(scenario) => scenario,
    };
    if let Some(flag) = arguments
        .drive
        .given()
        .or(arguments.steps.map(|_| "--steps"))
        .or(arguments.episode.map(|_| "--episode"))
    {
        bail!("{flag} is for a model, and would do nothing for a scenario");
    }
    if arguments.drive.expert {
        bail!("--expert is for `simulate` and `render`; a benchmark takes random actions");
    }
    let speeds = device.keep_awake(|| {
        measure(&mut Task::new(scenario.model(), &device, worlds, seed)?, seed, arguments.seconds())
    });
    let [physics, env, agents] =
        speeds.into_diagnostic().wrap_err_with(|| format!("cannot run {worlds} worlds"))?;

    let (name, device) = (scenario.name(), device.description());
    let frames = env * scenario.model().frames_per_step();
    let mut text = format!(
        "{name}, {worlds} worlds on {device}\n  physics alone  {:>8} steps/s\n  whole task     {:>8} steps/s",
        count(physics),
        count(env),
    );
    let chunk = scenario.model().contract().action.chunk;
    if chunk > 1 {
        text += &format!(", each a chunk of {chunk}");
    }
    if scenario.model().contract().agents > 1 {
        text += &format!("\n  active agents  {:>8} steps/s", count(agents));
    }
    if frames > 0.0 {
        text += &format!("\n  its cameras    {:>8} frames/s", count(frames));
    }
    let json = json!({ "device": device, "worlds": worlds, "physics_steps_per_s": physics, "env_steps_per_s": env, "agent_steps_per_s": agents, "frames_per_s": frames });
    Ok(Outcome::new(json, text))
}

/// Steps a second: of physics alone, with every world reset at the time limit; of the whole task; and of the agents
/// that took part in those.
fn measure(task: &mut Task, seed: u64, seconds: f64) -> std::result::Result<[f64; 3], EnvError> {
    let (actions, (_, mut step)) = (random_actions(task, seed, DRAWS)?, task.buffers()?);
    let (starts, limit) = (vec![Start::Next; task.worlds()], task.time_limit());
    let physics = speed(task, seconds, |task, number| {
        if number % limit == 0 {
            task.reset(&starts, &mut step)?;
        }
        task.step_physics(&actions[number % DRAWS])
    })?;
    task.reset(&starts, &mut step)?;
    let mut shares = Vec::new();
    let env = speed(task, seconds, |task, number| {
        if task.contract().agents > 1 {
            shares.push(step.values.read(task.layout().active)?.iter().sum::<f64>() / task.worlds() as f64);
        }
        task.step(&actions[number % DRAWS], &mut step).map(|()| 1)
    })?;
    let timed = shares.get(burst_length(task)..).filter(|timed| !timed.is_empty()).unwrap_or(&[1.0]);
    let agents = env * timed.iter().sum::<f64>() / timed.len() as f64;
    // Speed does not depend on what the terms come to, but contacts that were dropped would flatter it.
    match task.check() {
        Ok(()) | Err(EnvError::NotFinite { .. }) => Ok([physics, env, agents]),
        Err(error) => Err(error),
    }
}

/// The calls that are timed together. A step with cameras is long enough to be timed alone.
fn burst_length(task: &Task) -> usize {
    if task.contract().images.is_empty() { 20 } else { 1 }
}

/// Times `advance`, which returns the steps that it took in each world, after a few calls to warm up.
fn speed(
    task: &mut Task,
    seconds: f64,
    mut advance: impl FnMut(&mut Task, usize) -> std::result::Result<usize, EnvError>,
) -> std::result::Result<f64, EnvError> {
    let (mut numbers, length) = (0.., burst_length(task));
    let mut burst = |task: &mut Task| -> std::result::Result<usize, EnvError> {
        let steps = numbers
            .by_ref()
            .take(length)
            .map(|number| advance(task, number))
            .sum::<std::result::Result<usize, _>>()?;
        task.device().synchronize()?;
        Ok(steps)
    };
    burst(task)?;
    let (started, mut steps) = (Instant::now(), 0);
    while started.elapsed().as_secs_f64() < seconds || steps == 0 {
        steps += burst(task)?;
    }
    Ok(steps as f64 * task.worlds() as f64 / started.elapsed().as_secs_f64())
}

/// Action buffers whose values are uniform from −1 to 1, and the same on every device.
pub(super) fn random_actions(
    task: &Task,
    seed: u64,
    count: usize,
) -> std::result::Result<Vec<Buffer>, EnvError> {
    let (device, layout, mut tables) = (task.device(), task.layout(), TableLayout::new(0));
    let key = tables.ints(2);
    let mut table = device.table(&tables)?;
    let mut program = device.program(vec![Stage::recorded("random actions", |k| {
        let stream = Stream { key: [k.lookup(key, 0), k.lookup(key, 1)] };
        k.repeat(layout.action.len(), |row| {
            k.set(layout.action, row, stream.uniform_pair(k.world(), row)[0] * 2.0 - 1.0)
        });
    })])?;
    device.check_room((count * layout.action.len() * task.columns()) as u64)?;
    let draw = |number: usize| {
        let mut actions = device.buffer(&layout.actions, task.columns())?;
        table.write(
            key,
            &Stream::of_seed(seed)
                .derive(purpose("random actions"), number as i32)
                .key
                .map(|word| word.value()),
        )?;
        program.run(task.columns(), [Bind::Table(&table), Bind::Write(&mut actions)])?;
        Ok(actions)
    };
    (0..count).map(draw).collect()
}
