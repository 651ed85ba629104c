use std::collections::BTreeSet;

use rollcage_contract::{Start, VecEnv};

use super::{EYE, WALL, metres, rig};
use crate::support::{Rig, assert_near, mean_and_deviation};

const COLOR: &str = "cameras.eye.outputs = ['color', 'depth']";

/// Two boxes, which fill the left and the right of the view.
const PAIR: &str = r#"<geom name="box_left" type="box" pos="2.1 5 0" size="0.1 5 9" rgba="0.5 0.5 0.5 1"/>
    <geom name="box_right" type="box" pos="2.1 -5 0" size="0.1 5 9" rgba="0.5 0.5 0.5 1"/>"#;

/// Each world's colour in one column of the middle row.
fn column(rig: &Rig, column: usize) -> Vec<Vec<u8>> {
    rig.image("eye.color").iter().map(|image| image[3 * (5 + column)..][..3].to_vec()).collect()
}

fn kinds<T: Ord>(values: Vec<T>) -> usize {
    BTreeSet::from_iter(values).len()
}

#[test]
fn each_look_differs_by_world_and_episode_and_holds_within_one() {
    let things = r#"<geom name="ball" pos="2 0 0" size="1"/><light name="bulb" pos="0 1 1" dir="1 -0.5 -0.5" cutoff="80"/>"#;
    let tables = [
        "randomize.color.uniform = [0, 1]",
        "randomize.light_color.uniform = [0, 0.5]",
        "randomize.light_strength.uniform = [0, 1]",
        "randomize.light_position.std = 0.3",
        "randomize.light_direction.std = 0.5",
        "randomize.ambient.uniform = [0, 0.3]",
        "randomize.headlight.uniform = [0, 0.3]",
        "randomize.sky.uniform = [0, 1]",
        "textures.ball = { names = 'ball', checks = 200, noise = 200 }",
    ];
    for table in tables {
        let mut rig = rig(things, 8, &[EYE, COLOR, table, "cameras.eye.resolution = [12, 8]"]);
        let first = rig.image("eye.color");
        rig.wait(2);
        assert!(rig.image("eye.color") == first, "{table}");
        rig.task.reset(&[Start::Next; 8], &mut rig.out).unwrap();
        assert!(kinds([first, rig.image("eye.color")].concat()) >= 14, "{table}");
        assert_eq!(kinds(rig.image("eye.depth")), 1, "{table}");
    }
}

#[test]
fn a_drawn_colour_means_what_the_same_rgba_does_in_a_file() {
    let drawn = rig(PAIR, 1, &[EYE, COLOR, "randomize.color = { names = 'box_*', uniform = [0.3, 0.3] }"]);
    let given = rig(&PAIR.replace("0.5 0.5 0.5", "0.3 0.3 0.3"), 1, &[EYE, COLOR]);
    let reals = |rig: &Rig| rig.image("eye.color")[0].iter().map(|byte| f64::from(*byte)).collect::<Vec<_>>();
    assert_near(&reals(&drawn), &reals(&given), 1.0);
}

#[test]
fn only_what_is_named_is_drawn_apart_or_together() {
    let with = |keys: &str| {
        let table = format!("randomize.paint = {{ parameter = 'color', uniform = [0, 1], {keys} }}");
        let rig = rig(PAIR, 8, &[EYE, COLOR, &table]);
        [0, 4].map(|at| column(&rig, at))
    };
    assert_eq!(with("names = 'box_left'").map(kinds), [8, 1]);
    let ([left, right], [one, other]) = (with("names = 'box_*'"), with("names = 'box_*', together = true"));
    assert!(left != right && one == other && one.iter().any(|color| color[0] != color[1]));
}

#[test]
fn a_texture_comes_from_a_file_as_often_as_from_anywhere_else() {
    let rig = rig(
        PAIR,
        400,
        &[EYE, COLOR, "textures.left = { names = 'box_left', files = ['red.png'], checks = 1 }"],
    );
    let is_red = |color: &&Vec<u8>| color[0] > 100 && color[1] < 50 && color[1] == color[2];
    // Four standard errors.
    assert_near(&[column(&rig, 0).iter().filter(is_red).count() as f64], &[200.0], 40.0);
    assert_eq!(kinds(column(&rig, 4)), 1);
}

#[test]
fn a_camera_is_misplaced_in_its_own_link_frame() {
    let shifted = rig(WALL, 2000, &[EYE, "randomize.camera_position.std = 0.1"]);
    assert_near(&mean_and_deviation(&shifted.ahead(false)), &[2.0, 0.1], 0.009);
    let ahead = |table: &str| rig(WALL, 1, &[EYE, table]).ahead(false);
    assert_near(&ahead("randomize.camera_position.uniform = [0.5, 0.5]"), &[1.5], 1e-4);
    assert_near(&ahead("randomize.camera_rpy.uniform = [0.5, 0.5]"), &[2.0 / 0.5_f64.cos().powi(2)], 1e-4);
}

#[test]
fn the_focal_length_and_the_noise_are_drawn_as_factors() {
    let lens = "cameras.eye = { fx = 1, outputs = ['range'] }\nrandomize.focal_length.scale = [2, 2]";
    assert_near(&metres(&rig(WALL, 1, &[EYE, lens]).image("eye.range")[0])[5..6], &[8.0_f64.sqrt()], 1e-4);
    let noisy =
        rig(WALL, 2000, &[EYE, "cameras.eye.noise.depth = 0.01\nrandomize.sensor_noise.uniform = [3, 3]"]);
    assert_near(&mean_and_deviation(&noisy.ahead(false)), &[2.0, 0.03], 0.003);
}

#[test]
fn a_strength_blends_from_the_nominal_look() {
    let table = "randomize.camera_position = { uniform = [1, 1], strength = '0.25' }";
    assert_near(&rig(WALL, 1, &[EYE, table]).ahead(false), &[1.75], 1e-4);
}
