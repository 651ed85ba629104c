//! Small models whose behaviour is known exactly, most of them from the pitfalls of other simulators.

use std::f64::consts::TAU;
use std::sync::Arc;

use rollcage_kernels::Layout;
use rollcage_rigid::{Error, Physics, Push, Settings};
use rollcage_scene::Model;
use rollcage_scene::model::{MotorCurve, Sensor, SensorKind};

use crate::support::{Worlds, cpu, difference, largest, parse, reference};

fn model(option: &str, bodies: &str, rest: &str) -> Model {
    parse(&format!("<mujoco><option {option}/><worldbody>{bodies}</worldbody>{rest}</mujoco>"))
}

const FLOOR: &str = "<geom type='plane' size='1 1 1'/>";

#[test]
fn a_pendulum_has_its_period() {
    let bob =
        "<body><joint axis='0 1 0'/><inertial pos='0 0 -0.7' mass='3' diaginertia='0.02 0.02 0.02'/></body>";
    let mut pendulum = model("integrator='RK4'", bob, "");
    pendulum.options.timestep = TAU * ((0.02 + 3.0 * 0.49) / (3.0 * 9.81 * 0.7_f64)).sqrt() / 400.0;
    let mut worlds = Worlds::new(&pendulum, &reference(), 1);
    worlds.set(worlds.state.qpos, &[1e-4]);
    worlds.step(500);
    // After a period and a quarter it passes through the bottom.
    assert!(worlds.all(worlds.state.qpos)[0].abs() < 1e-11 && worlds.all(worlds.state.qvel)[0] < -3e-4);
}

#[test]
fn a_block_holds_on_a_slope_below_its_friction_angle_and_slides_above_it() {
    let acceleration = |slope: f64| {
        let (sine, cosine) = slope.atan().sin_cos();
        let option = format!("cone='elliptic' impratio='100' gravity='{} 0 {}'", 9.81 * sine, -9.81 * cosine);
        let block = "<body pos='0 0 0.01'><freejoint/><geom type='box' size='0.2 0.2 0.01' friction='0.5' priority='1'/></body>";
        let mut worlds = Worlds::new(&model(&option, &format!("{FLOOR}{block}"), ""), &cpu(), 1);
        worlds.step(1000);
        (worlds.all(worlds.state.qvel)[0] / 2.0, 9.81 * (sine - 0.5 * cosine))
    };
    assert!(acceleration(0.45).0.abs() < 1e-4);
    let (found, coulomb) = acceleration(0.8);
    assert!((found / coulomb - 1.0).abs() < 0.03, "{found} against {coulomb}");
}

#[test]
fn m11_a_motor_gives_its_gear_times_its_clamped_control_within_the_joints_range() {
    for (range, torque) in [("", 150.0), ("actuatorfrcrange='-100 100'", 100.0)] {
        for inertia in [0.1, 7.0] {
            let wheel = format!(
                "<body><joint name='j' {range}/><inertial pos='0 0 0' mass='1' diaginertia='{inertia} {inertia} {inertia}'/></body>"
            );
            let motor = "<actuator><motor joint='j' gear='150' ctrlrange='-1 1'/></actuator>";
            let mut worlds = Worlds::new(&model("", &wheel, motor), &reference(), 1);
            worlds.set(worlds.state.ctrl, &[2.0]);
            worlds.step(1);
            assert_eq!(worlds.all(worlds.state.joint_force), [torque]);
            assert!(difference(&worlds.all(worlds.state.acceleration), &[torque / inertia]) < 1e-10);
        }
    }
}

#[test]
fn p1_contacts_beyond_the_room_are_counted_and_by_default_there_is_room() {
    let boxes: String = (0..12)
        .map(|n| {
            format!(
                "<body pos='{} {} {}'><freejoint/><geom type='box' size='0.05 0.05 0.05'/></body>",
                0.101 * f64::from(n % 2) + 0.01 * f64::from(n / 4),
                0.101 * f64::from(n / 2 % 2),
                0.06 + 0.11 * f64::from(n / 4)
            )
        })
        .collect();
    let pile = model("", &format!("{FLOOR}{boxes}"), "");
    let [cramped, ample] = [Some(8), None].map(|contacts| {
        let mut worlds = Worlds::with(&pile, &Settings { contacts, ..Settings::default() }, &cpu(), 1, 200);
        worlds.step(1);
        let heights = worlds.all(worlds.state.qpos).chunks(7).map(|pose| pose[2]).collect::<Vec<_>>();
        worlds.reset();
        (worlds.buffer.read(worlds.state.overflow).unwrap()[0], heights)
    });
    assert!(cramped.0 >= 16, "four boxes on the floor need 16, and a reset does not hide that");
    assert_eq!(ample.0, 0);
    assert!(difference(&ample.1, &[[0.05; 4], [0.15; 4], [0.25; 4]].concat()) < 3e-3, "{:?}", ample.1);
}

