//! Many worlds of one task, on one device.

mod advice;
mod chunk;
mod probe;
mod sensed;
mod stages;
mod stills;
mod watch;

use std::sync::Arc;

use rollcage_contract::{Contract, EnvError, Progress, Start, Step, StepLayout, VecEnv};
use rollcage_kernels::{Bind, Buffer, Device, Ints, Layout, Program, Snapshot, Stage, Stream, Sum, Table};

pub(crate) use self::chunk::Chunk;
pub use self::probe::Probe;
use self::sensed::Sensed;
use self::stages::{KEEP, NEXT};
pub use self::watch::Diverged;
pub(crate) use self::watch::Watch;
use crate::TaskModel;
use crate::sensing::{Occasion, Senses};

/// Worlds that run a [`TaskModel`]. Drive them through [`VecEnv`].
pub struct Task {
    model: Arc<TaskModel>,
    state: Buffer,
    settings: Table,
    /// One integer a world from the host, bound in the place of the actions.
    requests: Buffer,
    request: Ints,
    /// What the steps of a chunk hand on to one another.
    carried: Option<Buffer>,
    /// Where there are sensors these stop before anything is observed, and `sensed` does the rest.
    step: Program,
    reset: Program,
    sensed: Option<Sensed>,
    faults: Sum,
    overflows: Option<Sum>,
    /// Made when first used: a program for physics alone, one that copies worlds into a spare state, one
    /// that reads how the worlds look, the expert's, and one that reads what relative commands are added to.
    physics: Option<Program>,
    copier: Option<(Program, Buffer)>,
    stills: Option<Probe>,
    adviser: Option<Program>,
    gauge: Option<Probe>,
}

impl Task {
    /// Makes `worlds` worlds, whose first episodes [`reset`](VecEnv::reset) then starts.
    pub fn new(model: &Arc<TaskModel>, device: &Device, worlds: usize, seed: u64) -> Result<Self, EnvError> {
        if worlds == 0 {
            return Err(EnvError::Argument("a task needs at least one world".to_owned()));
        }
        let values = (model.plain_values() + model.robot.scratch_values(device)) as u64;
        device.check_room(values.saturating_mul(worlds as u64))?;
        let senses = Senses::new(model, device, worlds, values)?;
        let mut layout = Layout::new(1);
        let request = layout.ints("request", 1);
        let (after_physics, reset) = match senses {
            Some(_) => (model.keep_exposures(), model.restart(request)),
            None => (model.settle(), model.reset(request)),
        };
        let mut task = Self {
            model: Arc::clone(model),
            state: device.buffer(&model.state, worlds)?,
            settings: device.table(&model.settings)?,
            requests: device.buffer(&layout, worlds)?,
            request,
            carried: model.chunk.as_ref().map(|chunk| device.buffer(&chunk.layout, worlds)).transpose()?,
            step: device.program(vec![model.act(), model.robot.stage(device), after_physics])?,
            reset: device.program(vec![reset])?,
            sensed: senses.map(|senses| Sensed::new(model, senses, device, request)).transpose()?,
            faults: Sum::new(device, model.watch.faulted, worlds)?,
            overflows: model.watch.overflow().map(|field| Sum::new(device, field, worlds)).transpose()?,
            physics: None,
            copier: None,
            stills: None,
            adviser: None,
            gauge: None,
        };
        task.settings.write(model.seed, &Stream::key_of(seed))?;
        task.set_progress(Progress::Finished)?;
        Ok(task)
    }

    /// Applies the actions and advances the physics, but judges, observes and resets nothing. Returns
    /// the physics steps that each world took.
    pub fn step_physics(&mut self, actions: &Buffer) -> Result<usize, EnvError> {
        self.check_buffer("action", actions, &self.layout().actions)?;
        let program = match &mut self.physics {
            Some(program) => program,
            empty => {
                let device = self.state.device();
                empty.insert(device.program(vec![self.model.drive(), self.model.robot.stage(device)])?)
            }
        };
        let steps = self.model.contract().action.chunk;
        for part in 0..steps {
            self.model.chunk.iter().try_for_each(|chunk| chunk.announce(part, &mut self.settings))?;
            let (worlds, state) = (self.state.worlds(), Bind::Write(&mut self.state));
            let carried = self.carried.as_mut().map_or(Bind::Nothing, Bind::Write);
            program.run(
                worlds,
                [Bind::Nothing, Bind::Read(actions), state, Bind::Table(&self.settings), carried],
            )?;
        }
        Ok(self.model.robot.pace().1 * steps)
    }

