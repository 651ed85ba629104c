//! Height fields and concave meshes, against planes, boxes and brute force.

use rollcage_scene::model::{Mesh, Pose, Vector};

use super::brute::{meeting, reach, widest};
use super::rig::{contacts, deepest, double, single};
use super::scenes::{BOX, Ground, Random, SOLIDS, SPHERE, field, on_ground, pair, parse, triangles};

/// Flat ground at z = 0: as a field, as a coarse and a fine mesh, and as two fields that meet at x = 0.
pub(super) fn flats() -> Vec<Vec<(Ground, Pose)>> {
    let flat = |points: usize| field(points, |_| 0.0);
    let whole =
        [Ground::Field(flat(21)), Ground::Mesh(triangles(&flat(3))), Ground::Mesh(triangles(&flat(61)))];
    let halves = [(-1.0, 9), (1.0, 14)]
        .map(|(x, points)| (Ground::Field(flat(points)), Pose::translation(x, 0.0, 0.0)));
    whole.into_iter().map(|ground| vec![(ground, Pose::identity())]).chain([halves.into()]).collect()
}

#[test]
fn flat_ground_is_a_plane() {
    let mut random = Random::new(6);
    for (number, grounds) in flats().iter().enumerate() {
        for solid in SOLIDS {
            let model = on_ground(grounds, solid);
            let mut place = |world: usize| {
                // Many are exactly over an edge, a vertex or the seam, and many are level.
                let mut pose = random.pose(0.06);
                pose.translation.vector = pose.translation.vector.map(|part| random.pick(&[0.0, part]));
                pose.rotation = if world.is_multiple_of(2) { random.square_turn() } else { pose.rotation };
                let depth = random.between(1e-4, 0.02);
                pose.translation.z += reach(&model, grounds.len(), &pose, &-Vector::z()) - depth;
                (vec![pose], depth)
            };
            let (worlds, depths): (Vec<_>, Vec<_>) = (0..32).map(&mut place).unzip();
            for device in [double(), single()] {
                for (found, depth) in contacts(&model, &device, &worlds).iter().zip(&depths) {
                    // Of a level face's corners, the one that is kept may be a little the higher.
                    let is_deep = deepest(found)
                        .is_some_and(|contact| (contact.distance + depth).abs() < 1e-6 + 0.2 * depth);
                    let is_upright = found.iter().all(|contact| (contact.normal - Vector::z()).norm() < 1e-6);
                    let most = if solid == SPHERE { 1 } else { 4 * grounds.len() };
                    assert!(
                        is_deep && is_upright && found.len() <= most,
                        "{solid} at {depth} on ground {number}: {found:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn rough_ground_is_touched_where_its_nearest_triangle_is() {
    let mut random = Random::new(7);
    let rough = field(17, |_| random.between(0.0, 0.06));
    let (mesh, frame) =
        (triangles(&rough), Pose::new(Vector::new(3.0, 1.0, 0.5), Vector::new(0.2, -0.1, 0.7)));
    let mut faults = Vec::new();
    for solid in &SOLIDS[..7] {
        let models = [Ground::Field(rough.clone()), Ground::Mesh(mesh.clone())]
            .map(|ground| on_ground(&[(ground, frame)], solid));
        // The gap at the nearest triangle, in the ground's frame. Brute force also tries the `hints`.
        let nearest = |pose: &Pose, hints: &[Vector]| {
            let near = mesh.vertices.chunks(3).filter(|corners| {
                corners.iter().any(|corner| (corner - pose.translation.vector).xy().norm() < 0.17)
            });
            let gaps = near.map(|corners| {
                let gap = |direction: &Vector| {
                    -reach(&models[0], 1, pose, &-direction)
                        - corners.iter().map(|corner| corner.dot(direction)).fold(f64::MIN, f64::max)
                };
                hints.iter().map(gap).fold(widest(gap).1, f64::max)
            });
            gaps.fold(f64::MAX, f64::min)
        };
        let mut place = |_| {
            let mut pose = random.pose(0.7);
            pose.translation.z = 0.2;
            let mut gap = nearest(&pose, &[]);
            while gap > -3e-4 {
                pose.translation.z -= gap + 1e-3;
                gap = nearest(&pose, &[]);
            }
            vec![frame * pose]
        };

        let worlds: Vec<_> = (0..4).map(&mut place).collect();
        for (model, device) in [(&models[0], double()), (&models[0], single()), (&models[1], single())] {
            for (found, poses) in contacts(model, &device, &worlds).iter().zip(&worlds) {
                let hints: Vec<_> =
                    found.iter().map(|contact| frame.rotation.inverse() * contact.normal).collect();
                let gap = nearest(&frame.inv_mul(&poses[0]), &hints);
                if (deepest(found).map_or(0.0, |contact| contact.distance) - gap.min(0.0)).abs() > 2e-4 {
                    faults.push(format!(
                        "{solid} at {gap}: {:?}",
                        found.iter().map(|contact| contact.distance).collect::<Vec<_>>()
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The triangles of [`BOX`], with several on each side.
fn block() -> Mesh {
    let (side, mut mesh) = (triangles(&field(4, |_| 1.0)), Mesh::default());
    for (axis, sign) in (0..3).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
        let turned = |vertex: &Vector| {
            Vector::from_fn(|at, _| vertex[(at + axis) % 3] * if (at + axis) % 3 == 0 { 1.0 } else { sign })
        };
        let first = mesh.vertices.len() as u32;
        mesh.vertices.extend(side.vertices.iter().map(|vertex| {
            turned(vertex).component_mul(&Vector::new(0.1, 0.06, 0.04)).map(|part| f64::from(part as f32))
        }));
        mesh.triangles.extend(side.triangles.iter().map(|corners| corners.map(|corner| corner + first)));
    }
    mesh
}

#[test]
fn a_block_of_triangles_is_touched_as_a_box_is() {
    let (mut random, mut faults) = (Random::new(8), Vec::new());
    for solid in SOLIDS {
        let (convex, concave) =
            (parse(&pair(BOX, solid, 0.0)), on_ground(&[(Ground::Mesh(block()), Pose::identity())], solid));

        let both: Vec<_> =
            (0..32).map(|world| meeting(&convex, &mut random, [-1e-3, -3e-4], world % 3 == 0)).collect();
        let alone: Vec<_> = both.iter().map(|poses| vec![poses[0].inv_mul(&poses[1])]).collect();
        let expected = contacts(&convex, &double(), &both);
        for device in [double(), single()] {
            for (world, (expected, found)) in
                expected.iter().zip(contacts(&concave, &device, &alone)).enumerate()
            {
                let [expected, own] =
                    [expected, &found].map(|found| deepest(found).map_or(0.0, |contact| contact.distance));
                if (own - expected).abs() > 2e-4 {
                    faults.push(format!("{solid}, world {world}: {own} against {expected} in {found:?}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_ball_in_a_valley_touches_both_sides() {
    let valley = field(3, |at| if at % 3 == 1 { 0.0 } else { 0.2 });
    let model = on_ground(&[(Ground::Field(valley), Pose::identity())], SPHERE);
    let found = contacts(&model, &single(), &[vec![Pose::translation(0.0, 0.3, 0.06)]]).remove(0);
    let cosine = 1.0 / 1.04_f64.sqrt();
    assert_eq!(found.len(), 2);
    assert!((found[0].normal + found[1].normal - Vector::z() * 2.0 * cosine).norm() < 1e-6);
    assert!(found.iter().all(|contact| (contact.distance - 0.06 * (cosine - 1.0)).abs() < 1e-6));
}

#[test]
fn what_has_sunk_into_a_field_is_pushed_up() {
    let mut random = Random::new(9);
    let rough = field(17, |_| random.between(0.3, 0.36));
    for solid in SOLIDS {
        let model = on_ground(&[(Ground::Field(rough.clone()), Pose::identity())], solid);
        let mut place = |_| {
            let mut pose = random.pose(0.7);
            pose.translation.z = random.between(-0.2, 0.3);
            vec![pose]
        };
        let worlds: Vec<_> = (0..32).map(&mut place).collect();
        for (poses, found) in worlds.iter().zip(contacts(&model, &single(), &worlds)) {
            let least = 0.8 * (0.3 - poses[0].translation.z);
            assert!(
                deepest(&found).is_some_and(|contact| contact.normal.z > 0.8 && -contact.distance > least),
                "{solid}: {found:?}"
            );
        }
    }
}
