//! Several cars of the policy in one world.

use rollcage_contract::VecEnv;

use super::{in_town, on_straight};
use crate::support::assert_near;

#[test]
fn v8_a_car_that_reaches_its_goal_leaves_or_stays_and_the_world_waits_for_the_others() {
    for when_done in ["leave", "stay"] {
        let task = format!(
            "robot = {{ count = 3, when_done = '{when_done}' }}
             start.radius = 60
             route.length = [3, 3]
             perception = {{ agents = 2, range = 140 }}
             terminations.goal = {{ expr = 'route.finished', success = true }}"
        );
        let mut rig = on_straight(&[&task]);
        let seen = |rig: &crate::support::Rig| {
            rig.get("agents.nearest")[14..28].chunks(7).filter(|car| car[5] > 0.0).count()
        };
        assert_eq!((rig.read(|step| step.active), seen(&rig)), (vec![1.0; 3], 2));

        // Only the first moves.
        let mut steps = 0;
        while rig.read(|step| step.terminated) == [0.0; 3] {
            rig.hold(&[0.0, 0.3, 0.0, 0.0, 0.0, 0.0], 1);
            steps += 1;
            assert!(steps < 50);
        }
        assert_eq!(
            [rig.read(|step| step.terminated), rig.read(|step| step.active)],
            [[1.0, 0.0, 0.0], [0.0, 1.0, 1.0]]
        );
        assert_eq!([rig.figure(0, "success"), rig.figure(0, "length")], [1.0, steps as f64]);
        let place = rig.get("base.position")[..3].to_vec();
        rig.hold(&[1.0, 1.0, 0.0, 0.0, 0.0, 0.0], 2);
        assert_eq!(
            [rig.read(|step| step.reward), rig.read(|step| step.terminated)],
            [[0.0, 1.0, 1.0], [0.0; 3]]
        );
        assert_eq!(
            (&rig.get("base.position")[..3], seen(&rig)),
            (&place[..], if when_done == "stay" { 2 } else { 1 })
        );

        rig.put_beside(1, [1.0, 0.0, 0.0]);
        assert_eq!(rig.get("infractions.vehicles")[1], f64::from(when_done == "stay"));
        for _ in 0..900 {
            if rig.read(|step| step.active)[0] == 0.0 {
                rig.put(1, "car.covered", &[3.0]);
                rig.hold(&[0.0, 0.3], 1);
            }
        }
        assert_eq!((rig.read(|step| step.active), rig.get("time")), (vec![1.0; 3], vec![0.0; 3]));
    }
}

#[test]
fn v8_no_car_starts_in_collision_or_off_the_road() {
    let rig = in_town(
        32,
        &["robot.count = 32\ntraffic = { cars = 20, pedestrians = 10 }\nmap.source = 'town:0-3'"],
    );
    let (active, places) = (rig.read(|step| step.active), rig.get("base.position"));
    assert!(active.iter().sum::<f64>() > 0.99 * 1024.0);
    let faults =
        rig.get("road.corners_off + infractions.vehicles + infractions.pedestrians + (not road.in_lane)");
    assert_eq!(faults, [0.0; 1024]);
    for (one, other) in (0..1024).flat_map(|one| (one % 32..one).step_by(32).map(move |other| (one, other))) {
        let distance =
            (places[3 * one] - places[3 * other]).hypot(places[3 * one + 1] - places[3 * other + 1]);
        assert!(distance > 3.0 || active[one] * active[other] == 0.0);
    }
}

#[test]
fn a_car_that_finds_no_room_takes_no_part() {
    let mut rig = on_straight(&["robot.count = 20\nstart.radius = 8"]);
    let active = rig.read(|step| step.active);
    assert!((2.0..12.0).contains(&active.iter().sum::<f64>()), "{active:?}");
    rig.hold(&[0.0, 0.0], 1);
    assert_eq!((rig.read(|step| step.reward), rig.get("infractions.vehicles")), (active, vec![0.0; 20]));
}

#[test]
fn boxes_collide_at_their_full_size() {
    // The car is 4.508 × 1.61 m. One that is turned by 45° reaches 2.163 m along each axis.
    let turn = std::f64::consts::FRAC_PI_4;
    for (place, touches) in [
        ([4.49, 0.0, 0.0], true),
        ([4.53, 0.0, 0.0], false),
        ([-2.0, 1.59, 0.0], true),
        ([-2.0, 1.63, 0.0], false),
        ([4.39, 1.0, turn], true),
        ([4.44, 1.0, turn], false),
        ([3.6, -2.2, turn], false),
    ] {
        let mut rig = on_straight(&["robot.count = 2"]);
        rig.put_beside(1, place);
        rig.hold(&[0.0, 0.0], 3);
        assert_eq!(rig.get("infractions.vehicles"), [f64::from(touches); 2], "{place:?}");
    }
}

#[test]
fn the_time_to_collision_is_the_gap_over_the_closing_speed() {
    let mut rig = on_straight(&["robot.count = 2"]);
    rig.put_beside(1, [15.508, 0.0, 0.0]);
    rig.put(0, "car.speed", &[5.0]);
    rig.hold(&[0.0, 0.0], 2);
    assert_near(
        &rig.get("[agents.time_to_collision, leader.gap, leader.speed]")[..3],
        &[2.0, 10.0, 0.0],
        0.01,
    );
    rig.hold(&[0.0, 0.0], 12);
    assert_eq!(rig.get("infractions.since_near_miss < 0.05"), [1.0, 0.0]);
}

/// With over 256 actors, a street looks them up in buckets.
#[test]
fn each_car_lists_the_nearest_that_a_search_of_all_finds() {
    for count in [24, 260] {
        let mut rig = in_town(2, &[&format!("robot.count = {count}\nstart.radius = {}", 2 * count + 40)]);
        (0..10).for_each(|_| _ = rig.drive(|_, _| ()));
        let (cars, lists) =
            (rig.get("[base.position.xy, car.heading, car.speed]"), rig.get("agents.nearest"));
        let (active, mut listed) = (rig.read(|step| step.active), 0);
        for column in (0..rig.task.columns()).filter(|column| active[*column] > 0.0) {
            let own = &cars[4 * column..];
            let others =
                (column % 2..2 * count).step_by(2).filter(|other| *other != column && active[*other] > 0.0);
            let sighting = |other: usize| {
                let ([x, y, turn], (sine, cosine)) =
                    ([0, 1, 2].map(|at| cars[4 * other + at] - own[at]), own[2].sin_cos());
                [
                    x * cosine + y * sine,
                    y * cosine - x * sine,
                    turn.cos(),
                    turn.sin(),
                    cars[4 * other + 3],
                    4.508,
                    1.61,
                ]
            };
            let mut near: Vec<_> = others.map(sighting).filter(|car| car[0].hypot(car[1]) <= 50.0).collect();
            near.sort_by(|a, b| a[0].hypot(a[1]).total_cmp(&b[0].hypot(b[1])));
            listed += near.len().min(8);
            near.resize(8, [0.0; 7]);
            assert_near(&lists[56 * column..][..56], near.as_flattened(), 1e-3);
        }
        assert!(listed > 4 * count);
    }
}
