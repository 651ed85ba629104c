use std::f64::consts::TAU;

use crate::support::{QUAD_500, Rig, assert_near, model};

const INTEGRATORS: [&str; 2] = ["simulation.integrator = 'rk4'", "simulation.integrator = 'euler'"];
const STILL: &str = "start.rotor_speed = 0\nrobot.gravity = 0";

#[test]
fn the_crazyflie_has_its_published_hover_thrust_and_lag() {
    for integrator in INTEGRATORS {
        let mut rig = Rig::exact(&[integrator]);
        assert_near(&rig.neutral(), &[0.33405; 4], 1e-5);
        assert_near(&rig.get("rotors.speed"), &[14_475.8 * TAU / 60.0; 4], 0.01);
        rig.hold(&rig.neutral(), 500);
        assert_near(
            &rig.get("[base.position, sensor.accelerometer]"),
            &[0.0, 0.0, 0.0, 0.0, 0.0, 9.81],
            1e-9,
        );

        let mut rig = Rig::exact(&[integrator, "start.rotor_speed = 0"]);
        rig.hold(&[1.0], 15);
        assert_near(&rig.get("rotors.speed[0] / robot.rotor_speed_range[1]"), &[0.632], 1e-3);
        rig.hold(&[1.0], 300);
        assert_near(&rig.get("sensor.accelerometer.z * robot.mass"), &[0.5953], 1e-4);
    }
}

#[test]
fn free_fall_follows_each_integrators_closed_form() {
    for (integrator, drop) in INTEGRATORS.into_iter().zip([0.5 * 9.81, 0.5 * 9.81 * 1.01]) {
        let mut rig = Rig::exact(&[integrator, "start.rotor_speed = 0"]);
        rig.hold(&[-1.0], 100);
        assert_near(
            &rig.get("[base.position.z, base.velocity.z, sensor.accelerometer.z]"),
            &[-drop, -9.81, 0.0],
            1e-12,
        );
    }
}

/// The published equations, written out again with nalgebra and the paper's own units.
#[test]
fn a_tumbling_flight_equals_the_published_model() {
    use nalgebra::{Quaternion, SVector, Vector3};
    type State = SVector<f64, 17>;
    let (force, torque) = (Vector3::new(0.01, -0.02, 0.005), Vector3::new(2e-5, -1e-5, 3e-5));
    let rate = |x: State, action: [f64; 4]| {
        let (q, rates) = (Quaternion::new(x[3], x[4], x[5], x[6]), Vector3::new(x[10], x[11], x[12]));
        let (inertia, mut thrust, mut moment) = (Vector3::new(3.85e-6, 3.85e-6, 5.9675e-6), 0.0, torque);
        for (rotor, (ahead, left, spin)) in
            [(1.0, -1.0, -1.0), (-1.0, -1.0, 1.0), (-1.0, 1.0, -1.0), (1.0, 1.0, 1.0)].into_iter().enumerate()
        {
            let pull = 3.16e-10 * x[13 + rotor].powi(2);
            thrust += pull;
            moment += Vector3::new(0.028 * left, -0.028 * ahead, spin * 0.005964552) * pull;
        }
        let up = (q * Quaternion::from_imag(Vector3::z()) * q.conjugate()).imag()
            + Vector3::z() * (1.0 - q.norm_squared());
        let (linear, turning) =
            ((up * thrust + force) / 0.027 - Vector3::z() * 9.81, q * Quaternion::from_imag(rates) * 0.5);
        let angular = (moment - rates.cross(&inertia.component_mul(&rates))).component_div(&inertia);
        let motors =
            [0, 1, 2, 3].map(|rotor| (21_702.0 * (action[rotor] + 1.0) / 2.0 - x[13 + rotor]) / 0.15);
        let turning = [turning.w, turning.i, turning.j, turning.k];
        State::from_vec(
            [&[x[7], x[8], x[9]][..], &turning, linear.as_slice(), angular.as_slice(), &motors].concat(),
        )
    };

    let mut rig = Rig::exact(&[
        "robot = { disturbance_force = [0.01, -0.02, 0.005], disturbance_torque = [2e-5, -1e-5, 3e-5] }",
        "start = { max_angle = 1.5, angular_velocity_range = [3, 3, 3], rotor_speed = 0.5 }",
    ]);
    let state =
        "[base.position, base.orientation, base.velocity, base.angular_velocity, rotors.speed * 30 / pi]";
    let mut x = State::from_vec(rig.get(state));
    for step in 0..100 {
        let action = [1.0, 2.0, 3.0, 4.0].map(|rotor: f64| 0.3 + 0.3 * (0.2 * f64::from(step) * rotor).sin());
        let k1 = rate(x, action);
        let k2 = rate(x + k1 * 0.005, action);
        let k3 = rate(x + k2 * 0.005, action);
        x += (k1 + 2.0 * (k2 + k3) + rate(x + k3 * 0.01, action)) * (0.01 / 6.0);
        x.rows_mut(3, 4).normalize_mut();
        rig.hold(&action, 1);
    }
    // The preset's constants are the paper's to nine digits.
    assert_near(&rig.get(state)[..13], &x.as_slice()[..13], 1e-6);
    assert_near(&rig.get(state)[13..], &x.as_slice()[13..], 1e-3);
}

