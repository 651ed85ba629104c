use rollcage_contract::{EnvError, Start, VecEnv};

use super::{CRATE, rig};
use crate::support::{Rig, assert_near, mean_and_deviation};

/// A quadruped with all that can carry over between steps or episodes.
const BUSY: &str = r#"
    scene.floor.shape = "plane"
    simulation.control_rate = 100
    episode.duration = 0.3
    action = { kind = "position", scale = 0.3 }
    start = { keyframe = "home", joint_position_range = 0.1, base = { position_range = [5, 5, 0], yaw_range = 3 } }
    forces.kick = { force_range = [30, 30, 0], interval = 0.1, duration = 0.02 }
    randomize = { mass.scale = [0.8, 1.2], friction = { names = "*_foot", scale = [0.5, 1] }, kp.scale = [0.9, 1.1] }
    [observations.actor]
    feet.expr = "site['*_foot'].position"
    felt.expr = "[geom['*_foot'].contact_norm, imu.accelerometer, joints.torque]"
"#;

fn bits(rig: &Rig) -> Vec<u64> {
    rig.observation().into_iter().map(f64::to_bits).collect()
}

/// Pitfalls V1 and V2.
#[test]
fn the_first_observation_shows_the_new_place_and_none_of_the_old_forces() {
    let mut rig = rig("quadruped.xml", 8, &[BUSY]);
    rig.hold(&[0.0], 30);
    let (first, last) = (rig.observation(), rig.read(|layout| layout.final_observations[0]));
    for (first, last) in first.chunks(34).zip(last.chunks(34)) {
        assert!(first[15..].iter().all(|force| *force == 0.0) && last[15..19].iter().sum::<f64>() > 50.0);
        let distance = |a: &[f64], b: &[f64]| (a[0] - b[0]).hypot(a[1] - b[1]);
        assert!(
            distance(first, last) > 0.4 && first[3..15].chunks(3).all(|foot| distance(foot, first) < 0.35)
        );
    }
    rig.hold(&[0.5], 3);
    let (observed, present) = (rig.observation(), rig.get("state.qpos[0:3]"));
    assert!(observed.chunks(34).zip(present.chunks(3)).all(|(observed, present)| observed[..3] == *present));

    let mut new = super::rig("quadruped.xml", 8, &[BUSY]);
    for rig in [&mut rig, &mut new] {
        rig.task.reset(&[Start::Numbered(7); 8], &mut rig.out).unwrap();
        rig.hold(&[0.2], 10);
    }
    assert!(bits(&rig) == bits(&new));
}

/// Pitfall P2.
#[test]
fn a_diverged_world_is_isolated_counted_and_saved() {
    let mut clean = rig("quadruped.xml", 64, &[BUSY]);
    clean.hold(&[0.1], 12);
    for ruin in [f64::NAN, 1e12] {
        let mut rig = rig("quadruped.xml", 64, &[BUSY]);
        rig.hold(&[0.1], 5);
        let before = rig.get("state.qpos")[7 * 19..][..19].to_vec();
        rig.put(7, "physics.qvel", &[ruin; 18]);
        rig.hold(&[0.1], 1);
        assert_eq!(
            (rig.figure(7, "ends/diverged"), rig.read(|layout| layout.terminated).iter().sum()),
            (1.0, 1.0)
        );
        rig.hold(&[0.1], 6);
        rig.task.check().unwrap();
        let (found, expected) = (bits(&rig), bits(&clean));
        assert!(
            found
                .chunks(34)
                .zip(expected.chunks(34))
                .enumerate()
                .all(|(world, (a, b))| (a == b) == (world != 7))
        );
        let diverged = rig.task.diverged().unwrap();
        assert_eq!((diverged.len(), diverged[0].world, diverged[0].count, diverged[0].step), (1, 7, 1, 6));
        assert!(
            diverged[0].quantities["state.qpos"] == before
                && diverged[0].quantities["robot.mass"].len() == 13
        );
        assert!((0.2..0.35).contains(&rig.get("base.position.z")[7]));
    }
}

/// Pitfall P1.
#[test]
fn a_lack_of_room_for_contacts_names_the_world_the_count_and_the_key() {
    let boxes = (0..3).map(|at| {
        format!("scene.box{at} = {{ shape = 'box', size = [0.1, 0.1, 0.1], position = [{at}, 0, 0.099] }}\n")
    });
    let boxes = boxes.collect::<String>() + "scene.floor.shape = 'plane'\nepisode.duration = 0.01";
    let mut cramped = rig("wheel.xml", 3, &[&boxes, "simulation.contacts = 8"]);
    cramped.hold(&[0.0], 5);
    let error = cramped.task.check().unwrap_err();
    assert!(matches!(error, EnvError::Overflow { world: 0, needed: 12, capacity: 8 }), "{error}");
    assert!(error.to_string().contains("`simulation.contacts`"));
    for room in ["simulation.contacts = 12", ""] {
        let mut roomy = rig("wheel.xml", 3, &[&boxes, room]);
        roomy.hold(&[0.0], 5);
        roomy.task.check().unwrap();
    }
}

