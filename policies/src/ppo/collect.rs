//! The kernels of a rollout: observe, draw an action, note the outcome, and estimate advantages.

use std::sync::Arc;

use rollcage_contract::StepLayout;
use rollcage_kernels::{Context, Index, Int, Kernel, Lanes, Real, Reals, Stream, kernel};

use super::groups::Episode;
use super::records::{Records, Series};
use crate::distribution::Head;

/// Stores a step's normalised observations as the records after the cursor's step.
pub(super) struct Observe {
    pub(super) records: Arc<Records>,
    /// Whether this is the observation before the first step, which the last iteration has counted.
    pub(super) first: bool,
}

#[kernel]
impl Kernel for Observe {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let records = &*self.records;
        let time = if self.first { Index::from(0) } else { k.lookup_index(records.cursor, 0) + 1 };
        let mut active = k.get(records.step.active, 0);
        if let Some(episode) = records.episode {
            active = k.get(episode.ending, 0).gt(0.0).select(0.0, active);
        }
        let counted = if self.first { Real::from(0.0) } else { active };
        k.add(records.tallies.observed, 0, counted);
        for series in [&records.actor, &records.critic] {
            let Series { raw, scaling, moments, observation, .. } = *series;
            series.set(k, time, series.weight, 0, active);
            k.repeat(raw.len(), |entry| {
                let value = active.gt(0.0).select(k.get(raw, entry), 0.0);
                series.set(k, time, observation, entry, scaling.apply(k, entry, value));
                let distance = scaling.centered(k, entry, value) * counted;
                k.add(moments, entry, distance);
                k.add(moments, entry + raw.len(), distance.square());
            });
        }
    }
}

/// Draws the action from the actor's outputs.
pub(super) struct Draw {
    pub(super) records: Arc<Records>,
    pub(super) head: Head,
    pub(super) outputs: Reals,
}

#[kernel]
impl Kernel for Draw {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (Records { actor, acted, step, cursor, noise, .. }, head) = (&*self.records, self.head);
        let (time, total, column) = (k.lookup_index(*cursor, 0), k.cell(0.0), self.records.portion.column(k));
        let stream = Stream { key: [k.lookup(*noise, 0), k.lookup(*noise, 1)] };
        k.repeat(head.size, |value| {
            let outputs = head.outputs(k, self.outputs, value);
            let action = head.sample(k, outputs, stream, [column, (time * head.size + value).into()]);
            total.set(total.get() + head.log_density(outputs, action).0);
            actor.set(k, time, acted.outputs, value, outputs[0]);
            actor.set(k, time, acted.outputs, value + head.size, outputs[1]);
            actor.set(k, time, acted.action, value, action);
            k.set(step.action, value, action);
        });
        actor.set(k, time, acted.log_density, 0, total.get());
    }
}

/// Notes a step's reward and end, and keeps the final observation of a truncated episode.
pub(super) struct Note(pub(super) Arc<Records>);

#[kernel]
impl Kernel for Note {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let Records { step, critic, tallies, horizon, finals, .. } = &*self.0;
        let time = k.lookup_index(self.0.cursor, 0);
        let active = critic.get(k, time, critic.weight, 0).gt(0.0);
        let (terminated, truncated) =
            (k.get(step.terminated, 0).gt(0.0) & active, k.get(step.truncated, 0).gt(0.0) & active);
        k.set(self.0.rewards, time, active.select(k.get(step.reward, 0), 0.0));
        k.set(self.0.successors, time, (terminated | !active).select_int(-1, time + 1));

        k.when(terminated | truncated, || {
            k.when(k.get(step.summary, StepLayout::LENGTH).gt(0.0), || {
                k.add(tallies.episodes, 0, 1.0);
                k.repeat(step.summary.len(), |figure| {
                    k.add(tallies.summary, figure, k.get(step.summary, figure))
                });
            });
            if let Some(episode) = self.0.episode {
                k.set(episode.ending, 0, Int::from(time + 1).to_real());
                k.set(episode.ending, 1, k.get(step.summary, Episode::FIGURES[0]));
                k.set(episode.ending, 2, k.get(step.summary, Episode::FIGURES[1]));
            }
        });
        k.when(truncated & !terminated, || {
            let earlier = k.get(tallies.truncations, 0);
            let record = earlier.to_int().min(*finals as i32 - 1) + (*horizon as i32 + 1);
            k.set(tallies.truncations, 0, earlier + 1.0);
            k.add(tallies.surplus, 0, earlier.ge(*finals as f64).to_real());
            k.set(self.0.successors, time, record);
            let first = record * critic.record.rows() as i32 + critic.observation.start() as i32;
            k.repeat(critic.raw.len(), |entry| {
                k.set(
                    critic.all,
                    first + entry,
                    critic.scaling.apply(k, entry, k.get(critic.raw_final, entry)),
                );
            });
        });
    }
}

/// Generalised advantage estimation. A truncated episode is continued by the value of its final
/// observation, a terminated one by nothing, and no advantage reaches back past either.
pub(super) struct Estimate {
    pub(super) records: Arc<Records>,
    /// The critic's output for each of its records.
    pub(super) values: Reals,
    pub(super) gamma: f64,
    pub(super) lambda: f64,
}

#[kernel]
impl Kernel for Estimate {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let Records { actor, acted, critic, judged, tallies, returns, horizon, .. } = &*self.records;
        let (only, later) = (Index::from(0), k.cell(0.0));
        k.repeat(*horizon, |count| {
            let time = count.down_from(horizon - 1);
            let (successor, reward) =
                (k.get(self.records.successors, time), k.get(self.records.rewards, time));
            let (value, continues) =
                (returns.undo(k, only, k.get(self.values, time)), successor.eq(time + 1));
            let next = k.cell(continues.select(returns.undo(k, only, k.get(self.values, time + 1)), 0.0));
            k.when(successor.gt(*horizon as i32), || {
                next.set(returns.undo(k, only, k.get(self.values, successor)))
            });

            let surprise = next.get().mul_add(self.gamma, reward) - value;
            let advantage = continues.select(later.get(), 0.0).mul_add(self.gamma * self.lambda, surprise);
            later.set(advantage);
            actor.set(k, time, acted.advantage, 0, advantage);
            critic.set(k, time, judged.value, 0, value);
            critic.set(k, time, judged.target, 0, advantage + value);

            let weight = critic.get(k, time, critic.weight, 0);
            k.add(tallies.samples, 0, weight);
            k.add(tallies.reward, 0, reward);
            for (sums, sample) in [
                (tallies.advantages, advantage),
                (tallies.targets, returns.centered(k, only, advantage + value)),
            ] {
                k.add(sums, 0, sample * weight);
                k.add(sums, 1, sample.square() * weight);
            }
        });
    }
}
