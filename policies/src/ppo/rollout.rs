//! Collecting one iteration's samples.

use std::sync::Arc;

use rollcage_contract::{EnvError, Step, VecEnv};
use rollcage_kernels::{Bind, Buffer, Device, Layout, Program, Reals, Snapshot, Stage, Sum, Table, Values};

use super::PpoConfig;
use super::carry::{Keep, Recall};
use super::collect::{Draw, Estimate, Note, Observe};
use super::records::{OUTPUTS, Records, Series};
use crate::distribution::Head;
use crate::images::copy_step;
use crate::policy::{ACTOR, CRITIC, NEXT_MEMORY, VALUE};
use crate::{Network, Result};

pub(super) struct Rollout {
    records: Arc<Records>,
    pub(super) samples: Buffer,
    pub(super) table: Table,
    /// The step's results and the actions, on the learner's device.
    step: Step,
    actions: Buffer,
    /// The same on the environment's device, where that is another.
    remote: Option<(Buffer, Step)>,
    /// The actor's outputs for one step, and the critic's for all.
    outputs: Buffer,
    ports: Vec<(&'static str, Reals)>,
    values: Reals,
    critic_state: Reals,
    tallies: Buffer,
    sum: Sum,
    programs: Programs,
}

struct Programs {
    begin: Program,
    draw: Program,
    note: Program,
    estimate: Program,
    /// For each film: what keeps its first frame, and the later ones.
    keep: Vec<[Program; 2]>,
    /// For the actor and the critic, if it is recurrent.
    recall: [Option<Program>; 2],
}

/// The sums of the tallies over all columns.
pub(super) struct Totals(Vec<f64>);

impl Totals {
    pub(super) fn of(&self, field: Reals) -> &[f64] {
        &self.0[field.start()..][..field.len()]
    }
}

impl Rollout {
    pub(super) fn new(
        records: &Arc<Records>,
        config: &PpoConfig,
        head: Head,
        env: &dyn VecEnv,
        device: &Device,
    ) -> Result<Self> {
        let (columns, mut layout) = (env.columns(), Layout::new(OUTPUTS));
        let (outputs, values) = (
            layout.reals("actor", 2 * head.size),
            layout.reals("values", records.horizon + 1 + records.finals),
        );
        let shared = || Arc::clone(records);
        let observe = |first: bool| Stage::worlds("observe", Observe { records: shared(), first });
        let estimate = Estimate { records: shared(), values, gamma: config.gamma, lambda: config.lambda };
        let (actor_state, critic_state) = (
            layout.reals("actor state", records.actor.memory.len()),
            layout.reals("critic state", records.critic.memory.len()),
        );
        let recall = |series: &Series, state: Reals, has_finals: bool| {
            let recall = Recall { records: shared(), series: series.clone(), state, has_finals };
            (!state.is_empty()).then(|| device.program(vec![Stage::worlds("recall", recall)])).transpose()
        };
        let mut keep = Vec::new();
        for film in &records.films {
            let stage =
                |first: bool| Stage::worlds("keep", Keep { records: shared(), film: film.clone(), first });
            keep.push([device.program(vec![stage(true)])?, device.program(vec![stage(false)])?]);
        }
        Ok(Self {
            records: shared(),
            samples: device.buffer(&records.rollout, columns)?,
            table: device.table(&records.table)?,
            step: Step::new(device, &records.step, columns)?,
            actions: device.buffer(&records.step.actions, columns)?,
            remote: if env.device().shares_memory(device) { None } else { Some(env.buffers()?) },
            outputs: device.buffer(&layout, columns)?,
            ports: [head.ports(outputs), vec![(NEXT_MEMORY, actor_state)]].concat(),
            values,
            critic_state,
            tallies: device.buffer(&records.tally_layout, columns)?,
            sum: Sum::new(device, records.tallies.all, columns)?,
            programs: Programs {
                begin: device.program(vec![observe(true)])?,
                draw: device
                    .program(vec![Stage::worlds("draw", Draw { records: shared(), head, outputs })])?,
                note: device.program(vec![Stage::worlds("note", Note(shared())), observe(false)])?,
                estimate: device.program(vec![Stage::worlds("estimate", estimate)])?,
                keep,
                recall: [
                    recall(&records.actor, actor_state, false)?,
                    recall(&records.critic, critic_state, true)?,
                ],
            },
        })
    }

