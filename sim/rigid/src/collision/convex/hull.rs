//! The tables of a model's hulls. A hull is stored divided by its geom's size, so that any size can scale it.

use std::collections::HashMap;

use rollcage_kernels::Routine;
use rollcage_scene::Model;
use rollcage_scene::model::{Hull, Shape, Vector};

use super::layout::{STRIDE, clusters, faces_around, outlines};
use crate::collision::broad::extent;
use crate::collision::carriers::Carriers;
use crate::collision::solid::Solid;
use crate::collision::storage::{Int, Table, VectorCell};
use crate::collision::vectors::{FAR, abs, leading, map, select, unit};
use crate::math::{Index, K, Mask, Real, Vec3};

pub(in crate::collision) struct Hulls {
    /// By geom: its first cluster, their count, and the most faces around a vertex.
    ranges: Table<i32, 3>,
    /// By geom: the centre and half widths of the box around it, and a point well inside it.
    boxes: Table<f64, 9>,
    /// By cluster: its first vertex, and how many strides there are.
    clusters: Table<i32, 2>,
    /// By cluster: the centre and half edges of the box around it.
    cluster_boxes: Table<f64, 12>,
    vertices: Table<f64, 3>,
    /// By vertex: its range of `neighbours`.
    around: Table<i32, 2>,
    /// The normal of a face around a vertex, and the range of its `corners`.
    neighbours: Table<f64, 3>,
    outlines: Table<i32, 2>,
    corners: Table<i32, 1>,
}

/// [`Hulls`] while it is being filled.
#[derive(Default)]
struct Rows {
    clusters: Vec<[usize; 2]>,
    cluster_boxes: Vec<[f64; 12]>,
    vertices: Vec<[f64; 3]>,
    around: Vec<[usize; 2]>,
    neighbours: Vec<[f64; 3]>,
    outlines: Vec<[usize; 2]>,
    corners: Vec<[usize; 1]>,
}

fn flatten<const N: usize>(vectors: &[Vector]) -> [f64; N] {
    std::array::from_fn(|at| vectors[at / 3][at % 3])
}

impl Rows {
    /// Returns the hull's rows of `ranges` and `boxes`.
    fn add(&mut self, hull: &Hull, size: Vector) -> ([usize; 3], [f64; 9]) {
        let size = size.map(|width| width.max(LEAST_WIDTH));
        let vertices: Vec<Vector> = hull.vertices.iter().map(|vertex| vertex.component_div(&size)).collect();
        let (low, high) = extent(vertices.iter().map(|vertex| (*vertex, 0.0)));
        let half = (high - low) / 2.0;
        let (around, first_cluster) = (faces_around(hull), self.clusters.len());

        let (mut order, mut places) = (Vec::new(), vec![0; vertices.len()]);
        for (members, block) in clusters(&vertices) {
            self.clusters.push([self.vertices.len(), members.len() / STRIDE]);
            let [x, y, z] =
                [0, 1, 2].map(|axis| block.pose.rotation * Vector::ith(axis, block.half[axis] + 1e-6));
            self.cluster_boxes.push(flatten(&[block.pose.translation.vector, x, y, z]));
            for vertex in members {
                places[vertex] = self.vertices.len();
                self.vertices.push(vertices[vertex].into());
                order.push(vertex);
            }
        }
        let mut ranges = Vec::new();
        for outline in outlines(hull, &around, half.component_mul(&size).min()) {
            ranges.push([self.corners.len(), outline.len()]);
            self.corners.extend(outline.into_iter().map(|vertex| [places[vertex]]));
        }
        for vertex in order {
            self.around.push([self.neighbours.len(), around[vertex].len()]);
            for face in &around[vertex] {
                self.neighbours.push(hull.faces[*face].0.component_mul(&size).into());
                self.outlines.push(ranges[*face]);
            }
        }
        let mean = vertices.iter().sum::<Vector>() / vertices.len() as f64;
        let most_faces = around.iter().map(Vec::len).max().unwrap_or(0);
        ([first_cluster, self.clusters.len() - first_cluster, most_faces], flatten(&[low + half, half, mean]))
    }
}

/// Stands in for the size of a hull that is flat along an axis, in m.
const LEAST_WIDTH: f64 = 1e-9;

