//! From a policy's outputs to the actuators' controls, and back from an expert's targets to outputs.

use std::ops::Range;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Action, Drive, DriveKind, Relative};
use rollcage_kernels::{Context, Mask, Real, Reals, Trace, Vec3};
use rollcage_rigid::State;
use rollcage_scene::Model;
use rollcage_scene::model::Keyframe;

use super::action::{ActionConfig, Channel, Description, Origin};
use super::actuators::{ordered, overlap};
use super::tool::{Steering, Tool, Turning};
use super::wheels;
use crate::{ByName, Names};

const LONGEST_CHUNK: f64 = 1024.0;
const TOOL: [[&str; 3]; 2] = [["tool_x", "tool_y", "tool_z"], ["tool_rx", "tool_ry", "tool_rz"]];

/// What the steps of a chunk hand on to one another.
#[derive(Clone, Copy)]
pub struct Carry {
    /// Whether this step is the chunk's first.
    pub first: Mask<Trace>,
    /// For each output, what its next relative command is added to.
    pub origins: Reals,
}

/// Where an expert wants the robot.
pub struct Aim {
    /// The tool's position and rotation vector, in the base's frame.
    pub tool: Option<[Vec3<Trace>; 2]>,
    /// The command of each output that does not move the tool, in its own unit.
    pub commands: Vec<Real<Trace>>,
}

/// What follows one output.
#[derive(Clone, Debug)]
enum Output {
    Twist,
    /// The tool's position (0) or rotation (1), and the axis.
    Tool(usize, usize),
    Single(Channel),
}

/// The outputs' meaning, and where they go.
#[derive(Clone, Debug)]
pub struct Control {
    /// What the policy commands.
    pub action: Action,
    /// The end effector, if the action has one.
    pub tool: Option<Tool>,
    outputs: Vec<Output>,
    /// The outputs that move the tool.
    arm: Range<usize>,
    /// The joints that follow the tool's outputs, and those that follow a twist.
    followers: Vec<Channel>,
    wheels: Vec<Channel>,
    /// Where each output's joint is in `qpos`, if it has one.
    positions: Vec<Option<usize>>,
}

fn tool_outputs(tool: &Tool) -> Vec<(String, Description, Output)> {
    let turns = match tool.turning {
        Turning::Full => 0..3,
        Turning::Yaw => 2..3,
        _ => 0..0,
    };
    let output = |(part, axis): (usize, usize)| {
        let mut drive = Drive::default();
        drive.kind = [DriveKind::ToolPosition, DriveKind::ToolRotation][part];
        (TOOL[part][axis].to_owned(), (["m", "rad"][part], None, drive), Output::Tool(part, axis))
    };
    (0..3).map(|axis| (0, axis)).chain(turns.map(|axis| (1, axis))).map(output).collect()
}

impl Control {
    /// The first of `channels` are the joints of the `tool`.
    pub(super) fn new(
        config: &ActionConfig,
        (tool, channels): (Option<Tool>, Vec<Channel>),
        model: &Model,
        start: &Keyframe,
    ) -> Result<Self, Invalid> {
        let mut action = Action::default();
        action.chunk = config.chunk.unwrap_or(1);
        Bound::Between(1.0, LONGEST_CHUNK).check("chunk", action.chunk as f64)?;
        action.wheels = channels.iter().filter_map(|channel| channel.wheel(model)).collect();
        let (wheels, mut channels): (Vec<_>, Vec<_>) =
            channels.into_iter().partition(|channel| channel.gearing.is_some());
        let twist = wheels::outputs(&action.wheels).into_iter();
        let mut outputs: Vec<_> =
            twist.map(|(name, about)| (name.to_owned(), about, Output::Twist)).collect();

        let (first, mut followers) = (outputs.len(), Vec::new());
        let mut arm = first..first + tool.as_ref().map_or(0, |tool| tool.joints.len());
        if let Some(tool) = tool.as_ref().filter(|tool| tool.steering == Steering::Tool) {
            followers.extend(channels.drain(..arm.len()));
            outputs.extend(tool_outputs(tool));
            arm.end = outputs.len();
        }
        let single =
            |channel: Channel| (channel.name.clone(), channel.describe(model), Output::Single(channel));
        outputs.extend(channels.into_iter().map(single));

        let (described, outputs): (Vec<_>, Vec<_>) =
            outputs.into_iter().map(|(name, about, output)| ((name, about), output)).unzip();
        let position = |output: &Output| match output {
            Output::Single(channel) => channel.joint.map(|(joint, _)| model.joints[joint].qpos),
            _ => None,
        };
        let positions = outputs.iter().map(position).collect();
        let mut control = Self { action, tool, outputs, arm, followers, wheels, positions };
        control.span(config, &described, model, start)?;
        Ok(control)
    }

