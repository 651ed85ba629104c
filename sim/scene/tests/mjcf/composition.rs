//! Scenes that are put together from several files, and in code.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, PI};

use rollcage_scene::model::{EqualityKind, HeightField, Integrator, Pose, Shape, Transmission, Vector};
use rollcage_scene::scene::{Form, Geom, Mass};
use rollcage_scene::{Base, Import, Model, Placement, Scene};

use crate::mujoco::{case, compare};
use crate::support::{PENDULUM, assert_near, in_crate, in_memory, scene, scene_with};

const ROBOT: &str = r#"<option timestep="0.01" integrator="RK4"/>
    <worldbody>
      <site name="dock" pos="1 0 0"/>
      <body name="base" pos="1 0 0"><freejoint/><geom size="0.1"/><site name="mount" pos="0 0 1"/>
        <body name="leg"><joint name="hip"/><geom size="0.1"/></body>
      </body>
    </worldbody>
    <actuator><motor name="hip" joint="hip"/></actuator>
    <keyframe><key name="home" qpos="2 0 0 1 0 0 0 0.5" qvel="1 0 0 1 0 0" ctrl="3"/></keyframe>"#;

/// Ten metres along x, and a quarter turn to the left.
fn away(prefix: &str) -> Placement {
    let pose = Pose::new(Vector::x() * 10.0, Vector::z() * FRAC_PI_2);
    Placement { prefix: prefix.to_owned(), pose, parent: None }
}

fn from_file(name: &str, import: &Import) -> Scene {
    Scene::load(in_crate("tests/mjcf/models").join(name), import).unwrap()
}

