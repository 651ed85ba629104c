//! The same streets on each target.

use rollcage_contract::VecEnv;
use rollcage_kernels::Device;

use super::model;
use crate::support::Rig;

const WORLDS: usize = 12;
const BUSY: &str = "robot = { count = 2, model = 'dynamic' }\nstart.speed = 1\nepisode.duration = 5
    traffic = { cars = 8, pedestrians = 3, radius = 50 }\nperception = { agents = 3, road_points = 4 }
    raster = { resolution = [16, 16], pixel = 2, behind = 8 }
    rewards.carl.term = 'route_completion'\nterminations.off.expr = 'road.corners_off > 0'
    observations.actor.all.expr = '[agents.nearest, road.points, route.points, junction.light, leader.gap]'";

/// What each world's cars observe and earn in 8 s, in which the second swerves off the road, and their last rasters.
fn watch(device: &Device) -> (Vec<Vec<f64>>, Vec<u8>) {
    let (mut rig, mut worlds) = (Rig::of(model(&[BUSY]).unwrap(), device, WORLDS), vec![Vec::new(); WORLDS]);
    for _ in 0..80 {
        rig.drive(|column, action| action[0] = if column < WORLDS { action[0] } else { -0.1 });
        for values in [rig.observation(), rig.read(|step| step.reward)] {
            for (column, values) in values.chunks(values.len() / (2 * WORLDS)).enumerate() {
                worlds[column % WORLDS].extend(values);
            }
        }
    }
    rig.task.check().unwrap();
    let words = rig.out.images[0].read(rig.task.layout().image_fields(0)[0]).unwrap();
    (worlds, words.iter().flat_map(|word| word.to_le_bytes()).collect())
}

/// Rounding can move a driver's decision by a step, after which that world differs.
fn assert_matches_the_cpu(device: &Device) {
    let ((found, image), (expected, expected_image)) = (watch(device), watch(&Device::cpu(2).unwrap()));
    let error = |(found, expected): (&Vec<f64>, &Vec<f64>)| {
        let errors = found.iter().zip(expected).map(|(a, b)| (a - b).abs() / (1.0 + b.abs()));
        errors.max_by(f64::total_cmp).unwrap()
    };
    let errors: Vec<f64> = found.iter().zip(&expected).map(error).collect();
    assert!(errors.iter().filter(|error| **error < 0.01).count() >= WORLDS - 2, "{errors:?}");
    let lit = expected_image.iter().filter(|byte| **byte > 0).count();
    let unlike = image.iter().zip(&expected_image).filter(|(a, b)| a.abs_diff(**b) > 1).count();
    assert!(lit > 1000 && unlike < lit / 100, "{unlike} of {lit}");
}

#[test]
fn the_reference_drives_as_the_cpu_does() {
    assert_matches_the_cpu(&Device::reference(2).unwrap());
}

#[test]
#[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
fn wgpu_drives_as_the_cpu_does() {
    assert_matches_the_cpu(&Device::wgpu().unwrap());
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler; run by `cargo xtask test`"]
fn the_cuda_source_drives_as_the_cpu_does() {
    assert_matches_the_cpu(&Device::cuda_on_host().unwrap());
}
