//! The state in which an episode begins.

use std::f64::consts::PI;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Quat, Real, Stream, Trace, Vec3};
use rollcage_rigid::State;
use rollcage_scene::Model;
use rollcage_scene::model::{JointKind, Keyframe};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Composed;
use super::actuators::{Law, leader, on_joint, single_joints};
use super::config::rotation;
use crate::draw::{rotation_within, uniform};
use crate::{ByName, Names};

/// How each episode begins. A `_range` is the half-width of a uniform draw.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct StartConfig {
    /// The keyframe to start from. Without one the scene starts as it is drawn, at rest.
    pub keyframe: Option<String>,
    /// Positions of hinges and slides that replace the keyframe's, in rad or m. The result is the default pose.
    pub joints: Option<ByName<f64>>,
    /// The spread of the joints' positions, in rad or m. They stay within their limits. One number is for the
    /// robot's joints alone.
    pub joint_position_range: Option<ByName<f64>>,
    /// The spread of their velocities, in rad/s or m/s.
    pub joint_velocity_range: Option<ByName<f64>>,
    /// For the robot's base, which must be free: the keys of `start.bodies.NAME`.
    #[schemars(with = "Option<IndexMap<String, f64>>")]
    pub base: Option<BodyStart>,
    /// Free bodies, by pattern. Each body has its own draws.
    pub bodies: IndexMap<String, BodyStart>,
    /// An expression from 0 to 1, such as a curriculum, that scales the ranges and angles.
    pub strength: Option<String>,
}

/// How a free body begins.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct BodyStart {
    /// Where its origin is, in place of the keyframe's, in m.
    pub position: Option<[f64; 3]>,
    /// Its orientation, in place of the keyframe's: w, x, y, z.
    pub orientation: Option<[f64; 4]>,
    /// The same as roll, pitch and yaw about the world's axes, in rad.
    pub rpy: Option<[f64; 3]>,
    /// The spread of positions along the world's axes, in m.
    pub position_range: [f64; 3],
    /// The spread of headings, in rad.
    pub yaw_range: f64,
    /// It is turned further, uniformly over the rotations by at most this angle, in rad.
    pub max_angle: f64,
    /// The spread of its origin's velocities along the world's axes, in m/s.
    pub velocity_range: [f64; 3],
    /// The spread of its body rates, in rad/s.
    pub angular_velocity_range: [f64; 3],
}

/// A [`StartConfig`] with its names resolved.
#[derive(Clone, Debug)]
pub(super) struct Start {
    /// The middle of the draws.
    pub(super) key: Keyframe,
    /// By joint.
    position_ranges: IndexMap<usize, f64>,
    velocity_ranges: IndexMap<usize, f64>,
    bodies: IndexMap<usize, BodyStart>,
}

