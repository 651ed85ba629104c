//! Recorded values, and frames in space.

use rollcage_kernels::{Context, Reals, Trace};
use rollcage_scene::model::{Pose, Rotation, Vector};

/// The recording in progress.
pub(crate) type K = Context<Trace>;
pub(crate) type Real = rollcage_kernels::Real<Trace>;
pub(crate) type Mask = rollcage_kernels::Mask<Trace>;
pub(crate) type Index = rollcage_kernels::Index<Trace>;
pub(crate) type Vec3 = rollcage_kernels::Vec3<Trace>;
pub(crate) type Quat = rollcage_kernels::Quat<Trace>;
pub(crate) type Mat3 = rollcage_kernels::Mat3<Trace>;

/// What stands in for zero in a denominator, as in MuJoCo.
pub(crate) const TINY: f64 = 1e-15;

/// The rounding that a model's numbers pick up as they are read, as in the sine of a right angle.
const DUST: f64 = 1e-15;

/// A number of about unit size. One that is whole but for rounding is made so, since zeros and ones fold.
pub(crate) fn tidy(value: f64) -> f64 {
    if (value - value.round()).abs() < DUST { value.round() + 0.0 } else { value }
}

pub(crate) fn vector(value: &Vector) -> Vec3 {
    Vec3::new(tidy(value.x), tidy(value.y), tidy(value.z))
}

pub(crate) fn quaternion(value: &Rotation) -> Quat {
    Quat { w: tidy(value.w).into(), v: vector(&value.imag()) }
}

pub(crate) fn matrix(value: &Rotation) -> Mat3 {
    let value = value.to_rotation_matrix().into_inner();
    Mat3 { rows: [0, 1, 2].map(|row| vector(&value.row(row).transpose())) }
}

/// Whether a value is known to be zero in every world.
pub(crate) fn is_zero(value: Real) -> bool {
    value.constant() == Some(0.0)
}

/// `Σ a·b`, added to `start`.
pub(crate) fn sum_of_products(start: impl Into<Real>, terms: impl IntoIterator<Item = (Real, Real)>) -> Real {
    terms.into_iter().fold(start.into(), |sum, (a, b)| a.mul_add(b, sum))
}

pub(crate) fn load(k: &K, field: Reals) -> Vec<Real> {
    (0..field.len()).map(|row| k.get(field, row)).collect()
}

pub(crate) fn store(k: &K, field: Reals, values: &[Real]) {
    values.iter().enumerate().for_each(|(row, value)| k.set(field, row, *value));
}

/// A frame in the world.
#[derive(Clone, Copy, Debug)]
pub struct Transform {
    /// Its origin, in m.
    pub position: Vec3,
    /// Its axes are the columns.
    pub rotation: Mat3,
}

impl Transform {
    /// Where a point of the frame is in the world.
    pub fn point(&self, local: Vec3) -> Vec3 {
        let (rows, origin) = (self.rotation.rows, self.position.to_array());
        Vec3::from_fn(|axis| {
            sum_of_products(origin[axis], rows[axis].to_array().into_iter().zip(local.to_array()))
        })
    }

    /// A frame that is fixed to this one.
    pub fn then(&self, local: &Pose) -> Self {
        Self {
            position: self.point(vector(&local.translation.vector)),
            rotation: self.rotation * matrix(&local.rotation),
        }
    }
}
