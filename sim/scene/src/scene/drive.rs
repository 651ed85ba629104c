//! The components that refer to other things by name.

use bevy_ecs::component::Component;

use crate::model::{Activation, Limit, MotorCurve, Pose, Softness, Surface, Vector};

/// A kind of thing that can be named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A body, or its own frame.
    Body,
    /// A body's centre of mass and principal axes.
    Inertial,
    /// A body and all that it carries.
    Subtree,
    /// A joint.
    Joint,
    /// A geom.
    Geom,
    /// A site.
    Site,
    /// A tendon.
    Tendon,
    /// An actuator.
    Actuator,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Body | Self::Inertial | Self::Subtree => "body",
            Self::Joint => "joint",
            Self::Geom => "geom",
            Self::Site => "site",
            Self::Tendon => "tendon",
            Self::Actuator => "actuator",
        }
    }
}

/// A thing, by its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference(pub Kind, pub String);

/// A weighted sum of the positions of hinges and slides.
#[derive(Clone, Debug, Default, Component)]
pub struct Tendon {
    /// Each joint and its weight.
    pub joints: Vec<(String, f64)>,
    /// Bounds on its length.
    pub limit: Option<Limit>,
    /// Of its spring.
    pub stiffness: f64,
    /// The lengths between which the spring is slack, if not its length where its joints' springs rest.
    pub spring_length: Option<[f64; 2]>,
    /// Force for each unit of its velocity.
    pub damping: f64,
    /// The most force that dry friction bears.
    pub friction_loss: f64,
    /// How soft dry friction is.
    pub friction_softness: Softness,
}

/// A constraint between two things.
#[derive(Clone, Debug, Component)]
pub struct Equality {
    /// How they are held.
    pub tie: Tie,
    /// A body or site; or the joint or tendon that follows.
    pub first: Reference,
    /// Another of the same kind. Without one it is the world, or a constant.
    pub second: Option<Reference>,
    /// How soft it is.
    pub softness: Softness,
    /// Whether it is on.
    pub active: bool,
}

impl Equality {
    /// Holds `follower - its reference` at `offset + factor × (leader - its reference)`.
    pub fn mimic(follower: &str, leader: &str, offset: f64, factor: f64) -> Self {
        Self {
            tie: Tie::Polynomial([offset, factor, 0.0, 0.0, 0.0]),
            first: Reference(Kind::Joint, follower.to_owned()),
            second: Some(Reference(Kind::Joint, leader.to_owned())),
            softness: Softness::default(),
            active: true,
        }
    }
}

/// How an equality holds two things. Sites bring their own points and frames.
#[derive(Clone, Debug)]
pub enum Tie {
    /// At a point, which is given in the first body's frame.
    Connect(Vector),
    /// In position and orientation.
    Weld {
        /// The point, in the second body's frame.
        anchor: Vector,
        /// That point and the second body's orientation, in the first's frame, if not as drawn.
        relative: Option<Pose>,
        /// The length that turns an error of rotation into one of position, in m.
        torque_scale: f64,
    },
    /// The first follows a polynomial of the second, from the constant up.
    Polynomial([f64; 5]),
}

/// An actuator. Its fields are those of the [compiled one](crate::model::Actuator), and four that are
/// resolved then.
#[derive(Clone, Debug, Component)]
pub struct Actuator {
    /// A joint, tendon or site.
    pub target: Reference,
    /// A factor on its length and force.
    pub gear: [f64; 6],
    /// A constant, and factors on its length and its velocity.
    pub gain: [f64; 3],
    /// The same.
    pub bias: [f64; 3],
    /// Bounds on its control.
    pub control_range: Option<[f64; 2]>,
    /// Bounds on its force.
    pub force_range: Option<[f64; 2]>,
    /// A state between the control and the force.
    pub activation: Option<Activation>,
    /// Further bounds on its force.
    pub curve: Option<MotorCurve>,
    /// Sets a servo's damping from its stiffness and the inertia that it moves as drawn.
    pub damping_ratio: Option<f64>,
    /// Bounds its control, or its state if it integrates, by this share of its target's range.
    pub inherit_range: Option<f64>,
    /// Added to its target's damping, times the gear squared.
    pub damping: f64,
    /// Added to its joint's armature, times the gear squared.
    pub armature: f64,
}

impl Actuator {
    /// One whose control is its force.
    pub fn motor(target: Reference) -> Self {
        Self {
            target,
            gear: [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
            gain: [1.0, 0.0, 0.0],
            bias: [0.0; 3],
            control_range: None,
            force_range: None,
            activation: None,
            curve: None,
            damping_ratio: None,
            inherit_range: None,
            damping: 0.0,
            armature: 0.0,
        }
    }
}

/// Something that is measured.
#[derive(Clone, Debug, Component)]
pub struct Sensor {
    /// What it measures, under MJCF's name: `gyro`, `framepos` and so on.
    pub measure: String,
    /// What it is measured on.
    pub object: Option<Reference>,
    /// The frame that it is relative to, or the other side of a contact.
    pub other: Option<Reference>,
    /// A bound on the size of each value.
    pub cutoff: Option<f64>,
}

/// Two geoms that collide whatever the filters say.
#[derive(Clone, Debug, Component)]
pub struct Pair {
    /// The geoms.
    pub geoms: [String; 2],
    /// What their contacts are like.
    pub surface: Surface,
    /// The `solref` of friction in an elliptic cone, where it is not the normal's.
    pub friction_solref: Option<[f64; 2]>,
}

/// Two bodies that do not collide with each other.
#[derive(Clone, Debug, Component)]
pub struct Exclude(pub [String; 2]);
