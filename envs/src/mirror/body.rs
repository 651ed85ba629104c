//! Which joints, feet and rotors of a robot are each other's mirror images, and so how its quantities change.

use rollcage_contract::settings::Invalid;
use rollcage_contract::{DriveKind, Mirror};
use rollcage_sim::articulated::{Articulated, body_poses};
use rollcage_sim::scene::model::{JointKind, Pose, Vector};

use crate::TaskModel;

/// Two parts match if they are within this share of the robot's size.
const TOLERANCE: f64 = 0.02;
const POLAR: [f64; 3] = [1.0, -1.0, 1.0];
const AXIAL: [f64; 3] = [-1.0, 1.0, -1.0];

pub(super) struct Body {
    pub(super) action: Mirror,
    /// Of the joints' speeds, the feet and the rotors.
    joints: Mirror,
    feet: Mirror,
    rotors: Mirror,
    /// Of a polar vector in the frame of the inertial sensor, if that has its axes along the base's.
    imu: Option<[f64; 3]>,
}

fn flip(vector: Vector) -> Vector {
    vector.component_mul(&Vector::from(POLAR))
}

fn signed(signs: &[f64]) -> Mirror {
    signs.iter().enumerate().map(|(at, sign)| (at, *sign, 0.0)).collect()
}

fn lopsided(what: impl std::fmt::Display) -> Invalid {
    Invalid::new("robot", format!("has no mirror image: {what}"))
}

/// For each of `count` parts, the one at the least `distance` from its image. It fails with the first that has none.
fn partners(count: usize, distance: impl Fn(usize, usize) -> f64) -> Result<Vec<usize>, usize> {
    let partner = |part: usize| {
        let nearest = (0..count).min_by(|a, b| distance(part, *a).total_cmp(&distance(part, *b)));
        nearest.filter(|other| distance(part, *other) < TOLERANCE).ok_or(part)
    };
    (0..count).map(partner).collect()
}

impl Body {
    pub(super) fn new(model: &TaskModel) -> Result<Self, Invalid> {
        let (joints, feet, rotors) = Default::default();
        let mut body = Self { action: signed(&[1.0, -1.0, 1.0, -1.0]), joints, feet, rotors, imu: None };
        if let Some(robot) = model.articulated() {
            body.pair_limbs(model, robot)?;
            body.action = body.of_drives(model)?;
            return Ok(body);
        }
        let wrenches = model.quadrotor().ok_or_else(|| lopsided("roads have none"))?.wrenches();
        let torque = |rotor: usize| Vector::from_row_slice(&wrenches[rotor][1..]);
        let distance = |a: usize, b: usize| (flip(torque(a)) + torque(b)).norm() / torque(a).norm();
        let pairs = partners(wrenches.len(), distance);
        let pairs = pairs.map_err(|rotor| {
            lopsided(format!("no rotor is opposite rotor {rotor} and turns the other way"))
        })?;
        body.rotors = pairs.into_iter().map(|rotor| (rotor, 1.0, 0.0)).collect();
        if model.contract().action.units[0] != "N" {
            body.action = body.rotors.clone();
        }
        Ok(body)
    }

    /// Goes by the default pose, as the base sees it.
    fn pair_limbs(&mut self, task: &TaskModel, robot: &Articulated) -> Result<(), Invalid> {
        let (model, key) = (&robot.scene.model, robot.default_pose());
        let poses = body_poses(model, &key.qpos, &key.mocap);
        let seen = |(body, pose): (usize, Pose)| poses[robot.scene.base].inv_mul(&poses[body]) * pose;
        let joints: Vec<_> = robot.scene.joints().into_iter().map(|joint| &model.joints[joint]).collect();
        let frames: Vec<Pose> = joints.iter().map(|joint| seen((joint.body, joint.anchor.into()))).collect();
        let size = frames.iter().map(|frame| frame.translation.vector.norm()).fold(1e-3, f64::max);
        let axis = |joint: usize| frames[joint].rotation * joints[joint].axis;
        let alignment = |a: usize, b: usize| {
            flip(axis(a)).dot(&axis(b)) * if joints[a].kind == JointKind::Hinge { -1.0 } else { 1.0 }
        };
        // A joint's anchor can be anywhere along its axis, so the depth in the tree tells those on one line apart.
        let depth = |joint: usize| model.lineage(joints[joint].body).count();
        let distance = |a: usize, b: usize| {
            let gap = flip(frames[a].translation.vector) - frames[b].translation.vector;
            let is_alike = joints[a].kind == joints[b].kind && depth(a) == depth(b);
            let apart = gap.cross(&axis(b)).norm() + 0.1 * gap.norm();
            if is_alike { apart / size + 1.0 - alignment(a, b).abs() } else { 1.0 }
        };
        let pairs = partners(joints.len(), distance).map_err(|joint| {
            lopsided(format!("no joint is opposite `{}` in the default pose", joints[joint].name))
        })?;
        self.joints = pairs
            .into_iter()
            .enumerate()
            .map(|(own, other)| (other, alignment(own, other).signum(), 0.0))
            .collect();

        if let Some(feet) = &task.walking.feet {
            let place = |foot: usize| {
                let geom = &model.geoms[feet.geoms[foot]];
                seen((geom.body, geom.pose)).translation.vector
            };
            let pairs = partners(feet.geoms.len(), |a, b| (flip(place(a)) - place(b)).norm() / size);
            let pairs = pairs
                .map_err(|foot| lopsided(format!("no foot is opposite foot {foot} in the default pose")))?;
            if !feet.keeps_rhythm(&pairs) {
                return Err(Invalid::new(
                    "feet.gait.offsets",
                    "the mirror image of this gait is another gait",
                ));
            }
            self.feet = pairs.into_iter().map(|foot| (foot, 1.0, 0.0)).collect();
        }
        let left = seen(robot.scene.place(robot.scene.imu)).rotation.inverse() * Vector::y();
        self.imu = (left.amax() > 0.9999)
            .then(|| [0, 1, 2].map(|axis| if axis == left.iamax() { -1.0 } else { 1.0 }));
        Ok(())
    }

