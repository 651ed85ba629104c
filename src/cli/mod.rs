//! The command line.

mod bench;
mod bridge;
mod cluster;
mod collect;
mod compare;
mod controls;
mod doctor;
mod drive;
pub mod embed;
mod episodes;
mod eval;
mod export;
mod film;
mod grid;
mod identify;
mod init;
mod inspect;
mod journal;
#[cfg_attr(not(feature = "torch"), path = "no_judges.rs")]
mod judges;
mod learning;
mod progress;
mod render;
mod resume;
mod rows;
mod shards;
mod signals;
mod simulate;
mod stages;
mod sweep;
mod torch;
mod train;
mod verdict;
mod view;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use miette::{IntoDiagnostic, MietteHandlerOpts, Result, bail};
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use rollcage_policies::Ranks;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::cluster::{Job, Place, Sharing};
use crate::Scenario;
use crate::run::Run;
use crate::scenario::Subject;

/// A robot simulator and reinforcement-learning trainer.
#[derive(Parser)]
#[command(name = "rollcage", version, after_help = "To begin: rollcage train quadrotor-hover")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Train a policy, evaluate it and write a report
    Train(train::Arguments),
    /// Evaluate a run's policy on fixed start states, and film it
    Eval(eval::Arguments),
    /// Serve a page on which to watch and prod a model, a scenario, a run or a dataset
    View(view::Arguments),
    /// Compare runs across seeds, and say whether they differ by more than noise
    Compare(compare::Arguments),
    /// Write a run's policy as ONNX, as C, or as a ROS 2 package
    Export(export::Arguments),
    /// Put a scenario's simulated robot on ROS 2 topics
    Bridge(bridge::Arguments),
    /// Fit a quadrotor's or a joint's parameters to its logs
    Identify(identify::Arguments),
    /// Record a scenario's expert as a LeRobot dataset
    Collect(collect::Arguments),
    /// Step a model, a scenario or traffic on a map, and write its states as CSV or Parquet
    Simulate(simulate::Arguments),
    /// Take a picture of a model, a scenario, a map or a run
    Render(render::Arguments),
    /// Measure how fast a model or a scenario is simulated
    Bench(bench::Arguments),
    /// Show a model, a scenario, a map or a run as it is resolved
    Inspect(inspect::Arguments),
    /// Copy out a shipped scenario or model to edit, list them, or write a scenario for your own robot
    Init(init::Arguments),
    /// List the devices, and check each against the reference
    Doctor,
}

