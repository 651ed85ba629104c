//! Stepping the worlds, and writing what happens on the tapes.

use rollcage_contract::{Progress, Start, StepLayout, VecEnv};
use rollcage_kernels::Reals;

use super::OffPolicy;
use super::config::HindsightConfig;
use crate::jury::Jury;
use crate::policy::groups;
use crate::random::stream;
use crate::{Error, Result};

/// Sums over an iteration's own steps.
pub(super) struct Harvest {
    pub(super) samples: f64,
    pub(super) reward: f64,
    pub(super) episodes: f64,
    pub(super) summary: Vec<f64>,
}

/// What is kept of an iteration for hindsight.
struct Past {
    actions: Vec<Vec<f64>>,
    /// Each world's position before the last step of its first episode, and that episode's steps.
    reached: Vec<f64>,
    lengths: Vec<Option<usize>>,
}

fn singles(values: Vec<f64>) -> Vec<f32> {
    values.into_iter().map(|value| value as f32).collect()
}

impl OffPolicy {
    /// Each column's values of the actor's and the critics' fields, and then zeros for the starting policy's action.
    fn seen(&self, env: &dyn VecEnv, fields: &[Reals]) -> Result<Vec<f32>> {
        let (width, mut seen) = (self.shape.seen(), vec![0.0; env.columns() * self.shape.seen()]);
        for (group, place) in groups(env.contract()).into_iter().zip(self.shape.groups()) {
            let values = singles(self.step.values.read(fields[group])?);
            let rows = seen.chunks_mut(width).zip(values.chunks(place.len()));
            rows.for_each(|(row, values)| row[place.clone()].copy_from_slice(values));
        }
        Ok(seen)
    }

    /// What each column sees now, with the starting policy's action for as long as that is used.
    fn look(&mut self, env: &dyn VecEnv) -> Result<Vec<f32>> {
        let (mut seen, is_used) =
            (self.seen(env, &env.layout().observations)?, self.frozen.is_some() || self.is_warming());
        if let Some(start) = self.start.as_mut().filter(|_| is_used) {
            start.act(&self.step, &mut self.actions)?;
            let advice = singles(self.actions.read(env.layout().action)?);
            for (row, advice) in seen.chunks_mut(self.shape.seen()).zip(advice.chunks(self.shape.action)) {
                row[self.shape.observed()..]
                    .iter_mut()
                    .zip(advice)
                    .for_each(|(own, value)| *own = value.clamp(-1.0, 1.0));
            }
        }
        Ok(seen)
    }

    /// Starts a row on each tape, for episodes that have just begun.
    pub(super) fn begin(&mut self, env: &dyn VecEnv) -> Result<()> {
        self.step.values.write(env.layout().truncated, &vec![1.0; env.columns()])?;
        let (seen, width) = (self.look(env)?, self.shape.seen());
        seen.chunks(width)
            .enumerate()
            .for_each(|(column, seen)| self.tapes.push(column)[..width].copy_from_slice(seen));
        Ok(())
    }

    /// Makes each tape's newest row anew. A resumed run could not repeat the step's own observation: a curriculum has
    /// moved since, and an episode's first is rounded in another way.
    fn observe_again(&mut self, env: &mut dyn VecEnv) -> Result<()> {
        env.reset(&vec![Start::Keep; env.worlds()], &mut self.step)?;
        let (seen, count) = (self.seen(env, &env.layout().observations)?, self.shape.observed());
        let rows = seen.chunks(self.shape.seen()).enumerate();
        rows.for_each(|(column, seen)| self.tapes.last(column)[..count].copy_from_slice(&seen[..count]));
        Ok(())
    }

    /// Takes a step, and writes it on the tapes of the columns that `count`. Returns whether each one's episode ended.
    fn advance(&mut self, env: &mut dyn VecEnv, actions: &[f64], counts: &[bool]) -> Result<Vec<bool>> {
        let (layout, width, device) = (env.layout().clone(), self.shape.seen(), env.device().clone());
        self.actions.write(layout.action, actions)?;
        self.clock.step(&device, || env.step(&self.actions, &mut self.step))??;
        let read = |field: Reals| self.step.values.read::<f64>(field);
        let (rewards, terminated, truncated) =
            (read(layout.reward)?, read(layout.terminated)?, read(layout.truncated)?);
        let finals =
            if truncated.contains(&1.0) { self.seen(env, &layout.final_observations)? } else { Vec::new() };
        let (seen, actions) = (self.look(env)?, singles(actions.to_vec()));
        for (column, (seen, action)) in seen.chunks(width).zip(actions.chunks(self.shape.action)).enumerate()
        {
            if counts[column] {
                self.tapes.complete(column, action, rewards[column] as f32, terminated[column] > 0.0);
                if truncated[column] > 0.0 {
                    // A starting policy is not asked about a final state, so its last action stands in.
                    let observed = self.shape.observed();
                    let last =
                        [&finals[column * width..][..observed], &self.tapes.last(column)[observed..width]]
                            .concat();
                    self.tapes.push(column)[..width].copy_from_slice(&last);
                }
            }
            let row = if counts[column] { self.tapes.push(column) } else { self.tapes.last(column) };
            row[..width].copy_from_slice(seen);
        }
        Ok(terminated.iter().zip(truncated).map(|(one, other)| one + other > 0.0).collect())
    }

