//! Making an off-policy trainer.

use rollcage_contract::{Contract, Progress, Start, VecEnv};
use rollcage_kernels::{Device, Snapshot, TILE};

use super::OffPolicy;
use super::desk::{Desk, Pupil};
use super::rules::Rules;
use super::tapes::{Shape, Tapes};
use super::update::own_samples;
use crate::clock::Clock;
use crate::distribution::{Head, MOMENTS};
use crate::engine::{self, Placement};
use crate::normalizer::Moments;
use crate::policy::{ACTOR, CRITIC, Residual, VALUE};
use crate::random::stream;
use crate::{Actor, Distribution, Error, Graph, Node, Policy, PolicyConfig, PpoConfig, Result};

/// The actor's and a critic's network. A residual also reads the action that it adds to.
fn graphs(settings: &PolicyConfig, shape: Shape, is_residual: bool) -> [Graph; 2] {
    let ([seen, judged], size) = (shape.groups().map(|group| group.len()), shape.action);
    [
        Graph::mlp(
            (ACTOR, seen + if is_residual { size } else { 0 }),
            &settings.actor,
            settings.activation,
            (MOMENTS, 2 * size),
        ),
        Graph::mlp((CRITIC, judged + size), &settings.critic, settings.activation, (VALUE, 1)),
    ]
}

/// The rows of each column's tape, with two to spare for what follows its last step.
fn tape_length(config: &PpoConfig) -> usize {
    config.off_policy.as_ref().map_or(0, |own| own.capacity.div_ceil(config.worlds)) + 2
}

impl OffPolicy {
    /// How many numbers the actor learns, and the two critics.
    pub fn parameter_counts(config: &PpoConfig, settings: &PolicyConfig, contract: &Contract) -> [usize; 2] {
        let is_residual = config.off_policy.as_ref().is_some_and(|own| own.residual.is_some());
        let [actor, critic] = graphs(settings, Shape::of(contract), is_residual);
        [actor.parameter_count(), 2 * critic.parameter_count()]
    }

    /// About how many numbers a trainer holds, apart from its environment and a starting policy.
    pub fn values_needed(config: &PpoConfig, settings: &PolicyConfig, contract: &Contract) -> u64 {
        let (shape, batch) = (Shape::of(contract), config.minibatch.next_multiple_of(TILE));
        // The first rank gathers every tape for a checkpoint, and writing that takes two more copies.
        let worlds = config.own_worlds().len() + if config.ranks.leads() { 3 * config.worlds } else { 0 };
        let rows = ((worlds * contract.agents) as u64).saturating_mul(tape_length(config) as u64 + 6);
        let networks = graphs(settings, shape, true)
            .map(|graph| 3 * engine::values_needed(&graph, settings.engine, batch));
        networks.into_iter().fold(
            rows.saturating_add(6 * batch as u64).saturating_mul(shape.width() as u64),
            u64::saturating_add,
        )
    }

    /// A trainer for `train.off_policy`, with the environment's first episodes begun. `start` is the policy that it
    /// first imitates, or that it adds a residual to. `cpu` runs the networks, unless the worlds are on CUDA.
    pub fn new(
        start: Option<(&Policy, &Snapshot)>,
        config: &PpoConfig,
        settings: &PolicyConfig,
        env: &mut dyn VecEnv,
        cpu: &Device,
        seed: u64,
    ) -> Result<Self> {
        let (own, contract) =
            (config.off_policy.clone().expect("the method is off-policy"), env.contract().clone());
        config.check_for(settings, env)?;
        cpu.check_room(Self::values_needed(config, settings, &contract))?;
        let placement = Placement::new(settings.engine == Some(crate::Engine::Torch), env.device(), cpu)
            .with(settings.engine, settings.precision);

        let (shape, frozen) = (Shape::of(&contract), start.zip(own.residual));
        let head =
            Head { distribution: Distribution::Squashed, min_std: settings.min_std, size: shape.action };
        let [mut network, critic] = graphs(settings, shape, frozen.is_some());
        placement.check_room(0, [&network, &critic, &critic], config.minibatch.max(env.columns()))?;
        let mut weights = network.initial_weights(stream(seed, ACTOR, 0), 0.01);
        let neutral = if frozen.is_some() {
            vec![0.0; shape.action]
        } else {
            contract.action.neutral.repeat(contract.action.chunk)
        };
        head.center(&mut weights, &neutral, settings.initial_std);
        let policy = match frozen {
            None => Policy {
                contract: contract.clone(),
                network: network.clone(),
                head,
                expert: None,
                residual: None,
            },
            Some(((base, _), _)) if base.residual.is_some() => {
                return Err(Error::Unsupported("the policy to start from has a residual already".to_owned()));
            }
            Some(((base, _), scale)) => {
                (network, weights) = set_apart(network, weights);
                let residual = Some(Residual { network: network.clone(), scale });
                Policy { contract: base.own_form_of(&contract), residual, ..base.clone() }
            }
        };

        let (portion, devices) = (config.portion(contract.agents), [&placement.device, cpu]);
        let rules = Rules::new(&own, (head, frozen.map(|frozen| frozen.1)), shape, config.minibatch);
        let critic = |number| {
            Pupil::new(&critic, &critic.initial_weights(stream(seed, CRITIC, number), 0.1), &placement)
        };
        let (actions, step) = env.buffers()?;
        let mut trainer = Self {
            start: start.map(|(policy, weights)| Actor::new(policy, weights, env, cpu)).transpose()?,
            frozen: frozen.map(|((_, weights), _)| weights.clone()),
            actor: Pupil::new(&network, &weights, &placement)?,
            critics: [critic(0)?, critic(1)?],
            acting: Desk::new(&rules, env.columns(), devices, false)?,
            learning: Desk::new(&rules, own_samples(&portion, config.minibatch).len(), devices, true)?,
            table: placement.device.table(&rules.table)?,
            tapes: Tapes::new(shape, env.columns(), tape_length(config)),
            moments: shape.groups().map(|group| Moments::new(group.len())),
            temperature: own.first_temperature(),
            normalize_observations: settings.normalize_observations,
            initial_std: settings.initial_std,
            precision: placement.precision(),
            device: placement.device.clone(),
            config: config.clone(),
            demonstrations: None,
            jury: None,
            clock: Clock::new(),
            iterations: 0,
            env_steps: 0,
            own,
            policy,
            shape,
            portion,
            rules,
            actions,
            step,
            seed,
        };
        env.set_progress(Progress::Steps(0))?;
        env.reset(&vec![Start::Next; env.worlds()], &mut trainer.step)?;
        trainer.try_hindsight(env)?;
        trainer.begin(env)?;
        Ok(trainer)
    }
}

/// Renames a residual's tensors, so that none has the name of one of the frozen policy's.
fn set_apart(mut graph: Graph, weights: Snapshot) -> (Graph, Snapshot) {
    for node in &mut graph.nodes {
        if let Node::Linear { name, .. } = node {
            *name = format!("{}.{name}", Residual::PREFIX);
        }
    }
    let mut renamed = Snapshot::default();
    renamed.nest(Residual::PREFIX, weights);
    (graph, renamed)
}
