//! Spheres and capsules against each other, with MuJoCo's points. These work along the world's axes.

use super::meeting::{Meeting, Touch};
use crate::collision::vectors::{NOTHING, axes, basis, select, unit_or};
use crate::math::{Real, Vec3};

/// The sine below which two axes are parallel, as in MuJoCo.
const PARALLEL: f64 = 1e-4;

/// Where two balls touch that have the radii of the meeting's geoms.
fn balls(meeting: &Meeting<'_>, first: Vec3, second: Vec3, otherwise: Vec3) -> Touch {
    let [near, far] = meeting.solids.map(|solid| solid.size.x);
    let (normal, length) = unit_or(second - first, otherwise);
    Touch::from_first(normal.mul_add(near, first), normal, length - near - far)
}

pub(super) fn spheres(meeting: &Meeting<'_>) {
    let [first, second] = meeting.solids.map(|solid| solid.frame.position);
    meeting.put(0, balls(meeting, first, second, Vec3::new(1.0, 0.0, 0.0)));
}

pub(super) fn sphere_capsule(meeting: &Meeting<'_>) {
    let [sphere, capsule] = &meeting.solids;
    let ([across, _, axis], length) = (axes(&capsule.frame), capsule.size.y);
    let along = axis.dot(sphere.frame.position - capsule.frame.position).clamp(-length, length);
    meeting
        .put(0, balls(meeting, sphere.frame.position, axis.mul_add(along, capsule.frame.position), across));
}

/// The nearest points of the axes. Parallel capsules have two, at the ends of the length that they share.
pub(super) fn capsules(meeting: &Meeting<'_>) {
    let k = meeting.k;
    let centers = meeting.solids.map(|solid| solid.frame.position);
    let [u, v] = meeting.solids.map(|solid| axes(&solid.frame)[2]);
    let [a, b] = meeting.solids.map(|solid| solid.size.y);
    let (offset, cosine, across) = (centers[1] - centers[0], u.dot(v), u.cross(v));
    let sine_squared = across.dot(across);
    let on_first = |t: Real| cosine.mul_add(t, u.dot(offset)).clamp(-a, a);
    let on_second = |s: Real| cosine.mul_add(s, -v.dot(offset)).clamp(-b, b);
    let is_parallel = sine_squared.lt(PARALLEL * PARALLEL);

    k.when(!is_parallel, || {
        let t = on_second((offset.cross(v).dot(across) / sine_squared.max(NOTHING)).clamp(-a, a));
        let (first, second) = (u.mul_add(on_first(t), centers[0]), v.mul_add(t, centers[1]));
        // Where the axes cross, what is left of the gap between them is rounding.
        let gap = second - first;
        let crosses = gap.dot(gap).lt((16.0 * meeting.epsilon * (a + b)).square());
        let normal = across * (1.0 / sine_squared.sqrt());
        meeting.put(0, balls(meeting, first, select(crosses, first, second), normal));
    });
    k.when(is_parallel, || {
        meeting.put_all([-a, a].map(|end| {
            let t = on_second(end);
            let s = t.abs().lt(b).select(end, on_first(t));
            balls(meeting, u.mul_add(s, centers[0]), v.mul_add(t, centers[1]), basis(u).rows[0])
        }));
    });
}
