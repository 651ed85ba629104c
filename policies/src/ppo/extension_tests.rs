//! Symmetry, curiosity and distillation.

use rollcage_contract::{ObservationGroup, ObservationTerm};

use super::curiosity::CuriosityConfig;
use super::symmetry::SymmetryConfig;
use super::tests::{recorded, small, start, statistic};
use super::*;
use crate::toy::{COPY, Rules, Toy, shown};
use crate::{Actor, PolicyConfig};

/// The policy's mean action for each of some shown values.
fn answers(trainer: &Ppo, rules: Rules, values: &[f64]) -> Vec<f64> {
    let ((policy, weights), env) = (trainer.policy(), Toy::new(rules, values.len()));
    let (mut actions, mut step) = env.buffers().unwrap();
    step.values.write(env.layout().observations[0], values).unwrap();
    Actor::new(&policy, &weights, &env, env.device()).unwrap().act(&step, &mut actions).unwrap();
    actions.read(env.layout().action).unwrap()
}

/// Only positive numbers are ever shown, so all that is known of the others comes from the images.
const ONE_SIDED: Rules = Rules {
    observe: |moment| shown(moment).abs(),
    reward: |moment, action| -(action[0] - 0.56 + 0.2 * shown(moment).abs()).powi(2),
    ..COPY
};

#[test]
fn either_use_of_symmetry_teaches_the_side_that_is_never_seen() {
    let lopsidedness = |symmetry: Option<SymmetryConfig>| {
        let policy = PolicyConfig { normalize_observations: false, ..small().1 };
        let (mut env, mut trainer) =
            start(ONE_SIDED, &(PpoConfig { symmetry, gamma: 0.0, ..small().0 }, policy), 1);
        (0..60).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
        let found = answers(&trainer, ONE_SIDED, &[0.35, -0.35]);
        assert!((found[0] - 0.49).abs() < 0.1, "{symmetry:?}: {found:?}");
        (found[0] + found[1]).abs()
    };
    assert!(lopsidedness(None) > 0.5);
    assert!(lopsidedness(Some(SymmetryConfig { augment: true, loss: None })) < 0.05);
    assert!(lopsidedness(Some(SymmetryConfig { augment: false, loss: Some(1.0) })) < 0.1);
}

/// With one gradient step, the loss is that of the policy before it. The normaliser is far from symmetric.
#[test]
fn the_mirror_loss_is_of_raw_images_and_the_other_statistics_are_the_originals_alone() {
    let symmetry = Some(SymmetryConfig { augment: true, loss: Some(1e-9) });
    let (mut env, mut trainer) =
        start(ONE_SIDED, &(PpoConfig { symmetry, epochs: 1, minibatch: 640, ..small().0 }, small().1), 1);
    (0..20).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    let moment = |at: usize| crate::toy::Moment { column: at / 16, episode: 16, step: (at % 16) as i32 };
    let seen: Vec<f64> = (0..640).map(|at| shown(moment(at)).abs()).collect();
    let opposite: Vec<f64> = seen.iter().map(|value| -value).collect();
    let pairs = answers(&trainer, ONE_SIDED, &seen).into_iter().zip(answers(&trainer, ONE_SIDED, &opposite));
    let expected = pairs.map(|(own, image)| (own + image).powi(2)).sum::<f64>() / 640.0;
    let iteration = trainer.iterate(&mut env).unwrap();
    assert!((statistic(&iteration, "mirror_loss") / expected - 1.0).abs() < 1e-3, "{iteration:?} {expected}");
    assert_eq!(statistic(&iteration, "clip_fraction"), 0.0);
}

fn curious(curiosity: CuriosityConfig, rules: Rules) -> (Toy, Ppo) {
    let policy = PolicyConfig { normalize_observations: false, ..small().1 };
    start(rules, &(PpoConfig { curiosity: Some(curiosity), ..small().0 }, policy), 1)
}

#[test]
fn the_bonus_fades_where_the_worlds_have_been_and_is_paid_for_the_step_into_a_new_state() {
    // In its 81st episode, which begins an iteration, column 0 comes upon something new at step 3.
    let rules = Rules {
        observe: |moment| {
            if (moment.column, moment.episode, moment.step) == (0, 80, 3) { -3.0 } else { shown(moment) }
        },
        reward: |_, _| 1.0,
        terminates: |moment| moment.step == 8,
        ..COPY
    };
    let (mut env, mut trainer) = curious(CuriosityConfig { normalize: false, ..Default::default() }, rules);
    let iterations: Vec<Iteration> = (0..40).map(|_| trainer.iterate(&mut env).unwrap()).collect();
    let [first, last] = [0, 39].map(|at| statistic(&iterations[at], "curiosity"));
    assert!(
        last < 0.1 * first && (statistic(&iterations[0], "reward") - 1.0).abs() < 1e-5,
        "{first} and {last}"
    );
    trainer.collect(&mut env).unwrap();
    let bonuses: Vec<f64> = trainer
        .rollout
        .samples
        .read(trainer.records.rewards)
        .unwrap()
        .iter()
        .map(|reward| reward - 1.0)
        .collect();
    assert!(bonuses[2] > 20.0 * last && bonuses[3] < 5.0 * last && bonuses[7] == 0.0, "{:?}", &bonuses[..8]);
}

