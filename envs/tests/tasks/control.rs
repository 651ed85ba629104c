use crate::support::{CRAZYFLIE, QUAD_500, Rig, assert_near};

const RATES: &str = "action.kind = 'rates'\nsimulation.physics_rate = 400";

#[test]
fn the_rate_loop_follows_its_commands_on_both_frames() {
    for (frame, physics) in [(CRAZYFLIE, RATES), (QUAD_500, RATES), (CRAZYFLIE, "action.kind = 'rates'")] {
        let mut rig = Rig::exact(&[frame, physics]);
        let hover = rig.neutral()[0];
        rig.hold(&[hover, 0.0, 0.0, 0.0], 50);
        assert_near(&rig.get("[base.velocity, base.angular_velocity]"), &[0.0; 6], 1e-9);
        rig.hold(&[hover, 0.2, -0.1, 0.25], 60);
        assert_near(&rig.get("base.angular_velocity"), &[2.0, -1.0, 1.0], 0.15);
    }
}

#[test]
fn the_integral_takes_up_a_steady_torque() {
    let mut rig = Rig::exact(&[QUAD_500, RATES, "robot.disturbance_torque = [0.05, -0.05, 0.02]"]);
    rig.hold(&rig.neutral(), 500);
    assert_near(&rig.get("base.angular_velocity"), &[0.0; 3], 1e-3);
}

#[test]
fn roll_is_followed_at_no_thrust_and_at_full_thrust_whatever_yaw_asks() {
    for thrust in [-1.0, 1.0] {
        let mut rig = Rig::exact(&[QUAD_500, RATES]);
        rig.hold(&[thrust, 0.3, 0.0, 1.0], 60);
        assert_near(&rig.get("base.angular_velocity.xy"), &[3.0, 0.0], 0.4);
        assert_eq!(rig.get("all([rotors.speed >= 100, rotors.speed <= 850])"), [1.0]);
    }
}

#[test]
fn an_action_takes_effect_after_its_delay_to_the_physics_step() {
    let mut rig = Rig::new(
        200,
        &[
            "simulation.physics_rate = 400\nstart.rotor_speed = 0\nrandomize.action_delay.uniform = [0, 0.035]",
        ],
    );
    rig.hold(&[1.0], 5);
    let delays: Vec<f64> =
        rig.get("robot.action_delay").iter().map(|delay| (delay * 400.0).round() / 400.0).collect();
    let expected: Vec<f64> = delays.iter().map(|delay| 1.0 - ((delay - 0.05) / 0.15).exp()).collect();
    assert!(delays.contains(&0.0) && delays.contains(&0.035));
    assert_near(&rig.get("rotors.speed[2] / robot.rotor_speed_range[1]"), &expected, 1e-5);
}

#[test]
fn a_motor_slows_with_its_own_time_constant() {
    let mut rig = Rig::exact(&["start.rotor_speed = 1\nrobot.motor_slowing_factor = 2"]);
    rig.hold(&[-1.0], 30);
    assert_near(&rig.get("rotors.speed[0] / robot.rotor_speed_range[1]"), &[(-1.0_f64).exp()], 1e-7);
}
