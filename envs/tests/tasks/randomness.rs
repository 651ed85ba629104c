use std::f64::consts::{FRAC_PI_2, PI};

use rollcage_contract::{Progress, Start, VecEnv};

use crate::support::{QUAD_500, Rig, assert_near, mean_and_deviation, model};

const WORLDS: usize = 20_000;

/// Four standard errors of a mean over the worlds.
fn slack(deviation: f64) -> f64 {
    4.0 * deviation / (WORLDS as f64).sqrt()
}

#[test]
fn start_attitudes_are_uniform_over_the_rotations_within_the_limit() {
    for limit in [FRAC_PI_2, PI] {
        let rig = Rig::new(WORLDS, &[&format!("start.max_angle = {limit}")]);
        let mut angles = rig.get("2 * atan2(norm(base.orientation.xyz), base.orientation.w)");
        angles.sort_by(f64::total_cmp);
        for (rank, angle) in angles.iter().enumerate() {
            assert_near(
                &[(angle - angle.sin()) / (limit - limit.sin())],
                &[rank as f64 / WORLDS as f64],
                slack(0.5),
            );
        }
        for axis in ["x", "y", "z"] {
            let parts = rig.get(&format!("normalize(base.orientation.xyz).{axis}"));
            assert_near(&mean_and_deviation(&parts), &[0.0, 3f64.sqrt().recip()], slack(0.6));
        }
    }
}

#[test]
fn start_ranges_and_the_centred_share_are_kept() {
    let start = "start = { position = [0, 0, 1], position_range = [0.2, 0.2, 0.2], max_angle = 1, velocity_range = [1, 2, 0], centered_share = 0.1 }";
    let rig = Rig::new(WORLDS, &[start]);
    let centred = rig.get("norm(base.position - [0, 0, 1]) == 0 and base.orientation.w == 1");
    assert_near(&mean_and_deviation(&centred)[..1], &[0.1], slack(0.3));
    assert_near(&mean_and_deviation(&rig.get("base.velocity.y")), &[0.0, 2.0 / 3f64.sqrt()], slack(1.2));
    assert_eq!(
        rig.get("all(abs(base.position - [0, 0, 1]) <= 0.2001) and base.velocity.z == 0"),
        [1.0; WORLDS]
    );
}

#[test]
fn noise_has_its_size_and_is_new_for_each_entry_and_step() {
    let noise = "[robot]\nposition_noise = 0.1\nrotation_noise = 0.2\nvelocity_noise = 0.3\ngyro_noise = 0.4\naccelerometer_noise = 0.5\ngyro_bias = [0, 0, 1]";
    let mut rig = Rig::new(WORLDS, &[noise]);
    let sensors = [
        ("position.x", 0.0),
        ("rotation[8]", 1.0),
        ("velocity.y", 0.0),
        ("gyro.z", 1.0),
        ("accelerometer.z", 9.81),
    ];
    for ((sensor, mean), deviation) in sensors.into_iter().zip([0.1, 0.2, 0.3, 0.4, 0.5]) {
        assert_near(
            &mean_and_deviation(&rig.get(&format!("sensor.{sensor}"))),
            &[mean, deviation],
            slack(deviation),
        );
    }
    let before = rig.get("sensor.position.x");
    rig.hold(&rig.neutral(), 1);
    let over_time =
        rig.get("sensor.position.x").iter().zip(before).map(|(now, before)| now * before).collect();
    for products in [
        over_time,
        rig.get("sensor.position.x * sensor.position.z"),
        rig.get("sensor.position.x * sensor.velocity.x / 3"),
    ] {
        assert_near(&mean_and_deviation(&products)[..1], &[0.0], slack(0.01));
    }
}

#[test]
fn gusts_keep_their_deviation_and_their_correlation_time() {
    let mut rig = Rig::new(
        WORLDS,
        &[QUAD_500, "robot = { gust_speed = 2, gust_time_constant = 0.2, wind = [3, 0, 0] }"],
    );
    let before = rig.get("air.velocity.x");
    rig.hold(&[0.0], 20);
    let after = rig.get("air.velocity.x");
    assert_near(
        &[mean_and_deviation(&before), mean_and_deviation(&after)].concat(),
        &[3.0, 2.0, 3.0, 2.0],
        slack(2.0),
    );
    let products: Vec<f64> =
        before.iter().zip(after).map(|(before, after)| (before - 3.0) * (after - 3.0) / 4.0).collect();
    assert_near(&mean_and_deviation(&products)[..1], &[(-1.0_f64).exp()], slack(1.1));
}

#[test]
fn draws_have_their_distributions_and_never_compound() {
    let how = "[randomize]\nmass.scale = [0.8, 1.2]\ndisturbance_force.std = 0.01\ngravity.offset = [-1, 0]\ninertia = { scale = [0.5, 2], together = true }";
    let mut rig = Rig::new(WORLDS, &[how, "episode.duration = 0.01"]);
    rig.hold(&[0.0], 50);
    assert_near(&mean_and_deviation(&rig.get("robot.mass / 0.027")), &[1.0, 0.4 / 12f64.sqrt()], slack(0.12));
    assert_near(&mean_and_deviation(&rig.get("robot.disturbance_force.z")), &[0.0, 0.01], slack(0.01));
    assert_near(&mean_and_deviation(&rig.get("robot.gravity"))[..1], &[9.31], slack(0.3));
    assert_eq!(
        rig.get("abs(robot.mass / 0.027 - 1) <= 0.2001 and robot.inertia.x == robot.inertia.y"),
        [1.0; WORLDS]
    );
}

