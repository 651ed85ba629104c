//! An arm's end effector: where its joints put it, and the joint positions that put it somewhere.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Lanes, Quat, Real, Reals, Trace, Vec3};
use rollcage_scene::model::{Frame, Joint, JointKind, Keyframe, Pose, Vector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Composed;
use super::actuators::{single_joints, without_mimics};
use crate::{Names, Patterns, links};

/// The rounds of inverse kinematics in a control step.
const ITERATIONS: usize = 6;
/// The least damping, and the error in position that counts as much as a radian, in lengths of the arm.
const DAMPING: f64 = 0.01;
const RADIAN: f64 = 0.1;
/// The share of the way to the default pose that an arm with joints to spare goes in a control step.
const POSTURE: f64 = 0.1;

/// An arm's end effector. Its outputs are in the frame of the robot's base, and the arm's position servos follow
/// them through inverse kinematics. It gives the quantities `tool.*`.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolConfig {
    /// The site, body or link that it is on.
    pub frame: String,
    /// Where it is in that frame, in m.
    #[serde(default)]
    pub position: [f64; 3],
    /// Patterns for the joints that move it, if not all those between it and the base.
    pub joints: Option<Patterns>,
    /// How it turns.
    #[serde(default)]
    pub rotation: Turning,
    /// What the policy commands.
    #[serde(default)]
    pub control: Steering,
}

/// How an end effector turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Turning {
    /// It keeps the orientation that it has in the default pose.
    #[default]
    Fixed,
    /// From there about the base's z axis, by the output `tool_rz`.
    Yaw,
    /// From there by the rotation vector `tool_rx`, `tool_ry`, `tool_rz`.
    Full,
    /// However its position takes it.
    Free,
}

/// What the outputs for an arm are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Steering {
    /// `tool_x`, `tool_y`, `tool_z`, and those of its rotation.
    #[default]
    Tool,
    /// The positions of its joints. The tool then serves only terms and the expert.
    Joints,
}

/// A joint on the way from the base to the tool.
#[derive(Clone, Debug)]
struct Link {
    /// Its body's frame, in that of the joint before.
    pose: Pose,
    joint: Joint,
    /// Its position as drawn, and in the default pose.
    zero: f64,
    rest: f64,
}

/// The settings of `action.tool`, with their names resolved.
#[derive(Clone, Debug)]
pub struct Tool {
    /// How it turns.
    pub turning: Turning,
    pub(super) steering: Steering,
    /// The body that carries it, and where.
    pub(super) mount: (usize, Pose),
    /// The joints that move it, and their places in `chain`.
    pub(super) joints: Vec<usize>,
    places: Vec<usize>,
    chain: Vec<Link>,
    /// Its frame, in that of the last joint.
    tip: Pose,
    /// The sum of the distances along the chain, in m.
    length: f64,
}

/// The tool's frame, and each joint's axis and a point on that, in the base's frame.
struct Reach<L> {
    position: Vec3<L>,
    rotation: Quat<L>,
    axes: Vec<[Vec3<L>; 2]>,
}

fn vector<L: Lanes>(vector: &Vector) -> Vec3<L> {
    Vec3::new(vector.x, vector.y, vector.z)
}

impl<L: Lanes> Reach<L> {
    fn advance(&mut self, pose: &Pose) {
        self.position = self.position + self.rotation.rotate(vector(&pose.translation.vector));
        self.rotation = self.rotation * Quat { w: pose.rotation.w.into(), v: vector(&pose.rotation.imag()) };
    }
}

/// The axis of a rotation times its angle, which is at most π.
fn rotation_vector<L: Lanes>(rotation: Quat<L>) -> Vec3<L> {
    let sine = rotation.v.norm().max(1e-12);
    rotation.v * (sine.atan2(rotation.w.abs()) / sine * rotation.w.lt(0.0).select(-2.0, 2.0))
}