    /// Gives each output its range, and its entry in the contract.
    fn span(
        &mut self,
        config: &ActionConfig,
        described: &[(String, Description)],
        model: &Model,
        start: &Keyframe,
    ) -> Result<(), Invalid> {
        let names = described.iter().map(|(name, _)| name.as_str()).enumerate();
        let names = Names::new("commanded joint or actuator", names);
        let (scales, offsets) =
            (names.assign("scale", config.scale.as_ref())?, names.assign("offset", config.offset.as_ref())?);
        let clips = names.assign("clip", config.clip.as_ref())?;
        let is_position = |at: usize| {
            matches!(
                described[at].1.2.kind,
                DriveKind::Position | DriveKind::ToolPosition | DriveKind::ToolRotation
            )
        };
        let origins =
            names.only("commanded position", is_position).assign("relative", config.relative.as_ref())?;
        let key = match &config.keyframe {
            Some(_) if scales.is_empty() => {
                return Err(Invalid::new("keyframe", "would do nothing without `action.scale`"));
            }
            Some(name) => {
                &model.keyframes
                    [Names::keyframes(model).one(name).map_err(|fault| fault.within("keyframe"))?]
            }
            None => start,
        };

        for (at, (name, (unit, whole, mut drive))) in described.iter().cloned().enumerate() {
            drive.relative = origins.get(&at).and_then(|origin| match origin {
                Origin::Step => Some(Relative::Step),
                Origin::Chunk => Some(Relative::Chunk),
                Origin::Absolute => None,
            });
            let is_relative = drive.relative.is_some();
            if is_relative && offsets.contains_key(&at) {
                let fault = Invalid::new("offset", format!("`{name}` is relative, and so has no offset"));
                let is_for_all = matches!(config.offset, Some(ByName::All(_)));
                return Err(if is_for_all { fault.help("give a table of patterns") } else { fault });
            }
            let rest = |key| match (&self.outputs[at], &self.tool) {
                (Output::Single(channel), _) if !is_relative => channel.rest(model, key),
                (Output::Tool(part, axis), Some(tool)) if !is_relative => tool.in_keyframe(key)[*part][*axis],
                _ => 0.0,
            };
            let range = match (scales.get(&at), offsets.get(&at), whole) {
                (Some(scale), offset, _) => {
                    Bound::Positive.check("scale", scale.abs())?;
                    let offset = offset.copied().unwrap_or(rest(key));
                    Bound::Any.check("offset", offset)?;
                    [offset - scale, offset + scale]
                }
                (None, Some(_), _) => {
                    return Err(Invalid::new("offset", format!("needs an `action.scale` for `{name}`")));
                }
                (None, None, Some(whole)) if whole[0] < whole[1] && !is_relative => whole,
                (None, None, _) => {
                    let reason = if is_relative { "is relative, and so has" } else { "has" };
                    return Err(Invalid::new(
                        "",
                        format!("`{name}` {reason} no limits for the action to span"),
                    )
                    .help("give it an `action.scale`"));
                }
            };
            drive.clip = overlap(overlap(drive.clip, clips.get(&at).copied()), whole.filter(|_| is_relative));
            let spanned = Some(ordered(range)).filter(|_| !is_relative);
            if let (Some([low, high]), Some(clip)) = (overlap(drive.clip, spanned), drive.clip)
                && low >= high
            {
                let message = format!(
                    "the action for `{name}` would do nothing, since it spans {range:?} and is clipped to {clip:?}"
                );
                return Err(Invalid::new(if clips.contains_key(&at) { "clip" } else { "scale" }, message));
            }
            self.action.push(&name, unit, range, rest(start));
            self.action.drives.push(drive);
            // The middle of a range is zero, and not what rounding leaves of it.
            if self.action.neutral[at].abs() < 1e-12 {
                self.action.neutral[at] = 0.0;
            }
        }
        Ok(())
    }

    /// For each output, the measured position that it is added to, or zero if it is not relative.
    pub fn measured(&self, k: &Context<Trace>, state: &State) -> Vec<Real<Trace>> {
        let tool = self.tool.as_ref().map(|tool| tool.measure(k, state.qpos));
        let measure = |at: usize| match (&self.outputs[at], tool, self.positions[at]) {
            _ if self.action.drives[at].relative.is_none() => 0.0.into(),
            (Output::Tool(part, axis), Some(tool), _) => tool[*part].to_array()[*axis],
            (.., position) => position.map_or(0.0.into(), |position| k.get(state.qpos, position)),
        };
        (0..self.outputs.len()).map(measure).collect()
    }

    /// Half the width of an output's range, and its middle.
    fn line(&self, at: usize) -> [f64; 2] {
        let (low, high) = (self.action.low[at], self.action.high[at]);
        [0.5 * (high - low), 0.5 * (high + low)]
    }

    fn clipped(&self, at: usize, command: Real<Trace>) -> Real<Trace> {
        self.action.drives[at].clip.map_or(command, |[low, high]| command.clamp(low, high))
    }