#[test]
fn p3_a_pinched_part_holds_for_a_minute_and_falls_when_let_go() {
    let pad = |side: f64| {
        format!(
            "<body pos='{} 0 0'><joint name='pad{side}' type='slide' axis='{} 0 0' damping='5'/><geom size='0.005 0.015 0.015' mass='0.1'/></body>",
            0.025 * side,
            -side
        )
    };
    let part = "<body><freejoint/><geom size='0.02 0.02 0.02' mass='0.05'/></body>";
    let rest = "<default><geom type='box' friction='0.7' solref='0.01 1' solimp='0.95 0.99 0.001'/></default>\
                <actuator><motor joint='pad1'/><motor joint='pad-1'/></actuator>";
    let gripper = model(
        "cone='elliptic' impratio='100' integrator='implicitfast'",
        &format!("{part}{}{}", pad(1.0), pad(-1.0)),
        rest,
    );
    let mut worlds = Worlds::with(&gripper, &Settings::default(), &cpu(), 2, 500);
    worlds.set(worlds.state.ctrl, &[20.0, 20.0, 0.2, 0.2]);
    worlds.step(1);
    assert!(worlds.get(worlds.state.qpos, 1)[2] < -0.1);
    worlds.step(59);
    let slip = -worlds.get(worlds.state.qpos, 0)[2];
    println!("slip in 60 s: {:.3} mm", slip * 1e3);
    assert!(slip.abs() < 1e-3, "{slip}");
}

#[test]
fn p6_a_resting_box_bears_its_weight_with_any_substeps_and_iterations() {
    let block = "<body pos='0 0 0.1'><freejoint/><geom type='box' size='0.1 0.1 0.1' mass='1'/></body>";
    let mut resting = model("", &format!("{FLOOR}{block}"), "");
    let sensor = |on: usize| Sensor {
        name: String::new(),
        kind: SensorKind::ContactForce { on: vec![on], from: None },
        cutoff: None,
    };
    resting.sensors = vec![sensor(1), sensor(0)];
    for (substeps, iterations) in [(1, 100), (4, 100), (10, 100), (1, 1), (4, 2), (10, 5)] {
        let mut worlds =
            Worlds::with(&resting, &Settings { iterations, ..Settings::default() }, &cpu(), 1, substeps);
        worlds.step(600 / substeps);
        let readings = worlds.all(worlds.state.readings);
        assert!(
            difference(&readings, &[0.0, 0.0, 9.81, 0.0, 0.0, -9.81]) < 2e-3,
            "{substeps}, {iterations}: {readings:?}"
        );
    }
}

