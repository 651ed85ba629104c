//! Where a ray enters each primitive, and the normal there. Each has unit size in its own space.

use rollcage_kernels::{Lanes, Mask, Real, Vec3, kernel};

use super::trace::Ray;

/// Whether the ray's line enters the shape, and at what distance.
pub(super) type Entry<L> = (Mask<L>, Real<L>);

/// Stands for zero in a direction, whose inverse must be finite.
const LEAST: f64 = 1e-15;

#[kernel]
pub(super) fn inverse<L: Lanes>(value: Real<L>) -> Real<L> {
    1.0 / value.abs().lt(LEAST).select(LEAST, value)
}

/// Where a ray's coordinate comes to be within ±1, and ceases to.
#[kernel]
fn slab<L: Lanes>(origin: Real<L>, direction: Real<L>) -> [Real<L>; 2] {
    let pace = inverse(direction);
    [origin.mul_add(-pace, -pace.abs()), origin.mul_add(-pace, pace.abs())]
}

/// Whether a line comes within 1 of the origin, and from where to where. Going by its nearest point keeps the
/// precision for a small ball that is far away.
#[kernel]
fn chord<L: Lanes>(origin: Vec3<L>, direction: Vec3<L>) -> (Mask<L>, [Real<L>; 2]) {
    let pace = 1.0 / direction.dot(direction).max(LEAST * LEAST);
    let middle = -origin.dot(direction) * pace;
    let nearest = direction.mul_add(middle, origin);
    let inside = 1.0 - nearest.dot(nearest);
    let half = (inside.max(0.0) * pace).sqrt();
    (inside.ge(0.0), [middle - half, middle + half])
}

#[kernel]
fn level<L: Lanes>(vector: Vec3<L>) -> Vec3<L> {
    Vec3::new(vector.x, vector.y, 0.0)
}

#[kernel]
pub(super) fn plane<L: Lanes>(ray: Ray<L>, half_x: Real<L>, half_y: Real<L>) -> Entry<L> {
    let distance = -ray.origin.z / ray.direction.z.min(-LEAST);
    let point = ray.at(distance);
    (ray.direction.z.lt(0.0) & point.x.abs().le(half_x) & point.y.abs().le(half_y), distance)
}

#[kernel]
pub(super) fn ball<L: Lanes>(ray: Ray<L>) -> Entry<L> {
    let (meets, [distance, _]) = chord(ray.origin, ray.direction);
    (meets, distance)
}

/// A ray enters a capsule where it enters one of the balls on its axis: the one that is nearest to where it
/// enters the endless cylinder.
#[kernel]
pub(super) fn capsule<L: Lanes>(ray: Ray<L>, half: Real<L>) -> Entry<L> {
    let (_, [side, _]) = chord(level(ray.origin), level(ray.direction));
    let centre = ray.at(side).z.clamp(-half, half);
    ball(Ray { origin: Vec3 { z: ray.origin.z - centre, ..ray.origin }, ..ray })
}

#[kernel]
pub(super) fn cylinder<L: Lanes>(ray: Ray<L>) -> Entry<L> {
    let (meets, [enters, leaves]) = chord(level(ray.origin), level(ray.direction));
    let [first, last] = slab(ray.origin.z, ray.direction.z);
    let distance = enters.max(first);
    (meets & distance.le(leaves.min(last)), distance)
}

#[kernel]
pub(super) fn cuboid<L: Lanes>(Ray { origin, direction, .. }: Ray<L>) -> Entry<L> {
    let (x, y, z) = (slab(origin.x, direction.x), slab(origin.y, direction.y), slab(origin.z, direction.z));
    let distance = x[0].max(y[0]).max(z[0]);
    (distance.le(x[1].min(y[1]).min(z[1])), distance)
}

#[kernel]
pub(super) fn capsule_normal<L: Lanes>(point: Vec3<L>, half: Real<L>) -> Vec3<L> {
    Vec3 { z: point.z - point.z.clamp(-half, half), ..point }
}

#[kernel]
pub(super) fn cylinder_normal<L: Lanes>(point: Vec3<L>) -> Vec3<L> {
    let is_end = point.z.square().gt(level(point).dot(level(point)));
    is_end.select_vec3(Vec3::new(0.0, 0.0, point.z), level(point))
}

/// Whether x is the largest component in size, and else whether y is.
#[kernel]
pub(super) fn largest<L: Lanes>(vector: Vec3<L>) -> [Mask<L>; 2] {
    let (x, y, z) = (vector.x.abs(), vector.y.abs(), vector.z.abs());
    let is_x = x.gt(y.max(z));
    [is_x, !is_x & y.gt(z)]
}

#[kernel]
pub(super) fn cuboid_normal<L: Lanes>(point: Vec3<L>) -> Vec3<L> {
    let [is_x, is_y] = largest(point);
    Vec3::new(is_x.select(point.x, 0.0), is_y.select(point.y, 0.0), (is_x | is_y).select(0.0, point.z))
}
