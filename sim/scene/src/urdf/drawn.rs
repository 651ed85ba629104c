//! What follows from the robot's shape as drawn: which bodies never collide, and how high it starts.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use parry3d_f64::math::{Pose as ParryPose, Vector as Point};
use parry3d_f64::query::details::intersection_test_support_map_support_map as intersect;
use parry3d_f64::shape::SupportMap;

use super::bodies::Member;
use crate::model::{Pose, Shape, Vector};
use crate::scene::{Body, Exclude, Form, Geom, MeshAsset};
use crate::{Error, Origin, Scene};

/// How many pairs a warning names.
const MOST_NAMED: usize = 12;

/// Keeps bodies apart that a joint connects or that overlap, and lifts a free robot out of z < 0.
pub(super) fn settle(members: &[Member], robot: &Origin, scene: &mut Scene) -> Result<(), Error> {
    let mut meshes = HashMap::new();
    let solids =
        members.iter().map(|member| solids(member, scene, &mut meshes)).collect::<Result<Vec<_>, _>>()?;

    // Bodies with one top are one robot. What floats beside it is an object, and always collides with it.
    let mut tops = Vec::new();
    for (place, member) in members.iter().enumerate() {
        tops.push(member.parent.map_or(place, |parent| tops[parent]));
    }

    let mut overlaps = Vec::new();
    for (second, member) in members.iter().enumerate() {
        for (first, other) in members[..second].iter().enumerate() {
            // A moving parent is filtered out anyway, but not one that is fixed to the world.
            let is_joined = member.parent == Some(first);
            let touch = || solids[first].iter().any(|a| solids[second].iter().any(|b| a.touches(b)));
            let can_collide = (member.moves || other.moves) && tops[first] == tops[second];
            let is_excluded = if is_joined { !other.moves } else { can_collide && touch() };
            if is_excluded {
                let names = [other, member].map(|member| scene.name_of(member.entity).to_owned());
                overlaps.extend((!is_joined).then(|| format!("`{}` and `{}`", names[0], names[1])));
                scene.add(scene.root(), "", (Exclude(names), robot.clone()));
            }
        }
    }
    if !overlaps.is_empty() {
        let more = overlaps.drain(MOST_NAMED.min(overlaps.len())..).count();
        overlaps.extend((more > 0).then(|| format!("{more} more pairs")));
        scene.warn(robot, format!("links that overlap as drawn never collide: {}", overlaps.join("; ")));
    }

    if let Some(root) = members.first().filter(|root| root.is_loose) {
        let lowest = solids.iter().flatten().map(|solid| solid.bounds[0].z).fold(0.0, f64::min);
        if let Some(mut body) = scene.entities.get_mut::<Body>(root.entity) {
            body.pose.translation.z -= lowest;
        }
    }
    Ok(())
}

type Vertices = Arc<[Vector]>;

/// The shapes of a body that collide.
fn solids(
    member: &Member,
    scene: &Scene,
    meshes: &mut HashMap<*const MeshAsset, Vertices>,
) -> Result<Vec<Solid>, Error> {
    let mut solids = Vec::new();
    for (_, geom) in scene.parts::<Geom>(member.entity).filter(|(_, geom)| geom.contype != 0) {
        let outline = match &geom.form {
            Form::Primitive(shape, size) => Outline::Primitive(*shape, *size),
            Form::Mesh(asset) => Outline::Points(match meshes.entry(Arc::as_ptr(asset)) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => new.insert(vertices(asset)?).clone(),
            }),
            Form::Fitted { .. } | Form::HeightField(_) => continue,
        };
        let mut solid = Solid { outline, pose: member.pose * geom.pose, bounds: Default::default() };
        solid.bounds =
            [-1.0, 1.0].map(|sign| Vector::from_fn(|axis, _| solid.farthest(Vector::ith(axis, sign))[axis]));
        solids.push(solid);
    }
    Ok(solids)
}

fn vertices(asset: &MeshAsset) -> Result<Vertices, Error> {
    Ok(asset.load()?.vertices.iter().map(|vertex| vertex.component_mul(&asset.scale)).collect())
}

enum Outline {
    /// A box, sphere, cylinder or capsule, and its size.
    Primitive(Shape, Vector),
    /// The hull of these.
    Points(Vertices),
}

/// A convex shape in the world.
struct Solid {
    outline: Outline,
    pose: Pose,
    /// Its least and greatest coordinates.
    bounds: [Vector; 2],
}

impl Solid {
    fn farthest(&self, direction: Vector) -> Vector {
        let local = self.pose.inverse_transform_vector(&direction);
        let unit = |vector: Vector| vector.try_normalize(0.0).unwrap_or_default();
        let end = |half: f64| Vector::z() * half.copysign(local.z);
        let point = match &self.outline {
            Outline::Primitive(Shape::Box, size) => size.zip_map(&local, f64::copysign),
            Outline::Primitive(Shape::Cylinder, size) => size.x * unit(local.xy().push(0.0)) + end(size.y),
            Outline::Primitive(_, size) => size.x * unit(local) + end(size.y),
            Outline::Points(points) => points
                .iter()
                .copied()
                .max_by(|a, b| a.dot(&local).total_cmp(&b.dot(&local)))
                .unwrap_or_default(),
        };
        self.pose.transform_point(&point.into()).coords
    }

    fn touches(&self, other: &Self) -> bool {
        self.bounds[0] <= other.bounds[1]
            && other.bounds[0] <= self.bounds[1]
            && intersect(&ParryPose::IDENTITY, self, other)
    }
}

impl SupportMap for Solid {
    fn local_support_point(&self, direction: Point) -> Point {
        Point::from_array(self.farthest(direction.to_array().into()).into())
    }
}
