//! What of a model Rapier cannot do.

use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{EqualityKind, JointKind, SensorKind, Transmission};

use crate::Result;
use crate::error::refuse;

/// Names all that would otherwise be left out.
pub(super) fn check(model: &Model) -> Result<()> {
    let mut lacks = Vec::new();
    let mut lack = |is_used: bool, what: &str, name: &str| {
        lacks.extend(
            is_used.then(|| if name.is_empty() { what.to_owned() } else { format!("{what} (`{name}`)") }),
        );
    };
    let options = &model.options;
    lack(options.density > 0.0 || options.viscosity > 0.0, "a fluid", "");
    let mut flags = options.flags;
    for (name, is_on) in flags.named() {
        lack(
            !*is_on && !["contact", "gravity", "filterparent", "refsafe", "eulerdamp"].contains(&name),
            "a flag that is off",
            name,
        );
    }
    for joint in &model.joints {
        let is_held = joint.limit.is_some() || joint.stiffness > 0.0 || joint.friction_loss > 0.0;
        lack(
            joint.kind.dofs() > 1 && is_held,
            "a limit, spring or friction on a ball or free joint",
            &joint.name,
        );
        lack(
            joint.kind == JointKind::Free && joint.damping + joint.armature > 0.0,
            "damping or armature on a free joint",
            &joint.name,
        );
        lack(
            model.lineage(joint.body).any(|body| model.bodies[body].mocap.is_some()),
            "a joint on a mocap body",
            &joint.name,
        );
    }
    for tendon in &model.tendons {
        lack(
            tendon.limit.is_some() || tendon.friction_loss > 0.0,
            "a limit or friction on a tendon",
            &tendon.name,
        );
    }
    for actuator in &model.actuators {
        let is_many = matches!(actuator.transmission, Transmission::Joint(joint) if model.joints[joint].kind.dofs() > 1);
        lack(is_many, "an actuator on a ball or free joint", &actuator.name);
    }
    let root = |joint: usize| {
        model.lineage(model.joints[joint].body).filter(|body| !model.bodies[*body].joints.is_empty()).last()
    };
    for equality in model.equalities.iter().filter(|equality| equality.active) {
        let is_plain = match equality.kind {
            EqualityKind::Joint { follower, leader, polynomial } => {
                polynomial[2..] == [0.0; 3] && leader.is_some_and(|leader| root(leader) == root(follower))
            }
            EqualityKind::Tendon { .. } => false,
            _ => true,
        };
        lack(
            !is_plain,
            "an equality of tendons, or of joints that is not linear within one tree",
            &equality.name,
        );
    }
    let is_missing = |kind: &SensorKind| {
        matches!(kind, SensorKind::Force(_) | SensorKind::Torque(_) | SensorKind::Touch(_))
    };
    lack(model.sensors.iter().any(|sensor| is_missing(&sensor.kind)), "a force, torque or touch sensor", "");
    if lacks.is_empty() {
        Ok(())
    } else {
        refuse(format!("Rapier cannot run this scene, which has {}", lacks.join("; ")))
    }
}
