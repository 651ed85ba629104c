//! MJCF and URDF, from the text to steps with a camera.

use std::path::Path;

use fastrand::Rng;
use rollcage_sim::scene::{Import, Scene};

use crate::{assert_finite, mangle, search, steps};

const MJCF: &[&str] = &[
    include_str!("../../sim/scene/tests/mjcf/models/bounds.xml"),
    include_str!("../../sim/scene/tests/mjcf/models/drives.xml"),
    include_str!("../../sim/scene/tests/mjcf/models/looks.xml"),
    include_str!("../../sim/scene/tests/mjcf/models/masses.xml"),
    include_str!("../../sim/scene/tests/mjcf/models/meshes.xml"),
    include_str!("../../sim/scene/tests/mjcf/models/tree.xml"),
    include_str!("../../sim/rigid/tests/physics/models/contacts.xml"),
    include_str!("../../sim/rigid/tests/physics/models/joints.xml"),
    include_str!("../../examples/robots/rover.xml"),
    include_str!("../../examples/robots/so101.xml"),
];
const PARTS: [(&str, &str); 2] = [
    ("more.xml", include_str!("../../sim/scene/tests/mjcf/models/parts/more.xml")),
    ("wedge.obj", include_str!("../../sim/scene/tests/mjcf/models/parts/wedge.obj")),
];
const TASK: &str = r#"
episode = { duration = 1, success = "time < 0" }
observations.actor.time.expr = "time"
rewards.alive.expr = "1"
cameras.view = { position = [2, 2, 2], look_at = [0, 0, 0], resolution = [8, 8] }
"#;

fn check(path: &Path, random: &mut Rng) -> bool {
    let compile = |path: &Path| {
        let scene = Scene::load(path, &Import::default())?;
        scene.compile().map(|model| (scene, model))
    };
    let parts = path.with_file_name("parts");
    if !parts.join(PARTS[1].0).exists() {
        std::fs::create_dir_all(&parts).unwrap();
        PARTS.iter().for_each(|(name, text)| std::fs::write(parts.join(name), text).unwrap());
    }
    let Ok((scene, model)) = compile(path) else { return false };
    assert_finite("a body, a joint or a geom", &(&model.bodies, &model.joints, &model.geoms, &model.drawn));
    drop(scene.scenery(&model));

    let beside = |ending: &str| path.with_added_extension(ending);
    std::fs::write(beside("xml"), model.to_mjcf()).unwrap();
    match compile(&beside("xml")) {
        Ok((_, again)) => assert_eq!((again.nq(), again.geoms.len()), (model.nq(), model.geoms.len())),
        // What was worked out, such as an inertia, can be larger than any number that is read.
        Err(error) => assert!(error.to_string().ends_with("within ±1e30"), "written anew: {}", error.message),
    }
    if random.u8(..10) == 0 {
        std::fs::write(beside("toml"), format!("robot.file = {:?}{TASK}", path.file_name().unwrap()))
            .unwrap();
        steps(&beside("toml"), &[]);
    }
    true
}

#[test]
fn mjcf() {
    search("xml", 300, |random| mangle::one_of(MJCF, random), check);
}

#[test]
fn a_sound_model_takes_its_steps() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("rover.xml"), MJCF[8]).unwrap();
    std::fs::write(folder.path().join("rover.toml"), format!("robot.file = 'rover.xml'{TASK}")).unwrap();
    assert!(steps(&folder.path().join("rover.toml"), &[]));
}

#[test]
fn urdf() {
    search("urdf", 200, |random| mangle::one_of(&[include_str!("crane.urdf")], random), check);
}
