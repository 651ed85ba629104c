//! Contacts as the solver sees them.
//!
//! A contact's rows measure the relative motion of its link's bodies, which has six components however
//! many joints there are. So no contact has a Jacobian of its own.

use std::collections::BTreeSet;

use rollcage_kernels::{Reals, Routine, Shared};
use rollcage_scene::model::Cone;

use super::cone::Law;
use super::links::{Links, Spatials};
use super::surface::Surfaces;
use super::{ContactList, Point, get_vec3, set_vec3};
use crate::Physics;
use crate::constraint::{firmest, firmness};
use crate::math::{Index, K, Mask, Real, Vec3, sum_of_products};
use crate::parameters::World;
use crate::spatial::{Resistance, Spatial};

pub(crate) struct Contacts {
    pub(crate) list: ContactList,
    pub(crate) links: Links,
    cone: Cone,
    impratio: f64,
    epsilon: f64,
    groups: Vec<Surfaces>,
    dimensions: Shared<i32>,
    /// For each entry: the rows of the normal and the tangents, and the axes of spinning and rolling.
    pushing: Vec<Spatials>,
    turning: Vec<[Reals; 3]>,
    /// The residuals before the solver's last move, and their change along it.
    residuals: Vec<Reals>,
    changes: Vec<Reals>,
    /// The numbers of its [`Law`].
    law: [Reals; 3],
}

/// One contact, once the solver is done.
pub(crate) struct Touch {
    pub(crate) candidate: Index,
    pub(crate) point: Point,
    /// On the candidate's second geom, at the point.
    pub(crate) force: Vec3,
    pub(crate) torque: Vec3,
}

/// One entry of the list, and the group that its candidate is in.
#[derive(Clone, Copy)]
struct Entry<'a> {
    at: Index,
    candidate: Index,
    group: &'a Surfaces,
}

impl Contacts {
    pub(crate) fn new(physics: &Physics, list: ContactList, epsilon: f64, routine: &mut Routine) -> Self {
        let dimensions: Vec<i32> =
            physics.pairs.candidates.iter().map(|one| one.surface.condim as i32).collect();
        let distinct: BTreeSet<usize> = dimensions.iter().map(|dimensions| *dimensions as usize).collect();
        let (most, entries) = (distinct.last().copied().unwrap_or(1), list.entries());
        Self {
            links: Links::new(physics, routine),
            cone: physics.model().options.cone,
            impratio: physics.model().options.impratio,
            epsilon,
            groups: distinct
                .into_iter()
                .map(|dimensions| Surfaces::new(physics, dimensions, routine))
                .collect(),
            dimensions: routine.int_table(&dimensions),
            pushing: (0..most.min(3)).map(|_| Spatials::new(routine, entries)).collect(),
            turning: (3..most).map(|_| std::array::from_fn(|_| routine.reals(entries))).collect(),
            residuals: (0..most).map(|_| routine.reals(entries)).collect(),
            changes: (0..most).map(|_| routine.reals(entries)).collect(),
            law: std::array::from_fn(|_| routine.reals(entries)),
            list,
        }
    }

    /// Works out each contact's rows, and its residuals at these accelerations of the bodies.
    pub(crate) fn prepare(&self, world: World<'_>, accelerations: &[Spatial]) {
        let (k, links) = (world.k, &self.links);
        links.accelerate(k, accelerations);
        self.list.each_link(k, |touching| {
            let origin = links.origin(k, touching.link);
            let motions =
                [&links.velocities, &links.accelerations].map(|all| links.relative(k, touching.link, all));
            self.list.each_of(k, touching, |at, candidate| {
                self.by_group(k, at, candidate, |entry| self.prepare_one(world, entry, origin, motions));
            });
        });
    }

