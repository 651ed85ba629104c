use rollcage_contract::VecEnv;
use rollcage_kernels::Stream;

use super::{FLOOR, LEGGED, exact, model};
use crate::support::{Rig, assert_near};

/// Two worlds that start as each other's images, and whose actions are, must go on seeing images.
#[track_caller]
fn assert_stays_mirrored([mut rig, mut image]: [Rig; 2], steps: i32) {
    let mirrors = rig.task.mirrors().unwrap();
    for step in 0..steps {
        let draw = |value: usize| Stream::of_seed(1).uniform_pair(step, value as i32)[0].value() - 0.5;
        let action: Vec<f64> = (0..rig.neutral().len()).map(draw).collect();
        rig.hold(&action, 1);
        image.hold(&mirrors[1].apply(&action), 1);
        assert_near(&image.observation(), &mirrors[0].apply(&rig.observation()), 1e-4);
    }
    assert!(
        rig.observation()
            .iter()
            .zip(image.observation())
            .filter(|(own, other)| (*own - other).abs() > 0.01)
            .count()
            > 5
    );
}

#[test]
fn a_quadruped_on_a_hill_sees_the_derived_image_when_it_takes_the_mirrored_actions() {
    let terms = r#"
        start.joints = { "*_left_hip" = 0.1, "*_right_hip" = -0.1 }
        start.base.position = [0, 0, 0.29]
        simulation.cone = "elliptic"
        terrain = { levels = 1, border = 0, platform = 0.9, scan = { size = [2.0, 1.2], points = [3, 4] }, tiles.hill = { kind = "slope", rise = [0, 0.2] } }
        [observations.actor]
        body.expr = "[base.rotation, base.orientation, base.body_velocity, imu.gyro, imu.down, imu.accelerometer]"
        joints = { expr = "[joints.position + 1, joints.velocity, joints.torque]", history = 2, scale = 0.5 }
        made.expr = "[cross(base.velocity, imu.down), norm(action), sin(previous_action), time, sqrt(terrain.clearance)]"
        feet = { expr = "[feet.force, feet.height, feet.contact, feet.air_time]", filter = 0.1 }
        ground.expr = "terrain.scan"
        given = { expr = "body.trunk.position", mirror = [1, -2, 3] }
    "#;
    assert_stays_mirrored([0, 1].map(|_| exact("quadruped.xml", &[LEGGED, terms])), 15);
}

#[test]
fn a_quadrotor_does_too_with_either_kind_of_action() {
    let terms = "observations.actor.all.expr = '[sensor.rotation, sensor.gyro, sensor.accelerometer, unrotate(base.rotation, base.velocity), rotors.speed, action]'";
    for kind in ["action.kind = 'rotors'", "action.kind = 'rates'\nsimulation.physics_rate = 500"] {
        assert_stays_mirrored([0, 1].map(|_| Rig::exact(&[terms, kind])), 20);
    }
}

#[test]
fn a_command_turns_the_other_way_and_the_clock_moves_on_by_half_a_stride() {
    let terms = "twist = { left = [0, 1], turn = [0, 1] }\nobservations.actor.position.expr = '[twist.linear, twist.angular, feet.swing]'";
    let mirrors = model("quadruped.xml", &[LEGGED, FLOOR, terms]).unwrap().mirrors().unwrap();
    assert_eq!(mirrors[0].apply(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]), [1.0, -2.0, -3.0, 5.0, 4.0, 7.0, 6.0]);
}

#[test]
fn what_has_no_image_is_named() {
    for (layer, key, words) in [
        ("observations.actor.one.expr = 'joints.position[1]'", "observations.actor.one", "entry 0"),
        (
            "observations.actor.one.expr = 'body.trunk.velocity'",
            "observations.actor.one",
            "`body.trunk.velocity`",
        ),
        ("start.joints.front_left_thigh = 0.2", "robot", "front_left_knee"),
        ("action.scale = { '*' = 0.5, front_left_hip = 0.2 }", "action", "front_left_hip"),
        ("feet.gait.offsets = [0, 0.25, 0.5, 0.75]", "feet.gait.offsets", "another gait"),
    ] {
        let fault = model("quadruped.xml", &[LEGGED, FLOOR, layer]).unwrap().mirrors().unwrap_err();
        assert!(fault.key == key && fault.message.contains(words), "{layer}: {fault}");
    }
}
