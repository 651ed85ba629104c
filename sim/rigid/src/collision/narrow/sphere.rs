//! A sphere against a box or a cylinder, with MuJoCo's point. These work in the second geom's frame.

use super::meeting::{Meeting, Touch};
use crate::collision::vectors::{NOTHING, abs, axis, component, confine, greatest, select, signed, unit_or};
use crate::math::{Real, Vec3};

/// Where a ball touches a box.
pub(super) fn ball_on_block(center: Vec3, radius: Real, half: Vec3) -> Touch {
    let beyond = abs(center) - half;
    let nearest = greatest(beyond);
    let inwards = Vec3::from_fn(|axis| nearest[axis].select(signed(-1.0, center.to_array()[axis]), 0.0));
    let (normal, length) = unit_or(confine(center, half) - center, inwards);
    let distance = length + component(nearest, beyond).min(0.0) - radius;
    Touch::from_first(normal.mul_add(radius, center), normal, distance)
}

/// From the nearest point of a cylinder to `point`.
pub(super) fn beyond_cylinder(point: Vec3, size: Vec3) -> Vec3 {
    let radius = point.x.mul_add(point.x, point.y.square()).max(NOTHING).sqrt();
    let share = (radius - size.x).max(0.0) / radius;
    Vec3::new(point.x * share, point.y * share, point.z - point.z.clamp(-size.y, size.y))
}

/// Where a ball touches a cylinder.
pub(super) fn ball_on_cylinder(center: Vec3, radius: Real, size: Vec3) -> Touch {
    let (outwards, from_axis) = unit_or(Vec3::new(center.x, center.y, 0.0), axis(0));
    let (side, cap) = (from_axis - size.x, center.z.abs() - size.y);
    let inwards = -select(side.lt(cap), axis(2) * signed(1.0, center.z), outwards);
    let (normal, length) = unit_or(-beyond_cylinder(center, size), inwards);
    Touch::from_first(normal.mul_add(radius, center), normal, length + side.max(cap).min(0.0) - radius)
}

pub(super) fn block(meeting: &Meeting<'_>) {
    let [sphere, block] = &meeting.solids;
    meeting.put(0, ball_on_block(sphere.frame.position, sphere.size.x, block.size));
}

pub(super) fn cylinder(meeting: &Meeting<'_>) {
    let [sphere, cylinder] = &meeting.solids;
    meeting.put(0, ball_on_cylinder(sphere.frame.position, sphere.size.x, cylinder.size));
}
