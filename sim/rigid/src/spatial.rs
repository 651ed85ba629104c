//! Six-dimensional motions and forces, and the inertias between them.
//!
//! All are in the world's axes, about the origin of their tree. That origin moves with the tree's
//! root, so single precision is as good far from the world's origin as near it.

use std::ops::{Add, Neg, Sub};

use crate::math::{Mat3, Real, Vec3, sum_of_products};

/// An angular and a linear velocity or acceleration; or a torque and a force.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spatial {
    pub(crate) angular: Vec3,
    pub(crate) linear: Vec3,
}

/// `a × b + addend`, with every product fused.
pub(crate) fn cross_add(a: Vec3, b: Vec3, addend: Vec3) -> Vec3 {
    let (a, b, addend) = (a.to_array(), b.to_array(), addend.to_array());
    Vec3::from_fn(|i| {
        let (j, l) = ((i + 1) % 3, (i + 2) % 3);
        sum_of_products(addend[i], [(a[j], b[l]), (-a[l], b[j])])
    })
}

impl Spatial {
    pub(crate) fn zero() -> Self {
        Self { angular: Vec3::zero(), linear: Vec3::zero() }
    }

    pub(crate) fn from_fn(component: impl Fn(usize) -> Real) -> Self {
        Self { angular: Vec3::from_fn(&component), linear: Vec3::from_fn(|axis| component(3 + axis)) }
    }

    /// A force and a torque that act at `point`.
    pub(crate) fn wrench(point: Vec3, force: Vec3, torque: Vec3) -> Self {
        Self { angular: cross_add(point, force, torque), linear: force }
    }

    /// The angular part first.
    pub(crate) fn to_array(self) -> [Real; 6] {
        let (a, l) = (self.angular, self.linear);
        [a.x, a.y, a.z, l.x, l.y, l.z]
    }

    pub(crate) fn dot(self, other: Self) -> Real {
        self.dot_add(other, 0.0.into())
    }

    pub(crate) fn dot_add(self, other: Self, addend: Real) -> Real {
        sum_of_products(addend, self.to_array().into_iter().zip(other.to_array()))
    }

    /// `self * factor + addend`.
    pub(crate) fn mul_add(self, factor: Real, addend: Self) -> Self {
        Self {
            angular: self.angular.mul_add(factor, addend.angular),
            linear: self.linear.mul_add(factor, addend.linear),
        }
    }

    /// The linear part of a motion at `point`.
    pub(crate) fn at(self, point: Vec3) -> Vec3 {
        cross_add(self.angular, point, self.linear)
    }

    /// The same motion about `point`.
    pub(crate) fn about(self, point: Vec3) -> Self {
        Self { angular: self.angular, linear: self.at(point) }
    }

    /// The torque of a wrench about `point`.
    pub(crate) fn torque_about(self, point: Vec3) -> Vec3 {
        cross_add(self.linear, point, self.angular)
    }

    /// How fast a motion changes that is carried along at this velocity, plus `addend`.
    pub(crate) fn carry_motion(self, motion: Self, addend: Self) -> Self {
        let linear = cross_add(self.linear, motion.angular, addend.linear);
        Self {
            angular: cross_add(self.angular, motion.angular, addend.angular),
            linear: cross_add(self.angular, motion.linear, linear),
        }
    }

    /// The same for a force or a momentum.
    pub(crate) fn carry_force(self, force: Self, addend: Self) -> Self {
        let angular = cross_add(self.linear, force.linear, addend.angular);
        Self {
            angular: cross_add(self.angular, force.angular, angular),
            linear: cross_add(self.angular, force.linear, addend.linear),
        }
    }
}

impl Add for Spatial {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { angular: self.angular + other.angular, linear: self.linear + other.linear }
    }
}

impl Sub for Spatial {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { angular: self.angular - other.angular, linear: self.linear - other.linear }
    }
}

impl Neg for Spatial {
    type Output = Self;
    fn neg(self) -> Self {
        Self { angular: -self.angular, linear: -self.linear }
    }
}

/// A symmetric matrix whose entries are `entry(row, column)` on and below the diagonal.
pub(crate) fn symmetric(entry: impl Fn(usize, usize) -> Real) -> Mat3 {
    Mat3 { rows: [0, 1, 2].map(|row| Vec3::from_fn(|column| entry(row.max(column), row.min(column)))) }
}

/// The inertia of rigid bodies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Inertia {
    pub(crate) mass: Real,
    /// The mass times its centre.
    pub(crate) moment: Vec3,
    pub(crate) rotational: Mat3,
}

impl Inertia {
    /// Of a mass at `center`, with the rotational inertia `central` about that.
    pub(crate) fn new(mass: Real, center: Vec3, central: Mat3) -> Self {
        let moment = center * mass;
        let (h, c) = (moment.to_array(), center.to_array());
        let rotational = symmetric(|i, j| {
            let (own, others) = (central.rows[i].to_array()[j], [(i + 1) % 3, (i + 2) % 3]);
            if i == j {
                sum_of_products(own, others.map(|l| (h[l], c[l])))
            } else {
                (-h[i]).mul_add(c[j], own)
            }
        });
        Self { mass, moment, rotational }
    }

    /// The momentum at a velocity, or the force for an acceleration.
    pub(crate) fn times(&self, motion: Spatial) -> Spatial {
        Spatial {
            angular: cross_add(self.moment, motion.linear, self.rotational * motion.angular),
            linear: cross_add(motion.angular, self.moment, motion.linear * self.mass),
        }
    }
}

impl Add for Inertia {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let [a, b] = [self, other].map(|inertia| inertia.rotational.rows.map(Vec3::to_array));
        Self {
            mass: self.mass + other.mass,
            moment: self.moment + other.moment,
            rotational: symmetric(|i, j| a[i][j] + b[i][j]),
        }
    }
}

/// How contacts push back on a body's acceleration: a wrench, and its symmetric derivative.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resistance(pub(crate) [Real; Self::VALUES]);

impl Resistance {
    /// The wrench, and then the lower triangle of the derivative, row by row.
    pub(crate) const VALUES: usize = 6 + 21;

    pub(crate) fn zero() -> Self {
        Self([0.0.into(); Self::VALUES])
    }

    pub(crate) fn place(row: usize, column: usize) -> usize {
        let (row, column) = (row.max(column), row.min(column));
        6 + row * (row + 1) / 2 + column
    }

    /// The gradient of the contacts' cost, which is minus their wrench.
    pub(crate) fn gradient(&self) -> Spatial {
        Spatial::from_fn(|row| self.0[row])
    }

    /// How the gradient changes with an acceleration.
    pub(crate) fn times(&self, motion: Spatial) -> Spatial {
        Spatial::from_fn(|row| Spatial::from_fn(|column| self.0[Self::place(row, column)]).dot(motion))
    }
}

impl Add for Resistance {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|place| self.0[place] + other.0[place]))
    }
}
