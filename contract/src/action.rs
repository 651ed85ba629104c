//! The meaning of the numbers that come out of a policy.

use serde::{Deserialize, Serialize};

/// What a policy commands. Each output is clipped to ±1, which maps linearly onto `low` to `high`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Action {
    /// The name of each value, in order.
    pub names: Vec<String>,
    /// The unit of each value's `low` and `high`.
    pub units: Vec<String>,
    /// What an output of −1 commands.
    pub low: Vec<f64>,
    /// What an output of +1 commands.
    pub high: Vec<f64>,
    /// The outputs that leave the robot at rest, from which a new policy starts.
    pub neutral: Vec<f64>,
    /// Control steps that one call of the policy commands, one after another.
    pub chunk: usize,
    /// For an articulated robot, what each value drives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drives: Vec<Drive>,
    /// The wheels that follow its forward speed and turn rate, if it has those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<Wheel>,
}

/// A joint whose velocity is commanded as `per_speed × forward speed + per_turn × turn rate`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wheel {
    /// The joint's name.
    pub joint: String,
    /// In rad/m.
    pub per_speed: f64,
    /// In rad/rad.
    pub per_turn: f64,
    /// The joint's velocity servo.
    pub drive: Drive,
}

/// What follows one value of an [`Action`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drive {
    /// What the command is.
    pub kind: DriveKind,
    /// Bounds on the command, which apply after the output is mapped onto its range.
    pub clip: Option<[f64; 2]>,
    /// A joint's force for each unit of error in position, in N·m/rad or N/m.
    pub kp: Option<f64>,
    /// A joint's force for each unit of error in velocity, in N·m·s/rad or N·s/m.
    pub kd: Option<f64>,
    /// Bounds on a joint's force, in N·m or N.
    pub force_range: Option<[f64; 2]>,
    /// What a position is added to, if it is not the target itself. `clip` then bounds the sum.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relative: Option<Relative>,
}

/// What a relative command is added to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Relative {
    /// The target of the step before; at a chunk's first step, the measured position.
    Step,
    /// The position that was measured when the chunk began.
    Chunk,
}

/// What a command to an articulated robot is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DriveKind {
    /// A joint's position.
    Position,
    /// A joint's velocity.
    Velocity,
    /// A joint's torque, or its force if it slides.
    Torque,
    /// The control of an actuator in the robot's file.
    #[default]
    Control,
    /// The base's speed along its own x: `linear.x` of a ROS `Twist`.
    ForwardSpeed,
    /// The base's rate of turn about its own z: `angular.z` of a ROS `Twist`.
    TurnRate,
    /// One coordinate of the end effector's position, in the frame of the robot's base.
    ToolPosition,
    /// One component of the end effector's rotation vector from its default orientation, in the same frame.
    ToolRotation,
}

impl Default for Action {
    /// An action of one step, with no values yet.
    fn default() -> Self {
        Self {
            names: Vec::new(),
            units: Vec::new(),
            low: Vec::new(),
            high: Vec::new(),
            neutral: Vec::new(),
            chunk: 1,
            drives: Vec::new(),
            wheels: Vec::new(),
        }
    }
}

impl Action {
    /// Adds a value. `range` and `neutral` are in `unit`.
    pub fn push(&mut self, name: &str, unit: &str, [low, high]: [f64; 2], neutral: f64) {
        self.names.push(name.to_owned());
        self.units.push(unit.to_owned());
        self.low.push(low);
        self.high.push(high);
        self.neutral.push((2.0 * (neutral - low) / (high - low) - 1.0).clamp(-1.0, 1.0));
    }

    /// How many values one call of the policy gives.
    pub fn size(&self) -> usize {
        self.names.len() * self.chunk
    }
}
