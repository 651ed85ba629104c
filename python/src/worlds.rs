//! A task's worlds, with the buffers that they are stepped in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use rollcage::contract::{EnvError, Progress, Start, Step, VecEnv};
use rollcage::embed;
use rollcage::envs::{Task, TaskModel};
use rollcage::kernels::{Buffer, Device, Snapshot, Values};

use crate::columns::{Part, gather, pick, rows_of, scatter};
use crate::linger::linger;
use crate::view::View;
use crate::{failure, fault};

/// Up to this many columns are stepped on the caller's thread, since waking the others would take longer.
const FEW: usize = 16;

type Array<'py, T = f32> = Bound<'py, PyArray1<T>>;

/// What a step gives: the wanted parts, the columns whose episodes ended, and those columns' final parts.
type Stepped<'py> = (Vec<Array<'py>>, Array<'py, usize>, Vec<Array<'py>>);

pub(crate) struct State {
    pub(crate) task: Task,
    seed: u64,
    progress: Progress,
    /// These two keep their memory for as long as they last, since views point into it.
    pub(crate) actions: Buffer,
    pub(crate) step: Step,
    /// The same on the host, where those are on a GPU.
    host: Option<(Buffer, Step)>,
    /// What is read after every step, and after an episode's last.
    wanted: [Vec<Part>; 2],
}

#[pyclass(frozen)]
pub(crate) struct Worlds {
    pub(crate) model: Arc<TaskModel>,
    cpu: Device,
    state: Arc<Mutex<State>>,
}

/// A call that finds another under way is refused, since their order would be chance.
pub(crate) fn lock<T>(state: &Mutex<T>) -> PyResult<MutexGuard<'_, T>> {
    state.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => fault("another thread is using it"),
        TryLockError::Poisoned(_) => fault("an earlier call failed halfway"),
    })
}

impl State {
    /// The step, where the host can read it.
    fn fetch(&mut self) -> Result<(), EnvError> {
        let Some((_, host)) = &mut self.host else { return Ok(()) };
        host.values.copy_from(&self.step.values)?;
        Ok(host
            .images
            .iter_mut()
            .zip(&self.step.images)
            .try_for_each(|(host, image)| host.copy_from(image))?)
    }

    fn fetched(&self) -> &Step {
        self.host.as_ref().map_or(&self.step, |host| &host.1)
    }

    fn observe(&mut self) -> Result<Vec<Vec<f32>>, EnvError> {
        self.fetch()?;
        Ok(self.wanted[0].iter().map(|part| gather(part.buffer(self.fetched()), &part.rows)).collect())
    }

    fn advance(&mut self) -> Result<(), EnvError> {
        self.task.step(&self.actions, &mut self.step)?;
        self.task.check()
    }

    /// Makes the worlds anew.
    fn reseed(&self, model: &Arc<TaskModel>, seed: u64) -> Result<Task, EnvError> {
        let mut task = Task::new(model, self.task.device(), self.task.worlds(), seed)?;
        task.set_progress(self.progress)?;
        Ok(task)
    }
}

impl Worlds {
    /// Does `work` without the GIL.
    fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut State) -> Result<R, EnvError> + Send,
    ) -> PyResult<R> {
        py.detach(|| {
            let state = &mut *lock(&self.state)?;
            if state.task.columns() <= FEW {
                work(state)
            } else {
                self.cpu.install(|| work(state).inspect(|_| linger()))
            }
            .map_err(fault)
        })
    }
}

fn arrays<'py>(py: Python<'py>, all: Vec<Vec<f32>>) -> Vec<Array<'py>> {
    all.into_iter().map(|values| values.into_pyarray(py)).collect()
}