#[test]
fn two_copies_keep_their_own_names_places_and_keyframes() {
    let mut both = scene(PENDULUM);
    both.attach(scene(ROBOT), &Placement::default()).unwrap();
    both.attach(scene(ROBOT), &away("far/")).unwrap();
    let model = both.compile().unwrap();
    assert_eq!(
        model.bodies.iter().map(|body| &body.name).collect::<Vec<_>>(),
        ["world", "b", "base", "leg", "far/base", "far/leg"]
    );
    assert_eq!(
        (model.actuators[1].name.as_str(), model.actuators[1].transmission),
        ("far/hip", Transmission::Joint(4))
    );
    assert_near(&model.sites[1].pose.translation.vector, &[10.0, 1.0, 0.0]);
    let half = FRAC_1_SQRT_2;
    assert_near(&model.drawn.qpos[9..], &[10.0, 1.0, 0.0, half, 0.0, 0.0, half, 0.0]);

    let [home] = &model.keyframes[..] else { panic!("{:?}", model.keyframes) };
    assert_near(
        &home.qpos,
        &[0.0, 2.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.5, 10.0, 2.0, 0.0, half, 0.0, 0.0, half, 0.5],
    );
    // The velocity is in the world and turns with the copy. The rates are in the body and do not.
    assert_near(&home.qvel[8..], &[0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
    assert_eq!(home.ctrl, [3.0, 3.0]);
}

#[test]
fn names_that_clash_ask_for_a_prefix() {
    let mut both = scene(ROBOT);
    both.attach(scene(ROBOT), &Placement::default()).unwrap();
    assert!(both.compile().unwrap_err().to_string().contains("prefix"));
}

#[test]
fn the_first_to_set_an_option_keeps_it() {
    let mut both = scene(r#"<option timestep="0.001"/>"#);
    both.attach(scene(ROBOT), &Placement::default()).unwrap();
    let model = both.compile().unwrap();
    assert_eq!((model.options.timestep, model.options.integrator), (0.001, Integrator::Rk4));
    assert!(
        matches!(&model.warnings[..], [warning] if warning.contains("timestep to 0.01")),
        "{:?}",
        model.warnings
    );
}

#[test]
fn a_robot_mounts_on_a_site_once_its_base_is_fixed() {
    let on_mount =
        Placement { prefix: "top/".to_owned(), parent: Some("mount".to_owned()), ..Placement::default() };
    let mounted = |base| {
        let mut both = scene(ROBOT);
        both.attach(scene_with(ROBOT, Import { base, ..Import::default() }).unwrap(), &on_mount).unwrap();
        both.compile()
    };
    assert!(mounted(None).unwrap_err().to_string().contains("fix its base"));
    let model = mounted(Some(Base::Fixed)).unwrap();
    assert_eq!((model.bodies[3].name.as_str(), model.bodies[3].parent), ("top/base", 1));
    assert_near(&model.drawn_poses()[3].translation.vector, &[2.0, 0.0, 1.0]);
    assert_eq!(model.keyframes[0].qpos[7..], [0.5, 0.5]);
    assert!(scene(PENDULUM).attach(scene(ROBOT), &on_mount).unwrap_err().message.contains("`mount`"));
}

#[test]
fn moving_a_scene_leaves_its_equalities_as_strained_as_they_were() {
    let strains = |model: Model| {
        let poses = model.drawn_poses();
        let strain = |kind: &EqualityKind| match kind {
            EqualityKind::Connect { bodies, anchors } => {
                let [a, b] = [0, 1].map(|side| poses[bodies[side]].transform_point(&anchors[side].into()));
                vec![(a - b).norm()]
            }
            EqualityKind::Weld { bodies, anchors, frames, .. } => {
                let [a, b] = [0, 1]
                    .map(|side| poses[bodies[side]] * Pose::from_parts(anchors[side].into(), frames[side]));
                vec![a.inv_mul(&b).translation.vector.norm(), a.inv_mul(&b).rotation.angle()]
            }
            _ => Vec::new(),
        };
        model.equalities.iter().flat_map(|equality| strain(&equality.kind)).collect::<Vec<f64>>()
    };
    let mut moved = Scene::new("moved");
    moved.attach(from_file("drives.xml", &Import::default()), &away("a/")).unwrap();
    assert_near(
        &strains(moved.compile().unwrap()),
        &strains(from_file("drives.xml", &Import::default()).compile().unwrap()),
    );
}

fn objects() -> Scene {
    let mut scene = Scene::new("objects");
    scene.add_floor("floor");
    let ball = Geom::new(Form::Primitive(Shape::Sphere, Vector::repeat(0.1)));
    let cube = Geom { mass: Mass::Total(6.0), ..Geom::new(Form::Primitive(Shape::Box, Vector::repeat(0.5))) };
    scene.add_object("thing", Pose::translation(0.0, 0.0, 1.0), true, vec![ball, cube]);
    scene
}

#[test]
fn each_alternative_has_its_own_inertia() {
    let model = objects().compile().unwrap();
    let inertials = &model.choices[0].inertials;
    assert_near(
        [&inertials[0].mass, &inertials[1].mass, &model.mass()],
        &[4.0 / 3.0 * PI, 6.0, 4.0 / 3.0 * PI],
    );
    assert_near(&inertials[1].moments, &[1.0; 3]);
    assert_eq!(
        model.geoms.iter().map(|geom| geom.alternative).collect::<Vec<_>>(),
        [None, Some([0, 0]), Some([0, 1])]
    );
}

#[test]
fn a_total_mass_stays_with_its_own_file() {
    let mut both = objects();
    both.attach(from_file("masses.xml", &Import::default()), &Placement::default()).unwrap();
    assert_near([&both.compile().unwrap().mass()], &[20.0 + 4.0 / 3.0 * PI]);
}

#[test]
fn what_is_made_in_code_is_checked_too() {
    let mut scene = Scene::new("bad");
    scene.add_object(
        "crate",
        Pose::identity(),
        true,
        vec![Geom::new(Form::Primitive(Shape::Box, Vector::repeat(f64::NAN)))],
    );
    assert!(scene.compile().unwrap_err().to_string().starts_with("`crate`: its size"));
}

#[test]
fn a_lone_mesh_is_an_object_or_scenery() {
    let wedge = |import: Import| from_file("parts/wedge.obj", &import).compile().unwrap();
    let object = wedge(Import { density: Some(500.0), ..Import::default() });
    assert_eq!((object.nq(), object.geoms[0].shape), (7, Shape::Convex(0)));
    assert!((object.mass() - 500.0 * 0.4 * 0.3 * 0.2 / 6.0).abs() < 1e-6);
    let scenery = wedge(Import { concave: true, ..Import::default() });
    assert_eq!(
        (scenery.nq(), scenery.geoms[0].shape, scenery.meshes[0].triangles.len()),
        (0, Shape::Concave(0), 6)
    );
}

#[test]
fn ground_that_does_not_span_its_heights_is_written_where_it_is() {
    let field = HeightField {
        rows: 2,
        columns: 2,
        size: [1.0, 1.0, 2.0, 0.5],
        heights: vec![0.25, 0.5, 0.5, 0.75],
        ..HeightField::default()
    };
    let mut ground = Scene::new("ground");
    ground.add(ground.root(), "ground", Geom::new(Form::HeightField(field.into())));
    let text = ground.compile().unwrap().to_mjcf();
    let again = Scene::load("a.xml", &in_memory(&[("a.xml", text.as_bytes())])).unwrap().compile().unwrap();
    let (field, level) = (&again.height_fields[0], again.geoms[0].pose.translation.z);
    let surface: Vec<f64> = field.heights.iter().map(|height| level + height * field.size[2]).collect();
    assert_near(&surface, &[0.5, 1.0, 1.0, 1.5]);
    assert_eq!(level - field.size[3], -0.5);
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn mujoco_loads_a_composed_scene_to_the_same_model() {
    let mut scene = objects();
    for (file, prefix) in [
        ("drives.xml", "<a & b>/"),
        ("tree.xml", "\"tree\"/"),
        ("drives.xml", "é/"),
        ("meshes.xml", "m/"),
        ("meshes.xml", "n/"),
    ] {
        scene.attach(from_file(file, &Import::default()), &away(prefix)).unwrap();
    }
    let parts = Import { decompose: true, ..Import::default() };
    scene.attach(from_file("parts/wedge.obj", &parts), &away("parts/")).unwrap();
    compare(&[case(None, &Ok(scene.compile().unwrap()))]);
}
