//! Assets, and the tree of bodies.

use std::collections::HashSet;

use super::Writer;
use super::looks::Looks;
use super::names::{keyword, unique};
use super::tag::Tag;
use crate::compile::solid::Solid;
use crate::mjcf::assets::MESH_INERTIAS;
use crate::mjcf::shapes::SHAPES;
use crate::mjcf::tree::JOINT_KINDS;
use crate::model::{Geom, HeightField, Hull, Joint, Mesh, Pose, Shape, Surface, Vector};
use crate::scene::{Kind, MeshInertia};

/// The names of the meshes and of the height fields.
struct Assets(Vec<String>, Vec<String>);

impl Writer<'_> {
    /// `<asset>` and `<worldbody>`.
    pub(super) fn tree(&self, looks: &mut Looks) -> (Tag, Tag) {
        let (model, mut taken) = (self.model, HashSet::new());
        let names = Assets(
            model.meshes.iter().map(|mesh| unique(&mesh.name, &mut taken)).collect(),
            model.height_fields.iter().map(|field| unique(&field.name, &mut taken)).collect(),
        );
        let meshes = model.meshes.iter().zip(&names.0).filter(|(mesh, _)| !mesh.vertices.is_empty());
        let assets = Tag::new("asset").children(meshes.map(|(data, name)| mesh(data, name))).children(
            model.height_fields.iter().zip(&names.1).map(|(field, name)| height_field(field, name)),
        );

        let mut parts: Vec<Vec<Tag>> = model.bodies.iter().map(|_| Vec::new()).collect();
        for (number, joint) in model.joints.iter().enumerate() {
            parts[joint.body].push(self.joint(number, joint));
        }
        for (number, geom) in model.geoms.iter().enumerate() {
            parts[geom.body].push(looks.dress(number, self.geom(number, geom, &names)));
        }
        looks.parts.drain(..).for_each(|(body, tag)| parts[body].push(tag));
        for (number, site) in self.sites.iter().enumerate() {
            let tag = Tag::new("site").text("name", self.name(Kind::Site, number));
            parts[site.body].push(
                tag.text("type", keyword(&SHAPES, &site.shape)).numbers("size", &site.size).pose(&site.pose),
            );
        }
        let mut carried: Vec<Vec<Tag>> = model.bodies.iter().map(|_| Vec::new()).collect();
        let mut world = Tag::new("worldbody");
        for (number, (body, parts)) in model.bodies.iter().zip(parts).enumerate().rev() {
            let contents = parts.into_iter().chain(std::mem::take(&mut carried[number]).into_iter().rev());
            if number == 0 {
                world = world.children(contents);
                break;
            }
            let inertial = Tag::new("inertial").pose(&body.inertial.pose).number("mass", body.inertial.mass);
            let tag = Tag::new("body")
                .text("name", self.name(Kind::Body, number))
                .pose(&body.pose)
                .flag("mocap", body.mocap.is_some())
                .unless_zero("gravcomp", body.gravcomp);
            let moments = within_triangle(body.inertial.moments);
            carried[body.parent]
                .push(tag.children([inertial.numbers("diaginertia", &moments)]).children(contents));
        }
        (assets.children(looks.assets.drain(..)), world)
    }

    fn joint(&self, number: usize, joint: &Joint) -> Tag {
        let mut tag = Tag::new("joint")
            .text("name", self.name(Kind::Joint, number))
            .text("type", keyword(&JOINT_KINDS, &joint.kind))
            .unless("pos", joint.anchor.as_slice(), &[0.0; 3]);
        if joint.kind.dofs() == 1 {
            tag = tag.numbers("axis", &joint.axis).unless_zero("ref", self.model.drawn.qpos[joint.qpos]);
        }
        tag.limit(joint.limit)
            .unless_zero("stiffness", joint.stiffness)
            .unless_zero("springref", joint.spring_reference)
            .unless_zero("damping", joint.damping)
            .unless_zero("armature", joint.armature)
            .unless_zero("frictionloss", joint.friction_loss)
            .softness("friction", &joint.friction_softness)
            .range("actuatorfrcrange", joint.actuator_force_range)
            .flag("actuatorgravcomp", joint.actuator_gravcomp)
    }

    fn geom(&self, number: usize, geom: &Geom, assets: &Assets) -> Tag {
        let tag = Tag::new("geom").text("name", self.name(Kind::Geom, number));
        let tag = match geom.shape {
            Shape::Convex(mesh) | Shape::Concave(mesh) if self.model.meshes[mesh].vertices.is_empty() => {
                tag.number("size", 1e-6).note(true, "In place of a mesh that is only seen")
            }
            Shape::Convex(mesh) | Shape::Concave(mesh) => {
                tag.text("type", "mesh").text("mesh", &assets.0[mesh])
            }
            Shape::HeightField(field) => tag.text("type", "hfield").text("hfield", &assets.1[field]),
            // MuJoCo needs a positive spacing of the lines that it draws on a plane.
            Shape::Plane if geom.size.z <= 0.0 => {
                tag.text("type", "plane").numbers("size", &geom.size.xy().push(1.0))
            }
            shape => tag.text("type", keyword(&SHAPES, &shape)).numbers("size", &geom.size),
        };
        let is_absent = geom.alternative.is_some_and(|[_, alternative]| alternative > 0);
        let [contype, conaffinity] =
            [geom.contype, geom.conaffinity].map(|bits| if is_absent { 0 } else { bits as i32 });
        let [slide, _, spin, roll, _] = geom.surface.friction;
        let lift = if let Shape::HeightField(field) = geom.shape {
            span(&self.model.height_fields[field])[0]
        } else {
            0.0
        };
        surface(tag.pose(&(geom.pose * Pose::translation(0.0, 0.0, lift))), &geom.surface)
            .unless("friction", &[slide, spin, roll], &[1.0, 0.005, 0.0001])
            .unless("contype", &[contype.into()], &[1.0])
            .unless("conaffinity", &[conaffinity.into()], &[1.0])
            .unless_zero("priority", geom.priority.into())
            .note(
                matches!(geom.shape, Shape::Concave(_)),
                "MuJoCo collides with the hull of this concave mesh",
            )
            .note(is_absent, "An alternative that other worlds have")
    }
}

