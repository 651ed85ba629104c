//! Bodies and joints.

use std::ops::Range;

use super::{Pose, Vector};

/// A rigid body.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// Its name.
    pub name: String,
    /// An earlier body. The world is its own parent.
    pub parent: usize,
    /// In the parent's frame, as drawn.
    pub pose: Pose,
    /// How its mass is spread.
    pub inertial: Inertial,
    /// Its joints, which act in order.
    pub joints: Range<usize>,
    /// Its number among the mocap bodies, whose pose is part of the state.
    pub mocap: Option<usize>,
    /// The share of its weight that is cancelled.
    pub gravcomp: f64,
}

/// How a body's mass is spread.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Inertial {
    /// In kg.
    pub mass: f64,
    /// The centre of mass and the principal axes, in the body's frame.
    pub pose: Pose,
    /// The principal moments, in kg·m².
    pub moments: Vector,
}

/// A body that has one of several shapes in each world. Its geoms say which of them they belong to.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The body. Its own [`Inertial`] is that of the first alternative.
    pub body: usize,
    /// One for each alternative.
    pub inertials: Vec<Inertial>,
}

/// How a joint moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JointKind {
    /// A position and a quaternion in the world; a world velocity and body rates.
    Free,
    /// A quaternion; body rates.
    Ball,
    /// Along an axis.
    Slide,
    /// About an axis.
    Hinge,
}

impl JointKind {
    /// How many position coordinates it has.
    pub fn positions(self) -> usize {
        match self {
            Self::Free => 7,
            Self::Ball => 4,
            Self::Slide | Self::Hinge => 1,
        }
    }

    /// How many degrees of freedom it has.
    pub fn dofs(self) -> usize {
        match self {
            Self::Free => 6,
            Self::Ball => 3,
            Self::Slide | Self::Hinge => 1,
        }
    }
}

/// A joint between a body and its parent.
#[derive(Clone, Debug)]
pub struct Joint {
    /// Its name.
    pub name: String,
    /// The body that it moves.
    pub body: usize,
    /// How it moves.
    pub kind: JointKind,
    /// Its first position coordinate.
    pub qpos: usize,
    /// Its first degree of freedom.
    pub dof: usize,
    /// In the body's frame, in m.
    pub anchor: Vector,
    /// A unit vector in the body's frame.
    pub axis: Vector,
    /// A ball joint's bounds the angle of its rotation.
    pub limit: Option<Limit>,
    /// Of its spring, in N/m or N·m/rad.
    pub stiffness: f64,
    /// Where the spring of a hinge or slide rests. That of another joint rests as drawn.
    pub spring_reference: f64,
    /// In N·s/m or N·m·s/rad.
    pub damping: f64,
    /// Inertia added to each degree of freedom, in kg or kg·m².
    pub armature: f64,
    /// The most force that dry friction bears, in N or N·m.
    pub friction_loss: f64,
    /// How soft dry friction is.
    pub friction_softness: Softness,
    /// Bounds on the sum of the actuators' forces.
    pub actuator_force_range: Option<[f64; 2]>,
    /// Whether gravity compensation counts as an actuator's force, and so within those bounds.
    pub actuator_gravcomp: bool,
}

/// A range that a constraint keeps a joint or tendon within.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    /// The least and the greatest position.
    pub range: [f64; 2],
    /// How far from an end the constraint begins to act.
    pub margin: f64,
    /// How soft the ends are.
    pub softness: Softness,
}

/// How a constraint gives way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Softness {
    /// A time constant in s and a damping ratio; or else a stiffness and a damping, both negated.
    pub solref: [f64; 2],
    /// The impedance at zero and at full depth, that depth, and the midpoint and power of the curve.
    pub solimp: [f64; 5],
}

impl Default for Softness {
    fn default() -> Self {
        Self { solref: [0.02, 1.0], solimp: [0.9, 0.95, 0.001, 0.5, 2.0] }
    }
}
