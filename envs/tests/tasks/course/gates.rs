use nalgebra::Rotation3;

use super::{Point, assert_fills, scattered};
use crate::support::{Rig, assert_near, model};

/// Three gates in a row, 2 m apart.
const ROW: &str = r#"
    start.position = [0, 0, 2]
    rewards.progress.expr = "gates.progress"
    rewards.passed.expr = "gates.just_passed"
    gates = { count = 3, opening = [1.0, 0.8], border = 0.2, thickness = 0.1, robot_radius = 0.1, distance = 2, height = 2 }
"#;
const WINDING: &str = r#"
    start.max_angle = 1.0
    gates = { distance = 5, distance_range = 1, sideways_range = 1.5, height_range = 0.5, yaw_range = 0.4 }
"#;
const ENDS: &str = r#"
    terminations.finished = { expr = "gates.finished", success = true }
    terminations.hit.expr = "gates.hit"
    terminations.missed.expr = "gates.missed"
    metrics.passed = { expr = "gates.passed", reduce = "last" }
"#;

fn heading(direction: &Point) -> Rotation3<f64> {
    Rotation3::from_euler_angles(0.0, 0.0, direction.y.atan2(direction.x))
}

#[test]
fn each_gate_is_placed_from_the_one_before_and_the_first_from_the_robot() {
    let rig = Rig::new(200, &[ROW, WINDING]);
    let positions = rig.points("[base.position, gates.position]");
    let directions = rig.points("[rotate(base.rotation, [1, 0, 0]), gates.direction]");
    for gate in 1..4 {
        let of_worlds = || (gate..positions.len()).step_by(4);
        let back = |at: usize| heading(&directions[at - 1]).inverse();
        let offsets: Vec<Point> =
            of_worlds().map(|at| back(at) * (positions[at] - positions[at - 1])).collect();
        assert_fills(offsets.iter().map(|offset| offset.x), [4.0, 6.0]);
        assert_fills(offsets.iter().map(|offset| offset.y), [-1.5, 1.5]);
        assert_fills(of_worlds().map(|at| positions[at].z), [1.5, 2.5]);
        assert_fills(of_worlds().map(|at| (back(at) * directions[at]).y.asin()), [-0.4, 0.4]);
    }
}

/// The reference walks along each line in small steps, and asks of each point whether it is in one of four bars.
#[test]
fn a_step_passes_hits_or_misses_as_the_points_along_it_do() {
    const WORLDS: usize = 1000;
    let mut rig = Rig::new(WORLDS, &[ROW, WINDING]);
    let (gates, ways) = (rig.points("gates.next.position"), rig.points("gates.next.direction"));
    let ends = [1, 2]
        .map(|seed| (0..WORLDS).map(|world| scattered(seed, world, [1.0, 1.2, 0.9])).collect::<Vec<_>>());
    for (name, ends) in ["gates.origin", "base.position"].into_iter().zip(&ends) {
        let in_world = (0..WORLDS).map(|world| gates[world] + heading(&ways[world]) * ends[world]);
        rig.put_points(name, &in_world.collect::<Vec<_>>());
    }

    let bars = [([0.6, 0.0], [0.1, 0.6]), ([0.0, 0.5], [0.7, 0.1])];
    let depth = |point: Point| {
        let within = |([y, z], [width, height]): ([f64; 2], [f64; 2])| {
            let beyond = point.abs() - Point::new(0.0, y, z);
            (Point::new(0.05, width, height).add_scalar(0.1) - beyond.abs()).min()
        };
        within(bars[0]).max(within(bars[1]))
    };
    let mut counts = [0.0; 3];
    for (world, found) in rig.get("[gates.passed + 0, gates.hit + 0, gates.missed + 0]").chunks(3).enumerate()
    {
        let (from, to) = (ends[0][world], ends[1][world]);
        let deepest =
            (0..=2000).map(|step| depth(from.lerp(&to, f64::from(step) / 2000.0))).fold(f64::MIN, f64::max);
        if deepest.abs() < 0.002 {
            continue;
        }
        let (hit, crossing) = (deepest > 0.0, from.lerp(&to, from.x / (from.x - to.x)));
        let (crossed, inside) =
            (from.x < 0.0 && to.x > 0.0 && !hit, crossing.y.abs() < 0.5 && crossing.z.abs() < 0.4);
        assert_eq!(found, [crossed && inside, hit, crossed && !inside].map(f64::from), "from {from} to {to}");
        counts.iter_mut().zip(found).for_each(|(count, found)| *count += found);
    }
    assert!(counts.iter().all(|count| *count >= 10.0), "{counts:?}");
}