impl Hulls {
    pub(super) fn new(model: &Model, carriers: &Carriers, routine: &mut Routine) -> Self {
        let (mut rows, mut known) = (Rows::default(), HashMap::new());
        let by_geom =
            model.geoms.iter().zip(&carriers.mounts).map(|(geom, mount)| match (geom.shape, mount) {
                (Shape::Convex(mesh), Some(_)) => *known.entry(mesh).or_insert_with(|| {
                    rows.add(
                        model.meshes[mesh].hull.as_ref().expect("a mesh that can collide has a hull"),
                        geom.size,
                    )
                }),
                _ => Default::default(),
            });
        let (ranges, boxes): (Vec<_>, Vec<_>) = by_geom.unzip();
        Self {
            ranges: Table::ints(routine, ranges),
            boxes: Table::reals(routine, boxes),
            clusters: Table::ints(routine, rows.clusters),
            cluster_boxes: Table::reals(routine, rows.cluster_boxes),
            vertices: Table::reals(routine, rows.vertices),
            around: Table::ints(routine, rows.around),
            neighbours: Table::reals(routine, rows.neighbours),
            outlines: Table::ints(routine, rows.outlines),
            corners: Table::ints(routine, rows.corners),
        }
    }

    /// In the geom's frame: the centre and half widths of the box around it, and a point well inside it.
    pub(super) fn bounds(&self, k: &K, solid: &Solid) -> [Vec3; 3] {
        let row = self.boxes.row(k, solid.geom);
        [0, 3, 6].map(|at| leading(&row[at..]).component_mul(solid.size))
    }

    /// Visits the stored vertices, but for clusters that `wanted` refuses, given how far they reach along
    /// `direction` as it is stored.
    pub(in crate::collision) fn each_vertex(
        &self,
        k: &K,
        geom: Index,
        direction: Vec3,
        wanted: impl Fn(Real) -> Mask,
        visit: impl Fn([(Index, Vec3); STRIDE]),
    ) {
        let [first, count, _] = self.ranges.indices(k, geom);
        k.repeat(count, |number| {
            let row = self.cluster_boxes.row(k, first + number);
            let edges = abs(Vec3::from_fn(|edge| leading(&row[3 + 3 * edge..]).dot(direction)));
            k.when(wanted(leading(&row).dot(direction) + edges.x + edges.y + edges.z), || {
                let [start, strides] = self.clusters.indices(k, first + number);
                k.repeat(strides, |stride| {
                    let vertices = std::array::from_fn(|at| start + stride * STRIDE + at);
                    visit(vertices.map(|vertex| (vertex, self.vertices.vector(k, vertex))));
                });
            });
        });
    }

    /// The number of the farthest vertex along a direction of the geom's frame.
    pub(super) fn farthest(&self, k: &K, solid: &Solid, direction: Vec3) -> Int {
        let direction = direction.component_mul(solid.size);
        let (height, best) = (k.cell(-FAR), k.int_cell(0));
        let higher = |a: (Real, Int), b: (Real, Int)| (b.0.max(a.0), b.0.gt(a.0).select_int(b.1, a.1));
        let visit = |vertices: [(Index, Vec3); STRIDE]| {
            let [a, b, c, d] = vertices.map(|(number, vertex)| (vertex.dot(direction), number.to_int()));
            let highest = higher((height.get(), best.get()), higher(higher(a, b), higher(c, d)));
            height.set(highest.0);
            best.set(highest.1);
        };
        self.each_vertex(k, solid.geom, direction, |reach| reach.gt(height.get()), visit);
        best.get()
    }

    /// In the geom's frame.
    pub(super) fn vertex(&self, k: &K, solid: &Solid, number: Int) -> Vec3 {
        self.vertices.vector(k, number).component_mul(solid.size)
    }

    /// Of the faces around the farthest vertex, the one that is most nearly square to `direction`: its
    /// normal, the farthest vertex, its first corner and their count.
    pub(super) fn face(&self, k: &K, solid: &Solid, direction: Vec3) -> (Vec3, Vec3, [Int; 2]) {
        let vertex = self.farthest(k, solid, direction);
        let [first, count] = self.around.row(k, vertex);
        let stretch = map(solid.size, |width| 1.0 / width.max(LEAST_WIDTH));
        let (normal, best) = (VectorCell::new(k, -direction), k.int_cell(first));
        let body = |number: Index| {
            let own = unit(self.neighbours.vector(k, first + number).component_mul(stretch));
            // The chord tells small angles apart, where the cosine rounds to one.
            let [chord, least] =
                [own, normal.get()].map(|normal| (normal - direction).dot(normal - direction));
            normal.set(select(chord.lt(least), own, normal.get()));
            best.set(chord.lt(least).select_int(first + number, best.get()));
        };
        k.repeat_while(self.ranges.indices(k, solid.geom)[2], |number| count.gt(number), body);
        let [start, corners] = self.outlines.row(k, best.get());
        (normal.get(), self.vertex(k, solid, vertex), [start, count.gt(0).select_int(corners, 0)])
    }

    pub(super) fn corner(&self, k: &K, solid: &Solid, corner: Int) -> Vec3 {
        self.vertex(k, solid, self.corners.row(k, corner)[0])
    }
}
