//! Where everything that PPO keeps is laid out.
//!
//! Each column of the rollout buffer has one record a step for the actor, and one for the critic. A
//! minibatch is whole records of whole tiles, so gathering it takes only vector copies. Images are
//! kept beside the records, once for both networks.

use rollcage_contract::{Contract, StepLayout};
use rollcage_kernels::{Context, Index, Ints, Lanes, Layout, Real, Reals, Shared, TILE, TableLayout, kernel};

use super::PpoConfig;
use super::config::Minibatches;
use super::groups::Episode;
use crate::Graph;
use crate::images::{self, Seen};
use crate::network::CONTINUES;
use crate::normalizer::Scaling;
use crate::policy::{ACTOR, CRITIC, MEMORY, groups, memory_size};
use crate::ranks::Portion;

/// The bindings of PPO's programs. Slots 0 and 1 are a step's results and its actions in a rollout,
/// and a minibatch and its gradients in an update.
pub(super) const ROLLOUT: usize = 2;
pub(super) const OUTPUTS: usize = 3;
pub(super) const TALLIES: usize = 4;
pub(super) const TABLE: usize = 5;

/// One image's frames in the rollout, numbered as the critic's records are.
#[derive(Clone)]
pub(super) struct Film {
    pub(super) seen: Seen,
    pub(super) frames: Ints,
    /// Whether the critic sees it, so that the final images of truncated episodes are kept.
    pub(super) has_finals: bool,
}

/// One network's samples.
#[derive(Clone)]
pub(super) struct Series {
    /// The name of the network's observation.
    name: &'static str,
    /// The layout of one record, and of a minibatch, which has a record and then its images.
    pub(super) record: Layout,
    pub(super) minibatch: Layout,
    /// The images that the network sees, each with its place in a minibatch.
    pub(super) images: Vec<(Film, Ints)>,
    /// In a recurrent network's record: its state, and 0 if that has just started again. Else empty.
    pub(super) memory: Reals,
    pub(super) continues: Reals,
    /// In a record: the normalised observation, and 1 if the agent was active.
    pub(super) observation: Reals,
    pub(super) weight: Reals,
    /// In the rollout: the records, one after another.
    pub(super) all: Reals,
    /// In a step: the raw observation, and the final one.
    pub(super) raw: Reals,
    pub(super) raw_final: Reals,
    pub(super) scaling: Scaling,
    /// In the tallies: sums for [`Moments::absorb`](crate::normalizer::Moments::absorb).
    pub(super) moments: Reals,
}

#[kernel]
impl Series {
    pub(super) fn get<L: Lanes>(
        &self,
        k: &Context<L>,
        time: Index<L>,
        part: Reals,
        entry: impl Into<Index<L>>,
    ) -> Real<L> {
        k.get(self.all, time * self.record.rows() + part.start() + entry)
    }

    pub(super) fn set<L: Lanes>(
        &self,
        k: &Context<L>,
        time: Index<L>,
        part: Reals,
        entry: impl Into<Index<L>>,
        value: Real<L>,
    ) {
        k.set(self.all, time * self.record.rows() + part.start() + entry, value);
    }
}

impl Series {
    /// A part of one record, as a field of the rollout.
    pub(super) fn at(&self, time: usize, part: Reals) -> Reals {
        self.all.slice(time * self.record.rows() + part.start(), part.len())
    }

    /// The network's inputs in one record of the rollout.
    pub(super) fn inputs_at(&self, rollout: &Layout, time: usize) -> Vec<(&str, Reals)> {
        let mut ports =
            vec![(self.name, self.at(time, self.observation)), (MEMORY, self.at(time, self.memory))];
        for (Film { seen, frames, .. }, image) in &self.images {
            ports.push((&seen.name, images::port(rollout, frames.slice(time * image.len(), image.len()))));
        }
        ports
    }

    /// The network's inputs in a minibatch.
    pub(super) fn inputs(&self) -> Vec<(&str, Reals)> {
        let images =
            self.images.iter().map(|(film, image)| (&*film.seen.name, images::port(&self.minibatch, *image)));
        [(self.name, self.observation), (MEMORY, self.memory), (CONTINUES, self.continues)]
            .into_iter()
            .chain(images)
            .collect()
    }
}

/// The fields of the actor's record, beside those of every series. An action expert has what it keeps
/// of a draw in `outputs`, and no `action`.
#[derive(Clone, Copy)]
pub(super) struct Acted {
    pub(super) outputs: Reals,
    pub(super) action: Reals,
    pub(super) log_density: Reals,
    pub(super) advantage: Reals,
}

/// The fields of the critic's record, in the reward's units.
#[derive(Clone, Copy)]
pub(super) struct Judged {
    pub(super) value: Reals,
    pub(super) target: Reals,
}

/// Sums over an iteration, which each column keeps for itself.
#[derive(Clone, Copy)]
pub(super) struct Tallies {
    pub(super) all: Reals,
    /// Active samples that were observed, and that were acted on.
    pub(super) observed: Reals,
    pub(super) samples: Reals,
    pub(super) reward: Reals,
    /// Moments of the advantages and of the value targets.
    pub(super) advantages: Reals,
    pub(super) targets: Reals,
    pub(super) episodes: Reals,
    pub(super) summary: Reals,
    pub(super) truncations: Reals,
    /// Truncations that came sooner than the environment's time limit allows.
    pub(super) surplus: Reals,
}

#[derive(Clone)]
pub(super) struct Records {
    pub(super) step: StepLayout,
    pub(super) horizon: usize,
    /// The critic has a record for each step, one for the state after the last, and then `finals` for
    /// the states in which episodes were truncated.
    pub(super) finals: usize,
    pub(super) actor: Series,
    pub(super) acted: Acted,
    pub(super) critic: Series,
    pub(super) judged: Judged,
    pub(super) films: Vec<Film>,
    pub(super) portion: Portion,
    pub(super) minibatches: Minibatches,
    /// How many steps of a tile stay together in a minibatch.
    pub(super) sequence: usize,

