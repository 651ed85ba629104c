//! Vectors, rotations and matrices over lanes.

use std::ops::{Add, Mul, Neg, Sub};

use super::Real;
use crate::{Lanes, kernel};

/// A vector in space.
#[derive(Clone, Copy, Debug)]
pub struct Vec3<L> {
    /// Forward.
    pub x: Real<L>,
    /// Left.
    pub y: Real<L>,
    /// Up.
    pub z: Real<L>,
}

#[kernel]
impl<L: Lanes> Vec3<L> {
    /// A vector from its components.
    pub fn new(x: impl Into<Real<L>>, y: impl Into<Real<L>>, z: impl Into<Real<L>>) -> Self {
        Self { x: x.into(), y: y.into(), z: z.into() }
    }

    /// The zero vector.
    pub fn zero() -> Self {
        Self::new(0.0, 0.0, 0.0)
    }

    /// A vector whose component `i` is `component(i)`.
    pub fn from_fn(component: impl Fn(usize) -> Real<L>) -> Self {
        Self::new(component(0), component(1), component(2))
    }

    /// The components in order.
    pub fn to_array(self) -> [Real<L>; 3] {
        [self.x, self.y, self.z]
    }

    /// The scalar product.
    pub fn dot(self, other: Self) -> Real<L> {
        self.x.mul_add(other.x, self.y.mul_add(other.y, self.z * other.z))
    }

    /// The vector product.
    pub fn cross(self, other: Self) -> Self {
        Self {
            x: self.y.mul_add(other.z, -(self.z * other.y)),
            y: self.z.mul_add(other.x, -(self.x * other.z)),
            z: self.x.mul_add(other.y, -(self.y * other.x)),
        }
    }

    /// The length.
    pub fn norm(self) -> Real<L> {
        self.dot(self).sqrt()
    }

    /// The product of like components.
    pub fn component_mul(self, other: Self) -> Self {
        Self::new(self.x * other.x, self.y * other.y, self.z * other.z)
    }

    /// `self * factor + addend`.
    pub fn mul_add(self, factor: impl Into<Real<L>>, addend: Self) -> Self {
        let factor = factor.into();
        Self {
            x: self.x.mul_add(factor, addend.x),
            y: self.y.mul_add(factor, addend.y),
            z: self.z.mul_add(factor, addend.z),
        }
    }
}

#[kernel]
impl<L: Lanes> Add for Vec3<L> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y, self.z + other.z)
    }
}

#[kernel]
impl<L: Lanes> Sub for Vec3<L> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self::new(self.x - other.x, self.y - other.y, self.z - other.z)
    }
}

#[kernel]
impl<L: Lanes> Neg for Vec3<L> {
    type Output = Self;
    fn neg(self) -> Self {
        Self::new(-self.x, -self.y, -self.z)
    }
}

#[kernel]
impl<L: Lanes, T: Into<Real<L>>> Mul<T> for Vec3<L> {
    type Output = Self;
    fn mul(self, factor: T) -> Self {
        let factor = factor.into();
        Self::new(self.x * factor, self.y * factor, self.z * factor)
    }
}

/// A quaternion, w first. One of unit length rotates from a body's frame to its parent's.
#[derive(Clone, Copy, Debug)]
pub struct Quat<L> {
    /// The scalar part.
    pub w: Real<L>,
    /// The vector part.
    pub v: Vec3<L>,
}

#[kernel]
impl<L: Lanes> Quat<L> {
    /// The rotation by `angle` radians about a unit `axis`.
    pub fn from_axis_angle(axis: Vec3<L>, angle: Real<L>) -> Self {
        let (sine, cosine) = (0.5 * angle).sin_cos();
        Self { w: cosine, v: axis * sine }
    }

    /// The components as w, x, y, z.
    pub fn to_array(self) -> [Real<L>; 4] {
        [self.w, self.v.x, self.v.y, self.v.z]
    }

    /// The opposite rotation.
    pub fn conjugate(self) -> Self {
        Self { w: self.w, v: -self.v }
    }

    /// The same quaternion at unit length.
    pub fn normalize(self) -> Self {
        let scale = 1.0 / self.w.mul_add(self.w, self.v.dot(self.v)).sqrt();
        Self { w: self.w * scale, v: self.v * scale }
    }

    /// Rotates a vector.
    pub fn rotate(self, vector: Vec3<L>) -> Vec3<L> {
        let twice = self.v.cross(vector) * 2.0;
        twice.mul_add(self.w, vector + self.v.cross(twice))
    }

    /// The same rotation as a matrix.
    pub fn to_matrix(self) -> Mat3<L> {
        let (w, Vec3 { x, y, z }) = (self.w, self.v);
        let (x2, y2, z2) = (x + x, y + y, z + z);
        let (wx, wy, wz) = (w * x2, w * y2, w * z2);
        let (rest_x, rest_y) = (x.mul_add(-x2, 1.0), y.mul_add(-y2, 1.0));
        Mat3 {
            rows: [
                Vec3::new(z.mul_add(-z2, rest_y), x.mul_add(y2, -wz), x.mul_add(z2, wy)),
                Vec3::new(x.mul_add(y2, wz), z.mul_add(-z2, rest_x), y.mul_add(z2, -wx)),
                Vec3::new(x.mul_add(z2, -wy), y.mul_add(z2, wx), y.mul_add(-y2, rest_x)),
            ],
        }
    }
}

#[kernel]
impl<L: Lanes> Mul for Quat<L> {
    type Output = Self;
    /// The Hamilton product: the rotation `other`, followed by `self`.
    fn mul(self, other: Self) -> Self {
        Self {
            w: self.w.mul_add(other.w, -self.v.dot(other.v)),
            v: other.v.mul_add(self.w, self.v.mul_add(other.w, self.v.cross(other.v))),
        }
    }
}

/// A 3 × 3 matrix.
#[derive(Clone, Copy, Debug)]
pub struct Mat3<L> {
    /// The rows, from the top.
    pub rows: [Vec3<L>; 3],
}

#[kernel]
impl<L: Lanes> Mat3<L> {
    /// Rows and columns exchanged, which inverts a rotation.
    pub fn transpose(self) -> Self {
        let [a, b, c] = self.rows;
        Self { rows: [Vec3::new(a.x, b.x, c.x), Vec3::new(a.y, b.y, c.y), Vec3::new(a.z, b.z, c.z)] }
    }

    /// One column. Those of a rotation are the body's axes.
    pub fn column(self, index: usize) -> Vec3<L> {
        self.transpose().rows[index]
    }
}

#[kernel]
impl<L: Lanes> Mul for Mat3<L> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        let (columns, [a, b, c]) = (other.transpose(), self.rows);
        Self { rows: [columns * a, columns * b, columns * c] }
    }
}

#[kernel]
impl<L: Lanes> Mul<Vec3<L>> for Mat3<L> {
    type Output = Vec3<L>;
    fn mul(self, vector: Vec3<L>) -> Vec3<L> {
        Vec3::from_fn(|row| self.rows[row].dot(vector))
    }
}
