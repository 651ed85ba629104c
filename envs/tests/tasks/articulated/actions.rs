use rollcage_contract::{DriveKind, VecEnv};

use super::{exact, rig};
use crate::support::assert_near;

/// Pitfall E6.
#[test]
fn a_position_is_the_default_pose_plus_the_scaled_and_clipped_output() {
    let servo = "robot.actuators.servo = { joints = 'axle', kp = 100, kd = 20 }\nstart.joints.axle = 0.8\nsimulation.substeps = 50";
    let mut rig =
        exact("wheel.xml", &[servo, "action = { kind = 'position', scale = 0.25, clip = [0.7, 2] }"]);
    let action = rig.task.contract().action.clone();
    assert_eq!((&action.names[..], &action.units[..]), (&["axle".to_owned()][..], &["rad".to_owned()][..]));
    assert_near(&[action.low[0], action.high[0], action.neutral[0]], &[0.55, 1.05, 0.0], 1e-12);
    let drive = &action.drives[0];
    assert_eq!((drive.kind, drive.kp, drive.kd), (DriveKind::Position, Some(100.0), Some(20.0)));
    assert_eq!((drive.clip, drive.force_range), (Some([0.7, 2.0]), Some([-100.0, 100.0])));
    for (output, target) in [(3.0, 1.05), (0.2, 0.85), (-1.0, 0.7)] {
        rig.hold(&[output], 30);
        assert_near(&rig.get("[joints.position, joints.default_position]"), &[target, 0.8], 1e-6);
    }
}

#[test]
fn velocities_torques_and_controls_are_in_their_own_units_whatever_the_gear() {
    for (settings, torque) in [
        ("", 25.0),
        ("action = { actuators = 'dr*', scale = 4, offset = 1 }", 4.0),
        ("action.kind = 'torque'", 25.0),
        ("action = { kind = 'torque', scale = 8 }", 2.0),
        ("action.kind = 'torque'\nrobot.actuators.a = { joints = '*', force_limit = 400 }", 100.0),
        ("action = { kind = 'velocity', scale = 8 }\nrobot.actuators.a = { joints = '*', kd = 3 }", 6.0),
    ] {
        let mut rig = exact("wheel.xml", &[settings]);
        rig.hold(&[0.25], 1);
        assert_near(&rig.get("[joints.torque, joints.velocity / dt]"), &[torque, torque], 1e-9);
    }
}

#[test]
fn a_servo_that_takes_torques_is_a_plain_motor_with_the_same_limit() {
    let mut rig = exact(
        "quadruped.xml",
        &["action = { kind = 'torque', joints = ['*_knee', 'front_left_hip'] }", "start.keyframe = 'home'"],
    );
    let names =
        ["front_left_knee", "front_right_knee", "rear_left_knee", "rear_right_knee", "front_left_hip"];
    assert_eq!(rig.task.contract().action.names, names);
    rig.hold(&[0.1, 0.0, 0.0, -1.0, 0.5], 1);
    assert_near(
        &rig.get("[joint['*_knee'].torque, joints.torque[0:2]]"),
        &[3.555, 0.0, 0.0, -35.55, 11.85, 0.0],
        1e-9,
    );
}

#[test]
fn a_delayed_torque_begins_to_act_after_exactly_that_many_physics_steps() {
    for (substeps, late) in [(1, 1), (2, 3), (4, 4), (4, 1), (3, 7)] {
        let delay = 0.002 * f64::from(late);
        for setting in [
            format!("robot.action_delay = {delay}"),
            format!("randomize.action_delay.uniform = [{delay}, {}]", delay + 5e-4),
        ] {
            let mut rig = exact(
                "wheel.xml",
                &[&setting, &format!("simulation.substeps = {substeps}\nepisode.duration = 2.4")],
            );
            for step in 1..=5 {
                rig.hold(&[0.25], 1);
                let driven = 0.002 * f64::from((step * substeps - late).max(0));
                assert_near(&rig.get("joints.velocity"), &[25.0 * driven], 1e-9);
            }
        }
    }
}

/// Pitfall P10.
#[test]
fn a_motor_curve_bounds_the_torque() {
    let motor = "robot.actuators.dc = { joints = 'axle', stall_force = 20, no_load_speed = 10, force_limit = 15, armature = 1 }";
    for (output, torque) in [(1.0, 10.0), (-1.0, -15.0)] {
        let mut rig = exact("wheel.xml", &[motor, "action.kind = 'torque'"]);
        rig.put(0, "physics.qvel", &[5.0]);
        rig.hold(&[output], 1);
        assert_near(&rig.get("[joints.torque, (joints.velocity - 5) / dt]"), &[torque, torque / 2.0], 1e-9);
    }
}

