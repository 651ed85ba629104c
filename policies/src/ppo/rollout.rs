//! Collecting one iteration's samples.

use std::sync::Arc;

use rollcage_contract::{EnvError, Step, VecEnv};
use rollcage_kernels::{Bind, Buffer, Device, Layout, Program, Reals, Stage, Sum, Table};

use super::PpoConfig;
use super::collect::{Draw, Estimate, Note, Observe};
use super::records::{OUTPUTS, Records};
use crate::distribution::Head;
use crate::policy::{ACTOR, CRITIC, VALUE};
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
    tallies: Buffer,
    sum: Sum,
    programs: Programs,
}

struct Programs {
    begin: Program,
    draw: Program,
    note: Program,
    estimate: Program,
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
        Ok(Self {
            records: shared(),
            samples: device.buffer(&records.rollout, columns)?,
            table: device.table(&records.table)?,
            step: Step::new(device, &records.step, columns)?,
            actions: device.buffer(&records.step.actions, columns)?,
            remote: if env.device().shares_memory(device) { None } else { Some(env.buffers()?) },
            outputs: device.buffer(&layout, columns)?,
            ports: head.ports(outputs),
            values,
            tallies: device.buffer(&records.tally_layout, columns)?,
            sum: Sum::new(device, records.tallies.all, columns)?,
            programs: Programs {
                begin: device.program(vec![observe(true)])?,
                draw: device
                    .program(vec![Stage::worlds("draw", Draw { records: shared(), head, outputs })])?,
                note: device.program(vec![Stage::worlds("note", Note(shared())), observe(false)])?,
                estimate: device.program(vec![Stage::worlds("estimate", estimate)])?,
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
        Ok(self.step.values.copy_from(&step.values)?)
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
        self.run(|programs| &mut programs.begin)?;
        for time in 0..records.horizon {
            self.table.write(records.cursor, &[time as i32])?;
            let input = [(ACTOR, records.actor.observation_at(time))];
            actor.forward((&self.samples, &input), (&mut self.outputs, &self.ports), false);
            self.run(|programs| &mut programs.draw)?;
            self.exchange(|actions, step| env.step(actions, step))?;
            self.run(|programs| &mut programs.note)?;
        }
        env.check()?;

        for time in 0..self.values.len() {
            let (input, output) =
                ([(CRITIC, records.critic.observation_at(time))], [(VALUE, self.values.slice(time, 1))]);
            critic.forward((&self.samples, &input), (&mut self.outputs, &output), false);
        }
        self.run(|programs| &mut programs.estimate)?;
        let totals = Totals(self.sum.of(&self.tallies)?);
        if totals.of(records.tallies.surplus)[0] > 0.0 {
            return Err(EnvError::Argument(
                "the environment truncated an episode before its time limit".to_owned(),
            )
            .into());
        }
        Ok(totals)
    }

    fn run(&mut self, program: fn(&mut Programs) -> &mut Program) -> Result<()> {
        let bindings = [
            Bind::Read(&self.step.values),
            Bind::Write(&mut self.actions),
            Bind::Write(&mut self.samples),
            Bind::Read(&self.outputs),
            Bind::Write(&mut self.tallies),
            Bind::Table(&self.table),
        ];
        Ok(program(&mut self.programs).run(self.outputs.worlds(), bindings)?)
    }
}
