//! The gap between two convex shapes, by trying directions.

use rollcage_scene::Model;
use rollcage_scene::model::{Pose, Rotation, Shape, Vector};

use super::scenes::Random;

/// How far a geom reaches in a unit direction, with its body at `pose`.
pub(super) fn reach(model: &Model, geom: usize, pose: &Pose, direction: &Vector) -> f64 {
    let (geom, frame) = (&model.geoms[geom], pose * model.geoms[geom].pose);
    let (local, size) = (frame.rotation.inverse_transform_vector(direction), geom.size);
    frame.translation.vector.dot(direction)
        + match geom.shape {
            Shape::Sphere => size.x,
            Shape::Capsule => size.x + size.y * local.z.abs(),
            Shape::Ellipsoid => local.component_mul(&size).norm(),
            Shape::Cylinder => size.x * local.xy().norm() + size.y * local.z.abs(),
            Shape::Box => local.abs().dot(&size),
            Shape::Convex(mesh) => model.meshes[mesh]
                .hull
                .as_ref()
                .unwrap()
                .vertices
                .iter()
                .map(|vertex| vertex.dot(&local))
                .fold(f64::MIN, f64::max),
            _ => 0.0,
        }
}

/// Between the two geoms of a pair, along a unit direction.
pub(super) fn gap(model: &Model, poses: &[Pose], direction: &Vector) -> f64 {
    -reach(model, 0, &poses[0], direction) - reach(model, 1, &poses[1], &-direction)
}

/// The direction with the widest gap that can be found, and that gap. The true one is no narrower.
pub(super) fn widest(gap: impl Fn(&Vector) -> f64) -> (Vector, f64) {
    let mut random = Random::new(2);
    let attempt = |direction: Vector| (direction.normalize(), gap(&direction.normalize()));
    let wider = |a: (Vector, f64), b: (Vector, f64)| if b.1 > a.1 { b } else { a };
    let mut starts: Vec<_> = (0..150).map(|_| attempt(random.vector(1.0))).collect();
    starts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let climbed = starts[..3].iter().map(|start| {
        (0..250).fold(*start, |best, step| {
            wider(best, attempt(best.0 + random.vector(0.3 * 0.965_f64.powi(step))))
        })
    });
    climbed.reduce(wider).unwrap()
}

/// Poses of a pair whose gap is from `low` to `high`. If `aligned`, their axes are parallel.
pub(super) fn meeting(model: &Model, random: &mut Random, [low, high]: [f64; 2], aligned: bool) -> Vec<Pose> {
    let first = random.pose(0.5);
    let mut second = random.pose(0.08);
    if aligned {
        let offset = second.translation.vector.map(|part| random.pick(&[0.0, part]));
        second = Pose::from_parts(offset.into(), random.square_turn());
    }
    let mut poses = vec![first, first * second];
    let (normal, distance) = if model.geoms[0].shape == Shape::Plane {
        let normal = first.rotation * Vector::z();
        (normal, gap(model, &poses, &normal))
    } else {
        widest(|direction| gap(model, &poses, direction))
    };
    poses[1] =
        Pose::from_parts((normal * (random.between(low, high) - distance)).into(), Rotation::identity())
            * poses[1];
    poses
}

/// How far a point is outside a geom, or less than zero if it is inside.
pub(super) fn outside(model: &Model, geom: usize, pose: &Pose, point: &Vector) -> f64 {
    widest(|direction| point.dot(direction) - reach(model, geom, pose, direction)).1
}