#[test]
fn the_bonus_follows_its_schedule_and_a_curious_trainer_resumes_exactly() {
    let config = CuriosityConfig {
        weight: 2.0,
        fade: Some([640, 1920]),
        final_weight: 1.0,
        learning_rate: 1e-12,
        normalize: false,
        ..Default::default()
    };
    let (mut env, mut trainer) = curious(config, Rules { observe: |_| 0.5, ..COPY });
    let bonuses: Vec<f64> =
        (0..5).map(|_| statistic(&trainer.iterate(&mut env).unwrap(), "curiosity")).collect();
    for (bonus, weight) in bonuses.iter().zip([2.0, 2.0, 1.5, 1.0, 1.0]) {
        assert!((bonus / bonuses[4] - weight).abs() < 1e-4, "{bonuses:?}");
    }

    let [(mut env, mut trainer), (mut later_env, mut later)] =
        [0, 1].map(|_| curious(CuriosityConfig::default(), COPY));
    (0..3).for_each(|_| drop(trainer.iterate(&mut env).unwrap()));
    later.restore(&mut later_env, &trainer.save(&env).unwrap()).unwrap();
    assert_eq!(
        trainer.iterate(&mut env).unwrap().statistics,
        later.iterate(&mut later_env).unwrap().statistics
    );
    assert_eq!(trainer.save(&env).unwrap(), later.save(&later_env).unwrap());
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn on_cuda_a_curious_trainer_that_overlaps_learns_as_on_the_cpu_and_resumes_exactly() {
    let (cpu, cuda, (config, policy)) = (Device::cpu(2).unwrap(), Device::cuda_on_host().unwrap(), small());
    let config = PpoConfig { curiosity: Some(CuriosityConfig::default()), overlap: Some(true), ..config };
    let [mut on_cpu, mut on_cuda] = [&cpu, &cuda].map(|device| {
        let mut env = Toy::new(COPY, config.worlds).on(device);
        (Ppo::new(&config, &policy, &mut env, &cpu, 0).unwrap(), env)
    });
    let iterate = |(trainer, env): &mut (Ppo, Toy)| trainer.iterate(env).unwrap().statistics;
    for _ in 0..2 {
        for ((name, expected), (_, found)) in iterate(&mut on_cpu).into_iter().zip(iterate(&mut on_cuda)) {
            assert!(
                (found - expected).abs() < 1e-3 * (1.0 + expected.abs()),
                "{name}: {found} for {expected}"
            );
        }
    }
    let (saved, next) = (on_cuda.0.save(&on_cuda.1).unwrap(), iterate(&mut on_cuda));
    on_cuda.0.restore(&mut on_cuda.1, &saved).unwrap();
    assert!(on_cuda.0.device.is_cuda() && iterate(&mut on_cuda) == next);
}

#[test]
fn a_student_drives_and_learns_the_teachers_action_from_its_own_observation() {
    let (mut env, mut teacher) = start(COPY, &small(), 1);
    (0..40).for_each(|_| drop(teacher.iterate(&mut env).unwrap()));
    let (policy, weights) = teacher.policy();

    // The student sees the number in disguise, and earns nothing.
    let rules = Rules {
        observe: |moment| 1.0 - 3.0 * shown(moment),
        tells: Some(shown),
        reward: |_, action| action[0],
        ..COPY
    };
    let config = DistillConfig {
        steps: 64_000,
        worlds: 40,
        horizon: 16,
        minibatch: 160,
        learning_rate: 1e-2,
        ..Default::default()
    };
    let (mut env, cpu) = (Toy::new(rules, 40), Device::cpu(1).unwrap());
    let mut student = Ppo::distilling(
        None,
        (&config, (&policy, &weights)),
        (&small().1, &crate::Ranks::default()),
        &mut env,
        &cpu,
        0,
    )
    .unwrap();
    student.collect(&mut env).unwrap();
    let records = &student.records;
    let (labels, driven) = (
        recorded(&student.rollout.samples, &records.actor, records.acted.action, 0, 16),
        student.rollout.samples.read(records.rewards).unwrap(),
    );
    let seen: Vec<f64> =
        (0..16).map(|step| shown(crate::toy::Moment { column: 0, episode: 0, step })).collect();
    assert!(
        labels
            .iter()
            .zip(answers(&teacher, COPY, &seen))
            .all(|(label, answer)| (label - answer).abs() < 1e-6)
    );
    assert!(labels.iter().zip(&driven).any(|(label, driven)| (label - driven).abs() > 0.3));

    let losses: Vec<f64> =
        (0..100).map(|_| statistic(&student.iterate(&mut env).unwrap(), "distill_loss")).collect();
    assert!(losses[99] < 1e-3 * losses[0], "{losses:?}");
    let disguised: Vec<f64> = seen.iter().map(|value| 1.0 - 3.0 * value).collect();
    assert!(
        labels
            .iter()
            .zip(answers(&student, rules, &disguised))
            .all(|(label, answer)| (label - answer).abs() < 0.02)
    );

    let mut other = env.contract().clone();
    other.observations[1] = ObservationGroup::new("critic", vec![ObservationTerm::new("else", "else", 1)]);
    assert!(DistillConfig::check_teacher(&policy, &other).unwrap_err().to_string().contains("not the one"));
}