impl Tool {
    pub(super) fn new(config: &ToolConfig, scene: &Composed) -> Result<Self, Invalid> {
        let (model, base) = (&scene.model, &scene.model.bodies[scene.base]);
        Bound::Any.check_all("position", &config.position)?;
        let sites = model.sites.iter().enumerate().map(|(at, site)| (site.name.as_str(), Frame::Site(at)));
        let parts: Vec<_> = sites.chain(links(model)).collect();
        let names = Names::new("site or body", parts.iter().map(|part| part.0).enumerate());
        let (body, pose) =
            scene.place(parts[names.one(&config.frame).map_err(|fault| fault.within("frame"))?].1);
        let mount = (body, pose * Pose::from(Vector::from(config.position)));

        let mut bodies: Vec<usize> = model.lineage(body).take_while(|body| *body != scene.base).collect();
        bodies.reverse();
        let numbers: Vec<usize> = bodies.iter().flat_map(|body| model.bodies[*body].joints.clone()).collect();
        let is_carried = bodies.first().is_some_and(|first| model.bodies[*first].parent == scene.base);
        if !is_carried || numbers.is_empty() || numbers.iter().any(|at| model.joints[*at].kind.dofs() > 1) {
            let message = format!("no chain of hinges and slides leads to it from the base `{}`", base.name);
            return Err(Invalid::new("frame", message).help("`robot.base_body` chooses the base"));
        }
        let joints = match &config.joints {
            Some(patterns) => single_joints(model)
                .only("joint between the base and the tool", |joint| numbers.contains(&joint))
                .find(patterns),
            None if base.joints.clone().any(|joint| model.joints[joint].kind.dofs() == 1) => {
                let message = format!("must be given, since the base `{}` has a joint of its own", base.name);
                Err(Invalid::new("", message)
                    .help("to use that joint too, set `robot.base_body = \"world\"`"))
            }
            None => Ok(numbers.clone()),
        };
        let joints = joints
            .and_then(|joints| without_mimics(model, &joints))
            .map_err(|fault| fault.within("joints"))?;

        let (mut chain, mut pending) = (Vec::new(), Pose::identity());
        for body in bodies.iter().map(|body| &model.bodies[*body]) {
            pending *= body.pose;
            for joint in &model.joints[body.joints.clone()] {
                let (pose, zero) = (std::mem::take(&mut pending), model.drawn.qpos[joint.qpos]);
                chain.push(Link { pose, joint: joint.clone(), zero, rest: zero });
            }
        }
        let tip = pending * mount.1;
        let poses = chain[1..].iter().map(|link| &link.pose).chain([&tip]);
        Ok(Self {
            length: poses.map(|pose| pose.translation.vector.norm()).sum::<f64>().max(0.01),
            places: joints.iter().filter_map(|joint| numbers.iter().position(|at| at == joint)).collect(),
            turning: config.rotation,
            steering: config.control,
            mount,
            joints,
            chain,
            tip,
        })
    }

    /// Takes the default pose, from which its rotation is measured.
    pub(super) fn rest_at(&mut self, key: &Keyframe) {
        self.chain.iter_mut().for_each(|link| link.rest = key.qpos[link.joint.qpos]);
    }

    fn reach<L: Lanes>(&self, positions: impl IntoIterator<Item = Real<L>>) -> Reach<L> {
        let rotation = Quat { w: 1.0.into(), v: Vec3::zero() };
        let mut reach = Reach { position: Vec3::zero(), rotation, axes: Vec::new() };
        for (Link { pose, joint, zero, .. }, position) in self.chain.iter().zip(positions) {
            reach.advance(pose);
            let (axis, anchor) = (vector(&joint.axis), vector(&joint.anchor));
            let [along, pivot] =
                [reach.rotation.rotate(axis), reach.position + reach.rotation.rotate(anchor)];
            if joint.kind == JointKind::Slide {
                reach.position = along.mul_add(position - *zero, reach.position);
            } else {
                reach.rotation = reach.rotation * Quat::from_axis_angle(axis, position - *zero);
                reach.position = pivot - reach.rotation.rotate(anchor);
            }
            reach.axes.push([along, pivot]);
        }
        reach.advance(&self.tip);
        reach
    }

    fn at_rest<L: Lanes>(&self) -> Reach<L> {
        self.reach(self.chain.iter().map(|link| link.rest.into()))
    }

    fn coordinates<L: Lanes>(&self, reach: &Reach<L>) -> [Vec3<L>; 2] {
        [reach.position, rotation_vector(reach.rotation * self.at_rest().rotation.conjugate())]
    }

    /// Its position, and its rotation vector from the default pose, in the base's frame.
    pub fn measure(&self, k: &Context<Trace>, qpos: Reals) -> [Vec3<Trace>; 2] {
        self.coordinates(&self.reach(self.chain.iter().map(|link| k.get(qpos, link.joint.qpos))))
    }

