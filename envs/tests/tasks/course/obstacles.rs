use nalgebra::Rotation3;
use rollcage_contract::{Start, VecEnv};

use super::{Point, assert_fills, scattered};
use crate::refusals::assert_refused;
use crate::support::{Rig, assert_near};

const READ: &str = "metrics.room.expr = 'obstacles.distance'";

const CROWD: &str = r#"
    simulation.control_rate = 10
    simulation.physics_rate = 100
    start = { position = [0, 0, 0.3], position_range = [2, 2, 0] }
    commands.goal = { position = [0, 0, 0.3], position_range = [2, 2, 0] }
    metrics.goal.expr = "goal.position.x"

    [obstacles.crates]
    shape = "box"
    count = 10
    size = [0.3, 0.2, 0.4]
    size_range = [0.2, 0.1, 0.1]
    position_range = [3, 3, 0]
    yaw_range = 1
    clearance = 0.4
"#;
const MOVING: &str = "obstacles.crates.shuttle = { reach = 0.5, speed = 1.0, speed_range = 0.5 }";

#[test]
fn the_distance_to_each_shape_is_its_closed_form() {
    let points = [
        [1.0, 0.0, 0.5],
        [0.0, 0.0, 3.0],
        [3.5, 0.0, 5.0],
        [0.1, 0.0, 0.5],
        [0.0, 0.0, 0.9],
        [3.5, 4.5, 0.5],
    ];
    let corner = 3.5_f64.hypot(4.5) - 0.5;
    for (shape, size, distances) in [
        ("box", "[0.5, 0.5, 0.5]", [0.5, 2.0, 5.0, -0.4, -0.1, 5.0]),
        ("cylinder", "[0.5, 0.5]", [0.5, 2.0, 5.0, -0.4, -0.1, corner]),
        ("sphere", "[0.5]", [0.5, 2.0, corner, -0.4, -0.1, corner]),
    ] {
        let table = format!("obstacles.one = {{ shape = '{shape}', size = {size}, position = [7, 0, 0] }}");
        let mut rig = Rig::new(
            points.len(),
            &[READ, &table, "obstacles.far = { shape = 'sphere', size = [1], position = [0, 99, 0] }"],
        );
        rig.put_points("base.position", &points.map(|point| Point::from(point) + Point::x() * 7.0));
        assert_near(&rig.get("obstacles.distance"), &distances, 1e-5);
        assert!(rig.get("obstacles.far.distance").iter().all(|distance| *distance > 90.0));
    }
}

/// From a point to each of the ten crates of a world.
fn distances(rig: &Rig, points: &[Point]) -> Vec<f64> {
    let [middles, sizes] = ["position", "size"].map(|name| rig.points(&format!("obstacles.crates.{name}")));
    let crates = middles.iter().zip(sizes).zip(rig.get("obstacles.crates.yaw")).enumerate();
    let distance = |(at, ((middle, size), yaw)): (usize, ((&Point, Point), f64))| {
        let local = Rotation3::from_euler_angles(0.0, 0.0, -yaw) * (points[at / 10] - middle);
        (local - local.sup(&-size).inf(&size)).norm()
    };
    crates.map(distance).collect()
}

#[test]
fn the_distance_is_that_to_the_nearest_of_many_turned_and_moving_boxes() {
    let mut rig = Rig::new(100, &[READ, CROWD, MOVING]);
    rig.hold(&rig.neutral(), 7);
    let points: Vec<Point> = (0..100).map(|world| scattered(1, world, [3.0, 3.0, 1.0])).collect();
    rig.put_points("base.position", &points);
    let nearest: Vec<f64> =
        distances(&rig, &points).chunks(10).map(|each| each.iter().copied().fold(9.0, f64::min)).collect();
    assert_near(&rig.get("max(obstacles.crates.distance, 0)"), &nearest, 1e-5);
}

#[test]
fn no_obstacle_ever_comes_within_its_clearance_of_the_start_or_the_goal() {
    for layer in ["", MOVING] {
        let mut rig = Rig::new(200, &[READ, CROWD, layer]);
        assert!(rig.get("obstacles.crates.present").iter().all(|present| *present == 1.0));
        let (kept_clear, mut least) =
            (["base.position", "goal.position"].map(|name| rig.points(name)), [9.0; 2]);
        // The slowest round trip takes 4 s.
        for _ in 0..10 {
            for (points, least) in kept_clear.iter().zip(&mut least) {
                *least = distances(&rig, points).into_iter().fold(*least, f64::min);
            }
            rig.hold(&rig.neutral(), 4);
        }
        assert!(least.iter().all(|least| (0.3999..0.5).contains(least)), "{least:?}");
    }
}

