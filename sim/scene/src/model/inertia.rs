//! Inertia tensors and their principal axes.

use std::f64::consts::FRAC_PI_2;

use nalgebra::Matrix3;

use super::{Inertial, Pose, Rotation, Vector};

impl Inertial {
    /// From a centre of mass and the inertia tensor about it, in the body's frame.
    pub fn from_tensor(mass: f64, center: Vector, tensor: &Matrix3<f64>) -> Self {
        let (moments, axes) = principal_axes(tensor, 1e-14);
        Self { mass, pose: Pose::from_parts(center.into(), axes), moments }
    }

    /// About the centre of mass, in the body's frame, in kg·m².
    pub fn tensor(&self) -> Matrix3<f64> {
        let axes = self.pose.rotation.to_rotation_matrix().into_inner();
        axes * Matrix3::from_diagonal(&self.moments) * axes.transpose()
    }

    /// Of parts that are fixed together and have some mass. A single part keeps its axes.
    pub fn sum(parts: &[Self]) -> Self {
        if let [only] = parts {
            return *only;
        }
        let mass: f64 = parts.iter().map(|part| part.mass).sum();
        let center = parts.iter().map(|part| part.pose.translation.vector * part.mass).sum::<Vector>() / mass;
        let about_center = |part: &Self| {
            let offset = part.pose.translation.vector - center;
            part.tensor()
                + (Matrix3::identity() * offset.norm_squared() - offset * offset.transpose()) * part.mass
        };
        Self::from_tensor(mass, center, &parts.iter().map(about_center).sum())
    }
}

/// The principal moments, greatest first, and their axes. Products below `tolerance` of the whole are zero.
///
/// Sensors can read these axes, so of the several right answers it gives MuJoCo's: Jacobi's least turns
/// against the largest product, and then quarter turns to sort.
pub(crate) fn principal_axes(tensor: &Matrix3<f64>, tolerance: f64) -> (Vector, Rotation) {
    let negligible = tolerance * tensor.amax();
    let (mut axes, mut seen) = (Rotation::identity(), *tensor);
    for _ in 0..100 {
        let others = |axis: usize| ((axis + 1) % 3, (axis + 2) % 3);
        let size = |axis| seen[others(axis)].abs();
        let axis = [1, 2].into_iter().fold(0, |best, axis| if size(axis) > size(best) { axis } else { best });
        if size(axis) <= negligible {
            break;
        }
        let (i, j) = others(axis);
        let difference = seen[(i, i)] - seen[(j, j)];
        let difference = if difference == 0.0 { 0f64.copysign(i as f64 - j as f64) } else { difference };
        axes *= Rotation::from_axis_angle(
            &Vector::ith_axis(axis),
            (2.0 * seen[(i, j)] / difference).atan() / 2.0,
        );
        axes.renormalize();
        let matrix = axes.to_rotation_matrix().into_inner();
        seen = matrix.transpose() * tensor * matrix;
    }
    let mut moments = seen.diagonal();
    for first in [0, 1, 0] {
        if moments[first] + negligible < moments[first + 1] {
            moments.swap_rows(first, first + 1);
            axes *= Rotation::from_axis_angle(&Vector::ith_axis((first + 2) % 3), FRAC_PI_2);
        }
    }
    (moments, axes)
}
