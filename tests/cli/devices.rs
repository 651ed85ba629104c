use rollcage::Scenario;
use rollcage::contract::{Start, VecEnv};
use rollcage::envs::{Task, Terms};
use rollcage::kernels::{Device, InstructionSet, Stream};

use crate::support::Folder;

const WORLDS: usize = 150;

/// Every row of the step's buffer, over 100 steps of random actions. Episodes last 40 steps at most.
fn fly(name: &str, device: &Device) -> Vec<f64> {
    let duration = if name == "quadrotor-rates" { "episode.duration=0.8" } else { "episode.duration=0.4" };
    let scenario = Scenario::load(
        name,
        &[duration, "terminations.fast.expr=norm(base.velocity) > 2.5"],
        &Terms::default(),
    )
    .unwrap();
    let mut task = Task::new(scenario.model(), device, WORLDS, 3).unwrap();
    let ((mut actions, mut step), layout) = (task.buffers().unwrap(), task.layout().clone());
    task.reset(&[Start::Next; WORLDS], &mut step).unwrap();
    let (mut rows, mut ends) = (Vec::new(), [0.0; 2]);
    for time in 0..100 {
        let draw = |value: i32| 2.4 * Stream::of_seed(1).uniform_pair(time, value)[0].value() - 1.2;
        actions.write(layout.action, &(0..4 * WORLDS as i32).map(draw).collect::<Vec<_>>()).unwrap();
        task.step(&actions, &mut step).unwrap();
        if time == 50 {
            task.copy_worlds(&(0..WORLDS).map(|world| world / 3).collect::<Vec<_>>(), &mut step).unwrap();
        }
        rows.extend(step.values.read::<f64>(layout.values.all()).unwrap());
        for (count, field) in ends.iter_mut().zip([layout.terminated, layout.truncated]) {
            *count += step.values.read(field).unwrap().iter().sum::<f64>();
        }
    }
    task.check().unwrap();
    assert!(ends[0] > 20.0 && ends[1] > 20.0, "both kinds of reset must be compared: {ends:?}");
    rows
}

/// `docs/architecture.md` gives the reason for the bound.
fn assert_matches_the_cpu(device: &Device, bound: f64) {
    for name in ["quadrotor-hover", "quadrotor-figure8", "quadrotor-rates"] {
        let pairs = fly(name, device).into_iter().zip(fly(name, &Device::cpu(2).unwrap()));
        let errors = pairs.map(|(found, expected)| (found - expected).abs() / (1.0 + expected.abs()));
        let largest = errors.max_by(f64::total_cmp).unwrap();
        println!("{name} on {}: {largest:.1e}", device.description());
        assert!(largest <= bound, "{name} on {}: {largest}", device.description());
    }
}

#[test]
fn the_reference_and_every_instruction_set_match() {
    assert_matches_the_cpu(&Device::reference(2).unwrap(), 1e-3);
    for set in InstructionSet::available() {
        // SSE2 has no fused multiply-add, so it rounds otherwise.
        assert_matches_the_cpu(
            &Device::cpu_with(set, 1).unwrap(),
            if set.to_string() == "SSE2" { 1e-3 } else { 0.0 },
        );
    }
}

#[test]
#[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
fn wgpu_matches_the_cpu() {
    assert_matches_the_cpu(&Device::wgpu().unwrap(), 1e-3);
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler; run by `cargo xtask test`"]
fn the_cuda_source_matches_the_cpu() {
    assert_matches_the_cpu(&Device::cuda_on_host().unwrap(), 1e-3);
}

#[test]
#[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
fn wgpu_learns_to_hover_and_resumes_exactly() {
    let folder = Folder::new();
    let result = folder.json("train quadrotor-hover --device wgpu");
    assert!(
        result["device"].as_str().unwrap().starts_with("wgpu")
            && result["eval"]["success_rate"].as_f64().unwrap() >= 0.95,
        "{result}"
    );
    assert_eq!(folder.json("doctor --device wgpu")["devices"][0]["status"], "ok");

    folder.run("train small.toml --device wgpu --out straight");
    folder.run("train small.toml --device wgpu --out stopped --set train.steps=7000");
    folder.run("train small.toml --device wgpu --out stopped --resume");
    assert!(folder.checkpoint("straight") == folder.checkpoint("stopped"));
}

#[test]
fn a_device_that_cannot_be_used_is_an_error_and_nothing_stands_in() {
    let folder = Folder::new();
    for (device, variable, value) in
        [("cuda", "CUDA_VISIBLE_DEVICES", ""), ("wgpu", "WGPU_ADAPTER_NAME", "no such adapter")]
    {
        let output = folder
            .command(&format!("train small.toml --device {device}"))
            .env(variable, value)
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(1)
                && String::from_utf8_lossy(&output.stderr).contains("is not available")
        );
        assert_eq!(
            folder
                .command(&format!("doctor --device {device}"))
                .env(variable, value)
                .output()
                .unwrap()
                .status
                .code(),
            Some(1)
        );
    }
    assert!(!folder.path("runs").exists());
    assert_eq!(folder.json("doctor --device cpu")["devices"][0]["status"], "ok");
}
