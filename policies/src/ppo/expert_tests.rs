use rollcage_contract::{StepLayout, settings};
use serde_json::{Value, json};

use super::tests::{recorded, statistic};
use super::*;
use crate::cloning::tests::{COURSE, cloned, lessons, with_head};
use crate::toy::{COPY, Rules, Toy};
use crate::{Actor, Course, PolicyConfig, evaluate};

pub(super) const RULES: Rules = Rules { time_limit: 2, chunk: 2, wins: |total| total > -0.12, ..COPY };

pub(super) fn config(changes: Value) -> PpoConfig {
    let mut all = json!({
        "worlds": 256, "horizon": 2, "minibatch": 256, "gamma": 0.0, "learning_rate": 1e-3, "schedule": "constant",
    });
    changes.as_object().unwrap().iter().for_each(|(key, value)| all[key] = value.clone());
    settings::read(&all).unwrap()
}

/// Each way of fine-tuning: the head, and the settings.
pub(super) fn methods() -> Vec<(Value, Value)> {
    let reinflow = json!({ "flow": { "method": "reinflow" }, "clip": 0.01 });
    vec![
        (json!({ "kind": "flow" }), json!({ "dual_clip": 3 })),
        (json!({ "kind": "flow" }), json!({ "flow": { "method": "noise" }, "ratio": "step" })),
        (json!({ "kind": "flow" }), reinflow.clone()),
        (json!({ "kind": "shortcut", "steps": 1 }), reinflow),
        (json!({ "kind": "tokens", "bins": 17 }), json!({ "temperature": 1.6 })),
        (json!({ "kind": "gaussian" }), json!({})),
    ]
}

/// A policy that was shown actions that are off by a quarter, or thereabouts.
pub(super) fn weak(rules: Rules, policy: &PolicyConfig, steps: u64) -> (Policy, Snapshot) {
    let act = |shown: f64, frame: usize| shown + 0.25 + 0.04 * (frame % 7) as f64 - 0.12;
    cloned(rules, policy, Course { steps, ..COURSE }, &mut lessons(rules, policy, act))
}

fn begin(rules: Rules, config: &PpoConfig, policy: &PolicyConfig, start: &(Policy, Snapshot)) -> (Toy, Ppo) {
    let (mut env, cpu) = (Toy::new(rules, config.worlds), Device::cpu(1).unwrap());
    let trainer = Ppo::starting_from(Some((&start.0, &start.1)), config, policy, &mut env, &cpu, 0).unwrap();
    (env, trainer)
}

fn success((policy, weights): &(Policy, Snapshot)) -> f64 {
    let mut env = Toy::new(RULES, 200);
    let mut actor = Actor::new(policy, weights, &env, &Device::cpu(1).unwrap()).unwrap();
    evaluate(&mut env, 200, |_, step, actions| actor.act(step, actions)).unwrap().means()[StepLayout::SUCCESS]
}

#[test]
fn each_method_lifts_a_cloned_policy_with_a_critic_and_with_groups() {
    for (head, mut changes) in methods() {
        let policy = with_head(head);
        let start = weak(RULES, &policy, 300);
        for groups in [Value::Null, json!({ "size": 8 })] {
            (changes["groups"], changes["clip_high"]) =
                (groups, changes["clip"].as_f64().unwrap_or(0.28).into());
            let (mut env, mut trainer) = begin(RULES, &config(changes.clone()), &policy, &start);
            (0..60).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
            let (before, after) = (success(&start), success(&trainer.policy()));
            assert!(before < 0.3 && after > 0.85, "{:?} {changes}: {before} to {after}", policy.head);
        }
    }
}

