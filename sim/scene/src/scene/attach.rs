//! Putting one scene into another.

use std::collections::HashMap;

use bevy_ecs::prelude::{ChildOf, Entity, EntityWorldMut};

use super::{
    Actuator, Appearance, Body, Camera, Equality, Exclude, Geom, Joint, Keyed, Kind, Light, Name, Pair,
    Reference, Scene, Sensor, Site, Tendon, Tie,
};
use crate::model::{JointKind, Options, Pose, pose_from, pose_numbers};
use crate::{Error, Origin};

/// Where one scene goes in another.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// Put before each of its names, as it is: `left/` turns `hand` into `left/hand`.
    pub prefix: String,
    /// Of its world.
    pub pose: Pose,
    /// The body or site that carries it and that the pose is relative to, if not the world.
    pub parent: Option<String>,
}

impl Scene {
    /// Adds all that is in `other`.
    ///
    /// Keyframes of one name become one, and what a keyframe does not cover stays as drawn. An option
    /// that is still at its default here takes the other's value; where both are set, this one's stays,
    /// with a warning.
    pub fn attach(&mut self, mut other: Scene, placement: &Placement) -> Result<(), Error> {
        let (parent, pose) = self.mount(placement)?;
        other.move_by(&pose);
        other.rename(&placement.prefix, self.name_of(parent));
        self.merge_options(&other);
        let keys: Vec<usize> = other.keys.drain(..).map(|key| self.merge_key(key)).collect();
        self.warnings.append(&mut other.warnings);
        self.files.append(&mut other.files);
        self.backdrop.merge(std::mem::take(&mut other.backdrop));

        let mut moved = HashMap::from([(other.root, parent)]);
        for body in other.bodies() {
            for child in other.children(body).to_vec() {
                let mut old = other.entities.entity_mut(child);
                if let Some(mut keyed) = old.get_mut::<Keyed>() {
                    keyed.0.iter_mut().for_each(|(key, _)| *key = keys[*key]);
                }
                let on_body = old.contains::<Body>() || body != other.root || has_place(&old);
                let mut new = self.entities.spawn(ChildOf(if on_body { moved[&body] } else { self.root }));
                transfer(&mut old, &mut new);
                moved.insert(child, new.id());
            }
        }
        Ok(())
    }

    /// The body that carries an attached scene, and that scene's pose on it.
    fn mount(&self, placement: &Placement) -> Result<(Entity, Pose), Error> {
        let Some(name) = &placement.parent else {
            return Ok((self.root, placement.pose));
        };
        if let Some(body) = self.find::<Body>(name) {
            return Ok((body, placement.pose));
        }
        if let Some((entity, site)) = self.all::<Site>().find(|(site, _)| self.name_of(*site) == name) {
            return Ok((self.parent(entity), site.pose * placement.pose));
        }
        let known = self.bodies().into_iter().chain(self.all::<Site>().map(|(site, _)| site));
        Err(Origin::default().unknown("body or site", name, known.map(|entity| self.name_of(entity))))
    }

    /// Moves all that is given in the world's frame.
    fn move_by(&mut self, pose: &Pose) {
        for child in self.children(self.root).to_vec() {
            let free = self.parts::<Joint>(child).find(|(_, joint)| joint.kind == JointKind::Free);
            if let Some(mut keyed) =
                free.map(|free| free.0).and_then(|joint| self.entities.get_mut::<Keyed>(joint))
            {
                for (_, [position, velocity]) in &mut keyed.0 {
                    *position = pose_numbers(&(pose * pose_from(position))).to_vec();
                    let turned = pose.rotation * crate::model::Vector::from_column_slice(&velocity[..3]);
                    velocity[..3].copy_from_slice(turned.as_slice());
                }
            }
            let mut entity = self.entities.entity_mut(child);
            if let Some(mut body) = entity.get_mut::<Body>() {
                body.pose = pose * body.pose;
                for (_, values) in entity.get_mut::<Keyed>().iter_mut().flat_map(|keyed| &mut keyed.0) {
                    let moved = pose_numbers(&(pose * pose_from(&values.concat())));
                    *values = [moved[..3].to_vec(), moved[3..].to_vec()];
                }
            } else if let Some(mut geom) = entity.get_mut::<Geom>() {
                geom.pose = pose * geom.pose;
            } else if let Some(mut site) = entity.get_mut::<Site>() {
                site.pose = pose * site.pose;
            } else if let Some(mut camera) = entity.get_mut::<Camera>() {
                camera.view.pose = pose * camera.view.pose;
            } else if let Some(mut light) = entity.get_mut::<Light>() {
                light.lamp.position = pose.transform_point(&light.lamp.position.into()).coords;
                light.lamp.direction = pose.rotation * light.lamp.direction;
            } else if let Some(mut equality) = entity.get_mut::<Equality>() {
                move_anchors(&mut equality, pose);
            }
        }
    }

