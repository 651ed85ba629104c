use rollcage_contract::{Start, VecEnv};

use super::refusals::refuses;
use super::{FLOOR, LEGGED, exact, model, rig};
use crate::support::assert_near;

const STAIRS: &str =
    "terrain = { levels = 3, border = 1, tiles.up = { kind = 'stairs', rise = [0.02, 0.1] } }";

#[test]
fn the_scan_reads_what_rays_find_on_every_kind_of_tile() {
    let terrain = r#"
        start.base = { yaw_range = 3.14, position_range = [2.4, 2.4, 0], max_angle = 0.3 }
        height_scans.rays = { size = [1.0, 0.6], points = [6, 3], offset = [0.2, 0] }
        observations.actor.position.expr = "height_scans.rays"
        [terrain]
        levels = 1
        border = 1
        scan = { size = [1.0, 0.6], points = [6, 3], ahead = 0.2 }
        tiles.down = { kind = "stairs", rise = [0, -0.1] }
        tiles.blocks = { kind = "blocks", rise = [0, 0.2], width = 0.5 }
        tiles.pit = { kind = "slope", rise = [0, 0.3], roughness = [0, 0.05] }
    "#;
    let rig = rig(
        "quadruped.xml",
        64,
        &[LEGGED, "scene.floor = { shape = 'plane', position = [7, 0, -0.5] }", terrain],
    );
    let scan = rig.get("terrain.scan");
    assert_near(&scan, &rig.observation(), 1e-4);
    let [low, high] = [f64::min, f64::max].map(|pick| scan.iter().copied().reduce(pick).unwrap());
    assert!(high - low > 0.8, "{low} to {high}");
}

#[test]
fn an_evaluation_starts_on_the_hardest_tile_whose_steps_have_their_height_and_bear_the_robot() {
    let scan = "terrain.scan = { size = [2.4, 0], points = [9, 1], ahead = 1.2 }";
    let mut rig = exact("quadruped.xml", &[LEGGED, STAIRS, scan]);
    assert_near(&rig.get("[terrain.level, base.position]"), &[0.0, -5.0, 0.0, 0.288 - 0.12], 1e-9);
    rig.task.reset(&[Start::Numbered(4)], &mut rig.out).unwrap();
    assert_near(
        &rig.get("[terrain.level, base.position, terrain.clearance]"),
        &[1.0, 5.0, 0.0, 0.288 - 0.6, 0.288],
        1e-9,
    );
    assert_near(&rig.get("0.288 - terrain.scan"), &[0.0, 0.0, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 1e-9);
    rig.hold(&[0.0], 100);
    assert_near(&rig.get("[feet.height[0], all(feet.contact)]"), &[0.0, 1.0], 0.005);
}

#[test]
fn a_world_moves_up_when_it_crosses_and_down_when_it_fails() {
    let mut rig = exact(
        "quadruped.xml",
        &[LEGGED, STAIRS, "episode.duration = 0.04\nterminations.high.expr = 'base.position.z > 5'"],
    );
    for (shift, level) in [
        ([2.6, 1.0], 0.5),
        ([2.4, 1.0], 0.5),
        ([-2.6, 1.0], 1.0),
        ([2.6, 9.0], 0.5),
        ([0.0, 9.0], 0.0),
        ([0.0, 9.0], 0.0),
    ] {
        let mut qpos = rig.get("state.qpos");
        (qpos[1], qpos[2]) = (qpos[1] + shift[0], shift[1]);
        rig.put(0, "physics.qpos", &qpos);
        rig.hold(&[0.0], if shift[1] > 5.0 { 1 } else { 2 });
        assert_near(
            &rig.get("[terrain.level, terrain.crossed, terrain.distance, time]"),
            &[level, 0.0, 0.0, 0.0],
            1e-9,
        );
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_or_warned_of() {
    for (layer, key, words) in [
        ("terrain.tiles.up.columns = 0", "terrain.tiles", "from 1"),
        ("terrain.resolution = 0.3", "terrain.resolution", "must divide"),
        ("terrain.resolution = 0.001", "terrain", "the limit"),
        ("terrain.tiles.up.width = 0.01", "terrain.tiles.up.width", "0.05"),
        ("terrain.tiles.up = { kind = 'slope', width = 1 }", "terrain.tiles.up.width", "would do nothing"),
        ("terrain.promote = 'terrain.distance'", "terrain.promote", "a condition"),
        ("scene.other = { shape = 'plane', position = [0, 0, -9] }", "terrain", "several planes"),
        ("scene.floor.rpy = [0.1, 0, 0]", "terrain", "turned"),
    ] {
        refuses("quadruped.xml", &[LEGGED, FLOOR, STAIRS, layer], key, words);
    }
    refuses("wheel.xml", &[STAIRS], "terrain", "base is free");
    let far = "twist.forward = [0, 1]\nrewards.asked.expr = 'twist.linear.x'";
    assert!(model("quadruped.xml", &[LEGGED, STAIRS, far]).unwrap().warnings()[0].contains("terrain.border"));
}