    fn prepare_one(
        &self,
        world: World<'_>,
        entry: Entry<'_>,
        origin: Vec3,
        [velocity, acceleration]: [Spatial; 2],
    ) {
        let (k, Entry { at, candidate, group }) = (world.k, entry);
        let (point, friction) = (self.list.point(k, at), group.friction(world, candidate));
        let spring = group.spring.map(|column| column.get(k, candidate));
        let violation = point.distance - group.margin.get(k, candidate);
        let impedance = spring.impedance(violation);
        let normal = firmness(impedance, group.inverse_weight(world, candidate));

        // MuJoCo's regularised friction, in terms of which its cones have their firmness.
        let slope = friction[0] * self.impratio.sqrt().recip();
        let most = firmest(group.mobility.get(k, candidate), self.epsilon);
        let (law, normal_scale) = match self.cone {
            _ if group.dimensions == 1 => (vec![normal.min(most)], 1.0.into()),
            Cone::Pyramidal => {
                let edge = normal / (2.0 * slope.square() * (1.0 + friction[0].square()));
                (vec![edge.min(most * (0.5 / (group.dimensions - 1) as f64))], 1.0.into())
            }
            Cone::Elliptic => {
                let inside = normal.min(most * self.impratio.max(1.0).recip()) / slope.square();
                (vec![inside, slope, inside / (1.0 + slope.square())], slope)
            }
        };
        self.law.iter().zip(law).for_each(|(field, value)| k.set(*field, at, value));

        let (frame, sign) = (frame(&point), group.sign.get(k, candidate));
        for row in 0..group.dimensions {
            let axis = frame[row % 3] * (sign * if row == 0 { normal_scale } else { friction[row - 1] });
            let measure = if row < 3 {
                let measure = Spatial::wrench(point.position - origin, axis, Vec3::zero());
                self.pushing[row].set(k, at, measure);
                measure
            } else {
                set_vec3(k, &self.turning[row - 3], at, axis);
                Spatial { angular: axis, linear: Vec3::zero() }
            };
            let is_round = row > 0 && self.cone == Cone::Elliptic;
            let damping = if is_round { group.friction_damping.get(k, candidate) } else { spring.damping };
            let pull =
                if row == 0 { normal_scale * impedance * spring.stiffness * violation } else { 0.0.into() };
            k.set(self.residuals[row], at, measure.dot_add(velocity.mul_add(damping, acceleration), pull));
            k.set(self.changes[row], at, 0.0);
        }
    }

    /// Moves the residuals `step` along their changes. Then gives `deliver` each link that has contacts,
    /// with their resistance and whether they bear any force.
    pub(crate) fn resist(&self, k: &K, step: Real, deliver: impl Fn(Index, Resistance, Mask)) {
        self.list.each_link(k, |touching| {
            let (sums, active) = (Resistance::zero().0.map(|zero| k.cell(zero)), k.int_cell(0));
            self.list.each_of(k, touching, |at, candidate| {
                self.by_group(k, at, candidate, |entry| {
                    let residuals = self.residuals(k, entry, step);
                    residuals
                        .iter()
                        .zip(&self.residuals)
                        .for_each(|(value, field)| k.set(*field, at, *value));
                    let response = self.law(k, at).response(&residuals);
                    k.when(response.is_active, || {
                        let rows: Vec<[Real; 6]> =
                            self.rows(k, entry).into_iter().map(Spatial::to_array).collect();
                        for i in 0..6 {
                            let column: Vec<Real> = rows.iter().map(|row| row[i]).collect();
                            let add = |place: usize, values: &[Real], of: usize| {
                                let terms = values.iter().zip(&rows).map(|(value, row)| (*value, row[of]));
                                sums[place].set(sum_of_products(sums[place].get(), terms));
                            };
                            add(i, &response.gradient, i);
                            let weighted = response.hessian.mul_add(&column, &vec![0.0.into(); column.len()]);
                            (0..=i).for_each(|j| add(Resistance::place(i, j), &weighted, j));
                        }
                        active.set(1);
                    });
                });
            });
            deliver(touching.link, Resistance(sums.each_ref().map(|sum| sum.get())), active.get().gt(0));
        });
    }

    /// Notes how the residuals change with this change in the bodies' accelerations. Returns whether any
    /// contact lets go on the way.
    pub(crate) fn aim(&self, k: &K, changes: &[Spatial]) -> Mask {
        self.links.accelerate(k, changes);
        let lets_go = k.int_cell(0);
        self.list.each_link(k, |touching| {
            let change = self.links.relative(k, touching.link, &self.links.accelerations);
            self.list.each_of(k, touching, |at, candidate| {
                self.by_group(k, at, candidate, |entry| {
                    self.rows(k, entry)
                        .iter()
                        .zip(&self.changes)
                        .for_each(|(row, field)| k.set(*field, at, row.dot(change)));
                    let [before, after] = [0.0, 1.0].map(|step| self.residuals(k, entry, step.into()));
                    lets_go.set(self.law(k, at).lets_go(&before, &after).select_int(1, lets_go.get()));
                });
            });
        });
        lets_go.get().gt(0)
    }

