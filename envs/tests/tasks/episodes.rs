use std::collections::HashSet;

use rollcage_contract::{EnvError, Start, VecEnv};

use crate::support::{BUSY, Rig, assert_near};

/// Steps with actions that vary in time, and returns each step's observations, reward and ends.
fn fly(rig: &mut Rig, steps: usize) -> Vec<Vec<Vec<f64>>> {
    let step = |step: usize| {
        rig.hold(&[1.0, 2.0, 3.0, 4.0].map(|value: f64| 0.4 * (value * step as f64).sin()), 1);
        let parts = [
            rig.observation(),
            rig.read(|at| at.reward),
            rig.read(|at| at.terminated),
            rig.read(|at| at.truncated),
        ];
        let worlds = rig.task.worlds();
        let of = |world: usize| {
            parts
                .iter()
                .flat_map(|part| &part[world * part.len() / worlds..][..part.len() / worlds])
                .copied()
                .collect()
        };
        (0..worlds).map(of).collect()
    };
    (0..steps).map(step).collect()
}

fn world(flight: &[Vec<Vec<f64>>], world: usize) -> Vec<&Vec<f64>> {
    flight.iter().map(|step| &step[world]).collect()
}

/// Pitfall P2.
#[test]
fn a_diverged_world_ends_alone_and_is_healthy_afterwards() {
    let expected = fly(&mut Rig::new(64, &[BUSY]), 30);
    for poison in [f64::NAN, 1e12] {
        let mut rig = Rig::new(64, &[BUSY]);
        let start = rig.get("base.position")[21..24].to_vec();
        rig.put(7, "base.velocity", &[poison, 0.0, 0.0]);
        let flight = fly(&mut rig, 30);
        assert!(
            (0..64).filter(|other| *other != 7).all(|other| world(&flight, other) == world(&expected, other))
        );
        assert!(world(&flight, 7).into_iter().flatten().all(|value| value.is_finite()));
        assert!(flight[0][7].ends_with(&[0.0, 1.0, 0.0]));
        rig.task.check().unwrap();

        let [diverged] = &rig.task.diverged().unwrap()[..] else { panic!("one world diverged") };
        assert_eq!((diverged.world, diverged.count, diverged.episode, diverged.step), (7, 1, 0, 1));
        assert_eq!(diverged.quantities["base.position"], start);
    }
}

#[test]
fn a_divergence_is_counted_apart_from_the_tasks_own_ends() {
    let mut rig = Rig::new(2, &[BUSY]);
    rig.put(1, "base.velocity", &[1e12, 0.0, 0.0]);
    rig.hold(&[0.0], 1);
    assert_eq!(
        ["ends/diverged", "ends/fast", "success", "return"].map(|name| rig.figure(1, name)),
        [1.0, 0.0, 0.0, 0.0]
    );
    assert!(rig.read(|layout| layout.final_observations[0]).iter().all(|value| *value == 0.0));
}

/// Pitfall P14.
#[test]
fn a_world_flies_the_same_alone_and_anywhere_among_thousands() {
    let [alone, many] = [1, 4096].map(|worlds| {
        let mut rig = Rig::new(worlds, &[BUSY]);
        let starts: Vec<Start> = (0..worlds)
            .map(|world| if world % 4095 == 0 { Start::Numbered(3) } else { Start::Next })
            .collect();
        rig.task.reset(&starts, &mut rig.out).unwrap();
        fly(&mut rig, 15)
    });
    assert!(world(&alone, 0) == world(&many, 0) && world(&alone, 0) == world(&many, 4095));
    assert!(world(&alone, 0) != world(&many, 1));
}

