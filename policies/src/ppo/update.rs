//! Learning from a rollout: the order of its samples, and the gradient steps.
//!
//! Samples are dealt to the minibatches like cards, one world or tile after another. So every rank has an even part
//! of each minibatch, and a minibatch is the same however many ranks there are.

use std::ops::Range;

use rollcage_contract::Normalizer;
use rollcage_kernels::TILE;

use super::Ppo;
use super::groups::Verdict;
use super::rollout::Totals;
use crate::random::{shuffle, stream};
use crate::{Error, Result};

/// In an order, what stands for no sample.
const PADDING: [i32; 2] = [0, -1];

/// For each minibatch, the numbers of its passes.
type Passes = Vec<Range<usize>>;

impl Ppo {
    /// Sets the scales of PPO's update, and deals out the rollout's sequences of tiles. Worlds are independent, so a
    /// tile's samples are too.
    pub(super) fn arrange_tiles(&mut self, totals: &Totals) -> Result<Passes> {
        let (records, table) = (&self.records, &mut self.rollout.table);
        let (samples, sums) =
            (totals.of(records.tallies.samples)[0].max(1.0), totals.of(records.tallies.advantages));
        if !sums.iter().all(|sum| sum.is_finite()) {
            return Err(Error::Overflow("the variance of the advantages"));
        }
        let (mean, count) = (sums[0] / samples, records.minibatches.count);
        let deviation = (sums[1] / samples - mean * mean).max(0.0).sqrt() + 1e-8;
        records.advantages.write(table, Some(&Normalizer::new(vec![mean], vec![deviation], 0.0)))?;
        table.write(records.share, &[count as f64 / samples])?;

        let (sequence, draws) = (records.sequence as i32, stream(self.seed, "order", self.iterations));
        let mut hands = vec![Vec::new(); count];
        for tile in 0..self.rollout.samples.worlds().div_ceil(TILE) {
            let (number, mut starts): (_, Vec<i32>) =
                (records.portion.tile(tile), (0..records.horizon as i32).step_by(records.sequence).collect());
            shuffle(&mut starts, draws.derive(number as i32, -1));
            for (card, start) in (number * starts.len()..).zip(starts) {
                hands[card % count]
                    .extend((start..start + sequence).map(|time| [(tile * TILE) as i32, time]));
            }
        }
        self.lay_out(hands, self.records.minibatches.pass / TILE)
    }

    /// The same for GRPO, whose minibatches hold only the steps that count, one by one. Also returns the share of all
    /// ranks' groups that count.
    pub(super) fn arrange_steps(&mut self, verdicts: &[Verdict]) -> Result<(Passes, f64)> {
        if !verdicts.iter().all(|verdict| verdict.advantage.is_finite()) {
            return Err(Error::Overflow("the variance of a group's outcomes"));
        }
        let (records, table, ranks) = (&self.records, &mut self.rollout.table, &self.config.ranks);
        let kept = || (0..).zip(verdicts).filter(|(_, verdict)| verdict.weight > 0.0);
        let steps = ranks.numbers(kept().map(|(_, verdict)| verdict.steps as f64).sum());
        let mut sums =
            [kept().map(|(_, verdict)| verdict.weight * verdict.steps as f64).sum(), kept().count() as f64];
        ranks.sum(&mut sums);
        let count = (steps.iter().sum::<f64>() as usize).div_ceil(records.minibatches.whole);
        records.advantages.write(table, None)?;
        table.write(records.share, &[count as f64 / sums[0].max(f64::MIN_POSITIVE)])?;

        let (mut hands, draws) = (vec![Vec::new(); count], stream(self.seed, "order", self.iterations));
        let mut cards = steps[..ranks.own()].iter().sum::<f64>() as usize..;
        for (column, verdict) in kept() {
            let mut times: Vec<i32> = (0..verdict.steps as i32).collect();
            shuffle(&mut times, draws.derive(records.portion.first as i32 + column, -1));
            times
                .into_iter()
                .zip(&mut cards)
                .for_each(|(time, card)| hands[card % count].push([column, time]));
        }
        Ok((self.lay_out(hands, self.records.minibatches.pass)?, sums[1] / self.config.worlds as f64))
    }

    /// Writes the minibatches in a new order, each as one or more passes of `size` entries.
    fn lay_out(&mut self, mut hands: Vec<Vec<[i32; 2]>>, size: usize) -> Result<Passes> {
        shuffle(&mut hands, stream(self.seed, "order", self.iterations));
        let (mut order, mut passes) = (Vec::new(), Vec::new());
        for hand in hands {
            let first = order.len() / size;
            passes.push(first..first + hand.len().div_ceil(size).max(1));
            order.extend(hand);
            order.resize(order.len().next_multiple_of(size).max((first + 1) * size), PADDING);
        }
        order.resize(self.records.order.len() / 2, PADDING);
        self.rollout.table.write(self.records.order, order.as_flattened())?;
        Ok(passes)
    }

    /// Takes the iteration's gradient steps, and returns the means of their statistics.
    pub(super) fn update(&mut self, minibatches: &Passes) -> Result<Vec<(&'static str, f64)>> {
        let Self { config, actor, critic, curiosity, rollout, learning_rate, .. } = self;
        let (mut means, count, ranks) = (Vec::new(), config.epochs * minibatches.len(), &config.ranks);
        let mut actor = (self.iterations >= config.critic_warmup.unwrap_or(0)).then_some(actor);
        let critic_rate = |rate: f64| config.critic_learning_rate.unwrap_or(rate);
        // An expert is much more work than its critic, and has all the threads in its turn.
        let takes_turns = self.policy.expert.is_some() || critic.is_none();
        // A gradient step is put off until the next minibatch, so that the two networks, which learn
        // side by side, wait for each other only once, to agree on the learning rate.
        let (mut due, longest) = (None, config.max_gradient_norm);
        for (step, passes) in (0..count).zip(minibatches.iter().cycle()) {
            for pass in passes.clone() {
                rollout
                    .table
                    .write(self.records.cursor, &[(pass * self.records.minibatches.pass / TILE) as i32])?;
                let (samples, table, due) = (&rollout.samples, &rollout.table, due.take());
                let mut act = || {
                    let Some(actor) = &mut actor else { return Ok(()) };
                    due.map_or(Ok(()), |rate| actor.descend(rate, longest))?;
                    actor.differentiate(samples, table)
                };
                let mut judge = || {
                    let Some(critic) = critic else { return Ok(()) };
                    due.map_or(Ok(()), |rate| critic.descend(critic_rate(rate), longest))?;
                    critic.differentiate(samples, table)
                };
                let (acted, judged) =
                    if takes_turns { (act(), judge()) } else { self.device.join(act, judge) };
                acted.and(judged)?;
                curiosity.iter_mut().try_for_each(|curiosity| curiosity.differentiate(samples, table))?;
            }
            let draws = stream(self.seed, "anchor", self.iterations).derive(step as i32, 0);
            let mut statistics = actor.as_mut().map_or(Ok(Vec::new()), |actor| actor.share(ranks, draws))?;
            let divergence = statistics.first().map_or(0.0, |statistic| statistic.1);
            *learning_rate = config.next_rate(*learning_rate, divergence, self.env_steps);
            due = Some(*learning_rate);
            if let Some(critic) = critic {
                statistics.extend(critic.share(ranks)?);
            }
            if let Some(curiosity) = curiosity {
                statistics.push(("curiosity_loss", curiosity.learn(ranks)?));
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