/// All but the friction.
pub(super) fn surface(tag: Tag, surface: &Surface) -> Tag {
    tag.unless("condim", &[surface.condim as f64], &[3.0])
        .softness("", &surface.softness)
        .unless_zero("margin", surface.margin)
        .unless_zero("gap", surface.gap)
}

/// Takes out the rounding by which one moment of a flat body may exceed the sum of the others.
fn within_triangle(mut moments: Vector) -> Vector {
    let greatest = moments.imax();
    moments[greatest] = moments[greatest].min(moments[(greatest + 1) % 3] + moments[(greatest + 2) % 3]);
    moments
}

fn mesh(mesh: &Mesh, name: &str) -> Tag {
    let hull = mesh.hull.as_ref().map(Hull::to_mesh);
    // A hull that was given fewer corners than the mesh has takes its place.
    let slack = 1e-4 * mesh.vertices.iter().map(Vector::norm).fold(0.0, f64::max);
    let mut planes =
        mesh.hull.iter().filter(|hull| hull.vertices.len() <= 1024).flat_map(|hull| hull.planes());
    let is_cut =
        planes.any(|(normal, offset)| mesh.vertices.iter().any(|vertex| normal.dot(vertex) > offset + slack));
    let written = hull.as_ref().filter(|_| is_cut).unwrap_or(mesh);

    // MuJoCo centres the mesh again. It stays put under the inertia that centred it before.
    let shift = |mode| {
        let measured = hull.as_ref().filter(|_| mode == MeshInertia::Convex).unwrap_or(written);
        Solid::of_mesh(measured, mode)
            .map_or(f64::MAX, |solid| solid.pose.translation.vector.norm().max(1e-5 * slack))
    };
    let modes = MESH_INERTIAS.into_iter().filter(|(_, mode)| *mode != MeshInertia::Convex || hull.is_some());
    let mode = modes.map(|(word, mode)| (word, shift(mode))).min_by(|a, b| a.1.total_cmp(&b.1));
    Tag::new("mesh")
        .text("name", name)
        .text("inertia", mode.map_or("", |(word, _)| word))
        .text("vertex", words(written.vertices.iter().flatten().map(single)))
        .text("face", words(written.triangles.iter().flatten()))
}

/// The least and the greatest height, in m.
fn span(field: &HeightField) -> [f64; 2] {
    [f64::min, f64::max].map(|pick| field.heights.iter().copied().reduce(pick).unwrap_or(0.0) * field.size[2])
}

/// MuJoCo stretches the heights to fill 0 to 1, so the size is that of their span, and the geom is
/// raised to the least.
fn height_field(field: &HeightField, name: &str) -> Tag {
    let ([x, y, height, base], [low, high]) = (field.size, span(field));
    let size = [x, y, if high > low { high - low } else { height }, base + low];
    Tag::new("hfield")
        .text("name", name)
        .text("nrow", field.rows)
        .text("ncol", field.columns)
        .numbers("size", &size)
        .text("elevation", words(field.heights.rchunks(field.columns).flatten().map(single)))
}

/// MuJoCo keeps vertices and heights in single precision, and cannot read the very smallest numbers.
fn single(value: &f64) -> f32 {
    if value.abs() < 1e-20 { 0.0 } else { *value as f32 }
}

fn words(values: impl Iterator<Item = impl ToString>) -> String {
    values.map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
}
