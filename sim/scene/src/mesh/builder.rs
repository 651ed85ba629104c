//! What the readers share: gathering vertices and faces within the limits, and decoding text.

use std::borrow::Cow;

use nalgebra::Matrix4;
use rustc_hash::FxHashMap;

use super::drawing::for_normals;
use super::{Corner, Drawing, Error, Folder, MAX_DEPTH, MAX_NODES, MAX_TRIANGLES};
use crate::model::Vector;
use crate::scene::Material;

/// Far above any real coordinate in any unit, and far below where products of them overflow.
const MAX_COORDINATE: f64 = 1e12;
/// Cutting a polygon into triangles can take quadratic time.
const MAX_CORNERS: usize = 10_000;

/// A mesh that is being read.
#[derive(Default)]
pub(super) struct Builder<'a> {
    pub(super) drawing: Drawing,
    /// The material of the faces that are added next.
    pub(super) paint: Option<u32>,
    /// The file, if its looks are wanted, and whether its materials are.
    wanted: Option<(Folder<'a>, bool)>,
    known: FxHashMap<[u64; 3], u32>,
    /// With those that were dropped for having no area.
    triangles: usize,
    nodes: usize,
}

impl<'a> Builder<'a> {
    /// One that keeps looks too.
    pub(super) fn drawing(folder: Folder<'a>, painted: bool) -> Self {
        Self { wanted: Some((folder, painted)), ..Self::default() }
    }

    pub(super) fn wants_looks(&self) -> bool {
        self.wanted.is_some()
    }

