use rollcage_kernels::{Device, InstructionSet};
use rollcage_render::{Lens, Quality, Rays};
use rollcage_scene::model::{Pose, Vector};

use crate::geometry::cast;
use crate::support::{camera, jumble, take_on};

/// Only where a ray grazes the edge of a shape, a shadow or a texel may rounding change a pixel.
fn agrees_with_the_reference(device: &Device) {
    let (scenery, size, reference) = (jumble(7), [96, 64], Device::reference(2).unwrap());
    let pose = Pose::look_at_rh(&[7.0, -4.0, 3.0].into(), &[0.0; 3].into(), &Vector::z()).inverse();
    for quality in [Quality::default(), Quality { samples: 3, ..Quality::BEST }] {
        let [found, wanted] = [device, &reference]
            .map(|on| take_on(on, &scenery, &camera(size, quality), &pose, &Lens::with_fovy(0.9, size)));
        let mut seen = wanted.segmentation.clone();
        seen.sort_unstable();
        seen.dedup();
        assert!(seen.len() > 25);
        let differing = (0..size[0] * size[1]).filter(|&pixel| {
            found.segmentation[pixel] != wanted.segmentation[pixel]
                || (found.depth[pixel] - wanted.depth[pixel]).abs() > 2e-5 * wanted.depth[pixel]
                || found.color[pixel].into_iter().zip(wanted.color[pixel]).any(|(a, b)| a.abs_diff(b) > 1)
        });
        let differing = differing.count();
        println!(
            "{}: {differing} of {} pixels differ with {quality:?}",
            device.description(),
            size[0] * size[1]
        );
        assert!(differing <= 6);
    }
    let rays = Rays::Fan {
        azimuths: (0..200).map(|beam| f64::from(beam) * 0.031).collect(),
        elevations: vec![-0.3, 0.1],
    };
    let [found, wanted] =
        [device, &reference].map(|on| cast(on, &scenery, rays.clone(), &Pose::identity(), 9.0));
    assert!(found.iter().zip(&wanted).all(|(a, b)| a.1 == b.1 && (a.0 - b.0).abs() < 1e-4));
}

#[test]
fn every_instruction_set_agrees() {
    InstructionSet::available()
        .into_iter()
        .for_each(|set| agrees_with_the_reference(&Device::cpu_with(set, 2).unwrap()));
}

#[test]
#[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
fn wgpu_agrees() {
    agrees_with_the_reference(&Device::wgpu().unwrap());
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler; run by `cargo xtask test`"]
fn the_cuda_source_agrees() {
    agrees_with_the_reference(&Device::cuda_on_host().unwrap());
}
