//! Contact pairs, tendons, equalities and sensors.

use super::Compiler;
use crate::Error;
use crate::model::{
    Equality, EqualityKind, Frame, JointKind, Pair, Pose, Rotation, Sensor, SensorKind, Tendon, Vector,
};
use crate::scene::{self, Entity, Exclude, Kind, Reference, Tie};
use crate::sensors::{MEASURES, Reads};

impl Compiler<'_> {
    /// Pairs and excludes, each in the order of its bodies.
    pub(super) fn pairs(&mut self) -> Result<(), Error> {
        for (entity, pair) in self.scene.all::<scene::Pair>() {
            self.check_surface(entity, &pair.surface)?;
            let [first, second] = pair.geoms.each_ref().map(|name| self.find_all(Kind::Geom, name, entity));
            let (first, second) = (first?, second?);
            self.require(entity, first != second, || "a geom cannot collide with itself")?;
            for mut geoms in first.flat_map(|first| second.clone().map(move |second| [first, second])) {
                geoms.sort_by_key(|geom| self.model.geoms[*geom].body);
                self.model.pairs.push(Pair {
                    geoms,
                    surface: pair.surface,
                    friction_solref: pair.friction_solref,
                });
            }
        }
        self.model.pairs.sort_by_key(|pair| pair.geoms.map(|geom| self.model.geoms[geom].body));
        for (entity, Exclude(names)) in self.scene.all() {
            let [first, second] = names.each_ref().map(|name| self.find_all(Kind::Body, name, entity));
            let (first, second) = (first?.start, second?.start);
            self.model.excludes.push([first.min(second), first.max(second)]);
        }
        self.model.excludes.sort_unstable();
        Ok(())
    }

    pub(super) fn tendons(&mut self) -> Result<(), Error> {
        for (number, (entity, tendon)) in self.scene.all::<scene::Tendon>().enumerate() {
            self.require(entity, !tendon.joints.is_empty(), || "it has no joint")?;
            self.check_limit(entity, tendon.limit)?;
            self.check_finite(entity, "spring and damping", &[tendon.stiffness, tendon.damping])?;
            self.check_not_negative(entity, "dry friction", &[tendon.friction_loss])?;
            self.check_softness(entity, &tendon.friction_softness)?;
            let joints = tendon
                .joints
                .iter()
                .map(|(name, weight)| Ok((self.find_scalar_joint(name, entity)?, *weight)));
            let joints: Vec<(usize, f64)> = joints.collect::<Result<_, Error>>()?;
            let rest = joints
                .iter()
                .map(|(joint, weight)| self.model.joints[*joint].spring_reference * weight)
                .sum();
            let name = self.place(Kind::Tendon, entity, number..number + 1)?;
            self.model.tendons.push(Tendon {
                name,
                joints,
                limit: tendon.limit,
                stiffness: tendon.stiffness,
                spring_length: tendon.spring_length.unwrap_or([rest; 2]),
                damping: tendon.damping,
                friction_loss: tendon.friction_loss,
                friction_softness: tendon.friction_softness,
            });
        }
        Ok(())
    }

    pub(super) fn equalities(&mut self) -> Result<(), Error> {
        let poses = self.model.drawn_poses();
        for (entity, equality) in self.scene.all::<scene::Equality>() {
            self.check_softness(entity, &equality.softness)?;
            let (first, second) = (&equality.first, equality.second.as_ref());
            let is_alike = second.map_or(first.0 != Kind::Site, |second| second.0 == first.0);
            self.require(entity, is_alike, || "it must join two things of one kind")?;
            let find = |named: &Reference| match named.0 {
                Kind::Joint => self.find_scalar_joint(&named.1, entity),
                _ => self.find(named, entity),
            };
            let (follower, leader) = (find(first)?, second.map(find).transpose()?);
            let places = [follower, leader.unwrap_or(0)];
            let is_twice =
                if first.0 == Kind::Body { places[0] == places[1] } else { leader == Some(follower) };
            self.require(entity, !is_twice, || format!("it joins `{}` to itself", first.1))?;
            let kind = match (&equality.tie, first.0) {
                (&Tie::Polynomial(polynomial), Kind::Joint) => {
                    EqualityKind::Joint { follower, leader, polynomial }
                }
                (&Tie::Polynomial(polynomial), Kind::Tendon) => {
                    EqualityKind::Tendon { follower, leader, polynomial }
                }
                (tie @ (Tie::Connect(_) | Tie::Weld { .. }), Kind::Site) => {
                    let sites = places.map(|site| &self.model.sites[site]);
                    held(tie, sites.map(|site| site.body), sites.map(|site| site.pose))
                }
                (tie @ Tie::Connect(anchor), Kind::Body) => {
                    let own = at(anchor);
                    held(tie, places, [own, poses[places[1]].inv_mul(&poses[places[0]]) * own])
                }
                (tie @ Tie::Weld { anchor, relative, .. }, Kind::Body) => {
                    let drawn = poses[places[0]].inv_mul(&poses[places[1]]) * at(anchor);
                    held(tie, places, [relative.unwrap_or(drawn), at(anchor)])
                }
                _ => {
                    return self.require(entity, false, || {
                        format!("it cannot hold a {} in this way", first.0.noun())
                    });
                }
            };
            let name = self.scene.name_of(entity).to_owned();
            self.model.equalities.push(Equality {
                name,
                kind,
                softness: equality.softness,
                active: equality.active,
            });
        }
        Ok(())
    }

    pub(super) fn sensors(&mut self) -> Result<(), Error> {
        let mut names = std::collections::HashSet::new();
        for (entity, sensor) in self.scene.all::<scene::Sensor>() {
            let name = self.scene.name_of(entity);
            self.require(entity, name.is_empty() || names.insert(name), || {
                format!("another sensor is named `{name}`")
            })?;
            let kind = self.sensor(entity, sensor)?;
            let is_unit = matches!(kind, SensorKind::FrameAxis(..)) || kind.size() == 4;
            self.require(
                entity,
                !is_unit || sensor.cutoff.is_none(),
                || "an axis or a quaternion cannot have a cutoff",
            )?;
            self.model.sensors.push(Sensor { name: name.to_owned(), kind, cutoff: sensor.cutoff });
        }
        Ok(())
    }

    fn sensor(&self, entity: Entity, sensor: &scene::Sensor) -> Result<SensorKind, Error> {
        let origin = || self.scene.origin(entity);
        let measure = MEASURES.iter().find(|measure| measure.name == sensor.measure);
        let known = MEASURES.iter().map(|measure| measure.name);
        match (
            measure.ok_or_else(|| origin().unknown("sensor", &sensor.measure, known))?.reads,
            &sensor.object,
        ) {
            (Reads::Time, _) => Ok(SensorKind::Clock),
            (Reads::Contacts, _) => self.contact_force(entity, sensor),
            (Reads::Frames(make), Some(object)) => {
                let other = sensor.other.as_ref().map(|other| self.frame(other, entity)).transpose()?;
                Ok(make(self.frame(object, entity)?, other))
            }
            (Reads::One(kind, make), Some(object)) if kind == object.0 => {
                let place = self.find(object, entity)?;
                if sensor.measure.starts_with("ball") {
                    let is_ball = self.model.joints[place].kind == JointKind::Ball;
                    self.require(entity, is_ball, || format!("`{}` must be a ball joint", object.1))?;
                } else if kind == Kind::Joint {
                    self.find_scalar_joint(&object.1, entity)?;
                }
                Ok(make(place))
            }
            _ => Err(origin().error(format!("it does not name what `{}` is measured on", sensor.measure))),
        }
    }

    fn frame(&self, named: &Reference, by: Entity) -> Result<Frame, Error> {
        let place = self.find(named, by)?;
        match named.0 {
            Kind::Body => Ok(Frame::Body(place)),
            Kind::Inertial => Ok(Frame::Inertial(place)),
            Kind::Geom => Ok(Frame::Geom(place)),
            Kind::Site => Ok(Frame::Site(place)),
            kind => Err(self.scene.origin(by).error(format!("a {} has no frame", kind.noun()))),
        }
    }

    fn contact_force(&self, entity: Entity, sensor: &scene::Sensor) -> Result<SensorKind, Error> {
        let model = &self.model;
        let geoms = |Reference(kind, name): &Reference| {
            let places = self.find_all(*kind, name, entity)?;
            Ok(if *kind == Kind::Geom {
                places.collect()
            } else {
                model.geoms_of(places.start, *kind == Kind::Subtree)
            })
        };
        let [on, from]: [Result<Option<Vec<usize>>, Error>; 2] =
            [&sensor.object, &sensor.other].map(|side| side.as_ref().map(geoms).transpose());
        let (on, from) = (on?, from?);
        let is_other = |geom: &usize| from.as_ref().is_none_or(|from| from.binary_search(geom).is_err());
        self.require(entity, on.is_some() || from.is_some(), || "it must name a geom, a body or a subtree")?;
        let on: Vec<usize> = on.unwrap_or_else(|| (0..model.geoms.len()).filter(is_other).collect());
        self.require(
            entity,
            on.iter().all(is_other),
            || "its two sides share a geom, so the force has no direction",
        )?;
        Ok(SensorKind::ContactForce { on, from })
    }
}

fn at(point: &Vector) -> Pose {
    Pose::from_parts((*point).into(), Rotation::identity())
}

/// Holds together a frame of each of two bodies.
fn held(tie: &Tie, bodies: [usize; 2], frames: [Pose; 2]) -> EqualityKind {
    let anchors = frames.map(|frame| frame.translation.vector);
    match *tie {
        Tie::Weld { torque_scale, .. } => {
            EqualityKind::Weld { bodies, anchors, frames: frames.map(|frame| frame.rotation), torque_scale }
        }
        _ => EqualityKind::Connect { bodies, anchors },
    }
}
