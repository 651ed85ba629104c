//! Making a trainer.

use std::sync::Arc;

use rollcage_contract::{Progress, Start, VecEnv};
use rollcage_kernels::{Device, Snapshot, Stage};

use super::acting::{Acting, Tuner};
use super::curiosity::Curiosity;
use super::distill::imitation_loss;
use super::learner::{Learner, Role};
use super::loss::{PolicyLoss, ValueLoss, binned_value_loss};
use super::options::Method;
use super::records::Records;
use super::rollout::Rollout;
use super::symmetry::Reflection;
use super::{Ahead, Ppo, PpoConfig};
use crate::engine::Placement;
use crate::expert::Form;
use crate::normalizer::Moments;
use crate::policy::{ACTOR, CRITIC, VALUE, groups};
use crate::random::stream;
use crate::{Error, Graph, Policy, PolicyConfig, Result};

impl PpoConfig {
    /// Makes every check of the settings, before a trainer is made for `env`.
    pub(crate) fn check_for(&self, settings: &PolicyConfig, env: &dyn VecEnv) -> Result<()> {
        let contract = env.contract();
        let checked = settings.check(contract).and(self.check(settings, contract.agents));
        let checked = checked.and_then(|()| self.check_task(settings, contract, env.time_limit()));
        checked.map_err(|fault| Error::Unsupported(fault.to_string()))?;
        assert_eq!(self.own_worlds().len(), env.worlds(), "the environment does not have this rank's worlds");
        Ok(())
    }

    /// How an action expert's draws are made and kept.
    pub(super) fn form(&self, policy: &Policy) -> Option<Form> {
        let mut form = Form::new(policy, Some(self.exploration(policy.expert.as_ref()?.kind)));
        form.keeps_maps = self.freeze_encoder != Some(true);
        form.portion = self.portion(policy.contract.agents);
        Some(form)
    }

    /// The actor's and the critic's networks that read a minibatch's observations. One that is empty reads none.
    pub(super) fn readers(&self, settings: &PolicyConfig, policy: &Policy) -> [Graph; 2] {
        let actor = if policy.expert.is_some() {
            policy.learning_encoder().filter(|_| self.freeze_encoder != Some(true))
        } else {
            Some(policy.network.clone())
        };
        let critic = self.has_critic().then(|| settings.critic_graph(&policy.contract).0);
        [actor, critic].map(Option::unwrap_or_default)
    }
}

impl Ppo {
    /// A new policy, with the environment's first episodes begun. `cpu` runs the networks, unless
    /// the environment is on CUDA.
    pub fn new(
        config: &PpoConfig,
        policy: &PolicyConfig,
        env: &mut dyn VecEnv,
        cpu: &Device,
        seed: u64,
    ) -> Result<Self> {
        Self::starting_from(None, config, policy, env, cpu, seed)
    }

