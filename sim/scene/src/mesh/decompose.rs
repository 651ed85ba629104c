//! Convex decomposition.

use parry3d_f64::math::Vector as Point;
use parry3d_f64::transformation::vhacd::{VHACD, VHACDParameters};

use super::{Error, hull};
use crate::model::{Mesh, Vector};

/// Convex pieces that together cover a mesh, each with its hull, found by V-HACD on a grid of 64 cells
/// along the longest side. A hollow narrower than a few cells is filled.
pub fn decompose(mesh: &Mesh) -> Result<Vec<Mesh>, Error> {
    let whole = hull(&mesh.vertices)?;
    if mesh.triangles.is_empty() || mesh.lacks_a_vertex() {
        return Err(Error::new("it needs triangles to be cut into convex pieces"));
    }

    // Parry's tolerances are absolute, so it is given a mesh of unit size.
    let origin = whole.vertices[0];
    let size = whole.vertices.iter().map(|vertex| (vertex - origin).norm()).fold(0.0, f64::max);
    let points: Vec<Point> =
        mesh.vertices.iter().map(|vertex| Point::from_array(((vertex - origin) / size).into())).collect();
    let clouds = std::panic::catch_unwind(|| {
        VHACD::decompose(&VHACDParameters::default(), &points, &mesh.triangles, true)
            .compute_primitive_intersections(&points, &mesh.triangles)
    });
    let clouds = clouds.map_err(|_| Error::new("it could not be cut into convex pieces; use its hull"))?;

    // A piece that is a line or a point covers nothing.
    let restore = |point: &Point| origin + size * Vector::from(point.to_array());
    let hulls = clouds.iter().filter_map(|cloud| hull(&cloud.iter().map(restore).collect::<Vec<_>>()).ok());
    let mut hulls: Vec<_> = hulls.collect();
    if hulls.len() < 2 {
        hulls = vec![whole];
    }
    let pieces = hulls.into_iter().enumerate().map(|(number, hull)| {
        let name = format!("{}_{number}", mesh.name);
        let surface = hull.to_mesh();
        Mesh { name, hull: Some(hull), ..surface }
    });
    Ok(pieces.collect())
}
