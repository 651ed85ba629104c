//! What a policy's outputs command, and the actuators that follow them.

use rollcage_contract::settings::Invalid;
use rollcage_contract::{Drive, DriveKind, Wheel};
use rollcage_kernels::{Context, Real, Reals, Trace};
use rollcage_scene::Model;
use rollcage_scene::model::{JointKind, Keyframe, Transmission};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Composed;
use super::actuators::{self, Law, overlap, single_joints};
use super::tool::{Tool, ToolConfig};
use super::wheels;
use crate::{ByName, Names, Patterns};

/// What the policy's outputs command: `offset + scale × output`, with the output from −1 to 1. A twist
/// comes first, then a tool, then joints, then actuators, each in the order of its patterns.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ActionConfig {
    /// `"position"`, `"velocity"` or `"torque"` of joints, `"twist"` for wheels, or `"actuators"` for the file's
    /// own controls. If it is not given, `joints` take positions, and without `joints` it is `"actuators"`.
    pub kind: Option<ByName<ActionKind>>,
    /// Patterns for the joints. If not given, they are the robot's joints that have an actuator, or all if
    /// none has. A joint that mimics another takes no action.
    pub joints: Option<Patterns>,
    /// Patterns for actuators whose controls are commanded as they are. Those that nothing commands hold the
    /// start's control.
    pub actuators: Option<Patterns>,
    /// How far an output of 1 moves the command. Without it the outputs span the joint's limits, the force
    /// limit, or the range of the control.
    pub scale: Option<ByName<f64>>,
    /// The command for an output of 0. If not given, it is the position or control at the start, or else zero.
    pub offset: Option<ByName<f64>>,
    /// A keyframe that the offsets are taken from instead.
    pub keyframe: Option<String>,
    /// Bounds on the command, in its own unit.
    pub clip: Option<ByName<[f64; 2]>>,
    /// For `twist`: the radius on which the wheels roll, in m. If not given, it is that of each wheel's cylinder
    /// or sphere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wheel_radius: Option<f64>,
    /// What a position is added to: `"step"`, `"chunk"` or `"absolute"`. One word is for the positions of all joints
    /// and of the tool. A relative output needs a `scale`, and `clip` bounds the sum.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative: Option<ByName<Origin>>,
    /// The control steps that one call of the policy commands, if not one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chunk: Option<usize>,
    /// An arm's [end effector](articulated.md#end-effectors), which takes the place of the joints that move it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<ToolConfig>,
}

/// What a commanded position is added to.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The target of the step before; at a chunk's first step, the measured position.
    Step,
    /// The position that was measured when the chunk began.
    Chunk,
    /// Nothing.
    Absolute,
}

/// A kind of command.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActionKind {
    /// A target for a joint's position servo.
    Position,
    /// A target for a joint's velocity servo.
    Velocity,
    /// A joint's torque or force. Its actuator becomes a plain motor, with the same limit.
    Torque,
    /// The controls of the file's own actuators.
    Actuators,
    /// The base's `forward_speed` and `turn_rate`, which the velocity servos of two or more wheels follow.
    Twist,
}

