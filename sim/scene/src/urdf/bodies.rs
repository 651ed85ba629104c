//! Makes one body of each set of links that fixed joints hold together.

use super::joints::{Joint, Type};
use super::links::{Link, possible};
use super::shapes::Part;
use super::tree::{Tree, WORLD};
use crate::model::{Inertial, Pose};
use crate::scene::{self, Appearance, Body, Entity, Geom, Mass, Site};
use crate::{Base, Error, Import, Scene};

/// The groups in which shapes are shown, and hidden.
const SHOWN: i32 = 2;
const HIDDEN: i32 = 3;

/// A body of the robot.
pub(super) struct Member {
    pub(super) entity: Entity,
    /// The place of the body that a joint holds it to, unless that is the world or it floats.
    pub(super) parent: Option<usize>,
    /// In the world, as drawn.
    pub(super) pose: Pose,
    pub(super) moves: bool,
    /// Whether it is a free root, whose height the file does not give.
    pub(super) is_loose: bool,
    /// The inertia of each of its links, in its frame.
    masses: Vec<Inertial>,
}

/// Adds the bodies with their joints and shapes. Parents come before their children.
pub(super) fn build(tree: &Tree, scene: &mut Scene, import: &Import) -> Result<Vec<Member>, Error> {
    let mut builder = Builder { scene, members: Vec::new(), base: import.base };
    // The body that each link is part of, unless it is the world, and its frame there.
    let mut frames = vec![(builder.root(tree), Pose::identity())];
    for (link, (parent, joint)) in tree.links[1..].iter().zip(&tree.joints) {
        let (parent, pose) = (frames[*parent].0, frames[*parent].1 * joint.drawn());
        frames.push(match parent {
            Some(_) if joint.kind == Type::Fixed => (parent, pose),
            _ => (Some(builder.child(link, joint, parent, pose)), Pose::identity()),
        });
    }
    for (link, (member, frame)) in tree.links.iter().zip(&frames) {
        builder.furnish(link, *member, frame);
    }
    let sum =
        |masses: &[Inertial]| if masses.is_empty() { Inertial::default() } else { Inertial::sum(masses) };
    let inertials: Vec<Inertial> = builder.members.iter().map(|member| sum(&member.masses)).collect();
    for (link, (member, _)) in tree.links.iter().zip(frames) {
        member.map_or(Ok(()), |member| link.check(&inertials[member], builder.scene, import))?;
    }
    for (place, inertial) in inertials.into_iter().enumerate() {
        builder.weigh(place, inertial, import)?;
    }
    Ok(builder.members)
}

struct Builder<'a> {
    scene: &'a mut Scene,
    members: Vec<Member>,
    base: Option<Base>,
}

