use rollcage_contract::StepLayout;
use rollcage_contract::settings::read;
use rollcage_kernels::Stream;
use serde_json::{Value, json};

use super::*;
use crate::cloning::tests::{COURSE, cloned, lessons, with_head};
use crate::ppo::rank_tests::gap;
use crate::ranks::threads::among;
use crate::toy::{COPY, Rules, Toy, shown};
use crate::{Course, Engine, PolicyConfig, Ranks, evaluate};

const RAGGED: Rules = Rules {
    time_limit: 7,
    terminates: |moment| (moment.column as i32 + moment.episode) % 7 + 3 == moment.step,
    ..COPY
};

fn config(changes: Value) -> PpoConfig {
    let mut own = json!({ "updates": 16, "warmup": 0, "capacity": 2000 });
    changes.as_object().unwrap().iter().for_each(|(key, value)| own[key] = value.clone());
    let train = json!({ "worlds": 10, "horizon": 8, "minibatch": 64, "gamma": 0.5, "learning_rate": 3e-3, "schedule": "constant", "off_policy": own });
    read(&train).unwrap()
}

fn small() -> PolicyConfig {
    PolicyConfig { actor: vec![16], critic: vec![32], ..PolicyConfig::default() }
}

fn begin(
    rules: Rules,
    config: &PpoConfig,
    policy: &PolicyConfig,
    start: Option<&(Policy, Snapshot)>,
) -> (Toy, OffPolicy) {
    let (mut env, cpu) = (Toy::numbered(rules, config.own_worlds(), config.worlds), Device::cpu(1).unwrap());
    let trainer =
        OffPolicy::new(start.map(|start| (&start.0, &start.1)), config, policy, &mut env, &cpu, 0).unwrap();
    (env, trainer)
}

fn train((env, trainer): &mut (Toy, OffPolicy), iterations: usize) -> impl Fn(&str) -> f64 + use<> {
    let last = (0..iterations).map(|_| trainer.iterate(env).unwrap()).reduce(|_, last| last).unwrap();
    move |name| last.statistics.iter().find(|entry| entry.0 == name).unwrap().1
}

/// The mean square error of a policy that is to copy what it is shown. Answering zero gives 1/12.
fn error((policy, weights): &(Policy, Snapshot)) -> f64 {
    let mut env = Toy::new(COPY, 20);
    let mut actor = Actor::new(policy, weights, &env, &Device::cpu(1).unwrap()).unwrap();
    -evaluate(&mut env, 20, |_, step, actions| actor.act(step, actions)).unwrap().means()[StepLayout::RETURN]
        / 20.0
}

