//! From a scene to its scenery.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::meshes::Meshes;
use super::palette::Palette;
use super::{Figure, Scenery, Visual, optics};
use crate::model::{self, Shape, Vector};
use crate::scene::{Appearance, Form, GREY, Geom, Material, MeshData};
use crate::{Error, Model, Scene, Source, mesh};

impl Scene {
    /// How it looks, given what it compiled to. Visual meshes and textures are read only now.
    pub fn scenery(&self, model: &Model) -> Result<Scenery, Error> {
        if let Some(fault) = self.backdrop.faults.first() {
            return Err(fault.clone());
        }
        let mut scenery = Scenery {
            frames: model.drawn_poses(),
            height_fields: model.height_fields.iter().cloned().map(Arc::new).collect(),
            warnings: self.backdrop.warnings.clone(),
            ..Scenery::default()
        };
        optics::furnish(self, model, &mut scenery)?;
        let missing = model.pieces.iter().filter(|pieces| pieces.is_empty()).count();
        if missing > 0 {
            let help = "the shapes that collide are usually in group 3";
            scenery.warnings.push(format!("geoms whose mesh is missing are not drawn: {missing}; {help}"));
        }
        let geoms = self.all::<Geom>().zip(&model.pieces).filter(|(_, pieces)| !pieces.is_empty());
        let (mut palette, mut meshes) = (Palette::default(), Meshes::default());
        for ((entity, geom), pieces) in geoms {
            let (compiled, look): (_, Appearance) =
                (&model.geoms[pieces.start], self.get(entity).cloned().unwrap_or_default());
            let (figure, size) = figure(compiled);
            let mut visual = Visual {
                pose: compiled.pose,
                geom: Some(pieces.start),
                group: look.group.clamp(0, 5),
                alternative: compiled.alternative,
                ..Visual::new(&compiled.name, compiled.body, figure, size, 0)
            };
            let material = resolve(&look);
            if let Form::Mesh(asset) = &geom.form {
                // A mesh in several parts has no one frame in the physics.
                if pieces.len() > 1 {
                    visual.pose = geom.pose;
                }
                let frame = geom.pose.inv_mul(&visual.pose);
                meshes.dress(
                    &mut visual,
                    asset,
                    frame,
                    (&material, look.covers),
                    &mut palette,
                    &mut scenery,
                )?;
            } else {
                visual.material = palette.on_primitive(&mut visual, &material, &mut scenery)?;
            }
            scenery.visuals.push(visual);
        }
        if let Some(sky) = &self.backdrop.sky {
            scenery.sky = palette.sky(sky, &mut scenery)?;
        }
        scenery.warnings = scenery.warnings.drain(..).collect::<IndexSet<_>>().into_iter().collect();
        Ok(scenery)
    }

    /// The image files that its models name and that are there, and where each is found.
    pub(crate) fn texture_files(&self) -> impl Iterator<Item = (&PathBuf, &Source)> {
        let looks =
            self.all::<Geom>().filter_map(|(geom, _)| self.get::<Appearance>(geom)?.material.as_ref());
        let textures = looks.flat_map(|material| material.textures()).chain(&self.backdrop.sky);
        textures
            .flat_map(|texture| texture.paths().into_iter().map(|path| (path, &texture.source)))
            .filter(|(path, source)| source.has(path))
    }

    /// The files that drawing it reads beside [its meshes](Self::files), as far as they are there: textures,
    /// and the materials and buffers of meshes. No image and no triangle is decoded.
    pub fn look_files(&self) -> IndexMap<PathBuf, Source> {
        let mut found: IndexMap<_, _> =
            self.texture_files().map(|(path, source)| (path.clone(), source.clone())).collect();
        let mut seen = HashSet::new();
        for (entity, geom) in self.all::<Geom>() {
            let Form::Mesh(asset) = &geom.form else { continue };
            let MeshData::File(file) = &asset.data else { continue };
            let covers = self.get::<Appearance>(entity).is_some_and(|look| look.covers);
            if seen.insert((&file.path, covers)) {
                let source = &file.files.source;
                let named = mesh::references(&mesh::Folder { path: &file.path, source }, !covers);
                found.extend(named.into_iter().map(|path| (path, source.clone())));
            }
        }
        found
    }
}

/// A mesh's figure is left for later.
fn figure(geom: &model::Geom) -> (Figure, Vector) {
    match geom.shape {
        Shape::Convex(_) | Shape::Concave(_) => (Figure::Mesh(0), Vector::repeat(1.0)),
        Shape::HeightField(field) => (Figure::HeightField(field), Vector::repeat(1.0)),
        Shape::Plane => (Figure::Plane, geom.size.sup(&Vector::zeros())),
        Shape::Sphere => (Figure::Sphere, geom.size),
        Shape::Capsule => (Figure::Capsule, geom.size),
        Shape::Ellipsoid => (Figure::Ellipsoid, geom.size),
        Shape::Cylinder => (Figure::Cylinder, geom.size),
        Shape::Box => (Figure::Box, geom.size),
    }
}

/// The material with the geom's own colour.
fn resolve(look: &Appearance) -> Material {
    let own = Material::new("", look.color.unwrap_or(GREY));
    let Some(mut material) = look.material.as_deref().cloned() else { return own };
    if look.color.is_some() {
        (material.plain.color, material.plain.opacity) = (own.plain.color, own.plain.opacity);
    }
    material
}
