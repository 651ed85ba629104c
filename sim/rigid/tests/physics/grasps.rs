//! Arms that pick up cubes by friction alone, playing the scripts of `benches/grasp.py`.

use std::path::Path;

use rollcage_scene::{Import, Model, Placement, Scene};
use serde::Deserialize;
use serde_json::json;

use crate::support::{Worlds, corpus, cpu, difference, load, mujoco, path, write};

#[derive(Deserialize)]
struct Played {
    controls: Vec<Vec<f64>>,
    /// Where MuJoCo leaves each cube.
    cubes: Vec<[f64; 3]>,
}

/// Plays four noisy scripts. Returns where each leaves the cubes, which must be within 2 mm of MuJoCo's.
fn play(model: &Model, file: &Path, panda: bool, stack: bool) -> Vec<Vec<[f64; 3]>> {
    let scripts: Vec<Played> =
        mujoco(&json!({"job": "grasps", "path": file, "panda": panda, "stack": stack, "count": 4}));
    let mut worlds = Worlds::new(model, &cpu(), scripts.len());
    for step in 0..scripts[0].controls.len() {
        worlds.set(
            worlds.state.ctrl,
            &scripts.iter().flat_map(|script| script.controls[step].clone()).collect::<Vec<_>>(),
        );
        worlds.step(1);
    }
    assert_eq!(worlds.buffer.read(worlds.state.overflow).unwrap(), [0; 4]);
    let ends = scripts.iter().enumerate().map(|(world, script)| {
        let qpos = worlds.get(worlds.state.qpos, world);
        let cubes: Vec<[f64; 3]> = qpos[9..].chunks(7).map(|pose| [pose[0], pose[1], pose[2]]).collect();
        let error = difference(cubes.as_flattened(), script.cubes.as_flattened());
        println!(
            "the first cube ends {:.4} m high; all are within {:.3} mm of MuJoCo's",
            cubes[0][2],
            error * 1e3
        );
        assert!(error < 2e-3, "{cubes:?} against {:?}", script.cubes);
        cubes
    });
    ends.collect()
}

fn is_held_aloft(cubes: &[[f64; 3]]) -> bool {
    (cubes[0][2] - 0.2).abs() < 0.02
}

#[test]
#[ignore = "needs MuJoCo"]
fn the_arm_lifts_a_cube_and_holds_it_for_ten_seconds() {
    let file = path("../../examples/scenes/arm-cubes.xml");
    assert!(play(&load(&file), &file, false, false).iter().all(|cubes| is_held_aloft(cubes)));
}

#[test]
#[ignore = "needs MuJoCo"]
fn the_arm_stacks_three_cubes() {
    let file = path("../../examples/scenes/arm-cubes.xml");
    for cubes in play(&load(&file), &file, false, true) {
        assert!(difference(&cubes.iter().map(|cube| cube[2]).collect::<Vec<_>>(), &[0.02, 0.06, 0.1]) < 1e-3);
    }
}

#[test]
#[ignore = "needs MuJoCo and the corpus"]
fn the_corpus_panda_lifts_a_cube_and_holds_it_for_ten_seconds() {
    let file = corpus("mjcf-no-visuals/franka_emika_panda/scene.xml");
    let cube = "<body name='cube' pos='0.5 0 0.02'><freejoint/><geom type='box' size='0.02 0.02 0.02' mass='0.05'/></body>";
    let (_folder, cube) = write(&format!("<mujoco><worldbody>{cube}</worldbody></mujoco>"));
    let mut scene = Scene::load(&file, &Import::default()).unwrap();
    scene.attach(Scene::load(cube, &Import::default()).unwrap(), &Placement::default()).unwrap();
    assert!(play(&scene.compile().unwrap(), &file, true, false).iter().all(|cubes| is_held_aloft(cubes)));
}
