//! The part of a task that runs on a real robot: from its sensors to the actor's observation, and from the
//! policy's outputs to its orders. Both are the task's own code, recorded with named inputs in place of the simulator.

use indexmap::IndexMap;
use rollcage_contract::Progress;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Circuit, Context, Layout, Real, Reals, Trace};
use rollcage_sim::articulated::Carry;

use crate::observation::Observation;
use crate::quantity::read_rows;
use crate::rehearsal::rehearse;
use crate::robot::Order;
use crate::task::checked;
use crate::{Scope, TaskModel, Value};

/// A field, and some of its rows.
type Rows = (Reals, Vec<usize>);

/// A quantity that the robot must supply.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its name in expressions.
    pub name: String,
    /// What it is.
    pub meaning: String,
    /// Its SI unit.
    pub unit: &'static str,
    /// The frame of a vector.
    pub frame: Option<&'static str>,
    /// Whether no sensor gives it directly.
    pub privileged: bool,
    /// Whether it is where the user wants the robot.
    pub is_goal: bool,
    /// The actor's terms that name it.
    pub terms: Vec<String>,
    /// For a quantity of joints, those that are wanted.
    pub joints: Vec<String>,
    /// The entries of the quantity that are wanted.
    pub entries: Vec<usize>,
    /// The row that the circuits read its entry 0 from.
    pub first_row: usize,
}

/// What a robot computes around its policy, at each control step.
pub struct Onboard {
    /// What it reads at [`SENSORS`](Self::SENSORS).
    pub inputs: Vec<Input>,
    /// What it sends.
    pub orders: Vec<Order>,
    /// The name and the size of each part of its state, which is all zero when an episode begins.
    pub state: Vec<(String, usize)>,
    /// Gives the actor's observation, and then the state.
    pub observe: Circuit,
    /// From that state and the policy's outputs for this step: gives them clipped, the orders, and the next state.
    pub command: Circuit,
}

impl Onboard {
    /// The slot of the inputs.
    pub const SENSORS: usize = 0;
    /// That of the state.
    pub const STATE: usize = 1;
    /// That of the policy's outputs.
    pub const OUTPUTS: usize = 5;
    /// The row of the state that counts the steps of a chunk, from zero.
    pub const PART: usize = 1;
}

/// The task's terms, and where a robot keeps what they read.
struct Wiring<'a> {
    model: &'a TaskModel,
    terms: &'a [Observation],
    /// The inputs of whole quantities, each with whether it holds conditions.
    supplied: IndexMap<String, (Reals, bool)>,
    /// Those of joints, each with the task's field and every joint's row in it.
    joints: Vec<(&'static str, Reals, Rows)>,
    sensors: Layout,
    state: Layout,
    steps: Reals,
    part: Reals,
    /// The name of each other part of the state, its rows, and the task's.
    kept: Vec<(String, Reals, Reals)>,
    first_action: Vec<f64>,
}

impl<'a> Wiring<'a> {
    fn new(model: &'a TaskModel, terms: &'a [Observation]) -> Self {
        let (mut sensors, mut state, mut joints) =
            (Layout::new(Onboard::SENSORS), Layout::new(Onboard::STATE), Vec::new());
        if let Some(robot) = model.robot.articulated() {
            let (own, physics) = (robot.scene.joints(), robot.physics.state());
            let rows = |is_position: bool| {
                let joints = own.iter().map(|joint| &robot.scene.model.joints[*joint]);
                joints.map(|joint| if is_position { joint.qpos } else { joint.dof }).collect::<Vec<_>>()
            };
            joints.extend(
                [
                    ("joints.position", physics.qpos),
                    ("joints.velocity", physics.qvel),
                    ("joints.torque", physics.joint_force),
                ]
                .map(|(name, field)| {
                    (name, sensors.reals(name, own.len()), (field, rows(field == physics.qpos)))
                }),
            );
        }
        let (steps, part) = (state.reals("steps", 1), state.reals("part", 1));
        let actions = ["action", "previous_action"].into_iter().zip(model.actions);
        let origins = model.chunk.iter().map(|chunk| ("origins", chunk.origins));
        let kept = actions.chain(origins).map(|(name, field)| (name.to_owned(), field));
        let kept = kept.chain(terms.iter().flat_map(Observation::fields));
        let kept = kept.map(|(name, field)| (name.clone(), state.reals(&name, field.len()), field)).collect();
        let first =
            rehearse(&model.vocabulary, |scope| Ok(model.robot.reset(scope.context(), &|_| 1.0.into())));
        let (supplied, first_action) = (IndexMap::new(), checked(first).0);
        Self { model, terms, supplied, joints, sensors, state, steps, part, kept, first_action }
    }

