//! Boxes and capsules that enclose geoms.

use std::f64::consts::{PI, TAU};

use nalgebra::{Matrix3, Point3};
use rollcage_scene::Model;
use rollcage_scene::model::{Geom, Pose, Rotation, Shape, Vector};

use crate::collision::vectors::FAR;

/// A centre and a radius. A geom lies in the convex hull of a few balls.
pub(super) type Ball = (Vector, f64);

/// The sides of the prism that stands for a cylinder.
const SIDES: usize = 16;

/// All that is within `radius` of a box.
#[derive(Clone, Copy)]
pub(in crate::collision) struct Volume {
    /// In the carrier's frame.
    pub(in crate::collision) pose: Pose,
    pub(in crate::collision) half: Vector,
    pub(super) radius: f64,
}

/// What encloses some geoms.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// A box or a capsule, whichever is the smaller.
    pub(super) tightest: Volume,
    /// A capsule along z.
    pub(super) capsule: Volume,
    pub(super) ball: Ball,
}

/// The balls of a geom, in its frame. `greatest` is given if its size varies.
pub(super) fn balls(model: &Model, geom: &Geom, greatest: Option<Vector>) -> Vec<Ball> {
    let size = greatest.unwrap_or(geom.size);
    let ends = |reach: Vector, radius: f64| vec![(reach, radius), (-reach, radius)];
    let points = |points: &[Vector]| points.iter().map(|point| (*point, 0.0)).collect();
    match geom.shape {
        Shape::Plane => Vec::new(),
        Shape::HeightField(field) => {
            let [x, y, top, base] = model.height_fields[field].size;
            let highest = model.height_fields[field].heights.iter().copied().fold(0.0, f64::max);
            corners(Vector::new(-x, -y, -base), Vector::new(x, y, top * highest))
        }
        Shape::Concave(mesh) => {
            let (low, high) = extent(model.meshes[mesh].vertices.iter().map(|point| (*point, 0.0)));
            corners(low, high)
        }
        Shape::Sphere => vec![(Vector::zeros(), size.x)],
        Shape::Capsule => ends(Vector::z() * size.y, size.x),
        Shape::Ellipsoid => {
            let longest = size.imax();
            let radius = size[(longest + 1) % 3].max(size[(longest + 2) % 3]);
            ends(Vector::ith(longest, size[longest] - radius), radius)
        }
        Shape::Cylinder => {
            let radius = size.x / (PI / SIDES as f64).cos();
            let rim = (0..SIDES).map(|side| (TAU * (side as f64 + 0.5) / SIDES as f64).sin_cos());
            rim.flat_map(|(y, x)| ends(Vector::new(radius * x, radius * y, size.y), 0.0)).collect()
        }
        Shape::Convex(mesh) => match (&model.meshes[mesh].hull, greatest) {
            (Some(hull), None) => points(&hull.vertices),
            _ => corners(-size, size),
        },
        Shape::Box => corners(-size, size),
    }
}

fn corners(low: Vector, high: Vector) -> Vec<Ball> {
    let corner = |bits: usize| Vector::from_fn(|axis, _| [low, high][bits >> axis & 1][axis]);
    (0..8).map(|bits| (corner(bits), 0.0)).collect()
}

/// The least and the greatest corner of the box around some balls.
pub(in crate::collision) fn extent(balls: impl IntoIterator<Item = Ball>) -> (Vector, Vector) {
    balls.into_iter().fold((Vector::repeat(FAR), Vector::repeat(-FAR)), |(low, high), (center, radius)| {
        (low.inf(&center.add_scalar(-radius)), high.sup(&center.add_scalar(radius)))
    })
}

/// The box around some points that lies along the axes of their spread.
pub(in crate::collision) fn smallest_block(points: impl IntoIterator<Item = Vector>) -> Volume {
    let balls: Vec<Ball> = points.into_iter().map(|point| (point, 0.0)).collect();
    let rotation = principal_axes(&balls);
    let (low, high) = extent(balls.iter().map(|ball| (rotation.inverse_transform_vector(&ball.0), 0.0)));
    Volume { pose: rotation * Pose::from((low + high) / 2.0), half: (high - low) / 2.0, radius: 0.0 }
}

