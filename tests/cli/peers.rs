//! Other people's models, and MuJoCo's results, through the binary.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Folder, in_corpus, in_repository, word};

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { files(&path, extension) } else { vec![path] };
    let mut found: Vec<PathBuf> =
        entries.flat_map(within).filter(|path| path.extension().is_some_and(|it| it == extension)).collect();
    found.sort();
    found
}

/// Runs each model for 10 s of random controls. `simulate` fails if a state is not finite.
fn assert_all_run(models: &[PathBuf], settings: impl Fn(&str) -> &'static str) {
    let (folder, mut failures) = (Folder::new(), Vec::new());
    for path in models {
        let model = format!("{}{}", word(path), settings(&word(path)));
        let facts = folder.json(&format!("inspect {model}"));
        let steps = (10.0 / facts["timestep"].as_f64().unwrap()).ceil();
        let start = if facts["keyframes"][0].is_null() { "" } else { " --keyframe 0" };
        let output = folder
            .command(&format!("simulate {model} --steps {steps} --worlds 4 --random{start} --json"))
            .output()
            .unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let is_finite =
            |key: &str| result[key].as_array().is_some_and(|values| values.iter().all(Value::is_number));
        if !(facts["nu"] != 0
            && is_finite("qpos")
            && is_finite("qvel")
            && result["time"].as_f64() > Some(9.999))
        {
            let said = String::from_utf8_lossy(&output.stderr).into_owned();
            failures.push(format!(
                "{model}: {}",
                said.lines().filter(|line| !line.starts_with("warning")).collect::<String>()
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "needs the corpus; run by `cargo xtask test`"]
fn every_mjcf_model_of_the_corpus_runs() {
    let models = ["mjcf", "mjcf-no-visuals"].map(|kind| files(&in_corpus(kind), "xml")).concat();
    assert!(models.len() >= 14);
    assert_all_run(&models, |_| "");
}

#[test]
#[ignore = "needs the corpus; run by `cargo xtask test`"]
fn every_urdf_model_of_the_corpus_runs() {
    let mut models = files(&in_corpus("urdf"), "urdf");
    assert_eq!(models.len(), 4);
    let panda = models.iter().find(|path| word(path).contains("panda")).unwrap();
    Folder::new().refuses(&format!("inspect {}", word(panda)), &["inertia", "--set robot.density="]);

    // The Crazyflie has no joint to drive, so it only falls on the floor.
    let drone = models.remove(models.iter().position(|path| word(path).contains("cf2x")).unwrap());
    let dropped = "--set robot.base=free --set robot.position=[0,0,1] --set scene.floor.shape=plane";
    let result = Folder::new().json(&format!("simulate {} {dropped} --steps 5000", word(&drone)));
    assert!(result["qpos"][2].as_f64().unwrap().abs() < 0.05, "{result}");
    assert_all_run(&models, |path| if path.contains("panda") { " --set robot.density=1000" } else { "" });
    assert_all_run(&models, |path| match path {
        _ if path.contains("panda") => {
            " --set robot.density=1000 --set robot.actuators.all={joints='*',kp=100,kd=5,armature=0.1}"
        }
        _ => {
            " --set robot.base=free --set robot.position=[0,0,0.6] --set scene.floor.shape=plane --set robot.actuators.all={joints='*',kp=20,kd=0.5,armature=0.01}"
        }
    });
}

#[test]
#[ignore = "needs Python with Gymnasium; run by `cargo xtask test`"]
fn every_model_of_gymnasium_runs() {
    let models = files(Path::new(Folder::new().python("mujoco_peer.py", &["assets"]).trim()), "xml");
    assert!(models.len() >= 13);
    assert_all_run(&models, |_| "");
}

/// In `f64` both solvers stop at a tolerance of 10⁻⁸ in cost, which bounds the first pair. Rounding bounds the second.
fn assert_matches_mujoco(folder: &Folder, ours: &str, theirs: &str) {
    folder.python("mujoco_peer.py", &["simulate", theirs, "home", "100", "0.1"]);
    let (header, expected) = folder.table("mujoco.csv");
    for (precision, [of_positions, of_others]) in [("f64", [1e-6, 1e-3]), ("f32", [1e-3, 0.1])] {
        folder.run(&format!("simulate {ours} --steps 100 --keyframe home --controls controls.csv --precision {precision} --out ours.csv"));
        let (names, found) = folder.table("ours.csv");
        assert_eq!((&names, found.len()), (&header, expected.len()));
        for (found, expected) in found.iter().zip(&expected) {
            for ((name, found), expected) in header.iter().zip(found).zip(expected) {
                let bound = match &name[..4] {
                    "time" => 1e-12,
                    "qpos" => of_positions,
                    _ => of_others * (1.0 + expected.abs()),
                };
                assert!(
                    (found - expected).abs() <= bound,
                    "{ours} in {precision}, {name}: {found}, not {expected}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs Python with MuJoCo; run by `cargo xtask test`"]
fn simulate_matches_mujoco_on_the_shipped_robots() {
    for (name, file) in [("quadruped-floor", "scenes/quadruped-floor.xml"), ("arm", "robots/arm.xml")] {
        assert_matches_mujoco(&Folder::new(), name, in_repository("examples").join(file).to_str().unwrap());
    }
}

#[test]
#[ignore = "needs the corpus, and Python with MuJoCo; run by `cargo xtask test`"]
fn simulate_matches_mujoco_on_the_corpus_barkour_and_go1() {
    let folder = Folder::new();
    let barkour = in_corpus("mjcf/google_barkour_vb/scene_mjx.xml");
    assert_matches_mujoco(&folder, &word(&barkour), barkour.to_str().unwrap());
    // MuJoCo does not load the Go1 without its visual meshes.
    let go1 = word(&in_corpus("mjcf-no-visuals/unitree_go1/scene.xml"));
    folder.run(&format!("inspect {go1} --mjcf go1.xml"));
    assert_matches_mujoco(&folder, &go1, "go1.xml");
}

#[test]
#[ignore = "needs Python with MuJoCo; run by `cargo xtask test`"]
fn a_composed_scene_is_the_same_in_mujoco() {
    let folder = Folder::new();
    let scene = "robot = { file = 'quadruped', rpy = [0, 0, 1], actuators.legs = { joints = '*_knee', kp = 25, force_limit = 9 } }\n\
                 simulation = { timestep = 0.004, cone = 'elliptic', impratio = 3 }\n[scene]\nfloor = { shape = 'plane', friction = 0.4 }\n\
                 ball = { shape = 'sphere', size = 0.05, mass = 0.5, position = [1, 0, 0.1] }\narm = { file = 'arm', position = [0, 2, 0] }";
    folder.write("scene.toml", scene);
    for name in ["scene.toml", "quadruped-stand", "arm-reach"] {
        let ours = folder.json(&format!("inspect {name} --mjcf out.xml"));
        let ours = ours.get("model").unwrap_or(&ours);
        let theirs: Value =
            serde_json::from_str(&folder.python("mujoco_peer.py", &["sizes", "out.xml"])).unwrap();
        for key in ["nq", "nv", "nu", "mass"] {
            assert!(
                (ours[key].as_f64().unwrap() - theirs[key].as_f64().unwrap()).abs() < 1e-9,
                "{name}: {key}"
            );
        }
    }
    folder.run("inspect scene.toml --mjcf out.xml");
    assert_matches_mujoco(&folder, "scene.toml", "out.xml");
}