#[test]
fn each_integrator_converges_at_its_order() {
    for (integrator, order) in INTEGRATORS.into_iter().zip([4.0, 1.0]) {
        let end = |integrator: &str, rate: u32| {
            let mut rig = Rig::exact(&[QUAD_500, integrator, &format!("simulation.physics_rate = {rate}")]);
            rig.put(0, "base.velocity", &[3.0, 1.0, 0.0]);
            rig.hold(&[0.5, 0.3, 0.6, 0.4], 50);
            rig.get("[base.position, base.orientation]")
        };
        let exact = end(INTEGRATORS[0], 10_000);
        let [coarse, fine] = [200, 400]
            .map(|rate| end(integrator, rate).iter().zip(&exact).map(|(a, b)| (a - b).abs()).sum::<f64>());
        assert_near(&[(coarse / fine).log2()], &[order], 0.2);
    }
}

/// Pitfall P11.
#[test]
fn more_thrust_at_the_front_left_rolls_right_and_pitches_up() {
    let frame = r#"
        simulation = { control_rate = 1e5, integrator = "euler" }
        [robot]
        inertia = [1, 1, 1]
        rotor_positions = [[0.0707, 0.0707, 0], [-0.0707, 0.0707, 0], [-0.0707, -0.0707, 0], [0.0707, -0.0707, 0]]
        rotor_spins = ["cw", "ccw", "cw", "ccw"]
        rotor_speed_range = [0, 2]
        thrust_curve = [0, 1, 0]
        torque_ratio = 0.02
    "#;
    let mut rig = Rig::exact(&[frame]);
    rig.put(0, "rotors.speed", &[2.0, 1.0, 1.0, 1.0]);
    rig.hold(&[1.0, 0.0, 0.0, 0.0], 1);
    assert_near(&rig.get("base.angular_velocity / dt"), &[0.0707, -0.0707, 0.02], 1e-6);

    assert!(model(&[]).unwrap().warnings().is_empty() && model(&[QUAD_500]).unwrap().warnings().is_empty());
    let warning = |change: &str| model(&[change]).unwrap().warnings().concat();
    assert!(warning("robot.rotor_spins = ['cw', 'cw', 'ccw', 'ccw']").contains("on one side"));
    assert!(warning("randomize.inertia.scale = [0.1, 10]").contains("no body has"));
    assert!(warning("robot.mass = 0.1").contains("cannot hover"));
    assert!(warning("robot.rotor_speed_range = [0, 21702]").contains("rpm"));
}

