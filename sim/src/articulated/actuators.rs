//! The actuators of single joints, and a scenario's changes to them.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_scene::Model;
use rollcage_scene::model::{Actuator, EqualityKind, Keyframe, MotorCurve, Transmission};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Names, Patterns};

/// Changes the actuators of some joints, or gives them one each. Forces are those at the joint.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ActuatorConfig {
    /// Patterns for the hinges and slides. One that mimics another gets no actuator.
    pub joints: Patterns,
    /// Makes a position servo of this stiffness, in N·m/rad or N/m.
    pub kp: Option<f64>,
    /// The servo's damping, in N·m·s/rad or N·s/m. With no stiffness it makes a velocity servo.
    pub kd: Option<f64>,
    /// The most force, in N·m or N. It replaces the file's limits.
    pub force_limit: Option<f64>,
    /// The rotor's inertia as the joint feels it, in kg·m² or kg.
    pub armature: Option<f64>,
    /// With `no_load_speed`: the force lies within `stall_force × (±1 − velocity / no_load_speed)`.
    pub stall_force: Option<f64>,
    /// The speed at which the motor can push no further, in rad/s or m/s.
    pub no_load_speed: Option<f64>,
}

/// An actuator's force at its joint: `per_control × control + constant − kp × position − kd × velocity`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Law {
    per_control: f64,
    constant: f64,
    pub(super) kp: f64,
    pub(super) kd: f64,
}

impl Law {
    /// None if the force has another form.
    pub(super) fn of(actuator: &Actuator) -> Option<Self> {
        let (gear, [gain, by_length, by_velocity], bias) = (actuator.gear[0], actuator.gain, actuator.bias);
        let integrates = actuator.activation.is_some_and(|activation| activation.time_constant.is_none());
        let law = Self {
            per_control: gain * gear,
            constant: bias[0] * gear,
            kp: 0.0 - bias[1] * gear * gear,
            kd: 0.0 - bias[2] * gear * gear,
        };
        let is_plain = by_length == 0.0 && by_velocity == 0.0 && !integrates;
        (is_plain && law.per_control != 0.0 && law.kp >= 0.0 && law.kd >= 0.0).then_some(law)
    }

    /// The factor and the addend that turn a target into a control. The target is a position if there is
    /// a stiffness, a velocity if there is only damping, and else a force.
    pub(super) fn control(&self) -> [f64; 2] {
        let gain = [self.kp, self.kd].into_iter().find(|gain| *gain > 0.0).unwrap_or(1.0);
        [gain / self.per_control, -self.constant / self.per_control]
    }

    /// The targets that the actuator's range of controls allows.
    pub(super) fn targets(&self, actuator: &Actuator) -> Option<[f64; 2]> {
        let [factor, addend] = self.control();
        actuator.control_range.map(|range| ordered(range.map(|control| (control - addend) / factor)))
    }
}

/// The range between two numbers.
pub(super) fn ordered([first, second]: [f64; 2]) -> [f64; 2] {
    [first.min(second), first.max(second)]
}

/// What two ranges have in common, where a missing one is unbounded.
pub(super) fn overlap(first: Option<[f64; 2]>, second: Option<[f64; 2]>) -> Option<[f64; 2]> {
    [first, second].into_iter().flatten().reduce(|a, b| [a[0].max(b[0]), a[1].min(b[1])])
}

/// The bounds that an actuator puts on its own force at its joint.
pub(super) fn force_range(actuator: &Actuator) -> Option<[f64; 2]> {
    let motor = Law::of(actuator).filter(|law| law.kp == 0.0 && law.kd == 0.0);
    let own = actuator.force_range.map(|range| ordered(range.map(|force| force * actuator.gear[0])));
    overlap(own, motor.and_then(|law| law.targets(actuator)))
}

/// The hinges and slides.
pub(super) fn single_joints(model: &Model) -> Names<'_> {
    Names::joints(model).only("hinge or slide", |joint| model.joints[joint].kind.dofs() == 1)
}

/// The joint that an equality makes this one follow, and the polynomial that it follows.
pub(super) fn leader(model: &Model, joint: usize) -> Option<(usize, [f64; 5])> {
    model.equalities.iter().filter(|equality| equality.active).find_map(|equality| match equality.kind {
        EqualityKind::Joint { follower, leader, polynomial } if follower == joint => {
            Some((leader?, polynomial))
        }
        _ => None,
    })
}

/// The actuators that drive this joint alone.
pub(super) fn on_joint(model: &Model, joint: usize) -> impl Iterator<Item = usize> + '_ {
    (0..model.actuators.len())
        .filter(move |at| model.actuators[*at].transmission == Transmission::Joint(joint))
}

/// The joints, without those that only mimic another.
pub(super) fn without_mimics(model: &Model, joints: &[usize]) -> Result<Vec<usize>, Invalid> {
    let mimicked = |joint: usize| leader(model, joint).filter(|_| on_joint(model, joint).next().is_none());
    let kept: Vec<usize> = joints.iter().copied().filter(|joint| mimicked(*joint).is_none()).collect();
    match joints.first().and_then(|joint| Some((*joint, mimicked(*joint)?.0))) {
        Some((follower, leader)) if kept.is_empty() => {
            let [follower, leader] = [follower, leader].map(|joint| &model.joints[joint].name);
            Err(Invalid::new("", format!("`{follower}` mimics `{leader}`, and is not driven itself"))
                .help(format!("name `{leader}`")))
        }
        _ => Ok(kept),
    }
}

