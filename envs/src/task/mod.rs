//! Many worlds of one task, on one device.

mod advice;
mod checks;
mod chunk;
mod copies;
mod hands;
mod hindsight;
mod outside;
mod probe;
mod replay;
mod sensed;
mod stages;
mod stills;
mod streets;
mod team;
mod watch;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rollcage_contract::{Contract, EnvError, Mirror, Progress, Start, Step, StepLayout, VecEnv};
use rollcage_kernels::{Bind, Buffer, Device, Ints, Layout, Program, Snapshot, Stream, Sum, Table};

pub(crate) use self::chunk::Chunk;
use self::copies::Copier;
pub(crate) use self::hands::{LISTED_CONTACTS, movable_bodies};
use self::hindsight::Hindsight;
pub use self::outside::{Engine, Interpreter};
pub use self::probe::Probe;
pub(crate) use self::replay::{Replay, ReplayConfig};
use self::sensed::Sensed;
pub(crate) use self::stages::checked;
use self::stages::{KEEP, NEXT};
use self::streets::{Cause, Streets};
pub use self::watch::Diverged;
pub(crate) use self::watch::Watch;
use crate::TaskModel;
use crate::sensing::{Occasion, Senses};

/// Worlds that run a [`TaskModel`]. Drive them through [`VecEnv`].
pub struct Task {
    model: Arc<TaskModel>,
    /// The number of its first world.
    first: usize,
    state: Buffer,
    settings: Table,
    /// One integer a column from the host, bound in the place of the actions.
    requests: Buffer,
    request: Ints,
    /// What the steps of a chunk hand on to one another.
    carried: Option<Buffer>,
    /// In a [staged](TaskModel::is_staged) task these stop before anything is observed, and `sensed` does the rest.
    step: Program,
    reset: Program,
    sensed: Option<Sensed>,
    /// The layout of what a step is given.
    inlet: Layout,
    /// Physics that is not the task's own, and the rest of the step.
    engine: Option<(Box<dyn Engine>, Program)>,
    faults: Sum,
    overflows: Option<Sum>,
    /// Made when first used: a program for physics alone, those that copy worlds and streets, one
    /// that reads how the worlds look, the expert's, and one that reads what relative commands are added to.
    physics: Option<Program>,
    copiers: Vec<Copier>,
    stills: Option<Probe>,
    adviser: Option<Program>,
    gauge: Option<Probe>,
    hindsight: Hindsight,
}

impl Task {
    /// Makes `worlds` worlds, whose first episodes [`reset`](VecEnv::reset) then starts.
    pub fn new(model: &Arc<TaskModel>, device: &Device, worlds: usize, seed: u64) -> Result<Self, EnvError> {
        Self::numbered(model, device, 0..worlds, seed)
    }

    /// Makes only some of a larger task's worlds. Each does what the world of its number does there, and errors give
    /// that number.
    #[doc(hidden)]
    pub fn numbered(
        model: &Arc<TaskModel>,
        device: &Device,
        numbers: Range<usize>,
        seed: u64,
    ) -> Result<Self, EnvError> {
        let (first, worlds) = (numbers.start, numbers.len());
        if worlds == 0 {
            return Err(EnvError::Argument("a task needs at least one world".to_owned()));
        }
        let values = (model.plain_values() + model.robot.scratch_values(device)) as u64;
        device.check_room(values.saturating_mul(worlds as u64))?;
        if numbers.end > i32::MAX as usize {
            return Err(EnvError::Argument("a world's number must be below 2^31".to_owned()));
        }
        let (agents, car) = (model.contract().agents, model.robot.car());
        let columns = worlds * agents;
        let senses = Senses::new(model, device, columns, values / agents as u64)?;
        let mut layout = Layout::new(1);
        let request = layout.ints("request", 1);
        let streets = car.map(|car| Streets::new((model, car), device, worlds, request)).transpose()?;
        let sensed =
            model.is_staged().then(|| Sensed::new(model, (senses, streets), (device, columns), request));
        let reset = if sensed.is_some() { model.restart(request) } else { model.reset(request) };
        let step = [model.act(), model.robot.stage(device)].into_iter().chain(model.after_physics());
        let [step, reset] = device.programs([step.collect(), vec![reset]])?;
        let mut task = Self {
            model: Arc::clone(model),
            first,
            state: device.buffer(&model.state, columns)?,
            settings: device.table(&model.settings)?,
            requests: device.buffer(&layout, columns)?,
            request,
            carried: model.chunk.as_ref().map(|chunk| device.buffer(&chunk.layout, columns)).transpose()?,
            step,
            reset,
            sensed: sensed.transpose()?,
            inlet: model.step_layout.actions.clone(),
            engine: None,
            faults: Sum::new(device, model.watch.faulted, columns)?,
            overflows: model.watch.overflow().map(|field| Sum::new(device, field, columns)).transpose()?,
            physics: None,
            copiers: Vec::new(),
            stills: None,
            adviser: None,
            gauge: None,
            hindsight: Hindsight::default(),
        };
        task.settings.write(model.seed, &Stream::key_of(seed))?;
        task.settings.write(model.first_world, &[first as i32])?;
        car.iter().try_for_each(|car| car.fill(&mut task.settings, worlds))?;
        model.robot.swarm().iter().try_for_each(|swarm| swarm.fill(&mut task.settings, worlds))?;
        model.walking.fill(&mut task.settings)?;
        task.set_progress(Progress::Finished)?;
        Ok(task)
    }

