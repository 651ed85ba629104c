//! Whole scenes: culling, neighbours in a block, what differs between worlds, and the GPU targets.

use rollcage_kernels::Device;
use rollcage_scene::Model;
use rollcage_scene::model::{Choice, Pose, Shape, Vector};

use super::rig::{Contact, Options, Rig, contacts, deepest, double, single};
use super::scenes::{BOX, PLANE, Random, SOLIDS, SPHERE, field, free, mjcf, pair, parse, triangles};

/// Bodies of several geoms each, among static and mocap ones, over a plane, a field and a mesh.
fn jumble(bodies: usize, most_geoms: usize) -> Model {
    let mut random = Random::new(10);
    let mut geoms = |count: usize, spread: f64| -> String {
        let geom = |_| {
            let (place, turn, margin) =
                (random.vector(spread), random.vector(180.0), random.pick(&[0.0, 0.01]));
            let (place, turn) =
                (format!("{} {} {}", place.x, place.y, place.z), format!("{} {} {}", turn.x, turn.y, turn.z));
            format!(r#"<geom {} pos="{place}" euler="{turn}" margin="{margin}"/>"#, random.pick(&SOLIDS[..7]))
        };
        (0..count).map(geom).collect()
    };
    let mut world =
        format!(r#"<geom {PLANE} pos="0 0 -0.6" euler="10 0 0"/>"#).repeat(3) + &geoms(most_geoms, 0.6);
    world += &format!(r#"<body mocap="true">{}</body>"#, geoms(2, 0.1));
    (0..bodies).for_each(|body| {
        world += &format!("<body><freejoint/>{}</body>", geoms(1 + body * 3 % most_geoms, 0.15))
    });
    let mut model = parse(&mjcf(&world));
    let rough = field(12, |_| random.between(0.0, 0.1));
    (model.geoms[1].shape, model.geoms[2].shape) =
        (Shape::HeightField(0), Shape::Concave(model.meshes.len()));
    model.meshes.push(triangles(&rough));
    model.height_fields.push(rough);
    model
}

fn scattered(model: &Model, worlds: usize, size: f64) -> Vec<Vec<Pose>> {
    let mut random = Random::new(11);
    (0..worlds).map(|_| (1..model.bodies.len()).map(|_| random.pose(size)).collect()).collect()
}

fn sorted(mut found: Vec<Contact>) -> Vec<Contact> {
    found.sort_by_key(|contact| contact.geoms);
    found
}

#[test]
fn culling_drops_no_contact() {
    // The second has too many bundles to unroll.
    for model in [jumble(5, 8), jumble(22, 2)] {
        let worlds = scattered(&model, 32, 0.6);
        let all =
            Rig::new(&model, &single(), worlds.len(), &Options { unculled: true, ..Options::default() })
                .contacts(&worlds);
        assert!(all.iter().map(Vec::len).sum::<usize>() > 10 * worlds.len());
        for (all, culled) in all.into_iter().zip(contacts(&model, &single(), &worlds)) {
            assert_eq!(sorted(culled), sorted(all));
        }
    }
}

#[test]
fn a_world_does_not_depend_on_its_neighbours_even_if_they_have_diverged() {
    let model = jumble(5, 4);
    let mut worlds = scattered(&model, 32, 0.5);
    let mut rig = Rig::new(&model, &single(), worlds.len(), &Options::default());
    let before = rig.contacts(&worlds);
    let is_finite = |contact: &Contact| {
        (contact.position + contact.normal).sum().is_finite() && contact.distance.is_finite()
    };
    assert!(before.iter().flatten().all(is_finite));
    worlds.rotate_left(5);
    for (world, value) in [(0, f64::NAN), (3, f64::INFINITY), (6, 1e30), (18, 1e12)] {
        worlds[world].iter_mut().for_each(|pose| pose.translation.z = value);
    }
    worlds[21].iter_mut().for_each(|pose| {
        *pose = Pose::new(pose.translation.vector, Vector::repeat(1.0))
            * Pose::rotation(Vector::repeat(f64::INFINITY))
    });
    let after = rig.contacts(&worlds);
    (0..32)
        .filter(|world| world % 3 != 0)
        .for_each(|world| assert_eq!(after[world], before[(world + 5) % 32]));
}

#[test]
fn a_world_has_its_own_sizes() {
    let mut random = Random::new(12);
    for solid in SOLIDS {
        let model = parse(&pair(BOX, solid, 0.0));
        let worlds = scattered(&model, 32, 0.1);
        let factors = [Vector::new(0.6, 1.3, 0.8), Vector::new(1.5, 0.7, 1.4)];
        let own: Vec<usize> = worlds.iter().map(|_| random.pick(&[0, 1])).collect();
        let size = model.geoms[1].size;
        let mut rig = Rig::new(
            &model,
            &double(),
            worlds.len(),
            &Options { sizes: vec![(1, size * 1.5)], ..Options::default() },
        );
        let sizes: Vec<f64> =
            own.iter().flat_map(|own| <[f64; 3]>::from(size.component_mul(&factors[*own]))).collect();
        rig.buffer.write(rig.sizes[1].unwrap().0, &sizes).unwrap();
        let expected = factors.map(|factors| {
            let mut scaled = model.clone();
            scaled.geoms[1].size.component_mul_assign(&factors);
            for hull in scaled.meshes.iter_mut().flat_map(|mesh| &mut mesh.hull) {
                hull.vertices.iter_mut().for_each(|vertex| vertex.component_mul_assign(&factors));
                hull.faces.iter_mut().for_each(|face| face.0 = face.0.component_div(&factors).normalize());
            }
            contacts(&scaled, &double(), &worlds)
        });
        let depth = |found: &[Contact]| deepest(found).map_or(0.0, |contact| contact.distance);
        assert!(
            expected[0]
                .iter()
                .zip(&expected[1])
                .any(|(small, large)| (depth(small) - depth(large)).abs() > 0.01)
        );
        for (world, found) in rig.contacts(&worlds).iter().enumerate() {
            assert!(
                (depth(found) - depth(&expected[own[world]][world])).abs() < 1e-4,
                "{solid}, world {world}: {found:?} against {:?}",
                expected[own[world]][world]
            );
        }
    }
}

#[test]
fn only_the_geoms_of_its_own_alternative_exist_in_a_world() {
    let mut model = parse(&mjcf(&format!("<geom {PLANE}/>{}", free(&format!("{SPHERE}/><geom {BOX}")))));
    model.choices.push(Choice { body: 1, inertials: vec![model.bodies[1].inertial; 2] });
    (model.geoms[1].alternative, model.geoms[2].alternative) = (Some([0, 0]), Some([0, 1]));
    let mut rig = Rig::new(&model, &single(), 3, &Options::default());
    rig.buffer.write(rig.choices[0], &[1, 0, 1]).unwrap();
    let found = rig.contacts(&vec![vec![Pose::translation(0.0, 0.0, 0.03)]; 3]);
    let geoms: Vec<Vec<usize>> =
        found.iter().map(|found| found.iter().map(|contact| contact.geoms[1]).collect()).collect();
    assert_eq!(geoms, [vec![2; 4], vec![1], vec![2; 4]]);
}

#[test]
#[ignore = "needs a Vulkan driver, NVRTC and a C++ compiler"]
fn the_gpu_targets_find_what_the_cpu_finds() {
    let model = jumble(4, 4);
    let worlds = scattered(&model, 16, 0.5);
    let expected = contacts(&model, &single(), &worlds);
    for device in [Device::wgpu().unwrap(), Device::cuda_on_host().unwrap()] {
        for (found, expected) in contacts(&model, &device, &worlds).iter().zip(&expected) {
            for geoms in found.iter().chain(expected).map(|contact| contact.geoms) {
                let depth = |found: &[Contact]| {
                    found
                        .iter()
                        .filter(|contact| contact.geoms == geoms)
                        .map(|contact| contact.distance)
                        .fold(0.02, f64::min)
                };
                assert!(
                    (depth(found) - depth(expected)).abs() < 1e-4,
                    "{geoms:?} on {}: {} against {}",
                    device.description(),
                    depth(found),
                    depth(expected)
                );
            }
        }
    }
}
