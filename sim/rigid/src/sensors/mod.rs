//! Sensors. They are read after the solver and before the state moves on, as in MuJoCo.

mod motion;
mod touch;

use std::collections::HashSet;

use rollcage_kernels::{Int, Routine, Shared};
use rollcage_scene::model::{Frame, SensorKind};

pub use self::motion::Snapshot;
use crate::Physics;
use crate::constraint::Attachment;
use crate::contact::{Column, Spatials, Touch};
use crate::dynamics::Actuation;
use crate::kinematics::propagate;
use crate::linear::sparse_add;
use crate::math::{Real, Vec3, load, store};
use crate::parameters::World;
use crate::solver::{Problem, Solver};
use crate::spatial::Spatial;

pub(crate) struct Sensors {
    /// For each sensor of contacts: by candidate, 1 if its second geom feels the contact, −1 if its
    /// first does, and else 0.
    sides: Vec<Option<Column>>,
    loads: Option<Loads>,
}

/// The contacts' wrench on each body, for the sensors of force and torque.
struct Loads {
    /// The body of each candidate's first and second geom.
    bodies: [Shared<i32>; 2],
    /// The origin of each body's tree, as the linear part.
    origins: Spatials,
    wrenches: Spatials,
}

impl Sensors {
    pub(crate) fn new(physics: &Physics, routine: &mut Routine) -> Self {
        let (model, candidates) = (physics.model(), &physics.pairs.candidates);
        let mut column = |feels: &dyn Fn(usize, usize) -> bool| {
            let side = |[first, second]: [usize; 2]| {
                f64::from(feels(second, first)) - f64::from(feels(first, second))
            };
            Some(Column::new(routine, candidates.iter().map(|candidate| Some(side(candidate.geoms)))))
        };
        let sides = model.sensors.iter().map(|sensor| match &sensor.kind {
            SensorKind::Touch(site) => column(&|geom, _| model.geoms[geom].body == model.sites[*site].body),
            SensorKind::ContactForce { on, from } => {
                let (on, from): (HashSet<_>, Option<HashSet<_>>) =
                    (on.iter().collect(), from.as_ref().map(|from| from.iter().collect()));
                column(&|geom, other| {
                    on.contains(&geom) && from.as_ref().is_none_or(|from| from.contains(&other))
                })
            }
            _ => None,
        });
        let sides = sides.collect();

        let is_load = |kind: &SensorKind| matches!(kind, SensorKind::Force(_) | SensorKind::Torque(_));
        let loads = (model.sensors.iter().any(|sensor| is_load(&sensor.kind)) && !candidates.is_empty())
            .then(|| Loads {
                bodies: [0, 1].map(|side| {
                    routine.int_table(
                        &candidates
                            .iter()
                            .map(|one| model.geoms[one.geoms[side]].body as i32)
                            .collect::<Vec<_>>(),
                    )
                }),
                origins: Spatials::new(routine, model.bodies.len()),
                wrenches: Spatials::new(routine, model.bodies.len()),
            });
        Self { sides, loads }
    }

    pub(crate) fn read(&self, world: World<'_>, solver: &Solver, problem: &Problem) {
        let (k, model, state) = (world.k, world.model(), world.physics.state());
        let now = world.physics.snapshot(k);
        let (bodies, inertias) = (&now.0, now.0.inertias());
        let actuation = braked(world, bodies.forces(&inertias).actuation, problem);
        store(k, state.actuator_force, &actuation.forces);
        store(k, state.joint_force, &actuation.joint_forces);

        let felt = self.feel(&now, solver);
        let accelerations = propagate(world, &bodies.kinematics.axes, &load(k, state.acceleration));
        let acceleration = |frame: Frame| {
            let (body, local) = now.in_tree(frame);
            let moving = &bodies.kinematics.bodies[body];
            let spatial = moving.drift + accelerations[body];
            Spatial {
                linear: moving.point_acceleration(spatial, local.position) - world.gravity(),
                ..spatial
            }
        };
        let outside = std::cell::LazyCell::new(|| self.outside(&now, problem));
        let borne = |site: usize| {
            let wrench =
                |body: usize| bodies.effort(body, &inertias[body], accelerations[body]) - outside[body];
            now.sum_about(model.sites[site].body, now.frame(Frame::Site(site)).position, wrench)
        };
        let at_site =
            |site: usize, vector: Vec3| now.seen_from(Frame::Site(site), vector).to_array().to_vec();

        let mut readings = Vec::new();
        for (sensor, felt) in model.sensors.iter().zip(felt) {
            let values = now.sense(&sensor.kind).unwrap_or_else(|| match sensor.kind {
                SensorKind::Accelerometer(site) => at_site(site, acceleration(Frame::Site(site)).linear),
                SensorKind::FrameAcceleration(frame) => acceleration(frame).linear.to_array().into(),
                SensorKind::FrameAngularAcceleration(frame) => acceleration(frame).angular.to_array().into(),
                SensorKind::Force(site) => at_site(site, borne(site).linear),
                SensorKind::Torque(site) => at_site(site, borne(site).angular),
                SensorKind::ActuatorForce(actuator) => vec![actuation.forces[actuator]],
                SensorKind::JointActuatorForce(joint) => {
                    vec![actuation.joint_forces[model.joints[joint].dof]]
                }
                _ => felt,
            });
            readings.extend(
                values.into_iter().map(|value| sensor.cutoff.map_or(value, |most| value.clamp(-most, most))),
            );
        }
        store(k, state.readings, &readings);
    }

