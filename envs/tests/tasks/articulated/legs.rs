use rollcage_sim::articulated::body_poses;

use super::refusals::refuses;
use super::{FLOOR, LEGGED, exact, model, rig};
use crate::support::{assert_near, mean_and_deviation};

const TWIST: &str = "twist = { forward = [-1, 2], left = [0, 1], turn = [0.5, 1], max_speed = 1.5, interval = 0.1, still_share = 0.25 }\n\
                     observations.actor.position.expr = '[twist.linear, twist.angular]'";

#[test]
fn commands_keep_to_their_ranges_and_each_lasts_its_interval() {
    let mut rig = rig("wheel.xml", 2000, &[TWIST, "simulation.control_rate = 50"]);
    let mut commands = vec![rig.observation()];
    for _ in 0..10 {
        rig.hold(&[0.0], 1);
        commands.push(rig.observation());
    }
    let (still, moving): (Vec<&[f64]>, Vec<_>) =
        commands[0].chunks(3).partition(|command| *command == [0.0; 3]);
    assert!((still.len() as f64 / 2000.0 - 0.25).abs() < 0.03);
    let [mean, deviation] = mean_and_deviation(&moving.iter().map(|command| command[2]).collect::<Vec<_>>());
    assert_near(&[mean, deviation], &[0.75, 0.5 / 12_f64.sqrt()], 0.01);
    let fastest = moving.iter().map(|command| command[0].hypot(command[1])).fold(0.0, f64::max);
    assert!(
        (fastest - 1.5).abs() < 1e-6 && moving.iter().all(|command| command[0] > -1.0 && command[1] > 0.0)
    );

    let changes = |world: usize| {
        (1..=10)
            .filter(|step| commands[*step][3 * world..][..3] != commands[step - 1][3 * world..][..3])
            .collect::<Vec<_>>()
    };
    let twice: Vec<Vec<usize>> = (0..2000).map(changes).filter(|steps| steps.len() > 1).collect();
    assert!(twice.len() > 1500 && twice.iter().all(|steps| steps.len() == 2 && steps[1] == steps[0] + 5));
    assert!((1..=5).all(|first| twice.iter().any(|steps| steps[0] == first)));
}

/// Dropped by 0.2 m, the robot falls freely for √(2 × 0.2 / g) = 0.202 s.
#[test]
fn a_swing_is_timed_and_measured_until_the_foot_lands() {
    let terms = "start.base.position = [0, 0, 0.488]\n[rewards]\nair = { term = 'air_time', params = { least = 0.05 } }\n\
                 high = { term = 'swing_height', params = { height = 0.1 } }";
    let mut rig = exact("quadruped.xml", &[LEGGED, FLOOR, terms]);
    assert_near(&rig.get("[feet.height, feet.phase]"), &[0.2, 0.2, 0.2, 0.2, 0.0, 0.5, 0.5, 0.0], 3e-4);
    rig.hold(&[0.0], 1);
    let peak = rig.get("feet.height[0]")[0];
    rig.hold(&[0.0], 9);
    assert_near(
        &rig.get("[feet.air_time[0], any(feet.contact), feet.swing_time[0]]"),
        &[0.2, 0.0, 0.0],
        1e-9,
    );
    let arch = (0.8 * std::f64::consts::PI).sin();
    assert_near(&rig.get("feet.swing"), &[0.0, arch, arch, 0.0], 1e-6);
    rig.hold(&[0.0], 1);
    assert_near(
        &rig.get("[feet.air_time[0], all(feet.contact), feet.swing_time[3], feet.swing_height[0]]"),
        &[0.0, 1.0, 0.2, peak],
        1e-9,
    );
    assert_near(
        &rig.read(|layout| layout.reward),
        &[1.0 + 4.0 * 0.15 + 4.0 * (peak / 0.1 - 1.0).powi(2)],
        1e-4,
    );
    rig.hold(&[0.0], 150);
    assert_near(
        &rig.get("[feet.swing_time[0], feet.force[2] + feet.force[5] + feet.force[8] + feet.force[11]]"),
        &[0.0, 12.744 * 9.81],
        0.5,
    );
}

