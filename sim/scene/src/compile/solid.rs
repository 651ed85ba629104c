//! How mass is spread in primitives and meshes.

use std::f64::consts::PI;

use nalgebra::Matrix3;

use crate::model::{Inertial, Mesh, Pose, Shape, Vector, principal_axes};
use crate::scene::{Mass, MeshInertia};

/// A volume or area below this is none.
const NOTHING: f64 = 1e-15;

/// A shape of even density.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Solid {
    /// Its volume, or its area if it is a shell.
    pub(crate) measure: f64,
    /// Its centre and principal axes.
    pub(crate) pose: Pose,
    /// The mean square of each coordinate in that frame, in m².
    pub(crate) spread: Vector,
}

impl Solid {
    pub(super) fn weighing(&self, mass: Mass, frame: &Pose) -> Inertial {
        let mass = match mass {
            Mass::Density(density) => density * self.measure,
            Mass::Total(_) if self.spread == Vector::zeros() => 0.0,
            Mass::Total(mass) => mass,
        };
        let [x, y, z] = self.spread.into();
        Inertial { mass, pose: frame * self.pose, moments: Vector::new(y + z, x + z, x + y) * mass }
    }

    /// The sum of parts about one centre, each a measure and a spread.
    fn of_parts(parts: &[(f64, Vector)]) -> Self {
        let measure: f64 = parts.iter().map(|(measure, _)| measure).sum();
        let spread = parts.iter().map(|(part, spread)| spread * (part / measure)).sum();
        Self { measure, pose: Pose::identity(), spread }
    }

    pub(super) fn primitive(shape: Shape, size: &Vector, shell: bool) -> Self {
        let (radius, half, squares) = (size.x, size.y, size.component_mul(size));
        let round = |across: f64, along: f64| Vector::new(across, across, along);
        // A ball's measure, mean square of a coordinate, and mean distance from a plane through its centre.
        let (ball, ball_spread, ball_offset) = match shell {
            true => (4.0 * PI * squares.x, squares.x / 3.0, radius / 2.0),
            false => (4.0 / 3.0 * PI * radius * squares.x, squares.x / 5.0, 3.0 / 8.0 * radius),
        };
        let barrel = match shell {
            true => (4.0 * PI * radius * half, round(squares.x / 2.0, squares.y / 3.0)),
            false => (2.0 * PI * squares.x * half, round(squares.x / 4.0, squares.y / 3.0)),
        };
        match (shape, shell) {
            (Shape::Sphere, _) => Self::of_parts(&[(ball, Vector::repeat(ball_spread))]),
            (Shape::Capsule, _) => Self::of_parts(&[
                barrel,
                (ball, round(ball_spread, ball_spread + half * (half + 2.0 * ball_offset))),
            ]),
            (Shape::Cylinder, false) => Self::of_parts(&[barrel]),
            (Shape::Cylinder, true) => {
                Self::of_parts(&[barrel, (2.0 * PI * squares.x, round(squares.x / 4.0, squares.y))])
            }
            (Shape::Ellipsoid, false) => Self::of_parts(&[(4.0 / 3.0 * PI * size.product(), squares / 5.0)]),
            (Shape::Ellipsoid, true) => {
                // Thomsen's approximate area, and the layer that is added as all three radii grow alike.
                const POWER: f64 = 1.6075;
                let mean = size.map(|radius| (size.product() / radius).powf(POWER)).mean();
                let growth = size.map(f64::recip).sum();
                Self::of_parts(&[(
                    4.0 * PI * mean.powf(POWER.recip()),
                    (squares + size * 2.0 / growth) / 5.0,
                )])
            }
            (_, false) => Self::of_parts(&[(8.0 * size.product(), squares / 3.0)]),
            (_, true) => Self::of_parts(&[0, 1, 2].map(|axis| {
                let mut spread = squares / 3.0;
                spread[axis] = squares[axis];
                (8.0 * size.product() / size[axis], spread)
            })),
        }
    }

    /// Of the cones that join a mesh's triangles to its centre, or of the triangles alone. It is nothing
    /// if they have no positive measure. For [`MeshInertia::Convex`], `mesh` is the hull.
    pub(crate) fn of_mesh(mesh: &Mesh, mode: MeshInertia) -> Option<Self> {
        let triangles =
            || mesh.triangles.iter().map(|corners| corners.map(|corner| mesh.vertices[corner as usize]));
        let weighted_center = |weight: &dyn Fn([Vector; 3]) -> f64| {
            let (total, moment) = triangles().fold((0.0, Vector::zeros()), |(total, moment), [a, b, c]| {
                let weight = weight([a, b, c]);
                (total + weight, moment + (a + b + c) * (weight / 3.0))
            });
            (total >= NOTHING).then(|| moment / total)
        };
        let area = |[a, b, c]: [Vector; 3]| (b - a).cross(&(c - a)).norm() / 2.0;
        let measure = |[a, b, c]: [Vector; 3], apex: Vector| {
            let volume = (a - apex).dot(&(b - a).cross(&(c - a))) / 6.0;
            match mode {
                MeshInertia::Shell => area([a, b, c]),
                MeshInertia::Legacy => volume.abs(),
                MeshInertia::Exact | MeshInertia::Convex => volume,
            }
        };
        let apex = weighted_center(&area)?;
        let center = weighted_center(&|triangle| measure(triangle, apex))? * 0.75 + apex * 0.25;

        // The legacy measure depends on the apex, which MuJoCo now moves to the centre.
        let (mut total, mut products) = (0.0, Matrix3::zeros());
        for triangle in triangles() {
            let (measure, [a, b, c]) = (measure(triangle, center), triangle.map(|corner| corner - center));
            total += measure;
            products +=
                [a, b, c, a + b + c].map(|point| point * point.transpose()).iter().sum::<Matrix3<f64>>()
                    * measure;
        }
        let products = products / (total * if mode == MeshInertia::Shell { 12.0 } else { 20.0 });
        let (moments, axes) = principal_axes(&(Matrix3::identity() * products.trace() - products), 1e-7);
        let spread = moments.map(|moment| (moments.sum() / 2.0 - moment).max(0.0));
        Some(Self { measure: total, pose: Pose::from_parts(center.into(), axes), spread })
    }
}
