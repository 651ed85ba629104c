//! Cameras, lidars and height scans on each device, and through the binary.

use rollcage::Scenario;
use rollcage::contract::{Start, VecEnv};
use rollcage::envs::{Task, Terms};
use rollcage::kernels::Device;

use crate::support::Folder;

const WORLDS: usize = 20;

/// A drone among some shapes, with a sensor of each kind. Every sensor has noise, and the looks are drawn.
const SEEING: &str = r#"
extends = "quadrotor-rates"
episode.duration = 0.1
obstacles.block = { shape = "box", count = 3, size = [0.3, 0.4, 0.5], position_range = [2, 2, 1], yaw_range = 3, clearance = 0.2 }
obstacles.ball = { shape = "sphere", count = 3, size = [0.5], position_range = [2, 2, 1], clearance = 0.2 }
lidars.ring = { beams = 24, pool = 2, elevations = [-0.3, 0], noise = 0.01 }
height_scans.feet = { size = [2.1, 1.3], points = [5, 3], noise = 0.01 }
observations.actor.scans.expr = "[lidars.ring, height_scans.feet]"
randomize.color = { names = "obstacles.ball", uniform = [0, 1] }
randomize.camera_rpy.std = 0.05
textures.block = { names = "obstacles.block", noise = 4 }
policy.vision.actor = []

[cameras.nose]
body = "base"
rpy = [0, 0.3, 0]
resolution = [15, 9]
outputs = ["color", "depth", "segmentation"]
rate = 25
far = 4
sees_robot = false
noise = { color = 0.02, depth = 0.01, dropout = 0.05 }
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("seeing.toml", SEEING);
    folder
}

/// The step's values and its images' bytes, over two episodes and a copy.
fn watch(device: &Device) -> (Vec<f64>, Vec<u8>) {
    let scenario = Scenario::load(folder().path("seeing.toml"), &[], &Terms::default()).unwrap();
    let mut task = Task::new(scenario.model(), device, WORLDS, 3).unwrap();
    let ((actions, mut step), layout) = (task.buffers().unwrap(), task.layout().clone());
    task.reset(&[Start::Next; WORLDS], &mut step).unwrap();
    let (mut values, mut bytes) = (Vec::new(), Vec::new());
    for time in 0..10 {
        task.step(&actions, &mut step).unwrap();
        if time == 7 {
            task.copy_worlds(&(0..WORLDS).map(|world| world / 3).collect::<Vec<_>>(), &mut step).unwrap();
        }
        for field in [layout.observations[0], layout.final_observations[0]] {
            values.extend(step.values.read(field).unwrap());
        }
        for (image, layout) in step.images.iter().zip(&layout.images) {
            bytes.extend(image.read::<i32>(layout.all()).unwrap().into_iter().flat_map(i32::to_le_bytes));
        }
    }
    task.check().unwrap();
    (values, bytes)
}

/// Rounding moves a byte by one, and a ray that grazes an edge to another shape.
fn assert_matches_the_cpu(device: &Device) {
    let (found, expected) = (watch(device), watch(&Device::cpu(2).unwrap()));
    let values =
        found.0.iter().zip(&expected.0).filter(|(a, b)| (*a - *b).abs() > 1e-2 * (1.0 + b.abs())).count();
    let bytes = found.1.iter().zip(&expected.1).filter(|(a, b)| a.abs_diff(**b) > 1).count();
    let shares = [values as f64 / expected.0.len() as f64, bytes as f64 / expected.1.len() as f64];
    println!("{}: {shares:?} of values and bytes differ", device.description());
    assert!(shares.iter().all(|share| *share < 0.002), "{shares:?}");
    assert!(std::collections::BTreeSet::from_iter(expected.1).len() > 200, "the images show little");
}

#[test]
fn the_reference_senses_what_the_cpu_does() {
    assert_matches_the_cpu(&Device::reference(2).unwrap());
}

#[test]
#[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
fn wgpu_senses_what_the_cpu_does() {
    assert_matches_the_cpu(&Device::wgpu().unwrap());
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler; run by `cargo xtask test`"]
fn the_cuda_source_senses_what_the_cpu_does() {
    assert_matches_the_cpu(&Device::cuda_on_host().unwrap());
}

#[test]
fn c1_cameras_need_no_display_or_vulkan_and_an_unusable_gpu_is_one_error() {
    let folder = folder();
    let bench = |device: &str| {
        let mut command =
            folder.command(&format!("bench seeing.toml --worlds 16 --seconds 0.05 --json --device {device}"));
        let absent = [
            ("VK_DRIVER_FILES", "absent.json"),
            ("WGPU_ADAPTER_NAME", "absent"),
            ("CUDA_VISIBLE_DEVICES", ""),
        ];
        command.env_clear().envs(absent).output().unwrap()
    };
    let output = bench("cpu");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let speeds: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let [frames, steps] = ["frames_per_s", "env_steps_per_s"].map(|key| speeds[key].as_f64().unwrap());
    assert!(steps > 0.0 && frames == steps / 2.0, "{speeds}");
    let mut train =
        folder.command("train seeing.toml --set train={steps=64,worlds=16,horizon=4,minibatch=64}");
    let output = train.args(["--set", "eval.episodes=4"]).env_clear().output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    for output in ["wgpu", "cuda"].map(bench) {
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{message}");
        assert_eq!(message.matches("is not available").count(), 1, "{message}");
    }
}

#[test]
fn inspect_lists_sensors_and_images_and_its_text_is_the_same_scenario() {
    let folder = folder();
    let (text, json) = (folder.run("inspect seeing.toml"), folder.json("inspect seeing.toml"));
    for line in ["Image `nose.depth`, 15 × 9 × 1 bytes, 0 to 4 m", "Sensor `lidars.ring`: 48 rays at 50 Hz"]
    {
        assert!(text.contains(line), "{text}");
    }
    assert_eq!(
        json["sensors"][0],
        serde_json::json!({ "name": "cameras.nose", "rays": 135, "rate_hz": 25.0 })
    );
    folder.write("again.toml", text);
    assert_eq!(folder.json("inspect again.toml")["contract"], json["contract"]);
}

#[test]
fn a_resolution_that_cannot_fit_is_refused_at_the_start() {
    let arguments = "bench seeing.toml --worlds 20000 --set cameras.nose.resolution=[4000,4000]";
    folder().refuses(arguments, &["cameras.nose.resolution", "GB"]);
    let arguments = "train seeing.toml --set train.worlds=20000 --set cameras.nose.resolution=[4000,4000]";
    folder().refuses(arguments, &["`train.worlds` = 20000", "cameras.nose.resolution", "GB"]);
}

#[test]
fn training_with_a_lidar_resumes_exactly() {
    let folder = folder();
    let sensors = "lidars.ring = { beams = 6, elevations = [-0.6], noise = 0.02, rate = 25 }\n\
                   observations.actor.ring = { expr = 'lidars.ring', history = 2 }";
    folder.write("ring.toml", format!("extends = 'small.toml'\n{sensors}"));
    folder.run("train ring.toml --out straight");
    folder.run("train ring.toml --out stopped --set train.steps=7000");
    folder.run("train ring.toml --out stopped --resume");
    assert!(folder.checkpoint("straight") == folder.checkpoint("stopped"));
}
