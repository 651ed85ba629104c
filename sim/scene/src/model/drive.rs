//! Tendons, equalities and actuators.

use super::{Limit, Rotation, Softness, Vector};

/// A fixed tendon: a weighted sum of the positions of hinges and slides.
#[derive(Clone, Debug)]
pub struct Tendon {
    /// Its name.
    pub name: String,
    /// Each joint and its weight.
    pub joints: Vec<(usize, f64)>,
    /// Bounds on its length.
    pub limit: Option<Limit>,
    /// Of its spring.
    pub stiffness: f64,
    /// The lengths between which the spring is slack.
    pub spring_length: [f64; 2],
    /// Force for each unit of its velocity.
    pub damping: f64,
    /// The most force that dry friction bears.
    pub friction_loss: f64,
    /// How soft dry friction is.
    pub friction_softness: Softness,
}

/// A constraint that always acts.
#[derive(Clone, Debug)]
pub struct Equality {
    /// Its name.
    pub name: String,
    /// What it holds together.
    pub kind: EqualityKind,
    /// How soft it is.
    pub softness: Softness,
    /// Whether it is on.
    pub active: bool,
}

/// What an equality holds together.
#[derive(Clone, Debug)]
pub enum EqualityKind {
    /// A point of each of two bodies.
    Connect {
        /// The bodies.
        bodies: [usize; 2],
        /// The point in each one's frame, in m.
        anchors: [Vector; 2],
    },
    /// A point and a frame of each of two bodies.
    Weld {
        /// The bodies.
        bodies: [usize; 2],
        /// The point in each one's frame, in m.
        anchors: [Vector; 2],
        /// The frame in each one's frame.
        frames: [Rotation; 2],
        /// The length that turns an error of rotation into one of position, in m.
        torque_scale: f64,
    },
    /// A joint follows a polynomial of another, each measured from where it is drawn.
    Joint {
        /// The joint that follows.
        follower: usize,
        /// The joint that leads. Without one the polynomial is its constant.
        leader: Option<usize>,
        /// From the constant up.
        polynomial: [f64; 5],
    },
    /// The same for two tendons.
    Tendon {
        /// The tendon that follows.
        follower: usize,
        /// The tendon that leads.
        leader: Option<usize>,
        /// From the constant up.
        polynomial: [f64; 5],
    },
}

/// An actuator, whose force is `gain × input + bias`. The input is its activation if it has one, and
/// else its control.
#[derive(Clone, Debug)]
pub struct Actuator {
    /// Its name.
    pub name: String,
    /// What it drives.
    pub transmission: Transmission,
    /// A factor on its length and force; on a site or a free joint, a force and a torque.
    pub gear: [f64; 6],
    /// A constant, and factors on its length and its velocity.
    pub gain: [f64; 3],
    /// A constant, and factors on its length and its velocity.
    pub bias: [f64; 3],
    /// Bounds on its control.
    pub control_range: Option<[f64; 2]>,
    /// Bounds on its force.
    pub force_range: Option<[f64; 2]>,
    /// A state between the control and the force.
    pub activation: Option<Activation>,
    /// Further bounds on its force, which fall with speed.
    pub curve: Option<MotorCurve>,
}

/// What an actuator drives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transmission {
    /// A joint.
    Joint(usize),
    /// A tendon.
    Tendon(usize),
    /// A site, in whose frame the gear is.
    Site(usize),
}

/// The state of an actuator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activation {
    /// Of a first-order filter on the control, in s. Without one the control is integrated.
    pub time_constant: Option<f64>,
    /// Whether the filter is stepped by its closed form, and not by Euler's method.
    pub exact: bool,
    /// Bounds on the state.
    pub range: Option<[f64; 2]>,
    /// Whether the force uses the state after the step.
    pub early: bool,
}

/// A direct-current motor's limit: its force lies within `stall × (±1 − velocity / no_load_speed)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MotorCurve {
    /// The most force at rest.
    pub stall: f64,
    /// The speed at which it can push no further.
    pub no_load_speed: f64,
}