    /// The same, but from a trained policy and its weights if they are given. Its normaliser stays as it is.
    pub fn starting_from(
        start: Option<(&Policy, &Snapshot)>,
        config: &PpoConfig,
        settings: &PolicyConfig,
        env: &mut dyn VecEnv,
        cpu: &Device,
        seed: u64,
    ) -> Result<Self> {
        let contract = env.contract().clone();
        config.check_for(settings, env)?;
        settings.load_models()?;
        let placement = Placement::new(settings.needs_torch(&contract), env.device(), cpu)
            .with(settings.engine, settings.precision);
        let device = &placement.device;
        let needed = Self::values_needed(config, settings, &contract, env.layout(), env.time_limit());
        device.check_room(needed)?;

        let (mut policy, weights) = match start {
            Some((start, weights)) => (settings.continuing(start, &contract)?, weights.clone()),
            None if let Some(published) = settings.pretrained(&contract, None)? => published,
            None => {
                let policy = settings.policy(&contract);
                let weights = settings.initial_weights(&policy, stream(seed, ACTOR, 0))?;
                (policy, weights)
            }
        };
        if let Some(expert) = &mut policy.expert {
            // A policy that is not tuned stays as it was cloned.
            expert.bounded =
                config.steps > 0 && config.flow.as_ref().is_some_and(|flow| flow.method == Method::Reinflow);
        }
        let (form, graphs) = (config.form(&policy), config.readers(settings, &policy));
        let kept = form.map(|form| form.kept_size());
        let records =
            Arc::new(Records::new(config, (&graphs, kept), &contract, env.layout(), env.time_limit()));
        let widest = env.columns().max(records.minibatches.pass * (1 + config.symmetry.iter().len()));
        placement.check_room(needed, &graphs, widest)?;
        let new_rollout = || Rollout::new(&records, config, (&policy, settings.value_bins), env, device);
        let rollout = new_rollout()?;
        let mirrors = config.symmetry.map(|_| env.mirrors()).transpose()?.unwrap_or_default();
        let reflection = |role: usize| {
            let config = config.symmetry.filter(|symmetry| role == 0 || symmetry.augment)?;
            Some(Reflection {
                config,
                observation: &mirrors[groups(&contract)[role]],
                action: mirrors.last().filter(|_| role == 0),
            })
        };
        let new_actor = || match form {
            Some(form) => {
                Tuner::new((config, seed), (&policy, &weights, form), (&records, &rollout), env, &placement)
                    .map(|tuner| Acting::Expert(Box::new(tuner)))
            }
            None => plain_actor((config, reflection(0)), (&policy, &weights), &records, &rollout, &placement)
                .map(|learner| Acting::Plain(Box::new(learner))),
        };
        let ahead = config.overlaps().then(|| {
            let (rollout, actor) = (new_rollout()?, new_actor()?);
            Ok::<_, Error>(Ahead { rollout, actor, is_behind: false, is_full: false, cpu: cpu.clone() })
        });
        let actor = new_actor()?;
        let critic = config.has_critic().then(|| {
            let weights = graphs[1].initial_weights_with(
                stream(seed, CRITIC, 0),
                0.1,
                settings.critic_graph(&contract).1,
            );
            critic((config, reflection(1)), (settings, &graphs[1], &weights), &records, &rollout, &placement)
        });
        let curiosity = config
            .curiosity
            .as_ref()
            .map(|own| Curiosity::new((own, seed), &contract, (&records, &rollout), &placement));

        let mut ppo = Self {
            curiosity: curiosity.transpose()?,
            ahead: ahead.transpose()?,
            jury: None,
            bonus: 0.0,
            critic: critic.transpose()?,
            config: config.clone(),
            sets: [false, true].map(|is_critic| settings.sets(&contract, is_critic)),
            precision: placement.precision(),
            normalize_observations: settings.normalize_observations,
            keeps_normalizer: start.is_some() || policy.is_pretrained(),
            moments: groups(&contract).map(|group| Moments::new(contract.observations[group].size())),
            device: device.clone(),
            returns: Moments::new(1),
            learning_rate: config.learning_rate,
            iterations: 0,
            env_steps: 0,
            policy,
            seed,
            records,
            rollout,
            actor,
        };
        env.set_progress(Progress::Steps(0))?;
        ppo.rollout.exchange(|_, step| env.reset(&vec![Start::Next; env.worlds()], step))?;
        Ok(ppo)
    }
}

fn plain_actor(
    (config, reflection): (&PpoConfig, Option<Reflection<'_>>),
    (policy, weights): (&Policy, &Snapshot),
    records: &Arc<Records>,
    rollout: &Rollout,
    placement: &Placement,
) -> Result<Learner> {
    let (head, surrogate, entropy) = (policy.head, config.surrogate(), config.entropy);
    let role = Role {
        series: &records.actor,
        outputs: 2 * head.size,
        ports: &|field| head.ports(field),
        statistics: if config.imitation.is_some() { &["distill_loss"] } else { &PolicyLoss::STATISTICS },
        reflection,
        loss: &|fields| match config.imitation {
            Some(bend) => imitation_loss(records, fields, bend),
            None => Stage::folded(
                "policy loss",
                PolicyLoss { records: Arc::clone(records), fields, head, surrogate, entropy },
            ),
        },
    };
    Learner::new(placement.network(&policy.network, weights, records.sequence)?, &role, records, rollout)
}

fn critic(
    (config, reflection): (&PpoConfig, Option<Reflection<'_>>),
    (settings, graph, weights): (&PolicyConfig, &Graph, &Snapshot),
    records: &Arc<Records>,
    rollout: &Rollout,
    placement: &Placement,
) -> Result<Learner> {
    let role = Role {
        series: &records.critic,
        outputs: settings.value_bins.map_or(1, |bins| bins.count),
        ports: &|field| vec![(VALUE, field)],
        statistics: &["value_loss"],
        reflection,
        loss: &|fields| match settings.value_bins {
            Some(bins) => binned_value_loss(records, fields, bins),
            None => Stage::folded(
                "value loss",
                ValueLoss { records: Arc::clone(records), fields, clip: config.value_clip },
            ),
        },
    };
    Learner::new(placement.network(graph, weights, records.sequence)?, &role, records, rollout)
}
