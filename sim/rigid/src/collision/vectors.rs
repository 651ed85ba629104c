//! Small operations on recorded vectors and frames.

use rollcage_scene::model::Pose;

use crate::math::{Mask, Mat3, Real, Transform, Vec3, tidy};

/// Farther than anything in a scene, in m. Its square is finite in single precision.
pub(super) const FAR: f64 = 1e18;

/// A squared length below which a vector has no direction.
pub(super) const NOTHING: f64 = 1e-30;

pub(super) fn select(condition: Mask, yes: Vec3, no: Vec3) -> Vec3 {
    condition.select_vec3(yes, no)
}

pub(super) fn map(vector: Vec3, function: impl Fn(Real) -> Real) -> Vec3 {
    Vec3::from_fn(|axis| function(vector.to_array()[axis]))
}

pub(super) fn zip(a: Vec3, b: Vec3, function: impl Fn(Real, Real) -> Real) -> Vec3 {
    Vec3::from_fn(|axis| function(a.to_array()[axis], b.to_array()[axis]))
}

pub(super) fn abs(vector: Vec3) -> Vec3 {
    map(vector, Real::abs)
}

pub(super) fn least(vector: Vec3) -> Real {
    vector.x.min(vector.y).min(vector.z)
}

/// `value`, negated where `side` is negative.
pub(super) fn signed(value: impl Into<Real>, side: Real) -> Real {
    let value = value.into();
    side.lt(0.0).select(-value, value)
}

/// The nearest point of a box about the origin.
pub(super) fn confine(point: Vec3, half: Vec3) -> Vec3 {
    zip(point, half, |value, half| value.clamp(-half, half))
}

/// A vector's direction and its length. One that has no direction gives `otherwise`.
pub(super) fn unit_or(vector: Vec3, otherwise: Vec3) -> (Vec3, Real) {
    let square = vector.dot(vector);
    let length = square.sqrt();
    (select(square.gt(NOTHING), vector * (1.0 / length.max(NOTHING)), otherwise), length)
}

pub(super) fn unit(vector: Vec3) -> Vec3 {
    unit_or(vector, axis(0)).0
}

pub(super) fn axis(number: usize) -> Vec3 {
    Vec3::from_fn(|axis| f64::from(axis == number).into())
}

/// The first three of `values`.
pub(super) fn leading(values: &[Real]) -> Vec3 {
    Vec3::from_fn(|axis| values[axis])
}

/// Which component is the greatest. Of equal ones it is the first.
pub(super) fn greatest(vector: Vec3) -> [Mask; 3] {
    let x = vector.x.ge(vector.y.max(vector.z));
    let y = !x & vector.y.ge(vector.z);
    [x, y, !(x | y)]
}

/// The component that `which` marks.
pub(super) fn component(which: [Mask; 3], vector: Vec3) -> Real {
    which[0].select(vector.x, which[1].select(vector.y, vector.z))
}

/// A frame whose third row is a unit `normal`.
pub(super) fn basis(normal: Vec3) -> Mat3 {
    let side = signed(1.0, normal.z);
    let scale = -1.0 / (side + normal.z);
    let both = normal.x * normal.y * scale;
    let first = Vec3::new((side * normal.x.square()).mul_add(scale, 1.0), side * both, -side * normal.x);
    Mat3 { rows: [first, Vec3::new(both, normal.y.square().mul_add(scale, side), -normal.y), normal] }
}

/// The axes of a frame.
pub(super) fn axes(frame: &Transform) -> [Vec3; 3] {
    frame.rotation.transpose().rows
}

pub(super) fn identity() -> Transform {
    Transform { position: Vec3::zero(), rotation: Mat3 { rows: [0, 1, 2].map(axis) } }
}

/// A frame that is given in `outer`.
pub(super) fn compose(outer: &Transform, inner: &Transform) -> Transform {
    Transform { position: outer.point(inner.position), rotation: outer.rotation * inner.rotation }
}

/// `frame` as `base` sees it.
pub(super) fn relative(base: &Transform, frame: &Transform) -> Transform {
    let back = base.rotation.transpose();
    Transform { position: back * (frame.position - base.position), rotation: back * frame.rotation }
}

/// A frame as a row of a table: its origin, and then the rows of its rotation.
pub(super) fn pose_row(pose: &Pose) -> [f64; 12] {
    let rotation = pose.rotation.to_rotation_matrix();
    std::array::from_fn(|at| {
        if at < 3 { pose.translation.vector[at] } else { tidy(rotation[(at / 3 - 1, at % 3)]) }
    })
}

pub(super) fn frame_row(frame: &Transform) -> [Real; 12] {
    let [x, y, z] = frame.rotation.rows;
    std::array::from_fn(|at| [frame.position, x, y, z][at / 3].to_array()[at % 3])
}

pub(super) fn row_frame(row: [Real; 12]) -> Transform {
    Transform { position: leading(&row), rotation: Mat3 { rows: [3, 6, 9].map(|at| leading(&row[at..])) } }
}
