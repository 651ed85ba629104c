//! Against MuJoCo, with both solved to convergence.

use std::path::{Path, PathBuf};

use rollcage_scene::model::{Cone, Integrator};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Worlds, corpus, cpu, difference, largest, load, mujoco, path, reference, write};

#[derive(Deserialize)]
pub(crate) struct Sample {
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    act: Vec<f64>,
    ctrl: Vec<f64>,
    time: f64,
    qacc: Vec<f64>,
    readings: Vec<f64>,
    next: Vec<f64>,
    contacts: usize,
}

/// The worst errors over the samples: of the accelerations, the readings, and the step's change in the
/// state. Each is relative to the largest value of its kind in its sample.
pub(crate) fn errors(worlds: &mut Worlds, samples: &[Sample]) -> [f64; 3] {
    let state = worlds.state.clone();
    let all = |field: fn(&Sample) -> &[f64]| samples.iter().flat_map(field).copied().collect::<Vec<_>>();
    worlds.set(state.qpos, &all(|sample| &sample.qpos));
    worlds.set(state.qvel, &all(|sample| &sample.qvel));
    worlds.set(state.act, &all(|sample| &sample.act));
    worlds.set(state.ctrl, &all(|sample| &sample.ctrl));
    worlds.set(state.time, &all(|sample| std::slice::from_ref(&sample.time)));
    worlds.step(1);

    // After a step of RK4 the accelerations are those of its last stage.
    let has_acceleration = worlds.physics.model().options.integrator != Integrator::Rk4;
    let error = |world: usize, sample: &Sample| {
        let relative = |ours: &[f64], theirs: &[f64]| {
            difference(ours, theirs) / largest(theirs.iter().copied()).max(1e-3)
        };
        let before = sample.qpos.iter().chain(&sample.qvel).chain(&sample.act);
        let change = |after: &[f64]| {
            after.iter().zip(before.clone()).map(|(after, before)| after - before).collect::<Vec<_>>()
        };
        let after = [state.qpos, state.qvel, state.act].map(|field| worlds.get(field, world)).concat();
        [
            if has_acceleration {
                relative(&worlds.get(state.acceleration, world), &sample.qacc)
            } else {
                0.0
            },
            relative(&worlds.get(state.readings, world), &sample.readings),
            relative(&change(&after), &change(&sample.next)),
        ]
    };
    let errors: Vec<[f64; 3]> =
        samples.iter().enumerate().map(|(world, sample)| error(world, sample)).collect();
    [0, 1, 2].map(|kind| largest(errors.iter().map(|error| error[kind])))
}

/// Compares 100 states along MuJoCo's trajectories. Returns how many contacts they had.
pub(crate) fn compare(file: &Path, integrator: Integrator, contact: bool, more: Value) -> usize {
    let mut request = json!({"job": "samples", "path": file, "count": 100, "contact": contact, "integrator": format!("{integrator:?}")});
    request.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    let samples: Vec<Sample> = mujoco(&request);
    let mut model = load(file);
    (model.options.integrator, model.options.flags.contact) = (integrator, contact);
    let errors = errors(&mut Worlds::new(&model, &reference(), samples.len()), &samples);
    let contacts = samples.iter().map(|sample| sample.contacts).sum();
    let name = file.iter().rev().take(2).collect::<Vec<_>>();
    println!(
        "{name:?}, {integrator:?}, {contacts} contacts: {:.1e} {:.1e} {:.1e}",
        errors[0], errors[1], errors[2]
    );
    assert!(largest(errors) < if contact { 1e-5 } else { 1e-8 }, "{file:?} with {integrator:?}: {errors:?}");
    contacts
}

/// With the file's own integrator, and with Euler too where that hides the accelerations.
fn compare_as_written(file: &Path, contact: bool, more: &Value) -> usize {
    let integrator = load(file).options.integrator;
    if integrator == Integrator::Rk4 {
        compare(file, Integrator::Euler, contact, more.clone());
    }
    compare(file, integrator, contact, more.clone())
}

const INTEGRATORS: [Integrator; 3] = [Integrator::Euler, Integrator::ImplicitFast, Integrator::Rk4];

#[test]
#[ignore = "needs MuJoCo"]
fn every_joint_actuator_equality_and_sensor_agrees() {
    for integrator in INTEGRATORS {
        compare(&path("tests/physics/models/joints.xml"), integrator, false, json!({"kick": 2.0}));
    }
}

#[test]
#[ignore = "needs MuJoCo"]
fn every_kind_of_contact_agrees_in_both_cones() {
    let text = std::fs::read_to_string(path("tests/physics/models/contacts.xml")).unwrap();
    for cone in [Cone::Pyramidal, Cone::Elliptic] {
        let (_folder, file) =
            write(&text.replace("<option ", &format!("<option cone='{cone:?}' ").to_lowercase()));
        for integrator in INTEGRATORS {
            assert!(compare(&file, integrator, true, json!({})) > 400);
        }
    }
}