/// An output's unit, the range that it spans without a scale, and its entry in the contract.
pub(super) type Description = (&'static str, Option<[f64; 2]>, Drive);

/// What one output commands.
#[derive(Clone, Debug)]
pub(super) struct Channel {
    pub(super) name: String,
    actuator: usize,
    /// The joint and its actuator's law, unless the control is commanded as it is.
    pub(super) joint: Option<(usize, Law)>,
    kind: DriveKind,
    /// For a wheel of a twist: its velocity for a unit of forward speed, and of turn rate.
    pub(super) gearing: Option<[f64; 2]>,
}

impl ActionConfig {
    /// Finds what each output commands, and fits the actuators to it. The joints of the `tool` come first.
    pub(super) fn channels(
        &self,
        scene: &mut Composed,
        tool: Option<&Tool>,
    ) -> Result<Vec<Channel>, Invalid> {
        let only_actuators = matches!(self.kind, Some(ByName::All(ActionKind::Actuators)));
        if only_actuators && self.joints.is_some() {
            return Err(Invalid::new("joints", "would do nothing, since `action.kind` is \"actuators\"")
                .help("name actuators in `action.actuators`"));
        }
        let has_joints = !only_actuators && (self.kind.is_some() || self.joints.is_some());
        let arm = tool.map_or(&[][..], |tool| &tool.joints);
        let channels = Self::default().joint_channels(scene, arm.to_vec());
        let mut channels = channels.map_err(|mut fault| {
            "tool".clone_into(&mut fault.key);
            fault
        })?;
        if has_joints {
            let joints = self.other_joints(scene, arm).map_err(|fault| fault.within("joints"))?;
            channels.extend(self.joint_channels(scene, joints)?);
        }

        if self.wheel_radius.is_some() && channels.iter().all(|channel| channel.gearing.is_none()) {
            return Err(Invalid::new(
                "wheel_radius",
                "would do nothing, since `action.kind` is not \"twist\"",
            ));
        }
        let model = &scene.model;
        let chosen = match &self.actuators {
            Some(patterns) if patterns.all().is_empty() => return Ok(channels),
            Some(patterns) => {
                Names::actuators(model).find(patterns).map_err(|fault| fault.within("actuators"))?
            }
            None if has_joints => Vec::new(),
            None => (0..model.actuators.len())
                .filter(|at| {
                    scene.owns_actuator(*at) && channels.iter().all(|channel| channel.actuator != *at)
                })
                .collect(),
        };
        for actuator in chosen {
            let name = actuator_name(model, actuator);
            if channels.iter().any(|channel| channel.actuator == actuator) {
                return Err(Invalid::new(
                    "actuators",
                    format!("`{name}` is commanded through its joint already"),
                ));
            }
            channels.push(Channel { name, actuator, joint: None, kind: DriveKind::Control, gearing: None });
        }
        if channels.is_empty() {
            return Err(Invalid::new("", "the robot has nothing to command")
                .help("give its joints servos in `robot.actuators`, or set `action.kind = \"torque\"`"));
        }
        Ok(channels)
    }

    /// The commanded joints, but for those of the tool's `arm`.
    fn other_joints(&self, scene: &Composed, arm: &[usize]) -> Result<Vec<usize>, Invalid> {
        let (mut joints, model) = (scene.joints(), &scene.model);
        let is_driven = |joint: &usize| actuators::on_joint(model, *joint).next().is_some();
        if let Some(patterns) = &self.joints {
            joints = single_joints(model).find(patterns)?;
            if let Some(joint) = joints.iter().find(|joint| arm.contains(joint)) {
                let message =
                    format!("`{}` is commanded through `action.tool` already", model.joints[*joint].name);
                return Err(Invalid::new("", message));
            }
        } else if joints.iter().any(is_driven) {
            joints.retain(is_driven);
        }
        joints.retain(|joint| !arm.contains(joint));
        actuators::without_mimics(model, &joints)
    }

    fn joint_channels(&self, scene: &mut Composed, joints: Vec<usize>) -> Result<Vec<Channel>, Invalid> {
        let model = &mut scene.model;
        let commanded = Names::joints(model).only("commanded joint", |joint| joints.contains(&joint));
        let kinds = commanded.assign("kind", self.kind.as_ref())?;

        let rolling: Vec<usize> =
            joints.iter().copied().filter(|joint| kinds.get(joint) == Some(&ActionKind::Twist)).collect();
        let gearings = wheels::gearings(model, scene.base, &rolling, self.wheel_radius)?;

        let mut channels = Vec::new();
        for joint in joints {
            let (name, actuator) = (model.joints[joint].name.clone(), actuators::provide(model, joint)?);
            let mut law = Law::of(&model.actuators[actuator]);
            let fault = |message: &str, help: &str| {
                Err(Invalid::new("kind", format!("the joint `{name}` {message}")).help(help))
            };
            let kind = match kinds.get(&joint).copied().unwrap_or(ActionKind::Position) {
                ActionKind::Position if law.is_some_and(|law| law.kp > 0.0) => DriveKind::Position,
                ActionKind::Position => {
                    return fault("has no position servo", "give it `kp` and `kd` in `robot.actuators.NAME`");
                }
                ActionKind::Velocity | ActionKind::Twist
                    if law.is_some_and(|law| law.kp == 0.0 && law.kd > 0.0) =>
                {
                    DriveKind::Velocity
                }
                ActionKind::Velocity | ActionKind::Twist => {
                    return fault(
                        "has no velocity servo",
                        "give it `kd`, and `kp = 0`, in `robot.actuators.NAME`",
                    );
                }
                ActionKind::Torque if scene.servos.contains(&joint) => {
                    return fault(
                        "takes a torque, so its gains would do nothing",
                        "take them out of `robot.actuators`",
                    );
                }
                ActionKind::Torque => DriveKind::Torque,
                ActionKind::Actuators => {
                    return fault("is not an actuator", "name actuators in `action.actuators`");
                }
            };
            if kind == DriveKind::Torque && law.is_none_or(|law| law.kp + law.kd > 0.0) {
                actuators::set_gains(model, joint, 0.0, 0.0)?;
                law = Law::of(&model.actuators[actuator]);
            }
            let name = if name.is_empty() { format!("joint_{joint}") } else { name };
            let gearing = gearings.get(&joint).copied();
            channels.push(Channel { name, actuator, joint: law.map(|law| (joint, law)), kind, gearing });
        }
        Ok(channels)
    }
}

/// An actuator's name, or else its joint's, or else its number.
pub fn actuator_name(model: &Model, at: usize) -> String {
    let actuator = &model.actuators[at];
    match actuator.transmission {
        _ if !actuator.name.is_empty() => actuator.name.clone(),
        Transmission::Joint(joint)
            if !model.joints[joint].name.is_empty() && actuators::on_joint(model, joint).count() == 1 =>
        {
            model.joints[joint].name.clone()
        }
        _ => format!("actuator_{at}"),
    }
}

impl Channel {
    /// The command that leaves a keyframe as it is.
    pub(super) fn rest(&self, model: &Model, key: &Keyframe) -> f64 {
        match self.joint {
            Some((joint, _)) if self.kind == DriveKind::Position => key.qpos[model.joints[joint].qpos],
            Some(_) => 0.0,
            None => key.ctrl[self.actuator],
        }
    }

    pub(super) fn describe(&self, model: &Model) -> Description {
        let (actuator, mut drive) = (&model.actuators[self.actuator], Drive::default());
        let Some((joint, law)) = self.joint else {
            drive.clip = actuator.control_range.filter(|_| model.options.flags.clampctrl);
            return ("1", actuator.control_range, drive);
        };
        let (joint, targets) = (&model.joints[joint], law.targets(actuator));
        (drive.kind, drive.kp, drive.kd) = (self.kind, Some(law.kp), Some(law.kd));
        drive.clip = targets.filter(|_| model.options.flags.clampctrl);
        drive.force_range = overlap(actuators::force_range(actuator), joint.actuator_force_range);
        let (units, range) = match self.kind {
            DriveKind::Position => (["rad", "m"], overlap(joint.limit.map(|limit| limit.range), targets)),
            DriveKind::Velocity => (["rad/s", "m/s"], targets),
            _ => (["N·m", "N"], drive.force_range),
        };
        (units[usize::from(joint.kind == JointKind::Slide)], range, drive)
    }

    pub(super) fn set(&self, k: &Context<Trace>, command: Real<Trace>, controls: Reals) {
        let [factor, addend] = self.joint.map_or([1.0, 0.0], |(_, law)| law.control());
        k.set(controls, self.actuator, command.mul_add(factor, addend));
    }

    pub(super) fn wheel(&self, model: &Model) -> Option<Wheel> {
        let mut wheel = Wheel::default();
        [wheel.per_speed, wheel.per_turn] = self.gearing?;
        (wheel.joint, wheel.drive) = (self.name.clone(), self.describe(model).2);
        Some(wheel)
    }
}