    /// Makes an input of each quantity that does not follow from the joints, the time and the actions.
    fn find_inputs(&mut self) {
        let model = self.model;
        for source in self.terms.iter().flat_map(|term| &term.term.sources) {
            let (name, mut form) = (&source.name, (0, false));
            let circuit = Circuit::record(|k| {
                self.prime(k);
                let value = checked(self.scope(k).lookup(name)).expect("a source is a quantity");
                form = (value.size(), value.conditions().is_ok());
                value.numbers()
            });
            // A goal is the user's to choose, and so is its motion unless it never has any.
            let is_goal = name.split_once('.').is_some_and(|(goal, part)| {
                let moves = circuit.as_ref().is_ok_and(|circuit| !circuit.inputs.is_empty());
                model.config.commands.contains_key(goal) && (part == "position" || moves)
            });
            if !self.supplied.contains_key(name)
                && (is_goal || !circuit.is_ok_and(|circuit| is_closed(&circuit)))
            {
                self.supplied.insert(name.clone(), (self.sensors.reals(name, form.0), form.1));
            }
        }
    }

    /// Puts what the robot knows where the task's code looks for it.
    fn prime(&self, k: &Context<Trace>) {
        for (_, input, (field, rows)) in &self.joints {
            rows.iter().zip(read_rows(k, *input)).for_each(|(row, value)| k.set(*field, *row, value));
        }
        let steps = k.get(self.steps, 0);
        self.model.clock.set_steps(k, steps.to_int());
        for (_, own, field) in &self.kept {
            for (row, value) in read_rows(k, *own).enumerate() {
                let is_action = self.model.actions.contains(field);
                k.set(
                    *field,
                    row,
                    if is_action { steps.eq(0.0).select(self.first_action[row], value) } else { value },
                );
            }
        }
    }

    fn scope<'k>(&'k self, k: &'k Context<Trace>) -> Scope<'k> {
        let scope = Scope::new(k, &self.model.vocabulary);
        for (name, curriculum) in &self.model.config.curriculum {
            scope.provide(&format!("curriculum.{name}"), curriculum.value(Progress::Finished).into());
        }
        for (name, (field, are_conditions)) in &self.supplied {
            let conditions = || read_rows(k, *field).map(|value| value.gt(0.5)).collect::<Value>();
            scope.provide(name, if *are_conditions { conditions() } else { read_rows(k, *field).collect() });
        }
        scope
    }

    /// The state's rows, with the task's own copied back.
    fn state_after(&self, k: &Context<Trace>) -> Vec<Real<Trace>> {
        for (_, own, field) in &self.kept {
            read_rows(k, *field).enumerate().for_each(|(row, value)| k.set(*own, row, value));
        }
        read_rows(k, self.state.all()).collect()
    }