#[pymethods]
impl Worlds {
    #[new]
    fn new(
        py: Python<'_>,
        scenario: (PathBuf, Vec<String>, Option<String>),
        worlds: usize,
        device: (String, Option<u16>),
        seed: u64,
    ) -> PyResult<Self> {
        let ((scenario, overrides, split), (device, threads)) = (scenario, device);
        py.detach(|| {
            let overrides: Vec<&str> = overrides.iter().map(String::as_str).collect();
            let scenario =
                embed::scenario(&scenario, &overrides, split.as_deref()).map_err(|error| failure(&error))?;
            let [device, cpu] = embed::devices(&device, threads).map_err(|error| failure(&error))?;
            let make = || {
                let task = Task::new(scenario.model(), &device, worlds, seed)?;
                let ((actions, step), layout, columns) = (task.buffers()?, task.layout(), task.columns());
                let host = match device.shares_memory(&cpu) {
                    true => None,
                    false => Some((cpu.buffer(&layout.actions, columns)?, Step::new(&cpu, layout, columns)?)),
                };
                Ok(State {
                    task,
                    seed,
                    progress: Progress::Finished,
                    actions,
                    step,
                    host,
                    wanted: Default::default(),
                })
            };
            let state = make().map_err(|error: EnvError| fault(error))?;
            Ok(Self { model: Arc::clone(scenario.model()), state: Arc::new(Mutex::new(state)), cpu })
        })
    }

    /// JSON with the `contract`, the names of a `summary`'s figures, the `time_limit`, and any `warnings`.
    fn facts(&self) -> String {
        let (model, summary) = (&self.model, &self.model.step_layout().summary_names);
        let facts = serde_json::json!({
            "contract": model.contract(),
            "summary": summary,
            "time_limit": model.chunk_limit(),
            "warnings": model.warnings(),
        });
        facts.to_string()
    }

    /// Says what is read after every step, and after an episode's last.
    fn want(&self, always: Vec<(String, usize)>, last: Vec<(String, usize)>) -> PyResult<()> {
        let mut state = lock(&self.state)?;
        let find = |names: Vec<(String, usize)>| {
            names.iter().map(|(kind, number)| Part::find(&state.task, kind, *number)).collect::<PyResult<_>>()
        };
        state.wanted = [find(always)?, find(last)?];
        Ok(())
    }

    /// Starts the next episode in the `chosen` worlds, or in all. With a seed they are first made anew.
    fn reset(&self, py: Python<'_>, seed: Option<u64>, chosen: Option<Vec<bool>>) -> PyResult<()> {
        self.with(py, |state| {
            if let Some(seed) = seed {
                (state.task, state.seed) = (state.reseed(&self.model, seed)?, seed);
            }
            let chosen = chosen.unwrap_or_else(|| vec![true; state.task.worlds()]);
            let starts: Vec<Start> =
                chosen.into_iter().map(|is| if is { Start::Next } else { Start::Keep }).collect();
            state.task.reset(&starts, &mut state.step)?;
            state.task.check()
        })
    }