/// Pitfall V2.
#[test]
fn nothing_of_a_crash_reaches_the_next_episode() {
    let mut crashed = Rig::new(1, &[BUSY]);
    crashed.hold(&[1.0, 1.0, -1.0, 1.0], 5);
    crashed.put(0, "base.velocity", &[10.0, 0.0, 0.0]);
    crashed.hold(&[1.0], 1);
    assert_eq!(crashed.figure(0, "ends/fast"), 1.0);

    let mut fresh = Rig::new(1, &[BUSY]);
    fresh.task.reset(&[Start::Next], &mut fresh.out).unwrap();
    assert_eq!(crashed.observation(), fresh.observation());
    assert!(crashed.get("norm(sensor.accelerometer)")[0] < 15.0);
    let episode_state = |rig: &Rig| {
        let state = rig.task.save().unwrap();
        state
            .iter()
            .filter(|(name, _)| !name.starts_with("watch."))
            .map(|(name, tensor)| format!("{name} {tensor:?}"))
            .collect::<Vec<_>>()
    };
    assert_eq!(episode_state(&crashed), episode_state(&fresh));
    assert!(fly(&mut crashed, 30) == fly(&mut fresh, 30));
}

/// Pitfalls V3 and V4.
#[test]
fn every_episode_reports_its_length_return_end_and_final_observation() {
    let task = "episode = { duration = 0.03, success = 'true_at_end' }\ndefine.true_at_end = 'time > 0'\nobservations.actor.position.expr = 'time / dt'";
    for (termination, ends) in [("", [0.0, 1.0]), ("terminations.late.expr = 'time > 0.025'", [1.0, 0.0])] {
        let mut rig = Rig::new(1, &[task, termination]);
        for _ in 0..4 {
            rig.hold(&[0.0], 2);
            assert_eq!([rig.read(|at| at.terminated), rig.read(|at| at.truncated)].concat(), [0.0; 2]);
            rig.hold(&[0.0], 1);
            assert_eq!([rig.read(|at| at.terminated), rig.read(|at| at.truncated)].concat(), ends);
            assert_eq!(
                ["length", "return", "rewards/alive", "success"].map(|name| rig.figure(0, name)),
                [3.0, 3.0, 3.0, ends[1]]
            );
            assert_near(
                &[rig.read(|at| at.final_observations[0]), rig.observation()].concat(),
                &[3.0, 0.0],
                1e-6,
            );
        }
    }
}

#[test]
fn success_needs_its_condition_and_loses_to_a_failure() {
    let goal = "terminations.there = { expr = 'time > 0.015', success = true }";
    for (layers, success) in [
        (["", ""], 0.0),
        (["episode.success = 'time > 9'", ""], 0.0),
        ([goal, ""], 1.0),
        ([goal, "terminations.down.expr = 'time > 0.015'"], 0.0),
    ] {
        let mut rig = Rig::new(
            1,
            &["episode.duration = 0.02\nrewards.alive.expr = '10 * succeeded'", layers[0], layers[1]],
        );
        rig.hold(&[0.0], 2);
        assert_eq!([rig.figure(0, "success"), rig.figure(0, "return")], [success, 10.0 * success]);
    }
}

/// Pitfall V5.
#[test]
fn every_reset_draws_a_new_goal_and_none_is_an_evaluations() {
    let mut rig = Rig::new(1, &[BUSY, "episode.duration = 0.02"]);
    let mut goals = HashSet::new();
    for number in 0..100 {
        rig.hold(&[0.0], 1);
        goals.insert(format!("{:?}", rig.get("goal.position")));
        rig.task.reset(&[Start::Numbered(number)], &mut rig.out).unwrap();
        goals.insert(format!("{:?}", rig.get("goal.position")));
    }
    assert_eq!(goals.len(), 200);
}

/// Pitfall V6.
#[test]
fn resetting_some_worlds_leaves_the_others_alone() {
    let [expected, flight] = [Start::Keep, Start::Next].map(|start| {
        let mut rig = Rig::new(4, &[BUSY]);
        fly(&mut rig, 7);
        rig.task.reset(&[Start::Keep, start, Start::Keep, start], &mut rig.out).unwrap();
        fly(&mut rig, 50)
    });
    assert_eq!(
        [0, 1, 2, 3].map(|number| world(&flight, number) == world(&expected, number)),
        [true, false, true, false]
    );
}

