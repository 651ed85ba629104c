//! Learning from a rollout: the order of its samples, and the gradient steps.

use rollcage_contract::Normalizer;
use rollcage_kernels::TILE;

use super::Ppo;
use super::groups::Verdict;
use super::rollout::Totals;
use crate::random::{shuffle, stream};
use crate::{Error, Result};

/// In an order, what stands for no sample.
const PADDING: [i32; 2] = [0, -1];

impl Ppo {
    /// Sets the scales of PPO's update, and puts the rollout's sequences of tiles in a new order. Worlds
    /// are independent, so a tile's samples are too. Returns the number of minibatches.
    pub(super) fn arrange_tiles(&mut self, totals: &Totals) -> Result<usize> {
        let (records, table) = (&self.records, &mut self.rollout.table);
        let (samples, sums) =
            (totals.of(records.tallies.samples)[0].max(1.0), totals.of(records.tallies.advantages));
        if !sums.iter().all(|sum| sum.is_finite()) {
            return Err(Error::Overflow("the variance of the advantages"));
        }
        let (mean, minibatches) = (sums[0] / samples, records.minibatches.0);
        let deviation = (sums[1] / samples - mean * mean).max(0.0).sqrt() + 1e-8;
        records.advantages.write(table, Some(&Normalizer::new(vec![mean], vec![deviation], 0.0)))?;
        table.write(records.share, &[minibatches as f64 / samples])?;

        let (tiles, horizon, sequence) =
            (self.rollout.samples.worlds().div_ceil(TILE), records.horizon, records.sequence);
        let mut order: Vec<Option<usize>> = (0..tiles * horizon).step_by(sequence).map(Some).collect();
        order.resize(records.order.len() / 2 / sequence, None);
        shuffle(&mut order, stream(self.seed, "order", self.iterations));
        let place = |at: usize| [(at / horizon * TILE) as i32, (at % horizon) as i32];
        let steps = |first: Option<usize>| {
            (0..sequence).flat_map(move |step| first.map_or(PADDING, |at| place(at + step)))
        };
        table.write(records.order, &order.into_iter().flat_map(steps).collect::<Vec<_>>())?;
        Ok(minibatches)
    }

    /// The same for GRPO, whose minibatches hold only the steps that count, one by one.
    pub(super) fn arrange_steps(&mut self, verdicts: &[Verdict]) -> Result<usize> {
        if !verdicts.iter().all(|verdict| verdict.advantage.is_finite()) {
            return Err(Error::Overflow("the variance of a group's outcomes"));
        }
        let (records, table) = (&self.records, &mut self.rollout.table);
        let kept = (0..).zip(verdicts).filter(|(_, verdict)| verdict.weight > 0.0);
        let mut steps: Vec<[i32; 2]> = kept
            .flat_map(|(column, verdict)| (0..verdict.steps as i32).map(move |time| [column, time]))
            .collect();
        shuffle(&mut steps, stream(self.seed, "order", self.iterations));

        let size = records.minibatches.1 * TILE;
        let (minibatches, mut order) = (steps.len().div_ceil(size), vec![PADDING; records.order.len() / 2]);
        for (at, step) in steps.into_iter().enumerate() {
            order[at % minibatches * size + at / minibatches] = step;
        }
        let weight: f64 = verdicts.iter().map(|verdict| verdict.weight * verdict.steps as f64).sum();
        records.advantages.write(table, None)?;
        table.write(records.share, &[minibatches as f64 / weight.max(f64::MIN_POSITIVE)])?;
        table.write(records.order, order.as_flattened())?;
        Ok(minibatches)
    }

    /// Takes the iteration's gradient steps, and returns the means of their statistics.
    pub(super) fn update(&mut self, minibatches: usize) -> Result<Vec<(&'static str, f64)>> {
        let Self { config, actor, critic, curiosity, rollout, learning_rate, .. } = self;
        let (mut means, count) = (Vec::new(), config.epochs * minibatches);
        let mut actor = (self.iterations >= config.critic_warmup.unwrap_or(0)).then_some(actor);
        let critic_rate = |rate: f64| config.critic_learning_rate.unwrap_or(rate);
        // A gradient step is put off until the next minibatch, so that the two networks, which learn
        // side by side, wait for each other only once, to agree on the learning rate.
        let (mut due, longest) = (None, config.max_gradient_norm);
        for step in 0..count {
            rollout
                .table
                .write(self.records.cursor, &[(step % minibatches * self.records.minibatches.1) as i32])?;
            let (samples, table, is_expert) =
                (&rollout.samples, &rollout.table, self.policy.expert.is_some());
            let draws = stream(self.seed, "anchor", self.iterations).derive(step as i32, 0);
            let mut act = || -> Result<_> {
                let Some(actor) = &mut actor else { return Ok(Vec::new()) };
                due.map_or(Ok(()), |rate| actor.descend(rate, longest))?;
                actor.differentiate(samples, table, draws)
            };
            let is_alone = critic.is_none();
            let mut judge = || -> Result<_> {
                let Some(critic) = critic else { return Ok(Vec::new()) };
                due.map_or(Ok(()), |rate| critic.descend(critic_rate(rate), longest))?;
                critic.differentiate(samples, table)
            };
            // An expert is much more work than its critic, and has all the threads in its turn.
            let (acting, judging) =
                if is_expert || is_alone { (act(), judge()) } else { self.device.join(act, judge) };
            let acting = acting?;
            let divergence = acting.first().map_or(0.0, |statistic| statistic.1);
            *learning_rate = config.next_rate(*learning_rate, divergence, self.env_steps);
            due = Some(*learning_rate);
            let mut statistics = [acting, judging?].concat();
            if let Some(curiosity) = curiosity {
                statistics.push(("curiosity_loss", curiosity.learn(samples, table)?));
            }
            means.resize(statistics.len(), ("", 0.0));
            for (mean, (name, statistic)) in means.iter_mut().zip(statistics) {
                *mean = (name, mean.1 + statistic / count as f64);
            }
        }
        if let Some(rate) = due {
            actor.map_or(Ok(()), |actor| actor.descend(rate, longest))?;
            critic.iter_mut().try_for_each(|critic| critic.descend(critic_rate(rate), longest))?;
        }
        Ok(means)
    }
}