    pub(super) rollout: Layout,
    pub(super) rewards: Reals,
    /// For each step, the critic's record of the state that followed, or −1 after a terminal one.
    pub(super) successors: Ints,

    pub(super) tally_layout: Layout,
    pub(super) tallies: Tallies,
    /// With groups, each column has one episode an iteration, and takes no part after it.
    pub(super) episode: Option<Episode>,

    pub(super) table: TableLayout,
    /// The step of the rollout; in an update, the position of the pass in `order`, in tiles.
    pub(super) cursor: Shared<i32>,
    /// The key of this iteration's action noise.
    pub(super) noise: Shared<i32>,
    /// For each tile of each minibatch, its first column and its step. A step of −1 is padding.
    /// With groups, there is such an entry for each sample.
    pub(super) order: Shared<i32>,
    pub(super) returns: Scaling,
    pub(super) advantages: Scaling,
    /// The weight of one sample in a minibatch's loss.
    pub(super) share: Shared<f64>,
}

impl Records {
    pub(super) fn new(
        config: &PpoConfig,
        (graphs, kept): (&[Graph; 2], Option<usize>),
        contract: &Contract,
        step: &StepLayout,
        time_limit: usize,
    ) -> Self {
        let (horizon, size) = (config.horizon, contract.action.size());
        let finals = horizon.div_ceil(time_limit);
        let (mut rollout, mut sums, mut table) =
            (Layout::new(ROLLOUT), Layout::new(TALLIES), TableLayout::new(TABLE));

        let (mut actor, mut critic) = (Layout::new(0), Layout::new(0));
        let acted = Acted {
            outputs: actor.reals("outputs", kept.unwrap_or(2 * size)),
            action: actor.reals("action", if kept.is_some() { 0 } else { size }),
            log_density: actor.reals("log_density", 1),
            advantage: actor.reals("advantage", 1),
        };
        let judged = Judged { value: critic.reals("value", 1), target: critic.reals("target", 1) };
        let [by_actor, by_critic] = graphs.each_ref().map(|graph| Seen::by(graph, contract, step));
        let mut films: Vec<Film> = Vec::new();
        for (seen, has_finals) in
            by_critic.iter().map(|seen| (seen, true)).chain(by_actor.iter().map(|seen| (seen, false)))
        {
            if films.iter().all(|film| film.seen.number != seen.number) {
                let count = horizon + 1 + if has_finals { finals } else { 0 };
                let frames = rollout.ints(&format!("image.{}", seen.name), count * seen.now.len());
                films.push(Film { seen: seen.clone(), frames, has_finals });
            }
        }
        let mut series =
            |name: &'static str, mut record: Layout, group: usize, graph: &Graph, count: usize| {
                let (raw, state) = (step.observations[group], memory_size(graph));
                let (observation, weight) =
                    (record.reals("observation", raw.len()), record.reals("weight", 1));
                let (memory, continues) =
                    (record.reals(MEMORY, state), record.reals(CONTINUES, state.min(1)));
                let mut minibatch = record.clone();
                let seen = films.iter().filter(|film| graph.images().any(|name| name == film.seen.name));
                let mut place = |seen: &Seen| minibatch.ints(&format!("image.{}", seen.name), seen.now.len());
                Series {
                    images: seen.map(|film| (film.clone(), place(&film.seen))).collect(),
                    all: rollout.reals(name, count * record.rows()),
                    raw_final: step.final_observations[group],
                    scaling: Scaling::new(&mut table, raw.len()),
                    moments: sums.reals(name, 2 * raw.len()),
                    name,
                    record,
                    minibatch,
                    memory,
                    continues,
                    observation,
                    weight,
                    raw,
                }
            };
        let [actor_group, critic_group] = groups(contract);
        let (actor, critic) = (
            series(ACTOR, actor, actor_group, &graphs[0], horizon + 1),
            series(CRITIC, critic, critic_group, &graphs[1], horizon + 1 + finals),
        );

        let episode = config.groups.map(|_| Episode::new(&mut sums));
        let tallies = Tallies {
            observed: sums.reals("observed", 1),
            samples: sums.reals("samples", 1),
            reward: sums.reals("reward", 1),
            advantages: sums.reals("advantages", 2),
            targets: sums.reals("targets", 2),
            episodes: sums.reals("episodes", 1),
            summary: sums.reals("summary", step.summary.len()),
            truncations: sums.reals("truncations", 1),
            surplus: sums.reals("surplus", 1),
            all: sums.all(),
        };
        let sequence = config.sequence_for(graphs);
        let (portion, minibatches) =
            (config.portion(contract.agents), config.minibatches(contract.agents, sequence));
        let places = minibatches.count * minibatches.passes * minibatches.pass;
        // With groups, each minibatch's last pass may be nearly all padding.
        let entries = if episode.is_some() { places + portion.own * horizon } else { places / TILE };
        Self {
            step: step.clone(),
            rewards: rollout.reals("rewards", horizon),
            successors: rollout.ints("successors", horizon),
            cursor: table.ints(1),
            noise: table.ints(2),
            order: table.ints(2 * entries),
            returns: Scaling::new(&mut table, 1),
            advantages: Scaling::new(&mut table, 1),
            share: table.reals(1),
            tally_layout: sums,
            horizon,
            finals,
            actor,
            acted,
            critic,
            judged,
            films,
            portion,
            minibatches,
            sequence,
            rollout,
            tallies,
            episode,
            table,
        }
    }
}
