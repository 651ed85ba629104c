//! The quantities of the parts of an articulated scene, such as `body.hand.position` and
//! `joint["*_knee"].velocity`. They are made when an expression names them.

use std::sync::Arc;

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Real, Trace, Vec3};
use rollcage_sim::articulated::Articulated;
use rollcage_sim::rigid::{Physics, Snapshot};
use rollcage_sim::scene::model::{Frame, JointKind};
use rollcage_sim::{Names, link_of, links, wholes};

use crate::expression::split_name;
use crate::{Quantity, Scope};

/// A quantity's name, unit, frame and meaning.
pub(super) type Entry = (&'static str, &'static str, Option<&'static str>, &'static str);

#[rustfmt::skip]
pub(super) const OF_FRAME: [Entry; 8] = [
    ("position", "m", Some("world"), "The origin of its frame."),
    ("orientation", "1", None, "From its frame to the world: w, x, y, z."),
    ("rotation", "1", None, "The same as a matrix, row by row."),
    ("velocity", "m/s", Some("world"), "Of the origin of its frame."),
    ("body_velocity", "m/s", Some("body"), "The same in its own frame."),
    ("angular_velocity", "rad/s", Some("body"), "In its own frame."),
    ("world_angular_velocity", "rad/s", Some("world"), "The same in the world frame."),
    ("down", "1", Some("body"), "The world's −z axis, in its own frame."),
];

#[rustfmt::skip]
pub(super) const OF_MASS: [Entry; 2] = [
    ("com_position", "m", Some("world"), "Its own centre of mass."),
    ("com_velocity", "m/s", Some("world"), "Of its own centre of mass."),
];

#[rustfmt::skip]
pub(super) const OF_CONTACT: [Entry; 2] = [
    ("contact_force", "N", Some("world"), "The net contact force on it in the last physics step."),
    ("contact_norm", "N", None, "The size of that force."),
];

const CHOICE: Entry = ("choice", "1", None, "Which of its `files` it has in this episode, counted from 0.");

#[rustfmt::skip]
pub(super) const OF_JOINT: [Entry; 7] = [
    ("position", "rad", None, "In m for a slide."),
    ("velocity", "rad/s", None, "In m/s for a slide."),
    ("torque", "N·m", None, "What the actuators applied in the last physics step; in N for a slide."),
    ("acceleration", "rad/s²", None, "In the last physics step."),
    ("default_position", "rad", None, "The position about which episodes begin."),
    ("lower_limit", "rad", None, "The least position, or −10⁹."),
    ("upper_limit", "rad", None, "The greatest position, or 10⁹."),
];

const FORCE: Entry =
    ("force", "N", Some("world"), "The net contact force on the first from the second, or from anything.");

const NO_LIMIT: f64 = 1e9;

pub(super) type Numbers = Vec<Real<Trace>>;

#[derive(Clone)]
pub(crate) struct Parts(pub(super) Arc<Articulated>);

impl Parts {
    /// The words with which the names of parts begin.
    pub(crate) const KINDS: [&str; 6] = ["body", "site", "geom", "joint", "contact", "sensor"];

    /// What can be asked of a kind of part.
    pub(crate) fn entries(kind: &str) -> Vec<Entry> {
        match kind {
            "body" => [&OF_FRAME[..], &OF_MASS, &OF_CONTACT, &[CHOICE]].concat(),
            "site" => OF_FRAME.to_vec(),
            "geom" => [&OF_FRAME[..], &OF_CONTACT].concat(),
            "joint" => OF_JOINT.to_vec(),
            "contact" => vec![FORCE],
            _ => Vec::new(),
        }
    }

    pub(crate) fn physics(&self) -> &Physics {
        &self.0.physics
    }

