//! A physics step, as a list of parts.

use rollcage_kernels::{Context, Device, Part, Routine, Stage, Trace};
use rollcage_scene::model::{Integrator, Vector};

use crate::collision::{Detector, Variation};
use crate::contact::{ContactList, Contacts};
use crate::dynamics::Bodies;
use crate::integrate::{self, Rates, RungeKutta};
use crate::parameters::World;
use crate::relay::Relay;
use crate::sensors::Sensors;
use crate::solver::{Problem, Solver};
use crate::{Physics, Property, constraint, weights};

type Interlude<'a> = &'a dyn Fn(&Context<Trace>, usize);

impl Physics {
    /// The stage that takes `substeps` steps. It needs only the state bound, and takes slots 5 and 6 for
    /// itself. The sensors are read in the last step.
    pub fn step(&self, device: &Device, substeps: usize) -> Stage {
        self.step_with(device, substeps, None)
    }

    /// The same with something to do `before` each step, whose number it is given.
    pub fn step_with(&self, device: &Device, substeps: usize, before: Option<Interlude<'_>>) -> Stage {
        let (routine, order) = self.routine(device, substeps, before);
        Stage::routine("physics", routine, order)
    }

    /// How many values of scratch each world takes on a device, beyond its state.
    pub fn scratch_values(&self, device: &Device) -> usize {
        // The CPU has scratch for each thread, and not for each world.
        if !device.is_queued() {
            return 0;
        }
        self.routine(device, 1, None).0.reals(0).start()
    }

    fn routine(
        &self,
        device: &Device,
        substeps: usize,
        before: Option<Interlude<'_>>,
    ) -> (Routine, Vec<Part>) {
        let (model, epsilon, mut routine) = (self.model(), device.epsilon(), Routine::new());
        let (detector, contacts) = self.contacts(device, &mut routine).unzip();
        let solver = Solver::new(self, contacts, device, &mut routine);
        let sensors = Sensors::new(self, &mut routine);
        let (smooth, problem, rates) = self.smooth(&solver, detector.as_ref(), &mut routine);

        let mut forward = vec![smooth];
        if let Some((detector, contacts)) = detector.zip(solver.contacts.as_ref()) {
            forward.extend(detector.parts(&contacts.list, &mut routine));
        }
        let stages =
            (model.options.integrator == Integrator::Rk4).then(|| RungeKutta::new(model, &mut routine));
        let mut part =
            |name: &str, body: &dyn Fn(World<'_>)| routine.record(name, |k| body(World { k, physics: self }));
        forward.push(part("prepare", &|world| solver.prepare(world, &problem)));
        forward.push(part("solve", &|world| solver.solve(world, &problem)));
        let sense = part("sense", &|world| sensors.read(world, &solver, &problem));
        let advances: Vec<Part> = match stages {
            Some(stages) => (0..RungeKutta::STAGES)
                .map(|stage| part("integrate", &|world| stages.stage(world, &rates, stage)))
                .collect(),
            None => {
                vec![part("integrate", &|world| integrate::single_step(world, &problem, &rates, epsilon))]
            }
        };

        let mut order = vec![part("begin", &|world| {
            weights::refresh(world);
            solver.begin(world.k);
        })];
        for substep in 1..=substeps {
            order.extend(before.map(|before| part("interlude", &|world| before(world.k, substep - 1))));
            for (stage, advance) in advances.iter().enumerate() {
                order.extend(&forward);
                order.extend((substep == substeps && stage == 0).then_some(sense));
                order.push(*advance);
            }
        }
        (routine, order)
    }

    fn contacts(&self, device: &Device, routine: &mut Routine) -> Option<(Detector, Contacts)> {
        self.pairs.candidates.first()?;
        let size = |geom: usize| {
            let varied =
                self.settings.varied.iter().find(|varied| varied.property == Property::Size(geom))?;
            Some((self.field(varied.property)?, Vector::from_column_slice(&varied.greatest)))
        };
        let sizes: Vec<_> = (0..self.model().geoms.len()).map(size).collect();
        let variation = Variation { sizes: &sizes, choices: &self.state().choices };
        let detector = Detector::new(self.model(), &self.pairs, &variation, device.epsilon(), routine);
        let entries = (self.capacity * device.lanes()).min(self.most_contacts);
        let list = ContactList::new(routine, self.capacity, entries, self.pairs.links.len());
        Some((detector, Contacts::new(self, list, device.epsilon(), routine)))
    }

    /// The part that works out all that does not depend on the contacts.
    fn smooth(
        &self,
        solver: &Solver,
        detector: Option<&Detector>,
        routine: &mut Routine,
    ) -> (Part, Problem, Rates) {
        let mut results = None;
        let part = Relay::with(routine, |routine, relay| {
            routine.record("smooth", |k| {
                let bodies = Bodies::present(World { k, physics: self });
                let mut axes = Vec::new();
                if let Some(detector) = detector {
                    detector.place(
                        k,
                        &bodies.kinematics.bodies.iter().map(|body| body.transform()).collect::<Vec<_>>(),
                    );
                    solver.place(k, &bodies.kinematics);
                    axes.extend(
                        bodies
                            .kinematics
                            .axes
                            .iter()
                            .flat_map(|axis| axis.to_array())
                            .map(|value| relay.keep(k, value)),
                    );
                }
                let inertias = bodies.inertias();
                let forces = bodies.forces(&inertias);
                let force = relay.keep_all(k, &forces.total);
                let composites = bodies.composites(&inertias);
                let mass = bodies.mass_matrix(&composites).map(|value| relay.keep(k, value));
                let rates = Rates::new(&bodies, &composites, &forces.actuation.rates, &forces.damping, relay);
                let rows = constraint::rows(&bodies, &forces.actuation.brakes, solver.epsilon)
                    .iter()
                    .map(|row| row.map(|value| relay.keep(k, value)))
                    .collect();
                results = Some((Problem { mass, force, rows, axes }, rates));
            })
        });
        let (problem, rates) = results.expect("recording runs its body");
        (part, problem, rates)
    }
}
