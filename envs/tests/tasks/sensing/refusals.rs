use std::sync::Arc;

use rollcage_contract::{Start, VecEnv};
use rollcage_envs::Task;
use rollcage_kernels::Device;

use super::{EYE, WALL, model, rig};

const LIDAR: &str = "lidars.ring = {}\nobservations.actor.ring.expr = 'lidars.ring'";
const GRID: &str = "height_scans.feet = {}\nobservations.actor.feet.expr = 'height_scans.feet'";
const COLOR: &str = "cameras.eye = { body = 'base' }";

#[test]
fn a_bad_sensor_is_refused_by_its_key() {
    #[rustfmt::skip]
    let cases = [
        (EYE, "cameras.eye.rate = 3", "cameras.eye.rate", "whole number"),
        (EYE, "cameras.eye.rate = 20", "cameras.eye.rate", "whole number"),
        (EYE, "cameras.eye.rate = 0", "cameras.eye.rate", "positive"),
        (EYE, "cameras.eye.fovy = 60", "cameras.eye.fovy", "radians"),
        (EYE, "cameras.eye = { fovy = 1, fx = 9 }", "cameras.eye.fovy", "not both"),
        (EYE, "cameras.eye.cx = 1", "cameras.eye.cx", "would do nothing"),
        (EYE, "cameras.eye.body = 'kart'", "cameras.eye.body", "`cart`"),
        (EYE, "cameras.eye.camera = 'own'", "cameras.eye.body", "not both"),
        (EYE, "cameras.eye.look_at = [0, 0, 0]", "cameras.eye.look_at", "where the camera is"),
        (EYE, "cameras.eye.resolution = [0, 4]", "cameras.eye.resolution", "at least"),
        (EYE, "cameras.eye.resolution = [100000, 100000]", "cameras.eye.resolution", "40.0 GB"),
        (EYE, "cameras.eye.near = 7", "cameras.eye.far", "beyond"),
        (EYE, "cameras.eye.far = nan", "cameras.eye.far", ""),
        (EYE, "cameras.eye.outputs = ['rgb']", "cameras.eye.outputs.0", "color"),
        (EYE, "cameras.eye.outputs = ['depth', 'depth']", "cameras.eye.outputs", "once"),
        (EYE, "cameras.eye.shadows = true", "cameras.eye.shadows", "would do nothing"),
        (EYE, "cameras.eye.hide = 'walls'", "cameras.eye.hide", "`wall`"),
        (EYE, "cameras.eye.hide = 'hull'", "cameras.eye.hide", "would do nothing"),
        (EYE, "cameras.eye.groups = [5]", "cameras.eye", "nothing to see"),
        (COLOR, "cameras.eye.noise.depth = 0.1", "cameras.eye.noise.depth", "would do nothing"),
        ("", "cameras.owl = {}", "cameras.owl", "`own`"),
        ("", "cameras.'a.b'.body = 'base'", "cameras.a.b", "valid name"),
        ("", "lidars.ring = {}", "lidars.ring", "no term reads"),
        (LIDAR, "lidars.ring.pool = 7", "lidars.ring.pool", "evenly"),
        (LIDAR, "lidars.ring.pool = 0", "lidars.ring.pool", "from 1"),
        (LIDAR, "lidars.ring.fov = 270", "lidars.ring.fov", "radians"),
        (LIDAR, "lidars.ring.elevations = []", "lidars.ring.elevations", "at least one"),
        (LIDAR, "lidars.ring.beams = 60000", "lidars.ring.beams", "at most"),
        (LIDAR, "lidars.ring.min_range = 11", "lidars.ring.max_range", "beyond"),
        (GRID, "height_scans.feet.points = [0, 3]", "height_scans.feet.points", "from 1"),
        (GRID, "height_scans.feet.size = [0, 1]", "height_scans.feet.size", "positive"),
        ("", "randomize.sky.uniform = [0, 1]", "randomize.sky", "would do nothing"),
        (EYE, "randomize.color.uniform = [0, 1]", "randomize.color", "would do nothing"),
        (EYE, "randomize.sensor_noise.uniform = [0, 1]", "randomize.sensor_noise", "would do nothing"),
        (EYE, "randomize.focal_length.uniform = [0, 1]", "randomize.focal_length", "positive"),
        (COLOR, "randomize.colour.std = 1", "randomize.colour", "color, light_color"),
        (COLOR, "randomize.color.uniform = [0, 255]", "randomize.color", "from 0 to 1"),
        (COLOR, "randomize.color = { names = 'tip', std = 0.1 }", "randomize.color.names", "a camera sees"),
        (COLOR, "randomize.light_position.std = 1", "randomize.light_position", "would do nothing"),
        (COLOR, "randomize = { sky.std = 1, more = { parameter = 'sky', std = 1 } }", "randomize.", "already"),
        (EYE, "textures.wall = { names = 'wall', checks = 1 }", "textures.wall", "would do nothing"),
        (COLOR, "textures.wall.names = 'wall'", "textures.wall", "no texture"),
        (COLOR, "textures.wall = { names = 'wall', files = ['absent.png'] }", "textures.wall.files.0", "absent.png"),
        (COLOR, "textures.wall = { names = 'wall', files = ['cut.png'] }", "textures.wall.files.0", "cut.png"),
    ];
    for (sensor, layer, key, words) in cases {
        let fault = model(WALL, &[sensor, layer]).err().unwrap_or_else(|| panic!("`{layer}` was accepted"));
        let said = format!("{} {}", fault.message, fault.help.clone().unwrap_or_default());
        let is_key = fault.key == key || (key.ends_with('.') && fault.key.starts_with(key));
        assert!(is_key && said.contains(words), "{layer}: {fault:?}");
    }
}

#[test]
fn c5_more_pixels_than_memory_holds_are_refused_with_the_size_needed() {
    let model = Arc::new(model(WALL, &[EYE, "cameras.eye.resolution = [4000, 4000]"]).unwrap());
    let message = Task::new(&model, &Device::cpu(1).unwrap(), 100_000, 0).err().unwrap().to_string();
    assert!(message.contains("`cameras.eye.resolution`") && message.contains("GB are needed"), "{message}");
}

#[test]
fn the_buffers_of_another_task_are_refused() {
    let (mut small, mut large) =
        (rig(WALL, 1, &[EYE]), rig(WALL, 1, &[EYE, "cameras.eye.resolution = [9, 9]"]));
    assert!(large.task.step(&large.actions, &mut small.out).is_err());
    small.out.images.clear();
    assert!(small.task.reset(&[Start::Next], &mut small.out).is_err());
}

#[test]
fn a_texture_is_read_only_for_a_sensor_or_a_picture() {
    let things = r#"<geom size="1" material="lost"/></worldbody><asset><texture name="lost" type="2d" file="lost.png"/>
        <material name="lost" texture="lost"/></asset><worldbody>"#;
    let plain = model(things, &[]).unwrap();
    for fault in [plain.scenery().err().unwrap(), model(things, &[COLOR]).err().unwrap()] {
        assert!(fault.message.contains("lost.png"), "{fault:?}");
    }
}
