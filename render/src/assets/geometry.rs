//! The tables of the visuals' shapes.

use nalgebra::{Vector2, Vector3};
use rayon::prelude::*;
use rollcage_kernels::{Device, Shared};
use rollcage_scene::Scenery;
use rollcage_scene::scenery::{Figure, Skin};

pub(crate) use super::bvh::DEPTH;
use super::{bvh, terrain};
use crate::packer::Packer;

/// What a visual is. An ellipsoid is a scaled ball, and a height field is a mesh.
pub(crate) mod kind {
    pub(crate) const PLANE: usize = 0;
    pub(crate) const BALL: usize = 1;
    pub(crate) const CAPSULE: usize = 2;
    pub(crate) const CYLINDER: usize = 3;
    pub(crate) const BOX: usize = 4;
    pub(crate) const MESH: usize = 5;
}

/// A visual's entries in [`Geometry::visuals`].
pub(crate) mod entry {
    pub(crate) const KIND: usize = 0;
    pub(crate) const MATERIAL: usize = 1;
    /// Whether it leaves it to its triangles to say if they have a back.
    pub(crate) const TWO_SIDED: usize = 2;
    /// Its mesh's first node and first triangle.
    pub(crate) const ROOT: usize = 3;
    pub(crate) const TRIANGLES: usize = 4;
    /// Where its mesh's first triangle is in each of the optional lists, or −1.
    pub(crate) const NORMALS: usize = 5;
    pub(crate) const UVS: usize = 6;
    pub(crate) const COLORS: usize = 7;
    pub(crate) const MATERIALS: usize = 8;
    pub(crate) const COUNT: usize = 9;
}

/// A triangle's entries in [`Geometry::triangles`].
pub(crate) const TRIANGLE: usize = 10;

#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    pub(crate) visuals: Shared<i32>,
    /// Each node's least and greatest corner.
    pub(crate) boxes: Shared<f64>,
    /// Each node's first child or triangle, its triangles, and its axis.
    pub(crate) links: Shared<i32>,
    /// Each triangle's corners, and whether it has a back.
    pub(crate) triangles: Shared<f64>,
    /// Three for a triangle, each as three numbers of ten bits from −1 to 1.
    pub(crate) normals: Shared<i32>,
    /// A triangle's three places in a texture, and the copies of that in a unit of length.
    pub(crate) uvs: Shared<f64>,
    /// Three for a triangle, each as three numbers of ten bits from 0 to 1.
    pub(crate) colors: Shared<i32>,
    pub(crate) materials: Shared<i32>,
    /// No walk takes more steps.
    pub(crate) nodes: usize,
}

/// A figure's place among the meshes, which the height fields follow.
pub(super) fn mesh_number(scenery: &Scenery, figure: Figure) -> Option<usize> {
    match figure {
        Figure::Mesh(mesh) => Some(mesh),
        Figure::HeightField(field) => Some(scenery.meshes.len() + field),
        _ => None,
    }
}

#[derive(Default)]
struct Lists {
    boxes: Vec<f64>,
    links: Vec<i32>,
    triangles: Vec<f64>,
    normals: Vec<i32>,
    uvs: Vec<f64>,
    colors: Vec<i32>,
    materials: Vec<i32>,
}

