//! Ranks that share a job, and collecting ahead.

use rollcage_contract::settings::read;
use serde_json::{Value, json};

use super::expert_tests::{RULES, config, methods, weak};
use super::tests::{mean_return, small, start, statistic};
use super::*;
use crate::cloning::tests::{COURSE, lessons, with_head};
use crate::ranks::threads::among;
use crate::toy::{COPY, Rules, Toy, shown};
use crate::{Cloner, Course, PolicyConfig, Ranks};

/// Episodes of unlike lengths.
const RAGGED: Rules = Rules {
    time_limit: 7,
    terminates: |moment| (moment.column as i32 + moment.episode) % 5 + 3 == moment.step,
    ..COPY
};

struct Job<'a> {
    rules: Rules,
    config: PpoConfig,
    policy: PolicyConfig,
    start: Option<&'a (Policy, Snapshot)>,
}

impl Job<'_> {
    fn plain(rules: Rules, changes: Value, policy: PolicyConfig) -> Self {
        let mut all = json!({ "worlds": 80, "horizon": 7, "minibatch": 100, "gamma": 0.5 });
        changes.as_object().unwrap().iter().for_each(|(key, value)| all[key] = value.clone());
        Self { rules, config: read(&all).unwrap(), policy, start: None }
    }

    fn begin(&self, ranks: Ranks) -> (Toy, Ppo) {
        let (config, cpu) = (PpoConfig { ranks, ..self.config.clone() }, Device::cpu(1).unwrap());
        let mut env = Toy::numbered(self.rules, config.own_worlds(), config.worlds);
        let start = self.start.map(|start| (&start.0, &start.1));
        let mut trainer = Ppo::starting_from(start, &config, &self.policy, &mut env, &cpu, 0).unwrap();
        if config.anchor.is_some_and(|anchor| anchor.cloning.is_some()) {
            trainer.anchor_to(lessons(self.rules, &self.policy, |shown, _| shown), &cpu).unwrap();
        }
        (env, trainer)
    }

    /// The whole state and the last iteration, after `count` ranks have gone on from `saved`.
    fn run(&self, count: usize, saved: Option<&Snapshot>, iterations: usize) -> (Snapshot, Iteration) {
        let mut all = among(count, |ranks| {
            let (mut env, mut trainer) = self.begin(ranks);
            saved.iter().for_each(|saved| trainer.restore(&mut env, &trainer.cut((*saved).clone())).unwrap());
            let last =
                (1..=iterations).map(|done| trainer.iterate_before(&mut env, done < iterations).unwrap());
            let last = last.reduce(|_, last| last).unwrap();
            (trainer.join(trainer.save(&env).unwrap()), last, trainer.policy())
        });
        assert!(all.iter().all(|rank| rank.2 == all[0].2 && rank.1.statistics == all[0].1.statistics));
        let (state, last, _) = all.swap_remove(0);
        (state.unwrap(), last)
    }

    /// One rank throughout, beside two that hand over to three.
    #[track_caller]
    fn is_the_same_on_any_ranks(&self) {
        let (alone, half) = (self.run(1, None, 2), self.run(2, None, 1).0);
        let shared = self.run(3, Some(&half), 1);
        let what = format!("{:?} {:?}", self.config, self.policy.head);
        assert!(gap(&alone.0, &shared.0) < 2e-4, "{} for {what}", gap(&alone.0, &shared.0));
        assert!(gap(&alone.0.part("actor.network"), &half.part("actor.network")) > 1e-3, "{what}");
        assert_eq!(alone.1.episodes, shared.1.episodes);
        for (one, other) in alone.1.statistics.iter().zip(&shared.1.statistics) {
            assert!(
                one.0 == other.0 && (one.1 - other.1).abs() < 1e-4 * (1.0 + one.1.abs()),
                "{one:?} {other:?}"
            );
        }
    }
}

/// The largest difference, as a share of one more than the value.
pub(crate) fn gap(one: &Snapshot, other: &Snapshot) -> f64 {
    assert_eq!(one.iter().count(), other.iter().count());
    let of = |(name, tensor): (&str, &rollcage_kernels::Tensor)| match one.reals(name, &tensor.shape) {
        Ok(values) => (values.iter().zip(other.reals(name, &tensor.shape).unwrap()))
            .fold(0.0, |gap, (one, other)| f64::max(gap, (one - other).abs() / (1.0 + one.abs()))),
        Err(_) => f64::from(one.ints(name, &tensor.shape).ok() != other.ints(name, &tensor.shape).ok()),
    };
    one.iter().map(of).fold(0.0, f64::max)
}

