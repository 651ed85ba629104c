//! Real and random robots, against MuJoCo's own URDF importer.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use nalgebra::Matrix3;
use rollcage_scene::model::Vector;
use rollcage_scene::{Base, Import, Model, Scene};
use serde_json::{Value, json};

use crate::robots::*;
use crate::support::{Random, corpus, files, python};

fn load_file(path: &Path, base: Option<Base>) -> Model {
    let density = path.ends_with("panda.urdf").then_some(1000.0);
    let scene = Scene::load(path, &Import { base, density, ..Import::default() });
    scene.and_then(|scene| scene.compile()).unwrap_or_else(|error| panic!("{error}"))
}

fn run_python(arguments: &[&OsStr]) -> Value {
    let scratch = tempfile::tempdir().unwrap();
    let output = Command::new(python()).args(arguments).current_dir(scratch.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

/// Mass, its first moment, and inertia about a point: all sums over parts.
fn moments(mass: f64, offset: Vector, tensor: Matrix3<f64>) -> (f64, Vector, Matrix3<f64>) {
    (
        mass,
        mass * offset,
        tensor + mass * (Matrix3::identity() * offset.norm_squared() - offset * offset.transpose()),
    )
}

/// Poses differ only by rounding. MuJoCo finds principal axes to about 10⁻⁶, and keeps meshes in single precision.
fn compare(paths: &[PathBuf]) {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/urdf/reference.py").as_ref();
    let arguments: Vec<&OsStr> =
        [script].into_iter().chain(paths.iter().map(|path| path.as_os_str())).collect();
    let references: Vec<Value> = serde_json::from_value(run_python(&arguments)).unwrap();
    assert_eq!(references.len(), paths.len());
    for (path, reference) in paths.iter().zip(references) {
        let model = load_file(path, Some(Base::Fixed));
        assert_eq!(model.nq(), reference["joints"].as_object().unwrap().len());
        let mut qpos = Vec::new();
        for joint in &model.joints {
            let theirs = &reference["joints"][&joint.name];
            assert_eq!(json!(joint.limit.map(|limit| limit.range)), theirs["range"], "{}", joint.name);
            qpos.push(theirs["position"].as_f64().unwrap());
        }

        let poses = body_poses(&model, &qpos);
        let centre = |body: usize| (poses[body] * model.bodies[body].inertial.pose).translation.vector;
        let mut sums = vec![moments(0.0, Vector::zeros(), Matrix3::zeros()); model.bodies.len()];
        for site in &model.sites {
            let (link, pose) = (&reference["links"][&site.name], poses[site.body] * site.pose);
            let vector = |key: &str| Vector::from_vec(numbers(&link[key]));
            let matrix = |key: &str| Matrix3::from_row_slice(&numbers(&link[key]));
            assert!((pose.translation.vector - vector("position")).norm() < 1e-10, "{}", site.name);
            assert!(
                (pose.rotation.to_rotation_matrix().matrix() - matrix("rotation")).norm() < 1e-10,
                "{}",
                site.name
            );
            let part = moments(
                link["mass"].as_f64().unwrap(),
                vector("center") - centre(site.body),
                matrix("tensor"),
            );
            let sum = &mut sums[site.body];
            *sum = (sum.0 + part.0, sum.1 + part.1, sum.2 + part.2);
        }
        for ((body, pose), (mass, first, second)) in model.bodies.iter().zip(&poses).zip(sums) {
            let errors = [
                (body.inertial.mass - mass).abs(),
                first.norm(),
                (tensor(&body.inertial, pose) - second).norm(),
            ];
            let bounds = [1e-5 * mass, 1e-6 * mass, 1e-5 * second.norm()];
            assert!((0..3).all(|n| errors[n] <= bounds[n]), "{}: {errors:?} over {bounds:?}", body.name);
        }
    }
}

fn random_robot(random: &mut Random) -> String {
    let words = |vector: Vector| format!("{} {} {}", vector.x, vector.y, vector.z);
    let mut parts = Vec::new();
    for number in 0..12 {
        let mut origin = || {
            format!(r#"<origin xyz="{}" rpy="{}"/>"#, words(random.vector()), words(4.0 * random.vector()))
        };
        let (centre, place) = (origin(), origin());
        let spread = Matrix3::from_fn(|_, _| random.signed());
        let tensor = Matrix3::identity() * spread.norm_squared() - spread * spread.transpose();
        let entries = ["xx", "xy", "xz", "yy", "yz", "zz"].iter().zip([0, 1, 2, 4, 5, 8]);
        let inertia: String =
            entries.map(|(name, place)| format!(r#" i{name}="{}""#, tensor[place])).collect();
        let mass = 2.0 + random.signed();
        parts.push(link(
            &number.to_string(),
            &format!(r#"<inertial>{centre}<mass value="{mass}"/><inertia{inertia}/></inertial>"#),
        ));
        if number > 0 {
            let (kind, lower) =
                (["fixed", "fixed", "revolute", "prismatic", "continuous"][random.below(5)], random.signed());
            let limit = if kind == "continuous" {
                String::new()
            } else {
                format!(r#"<limit lower="{lower}" upper="{}"/>"#, lower + 0.5)
            };
            let content = format!(r#"{place}<axis xyz="{}"/>{limit}"#, words(random.vector()));
            parts.push(joint(kind, &random.below(number).to_string(), &number.to_string(), &content));
        }
    }
    robot(&parts)
}

#[test]
#[ignore = "needs Python with MuJoCo"]
fn random_trees_match_mujoco() {
    let (scratch, mut random) = (tempfile::tempdir().unwrap(), Random(7));
    let paths: Vec<PathBuf> = (0..30).map(|number| scratch.path().join(format!("{number}.urdf"))).collect();
    paths.iter().for_each(|path| std::fs::write(path, random_robot(&mut random)).unwrap());
    compare(&paths);
}

#[test]
#[ignore = "needs the corpus, and Python with MuJoCo"]
fn corpus_robots_match_mujoco() {
    compare(&files(&corpus().join("urdf"), &["urdf"]));
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_robots_load_with_all_their_meshes() {
    let paths = files(&corpus().join("urdf"), &["urdf"]);
    let models: Vec<Model> = paths.iter().map(|path| load_file(path, None)).collect();
    let counts: Vec<_> =
        models.iter().map(|model| (model.bodies.len(), model.nv(), model.actuators.len())).collect();
    assert_eq!(counts, [(14, 18, 12), (2, 6, 0), (4, 8, 2), (11, 15, 8)]);
    assert!(models.iter().flat_map(|model| &model.warnings).all(|warning| !warning.contains("missing")));
    let error = Scene::load(&paths[3], &Import::default()).unwrap_err().to_string();
    assert!(error.contains("panda_link0") && error.contains("`density`"), "{error}");
}

/// Pitfall M4, under load. MuJoCo steps the imported model, with the follower held back at the full effort.
#[test]
#[ignore = "needs Python with MuJoCo"]
fn a_light_finger_follows_under_load() {
    let finger = |name| link(name, &inertial(0.015, [1e-6; 3], ""));
    let limit = r#"<limit lower="-0.3" upper="0.3" effort="20" velocity="1"/>"#;
    let model = load(&[
        finger("a") + &finger("b"),
        joint("prismatic", "world", "a", limit),
        joint(
            "prismatic",
            "world",
            "b",
            &format!(r#"{limit}<mimic joint="to_a" multiplier="-1" offset="0.1"/>"#),
        ),
    ]);
    let script = "import mujoco, sys
model = mujoco.MjModel.from_xml_string(sys.argv[1])
data = mujoco.MjData(model)
data.ctrl[0], data.qfrc_applied[1] = 20, 19
mujoco.mj_step(model, data, 1000)
print(data.qpos.tolist())";
    let qpos = numbers(&run_python(&["-c".as_ref(), script.as_ref(), model.to_mjcf().as_ref()]));
    assert!((qpos[0] - 0.3).abs() < 1e-4 && (qpos[1] + 0.2).abs() < 1e-4, "{qpos:?}");
}
