//! How much memory training takes, worked out before any of it is asked for.

use rollcage_contract::{Contract, StepLayout};
use rollcage_kernels::{Layout, TILE};

use super::{Ppo, PpoConfig};
use crate::images::Seen;
use crate::policy::{groups, memory_size};
use crate::{PolicyConfig, engine};

impl Ppo {
    /// About how many numbers a trainer holds, apart from its environment.
    pub fn values_needed(
        config: &PpoConfig,
        policy: &PolicyConfig,
        contract: &Contract,
        step: &StepLayout,
        time_limit: usize,
    ) -> u64 {
        let (columns, actor) =
            ((config.own_worlds().len() * contract.agents).next_multiple_of(TILE), policy.policy(contract));
        let (graphs, drawn) =
            (config.readers(policy, &actor), config.form(&actor).map_or(0, |form| form.kept_size()));
        let observed: usize = groups(contract).iter().map(|group| contract.observations[*group].size()).sum();
        let record = observed
            + graphs.iter().map(memory_size).sum::<usize>()
            + 5 * contract.action.size()
            + drawn
            + 16;
        let seen: Vec<Seen> = graphs.iter().flat_map(|graph| Seen::by(graph, contract, step)).collect();
        let kept = (0..step.images.len()).filter_map(|number| seen.iter().find(|seen| seen.number == number));
        let (kept, gathered): (usize, usize) =
            (kept.map(|seen| seen.now.len()).sum(), seen.iter().map(|seen| seen.now.len()).sum());
        let records = config.horizon + 3 + config.horizon.div_ceil(time_limit);
        let stepped = step.values.rows() + step.images.iter().map(Layout::rows).sum::<usize>();
        let minibatch = config.minibatches(contract.agents, config.sequence_for(&graphs)).pass
            * (1 + config.symmetry.iter().len());
        let buffers = [(columns, (record + kept) * records + stepped), (minibatch, record + gathered)];
        let buffers = buffers.map(|(columns, rows)| (columns as u64).saturating_mul(rows as u64));
        let critic = engine::values_needed(&graphs[1], policy.engine, minibatch);
        // Collecting ahead takes a second rollout and a second actor.
        let acting =
            buffers.into_iter().fold(actor.values_needed(policy.engine, minibatch), u64::saturating_add);
        acting.saturating_mul(1 + u64::from(config.overlaps())).saturating_add(critic)
    }
}
