//! Rotations as quaternions, matrices and rotation vectors.

use std::f64::consts::PI;

use rollcage_scene::model::Vector;

use crate::math::{Mat3, Quat, Real, TINY, Vec3, tidy};

/// The quaternion at the start of `values`, at unit length. Zero counts as no rotation.
pub(crate) fn read(values: &[Real]) -> Quat {
    let v = Vec3::new(values[1], values[2], values[3]);
    let is_zero = values[0].mul_add(values[0], v.dot(v)).lt(TINY);
    Quat { w: is_zero.select(1.0, values[0]), v }.normalize()
}

/// A vector's direction and length. The direction of zero is zero.
pub(crate) fn direction(vector: Vec3) -> (Vec3, Real) {
    let length = vector.norm();
    (vector * (1.0 / length.max(TINY)), length)
}

/// The rotation about `vector` by its length.
pub(crate) fn exp(vector: Vec3) -> Quat {
    let (axis, angle) = direction(vector);
    Quat::from_axis_angle(axis, angle)
}

/// The shortest rotation vector of a unit quaternion.
pub(crate) fn log(rotation: Quat) -> Vec3 {
    let (axis, sine) = direction(rotation.v);
    let angle = 2.0 * sine.atan2(rotation.w);
    axis * angle.gt(PI).select(angle - 2.0 * PI, angle)
}

/// How fast the rotation vector `turned` changes while the body that it has turned spins at `rates`.
pub(crate) fn log_rate(turned: Vec3, rates: Vec3) -> Vec3 {
    let once = turned.cross(rates);
    turned.cross(once).mul_add(1.0 / 12.0, once.mul_add(0.5, rates))
}

/// The rotation by `angle` about a fixed unit axis, written so that the axis's zeros fold.
pub(crate) fn about(axis: &Vector, angle: Real) -> Mat3 {
    let ((sine, cosine), axis) = (angle.sin_cos(), axis.map(tidy));
    let entry = |row: usize, column: usize| {
        let outer = axis[row] * axis[column];
        if row == column {
            return cosine.mul_add(1.0 - outer, outer);
        }
        let sign = if (row + 1) % 3 == column { -1.0 } else { 1.0 };
        sine.mul_add(sign * axis[3 - row - column], (1.0 - cosine) * outer)
    };
    Mat3 { rows: [0, 1, 2].map(|row| Vec3::from_fn(|column| entry(row, column))) }
}
