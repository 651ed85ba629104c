//! Equalities: bodies that are held together, and joints or tendons that follow one another.

use rollcage_scene::Model;
use rollcage_scene::model::{Equality, EqualityKind, Softness};

use super::{Bears, Builder, Measure, firmest};
use crate::dynamics::Bodies;
use crate::linear::{Sparse, sparse_sum};
use crate::math::{Quat, Real, Vec3, matrix, quaternion, sum_of_products, vector};
use crate::spatial::Spatial;

fn active(model: &Model) -> impl Iterator<Item = &Equality> {
    let is_on = model.options.flags.constraint && model.options.flags.equality;
    model.equalities.iter().filter(move |equality| is_on && equality.active)
}

/// One row of a connect or a weld.
pub(crate) struct Tie {
    violation: Real,
    /// The acceleration of the violation when no joint accelerates.
    drift: Real,
    /// The wrench of a unit force on the first body, and minus that on the second.
    pub(crate) wrenches: [Spatial; 2],
}

/// A connect, with three rows, or a weld, with three more for the rotation.
pub(crate) struct Attachment<'a> {
    pub(crate) bodies: [usize; 2],
    pub(crate) ties: Vec<Tie>,
    softness: &'a Softness,
}

impl<'a> Attachment<'a> {
    pub(crate) fn all(all: &Bodies<'a>) -> Vec<Self> {
        let attachment = |equality: &'a Equality| {
            let (EqualityKind::Connect { bodies, anchors } | EqualityKind::Weld { bodies, anchors, .. }) =
                &equality.kind
            else {
                return None;
            };
            let mut ties = points(all, *bodies, anchors.each_ref().map(vector));
            if let EqualityKind::Weld { frames, torque_scale, .. } = &equality.kind {
                ties.extend(rotations(all, *bodies, frames.each_ref().map(quaternion), *torque_scale));
            }
            Some(Self { bodies: *bodies, ties, softness: &equality.softness })
        };
        active(all.world.model()).filter_map(attachment).collect()
    }
}

fn points(all: &Bodies<'_>, bodies: [usize; 2], anchors: [Vec3; 2]) -> Vec<Tie> {
    let [a, b] = bodies.map(|body| &all.kinematics.bodies[body]);
    let points = [a.frame.point(anchors[0]), b.frame.point(anchors[1])];
    let violation = (a.origin - b.origin) + (points[0] - points[1]);
    let drift = a.point_acceleration(a.drift, points[0]) - b.point_acceleration(b.drift, points[1]);
    let tie = |axis: Vec3| Tie {
        violation: violation.dot(axis),
        drift: drift.dot(axis),
        wrenches: points.map(|point| Spatial::wrench(point, axis, Vec3::zero())),
    };
    matrix(&Default::default()).rows.map(tie).into()
}

/// The violation is the vector part of the quaternion between the two frames.
fn rotations(all: &Bodies<'_>, bodies: [usize; 2], frames: [Quat; 2], scale: f64) -> Vec<Tie> {
    let [a, b] = bodies.map(|body| &all.kinematics.bodies[body]);
    let (first, second) = (a.orientation * frames[0], (b.orientation * frames[1]).conjugate());
    let pure = |v: Vec3| Quat { w: 0.0.into(), v };
    let rate = |spin: Quat| (second * spin * first).v * (0.5 * scale);

    let (spin_a, spin_b) = (a.velocity.angular, b.velocity.angular);
    let (after, before) = (pure(spin_a - spin_b) * pure(spin_a), pure(spin_b) * pure(spin_a - spin_b));
    let carried = Quat {
        w: 0.5 * (after.w - before.w),
        v: (after.v - before.v).mul_add(0.5, a.drift.angular - b.drift.angular),
    };
    let (violation, drift) = (((second * first).v * scale).to_array(), rate(carried).to_array());
    let columns = matrix(&Default::default()).rows.map(|axis| rate(pure(axis)).to_array());
    let tie = |row: usize| {
        let wrench = Spatial { angular: Vec3::from_fn(|axis| columns[axis][row]), linear: Vec3::zero() };
        Tie { violation: violation[row], drift: drift[row], wrenches: [wrench; 2] }
    };
    (0..3).map(tie).collect()
}