    /// The joints and actuators that take orders, after any twist.
    fn channels(&self) -> impl Iterator<Item = &Channel> {
        let singles = self.outputs.iter().filter_map(|output| match output {
            Output::Single(channel) => Some(channel),
            _ => None,
        });
        self.followers.iter().chain(singles)
    }

    /// Each order's name, unit and drive, and its value in a keyframe: a twist, then joints and actuators.
    pub fn orders(&self, model: &Model, key: &Keyframe) -> Vec<(String, &'static str, Drive, f64)> {
        let twist = wheels::outputs(&self.action.wheels).into_iter();
        let twist = twist.map(|(name, about)| (name.to_owned(), about, 0.0));
        let others = self.channels().map(|one| (one.name.clone(), one.describe(model), one.rest(model, key)));
        twist.chain(others).map(|(name, (unit, _, drive), rest)| (name, unit, drive, rest)).collect()
    }

    /// The orders for outputs that are from −1 to 1.
    pub fn translate(
        &self,
        k: &Context<Trace>,
        outputs: &[Real<Trace>],
        state: &State,
        carry: Option<Carry>,
    ) -> Vec<Real<Trace>> {
        let (mut commands, mut target) = (Vec::new(), [[Real::from(0.0); 3]; 2]);
        for (at, mut origin) in self.measured(k, state).into_iter().enumerate() {
            let carried = carry.zip(self.action.drives[at].relative);
            if let Some((Carry { first, origins }, _)) = carried {
                origin = first.select(origin, k.get(origins, at));
            }
            let [half, middle] = self.line(at);
            let command = self.clipped(at, outputs[at].mul_add(half, origin + middle));
            if let Some((Carry { origins, .. }, relative)) = carried {
                k.set(origins, at, if relative == Relative::Step { command } else { origin });
            }
            match &self.outputs[at] {
                Output::Tool(part, axis) => target[*part][*axis] = command,
                Output::Twist | Output::Single(_) => commands.push(command),
            }
        }
        if let Some(tool) = self.tool.as_ref().filter(|_| !self.followers.is_empty()) {
            let positions = tool.solve(k, state.qpos, target.map(|[x, y, z]| Vec3 { x, y, z }));
            commands.splice(self.arm.start..self.arm.start, positions);
        }
        commands
    }

    /// Sets the controls from orders.
    pub(super) fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>], state: &State) {
        let (twist, others) = orders.split_at(self.arm.start);
        for (channel, wheel) in self.wheels.iter().zip(&self.action.wheels) {
            channel.set(k, twist[0].mul_add(wheel.per_speed, twist[1] * wheel.per_turn), state.ctrl);
        }
        self.channels().zip(others).for_each(|(channel, order)| channel.set(k, *order, state.ctrl));
    }

    /// The names of the outputs that do not move the tool.
    pub fn others(&self) -> Vec<&str> {
        let names = self.action.names.iter().enumerate();
        names.filter(|(at, _)| !self.arm.contains(at)).map(|(_, name)| name.as_str()).collect()
    }

    /// The outputs that head for `aim`. None that is relative is beyond `pace`, and the tool keeps its direction.
    pub fn towards(&self, k: &Context<Trace>, state: &State, aim: Aim, pace: f64) -> Vec<Real<Trace>> {
        let mut targets = aim.commands;
        if let Some((tool, target)) = self.tool.as_ref().zip(aim.tool) {
            let coordinate = |output: &Output| match output {
                Output::Tool(part, axis) => Some(target[*part].to_array()[*axis]),
                _ => None,
            };
            let arm = match tool.steering {
                Steering::Tool => self.outputs.iter().filter_map(coordinate).collect(),
                Steering::Joints => tool.solve(k, state.qpos, target),
            };
            targets.splice(self.arm.start..self.arm.start, arm);
        }
        let output = |(at, origin): (usize, Real<Trace>)| {
            let [half, middle] = self.line(at);
            (self.clipped(at, targets[at]) - origin - middle) * (1.0 / half)
        };
        let outputs: Vec<_> = self.measured(k, state).into_iter().enumerate().map(output).collect();

        let drives = &self.action.drives;
        let goes_with = |at: usize, other: usize| {
            let is_alike =
                self.arm.contains(&at) && self.arm.contains(&other) && drives[at].kind == drives[other].kind;
            drives[at].relative.and(drives[other].relative).is_some() && (at == other || is_alike)
        };
        let slowed = |at: usize| {
            let group = (0..outputs.len()).filter(|other| goes_with(at, *other));
            let largest = group.fold(Real::from(pace), |largest, other| largest.max(outputs[other].abs()));
            let output = outputs[at] * (pace / largest);
            // What is not finite stays so, for the step to report.
            output.is_finite().select(output.clamp(-1.0, 1.0), output)
        };
        (0..outputs.len()).map(slowed).collect()
    }
}