impl Command {
    fn sharing(&self) -> Sharing {
        let by =
            |shards: &shards::Arguments| if shards.are_given() { Sharing::Shards } else { Sharing::Ranks };
        match self {
            Self::Train(_) | Self::Doctor => Sharing::Ranks,
            Self::Eval(arguments) => by(&arguments.shards),
            Self::Collect(arguments) => by(&arguments.shards),
            Self::Simulate(arguments) => by(&arguments.shards),
            _ => Sharing::Never,
        }
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Common options")]
struct Options {
    /// The seed: of training for `train`, and of the start states otherwise
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    /// CPU threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Where the worlds are simulated [default: cpu]
    #[arg(long, global = true)]
    device: Option<DeviceKind>,
    /// The precision of the simulation; f64 is the slow reference, on the CPU only [default: f32]
    #[arg(long, global = true)]
    precision: Option<Precision>,
    /// Change one setting, such as train.steps=1e6 or simulation.timestep=0.001; may be repeated
    #[arg(long = "set", global = true, value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
    #[arg(skip)]
    place: Place,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum DeviceKind {
    #[default]
    Cpu,
    Wgpu,
    Cuda,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Precision {
    #[default]
    F32,
    F64,
}

/// What the worlds are to run on.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Target {
    device: DeviceKind,
    precision: Precision,
}

/// Where the worlds run, and where the networks do; and who else has some of the worlds.
#[derive(Clone)]
struct Devices {
    worlds: Device,
    networks: Device,
    ranks: Ranks,
}

impl Options {
    fn threads(&self) -> usize {
        self.threads.map_or_else(|| self.place.threads(), usize::from)
    }

    /// The same for work in which the other ranks take no part.
    fn alone(&self) -> Self {
        let mut options = self.clone();
        options.place.ranks = Ranks::default();
        options
    }

    /// The target that the flags name, or `usual` if there is no such flag.
    fn target(&self, usual: Target) -> Target {
        match (self.device, self.precision) {
            (None, None) => usual,
            (device, precision) => {
                Target { device: device.unwrap_or_default(), precision: precision.unwrap_or_default() }
            }
        }
    }

    /// The top-level key of each override.
    fn overridden(&self) -> impl Iterator<Item = &str> {
        self.overrides.iter().filter_map(|assignment| assignment.split(['.', '=']).next()).map(str::trim)
    }

    /// A device that was asked for and cannot be used is an error; nothing stands in for it.
    fn devices(&self, target: Target) -> Result<Devices> {
        let networks = Device::cpu(self.threads()).into_diagnostic()?;
        let worlds = match (target.device, target.precision) {
            (DeviceKind::Cpu, Precision::F32) => Ok(networks.clone()),
            (DeviceKind::Cpu, Precision::F64) => Device::reference(self.threads()),
            (DeviceKind::Wgpu, Precision::F32) => Device::wgpu(),
            (DeviceKind::Cuda, Precision::F32) => Device::cuda(self.place.gpu()),
            (_, Precision::F64) => bail!("--precision f64 runs only with --device cpu"),
        };
        Ok(Devices { worlds: worlds.into_diagnostic()?, networks, ranks: self.place.ranks.clone() })
    }

    /// Loads a scenario with the overrides, and tells of its warnings.
    fn scenario(&self, path: &Path, terms: &Terms) -> Result<Scenario> {
        let overrides: Vec<&str> = self.overrides.iter().map(String::as_str).collect();
        let scenario = Scenario::load(path, &overrides, terms)?;
        scenario.model().warnings().iter().for_each(|warning| tell(&format!("warning: {warning}")));
        Ok(scenario)
    }

    /// The same for what may be a run.
    fn scenario_or_runs(&self, path: &Path, terms: &Terms) -> Result<Scenario> {
        match Run::is_at(path) {
            true => self.scenario(&Run::open(path)?.0.scenario_file(), terms),
            false => self.scenario(path, terms),
        }
    }

    /// The same for what may be a model.
    fn subject(&self, path: &Path, terms: &Terms) -> Result<Subject> {
        let overrides: Vec<&str> = self.overrides.iter().map(String::as_str).collect();
        let subject = Subject::load(path, &overrides, terms)?;
        subject.warnings().iter().for_each(|warning| tell(&format!("warning: {warning}")));
        Ok(subject)
    }

    /// For a command that has only one way to run.
    fn refuse_targets(&self, command: &str) -> Result<()> {
        match (self.device.unwrap_or_default(), self.precision.unwrap_or_default()) {
            (DeviceKind::Cpu, Precision::F32) => Ok(()),
            _ => bail!("--device and --precision would do nothing for `{command}`"),
        }
    }

    fn refuse_overrides(&self, command: &str) -> Result<()> {
        if self.overrides.is_empty() { Ok(()) } else { bail!("--set would do nothing for `{command}`") }
    }
}

/// What a command has to say, in both forms, and how the process ends.
struct Outcome {
    json: Value,
    text: String,
    code: u8,
}

impl Outcome {
    fn new(json: Value, text: String) -> Self {
        Self { json, text, code: 0 }
    }
}

/// Writes a line to standard error, unless another rank does. A closed stream is no reason to stop training.
fn tell(line: &str) {
    if !cluster::follows() {
        let _ = writeln!(std::io::stderr(), "{line}");
    }
}

/// Rows as indented lines, with their cells in columns.
fn aligned<R: AsRef<[String]>>(rows: &[R]) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row.as_ref()[column].chars().count()).max().unwrap_or(0);
    let line = |row: &R| {
        let cells = row.as_ref().iter().enumerate().map(|(at, cell)| format!("  {cell:<0$}", width(at)));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A JSON object that starts with the format's version.
fn versioned(content: &Value) -> Value {
    let mut object = json!({ "format": crate::run::FORMAT });
    content.as_object().into_iter().flatten().for_each(|(key, value)| object[key] = value.clone());
    object
}

/// The command line, where the Python package has given one in the place of the process's.
static GIVEN: OnceLock<Vec<OsString>> = OnceLock::new();

/// The command line, after the program's name.
fn arguments() -> Vec<OsString> {
    GIVEN.get().cloned().unwrap_or_else(|| std::env::args_os().skip(1).collect())
}

/// Runs the `rollcage` command line on the process's arguments. Scenarios may name any of `terms`.
pub fn main(terms: &Terms) -> ExitCode {
    conduct(Arguments::parse(), terms).into()
}

/// Returns the exit code.
fn conduct(Arguments { command, mut options }: Arguments, terms: &Terms) -> u8 {
    // Lines are not wrapped, so that a path can be copied. A program's own hook, if it has one, stays.
    let _ = miette::set_hook(Box::new(|_| Box::new(MietteHandlerOpts::new().wrap_lines(false).build())));
    let mut job = Job::default();
    let printed = job.join(command.sharing()).and_then(|()| {
        options.place = job.place.clone();
        print(dispatch(command, &options, terms)?, &options)
    });
    printed.unwrap_or_else(|error| {
        job.fail(&error);
        1
    })
}

fn dispatch(command: Command, options: &Options, terms: &Terms) -> Result<Outcome> {
    match command {
        Command::Train(arguments) => train::run(&arguments, options, terms),
        Command::Eval(arguments) => eval::run(&arguments, options, terms),
        Command::View(arguments) => view::run(&arguments, options, terms),
        Command::Compare(arguments) => compare::run(&arguments, options),
        Command::Export(arguments) => export::run(&arguments, options, terms),
        Command::Bridge(arguments) => bridge::run(&arguments, options, terms),
        Command::Identify(arguments) => identify::run(&arguments, options, terms),
        Command::Collect(arguments) => collect::run(&arguments, options, terms),
        Command::Simulate(arguments) => simulate::run(&arguments, options, terms),
        Command::Render(arguments) => render::run(&arguments, options, terms),
        Command::Bench(arguments) => bench::run(&arguments, options, terms),
        Command::Inspect(arguments) => inspect::run(&arguments, options, terms),
        Command::Init(arguments) => init::run(&arguments, options, terms),
        Command::Doctor => doctor::run(options),
    }
}

fn print(outcome: Outcome, options: &Options) -> Result<u8> {
    let text = if options.json { versioned(&outcome.json).to_string() } else { outcome.text };
    let written =
        if cluster::follows() { Ok(()) } else { writeln!(std::io::stdout(), "{}", text.trim_end()) };
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            bail!("cannot write the result: {error}")
        }
        _ => Ok(outcome.code),
    }
}
