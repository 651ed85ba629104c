//! COLLADA: the geometry that its scene places, in metres.

use std::collections::hash_map::Entry;
use std::path::Path;

use nalgebra::{Matrix4, Unit};
use rustc_hash::FxHashMap;

use super::builder::{self, Builder, Run};
use super::{Error, Up};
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

    let mut reader = Reader { builder, ids: FxHashMap::default(), meshes: FxHashMap::default() };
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
                reader.place(geometry, &frame)?;
            }
        }
    }
    Ok(up)
}

/// The faces of one geometry.
#[derive(Default)]
struct Faces {
    corners: Vec<Vector>,
    /// How many corners each has.
    sizes: Vec<usize>,
}

struct Reader<'a, 'b> {
    builder: &'b mut Builder,
    /// By element name and id, since exporters reuse an id for things of different kinds.
    ids: FxHashMap<(&'a str, &'a str), &'a Element>,
    meshes: FxHashMap<*const Element, Faces>,
}

impl<'a> Reader<'a, '_> {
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
                "instance_geometry" => self.place(self.target(element, "url", "geometry")?, &frame)?,
                "instance_controller" => {
                    let skin = child(self.target(element, "url", "controller")?, "skin");
                    let skin = skin.ok_or_else(|| at(element, "morphs are not supported; apply them"))?;
                    let bind = child(skin, "bind_shape_matrix").map_or(Ok(Matrix4::identity()), transform)?;
                    self.place(self.target(skin, "source", "geometry")?, &(frame * bind))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn place(&mut self, geometry: &'a Element, frame: &Matrix4<f64>) -> Result<(), Error> {
        self.builder.enter(0)?;
        let key = std::ptr::from_ref(geometry);
        if !self.meshes.contains_key(&key) {
            self.meshes.insert(key, self.faces(geometry)?);
        }
        let faces = &self.meshes[&key];
        let mut rest = faces.corners.as_slice();
        for size in &faces.sizes {
            let corners;
            (corners, rest) = rest.split_at(*size);
            self.builder.placed(frame, corners)?;
        }
        Ok(())
    }

    /// Lines and splines have no area, and are passed over.
    fn faces(&self, geometry: &'a Element) -> Result<Faces, Error> {
        if let Some(other) = child(geometry, "brep").or(child(geometry, "convex_mesh")) {
            return Err(at(other, "only <mesh> geometry is supported; export triangles"));
        }
        let (mut faces, mut sources) = (Faces::default(), FxHashMap::default());
        for primitive in child(geometry, "mesh").iter().flat_map(|mesh| &mesh.children) {
            let kind = primitive.tag.as_str();
            if !matches!(kind, "triangles" | "polylist" | "polygons" | "tristrips" | "trifans") {
                continue;
            }
            if let Some(holed) = child(primitive, "ph") {
                return Err(at(holed, "polygons with holes are not supported; export triangles"));
            }
            for list in primitive.all("p") {
                let input = input(primitive, "VERTEX")?;
                let vertices = self.target(input, "source", "vertices")?;
                let positions = match sources.entry(std::ptr::from_ref(vertices)) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.positions(vertices)?),
                };
                let corners = corners(primitive, list, input, positions)?;
                faces.add(primitive, corners)?;
            }
        }
        Ok(faces)
    }

    fn positions(&self, vertices: &'a Element) -> Result<Vec<Vector>, Error> {
        let source = self.target(input(vertices, "POSITION")?, "source", "source")?;
        let array = child(source, "float_array").ok_or_else(|| at(source, "it needs a <float_array>"))?;
        let values = reals(array)?;
        let accessor = child(source, "technique_common").and_then(|common| child(common, "accessor"));
        let (stride, offset) = match accessor {
            Some(accessor) => (whole(accessor, "stride", 3)?, whole(accessor, "offset", 0)?),
            None => (3, 0),
        };
        if stride < 3 {
            return Err(at(source, "a position needs three coordinates"));
        }
        let points = values.get(offset..).unwrap_or_default().chunks_exact(stride);
        Ok(points.map(|point| Vector::new(point[0], point[1], point[2])).collect())
    }
}

impl Faces {
    /// Adds the faces of one `<p>`.
    fn add(&mut self, primitive: &Element, corners: Vec<Vector>) -> Result<(), Error> {
        let kind = primitive.tag.as_str();
        let sizes = match (kind, child(primitive, "vcount")) {
            ("polylist", Some(counts)) => wholes(counts)?,
            ("polygons", _) => vec![corners.len()],
            ("tristrips" | "trifans", _) => {
                for triangle in if kind == "trifans" { Run::Fan } else { Run::Strip }.triangles(corners.len())
                {
                    self.corners.extend(triangle.map(|corner| corners[corner]));
                    self.sizes.push(3);
                }
                return builder::check_count(self.sizes.len(), "triangles");
            }
            _ => vec![3; corners.len() / 3],
        };
        if sizes.iter().try_fold(0_usize, |sum, size| sum.checked_add(*size)) != Some(corners.len()) {
            return Err(at(primitive, "its indices do not make whole faces; export it again"));
        }
        self.corners.extend(corners);
        self.sizes.extend(sizes);
        builder::check_count(self.sizes.len(), "triangles")
    }
}

/// The positions that a `<p>` lists among its other indices.
fn corners(
    primitive: &Element,
    list: &Element,
    input: &Element,
    positions: &[Vector],
) -> Result<Vec<Vector>, Error> {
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
        let missing = || at(list, format!("a face names vertex {index}, but there are {}", positions.len()));
        positions.get(*index).copied().ok_or_else(missing)
    };
    indices.iter().skip(whole(input, "offset", 0)?).step_by(stride).map(position).collect()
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