    /// Takes one control step of a chunk, as [`step`](VecEnv::step) does for each `part` in turn. Until the last,
    /// `out` has the reward and the ends so far, and the images from before the chunk.
    #[doc(hidden)]
    pub fn step_part(&mut self, part: usize, actions: &Buffer, out: &mut Step) -> Result<(), EnvError> {
        self.check_buffer("action", actions, &self.layout().actions)?;
        self.check_step(out)?;
        self.model.chunk.iter().try_for_each(|chunk| chunk.announce(part, &mut self.settings))?;
        let (worlds, is_last) = (self.worlds(), part + 1 >= self.contract().action.chunk);
        let bindings = [
            Bind::Write(&mut out.values),
            Bind::Read(actions),
            Bind::Write(&mut self.state),
            Bind::Table(&self.settings),
            self.carried.as_mut().map_or(Bind::Nothing, Bind::Write),
        ];
        self.step.run(worlds, bindings)?;
        let memory = (&mut self.state, &mut self.settings);
        self.sensed.as_mut().map_or(Ok(()), |sensed| sensed.settle(memory, out, is_last))
    }

    /// The worlds that have diverged, each with what led to its last divergence.
    pub fn diverged(&self) -> Result<Vec<Diverged>, EnvError> {
        Ok(self.model.watch.diverged(&self.state)?)
    }

    fn check_contacts(&mut self) -> Result<(), EnvError> {
        let (Some(sum), Some(field), Some((_, capacity))) =
            (&mut self.overflows, self.model.watch.overflow(), self.model.robot.overflow())
        else {
            return Ok(());
        };
        if sum.of(&self.state)?[0] == 0.0 {
            return Ok(());
        }
        let needs = self.state.read(field)?.into_iter().map(|needed| needed as usize).enumerate();
        let (world, needed) = needs.rev().max_by_key(|(_, needed)| *needed).unwrap_or_default();
        Err(EnvError::Overflow { world, needed, capacity })
    }

    fn check_buffer(&self, role: &str, buffer: &Buffer, layout: &Layout) -> Result<(), EnvError> {
        let (found, wanted) = ((buffer.worlds(), buffer.rows()), (self.worlds(), layout.rows()));
        if found != wanted {
            return Err(EnvError::Argument(format!(
                "the {role} buffer's columns and rows are {found:?}, not {wanted:?}"
            )));
        }
        if !buffer.device().shares_memory(self.device()) {
            return Err(EnvError::Argument(format!("the {role} buffer is not on the task's device")));
        }
        Ok(())
    }

    fn check_step(&self, out: &Step) -> Result<(), EnvError> {
        let (found, layouts) = (out.images.len(), &self.layout().images);
        if found != layouts.len() {
            return Err(EnvError::Argument(format!("the step has {found} images, not {}", layouts.len())));
        }
        out.images
            .iter()
            .zip(layouts)
            .try_for_each(|(image, layout)| self.check_buffer("image", image, layout))?;
        self.check_buffer("step", &out.values, &self.layout().values)
    }

    fn send(&mut self, requests: &[i32]) -> Result<(), EnvError> {
        if requests.len() != self.worlds() {
            return Err(EnvError::Argument(format!(
                "{} entries were given for {} worlds",
                requests.len(),
                self.worlds()
            )));
        }
        Ok(self.requests.write(self.request, requests)?)
    }

    fn start(&mut self, starts: &[Start], occasion: Occasion, out: &mut Step) -> Result<(), EnvError> {
        self.check_step(out)?;
        let request = |start: &Start| match *start {
            Start::Keep => Ok(KEEP),
            Start::Next => Ok(NEXT),
            Start::Numbered(number) if number <= i32::MAX as u32 => Ok(number as i32),
            other => Err(EnvError::Argument(format!("{other:?} is not a start that this task has"))),
        };
        self.send(&starts.iter().map(request).collect::<Result<Vec<_>, _>>()?)?;
        let (worlds, state) = (self.worlds(), Bind::Write(&mut self.state));
        self.reset.run(
            worlds,
            [Bind::Write(&mut out.values), Bind::Read(&self.requests), state, Bind::Table(&self.settings)],
        )?;
        let memory = (&mut self.state, &mut self.settings);
        self.sensed.as_mut().map_or(Ok(()), |sensed| sensed.observe(occasion, memory, &self.requests, out))
    }