#[test]
fn a_restored_state_goes_on_exactly() {
    let mut rig = Rig::new(20, &[BUSY]);
    fly(&mut rig, 27);
    let mut other = Rig::new(20, &[BUSY]);
    other.task.restore(&rig.task.save().unwrap(), &mut other.out).unwrap();
    assert_eq!(other.observation(), rig.observation());
    assert!(fly(&mut other, 40) == fly(&mut rig, 40));
}

#[test]
fn a_copy_shares_its_sources_episode_and_then_has_its_own() {
    let [mut rig, mut untouched] = [0, 1].map(|_| Rig::new(40, &[BUSY]));
    let sources: Vec<usize> = (0..40).map(|world| if world % 2 == 0 { 33 } else { world }).collect();
    rig.task.copy_worlds(&sources, &mut rig.out).unwrap();
    let (flight, expected) = (fly(&mut rig, 25), fly(&mut untouched, 25));
    assert!(
        world(&flight[..19], 0) == world(&expected[..19], 33) && world(&flight, 33) == world(&expected, 33)
    );
    assert!(
        world(&flight[20..], 0) == world(&expected[20..], 0)
            && world(&flight[20..], 0) != world(&flight[20..], 2)
    );
}

/// Pitfall T1.
#[test]
fn a_value_that_is_not_finite_is_named_by_term_world_and_step() {
    for table in ["rewards", "metrics", "observations.actor"] {
        let mut rig = Rig::new(8, &[&format!("{table}.odd.expr = 'max(sqrt(1 - base.position.x), 0)'")]);
        rig.put(5, "base.velocity", &[30.0, 0.0, 0.0]);
        rig.hold(&rig.neutral(), 3);
        rig.task.check().unwrap();
        rig.hold(&rig.neutral(), 3);
        let error = rig.task.check().unwrap_err().to_string();
        assert_eq!(
            error,
            format!("the term `{table}.odd` was not finite in world 5, at step 4 of its episode 0")
        );
    }
    for metric in ["{ expr = '1e30 + time', reduce = 'rms' }", "{ expr = 'sin(1e9 * time)', reduce = 'max' }"]
    {
        let mut rig = Rig::new(1, &[&format!("metrics.big = {metric}")]);
        rig.hold(&[0.0], 1);
        assert!(rig.task.check().unwrap_err().to_string().contains("`metrics.big`"));
    }
    let mut rig = Rig::new(2, &[]);
    rig.hold(&[0.0, 0.0, 0.0, 0.0, 0.0, f64::NAN, 0.0, 0.0], 2);
    assert_eq!(
        rig.task.check().unwrap_err().to_string(),
        "the action was not finite in world 1, at step 1 of its episode 0"
    );
}

/// Pitfall T2.
#[test]
fn a_huge_action_is_bounded_before_it_is_fed_back() {
    let mut rig = Rig::new(
        1,
        &[
            "observations.actor.position.expr = 'action'\nrewards.alive.expr = '0'\nrewards.rate.term = 'action_rate'\nstart.rotor_speed = 0.5",
        ],
    );
    rig.hold(&[1e6, -1e6, 3e38, 3e38], 1);
    assert_eq!((rig.observation(), rig.read(|layout| layout.reward)), (vec![1.0, -1.0, 1.0, 1.0], vec![4.0]));
    rig.task.check().unwrap();
}

#[test]
fn wrong_arguments_are_refused() {
    let (mut rig, mut other) = (Rig::new(4, &[]), Rig::new(5, &[]));
    for outcome in [
        rig.task.step(&other.actions, &mut rig.out),
        rig.task.step(&rig.actions, &mut other.out),
        rig.task
            .step(&Rig::on(&rollcage_kernels::Device::reference(1).unwrap(), 4, &[]).actions, &mut rig.out),
        rig.task.reset(&[Start::Next], &mut rig.out),
        rig.task.copy_worlds(&[0, 1, 2, 4], &mut rig.out),
        rig.task.probe("time").unwrap().read(&other.task).map(drop),
    ] {
        assert!(matches!(outcome, Err(EnvError::Argument(_))));
    }
    assert!(
        rig.task
            .restore(&other.task.save().unwrap(), &mut rig.out)
            .unwrap_err()
            .to_string()
            .contains("shape")
    );
}
