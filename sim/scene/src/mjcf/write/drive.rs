//! Contact pairs, tendons, equalities, actuators and sensors.

use super::Writer;
use super::names::keyword;
use super::tag::Tag;
use super::tree::surface;
use crate::mjcf::constraints::FRAME_KINDS;
use crate::model::{
    Activation, Actuator, Equality, EqualityKind, Frame, Pose, Rotation, Sensor, SensorKind, Shape, Site,
    Transmission, Vector, pose_numbers,
};
use crate::scene::Kind;
use crate::sensors::{MEASURES, Reads};

impl Writer<'_> {
    /// Adds `{noun}1`, and `{noun}2` if there is a second.
    fn between(&mut self, tag: Tag, kind: Kind, places: impl IntoIterator<Item = usize>) -> Tag {
        let named =
            |tag: Tag, (place, side)| tag.text(&format!("{}{side}", kind.noun()), self.refer(kind, place));
        places.into_iter().zip(1..).fold(tag, named)
    }

    pub(super) fn contacts(&mut self) -> Tag {
        let (model, mut tags) = (self.model, Vec::new());
        for pair in &model.pairs {
            let tag = surface(self.between(Tag::new("pair"), Kind::Geom, pair.geoms), &pair.surface);
            tags.push(
                tag.numbers("friction", &pair.surface.friction)
                    .numbers("solreffriction", pair.friction_solref.iter().flatten()),
            );
        }
        tags.extend(
            model.excludes.iter().map(|bodies| self.between(Tag::new("exclude"), Kind::Body, *bodies)),
        );
        Tag::new("contact").children(tags)
    }

    /// Each has a name, since what refers to it is written later.
    pub(super) fn tendons(&mut self) -> Tag {
        let tendons = self.model.tendons.iter().enumerate().map(|(number, tendon)| {
            Tag::new("fixed")
                .text("name", self.refer(Kind::Tendon, number))
                .limit(tendon.limit)
                .unless_zero("stiffness", tendon.stiffness)
                // To MuJoCo, −1 means a length that is not given.
                .numbers(
                    "springlength",
                    &tendon.spring_length.map(|end| if end == -1.0 { end.next_up() } else { end }),
                )
                .unless_zero("damping", tendon.damping)
                .unless_zero("frictionloss", tendon.friction_loss)
                .softness("friction", &tendon.friction_softness)
                .children(tendon.joints.iter().map(|(joint, weight)| {
                    Tag::new("joint").text("joint", self.refer(Kind::Joint, *joint)).number("coef", *weight)
                }))
        });
        Tag::new("tendon").children(tendons)
    }

    pub(super) fn equalities(&mut self) -> Tag {
        let poses = self.model.drawn_poses();
        Tag::new("equality")
            .children(self.model.equalities.iter().map(|equality| self.equality(equality, &poses)))
    }

    fn equality(&mut self, equality: &Equality, poses: &[Pose]) -> Tag {
        let start = |name| Tag::new(name).text("name", &equality.name);
        let tag = match equality.kind {
            EqualityKind::Connect { bodies, anchors } => {
                let [first, second] =
                    [0, 1].map(|side| poses[bodies[side]].transform_point(&anchors[side].into()));
                if (first - second).norm() < 1e-12 && bodies[0] != bodies[1] {
                    self.between(start("connect"), Kind::Body, bodies).numbers("anchor", &anchors[0])
                } else {
                    let sites = [0, 1].map(|side| self.site_at(bodies[side], anchors[side], None));
                    self.between(start("connect"), Kind::Site, sites)
                }
            }
            EqualityKind::Weld { bodies, anchors, frames, torque_scale } => {
                let tag = start("weld").number("torquescale", torque_scale);
                if frames[1] == Rotation::identity() && bodies[0] != bodies[1] {
                    let relative = pose_numbers(&Pose::from_parts(anchors[0].into(), frames[0]));
                    self.between(tag, Kind::Body, bodies)
                        .numbers("anchor", &anchors[1])
                        .numbers("relpose", &relative)
                } else {
                    let sites =
                        [0, 1].map(|side| self.site_at(bodies[side], anchors[side], Some(frames[side])));
                    self.between(tag, Kind::Site, sites)
                }
            }
            EqualityKind::Joint { follower, leader, polynomial }
            | EqualityKind::Tendon { follower, leader, polynomial } => {
                let kind = if matches!(equality.kind, EqualityKind::Joint { .. }) {
                    Kind::Joint
                } else {
                    Kind::Tendon
                };
                self.between(start(kind.noun()), kind, [follower].into_iter().chain(leader))
                    .numbers("polycoef", &polynomial)
            }
        };
        tag.softness("", &equality.softness).text("active", equality.active)
    }

    /// A site at a point of a body, which is added if there is none.
    fn site_at(&mut self, body: usize, point: Vector, rotation: Option<Rotation>) -> usize {
        let fits = |site: &Site| {
            site.body == body
                && site.pose.translation.vector == point
                && rotation.is_none_or(|turn| turn == site.pose.rotation)
        };
        self.sites.iter().position(fits).unwrap_or_else(|| {
            let pose = Pose::from_parts(point.into(), rotation.unwrap_or_default());
            self.sites.push(Site {
                name: String::new(),
                body,
                shape: Shape::Sphere,
                size: Vector::repeat(0.005),
                pose,
            });
            self.sites.len() - 1
        })
    }

    /// Each has a name, as tendons do.
    pub(super) fn actuators(&mut self) -> Tag {
        let actuators = self.model.actuators.iter().enumerate();
        Tag::new("actuator").children(actuators.map(|(number, actuator)| self.actuator(number, actuator)))
    }

    fn actuator(&mut self, number: usize, actuator: &Actuator) -> Tag {
        let (kind, place) = match actuator.transmission {
            Transmission::Joint(place) => (Kind::Joint, place),
            Transmission::Tendon(place) => (Kind::Tendon, place),
            Transmission::Site(place) => (Kind::Site, place),
        };
        let tag = Tag::new("general")
            .text("name", self.refer(Kind::Actuator, number))
            .text(kind.noun(), self.refer(kind, place))
            .unless("gear", &actuator.gear, &[1.0, 0.0, 0.0, 0.0, 0.0, 0.0])
            .text("gaintype", if actuator.gain[1..] == [0.0; 2] { "" } else { "affine" })
            .numbers("gainprm", &actuator.gain)
            .text("biastype", if actuator.bias == [0.0; 3] { "" } else { "affine" })
            .unless("biasprm", &actuator.bias, &[0.0; 3])
            .range("ctrlrange", actuator.control_range)
            .range("forcerange", actuator.force_range)
            .note(actuator.curve.is_some(), "Without the motor's curve, by which its force falls with speed");
        let Some(Activation { time_constant, exact, range, early }) = actuator.activation else {
            return tag;
        };
        let dynamics = time_constant.map_or("integrator", |_| if exact { "filterexact" } else { "filter" });
        tag.text("dyntype", dynamics)
            .numbers("dynprm", &time_constant)
            .range("actrange", range)
            .flag("actearly", early)
    }

    pub(super) fn sensors(&mut self) -> Tag {
        Tag::new("sensor").children(self.model.sensors.iter().map(|sensor| self.sensor(sensor)))
    }

    fn sensor(&mut self, sensor: &Sensor) -> Tag {
        let start =
            |name| Tag::new(name).text("name", &sensor.name).number("cutoff", sensor.cutoff.unwrap_or(0.0));
        let (place, frames) = operands(&sensor.kind);
        for measure in &MEASURES {
            match (measure.reads, frames, &sensor.kind) {
                (Reads::One(kind, make), ..) if make(place) == sensor.kind => {
                    return start(measure.name).text(kind.noun(), self.refer(kind, place));
                }
                (Reads::Frames(make), Some((frame, other)), _) if make(frame, other) == sensor.kind => {
                    let frames = [frame].into_iter().chain(other).zip(["obj", "ref"]);
                    return frames
                        .fold(start(measure.name), |tag, (frame, prefix)| self.frame(tag, prefix, frame));
                }
                (Reads::Time, _, SensorKind::Clock) => return start(measure.name),
                (Reads::Contacts, _, SensorKind::ContactForce { on, from }) => {
                    if let Some(tag) = self.contact_force(start(measure.name), on, from.as_deref()) {
                        return tag;
                    }
                }
                _ => {}
            }
        }
        start("user")
            .text("dim", sensor.kind.size())
            .note(true, "In place of a sensor that MJCF does not have")
    }

    fn frame(&mut self, tag: Tag, prefix: &str, frame: Frame) -> Tag {
        let (kind, place) = match frame {
            Frame::Body(place) => (Kind::Body, place),
            Frame::Inertial(place) => (Kind::Inertial, place),
            Frame::Geom(place) => (Kind::Geom, place),
            Frame::Site(place) => (Kind::Site, place),
        };
        let name = self.refer(if kind == Kind::Inertial { Kind::Body } else { kind }, place);
        tag.text(&format!("{prefix}type"), keyword(&FRAME_KINDS, &kind)).text(&format!("{prefix}name"), name)
    }

    /// Nothing, unless each side is a geom, a body, a subtree, or all that the other is not.
    fn contact_force(&mut self, mut tag: Tag, on: &[usize], from: Option<&[usize]>) -> Option<Tag> {
        let model = self.model;
        let is_rest = |geoms: &[usize], of: &[usize]| {
            geoms.len() + of.len() == model.geoms.len() && geoms.iter().all(|geom| !of.contains(geom))
        };
        let on = Some(on).filter(|on| !from.is_some_and(|from| is_rest(on, from)));
        for (geoms, side) in [(from, 1), (on, 2)] {
            let Some(geoms) = geoms else { continue };
            let first = model.geoms[*geoms.first()?].body;
            let (attribute, name) = if let [geom] = geoms {
                ("geom", self.refer(Kind::Geom, *geom))
            } else if model.geoms_of(first, false) == geoms {
                ("body", self.refer(Kind::Body, first))
            } else {
                let top = model.lineage(first).find(|body| model.geoms_of(*body, true) == geoms)?;
                ("subtree", self.refer(Kind::Body, top))
            };
            tag = tag.text(&format!("{attribute}{side}"), name);
        }
        Some(tag.text("data", "force").text("reduce", "netforce"))
    }
}