    /// Adds the first and the second derivative of the contacts' cost, `step` along the changes, to `sums`.
    pub(crate) fn add_slopes(&self, k: &K, step: Real, sums: [Real; 2]) -> [Real; 2] {
        let sums = sums.map(|sum| k.cell(sum));
        self.list.each(k, |at, candidate| {
            self.by_group(k, at, candidate, |entry| {
                let changes: Vec<Real> =
                    self.changes[..entry.group.dimensions].iter().map(|field| k.get(*field, at)).collect();
                let slopes = self.law(k, at).slopes(&self.residuals(k, entry, step), &changes);
                sums.iter().zip(slopes).for_each(|(sum, slope)| sum.set(sum.get() + slope));
            });
        });
        sums.each_ref().map(|sum| sum.get())
    }

    /// Runs `body` for each contact that bears a force, `step` along the changes.
    pub(crate) fn each_touch(&self, k: &K, step: Real, body: impl Fn(&Touch)) {
        self.list.each_link(k, |touching| {
            let origin = self.links.origin(k, touching.link);
            self.list.each_of(k, touching, |at, candidate| {
                let (wrench, active) = (Spatial::zero().to_array().map(|zero| k.cell(zero)), k.int_cell(0));
                self.by_group(k, at, candidate, |entry| {
                    let response = self.law(k, at).response(&self.residuals(k, entry, step));
                    let (rows, sign) = (self.rows(k, entry).into_iter(), entry.group.sign.get(k, candidate));
                    let sum = rows
                        .zip(response.gradient)
                        .fold(Spatial::zero(), |sum, (row, slope)| row.mul_add(-slope * sign, sum));
                    wrench.iter().zip(sum.to_array()).for_each(|(cell, value)| cell.set(value));
                    active.set(response.is_active.select_int(1, 0));
                });
                k.when(active.get().gt(0), || {
                    let (wrench, point) = (Spatial::from_fn(|row| wrench[row].get()), self.list.point(k, at));
                    body(&Touch {
                        candidate,
                        point,
                        force: wrench.linear,
                        torque: wrench.torque_about(point.position - origin),
                    });
                });
            });
        });
    }

    /// Records `body` once for each number of dimensions, and runs the one that the candidate has.
    fn by_group(&self, k: &K, at: Index, candidate: Index, body: impl Fn(Entry<'_>)) {
        for group in &self.groups {
            let is_its = match self.groups.len() {
                1 => true.into(),
                _ => k.lookup_index(self.dimensions, candidate).eq(group.dimensions),
            };
            k.when(is_its, || body(Entry { at, candidate, group }));
        }
    }

    fn law(&self, k: &K, at: Index) -> Law {
        let [firmness, slope, side_firmness] = self.law.map(|field| k.get(field, at));
        Law { cone: self.cone, firmness, slope, side_firmness }
    }

    fn residuals(&self, k: &K, entry: Entry<'_>, step: Real) -> Vec<Real> {
        let fields = self.residuals.iter().zip(&self.changes).take(entry.group.dimensions);
        fields
            .map(|(residual, change)| k.get(*change, entry.at).mul_add(step, k.get(*residual, entry.at)))
            .collect()
    }

    fn rows(&self, k: &K, entry: Entry<'_>) -> Vec<Spatial> {
        let pushing = self.pushing.iter().map(|rows| rows.get(k, entry.at));
        let turning = self
            .turning
            .iter()
            .map(|axes| Spatial { angular: get_vec3(k, axes, entry.at), linear: Vec3::zero() });
        pushing.chain(turning).take(entry.group.dimensions).collect()
    }
}

/// The normal and two tangents. Without a hint the first tangent is near y, or else z, as in MuJoCo.
fn frame(point: &Point) -> [Vec3; 3] {
    let normal = point.normal;
    let square_to_normal = |hint: Vec3| normal.mul_add(-normal.dot(hint), hint);
    let is_flat = normal.y.abs().lt(0.5).to_real();
    let (hinted, usual) =
        (square_to_normal(point.tangent), square_to_normal(Vec3::new(0.0, is_flat, 1.0 - is_flat)));
    // A hint that lies along the normal leaves only rounding, which is not square to it.
    let tangent = square_to_normal(hinted.dot(hinted).gt(1e-12).select_vec3(hinted, usual));
    let tangent = tangent * (1.0 / tangent.norm());
    [normal, tangent, normal.cross(tangent)]
}
