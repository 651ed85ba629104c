//! Every kind of part, on the devices that do not run the CPU's code.

use std::time::Instant;

use rollcage_kernels::{Device, InstructionSet};
use rollcage_rigid::Settings;

use crate::support::{Random, Worlds, cpu, largest, load, path};

/// Runs 40 steps of 20 worlds under random controls, here and on the CPU's best instruction set.
fn compare(device: &Device) {
    let files = ["tests/physics/models/joints.xml", "tests/physics/models/contacts.xml"];
    for file in files
        .into_iter()
        .chain(["../../examples/scenes/quadruped-floor.xml", "../../examples/scenes/arm-cubes.xml"])
    {
        let model = load(&path(file));
        let [ours, expected] = [device, &cpu()].map(|device| {
            let started = Instant::now();
            let mut worlds = Worlds::with(&model, &Settings::default(), device, 20, 10);
            println!("{file} is ready on {} after {:.1?}", device.description(), started.elapsed());
            let (home, mut random) = (worlds.all(worlds.state.ctrl), Random(3));
            for _ in 0..4 {
                worlds.set(
                    worlds.state.ctrl,
                    &home.iter().map(|home| home + random.between(-0.1, 0.1)).collect::<Vec<_>>(),
                );
                worlds.step(1);
            }
            worlds.all(worlds.state.qpos)
        });
        // Rounding differs by 1e-7 a step, and the stiffest contact multiplies that by about a thousand.
        let error = largest(ours.iter().zip(&expected).map(|(ours, expected)| ours - expected));
        println!("  and differs by {error:.1e}");
        assert!(error < 1e-4, "{file}: {error}");
    }
}

#[test]
fn every_instruction_set_agrees() {
    for set in InstructionSet::available().into_iter().skip(1) {
        compare(&Device::cpu_with(set, 1).unwrap());
    }
    compare(&Device::reference(1).unwrap());
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn wgpu_agrees() {
    compare(&Device::wgpu().unwrap());
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn the_cuda_source_agrees() {
    compare(&Device::cuda_on_host().unwrap());
}
