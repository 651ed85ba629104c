//! Convex hulls.
//!
//! Parry's quickhull is sure only of points in general position that fill space evenly. So the points
//! are stretched to fill a cube and shaken by far less than a file's precision, and its answer is checked.

use nalgebra::Matrix3;
use parry3d_f64::math::Vector as Point;
use parry3d_f64::transformation::try_convex_hull;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Error;
use super::faces::{self, Triangle};
use crate::model::{Hull, Vector};

/// Points that are thinner than this share of their length are flat.
const FLAT: f64 = 1e-6;
/// Corners within this share of the length from one plane are on one face.
const COPLANAR: f64 = 1e-5;
/// Of the points in a cell of this share of their extent, one stands for all.
const SAME: f64 = 1e-7;
/// How far points are shaken in each attempt, as a share of their extent.
const SHAKES: [f64; 4] = [1e-9, 1e-8, 1e-7, 1e-6];

/// The convex hull of some points, whose corners are among them. It holds them all to within about
/// 10⁻⁵ of its length. That of points in one plane has two faces, back to back.
pub fn hull(points: &[Vector]) -> Result<Hull, Error> {
    if points.iter().any(|point| !point.norm_squared().is_finite()) {
        return Err(Error::new("a vertex is not finite"));
    }
    let thin = || Error::new("its vertices lie on one line, so it has no convex hull; use a capsule");
    let farthest = |distance: &dyn Fn(&Vector) -> f64| {
        let measured = points.iter().map(|point| (distance(point), *point));
        measured.max_by(|a, b| a.0.total_cmp(&b.0)).ok_or_else(thin)
    };

    // Axes along the length, the width and the thickness.
    let origin = farthest(&|point| (point - points[0]).norm_squared())?.1;
    let along = farthest(&|point| (point - origin).norm_squared())?.1 - origin;
    let (length, x) = (along.norm(), along.try_normalize(0.0).ok_or_else(thin)?);
    let across = x.cross(&(farthest(&|point| x.cross(&(point - origin)).norm_squared())?.1 - origin));
    let (width, z) = (across.norm(), across.try_normalize(FLAT * length).ok_or_else(thin)?);
    let thickness = farthest(&|point| z.dot(&(point - origin)).abs())?.0;
    let y = z.cross(&x);
    if thickness <= FLAT * length {
        return Ok(flat(points, origin, x, z, (COPLANAR * length).min(0.01 * width)));
    }

    let stretch = Matrix3::from_columns(&[x / length, y / width, z / thickness]).transpose();
    let (mut cells, fill) = (FxHashSet::default(), |point: &Vector| stretch * (point - origin));
    let is_new = |point: &Vector| cells.insert(fill(point).map(|value| (value / SAME).round() as i32));
    let points = &points.iter().copied().filter(is_new).collect::<Vec<_>>();
    let filled: Vec<Vector> = points.iter().map(fill).collect();
    let attempt = |shake: &f64| triangles(points, &filled, &stretch, *shake);
    let triangles = SHAKES.iter().find_map(attempt).ok_or_else(|| {
        Error::new("its convex hull could not be found; merge vertices that nearly coincide")
    })?;
    Ok(faces::merge(points, &triangles, (COPLANAR * length).min(0.01 * thickness)))
}

/// A closed convex surface, if parry finds one.
fn triangles(
    points: &[Vector],
    filled: &[Vector],
    stretch: &Matrix3<f64>,
    shake: f64,
) -> Option<Vec<Triangle>> {
    let mut state = shake.to_bits();
    let mut noise = || {
        // Knuth's linear congruential generator, from MMIX.
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        shake * (state as i64 as f64 / i64::MAX as f64)
    };
    let shaken: Vec<Point> = filled
        .iter()
        .map(|point| Point::new(point.x + noise(), point.y + noise(), point.z + noise()))
        .collect();
    let (corners, indices) = std::panic::catch_unwind(|| try_convex_hull(&shaken)).ok()?.ok()?;

    // Parry renumbers the points that it keeps.
    let key = |point: &Point| point.to_array().map(f64::to_bits);
    let kept: FxHashMap<_, _> = corners.iter().map(key).zip(0..).collect();
    let mut sources = vec![0; corners.len()];
    for (source, point) in (0..).zip(&shaken) {
        if let Some(corner) = kept.get(&key(point)) {
            sources[*corner as usize] = source;
        }
    }
    let corners: Vec<Vector> = corners.iter().map(|corner| corner.to_array().into()).collect();
    let edges = |[a, b, c]: [u32; 3]| [(a, b), (b, c), (c, a)];
    let mut owners = FxHashMap::default();
    for (number, triangle) in (0_usize..).zip(&indices) {
        owners.extend(edges(*triangle).map(|edge| (edge, number)));
    }
    if owners.len() != 3 * indices.len() || indices.len() + 4 != 2 * corners.len() {
        return None;
    }

    let centre = corners.iter().sum::<Vector>() / corners.len() as f64;
    let triangle = |indices_of: &[u32; 3]| {
        let [a, b, c] = indices_of.map(|corner| corners[corner as usize]);
        let outward = (b - a).cross(&(c - a)).try_normalize(0.0)?;
        let [first, second, third] = edges(*indices_of).map(|(from, to)| owners.get(&(to, from)).copied());
        let neighbours = [first?, second?, third?];
        let mut around = neighbours.iter().flat_map(|neighbour| indices[*neighbour]);
        if outward.dot(&(centre - a)) >= 0.0
            || around.any(|corner| outward.dot(&(corners[corner as usize] - a)) > 1e-6)
        {
            return None;
        }

        // The unshaken corners give the exact normal, unless the triangle is a sliver.
        let corners = indices_of.map(|corner| sources[corner as usize]);
        let [a, b, c] = corners.map(|corner| points[corner as usize]);
        let (cross, rough) = ((b - a).cross(&(c - a)), stretch.tr_mul(&outward).normalize());
        let exact = cross.try_normalize(0.0).filter(|exact| (exact - rough).norm() < 1e-6);
        Some(Triangle { corners, neighbours, normal: exact.unwrap_or(rough), area: cross.norm() / 2.0 })
    };
    indices.iter().map(triangle).collect()
}

/// Andrew's monotone chain, along `x` in the plane whose normal is `z`.
fn flat(points: &[Vector], origin: Vector, x: Vector, z: Vector, tolerance: f64) -> Hull {
    let mut sorted = points.to_vec();
    sorted.sort_by(|a, b| x.dot(&(a - origin)).total_cmp(&x.dot(&(b - origin))));
    let mut vertices: Vec<Vector> = Vec::new();
    for _ in 0..2 {
        let start = vertices.len();
        for point in &sorted {
            while matches!(vertices[start..], [.., a, b] if (b - a).cross(&(point - a)).dot(&z) <= 0.0) {
                vertices.pop();
            }
            vertices.push(*point);
        }
        vertices.pop();
        sorted.reverse();
    }

    // Rounding leaves corners along straight edges.
    let mut corners = vec![vertices[0]];
    for (number, vertex) in vertices.iter().enumerate().skip(1) {
        let (last, next) = (corners[corners.len() - 1], vertices[(number + 1) % vertices.len()]);
        if (vertex - last).cross(&(next - last)).dot(&z) > 0.1 * tolerance * (next - last).norm() {
            corners.push(*vertex);
        }
    }
    let vertices = if corners.len() < 3 { vertices } else { corners };
    let order = 0..vertices.len() as u32;
    Hull { vertices, faces: vec![(z, order.clone().collect()), (-z, order.rev().collect())] }
}
