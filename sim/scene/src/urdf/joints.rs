//! Joints, as the file has them and as the scene's joints, motors and equalities.

use super::{child, placement};
use crate::model::{JointKind, Limit, MotorCurve, Pose, Rotation, Softness, Vector};
use crate::scene::{self, Actuator, Entity, Equality, Kind, Reference, Tie};
use crate::xml::Element;
use crate::{Error, Import, Origin, Scene};

/// Of limits and couplings. Under MuJoCo's default, a light finger at its full effort would give way by
/// centimetres. The time constant is raised to two steps if that is longer.
const FIRM: Softness = Softness { solref: [0.004, 1.0], solimp: [0.99, 0.999, 0.0001, 0.5, 2.0] };
/// A motor's stall force over its effort. It gives its full effort up to nine tenths of its top speed.
const STALL: f64 = 10.0;
/// The motor of a joint that states no limits. Without a top speed, any torque on a light wheel soon
/// turns it further in a step than a step can follow.
const UNRATED: MotorCurve = MotorCurve { stall: 1e5, no_load_speed: 100.0 };

const TYPES: [(&str, Type); 7] = [
    ("revolute", Type::Revolute),
    ("continuous", Type::Continuous),
    ("prismatic", Type::Prismatic),
    ("fixed", Type::Fixed),
    ("floating", Type::Floating),
    ("planar", Type::Planar),
    ("spherical", Type::Spherical),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Revolute,
    Continuous,
    Prismatic,
    Fixed,
    Floating,
    Planar,
    Spherical,
}

impl Type {
    /// Whether its position is one number.
    pub(super) fn is_scalar(self) -> bool {
        matches!(self, Self::Revolute | Self::Continuous | Self::Prismatic)
    }
}

/// A joint's position is `multiplier × leader + offset`.
#[derive(Clone)]
pub(super) struct Mimic {
    pub(super) leader: String,
    pub(super) multiplier: f64,
    pub(super) offset: f64,
    pub(super) origin: Origin,
}

pub(super) struct Joint {
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) kind: Type,
    /// The child's frame in the parent's, at position zero.
    pose: Pose,
    /// A unit vector.
    axis: Vector,
    pub(super) range: Option<[f64; 2]>,
    /// The position in which it is drawn.
    pub(super) rest: f64,
    effort: Option<f64>,
    velocity: Option<f64>,
    damping: f64,
    friction: f64,
    pub(super) mimic: Option<Mimic>,
}

impl Joint {
    pub(super) fn read(element: &Element, scene: &mut Scene, import: &Import) -> Result<Self, Error> {
        let (origin, word) = (element.origin.clone(), element.required("type")?);
        let kind = TYPES.iter().find(|(name, _)| *name == word).map(|(_, kind)| *kind);
        let kind = kind.ok_or_else(|| origin.unknown("joint type", word, TYPES.map(|(name, _)| name)))?;
        let setting = |tag| element.all(tag).next().filter(|_| kind != Type::Fixed);
        let number = |tag, name| setting(tag).map_or(Ok(None), |setting| setting.number(name));

        let mut axis = Vector::x();
        if let Some(stated) = setting("axis").filter(|_| kind.is_scalar() || kind == Type::Planar) {
            let direction = stated.numbers("xyz")?.map_or(axis, Vector::from).try_normalize(1e-10);
            axis = direction
                .ok_or_else(|| stated.origin.error("the axis is zero").help("give it a direction"))?;
        }

        let mut range = None;
        if matches!(kind, Type::Revolute | Type::Prismatic) {
            let help = "give it `lower` and `upper`, or make a joint that turns without end `continuous`";
            let limit = child(element, "limit").map_err(|error| error.help(help))?;
            let [lower, upper] =
                [limit.number("lower")?.unwrap_or(0.0), limit.number("upper")?.unwrap_or(0.0)];
            if lower > upper {
                return Err(limit
                    .origin
                    .error(format!("`lower` is {lower}, above `upper` at {upper}"))
                    .help(help));
            }
            if lower == upper && setting("mimic").is_none() {
                scene.warn(&origin, format!("its limits lock it at {lower}; to free it, {help}"));
            }
            range = Some([lower, upper]);
        }

        let mimic = match setting("mimic") {
            Some(mimic) => Some(Mimic {
                leader: mimic.required("joint")?.to_owned(),
                multiplier: mimic.number("multiplier")?.unwrap_or(1.0),
                offset: mimic.number("offset")?.unwrap_or(0.0),
                origin: mimic.origin.clone(),
            }),
            None => None,
        };

        // Exporters write 0 or −1 for a bound that they do not know.
        let bound = |name| Ok::<_, Error>(number("limit", name)?.filter(|bound| *bound > 0.0));
        let (effort, velocity) = (bound("effort")?, bound("velocity")?);
        let is_driven = (kind.is_scalar() || kind == Type::Planar) && mimic.is_none();
        if is_driven && effort.is_none() && velocity.is_some() {
            let help =
                "give it a positive `effort`, or waive `velocity-without-effort` to leave both unbounded";
            scene
                .unsupported("velocity-without-effort", &origin, import)
                .map_err(|error| error.help(help))?;
        } else if is_driven && effort.is_none() {
            let speed = UNRATED.no_load_speed;
            scene.warn(
                &origin,
                format!(
                    "it states no effort or velocity, so its motor gives any force up to a speed of {speed}"
                ),
            );
        }

        let damping = number("dynamics", "damping")?.unwrap_or(0.0);
        let friction = number("dynamics", "friction")?.unwrap_or(0.0);
        if damping < 0.0 || friction < 0.0 {
            return Err(origin.error("its damping and friction cannot be negative"));
        }
        let (name, pose) = (element.required("name")?.to_owned(), placement(element)?);
        Ok(Self {
            name,
            origin,
            kind,
            pose,
            axis,
            range,
            rest: 0.0,
            effort,
            velocity,
            damping,
            friction,
            mimic,
        })
    }

