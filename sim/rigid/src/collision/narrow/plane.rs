//! A plane against each primitive, with MuJoCo's points. These work along the world's axes.

use super::meeting::{Meeting, Touch};
use crate::collision::vectors::{abs, axes, select, signed, unit, unit_or};
use crate::math::{Real, Vec3};

fn normal(meeting: &Meeting<'_>) -> Vec3 {
    axes(&meeting.solids[0].frame)[2]
}

/// Where a ball touches the plane. `offset` is its centre from that of the second geom.
fn ball(meeting: &Meeting<'_>, offset: Vec3, radius: impl Into<Real>) -> Touch {
    let ([plane, solid], normal, radius) = (&meeting.solids, normal(meeting), radius.into());
    let distance = (solid.frame.position - plane.frame.position).dot(normal) + offset.dot(normal) - radius;
    Touch::from_second(normal.mul_add(-radius, solid.frame.position + offset), normal, distance)
}

/// One of the second geom's axes, turned towards the plane.
fn downwards(meeting: &Meeting<'_>, axis: Vec3, length: Real) -> Vec3 {
    axis * signed(length, -axis.dot(normal(meeting)))
}

pub(super) fn sphere(meeting: &Meeting<'_>) {
    meeting.put(0, ball(meeting, Vec3::zero(), meeting.solids[1].size.x));
}

pub(super) fn capsule(meeting: &Meeting<'_>) {
    let (axis, size) = (axes(&meeting.solids[1].frame)[2], meeting.solids[1].size);
    let end = downwards(meeting, axis, size.y);
    meeting.put_all([end, -end].map(|end| ball(meeting, end, size.x)));
    meeting.tangent.set(axis);
}

pub(super) fn ellipsoid(meeting: &Meeting<'_>) {
    let (rotation, size) = (meeting.solids[1].frame.rotation, meeting.solids[1].size);
    let lowest = unit((rotation.transpose() * -normal(meeting)).component_mul(size)).component_mul(size);
    meeting.put(0, ball(meeting, rotation * lowest, 0.0));
}

/// The lowest point of each rim, and two more that make a regular triangle on the lower one.
pub(super) fn cylinder(meeting: &Meeting<'_>) {
    let ([x, y, z], size, normal) = (axes(&meeting.solids[1].frame), meeting.solids[1].size, normal(meeting));
    let (slope, tilt) = unit_or(Vec3::new(-x.dot(normal), -y.dot(normal), 0.0), Vec3::zero());
    let slope = select(tilt.gt(4.0 * meeting.epsilon), slope, Vec3::new(1.0, 0.0, 0.0)) * size.x;
    let rim = x.mul_add(slope.x, y * slope.y);
    let side = y.mul_add(slope.x, x * -slope.y) * 0.75_f64.sqrt();
    let end = downwards(meeting, z, size.y);
    let (far, back) = (rim - end, rim.mul_add(-0.5, end));
    let is_lying = far.dot(normal).lt(back.dot(normal));
    let points =
        [rim + end, select(is_lying, far, back - side), back + side, select(is_lying, back - side, far)];
    meeting.put_all(points.map(|point| ball(meeting, point, 0.0)));
}

/// The four corners that are below the centre, from the lowest.
pub(super) fn block(meeting: &Meeting<'_>) {
    let (axes, size, normal) = (axes(&meeting.solids[1].frame), meeting.solids[1].size, normal(meeting));
    let mut edges = [0, 1, 2].map(|axis| downwards(meeting, axes[axis], size.to_array()[axis]));
    let mut drops = abs(Vec3::from_fn(|axis| axes[axis].dot(normal))).component_mul(size).to_array();
    for (low, high) in [(0, 1), (1, 2), (0, 1)] {
        let swap = drops[high].lt(drops[low]);
        (edges[low], edges[high]) =
            (select(swap, edges[high], edges[low]), select(swap, edges[low], edges[high]));
        (drops[low], drops[high]) = (drops[low].min(drops[high]), drops[low].max(drops[high]));
    }
    let [a, b, c] = edges;
    let fourth = (c - a - b) * signed(1.0, drops[2] - drops[0] - drops[1]);
    meeting.put_all([c + b + a, c + b - a, c - b + a, fourth].map(|corner| ball(meeting, corner, 0.0)));
}
