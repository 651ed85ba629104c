//! Collecting one iteration's samples.

use std::collections::BTreeSet;
use std::sync::Arc;

use rollcage_contract::{EnvError, Normalizer, Progress, Start, Step, VecEnv};
use rollcage_kernels::{
    Bind, Buffer, Device, Layout, Program, Reals, Snapshot, Stage, Stream, Sum, Table, Values,
};

use super::PpoConfig;
use super::acting::Acting;
use super::carry::{Keep, Recall};
use super::collect::{Draw, Estimate, Note, Observe};
use super::distill::Tutor;
use super::groups::Verdict;
use super::records::{OUTPUTS, Records, Series};
use crate::clock::{Clock, Spent};
use crate::images::{Seen, copy_step};
use crate::jury::Jury;
use crate::policy::{ACTOR, CRITIC, NEXT_MEMORY, VALUE, ValueBins};
use crate::{Network, Policy, Ranks, Result};

pub(super) struct Rollout {
    records: Arc<Records>,
    pub(super) samples: Buffer,
    pub(super) table: Table,
    /// The step's results and the actions, on the learner's device.
    step: Step,
    actions: Buffer,
    /// The same on the environment's device, where that is another.
    remote: Option<(Buffer, Step)>,
    /// The numbers of the images that a network reads.
    images: Vec<usize>,
    /// The actor's outputs for one step, and the critic's for all.
    outputs: Buffer,
    ports: Vec<(&'static str, Reals)>,
    values: Reals,
    /// The critic's output for one record, if it has bins.
    logits: Reals,
    critic_state: Reals,
    tallies: Buffer,
    sum: Sum,
    programs: Programs,
    pub(super) tutor: Option<Tutor>,
    clock: Clock,
    /// Where the time of the last collection went.
    pub(super) spent: Spent,
    /// The sum and the number of the rewards that its images earned.
    pub(super) judged: [f64; 2],
}

/// What one iteration's collection depends on, beside the actor and the worlds.
pub(super) struct Brief {
    /// The environment steps before it.
    pub(super) steps: u64,
    /// How many worlds start in the same state, with GRPO.
    pub(super) group: Option<usize>,
    /// The actor's and the critic's.
    pub(super) normalizers: [Option<Normalizer>; 2],
    pub(super) noise: Stream<f64>,
}

struct Programs {
    begin: Program,
    /// An action expert draws for itself.
    draw: Option<Program>,
    note: Program,
    /// What makes a value of the logits, if the critic has bins.
    expect: Option<Program>,
    /// What gives each step its advantage.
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

