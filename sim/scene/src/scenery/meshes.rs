//! The meshes of a scenery, each read and kept once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::f64::consts::PI;
use std::path::PathBuf;
use std::sync::Arc;

use nalgebra::Matrix4;

use super::palette::Palette;
use super::{Beam, Camera, Figure, Light, Mapping, Scenery, Skin, Visual, skin};
use crate::compile::solid::Solid;
use crate::mesh::{self, Drawing, Folder};
use crate::model::{Pose, Vector, pose_numbers};
use crate::scene::{GREY, Material, MeshAsset, MeshData, MeshInertia};
use crate::{Error, Up};

/// All that a skin follows from.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The file with its up axis, or else the asset.
    data: Result<(PathBuf, Option<Up>), *const MeshAsset>,
    /// Its reference frame, scale and frame in the physics, and its material's copies, all rounded.
    numbers: Vec<i64>,
    /// Whether its file's materials are covered, whether it is smooth, and whether it has a texture.
    flags: [bool; 3],
}

/// A mesh that is in the scenery.
struct Known {
    place: usize,
    /// Its skin's frame, in that of its geom.
    frame: Pose,
    /// How far it reaches along each axis of that frame, in m.
    reach: Vector,
    /// The material of all its triangles, or of the first, if its file gives them any.
    material: Option<usize>,
    cameras: Vec<Camera>,
    lights: Vec<Light>,
}

#[derive(Default)]
pub(super) struct Meshes(HashMap<Key, Known>);

impl Meshes {
    /// Gives a visual its mesh and material. `frame` is the visual's, in that of its geom.
    pub(super) fn dress(
        &mut self,
        visual: &mut Visual,
        asset: &Arc<MeshAsset>,
        frame: Pose,
        (material, covers): (&Material, bool),
        palette: &mut Palette,
        scenery: &mut Scenery,
    ) -> Result<(), Error> {
        let data = match &asset.data {
            MeshData::File(file) => Ok((file.files.source.identity(&file.path), file.up)),
            MeshData::Inline(_) => Err(Arc::as_ptr(asset)),
        };
        let copies = [material.repeat[0], material.repeat[1], material.uniform.into()];
        let copies = if material.texture.is_some() { copies } else { [1.0; 3] };
        let numbers =
            [&pose_numbers(&asset.reference)[..], asset.scale.as_slice(), &pose_numbers(&frame), &copies];
        let numbers = numbers.concat().iter().map(|number| (number * 1e10).round() as i64).collect();
        let key = Key { data, numbers, flags: [covers, asset.finish.smooth, material.texture.is_some()] };
        let known = match self.0.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(add(asset, frame, (material, covers), palette, scenery)?),
        };

        let geom = visual.pose * frame.inverse();
        (visual.pose, visual.figure) = (geom * known.frame, Figure::Mesh(known.place));
        visual.material = match known.material {
            Some(own) => own,
            None => palette.add(
                material,
                mapping(material, &scenery.meshes[known.place], known.reach),
                scenery,
            )?,
        };
        if asset.stands_alone && visual.alternative.is_none() {
            let prefix = if visual.name == asset.name { String::new() } else { format!("{}/", visual.name) };
            for camera in &known.cameras {
                let (name, pose) = (format!("{prefix}{}", camera.name), geom * camera.pose);
                scenery.cameras.push(Camera { name, frame: visual.frame, pose, ..camera.clone() });
            }
            for light in &known.lights {
                let (name, position) =
                    (format!("{prefix}{}", light.name), geom.transform_point(&light.position.into()));
                let (position, direction) = (position.coords, geom * light.direction);
                scenery.lights.push(Light {
                    name,
                    frame: visual.frame,
                    position,
                    direction,
                    ..light.clone()
                });
            }
        }
        Ok(())
    }
}

/// How MuJoCo lays a material's texture on a mesh.
fn mapping(material: &Material, skin: &Skin, reach: Vector) -> Mapping {
    if material.texture.as_ref().is_some_and(|texture| texture.style.cube) {
        Mapping::Cube(if material.uniform { reach.into() } else { [1.0; 3] })
    } else if skin.uvs.is_empty() {
        let repeat =
            [0, 1].map(|axis| 0.5 * material.repeat[axis] / if material.uniform { 1.0 } else { reach[axis] });
        Mapping::Planar { repeat, offset: [0.0; 2] }
    } else {
        Mapping::Uv
    }
}