impl Start {
    pub(super) fn new(config: &StartConfig, scene: &Composed) -> Result<Self, Invalid> {
        let (model, own) = (&scene.model, scene.joints());
        let mut key = match &config.keyframe {
            Some(name) => model.keyframes
                [Names::keyframes(model).one(name).map_err(|fault| fault.within("keyframe"))?]
            .clone(),
            None => model.drawn.clone(),
        };
        let by_joint = |key: &str, setting: &Option<ByName<f64>>, bound: Bound| {
            let is_for_all = matches!(setting, Some(ByName::All(_)));
            let keep = |joint: usize| leader(model, joint).is_none() && (!is_for_all || own.contains(&joint));
            let values = single_joints(model)
                .only("hinge or slide that mimics no other", keep)
                .assign(key, setting.as_ref())?;
            values.values().try_for_each(|value| bound.check(key, *value)).map(|()| values)
        };
        let positions = by_joint("joints", &config.joints, Bound::Any)?;
        for (at, position) in &positions {
            let joint = &model.joints[*at];
            if let Some(limit) =
                joint.limit.filter(|limit| !(limit.range[0]..=limit.range[1]).contains(position))
            {
                let message =
                    format!("{position} is outside the limits of `{}`, {:?}", joint.name, limit.range);
                return Err(Invalid::new("joints", message).help("angles are in radians"));
            }
            key.qpos[joint.qpos] = *position;
            for actuator in on_joint(model, *at) {
                if let Some([factor, addend]) =
                    Law::of(&model.actuators[actuator]).filter(|law| law.kp > 0.0).map(|law| law.control())
                {
                    key.ctrl[actuator] = position * factor + addend;
                }
            }
        }
        for (follower, leader, polynomial) in
            followers(model, |joint| config.keyframe.is_none() || positions.contains_key(&joint))
        {
            let [follower, leader] = [follower, leader].map(|joint| model.joints[joint].qpos);
            let along = key.qpos[leader] - model.drawn.qpos[leader];
            key.qpos[follower] = model.drawn.qpos[follower]
                + polynomial.iter().rev().fold(0.0, |sum, factor| sum * along + factor);
        }
        Ok(Self {
            position_ranges: by_joint(
                "joint_position_range",
                &config.joint_position_range,
                Bound::NonNegative,
            )?,
            velocity_ranges: by_joint(
                "joint_velocity_range",
                &config.joint_velocity_range,
                Bound::NonNegative,
            )?,
            bodies: free_bodies(config, scene, &mut key)?,
            key,
        })
    }

    /// Scatters a state that is the keyframe's.
    pub(super) fn draw(
        &self,
        k: &Context<Trace>,
        model: &Model,
        state: &State,
        stream: Stream<Trace>,
        strength: Real<Trace>,
    ) {
        let strength = strength.clamp(0.0, 1.0);
        let spread = |name: &str, number: usize, range: f64| match range {
            0.0 => Real::from(0.0),
            _ => uniform(stream, name, number).mul_add(2.0, -1.0) * range * strength,
        };
        for (at, range) in &self.position_ranges {
            let (joint, middle) = (&model.joints[*at], self.key.qpos[model.joints[*at].qpos]);
            let drawn = spread("start.joint_position", *at, *range) + middle;
            let within =
                joint.limit.map(|limit| drawn.clamp(limit.range[0].min(middle), limit.range[1].max(middle)));
            k.set(state.qpos, joint.qpos, within.unwrap_or(drawn));
        }
        for (at, range) in &self.velocity_ranges {
            k.add(state.qvel, model.joints[*at].dof, spread("start.joint_velocity", *at, *range));
        }
        let is_drawn =
            |joint| self.position_ranges.contains_key(&joint) || self.velocity_ranges.contains_key(&joint);
        for (follower, leader, polynomial) in followers(model, is_drawn) {
            let [follower, leader] = [follower, leader].map(|joint| &model.joints[joint]);
            let along = k.get(state.qpos, leader.qpos) - model.drawn.qpos[leader.qpos];
            let step = |(value, slope): (Real<Trace>, Real<Trace>), factor: &f64| {
                (value.mul_add(along, *factor), slope.mul_add(along, value))
            };
            let (value, slope) = polynomial.iter().rev().fold((0.0.into(), 0.0.into()), step);
            k.set(state.qpos, follower.qpos, value + model.drawn.qpos[follower.qpos]);
            k.set(state.qvel, follower.dof, slope * k.get(state.qvel, leader.dof));
        }

        for (at, body) in &self.bodies {
            let (joint, name) = (&model.joints[*at], |what: &str| format!("start.{at}.{what}"));
            let (qpos, qvel) = (state.qpos.slice(joint.qpos, 7), state.qvel.slice(joint.dof, 6));
            for axis in 0..3 {
                k.add(qpos, axis, spread(&name("position"), axis, body.position_range[axis]));
                k.add(qvel, axis, spread(&name("velocity"), axis, body.velocity_range[axis]));
                k.add(
                    qvel,
                    3 + axis,
                    spread(&name("angular_velocity"), axis, body.angular_velocity_range[axis]),
                );
            }
            let yaw = spread(&name("yaw"), 0, body.yaw_range);
            let mut orientation =
                Quat::from_axis_angle(Vec3::new(0.0, 0.0, 1.0), yaw) * k.get_quat(qpos.slice(3, 4));
            if body.max_angle > 0.0 {
                let (axis, angle) = rotation_within(stream, &name("turn"), body.max_angle.min(PI));
                orientation = Quat::from_axis_angle(axis, angle * strength) * orientation;
            }
            k.set_quat(qpos.slice(3, 4), orientation);
        }
    }
}

