//! What else a glTF scene places: cameras, lamps, and the joints of skins.

use ::gltf::json::accessor::Type;
use ::gltf::json::extensions::scene::khr_lights_punctual as punctual;
use ::gltf::json::mesh::{Primitive, Semantic};
use ::gltf::json::validation::Checked;
use ::gltf::json::{self, Index};
use nalgebra::Matrix4;

use super::data::item;
use super::{Reader, corrupt, local};
use crate::mesh::drawing::{for_normals, rigid};
use crate::mesh::{Corner, Error, MAX_DEPTH};
use crate::model::Vector;
use crate::scenery::{Beam, Camera, Follow, Light};

impl Reader<'_, '_> {
    /// Adds a node's camera and lamp.
    pub(super) fn fittings(&mut self, node: &json::Node, frame: &Matrix4<f64>) -> Result<(), Error> {
        let (pose, drawing) = (rigid(frame), &mut self.builder.drawing);
        let name = |own: &Option<String>, kind: &str, count: usize| {
            node.name.clone().or(own.clone()).unwrap_or_else(|| format!("{kind}{count}"))
        };
        if let Some(camera) = node.camera {
            let camera = item(&self.root.cameras, camera, "camera")?;
            let name = name(&camera.name, "camera", drawing.cameras.len());
            match camera.perspective.as_ref().map(|lens| f64::from(lens.yfov)) {
                Some(field) if field > 0.0 && field < std::f64::consts::PI => {
                    drawing.cameras.push(Camera { name, pose, ..Camera::with_field(field) });
                }
                Some(_) => return Err(corrupt(format!("the camera `{name}` has no field of view"))),
                None => drawing.warnings.push(format!(
                    "the camera `{name}` is left out: an orthographic projection is not supported, only a pinhole"
                )),
            }
        }
        if let Some(lamp) = node.extensions.as_ref().and_then(|all| all.khr_lights_punctual.as_ref()) {
            let all = self.root.extensions.as_ref().and_then(|all| all.khr_lights_punctual.as_ref());
            let light = item(all.map_or(&[][..], |all| &all.lights), lamp.light, "light")?;
            let cone = light.spot.as_ref().map(|spot| [spot.inner_cone_angle, spot.outer_cone_angle]);
            let fade = cone.unwrap_or([0.0, std::f32::consts::FRAC_PI_4]).map(f64::from);
            let beam = match super::valid(&light.type_, "a light's type")? {
                punctual::Type::Directional => Beam::Parallel,
                punctual::Type::Point => Beam::Point,
                punctual::Type::Spot => {
                    Beam::Spot { fade: [fade[0].min(0.98 * fade[1]), fade[1]], exponent: 0.0 }
                }
            };
            drawing.lights.push(Light {
                name: name(&light.name, "light", drawing.lights.len()),
                frame: 0,
                follow: Follow::Fixed,
                position: pose.translation.vector,
                direction: pose * -Vector::z(),
                beam,
                color: light
                    .color
                    .map(|level| f64::from(level.clamp(0.0, 1.0) * light.intensity.clamp(0.0, 1e30))),
                attenuation: if beam == Beam::Parallel { [1.0, 0.0, 0.0] } else { [0.0, 0.0, 1.0] },
                shadows: true,
            });
        }
        Ok(())
    }

    /// What each joint of a skin does to its vertices, with the nodes at rest.
    pub(super) fn joints(&mut self, skin: Index<json::Skin>) -> Result<Vec<Matrix4<f64>>, Error> {
        let (skin, nodes) = (item(&self.root.skins, skin, "skin")?, &self.root.nodes);
        let mut parents = vec![None; nodes.len()];
        for (number, node) in nodes.iter().enumerate() {
            for child in node.children.iter().flatten() {
                parents.get_mut(child.value()).into_iter().for_each(|parent| *parent = Some(number));
            }
        }
        let binds = skin.inverse_bind_matrices.map(|binds| self.accessor(binds, Type::Mat4)).transpose()?;
        let mut binds = binds.iter().flat_map(|binds| binds.chunks(16)).map(Matrix4::from_column_slice);
        let mut joints = Vec::new();
        for joint in &skin.joints {
            item(nodes, *joint, "node")?;
            let lineage = std::iter::successors(Some(joint.value()), |node| parents[*node]).take(MAX_DEPTH);
            let bind = binds.next().unwrap_or_else(Matrix4::identity);
            joints.push(lineage.fold(bind, |frame, node| local(&nodes[node]) * frame));
        }
        Ok(joints)
    }

    /// Moves the vertices of a primitive with its joints.
    pub(super) fn pose(
        &mut self,
        primitive: &Primitive,
        joints: &[Matrix4<f64>],
        positions: &mut [Vector],
        corners: &mut [Corner],
    ) -> Result<(), Error> {
        let find = |semantic| primitive.attributes.get(&Checked::Valid(semantic)).copied();
        let mut frames = vec![Matrix4::zeros(); positions.len()];
        for (numbers, weights) in
            (0..).map_while(|set| find(Semantic::Joints(set)).zip(find(Semantic::Weights(set))))
        {
            let (numbers, weights) =
                (self.accessor(numbers, Type::Vec4)?, self.accessor(weights, Type::Vec4)?);
            for (place, (number, weight)) in numbers.iter().zip(weights).enumerate() {
                if let (Some(frame), Some(joint)) = (frames.get_mut(place / 4), joints.get(*number as usize))
                {
                    *frame += joint * weight;
                }
            }
        }
        let extent = positions.iter().map(Vector::norm).fold(0.0, f64::max);
        let mut moves = false;
        for ((position, corner), frame) in
            positions.iter_mut().zip(corners).zip(frames).filter(|it| it.1.m44 > 0.0)
        {
            let posed = frame.transform_point(&(*position).into()).coords;
            moves |= (posed - *position).norm() > 0.01 * extent;
            (*position, *corner) = (posed, corner.turned(&for_normals(&frame)));
        }
        if moves {
            self.builder
                .warn("its skin is drawn with its joints at rest, but collides as it was bound".to_owned());
        }
        Ok(())
    }
}
