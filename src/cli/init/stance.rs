//! Finding a quadruped's legs in its model, and a pose in which it stands on them.

use std::f64::consts::PI;

use miette::{Result, bail, miette};
use rollcage_sim::articulated::{Composed, body_poses, collides};
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{JointKind, Keyframe, Shape, Vector};

/// A leg without a keyframe is bent until it reaches this share of its length.
const CROUCH: f64 = 0.68;
/// The positions that are tried of each of its last two joints.
const TRIES: usize = 120;

pub(super) struct Leg {
    /// Its hinges, from the base outwards.
    pub(super) joints: Vec<usize>,
    /// The foot's geom.
    pub(super) foot: usize,
}

pub(super) struct Stance {
    /// Front left, front right, rear left, rear right.
    pub(super) legs: Vec<Leg>,
    pub(super) keyframe: Option<String>,
    pub(super) qpos: Vec<f64>,
    /// The base above the soles, and from the last joint but one to a foot when straight, in m.
    pub(super) height: f64,
    pub(super) length: f64,
}

/// A model's parts in some pose, as its base sees them.
struct Posed<'a> {
    model: &'a Model,
    poses: Vec<rollcage_sim::scene::model::Pose>,
}

impl<'a> Posed<'a> {
    fn new(scene: &'a Composed, qpos: &[f64]) -> Self {
        let poses = body_poses(&scene.model, qpos, &scene.model.drawn.mocap);
        Self {
            model: &scene.model,
            poses: poses.iter().map(|pose| poses[scene.base].inv_mul(pose)).collect(),
        }
    }

    fn foot(&self, leg: &Leg) -> Vector {
        let geom = &self.model.geoms[leg.foot];
        (self.poses[geom.body] * geom.pose).translation.vector
    }

    /// The anchor of the joint that is so many from the leg's last.
    fn anchor(&self, leg: &Leg, from_last: usize) -> Vector {
        let joint = &self.model.joints[leg.joints[leg.joints.len() - 1 - from_last]];
        self.poses[joint.body].transform_point(&joint.anchor.into()).coords
    }

    /// Measured across the knee's axis.
    fn length(&self, leg: &Leg) -> f64 {
        let (hip, knee) = (self.anchor(leg, 1), self.anchor(leg, 0));
        (knee - hip).xz().norm() + (self.foot(leg) - knee).xz().norm()
    }
}

/// The chains of hinges that end in something solid.
fn limbs(scene: &Composed) -> Vec<Leg> {
    let model = &scene.model;
    let chain = |body: usize| -> Vec<usize> {
        let mut bodies: Vec<usize> = model.lineage(body).take_while(|above| *above != scene.base).collect();
        bodies.reverse();
        bodies.into_iter().flat_map(|body| model.bodies[body].joints.clone()).collect()
    };
    let carried = |body: &usize| model.lineage(*body).any(|above| above == scene.base);
    let chains: Vec<Vec<usize>> = (1..model.bodies.len()).filter(carried).map(chain).collect();
    let mut ends: Vec<&Vec<usize>> = chains
        .iter()
        .filter(|own| own.len() >= 2 && own.iter().all(|joint| model.joints[*joint].kind == JointKind::Hinge))
        .filter(|own| !chains.iter().any(|other| other.len() > own.len() && other.starts_with(own)))
        .collect();
    ends.dedup();
    let drawn = Posed::new(scene, &model.drawn.qpos);
    let with_foot = |joints: &Vec<usize>| {
        let solid = (0..model.geoms.len())
            .filter(|geom| collides(model, *geom) && chain(model.geoms[*geom].body) == *joints);
        let reach = |leg: &Leg| (drawn.foot(leg) - drawn.anchor(leg, 0)).norm();
        solid.map(|foot| Leg { joints: joints.clone(), foot }).max_by(|a, b| reach(a).total_cmp(&reach(b)))
    };
    ends.into_iter().filter_map(with_foot).collect()
}