#[test]
fn each_episode_draws_sizes_and_places_that_fill_their_ranges() {
    let mut rig = Rig::new(100, &[READ, CROWD]);
    let [middles, sizes] = ["position", "size"].map(|name| rig.points(&format!("obstacles.crates.{name}")));
    for (axis, range) in [[0.1, 0.5], [0.1, 0.3], [0.3, 0.5]].into_iter().enumerate() {
        assert_fills(sizes.iter().map(|size| size[axis]), range);
    }
    (0..2).for_each(|axis| assert_fills(middles.iter().map(|middle| middle[axis]), [-3.0, 3.0]));
    assert_fills(rig.get("obstacles.crates.yaw"), [-1.0, 1.0]);
    assert!(middles.iter().zip(&sizes).all(|(middle, size)| middle.z == size.z), "they stand on the floor");

    rig.task.reset(&[Start::Next; 100], &mut rig.out).unwrap();
    assert!(rig.points("obstacles.crates.position").iter().zip(&middles).all(|(new, old)| new != old));
}

#[test]
fn a_shuttle_keeps_its_speed_and_turns_at_its_reach() {
    let table = "obstacles.ball = { shape = 'sphere', size = [0.1], shuttle = { reach = 0.5, speed = 2 } }";
    let (mut rig, mut path) = (Rig::exact(&[READ, table]), Vec::new());
    for _ in 0..=100 {
        path.push(rig.points("[obstacles.ball.position, obstacles.ball.velocity]"));
        rig.hold(&rig.neutral(), 1);
    }
    let way = path[0][1] / 2.0;
    assert_near(&[way.norm(), way.z, (path[100][0] - path[0][0]).norm()], &[1.0, 0.0, 0.0], 1e-9);
    assert_fills(path.iter().map(|now| now[0].dot(&way)), [-0.5, 0.5]);
    let turns = path.windows(2).filter(|pair| (pair[1][0] - pair[0][0] - pair[0][1] * 0.01).norm() > 1e-9);
    assert_eq!(turns.count(), 2);
}

#[test]
fn an_obstacle_that_finds_no_room_is_left_out() {
    let table =
        "obstacles.ball = { shape = 'sphere', size = [1], position_range = [0.1, 0, 0], clearance = 1 }";
    assert_eq!(
        Rig::new(1, &[READ, table]).get("[obstacles.ball.present, obstacles.distance]"),
        [0.0, 1000.0]
    );
}

#[test]
fn obstacles_that_cannot_be_as_asked_are_refused() {
    assert_refused(
        "obstacles.a = { shape = 'cone', size = [1] } | obstacles.a.shape | cylinder
        obstacles.a = { shape = 'cylinder', size = [1] } | obstacles.a.size | [radius, half height]
        obstacles.a = { shape = 'sphere', size = [1], size_range = [1] } | obstacles.a.size_range | less than 1
        obstacles.a = { shape = 'sphere', size = [1], count = 0 } | obstacles.a.count | from 1 to 256
        obstacles.a = { shape = 'sphere', size = [1], count = 2 } | obstacles.a.count | in one place
        obstacles.a = { shape = 'sphere', size = [1], yaw_range = 1 } | obstacles.a.yaw_range | would do nothing
        obstacles.a = { shape = 'sphere', size = [1], position_range = [1, 1, 0] } | obstacles.a | `clearance`
        obstacles.a = { shape = 'sphere', size = [1], clearance = 1 } | obstacles.a.clearance | `position_range`
        obstacles.a = { shape = 'sphere', size = [1], color = [255, 0, 0] } | obstacles.a.color | from 0 to 1
        obstacles.a = { shape = 'sphere', size = [1] } | obstacles.a | would do nothing
        obstacles.distance = { shape = 'sphere', size = [1] } | obstacles.distance | has a meaning",
    );
}

/// What rays hit is what terms measure. Of beams that are 0.25° apart, one is within 2 mm a metre of the nearest point.
#[test]
fn a_lidar_sees_the_obstacles_where_they_are() {
    let sensed = r#"
        lidars.all = { beams = 1440, pool = 60, max_range = 9 }
        metrics.seen.expr = "min(lidars.all)"
        obstacles.posts = { shape = "cylinder", count = 5, size = [0.2, 1], size_range = [0.1, 0], position_range = [3, 3, 0], clearance = 0.4 }
        obstacles.absent = { shape = "sphere", size = [9], position = [0, 0, -1], position_range = [0, 0, 0.1], clearance = 9 }
    "#;
    let mut rig = Rig::new(48, &[READ, CROWD, MOVING, sensed]);
    rig.hold(&rig.neutral(), 7);
    assert_near(&rig.get("min(lidars.all)"), &rig.get("obstacles.distance"), 0.01);
}
