//! Objects that are several geoms, and draws of friction that do not count.

use super::{CRATE, model, rig};
use crate::support::assert_near;

const FLOOR: &str = "scene.floor.shape = 'plane'\nsimulation.substeps = 100";
const EITHER: &str =
    "scene.part = { files = ['cube.obj', 'flat.obj'], scale = 0.1, density = 250, position = [3, 0, 0.1] }";

#[test]
fn the_force_on_a_decomposed_mesh_is_that_on_all_its_pieces() {
    let twins = "scene.twins = { file = 'twins.obj', scale = 0.1, mass = 1, collision = 'decomposed', position = [3, 0, 0.1] }";
    let mut rig =
        rig("wheel.xml", 1, &[FLOOR, twins, "metrics.load.expr = \"sum(geom['twins*'].contact_norm)\""]);
    rig.hold(&[0.0], 5);
    assert_near(&rig.get("geom['twins*'].contact_norm"), &[9.81], 0.05);
}

#[test]
fn a_drawn_factor_scales_the_mass_of_whichever_shape_a_world_has() {
    let layers = [
        FLOOR,
        EITHER,
        "randomize.mass = { names = 'part', scale = [1, 3] }",
        "metrics.load.expr = 'geom.part.contact_norm'",
    ];
    let mut rig = rig("wheel.xml", 20, &layers);
    rig.hold(&[0.0], 5);
    for world in rig.get("[body.part.choice, robot.mass, geom.part.contact_norm]").chunks(3) {
        assert_near(&[world[2] / 9.81], &[[2.0, 1.0][world[0] as usize] * world[1]], 0.01);
    }
    for draw in [
        "mass = { names = 'part', uniform = [1, 2] }",
        "center_of_mass = { names = 'part', uniform = [0, 0.1] }",
    ] {
        let Err(fault) = model("wheel.xml", &[FLOOR, EITHER, &format!("randomize.{draw}")]) else {
            panic!("{draw}")
        };
        assert!(fault.message.contains("its own value"), "{fault}");
    }
}

#[test]
fn a_draw_of_friction_that_is_hidden_gets_a_warning() {
    let draw = |names: &str| format!("randomize.friction = {{ names = '{names}', uniform = [0.1, 0.3] }}");
    let table = "scene.floor = { shape = 'box', size = [9, 9, 1], position = [0, 0, -1], base = 'fixed' }";
    for (scene, names, words) in [
        ("", "crate", Some("the friction of `floor`")),
        (table, "crate", Some("the friction of `floor`")),
        ("", "floor", Some("the friction of `crate`")),
        (
            "scene.floor = { condim = 1, friction = 0.1 }\nscene.crate.condim = 1",
            "crate",
            Some("`condim` below 3"),
        ),
        ("scene.floor.friction = 0.1", "crate", None),
    ] {
        let ball = "scene.ball = { shape = 'sphere', size = 0.1, position = [5, 0, 1], friction = 0.1 }";
        let warnings = model("wheel.xml", &[CRATE, ball, scene, &draw(names)]).unwrap().warnings().join("\n");
        assert!(
            words.map_or(!warnings.contains("randomize"), |words| warnings.contains(words)),
            "{scene}: {warnings}"
        );
    }
}
