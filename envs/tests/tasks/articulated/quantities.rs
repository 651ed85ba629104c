use rollcage_contract::VecEnv;

use super::{CRATE, exact, model, rig};
use crate::support::assert_near;

/// Pitfall P8.
#[test]
fn each_quantity_has_its_own_point_and_frame() {
    let rig = exact("puck.xml", &["start.keyframe = 'spinning'\nrobot.imu = 'rim'"]);
    let half = 0.5_f64.sqrt();
    for (expression, expected) in [
        ("base.velocity", &[0.0, -0.2, 0.0][..]),
        ("base.com_velocity", &[0.0; 3]),
        ("base.com_position - body['the puck'].position", &[0.1, 0.0, 0.0]),
        ("body[\"the *\"].angular_velocity.z", &[2.0]),
        ("site.rim.velocity", &[-2.0, -0.2, 0.0]),
        ("site.rim.body_velocity", &[-2.0, 0.0, 0.2]),
        ("site.rim.world_angular_velocity", &[0.0, 0.0, 2.0]),
        ("[imu.gyro, imu.down]", &[0.0, 2.0, 0.0, 0.0, -1.0, 0.0]),
        ("sensor['rim gyro']", &[0.0, 1.5, 0.0]),
        ("[sensor.turn.w, imu.orientation.x]", &[half, half]),
        ("body['*'].position[8]", &[9.0]),
    ] {
        assert_near(&rig.get(expression), expected, 1e-12);
    }
}

/// Pitfall E3. A free joint's angular velocity is in its body's frame, so the world's is checked too.
#[test]
fn a_yawed_gyro_reads_a_spin_about_the_world_x_axis_on_its_own_y_axis() {
    let (mut rig, half) = (exact("puck.xml", &[]), 0.5_f64.sqrt());
    rig.put(0, "physics.qpos", &[0.0, 0.0, 0.0, half, 0.0, 0.0, half, 0.0]);
    rig.put(0, "physics.qvel", &[0.0, 0.0, 0.0, 0.0, -2.0, 0.0, 0.0]);
    assert_near(&rig.get("[base.world_angular_velocity, imu.gyro]"), &[2.0, 0.0, 0.0, 0.0, -2.0, 0.0], 1e-12);
}

#[test]
fn the_contract_says_what_a_real_robot_can_know() {
    let terms = "[observations.actor]\njoints.expr = 'joints.position'\ngyro.expr = \"sensor['rim gyro']\"\n\
                 turn.expr = 'sensor.turn'\nrim.expr = 'site.rim.velocity'\nfelt.expr = 'imu.accelerometer'";
    let model = model("puck.xml", &[terms]).unwrap();
    let (contract, terms) = (model.contract(), &model.contract().observations[0].terms[1..]);
    assert_eq!(
        terms.iter().map(|term| term.sources[0].privileged).collect::<Vec<_>>(),
        [false, false, true, true, false]
    );
    assert_eq!(
        terms.iter().map(|term| term.unit.as_deref().unwrap()).collect::<Vec<_>>(),
        ["rad", "rad/s", "1", "m/s", "m/s²"]
    );
    assert_eq!((contract.joints[0].name.as_str(), contract.imu.as_deref()), ("axle", Some("the puck")));
}

/// Pitfall P6.
#[test]
fn contact_forces_are_the_weights_with_any_number_of_substeps() {
    let stack = "scene.lid = { shape = 'sphere', size = 0.1, mass = 2, position = [3, 0, 0.3] }\nrobot.base_body = 'crate'\n\
                 [observations.actor.forces]\n\
                 expr = \"[body.crate.contact_force.z, contact['crate', 'floor'].force.z, contact['crate', 'lid'].force.z, geom.floor.contact_norm, imu.accelerometer.z]\"";
    for substeps in [1, 4, 10] {
        let mut rig = rig("wheel.xml", 1, &[CRATE, stack, &format!("simulation.substeps = {substeps}")]);
        rig.hold(&[0.0], 400 / substeps);
        assert_near(&rig.observation()[3..], &[1.0, 3.0, -2.0, 3.0, 1.0].map(|mass| mass * 9.81), 0.02);
        let unread = rig.task.probe("body.lid.contact_force").err().unwrap();
        assert!(unread.to_string().contains("only if one of the task's terms reads it"));
    }
}

#[test]
fn a_scene_holds_models_and_meshes_where_they_are_put() {
    let scene = "robot.position = [0, 0, 2]\n[scene]\nfloor = { shape = 'plane', position = [0, 0, -1] }\n\
                 other = { file = 'wheel.xml', position = [5, 0, 0], rpy = [0, 1.5707963267948966, 0] }\n\
                 flag = { shape = 'sphere', size = 0.1, parent = 'wheel', position = [1, 0, 0], mass = 1 }\n\
                 part = { files = ['cube.obj', 'flat.obj'], scale = 0.1, position = [2, 2, -0.89] }";
    let mut rig = rig("wheel.xml", 40, &[scene, "simulation.substeps = 100"]);
    assert_eq!((rig.task.contract().joints.len(), rig.task.contract().action.size()), (1, 1));
    assert_near(
        &rig.get("[body['other/wheel'].position, body.flag.position]")[..6],
        &[6.0, 0.0, 0.0, 1.0, 0.0, 3.0],
        1e-6,
    );
    rig.hold(&[0.0], 5);
    let parts = rig.get("[body.part.choice, body.part.position.z]");
    parts.chunks(2).for_each(|part| assert_near(&part[1..], &[[-0.9, -0.95][part[0] as usize]], 1e-3));
    assert!((10..=30).contains(&parts.chunks(2).filter(|part| part[0] == 1.0).count()));
}