    /// The file, if its materials are wanted.
    pub(super) fn painting(&self) -> Option<Folder<'a>> {
        self.wanted.and_then(|(folder, painted)| painted.then_some(folder))
    }

    pub(super) fn add_material(&mut self, material: Material) -> u32 {
        self.drawing.materials.push(material);
        self.drawing.materials.len() as u32 - 1
    }

    pub(super) fn warn(&mut self, warning: String) {
        if !self.drawing.warnings.contains(&warning) {
            self.drawing.warnings.push(warning);
        }
    }

    /// The number of a vertex, which an equal one shares.
    pub(super) fn vertex(&mut self, point: Vector) -> Result<u32, Error> {
        if let Some(value) = point.iter().find(|value| value.is_nan() || value.abs() > MAX_COORDINATE) {
            return Err(Error(format!("a vertex has the coordinate {value:e}; export the mesh again")));
        }
        let next = self.drawing.mesh.vertices.len();
        // Adding zero turns −0 into 0. The rotation brings the bits that vary to where the hash needs them.
        let key = [point.x, point.y, point.z].map(|value| (value + 0.0).to_bits().rotate_right(29));
        let number = *self.known.entry(key).or_insert(next as u32);
        if number as usize == next {
            check_count(next + 1, "vertices")?;
            self.drawing.mesh.vertices.push(point);
        }
        Ok(number)
    }

    /// Adds a face by the numbers of its vertices. A file gives the `looks` of all its corners, or of none.
    pub(super) fn polygon(&mut self, corners: &[u32], looks: &[Corner]) -> Result<(), Error> {
        self.triangles += corners.len().saturating_sub(2).max(1);
        check_count(self.triangles, "triangles")?;
        match *corners {
            [] | [_] | [_, _] => {}
            [_, _, _] => self.triangle(corners, looks, [0, 1, 2]),
            [a, b, c, d] => {
                let first = self.diagonal([a, b, c, d]);
                for triangle in [[0, 1, 2], [0, 2, 3]] {
                    self.triangle(corners, looks, triangle.map(|corner| (first + corner) % 4));
                }
            }
            _ if corners.len() > MAX_CORNERS => {
                return Err(Error(format!("a face has over {MAX_CORNERS} corners; export it as triangles")));
            }
            _ => {
                let points: Vec<[f64; 3]> = corners.iter().map(|corner| self.point(*corner).into()).collect();
                let (mut flat, mut order) = (Vec::new(), Vec::<usize>::new());
                if earcut::utils3d::project3d_to_2d(&points, points.len(), &mut flat) {
                    earcut::Earcut::new().earcut(flat, &[], &mut order);
                }
                for triangle in order.as_chunks::<3>().0 {
                    self.triangle(corners, looks, *triangle);
                }
            }
        }
        Ok(())
    }

    /// Adds a face of a node, by its corners in that node's frame.
    pub(super) fn placed(
        &mut self,
        frame: &Matrix4<f64>,
        corners: &[Vector],
        looks: &[Corner],
    ) -> Result<(), Error> {
        let linear = frame.fixed_view::<3, 3>(0, 0).into_owned();
        let numbers =
            corners.iter().map(|corner| self.vertex(linear * corner + frame.fixed_view::<3, 1>(0, 3)));
        let mut numbers = numbers.collect::<Result<Vec<_>, _>>()?;
        let normals = if looks.is_empty() { linear } else { for_normals(frame) };
        let mut looks: Vec<Corner> = looks.iter().map(|corner| corner.turned(&normals)).collect();
        if linear.determinant() < 0.0 {
            numbers.reverse();
            looks.reverse();
        }
        self.polygon(&numbers, &looks)
    }

    /// Counts a node, so that a cycle or an explosion of shared nodes ends.
    pub(super) fn enter(&mut self, depth: usize) -> Result<(), Error> {
        self.nodes += 1;
        if depth > MAX_DEPTH {
            return Err(Error(format!(
                "its nodes form a cycle, or nest over {MAX_DEPTH} deep; flatten them"
            )));
        }
        if self.nodes > MAX_NODES {
            return Err(Error(format!("it places over {MAX_NODES} parts; join them")));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Drawing {
        self.drawing
    }

    fn point(&self, number: u32) -> Vector {
        self.drawing.mesh.vertices[number as usize]
    }

    /// Adds the triangle of three of a face's corners.
    fn triangle(&mut self, corners: &[u32], looks: &[Corner], places: [usize; 3]) {
        let [a, b, c] = places.map(|place| corners[place]);
        if a != b && b != c && c != a {
            self.drawing.mesh.triangles.push([a, b, c]);
            if !looks.is_empty() {
                self.drawing.corners.push(places.map(|place| looks[place]));
                self.drawing.paints.push(self.paint);
            }
        }
    }

    /// The corner from which to cut: along the shorter diagonal, unless it runs outside.
    fn diagonal(&self, corners: [u32; 4]) -> usize {
        let [a, b, c, d] = corners.map(|corner| self.point(corner));
        let inside = |a: Vector, b: Vector, c: Vector, d: Vector| {
            (b - a).cross(&(c - a)).dot(&(c - a).cross(&(d - a))) > 0.0
        };
        let is_shorter = (d - b).norm_squared() <= (c - a).norm_squared();
        usize::from(!inside(a, b, c, d) || (inside(b, c, d, a) && is_shorter))
    }
}

pub(super) fn check_count(count: usize, what: &str) -> Result<(), Error> {
    if count > MAX_TRIANGLES {
        return Err(Error(format!("it has more {what} than the limit of {MAX_TRIANGLES}; simplify it")));
    }
    Ok(())
}

/// How a run of corners makes triangles.
#[derive(Clone, Copy)]
pub(super) enum Run {
    Separate,
    Strip,
    Fan,
}

impl Run {
    /// The positions in the run of each triangle's corners.
    pub(super) fn triangles(self, corners: usize) -> impl Iterator<Item = [usize; 3]> {
        let count = if matches!(self, Self::Separate) { corners / 3 } else { corners.saturating_sub(2) };
        (0..count).map(move |n| match self {
            Self::Separate => [3 * n, 3 * n + 1, 3 * n + 2],
            Self::Strip => [n, n + 1 + n % 2, n + 2 - n % 2],
            Self::Fan => [0, n + 1, n + 2],
        })
    }
}

/// Text in UTF-8, or in UTF-16 with a byte-order mark. Other bytes occur only in names and comments.
pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The lines of a text with any line ending, numbered from 1.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split(if text.contains('\n') { '\n' } else { '\r' }))
}

pub(super) fn number(word: &str) -> Result<f64, Error> {
    word.parse().map_err(|_| {
        let hint = if word.contains(',') { "; write decimals with a point" } else { "" };
        Error(format!("`{}` is not a number{hint}", shown(word)))
    })
}

/// The next three words as a point.
pub(super) fn point<'a>(words: &mut impl Iterator<Item = &'a str>) -> Result<Vector, Error> {
    let mut next = || number(words.next().ok_or_else(|| Error::new("a vertex needs three coordinates"))?);
    Ok(Vector::new(next()?, next()?, next()?))
}

/// The start of a word, fit for a message.
pub(super) fn shown(word: &str) -> String {
    word.chars().take(40).flat_map(char::escape_debug).collect()
}