#[test]
fn ranks_make_the_update_of_one_with_all_the_worlds_and_resume_on_any_number() {
    for changes in [
        json!({}),
        json!({ "worlds": 41 }),
        json!({ "overlap": true }),
        json!({ "symmetry": { "loss": 1 } }),
        json!({ "curiosity": { "network": [8] } }),
        json!({ "groups": { "size": 4, "outcome": "return" } }),
    ] {
        Job::plain(RAGGED, changes, small().1).is_the_same_on_any_ranks();
    }
    // With an odd activation the images cancel some gradients, and Adam makes whole steps of what rounding leaves.
    let rectified = PolicyConfig { activation: crate::Activation::Relu, ..small().1 };
    Job::plain(RAGGED, json!({ "symmetry": { "augment": true } }), rectified).is_the_same_on_any_ranks();
    Job::plain(Rules { agents: 3, ..RAGGED }, json!({}), small().1).is_the_same_on_any_ranks();
}

#[cfg(feature = "torch")]
#[test]
fn so_do_ranks_with_libtorch_and_a_memory() {
    let policy = read(&json!({ "actor": [8], "critic": [8], "memory": { "size": 4 } })).unwrap();
    Job::plain(RAGGED, json!({ "horizon": 8, "sequence": 4, "overlap": true }), policy)
        .is_the_same_on_any_ranks();
}

#[test]
fn so_do_ranks_that_tune_each_kind_of_expert() {
    for (head, mut changes) in methods() {
        let policy = with_head(head);
        let start = weak(RULES, &policy, 20);
        changes["anchor"] = json!({ "kl": 0.1, "cloning": 0.1 });
        for groups in [Value::Null, json!({ "size": 8, "outcome": "return" })] {
            changes["groups"] = groups;
            Job {
                rules: RULES,
                config: config(changes.clone()),
                policy: policy.clone(),
                start: Some(&start),
            }
            .is_the_same_on_any_ranks();
        }
    }
}

#[test]
fn so_do_ranks_that_clone() {
    let policy = with_head(json!({ "kind": "flow" }));
    let clone = |ranks: Ranks| {
        let (mut lessons, cpu) = (lessons(RULES, &policy, |shown, _| shown), Device::cpu(1).unwrap());
        let pupil = policy.pupil(Toy::new(RULES, 1).contract(), &lessons, 0).unwrap();
        let course = (Course { steps: 10, batch: 50, ..COURSE }, 1, &ranks);
        let mut cloner = Cloner::new(course, &policy, (&pupil.0, &pupil.1), &lessons, [&cpu; 2]).unwrap();
        (cloner.learn(&mut lessons, 10).unwrap(), cloner.policy().1)
    };
    let (alone, shared) = (clone(Ranks::default()), among(3, clone));
    assert!(shared.iter().all(|rank| *rank == shared[0]));
    assert!((alone.0 - shared[0].0).abs() < 1e-5 && gap(&alone.1, &shared[0].1) < 1e-4);
}

/// Pitfall C2. Each rank has a tile of worlds, of which two are active.
#[test]
fn two_ranks_that_see_0_2_and_4_6_both_hold_mean_3_variance_5_and_count_4_also_after_resuming() {
    let rules = Rules {
        observe: |moment| (moment.column / 16 * 4 + moment.column % 2 * 2) as f64,
        is_active: |moment| moment.column % 16 < 2,
        ..COPY
    };
    let job = Job::plain(rules, json!({ "worlds": 32, "horizon": 1, "minibatch": 32 }), small().1);
    let held = |trainer: &Ppo| {
        let saved = trainer.moments[0].save();
        [("mean", &[1][..]), ("variance", &[1]), ("count", &[])]
            .map(|(name, shape)| saved.reals(name, shape).unwrap()[0])
    };
    let found = among(2, |ranks| {
        let (mut env, mut trainer) = job.begin(ranks);
        trainer.iterate(&mut env).unwrap();
        let noise =
            trainer.rollout.samples.read(trainer.records.actor.at(0, trainer.records.acted.action)).unwrap();
        (held(&trainer), trainer.join(trainer.save(&env).unwrap()), noise[5], trainer.policy().1)
    });
    assert!(found.iter().all(|rank| rank.0 == [3.0, 5.0, 4.0]));
    // Both ranks' idle worlds show the same, so their actions differ by their noise alone.
    assert!(found[0].2 != found[1].2 && found[0].3 == found[1].3);
    let resumed = among(2, |ranks| {
        let (mut env, mut trainer) = job.begin(ranks);
        trainer.restore(&mut env, &trainer.cut(found[0].1.clone().unwrap())).unwrap();
        held(&trainer)
    });
    assert_eq!(resumed, [[3.0, 5.0, 4.0]; 2]);
}

