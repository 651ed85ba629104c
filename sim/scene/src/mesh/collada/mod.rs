//! COLLADA: the geometry that its scene places, in metres.

mod effects;

use std::path::Path;
use std::rc::Rc;

use nalgebra::{Matrix4, Unit};
use rustc_hash::FxHashMap;

pub(super) use self::effects::references;
use super::builder::{self, Builder, Run};
use super::{Corner, Error, Up};
use crate::model::Vector;
use crate::xml::Element;

/// Returns the up axis that the file declares.
pub(super) fn read(text: &str, builder: &mut Builder) -> Result<Up, Error> {
    let root = &Element::parse(text, Path::new("")).map_err(|error| {
        let cause = Error(format!("it is cut off or corrupt: {}; export it again", error.message));
        cause.on_line(error.origin.line.unwrap_or(1) as usize)
    })?;
    if root.tag != "COLLADA" {
        return Err(Error::new("it is XML, but not COLLADA; export it again"));
    }
    let setting = |name| child(root, "asset").and_then(|asset| child(asset, name));
    let mut unit = 1.0;
    if let Some((node, word)) = setting("unit").and_then(|node| Some((node, node.get("meter")?))) {
        let parsed = word.trim().parse().ok().filter(|unit: &f64| unit.is_normal() && *unit > 0.0);
        unit = parsed.ok_or_else(|| at(node, "`meter` must be a positive number, with a decimal point"))?;
    }
    let up = match setting("up_axis").map(|node| (node, node.text.trim())) {
        None | Some((_, "Y_UP")) => Up::Y,
        Some((_, "Z_UP")) => Up::Z,
        Some((_, "X_UP")) => Up::X,
        Some((node, _)) => return Err(at(node, "the up axis must be X_UP, Y_UP or Z_UP")),
    };

    let (ids, meshes, sources, paints) = Default::default();
    let mut reader = Reader { builder, ids, meshes, sources, paints };
    let mut elements = vec![root];
    let mut visited = 0;
    while let Some(&node) = elements.get(visited) {
        elements.extend(&node.children);
        visited += 1;
        if let Some(id) = node.get("id") {
            reader.ids.entry((node.tag.as_str(), id)).or_insert(node);
        }
    }
    let frame = Matrix4::new_scaling(unit);
    let scene = match child(root, "scene").and_then(|scene| child(scene, "instance_visual_scene")) {
        Some(instance) => Some(reader.target(instance, "url", "visual_scene")?),
        None => elements.iter().copied().find(|node| node.tag == "visual_scene"),
    };
    match scene {
        Some(scene) => reader.node(scene, frame, 0)?,
        None => {
            for geometry in elements.iter().copied().filter(|node| node.tag == "geometry") {
                reader.place(geometry, geometry, &frame)?;
            }
        }
    }
    Ok(up)
}

/// The faces of one primitive.
#[derive(Default)]
struct Faces<'a> {
    corners: Vec<Vector>,
    /// One for each corner, if they are wanted.
    looks: Vec<Corner>,
    /// How many corners each has.
    sizes: Vec<usize>,
    /// What stands for their material.
    symbol: Option<&'a str>,
}

struct Reader<'a, 'b, 'c> {
    builder: &'b mut Builder<'c>,
    /// By element name and id, since exporters reuse an id for things of different kinds.
    ids: FxHashMap<(&'a str, &'a str), &'a Element>,
    meshes: FxHashMap<*const Element, Rc<[Faces<'a>]>>,
    sources: FxHashMap<(*const Element, usize), Rc<[Vector]>>,
    /// The builder's material for each id.
    paints: FxHashMap<&'a str, Option<u32>>,
}

