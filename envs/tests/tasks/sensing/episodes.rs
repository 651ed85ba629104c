use rollcage_contract::{Start, VecEnv};

use super::{DRIFT, EYE, WALL, rig};
use crate::support::{Rig, assert_near};

const BEAM: &str = "lidars.beam = { beams = 1, fov = 1 }\nobservations.actor.position.expr = 'lidars.beam'";

/// A task in which all that sensors can carry over between steps or episodes does.
const BUSY: &str = r#"
    episode.duration = 0.7
    terminations.far.expr = "base.position.x > 0.5"
    start.base = { position_range = [0.4, 1, 1], max_angle = 0.5, velocity_range = [1, 1, 1] }
    cameras.eye = { outputs = ["color", "depth"], rate = 2.5, noise = { color = 0.02, depth = 0.01 } }
    cameras.fixed = { position = [-2, 0, 0], resolution = [7, 5], outputs = ["color", "segmentation"] }
    lidars.ring = { beams = 12, pool = 2, noise = 0.02, rate = 5 }
    observations.actor.ring = { expr = "lidars.ring", history = 2, filter = 0.2 }
    randomize = { color.uniform = [0, 1], light_strength.uniform = [0.5, 1], camera_rpy.std = 0.05 }
    textures.wall = { names = "wall", checks = 3, noise = 3 }
"#;

/// All that each world observes.
fn sensed(rig: &Rig) -> Vec<(Vec<f64>, Vec<u8>)> {
    let images: Vec<_> = rig.task.contract().images.iter().map(|image| rig.image(&image.name)).collect();
    let (observations, size) = (rig.observation(), rig.task.layout().observations[0].len());
    let bytes = |world: usize| images.iter().flat_map(|image| image[world].clone()).collect();
    observations.chunks(size).enumerate().map(|(world, values)| (values.to_vec(), bytes(world))).collect()
}

fn busy(worlds: usize) -> Rig {
    rig(WALL, worlds, &[EYE, BUSY])
}