    /// The same in a keyframe.
    pub(super) fn in_keyframe(&self, key: &Keyframe) -> [[f64; 3]; 2] {
        let reach = self.reach::<f64>(self.chain.iter().map(|link| key.qpos[link.joint.qpos].into()));
        self.coordinates(&reach).map(|vector| vector.to_array().map(Real::value))
    }

    /// The positions of its joints that bring it nearest to a target, found by damped least squares from where
    /// they are. The damping grows with the error, so a target that is out of reach does no harm.
    pub(super) fn solve(
        &self,
        k: &Context<Trace>,
        qpos: Reals,
        [position, turn]: [Vec3<Trace>; 2],
    ) -> Vec<Real<Trace>> {
        let angle = turn.norm().max(1e-12);
        let rotation = Quat::from_axis_angle(turn * (1.0 / angle), angle) * self.at_rest().rotation;
        let (rows, radian) = (if self.turning == Turning::Free { 3 } else { 6 }, RADIAN * self.length);
        let twist = |linear: Vec3<Trace>, angular: Vec3<Trace>| {
            [linear.to_array(), (angular * radian).to_array()].concat()[..rows].to_vec()
        };
        let posture = if self.places.len() > rows { POSTURE } else { 0.0 };
        let cells: Vec<_> = self.chain.iter().map(|link| k.cell(k.get(qpos, link.joint.qpos))).collect();
        k.repeat(ITERATIONS, |iteration| {
            let reach = self.reach(cells.iter().map(|cell| cell.get()));
            let mut error =
                twist(position - reach.position, rotation_vector(rotation * reach.rotation.conjugate()));
            let damping = dot(&error, &error).mul_add(0.5, (DAMPING * self.length).powi(2));
            let column = |at: &usize| match (self.chain[*at].joint.kind, reach.axes[*at]) {
                (JointKind::Slide, [along, _]) => twist(along, Vec3::zero()),
                (_, [along, pivot]) => twist(along.cross(reach.position - pivot), along),
            };
            let columns: Vec<_> = self.places.iter().map(column).collect();

            // The first round drifts towards the default pose, and makes up for what that does to the tool.
            let pull = iteration.eq(0).to_real() * posture;
            let drifts: Vec<_> =
                self.places.iter().map(|at| (self.chain[*at].rest - cells[*at].get()) * pull).collect();
            let jacobian: Vec<Vec<_>> =
                (0..rows).map(|row| columns.iter().map(|column| column[row]).collect()).collect();
            error.iter_mut().zip(&jacobian).for_each(|(error, row)| *error -= dot(row, &drifts));

            let wrench = solve_damped(&jacobian, damping, error);
            for ((at, column), drift) in self.places.iter().zip(&columns).zip(drifts) {
                let (moved, limit) =
                    (cells[*at].get() + drift + dot(column, &wrench), self.chain[*at].joint.limit);
                cells[*at].set(limit.map_or(moved, |limit| moved.clamp(limit.range[0], limit.range[1])));
            }
        });
        self.places.iter().map(|at| cells[*at].get()).collect()
    }
}

fn dot(first: &[Real<Trace>], second: &[Real<Trace>]) -> Real<Trace> {
    first.iter().zip(second).fold(0.0.into(), |sum, (first, second)| first.mul_add(*second, sum))
}

/// Solves `(J Jᵀ + damping) x = values`, by Cholesky's method.
fn solve_damped(
    jacobian: &[Vec<Real<Trace>>],
    damping: Real<Trace>,
    mut values: Vec<Real<Trace>>,
) -> Vec<Real<Trace>> {
    let mut lower: Vec<Vec<Real<Trace>>> = Vec::new();
    for (at, own) in jacobian.iter().enumerate() {
        let mut row = Vec::new();
        for (earlier, other) in lower.iter().zip(jacobian) {
            row.push((dot(own, other) - dot(&row, earlier)) / earlier[row.len()]);
        }
        let pivot = (dot(own, own) + damping - dot(&row, &row)).max(damping).sqrt();
        values[at] = (values[at] - dot(&row, &values)) / pivot;
        row.push(pivot);
        lower.push(row);
    }
    for (at, row) in lower.iter().enumerate().rev() {
        let value = values[at] / row[at];
        values[at] = value;
        values[..at].iter_mut().zip(row).for_each(|(earlier, factor)| *earlier -= *factor * value);
    }
    values
}
