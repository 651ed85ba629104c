//! Upright boxes, cylinders and spheres.

use rollcage_kernels::{Real, Trace, Vec3};
use rollcage_sim::scene::scenery::Figure;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::course::Point;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Solid {
    /// Three half widths.
    Box,
    /// A radius, and half the height.
    Cylinder,
    /// A radius.
    Sphere,
}

impl Solid {
    /// What its sizes mean. The last is always half its height.
    pub(super) fn sizes(self) -> &'static [&'static str] {
        match self {
            Self::Box => &["half length", "half width", "half height"],
            Self::Cylinder => &["radius", "half height"],
            Self::Sphere => &["radius"],
        }
    }

    pub(super) fn figure(self) -> Figure {
        match self {
            Self::Box => Figure::Box,
            Self::Cylinder => Figure::Cylinder,
            Self::Sphere => Figure::Sphere,
        }
    }

    pub(super) fn half_height(self, size: Point) -> Real<Trace> {
        size.to_array()[self.sizes().len() - 1]
    }

    /// The radius of the upright cylinder that just holds it.
    pub(super) fn girth(self, size: Point) -> Real<Trace> {
        if self == Self::Box { level(size).norm() } else { size.x }
    }

    /// From a point in its frame to its surface. It is negative inside.
    pub(super) fn distance(self, size: Point, point: Point) -> Real<Trace> {
        let beyond = match self {
            Self::Box => vec![point.x.abs() - size.x, point.y.abs() - size.y, point.z.abs() - size.z],
            Self::Cylinder => vec![level(point).norm() - size.x, point.z.abs() - size.y],
            Self::Sphere => return point.norm() - size.x,
        };
        let outside = beyond.iter().fold(Real::from(0.0), |sum, excess| sum + excess.max(0.0).square());
        outside.sqrt() + beyond.into_iter().reduce(Real::max).map_or(0.0.into(), |most| most.min(0.0))
    }
}

fn level(vector: Point) -> Point {
    Vec3::new(vector.x, vector.y, 0.0)
}
