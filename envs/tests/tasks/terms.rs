use std::f64::consts::{FRAC_PI_2, TAU};

use rollcage_contract::VecEnv;

use crate::support::{Rig, assert_near};

#[test]
fn an_observation_is_filtered_scaled_clipped_and_stacked_oldest_first() {
    let terms = r#"
        episode.duration = 0.04
        [observations.actor]
        position = { expr = "[1, -1] * (1 + time / dt)", scale = 10, clip = 35, history = 3 }
        smooth = { expr = "time > 0", filter = 0.02 }
    "#;
    let mut rig = Rig::exact(&[terms]);
    let first = [10.0, -10.0, 10.0, -10.0, 10.0, -10.0, 0.0];
    assert_near(&rig.observation(), &first, 1e-12);
    rig.hold(&[0.0], 2);
    assert_near(&rig.observation(), &[10.0, -10.0, 20.0, -20.0, 30.0, -30.0, 1.0 - (-1.0_f64).exp()], 1e-12);
    rig.hold(&[0.0], 2);
    assert_near(
        &rig.read(|at| at.final_observations[0]),
        &[30.0, -30.0, 35.0, -35.0, 35.0, -35.0, 1.0 - (-2.0_f64).exp()],
        1e-12,
    );
    assert_near(&rig.observation(), &first, 1e-12);
}

#[test]
fn the_contract_tells_units_frames_and_privileged_sources() {
    let rig =
        Rig::exact(&["define.spin = 'sensor.gyro.z'\nobservations.critic.mixed.expr = 'spin * robot.mass'"]);
    let [actor, critic] = [0, 1].map(|group| rig.task.contract().observations[group].terms[0].clone());
    assert_eq!((actor.unit.as_deref(), actor.frame.as_deref(), actor.size), (Some("m"), Some("world"), 3));
    assert_eq!(critic.definition, "spin * robot.mass; spin = sensor.gyro.z");
    let sources: Vec<_> =
        critic.sources.iter().map(|source| (source.name.as_str(), source.privileged)).collect();
    assert_eq!(sources, [("robot.mass", true), ("sensor.gyro", false)]);
}

#[test]
fn metrics_reduce_over_each_episode() {
    let reductions = ["mean", "rms", "sum", "min", "max", "last"];
    let metrics = reductions
        .map(|name| format!("metrics.{name} = {{ expr = '(time / dt - 3)^2 - 5', reduce = '{name}' }}\n"))
        .concat();
    let mut rig = Rig::exact(&[&metrics, "episode.duration = 0.04"]);
    for _ in 0..2 {
        rig.hold(&[0.0], 4);
        let figures = reductions.map(|name| rig.figure(0, &format!("metrics/{name}")));
        assert_near(&figures, &[-3.5, 14.5_f64.sqrt(), -14.0, -5.0, -1.0, -4.0], 1e-9);
    }
}

#[test]
fn built_in_terms_have_their_formulas() {
    let terms = r#"
        episode.duration = 0.01
        [rewards]
        effort.term = "action_effort"
        near = { term = "tracking", params = { value = "[3, 4]", target = "0", width = 10 }, weight = 2 }
        inside = { term = "too_far", params = { value = "[3, 4]", target = "0", limit = 5.1 } }
        outside = { term = "too_far", params = { value = "[3, 4]", target = "0", limit = 4.9 } }
        level = { term = "tilted", params.angle = 0.55 }
        tilted = { term = "tilted", params.angle = 0.45 }
    "#;
    let mut rig = Rig::exact(&[terms]);
    rig.put(0, "base.orientation", &[0.25_f64.cos(), 0.25_f64.sin(), 0.0, 0.0]);
    rig.hold(&[rig.neutral()[0] + 0.5], 1);
    let figures = ["effort", "near", "inside", "outside", "level", "tilted"]
        .map(|name| rig.figure(0, &format!("rewards/{name}")));
    assert_near(&figures, &[1.0, 2.0 * (-0.25_f64).exp(), 0.0, 1.0, 0.0, 1.0], 1e-12);
}

#[test]
fn the_figure_eight_is_the_published_curve_with_its_derivatives() {
    let path = |time: f64| {
        let angle = TAU * (if time < 2.0 { time * time / 4.0 } else { time - 1.0 }) / 5.5 + FRAC_PI_2;
        [angle.cos(), 0.5 * (2.0 * angle).sin(), 1.0]
    };
    let goal =
        "commands.goal = { position = [0, 0, 1], figure_eight = { period = 5.5, size = 1, ramp = 2 } }";
    let mut rig = Rig::exact(&[goal, "rewards.alive.expr = 'goal.position.x'"]);
    for step in 1..30 {
        rig.hold(&rig.neutral(), 37);
        let [before, now, after] = [-1e-4, 0.0, 1e-4].map(|offset| path(0.37 * f64::from(step) + offset));
        assert_near(&rig.get("goal.position"), &now, 1e-12);
        assert_near(
            &rig.get("goal.velocity"),
            &[0, 1, 2].map(|axis| (after[axis] - before[axis]) / 2e-4),
            1e-6,
        );
        assert_near(
            &rig.get("goal.acceleration"),
            &[0, 1, 2].map(|axis| (after[axis] - 2.0 * now[axis] + before[axis]) / 1e-8),
            1e-5,
        );
    }
}