impl Builder<'_> {
    pub(super) fn add_equalities(&mut self) {
        let model = self.bodies.world.model();
        Attachment::all(self.bodies).iter().for_each(|attachment| self.add_attachment(attachment));
        for equality in active(model) {
            let (follower, leader, polynomial) = match equality.kind {
                EqualityKind::Joint { follower, leader, polynomial } => {
                    (self.joint(follower), leader.map(|joint| self.joint(joint)), polynomial)
                }
                EqualityKind::Tendon { follower, leader, polynomial } => {
                    (self.tendon(follower), leader.map(|tendon| self.tendon(tendon)), polynomial)
                }
                EqualityKind::Connect { .. } | EqualityKind::Weld { .. } => continue,
            };
            let measure = follow(follower, leader, polynomial);
            let depth = measure.violation;
            self.rows.push(self.row(measure, &equality.softness, depth, Bears::Both));
        }
    }

    fn add_attachment(&mut self, attachment: &Attachment<'_>) {
        let (all, ties) = (self.bodies, &attachment.ties);
        let depth = sum_of_products(0.0, ties.iter().map(|tie| (tie.violation, tie.violation))).sqrt();
        let [first, second] = attachment.bodies.map(|body| self.weights.body(body));
        for (number, tie) in ties.iter().enumerate() {
            let [a, b] = [0, 1]
                .map(|side| all.kinematics.jacobian(all.world, attachment.bodies[side], tie.wrenches[side]));
            let measure = Measure {
                jacobian: sparse_sum(&a, &b, (-1.0).into()),
                violation: tie.violation,
                inverse_weight: first[number / 3] + second[number / 3],
            };
            let mut row = self.row(measure, attachment.softness, depth, Bears::Both);
            row.offset += tie.drift;
            let mobility = [(0, first), (1, second)].map(|(side, [moved, turned])| {
                let (wrench, center) = (tie.wrenches[side], all.center(attachment.bodies[side]));
                let torque = wrench.torque_about(center);
                torque.dot(torque).mul_add(turned, wrench.linear.dot(wrench.linear) * moved)
            });
            row.firmness = row.firmness.min(firmest(mobility[0] + mobility[1], self.epsilon));
            self.rows.push(row);
        }
    }

    /// How far a joint is from where it is drawn.
    fn joint(&self, joint: usize) -> Measure {
        let model = self.bodies.world.model();
        let joint = &model.joints[joint];
        Measure {
            jacobian: vec![(joint.dof, 1.0.into())],
            violation: self.bodies.at.qpos[joint.qpos] - model.drawn.qpos[joint.qpos],
            inverse_weight: self.weights.dof(joint.dof),
        }
    }

    fn tendon(&self, number: usize) -> Measure {
        let model = self.bodies.world.model();
        let (length, jacobian) = self.bodies.tendon(&model.tendons[number]);
        let joints = model.tendons[number].joints.iter();
        let drawn: f64 =
            joints.map(|&(joint, weight)| model.drawn.qpos[model.joints[joint].qpos] * weight).sum();
        Measure { jacobian, violation: length - drawn, inverse_weight: self.weights.tendon(number) }
    }
}

fn follow(follower: Measure, leader: Option<Measure>, polynomial: [f64; 5]) -> Measure {
    let leader = leader.unwrap_or(Measure {
        jacobian: Sparse::new(),
        violation: 0.0.into(),
        inverse_weight: 0.0.into(),
    });
    let (mut value, mut slope) = (Real::from(0.0), Real::from(0.0));
    for coefficient in polynomial.into_iter().rev() {
        slope = slope.mul_add(leader.violation, value);
        value = value.mul_add(leader.violation, coefficient);
    }
    Measure {
        jacobian: sparse_sum(&follower.jacobian, &leader.jacobian, -slope),
        violation: follower.violation - value,
        inverse_weight: follower.inverse_weight + leader.inverse_weight,
    }
}
