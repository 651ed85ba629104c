//! The time from an action to its effect on the actuators.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Layout, Real, Reals, Stream, Trace};

use crate::{Parameter, Randomization};

/// Its key in `robot` and in `randomize`.
pub(super) const NAME: &str = "action_delay";
/// The longest delay, in control steps.
const LONGEST: usize = 256;

/// Holds the controls back by a whole number of physics steps.
#[derive(Clone, Debug)]
pub(super) struct Delay {
    time: Parameter,
    /// The controls of the last few control steps, newest first.
    queue: Reals,
    controls: Reals,
    timestep: f64,
    substeps: usize,
}

impl Delay {
    /// Nothing, if there is never a delay.
    pub(super) fn new(
        (nominal, how): (f64, Option<&Randomization>),
        (timestep, substeps): (f64, usize),
        controls: Reals,
        layout: &mut Layout,
    ) -> Result<Option<Self>, Invalid> {
        let (mut time, steps) =
            (Parameter::new(NAME, "s", Bound::NonNegative, vec![nominal])?, nominal / timestep);
        let key = if how.is_some() { "randomize.action_delay" } else { "robot.action_delay" };
        if (steps - steps.round()).abs() > 1e-6 {
            let message = format!("is {steps:.3} physics steps, and must be a whole number");
            return Err(
                Invalid::new("robot.action_delay", message).help("change it or `simulation.timestep`")
            );
        }
        if how.is_some_and(|how| how.names.is_some() || how.parameter.is_some()) {
            return Err(Invalid::new(
                key,
                "takes no `names` or `parameter`, since one delay holds for all actuators",
            ));
        }
        how.map_or(Ok(()), |how| time.randomize(how, layout)).map_err(|fault| fault.within(key))?;
        match ((time.extremes()[1] / timestep).round() as usize).div_ceil(substeps) {
            0 if how.is_none() => Ok(None),
            0 => Err(Invalid::new(key, "would do nothing, since every draw rounds to no physics step")),
            longest if longest > LONGEST => {
                Err(Invalid::new(key, format!("is longer than {LONGEST} control steps; is it in seconds?")))
            }
            longest => {
                let queue = layout.reals("control.queue", controls.len() * (1 + longest));
                Ok(Some(Self { time, queue, controls, timestep, substeps }))
            }
        }
    }

    /// Begins an episode as if the start's controls had always been given.
    pub(super) fn reset(&self, k: &Context<Trace>, stream: Stream<Trace>, strength: Real<Trace>) {
        self.time.draw(k, stream, strength);
        (0..self.queue.len())
            .for_each(|row| k.set(self.queue, row, k.get(self.controls, row % self.controls.len())));
    }

    /// Takes in the controls that have just been set.
    pub(super) fn push(&self, k: &Context<Trace>) {
        let size = self.controls.len();
        (size..self.queue.len()).rev().for_each(|row| k.set(self.queue, row, k.get(self.queue, row - size)));
        (0..size).for_each(|row| k.set(self.queue, row, k.get(self.controls, row)));
    }

    /// Sets the controls to those that have arrived by a physics step.
    pub(super) fn deliver(&self, k: &Context<Trace>, substep: usize) {
        let (size, waiting) =
            (self.controls.len(), (self.time.get(k, 0) * (1.0 / self.timestep)).round() - substep as f64);
        // The half step keeps the quotient clear of whole numbers, where rounding would decide.
        let age = ((waiting - 0.5) * (1.0 / self.substeps as f64) + 1.0).floor().to_int().max(0);
        (0..size)
            .for_each(|row| k.set(self.controls, row, k.get(self.queue, age * size as i32 + row as i32)));
    }
}
