//! PPO with the networks that need libtorch.

use rollcage_contract::StepLayout;
use rollcage_contract::settings::read;
use serde_json::{Value, json};

use super::tests::{mean_return, recorded, small, start, statistic};
use super::*;
use crate::toy::{COPY, IMAGE, Moment, Rules, Toy, shown};
use crate::{Actor, PolicyConfig, evaluate};

fn miss(action: &[f64], wanted: f64) -> f64 {
    -(action[0].clamp(-1.0, 1.0) - wanted).powi(2)
}

/// The number to copy is only in the image, as the place of a bright column.
const PIXELS: Rules = Rules {
    time_limit: 7,
    observe: |_| 0.0,
    paint: Some(|moment, byte| {
        let column = (byte / IMAGE[2] % IMAGE[1]) as f64 + 0.5;
        (255.0 * (1.0 - (column - (shown(moment) + 0.5) * IMAGE[1] as f64).abs() / 2.0)) as u8
    }),
    ..COPY
};

/// The number is shown on an episode's first step, and is asked for on the later ones.
const RECALL: Rules = Rules {
    time_limit: 5,
    observe: |moment| if moment.step == 0 { shown(moment) } else { 0.0 },
    reward: |moment, action| {
        if moment.step > 0 { miss(action, shown(Moment { step: 0, ..moment })) } else { 0.0 }
    },
    terminates: |moment| moment.step == 3 && (moment.column as i32 + moment.episode) % 3 == 0,
    ..COPY
};

/// Of many entities, each a mark and a number, the marked one's number is asked for.
const MARKED: Rules = Rules {
    time_limit: 7,
    observe: |_| 0.0,
    entities: 24,
    entity: |moment, entity| {
        let draw = |salt: usize| shown(Moment { column: moment.column + 1000 * salt, ..moment });
        if entity == ((draw(1) + 0.5) * 24.0) as usize {
            [1.0, shown(moment)]
        } else {
            [0.0, draw(2 + entity)]
        }
    },
    ..COPY
};

fn settings(policy: Value) -> (PpoConfig, PolicyConfig) {
    (small().0, PolicyConfig { actor: vec![16], critic: vec![16], ..read(&policy).unwrap() })
}

/// The trained policy's error, as a share of that of always answering zero.
fn error_after(rules: Rules, settings: &(PpoConfig, PolicyConfig), iterations: usize) -> f64 {
    let (mut env, mut trainer) = start(rules, settings, 1);
    (0..iterations).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    let idle = evaluate(&mut Toy::new(rules, 10), 10, |_, _, _| Ok(())).unwrap().means()[StepLayout::RETURN];
    mean_return(rules, &trainer) / idle
}

#[track_caller]
fn learns_what_a_perceptron_cannot(rules: Rules, able: &[Value], unable: Value, iterations: usize) {
    let error = |policy: &Value| {
        let error = error_after(rules, &settings(policy.clone()), iterations);
        println!("{policy}: {error:.3}");
        error
    };
    assert!(error(&unable) > 0.7);
    able.iter().for_each(|policy| assert!(error(policy) < 0.15));
}

#[test]
fn a_convolutional_policy_learns_from_pixels() {
    let able = [json!({}), json!({"precision": "bf16"})];
    learns_what_a_perceptron_cannot(PIXELS, &able, json!({"vision": {"actor": []}}), 30);
}

#[test]
fn a_recurrent_policy_remembers() {
    let able = ["gru", "lstm"].map(|cell| json!({"memory": {"cell": cell, "size": 16}}));
    learns_what_a_perceptron_cannot(RECALL, &able, json!({}), 40);
}

#[test]
fn attention_picks_the_marked_entity_from_a_set() {
    let able = json!({"attention": {"sets": {"entities": 2}, "width": 16, "critic": false}});
    learns_what_a_perceptron_cannot(MARKED, &[able], json!({}), 30);
}

/// Pixels, a set and a memory, in episodes that end in the middle of rollouts in both ways.
const MIXED: Rules = Rules { paint: PIXELS.paint, entities: 3, entity: MARKED.entity, ..RECALL };

fn mixed(precision: &str) -> (PpoConfig, PolicyConfig) {
    let attention = json!({"sets": {"entities": 2}, "width": 8});
    settings(
        json!({"vision": {"features": 8}, "attention": attention, "memory": {"size": 8}, "precision": precision}),
    )
}

/// Pitfall T7. With one gradient step an iteration, the statistics are those of the first minibatch.
#[test]
fn the_ratio_starts_at_one_with_images_and_recurrent_resets() {
    for (sequence, precision) in [(None, "f32"), (Some(4), "f32"), (Some(1), "f32"), (Some(4), "bf16")] {
        let (config, policy) = mixed(precision);
        // Batches of other sizes may add in another order, and then bfloat16 can round the other way.
        let clip = if precision == "f32" { 1e-5 } else { 1e-2 };
        let config = PpoConfig { epochs: 1, minibatch: 640, clip, sequence, ..config };
        let (mut env, mut trainer) = start(MIXED, &(config, policy), 2);
        for _ in 0..6 {
            assert_eq!(statistic(&trainer.iterate(&mut env).unwrap(), "clip_fraction"), 0.0);
        }
    }
}

