//! A capsule against a box or a cylinder. These work in the second geom's frame.
//!
//! Both look along the capsule's axis for the point where the slope of the squared distance is zero. An
//! axis that enters the other geom has no such single point, and is left to the general routine.

use super::meeting::Meeting;
use super::sphere::{ball_on_block, ball_on_cylinder, beyond_cylinder};
use crate::collision::vectors::{FAR, NOTHING, abs, axes, component, confine, greatest, map, signed, zip};
use crate::math::{Mask, Real, Vec3};

/// The most steps of the search along the axis.
const STEPS: usize = 40;

/// MuJoCo's two points: the nearest, and the farthest from it that is still over the same face or edge.
pub(super) fn block(meeting: &Meeting<'_>) {
    let [capsule, block] = &meeting.solids;
    let (center, axis, half) = (capsule.frame.position, axes(&capsule.frame)[2], block.size);
    let (radius, length) = (capsule.size.x, capsule.size.y);
    let at = |along: Real| axis.mul_add(along, center);
    let slope = |along: Real| (at(along) - confine(at(along), half)).dot(axis);

    // The slope is linear between the planes of the faces.
    let inverse = map(axis, |part| 1.0 / signed(part.abs().max(1e-12), part));
    let (mut low, mut high) = ([-length, slope(-length)], [length, slope(length)]);
    for corner in [half, -half] {
        for along in (corner - center).component_mul(inverse).to_array() {
            let knot = [along, slope(along)];
            let (is_within, is_before) = (along.gt(low[0]) & along.lt(high[0]), knot[1].le(0.0));
            low = [0, 1].map(|part| (is_within & is_before).select(knot[part], low[part]));
            high = [0, 1].map(|part| (is_within & !is_before).select(knot[part], high[part]));
        }
    }
    let share = (-low[1] / (high[1] - low[1]).max(NOTHING)).clamp(0.0, 1.0);
    let nearest = (high[0] - low[0]).mul_add(share, low[0]);

    let first = ball_on_block(at(nearest), radius, half);
    let rounding = 16.0 * meeting.epsilon * (length + half.x + half.y + half.z);
    let is_outside = (first.distance + radius).gt(rounding);
    meeting.defer(!is_outside & first.distance.is_finite());
    meeting.k.when(is_outside & first.distance.lt(meeting.margin), || {
        let span = [length + nearest, length - nearest];
        let (exists, travel) = second_point(at(nearest), axis, span, half, rounding, meeting.epsilon);
        meeting.put_all([first, ball_on_block(at(nearest + travel), radius, half).only(exists)]);
    });
}