    /// Lets the environment read the actions and write its results, on whichever device it is.
    pub(super) fn exchange(
        &mut self,
        call: impl FnOnce(&Buffer, &mut Step) -> std::result::Result<(), EnvError>,
    ) -> Result<()> {
        let Some((actions, step)) = &mut self.remote else { return Ok(call(&self.actions, &mut self.step)?) };
        actions.copy_from(&self.actions)?;
        call(actions, step)?;
        copy_step(
            &mut self.step,
            step,
            &self.records.step,
            self.records.films.iter().map(|film| film.seen.number),
        )
    }

    /// Takes a horizon of steps and estimates their advantages.
    pub(super) fn collect(
        &mut self,
        env: &mut dyn VecEnv,
        actor: &mut dyn Network,
        critic: &mut dyn Network,
    ) -> Result<Totals> {
        let records = Arc::clone(&self.records);
        self.tallies.clear()?;
        self.run(None, |programs| Some(&mut programs.begin))?;
        self.keep_images(0)?;
        for series in [&records.actor, &records.critic].into_iter().filter(|series| !series.memory.is_empty())
        {
            let state = self.samples.read(series.at(records.horizon, series.memory))?;
            self.samples.write(series.at(0, series.memory), &state)?;
        }
        for time in 0..records.horizon {
            self.table.write(records.cursor, &[time as i32])?;
            let inputs = records.actor.inputs_at(&records.rollout, time);
            actor.forward((&self.samples, &inputs), (&mut self.outputs, &self.ports), false)?;
            self.run(None, |programs| Some(&mut programs.draw))?;
            self.exchange(|actions, step| env.step(actions, step))?;
            self.run(None, |programs| Some(&mut programs.note))?;
            self.keep_images(1)?;
            self.run(None, |programs| programs.recall[0].as_mut())?;
        }
        env.check()?;

        for time in 0..self.values.len() {
            let inputs = records.critic.inputs_at(&records.rollout, time);
            let outputs = [(VALUE, self.values.slice(time, 1)), (NEXT_MEMORY, self.critic_state)];
            critic.forward((&self.samples, &inputs), (&mut self.outputs, &outputs), false)?;
            if time < records.horizon && !self.critic_state.is_empty() {
                self.table.write(records.cursor, &[time as i32])?;
                self.run(None, |programs| programs.recall[1].as_mut())?;
            }
        }
        self.run(None, |programs| Some(&mut programs.estimate))?;
        let totals = Totals(self.sum.of(&self.tallies)?);
        if totals.of(records.tallies.surplus)[0] > 0.0 {
            return Err(EnvError::Argument(
                "the environment truncated an episode before its time limit".to_owned(),
            )
            .into());
        }
        Ok(totals)
    }

    /// The recurrent networks' names, and the states from which their next rollout starts.
    fn memories(&self) -> impl Iterator<Item = (&'static str, Reals)> + use<> {
        let Records { actor, critic, horizon, .. } = &*self.records;
        let states = [(ACTOR, actor), (CRITIC, critic)]
            .map(|(name, series)| (name, series.at(*horizon, series.memory)));
        states.into_iter().filter(|(_, state)| !state.is_empty())
    }

    pub(super) fn save_memories(&self) -> Result<Snapshot> {
        let mut saved = Snapshot::default();
        for (name, state) in self.memories() {
            let values = self.samples.read(state)?.into_iter().map(|value| value as f32).collect();
            saved.insert(name, &[self.samples.worlds(), state.len()], Values::F32(values));
        }
        Ok(saved)
    }

    pub(super) fn restore_memories(&mut self, saved: &Snapshot) -> Result<()> {
        for (name, state) in self.memories() {
            self.samples.write(state, &saved.reals(name, &[self.samples.worlds(), state.len()])?)?;
        }
        Ok(())
    }

    /// Runs one of each film's two programs.
    fn keep_images(&mut self, which: usize) -> Result<()> {
        (0..self.records.films.len()).try_for_each(|film| {
            self.run(Some(self.records.films[film].seen.number), |programs| {
                Some(&mut programs.keep[film][which])
            })
        })
    }

    /// Runs a program, if there is one, on the step's values or on one of its images.
    fn run(
        &mut self,
        image: Option<usize>,
        program: impl FnOnce(&mut Programs) -> Option<&mut Program>,
    ) -> Result<()> {
        let Some(program) = program(&mut self.programs) else { return Ok(()) };
        let bindings = [
            Bind::Read(image.map_or(&self.step.values, |number| &self.step.images[number])),
            Bind::Write(&mut self.actions),
            Bind::Write(&mut self.samples),
            Bind::Read(&self.outputs),
            Bind::Write(&mut self.tallies),
            Bind::Table(&self.table),
        ];
        Ok(program.run(self.outputs.worlds(), bindings)?)
    }
}