/// Pitfall F2. With one gradient step an iteration, the statistics are those of the first minibatch.
#[test]
fn a_kept_draw_has_a_ratio_of_one() {
    let longer = methods().into_iter().take(3).flat_map(|(_, changes)| {
        [1, 10].map(|steps| (json!({ "kind": "flow", "steps": steps }), changes.clone()))
    });
    for (head, mut changes) in methods().into_iter().chain(longer) {
        (changes["epochs"], changes["minibatch"], changes["clip"]) = (1.into(), 512.into(), 1e-4.into());
        let policy = with_head(head);
        let (mut env, mut trainer) = begin(RULES, &config(changes), &policy, &weak(RULES, &policy, 20));
        for _ in 0..2 {
            let iteration = trainer.iterate(&mut env).unwrap();
            assert!(iteration.statistics.iter().all(|statistic| statistic.1.is_finite()), "{iteration:?}");
            assert!(
                statistic(&iteration, "kl") < 1e-10 && statistic(&iteration, "clip_fraction") == 0.0,
                "{iteration:?}"
            );
        }
    }
}

/// `state` moved by `distance` along a gradient.
fn moved(state: &Snapshot, gradients: &Snapshot, distance: f64) -> Snapshot {
    let mut state = state.clone();
    for (name, tensor) in gradients.iter() {
        let [old, slopes] = [&state, gradients].map(|part| part.reals(name, &tensor.shape).unwrap());
        let new = old.iter().zip(slopes).map(|(old, slope)| (old + distance * slope) as f32);
        state.insert(name, &tensor.shape, Values::F32(new.collect()));
    }
    state
}

/// Compares the gradient of each of these parts with the change in the reported loss along it.
fn check_gradient(rules: Rules, head: Value, mut changes: Value, parts: &[&str]) {
    let (policy, has_noise) = (with_head(head), changes["flow"].is_object());
    // A learned deviation counts as a constant in the anchor.
    let anchor = if has_noise || policy.head.as_ref().unwrap().kind == crate::expert::Kind::Gaussian {
        0.0
    } else {
        0.7
    };
    (changes["minibatch"], changes["entropy"]) = (512.into(), 0.3.into());
    // No sample's ratio may reach the clip within the difference.
    changes["clip"] = 0.05.into();
    let reach = if policy.head.as_ref().unwrap().predicts.is_some() { 2.5e-4 } else { 1e-3 };
    changes["anchor"] = if anchor > 0.0 { json!({ "kl": anchor }) } else { Value::Null };
    let (mut env, mut trainer) = begin(rules, &config(changes), &policy, &weak(rules, &policy, 20));
    (0..3).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    let totals = trainer.collect(&mut env).unwrap();
    trainer.arrange_tiles(&totals).unwrap();
    trainer.rollout.table.write(trainer.records.cursor, &[0]).unwrap();

    let state = trainer.actor.save();
    let mut at = |state: &Snapshot| {
        trainer.actor.restore(state).unwrap();
        trainer.actor.differentiate(&trainer.rollout.samples, &trainer.rollout.table).unwrap();
        let found = trainer.actor.share(&trainer.config.ranks, stream(0, "", 0)).unwrap();
        let of = |name: &str| found.iter().find(|entry| entry.0 == name).map_or(0.0, |entry| entry.1);
        let Acting::Expert(tuner) = &mut trainer.actor else { unreachable!() };
        (of("policy_loss") - 0.3 * of("entropy") + anchor * of("anchor_kl"), tuner.networks.take_gradients())
    };
    let all = at(&state).1;
    for part in parts.iter().chain(has_noise.then_some(&"noise")) {
        let mut gradients = Snapshot::default();
        gradients.nest(part, all.part(part));
        let squares =
            gradients.iter().flat_map(|(name, tensor)| gradients.reals(name, &tensor.shape).unwrap());
        let length = squares.map(|slope| slope * slope).sum::<f64>().sqrt();
        let [above, below] =
            [reach, -reach].map(|distance| at(&moved(&state, &gradients, distance / length)).0);
        let slope = (above - below) / (2.0 * reach);
        assert!(
            length > 1e-4 && (slope / length - 1.0).abs() < 0.03,
            "{:?} {part}: {slope}, not {length}",
            policy.head
        );
    }
}

