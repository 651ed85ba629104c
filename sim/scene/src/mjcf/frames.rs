//! The ways to write a position and an orientation.

use std::f64::consts::PI;

use nalgebra::{Rotation3, Unit};

use super::defaults::Layers;
use super::settings::Compiler;
use crate::Error;
use crate::model::{Pose, Rotation, Vector, rotation_from};
use crate::xml::Element;

pub(super) const ORIENTATIONS: [&str; 5] = ["quat", "axisangle", "xyaxes", "zaxis", "euler"];

impl Compiler {
    pub(super) fn pose(&self, layers: &Layers) -> Result<Pose, Error> {
        let mut rotation = Rotation::identity();
        for layer in &layers.0 {
            rotation = self.orientation(layer)?.unwrap_or(rotation);
        }
        Ok(Pose::from_parts(layers.vector("pos", Vector::zeros())?.into(), rotation))
    }

    fn orientation(&self, element: &Element) -> Result<Option<Rotation>, Error> {
        let layer = Layers::of(element);
        let mut given = ORIENTATIONS.into_iter().filter(|name| layer.source(name).is_some());
        if let (Some(first), Some(second)) = (given.next(), given.next()) {
            return Err(element
                .origin
                .error(format!("it has both `{first}` and `{second}`"))
                .help("keep one"));
        }
        let unit = |name: &str, vector: Vector| {
            Unit::try_new(vector, 1e-14)
                .ok_or_else(|| element.origin.error(format!("`{name}` gives no direction")))
        };
        Ok(if let Some(quaternion) = quaternion(&layer, "quat")? {
            Some(quaternion)
        } else if let Some([x, y, z, angle]) = layer.numbers("axisangle")? {
            Some(Rotation::from_axis_angle(&unit("axisangle", Vector::new(x, y, z))?, angle * self.angle))
        } else if let Some(axes) = layer.numbers::<6>("xyaxes")? {
            let x = *unit("xyaxes", Vector::from_column_slice(&axes[..3]))?;
            let y = Vector::from_column_slice(&axes[3..]);
            let y = *unit("xyaxes", y - x * x.dot(&y))?;
            Some(Rotation3::from_basis_unchecked(&[x, y, x.cross(&y)]).into())
        } else if let Some(axis) = layer.numbers("zaxis")? {
            Some(turn_z_to(&unit("zaxis", axis.into())?))
        } else {
            layer.numbers("euler")?.map(|angles| self.euler(angles))
        })
    }

    /// A lower-case axis turns with the frame, and an upper-case one stays with the parent.
    fn euler(&self, angles: [f64; 3]) -> Rotation {
        self.euler_sequence.iter().zip(angles).fold(Rotation::identity(), |so_far, (axis, angle)| {
            let about = Vector::ith_axis((axis.to_ascii_lowercase() - b'x').into());
            let turn = Rotation::from_axis_angle(&about, angle * self.angle);
            if axis.is_ascii_lowercase() { so_far * turn } else { turn * so_far }
        })
    }
}

pub(super) fn quaternion(layers: &Layers, name: &str) -> Result<Option<Rotation>, Error> {
    match layers.numbers::<4>(name)? {
        Some(numbers) if numbers.iter().all(|number| number.abs() < 1e-14) => {
            Err(layers.fault(name, format!("`{name}` is zero")).help("write 1 0 0 0 for no rotation"))
        }
        numbers => Ok(numbers.map(|numbers| rotation_from(&numbers))),
    }
}

/// The least rotation that takes z to a direction. That to −z is about x.
pub(super) fn turn_z_to(direction: &Unit<Vector>) -> Rotation {
    match Unit::try_new_and_get(Vector::z().cross(direction), 1e-10) {
        Some((axis, sine)) => Rotation::from_axis_angle(&axis, sine.atan2(direction.z)),
        None => Rotation::from_axis_angle(&Vector::x_axis(), if direction.z < 0.0 { PI } else { 0.0 }),
    }
}
