use rollcage_contract::{DriveKind, VecEnv};

use super::refusals::refuses;
use super::{exact, model};
use crate::support::assert_near;

const TWIST: &str = r#"
    scene.floor.shape = "plane"
    simulation.control_rate = 10
    action = { kind = "twist", scale = { forward_speed = 1.0, turn_rate = 2.0 } }
"#;

/// The rover's wheels have a radius of 0.05 m, and are 0.135 m to each side.
#[test]
fn a_twist_turns_the_wheels_as_the_contract_says_and_the_robot_follows_its_circle() {
    for (file, sense) in [("rover.xml", 1.0), ("mirrored.xml", -1.0)] {
        let (mut rig, [speed, rate]) = (exact(file, &[TWIST]), [0.5, 0.8]);
        let action = rig.task.contract().action.clone();
        assert_eq!(action.names, ["forward_speed", "turn_rate"]);
        assert_eq!(
            [action.drives[0].kind, action.drives[1].kind],
            [DriveKind::ForwardSpeed, DriveKind::TurnRate]
        );
        let wheels = [(speed - 0.135 * rate) / 0.05, sense * (speed + 0.135 * rate) / 0.05];
        let promised: Vec<f64> =
            action.wheels.iter().map(|wheel| wheel.per_speed * speed + wheel.per_turn * rate).collect();
        assert_near(&promised, &wheels, 1e-12);

        rig.hold(&[speed, rate / 2.0], 20);
        assert_near(&rig.get("state.ctrl"), &wheels, 1e-12);
        // Soft friction lets the tyres creep by a few percent.
        assert_near(&rig.get("[base.body_velocity.x, base.angular_velocity.z]"), &[speed, rate], 0.03);
    }
}

#[test]
fn without_a_scale_a_twist_spans_what_the_wheels_allow() {
    let high =
        |layer| model("rover.xml", &["action.kind = 'twist'", layer]).unwrap().contract().action.high.clone();
    assert_near(&high(""), &[30.0 * 0.05, 30.0 * 0.05 / 0.135], 1e-12);
    assert_near(&high("action.wheel_radius = 0.1"), &[30.0 * 0.1, 30.0 * 0.1 / 0.135], 1e-12);
}

#[test]
fn a_policy_can_be_tested_with_other_gains_on_its_wheels_but_not_with_other_wheels() {
    let contract = |layer| model("rover.xml", &[TWIST, layer]).unwrap().contract().clone();
    let (usual, softer) = (contract(""), contract("robot.actuators.a = { joints = '*_wheel', kd = 0.1 }"));
    assert!(usual != softer && usual.differences(&softer).is_empty());
    assert!(!usual.differences(&contract("action.wheel_radius = 0.1")).is_empty());
}

#[test]
fn a_twist_needs_driven_wheels_on_both_sides() {
    for (file, layer, key, words) in [
        ("rover.xml", "action.joints = 'left_wheel'", "action.kind", "on the left and on the right"),
        ("skewed.xml", "", "action.kind", "`right_wheel` is not a hinge along the y axis"),
        ("rover.xml", "robot.actuators.a = { joints = '*', kp = 1 }", "action.kind", "has no velocity servo"),
        ("rover.xml", "action.scale.left_wheel = 1", "action.scale.left_wheel", "forward_speed"),
        ("rover.xml", "action.wheel_radius = 0", "action.wheel_radius", "positive"),
        (
            "rover.xml",
            "action = { kind = 'velocity', wheel_radius = 1 }",
            "action.wheel_radius",
            "would do nothing",
        ),
    ] {
        refuses(file, &["action.kind = 'twist'", layer], key, words);
    }
}