    /// The child's frame in the parent's, as drawn.
    pub(super) fn drawn(&self) -> Pose {
        match self.kind {
            Type::Prismatic => self.pose * nalgebra::Translation::from(self.rest * self.axis),
            _ => self.pose * Rotation::new(self.rest * self.axis),
        }
    }

    /// Gives the child's body its joints. Only a body that is a child of the world can have a free one.
    pub(super) fn add(&self, body: Entity, scene: &mut Scene) {
        let (slide, hinge) = (JointKind::Slide, JointKind::Hinge);
        let parts = match self.kind {
            Type::Fixed => vec![],
            Type::Revolute | Type::Continuous => vec![("", hinge, self.axis)],
            Type::Prismatic => vec![("", slide, self.axis)],
            Type::Spherical => vec![("", JointKind::Ball, self.axis)],
            Type::Floating if scene.parent(body) == scene.root() => vec![("", JointKind::Free, self.axis)],
            Type::Floating => {
                let [x, y, z] = [Vector::x(), Vector::y(), Vector::z()];
                vec![("/x", slide, x), ("/y", slide, y), ("/z", slide, z), ("/turn", JointKind::Ball, z)]
            }
            Type::Planar => {
                let next = Vector::ith((self.axis.iamax() + 1) % 3, 1.0);
                let first = (next - self.axis * self.axis.dot(&next)).normalize();
                vec![
                    ("/x", slide, first),
                    ("/y", slide, self.axis.cross(&first)),
                    ("/turn", hinge, self.axis),
                ]
            }
        };
        let limit = self.range.filter(|[lower, upper]| lower < upper);
        let limit = limit.map(|range| Limit { range, margin: 0.0, softness: FIRM });
        for (suffix, kind, axis) in parts {
            let name = format!("{}{suffix}", self.name);
            let (reference, damping, friction_loss) = (self.rest, self.damping, self.friction);
            let joint =
                scene::Joint { axis, reference, limit, damping, friction_loss, ..scene::Joint::new(kind) };
            scene.add(body, &name, (joint, self.origin.clone()));
            if self.kind.is_scalar() || self.kind == Type::Planar {
                self.drive(&name, scene);
            }
        }
    }

    /// A joint follows another, or else has a motor. Equalities are measured from the drawn positions,
    /// which already hold the offset.
    fn drive(&self, name: &str, scene: &mut Scene) {
        let (root, joint) = (scene.root(), Reference(Kind::Joint, name.to_owned()));
        if let Some(mimic) = &self.mimic {
            let equality =
                Equality { softness: FIRM, ..Equality::mimic(name, &mimic.leader, 0.0, mimic.multiplier) };
            scene.add(root, name, (equality, mimic.origin.clone()));
            return;
        }
        if self.range.is_some_and(|[lower, upper]| lower == upper) {
            let tie = Tie::Polynomial([0.0; 5]);
            let lock = Equality { tie, first: joint.clone(), second: None, softness: FIRM, active: true };
            scene.add(root, name, (lock, self.origin.clone()));
        }
        let range = self.effort.map(|effort| [-effort, effort]);
        let curve = self.effort.zip(self.velocity);
        let curve = curve.map(|(effort, no_load_speed)| MotorCurve { stall: STALL * effort, no_load_speed });
        let curve = curve.or((self.effort.is_none() && self.velocity.is_none()).then_some(UNRATED));
        let motor = Actuator { control_range: range, force_range: range, curve, ..Actuator::motor(joint) };
        scene.add(root, name, (motor, self.origin.clone()));
    }
}
