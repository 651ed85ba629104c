//! From a scene to its scenery.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Beam, Camera, Figure, Follow, Light, Material, Scenery, Skin, Visual, linear};
use crate::model::{Shape, Vector};
use crate::scene::{self, Appearance, Form, MeshAsset, MeshData};
use crate::{Error, Model, Scene, mesh};

impl Scene {
    /// How it looks, given what it compiled to. Visual meshes and textures are read only now.
    pub fn scenery(&self, model: &Model) -> Result<Scenery, Error> {
        let mut scenery = Scenery { frames: model.drawn_poses(), ..Scenery::default() };
        scenery.height_fields = model.height_fields.iter().cloned().map(Arc::new).collect();
        let frames: HashMap<_, _> = self.bodies().into_iter().zip(0..).collect();
        let mut skins = HashMap::new();
        for ((entity, geom), pieces) in self.all::<scene::Geom>().zip(&model.pieces) {
            let Some(compiled) = model.geoms[pieces.clone()].first() else { continue };
            let (mut pose, mut size) = (compiled.pose, compiled.size);
            let figure = match (&geom.form, compiled.shape) {
                (Form::Mesh(asset), _) => {
                    (pose, size) = (geom.pose, Vector::repeat(1.0));
                    let place = *skins.entry(Arc::as_ptr(asset)).or_insert(scenery.meshes.len());
                    if place == scenery.meshes.len() {
                        scenery.meshes.push(Arc::new(skin(asset)?));
                    }
                    Figure::Mesh(place)
                }
                (_, Shape::HeightField(field)) => {
                    size = Vector::repeat(1.0);
                    Figure::HeightField(field)
                }
                (_, Shape::Plane) => Figure::Plane,
                (_, Shape::Sphere) => Figure::Sphere,
                (_, Shape::Capsule) => Figure::Capsule,
                (_, Shape::Ellipsoid) => Figure::Ellipsoid,
                (_, Shape::Cylinder) => Figure::Cylinder,
                _ => Figure::Box,
            };
            let look = self.get::<Appearance>(entity).cloned().unwrap_or_default();
            let color = look.color.or(look.material.map(|material| material.color));
            let [red, green, blue, opacity] = color.unwrap_or([0.5, 0.5, 0.5, 1.0]);
            scenery.materials.push(Material { opacity, ..Material::colored([red, green, blue].map(linear)) });
            scenery.visuals.push(Visual {
                pose,
                geom: Some(pieces.start),
                group: look.group,
                alternative: compiled.alternative,
                ..Visual::new(&compiled.name, compiled.body, figure, size, scenery.materials.len() - 1)
            });
        }
        for (entity, camera) in self.all::<scene::Camera>() {
            scenery.cameras.push(Camera {
                name: self.name_of(entity).to_owned(),
                frame: frames[&self.parent(entity)],
                pose: camera.pose,
                follow: if camera.tracking { Follow::Track } else { Follow::Fixed },
                focal: (None, 0.5 / (camera.field_of_view / 2.0).tan()),
                shift: [0.0; 2],
                resolution: camera.resolution.map(|pixels| pixels.map(|count| count as usize)),
            });
        }
        for (entity, light) in self.all::<scene::Light>() {
            scenery.lights.push(Light {
                name: self.name_of(entity).to_owned(),
                frame: frames[&self.parent(entity)],
                follow: Follow::Fixed,
                position: light.position,
                direction: light.direction.try_normalize(0.0).unwrap_or(-Vector::z()),
                beam: if light.directional { Beam::Parallel } else { Beam::Point },
                color: light.color,
                attenuation: [1.0, 0.0, 0.0],
                shadows: true,
            });
        }
        Ok(scenery)
    }
}

fn skin(asset: &MeshAsset) -> Result<Skin, Error> {
    let fault = |cause| asset.origin.error(format!("the mesh `{}`: {cause}", asset.name));
    let mut whole = match &asset.data {
        MeshData::File(file) => mesh::load_from(&file.files, &file.path, file.up).map_err(fault)?,
        MeshData::Inline(mesh) => mesh.clone(),
    };
    for vertex in &mut whole.vertices {
        *vertex = asset.reference.inverse_transform_point(&(*vertex).into()).coords;
    }
    mesh::scale(&mut whole, asset.scale);
    if whole.triangles.is_empty() {
        whole = crate::compile::solid::hull_mesh(&mesh::hull(&whole.vertices).map_err(fault)?);
    }
    let positions = whole.vertices.iter().map(|vertex| vertex.cast::<f32>().into()).collect();
    Ok(Skin { name: asset.name.clone(), positions, triangles: whole.triangles, ..Skin::default() })
}