impl<'a> Reader<'a, '_, '_> {
    /// The element of a kind that an attribute refers to.
    fn target(&self, node: &'a Element, attribute: &str, kind: &'a str) -> Result<&'a Element, Error> {
        let url = node.get(attribute).unwrap_or_default();
        let found = self.ids.get(&(kind, url.strip_prefix('#').unwrap_or(url))).copied();
        found.ok_or_else(|| at(node, format!("`{}` names no <{kind}> in this file", builder::shown(url))))
    }

    fn node(&mut self, node: &'a Element, mut frame: Matrix4<f64>, depth: usize) -> Result<(), Error> {
        self.builder.enter(depth)?;
        for element in &node.children {
            frame *= transform(element)?;
        }
        for element in &node.children {
            match element.tag.as_str() {
                "node" => self.node(element, frame, depth + 1)?,
                "instance_node" => self.node(self.target(element, "url", "node")?, frame, depth + 1)?,
                "instance_geometry" => {
                    self.place(element, self.target(element, "url", "geometry")?, &frame)?
                }
                "instance_controller" => {
                    let skin = child(self.target(element, "url", "controller")?, "skin");
                    let skin = skin.ok_or_else(|| at(element, "morphs are not supported; apply them"))?;
                    let bind = child(skin, "bind_shape_matrix").map_or(Ok(Matrix4::identity()), transform)?;
                    self.place(element, self.target(skin, "source", "geometry")?, &(frame * bind))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn place(
        &mut self,
        instance: &'a Element,
        geometry: &'a Element,
        frame: &Matrix4<f64>,
    ) -> Result<(), Error> {
        self.builder.enter(0)?;
        let key = std::ptr::from_ref(geometry);
        if !self.meshes.contains_key(&key) {
            let primitives = self.primitives(geometry)?;
            self.meshes.insert(key, primitives.into());
        }
        for faces in self.meshes[&key].clone().iter() {
            self.builder.paint = self.paint(instance, faces.symbol)?;
            let mut first = 0;
            for size in &faces.sizes {
                let looks = faces.looks.get(first..first + size).unwrap_or_default();
                self.builder.placed(frame, &faces.corners[first..first + size], looks)?;
                first += size;
            }
        }
        Ok(())
    }

    /// Lines and splines have no area, and are passed over.
    fn primitives(&mut self, geometry: &'a Element) -> Result<Vec<Faces<'a>>, Error> {
        if let Some(other) = child(geometry, "brep").or(child(geometry, "convex_mesh")) {
            return Err(at(other, "only <mesh> geometry is supported; export triangles"));
        }
        let (mut primitives, mut count) = (Vec::new(), 0);
        for primitive in child(geometry, "mesh").iter().flat_map(|mesh| &mesh.children) {
            let kind = primitive.tag.as_str();
            if !matches!(kind, "triangles" | "polylist" | "polygons" | "tristrips" | "trifans") {
                continue;
            }
            if let Some(holed) = child(primitive, "ph") {
                return Err(at(holed, "polygons with holes are not supported; export triangles"));
            }
            let mut faces = Faces { symbol: primitive.get("material"), ..Faces::default() };
            for list in primitive.all("p") {
                let (corners, looks) = self.corners(primitive, list)?;
                faces.add(primitive, corners, looks)?;
                builder::check_count(count + faces.sizes.len(), "triangles")?;
            }
            count += faces.sizes.len();
            primitives.push(faces);
        }
        Ok(primitives)
    }

    /// The positions that a `<p>` lists among its other indices, and their looks if those are wanted.
    fn corners(
        &mut self,
        primitive: &'a Element,
        list: &Element,
    ) -> Result<(Vec<Vector>, Vec<Corner>), Error> {
        let vertex = input(primitive, "VERTEX")?;
        let vertices = self.target(vertex, "source", "vertices")?;
        let positions = self.values(self.target(input(vertices, "POSITION")?, "source", "source")?, 3)?;
        let mut stride = 1;
        for other in primitive.all("input") {
            stride = whole(other, "offset", 0)?.saturating_add(1).max(stride);
        }
        let indices = wholes(list)?;
        if indices.len() % stride != 0 {
            return Err(at(list, "its indices do not make whole corners; export it again"));
        }
        builder::check_count(indices.len() / stride / 3, "triangles")?;
        let position = |index: &usize| {
            let missing =
                || at(list, format!("a face names vertex {index}, but there are {}", positions.len()));
            positions.get(*index).copied().ok_or_else(missing)
        };
        let corners = indices.iter().skip(whole(vertex, "offset", 0)?).step_by(stride).map(position);
        let corners = corners.collect::<Result<_, _>>()?;
        let looks = self.builder.wants_looks().then(|| self.looks(primitive, vertices, &indices, stride));
        Ok((corners, looks.transpose()?.unwrap_or_default()))
    }

    /// The first `width` numbers of each element of a `<source>`, which are at most three.
    fn values(&mut self, source: &'a Element, width: usize) -> Result<Rc<[Vector]>, Error> {
        let key = (std::ptr::from_ref(source), width);
        if let Some(known) = self.sources.get(&key) {
            return Ok(known.clone());
        }
        let array = child(source, "float_array").ok_or_else(|| at(source, "it needs a <float_array>"))?;
        let values = reals(array)?;
        let accessor = child(source, "technique_common").and_then(|common| child(common, "accessor"));
        let (stride, offset) = match accessor {
            Some(accessor) => (whole(accessor, "stride", width)?, whole(accessor, "offset", 0)?),
            None => (width, 0),
        };
        if stride < width {
            return Err(at(source, format!("each of its points needs {width} coordinates")));
        }
        let points = values.get(offset..).unwrap_or_default().chunks_exact(stride);
        let points =
            points.map(|point| Vector::from_fn(|axis, _| if axis < width { point[axis] } else { 0.0 }));
        Ok(self.sources.entry(key).or_insert(points.collect()).clone())
    }
}

impl Faces<'_> {
    /// Adds the faces of one `<p>`.
    fn add(&mut self, primitive: &Element, corners: Vec<Vector>, looks: Vec<Corner>) -> Result<(), Error> {
        let kind = primitive.tag.as_str();
        let sizes = match (kind, child(primitive, "vcount")) {
            ("polylist", Some(counts)) => wholes(counts)?,
            ("polygons", _) => vec![corners.len()],
            ("tristrips" | "trifans", _) => {
                for triangle in if kind == "trifans" { Run::Fan } else { Run::Strip }.triangles(corners.len())
                {
                    self.corners.extend(triangle.map(|corner| corners[corner]));
                    self.looks.extend(triangle.iter().filter_map(|corner| looks.get(*corner)));
                    self.sizes.push(3);
                }
                return Ok(());
            }
            _ => vec![3; corners.len() / 3],
        };
        if sizes.iter().try_fold(0_usize, |sum, size| sum.checked_add(*size)) != Some(corners.len()) {
            return Err(at(primitive, "its indices do not make whole faces; export it again"));
        }
        self.corners.extend(corners);
        self.looks.extend(looks);
        self.sizes.extend(sizes);
        Ok(())
    }
}

/// The identity for an element that is not a transform.
fn transform(element: &Element) -> Result<Matrix4<f64>, Error> {
    let kind = element.tag.as_str();
    if !matches!(kind, "matrix" | "bind_shape_matrix" | "translate" | "scale" | "rotate" | "lookat" | "skew")
    {
        return Ok(Matrix4::identity());
    }
    let values = reals(element)?;
    Ok(match (kind, values.as_slice()) {
        ("matrix" | "bind_shape_matrix", _) if values.len() == 16 => Matrix4::from_row_slice(&values),
        ("translate", &[x, y, z]) => Matrix4::new_translation(&Vector::new(x, y, z)),
        ("scale", &[x, y, z]) => Matrix4::new_nonuniform_scaling(&Vector::new(x, y, z)),
        ("rotate", &[x, y, z, degrees]) => Unit::try_new(Vector::new(x, y, z), 0.0)
            .map_or(Matrix4::identity(), |axis| Matrix4::from_axis_angle(&axis, degrees.to_radians())),
        ("lookat", _) if values.len() == 9 => {
            let [eye, target, up] = [0, 3, 6].map(|first| Vector::from_row_slice(&values[first..first + 3]));
            nalgebra::Isometry3::look_at_rh(&eye.into(), &target.into(), &up).inverse().to_homogeneous()
        }
        ("skew", _) => return Err(at(element, "<skew> is not supported; export transforms as matrices")),
        _ => return Err(at(element, format!("<{kind}> cannot have {} numbers", values.len()))),
    })
}

fn child<'a>(node: &'a Element, name: &'a str) -> Option<&'a Element> {
    node.all(name).next()
}

fn input<'a>(node: &'a Element, semantic: &str) -> Result<&'a Element, Error> {
    let found = node.all("input").find(|input| input.get("semantic") == Some(semantic));
    found.ok_or_else(|| at(node, format!("it needs an <input> of {semantic}")))
}

fn reals(node: &Element) -> Result<Vec<f64>, Error> {
    node.text
        .split_ascii_whitespace()
        .map(builder::number)
        .collect::<Result<_, _>>()
        .map_err(|error| at(node, error.0))
}

fn wholes(node: &Element) -> Result<Vec<usize>, Error> {
    node.text.split_ascii_whitespace().map(|word| parse_whole(node, word)).collect()
}

fn whole(node: &Element, attribute: &str, default: usize) -> Result<usize, Error> {
    node.get(attribute).map_or(Ok(default), |word| parse_whole(node, word.trim()))
}

fn parse_whole(node: &Element, word: &str) -> Result<usize, Error> {
    word.parse().map_err(|_| at(node, format!("`{}` is not a count or an index", builder::shown(word))))
}

fn at(node: &Element, cause: impl Into<String>) -> Error {
    Error::new(cause).on_line(node.origin.line.unwrap_or(1) as usize)
}