#[test]
fn each_methods_gradient_is_that_of_its_loss() {
    methods().into_iter().for_each(|(head, changes)| check_gradient(RULES, head, changes, &["network"]));
    for (mut head, changes) in methods().into_iter().filter(|method| method.0["kind"] == "flow") {
        head["predicts"] = "action".into();
        check_gradient(RULES, head, changes, &["network"]);
    }
}

#[cfg(feature = "torch")]
#[test]
fn the_gradient_reaches_the_encoder_through_every_pass_unless_it_is_frozen() {
    let rules = Rules { time_limit: 2, ..crate::cloning::tests::PAINTED };
    for (head, changes) in methods().into_iter().take(2) {
        check_gradient(rules, head, changes, &["network.vision", "network.hidden"]);
    }
    let policy = with_head(json!({ "kind": "flow" }));
    let start = weak(rules, &policy, 5);
    let frozen = config(
        json!({ "freeze_encoder": true, "epochs": 1, "minibatch": 512, "groups": { "outcome": "return" } }),
    );
    let (mut env, mut trainer) = begin(rules, &frozen, &policy, &start);
    assert!(statistic(&trainer.iterate(&mut env).unwrap(), "kl") < 1e-10 && trainer.records.films.is_empty());
    let weights = trainer.policy().1;
    assert!(
        weights.part("vision") == start.1.part("vision") && weights.part("hidden") != start.1.part("hidden")
    );
}