#[test]
fn the_other_terms_of_legs_have_their_formulas() {
    let terms = "simulation.gravity = [0, 0, 0]\nstart.base.position = [0, 0, 0.588]\n[observations.actor]\n\
                 clear = { term = 'foot_clearance', params = { height = 0.1 } }\nslip.term = 'foot_slip'\n\
                 limits = { term = 'joint_limits', params = { share = 0.2 } }";
    let mut rig = exact("quadruped.xml", &[LEGGED, FLOOR, terms]);
    rig.put(0, "physics.qvel", &[&[2.4, 3.2][..], &[0.0; 16]].concat());
    // Only the thighs, at 0.9 in −0.686 to 4.501, are outside the middle fifth.
    assert_near(&rig.observation()[3..], &[4.0 * 0.2 * 2.0, 0.0, 4.0 * (1.9075 - 0.9 - 0.5187)], 2e-3);

    let mut rig = exact(
        "quadruped.xml",
        &[
            LEGGED,
            FLOOR,
            "observations.actor.position = { expr = '1' }\nobservations.actor.slip.term = 'foot_slip'",
        ],
    );
    rig.hold(&[0.0], 100);
    rig.put(0, "physics.qvel", &[&[0.6, 0.8][..], &[0.0; 16]].concat());
    assert_near(&rig.observation(), &[1.0, 4.0], 1e-9);
}

#[test]
fn a_body_stands_for_its_farthest_geom_and_the_host_poses_bodies_as_physics_does() {
    let loose = "start = { joint_position_range = 0.3, base.max_angle = 1 }";
    let rig = exact("quadruped.xml", &[LEGGED, FLOOR, loose, "feet.names = '*_calf'\nfeet.threshold = 2"]);
    let by_body = exact("quadruped.xml", &[LEGGED, FLOOR, loose]);
    assert_eq!(rig.get("feet.height"), by_body.get("feet.height"));
    let model = model("quadruped.xml", &[LEGGED, FLOOR]).unwrap();
    let poses = body_poses(&model.scene().unwrap().model, &rig.get("state.qpos"), &[]);
    let places: Vec<f64> = poses.iter().flat_map(|pose| pose.translation.vector.iter().copied()).collect();
    assert_near(&rig.get("body['*'].position"), &places, 1e-9);
}

#[test]
fn noise_has_its_deviation_and_is_new_at_each_step_of_a_history() {
    let mut rig = rig(
        "wheel.xml",
        2000,
        &["observations.actor.position = { expr = '3', noise = 0.2, history = 2, scale = 2 }"],
    );
    rig.hold(&[0.0], 1);
    let seen = rig.observation();
    assert_near(&mean_and_deviation(&seen), &[6.0, 0.4], 0.02);
    let changes: Vec<f64> = seen.chunks(2).map(|pair| pair[1] - pair[0]).collect();
    assert_near(&mean_and_deviation(&changes), &[0.0, 0.4 * 2_f64.sqrt()], 0.03);
}

#[test]
fn what_cannot_be_honoured_is_refused_by_its_key() {
    for (layer, key, words) in [
        ("twist.forward = [0, 1]", "twist", "no term reads"),
        ("twist.turn = [1, -1]", "twist.turn", "high to low"),
        ("twist.interval = 0.03", "twist.interval", "whole number"),
        ("feet.names = '*_toe'", "feet.names", "matches `*_toe`"),
        ("feet.names = 'front_*_foot'", "feet.gait.offsets", "2 feet"),
        ("feet.gait.frequency = 120", "feet.gait.frequency", "25"),
        ("observations.actor.position.noise = -1", "observations.actor.position.noise", "zero or more"),
        ("observations.actor.position.mirror = [1, 2]", "observations.actor.position.mirror", "3 positions"),
        ("observations.actor.position.mirror = [2, 3, 1]", "observations.actor.position.mirror", "twice"),
        ("swarm.count = 2", "swarm", "for a quadrotor"),
    ] {
        refuses("quadruped.xml", &[LEGGED, FLOOR, layer], key, words);
    }
    refuses("wheel.xml", &["rewards.slip.term = 'foot_slip'"], "rewards.slip.term", "a table `feet`");
}
