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
mod options;
mod output;
mod progress;
mod render;
mod resume;
mod rows;
mod scoring;
mod shards;
mod signals;
mod simulate;
mod stages;
mod sweep;
mod torch;
mod train;
mod trained;
mod verdict;
mod view;

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{Parser, Subcommand};
use miette::{MietteHandlerOpts, Result};
use rollcage_envs::Terms;

use self::cluster::{Job, Sharing};
use self::options::{DeviceKind, Devices, Options, Target};
use self::output::{Outcome, aligned, print, tell, versioned, warn};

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
        print(dispatch(command, &options, terms)?, options.json)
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
