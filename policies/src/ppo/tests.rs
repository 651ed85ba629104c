use rollcage_contract::StepLayout;
use rollcage_kernels::{Buffer, Reals};

use super::records::Series;
use super::*;
use crate::policy::{CRITIC, VALUE};
use crate::toy::{COPY, Rules, Toy};
use crate::{Activation, Actor, Distribution, Graph, Native, PolicyConfig, evaluate};

pub(super) fn small() -> (PpoConfig, PolicyConfig) {
    let config = PpoConfig {
        worlds: 40,
        horizon: 16,
        minibatch: 160,
        learning_rate: 3e-3,
        gamma: 0.5,
        ..PpoConfig::default()
    };
    (config, PolicyConfig { actor: vec![16], critic: vec![16], ..PolicyConfig::default() })
}

pub(super) fn start(
    rules: Rules,
    (config, policy): &(PpoConfig, PolicyConfig),
    threads: usize,
) -> (Toy, Ppo) {
    let mut env = Toy::new(rules, config.worlds);
    let trainer = Ppo::new(config, policy, &mut env, &Device::cpu(threads).unwrap(), 0).unwrap();
    (env, trainer)
}

/// One value of each of a column's records.
pub(super) fn recorded(
    samples: &Buffer,
    series: &Series,
    part: Reals,
    column: usize,
    count: usize,
) -> Vec<f64> {
    let all = samples.read(series.all).unwrap();
    all[column * series.all.len()..]
        .iter()
        .skip(part.start())
        .step_by(series.record.rows())
        .take(count)
        .copied()
        .collect()
}

pub(super) fn statistic(iteration: &Iteration, name: &str) -> f64 {
    iteration.statistics.iter().find(|entry| entry.0 == name).unwrap().1
}

/// Pitfall V3. The critic is made to give its observation back, so each value is known.
#[test]
fn a_time_limit_is_bootstrapped_from_the_final_state_and_a_termination_is_not() {
    let rules = Rules {
        time_limit: 2,
        observe: |moment| if moment.episode > 0 { 100.0 } else { [5.0, 8.0, 10.0][moment.step as usize] },
        reward: |_, _| 1.0,
        // Column 0 reaches its time limit; 1 terminates before it, and 2 on the same step.
        terminates: |moment| moment.episode == 0 && moment.column as i32 == moment.step,
        ..COPY
    };
    let config =
        PpoConfig { worlds: 3, horizon: 3, minibatch: 9, normalize_returns: false, ..PpoConfig::default() };
    let (mut env, mut trainer) =
        start(rules, &(config, PolicyConfig { normalize_observations: false, ..small().1 }), 1);
    let mut weights = Snapshot::default();
    for layer in ["hidden.0", VALUE] {
        weights.insert(&format!("{layer}.weight"), &[1, 1], Values::F32(vec![1.0]));
        weights.insert(&format!("{layer}.bias"), &[1], Values::F32(vec![0.0]));
    }
    let identity = Graph::mlp((CRITIC, 1), &[1], Activation::Relu, (VALUE, 1));
    trainer.critic.as_mut().unwrap().network =
        Box::new(Native::new(&identity, &weights, &trainer.device).unwrap());
    trainer.collect(&mut env).unwrap();

    let first = |second_target: f64| 1.0 + 0.99 * 8.0 + 0.99 * 0.95 * (second_target - 8.0);
    let records = &trainer.records;
    for (column, expected) in
        [[first(10.9), 10.9, 100.0], [1.0, 100.0, 100.0], [first(1.0), 1.0, 100.0]].iter().enumerate()
    {
        let targets = recorded(&trainer.rollout.samples, &records.critic, records.judged.target, column, 3);
        assert!(
            targets.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4),
            "{column}: {targets:?}"
        );
    }
}

/// Pitfall V4.
#[test]
fn every_episode_is_logged_whole_and_no_step_is_spent_on_a_reset() {
    let rules = Rules { time_limit: 3, reward: |_, _| 1.0, ..COPY };
    let (mut env, mut trainer) = start(rules, &(PpoConfig { horizon: 12, ..small().0 }, small().1), 1);
    for _ in 0..3 {
        let iteration = trainer.iterate(&mut env).unwrap();
        assert_eq!((iteration.episodes, &iteration.summary[..2]), (40 * 4, &[3.0, 3.0][..]));
        assert_eq!(statistic(&iteration, "reward"), 1.0);
    }
}

/// Pitfall T7. With one gradient step an iteration, the statistics are those of the first minibatch.
#[test]
fn the_ratio_starts_at_one_with_clipped_actions_resets_and_a_moving_normaliser() {
    for (distribution, initial_std) in [(Distribution::Gaussian, 2.0), (Distribution::Beta, 0.5)] {
        let config = PpoConfig { epochs: 1, minibatch: 640, clip: 1e-5, ..small().0 };
        let (mut env, mut trainer) =
            start(COPY, &(config, PolicyConfig { distribution, initial_std, ..small().1 }), 1);
        for _ in 0..4 {
            let before = trainer.policy();
            let iteration = trainer.iterate(&mut env).unwrap();
            assert_eq!(statistic(&iteration, "clip_fraction"), 0.0);
            assert!(statistic(&iteration, "kl").abs() < 1e-9);
            assert!(before.0 != trainer.policy().0 && before.1 != trainer.policy().1);
        }
    }
}

pub(super) fn mean_return(rules: Rules, trainer: &Ppo) -> f64 {
    let (mut env, (policy, weights)) = (Toy::new(rules, 10), trainer.policy());
    let mut actor = Actor::new(&policy, &weights, &env, &trainer.device).unwrap();
    evaluate(&mut env, 10, |_, step, actions| actor.act(step, actions)).unwrap().means()[StepLayout::RETURN]
}