#[test]
fn v1_after_a_reset_all_show_the_new_place_and_the_final_ones_the_old() {
    let things = format!(r#"{WALL}<geom type="box" pos="0.3 0 -1" size="0.05 1 0.25"/>"#);
    let scan = "height_scans.feet = { points = [1, 1], below = 3 }\nobservations.actor.feet.expr = 'height_scans.feet'";
    for (rate, last) in [("10", 1.7), ("5", 1.8)] {
        let rate = format!("cameras.eye.rate = {rate}");
        let mut rig = rig(&things, 1, &[EYE, BEAM, DRIFT, scan, &rate, "episode.duration = 0.3"]);
        for _ in 0..2 {
            rig.wait(3);
            assert_near(&rig.read(|layout| layout.final_observations[0]), &[1.7, 0.75], 1e-4);
            assert_near(&rig.observation(), &[2.0, 3.0], 1e-4);
            assert_near(&[rig.ahead(true), rig.ahead(false)].concat(), &[last, 2.0], 1e-4);
        }
    }
}

#[test]
fn an_episode_that_terminates_has_no_final_image() {
    let mut rig = rig(WALL, 1, &[EYE, DRIFT, "terminations.far.expr = 'base.position.x > 0.15'"]);
    rig.wait(2);
    assert_eq!(rig.read(|layout| layout.terminated), [1.0]);
    assert_near(&[rig.ahead(true), rig.ahead(false)].concat(), &[0.0, 2.0], 1e-4);
}

#[test]
fn filters_and_histories_advance_as_in_a_task_without_sensors() {
    let task = |expression: &str| {
        format!(
            "episode.duration = 0.5\nterminations.far.expr = 'base.position.x > 0.4'\nstart.base.position_range = [0.3, 0, 0]\n\
             observations.actor.position = {{ expr = '{expression}', history = 3, filter = 0.2 }}"
        )
    };
    let mut plain = rig(WALL, 20, &[DRIFT, &task("2 - base.position.x")]);
    let mut sensing = rig(WALL, 20, &[DRIFT, EYE, BEAM, &task("lidars.beam")]);
    for _ in 0..12 {
        [&mut plain, &mut sensing].into_iter().for_each(|rig| rig.wait(1));
        let all = |rig: &Rig| rig.read(|layout| layout.values.all());
        assert_near(&all(&sensing), &all(&plain), 1e-5);
    }
}

#[test]
fn r4_and_p14_a_world_senses_the_same_alone_and_anywhere_in_a_batch() {
    let (mut alone, mut batch) = (busy(1), busy(300));
    let starts: Vec<_> =
        (0..300).map(|world| Start::Numbered(if world == 299 { 0 } else { world })).collect();
    alone.task.reset(&starts[..1], &mut alone.out).unwrap();
    batch.task.reset(&starts, &mut batch.out).unwrap();
    let mut steps = 0;
    while alone.get("time")[0] > 0.0 || steps == 0 {
        let (one, all) = (sensed(&alone), sensed(&batch));
        assert!(all[0] == one[0] && all[299] == one[0] && all[1] != one[0]);
        [&mut alone, &mut batch].into_iter().for_each(|rig| rig.wait(1));
        steps += 1;
    }
    assert!(steps > 1);
}

#[test]
fn r4_no_world_sees_the_robot_of_another() {
    let camera = "cameras.eye = { body = 'world', position = [-2, 0, 0], sees_robot = true }";
    let lidar = "lidars.beam = { body = 'world', position = [-2, 0, 0], sees_robot = true }";
    let mut rig = rig(WALL, 2, &[EYE, BEAM, camera, lidar]);
    rig.put(1, "physics.qpos", &[0.0, 5.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    rig.wait(1);
    assert_near(&[rig.ahead(false), rig.observation()].concat(), &[1.65, 4.0, 1.65, 4.0], 1e-4);
}

#[test]
fn v6_a_reset_of_some_worlds_leaves_the_others_as_they_were() {
    let (mut left, mut touched) = (busy(4), busy(4));
    [&mut left, &mut touched].into_iter().for_each(|rig| rig.wait(3));
    touched.task.reset(&[Start::Keep, Start::Next, Start::Keep, Start::Next], &mut touched.out).unwrap();
    for _ in 0..10 {
        let same: Vec<_> = sensed(&left).into_iter().zip(sensed(&touched)).map(|(a, b)| a == b).collect();
        assert_eq!(same, [true, false, true, false]);
        [&mut left, &mut touched].into_iter().for_each(|rig| rig.wait(1));
    }
}

#[test]
fn a_restored_task_senses_the_same_at_any_step() {
    let (mut first, mut second) = (busy(20), busy(20));
    for _ in 0..6 {
        first.wait(1);
        let saved = first.task.save().unwrap();
        second.wait(3);
        second.task.restore(&saved, &mut second.out).unwrap();
        assert!(sensed(&first) == sensed(&second) && second.task.save().unwrap() == saved);
        [&mut first, &mut second].into_iter().for_each(|rig| rig.wait(1));
        assert!(sensed(&first) == sensed(&second));
    }
}

#[test]
fn a_copy_senses_what_its_source_does() {
    let mut rig = busy(20);
    rig.wait(2);
    let (before, times) = (sensed(&rig), rig.get("time + 10 * (base.position.x > 0)"));
    let source = times.iter().position(|time| (time - 0.2).abs() < 1e-3).unwrap();
    rig.task.copy_worlds(&[source; 20], &mut rig.out).unwrap();
    assert!(sensed(&rig).iter().all(|world| *world == before[source]));
    rig.wait(3);
    let after = sensed(&rig);
    assert!(after.iter().all(|world| *world == after[0]) && after[0] != before[source]);
}

#[test]
fn p2_a_world_that_diverges_starts_again_and_disturbs_no_other() {
    let (mut clean, mut ruined) = (busy(3), busy(3));
    ruined.put(1, "physics.qpos", &[f64::NAN; 8]);
    [&mut clean, &mut ruined].into_iter().for_each(|rig| rig.wait(1));
    assert_eq!(ruined.figure(1, "ends/diverged"), 1.0);
    ruined.task.check().unwrap();
    let (found, expected) = (sensed(&ruined), sensed(&clean));
    assert!(found[0] == expected[0] && found[2] == expected[2]);
}

#[test]
fn stills_show_each_world_with_or_without_sensors() {
    let spread = "start.base.position_range = [1, 1, 1]";
    for mut rig in [rig(WALL, 3, &[spread]), rig(WALL, 3, &[EYE, spread])] {
        let stills = rig.task.stills().unwrap();
        let places: Vec<f64> =
            stills.iter().flat_map(|still| still.frame(1).translation.vector.data.0[0]).collect();
        assert_near(&places, &rig.get("base.position"), 1e-6);
    }
}
