//! From `solref` and `solimp` to the spring, the damper and the impedance of a constraint.

use rollcage_scene::model::{Options, Softness};

use crate::math::{Real, TINY};

/// MuJoCo's bounds on an impedance and on the midpoint of its curve.
const LEAST: f64 = 1e-4;
const MOST: f64 = 1.0 - LEAST;

/// A [`Softness`] in the form that a step uses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spring<T> {
    /// In 1/s², for each unit of impedance.
    pub(crate) stiffness: T,
    /// In 1/s.
    pub(crate) damping: T,
    /// The impedance at zero depth, and how much it gains by the full depth.
    start: T,
    gain: T,
    inverse_width: T,
    midpoint: T,
    power: T,
    /// The factors on the two halves of the curve, which make them meet at the midpoint.
    below: T,
    above: T,
}

impl<T: Copy> Spring<T> {
    pub(crate) fn from_array(
        [stiffness, damping, start, gain, inverse_width, midpoint, power, below, above]: [T; 9],
    ) -> Self {
        Self { stiffness, damping, start, gain, inverse_width, midpoint, power, below, above }
    }

    pub(crate) fn to_array(self) -> [T; 9] {
        let Self { stiffness, damping, start, gain, inverse_width, midpoint, power, below, above } = self;
        [stiffness, damping, start, gain, inverse_width, midpoint, power, below, above]
    }

    pub(crate) fn map<U: Copy>(self, change: impl FnMut(T) -> U) -> Spring<U> {
        Spring::from_array(self.to_array().map(change))
    }
}

impl Spring<f64> {
    pub(crate) fn new(softness: &Softness, options: &Options) -> Self {
        let [start, end, width, midpoint, power] = softness.solimp;
        let [start, end, midpoint] = [start, end, midpoint].map(|value| value.clamp(LEAST, MOST));
        let [first, second] = softness.solref;
        let (stiffness, damping) = if first > 0.0 {
            let time = if options.flags.refsafe { first.max(2.0 * options.timestep) } else { first };
            (1.0 / (end * time * second).powi(2).max(TINY), 2.0 / (end * time).max(TINY))
        } else {
            (-first / (end * end), -second / end)
        };
        let (is_flat, power) = (width <= TINY, power.max(1.0));
        Self {
            stiffness,
            damping,
            start: if is_flat { 0.5 * (start + end) } else { start },
            gain: if is_flat { 0.0 } else { end - start },
            inverse_width: if is_flat { 0.0 } else { 1.0 / width },
            midpoint,
            power,
            below: midpoint.powf(1.0 - power),
            above: (1.0 - midpoint).powf(1.0 - power),
        }
    }
}

impl Spring<Real> {
    /// The impedance at a `violation` of either sign.
    pub(crate) fn impedance(&self, violation: Real) -> Real {
        let depth = (violation.abs() * self.inverse_width).min(1.0);
        let is_shallow = depth.le(self.midpoint);
        let base = is_shallow.select(depth, 1.0 - depth);
        let raised = match self.power.constant() {
            Some(1.0) => base,
            Some(2.0) => base.square(),
            _ => (base.max(1e-30).ln() * self.power).exp(),
        };
        is_shallow
            .select(raised * self.below, raised.mul_add(-self.above, 1.0))
            .mul_add(self.gain, self.start)
    }
}

/// The force for each unit of acceleration by which a constraint is missed: one over MuJoCo's `R`.
pub(crate) fn firmness(impedance: Real, inverse_weight: Real) -> Real {
    impedance / ((1.0 - impedance) * inverse_weight).max(TINY)
}

/// The greatest firmness of a constraint on something whose acceleration for a unit force is `mobility`.
///
/// Any more, and rounding would swamp the inertia in the Hessian. MuJoCo's firmness has no bound for a
/// pyramid without friction, or for a body that pivots at its centre of mass. In single precision this
/// is an impedance of 0.99999, which is as good as rigid.
pub(crate) fn firmest(mobility: Real, epsilon: f64) -> Real {
    0.01 / epsilon / mobility.max(TINY)
}
