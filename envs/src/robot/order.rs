//! What a real robot is sent.

use rollcage_contract::{Action, DriveKind};
use serde::Serialize;

/// One number that a robot is sent at each control step.
#[derive(Clone, Debug, Serialize)]
pub struct Order {
    /// That of its joint, actuator or rotor, or what it is.
    pub name: String,
    /// Its SI unit.
    pub unit: String,
    /// What follows it.
    pub kind: OrderKind,
    /// Its value when the robot is at rest: at hover, or in its default pose.
    pub rest: f64,
    /// The value that stops the robot. Without one it should stay as it is.
    pub stop: Option<f64>,
    /// A joint's stiffness, where it has a servo.
    pub kp: Option<f64>,
    /// Its damping.
    pub kd: Option<f64>,
}

/// What follows an [`Order`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderKind {
    /// A rotor's speed.
    Rotor,
    /// The total thrust, or a body rate.
    Rates,
    /// A car's steering angle or acceleration.
    Car,
    /// A base's forward speed or turn rate.
    Twist,
    /// A joint's position.
    Position,
    /// A joint's velocity.
    Velocity,
    /// A joint's torque or force.
    Effort,
    /// The control of an actuator in the robot's file.
    Control,
}

impl Order {
    /// The one that is a value of an action, in that value's own unit.
    pub(super) fn of_value(action: &Action, at: usize, kind: OrderKind) -> Self {
        let rest = action.low[at] + 0.5 * (action.neutral[at] + 1.0) * (action.high[at] - action.low[at]);
        Self {
            name: action.names[at].clone(),
            unit: action.units[at].clone(),
            kind,
            rest,
            stop: Some(0.0),
            kp: None,
            kd: None,
        }
    }
}

impl From<DriveKind> for OrderKind {
    fn from(kind: DriveKind) -> Self {
        match kind {
            DriveKind::Position => Self::Position,
            DriveKind::Velocity => Self::Velocity,
            DriveKind::Torque => Self::Effort,
            DriveKind::ForwardSpeed | DriveKind::TurnRate => Self::Twist,
            _ => Self::Control,
        }
    }
}
