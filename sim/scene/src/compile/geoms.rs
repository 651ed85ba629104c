//! Geoms and sites.

use std::sync::Arc;

use super::Compiler;
use super::mass::Lump;
use super::solid::Solid;
use crate::Error;
use crate::model::{Geom, HeightField, Pose, Shape, Site, Vector};
use crate::scene::{self, Entity, Form, Kind, Mass};

/// One of the model's geoms: its shape, its size, and its pose in the frame of the scene's geom.
pub(super) type Piece = (Shape, Vector, Pose);

impl Compiler<'_> {
    /// Adds a body's geoms, and gives the mass of each.
    pub(super) fn geoms(&mut self, body: usize) -> Result<Vec<Lump>, Error> {
        let mut lumps = Vec::new();
        for (entity, geom) in self.scene.parts::<scene::Geom>(self.bodies[body]) {
            let first = self.model.geoms.len();
            if self.meshes.is_dropped(entity) {
                self.model.pieces.push(first..first);
                continue;
            }
            self.check_pose(entity, &geom.pose)?;
            self.check_surface(entity, &geom.surface)?;
            let (Mass::Density(amount) | Mass::Total(amount)) = geom.mass;
            self.check_not_negative(entity, "mass or density", &[amount])?;
            self.require(
                entity,
                body != 0 || geom.alternative.is_none(),
                || "the world cannot have alternatives",
            )?;

            let (pieces, solid) = self.pieces(body, entity, geom)?;
            lumps.push(Lump {
                inertial: solid.weighing(geom.mass, &geom.pose),
                alternative: geom.alternative,
            });
            self.model.pieces.push(first..first + pieces.len());
            let name = self.place(Kind::Geom, entity, first..first + pieces.len())?;
            for (piece, (shape, size, pose)) in pieces.into_iter().enumerate() {
                self.model.geoms.push(Geom {
                    name: if piece == 0 || name.is_empty() {
                        name.clone()
                    } else {
                        format!("{name}#{piece}")
                    },
                    body,
                    shape,
                    size,
                    pose: geom.pose * pose,
                    contype: geom.contype,
                    conaffinity: geom.conaffinity,
                    priority: geom.priority,
                    surface: geom.surface,
                    alternative: geom.alternative.map(|alternative| [self.model.choices.len(), alternative]),
                });
            }
        }
        Ok(lumps)
    }

    fn pieces(
        &mut self,
        body: usize,
        entity: Entity,
        geom: &scene::Geom,
    ) -> Result<(Vec<Piece>, Solid), Error> {
        let is_static = self.model.weld(body) == 0;
        let (shape, size, pose) = match &geom.form {
            Form::Mesh(asset) => return Ok(self.meshes.pieces(entity, asset, &mut self.model)),
            Form::Primitive(Shape::Plane, size) => {
                self.require(entity, is_static, || "a plane cannot be on a body that moves; use a box")?;
                return Ok((vec![(Shape::Plane, *size, Pose::identity())], Solid::default()));
            }
            Form::HeightField(field) => {
                let [x, y, height, base] = field.size;
                let size = Vector::new(x, y, height / 4.0 + base / 2.0);
                let shape = Shape::HeightField(self.height_field(entity, field)?);
                return Ok((
                    vec![(shape, size, Pose::identity())],
                    Solid::primitive(Shape::Box, &size, false),
                ));
            }
            Form::Primitive(shape, size) => (*shape, *size, Pose::identity()),
            Form::Fitted { shape, mesh, scale, bounding } => {
                let (size, pose) = self.meshes.fit(mesh, *shape, *bounding);
                (*shape, size * *scale, pose)
            }
        };
        self.check_size(entity, shape, &size)?;
        Ok((vec![(shape, size, pose)], Solid { pose, ..Solid::primitive(shape, &size, geom.shell) }))
    }

    fn height_field(&mut self, entity: Entity, field: &Arc<HeightField>) -> Result<usize, Error> {
        let is_whole = field.rows.min(field.columns) >= 2
            && field.rows.checked_mul(field.columns) == Some(field.heights.len())
            && field.heights.iter().all(|height| (0.0..=1.0).contains(height))
            && field.size.iter().all(|length| length.is_finite() && *length > 0.0);
        self.require(
            entity,
            is_whole,
            || "its height field needs a positive size, and a full grid of heights from 0 to 1",
        )?;
        let known = &mut self.height_fields;
        Ok(known.iter().position(|known| Arc::ptr_eq(known, field)).unwrap_or_else(|| {
            known.push(field.clone());
            self.model.height_fields.push(HeightField::clone(field));
            known.len() - 1
        }))
    }

    fn check_size(&self, entity: Entity, shape: Shape, size: &Vector) -> Result<(), Error> {
        let (count, needs) = match shape {
            Shape::Sphere => (1, "a positive radius"),
            Shape::Capsule | Shape::Cylinder => (2, "a positive radius and half length"),
            Shape::Ellipsoid | Shape::Box => (3, "three positive numbers"),
            _ => {
                return self.require(
                    entity,
                    false,
                    || "it must be a sphere, capsule, ellipsoid, cylinder or box",
                );
            }
        };
        self.check_finite(entity, "size", size.as_slice())?;
        let used = &size.as_slice()[..count];
        self.require(entity, used.iter().all(|length| *length > 0.0), || {
            format!("its size needs {needs}, and is {used:?}")
        })
    }

    pub(super) fn sites(&mut self, body: usize) -> Result<(), Error> {
        for (entity, site) in self.scene.parts::<scene::Site>(self.bodies[body]) {
            self.check_pose(entity, &site.pose)?;
            self.check_size(entity, site.shape, &site.size)?;
            let number = self.model.sites.len();
            let name = self.place(Kind::Site, entity, number..number + 1)?;
            self.model.sites.push(Site { name, body, shape: site.shape, size: site.size, pose: site.pose });
        }
        Ok(())
    }
}