/// The place or the frames that a sensor refers to.
fn operands(kind: &SensorKind) -> (usize, Option<(Frame, Option<Frame>)>) {
    use SensorKind as S;
    match *kind {
        S::Touch(place)
        | S::Accelerometer(place)
        | S::Velocimeter(place)
        | S::Gyro(place)
        | S::Force(place)
        | S::Torque(place)
        | S::Magnetometer(place)
        | S::JointPosition(place)
        | S::JointVelocity(place)
        | S::JointActuatorForce(place)
        | S::BallQuaternion(place)
        | S::BallAngularVelocity(place)
        | S::TendonPosition(place)
        | S::TendonVelocity(place)
        | S::ActuatorPosition(place)
        | S::ActuatorVelocity(place)
        | S::ActuatorForce(place)
        | S::SubtreeCenter(place)
        | S::SubtreeVelocity(place)
        | S::SubtreeAngularMomentum(place) => (place, None),
        S::FramePosition(frame, other)
        | S::FrameQuaternion(frame, other)
        | S::FrameAxis(_, frame, other)
        | S::FrameVelocity(frame, other)
        | S::FrameAngularVelocity(frame, other) => (0, Some((frame, other))),
        S::FrameAcceleration(frame) | S::FrameAngularAcceleration(frame) => (0, Some((frame, None))),
        S::ContactForce { .. } | S::Clock => (0, None),
    }
}