/// A flow that was shown actions that are too high by a quarter.
fn biased() -> (Policy, Snapshot) {
    let policy = with_head(json!({ "kind": "flow", "predicts": "action" }));
    cloned(
        COPY,
        &policy,
        Course { steps: 300, ..COURSE },
        &mut lessons(COPY, &policy, |shown, _| shown + 0.25),
    )
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn on_cuda_sac_learns_as_on_the_cpu() {
    let (cpu, config) = (Device::cpu(1).unwrap(), config(json!({})));
    let [expected, found] = [cpu.clone(), Device::cuda_on_host().unwrap()].map(|device| {
        let mut env = Toy::new(COPY, config.worlds).on(&device);
        let mut trainer = OffPolicy::new(None, &config, &small(), &mut env, &cpu, 0).unwrap();
        trainer.iterate(&mut env).unwrap();
        trainer.iterate(&mut env).unwrap().statistics
    });
    for ((name, expected), (_, found)) in expected.into_iter().zip(found) {
        assert!((found - expected).abs() < 1e-3 * (1.0 + expected.abs()), "{name}: {found} for {expected}");
    }
}

#[test]
fn both_methods_learn_on_both_engines_and_sac_reaches_its_entropy() {
    for engine in [Engine::Native].into_iter().chain(cfg!(feature = "torch").then_some(Engine::Torch)) {
        for own in [json!({ "method": "td3" }), json!({ "target_entropy": -0.5, "temperature": 0.06 })] {
            let mut pair =
                begin(COPY, &config(own.clone()), &PolicyConfig { engine: Some(engine), ..small() }, None);
            let last = train(&mut pair, 80);
            assert!(error(&pair.1.policy()) < 0.005, "{own} {engine:?}: {}", error(&pair.1.policy()));
            assert!(own["method"] == "td3" || (last("entropy") + 0.5).abs() < 0.15, "{}", last("entropy"));
        }
    }
}

/// Pitfall V3. With a reward of 1 and γ = ½, a task that goes on is worth 2, and one that ends at once is worth 1.
#[test]
fn a_time_limit_is_continued_from_the_final_state_and_a_termination_is_not() {
    let endless = Rules { time_limit: 2, reward: |_, _| 1.0, ..COPY };
    for (rules, lookahead, worth) in
        [(endless, 1, 2.0), (endless, 3, 2.0), (Rules { terminates: |_| true, ..endless }, 3, 1.0)]
    {
        let own = json!({ "method": "td3", "lookahead": lookahead, "tau": 0.1, "reward_scale": 0.5 });
        let value = train(&mut begin(rules, &config(own), &small(), None), 30)("value");
        assert!((value - worth).abs() < 0.02, "{value}, not {worth}");
    }
}

#[test]
fn a_sample_adds_up_the_rewards_of_one_episode_and_ends_in_its_final_observation() {
    let rules = Rules {
        time_limit: 3,
        observe: |moment| f64::from(10 * moment.episode + moment.step),
        reward: |moment, _| f64::from(moment.step + 1),
        terminates: |moment| moment.episode == 1 && moment.step == 2,
        ..COPY
    };
    let mut pair = begin(rules, &PpoConfig { worlds: 1, horizon: 5, ..config(json!({})) }, &small(), None);
    drop(train(&mut pair, 1));
    let sample = |row: usize| {
        let sample = pair.1.tapes.sample(0, (row as f64 + 0.5) / 7.0, 2, 0.5)?;
        Some([
            sample.taken[0].into(),
            sample.reward,
            sample.discount,
            f64::from(sample.later[0]) * sample.discount.ceil(),
        ])
    };
    let expected = [
        Some([0.0, 2.0, 0.25, 2.0]),
        Some([1.0, 3.5, 0.25, 3.0]),
        Some([2.0, 3.0, 0.5, 3.0]),
        None,
        Some([10.0, 2.0, 0.0, 0.0]),
        Some([11.0, 2.0, 0.0, 0.0]),
        None,
    ];
    assert_eq!([0, 1, 2, 3, 4, 5, 6].map(sample), expected);
}

/// The actor's loss is worked out here from what the critics give for its actions, and moved along its own gradient.
#[test]
fn the_actors_gradient_is_that_of_its_loss() {
    for (own, start) in [
        (json!({ "temperature": 0.3 }), None),
        (json!({ "method": "td3" }), None),
        (json!({ "temperature": 0.01, "residual": 0.3 }), Some(biased())),
    ] {
        let mut pair = begin(COPY, &config(own.clone()), &small(), start.as_ref());
        drop(train(&mut pair, 3));
        let trainer = &mut pair.1;
        trainer.draw(Stream::of_seed(1));
        let OffPolicy { learning, rules, table, actor, critics, temperature, .. } = trainer;
        table.write(rules.dials.temperature, &[*temperature]).unwrap();
        learning.judge((rules, table), actor.target.as_mut(), critics, &Ranks::default()).unwrap();
        let first = actor.network.parameters().to_vec();
        let mut at = |direction: &[f32], distance: f32| {
            let moved = first.iter().zip(direction).map(|(value, slope)| value + distance * slope).collect();
            actor.network.set_parameters(crate::Flat::Host(moved));
            let [entropy, _] = learning.improve((rules, table), actor, critics, &Ranks::default()).unwrap();
            let [one, other] = learning.values(rules);
            let worth = one
                .iter()
                .zip(other)
                .map(|(one, other)| if own["method"] == "td3" { *one } else { one.min(other) });
            (-*temperature * entropy - worth.sum::<f64>() / 64.0, actor.adam.gradient.take().unwrap())
        };
        let gradient = at(&first, 0.0).1;
        let (length, direction) = (gradient.length().unwrap(), gradient.to_vec());
        let [above, below] = [2e-3, -2e-3].map(|distance| at(&direction, (distance / length) as f32).0);
        assert!(
            length > 1e-3 && ((above - below) / 4e-3 / length - 1.0).abs() < 0.03,
            "{own}: {length}, {}",
            (above - below) / 4e-3
        );
    }
}

/// A squashed normal's entropy, by integrating its density over the action, against the draws' mean.
#[test]
fn a_new_actors_entropy_is_that_of_a_squashed_normal() {
    let mut config = config(json!({ "updates": 2 }));
    (config.minibatch, config.learning_rate) = (20_000, 1e-12);
    let found =
        train(&mut begin(COPY, &config, &PolicyConfig { initial_std: 0.8, ..small() }, None), 1)("entropy");
    let density = |action: f64| {
        (-0.5 * (action.atanh() / 0.8).powi(2)).exp()
            / (0.8 * std::f64::consts::TAU.sqrt() * (1.0 - action * action))
    };
    let entropy: f64 = (-9999..10_000)
        .map(|at| density(f64::from(at) * 1e-4))
        .map(|density| -1e-4 * density * density.ln())
        .sum();
    assert!((found - entropy).abs() < 0.02, "{found}, not {entropy}");
}

#[test]
fn the_critics_see_their_own_group_and_the_actor_does_not() {
    let rules = Rules {
        tells: Some(shown),
        observe: |_| 0.0,
        reward: |moment, _| 4.0 * shown(moment),
        terminates: |_| true,
        ..COPY
    };
    let loss = |rules| {
        train(&mut begin(rules, &config(json!({ "method": "td3" })), &small(), None), 20)("value_loss")
    };
    assert!(loss(rules) < 0.02 && loss(Rules { tells: None, ..rules }) > 1.0);
}

#[test]
fn a_warm_start_first_acts_as_the_cloned_policy_and_a_residual_mends_a_frozen_one() {
    let start = biased();
    assert!(error(&start) > 0.05);
    let mut warm = begin(
        COPY,
        &config(json!({ "method": "td3", "warmup": 3200, "noise": 0.3 })),
        &small(),
        Some(&start),
    );
    drop(train(&mut warm, 40));
    assert!((error(&warm.1.policy()) - error(&start)).abs() < 0.015, "{}", error(&warm.1.policy()));
    drop(train(&mut warm, 60));
    assert!(error(&warm.1.policy()) < 0.005, "{}", error(&warm.1.policy()));

    for (scale, bounds) in [(0.5, 0.0..0.005), (0.1, 0.015..0.035)] {
        let mut pair = begin(
            COPY,
            &config(json!({ "method": "td3", "residual": scale, "noise": 0.4 })),
            &small(),
            Some(&start),
        );
        assert!((error(&pair.1.policy()) - error(&start)).abs() < 2e-3);
        // The wider one first overshoots to its limit.
        drop(train(&mut pair, 160));
        let trained = pair.1.policy();
        assert!(
            bounds.contains(&error(&trained)) && trained.1.part("hidden") == start.1.part("hidden"),
            "{}",
            error(&trained)
        );
    }
}

/// The worlds pay nothing, so all that is learned comes from the demonstrations' rewards.
#[test]
fn demonstrations_fill_their_share_and_teach_by_their_rewards_or_their_actions() {
    for (cloning, is_paid) in [(0.0, true), (1.0, false)] {
        let rules = Rules { observe: |_| 9.0, reward: |_, _| 0.0, terminates: |_| true, ..COPY };
        let mut pair = begin(
            rules,
            &config(json!({ "method": "td3" })),
            &PolicyConfig { normalize_observations: false, ..small() },
            None,
        );
        let mut all = Demonstrations::new(pair.0.contract(), 0.75, cloning);
        for frame in 0..1000 {
            let [seen, tried] =
                Stream::of_seed(0).uniform_pair(frame, 0).map(|draw| draw.value() as f32 - 0.5);
            let (action, reward) =
                if is_paid { (2.0 * tried, -(2.0 * tried - seen).powi(2)) } else { (seen, 0.0) };
            all.push(Transition {
                observations: &[seen],
                action: &[action],
                reward,
                is_terminal: true,
                is_last: true,
            });
        }
        pair.1.replay(all).unwrap();
        drop(train(&mut pair, 100));
        assert!(error(&pair.1.policy()) < 0.01, "{cloning}: {}", error(&pair.1.policy()));
        assert_eq!(pair.1.learning.shown(&pair.1.rules), 48.0);
    }
}

#[test]
fn a_run_resumes_exactly_and_is_the_same_on_any_ranks() {
    let start = biased();
    for (rules, own, start) in [
        (RAGGED, json!({ "capacity": 100, "lookahead": 2 }), None),
        (Rules { agents: 2, ..RAGGED }, json!({ "method": "td3" }), None),
        (RAGGED, json!({ "residual": 0.2 }), Some(&start)),
    ] {
        let run = |count: usize, saved: Option<&Snapshot>, iterations: usize| {
            let all = among(count, |ranks| {
                let mut pair = begin(rules, &PpoConfig { ranks, ..config(own.clone()) }, &small(), start);
                saved
                    .iter()
                    .for_each(|saved| pair.1.restore(&mut pair.0, &pair.1.cut((*saved).clone())).unwrap());
                drop(train(&mut pair, iterations));
                pair.1.join(pair.1.save(&pair.0).unwrap())
            });
            all.into_iter().flatten().next().unwrap()
        };
        let whole = run(1, None, 3);
        assert!(run(1, Some(&run(1, None, 2)), 1) == whole, "{own}");
        let shared = run(3, Some(&run(2, None, 2)), 1);
        assert!(gap(&whole, &shared) < 1e-3, "{own}: {}", gap(&whole, &shared));
    }
}
