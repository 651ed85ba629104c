//! Drawing minibatches from the tapes, and the gradient steps on them.
//!
//! A minibatch's samples are spread evenly over the worlds in their order. So each rank has a run of them, and a
//! minibatch is the same however many ranks there are.

use std::ops::Range;

use rollcage_kernels::Stream;

use super::OffPolicy;
use super::config::TEMPERATURES;
use super::desk::{Pace, both};
use super::tapes::Sample;
use crate::Result;
use crate::random::stream;
use crate::ranks::Portion;

/// A row that leads nowhere is drawn again up to this many times.
const TRIES: i32 = 16;

/// The numbers of the samples, of so many, that may be from a rank's worlds.
pub(super) fn own_samples(portion: &Portion, samples: usize) -> Range<usize> {
    portion.first * samples / portion.all..((portion.first + portion.own) * samples).div_ceil(portion.all)
}

impl OffPolicy {
    /// Fills this rank's part of a minibatch. A sample that is another rank's, or that finds no step, has no weight.
    pub(super) fn draw(&mut self, draws: Stream<f64>) {
        let (Portion { first, own, all, agents }, count) = (self.portion, self.config.minibatch);
        let shown = self.demonstrations.as_ref();
        for (column, number) in own_samples(&self.portion, count).enumerate() {
            let uniform = |attempt: i32| draws.uniform_pair(number as i32, attempt)[0].value();
            // A column of the whole job, numbered so that a world's agents are in a row.
            let source = ((number as f64 + uniform(-1)) * (all * agents) as f64 / count as f64) as usize;
            // Demonstrations take the place of evenly spaced samples.
            let is_due = |share: f64| (share * (number + 1) as f64).floor() > (share * number as f64).floor();
            let (tapes, tape, is_shown) = match shown.filter(|shown| is_due(shown.share)) {
                Some(shown) => (&shown.tapes, 0, 1.0),
                None => (&self.tapes, source % agents * own + (source / agents).saturating_sub(first), 0.0),
            };
            let mut tries = (0..TRIES).filter(|_| (first..first + own).contains(&(source / agents)));
            match tries.find_map(|attempt| {
                tapes.sample(tape, uniform(attempt), self.own.lookahead, self.config.gamma)
            }) {
                Some(Sample { taken, later, reward, discount }) => {
                    self.learning.put(
                        column,
                        &[taken, later, &[reward as f32, discount as f32, 1.0, is_shown]],
                        number,
                    );
                }
                None => self.learning.put(column, &[], number),
            }
        }
    }

    /// Takes an iteration's gradient steps, and returns the means of their statistics.
    pub(super) fn update(&mut self) -> Result<Vec<(&'static str, f64)>> {
        let learning_rate = self.config.next_rate(self.config.learning_rate, 0.0, self.env_steps);
        let pace = Pace { learning_rate, longest: self.config.max_gradient_norm, tau: self.own.tau };
        let critic_pace =
            Pace { learning_rate: self.config.critic_learning_rate.unwrap_or(learning_rate), ..pace };
        let (is_warming, is_soft, ranks) = (self.is_warming(), self.own.is_soft(), self.config.ranks.clone());
        let (imitates, updates) = (self.pulls()[1..] != [0.0; 2], self.own.updates);
        let (mut judged, mut improved) = (Vec::new(), Vec::new());
        for step in 1..=updates {
            let draws = stream(self.seed, "replay", self.iterations).derive(step as i32, 0);
            self.draw(draws);
            self.table.write(self.rules.dials.key, &draws.derive(0, -2).key.map(|word| word.value()))?;
            self.table.write(self.rules.dials.temperature, &[self.temperature])?;
            let Self { learning, rules, table, actor, critics, device, .. } = self;
            let chooser = if is_soft { &mut actor.network } else { &mut actor.target };
            judged.push(learning.judge((rules, table), chooser.as_mut(), critics, &ranks)?);
            both(device, critics.each_mut(), |critic| critic.descend(critic_pace))?;
            if !step.is_multiple_of(self.own.delay) || (is_warming && !imitates) {
                continue;
            }
            let [entropy, imitation] = learning.improve((rules, table), actor, critics, &ranks)?;
            actor.descend(pace)?;
            improved.push([entropy, imitation]);
            if is_soft && !is_warming {
                let lack = self.own.target_entropy() - entropy / self.shape.action as f64;
                self.temperature = (self.temperature * (learning_rate * lack.clamp(-1.0, 1.0)).exp())
                    .clamp(TEMPERATURES[0], TEMPERATURES[1]);
            }
        }
        let mean =
            |all: &[[f64; 2]], at: usize| all.iter().map(|pair| pair[at]).sum::<f64>() / all.len() as f64;
        let mut statistics = vec![
            ("value_loss", mean(&judged, 0)),
            ("value", mean(&judged, 1) / self.own.reward_scale),
            ("learning_rate", learning_rate),
        ];
        statistics.extend(
            (is_soft && !improved.is_empty())
                .then(|| [("entropy", mean(&improved, 0)), ("temperature", self.temperature)])
                .into_iter()
                .flatten(),
        );
        statistics.extend(imitates.then(|| ("imitation_loss", mean(&improved, 1))));
        Ok(statistics)
    }
}
