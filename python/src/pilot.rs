//! A trained policy that is given its observations as arrays.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use rollcage::contract::{Step, VecEnv};
use rollcage::embed::{self, Actor};
use rollcage::envs::{Task, TaskModel};
use rollcage::kernels::{Buffer, Device};

use crate::columns::{Part, gather, rows_of, scatter};
use crate::worlds::{Worlds, lock};
use crate::{failure, fault};

/// An actor for one number of worlds. Its task is never stepped.
struct Seat {
    task: Task,
    actor: Actor,
    actions: Buffer,
    step: Step,
    /// What stands in the place of the task's own sentences.
    sentence: Option<String>,
}

#[pyclass(frozen)]
pub(crate) struct Pilot {
    pilot: Mutex<(embed::Pilot, Option<Seat>)>,
    model: Arc<TaskModel>,
    cpu: Device,
}

impl Seat {
    fn new(pilot: &embed::Pilot, model: &Arc<TaskModel>, cpu: &Device, worlds: usize) -> PyResult<Self> {
        let task = Task::new(model, cpu, worlds, 0).map_err(fault)?;
        let ((actions, step), actor) =
            (task.buffers().map_err(fault)?, pilot.actor(&task, cpu).map_err(|error| failure(&error))?);
        Ok(Self { task, actor, actions, step, sentence: None })
    }
}

#[pymethods]
impl Pilot {
    /// For the run's own scenario, or for that of `worlds` if it fits.
    #[new]
    fn new(py: Python<'_>, run: PathBuf, worlds: Option<&Worlds>, threads: Option<u16>) -> PyResult<Self> {
        py.detach(|| {
            let pilot = embed::Pilot::open(&run).map_err(|error| failure(&error))?;
            let [cpu, _] = embed::devices("cpu", threads).map_err(|error| failure(&error))?;
            let model = Arc::clone(worlds.map_or(pilot.1.model(), |worlds| &worlds.model));
            let seat = Seat::new(&pilot, &model, &cpu, 1)?;
            Ok(Self { pilot: Mutex::new((pilot, Some(seat))), model, cpu })
        })
    }

    /// The contract, as JSON.
    fn contract(&self) -> String {
        serde_json::json!(self.model.contract()).to_string()
    }

    /// The actions for these parts of a step of so many worlds. Another number than the last starts afresh.
    fn act<'py>(
        &self,
        py: Python<'py>,
        worlds: usize,
        parts: Vec<(String, usize, PyReadonlyArrayDyn<'py, f32>)>,
        sentence: Option<String>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let parts = parts.iter().map(|(kind, number, array)| Ok((kind, *number, array.as_slice()?)));
        let parts = parts.collect::<PyResult<Vec<_>>>()?;
        let actions = py.detach(|| {
            let (pilot, seat) = &mut *lock(&self.pilot)?;
            let seat = match seat.take().filter(|seat| seat.task.worlds() == worlds) {
                Some(kept) => seat.insert(kept),
                None => seat.insert(Seat::new(pilot, &self.model, &self.cpu, worlds)?),
            };
            if seat.sentence != sentence {
                let own = self.model.contract().texts.first().map_or(&[][..], |text| &text.sentences);
                let said = if sentence.is_some() { sentence.as_slice() } else { own };
                pilot.instruct(&mut seat.actor, said).map_err(|error| failure(&error))?;
                seat.sentence = sentence;
            }
            for (kind, number, values) in parts {
                let part = Part::find(&seat.task, kind, number)?;
                scatter(part.buffer_mut(&mut seat.step), &part.rows, values);
            }
            self.cpu.install(|| seat.actor.act(&seat.step, &mut seat.actions)).map_err(fault)?;
            PyResult::Ok(gather(&seat.actions, &rows_of(seat.task.layout().action)))
        })?;
        Ok(actions.into_pyarray(py))
    }
}
