//! What `simulate`, `bench` and `render` share: where a model starts, and the controls that drive it.

use std::path::PathBuf;
use std::sync::Arc;

use miette::{Result, bail, miette};
use rollcage_contract::EnvError;
use rollcage_envs::TaskModel;
use rollcage_sim::Names;
use rollcage_sim::articulated::{Faults, actuator_name};
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::Keyframe;

use super::controls;
use crate::Scenario;
use crate::advice::advised;
use crate::scenario::Setup;

const HOLD: u64 = 10;

#[derive(clap::Args, Default, serde::Serialize)]
pub(super) struct Arguments {
    /// The model's keyframe to start from, whose controls then hold
    #[arg(long, value_name = "NAME")]
    pub(super) keyframe: Option<String>,
    /// A table with one row of controls for each step; a header is optional
    #[arg(long, value_name = "CSV")]
    #[serde(skip)]
    pub(super) controls: Option<PathBuf>,
    /// Add uniform noise of this half-width to each control, drawn for each world
    #[arg(long, value_name = "AMPLITUDE", visible_alias = "amplitude")]
    pub(super) noise: Option<f64>,
    /// Draw each control from its whole range, or within ±1 if it has none
    #[arg(long, conflicts_with_all = ["noise", "controls"])]
    pub(super) random: bool,
    /// The steps for which a draw holds [default: 10]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000))]
    pub(super) hold: Option<u64>,
    /// Let the scenario's expert act, at every control step
    #[arg(long, conflicts_with_all = ["keyframe", "controls", "random"])]
    pub(super) expert: bool,
}

/// The controls of each step: a row, plus noise.
pub(super) struct Plan {
    /// One for each step, or one for all.
    pub(super) rows: Vec<Vec<f64>>,
    pub(super) noise: Vec<f64>,
    pub(super) hold: u64,
}

impl Arguments {
    /// The first of the flags that was given.
    pub(super) fn given(&self) -> Option<&'static str> {
        self.flags().next()
    }

    /// All that were, but for `--expert`.
    pub(super) fn flags(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("--keyframe", self.keyframe.is_some()),
            ("--controls", self.controls.is_some()),
            ("--noise", self.noise.is_some()),
            ("--random", self.random),
            ("--hold", self.hold.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, given)| given.then_some(flag))
    }

    /// The keyframe that was named, or else `usual`.
    pub(super) fn start<'a>(&self, model: &'a Model, usual: &'a Keyframe) -> Result<&'a Keyframe> {
        if self.expert {
            bail!("--expert is for a scenario; a model has no expert");
        }
        let Some(name) = &self.keyframe else { return Ok(usual) };
        let number = name.parse().ok().filter(|number| *number < model.keyframes.len());
        let found = Names::keyframes(model).one(name).or_else(|fault| number.ok_or(fault));
        found
            .map(|at| &model.keyframes[at])
            .map_err(|fault| advised(format!("--keyframe: {fault}"), fault.help.as_deref()))
    }

    /// The plan for a model's actuators. `noise` is the amplitude if none was given.
    pub(super) fn plan_for(
        &self,
        model: &Model,
        start: &Keyframe,
        noise: f64,
        steps: Option<u64>,
    ) -> Result<Plan> {
        let names: Vec<String> = (0..model.actuators.len()).map(|at| actuator_name(model, at)).collect();
        let ranges: Vec<_> = model.actuators.iter().map(|actuator| actuator.control_range).collect();
        if names.is_empty() && (self.random || self.noise.is_some()) {
            super::warn("the model has no actuator to take random controls; `robot.actuators` gives it some");
        }
        self.plan(&names, &start.ctrl, &ranges, noise, steps)
    }

    /// The plan for controls that have these names, values at `rest` and ranges.
    pub(super) fn plan(
        &self,
        names: &[String],
        rest: &[f64],
        ranges: &[Option<[f64; 2]>],
        noise: f64,
        steps: Option<u64>,
    ) -> Result<Plan> {
        let (noise, hold) = (self.noise.unwrap_or(noise), self.hold.unwrap_or(HOLD));
        if !(noise >= 0.0 && (noise as f32).is_finite()) {
            bail!("--noise must be a number that is zero or more");
        }
        if self.random {
            let spread = |(range, rest): (&Option<[f64; 2]>, &f64)| {
                range.map_or((*rest, 1.0), |[low, high]| (0.5 * (low + high), 0.5 * (high - low)))
            };
            let (middles, noise) = ranges.iter().zip(rest).map(spread).unzip();
            return Ok(Plan { rows: vec![middles], noise, hold });
        }
        if self.hold.is_some() && self.noise.is_none() && noise == 0.0 {
            bail!("--hold would do nothing without --noise or --random");
        }
        let rows = self
            .controls
            .as_ref()
            .map_or(Ok(vec![rest.to_vec()]), |path| controls::read(path, names, steps))?;
        Ok(Plan { rows, noise: vec![noise; names.len()], hold })
    }
}

impl Plan {
    /// The row of a step, counted from 0.
    pub(super) fn row(&self, step: u64) -> &[f64] {
        self.rows.get(step as usize).or(self.rows.last()).map_or(&[], Vec::as_slice)
    }

    /// The most steps that can be taken at once, so that no control changes and none of `counts` ends among them.
    pub(super) fn stride(&self, counts: &[u64]) -> u64 {
        let changes =
            (1..self.rows.len()).filter(|row| self.rows[*row] != self.rows[row - 1]).map(|row| row as u64);
        changes.chain(counts.iter().copied()).fold(self.hold, common_divisor)
    }
}

/// The task to run: as it is, or else without chunks for its `expert`.
pub(super) fn task(scenario: &Scenario, expert: bool) -> Result<Arc<TaskModel>> {
    let model = scenario.model();
    if expert && !model.has_expert() {
        bail!("--expert: the scenario has no `[expert]` table");
    }
    Ok(if expert { Arc::new(model.unchunked()) } else { Arc::clone(model) })
}

fn common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}

/// Fails if a world has run out of room for contacts.
pub(super) fn check_contacts(setup: &Setup, faults: &Faults) -> Result<()> {
    let Some((world, needed)) = faults.overflow else { return Ok(()) };
    let error = EnvError::Overflow { world, needed, capacity: setup.bare.physics().contact_capacity() };
    Err(miette!(help = format!("as in --set simulation.contacts={}", 2 * needed), "{error}"))
}