#[test]
fn p7_a_push_turns_with_the_body_if_asked_and_ends_with_zero_or_a_reset() {
    let yawed =
        model("gravity='0 0 0'", "<body euler='0 0 90'><freejoint/><geom size='0.1' mass='1'/></body>", "");
    for (in_body_frame, expected) in [(true, [0.0, 1.0, 0.0]), (false, [1.0, 0.0, 0.0])] {
        let settings = Settings { pushes: vec![Push { body: 1, in_body_frame }], ..Settings::default() };
        let mut worlds = Worlds::with(&yawed, &settings, &reference(), 1, 1);
        let push = worlds.state.pushes[0];
        let ends: [fn(&mut Worlds); 2] =
            [|worlds| worlds.set(worlds.state.pushes[0], &[0.0; 6]), Worlds::reset];
        for end in ends {
            worlds.set(push, &[1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
            worlds.step(1);
            assert!(difference(&worlds.all(worlds.state.acceleration)[..3], &expected) < 1e-12);
            end(&mut worlds);
            worlds.step(1);
            assert!(difference(&worlds.all(worlds.state.acceleration), &[0.0; 6]) < 1e-12);
        }
    }
}

#[test]
fn p8_the_origin_moves_while_the_centre_of_mass_rests() {
    let body = "<body name='b'><freejoint/><inertial pos='0.1 0 0' mass='1' diaginertia='1 1 1'/></body>";
    let sensors = "<sensor><framelinvel objtype='xbody' objname='b'/><framelinvel objtype='body' objname='b'/></sensor>";
    let mut worlds = Worlds::new(&model("gravity='0 0 0'", body, sensors), &reference(), 1);
    worlds.set(worlds.state.qvel, &[0.0, -0.2, 0.0, 0.0, 0.0, 2.0]);
    worlds.step(1);
    assert!(difference(&worlds.all(worlds.state.readings), &[0.0, -0.2, 0.0, 0.0, 0.0, 0.0]) < 1e-15);
}

#[test]
fn p10_a_motor_keeps_within_its_curve_and_its_cap() {
    let wheel = "<body><joint name='j'/><geom size='0.2'/></body>";
    let mut motor = model("", wheel, "<actuator><motor joint='j' forcerange='-15 15'/></actuator>");
    motor.actuators[0].curve = Some(MotorCurve { stall: 20.0, no_load_speed: 10.0 });
    let mut worlds = Worlds::new(&motor, &reference(), 3);
    worlds.set(worlds.state.qvel, &[5.0; 3]);
    worlds.set(worlds.state.ctrl, &[-100.0, 3.0, 100.0]);
    worlds.step(1);
    assert_eq!(worlds.all(worlds.state.joint_force), [-15.0, 3.0, 10.0]);
    worlds.step(3000);
    assert!((worlds.all(worlds.state.qvel)[2] - 10.0).abs() < 1e-6);
}

#[test]
fn p10_a_light_finger_keeps_to_its_speed_limit_and_still_grips_with_its_whole_force() {
    let finger = "<body><joint name='j' type='slide' axis='1 0 0' range='-0.05 0.05'/><geom size='0.01' mass='0.015'/></body>";
    for integrator in ["Euler", "implicitfast", "RK4"] {
        let mut hand = model(
            &format!("integrator='{integrator}'"),
            finger,
            "<actuator><motor joint='j' forcerange='-20 20'/></actuator>",
        );
        hand.actuators[0].curve = Some(MotorCurve { stall: 200.0, no_load_speed: 0.2 });
        let mut worlds = Worlds::new(&hand, &cpu(), 2);
        worlds.set(worlds.state.ctrl, &[100.0, -100.0]);
        for _ in 0..100 {
            worlds.step(1);
            assert!(largest(worlds.all(worlds.state.qvel)) < 0.2001, "{integrator}");
        }
        assert!(difference(&worlds.all(worlds.state.qvel), &[0.2, -0.2]) < 1e-4, "{integrator}");
        assert!(largest(worlds.all(worlds.state.actuator_force)) < 1e-3, "it coasts");
        worlds.step(500);
        assert!(difference(&worlds.all(worlds.state.joint_force), &[20.0, -20.0]) < 1e-3, "{integrator}");
    }
}

#[test]
fn a_steep_motor_behind_a_joints_force_limit_gives_the_lesser_of_the_two() {
    let finger = "<body><joint name='j' type='slide' axis='1 0 0' range='-0.05 0.05' actuatorfrcrange='-2 2'/><geom size='0.01' mass='0.015'/></body>";
    for gear in [1.0, -1.0] {
        let mut hand = model("", finger, &format!("<actuator><motor joint='j' gear='{gear}'/></actuator>"));
        hand.actuators[0].curve = Some(MotorCurve { stall: 5.0, no_load_speed: 0.2 });
        let mut worlds = Worlds::new(&hand, &cpu(), 2);
        worlds.set(worlds.state.ctrl, &[10.0 * gear, -10.0 * gear]);
        worlds.step(50);
        assert!(difference(&worlds.all(worlds.state.qvel), &[0.2, -0.2]) < 1e-4, "gear {gear}");
        worlds.step(500);
        assert!(difference(&worlds.all(worlds.state.joint_force), &[2.0, -2.0]) < 1e-3, "gear {gear}");
    }
}

#[test]
fn time_does_not_drift_in_single_precision() {
    let mut worlds = Worlds::with(
        &model("", "<body><joint/><geom size='1'/></body>", ""),
        &Settings::default(),
        &cpu(),
        1,
        1000,
    );
    worlds.step(300);
    assert!((worlds.all(worlds.state.time)[0] - 600.0).abs() < 1e-4);
}

#[test]
fn a_joint_that_nothing_resists_is_refused_by_name() {
    let twins =
        model("", "<body name='arm'><joint name='one'/><joint name='two'/><geom size='0.1'/></body>", "");
    let error = Physics::new(Arc::new(twins), &Settings::default(), &mut Layout::new(0)).unwrap_err();
    assert!(matches!(&error, Error::Singular { joint, body } if joint == "one" && body == "arm"), "{error}");
}

#[test]
fn a_chain_that_would_take_minutes_to_prepare_is_refused() {
    let link = "<body name='link{}' pos='0 0 0.1'><joint type='ball'/><geom size='0.01'/>";
    let links: String = (0..80).map(|number| link.replace("{}", &number.to_string())).collect();
    let rope = model("", &(links + &"</body>".repeat(80)), "");
    let error = Physics::new(Arc::new(rope), &Settings::default(), &mut Layout::new(0)).unwrap_err();
    assert!(matches!(&error, Error::TooDeep(body) if body == "link64"), "{error}");
}