/// Pitfalls M4 and M1.
#[test]
fn a_mimic_pair_takes_one_action_and_holds_under_load() {
    let servo = "robot = { base = 'fixed', actuators.all = { joints = '*', kp = 2000, kd = 40 } }\nsimulation = { substeps = 50, integrator = 'implicitfast' }";
    let load = "forces.load = { body = 'right', torque = [0, 0, 0.5] }";
    let mut rig =
        rig("pincer.urdf", 20, &[servo, load, "action.kind = 'position'\nstart.joint_position_range = 0.5"]);
    assert_eq!(rig.task.contract().action.names, ["leader"]);
    let starts = rig.get("joints.position");
    assert!(starts.chunks(2).all(|pair| (pair[0] + pair[1] - 0.1).abs() < 1e-6) && starts[0] != starts[2]);
    rig.hold(&[0.3], 20);
    assert_near(&rig.get("joints.position")[..2], &[0.3, -0.2], 2e-3);
    assert_near(&rig.get("body.tip.position")[..3], &[0.3_f64.cos(), 0.3_f64.sin(), 0.0], 2e-3);
}

/// Pitfall M1.
#[test]
fn a_merged_link_keeps_its_own_contacts() {
    let post = "robot.base = 'fixed'\nscene.post = { shape = 'sphere', size = 0.1, base = 'fixed', position = [1, 0.2, 0] }\n\
                observations.actor.felt.expr = \"[body.tip.contact_force.y, contact['post', 'tip'].force.y, body.left.contact_norm]\"";
    let mut rig = rig("pincer.urdf", 1, &[post, "action.scale = 2"]);
    rig.hold(&[1.0], 500);
    assert_near(&rig.observation()[3..], &[-2.0, 2.0, 0.0], 0.01);
}

/// Pitfall P7.
#[test]
fn a_force_acts_in_its_frame_and_ends_when_it_is_zero_or_the_episode_ends() {
    let yawed = "start.base.rpy = [0, 0, 1.5707963267948966]\nepisode.duration = 0.02";
    for (frame, direction) in [("body", [0.0, 1.0, 0.0]), ("world", [1.0, 0.0, 0.0])] {
        let force = format!(
            "forces.thrust = {{ frame = '{frame}', force = '[if(time < 0.003 or time > 0.015, 1, 0), 0, 0]' }}"
        );
        let mut rig = exact("puck.xml", &[yawed, &force]);
        rig.hold(&[0.0], 1);
        assert_near(&rig.get("base.com_velocity / dt"), &direction, 1e-9);
        rig.hold(&[0.0], 6);
        assert_near(&rig.get("base.com_velocity / (2 * dt)"), &direction, 1e-9);
        rig.hold(&[0.0], 2);
        assert_eq!(rig.get("forces.thrust.force"), [1.0, 0.0, 0.0]);
        rig.hold(&[0.0], 1);
        assert_eq!(rig.get("[time, forces.thrust.force, base.velocity]"), [0.0; 7]);
    }
}

#[test]
fn pushes_last_their_duration_once_in_each_interval() {
    let mut rig = rig(
        "puck.xml",
        50,
        &["forces.kick = { force_range = [5, 0, 0], interval = 0.014, duration = 0.004 }"],
    );
    let mut probe = rig.task.probe("forces.kick.force.x").unwrap();
    let mut step = |_| {
        rig.hold(&[0.0], 1);
        probe.read(&rig.task).unwrap()
    };
    let steps: Vec<Vec<f64>> = (0..70).map(&mut step).collect();
    for world in 0..50 {
        let mut forces: Vec<f64> = steps.iter().map(|step| step[world]).collect();
        assert!(
            forces.windows(7).all(|interval| interval.iter().filter(|force| **force != 0.0).count() == 2)
        );
        forces.retain(|force| *force != 0.0);
        forces.dedup();
        assert!((10..=11).contains(&forces.len()) && forces.iter().all(|force| force.abs() <= 5.0));
    }
    assert!(
        steps[0].contains(&0.0) && steps[0].iter().any(|force| *force != 0.0),
        "the worlds are out of phase"
    );
}

#[test]
fn a_mocap_body_is_where_its_expression_says() {
    let target = "scene.marker = { shape = 'sphere', size = 0.1, base = 'mocap', collision = 'none' }\n\
                  mocap.marker = { position = '[1, 2, 3 + time]', orientation = [0, 0, 0, 2] }";
    let mut rig = exact("wheel.xml", &[target]);
    assert_near(
        &rig.get("[body.marker.position, body.marker.orientation]"),
        &[1.0, 2.0, 3.0, 0.0, 0.0, 0.0, 1.0],
        1e-12,
    );
    rig.hold(&[0.0], 6);
    assert_near(&rig.get("body.marker.position.z"), &[3.01], 1e-12);
}