/// The cloning loss, and an iteration's statistics, with everything on `device`.
#[cfg(feature = "torch")]
fn pooled_stages_on(device: &Device) -> (f64, Iteration) {
    let (rules, cpu) = (Rules { time_limit: 2, ..crate::cloning::tests::PAINTED }, Device::cpu(1).unwrap());
    let mut policy = with_head(json!({ "kind": "flow", "predicts": "action" }));
    policy.vision = settings::read(&json!({ "pool": 1 })).unwrap();
    let (mut lessons, mut env) = (lessons(rules, &policy, |shown, _| shown), Toy::new(rules, 256).on(device));
    let pupil = policy.pupil(env.contract(), &lessons, 0).unwrap();
    let mut cloner = crate::Cloner::new(
        (COURSE, 1, &crate::Ranks::default()),
        &policy,
        (&pupil.0, &pupil.1),
        &lessons,
        [device, &cpu],
    )
    .unwrap();
    let (loss, start) = (cloner.learn(&mut lessons, 3).unwrap(), cloner.policy());
    let config = config(json!({ "epochs": 1, "minibatch": 512, "flow": { "method": "noise" } }));
    let mut trainer =
        Ppo::starting_from(Some((&start.0, &start.1)), &config, &policy, &mut env, &cpu, 0).unwrap();
    assert!(trainer.rollout.samples.device().shares_memory(device));
    (loss, trainer.iterate(&mut env).unwrap())
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn an_expert_is_cloned_and_tuned_by_the_cuda_source_as_on_the_cpu() {
    let [cpu, cuda] =
        [Device::cpu(1), Device::cuda_on_host()].map(|device| pooled_stages_on(&device.unwrap()));
    assert!((cpu.0 / cuda.0 - 1.0).abs() < 1e-4, "{} for {}", cuda.0, cpu.0);
    for name in ["reward", "value_loss", "entropy", "kl"] {
        assert!(
            (statistic(&cpu.1, name) - statistic(&cuda.1, name)).abs() < 1e-4,
            "{name}: {cpu:?} {cuda:?}"
        );
    }
}

/// Pitfall F3.
#[test]
fn a_group_shares_its_start_and_not_its_noise_and_a_group_of_one_is_refused() {
    let (policy, changes) = (with_head(json!({ "kind": "flow" })), json!({ "groups": { "size": 4 } }));
    let (mut env, mut trainer) = begin(RULES, &config(changes), &policy, &weak(RULES, &policy, 1));
    trainer.iterate(&mut env).unwrap();
    let Records { actor, acted, .. } = &*trainer.records;
    let [seen, drawn] = [actor.observation, acted.outputs]
        .map(|part| [0, 3, 4].map(|column| recorded(&trainer.rollout.samples, actor, part, column, 1)[0]));
    assert!(seen[0] == seen[1] && seen[1] != seen[2] && drawn[0] != drawn[1], "{seen:?} {drawn:?}");
    let fault = config(json!({ "groups": { "size": 1 } })).check(&policy, 1).unwrap_err();
    assert_eq!(fault.key, "train.groups.size");
}

#[test]
fn groups_that_always_fail_change_nothing_and_steps_after_the_end_do_not_count() {
    let rules = Rules { time_limit: 4, terminates: |moment| moment.step == 1, reward: |_, _| 1.0, ..RULES };
    let policy = with_head(json!({ "kind": "tokens" }));
    let start = weak(rules, &policy, 1);
    let (mut env, mut trainer) =
        begin(rules, &config(json!({ "groups": {}, "horizon": 4 })), &policy, &start);
    let iteration = trainer.iterate(&mut env).unwrap();
    assert_eq!((iteration.episodes, statistic(&iteration, "groups_kept")), (256, 0.0));
    assert_eq!(trainer.policy().1, start.1);
}

#[test]
fn only_the_critic_learns_in_the_warm_up_and_bins_learn_the_mean_return() {
    let (rules, mut policy) = (
        Rules { reward: |moment, _| 3.0 * (COPY.observe)(moment), ..RULES },
        with_head(json!({ "kind": "flow" })),
    );
    policy.value_bins = settings::read(&json!({ "range": [-2, 2] })).unwrap();
    let (start, changes) = (
        weak(rules, &policy, 1),
        json!({ "critic_warmup": 100, "critic_learning_rate": 2e-2, "normalize_returns": false }),
    );
    let (mut env, mut trainer) = begin(rules, &config(changes), &policy, &start);
    (0..100).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    assert_eq!(trainer.policy().1, start.1);
    let Records { critic, judged, .. } = &*trainer.records;
    for column in 0..20 {
        let [value, target] = [judged.value, judged.target]
            .map(|part| recorded(&trainer.rollout.samples, critic, part, column, 1)[0]);
        assert!((value - target).abs() < 0.1, "{value} for {target}");
    }
    trainer.iterate(&mut env).unwrap();
    assert_ne!(trainer.policy().1, start.1);
}

#[test]
fn either_anchor_holds_a_policy_near_its_start() {
    let policy = with_head(json!({ "kind": "flow" }));
    let start = weak(RULES, &policy, 300);
    for anchor in [json!({ "kl": 300 }), json!({ "cloning": 30 })] {
        let (mut env, mut trainer) = begin(RULES, &config(json!({ "anchor": anchor })), &policy, &start);
        if anchor["cloning"].is_number() {
            assert!(trainer.iterate(&mut env).unwrap_err().to_string().contains("no demonstrations"));
            (env, trainer) = begin(RULES, &config(json!({ "anchor": anchor })), &policy, &start);
            trainer
                .anchor_to(lessons(RULES, &policy, |shown, _| shown + 0.25), &Device::cpu(1).unwrap())
                .unwrap();
        }
        (0..60).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
        assert!(success(&trainer.policy()) < 0.4, "{anchor}");
    }
}

#[test]
fn restored_fine_tuning_goes_on_exactly() {
    let policy = with_head(json!({ "kind": "flow" }));
    let start = weak(RULES, &policy, 100);
    for groups in [Value::Null, json!({ "outcome": "return" })] {
        let config =
            config(json!({ "flow": { "method": "noise" }, "anchor": { "kl": 0.1 }, "groups": groups }));
        let [(mut env, mut trainer), (mut other_env, mut other)] =
            [0, 1].map(|_| begin(RULES, &config, &policy, &start));
        (0..2).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
        other.restore(&mut other_env, &trainer.save(&env).unwrap()).unwrap();
        trainer.iterate(&mut env).unwrap();
        other.iterate(&mut other_env).unwrap();
        assert_eq!(trainer.save(&env).unwrap(), other.save(&other_env).unwrap());
    }
}