#[test]
fn both_distributions_learn_with_several_agents_and_chunks() {
    let rules = Rules { agents: 2, chunk: 3, ..COPY };
    for distribution in [Distribution::Gaussian, Distribution::Beta] {
        let config = PpoConfig { value_clip: Some(0.2), entropy: 0.001, ..small().0 };
        let (mut env, mut trainer) = start(rules, &(config, PolicyConfig { distribution, ..small().1 }), 1);
        let before = mean_return(rules, &trainer);
        (0..40).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
        assert!(
            before < -4.0 && mean_return(rules, &trainer) > -0.3,
            "{distribution:?}: {}",
            mean_return(rules, &trainer)
        );
    }
}

#[test]
fn what_an_inactive_agent_sees_and_earns_changes_nothing() {
    let quiet = Rules { agents: 2, is_active: |moment| moment.column < 40, ..COPY };
    let wild = Rules {
        observe: |moment| if moment.column < 40 { (COPY.observe)(moment) } else { f64::NAN },
        reward: |moment, action| if moment.column < 40 { (COPY.reward)(moment, action) } else { 1e30 },
        ..quiet
    };
    let [first, second] = [quiet, wild].map(|rules| {
        let (mut env, mut trainer) = start(rules, &small(), 1);
        (0..3).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
        trainer.policy()
    });
    assert_eq!(first, second);
}

/// Pitfall T3, in the trainer alone.
#[test]
fn a_restored_trainer_goes_on_exactly() {
    let (mut env, mut trainer) = start(COPY, &small(), 1);
    (0..3).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    let (mut other_env, mut other) = start(COPY, &small(), 3);
    other.restore(&mut other_env, &trainer.save(&env).unwrap()).unwrap();
    for _ in 0..3 {
        trainer.iterate(&mut env).unwrap();
        other.iterate(&mut other_env).unwrap();
    }
    assert_eq!(trainer.save(&env).unwrap(), other.save(&other_env).unwrap());
}

/// Pitfall T5.
#[test]
fn an_observation_that_was_constant_in_training_stays_bounded() {
    let (mut env, mut trainer) = start(Rules { observe: |_| 3.0, ..COPY }, &small(), 1);
    (0..3).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    let (policy, weights) = trainer.policy();
    let normalizer = policy.contract.observations[0].normalizer.clone().unwrap();
    assert!((normalizer.mean[0] - 3.0).abs() < 1e-6 && (normalizer.deviation[0] - 0.01).abs() < 1e-3);

    let (mut actor, (mut actions, mut step)) =
        (Actor::new(&policy, &weights, &env, &trainer.device).unwrap(), env.buffers().unwrap());
    let mut act = |observation: f64| {
        step.values.write(env.layout().observations[0], &[observation; 40]).unwrap();
        actor.act(&step, &mut actions).unwrap();
        actions.read(env.layout().action).unwrap()[0]
    };
    let usual = act(3.0);
    assert!((act(3.001) - usual).abs() < 0.05);
    assert_eq!(act(1e30), act(4.0));
    assert_eq!(act(3.0), usual, "acting must not move the statistics");
}

#[test]
fn rewards_too_large_to_learn_from_stop_the_update() {
    let (mut env, mut trainer) =
        start(Rules { reward: |moment, _| 1e30 * f64::from(moment.step), ..COPY }, &small(), 1);
    let before = trainer.policy();
    assert!(matches!(trainer.iterate(&mut env), Err(Error::Overflow(_))));
    assert_eq!(trainer.policy(), before);
}

#[test]
fn running_moments_equal_those_of_all_the_samples() {
    let mut moments = Moments::new(1);
    for batch in [&[0.0, 2.0][..], &[4.0], &[6.0]] {
        let distances = || batch.iter().map(|sample| sample - moments.normalizer().mean[0]);
        let sums = [distances().sum(), distances().map(|distance| distance * distance).sum()];
        moments.absorb(batch.len() as f64, &sums).unwrap();
    }
    assert_eq!(moments.normalizer().mean, [3.0]);
    assert!((moments.normalizer().deviation[0] - 5f64.sqrt() - 0.01).abs() < 1e-12);
}

#[test]
fn the_learning_rate_follows_the_divergence() {
    let config = PpoConfig::default();
    let rates = [0.021, 0.019, 0.0051, 0.0049, 0.0].map(|divergence| config.next_rate(3e-3, divergence, 0));
    assert_eq!(rates, [3e-3 / 1.5, 3e-3, 3e-3, 3e-3 * 1.5, 3e-3]);
    assert_eq!([config.next_rate(1.2e-5, 1.0, 0), config.next_rate(9e-3, 1e-4, 0)], [1e-5, 1e-2]);
}

/// Pitfall V7.
#[test]
fn an_evaluation_counts_each_episode_once_on_any_number_of_worlds() {
    let rules = Rules {
        time_limit: 500,
        reward: |moment, _| if moment.step == 0 { moment.episode.into() } else { 0.0 },
        terminates: |moment| moment.episode % 2 == 0 && moment.step == 10,
        ..COPY
    };
    for worlds in [1, 8, 64] {
        let evaluation = evaluate(&mut Toy::new(rules, worlds), 50, |_, _, _| Ok(())).unwrap();
        let expected = (0..50).map(|number| {
            if number % 2 == 0 { vec![number.into(), 10.0, 1.0] } else { vec![number.into(), 500.0, 0.0] }
        });
        assert_eq!(evaluation.episodes, expected.collect::<Vec<_>>());
        // The interval that statistics tables give for 25 of 50.
        let [low, high] = evaluation.success_interval();
        assert!((low - 0.3664).abs() < 1e-4 && (high - 0.6336).abs() < 1e-4);
    }
}
