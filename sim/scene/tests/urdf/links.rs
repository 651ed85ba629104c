//! Masses, frames and shapes of links.

use std::f64::consts::PI;

use rollcage_scene::model::{Pose, Shape, Vector};
use rollcage_scene::scene::{Appearance, Geom};
use rollcage_scene::{Base, Import, Model};

use crate::robots::*;
use crate::support::{PLAIN_NODE, assert_near, binary_stl, bounds, collada, cube_triangles, volume};

fn moments(model: &Model, body: usize) -> Vector {
    tensor(&model.bodies[body].inertial, &Pose::identity()).diagonal()
}

fn cube(side: f64) -> String {
    collision(&format!(r#"<box size="{side} {side} {side}"/>"#))
}

/// Pitfall M1.
#[test]
fn fixed_links_merge_and_keep_their_names() {
    let part = |name, shapes: String| link(name, &(inertial(1.0, [0.1; 3], r#"xyz="0.5 0 0""#) + &shapes));
    let fixed = joint("fixed", "a", "b", r#"<origin xyz="1 0 0"/>"#);
    let model = load(&[part("a", cube(0.1).repeat(2)), part("b", cube(0.1)), fixed]);
    assert_eq!((model.bodies.len(), model.mass()), (2, 2.0));
    assert_near(model.bodies[1].inertial.pose.translation.vector, [1.0, 0.0, 0.0], 1e-12);
    assert_near(moments(&model, 1), [0.2, 0.7, 0.7], 1e-12);
    assert_near(link_pose(&model, &model.drawn.qpos, "b").translation.vector, [1.0, 0.0, 0.05], 1e-12);
    assert_eq!(model.geoms.iter().map(|geom| &geom.name).collect::<Vec<_>>(), ["a/0", "a/1", "b"]);
    assert_near(model.geoms[2].pose.translation.vector, [1.0, 0.0, 0.0], 0.0);
}

/// Pitfall M2.
#[test]
fn shapes_give_mass_only_under_a_density() {
    let parts = [
        link("a", &cube(0.3)),
        link("b", &(inertial(30.0, [1.0; 3], "") + &cube(1.0))),
        joint("fixed", "a", "b", ""),
    ];
    assert_eq!(load(&parts).mass(), 30.0);
    let dense = load_with(&parts, Import { density: Some(1000.0), ..Import::default() }).unwrap();
    assert!((dense.mass() - 57.0).abs() < 1e-9);
    assert_near(moments(&dense, 1), [1.0 + 27.0 * 0.09 / 6.0; 3], 1e-9);

    let rod = [link("a", &collision(r#"<cylinder radius="0.1" length="2"/>"#))];
    let error = load_with(&rod, Import::default()).unwrap_err().to_string();
    assert!(error.starts_with("robot.urdf:2: <link name=\"a\">") && error.contains("`density`"), "{error}");
    let filled = load_with(&rod, Import { density: Some(50.0), ..Import::default() }).unwrap();
    assert!((filled.mass() - PI).abs() < 1e-12);
    assert_eq!(load_with(&rod, Import { base: Some(Base::Fixed), ..Import::default() }).unwrap().mass(), 0.0);
}

#[test]
fn a_point_mass_takes_the_form_of_its_shapes_under_a_density() {
    let parts = [link("a", &(inertial(6.0, [0.0; 3], "") + &cube(0.5)))];
    assert!(load_with(&parts, Import::default()).unwrap_err().to_string().contains("`density`"));
    let model = load_with(&parts, Import { density: Some(1.0), ..Import::default() }).unwrap();
    assert_eq!(model.mass(), 6.0);
    assert_near(moments(&model, 1), [0.25; 3], 1e-12);
}

/// Pitfall M3.
#[test]
fn inertia_is_turned_into_the_link_frame_and_checked() {
    let model = load(&[link("a", &inertial(1.0, [1.0, 2.0, 2.5], r#"rpy="0 0 1.5708""#))]);
    assert_near(moments(&model, 1), [2.0, 1.0, 2.5], 1e-9);

    // The sum with its parent would be possible.
    let parts = [
        link("a", &inertial(9.0, [9.0; 3], "")),
        link("b", &inertial(1.0, [1.0, 1.0, 3.0], "")),
        joint("fixed", "a", "b", ""),
    ];
    let error = load_with(&parts, Import::default()).unwrap_err().to_string();
    assert!(error.starts_with("robot.urdf:3: <link name=\"b\">") && error.contains("impossible"), "{error}");
    let waived = Import { waive: vec!["impossible-inertia".to_owned()], ..Import::default() };
    assert_near(moments(&load_with(&parts, waived).unwrap(), 1), [10.5, 10.5, 12.0], 1e-12);

    // Exporters give a bare frame a token inertia, which is often impossible.
    let token = load(&[parts[0].clone(), link("b", &inertial(1e-6, [0.0, 0.0, 3e-6], "")), parts[2].clone()]);
    assert_warned(&token, "are impossible");

    let rounded_disc = load(&[link("a", &inertial(1.0, [0.3333, 0.3333, 0.6667], ""))]);
    assert_near(moments(&rounded_disc, 1), [0.33335, 0.33335, 0.6667], 1e-12);
}

/// Pitfall M6.
#[test]
fn meshes_take_their_scale_and_unit() {
    let inches = collada(r#"<unit meter="0.0254"/><up_axis>Y_UP</up_axis>"#, PLAIN_NODE);
    let files = [("a.STL", binary_stl(&cube_triangles(100.0))), ("a.dae", inches.into_bytes())];
    let cases = [
        (r#"<mesh filename="a.STL" scale="0.001 0.001 0.001"/>"#, [0.0; 3], [0.1; 3]),
        (r#"<mesh filename="a.dae"/>"#, [0.0; 3], [2.54; 3]),
        (r#"<mesh filename="a.STL" scale="1 -1 1"/>"#, [0.0, -100.0, 0.0], [100.0, 0.0, 100.0]),
    ];
    for (shape, low, high) in cases {
        let text = robot(&[solid("a", &(collision(shape) + &visual(shape)))]);
        let model = scene(&text, &files, Import::default()).unwrap().compile().unwrap();
        assert_eq!((model.geoms[0].shape, model.geoms[1].shape), (Shape::Convex(0), Shape::Convex(0)));
        assert_eq!(model.geoms[0].pose, model.geoms[1].pose);
        let place = |vertex: &Vector| model.geoms[0].pose.transform_point(&(*vertex).into()).coords;
        let found = bounds(&model.meshes[0].vertices.iter().map(place).collect::<Vec<_>>());
        assert_near(found[0], low, 1e-9);
        assert_near(found[1], high, 1e-9);
        assert!((volume(&model.meshes[0]) / high[0].powi(3) - 1.0).abs() < 1e-9);
    }
}

/// Pitfall M7.
#[test]
fn flat_and_tiny_meshes_load_and_visuals_stay_unturned() {
    let files = [
        ("flat.stl", binary_stl(&cube_triangles(1.0)[..2])),
        ("tiny.stl", binary_stl(&cube_triangles(1e-4))),
    ];
    for (name, _) in &files {
        let shape = format!(r#"<mesh filename="{name}"/>"#);
        let load = |content: String| {
            scene(&robot(&[solid("a", &content)]), &files, Import::default()).unwrap().compile().unwrap()
        };
        let seen = load(visual(&shape));
        assert_eq!((seen.geoms[0].pose, seen.mass(), seen.warnings.len()), (Pose::identity(), 1.0, 0));
        assert!(load(collision(&shape)).meshes[0].hull.is_some());
    }
}

/// Pitfall M9.
#[test]
fn rpy_turns_about_fixed_axes() {
    for origin in [r#"<origin rpy="1.5708 1.5708 0"/>"#, r#"<origin quat_xyzw="1 1 -1 1"/>"#] {
        let model = load(&[solid("a", ""), solid("b", ""), joint("continuous", "a", "b", origin)]);
        let turn = model.bodies[2].pose.rotation;
        assert_near(turn.imag() / turn.w, [1.0, 1.0, -1.0], 1e-4);
    }
}

#[test]
fn joined_and_overlapping_links_do_not_collide() {
    let ball = collision(r#"<sphere radius="0.6"/>"#);
    let hinge = |parent, child, place: &str| {
        joint("continuous", parent, child, &format!(r#"<origin xyz="{place}"/>"#))
    };
    // The bounding box of `d` meets those of `a` and `c`, but the ball itself meets neither.
    let parts = [
        ["a", "b", "c", "d"].map(|name| solid(name, &ball)).concat(),
        hinge("a", "b", "1 0 0"),
        hinge("b", "c", "-0.5 0 0.5"),
        hinge("b", "d", "0 1 0"),
    ];
    let free = load(&parts);
    assert_eq!(free.excludes, [[1, 3]]);
    assert_warned(&free, "overlap as drawn never collide: `a` and `c`");
    assert_near(free.bodies[1].pose.translation.vector, [0.0, 0.0, 0.6], 1e-12);

    let fixed = load_with(&parts, Import { base: Some(Base::Fixed), ..Import::default() }).unwrap();
    assert_eq!(
        (fixed.excludes.as_slice(), fixed.bodies[1].pose),
        ([[1, 2], [1, 3]].as_slice(), Pose::identity())
    );
}

#[test]
fn a_visual_takes_the_colour_of_its_named_material() {
    let material = r#"<material name="red"><color rgba="1 0 0 0.5"/></material>"#.to_owned();
    let seen = r#"<visual><geometry><sphere radius="1"/></geometry><material name="red"/></visual>"#;
    let scene = scene(&robot(&[solid("a", seen), material]), &[], Import::default()).unwrap();
    let (entity, geom) = scene.all::<Geom>().next().unwrap();
    assert_eq!(
        (geom.contype, scene.get::<Appearance>(entity).unwrap().color),
        (0, Some([1.0, 0.0, 0.0, 0.5]))
    );
}

#[test]
fn what_is_not_read_is_pointed_out_if_it_could_matter() {
    let others = r#"<transmission name="t"><joint name="x"/></transmission><properties arm="1"/>
        <gazebo><plugin filename="${unused}"/></gazebo><ros2_control><joint name="x"/></ros2_control>"#;
    assert_eq!(load(&[solid("a", ""), others.to_owned()]).warnings, [""; 0]);
    let model = load(&[solid("a", "<colision/>"), "<gazebo><mu1>0.2</mu1></gazebo>".to_owned()]);
    assert_warned(&model, "<colision> in <link> is not read");
    assert_warned(&model, "<mu1> in <gazebo> is not read");
}