/// Pitfall T3.
#[test]
fn a_restored_trainer_goes_on_exactly_on_any_number_of_threads() {
    for (rules, settings) in [(PIXELS, settings(json!({}))), (MIXED, mixed("f32")), (MIXED, mixed("bf16"))] {
        let (mut env, mut trainer) = start(rules, &settings, 1);
        (0..2).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
        let (mut other_env, mut other) = start(rules, &settings, 3);
        other.restore(&mut other_env, &trainer.save(&env).unwrap()).unwrap();
        for _ in 0..2 {
            trainer.iterate(&mut env).unwrap();
            other.iterate(&mut other_env).unwrap();
        }
        assert!(trainer.save(&env).unwrap() == other.save(&other_env).unwrap());
    }
}

/// Pitfall V3. The same worlds with a longer time limit show what the critic makes of the final state.
#[test]
fn a_time_limit_is_bootstrapped_from_the_final_image_and_the_critics_memory() {
    let (config, policy) = mixed("f32");
    let settings = (PpoConfig { horizon: 4, lambda: 0.0, ..config }, policy);
    let [cut, long] = [2, 9].map(|time_limit| {
        let (mut env, mut trainer) =
            start(Rules { time_limit, terminates: |_| false, ..MIXED }, &settings, 1);
        trainer.collect(&mut env).unwrap();
        let Records { critic, judged, .. } = &*trainer.records;
        (0..40)
            .map(|column| recorded(&trainer.rollout.samples, critic, judged.target, column, 3))
            .collect::<Vec<_>>()
    });
    assert!(cut.iter().zip(&long).all(|(cut, long)| cut[..2] == long[..2] && cut[2] != long[2]));
}

/// Pitfall V2, and V7 for a policy that has a state.
#[test]
fn a_recurrent_actor_begins_each_episode_as_a_new_one_does() {
    let rules = Rules {
        observe: |moment| f64::from(moment.step + moment.episode % 2),
        reward: |_, action| action[0],
        terminates: |moment| moment.episode % 2 == 1 && moment.step == 3,
        ..RECALL
    };
    let (mut env, mut trainer) = start(rules, &settings(json!({"memory": {"size": 8}})), 1);
    trainer.iterate(&mut env).unwrap();
    let (policy, weights) = trainer.policy();
    let [alone, waves, together] = [1, 3, 8].map(|worlds| {
        let mut env = Toy::new(rules, worlds);
        let mut actor = Actor::new(&policy, &weights, &env, &trainer.device).unwrap();
        evaluate(&mut env, 8, |_, step, actions| actor.act(step, actions)).unwrap().episodes
    });
    assert!(
        alone == together && waves == together && together[0] == together[2] && together[0] != together[1]
    );
}

#[test]
fn a_set_is_normalised_alike_for_all_its_entities() {
    let (mut env, mut trainer) = start(MIXED, &mixed("f32"), 1);
    (0..2).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    let normalizer = trainer.policy().0.contract.observations[0].normalizer.clone().unwrap();
    assert!(
        normalizer.mean[1..5] == normalizer.mean[3..]
            && normalizer.deviation[1..5] == normalizer.deviation[3..]
    );
    // One of 24 entities is marked.
    let marked = normalizer.mean[1];
    assert!(
        (marked - 1.0 / 24.0).abs() < 0.02
            && (normalizer.deviation[1] - 0.01 - (marked * (1.0 - marked)).sqrt()).abs() < 1e-5
    );
}

/// The weights after an iteration with the worlds on `device`, the return of their policy there, and
/// whether the trainer kept its buffers there too.
fn trained_on(device: Device) -> (Snapshot, f64, bool) {
    let (cpu, (config, policy), mut env) =
        (Device::cpu(1).unwrap(), mixed("f32"), Toy::new(MIXED, 40).on(&device));
    let mut trainer =
        Ppo::new(&PpoConfig { schedule: config::Schedule::Constant, ..config }, &policy, &mut env, &cpu, 0)
            .unwrap();
    trainer.iterate(&mut env).unwrap();
    let (policy, weights) = trainer.policy();
    let mut actor = Actor::new(&policy, &weights, &env, &cpu).unwrap();
    let evaluation = evaluate(&mut env, 40, |_, step, actions| actor.act(step, actions)).unwrap();
    (weights, evaluation.means()[StepLayout::RETURN], trainer.rollout.samples.device().shares_memory(&device))
}

#[test]
fn images_reach_the_networks_whole_from_worlds_in_double_precision() {
    let [single, double] = [Device::cpu(1), Device::reference(1)].map(|device| trained_on(device.unwrap()));
    assert!(single.0 == double.0 && (single.1 - double.1).abs() < 1e-6 && !double.2);
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn on_cuda_the_rollout_stays_in_the_worlds_memory() {
    let [cpu, cuda] = [Device::cpu(1), Device::cuda_on_host()].map(|device| trained_on(device.unwrap()));
    // The two round differently, and Adam's first steps magnify that.
    assert!(cuda.2 && (cpu.1 - cuda.1).abs() < 1e-3, "{} for {}", cuda.1, cpu.1);
}
