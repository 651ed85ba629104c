//! A smooth line through a few points.

use rollcage_scene::model::Vector;

/// Each sweep at least halves the error of the second derivatives.
const SWEEPS: usize = 50;
/// Each span is measured as this many chords.
const CHORDS: usize = 16;

/// A cubic spline whose parameter is the length of its chords. An open one has no curvature at its ends.
pub(super) struct Spline<'a> {
    /// No two in a row are the same.
    knots: &'a [Vector],
    /// The second derivative at each knot.
    bends: Vec<Vector>,
    /// The length up to each of the `CHORDS` parts of each span, and then the whole, in m.
    lengths: Vec<f64>,
}

impl<'a> Spline<'a> {
    pub(super) fn new(knots: &'a [Vector], is_closed: bool) -> Self {
        let (count, open) = (knots.len(), usize::from(!is_closed));
        let mut bends = vec![Vector::zeros(); count];
        for at in (0..SWEEPS).flat_map(|_| open..count - open) {
            let (before, after) = ((at + count - 1) % count, (at + 1) % count);
            let (back, ahead) = (knots[at] - knots[before], knots[after] - knots[at]);
            let (a, b) = (back.norm(), ahead.norm());
            bends[at] =
                (6.0 * (ahead / b - back / a) - a * bends[before] - b * bends[after]) / (2.0 * (a + b));
        }
        let mut spline = Self { knots, bends, lengths: vec![0.0] };
        for part in 0..(count - open) * CHORDS {
            let [from, to] = [0.0, 1.0]
                .map(|end| spline.within(part / CHORDS, ((part % CHORDS) as f64 + end) / CHORDS as f64).0);
            spline.lengths.push(spline.lengths[part] + (to - from).norm());
        }
        spline
    }

    /// In m.
    pub(super) fn length(&self) -> f64 {
        self.lengths[self.lengths.len() - 1]
    }

    /// The span at a distance along the line, and the share of it that is behind.
    pub(super) fn find(&self, distance: f64) -> (usize, f64) {
        let part = self.lengths[1..self.lengths.len() - 1].partition_point(|start| *start <= distance);
        let share =
            (distance - self.lengths[part]) / (self.lengths[part + 1] - self.lengths[part]).max(1e-15);
        (part / CHORDS, ((part % CHORDS) as f64 + share) / CHORDS as f64)
    }

    /// The position at a share of a span, and the heading there in rad.
    pub(super) fn within(&self, span: usize, share: f64) -> (Vector, f64) {
        let (next, rest) = ((span + 1) % self.knots.len(), 1.0 - share);
        let chord = self.knots[next] - self.knots[span];
        let [first, last] = [span, next].map(|knot| self.bends[knot] * chord.norm_squared() / 6.0);
        let position =
            self.knots[span] + share * chord + (rest.powi(3) - rest) * first + (share.powi(3) - share) * last;
        let tangent = chord + (1.0 - 3.0 * rest * rest) * first + (3.0 * share * share - 1.0) * last;
        (position, tangent.y.atan2(tangent.x))
    }
}
