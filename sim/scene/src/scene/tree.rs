//! The components of bodies and joints.

use std::sync::Arc;

use bevy_ecs::component::Component;

use crate::model::{Inertial, JointKind, Limit, Pose, Softness, Vector, pose_numbers};

/// A rigid body. Without a [`Joint`] among its children it is fixed to its parent.
#[derive(Clone, Debug, Default, Component)]
pub struct Body {
    /// In the parent's frame.
    pub pose: Pose,
    /// Without one, its geoms give it their masses.
    pub inertial: Option<Inertial>,
    /// Whether its pose is part of the state. It is then a child of the world, with no joint.
    pub mocap: bool,
    /// The share of its weight that is cancelled.
    pub gravcomp: f64,
    /// How its mass is adjusted.
    pub rules: MassRules,
}

/// Adjustments to a body's mass and inertia. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct MassRules {
    /// What it has if it states no inertia and its geoms have no mass.
    pub otherwise: Inertial,
    /// In kg.
    pub least_mass: f64,
    /// In kg·m².
    pub least_moment: f64,
    /// Whether moments that no body could have are replaced by their mean, and not refused.
    pub balance: bool,
    /// The bodies that share this allocation are scaled to have this mass together, in kg.
    pub total: Option<Arc<f64>>,
}

/// A joint between the body whose child it is and that body's parent.
#[derive(Clone, Debug, Component)]
pub struct Joint {
    /// How it moves.
    pub kind: JointKind,
    /// In the body's frame, in m.
    pub anchor: Vector,
    /// In the body's frame, of any length but zero.
    pub axis: Vector,
    /// What a hinge or slide reads as drawn.
    pub reference: f64,
    /// Its range.
    pub limit: Option<Limit>,
    /// Of its spring, in N/m or N·m/rad.
    pub stiffness: f64,
    /// Where the spring of a hinge or slide rests.
    pub spring_reference: f64,
    /// In N·s/m or N·m·s/rad.
    pub damping: f64,
    /// A time constant in s and a damping ratio, which then set the stiffness and the damping.
    pub spring_damper: Option<[f64; 2]>,
    /// In kg or kg·m².
    pub armature: f64,
    /// The most force that dry friction bears, in N or N·m.
    pub friction_loss: f64,
    /// How soft dry friction is.
    pub friction_softness: Softness,
    /// Bounds on the sum of the actuators' forces.
    pub actuator_force_range: Option<[f64; 2]>,
    /// Whether gravity compensation counts as an actuator's force.
    pub actuator_gravcomp: bool,
}

impl Joint {
    /// At the body's origin and along z, with no limit, spring or friction.
    pub fn new(kind: JointKind) -> Self {
        Self {
            kind,
            anchor: Vector::zeros(),
            axis: Vector::z(),
            reference: 0.0,
            limit: None,
            stiffness: 0.0,
            spring_reference: 0.0,
            damping: 0.0,
            spring_damper: None,
            armature: 0.0,
            friction_loss: 0.0,
            friction_softness: Softness::default(),
            actuator_force_range: None,
            actuator_gravcomp: false,
        }
    }

    /// One that holds nothing.
    pub fn free() -> Self {
        Self::new(JointKind::Free)
    }

    /// Its position coordinates as drawn, on a body with this pose.
    pub(crate) fn drawn(&self, body: &Pose) -> Vec<f64> {
        match self.kind {
            JointKind::Free => pose_numbers(body).to_vec(),
            JointKind::Ball => vec![1.0, 0.0, 0.0, 0.0],
            JointKind::Slide | JointKind::Hinge => vec![self.reference],
        }
    }
}