fn add(
    asset: &MeshAsset,
    mut frame: Pose,
    (material, covers): (&Material, bool),
    palette: &mut Palette,
    scenery: &mut Scenery,
) -> Result<Known, Error> {
    let mut drawing = read(asset, covers, &mut scenery.warnings)?;
    drawing.transform(
        &(Matrix4::new_nonuniform_scaling(&asset.scale) * asset.reference.inverse().to_homogeneous()),
    );
    if !drawing.mesh.is_finite() {
        return Err(asset
            .origin
            .error(format!("the mesh `{}`: once it is scaled, a vertex is not finite", asset.name)));
    }
    let (cameras, mut lights) = (std::mem::take(&mut drawing.cameras), std::mem::take(&mut drawing.lights));
    dim(&mut lights, &drawing.mesh.vertices);

    // MuJoCo lays a texture along the principal axes, which the physics may not have needed.
    if material.texture.is_some() && frame.translation.vector.norm() + frame.rotation.angle() < 1e-12 {
        let mode = if asset.inertia == MeshInertia::Shell { asset.inertia } else { MeshInertia::Legacy };
        frame = Solid::of_mesh(&drawing.mesh, mode).map_or(frame, |solid| solid.pose);
    }
    drawing.transform(&frame.inverse().to_homogeneous());
    let reach =
        drawing.mesh.vertices.iter().fold(Vector::repeat(1e-9), |reach, vertex| reach.sup(&vertex.abs()));

    let mut skin = skin::make(&asset.name, &drawing, asset.finish.smooth);
    if material.texture.is_some() && drawing.materials.is_empty() {
        let copies =
            [0, 1].map(|axis| material.repeat[axis] * if material.uniform { reach[axis] } else { 1.0 });
        skin.uvs.iter_mut().for_each(|uv| *uv = [0, 1].map(|axis| uv[axis] * copies[axis] as f32));
    }
    if !drawing.materials.is_empty() {
        let (grey, mut places) = (Material::new("", GREY), HashMap::new());
        for paint in &drawing.paints {
            let own = paint.map_or(&grey, |paint| &drawing.materials[paint as usize]);
            let place = match places.entry(*paint) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(palette.add(own, mapping(own, &skin, reach), scenery)?),
            };
            skin.materials.push(place as u32);
        }
    }
    let first = skin.materials.first().copied();
    if skin.materials.iter().all(|material| Some(*material) == first) {
        skin.materials = Vec::new();
    }
    scenery.meshes.push(Arc::new(skin));
    let material = first.map(|first| first as usize);
    Ok(Known { place: scenery.meshes.len() - 1, frame, reach, material, cameras, lights })
}

fn read(asset: &MeshAsset, covers: bool, warnings: &mut Vec<String>) -> Result<Drawing, Error> {
    let fault = |cause: mesh::Error| asset.fault(cause);
    let mut drawing = match &asset.data {
        MeshData::File(file) => {
            mesh::draw(&Folder { path: &file.path, source: &file.files.source }, file.up, !covers)
                .map_err(fault)?
        }
        MeshData::Inline(_) => {
            Drawing { mesh: asset.load()?, corners: asset.finish.corners.clone(), ..Drawing::default() }
        }
    };
    if drawing.mesh.triangles.is_empty() {
        drawing.mesh = mesh::hull(&drawing.mesh.vertices).map_err(fault)?.to_mesh();
    }
    if !asset.stands_alone {
        (drawing.cameras, drawing.lights) = Default::default();
    }
    warnings.extend(drawing.warnings.iter().map(|warning| format!("{}: {warning}", asset.label())));
    Ok(drawing)
}

/// Turns lux and candela into colours. Lamps that would burn out most of a mesh are dimmed together.
fn dim(lights: &mut [Light], vertices: &[Vector]) {
    let falling_on = |vertex: &Vector| {
        let each = lights.iter().map(|light| {
            let spread =
                if light.beam == Beam::Parallel { 1.0 } else { (vertex - light.position).norm_squared() };
            Vector::from(light.color).max() / spread.max(1e-6)
        });
        each.sum::<f64>()
    };
    let mut lux: Vec<f64> = vertices.iter().step_by(vertices.len() / 1000 + 1).map(falling_on).collect();
    lux.sort_by(f64::total_cmp);
    let white = lux.get(lux.len() / 2).map_or(PI, |usual| usual.max(PI));
    lights.iter_mut().flat_map(|light| &mut light.color).for_each(|level| *level /= white);
}