    /// The quantity of this name, or `None` if the name is not of that form or goes on to pick components.
    pub(crate) fn find(&self, name: &str) -> Result<Option<Quantity>, Invalid> {
        let ((kind, patterns, rest), model) = (split_name(name), &self.0.scene.model);
        if !Self::KINDS.contains(&kind) || patterns.is_empty() {
            return Ok(None);
        }
        if patterns.len() > if kind == "contact" { 2 } else { 1 } {
            return Err(Invalid::new("", format!("`{kind}` does not take {} names", patterns.len())));
        }
        let links = if kind == "body" { links(model) } else { Vec::new() };
        let geoms = if kind == "geom" { wholes(model) } else { Vec::new() };
        let names = match kind {
            "body" => Names::new("body", links.iter().map(|link| link.0).enumerate()),
            "site" => Names::sites(model),
            "geom" => Names::new("geom", geoms.iter().map(|geom| geom.0).enumerate()),
            "joint" => {
                Names::joints(model).only("hinge or slide", |joint| model.joints[joint].kind.dofs() == 1)
            }
            "contact" => Names::surfaces(model),
            _ => Names::sensors(model),
        };
        let found = names.matching(patterns[0])?;
        if kind == "sensor" {
            return Ok(rest.is_empty().then(|| self.sensors(&found)));
        }

        let entries = Self::entries(kind);
        let Some(entry) = entries.iter().find(|entry| rest.first() == Some(&entry.0)) else {
            let known = entries.iter().map(|entry| entry.0);
            return Err(match rest.first() {
                Some(word) => Invalid::unknown("", &format!("quantity of a {kind}"), word, known),
                None => Invalid::new("", format!("say what is wanted of `{name}`"))
                    .help(format!("add one of .{}", known.collect::<Vec<_>>().join(", ."))),
            });
        };
        if rest.len() > 1 {
            return Ok(None);
        }

        Ok(Some(match kind {
            "body" => self.bodies(entry, &found.iter().map(|at| links[*at]).collect::<Vec<_>>())?,
            "joint" => self.joints(entry, found),
            "contact" => self.contacts(
                entry,
                vec![found],
                patterns.get(1).map(|other| names.matching(other)).transpose()?,
            )?,
            "geom" if OF_CONTACT.contains(entry) => {
                self.contacts(entry, found.iter().map(|at| geoms[*at].2.clone()).collect(), None)?
            }
            "geom" => self.frames(entry, found.iter().map(|at| geoms[*at].1).collect()),
            _ => self.frames(entry, found.into_iter().map(Frame::Site).collect()),
        }))
    }

    /// A quantity of bodies, or of the links that were merged into them.
    fn bodies(&self, entry: &Entry, links: &[(&str, Frame)]) -> Result<Quantity, Invalid> {
        let model = &self.0.scene.model;
        if OF_FRAME.contains(entry) {
            return Ok(self.frames(entry, links.iter().map(|link| link.1).collect()));
        }
        let body = |frame: Frame| match frame {
            Frame::Site(site) => model.sites[site].body,
            Frame::Geom(geom) => model.geoms[geom].body,
            Frame::Body(body) | Frame::Inertial(body) => body,
        };
        if OF_CONTACT.contains(entry) {
            let geoms = |(name, frame): &(&str, Frame)| {
                (0..model.geoms.len())
                    .filter(|geom| model.geoms[*geom].body == body(*frame) && link_of(model, *geom) == *name)
                    .collect()
            };
            return self.contacts(entry, links.iter().map(geoms).collect(), None);
        }
        if let Some((name, frame)) = links.iter().find(|link| matches!(link.1, Frame::Site(_))) {
            let whole = &model.bodies[body(*frame)].name;
            return Err(Invalid::new(
                "",
                format!("`{name}` is merged into `{whole}`, and has no `{}` of its own", entry.0),
            ));
        }
        let bodies: Vec<usize> = links.iter().map(|link| body(link.1)).collect();
        if *entry == CHOICE {
            self.choices(&bodies)
        } else {
            Ok(self.frames(entry, bodies.into_iter().map(Frame::Inertial).collect()))
        }
    }

