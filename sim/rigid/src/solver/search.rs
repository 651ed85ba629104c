//! The search along one of Newton's directions. It looks for the zero of the cost's slope, which in
//! single precision is far better known than the cost.

use crate::constraint::Row;
use crate::contact::Contacts;
use crate::math::{K, Mask, Real};

const MOST_TRIALS: usize = 24;

/// A trial is near enough when its slope is within these shares of the first. Falling short always
/// lowers the cost, and going too far need not.
const SHORT: f64 = 0.05;
const BEYOND: f64 = 0.01;

/// How many times the inertia's curvature a direction may have, and its first trial still end the solve.
const STIFFEST: f64 = 1024.0;

/// The cost along a direction.
pub(super) struct Line<'a> {
    /// The slope at the start and the curvature of the part that is not the constraints'.
    pub(super) inertial: [Real; 2],
    /// Each row, its residual at the start, and the change in that.
    pub(super) rows: Vec<(Row, Real, Real)>,
    pub(super) contacts: Option<&'a Contacts>,
    /// Whether any constraint lets go within a whole step.
    pub(super) lets_go: Mask,
}

impl Line<'_> {
    /// The slope and the curvature, `step` along.
    fn derivatives(&self, k: &K, step: Real) -> [Real; 2] {
        // Two sums each, so that a row need not wait for the last.
        let mut sums =
            [[self.inertial[1].mul_add(step, self.inertial[0]), self.inertial[1]], [0.0.into(); 2]];
        for (number, (row, residual, change)) in self.rows.iter().enumerate() {
            let ((first, second), sum) =
                (row.response(change.mul_add(step, *residual)), &mut sums[number % 2]);
            *sum = [first.mul_add(*change, sum[0]), (second * *change).mul_add(*change, sum[1])];
        }
        let sums = [0, 1].map(|order| sums[0][order] + sums[1][order]);
        self.contacts.map_or(sums, |contacts| contacts.add_slopes(k, step, sums))
    }

    /// How far to go, and whether that is known to be the solution. `start` is the slope at the start, and
    /// a gain in cost of `enough` is not worth looking for.
    ///
    /// Where no constraint changes its state the cost is quadratic, and the slope after a whole step is
    /// zero. Where one takes hold, the cost that is left is at most half of that slope's size. So the first
    /// trial can end the solve, without another gradient. That does not hold if a constraint lets go, nor
    /// if the direction is so stiff that the slope's rounding could hide what is left.
    pub(super) fn search(&self, k: &K, start: Real, enough: Real, epsilon: f64) -> (Real, Mask) {
        let (fall, visible) = (-start, self.inertial[1] * STIFFEST);
        let level = enough.max((fall * 64.0).min(visible) * epsilon);
        let is_trusted = !(fall * epsilon).gt(enough.max(visible * epsilon));
        let (step, low, high, is_exact) =
            (k.cell(1.0), k.cell(0.0), k.cell(f64::from(f32::MAX)), k.int_cell(0));
        let (low_slope, high_slope) = (k.cell(start), k.cell(0.0));
        k.repeat(MOST_TRIALS, |trial| {
            let at = step.get();
            let [slope, curvature] = self.derivatives(k, at);
            let is_level = !slope.abs().gt(level);
            is_exact.set((is_level & trial.eq(0)).select_int(1, 0));
            k.exit_when(is_level | slope.gt(fall * -SHORT) & slope.lt(fall * BEYOND));

            let is_short = slope.lt(0.0);
            let (from, to) = (is_short.select(at, low.get()), is_short.select(high.get(), at));
            let slopes = [is_short.select(slope, low_slope.get()), is_short.select(high_slope.get(), slope)];
            [(&low, from), (&high, to), (&low_slope, slopes[0]), (&high_slope, slopes[1])]
                .into_iter()
                .for_each(|(cell, value)| cell.set(value));

            let newton = at - slope / curvature;
            let secant = (slopes[0] / (slopes[0] - slopes[1])).clamp(0.1, 0.9).mul_add(to - from, from);
            let next = (newton.gt(from) & newton.lt(to)).select(newton, slopes[1].gt(0.0).select(secant, at));
            step.set(trial.eq(MOST_TRIALS - 1).select(from, next));
        });
        (step.get(), is_exact.get().gt(0) & is_trusted & !self.lets_go)
    }
}
