//! How far the ground falls away at each edge and corner of a triangle.
//!
//! A contact's normal may lean from the triangle's only as far as that. Where the ground goes on flat or
//! rises, in the same geom or in the next, an edge is no obstacle, and gives no normal of its own.

use rollcage_scene::model::{Pose, Vector};

use super::ground::Ground;

/// The bits of one bend. A triangle has six: its edges, each from its corner to the next, and its corners.
pub(super) const BITS: u32 = 5;

/// The bend of a right angle or more. A lesser one is `SHARP × √(1 − cos angle)`, rounded up.
pub(super) const SHARP: i32 = (1 << BITS) - 1;

/// An angle that counts as none, in rad.
pub(super) const FLAT: f64 = 1e-5;

/// How far apart two pieces of ground may be and still be one surface, in m.
const SEAM: f64 = 2e-5;

fn bend(normal: &Vector, next: &Vector) -> i32 {
    let chord = (normal - next).norm();
    if chord < FLAT { 0 } else { ((f64::from(SHARP) * chord / 2.0_f64.sqrt()).ceil() as i32).min(SHARP) }
}

/// The bends of each triangle. `others` are all the grounds that it is fixed to, itself among them, each
/// with the pose that takes a point from this one's frame to its own.
pub(super) fn bends(ground: &Ground<'_>, others: &[(&Ground<'_>, Pose)]) -> Vec<usize> {
    let triangles = &ground.triangles;
    let normals: Vec<Vector> = (0..triangles.len()).map(|triangle| ground.normal(triangle)).collect();
    let (starts, members) = triangles_around(ground);
    let around = |vertex: u32| {
        members[starts[vertex as usize]..starts[vertex as usize + 1]].iter().map(|at| *at as usize)
    };
    let towards = |own: usize, vertex: u32, other: usize| {
        let bend = bend(&normals[own], &normals[other]);
        let falls = || {
            let center = ground.corners(other).iter().sum::<Vector>() / 3.0;
            normals[own].dot(&(center - ground.vertices[vertex as usize])) < 0.0
        };
        if bend > 0 && falls() { bend } else { 0 }
    };
    let at_border = |own: usize, ends: [u32; 2]| {
        let [from, to] = ends.map(|end| ground.vertices[end as usize]);
        let tolerance = SEAM + 2e-7 * from.norm();
        let beyond = (from + to) / 2.0 + (to - from).cross(&normals[own]).normalize() * (3.0 * tolerance);
        let next = others.iter().filter_map(|(other, pose)| {
            let triangle =
                other.triangle_at(&(pose.rotation * beyond + pose.translation.vector), tolerance)?;
            Some(bend(&normals[own], &(pose.rotation.inverse() * other.normal(triangle))))
        });
        next.min().unwrap_or(SHARP)
    };

    let mut borders = vec![0; ground.vertices.len()];
    let edges = triangles.iter().enumerate().map(|(own, corners)| {
        [0, 1, 2].map(|edge| {
            let ends = [corners[edge], corners[(edge + 1) % 3]];
            let neighbours =
                around(ends[0]).filter(|other| *other != own && triangles[*other].contains(&ends[1]));
            neighbours.map(|other| towards(own, ends[0], other)).min().unwrap_or_else(|| {
                let bend = at_border(own, ends);
                ends.iter().for_each(|end| borders[*end as usize] = bend.max(borders[*end as usize]));
                bend
            })
        })
    });
    let edges: Vec<[i32; 3]> = edges.collect();
    let packed = triangles.iter().zip(edges).enumerate().map(|(own, (corners, edges))| {
        let corners = corners.map(|vertex| {
            around(vertex).map(|other| towards(own, vertex, other)).fold(borders[vertex as usize], i32::max)
        });
        edges.into_iter().chain(corners).rev().fold(0, |packed, bend| packed << BITS | bend as usize)
    });
    packed.collect()
}

/// The triangles at each vertex, and where each vertex's begin.
fn triangles_around(ground: &Ground<'_>) -> (Vec<usize>, Vec<u32>) {
    let mut starts = vec![0; ground.vertices.len() + 1];
    ground.triangles.iter().flatten().for_each(|vertex| starts[*vertex as usize] += 1);
    (1..starts.len()).for_each(|vertex| starts[vertex] += starts[vertex - 1]);
    let mut members = vec![0; 3 * ground.triangles.len()];
    for (triangle, corners) in (0..).zip(&ground.triangles) {
        for vertex in corners {
            starts[*vertex as usize] -= 1;
            members[starts[*vertex as usize]] = triangle;
        }
    }
    (starts, members)
}
