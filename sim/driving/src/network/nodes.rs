//! Lanes as evenly spaced nodes, each of which stands for an arc of the centre line.

use nalgebra::Vector2;

use super::graph::Strip;

pub(crate) type Place = Vector2<f64>;

/// How far a point may be beyond a lane's edge or end and still be on it, in units. It closes the cracks between lanes.
pub(crate) const SEAM: f64 = 0.1;
/// Roads that are further apart in height than this pass over one another, in units.
pub(crate) const STOREY: f64 = 2.5;

/// What a node's strip is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Surface {
    Lane,
    Junction,
    /// Road that no route follows.
    Paved,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) place: Place,
    pub(crate) height: f64,
    pub(crate) ahead: Place,
    /// Positive to the left, in 1/m.
    pub(crate) curvature: f64,
    pub(crate) slope: f64,
    pub(crate) half_width: f64,
    /// How much of its lane lies before it, and after it.
    pub(crate) before: f64,
    pub(crate) after: f64,
    pub(crate) surface: Surface,
    pub(crate) lane: usize,
    pub(crate) speed_limit: f64,
    /// The speeds that leave time to brake for what follows: traffic's, and the rule-based driver's.
    pub(crate) paces: [f64; 2],
    /// How far the road goes to the left and to the right.
    pub(crate) edges: [f64; 2],
    /// The nearest node of the lanes on those sides that go the same way.
    pub(crate) beside: [Option<usize>; 2],
}

impl Node {
    /// How far a point is along the node's arc, and to its left.
    pub(super) fn offset(&self, point: Place) -> [f64; 2] {
        let relative = point - self.place;
        let bent = 2.0 * self.ahead.perp(&relative) - self.curvature * relative.norm_squared();
        [self.ahead.dot(&relative), bent / (1.0 + (1.0 - self.curvature * bent).max(0.0).sqrt())]
    }

    pub(crate) fn left(&self) -> Place {
        Place::new(-self.ahead.y, self.ahead.x)
    }

    /// Whether a point near it is on its lane.
    pub(super) fn holds(&self, point: Place, height: f64, unit: f64) -> bool {
        let ([along, aside], seam) = (self.offset(point), SEAM * unit);
        aside.abs() <= self.half_width + seam
            && (-self.before - seam..=self.after + seam).contains(&along)
            && (height - self.height).abs() < STOREY * unit
    }
}

/// The nodes of a strip, at most a unit apart. `limit` holds where the map gives none.
pub(super) fn sample(strip: &Strip, (lane, surface): (usize, Surface), unit: f64, limit: f64) -> Vec<Node> {
    let (points, mut distances) = (&strip.points, vec![0.0]);
    for pair in points.windows(2) {
        distances.push(distances[distances.len() - 1] + (pair[1].position - pair[0].position).xy().norm());
    }
    let length = distances[distances.len() - 1].max(1e-6 * unit);
    let at = |distance: f64| {
        let piece = distances.partition_point(|start| *start <= distance).clamp(1, points.len() - 1) - 1;
        let share = (distance - distances[piece]) / (distances[piece + 1] - distances[piece]).max(1e-12);
        let [from, to] = [points[piece], points[piece + 1]];
        (
            from.position.lerp(&to.position, share),
            from.width + share * (to.width - from.width),
            from.speed_limit,
        )
    };
    let (count, span) = ((length / unit).ceil() as usize, (2.0 * unit).min(0.5 * length));
    let node = |number: usize| {
        // Dividing first leaves exactly nothing after the last, by which the index knows it.
        let before = length * (number as f64 / count as f64);
        // The arc through three points, which shift inwards at the lane's ends.
        let middle = before.clamp(span, length - span);
        let [back, here, front] = [middle - span, middle, middle + span].map(|distance| at(distance).0);
        let [first, second] = [here - back, front - here].map(|chord| chord.xy());
        let curvature = first.perp(&second).atan2(first.dot(&second)) / span;
        // Nothing can be said of the bend of a very short lane.
        let curvature = if span < 0.25 * unit { 0.0 } else { curvature };
        let (chord, (position, width, speed_limit)) = (first + second, at(before));
        let (sine, cosine) = (chord.y.atan2(chord.x) + curvature * (before - middle)).sin_cos();
        Node {
            place: position.xy(),
            height: position.z,
            ahead: Place::new(cosine, sine),
            curvature,
            slope: (front.z - back.z) / (2.0 * span),
            half_width: 0.5 * width,
            before,
            after: length - before,
            surface,
            lane,
            speed_limit: speed_limit.unwrap_or(limit),
            paces: [0.0; 2],
            edges: [0.5 * width; 2],
            beside: [None; 2],
        }
    };
    (0..=count).map(node).collect()
}