    /// Of the joints' positions.
    fn of_positions(&self, model: &TaskModel) -> Mirror {
        let rest = |joint: usize| model.contract().joints[joint].default_position;
        let entries = self.joints.entries().enumerate();
        entries.map(|(own, (other, sign, _))| (other, sign, rest(own) - sign * rest(other))).collect()
    }

    fn of_drives(&self, model: &TaskModel) -> Result<Mirror, Invalid> {
        let (action, joints) = (&model.contract().action, &model.contract().joints);
        let value = |own: usize| {
            let (name, drive) = (&action.names[own], &action.drives[own]);
            let (other, sign, offset) = match drive.kind {
                DriveKind::ForwardSpeed => (own, 1.0, 0.0),
                DriveKind::TurnRate => (own, -1.0, 0.0),
                DriveKind::Position | DriveKind::Velocity | DriveKind::Torque => {
                    let is_absolute = drive.kind == DriveKind::Position && drive.relative.is_none();
                    let mirror = if is_absolute { self.of_positions(model) } else { self.joints.clone() };
                    let (other, sign, offset) =
                        mirror.entries().nth(joints.iter().position(|joint| joint.name == *name)?)?;
                    (action.names.iter().position(|name| *name == joints[other].name)?, sign, offset)
                }
                _ => return None,
            };
            let ends = [action.low[other], action.high[other]].map(|end| sign * end + offset);
            let error = (ends[0].min(ends[1]) - action.low[own]).abs()
                + (ends[0].max(ends[1]) - action.high[own]).abs();
            (error < 1e-3 * (action.high[own] - action.low[own])).then_some((other, sign, 0.0))
        };
        let refusal = |own: usize| {
            let message = format!(
                "`{}` has no mirror image: an opposite joint with the same range of commands",
                action.names[own]
            );
            Invalid::new("action", message)
        };
        (0..action.names.len()).map(|own| value(own).ok_or_else(|| refusal(own))).collect()
    }

    /// How a quantity changes, if that is known.
    pub(super) fn of_quantity(&self, model: &TaskModel, name: &str) -> Option<Mirror> {
        let (owner, what) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_bodily = ["base", "air"].contains(&owner)
            || owner.starts_with("forces.")
            || model.config.commands.contains_key(owner)
            || (owner == "sensor" && model.quadrotor().is_some());
        Some(match (owner, what) {
            ("action" | "previous_action", _) => self.action.clone(),
            ("time" | "curriculum", _) | ("terrain", "clearance" | "level" | "distance" | "crossed") => {
                signed(&[1.0])
            }
            ("twist", _) => signed(if what == "linear" { &POLAR[..2] } else { &AXIAL[2..] }),
            ("joints", "position") => self.of_positions(model),
            ("joints", _) => self.joints.clone(),
            ("rotors", _) => self.rotors.clone(),
            ("feet", "force") => {
                let feet = self.feet.sources.iter();
                feet.flat_map(|foot| (0..3).map(move |axis| (3 * foot + axis, POLAR[axis], 0.0))).collect()
            }
            ("feet", _) => self.feet.clone(),
            ("terrain", "scan") => {
                let [length, width] = model.walking.terrain.as_ref()?.scan?;
                (0..length * width)
                    .map(|at| ((width - 1 - at / length) * length + at % length, 1.0, 0.0))
                    .collect()
            }
            ("imu", "gyro") => signed(&self.imu?.map(|sign| -sign)),
            ("imu", "down" | "accelerometer") => signed(&self.imu?),
            _ if !is_bodily => return None,
            (_, "orientation") => signed(&[1.0, -1.0, 1.0, -1.0]),
            (_, "rotation") => signed(POLAR.map(|row| POLAR.map(|column| row * column)).as_flattened()),
            (_, "angular_velocity" | "world_angular_velocity" | "gyro" | "torque") => signed(&AXIAL),
            _ => signed(&POLAR),
        })
    }
}