/// The joint's one actuator. A joint with none is given a motor.
pub(super) fn provide(model: &mut Model, joint: usize) -> Result<usize, Invalid> {
    let name = model.joints[joint].name.clone();
    match on_joint(model, joint).collect::<Vec<_>>()[..] {
        [] => {}
        [only] => return Ok(only),
        ref several => {
            return Err(Invalid::new("", format!("the joint `{name}` has {} actuators", several.len()))
                .help("command them by their own names, in `action.actuators`"));
        }
    }
    let is_taken = model.actuators.iter().any(|actuator| actuator.name == name);
    model.actuators.push(Actuator {
        name: if is_taken && !name.is_empty() { format!("{name}_motor") } else { name },
        transmission: Transmission::Joint(joint),
        gear: [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        gain: [1.0, 0.0, 0.0],
        bias: [0.0; 3],
        control_range: None,
        force_range: None,
        activation: None,
        curve: None,
    });
    keyframes(model).for_each(|key| key.ctrl.push(0.0));
    Ok(model.actuators.len() - 1)
}

fn keyframes(model: &mut Model) -> impl Iterator<Item = &mut Keyframe> {
    model.keyframes.iter_mut().chain([&mut model.drawn])
}

/// Makes the joint's actuator a servo, or a motor if both gains are zero, whose control is its target.
/// Its limits on force stay.
pub(super) fn set_gains(model: &mut Model, joint: usize, kp: f64, kd: f64) -> Result<(), Invalid> {
    let (at, qpos) = (provide(model, joint)?, model.joints[joint].qpos);
    let old = model.actuators[at].clone();
    if old.activation.is_some() {
        let message = format!(
            "the actuator of `{}` has activation dynamics, which new gains would lose",
            model.joints[joint].name
        );
        return Err(Invalid::new("", message).help("change it in the robot's file"));
    }
    let kind = |kp: f64, kd: f64| (kp > 0.0, kp > 0.0 || kd > 0.0);
    let (alike, gear) = (Law::of(&old).filter(|law| kind(law.kp, law.kd) == kind(kp, kd)), old.gear[0].abs());
    model.actuators[at] = Actuator {
        gear: [1.0, 0.0, 0.0, 0.0, 0.0, 0.0],
        gain: [[kp, kd].into_iter().find(|gain| *gain > 0.0).unwrap_or(1.0), 0.0, 0.0],
        bias: [0.0, 0.0 - kp, 0.0 - kd],
        control_range: alike.and_then(|law| law.targets(&old)),
        force_range: force_range(&old),
        curve: old
            .curve
            .map(|curve| MotorCurve { stall: curve.stall * gear, no_load_speed: curve.no_load_speed / gear }),
        ..old
    };
    for key in keyframes(model) {
        key.ctrl[at] = match alike.map(|law| law.control()) {
            Some([factor, addend]) => (key.ctrl[at] - addend) / factor,
            None if kp > 0.0 => key.qpos[qpos],
            None => 0.0,
        };
    }
    Ok(())
}

impl ActuatorConfig {
    /// Changes the model. Returns the joints whose gains it has set.
    pub(super) fn apply(&self, model: &mut Model) -> Result<Vec<usize>, Invalid> {
        for (key, value) in [("kp", self.kp), ("kd", self.kd), ("armature", self.armature)] {
            Bound::NonNegative.check_all(key, value.as_slice())?;
        }
        let limits = [
            ("force_limit", self.force_limit),
            ("stall_force", self.stall_force),
            ("no_load_speed", self.no_load_speed),
        ];
        limits.iter().try_for_each(|(key, value)| Bound::Positive.check_all(key, value.as_slice()))?;
        if self.stall_force.is_some() != self.no_load_speed.is_some() {
            return Err(Invalid::new("", "a motor curve needs both `stall_force` and `no_load_speed`"));
        }
        let (has_gains, has_limits) =
            (self.kp.or(self.kd).is_some(), self.force_limit.or(self.stall_force).is_some());
        if !has_gains && !has_limits && self.armature.is_none() {
            return Err(Invalid::new("", "would do nothing, since it only names joints"));
        }

        let joints = single_joints(model).find(&self.joints).map_err(|fault| fault.within("joints"))?;
        for joint in &joints {
            model.joints[*joint].armature = self.armature.unwrap_or(model.joints[*joint].armature);
        }
        if !has_gains && !has_limits {
            return Ok(Vec::new());
        }
        let joints = without_mimics(model, &joints).map_err(|fault| fault.within("joints"))?;
        for joint in joints.iter().copied() {
            let at = provide(model, joint)?;
            if has_gains {
                let (kp, kd) = Law::of(&model.actuators[at]).map_or((0.0, 0.0), |law| (law.kp, law.kd));
                set_gains(model, joint, self.kp.unwrap_or(kp), self.kd.unwrap_or(kd))?;
            }
            let actuator = &mut model.actuators[at];
            let gear = actuator.gear[0].abs();
            if let Some(limit) = self.force_limit {
                actuator.force_range = Some([-limit / gear, limit / gear]);
                model.joints[joint].actuator_force_range = None;
                if let Some(motor) = Law::of(actuator).filter(|law| law.kp == 0.0 && law.kd == 0.0) {
                    let [factor, addend] = motor.control();
                    actuator.control_range =
                        Some(ordered([-limit, limit].map(|force| force * factor + addend)));
                }
            }
            if let (Some(stall), Some(speed)) = (self.stall_force, self.no_load_speed) {
                actuator.curve = Some(MotorCurve { stall: stall / gear, no_load_speed: speed * gear });
            }
        }
        Ok(if self.kp.unwrap_or(0.0) + self.kd.unwrap_or(0.0) > 0.0 { joints } else { Vec::new() })
    }
}