    /// Takes an iteration's steps. Returns this rank's sums, and those for each group's moments.
    pub(super) fn collect(&mut self, env: &mut dyn VecEnv) -> Result<(Harvest, [Vec<f64>; 2])> {
        let (layout, columns, hindsight) = (env.layout().clone(), env.columns(), self.own.hindsight.clone());
        env.set_progress(Progress::Steps(self.env_steps))?;
        if hindsight.is_some() {
            env.reset(&vec![Start::Next; columns], &mut self.step)?;
            self.begin(env)?;
        } else {
            self.observe_again(env)?;
        }
        let first = hindsight.as_ref().map(|_| env.save()).transpose()?;
        let mut past =
            Past { actions: Vec::new(), reached: vec![0.0; 3 * columns], lengths: vec![None; columns] };
        let mut harvest =
            Harvest { samples: 0.0, reward: 0.0, episodes: 0.0, summary: vec![0.0; layout.summary.len()] };
        let mut sums = self.shape.groups().map(|group| vec![0.0; 2 * group.len()]);
        for time in 0..self.config.horizon {
            let active: Vec<bool> =
                self.step.values.read(layout.active)?.into_iter().map(|flag| flag > 0.0).collect();
            for (column, is_active) in active.iter().enumerate() {
                let row = &self.tapes.last(column)[..self.shape.seen()];
                self.acting.put(column, &[if *is_active { row } else { &[] }], self.portion.number(column));
                for ((moments, sums), group) in
                    self.moments.iter().zip(&mut sums).zip(self.shape.groups()).filter(|_| *is_active)
                {
                    moments.tally(&row[group], sums);
                }
            }
            let draws = stream(self.seed, "actions", self.iterations).derive(time as i32, 0);
            self.table.write(self.rules.dials.key, &draws.key.map(|word| word.value()))?;
            let actions = self.acting.act(&self.rules, &self.table, &mut self.actor)?;
            if let Some(hindsight) = &hindsight {
                let places = env.read(&hindsight.achieved)?.into_iter().enumerate();
                places
                    .filter(|(at, _)| past.lengths[at / 3].is_none())
                    .for_each(|(at, value)| past.reached[at] = value);
            }

            let rows: Vec<usize> = (0..columns).map(|column| self.tapes.newest(column)).collect();
            let ended = self.advance(env, &actions, &active)?;
            if let Some(jury) = &mut self.jury {
                let number = self.iterations * self.config.horizon as u64 + time as u64;
                jury.watch(&self.step, number, |column| active[column].then_some(rows[column]))?;
            }
            let (rewards, summaries) =
                (self.step.values.read(layout.reward)?, self.step.values.read(layout.summary)?);
            for (column, summary) in
                summaries.chunks(layout.summary.len()).enumerate().filter(|(column, _)| active[*column])
            {
                (harvest.samples, harvest.reward) = (harvest.samples + 1.0, harvest.reward + rewards[column]);
                if ended[column] && summary[StepLayout::LENGTH] > 0.0 {
                    harvest.episodes += 1.0;
                    harvest.summary.iter_mut().zip(summary).for_each(|(sum, figure)| *sum += figure);
                }
                past.lengths[column] = past.lengths[column].or(ended[column].then_some(time + 1));
            }
            past.actions.extend(hindsight.as_ref().map(|_| actions));
        }
        env.check()?;
        for (column, row, reward) in self.jury.as_mut().map(Jury::decide).transpose()?.into_iter().flatten() {
            self.tapes.add_reward(column, row, reward as f32);
            harvest.reward += reward;
        }
        if let Some((hindsight, first)) = hindsight.zip(first) {
            env.restore(&first, &mut self.step)?;
            self.relive(env, &hindsight, &past)?;
        }
        Ok((harvest, sums))
    }

    /// Takes each world's first episode's actions again, with the place that they led to as the goal.
    fn relive(&mut self, env: &mut dyn VecEnv, hindsight: &HindsightConfig, past: &Past) -> Result<()> {
        env.move_goal(&hindsight.command, &past.reached, &mut self.step)?;
        self.begin(env)?;
        let mut running = vec![true; env.columns()];
        for (time, actions) in past.actions.iter().enumerate() {
            let ended = self.advance(env, actions, &running)?;
            for (column, is_running) in running.iter_mut().enumerate() {
                // The row that follows an episode's last action is kept, since the next would replace it.
                if *is_running && !ended[column] && past.lengths[column] == Some(time + 1) {
                    self.tapes.push(column);
                }
                *is_running &= !ended[column] && past.lengths[column] != Some(time + 1);
            }
        }
        Ok(env.check()?)
    }

    /// Fails now if hindsight could not work in the environment, whose worlds must then be started again.
    pub(super) fn try_hindsight(&mut self, env: &mut dyn VecEnv) -> Result<()> {
        let Some(HindsightConfig { command, achieved }) = &self.own.hindsight else { return Ok(()) };
        let tried = env.read(achieved).and_then(|places| env.move_goal(command, &places, &mut self.step));
        tried.map_err(|error| Error::Unsupported(format!("`train.off_policy.hindsight`: {error}")))
    }
}