    /// A quantity that only a simulator knows.
    pub(super) fn quantity(
        &self,
        entry: &Entry,
        compute: impl Fn(&Self, &Scope<'_>) -> Numbers + Send + Sync + 'static,
    ) -> Quantity {
        let parts = self.clone();
        let quantity =
            Quantity::in_scope(entry.3, entry.1, move |scope| compute(&parts, scope).into_iter().collect());
        Quantity { frame: entry.2, ..quantity.privileged() }
    }

    pub(super) fn frames(&self, entry: &Entry, frames: Vec<Frame>) -> Quantity {
        let what = entry.0;
        self.quantity(entry, move |_, scope| {
            frames.iter().flat_map(|frame| of_frame(scope.snapshot(), what, *frame)).collect()
        })
    }

    pub(super) fn joints(&self, entry: &Entry, joints: Vec<usize>) -> Quantity {
        let (what, model) = (entry.0, &self.0.scene.model);
        let slides = joints.iter().filter(|joint| model.joints[**joint].kind == JointKind::Slide).count();
        let units = match entry.1 {
            "rad" => ["rad", "rad or m", "m"],
            "rad/s" => ["rad/s", "rad/s or m/s", "m/s"],
            "rad/s²" => ["rad/s²", "rad/s² or m/s²", "m/s²"],
            _ => ["N·m", "N·m or N", "N"],
        };
        let unit = units[usize::from(slides > 0) + usize::from(slides > 0 && slides == joints.len())];
        let quantity = self.quantity(entry, move |Self(robot), scope| {
            let (k, state) = (scope.context(), robot.physics.state());
            let joints = joints.iter().map(|joint| &robot.scene.model.joints[*joint]);
            let values = joints.map(|joint| match what {
                "position" => k.get(state.qpos, joint.qpos),
                "velocity" => k.get(state.qvel, joint.dof),
                "torque" => k.get(state.joint_force, joint.dof),
                "acceleration" => k.get(state.acceleration, joint.dof),
                "default_position" => robot.default_pose().qpos[joint.qpos].into(),
                "lower_limit" => joint.limit.map_or(-NO_LIMIT, |limit| limit.range[0]).into(),
                _ => joint.limit.map_or(NO_LIMIT, |limit| limit.range[1]).into(),
            });
            values.collect()
        });
        Quantity { unit, privileged: what == "acceleration", ..quantity }
    }

    fn choices(&self, bodies: &[usize]) -> Result<Quantity, Invalid> {
        let model = &self.0.scene.model;
        let field = |body: &usize| {
            let at = model.choices.iter().position(|choice| choice.body == *body);
            let none = || {
                Invalid::new("", format!("`{}` has the same shape in every world", model.bodies[*body].name))
            };
            at.map(|at| self.physics().state().choices[at]).ok_or_else(none)
        };
        let fields = bodies.iter().map(field).collect::<Result<Vec<_>, _>>()?;
        Ok(self.quantity(&CHOICE, move |_, scope| {
            fields.iter().map(|field| scope.context().get(*field, 0).to_real()).collect()
        }))
    }
}

fn of_frame(snapshot: &Snapshot<'_>, what: &str, frame: Frame) -> Numbers {
    let in_own = |vector: Vec3<Trace>| snapshot.frame(frame).rotation.transpose() * vector;
    let vector = match what {
        "orientation" => return snapshot.orientation(frame).to_array().to_vec(),
        "rotation" => {
            return snapshot.frame(frame).rotation.rows.into_iter().flat_map(Vec3::to_array).collect();
        }
        "position" | "com_position" => snapshot.frame(frame).position,
        "velocity" | "com_velocity" => snapshot.velocity(frame),
        "body_velocity" => in_own(snapshot.velocity(frame)),
        "angular_velocity" | "gyro" => in_own(snapshot.angular_velocity(frame)),
        "world_angular_velocity" => snapshot.angular_velocity(frame),
        _ => in_own(Vec3::new(0.0, 0.0, -1.0)),
    };
    vector.to_array().to_vec()
}
