//! What files mean, in the cases that other importers get wrong, and as people save them.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_6, PI};
use std::path::PathBuf;

use rollcage_scene::model::{Rotation, Shape, Vector};
use rollcage_scene::{Base, Import, Scene};

use crate::support::{PENDULUM, assert_near, in_crate, in_memory, model, scene_with, world};

fn quaternion(rotation: &Rotation) -> [f64; 4] {
    [rotation.w, rotation.i, rotation.j, rotation.k]
}

#[test]
fn m7_a_flat_or_tiny_visual_mesh_loads_unrotated() {
    for vertices in ["0 0 0  1 0 0  1 2 0  0 2 0", "0 0 0  1e-4 0 0  0 1e-4 0  0 0 1e-4"] {
        let body = r#"<body><joint/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
            <geom type="mesh" mesh="m" contype="0" conaffinity="0"/></body>"#;
        let model = model(&format!(
            r#"<asset><mesh name="m" vertex="{vertices}" face="0 1 2 0 2 3"/></asset>{}"#,
            world(body)
        ));
        assert_eq!(model.geoms[0].pose.rotation, Rotation::identity());
        assert_eq!((model.mass(), model.warnings.len()), (1.0, 0));
    }
}

#[test]
fn m8_only_angles_are_in_degrees() {
    let joints = r#"<joint range="-90 90" stiffness="2"/><joint type="slide" range="-90 90"/>"#;
    let model = model(&world(&format!(r#"<body>{joints}<geom size="1"/></body>"#)));
    assert_near(&model.joints[0].limit.unwrap().range, &[-FRAC_PI_2, FRAC_PI_2]);
    assert_eq!(model.joints[0].stiffness, 2.0);
    assert_eq!(model.joints[1].limit.unwrap().range, [-90.0, 90.0]);
}

#[test]
fn m8_radians_hold_from_an_included_file() {
    let main = format!(
        r#"<mujoco><default><joint range="-0.86 0.86"/></default>{PENDULUM}<include file="a/units.xml"/></mujoco>"#
    );
    let units = br#"<mujoco><compiler angle="radian"/></mujoco>"#;
    let import = in_memory(&[("robot/main.xml", main.as_bytes()), ("robot/a/units.xml", units)]);
    let scene = Scene::load("robot/main.xml", &import).unwrap();
    assert_eq!(scene.compile().unwrap().joints[0].limit.unwrap().range, [-0.86, 0.86]);
    assert_eq!(scene.files(), ["robot/main.xml", "robot/a/units.xml"].map(PathBuf::from));
}

#[test]
fn m9_every_form_of_orientation_is_read() {
    let half = FRAC_1_SQRT_2;
    for (compiler, form, expected) in [
        ("", r#"euler="90 90 0""#, [0.5; 4]),
        (r#"<compiler eulerseq="XYZ"/>"#, r#"euler="90 90 0""#, [0.5, 0.5, 0.5, -0.5]),
        ("", r#"axisangle="0 2 0 90""#, [half, 0.0, half, 0.0]),
        ("", r#"xyaxes="0 3 0 -1 1 0""#, [half, 0.0, 0.0, half]),
        ("", r#"zaxis="0 -2 0""#, [half, half, 0.0, 0.0]),
        ("", r#"quat="0 0 2 0""#, [0.0, 0.0, 1.0, 0.0]),
    ] {
        let model = model(&format!("{compiler}{}", world(&format!("<body {form}/>"))));
        assert_near(&quaternion(&model.bodies[1].pose.rotation), &expected);
    }
}

#[test]
fn m10_a_nested_class_reaches_through_childclass() {
    let model = model(
        r#"<default><default class="a"><default class="b"><joint armature="0.0002"/></default></default></default>
        <worldbody>
          <body childclass="b"><body><joint name="j"/><geom size="1"/></body></body>
          <body><joint/><geom size="1"/></body>
        </worldbody>
        <actuator><position joint="j"/></actuator>"#,
    );
    assert_eq!([model.joints[0].armature, model.joints[1].armature], [0.0002, 0.0]);
    assert_eq!((model.actuators[0].gain, model.actuators[0].bias), ([1.0, 0.0, 0.0], [0.0, -1.0, 0.0]));
}

#[test]
fn m11_a_motor_keeps_its_gear_and_both_its_limits() {
    let model = model(&format!(
        r#"<default><joint actuatorfrcrange="-100 100"/></default>{PENDULUM}
        <actuator><motor joint="j" gear="150" ctrlrange="-1 1"/></actuator>"#
    ));
    let motor = &model.actuators[0];
    assert_eq!((motor.gear[0], motor.gain[0], motor.control_range), (150.0, 1.0, Some([-1.0, 1.0])));
    assert_eq!((motor.force_range, model.joints[0].actuator_force_range), (None, Some([-100.0, 100.0])));
}

#[test]
fn m12_the_drawn_pose_reads_its_reference() {
    let model = model(&world(r#"<body><joint ref="30"/><geom size="1"/></body>"#));
    assert_near(&model.drawn.qpos, &[FRAC_PI_6]);
    assert_eq!(model.bodies[1].pose.rotation, Rotation::identity());
}

#[test]
fn m13_a_missing_feature_is_refused_unless_it_is_waived() {
    let sections = format!(
        r#"{PENDULUM}<tendon>
        <spatial name="cable"><site site="s"/><site site="s"/></spatial></tendon>
        <actuator><motor name="winch" tendon="cable"/><motor joint="j"/></actuator>
        <sensor><actuatorfrc actuator="winch"/></sensor><keyframe><key ctrl="3 4"/></keyframe>"#
    );
    assert_eq!(
        scene_with(&sections, Import::default()).unwrap_err().to_string(),
        "model.xml:2: <spatial name=\"cable\">: `spatial` is not supported; take it out, or waive `spatial` to simulate without it"
    );
    let import = Import { waive: vec!["spatial".to_owned()], ..Import::default() };
    let model = scene_with(&sections, import).unwrap().compile().unwrap();
    assert_eq!(
        (model.tendons.len(), model.actuators.len(), model.sensors.len(), model.warnings.len()),
        (0, 1, 0, 3)
    );
    assert_eq!(model.keyframes[0].ctrl, [4.0]);
}

#[test]
fn a_damping_ratio_of_one_is_critical() {
    let model =
        model(&format!(r#"{PENDULUM}<actuator><position joint="j" kp="9" dampratio="1"/></actuator>"#));
    let moment = 0.4 * (4.0 / 3.0 * PI) * 0.01;
    assert_near(&model.actuators[0].bias, &[0.0, -9.0, -2.0 * (9.0 * moment).sqrt()]);
}

#[test]
fn a_mesh_of_a_box_weighs_as_the_box_and_is_centred() {
    let corners: String =
        (0..8).map(|at| format!("{} {} {} ", 1 + at % 2, 2 * (at / 2 % 2), 4 * (at / 4))).collect();
    let bodies = r#"<body><geom type="mesh" mesh="m"/></body><body><geom type="box" size="0.5 1 2" pos="1.5 1 2"/></body>"#;
    let model = model(&format!(r#"<asset><mesh name="m" vertex="{corners}"/></asset>{}"#, world(bodies)));
    let (mesh, exact) = (model.bodies[1].inertial, model.bodies[2].inertial);
    assert_near(&(mesh.tensor() / mesh.mass), (exact.tensor() / 8000.0).as_slice());
    assert_near(&model.geoms[0].pose.translation.vector, &[1.5, 1.0, 2.0]);
    assert_near(&model.geoms[0].size, &[0.5, 1.0, 2.0]);
}

#[test]
fn a_hull_keeps_to_its_most_corners_and_to_the_farthest() {
    let point = |at: i32| {
        Vector::new(f64::from(at).sin(), (2.3 * f64::from(at)).cos(), (0.7 * f64::from(at)).sin()).normalize()
    };
    let vertices: String =
        (0..300).map(point).map(|point| format!("{} {} {} ", point.x, point.y, point.z)).collect();
    let model = model(&format!(
        r#"<asset><mesh name="m" vertex="{vertices}" maxhullvert="40"/></asset>{}"#,
        world(r#"<body><geom type="mesh" mesh="m" density="1"/></body>"#)
    ));
    assert_eq!(model.meshes[0].hull.as_ref().unwrap().vertices.len(), 40);
    // Forty well-spread points on a ball hold about five sixths of it.
    assert!((0.78..0.9).contains(&(model.mass() / (4.0 / 3.0 * PI))), "{}", model.mass());
}

#[test]
fn the_first_row_of_written_heights_is_the_farthest_in_y() {
    let asset = r#"<asset><hfield name="h" nrow="2" ncol="2" size="1 1 1 1" elevation="4 5  1 2"/></asset>"#;
    let model = model(&format!("{asset}{}", world(r#"<geom type="hfield" hfield="h"/>"#)));
    assert_eq!(model.height_fields[0].heights, [0.0, 0.25, 0.75, 1.0]);
}

#[test]
fn a_visual_mesh_is_not_read_and_may_be_missing() {
    let text = br#"<mujoco><default><geom type="mesh" contype="0" conaffinity="0"/></default>
        <asset><mesh file="corrupt.stl"/><mesh file="missing.stl"/></asset>
        <worldbody><geom mesh="corrupt"/><geom mesh="missing"/></worldbody></mujoco>"#;
    let scene = Scene::load("model.xml", &in_memory(&[("model.xml", text), ("corrupt.stl", b"?")])).unwrap();
    let model = scene.compile().unwrap();
    assert_eq!(
        (model.geoms.len(), model.geoms[0].shape, model.meshes[0].vertices.len()),
        (1, Shape::Convex(0), 0)
    );
    assert!(
        matches!(&model.warnings[..], [warning] if warning.contains("missing.stl")),
        "{:?}",
        model.warnings
    );
    assert_eq!(scene.files(), ["model.xml", "corrupt.stl"].map(PathBuf::from));
}

#[test]
fn the_listed_files_are_enough_to_load_it_again() {
    for name in ["tree.xml", "meshes.xml"] {
        let path = in_crate("tests/mjcf/models").join(name);
        let scene = Scene::load(&path, &Import::default()).unwrap();
        let source = rollcage_scene::Source::memory(
            scene.files().iter().map(|file| (file, std::fs::read(file).unwrap())),
        );
        let again = Scene::load(&path, &Import { source, ..Import::default() }).unwrap();
        assert_eq!(again.compile().unwrap().to_mjcf(), scene.compile().unwrap().to_mjcf());
    }
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let text = "<!-- before -- the declaration -->\n<?xml version=\"1.0\"?>\n<!DOCTYPE mujoco>\n<mujoco model='R&D'>\n\
        <worldbody><body name=\"épaule\" pos=\"+1.\t.5\n2E-1\"/></worldbody></mujoco>\n";
    let wide = |order: fn(u16) -> [u8; 2], mark: &str| {
        format!("{mark}{text}").encode_utf16().flat_map(order).collect()
    };
    let saved: [Vec<u8>; 8] = [
        text.into(),
        format!("\u{feff}{text}").into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.chars().map(|letter| letter as u8).collect(),
        wide(u16::to_le_bytes, "\u{feff}"),
        wide(u16::to_be_bytes, "\u{feff}"),
        wide(u16::to_le_bytes, ""),
    ];
    let folder = tempfile::tempdir().unwrap();
    for bytes in saved {
        let path = folder.path().join("mon modèle.XML");
        std::fs::write(&path, bytes).unwrap();
        let model = Scene::load(&path, &Import::default()).unwrap().compile().unwrap();
        assert_eq!((model.name.as_str(), model.bodies[1].name.as_str()), ("R&D", "épaule"));
        assert_near(&model.bodies[1].pose.translation.vector, &[1.0, 0.5, 0.2]);
    }
}

#[test]
fn an_included_file_finds_what_is_beside_it_by_windows_paths() {
    let import = in_memory(&[
        ("scene.xml", br#"<mujoco><include file="arm\arm.xml"/></mujoco>"#),
        ("arm/arm.xml", br#"<mujoco><include file="./assets.xml"/><worldbody><geom type="mesh" mesh="Wedge"/></worldbody></mujoco>"#),
        ("arm/assets.xml", br#"<mujoco><asset><mesh file="..\meshes\Wedge.OBJ"/></asset></mujoco>"#),
        ("meshes/Wedge.OBJ", include_bytes!("models/parts/wedge.obj")),
    ]);
    assert_eq!(Scene::load("scene.xml", &import).unwrap().compile().unwrap().meshes[0].triangles.len(), 6);
}

#[test]
fn the_base_can_be_freed_or_fixed_and_keyframes_follow() {
    let with = |joint: &str, key: &str, base| {
        let bodies = world(&format!(
            r#"<body pos="0 0 1">{joint}<geom size="1"/><body><joint/><geom size="1"/></body></body>"#
        ));
        let import = Import { base: Some(base), ..Import::default() };
        let scene =
            scene_with(&format!(r#"{bodies}<keyframe><key qpos="{key}"/></keyframe>"#), import).unwrap();
        scene.compile().unwrap().keyframes.remove(0).qpos
    };
    assert_eq!(with("<freejoint/>", "1 2 3 1 0 0 0 0.5", Base::Fixed), [0.5]);
    assert_eq!(with("", "0.5", Base::Free), [0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.5]);
}
