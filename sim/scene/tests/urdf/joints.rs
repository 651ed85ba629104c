//! Joints, their motors and couplings, and how the base is held.

use rollcage_scene::model::{EqualityKind, JointKind, MotorCurve, Transmission, Vector};
use rollcage_scene::{Base, Import, Model};

use crate::robots::*;
use crate::support::assert_near;

fn kinds(model: &Model) -> Vec<JointKind> {
    model.joints.iter().map(|joint| joint.kind).collect()
}

/// A link on a joint to the world.
fn mounted(kind: &str, content: &str) -> [String; 3] {
    [link("world", ""), solid("a", ""), joint(kind, "world", "a", content)]
}

/// Where the equality of a follower puts it when its leader is at `position`.
fn followed(model: &Model, equality: usize, position: f64) -> f64 {
    let EqualityKind::Joint { follower, leader: Some(leader), polynomial } = model.equalities[equality].kind
    else {
        panic!("it couples no joints");
    };
    let drawn = |joint: usize| model.drawn.qpos[model.joints[joint].qpos];
    drawn(follower) + polynomial[0] + polynomial[1] * (position - drawn(leader))
}

#[test]
fn a_revolute_joint_has_its_limits_losses_and_motor() {
    let model = load(&mounted(
        "revolute",
        &format!(r#"{LIMIT}<axis xyz="0 0 -2"/><dynamics damping="0.3" friction="0.4"/>"#),
    ));
    let (joint, motor) = (&model.joints[0], &model.actuators[0]);
    assert_eq!(
        (joint.kind, joint.axis, joint.limit.unwrap().range),
        (JointKind::Hinge, -Vector::z(), [-1.0, 1.0])
    );
    assert_eq!((joint.damping, joint.friction_loss), (0.3, 0.4));
    assert_eq!((motor.name.as_str(), motor.transmission), ("to_a", Transmission::Joint(0)));
    assert_eq!((motor.control_range, motor.force_range), (Some([-5.0, 5.0]), Some([-5.0, 5.0])));
    assert_eq!(motor.curve, Some(MotorCurve { stall: 50.0, no_load_speed: 2.0 }));
}

/// Pitfall M12.
#[test]
fn a_continuous_joint_has_no_range() {
    for limit in ["", r#"<limit effort="1" velocity="9"/>"#, LIMIT] {
        let model = load(&mounted("continuous", limit));
        assert_eq!(
            (model.joints[0].limit, model.joints[0].axis, model.equalities.len()),
            (None, Vector::x(), 0)
        );
    }
}

#[test]
fn equal_limits_lock_a_joint_and_unknown_bounds_are_reported() {
    let model = load(&mounted("revolute", r#"<limit lower="0.5" upper="0.5" effort="0" velocity="0"/>"#));
    assert!(matches!(model.equalities[0].kind, EqualityKind::Joint { follower: 0, leader: None, .. }));
    assert_eq!((model.drawn.qpos[0], model.actuators[0].force_range), (0.5, None));
    assert_warned(&model, "lock it at 0.5");
    assert_warned(&model, "no effort");

    let parts = mounted("continuous", r#"<limit velocity="3"/>"#);
    assert!(load_with(&parts, Import::default()).unwrap_err().to_string().contains("positive `effort`"));
    let waived = Import { waive: vec!["velocity-without-effort".to_owned()], ..Import::default() };
    assert_eq!(load_with(&parts, waived).unwrap().actuators[0].curve, None);
}

#[test]
fn a_joint_starts_within_its_limits_and_keeps_its_zero() {
    let model = load(&mounted(
        "prismatic",
        r#"<limit lower="0.2" upper="1"/><origin xyz="0 0 1" rpy="0 0 1.5707963268"/>"#,
    ));
    assert_eq!(model.drawn.qpos, [0.2]);
    assert_near(link_pose(&model, &[0.7], "a").translation.vector, [0.0, 0.7, 1.0], 1e-9);
}

/// Pitfall M4.
#[test]
fn a_follower_tracks_its_leader_and_takes_no_action() {
    let mimic = |leader: &str, factors: &str| format!(r#"{LIMIT}<mimic joint="{leader}" {factors}/>"#);
    let model = load(&[
        ["hand", "a", "b", "c"].map(|name| solid(name, "")).concat(),
        joint("revolute", "hand", "c", &mimic("to_b", r#"multiplier="2" offset="0.3""#)),
        joint("prismatic", "hand", "b", &mimic("to_a", r#"multiplier="-1" offset="0.1""#)),
        joint("prismatic", "hand", "a", LIMIT),
    ]);
    assert_eq!(model.actuators.iter().map(|motor| &motor.name).collect::<Vec<_>>(), ["to_a"]);
    assert!((followed(&model, 1, 0.3) + 0.2).abs() < 1e-12 && (followed(&model, 0, 0.3) + 0.1).abs() < 1e-12);
    assert_eq!(model.drawn.qpos[7..], [0.5, 0.1, 0.0]);
}

#[test]
fn limits_that_forbid_following_are_dropped() {
    let limit = r#"<limit lower="0" upper="0.8" effort="1"/>"#;
    let model = load(&[
        ["hand", "a", "b"].map(|name| solid(name, "")).concat(),
        joint("revolute", "hand", "a", limit),
        joint("revolute", "hand", "b", &format!(r#"{limit}<mimic joint="to_a" multiplier="-1"/>"#)),
    ]);
    assert_eq!(model.joints[2].limit, None);
    assert_warned(&model, "no room to follow `to_a`");
}

#[test]
fn a_planar_joint_moves_across_its_axis() {
    let model = load(&mounted("planar", r#"<axis xyz="0 0 1"/>"#));
    assert_eq!(
        (kinds(&model), model.actuators.len()),
        (vec![JointKind::Slide, JointKind::Slide, JointKind::Hinge], 3)
    );
    let pose = link_pose(&model, &[1.0, 2.0, 0.3], "a");
    assert_near(pose.translation.vector, [1.0, 2.0, 0.0], 1e-12);
    assert_near(pose.rotation.scaled_axis(), [0.0, 0.0, 0.3], 1e-12);

    let tilted = load(&mounted("planar", r#"<axis xyz="1 2 3"/>"#));
    let moved = link_pose(&tilted, &[3.0, 4.0, 0.0], "a").translation.vector;
    assert!(moved.dot(&Vector::new(1.0, 2.0, 3.0)).abs() < 1e-12 && (moved.norm() - 5.0).abs() < 1e-12);
}

#[test]
fn the_base_is_free_unless_the_file_or_the_import_holds_it() {
    let floating = joint("floating", "odom", "a", r#"<origin xyz="0 0 2"/>"#);
    let cases = [
        (vec![solid("a", "")], 6),
        (mounted("fixed", "").to_vec(), 0),
        (mounted("fixed", "")[1..].to_vec(), 0),
        (mounted("floating", "").to_vec(), 6),
        (vec![link("odom", ""), solid("a", ""), floating], 6),
    ];
    for (parts, by_default) in cases {
        for (base, nv) in [(None, by_default), (Some(Base::Free), 6), (Some(Base::Fixed), 0)] {
            let model = load_with(&parts, Import { base, ..Import::default() }).unwrap();
            assert_eq!(
                (model.nv(), model.bodies[1].name.as_str(), model.actuators.len()),
                (nv, "a", 0),
                "{parts:?}"
            );
        }
    }
}

#[test]
fn a_floating_joint_is_free_wherever_it_is() {
    let parts = [solid("a", ""), solid("b", ""), joint("floating", "a", "b", r#"<origin xyz="0 0 2"/>"#)];
    assert_eq!(load(&parts).nv(), 12);
    let on_fixed = load_with(&parts, Import { base: Some(Base::Fixed), ..Import::default() }).unwrap();
    assert_eq!((kinds(&on_fixed), on_fixed.drawn.qpos[2]), (vec![JointKind::Free], 2.0));
}
