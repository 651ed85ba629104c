//! From the triangles of a file to a skin, with normals where the file has none.

use rustc_hash::FxHashMap;

use super::Skin;
use crate::mesh::{Corner, Drawing};
use crate::model::{Mesh, Vector};

/// Faces whose normals have a smaller product than this meet in a crease: 37°.
const CREASE: f64 = 0.8;
/// A vertex of more faces is left sharp, since smoothing takes quadratic time.
const MOST_FACES: usize = 256;

/// Its triangles keep their order. If it is `smooth`, it has no creases.
pub(super) fn make(name: &str, drawing: &Drawing, smooth: bool) -> Skin {
    let (mesh, given) = (&drawing.mesh, || drawing.corners.iter().flatten());
    let has_uvs = given().any(|corner| corner.uv.is_some());
    let has_colors = given().any(|corner| corner.color.is_some_and(|color| color != [1.0; 3]));
    let (faces, mut known) = (Faces::of(mesh), FxHashMap::default());
    let mut skin = Skin { name: name.to_owned(), ..Skin::default() };
    for (face, vertices) in mesh.triangles.iter().enumerate() {
        let corners = drawing.corners.get(face).copied().unwrap_or_default();
        let triangle = [0, 1, 2].map(|side| {
            let (vertex, Corner { normal, uv, color }) = (vertices[side], corners[side]);
            let normal = match normal {
                Some(normal) => Vector::from(normal.map(f64::from)),
                None => faces.around(vertex, face, if smooth { -1.0 } else { CREASE }),
            };
            let unit = normal.try_normalize(0.0).filter(|unit| unit.sum().is_finite());
            let normal: [f32; 3] = unit.unwrap_or(faces.normals[face]).cast().into();
            let uv = uv.unwrap_or_default().map(|along| if along.is_finite() { along } else { 0.0 });
            let color =
                color.unwrap_or([1.0; 3]).map(|level| if level >= 0.0 { level.min(1.0) } else { 0.0 });
            let key = (
                vertex,
                normal.map(|part| (part * 1e4).round() as i16),
                uv.map(f32::to_bits),
                color.map(f32::to_bits),
            );
            *known.entry(key).or_insert_with(|| {
                skin.positions.push(mesh.vertices[vertex as usize].cast().into());
                skin.normals.push(normal);
                skin.uvs.extend(has_uvs.then_some(uv));
                skin.colors.extend(has_colors.then_some(color));
                skin.positions.len() as u32 - 1
            })
        });
        skin.triangles.push(triangle);
    }
    skin
}

/// The faces of a mesh, by the vertices that they touch.
struct Faces {
    normals: Vec<Vector>,
    /// Each corner's vertex, face and weight, in the order of the vertices.
    corners: Vec<(u32, u32, f64)>,
    /// Where each vertex starts among them.
    starts: Vec<usize>,
}

impl Faces {
    /// A face counts by its area and by its angle at the vertex, so that a flat side stays flat beside a fillet.
    fn of(mesh: &Mesh) -> Self {
        let (mut normals, mut corners) = (Vec::new(), Vec::new());
        for (face, vertices) in mesh.triangles.iter().enumerate() {
            let points = vertices.map(|vertex| mesh.vertices[vertex as usize]);
            let area = (points[1] - points[0]).cross(&(points[2] - points[0]));
            normals.push(area.try_normalize(0.0).unwrap_or_else(Vector::z));
            for side in 0..3 {
                let angle =
                    (points[(side + 1) % 3] - points[side]).angle(&(points[(side + 2) % 3] - points[side]));
                corners.push((vertices[side], face as u32, area.norm() * angle));
            }
        }
        corners.sort_by_key(|corner| corner.0);
        let start = |vertex: usize| corners.partition_point(|corner| (corner.0 as usize) < vertex);
        Self { normals, starts: (0..=mesh.vertices.len()).map(start).collect(), corners }
    }

    /// The weighted sum of the normals at a vertex whose product with that of `face` is at least `least`.
    fn around(&self, vertex: u32, face: usize, least: f64) -> Vector {
        let corners = &self.corners[self.starts[vertex as usize]..self.starts[vertex as usize + 1]];
        if corners.len() > MOST_FACES {
            return self.normals[face];
        }
        let normals = corners.iter().map(|(_, other, weight)| (self.normals[*other as usize], *weight));
        normals
            .filter(|(normal, _)| normal.dot(&self.normals[face]) >= least)
            .map(|(normal, weight)| normal * weight)
            .sum()
    }
}
