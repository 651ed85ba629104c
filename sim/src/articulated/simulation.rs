//! How an articulated scene is stepped.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_rigid::Settings;
use rollcage_scene::model::{self, Options};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MOST_SUBSTEPS: f64 = 10_000.0;

/// How time is stepped. What is not given is as the robot's file has it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct SimulationConfig {
    /// Actions a second, in Hz. An action must last a whole number of physics steps.
    pub control_rate: Option<f64>,
    /// Physics steps for each action, in place of `control_rate`. With neither, there is one.
    pub substeps: Option<usize>,
    /// The length of a physics step, in s.
    pub timestep: Option<f64>,
    /// Physics steps a second, in Hz, in place of `timestep`.
    pub physics_rate: Option<f64>,
    /// How a physics step is taken.
    pub integrator: Option<Integrator>,
    /// The shape of the friction cone.
    pub cone: Option<Cone>,
    /// How much harder friction is than the normal direction of a contact.
    pub impratio: Option<f64>,
    /// The acceleration of gravity, in m/s².
    pub gravity: Option<[f64; 3]>,
    /// The cap on the Newton solver's iterations. It is 100 if not given, whatever the file says.
    pub iterations: Option<usize>,
    /// The scaled gain in cost below which the solver stops.
    pub tolerance: Option<f64>,
    /// The contacts that a world has room for. It is sized from the scene if not given.
    pub contacts: Option<usize>,
}

/// A way to take one physics step.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Integrator {
    /// Semi-implicit Euler, with joint damping taken implicitly.
    Euler,
    /// Implicit in the forces that depend on velocity, such as a servo's damping.
    ImplicitFast,
    /// The classical fourth-order Runge–Kutta method.
    Rk4,
}

/// The set of forces that a contact can bear.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cone {
    /// A pyramid.
    Pyramidal,
    /// Coulomb's round cone.
    Elliptic,
}

impl SimulationConfig {
    /// Lays the settings over a file's.
    pub(super) fn apply(&self, options: &mut Options) -> Result<(), Invalid> {
        if self.timestep.is_some() && self.physics_rate.is_some() {
            return Err(Invalid::new("timestep", "give this or `physics_rate`, not both"));
        }
        Bound::Between(1e-7, 1e3).check_all("timestep", self.timestep.as_slice())?;
        Bound::Between(1e-3, 1e7).check_all("physics_rate", self.physics_rate.as_slice())?;
        Bound::Positive.check_all("impratio", self.impratio.as_slice())?;
        Bound::NonNegative.check_all("tolerance", self.tolerance.as_slice())?;
        Bound::Any.check_all("gravity", self.gravity.as_slice().as_flattened())?;
        for (key, count) in [("iterations", self.iterations), ("contacts", self.contacts)] {
            Bound::Between(1.0, 10_000.0).check(key, count.unwrap_or(1) as f64)?;
        }

        options.timestep = self.timestep.or(self.physics_rate.map(f64::recip)).unwrap_or(options.timestep);
        options.impratio = self.impratio.unwrap_or(options.impratio);
        options.tolerance = self.tolerance.unwrap_or(options.tolerance);
        if let Some(gravity) = self.gravity {
            (options.gravity, options.flags.gravity) = (gravity.into(), true);
        }
        options.integrator = self.integrator.map_or(options.integrator, |integrator| match integrator {
            Integrator::Euler => model::Integrator::Euler,
            Integrator::ImplicitFast => model::Integrator::ImplicitFast,
            Integrator::Rk4 => model::Integrator::Rk4,
        });
        options.cone = self.cone.map_or(options.cone, |cone| match cone {
            Cone::Pyramidal => model::Cone::Pyramidal,
            Cone::Elliptic => model::Cone::Elliptic,
        });
        Ok(())
    }

    /// The solver's cap and the room for contacts.
    pub fn settings(&self) -> Settings {
        let usual = Settings::default();
        Settings { iterations: self.iterations.unwrap_or(usual.iterations), contacts: self.contacts, ..usual }
    }

    /// The control rate, and the physics steps in a control step. A ratio that is not whole is refused.
    pub(super) fn pace(&self, timestep: f64) -> Result<(f64, usize), Invalid> {
        let Some(rate) = self.control_rate else {
            let substeps = self.substeps.unwrap_or(1);
            Bound::Between(1.0, MOST_SUBSTEPS).check("substeps", substeps as f64)?;
            return Ok((1.0 / (timestep * substeps as f64), substeps));
        };
        if self.substeps.is_some() {
            return Err(Invalid::new("substeps", "give this or `control_rate`, not both"));
        }
        Bound::Between(0.001, 1e6).check("control_rate", rate)?;
        let ratio = 1.0 / (rate * timestep);
        if !(1.0..=MOST_SUBSTEPS).contains(&ratio.round()) || (ratio - ratio.round()).abs() > 1e-6 {
            let message = format!(
                "an action would last {ratio:.4} physics steps of {timestep} s, and must last a whole number, from 1 to {MOST_SUBSTEPS}"
            );
            return Err(Invalid::new("control_rate", message)
                .help("change it or `simulation.timestep`, or give `simulation.substeps` instead"));
        }
        Ok((rate, ratio.round() as usize))
    }
}
