//! A hull laid out for searching: its vertices in clusters, and the faces around each vertex.

use std::collections::HashSet;

use rollcage_scene::model::{Hull, Vector};

use crate::collision::broad::{Volume, smallest_block};

/// The most corners of a face. One with more loses those that add the least area.
pub(super) const CORNERS: usize = 12;

/// A loop takes this many vertices at a time.
pub(super) const STRIDE: usize = 4;

/// A hull with this many vertices or fewer is one cluster.
const SMALL: usize = 48;

/// A face takes in the vertices that are within this share of the hull's least half width of its plane.
const FLAT: f64 = 0.003;

/// Numbers of vertices, padded to a multiple of [`STRIDE`], and the box around them.
pub(super) type Cluster = (Vec<usize>, Volume);

/// In a large hull the first cluster is a few vertices from all round it, so that a search soon has a
/// point good enough to pass over most of the others.
pub(super) fn clusters(vertices: &[Vector]) -> Vec<Cluster> {
    let mut pending = vec![(0..vertices.len()).collect::<Vec<_>>()];
    let mut sets = Vec::new();
    let most = if vertices.len() > SMALL { (SMALL / 2).max((2 * vertices.len()).isqrt()) } else { SMALL };
    if vertices.len() > SMALL {
        let directions = (0..27)
            .map(|at| Vector::new((at % 3) as f64, (at / 3 % 3) as f64, (at / 9) as f64).add_scalar(-1.0));
        let farthest = |direction: Vector| {
            (0..vertices.len())
                .max_by(|a, b| vertices[*a].dot(&direction).total_cmp(&vertices[*b].dot(&direction)))
        };
        let mut outline: Vec<usize> = directions.filter_map(farthest).collect();
        outline.sort_unstable();
        outline.dedup();
        pending[0].retain(|vertex| outline.binary_search(vertex).is_err());
        sets.push(outline);
    }
    while let Some(mut set) = pending.pop() {
        if set.len() <= most {
            sets.push(set);
            continue;
        }
        let (low, high) = set.iter().fold((vertices[set[0]], vertices[set[0]]), |(low, high), vertex| {
            (low.inf(&vertices[*vertex]), high.sup(&vertices[*vertex]))
        });
        let axis = (high - low).imax();
        set.sort_by(|a, b| vertices[*a][axis].total_cmp(&vertices[*b][axis]));
        pending.push(set.split_off((set.len() / 2).next_multiple_of(STRIDE)));
        pending.push(set);
    }
    let bounded = sets.into_iter().map(|mut set| {
        let block = smallest_block(set.iter().map(|vertex| vertices[*vertex]));
        set.resize(set.len().next_multiple_of(STRIDE), set[0]);
        (set, block)
    });
    bounded.collect()
}

/// By vertex: the faces that have it.
pub(super) fn faces_around(hull: &Hull) -> Vec<Vec<usize>> {
    let mut around = vec![Vec::new(); hull.vertices.len()];
    for (number, (_, corners)) in hull.faces.iter().enumerate() {
        corners.iter().for_each(|corner| around[*corner as usize].push(number));
    }
    around
}

/// By face: the corners that it bears a load on, anticlockwise. A flat side that rounding has broken into
/// slivers is whole again in each of them.
pub(super) fn outlines(hull: &Hull, around: &[Vec<usize>], least_half_width: f64) -> Vec<Vec<usize>> {
    let mut seen = HashSet::new();
    let outlines = hull.faces.iter().map(|(normal, corners)| {
        let mut flat: Vec<usize> = corners.iter().map(|corner| *corner as usize).collect();
        let level = normal.dot(&hull.vertices[flat[0]]) - FLAT * least_half_width;
        let mut next = 0;
        seen.clear();
        while next < flat.len() && flat.len() < 8 * CORNERS {
            for face in &around[flat[next]] {
                let (other, corners) = &hull.faces[*face];
                if other.dot(normal) > 1.0 - FLAT.powi(2) * 10.0 && seen.insert(*face) {
                    for corner in corners.iter().map(|corner| *corner as usize) {
                        if normal.dot(&hull.vertices[corner]) >= level && !flat.contains(&corner) {
                            flat.push(corner);
                        }
                    }
                }
            }
            next += 1;
        }
        outline(&hull.vertices, flat, normal)
    });
    outlines.collect()
}

/// At most [`CORNERS`] of some points of a plane, that make a convex polygon.
fn outline(vertices: &[Vector], mut points: Vec<usize>, normal: &Vector) -> Vec<usize> {
    let center = points.iter().map(|point| vertices[*point]).sum::<Vector>() / points.len() as f64;
    let start = vertices[points[0]] - center;
    let angle = |point: &usize| {
        let offset = vertices[*point] - center;
        start.cross(&offset).dot(normal).atan2(start.dot(&offset))
    };
    let mut by_angle: Vec<_> = points.iter().map(|point| (angle(point), *point)).collect();
    by_angle.sort_by(|a, b| a.0.total_cmp(&b.0));
    points = by_angle.into_iter().map(|(_, point)| point).collect();
    while points.len() > 3 {
        let area = |at: usize| {
            let [a, b, c] = [points.len() - 1, 0, 1].map(|step| vertices[points[(at + step) % points.len()]]);
            (b - a).cross(&(c - b)).dot(normal)
        };
        let least = (0..points.len()).map(|at| (area(at), at)).min_by(|a, b| a.0.total_cmp(&b.0));
        match least {
            Some((area, at)) if area <= 0.0 || points.len() > CORNERS => points.remove(at),
            _ => break,
        };
    }
    points
}