/// Sets the last two joints so that the foot is under the hip, with the knee backwards if the limits allow both ways.
fn bend(scene: &Composed, leg: &Leg, qpos: &mut [f64]) {
    let pair = [2, 1].map(|back| &scene.model.joints[leg.joints[leg.joints.len() - back]]);
    let ranges = pair.map(|joint| joint.limit.map_or([-PI, PI], |limit| limit.range));
    let cost = |qpos: &[f64]| {
        let posed = Posed::new(scene, qpos);
        let (hip, length) = (posed.anchor(leg, 1), posed.length(leg));
        let miss = posed.foot(leg) - hip + Vector::z() * (CROUCH * length);
        let turns: f64 = pair.iter().map(|joint| qpos[joint.qpos].abs()).sum();
        miss.xz().norm() / length + 0.1 * f64::from(posed.anchor(leg, 0).x > hip.x) + 1e-3 * turns
    };
    let mut best = (f64::MAX, [0.0; 2]);
    // A coarse grid, and then a fine one about its best point.
    for reach in [None, Some(2.0 / TRIES as f64)] {
        let around = best.1;
        for steps in (0..TRIES * TRIES).map(|at| [at / TRIES, at % TRIES]) {
            let angles = [0, 1].map(|at| {
                let ([low, high], share) = (ranges[at], (steps[at] as f64 + 0.5) / TRIES as f64);
                reach
                    .map_or(low + share * (high - low), |reach| {
                        around[at] + (share - 0.5) * reach * (high - low)
                    })
                    .clamp(low, high)
            });
            pair.iter().zip(angles).for_each(|(joint, angle)| qpos[joint.qpos] = angle);
            best = Some((cost(qpos), angles)).filter(|tried| tried.0 < best.0).unwrap_or(best);
        }
    }
    pair.iter().zip(best.1).for_each(|(joint, angle)| qpos[joint.qpos] = (100.0 * angle).round() / 100.0);
}

impl Stance {
    pub(super) fn find(scene: &Composed) -> Result<Self> {
        let (model, mut legs) = (&scene.model, limbs(scene));
        if !model
            .lineage(scene.base)
            .any(|body| model.bodies[body].joints.clone().any(|at| model.joints[at].kind == JointKind::Free))
        {
            return Err(miette!(
                help = "add --set robot.base=free",
                "the robot's base is fixed, so it cannot walk"
            ));
        }
        // An arm or a head starts above the legs, or between them.
        let drawn = Posed::new(scene, &model.drawn.qpos);
        let root = |leg: &Leg| drawn.anchor(leg, leg.joints.len() - 1);
        legs.retain(|leg| root(leg).y.abs() > 0.02 * drawn.length(leg));
        let middle = legs.iter().map(|leg| root(leg).x).sum::<f64>() / legs.len() as f64;
        let corner = |leg: &Leg| 2 * usize::from(root(leg).x < middle) + usize::from(root(leg).y < 0.0);
        legs.sort_by_key(corner);
        if legs.iter().map(corner).ne(0..4) {
            let help = "a leg is two hinges or more that end in a geom which collides, and the base has x forward and z up";
            return Err(miette!(
                help = help,
                "a quadruped has a leg at each corner, and this robot has {} legs",
                legs.len()
            ));
        }
        if let Some(joint) = scene.joints().into_iter().find(|joint| model.joints[*joint].name.is_empty()) {
            bail!(
                "a joint of `{}` has no name; give each joint one",
                model.bodies[model.joints[joint].body].name
            );
        }

        let depth = |qpos: &[f64], leg: &Leg| {
            let (posed, geom) = (Posed::new(scene, qpos), &model.geoms[leg.foot]);
            let radius = if matches!(geom.shape, Shape::Sphere | Shape::Capsule | Shape::Cylinder) {
                geom.size.x
            } else {
                geom.size.min()
            };
            [(posed.anchor(leg, 1) - posed.foot(leg)).z / posed.length(leg), radius - posed.foot(leg).z]
        };
        let stands = |key: &&Keyframe| {
            !key.name.is_empty() && legs.iter().all(|leg| (0.5..0.9).contains(&depth(&key.qpos, leg)[0]))
        };
        let keyframe = model.keyframes.iter().find(stands);
        let mut qpos = keyframe.unwrap_or(&model.drawn).qpos.clone();
        if keyframe.is_none() {
            legs.iter().for_each(|leg| bend(scene, leg, &mut qpos));
        }
        if !legs.iter().all(|leg| (0.4..0.95).contains(&depth(&qpos, leg)[0])) {
            return Err(miette!(
                help = "give the file a keyframe in which it stands",
                "no pose was found with the feet under the hips"
            ));
        }
        let height = legs.iter().map(|leg| depth(&qpos, leg)[1]).fold(0.0, f64::max);
        Ok(Self {
            keyframe: keyframe.map(|key| key.name.clone()),
            length: drawn.length(&legs[0]),
            qpos,
            height,
            legs,
        })
    }
}