    fn observe(&self, terms: &[Observation]) -> Result<Circuit, &'static str> {
        let circuit = Circuit::record(|k| {
            self.prime(k);
            let is_first = k.get(self.steps, 0).eq(0.0);
            for (begins, condition) in [(true, is_first), (false, !is_first)] {
                k.when(condition, || {
                    let scope = self.scope(k);
                    terms.iter().for_each(|term| checked(term.advance(&scope, begins)));
                });
            }
            let scope = self.scope(k);
            let values: Vec<_> = terms.iter().flat_map(|term| checked(term.values(&scope))).collect();
            [values, self.state_after(k)].concat()
        });
        circuit.and_then(closed)
    }

    fn command(&self) -> Result<Circuit, &'static str> {
        let (model, [action, previous]) = (self.model, self.model.actions);
        let outputs = Layout::new(Onboard::OUTPUTS).reals("outputs", action.len());
        let circuit = Circuit::record(|k| {
            self.prime(k);
            let (clipped, part) = (
                read_rows(k, outputs).map(|value| value.clamp(-1.0, 1.0)).collect::<Vec<_>>(),
                k.get(self.part, 0),
            );
            for (row, value) in clipped.iter().enumerate() {
                k.set(previous, row, k.get(action, row));
                k.set(action, row, *value);
            }
            let carry =
                model.chunk.as_ref().map(|chunk| Carry { first: part.eq(0.0), origins: chunk.origins });
            let orders = model.robot.translate(k, &clipped, carry);
            k.add(self.steps, 0, 1.0);
            k.set(self.part, 0, part.lt(model.contract().action.chunk as f64 - 1.0).select(part + 1.0, 0.0));
            [clipped, orders, self.state_after(k)].concat()
        });
        circuit.and_then(closed)
    }

    fn inputs(&self, circuits: [&Circuit; 2]) -> Vec<Input> {
        let is_read =
            |row: usize| circuits.iter().any(|circuit| circuit.inputs.contains(&[Onboard::SENSORS, row]));
        let (all_joints, is_used) = (&self.model.contract().joints, |field: Reals| {
            (0..field.len()).any(|at| is_read(field.start() + at))
        });
        let joints: Vec<usize> = (0..all_joints.len())
            .filter(|at| self.joints.iter().any(|(_, field, _)| is_read(field.start() + at)))
            .collect();
        let of_joints = self.joints.iter().map(|(name, field, _)| (*name, *field, Some(&joints)));
        let whole = self.supplied.iter().map(|(name, (field, _))| (name.as_str(), *field, None));
        let describe = |(name, field, joints): (&str, Reals, Option<&Vec<usize>>)| {
            let quantity = self.model.vocabulary.get(name).expect("an input is a quantity");
            let terms = self.terms.iter().map(|term| &term.term);
            let terms = terms.filter(|term| term.sources.iter().any(|source| source.name == name));
            Input {
                name: name.to_owned(),
                meaning: quantity.meaning.clone(),
                unit: quantity.unit,
                frame: quantity.frame,
                privileged: quantity.privileged,
                is_goal: name
                    .strip_suffix(".position")
                    .is_some_and(|goal| self.model.config.commands.contains_key(goal)),
                terms: terms.map(|term| term.name.clone()).collect(),
                joints: joints.into_iter().flatten().map(|at| all_joints[*at].name.clone()).collect(),
                entries: joints.cloned().unwrap_or_else(|| (0..field.len()).collect()),
                first_row: field.start(),
            }
        };
        of_joints.chain(whole).filter(|input| is_used(input.1)).map(describe).collect()
    }
}

/// Whether it reads nothing of the simulator's.
fn is_closed(circuit: &Circuit) -> bool {
    circuit.inputs.iter().all(|[slot, _]| [Onboard::SENSORS, Onboard::STATE, Onboard::OUTPUTS].contains(slot))
}

fn closed(circuit: Circuit) -> Result<Circuit, &'static str> {
    if is_closed(&circuit) { Ok(circuit) } else { Err("it reads a joint that is not the robot's") }
}

impl TaskModel {
    /// What a robot computes around a policy for this task.
    #[doc(hidden)]
    pub fn onboard(&self) -> Result<Onboard, Invalid> {
        let group = self
            .contract()
            .group("actor")
            .ok_or_else(|| Invalid::new("observations", "has no `actor` group"))?;
        if self.config.observations[group].values().any(|term| term.noise.is_some()) {
            return self.noiseless().onboard();
        }
        let mut wiring = Wiring::new(self, &self.observations[group]);
        wiring.find_inputs();
        let refusal =
            |key: &str, reason: &str| Invalid::new(key, format!("cannot run on a robot, since {reason}"));
        let observe = wiring.observe(wiring.terms).map_err(|reason| {
            let culprit =
                wiring.terms.iter().find(|term| wiring.observe(std::slice::from_ref(term)).is_err());
            refusal(culprit.map_or("observations.actor", |term| &term.key), reason)
        })?;
        let command = wiring.command().map_err(|reason| refusal("action", reason))?;
        let kept = wiring.kept.iter().map(|(name, field, _)| (name.clone(), field.len()));
        Ok(Onboard {
            inputs: wiring.inputs([&observe, &command]),
            orders: self.robot.orders(),
            state: [("steps".to_owned(), 1), ("part".to_owned(), 1)].into_iter().chain(kept).collect(),
            observe,
            command,
        })
    }
}
