//! Joins the triangles of a convex surface that lie in one plane.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Hull, Vector};

/// A triangle of a closed convex surface.
pub(super) struct Triangle {
    pub(super) corners: [u32; 3],
    /// Across the edge that starts at each corner.
    pub(super) neighbours: [usize; 3],
    pub(super) normal: Vector,
    pub(super) area: f64,
}

/// Every face is convex, and every edge is shared by two faces. `tolerance` is a distance.
pub(super) fn merge(points: &[Vector], triangles: &[Triangle], tolerance: f64) -> Hull {
    // Small dents along a border can add up to one that shows only once the edge is straightened.
    let is_sound = |hull: &Hull| {
        hull.faces.iter().all(|(normal, face)| is_convex(&hull.vertices, face, *normal, tolerance))
    };
    let mut attempts = [1.0, 0.1].into_iter().map(|share| join(points, triangles, share * tolerance));
    attempts.find(is_sound).unwrap_or_else(|| join(points, triangles, 0.01 * tolerance))
}

fn join(points: &[Vector], triangles: &[Triangle], tolerance: f64) -> Hull {
    // The largest triangles have the surest planes, so faces grow from them.
    let mut order: Vec<usize> = (0..triangles.len()).collect();
    order.sort_by(|a, b| triangles[*b].area.total_cmp(&triangles[*a].area));
    let mut surface = Surface { points, triangles, taken: vec![false; triangles.len()] };
    let mut faces = Vec::new();
    for seed in order {
        if !surface.taken[seed] {
            surface.taken[seed] = true;
            let grown = [1.0, 0.03, 0.001].iter().find_map(|share| surface.grow(seed, share * tolerance));
            faces.push((triangles[seed].normal, grown.unwrap_or_else(|| triangles[seed].corners.to_vec())));
        }
    }

    // A point on only two faces is on an edge, and is no corner.
    loop {
        let mut uses = vec![0_u32; points.len()];
        faces.iter().flat_map(|face| &face.1).for_each(|corner| uses[*corner as usize] += 1);
        faces.iter_mut().for_each(|face| face.1.retain(|corner| uses[*corner as usize] > 2));
        let count = faces.len();
        faces.retain(|face| face.1.len() > 2);
        if faces.len() == count {
            break;
        }
    }

    let (mut vertices, mut numbers) = (Vec::new(), FxHashMap::default());
    for corner in faces.iter_mut().flat_map(|face| &mut face.1) {
        *corner = *numbers.entry(*corner).or_insert_with(|| {
            vertices.push(points[*corner as usize]);
            vertices.len() as u32 - 1
        });
    }
    Hull { vertices, faces }
}

struct Surface<'a> {
    points: &'a [Vector],
    triangles: &'a [Triangle],
    taken: Vec<bool>,
}

impl Surface<'_> {
    /// Takes the triangles that lie in the plane of `seed`, if they make a convex polygon, and returns it.
    fn grow(&mut self, seed: usize, tolerance: f64) -> Option<Vec<u32>> {
        let Triangle { corners, normal, .. } = self.triangles[seed];
        let origin = self.points[corners[0] as usize];
        let in_plane =
            |corner: &u32| normal.dot(&(self.points[*corner as usize] - origin)).abs() <= tolerance;
        let (mut members, mut visited) = (vec![seed], 0);
        while let Some(member) = members.get(visited) {
            for neighbour in self.triangles[*member].neighbours {
                if !self.taken[neighbour] && self.triangles[neighbour].corners.iter().all(in_plane) {
                    self.taken[neighbour] = true;
                    members.push(neighbour);
                }
            }
            visited += 1;
        }
        if members.len() == 1 {
            return Some(corners.to_vec());
        }
        let outline =
            self.outline(&members).filter(|outline| is_convex(self.points, outline, normal, tolerance));
        if outline.is_none() {
            members[1..].iter().for_each(|member| self.taken[*member] = false);
        }
        outline
    }

    /// The border of some triangles, if it is one loop.
    fn outline(&self, members: &[usize]) -> Option<Vec<u32>> {
        let inside: FxHashSet<usize> = members.iter().copied().collect();
        let mut next = FxHashMap::default();
        for Triangle { corners, neighbours, .. } in members.iter().map(|member| &self.triangles[*member]) {
            for side in (0..3).filter(|side| !inside.contains(&neighbours[*side])) {
                if next.insert(corners[side], corners[(side + 1) % 3]).is_some() {
                    return None;
                }
            }
        }
        let first = *next.keys().min()?;
        let step = |corner: &u32| next.get(corner).copied().filter(|corner| *corner != first);
        let outline: Vec<u32> = std::iter::successors(Some(first), step).take(next.len()).collect();
        (outline.len() == next.len()).then_some(outline)
    }
}

fn is_convex(points: &[Vector], outline: &[u32], normal: Vector, tolerance: f64) -> bool {
    (0..outline.len()).all(|first| {
        let [a, b, c] = [0, 1, 2].map(|step| points[outline[(first + step) % outline.len()] as usize]);
        (b - a).cross(&(c - a)).dot(&normal) >= -tolerance * (c - a).norm()
    })
}
