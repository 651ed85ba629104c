//! What the Python package needs beyond the library. None of it is stable.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{Parser, ValueEnum};
use miette::{GraphicalTheme, IntoDiagnostic, Result, miette};
use rollcage_contract::VecEnv;
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use rollcage_policies::Ppo;
pub use rollcage_policies::{Actor, Chunker, Policy};

use super::trained::Trained;
use super::{Arguments, DeviceKind, Devices, GIVEN, Options, Target};
use crate::Scenario;
use crate::advice::in_full;
use crate::run::{Checkpoint, Run};

static IN_PYTHON: AtomicBool = AtomicBool::new(false);

/// Has errors give advice for the package, and not for Cargo.
pub fn enter_python() {
    IN_PYTHON.store(true, Ordering::Relaxed);
}

pub(super) fn is_in_python() -> bool {
    IN_PYTHON.load(Ordering::Relaxed)
}

/// Runs the command line on these arguments. Returns the exit code.
///
/// # Panics
/// On a second call, since a command takes over the process's signals and may end its part in an MPI job.
pub fn command(arguments: Vec<OsString>) -> u8 {
    assert!(GIVEN.set(arguments.clone()).is_ok(), "the command line runs only once in a process");
    let line = ["rollcage".into()].into_iter().chain(arguments);
    super::conduct(Arguments::parse_from(line), &Terms::default())
}

/// A scenario by its file or its name, or a run's; or one of its splits.
pub fn scenario(path: &Path, overrides: &[&str], split: Option<&str>) -> Result<Scenario> {
    let path = if Run::is_at(path) { Run::open(path)?.0.scenario_file() } else { path.to_owned() };
    let whole = Scenario::load(path, overrides, &Terms::default())?;
    Ok(split.map(|name| whole.split(name, &Terms::default())).transpose()?.unwrap_or(whole))
}

/// The devices of the worlds and of the networks, as `--device` and `--threads` give them. `cuda:N` picks a GPU.
pub fn devices(name: &str, threads: Option<u16>) -> Result<[Device; 2]> {
    let options = Options { threads, ..Options::default() };
    if let Some(number) = name.strip_prefix("cuda:").and_then(|number| number.parse().ok()) {
        return Ok([Device::cuda(number).into_diagnostic()?, options.devices(Target::default())?.networks]);
    }
    let device = DeviceKind::from_str(name, true)
        .map_err(|_| miette!("there is no device {name:?}; there are cpu, wgpu, cuda and cuda:N"))?;
    let Devices { worlds, networks, .. } = options.devices(Target { device, ..Target::default() })?;
    Ok([worlds, networks])
}

/// The flow policy of a checkpoint that is in no run, and what runs it on a device.
pub fn chunker(path: &Path, device: &str) -> Result<(Policy, Chunker)> {
    let (Checkpoint { policy, state }, [gpu, cpu]) = (Checkpoint::read(path)?, devices(device, None)?);
    super::torch::require(policy.needs_torch())?;
    let chunker = Chunker::new(&policy, &Ppo::weights_in(&state), [&gpu, &cpu]).into_diagnostic()?;
    Ok((policy, chunker))
}

/// A run's policy, and the scenario that it was trained in.
pub struct Pilot(Trained, pub Scenario);

impl Pilot {
    /// Reads a checkpoint, or a run's newest.
    pub fn open(path: &Path) -> Result<Self> {
        let (scenario, trained) = Trained::open(path, &Options::default(), &Terms::default())?;
        Ok(Self(trained, scenario))
    }

    /// Has an actor read these sentences: as many as its environment has, or one in the place of all.
    pub fn instruct(&self, actor: &mut Actor, sentences: &[String]) -> Result<()> {
        actor.instruct(&self.0.policy, sentences).into_diagnostic()
    }

    /// What acts for `env`, on `cpu` or on its GPU.
    pub fn actor(&self, env: &dyn VecEnv, cpu: &Device) -> Result<Actor> {
        Actor::new(&self.0.policy, &self.0.weights, env, cpu).into_diagnostic()
    }
}

/// An error with its causes and its advice, as plain text.
pub fn describe(error: &miette::Report) -> String {
    in_full(error, GraphicalTheme::none()).trim().trim_start_matches("x ").to_owned()
}