impl Builder<'_> {
    fn root(&mut self, tree: &Tree) -> Option<usize> {
        // A bare frame from which all else floats is the world by another name.
        let link = &tree.links[0];
        let mut joints = tree.joints.iter().filter(|(parent, _)| *parent == 0).peekable();
        let is_bare = link.inertial.is_none() && link.collisions.is_empty() && joints.peek().is_some();
        if link.name == WORLD || (is_bare && joints.all(|(_, joint)| joint.kind == Type::Floating)) {
            return None;
        }
        let is_free = self.base != Some(Base::Fixed);
        let place = self.body(link, None, Pose::identity(), is_free);
        if is_free {
            self.members[place].is_loose = true;
            self.free(place, link, tree.joints.iter().any(|(_, joint)| joint.name == link.name));
        }
        Some(place)
    }

    /// `pose` is in the frame of the parent's body.
    fn child(&mut self, link: &Link, joint: &Joint, parent: Option<usize>, pose: Pose) -> usize {
        let carrier = parent.map(|parent| &self.members[parent]);
        let (parent, pose) = match carrier {
            Some(carrier) if joint.kind == Type::Floating && !carrier.moves => (None, carrier.pose * pose),
            _ => (parent, pose),
        };
        match (carrier.is_none(), joint.kind, self.base) {
            (true, Type::Fixed, Some(Base::Free)) => {
                let place = self.body(link, None, pose, true);
                self.scene.add(
                    self.members[place].entity,
                    &joint.name,
                    (scene::Joint::free(), joint.origin.clone()),
                );
                place
            }
            (true, Type::Fixed, _) | (true, Type::Floating, Some(Base::Fixed)) => {
                self.body(link, None, pose, false)
            }
            _ => {
                let place = self.body(link, parent, pose, true);
                joint.add(self.members[place].entity, self.scene);
                self.members[place].parent = parent.filter(|_| joint.kind != Type::Floating);
                place
            }
        }
    }

    fn body(&mut self, link: &Link, parent: Option<usize>, pose: Pose, moves: bool) -> usize {
        let carrier = parent.map(|parent| &self.members[parent]);
        let (carrier, frame) =
            carrier.map_or((self.scene.root(), Pose::identity()), |it| (it.entity, it.pose));
        let entity =
            self.scene.add(carrier, &link.name, (Body { pose, ..Body::default() }, link.origin.clone()));
        self.members.push(Member {
            entity,
            parent,
            pose: frame * pose,
            moves,
            is_loose: false,
            masses: Vec::new(),
        });
        self.members.len() - 1
    }

    /// The joint is named for the link, unless that name is taken.
    fn free(&mut self, place: usize, link: &Link, is_taken: bool) {
        let name = if is_taken { format!("{}/free", link.name) } else { link.name.clone() };
        self.scene.add(self.members[place].entity, &name, (scene::Joint::free(), link.origin.clone()));
    }

    /// Puts a link's frame, shapes and mass on its body.
    fn furnish(&mut self, link: &Link, member: Option<usize>, frame: &Pose) {
        let body = member.map_or(self.scene.root(), |member| self.members[member].entity);
        if let Some((member, inertial)) = member.zip(link.inertial) {
            self.members[member].masses.push(Inertial { pose: frame * inertial.pose, ..possible(&inertial) });
        }
        let hidden = Appearance { group: HIDDEN, ..Appearance::default() };
        if link.name != WORLD {
            self.scene.add(body, &link.name, (Site::at(*frame), hidden, link.origin.clone()));
        }
        let mut add = |name: &str, part: &Part, geom: Geom, group: i32| {
            let geom = Geom { pose: frame * part.pose, mass: Mass::Total(0.0), ..geom };
            let appearance = Appearance { group, ..part.look.clone() };
            self.scene.add(body, name, (geom, appearance, part.origin.clone()));
        };
        for (number, part) in link.collisions.iter().enumerate() {
            let name =
                if link.collisions.len() > 1 { format!("{}/{number}", link.name) } else { link.name.clone() };
            add(
                &name,
                part,
                Geom::new(part.form.clone()),
                if link.visuals.is_empty() { SHOWN } else { HIDDEN },
            );
        }
        for part in &link.visuals {
            add("", part, Geom::visual(part.form.clone()), SHOWN);
        }
    }

    fn weigh(&mut self, place: usize, inertial: Inertial, import: &Import) -> Result<(), Error> {
        let Member { entity, masses, moves, is_loose, .. } = &self.members[place];
        let origin = self.scene.origin(*entity);
        if *moves && masses.is_empty() {
            let remedy = match import.density {
                None => "set a `density`, which gives inertia from the collision shapes",
                Some(_) => "a <collision> with a volume for the `density` to fill",
            };
            let or_fix = if *is_loose { "; or make the base fixed" } else { "" };
            let error =
                origin.error("it moves, but neither it nor a link fixed to it has any mass or inertia");
            return Err(error.help(format!("give it an <inertial>, or {remedy}{or_fix}")));
        }
        if *moves && inertial.moments.min() <= 1e-12 * inertial.moments.max() {
            let error = origin.error("it moves, but has no inertia about one of its axes");
            return Err(error.help("give its <inertia> positive moments, or zeros and a `density`, to take them from its collision shapes"));
        }
        if let Some(mut body) = self.scene.entities.get_mut::<Body>(*entity) {
            body.inertial = Some(inertial);
        }
        Ok(())
    }
}
