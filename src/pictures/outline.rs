//! A few points that stand for a visual's shape when a picture is framed.

use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, Vector};
use rollcage_sim::scene::scenery::Figure;

/// Towards the faces, edges and corners of a cube.
fn directions() -> impl Iterator<Item = Vector> {
    let steps = (0..27).map(|at| Vector::new(f64::from(at % 3), f64::from(at / 3 % 3), f64::from(at / 9)));
    steps.filter_map(|step| step.add_scalar(-1.0).try_normalize(0.0))
}

/// The points of a figure that reach furthest in 26 of the world's directions, straight down among them.
/// A plane has none.
pub(super) fn outline(scenery: &Scenery, figure: Figure, size: Vector, pose: &Pose) -> Vec<Vector> {
    let unit = |way: Vector| way.try_normalize(0.0).unwrap_or_default();
    let furthest = |way: Vector| {
        let (corner, end) = (way.map(f64::signum), Vector::z() * way.z.signum() * size.y);
        Some(match figure {
            Figure::Plane => return None,
            Figure::Sphere => way * size.x,
            Figure::Capsule => way * size.x + end,
            Figure::Cylinder => unit(Vector::new(way.x, way.y, 0.0)) * size.x + end,
            Figure::Ellipsoid => unit(way.component_mul(&size)).component_mul(&size),
            Figure::Box => corner.component_mul(&size),
            Figure::HeightField(field) => {
                let [x, y, top, base] = scenery.height_fields[field].size;
                Vector::new(corner.x * x, corner.y * y, if way.z > 0.0 { top } else { -base })
                    .component_mul(&size)
            }
            Figure::Mesh(mesh) => {
                let (way, places) = (way.component_mul(&size).cast::<f32>(), &scenery.meshes[mesh].positions);
                let reaches = places.iter().map(|place| (way.dot(&nalgebra::Vector3::from(*place)), place));
                let (_, place) = reaches.max_by(|a, b| a.0.total_cmp(&b.0))?;
                Vector::from(place.map(f64::from)).component_mul(&size)
            }
        })
    };
    let points = directions().filter_map(|way| furthest(pose.rotation.inverse() * way));
    points
        .map(|point| pose.transform_point(&point.into()).coords)
        .filter(|point| point.norm().is_finite())
        .collect()
}