    /// Applies the actions and advances the physics, but judges, observes and resets nothing. Returns
    /// the physics steps that each world took.
    #[doc(hidden)]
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
            self.sensed
                .iter_mut()
                .try_for_each(|sensed| sensed.drive(Cause::Step, &mut self.state, &self.settings))?;
        }
        Ok(self.model.robot.pace().1 * steps)
    }

    /// Takes one control step of a chunk, as [`step`](VecEnv::step) does for each `part` in turn. Until the last,
    /// `out` has the reward and the ends so far, and the images from before the chunk.
    #[doc(hidden)]
    pub fn step_part(&mut self, part: usize, actions: &Buffer, out: &mut Step) -> Result<(), EnvError> {
        self.check_buffer("action", actions, &self.inlet)?;
        self.check_step(out)?;
        self.model.chunk.iter().try_for_each(|chunk| chunk.announce(part, &mut self.settings))?;
        let (columns, is_last) = (self.columns(), part + 1 >= self.contract().action.chunk);
        let bindings = [
            Bind::Write(&mut out.values),
            Bind::Read(actions),
            Bind::Write(&mut self.state),
            Bind::Table(&self.settings),
            self.carried.as_mut().map_or(Bind::Nothing, Bind::Write),
        ];
        self.step.run(columns, bindings)?;
        if let Some((engine, rest)) = &mut self.engine {
            engine.step(&mut self.state)?;
            let (results, state) = (Bind::Write(&mut out.values), Bind::Write(&mut self.state));
            rest.run(columns, [results, Bind::Read(actions), state, Bind::Table(&self.settings)])?;
        }
        let memory = (&mut self.state, &mut self.settings);
        self.sensed.as_mut().map_or(Ok(()), |sensed| sensed.settle(memory, out, is_last))
    }

    fn streets(&self) -> Option<&Streets> {
        self.sensed.as_ref()?.streets.as_ref()
    }

    /// Gives each world's request to all its columns. Each later agent's is `stride` more.
    fn send(&mut self, requests: &[i32], stride: usize) -> Result<(), EnvError> {
        if requests.len() != self.worlds() {
            return Err(EnvError::Argument(format!(
                "{} entries were given for {} worlds",
                requests.len(),
                self.worlds()
            )));
        }
        let of_agent = |agent: usize| requests.iter().map(move |request| request + (agent * stride) as i32);
        let all: Vec<i32> = (0..self.contract().agents).flat_map(of_agent).collect();
        Ok(self.requests.write(self.request, &all)?)
    }

    fn start(&mut self, starts: &[Start], occasion: Occasion, out: &mut Step) -> Result<(), EnvError> {
        self.check_step(out)?;
        let request = |start: &Start| match *start {
            Start::Keep => Ok(KEEP),
            Start::Next => Ok(NEXT),
            Start::Numbered(number) if number <= i32::MAX as u32 => Ok(number as i32),
            other => Err(EnvError::Argument(format!("{other:?} is not a start that this task has"))),
        };
        self.send(&starts.iter().map(request).collect::<Result<Vec<_>, _>>()?, 0)?;
        if let Some(sensed) = &mut self.sensed {
            sensed.drive(Cause::Requests(&self.requests), &mut self.state, &self.settings)?;
        }
        let (columns, state) = (self.columns(), Bind::Write(&mut self.state));
        self.reset.run(
            columns,
            [Bind::Write(&mut out.values), Bind::Read(&self.requests), state, Bind::Table(&self.settings)],
        )?;
        let memory = (&mut self.state, &mut self.settings);
        self.sensed.as_mut().map_or(Ok(()), |sensed| sensed.observe(occasion, memory, &self.requests, out))
    }

    fn observe(&mut self, out: &mut Step) -> Result<(), EnvError> {
        self.start(&vec![Start::Keep; self.worlds()], Occasion::Restored, out)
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
        self.state.worlds() / self.contract().agents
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
        self.check_values()
    }

    fn set_progress(&mut self, progress: Progress) -> Result<(), EnvError> {
        let values: Vec<f64> =
            self.model.config.curriculum.values().map(|curriculum| curriculum.value(progress)).collect();
        if !values.is_empty() {
            self.settings.write(self.model.curriculum, &values)?;
        }
        Ok(())
    }

    fn mirrors(&self) -> Result<Vec<Mirror>, EnvError> {
        self.model.mirrors().map_err(|fault| EnvError::Argument(fault.to_string()))
    }

    fn read(&mut self, expression: &str) -> Result<Vec<f64>, EnvError> {
        self.read_again(expression)
    }

    fn move_goal(&mut self, command: &str, positions: &[f64], out: &mut Step) -> Result<(), EnvError> {
        self.aim(command, positions, out)
    }

    fn rendering_time(&self) -> Duration {
        self.sensed.as_ref().map_or(Duration::ZERO, |sensed| sensed.rendering)
    }

    fn save(&self) -> Result<Snapshot, EnvError> {
        self.snapshot()
    }

    fn restore(&mut self, snapshot: &Snapshot, out: &mut Step) -> Result<(), EnvError> {
        self.load(snapshot)?;
        self.observe(out)
    }

    fn copy_worlds(&mut self, sources: &[usize], out: &mut Step) -> Result<(), EnvError> {
        self.copy(sources)?;
        self.observe(out)
    }
}