#[test]
fn every_parameter_can_be_randomised_and_has_an_effect() {
    let all = r#"
        simulation.physics_rate = 1000
        start = { max_angle = 1, velocity_range = [2, 2, 2], angular_velocity_range = [2, 2, 2] }
        [robot]
        center_of_mass = [0.01, 0, 0]
        rotor_axes = [[0.1, 0, 1], [0.1, 0, 1], [0.1, 0, 1], [0.1, 0, 1]]
        linear_drag = [0.1, 0.1, 0.1]
        angular_drag = [0.01, 0.01, 0.01]
        wind = [1, 1, 1]
        disturbance_force = [1, 1, 1]
        disturbance_torque = [0.1, 0.1, 0.1]
        gyro_bias = [1, 1, 1]
        accelerometer_bias = [1, 1, 1]
        gust_speed = 1
        action_delay = 0.02
        attitude_bias = [0.1, 0.1, 0.1]
        position_jump = 1
        position_jump_interval = 0.037
        position_jump_share = 0.5
        position_noise = 1
        rotation_noise = 1
        velocity_noise = 1
        gyro_noise = 1
        accelerometer_noise = 1
    "#;
    let sensed = |how: &str| {
        let mut rig = Rig::exact(&[QUAD_500, all, how]);
        let step = |_| {
            rig.hold(&[0.9, -0.9, 0.5, -0.5], 1);
            rig.get("[sensor.position, sensor.rotation, sensor.velocity, sensor.gyro, sensor.accelerometer]")
        };
        (0..20).flat_map(step).collect::<Vec<_>>()
    };
    let (plain, model) = (sensed(""), model(&[]).unwrap());
    let names: Vec<&str> =
        model.quantities().iter().filter_map(|quantity| quantity.0.strip_prefix("robot.")).collect();
    assert_eq!(names.len(), 33);
    for name in names {
        assert_near(&sensed(&format!("randomize.{name}.scale = [1, 1]")), &plain, 1e-12);
        let changed = sensed(&format!("randomize.{name}.scale = [1.1, 1.5]"));
        assert!(changed.iter().zip(&plain).any(|(changed, plain)| (changed - plain).abs() > 1e-6), "{name}");
    }
}

#[test]
fn curricula_move_weights_starts_and_randomisation() {
    let task = r#"
        curriculum.weight = { from = 5, to = 40, steps = 100_000, factor = 1.2 }
        curriculum.share = { from = 0, to = 1, steps = 400_000 }
        rewards.alive.weight = "-curriculum.weight"
        start = { position_range = [1, 0, 0], strength = "curriculum.share" }
        randomize.mass = { scale = [3, 3], strength = "curriculum.share" }
    "#;
    let mut rig = Rig::new(2000, &[task]);
    for (progress, weight, share) in [
        (Progress::Steps(0), 5.0, 0.0),
        (Progress::Steps(299_999), 7.2, 0.75),
        (Progress::Steps(1 << 40), 40.0, 1.0),
        (Progress::Finished, 40.0, 1.0),
    ] {
        rig.task.set_progress(progress).unwrap();
        rig.task.reset(&[Start::Next; 2000], &mut rig.out).unwrap();
        let furthest = rig.get("abs(base.position.x)").into_iter().fold(0.0, f64::max);
        rig.hold(&[0.0], 1);
        assert_near(
            &[rig.read(|at| at.reward)[0], rig.get("robot.mass")[0] / 0.027, furthest],
            &[-weight, 1.0 + 2.0 * share, share],
            0.01,
        );
    }
}

#[test]
fn the_estimate_jumps_for_its_share_of_the_time_and_the_attitude_is_off_by_its_bias() {
    let faults = "robot = { position_jump = 0.2, position_jump_interval = 0.5, position_jump_share = 0.3, attitude_bias = [0, 0, 0.1] }";
    let mut rig = Rig::new(4000, &[faults, "start.max_angle = 1"]);
    let errors = rig.get("(sensor.position - base.position)[1]");
    let jumps: Vec<f64> = errors.iter().copied().filter(|error| *error != 0.0).collect();
    assert_near(&[jumps.len() as f64 / 4000.0, mean_and_deviation(&jumps)[1]], &[0.3, 0.2], 0.02);
    let ahead = rig.get("unrotate(base.rotation, rotate(sensor.rotation, [1, 0, 0]))");
    assert_near(&ahead, &[0.1_f64.cos(), 0.1_f64.sin(), 0.0].repeat(4000), 1e-5);
    // After 0.05 s of a jump's 0.15 s, two thirds are still on.
    rig.hold(&rig.neutral(), 5);
    let later = rig.get("(sensor.position - base.position)[1]");
    let held = errors
        .iter()
        .zip(later)
        .filter(|(first, later)| **first != 0.0 && (*first - later).abs() < 1e-6)
        .count();
    assert_near(&[held as f64 / jumps.len() as f64], &[2.0 / 3.0], 0.04);
}