    fn observe(&mut self, out: &mut Step) -> Result<(), EnvError> {
        self.start(&vec![Start::Keep; self.worlds()], Occasion::Restored, out)
    }

    fn copier(&self) -> Result<(Program, Buffer), EnvError> {
        let (device, shared) = (self.device(), self.model.episode_rows);
        let source: Ints = self.model.state.all();
        let target = source.at_slot(0);
        let stage = Stage::recorded("copy worlds", |k| {
            let other = k.window(source, k.get(self.request, 0), 0, shared);
            k.repeat(shared, |row| k.set(target, row, other.get(row)));
            k.repeat(source.len() - shared, |row| k.set(target, row + shared, k.get(source, row + shared)));
        });
        device.check_room((source.len() * self.worlds()) as u64)?;
        Ok((device.program(vec![stage])?, device.buffer(&self.model.state, self.worlds())?))
    }
}

impl VecEnv for Task {
    fn contract(&self) -> &Contract {
        self.model.contract()
    }

    fn layout(&self) -> &StepLayout {
        &self.model.step_layout
    }

    fn device(&self) -> &Device {
        self.state.device()
    }

    fn worlds(&self) -> usize {
        self.state.worlds()
    }

    fn time_limit(&self) -> usize {
        self.model.chunk_limit()
    }

    fn reset(&mut self, starts: &[Start], out: &mut Step) -> Result<(), EnvError> {
        self.start(starts, Occasion::Reset, out)
    }

    fn step(&mut self, actions: &Buffer, out: &mut Step) -> Result<(), EnvError> {
        (0..self.contract().action.chunk).try_for_each(|part| self.step_part(part, actions, out))
    }

    fn check(&mut self) -> Result<(), EnvError> {
        self.check_contacts()?;
        if self.faults.of(&self.state)?[0] == 0.0 {
            return Ok(());
        }
        let (faulted, faults) =
            (self.state.read(self.model.watch.faulted)?, self.state.read(self.model.watch.fault)?);
        let faults = faults.chunks(3).enumerate().filter(|(world, _)| faulted[*world] != 0.0);
        let Some((world, fault)) = faults.min_by_key(|(_, fault)| (fault[1], fault[2])) else {
            return Ok(());
        };
        let what = self.model.suspects().into_iter().nth(fault[0] as usize).unwrap_or("a value".to_owned());
        Err(EnvError::NotFinite { what, world, episode: fault[1] as u32, step: fault[2] as u32 })
    }

    fn set_progress(&mut self, progress: Progress) -> Result<(), EnvError> {
        let values: Vec<f64> =
            self.model.config.curriculum.values().map(|curriculum| curriculum.value(progress)).collect();
        if !values.is_empty() {
            self.settings.write(self.model.curriculum, &values)?;
        }
        Ok(())
    }

    fn save(&self) -> Result<Snapshot, EnvError> {
        Ok(self.state.save(&self.model.state)?)
    }

    fn restore(&mut self, snapshot: &Snapshot, out: &mut Step) -> Result<(), EnvError> {
        self.state.restore(&self.model.state, snapshot)?;
        self.observe(out)
    }

    fn copy_worlds(&mut self, sources: &[usize], out: &mut Step) -> Result<(), EnvError> {
        if let Some(source) = sources.iter().find(|source| **source >= self.worlds()) {
            return Err(EnvError::Argument(format!("there is no world {source} to copy")));
        }
        self.send(&sources.iter().map(|source| *source as i32).collect::<Vec<_>>())?;
        let (mut program, mut spare) = self.copier.take().map_or_else(|| self.copier(), Ok)?;
        program.run(
            self.worlds(),
            [Bind::Write(&mut spare), Bind::Read(&self.requests), Bind::Read(&self.state)],
        )?;
        self.copier = Some((program, std::mem::replace(&mut self.state, spare)));
        self.observe(out)
    }
}
