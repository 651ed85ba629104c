//! The constraints that every world has: equalities, dry friction, limits and steep motor curves.

mod equality;
mod softness;

use rollcage_scene::model::{JointKind, Limit, Softness};

pub(crate) use self::equality::Attachment;
pub(crate) use self::softness::{Spring, firmest, firmness};
use crate::dynamics::{Bodies, Brake};
use crate::linear::{Sparse, sparse_dot};
use crate::math::{Real, is_zero};
use crate::weights::Weights;
use crate::{Property, rotation};

/// The forces that a row can bear.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Bears<T> {
    /// Any.
    Both,
    /// Only those that push.
    Pushes,
    /// Those from the first to the second.
    Between([T; 2]),
}

/// One scalar constraint. Its residual is `jacobian · acceleration + offset`, and its force is
/// `−firmness · residual`, as far as it can bear that.
#[derive(Clone, Debug)]
pub(crate) struct Row<T = Real> {
    pub(crate) jacobian: Vec<(usize, T)>,
    /// Minus the reference acceleration.
    pub(crate) offset: T,
    /// Zero while the constraint is not active.
    pub(crate) firmness: T,
    pub(crate) bears: Bears<T>,
}

impl<T: Copy> Row<T> {
    pub(crate) fn map<U>(&self, mut change: impl FnMut(T) -> U) -> Row<U> {
        Row {
            jacobian: self.jacobian.iter().map(|&(dof, value)| (dof, change(value))).collect(),
            offset: change(self.offset),
            firmness: change(self.firmness),
            bears: match self.bears {
                Bears::Both => Bears::Both,
                Bears::Pushes => Bears::Pushes,
                Bears::Between(bounds) => Bears::Between(bounds.map(change)),
            },
        }
    }
}

impl Row {
    pub(crate) fn residual(&self, acceleration: &[Real]) -> Real {
        sparse_dot(&self.jacobian, acceleration, self.offset)
    }

    /// The first and the second derivative of its cost. The first is minus its force.
    pub(crate) fn response(&self, residual: Real) -> (Real, Real) {
        let slope = self.firmness * residual;
        match self.bears {
            Bears::Both => (slope, self.firmness),
            Bears::Pushes => (slope.min(0.0), residual.lt(0.0).select(self.firmness, 0.0)),
            Bears::Between([low, high]) => {
                (slope.clamp(-high, -low), (slope.gt(-high) & slope.lt(-low)).select(self.firmness, 0.0))
            }
        }
    }
}

/// A world's rows. Those of its attachments come first and those of its `brakes` last, in their order.
pub(crate) fn rows(bodies: &Bodies<'_>, brakes: &[Brake], epsilon: f64) -> Vec<Row> {
    let flags = bodies.world.model().options.flags;
    let mut builder = Builder { bodies, weights: Weights::of(bodies.world), epsilon, rows: Vec::new() };
    builder.add_equalities();
    if flags.constraint && flags.frictionloss {
        builder.add_friction();
    }
    if flags.constraint && flags.limit {
        builder.add_limits();
    }
    builder.add_brakes(brakes);
    builder.rows
}

struct Builder<'a> {
    bodies: &'a Bodies<'a>,
    weights: Weights,
    epsilon: f64,
    rows: Vec<Row>,
}

/// What a row is made of.
struct Measure {
    jacobian: Sparse,
    violation: Real,
    inverse_weight: Real,
}