/// Pitfall P9.
#[test]
fn draws_never_compound_and_the_inertia_follows_the_mass() {
    let mut rig = rig(
        "wheel.xml",
        4,
        &[
            "randomize.mass.scale = [0.8, 1.2]\nepisode.duration = 0.004\naction = { kind = 'torque', scale = 1 }",
        ],
    );
    let (mut probe, mut masses) = (rig.task.probe("[robot.mass, dt / joints.velocity]").unwrap(), Vec::new());
    for _ in 0..1000 {
        rig.hold(&[1.0], 1);
        for world in probe.read(&rig.task).unwrap().chunks(2) {
            assert!((1.6..=2.4).contains(&world[0]) && (world[1] - world[0] / 2.0).abs() < 1e-5, "{world:?}");
            masses.push(world[0]);
        }
        rig.hold(&[1.0], 1);
    }
    assert_near(&mean_and_deviation(&masses), &[2.0, 0.8 / 12_f64.sqrt()], 0.015);
}

#[test]
fn each_parameter_has_its_effect() {
    let servo =
        "robot.actuators.a = { joints = '*', kp = 10, kd = 2 }\naction = { kind = 'position', scale = 1 }";
    // After one step from 1 rad/s towards 1 rad, the torque is kp − kd.
    for (drawn, law) in [
        ("kp.uniform = [5, 20]", "joints.torque - (robot.kp - 2)"),
        ("kd.uniform = [0, 5]", "joints.torque - (10 - robot.kd)"),
        ("weak = { parameter = 'gain', names = 'axle', scale = [0.5, 1] }", "joints.torque - 8 * robot.weak"),
        ("armature.uniform = [0, 3]", "joints.acceleration - 8 / (1 + robot.armature)"),
        ("inertia.scale = [0.9, 1.1]", "joints.acceleration - 8 / robot.inertia.z"),
        (
            "center_of_mass.offset = [-1, 1]",
            "joints.acceleration - 8 / (1 + 2 * sum(robot.center_of_mass.xy^2))",
        ),
        ("damping.uniform = [0, 3]", "joints.acceleration - (8 - robot.damping)"),
        ("dry_friction.uniform = [0, 3]", "joints.acceleration - (8 - robot.dry_friction)"),
    ] {
        let mut rig = rig("wheel.xml", 16, &[servo, &format!("randomize.{drawn}")]);
        (0..16).for_each(|world| rig.put(world, "physics.qvel", &[1.0]));
        rig.hold(&[1.0], 1);
        assert_near(&rig.get(law), &[0.0; 16], 1e-4);
        assert!(mean_and_deviation(&rig.get("joints.acceleration"))[1] > 0.1, "{drawn}");
    }

    let drawn =
        "simulation.substeps = 100\nrandomize.size = { names = 'crate', scale = [0.5, 1], together = true }";
    let mut sized = rig("wheel.xml", 16, &[CRATE, drawn]);
    sized.hold(&[0.0], 5);
    assert_near(&sized.get("body.crate.position.z - robot.size.z"), &[0.0; 16], 1e-3);

    let drawn = "start.joints = 0.5\nscene.crate.position = [3, 0, 9]\nrandomize = { gravity.offset = [-1, 1], stiffness.uniform = [0, 9] }";
    let mut sprung = rig("wheel.xml", 16, &[CRATE, drawn]);
    sprung.hold(&[0.0], 1);
    let laws = "[body.crate.velocity / dt - robot.gravity, joints.acceleration + 0.5 * robot.stiffness]";
    assert_near(&sprung.get(laws), &[0.0; 64], 1e-4);
    assert!(
        ["robot.gravity.x", "robot.stiffness"]
            .iter()
            .all(|drawn| mean_and_deviation(&sprung.get(drawn))[1] > 0.1)
    );

    // On a slope of 0.5, a crate slides only where its friction is less.
    let slope = "simulation = { substeps = 100, gravity = [4, 0, -8] }\nscene.floor.friction = 0\nrandomize.friction = { names = 'crate', uniform = [0.1, 0.9] }";
    let mut sloped = rig("wheel.xml", 32, &[CRATE, slope]);
    sloped.hold(&[0.0], 5);
    assert_near(&sloped.get("body.crate.velocity.x - max(4 - 8 * robot.friction, 0)"), &[0.0; 32], 0.15);
}

#[test]
fn starts_fill_their_ranges() {
    let start = "start.bodies.crate = { position = [1, 2, 3], position_range = [0.5, 0, 0], yaw_range = 1, velocity_range = [0, 0, 2] }\n\
                 start.joint_velocity_range = 3";
    let rig = rig("wheel.xml", 2000, &[CRATE, start]);
    for (expression, middle, range) in [
        ("body.crate.position.x", 1.0, 0.5),
        ("body.crate.position.y", 2.0, 0.0),
        ("2 * atan2(body.crate.orientation.z, body.crate.orientation.w)", 0.0, 1.0),
        ("body.crate.velocity.z", 0.0, 2.0),
        ("joints.velocity", 0.0, 3.0),
    ] {
        let values = rig.get(expression);
        assert!(values.iter().all(|value| (value - middle).abs() <= range + 1e-6), "{expression}");
        assert_near(&mean_and_deviation(&values), &[middle, range / 3_f64.sqrt()], 0.05 * range + 1e-6);
    }
    let limited =
        super::rig("quadruped.xml", 100, &["start = { keyframe = 'home', joint_position_range = 3 }"]);
    assert_near(
        &limited.get("all(joints.position >= joints.lower_limit and joints.position <= joints.upper_limit)"),
        &[1.0; 100],
        0.0,
    );
}
