//! All that changes in a world.

use rollcage_kernels::{Ints, Layout, Reals};
use rollcage_scene::Model;
use rollcage_scene::model::Keyframe;

use crate::math::{K, Real, load};
use crate::{Physics, Settings};

/// The rows of a world's state. Positions and velocities are in MuJoCo's order and frames.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct State {
    /// In s.
    pub time: Reals,
    /// Joint positions.
    pub qpos: Reals,
    /// Joint velocities.
    pub qvel: Reals,
    /// The actuators' activations.
    pub act: Reals,
    /// The actuators' controls.
    pub ctrl: Reals,
    /// The joint accelerations that the solver last found, and from which it starts the next time.
    pub acceleration: Reals,
    /// The position and the quaternion of each mocap body.
    pub mocap: Reals,
    /// The sensors' values at the start of the last physics step, as MuJoCo's `sensordata` has them.
    pub readings: Reals,
    /// Each actuator's force in the last physics step, before its gear.
    pub actuator_force: Reals,
    /// The actuators' force on each degree of freedom in the last physics step.
    pub joint_force: Reals,
    /// A force in N and a torque in N·m, for each of [`Settings::pushes`].
    pub pushes: Vec<Reals>,
    /// Contacts that bore a force in the last physics step: a position in m, and the force on the second geom in N.
    /// Entries that are left over have no force.
    pub touches: Option<Reals>,
    /// The value of each of [`Settings::varied`]. Set them only between a reset and the next step.
    pub varied: Vec<Reals>,
    /// The alternative of each of the model's choices. Set them only between a reset and the next step.
    pub choices: Vec<Ints>,
    /// Zero, or else the most contacts that a step has needed and had no room for. A reset leaves it.
    pub overflow: Ints,
    /// The contacts that the solver last had, and the iterations that it took.
    pub effort: Ints,
    /// All of `varied`, as one field.
    pub(crate) parameters: Reals,
    /// The time of the reset, and the steps since. Adding steps to the time would drift in single precision.
    pub(crate) start: Reals,
    pub(crate) steps: Ints,
    /// Where inertia differs between worlds: the world's [`Weights`](crate::weights::Weights), and
    /// whether they are up to date.
    pub(crate) weights: Option<(Reals, Ints)>,
}

impl State {
    pub(crate) fn new(model: &Model, settings: &Settings, layout: &mut Layout) -> Self {
        let (nv, nu) = (model.nv(), model.actuators.len());
        let mut reals = |name: &str, len: usize| layout.reals(&format!("physics.{name}"), len);
        let [time, start, qpos, qvel, act, ctrl, acceleration, mocap, readings, actuator_force, joint_force] =
            [
                ("time", 1),
                ("start", 1),
                ("qpos", model.nq()),
                ("qvel", nv),
                ("act", model.drawn.act.len()),
                ("ctrl", nu),
                ("acceleration", nv),
                ("mocap", 7 * model.drawn.mocap.len()),
                ("readings", model.readings()),
                ("actuator_force", nu),
                ("joint_force", nv),
            ]
            .map(|(name, len)| reals(name, len));

        let pushes = reals("pushes", 6 * settings.pushes.len());
        let touches = (settings.listed_contacts > 0).then(|| reals("touches", 6 * settings.listed_contacts));
        let sizes: Vec<usize> =
            settings.varied.iter().map(|varied| varied.property.nominal(model).len()).collect();
        let parameters = reals("parameters", sizes.iter().sum());
        let ends = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
        let differs = !model.choices.is_empty()
            || settings.varied.iter().any(|varied| varied.property.changes_inertia());
        let weights = differs.then(|| reals("weights", 2 * model.bodies.len() + nv + model.tendons.len()));

        let mut ints = |name: &str, len: usize| layout.ints(&format!("physics.{name}"), len);
        let choices = ints("choices", model.choices.len());
        Self {
            time,
            qpos,
            qvel,
            act,
            ctrl,
            acceleration,
            mocap,
            readings,
            actuator_force,
            joint_force,
            pushes: (0..settings.pushes.len()).map(|push| pushes.slice(6 * push, 6)).collect(),
            touches,
            varied: ends.zip(&sizes).map(|(first, size)| parameters.slice(first, *size)).collect(),
            choices: (0..choices.len()).map(|choice| choices.slice(choice, 1)).collect(),
            overflow: ints("overflow", 1),
            effort: ints("effort", 2),
            parameters,
            start,
            steps: ints("steps", 1),
            weights: weights.map(|weights| (weights, ints("weighed", 1))),
        }
    }

    pub(crate) fn coordinates(&self, k: &K) -> Coordinates {
        Coordinates { qpos: load(k, self.qpos), qvel: load(k, self.qvel), mocap: load(k, self.mocap) }
    }
}

/// What fixes the poses and the velocities of the bodies.
#[derive(Clone)]
pub(crate) struct Coordinates {
    pub(crate) qpos: Vec<Real>,
    pub(crate) qvel: Vec<Real>,
    pub(crate) mocap: Vec<Real>,
}

impl Coordinates {
    pub(crate) fn of(key: &Keyframe) -> Self {
        let reals = |values: &[f64]| values.iter().copied().map(Real::from).collect();
        Self { qpos: reals(&key.qpos), qvel: reals(&key.qvel), mocap: reals(&mocap_rows(key)) }
    }
}

fn mocap_rows(key: &Keyframe) -> Vec<f64> {
    let rows = key.mocap.iter().map(|pose| (pose.translation, pose.rotation));
    rows.flat_map(|(p, q)| [p.x, p.y, p.z, q.w, q.i, q.j, q.k]).collect()
}

impl Physics {
    /// Sets every row of the running worlds anew, but for the overflow: the state of `key`, the
    /// model's own parameters, the first of each choice, and no pushes.
    pub fn reset(&self, k: &K, key: &Keyframe) {
        let state = self.state();
        let set = |field: Reals, values: &[f64]| {
            (0..field.len()).for_each(|row| k.set(field, row, values.get(row).copied().unwrap_or(0.0)));
        };
        set(state.time, &[key.time]);
        set(state.start, &[key.time]);
        set(state.qpos, &key.qpos);
        set(state.qvel, &key.qvel);
        set(state.act, &key.act);
        set(state.ctrl, &key.ctrl);
        set(state.mocap, &mocap_rows(key));
        for (field, varied) in state.varied.iter().zip(&self.settings.varied) {
            set(*field, &varied.property.nominal(self.model()));
        }

        let (weights, weighed) = state.weights.unzip();
        let results = [state.acceleration, state.readings, state.actuator_force, state.joint_force];
        results
            .iter()
            .chain(&state.pushes)
            .chain(&state.touches)
            .chain(&weights)
            .for_each(|field| set(*field, &[]));
        for field in [state.effort, state.steps].iter().chain(&state.choices).chain(&weighed) {
            (0..field.len()).for_each(|row| k.set(*field, row, 0));
        }
    }
}