    /// With the other ranks' added.
    pub(super) fn shared(mut self, ranks: &Ranks) -> Self {
        ranks.sum(&mut self.0);
        self
    }
}

impl Rollout {
    pub(super) fn new(
        records: &Arc<Records>,
        config: &PpoConfig,
        (policy, bins): (&Policy, Option<ValueBins>),
        env: &dyn VecEnv,
        device: &Device,
    ) -> Result<Self> {
        let (columns, head, mut layout) = (env.columns(), policy.head, Layout::new(OUTPUTS));
        let (outputs, values) = (
            layout.reals("actor", 2 * head.size),
            layout.reals("values", records.horizon + 1 + records.finals),
        );
        let shared = || Arc::clone(records);
        let observe = |first: bool| Stage::folded("observe", Observe { records: shared(), first });
        let estimate = Estimate { records: shared(), values, gamma: config.gamma, lambda: config.lambda };
        let estimate = records
            .episode
            .map_or_else(|| Stage::folded("estimate", estimate), |episode| episode.spread(records));
        let logits = layout.reals("logits", bins.map_or(0, |bins| bins.count));
        let expect = bins.map(|bins| {
            Stage::recorded("expect", |k| {
                k.set(values, k.lookup_index(records.cursor, 0), bins.value(k, logits))
            })
        });
        let draw =
            policy.expert.is_none().then(|| Stage::folded("draw", Draw { records: shared(), head, outputs }));
        let [expect, draw] =
            [expect, draw].map(|stage| stage.map(|stage| device.program(vec![stage])).transpose());
        let encoded =
            policy.encoder().map_or(Vec::new(), |graph| Seen::by(graph, env.contract(), env.layout()));
        let seen = records.films.iter().map(|film| &film.seen).chain(&encoded);
        let images: BTreeSet<usize> = seen.map(|seen| seen.number).collect();
        let (actor_state, critic_state) = (
            layout.reals("actor state", records.actor.memory.len()),
            layout.reals("critic state", records.critic.memory.len()),
        );
        let recall = |series: &Series, state: Reals, has_finals: bool| {
            let recall = Recall { records: shared(), series: series.clone(), state, has_finals };
            (!state.is_empty()).then(|| device.program(vec![Stage::folded("recall", recall)])).transpose()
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
            images: images.into_iter().collect(),
            tutor: None,
            clock: Clock::new(),
            spent: Spent::default(),
            judged: [0.0; 2],
            values,
            logits,
            critic_state,
            tallies: device.buffer(&records.tally_layout, columns)?,
            sum: Sum::new(device, records.tallies.all, columns)?,
            programs: Programs {
                begin: device.program(vec![observe(true)])?,
                draw: draw?,
                expect: expect?,
                note: device.program(vec![Stage::folded("note", Note(shared())), observe(false)])?,
                estimate: device.program(vec![estimate])?,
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
        let Some((actions, step)) = &mut self.remote else {
            return Ok(self.clock.step(self.actions.device(), || call(&self.actions, &mut self.step))??);
        };
        actions.copy_from(&self.actions)?;
        self.clock.step(actions.device(), || call(actions, step))??;
        copy_step(&mut self.step, step, &self.records.step, self.images.iter().copied())
    }

    /// Takes a horizon of steps.
    pub(super) fn collect(
        &mut self,
        env: &mut dyn VecEnv,
        (actor, mut jury): (&mut Acting, Option<&mut Jury>),
        brief: &Brief,
    ) -> Result<()> {
        self.clock.start(env);
        // The environment observes again because a term may read a curriculum, and a resumed run must agree.
        env.set_progress(Progress::Steps(brief.steps))?;
        let worlds = env.worlds();
        self.exchange(|_, step| {
            let Some(size) = brief.group else { return env.reset(&vec![Start::Keep; worlds], step) };
            env.reset(&vec![Start::Next; worlds], step)?;
            env.copy_worlds(&(0..worlds).map(|world| world - world % size).collect::<Vec<_>>(), step)
        })?;
        for (series, normalizer) in
            [&self.records.actor, &self.records.critic].into_iter().zip(&brief.normalizers)
        {
            series.scaling.write(&mut self.table, normalizer.as_ref())?;
        }
        if let Acting::Expert(tuner) = actor {
            tuner.sampler.set_normalizer(brief.normalizers[0].as_ref())?;
        }
        self.act(env, (actor, jury.as_deref_mut()), brief)?;
        jury.map_or(Ok(()), |jury| self.add_rewards(jury))?;
        self.spent = self.clock.stop(env);
        Ok(())
    }

    /// Adds what the rollout's images earn to its steps, and with groups to their episodes' returns.
    fn add_rewards(&mut self, jury: &mut Jury) -> Result<()> {
        let Records { rewards, horizon, episode, .. } = *self.records;
        let (mut all, verdicts) = (self.samples.read(rewards)?, jury.decide()?);
        verdicts.iter().for_each(|(column, time, reward)| all[column * horizon + time] += reward);
        if let Some(episode) = episode {
            let mut endings = self.endings()?;
            verdicts.iter().for_each(|(column, _, reward)| endings[*column][2] += reward);
            self.tallies.write(episode.ending, endings.as_flattened())?;
        }
        self.judged = jury.tally();
        Ok(self.samples.write(rewards, &all)?)
    }

    fn act(
        &mut self,
        env: &mut dyn VecEnv,
        (actor, mut jury): (&mut Acting, Option<&mut Jury>),
        brief: &Brief,
    ) -> Result<()> {
        let (records, stream) = (Arc::clone(&self.records), brief.noise);
        self.table.write(records.noise, &stream.key.map(|word| word.value()))?;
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
            match actor {
                Acting::Plain(learner) => {
                    let inputs = records.actor.inputs_at(&records.rollout, time);
                    learner.network.forward(
                        (&self.samples, &inputs),
                        (&mut self.outputs, &self.ports),
                        false,
                    )?;
                    self.run(None, |programs| programs.draw.as_mut())?;
                    self.tutor
                        .iter_mut()
                        .try_for_each(|tutor| tutor.label(&self.step, &mut self.samples, &self.table))?;
                }
                Acting::Expert(tuner) => {
                    tuner.sampler.act(
                        &mut tuner.networks,
                        &self.step,
                        stream.derive(time as i32, 0),
                        &mut self.actions,
                    )?;
                    tuner.store(&mut self.samples, &self.table)?;
                }
            }
            self.exchange(|actions, step| env.step(actions, step))?;
            if let Some(jury) = &mut jury {
                let weights = self.samples.read(records.actor.at(time, records.actor.weight))?;
                let (step, before) = (
                    self.remote.as_ref().map_or(&self.step, |remote| &remote.1),
                    brief.steps / records.portion.all as u64,
                );
                jury.watch(step, before + time as u64, |column| (weights[column] > 0.0).then_some(time))?;
            }
            self.run(None, |programs| Some(&mut programs.note))?;
            self.keep_images(1)?;
            self.run(None, |programs| programs.recall[0].as_mut())?;
        }
        Ok(env.check()?)
    }

    /// Gives the steps their advantages, unless they are in groups. Without a critic every value is zero.
    pub(super) fn estimate(&mut self, critic: Option<&mut (dyn Network + 'static)>) -> Result<Totals> {
        let records = Arc::clone(&self.records);
        critic.map_or(Ok(()), |critic| self.appraise(critic))?;
        if records.episode.is_none() {
            self.run(None, |programs| Some(&mut programs.estimate))?;
        }
        let totals = Totals(self.sum.of(&self.tallies)?);
        if totals.of(records.tallies.surplus)[0] > 0.0 {
            return Err(EnvError::Argument(
                "the environment truncated an episode before its time limit".to_owned(),
            )
            .into());
        }
        Ok(totals)
    }

    /// Finds the value of each of the critic's records.
    fn appraise(&mut self, critic: &mut dyn Network) -> Result<()> {
        let records = Arc::clone(&self.records);
        for time in 0..self.values.len() {
            let inputs = records.critic.inputs_at(&records.rollout, time);
            let output = if self.logits.is_empty() { self.values.slice(time, 1) } else { self.logits };
            let outputs = [(VALUE, output), (NEXT_MEMORY, self.critic_state)];
            critic.forward((&self.samples, &inputs), (&mut self.outputs, &outputs), false)?;
            self.table.write(records.cursor, &[time as i32])?;
            if let Some(expect) = &mut self.programs.expect {
                use Bind::{Nothing, Table, Write};
                let columns = self.outputs.worlds();
                expect.run(
                    columns,
                    [Nothing, Nothing, Nothing, Write(&mut self.outputs), Nothing, Table(&self.table)],
                )?;
            }
            if time < records.horizon {
                self.run(None, |programs| programs.recall[1].as_mut())?;
            }
        }
        Ok(())
    }

    /// With groups: the steps, the success and the return of each column's episode.
    pub(super) fn endings(&self) -> Result<Vec<[f64; 3]>> {
        let episode = self.records.episode.expect("there are groups");
        Ok(self.tallies.read(episode.ending)?.as_chunks().0.to_vec())
    }

    /// With groups: gives each step its episode's verdict.
    pub(super) fn spread(&mut self, verdicts: &[Verdict]) -> Result<Totals> {
        let numbers: Vec<f64> =
            verdicts.iter().flat_map(|verdict| [verdict.advantage, verdict.weight]).collect();
        self.tallies.write(self.records.episode.expect("there are groups").verdict, &numbers)?;
        self.run(None, |programs| Some(&mut programs.estimate))?;
        Ok(Totals(self.sum.of(&self.tallies)?))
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