/// Whether there is a second point, and how far along the axis it is from the first, at `point`. `span`
/// is how much of the axis lies behind and ahead.
fn second_point(
    point: Vec3,
    axis: Vec3,
    span: [Real; 2],
    half: Vec3,
    rounding: Real,
    epsilon: f64,
) -> (Mask, Real) {
    // Mirrored, so that the point is on the positive side of every axis.
    let (heading, point) = (zip(axis, point, signed), abs(point));
    let is_beyond = (point - half).to_array().map(|beyond| beyond.gt(rounding));
    let masked = |vector: Vec3| Vec3::from_fn(|axis| is_beyond[axis].select(vector.to_array()[axis], 0.0));
    let count = masked(Vec3::new(1.0, 1.0, 1.0)).dot(Vec3::new(1.0, 1.0, 1.0));
    let pace = map(heading, |part| 1.0 / part.abs().max(1e-12));
    let least = |limit: &dyn Fn(usize) -> Real| (0..3).map(limit).fold(FAR.into(), Real::min);
    // How far the axis goes in one direction before it ends, or leaves the box's width where it is within it.
    let room = |direction: Real| {
        let left = half - zip(point, heading * direction, signed);
        let within = least(&|axis| is_beyond[axis].select(FAR, left.component_mul(pace).to_array()[axis]));
        within.min(direction.lt(0.0).select(span[0], span[1]))
    };
    let crossing = (half * 2.0).component_mul(pace).to_array();

    // Over a face, or along an edge: wherever there is more room.
    let free = signed(1.0, room(1.0.into()) - room((-1.0).into()));
    let tolerance = 16.0 * epsilon;
    let outer = masked(heading);
    let is_free = count.lt(1.5) | outer.dot(outer).lt(tolerance * tolerance);

    // At an edge or a corner, one part of the heading must differ in sign from the rest. A part that is
    // only rounding counts as opposite to the main one.
    let main = greatest(abs(outer));
    let leaning = masked(map(outer, |part| signed(1.0, part - signed(tolerance, component(main, outer)))));
    let balance = leaning.x + leaning.y + leaning.z;
    let is_corner = count.gt(2.5);
    let odd = greatest(leaning * -balance);
    let lead = [0, 1, 2].map(|axis| is_corner & odd[axis] | !is_corner & main[axis]);
    let follows_lead = !is_corner | component(lead, heading).square().gt(0.5);
    let inwards = -component(lead, leaning);
    let direction = is_free.select(free, follows_lead.select(inwards, -inwards));
    let across =
        least(&|axis| (lead[axis] & follows_lead | !lead[axis] & !follows_lead).select(crossing[axis], FAR));
    (is_free | balance.abs().lt(1.5), direction * room(direction).min(is_free.select(FAR, across)))
}

/// One point. A capsule that lies along the side or on a cap is left to the general routine.
pub(super) fn cylinder(meeting: &Meeting<'_>) {
    let (k, [capsule, cylinder]) = (meeting.k, &meeting.solids);
    let (center, axis) = (capsule.frame.position, axes(&capsule.frame)[2]);
    let (radius, length) = (capsule.size.x, capsule.size.y);
    let gap = |along: Real| beyond_cylinder(axis.mul_add(along, center), cylinder.size);
    let rounding = (8.0 * meeting.epsilon).max(1e-12) * (length + cylinder.size.x + cylinder.size.y);

    // False position, in the Illinois form: an end that stays has its slope halved.
    let [low, high] = [-length, length].map(|along| [k.cell(along), k.cell(gap(along).dot(axis))]);
    let (nearest, before) = (k.cell(0.0), k.cell(0.0));
    let is_near = k.cell(1.0);
    k.repeat(STEPS, |_| {
        let share = (-low[1].get() / (high[1].get() - low[1].get()).max(NOTHING)).clamp(0.0, 1.0);
        let along = (high[0].get() - low[0].get()).mul_add(share, low[0].get());
        let gap = gap(along);
        let (square, slope) = (gap.dot(gap), gap.dot(axis));
        let doubt = slope.abs().mul_add(length, slope * along);
        let near = (square - doubt).le((radius + meeting.margin) * square.sqrt());
        let damping = (slope * before.get()).gt(0.0).select(0.5, 1.0);
        for (end, moves) in [(&low, slope.lt(0.0)), (&high, slope.ge(0.0))] {
            end[0].set(moves.select(along, end[0].get()));
            end[1].set(moves.select(slope, end[1].get() * damping));
        }
        nearest.set(along);
        before.set(slope);
        is_near.set(near.to_real());
        k.exit_when(!near | doubt.le(rounding * length));
    });

    k.when(is_near.get().gt(0.0), || {
        let touch = ball_on_cylinder(axis.mul_add(nearest.get(), center), radius, cylinder.size);
        let on_side = axis.z.abs().gt(0.998) & touch.normal.z.abs().lt(0.1);
        let on_cap = axis.z.abs().lt(0.1) & touch.normal.z.abs().gt(0.99);
        let is_hard = (touch.distance + radius).le(rounding * 100.0)
            | (on_side | on_cap) & touch.distance.lt(meeting.margin);
        meeting.defer(is_hard);
        meeting.put(0, touch.only(!is_hard));
    });
}
