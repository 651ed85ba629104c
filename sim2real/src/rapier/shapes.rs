//! A model's geoms as Rapier's shapes.

use std::collections::HashMap;
use std::f64::consts::FRAC_PI_2;

use rapier3d_f64::parry::shape::Ball;
use rapier3d_f64::prelude::*;
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{Geom, HeightField, Shape as Kind};

use super::vector;
use crate::Result;
use crate::error::refuse;

/// The meridians, and the parallels, of the polyhedron that stands for an ellipsoid.
const FACETS: u32 = 24;

/// Those that are made of triangles, which the worlds share.
pub(super) struct Shapes(HashMap<Kind, SharedShape>);

impl Shapes {
    pub(super) fn new<'a>(model: &Model, geoms: impl Iterator<Item = &'a Geom>) -> Result<Self> {
        let mut shapes = HashMap::new();
        for geom in geoms {
            let shape = match geom.shape {
                kind if shapes.contains_key(&kind) => continue,
                Kind::Convex(mesh) => {
                    let mesh = &model.meshes[mesh];
                    let corners = mesh.hull.as_ref().map_or(&mesh.vertices, |hull| &hull.vertices);
                    SharedShape::convex_hull(&corners.iter().map(vector).collect::<Vec<_>>())
                }
                Kind::Concave(mesh) => {
                    let mesh = &model.meshes[mesh];
                    SharedShape::trimesh(mesh.vertices.iter().map(vector).collect(), mesh.triangles.clone())
                        .ok()
                }
                Kind::HeightField(field) => ground(&model.height_fields[field]),
                _ => continue,
            };
            let Some(shape) = shape else {
                return refuse(format!("Rapier cannot make a shape of the geom `{}`", geom.name));
            };
            shapes.insert(geom.shape, shape);
        }
        Ok(Self(shapes))
    }

    /// The shape, and its pose in the geom's frame.
    pub(super) fn of(&self, geom: &Geom) -> (SharedShape, Pose) {
        let size = vector(&geom.size);
        let shape = match geom.shape {
            Kind::Plane => SharedShape::halfspace(Vector::Z),
            Kind::Sphere => SharedShape::ball(size.x),
            Kind::Capsule => SharedShape::capsule_z(size.y, size.x),
            Kind::Box => SharedShape::cuboid(size.x, size.y, size.z),
            Kind::Cylinder => {
                return (
                    SharedShape::cylinder(size.y, size.x),
                    Pose::from_rotation(Rotation::from_rotation_x(FRAC_PI_2)),
                );
            }
            Kind::Ellipsoid => {
                let corners: Vec<Vector> = Ball::new(1.0)
                    .to_trimesh(FACETS, FACETS)
                    .0
                    .into_iter()
                    .map(|corner| corner * size)
                    .collect();
                SharedShape::convex_hull(&corners).expect("an ellipsoid has a volume")
            }
            kind => self.0[&kind].clone(),
        };
        (shape, Pose::IDENTITY)
    }
}

fn ground(field: &HeightField) -> Option<SharedShape> {
    let (columns, [half_x, half_y, top, _]) = (field.columns, field.size);
    let along = |at: usize, count: usize| 2.0 * at as f64 / (count - 1) as f64 - 1.0;
    let corner = |(at, height): (usize, &f64)| {
        Vector::new(
            half_x * along(at % columns, columns),
            half_y * along(at / columns, field.rows),
            top * height,
        )
    };
    let cells = (0..(field.rows - 1) * columns).filter(|at| at % columns + 1 < columns);
    let triangles =
        cells.flat_map(|at| [[at, at + 1, at + columns + 1], [at, at + columns + 1, at + columns]]);
    let triangles = triangles.map(|corners| corners.map(|corner| corner as u32)).collect();
    SharedShape::trimesh_with_flags(
        field.heights.iter().enumerate().map(corner).collect(),
        triangles,
        TriMeshFlags::FIX_INTERNAL_EDGES,
    )
    .ok()
}
