//! The car's motion, the rules of the road, the reward and the score.

use super::{in_town, on_straight};
use crate::support::{assert_near, mean_and_deviation};

const TO_THE_END: &str = "terminations.end = { expr = 'route.finished', success = true }";

#[test]
fn p13_a_kinematic_car_circles_at_the_radius_of_its_middle() {
    let mut rig = on_straight(&["robot.axles = [1.25, 1.25]\naction.steering = 0.2"]);
    rig.put(0, "car.speed", &[5.0]);
    rig.hold(&[1.0, 0.0], 10);
    let mut across = Vec::new();
    for _ in 0..160 {
        rig.hold(&[1.0, 0.0], 1);
        across.push(rig.get("base.position.y")[0]);
    }
    let span =
        across.iter().copied().fold(f64::MIN, f64::max) - across.iter().copied().fold(f64::MAX, f64::min);
    assert_near(&[0.5 * span], &[12.40], 0.01);
    assert_near(&rig.get("[norm(car.acceleration), car.yaw_rate]"), &[25.0 / 12.40, 5.0 / 12.40], 0.01);
}

#[test]
fn each_soft_penalty_multiplies_the_percentage_of_the_route() {
    let reward =
        "rewards.alive = { expr = '0' }\nrewards.carl.term = 'route_completion'\nroute.length = [200, 200]";
    // Each case is a speed, a shift to the left, and the factor. The limit is 10 m/s and a lane is 4 m wide.
    for (speed, shift, factor) in
        [(8.0, 0.0, 1.0), (8.0, -0.5, 0.75), (11.115, 1.0, 0.25), (8.0, 3.0, 0.0), (8.0, -2.5, 0.0)]
    {
        let mut rig = on_straight(&[reward]);
        rig.put_beside(0, [0.0, shift, 0.0]);
        rig.put(0, "car.speed", &[speed]);
        rig.hold(&[0.0, 0.0], 2);
        assert_near(&rig.read(|step| step.reward), &[factor * speed * 0.1 / 2.0], 1e-3);
    }

    let mut rig = on_straight(&[reward]);
    rig.put(0, "car.speed", &[8.0]);
    rig.put(0, "car.since_near_miss", &[49.0]);
    rig.put(0, "comfort.since", &[60.0, 10.0, 10.0, 49.0, 60.0, 60.0]);
    rig.hold(&[0.0, 0.0], 1);
    assert_near(&rig.read(|step| step.reward), &[0.4 * 0.5 * 0.75], 1e-3);
    rig.hold(&[0.0, 0.0], 11);
    assert_near(&rig.read(|step| step.reward), &[0.4 * (1.0 - 2.0 / 12.0)], 1e-3);
}

#[test]
fn hard_braking_breaks_only_the_limits_of_comfort_that_it_exceeds() {
    let mut rig = on_straight(&["robot.comfort = { acceleration = [-4.05, 2.4], longitudinal_jerk = 4.13 }"]);
    rig.put(0, "car.speed", &[20.0]);
    rig.hold(&[0.0, -0.1], 20);
    assert_eq!(rig.get("infractions.since_discomfort < 50"), [0.0; 6]);
    rig.hold(&[0.0, -0.8], 10);
    assert_eq!(rig.get("infractions.since_discomfort < 50"), [1.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
}

#[test]
fn the_score_falls_by_the_share_that_was_driven_in_the_opposing_lane() {
    let mut rig = on_straight(&["route.length = [100, 100]"]);
    rig.put(0, "car.speed", &[10.0]);
    rig.hold(&[0.0, 0.0], 59);
    rig.put_beside(0, [0.0, 4.0, 0.0]);
    rig.hold(&[0.0, 0.0], 20);
    assert_near(
        &rig.get("[route.completion, infractions.outside_lanes, route.score]"),
        &[0.8, 21.0 / 80.0, 59.0],
        0.02,
    );
    assert_near(&rig.get("[route.offset, route.goal, road.corners_off]"), &[4.0, 20.0, -4.0, 0.0], 0.02);
    for (shift, corners, is_under) in [(1.5, 2.0, 1.0), (1.0, 2.0, 0.0), (1.0, 4.0, 0.0)] {
        rig.put_beside(0, [0.0, shift, 0.0]);
        assert_eq!(rig.get("[road.corners_off, road.is_under]"), [corners, is_under]);
    }
}

#[test]
fn the_rule_based_driver_commits_no_infraction_and_a_reckless_one_is_scored_for_each() {
    let task = "route.length = [400, 400]\nepisode.duration = 400\ntraffic = { cars = 12, pedestrians = 6 }
        metrics.score = { expr = 'route.score', reduce = 'last' }\nmetrics.corners = { expr = 'road.corners_off', reduce = 'max' }";
    let (mut rig, mut scores) = (in_town(16, &[task, TO_THE_END]), [None; 16]);
    while scores.contains(&None) {
        rig.drive(|_, _| ());
        let ends = rig.read(|step| step.terminated).into_iter().zip(rig.read(|step| step.truncated));
        for (world, _) in ends.enumerate().filter(|(_, (one, other))| one + other > 0.0) {
            scores[world]
                .get_or_insert(rig.figure(world, "metrics/score") - rig.figure(world, "metrics/corners"));
        }
    }
    assert_eq!(scores, [Some(100.0); 16]);

    let mut rig = in_town(16, &[task, "route.length = [2000, 2000]"]);
    for _ in 0..1500 {
        let speeds = rig.get("car.speed");
        rig.drive(|world, action| action[1] = 0.2 * (4.0 - speeds[world]));
    }
    let all = rig.get(
        "[infractions.pedestrians, infractions.vehicles, infractions.red_lights, infractions.stop_signs,
          route.completion * (1 - infractions.outside_lanes), route.score]",
    );
    for car in all.chunks(6) {
        let penalty: f64 =
            [0.5, 0.6, 0.7, 0.8_f64].iter().zip(car).map(|(factor, count)| factor.powf(*count)).product();
        assert_near(&[car[5]], &[100.0 * car[4] * penalty], 1e-3);
    }
    assert!((1..4).all(|kind| all.iter().skip(kind).step_by(6).any(|count| *count > 0.0)), "{all:?}");
}

#[test]
fn drawn_friction_bounds_how_hard_a_dynamic_car_brakes() {
    let mut rig = in_town(64, &["robot.model = 'dynamic'\nrandomize.friction.uniform = [0.3, 0.9]"]);
    (0..64).for_each(|world| rig.put(world, "car.speed", &[10.0]));
    rig.hold(&[0.0, -1.0], 2);
    let frictions = rig.get("robot.friction");
    assert!(mean_and_deviation(&frictions)[1] > 0.1);
    assert_near(&rig.get("-car.acceleration.x / 9.81"), &frictions, 1e-3);
}