    /// The wanted parts as they stand.
    fn observe<'py>(&self, py: Python<'py>) -> PyResult<Vec<Array<'py>>> {
        Ok(arrays(py, self.with(py, State::observe)?))
    }

    /// Takes a step. Returns nothing, and leaves the worlds as they were, if an action is not finite.
    fn step<'py>(
        &self,
        py: Python<'py>,
        actions: PyReadonlyArrayDyn<'py, f32>,
    ) -> PyResult<Option<Stepped<'py>>> {
        let actions = actions.as_slice()?;
        let stepped = self.with(py, |state| {
            let rows = rows_of(state.task.layout().action);
            if actions.len() != rows.len() * state.task.columns() {
                return Err(EnvError::Argument("the actions do not fill their buffer".to_owned()));
            }
            if !actions.iter().fold(true, |all, value| all & value.is_finite()) {
                return Ok(None);
            }
            scatter(state.host.as_mut().map_or(&mut state.actions, |host| &mut host.0), &rows, actions);
            state.host.iter().try_for_each(|host| state.actions.copy_from(&host.0))?;
            state.advance()?;
            let (seen, layout, step) = (state.observe()?, state.task.layout(), state.fetched());
            let [one, other] =
                [layout.terminated, layout.truncated].map(|field| gather(&step.values, &rows_of(field)));
            let ended: Vec<usize> =
                (0..one.len()).filter(|column| one[*column] + other[*column] > 0.0).collect();
            let last =
                state.wanted[1].iter().map(|part| pick(part.buffer(step), &part.rows, &ended)).collect();
            Ok(Some((seen, ended, last)))
        })?;
        Ok(stepped.map(|(seen, ended, last)| (arrays(py, seen), ended.into_pyarray(py), arrays(py, last))))
    }

    /// Takes a step with the actions that have been written through their view.
    fn advance(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, State::advance)
    }

    /// The memory of a part, or of the `action`. There is none on a device that other libraries cannot reach.
    fn view(&self, kind: &str, number: usize) -> PyResult<Option<View>> {
        let state = &mut *lock(&self.state)?;
        let (rows, buffer) = match kind {
            "action" => (rows_of(state.task.layout().action), &mut state.actions),
            _ => {
                let part = Part::find(&state.task, kind, number)?;
                (part.rows.clone(), part.buffer_mut(&mut state.step))
            }
        };
        Ok(View::new(buffer, rows, Arc::clone(&self.state)))
    }

    /// Moves the curricula to so many steps, or to their end.
    fn set_progress(&self, py: Python<'_>, steps: Option<u64>) -> PyResult<()> {
        self.with(py, |state| {
            state.progress = steps.map_or(Progress::Finished, Progress::Steps);
            state.task.set_progress(state.progress)
        })
    }

    /// The seed, and every tensor of the worlds' state.
    fn save<'py>(&self, py: Python<'py>) -> PyResult<(u64, BTreeMap<String, Bound<'py, PyAny>>)> {
        let (seed, snapshot) = self.with(py, |state| Ok((state.seed, state.task.save()?)))?;
        let mut tensors = BTreeMap::new();
        for (name, tensor) in snapshot.iter() {
            let array = match &tensor.values {
                Values::F32(values) => {
                    PyArray1::from_slice(py, values).reshape(&tensor.shape[..])?.into_any()
                }
                Values::F64(values) => {
                    PyArray1::from_slice(py, values).reshape(&tensor.shape[..])?.into_any()
                }
                Values::I32(values) => {
                    PyArray1::from_slice(py, values).reshape(&tensor.shape[..])?.into_any()
                }
            };
            tensors.insert(name.to_owned(), array);
        }
        Ok((seed, tensors))
    }

    /// Goes back to such a state. One that does not fit changes nothing.
    fn restore(
        &self,
        py: Python<'_>,
        seed: u64,
        tensors: BTreeMap<String, Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let mut snapshot = Snapshot::default();
        for (name, array) in &tensors {
            if let Ok(array) = array.extract::<PyReadonlyArrayDyn<'_, f32>>() {
                snapshot.insert(name, array.shape(), Values::F32(array.as_array().iter().copied().collect()));
            } else if let Ok(array) = array.extract::<PyReadonlyArrayDyn<'_, i32>>() {
                snapshot.insert(name, array.shape(), Values::I32(array.as_array().iter().copied().collect()));
            } else {
                return Err(PyTypeError::new_err(format!(
                    "the state's `{name}` is not an array of float32 or int32"
                )));
            }
        }
        let restored = self.with(py, |state| {
            let mut other = (seed != state.seed).then(|| state.reseed(&self.model, seed)).transpose()?;
            let restored = other.as_mut().unwrap_or(&mut state.task).restore(&snapshot, &mut state.step);
            if let Some(task) = other.filter(|_| restored.is_ok()) {
                (state.task, state.seed) = (task, seed);
            }
            Ok(restored)
        })?;
        restored.map_err(|error| PyValueError::new_err(error.to_string()))
    }
}
