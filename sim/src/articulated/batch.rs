//! Many worlds of one model, under controls and with no task.

use std::ops::Range;
use std::sync::Arc;

use rollcage_kernels::{
    Bind, Buffer, Context, Device, Ints, Layout, Mask, Program, Real, Reals, Result, Shared, Stage, Stream,
    Table, TableLayout, Trace, purpose,
};
use rollcage_rigid::{Physics, Settings, State};
use rollcage_scene::Model;
use rollcage_scene::model::Keyframe;

/// A world has diverged when the sizes of its positions and velocities add up to more than this.
const LIMIT: f64 = 1e7;

/// Whether the state in these fields has diverged.
pub fn is_unsound(k: &Context<Trace>, fields: impl IntoIterator<Item = Reals>) -> Mask<Trace> {
    let values = fields.into_iter().flat_map(|field| (0..field.len()).map(move |row| k.get(field, row)));
    let total = values.fold(Real::from(0.0), |total, value| total + value.abs());
    !total.is_finite() | total.gt(LIMIT)
}

/// A model that is ready to be made into a [`Batch`].
pub struct Bare {
    physics: Physics,
    layout: Layout,
}

impl Bare {
    /// Checks that physics can run the model.
    pub fn new(model: &Model, settings: &Settings) -> std::result::Result<Self, rollcage_rigid::Error> {
        let mut layout = Layout::new(0);
        Ok(Self { physics: Physics::new(Arc::new(model.clone()), settings, &mut layout)?, layout })
    }

    /// Its physics.
    pub fn physics(&self) -> &Physics {
        &self.physics
    }
}

/// What stays the same while a batch runs.
pub struct Job<'a> {
    /// The worlds' numbers, on which their noise depends.
    pub worlds: Range<usize>,
    /// The seed of the noise.
    pub seed: u64,
    /// The state from which each world starts, and starts again.
    pub start: &'a Keyframe,
    /// The half-width of the uniform noise on each control.
    pub noise: &'a [f64],
    /// The physics steps of one [`Batch::advance`].
    pub stride: usize,
}

/// What has gone wrong in a batch.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// Each world that has diverged, with the steps that had been taken when that was first seen.
    pub diverged: Vec<(usize, u64)>,
    /// The world that has needed the most contacts without room for them, and how many.
    pub overflow: Option<(usize, usize)>,
}

/// Worlds that step together. One that diverges is noted, and starts again alone.
pub struct Batch {
    state: State,
    buffer: Buffer,
    program: Program,
    table: Table,
    /// The number of the draw, whether to start again, and the number of this advance.
    orders: Shared<i32>,
    controls: Shared<f64>,
    /// The first advance that diverged, counted from 1, and the most contacts that had no room.
    faults: Ints,
    advances: u64,
    stride: usize,
}

impl Batch {
    /// Makes the worlds. Their first [`advance`](Self::advance) must start them.
    pub fn new(bare: &Bare, job: &Job<'_>, device: &Device) -> Result<Self> {
        let (physics, state, mut layout) = (&bare.physics, bare.physics.state().clone(), bare.layout.clone());
        let (faults, mut tables) = (layout.ints("faults", 2), TableLayout::new(1));
        let (seed, orders, controls) = (tables.ints(3), tables.ints(3), tables.reals(state.ctrl.len()));
        device.check_room(
            ((layout.rows() + physics.scratch_values(device)) as u64).saturating_mul(job.worlds.len() as u64),
        )?;

        let drive = Stage::recorded("drive", |k| {
            k.when(k.lookup(orders, 1).eq(1), || physics.reset(k, job.start));
            let stream = Stream { key: [k.lookup(seed, 0), k.lookup(seed, 1)] }
                .derive(k.world() + k.lookup(seed, 2), 0);
            for (row, noise) in job.noise.iter().enumerate() {
                let draw =
                    || stream.uniform(k.lookup(orders, 0), purpose("controls"), row).mul_add(2.0, -1.0);
                k.set(
                    state.ctrl,
                    row,
                    k.lookup(controls, row) + if *noise == 0.0 { 0.0.into() } else { draw() * *noise },
                );
            }
        });
        let watch = Stage::recorded("watch", |k| {
            let diverged = is_unsound(k, [state.qpos, state.qvel, state.act]);
            k.set(faults, 1, k.get(faults, 1).max(diverged.select_int(0, k.get(state.overflow, 0))));
            k.set(state.overflow, 0, 0);
            k.when(diverged, || {
                k.set(faults, 0, k.get(faults, 0).eq(0).select_int(k.lookup(orders, 2), k.get(faults, 0)));
                physics.reset(k, job.start);
            });
        });
        let program = device.program(vec![drive, physics.step(device, job.stride), watch])?;
        let (buffer, mut table) = (device.buffer(&layout, job.worlds.len())?, device.table(&tables)?);
        let [low, high] = Stream::key_of(job.seed);
        table.write(seed, &[low, high, job.worlds.start as i32])?;
        Ok(Self { state, buffer, program, table, orders, controls, faults, advances: 0, stride: job.stride })
    }

    /// Takes a stride of steps in the first `worlds` worlds, from the start if they are to `restart`. The
    /// controls are `controls` plus noise, which is the same for the same `draw`.
    pub fn advance(&mut self, worlds: usize, restart: bool, controls: &[f64], draw: u64) -> Result<()> {
        self.advances += 1;
        self.table
            .write(self.orders, &[draw as i32, restart.into(), self.advances.min(i32::MAX as u64) as i32])?;
        if !controls.is_empty() {
            self.table.write(self.controls, controls)?;
        }
        self.program.run(worlds, [Bind::Write(&mut self.buffer), Bind::Table(&self.table)])
    }

    /// The positions, the velocities and the sensors' values: of each, all of world 0's first.
    pub fn read(&self) -> Result<[Vec<f64>; 3]> {
        let read = |field: Reals| if field.is_empty() { Ok(Vec::new()) } else { self.buffer.read(field) };
        Ok([read(self.state.qpos)?, read(self.state.qvel)?, read(self.state.readings)?])
    }

    /// What has gone wrong so far.
    pub fn faults(&self) -> Result<Faults> {
        let faults = self.buffer.read(self.faults)?;
        let column = |at: usize| {
            faults.chunks(2).map(move |row| row[at] as usize).enumerate().filter(|(_, value)| *value > 0)
        };
        Ok(Faults {
            diverged: column(0).map(|(world, advance)| (world, (advance * self.stride) as u64)).collect(),
            overflow: column(1).rev().max_by_key(|(_, needed)| *needed),
        })
    }
}