/// At 450 m/s the first step of 0.01 s goes through two gates, and no step ends near one.
#[test]
fn a_flight_is_judged_however_fast_it_is() {
    for (side, speed, steps, end, passed) in [
        (0.0, 7.0, 86, "finished", 3.0),
        (0.0, 450.0, 2, "finished", 3.0),
        (0.39, 450.0, 2, "finished", 3.0),
        (0.41, 450.0, 1, "hit", 0.0),
        (0.79, 450.0, 1, "hit", 0.0),
        (0.81, 450.0, 1, "missed", 0.0),
    ] {
        let mut rig = Rig::exact(&[ROW, ENDS]);
        rig.put(0, "base.position", &[0.0, side, 2.0]);
        rig.put(0, "base.velocity", &[speed, 0.0, 0.0]);
        rig.hold(&rig.neutral(), steps);
        let figures =
            [&format!("ends/{end}"), "metrics/passed", "rewards/passed"].map(|name| rig.figure(0, name));
        assert_eq!(figures, [1.0, passed, passed], "{side} m aside at {speed} m/s");
        assert_eq!(rig.get("[gates.passed, gates.progress]"), [0.0; 2], "the next episode starts afresh");
    }
}

#[test]
fn progress_is_towards_the_next_gate_and_going_back_passes_nothing() {
    let mut rig = Rig::exact(&[ROW]);
    rig.put(0, "base.velocity", &[30.0, 0.0, 0.0]);
    rig.hold(&rig.neutral(), 10);
    let state = "[gates.passed, gates.progress, gates.next.position.x, gates.after.position.x]";
    assert_near(&rig.get(state), &[1.0, 0.3, 4.0, 6.0], 1e-6);
    for (speed, progress) in [(-30.0, -0.3), (30.0, 0.3)] {
        rig.put(0, "base.velocity", &[speed, 0.0, 0.0]);
        rig.hold(&rig.neutral(), 10);
        assert_near(&rig.get(state), &[1.0, progress, 4.0, 6.0], 1e-6);
    }
}

#[test]
fn a_course_that_cannot_be_flown_is_refused() {
    for (layer, key, words) in [
        ("gates.count = 33", "gates.count", "from 1 to 32"),
        ("gates.robot_radius = 0.4", "gates.opening", "too small"),
        ("gates.distance_range = 2", "gates.distance_range", "less than 2"),
        ("gates.yaw_range = 20", "gates.yaw_range", "from 0 to 1.57"),
        ("gates = { yaw_range = 1, sideways_range = 2 }", "gates.distance", "in or past a gate"),
        ("rewards = { progress.expr = '1', passed.expr = '1' }", "gates", "would do nothing"),
    ] {
        let Err(fault) = model(&[ROW, layer]) else { panic!("{layer} was let through") };
        assert!(fault.key == key && fault.message.contains(words), "{layer}: {fault}");
    }
}

/// A ring of beams inside a gate meets its posts at the sides, and a ring that is tipped over meets its bars.
#[test]
fn a_lidar_sees_the_gates_where_they_are() {
    let sensed = r#"
        lidars = { level.beams = 4, upright = { beams = 4, rpy = [1.5707963, 0, 0] } }
        metrics.seen.expr = "sum(lidars.level + lidars.upright)"
    "#;
    let mut rig = Rig::new(20, &[ROW, WINDING, sensed, "start.max_angle = 0"]);
    let ways = rig.points("gates.next.direction");
    rig.put_points("base.position", &rig.points("gates.next.position + 0.02 * gates.next.direction"));
    for (world, way) in ways.iter().enumerate() {
        let half = 0.5 * way.y.atan2(way.x);
        rig.put(world, "base.orientation", &[half.cos(), 0.0, 0.0, half.sin()]);
    }
    rig.hold(&rig.neutral(), 1);
    let seen = rig.get("[lidars.level[1], lidars.level[3], lidars.upright[1], lidars.upright[3]]");
    assert_near(&seen, &[0.5, 0.5, 0.4, 0.4].repeat(20), 1e-4);
}