/// Pitfall C3.
#[test]
fn a_rank_with_no_valid_samples_stays_in_step() {
    let idle = Rules { is_active: |moment| moment.column >= 32, ..RAGGED };
    // Only the last rank's groups have unlike outcomes, so it alone has samples, and takes several passes for them.
    let even = Rules {
        reward: |moment, action| if moment.column >= 48 { -(action[0] - shown(moment)).powi(2) } else { 0.0 },
        ..RAGGED
    };
    for (rules, changes) in [
        (idle, json!({ "worlds": 64 })),
        (even, json!({ "worlds": 64, "groups": { "size": 4, "outcome": "return" } })),
    ] {
        let job = Job::plain(rules, changes, small().1);
        let [first, alone, shared] =
            [(1, 1), (1, 3), (4, 3)].map(|(ranks, iterations)| job.run(ranks, None, iterations).0);
        assert!(
            gap(&alone, &shared) < 2e-4
                && gap(&first.part("actor.network"), &alone.part("actor.network")) > 1e-3
        );
    }
}

#[test]
fn too_few_worlds_for_the_ranks_are_refused() {
    let faults =
        among(3, |ranks| PpoConfig { ranks, worlds: 32, ..small().0 }.check(&small().1, 1).unwrap_err());
    assert!(faults[0].to_string().contains("too few for 3 ranks"), "{}", faults[0]);
}

#[test]
fn collecting_ahead_uses_the_weights_before_the_last_update_and_pausing_it_changes_nothing() {
    let settings = (PpoConfig { overlap: Some(true), epochs: 1, minibatch: 640, ..small().0 }, small().1);
    let train = |threads: usize, is_more: fn(u64) -> bool| {
        let (mut env, mut trainer) = start(RAGGED, &settings, threads);
        let mut iterate = |done| trainer.iterate_before(&mut env, is_more(done)).unwrap();
        let logged: Vec<_> = (1..=6)
            .map(&mut iterate)
            .map(|at| ["staleness", "kl"].map(|name| statistic(&at, name)))
            .collect();
        (logged, trainer.save(&env).unwrap())
    };
    let ahead = train(2, |done| done < 6);
    assert!(ahead == train(1, |_| false) && ahead == train(2, |done| done % 3 > 0));
    // With one gradient step, the divergence is only that of the weights that collected.
    assert!(ahead.0[0][0] == 0.0 && ahead.0[0][1] < 1e-9);
    assert!(ahead.0[1..].iter().all(|[staleness, kl]| *staleness == 1.0 && *kl > 1e-7), "{:?}", ahead.0);

    let (mut env, mut trainer) = start(RAGGED, &settings, 1);
    (0..2).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    let before = trainer.policy().1;
    trainer.iterate_before(&mut env, true).unwrap();
    assert!(!trainer.is_settled() && trainer.ahead.as_ref().unwrap().actor.weights() == before);
}

#[test]
fn a_policy_learns_from_samples_that_are_one_update_old() {
    let (mut env, mut trainer) = start(COPY, &(PpoConfig { overlap: Some(true), ..small().0 }, small().1), 2);
    let first = mean_return(COPY, &trainer);
    (0..80).for_each(|_| drop(trainer.iterate_before(&mut env, true).unwrap()));
    assert!(mean_return(COPY, &trainer) > 0.1 * first, "{} from {first}", mean_return(COPY, &trainer));
}