/// Pitfall P12, in single precision at 100 Hz.
#[test]
fn a_tumbling_body_neither_gains_nor_loses_energy() {
    let axes = [[1.0, 1.0, 1.0], [0.05, 1.0, 0.05], [1.0, 0.1, 0.3], [0.3, -0.2, 1.0], [1.0, 1.0, 0.1_f64]];
    for integrator in INTEGRATORS {
        let mut rig = Rig::new(axes.len(), &[integrator, STILL, "robot.inertia = [1.4e-5, 1.5e-5, 2.2e-5]"]);
        for (world, axis) in axes.iter().enumerate() {
            rig.put(
                world,
                "base.angular_velocity",
                &axis.map(|part| 50.0 * part / axis[0].hypot(axis[1]).hypot(axis[2])),
            );
        }
        let mut energy = rig.task.probe("dot(robot.inertia, base.angular_velocity^2)").unwrap();
        let start = energy.read(&rig.task).unwrap();
        for _ in 0..1000 {
            rig.hold(&[-1.0], 1);
            let shares: Vec<f64> =
                energy.read(&rig.task).unwrap().iter().zip(&start).map(|(now, start)| now / start).collect();
            assert_near(&shares, &[1.0; 5], 0.01);
        }
    }
}

#[test]
fn angular_momentum_is_kept_in_the_world_frame() {
    let mut rig = Rig::exact(&[
        STILL,
        "robot.inertia = [1, 1.5, 2.2]",
        "start = { max_angle = 3, angular_velocity_range = [3, 3, 3] }",
    ]);
    let momentum = "rotate(base.orientation, robot.inertia * base.angular_velocity)";
    let start = rig.get(momentum);
    rig.hold(&[-1.0], 500);
    assert_near(&rig.get(momentum), &start, 1e-6);
}

#[test]
fn drag_gives_the_terminal_speed_and_carries_the_body_with_the_wind() {
    for (drag, speed) in [
        ("robot.linear_drag = [0.1, 0.1, 0.1]", 0.027 * 9.81 / 0.1),
        ("robot.quadratic_drag = [0.1, 0.1, 0.1]", (0.027 * 9.81 / 0.1_f64).sqrt()),
    ] {
        let mut rig = Rig::exact(&[drag, "start.rotor_speed = 0\nrobot.wind = [2, -1, 0]"]);
        rig.hold(&[-1.0], 1000);
        assert_near(&rig.get("base.velocity"), &[2.0, -1.0, -speed], 1e-9);
    }

    let mut rig = Rig::exact(&["robot = { rotor_drag = [2e-6, 0, 0], angular_drag = [0, 0, 5.9675e-6] }"]);
    rig.put(0, "base.velocity", &[1.0, 1.0, 0.0]);
    rig.hold(&rig.neutral(), 100);
    assert_near(
        &rig.get("base.velocity.xy"),
        &[(-2e-6 * rig.get("sum(rotors.speed)")[0] / 0.027).exp(), 1.0],
        1e-9,
    );
    rig.put(0, "base.angular_velocity", &[0.0, 0.0, 1.0]);
    rig.hold(&rig.neutral(), 100);
    assert_near(&rig.get("base.angular_velocity.z"), &[(-1.0_f64).exp()], 1e-9);
}

#[test]
fn a_hexarotor_with_canted_rotors_and_an_offset_centre_hovers_at_its_neutral_action() {
    let around = |entry: fn(f64, f64) -> [f64; 3]| -> Vec<[f64; 3]> {
        (0..6).map(|rotor| entry(f64::from(rotor) * TAU / 6.0, f64::from(1 - rotor % 2 * 2))).collect()
    };
    let positions = around(|angle, _| [0.04 * angle.cos(), 0.04 * angle.sin(), 0.0]);
    let axes = around(|angle, side| [-0.3 * side * angle.sin(), 0.3 * side * angle.cos(), 1.0]);
    let frame = format!(
        "[robot]\nrotor_positions = {positions:?}\nrotor_axes = {axes:?}\ncenter_of_mass = [0.003, 0, 0]"
    );
    let mut rig = Rig::exact(&[&frame, "robot.rotor_spins = ['cw', 'ccw', 'cw', 'ccw', 'cw', 'ccw']"]);
    assert!(rig.neutral()[0] > rig.neutral()[3] + 0.05);
    rig.hold(&rig.neutral(), 100);
    assert_near(&rig.get("[base.angular_velocity, base.velocity.z]"), &[0.0; 4], 1e-9);
}
