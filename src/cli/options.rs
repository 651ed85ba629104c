//! The flags that every command takes, and the devices and scenarios that they lead to.

use std::path::Path;

use clap::{Args, ValueEnum, value_parser};
use miette::{IntoDiagnostic, Result, bail};
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use rollcage_policies::Ranks;
use serde::{Deserialize, Serialize};

use super::cluster::Place;
use super::warn;
use crate::Scenario;
use crate::run::Run;
use crate::scenario::Subject;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Common options")]
pub(super) struct Options {
    /// The seed: of training for `train`, and of the start states otherwise
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u64).range(..=i64::MAX as u64))]
    pub(super) seed: Option<u64>,
    /// CPU threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub(super) threads: Option<u16>,
    /// Where the worlds are simulated [default: cpu]
    #[arg(long, global = true)]
    pub(super) device: Option<DeviceKind>,
    /// The precision of the simulation; f64 is the slow reference, on the CPU only [default: f32]
    #[arg(long, global = true)]
    pub(super) precision: Option<Precision>,
    /// Change one setting, such as train.steps=1e6 or simulation.timestep=0.001; may be repeated
    #[arg(long = "set", global = true, value_name = "KEY=VALUE")]
    pub(super) overrides: Vec<String>,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub(super) json: bool,
    #[arg(skip)]
    pub(super) place: Place,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DeviceKind {
    #[default]
    Cpu,
    Wgpu,
    Cuda,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Precision {
    #[default]
    F32,
    F64,
}

/// What the worlds are to run on.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Target {
    pub(super) device: DeviceKind,
    pub(super) precision: Precision,
}

/// Where the worlds run, and where the networks do; and who else has some of the worlds.
#[derive(Clone)]
pub(super) struct Devices {
    pub(super) worlds: Device,
    pub(super) networks: Device,
    pub(super) ranks: Ranks,
}

impl Options {
    pub(super) fn threads(&self) -> usize {
        self.threads.map_or_else(|| self.place.threads(), usize::from)
    }

    /// The same for work in which the other ranks take no part.
    pub(super) fn alone(&self) -> Self {
        let mut options = self.clone();
        options.place.ranks = Ranks::default();
        options
    }

    /// The target that the flags name, or `usual` if there is no such flag.
    pub(super) fn target(&self, usual: Target) -> Target {
        match (self.device, self.precision) {
            (None, None) => usual,
            (device, precision) => {
                Target { device: device.unwrap_or_default(), precision: precision.unwrap_or_default() }
            }
        }
    }

    /// Each override, as `KEY=VALUE`.
    pub(super) fn assignments(&self) -> Vec<&str> {
        self.overrides.iter().map(String::as_str).collect()
    }

    /// The top-level key of each override.
    pub(super) fn overridden(&self) -> impl Iterator<Item = &str> {
        self.overrides.iter().filter_map(|assignment| assignment.split(['.', '=']).next()).map(str::trim)
    }

    /// A device that was asked for and cannot be used is an error; nothing stands in for it.
    pub(super) fn devices(&self, target: Target) -> Result<Devices> {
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

    /// Those that the flags name, or else the CPU.
    pub(super) fn asked_devices(&self) -> Result<Devices> {
        self.devices(self.target(Target::default()))
    }

    /// Loads a scenario with the overrides, and tells of its warnings.
    pub(super) fn scenario(&self, path: &Path, terms: &Terms) -> Result<Scenario> {
        let scenario = Scenario::load(path, &self.assignments(), terms)?;
        scenario.model().warnings().iter().for_each(warn);
        Ok(scenario)
    }

    /// The same for what may be a run.
    pub(super) fn scenario_or_runs(&self, path: &Path, terms: &Terms) -> Result<Scenario> {
        match Run::is_at(path) {
            true => self.scenario(&Run::open(path)?.0.scenario_file(), terms),
            false => self.scenario(path, terms),
        }
    }

    /// The same for what may be a model.
    pub(super) fn subject(&self, path: &Path, terms: &Terms) -> Result<Subject> {
        let subject = Subject::load(path, &self.assignments(), terms)?;
        subject.warnings().iter().for_each(warn);
        Ok(subject)
    }

    /// For a command that has only one way to run.
    pub(super) fn refuse_targets(&self, command: &str) -> Result<()> {
        match (self.device.unwrap_or_default(), self.precision.unwrap_or_default()) {
            (DeviceKind::Cpu, Precision::F32) => Ok(()),
            _ => bail!("--device and --precision would do nothing for `{command}`"),
        }
    }

    pub(super) fn refuse_seed(&self, command: &str) -> Result<()> {
        if self.seed.is_none() { Ok(()) } else { bail!("--seed would do nothing for `{command}`") }
    }

    pub(super) fn refuse_overrides(&self, command: &str) -> Result<()> {
        if self.overrides.is_empty() { Ok(()) } else { bail!("--set would do nothing for `{command}`") }
    }
}
