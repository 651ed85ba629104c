use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use rollcage_contract::VecEnv;

use super::{DRIFT, WALL, rig};
use crate::support::{assert_near, mean_and_deviation};

const LIDAR: &str = "lidars.ring.beams = 8\nobservations.actor.position.expr = 'lidars.ring'";
const GRID: &str = "height_scans.feet = {}\nobservations.actor.position.expr = 'height_scans.feet'";

/// Single precision at 10 m, with some operations.
const ROUNDING: f64 = 2e-5;

fn scan(things: &str, layers: &[&str]) -> Vec<f64> {
    rig(things, 1, layers).observation()
}

#[test]
fn a_full_turn_starts_behind_and_goes_anticlockwise() {
    let post = format!(r#"{WALL}<body name="post" pos="0 1 0"><geom type="cylinder" size="0.25 1"/></body>"#);
    let mut expected = [10.0, 10.0, 10.0, 2.0 * SQRT_2, 2.0, 2.0 * SQRT_2, 0.75, 10.0];
    assert_near(&scan(&post, &[LIDAR]), &expected, ROUNDING);
    expected[0] = 0.25;
    assert_near(&scan(&post, &[LIDAR, "lidars.ring.sees_robot = true"]), &expected, ROUNDING);
    assert_near(&scan(&post, &[LIDAR, "lidars.ring.pool = 2"]), &[10.0, 2.0 * SQRT_2, 2.0, 0.75], ROUNDING);
}

#[test]
fn rings_come_in_the_order_of_their_elevations() {
    let fan = "lidars.ring = { beams = 3, fov = 1.5707963, elevations = [0.7853982, 0, -0.7853982] }";
    let ranges = scan(&format!(r#"{WALL}<geom type="plane" pos="0 0 -1" size="0 0 1"/>"#), &[LIDAR, fan]);
    let expected = [4.0, 2.0 * SQRT_2, 4.0, 2.0 * SQRT_2, 2.0, 2.0 * SQRT_2, SQRT_2, SQRT_2, SQRT_2];
    assert_near(&ranges, &expected, ROUNDING);
}

#[test]
fn a_return_that_is_too_near_reads_as_the_least_range() {
    let ranges =
        scan(WALL, &[LIDAR, "lidars.ring = { position = [1.95, 0, 0], min_range = 0.15, max_range = 2 }"]);
    assert_near(&ranges, &[2.0, 2.0, 2.0, 0.15, 0.15, 0.15, 2.0, 2.0], ROUNDING);
}

#[test]
fn rewards_and_terminations_read_the_present_scan_which_is_not_privileged() {
    let terms =
        "rewards.alive.expr = 'min(lidars.ring)'\nterminations.close.expr = 'min(lidars.ring) < 1.75'";
    let mut rig = rig(WALL, 1, &[LIDAR, DRIFT, terms]);
    assert!(!rig.task.contract().observations[0].terms[0].sources[0].privileged);
    for (nearest, ended) in [(1.9, 0.0), (1.8, 0.0), (1.7, 1.0), (1.9, 0.0)] {
        rig.wait(1);
        let found = [rig.read(|layout| layout.reward), rig.read(|layout| layout.terminated)].concat();
        assert_near(&found, &[nearest, ended], ROUNDING);
    }
}

#[test]
fn a_scan_holds_between_readings() {
    let mut rig = rig(WALL, 1, &[LIDAR, DRIFT, "lidars.ring.rate = 2.5"]);
    for expected in [2.0, 2.0, 2.0, 1.6, 1.6] {
        rig.wait(1);
        assert_near(&rig.observation()[4..5], &[expected], ROUNDING);
    }
}

#[test]
fn noise_is_drawn_for_each_beam_and_leaves_misses_alone() {
    let mut rig = rig(WALL, 4096, &[LIDAR, "lidars.ring.noise = 0.03"]);
    let first = rig.observation();
    rig.wait(1);
    let (second, beam) =
        (rig.observation(), |all: &[f64], at| all[at..].iter().step_by(8).copied().collect::<Vec<_>>());
    // The bounds are four standard errors.
    assert_near(&mean_and_deviation(&beam(&first, 4)), &[2.0, 0.03], 0.002);
    for (one, other) in [(beam(&first, 3), beam(&first, 5)), (beam(&first, 4), beam(&second, 4))] {
        let gaps: Vec<f64> = one.iter().zip(other).map(|(a, b)| a - b).collect();
        assert_near(&mean_and_deviation(&gaps), &[0.0, 0.03 * SQRT_2], 0.003);
    }
    assert_eq!(beam(&first, 0), [10.0; 4096]);
}

#[test]
fn p5_a_scan_of_a_shifted_and_yawed_ramp_misses_at_no_vertex_edge_or_middle() {
    let ramp = r#"<geom type="hfield" hfield="ramp" pos="5 3 0.25" euler="0 0 30"/>"#;
    // The link's roll and pitch must not tilt the grid. Its points are the vertices and the halfway points.
    let start = "start.base = { position = [5, 3, 2], rpy = [0.4, -0.3, 0.5235988] }";
    let heights = scan(ramp, &[GRID, start, "height_scans.feet = { size = [3, 3], points = [7, 7] }"]);
    let expected: Vec<f64> = (0..49).map(|at| 2.0 - 0.25 - (f64::from(at % 7) * 0.5 + 0.5) / 4.0).collect();
    assert_near(&heights, &expected, ROUNDING);
}

#[test]
fn a_grid_has_rows_from_right_to_left_and_sees_what_is_above_its_link() {
    let block =
        format!(r#"<geom type="box" pos="{FRAC_1_SQRT_2} {} 0" size="0.1 0.1 0.5"/>"#, 3.0 * FRAC_1_SQRT_2);
    let grid = "height_scans.feet = { size = [2, 2], points = [2, 2], offset = [1, 0], below = 3 }";
    assert_near(
        &scan(&block, &[GRID, grid, "start.base.rpy = [0, 0, 0.7853982]"]),
        &[3.0, 3.0, 3.0, -0.5],
        ROUNDING,
    );
}