impl Bounds {
    /// Of all that is below a plane.
    pub(super) fn of_plane(pose: Pose) -> Self {
        let volume = Volume { pose, half: Vector::new(FAR, FAR, 0.0), radius: 0.0 };
        Self {
            tightest: volume,
            capsule: Volume { half: Vector::zeros(), ..volume },
            ball: (pose.translation.vector, FAR),
        }
    }

    /// The best that lie along the axes of the balls' spread, of their frame, or of `hint`.
    pub(super) fn around(balls: &[Ball], hint: Rotation) -> Self {
        let (low, high) = extent(balls.iter().copied());
        // A little of every volume's surface counts, so that flat ones can be compared.
        let pad = 0.02 * (high - low).max();
        let smaller = |a: Volume, b: Volume| if b.bulk(pad) < a.bulk(pad) * 0.999 { b } else { a };
        let fits = [hint, Rotation::identity(), principal_axes(balls)].map(|rotation| {
            let back = rotation.inverse().to_rotation_matrix();
            let local: Vec<Ball> = balls.iter().map(|(center, radius)| (back * center, *radius)).collect();
            let (low, high) = extent(local.iter().copied());
            let (middle, half) = ((low + high) / 2.0, (high - low) / 2.0);
            let capsules = [2, 0, 1].map(|axis| capsule(&local, middle, axis));
            let block = Volume { pose: Pose::from(middle), half, radius: 0.0 };
            [block, capsules.into_iter().fold(capsules[0], smaller)]
                .map(|volume| Volume { pose: rotation * volume.pose, ..volume })
        });
        let [block, capsule] =
            [0, 1].map(|kind| fits.iter().map(|fit| fit[kind]).fold(fits[0][kind], smaller));
        let center = block.pose.translation.vector;
        let radius = balls.iter().map(|(point, radius)| (point - center).norm() + radius).fold(0.0, f64::max);
        Self { tightest: smaller(capsule, block), capsule, ball: (center, radius) }
    }
}

impl Volume {
    /// Its volume when it has grown by `pad` all round.
    fn bulk(&self, pad: f64) -> f64 {
        let (sides, radius) = (self.half * 2.0, self.radius + pad);
        let area = 2.0 * (sides.x * sides.y + sides.y * sides.z + sides.z * sides.x);
        sides.product() + area * radius + PI * radius.powi(2) * (sides.sum() + radius * 4.0 / 3.0)
    }
}

/// The capsule around `balls` whose axis passes through `middle` along one axis of their frame.
fn capsule(balls: &[Ball], mut middle: Vector, axis: usize) -> Volume {
    let aside =
        |point: &Vector| [1, 2].map(|turn| (point - middle)[(axis + turn) % 3].powi(2)).iter().sum::<f64>();
    let radius = balls.iter().map(|(point, own)| aside(point).sqrt() + own).fold(0.0, f64::max);
    let (bottom, top) = balls.iter().fold((FAR, -FAR), |(bottom, top), (point, own)| {
        let cover = ((radius - own).powi(2) - aside(point)).max(0.0).sqrt();
        (bottom.min(point[axis] + cover), top.max(point[axis] - cover))
    });
    middle[axis] = (bottom + top) / 2.0;
    let rotation = Rotation::rotation_between(&Vector::z(), &Vector::ith(axis, 1.0)).unwrap_or_default();
    let pose = Pose::from_parts(Point3::from(middle).into(), rotation);
    Volume { pose, half: Vector::z() * (top - bottom).max(0.0) / 2.0, radius }
}

fn principal_axes(balls: &[Ball]) -> Rotation {
    let mean = balls.iter().map(|ball| ball.0).sum::<Vector>() / balls.len() as f64;
    let spread: Matrix3<f64> = balls.iter().map(|ball| (ball.0 - mean) * (ball.0 - mean).transpose()).sum();
    spread.try_symmetric_eigen(f64::EPSILON, 100).map_or_else(Rotation::identity, |eigen| {
        let [x, y] = [0, 1].map(|axis| eigen.eigenvectors.column(axis).into_owned());
        Rotation::new_normalize(*Rotation::from_basis_unchecked(&[x, y, x.cross(&y)]))
    })
}