    /// Goes through the contacts. Returns the values of each sensor of contacts, and fills in the loads.
    fn feel(&self, now: &Snapshot<'_>, solver: &Solver) -> Vec<Vec<Real>> {
        let (k, model) = (now.0.world.k, now.0.world.model());
        let sizes = model
            .sensors
            .iter()
            .zip(&self.sides)
            .map(|(sensor, side)| side.map_or(0, |_| sensor.kind.size()));
        let sums: Vec<Vec<_>> = sizes.map(|size| (0..size).map(|_| k.cell(0.0)).collect()).collect();
        for (loads, (number, body)) in self
            .loads
            .iter()
            .flat_map(|loads| std::iter::repeat(loads).zip(now.0.kinematics.bodies.iter().enumerate()))
        {
            loads.origins.set(k, number, Spatial { angular: Vec3::zero(), linear: body.origin });
            loads.wrenches.set(k, number, Spatial::zero());
        }

        let list = now.0.world.physics.state().touches.map(|field| (field, k.int_cell(0)));
        list.iter().for_each(|(field, _)| k.repeat(field.len(), |row| k.set(*field, row, 0.0)));

        let is_wanted = self.loads.is_some() || list.is_some() || self.sides.iter().any(Option::is_some);
        if let Some(contacts) = solver.contacts.as_ref().filter(|_| is_wanted) {
            contacts.each_touch(k, solver.last_step(k), |touch| {
                self.loads.iter().for_each(|loads| loads.add(now, touch));
                if let Some((field, listed)) = &list {
                    let values = [touch.point.position.to_array(), touch.force.to_array()].concat();
                    k.repeat(field.len() / 6, |entry| {
                        k.when(listed.get().eq(Int::from(entry)), || {
                            values
                                .iter()
                                .enumerate()
                                .for_each(|(row, value)| k.set(*field, entry * 6 + row, *value));
                        });
                    });
                    listed.set(listed.get() + 1);
                }
                for ((sensor, side), sums) in model.sensors.iter().zip(&self.sides).zip(&sums) {
                    let Some(side) = side.map(|side| side.get(k, touch.candidate)) else { continue };
                    k.when(!side.eq(0.0), || {
                        let values = share(now, &sensor.kind, touch, side);
                        sums.iter().zip(values).for_each(|(sum, value)| sum.set(sum.get() + value));
                    });
                }
            });
        }
        sums.iter().map(|sums| sums.iter().map(|sum| sum.get()).collect()).collect()
    }

    /// The wrench on each body from pushes, contacts, connects and welds.
    fn outside(&self, now: &Snapshot<'_>, problem: &Problem) -> Vec<Spatial> {
        let (k, mut wrenches) = (now.0.world.k, now.0.pushes());
        if let Some(loads) = &self.loads {
            wrenches
                .iter_mut()
                .enumerate()
                .for_each(|(body, wrench)| *wrench = *wrench + loads.wrenches.get(k, body));
        }
        let (acceleration, mut rows) =
            (load(k, now.0.world.physics.state().acceleration), problem.rows(k).into_iter());
        for attachment in Attachment::all(&now.0) {
            for (tie, row) in
                attachment.ties.iter().zip(&mut rows).filter(|(_, row)| !row.jacobian.is_empty())
            {
                let (slope, [first, second]) =
                    (row.response(row.residual(&acceleration)).0, attachment.bodies);
                wrenches[first] = tie.wrenches[0].mul_add(-slope, wrenches[first]);
                wrenches[second] = tie.wrenches[1].mul_add(slope, wrenches[second]);
            }
        }
        // What acts on the world itself is borne by nothing.
        wrenches[0] = Spatial::zero();
        wrenches
    }
}

/// The actuators' forces, less what the solver has taken off them.
fn braked(world: World<'_>, mut actuation: Actuation, problem: &Problem) -> Actuation {
    let (acceleration, rows) = (load(world.k, world.physics.state().acceleration), problem.rows(world.k));
    for (brake, row) in actuation.brakes.iter().rev().zip(rows.iter().rev()) {
        let slope = row.response(row.residual(&acceleration)).0;
        actuation.forces[brake.actuator] += slope * brake.side;
        sparse_add(&mut actuation.joint_forces, &brake.moment, slope);
    }
    actuation
}

/// What one contact adds to a sensor, which feels it on this `side`.
fn share(now: &Snapshot<'_>, kind: &SensorKind, touch: &Touch, side: Real) -> Vec<Real> {
    let SensorKind::Touch(site) = *kind else { return (touch.force * side).to_array().into() };
    let (frame, point) = (Frame::Site(site), &touch.point);
    let start = now.seen_from(frame, point.position - now.frame(frame).position);
    let is_inside =
        touch::reaches(&now.0.world.model().sites[site], start, now.seen_from(frame, point.normal * -side));
    vec![is_inside.select(touch.force.dot(point.normal), 0.0)]
}

impl Loads {
    fn add(&self, now: &Snapshot<'_>, touch: &Touch) {
        let k = now.0.world.k;
        for (bodies, sign) in self.bodies.into_iter().zip([-1.0, 1.0]) {
            let body = k.lookup_index(bodies, touch.candidate);
            let wrench = Spatial::wrench(
                touch.point.position - self.origins.get(k, body).linear,
                touch.force,
                touch.torque,
            );
            self.wrenches.set(k, body, wrench.mul_add(sign.into(), self.wrenches.get(k, body)));
        }
    }
}
