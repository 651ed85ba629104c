//! The triangles of a height field or a concave mesh, before they become tables.

use std::collections::HashMap;
use std::ops::Range;

use rollcage_scene::Model;
use rollcage_scene::model::{HeightField, Mesh, Shape, Vector};

use crate::collision::broad::extent;

/// The most triangles in a leaf of a mesh's tree.
const LEAF: usize = 3;

/// A box around some triangles of a mesh. Its children follow it.
pub(super) struct Node {
    pub(super) low: Vector,
    pub(super) high: Vector,
    /// The node after all that descend from it.
    pub(super) skip: usize,
    /// Empty but for a leaf.
    pub(super) triangles: Range<usize>,
}

pub(super) enum Lookup<'a> {
    /// Cell by cell, row by row: the triangle below the rising diagonal, and then the one above it.
    Grid(&'a HeightField),
    Tree(Vec<Node>),
}

/// In its geom's frame.
pub(super) struct Ground<'a> {
    pub(super) vertices: Vec<Vector>,
    /// Anticlockwise from outside.
    pub(super) triangles: Vec<[u32; 3]>,
    pub(super) lookup: Lookup<'a>,
}

/// The width of a cell along x and along y, in m.
pub(super) fn spacing(field: &HeightField) -> [f64; 2] {
    [2.0 * field.size[0] / (field.columns - 1) as f64, 2.0 * field.size[1] / (field.rows - 1) as f64]
}

impl<'a> Ground<'a> {
    pub(super) fn new(model: &'a Model, shape: Shape) -> Option<Self> {
        match shape {
            Shape::HeightField(field) => Some(Self::of_field(&model.height_fields[field])),
            Shape::Concave(mesh) => Some(Self::of_mesh(&model.meshes[mesh])),
            _ => None,
        }
    }

    fn of_field(field: &'a HeightField) -> Self {
        let ([x, y, top, _], [across, along], columns) = (field.size, spacing(field), field.columns);
        let vertices = field.heights.iter().enumerate().map(|(at, height)| {
            Vector::new((at % columns) as f64 * across - x, (at / columns) as f64 * along - y, height * top)
        });
        let cells = (0..field.rows - 1).flat_map(|row| row * columns..(row + 1) * columns - 1);
        let triangles =
            cells.flat_map(|at| [[at, at + 1, at + columns + 1], [at, at + columns + 1, at + columns]]);
        let triangles = triangles.map(|corners| corners.map(|corner| corner as u32)).collect();
        Self { vertices: vertices.collect(), triangles, lookup: Lookup::Grid(field) }
    }

    /// Vertices at one place become one, and triangles that have no area are left out.
    fn of_mesh(mesh: &Mesh) -> Self {
        let mut first = HashMap::new();
        let same: Vec<u32> = (0..)
            .zip(&mesh.vertices)
            .map(|(number, vertex)| {
                *first.entry([0, 1, 2].map(|axis| (vertex[axis] + 0.0).to_bits())).or_insert(number)
            })
            .collect();
        let has_area = |corners: &[u32; 3]| {
            let [a, b, c] = corners.map(|corner| mesh.vertices[corner as usize]);
            (b - a).cross(&(c - a)).norm() > 1e-7 * (b - a).norm_squared().max((c - a).norm_squared())
        };
        let mut triangles: Vec<[u32; 3]> = mesh
            .triangles
            .iter()
            .map(|corners| corners.map(|corner| same[corner as usize]))
            .filter(has_area)
            .collect();
        let mut nodes = Vec::new();
        grow(&mut nodes, &mesh.vertices, &mut triangles, 0);
        Self { vertices: mesh.vertices.clone(), triangles, lookup: Lookup::Tree(nodes) }
    }

    pub(super) fn corners(&self, triangle: usize) -> [Vector; 3] {
        self.triangles[triangle].map(|corner| self.vertices[corner as usize])
    }

    pub(super) fn normal(&self, triangle: usize) -> Vector {
        let [a, b, c] = self.corners(triangle);
        (b - a).cross(&(c - a)).normalize()
    }

    /// A triangle that `point` lies on, within `tolerance`.
    pub(super) fn triangle_at(&self, point: &Vector, tolerance: f64) -> Option<usize> {
        let holds = |triangle: &usize| {
            let (corners, normal) = (self.corners(*triangle), self.normal(*triangle));
            let inwards = |edge: usize| normal.cross(&(corners[(edge + 1) % 3] - corners[edge])).normalize();
            normal.dot(&(point - corners[0])).abs() <= tolerance
                && (0..3).all(|edge| inwards(edge).dot(&(point - corners[edge])) >= -tolerance)
        };
        match &self.lookup {
            Lookup::Grid(field) => {
                let cell = |axis: usize, points: usize| {
                    (((point[axis] + field.size[axis]) / spacing(field)[axis]) as usize).min(points - 2)
                };
                let first = 2 * (cell(1, field.rows) * (field.columns - 1) + cell(0, field.columns));
                (first..first + 2).find(holds)
            }
            Lookup::Tree(nodes) => {
                let mut next = 0;
                while let Some(node) = nodes.get(next) {
                    let is_near = (node.low - point).sup(&(point - node.high)).max() <= tolerance;
                    if is_near && let Some(triangle) = node.triangles.clone().find(holds) {
                        return Some(triangle);
                    }
                    next = if is_near { next + 1 } else { node.skip };
                }
                None
            }
        }
    }
}

/// Adds the tree of some triangles, and puts them in the order of its leaves. They begin at `first`.
fn grow(nodes: &mut Vec<Node>, vertices: &[Vector], triangles: &mut [[u32; 3]], first: usize) {
    let (low, high) = extent(triangles.iter().flatten().map(|corner| (vertices[*corner as usize], 0.0)));
    let (own, count) = (nodes.len(), triangles.len());
    nodes.push(Node { low, high, skip: 0, triangles: first..first + if count <= LEAF { count } else { 0 } });
    if count > LEAF {
        let axis = (high - low).imax();
        let place =
            |corners: &[u32; 3]| corners.iter().map(|corner| vertices[*corner as usize][axis]).sum::<f64>();
        triangles.select_nth_unstable_by(count / 2, |a, b| place(a).total_cmp(&place(b)));
        let (near, far) = triangles.split_at_mut(count / 2);
        grow(nodes, vertices, near, first);
        grow(nodes, vertices, far, first + count / 2);
    }
    nodes[own].skip = nodes.len();
}
