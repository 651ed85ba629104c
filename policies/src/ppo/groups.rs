//! GRPO's advantages, from the outcomes of episodes that began in the same state.

use rollcage_contract::StepLayout;
use rollcage_kernels::{Layout, Reals, Stage};

use super::options::{GroupConfig, Outcome};
use super::records::Records;

/// In the tallies: what each column notes of its one episode.
#[derive(Clone, Copy)]
pub(super) struct Episode {
    /// Its steps, once it has ended, and then its success and its return.
    pub(super) ending: Reals,
    /// The advantage and the weight of each of its steps.
    pub(super) verdict: Reals,
}

impl Episode {
    /// The figures of a summary that follow the steps in `ending`.
    pub(super) const FIGURES: [usize; 2] = [StepLayout::SUCCESS, StepLayout::RETURN];

    pub(super) fn new(tallies: &mut Layout) -> Self {
        Self { ending: tallies.reals("ending", 3), verdict: tallies.reals("verdict", 2) }
    }

    /// Gives each step its episode's verdict.
    pub(super) fn spread(self, records: &Records) -> Stage {
        let Records { actor, acted, tallies, .. } = records;
        Stage::recorded("spread", |k| {
            k.repeat(records.horizon, |time| {
                let weight = actor.get(k, time, actor.weight, 0);
                k.add(tallies.samples, 0, weight);
                k.add(tallies.reward, 0, k.get(records.rewards, time));
                actor.set(k, time, acted.advantage, 0, k.get(self.verdict, 0));
                actor.set(k, time, actor.weight, 0, weight * k.get(self.verdict, 1));
            });
        })
    }
}

/// What is learned from one episode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Verdict {
    pub(super) steps: usize,
    pub(super) advantage: f64,
    /// The weight of each step. It is zero in a group that is left out.
    pub(super) weight: f64,
}

impl GroupConfig {
    /// From each column's `ending`.
    pub(super) fn judge(&self, endings: &[[f64; 3]]) -> Vec<Verdict> {
        let outcome = |ending: &[f64; 3]| ending[if self.outcome == Outcome::Success { 1 } else { 2 }];
        let (count, [least, most]) = (self.size as f64, self.keep.unwrap_or([0.0, 1.0]));
        let judge = |group: &[[f64; 3]]| {
            let mean = group.iter().map(outcome).sum::<f64>() / count;
            let variance =
                group.iter().map(|ending| (outcome(ending) - mean).powi(2)).sum::<f64>() / (count - 1.0);
            let successes = group.iter().map(|ending| ending[1]).sum::<f64>() / count;
            let differ = group.iter().any(|ending| outcome(ending) != outcome(&group[0]));
            let is_kept = differ && (least..=most).contains(&successes);
            let verdict = |ending: &[f64; 3]| Verdict {
                steps: ending[0] as usize,
                advantage: (outcome(ending) - mean) / (variance.sqrt() + 1e-6),
                weight: f64::from(is_kept) / if self.normalize_length { ending[0].max(1.0) } else { 1.0 },
            };
            group.iter().map(verdict).collect::<Vec<_>>()
        };
        endings.chunks(self.size).flat_map(judge).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(config: GroupConfig, successes: &[u8]) -> Vec<Verdict> {
        let ending = |success: &u8| [if *success == 1 { 4.0 } else { 10.0 }, f64::from(*success), 7.0];
        config.judge(&successes.iter().map(ending).collect::<Vec<_>>())
    }

    #[test]
    fn two_successes_in_eight_have_the_published_advantages_and_each_episode_weighs_the_same() {
        let verdicts = judged(GroupConfig::default(), &[1, 0, 0, 1, 0, 0, 0, 0]);
        assert!((verdicts[0].advantage - 1.620).abs() < 1e-3 && (verdicts[1].advantage + 0.540).abs() < 1e-3);
        assert!(verdicts.iter().all(|verdict| (verdict.weight * verdict.steps as f64 - 1.0).abs() < 1e-12));
        let by_step = GroupConfig { normalize_length: false, ..GroupConfig::default() };
        assert!(judged(by_step, &[1, 0, 0, 1, 0, 0, 0, 0]).iter().all(|verdict| verdict.weight == 1.0));
    }

    /// Pitfall F3.
    #[test]
    fn a_group_of_equal_outcomes_or_outside_the_range_is_left_out() {
        let config = GroupConfig { size: 4, keep: Some([0.3, 0.9]), ..GroupConfig::default() };
        let verdicts = judged(config, &[1, 1, 1, 1, 1, 0, 0, 0, 1, 1, 0, 0]);
        assert!(verdicts[..4].iter().all(|verdict| verdict.advantage == 0.0));
        let kept: Vec<bool> = verdicts.iter().step_by(4).map(|verdict| verdict.weight > 0.0).collect();
        assert_eq!(kept, [false, false, true]);
    }
}