#[test]
#[ignore = "needs MuJoCo and Gymnasium"]
fn gymnasium_models_agree() {
    let folder: PathBuf = mujoco(&json!({"job": "gymnasium"}));
    let mut files: Vec<PathBuf> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "xml"));
    assert!(files.len() >= 14);
    for file in files {
        compare_as_written(&file, false, &json!({}));
    }
    for name in ["ant", "half_cheetah", "hopper", "humanoid", "humanoidstandup", "walker2d_v5"] {
        assert!(compare_as_written(&folder.join(format!("{name}.xml")), true, &json!({})) > 30);
    }
}

const GO1: &str = "mjcf-no-visuals/unitree_go1/scene.xml";
const BARKOUR: &str = "mjcf/google_barkour_vb/scene_mjx.xml";

#[test]
#[ignore = "needs MuJoCo and the corpus"]
fn corpus_models_agree() {
    let arms = [
        "mjcf/ufactory_xarm7/scene.xml",
        "mjcf/trs_so_arm100/scene.xml",
        "mjcf-no-visuals/franka_emika_panda/scene.xml",
    ];
    let others = [
        "mjcf/bitcraze_crazyflie_2/scene.xml",
        "mjcf/skydio_x2/scene.xml",
        "mjcf/google_barkour_vb/scene.xml",
    ];
    for file in arms.into_iter().chain(others).chain([GO1, BARKOUR]) {
        compare_as_written(&corpus(file), false, &json!({}));
    }
    for file in [GO1, BARKOUR] {
        assert!(compare_as_written(&corpus(file), true, &json!({"wildness": 0.2})) > 100);
    }
}

#[test]
#[ignore = "needs MuJoCo and the corpus"]
fn corpus_quadrupeds_follow_mujoco_for_100_steps_in_single_precision() {
    #[derive(Deserialize)]
    struct Trajectory {
        controls: Vec<Vec<f64>>,
        qpos: Vec<f64>,
    }
    for (file, hold) in [(GO1, 1), (GO1, 10), (BARKOUR, 1), (BARKOUR, 10)] {
        let request = json!({"job": "trajectories", "path": corpus(file), "count": 32, "steps": 100, "hold": hold, "amplitude": 0.1});
        let theirs: Vec<Trajectory> = mujoco(&request);
        let mut worlds = Worlds::new(&load(&corpus(file)), &cpu(), theirs.len());
        for step in 0..100 {
            worlds.set(
                worlds.state.ctrl,
                &theirs.iter().flat_map(|one| one.controls[step].clone()).collect::<Vec<_>>(),
            );
            worlds.step(1);
        }
        let ends: Vec<f64> = theirs.into_iter().flat_map(|one| one.qpos).collect();
        let error = difference(&worlds.all(worlds.state.qpos), &ends);
        println!("{file}, targets held for {hold}: {error:.1e}");
        assert!(error < 1e-3);
    }
}

#[test]
#[ignore = "needs MuJoCo"]
fn each_part_can_be_turned_off_as_in_mujoco() {
    let text = std::fs::read_to_string(path("tests/physics/models/joints.xml")).unwrap();
    let flags = [
        "constraint",
        "equality",
        "frictionloss",
        "limit",
        "spring",
        "damper",
        "gravity",
        "clampctrl",
        "actuation",
    ];
    for flag in flags.into_iter().chain(["spring='disable' damper"]) {
        let (_folder, file) =
            write(&text.replace("<default>", &format!("<option><flag {flag}='disable'/></option><default>")));
        println!("{flag}");
        compare(&file, Integrator::ImplicitFast, false, json!({"count": 20}));
    }
}

/// The two motors of a differential damp each joint, and their cross terms cancel exactly.
#[test]
#[ignore = "needs MuJoCo"]
fn a_differential_and_a_sensor_on_the_world_agree() {
    let (_folder, file) = write(
        "<mujoco><worldbody><geom type='plane' size='1 1 1'/><site name='ground'/>\
         <body pos='1 0 0.1'><freejoint/><geom size='0.1'/></body>\
         <body pos='0 0 1'><joint name='a' axis='1 0 0'/><joint name='b' axis='0 1 0'/><geom size='0.05' pos='0.1 0 0.1'/></body></worldbody>\
         <tendon><fixed name='sum'><joint joint='a' coef='1'/><joint joint='b' coef='1'/></fixed>\
         <fixed name='gap'><joint joint='a' coef='1'/><joint joint='b' coef='-1'/></fixed></tendon>\
         <actuator><velocity tendon='sum' kv='2'/><velocity tendon='gap' kv='2'/></actuator>\
         <sensor><force site='ground'/></sensor></mujoco>",
    );
    assert!(compare(&file, Integrator::ImplicitFast, true, json!({})) > 50);
}