impl Geometry {
    /// Also gives the centre and the half widths of each mesh.
    pub(super) fn new(scenery: &Scenery, device: &Device, packer: &mut Packer) -> (Self, Vec<[[f64; 3]; 2]>) {
        let grounds: Vec<Skin> = scenery.height_fields.iter().map(|field| terrain::skin(field)).collect();
        // A tree needs a triangle. No ray hits this one.
        let speck = Skin { positions: vec![[0.0; 3]], triangles: vec![[0; 3]], ..Skin::default() };
        let skins = scenery.meshes.iter().map(|mesh| &**mesh).chain(&grounds);
        let skins: Vec<&Skin> =
            skins.map(|skin| if skin.triangles.is_empty() { &speck } else { skin }).collect();
        // A packet pays for a step in mispredicted branches, while its triangles stream through. Trees with four or
        // eight children a node, and long triangles cut into pieces, gained nothing more on CAD meshes.
        let step = if device.lanes() > 1 { 8 } else { 2 };
        let trees: Vec<_> =
            skins.par_iter().map(|skin| bvh::build(&skin.positions, &skin.triangles, step)).collect();

        let mut lists = Lists::default();
        let starts: Vec<_> =
            skins.iter().zip(&trees).map(|(skin, tree)| lists.add(scenery, skin, tree)).collect();
        let visuals = scenery.visuals.iter().flat_map(|visual| {
            let kind = match visual.figure {
                Figure::Plane => kind::PLANE,
                Figure::Sphere | Figure::Ellipsoid => kind::BALL,
                Figure::Capsule => kind::CAPSULE,
                Figure::Cylinder => kind::CYLINDER,
                Figure::Box => kind::BOX,
                Figure::Mesh(_) | Figure::HeightField(_) => kind::MESH,
            };
            let starts = mesh_number(scenery, visual.figure).map_or([-1; 6], |mesh| starts[mesh]);
            let two_sided =
                scenery.materials[visual.material].two_sided || starts[entry::MATERIALS - entry::ROOT] >= 0;
            [kind as i32, visual.material as i32, two_sided.into()].into_iter().chain(starts)
        });
        let around = |bvh::Extent(low, high)| {
            [1.0, -1.0]
                .map(|sign| [0, 1, 2].map(|axis| 0.5 * (f64::from(high[axis]) + sign * f64::from(low[axis]))))
        };
        let geometry = Self {
            visuals: packer.ints(visuals.collect()),
            nodes: lists.links.len() / 3,
            boxes: packer.reals(lists.boxes),
            links: packer.ints(lists.links),
            triangles: packer.reals(lists.triangles),
            normals: packer.ints(lists.normals),
            uvs: packer.reals(lists.uvs),
            colors: packer.ints(lists.colors),
            materials: packer.ints(lists.materials),
        };
        (geometry, trees.iter().map(|(nodes, _)| around(nodes[0].extent)).collect())
    }
}

impl Lists {
    /// Adds a mesh, and returns its entries from [`entry::ROOT`] on.
    fn add(
        &mut self,
        scenery: &Scenery,
        skin: &Skin,
        (nodes, order): &(Vec<bvh::Node>, Vec<usize>),
    ) -> [i32; 6] {
        let (root, first) = (self.links.len() / 3, self.triangles.len() / TRIANGLE);
        let start = |len: usize, given: usize| if given == 0 { -1 } else { len as i32 };
        let starts = [
            root as i32,
            first as i32,
            start(self.normals.len(), skin.normals.len()),
            start(self.uvs.len(), skin.uvs.len()),
            start(self.colors.len(), skin.colors.len()),
            start(self.materials.len(), skin.materials.len()),
        ];
        for node in nodes {
            self.boxes.extend(node.extent.0.into_iter().chain(node.extent.1).map(f64::from));
            let link = node.first + if node.count == 0 { root } else { first };
            self.links.extend([link, node.count, node.axis].map(|number| number as i32));
        }
        for triangle in order {
            let (corners, material) =
                (skin.triangles[*triangle].map(|corner| corner as usize), skin.materials.get(*triangle));
            let points = corners.map(|corner| skin.positions[corner]);
            let has_back = material.is_none_or(|material| scenery.materials[*material as usize].two_sided);
            self.triangles.extend(points.into_iter().flatten().chain([f32::from(has_back)]).map(f64::from));
            self.materials.extend(material.map(|material| *material as i32));
            let normals = corners.iter().filter_map(|corner| skin.normals.get(*corner));
            self.normals.extend(normals.map(|normal| ten_bits(normal.map(|value| value * 511.0 + 512.0))));
            let colors = corners.iter().filter_map(|corner| skin.colors.get(*corner));
            self.colors.extend(colors.map(|color| ten_bits(color.map(|value| value * 1023.0))));
            if !skin.uvs.is_empty() {
                let uvs = corners.map(|corner| skin.uvs[corner]);
                let ([a, b, c], [p, q, r]) = (uvs.map(Vector2::from), points.map(Vector3::from));
                let density =
                    ((b - a).perp(&(c - a)).abs() / (q - p).cross(&(r - p)).norm().max(1e-30)).sqrt();
                self.uvs.extend(uvs.into_iter().flatten().chain([density]).map(f64::from));
            }
        }
        starts
    }
}

fn ten_bits(values: [f32; 3]) -> i32 {
    values.into_iter().rev().fold(0, |word, value| word << 10 | (value.round() as i32).clamp(0, 1023))
}