    /// Prefixes every name and reference. What refers to the world will refer to `world`.
    fn rename(&mut self, prefix: &str, world: &str) {
        let plain = |name: &mut String| {
            if !name.is_empty() {
                name.insert_str(0, prefix);
            }
        };
        let body = |name: &mut String| if name == "world" { world.clone_into(name) } else { plain(name) };
        let reference = |Reference(kind, name): &mut Reference| match kind {
            Kind::Body | Kind::Inertial | Kind::Subtree => body(name),
            _ => plain(name),
        };
        let entities = &mut self.entities;
        entities.query::<&mut Name>().iter_mut(entities).for_each(|mut name| plain(&mut name.0));
        for mut camera in entities.query::<&mut Camera>().iter_mut(entities) {
            camera.mode.target.iter_mut().for_each(body);
        }
        for mut light in entities.query::<&mut Light>().iter_mut(entities) {
            light.mode.target.iter_mut().for_each(body);
        }
        for mut tendon in entities.query::<&mut Tendon>().iter_mut(entities) {
            tendon.joints.iter_mut().for_each(|(joint, _)| plain(joint));
        }
        for mut equality in entities.query::<&mut Equality>().iter_mut(entities) {
            if equality.first.0 == Kind::Body {
                equality.second.get_or_insert_with(|| Reference(Kind::Body, "world".to_owned()));
            }
            reference(&mut equality.first);
            equality.second.iter_mut().for_each(reference);
        }
        for mut actuator in entities.query::<&mut Actuator>().iter_mut(entities) {
            reference(&mut actuator.target);
        }
        for mut sensor in entities.query::<&mut Sensor>().iter_mut(entities) {
            sensor.object.iter_mut().for_each(reference);
            sensor.other.iter_mut().for_each(reference);
        }
        entities
            .query::<&mut Pair>()
            .iter_mut(entities)
            .for_each(|mut pair| pair.geoms.iter_mut().for_each(plain));
        entities
            .query::<&mut Exclude>()
            .iter_mut(entities)
            .for_each(|mut pair| pair.0.iter_mut().for_each(body));
    }

    fn merge_key(&mut self, key: (String, f64)) -> usize {
        self.keys.iter().position(|(name, _)| !name.is_empty() && *name == key.0).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    fn merge_options(&mut self, other: &Scene) {
        let (mut theirs, default) = (other.options.clone(), Options::default());
        macro_rules! merge {
            ($($field:ident)*) => {$(
                let (ours, theirs) = (&mut self.options.$field, &other.options.$field);
                if *ours == default.$field {
                    ours.clone_from(theirs);
                } else if *theirs != default.$field && theirs != ours {
                    let (name, field) = (&other.name, stringify!($field));
                    self.warnings.push(format!("`{name}` sets the {field} to {theirs:?}, but the scene keeps {ours:?}"));
                }
            )*};
        }
        merge!(timestep gravity wind magnetic density viscosity impratio tolerance integrator cone);
        merge!(file_solver file_iterations);
        for ((_, ours), (_, theirs)) in self.options.flags.named().into_iter().zip(theirs.flags.named()) {
            *ours &= *theirs;
        }
    }
}

fn has_place(entity: &EntityWorldMut<'_>) -> bool {
    entity.contains::<Geom>()
        || entity.contains::<Site>()
        || entity.contains::<Camera>()
        || entity.contains::<Light>()
}

fn transfer(old: &mut EntityWorldMut<'_>, new: &mut EntityWorldMut<'_>) {
    macro_rules! transfer {
        ($($component:ident)*) => {$(
            if let Some(component) = old.get::<$component>() {
                new.insert(component.clone());
            }
        )*};
    }
    transfer!(Name Origin Keyed Appearance Body Joint Geom Site Camera Light);
    transfer!(Tendon Equality Actuator Sensor Pair Exclude);
}

/// Moves those of an equality's points and frames that are the world's.
fn move_anchors(equality: &mut Equality, pose: &Pose) {
    let is_world = |Reference(kind, name): &Reference| *kind == Kind::Body && name == "world";
    let (first, second) = (is_world(&equality.first), equality.second.as_ref().is_none_or(is_world));
    match &mut equality.tie {
        Tie::Connect(anchor) if first => *anchor = pose.transform_point(&(*anchor).into()).coords,
        Tie::Weld { relative, .. } if first => *relative = relative.map(|relative| pose * relative),
        Tie::Weld { anchor, relative, .. } if second => {
            *anchor = pose.transform_point(&(*anchor).into()).coords;
            relative.iter_mut().for_each(|relative| relative.rotation *= pose.rotation.inverse());
        }
        _ => {}
    }
}