impl Builder<'_> {
    /// `depth` sets the impedance. It is the violation, or the size of several that belong together.
    fn row(&self, measure: Measure, softness: &Softness, depth: Real, bears: Bears<Real>) -> Row {
        let spring = Spring::new(softness, &self.bodies.world.model().options).map(Real::from);
        let (impedance, velocity) =
            (spring.impedance(depth), sparse_dot(&measure.jacobian, &self.bodies.at.qvel, 0.0));
        Row {
            offset: (impedance * spring.stiffness).mul_add(measure.violation, velocity * spring.damping),
            firmness: firmness(impedance, measure.inverse_weight),
            jacobian: measure.jacobian,
            bears,
        }
    }

    fn add_friction(&mut self) {
        let (world, zero) = (self.bodies.world, Real::from(0.0));
        let joints = world.physics.tree.dofs.iter().enumerate().map(|(number, dof)| {
            let (loss, joint) =
                (world.value(Property::FrictionLoss(dof.joint)), &world.model().joints[dof.joint]);
            (vec![(number, 1.0.into())], self.weights.dof(number), loss, &joint.friction_softness)
        });
        let tendons = world.model().tendons.iter().enumerate().map(|(number, tendon)| {
            let jacobian = self.bodies.tendon(tendon).1;
            (jacobian, self.weights.tendon(number), tendon.friction_loss.into(), &tendon.friction_softness)
        });
        let rubbing = joints.chain(tendons).filter(|(_, _, loss, _)| !is_zero(*loss));
        let rows: Vec<Row> = rubbing
            .map(|(jacobian, inverse_weight, loss, softness)| {
                self.row(
                    Measure { jacobian, violation: zero, inverse_weight },
                    softness,
                    zero,
                    Bears::Between([-loss, loss]),
                )
            })
            .collect();
        self.rows.extend(rows);
    }

    fn add_brakes(&mut self, brakes: &[Brake]) {
        for brake in brakes {
            let firmness = brake.slope * self.bodies.world.model().options.timestep;
            self.rows.push(Row {
                jacobian: brake.moment.iter().map(|&(dof, arm)| (dof, -arm)).collect(),
                offset: brake.excess * (-1.0 / firmness),
                firmness: firmness.into(),
                bears: Bears::Between([0.0.into(), brake.most]),
            });
        }
    }

    fn add_limits(&mut self) {
        let model = self.bodies.world.model();
        for (joint, limit) in model.joints.iter().filter_map(|joint| Some((joint, joint.limit.as_ref()?))) {
            let (qpos, weight) = (&self.bodies.at.qpos[joint.qpos..], self.weights.dof(joint.dof));
            match joint.kind {
                JointKind::Free => {}
                JointKind::Ball => {
                    let (axis, angle) = rotation::direction(rotation::log(rotation::read(qpos)));
                    let jacobian = (joint.dof..).zip((-axis).to_array()).collect();
                    self.add_stop(limit, jacobian, limit.range[0].max(limit.range[1]) - angle, weight);
                }
                JointKind::Slide | JointKind::Hinge => {
                    self.add_range(limit, qpos[0], &[(joint.dof, 1.0.into())], weight)
                }
            }
        }
        for (number, tendon) in model.tendons.iter().enumerate() {
            if let Some(limit) = &tendon.limit {
                let (length, jacobian) = self.bodies.tendon(tendon);
                self.add_range(limit, length, &jacobian, self.weights.tendon(number));
            }
        }
    }

    /// One row serves for the nearer end, unless the margins let both act at once.
    fn add_range(&mut self, limit: &Limit, position: Real, jacobian: &[(usize, Real)], weight: Real) {
        let [low, high] = limit.range;
        let (above, below) = (position - low, high - position);
        let ends = if high - low < 2.0 * limit.margin {
            vec![(1.0.into(), above), ((-1.0).into(), below)]
        } else {
            vec![(above.lt(below).select(1.0, -1.0), above.min(below))]
        };
        for (sign, distance) in ends {
            self.add_stop(
                limit,
                jacobian.iter().map(|&(dof, value)| (dof, value * sign)).collect(),
                distance,
                weight,
            );
        }
    }

    fn add_stop(&mut self, limit: &Limit, jacobian: Sparse, distance: Real, inverse_weight: Real) {
        let violation = distance - limit.margin;
        let mut row = self.row(
            Measure { jacobian, violation, inverse_weight },
            &limit.softness,
            violation,
            Bears::Pushes,
        );
        row.firmness = violation.lt(0.0).select(row.firmness, 0.0);
        self.rows.push(row);
    }
}