/// Each joint that follows one that is `moved`, directly or not, with its leader and its polynomial. A leader
/// comes before its followers.
fn followers(model: &Model, moved: impl Fn(usize) -> bool) -> Vec<(usize, usize, [f64; 5])> {
    let leaders = |joint: usize| {
        std::iter::successors(leader(model, joint), |(joint, _)| leader(model, *joint))
            .take(model.joints.len())
    };
    let mut found: Vec<usize> =
        (0..model.joints.len()).filter(|joint| leaders(*joint).any(|(leader, _)| moved(leader))).collect();
    found.sort_by_key(|joint| leaders(*joint).count());
    found
        .into_iter()
        .filter_map(|joint| leader(model, joint).map(|(leader, polynomial)| (joint, leader, polynomial)))
        .collect()
}

/// The starts of the free bodies, by joint. Their poses go into `key`.
fn free_bodies(
    config: &StartConfig,
    scene: &Composed,
    key: &mut Keyframe,
) -> Result<IndexMap<usize, BodyStart>, Invalid> {
    let model = &scene.model;
    let free_joint = |body: usize| {
        model.bodies[body].joints.clone().find(|joint| model.joints[*joint].kind == JointKind::Free)
    };
    let mut tables = Vec::new();
    if let Some(start) = &config.base {
        let fixed = || {
            Invalid::new(
                "base",
                format!("would do nothing, since `{}` has no free joint", model.bodies[scene.base].name),
            )
            .help("set `robot.base = \"free\"`, or place the robot with `robot.position`")
        };
        tables.push((
            "base".to_owned(),
            start,
            vec![model.lineage(scene.base).find_map(free_joint).ok_or_else(fixed)?],
        ));
    }
    let free = Names::bodies(model).only("free body", |body| free_joint(body).is_some());
    for (pattern, start) in &config.bodies {
        let table = format!("bodies.{pattern}");
        let bodies = free.matching(pattern).map_err(|fault| fault.within(&table))?;
        tables.push((table, start, bodies.into_iter().filter_map(free_joint).collect()));
    }

    let mut found = IndexMap::new();
    for (table, start, joints) in tables {
        for joint in joints {
            start
                .place(&mut key.qpos[model.joints[joint].qpos..][..7])
                .map_err(|fault| fault.within(&table))?;
            if found.insert(joint, start.clone()).is_some() {
                let name = &model.bodies[model.joints[joint].body].name;
                return Err(Invalid::new(
                    &table,
                    format!("another table gives the start of `{name}` already"),
                ));
            }
        }
    }
    Ok(found)
}

impl BodyStart {
    /// Checks each number, and sets a free joint's position coordinates.
    fn place(&self, qpos: &mut [f64]) -> Result<(), Invalid> {
        Bound::NonNegative.check_all("position_range", &self.position_range)?;
        Bound::NonNegative.check_all("velocity_range", &self.velocity_range)?;
        Bound::NonNegative.check_all("angular_velocity_range", &self.angular_velocity_range)?;
        for (key, angle) in [("yaw_range", self.yaw_range), ("max_angle", self.max_angle)] {
            Bound::Between(0.0, 3.15)
                .check(key, angle)
                .map_err(|fault| fault.help("angles are in radians"))?;
        }
        if let Some(position) = self.position {
            Bound::Any.check_all("position", &position)?;
            qpos[..3].copy_from_slice(&position);
        }
        if let Some(turn) = rotation(self.orientation, self.rpy)? {
            qpos[3..].copy_from_slice(&[turn.w, turn.i, turn.j, turn.k]);
        }
        Ok(())
    }
}
