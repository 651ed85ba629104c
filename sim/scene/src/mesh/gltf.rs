//! glTF 2: the triangles that its scene places, without skins or morphs applied.
//!
//! The `gltf` crate parses the document. Its accessors trust offsets and counts, so data is read here.

use std::borrow::Cow;

use ::gltf::json::accessor::{ComponentType, Type};
use ::gltf::json::mesh::{Mode, Primitive, Semantic};
use ::gltf::json::validation::{Checked, USize64};
use ::gltf::json::{self, Index, Root};
use nalgebra::{Matrix4, Quaternion};

use super::builder::{self, Builder, Run};
use super::{Error, Siblings};
use crate::model::{Rotation, Vector};

/// The starts of the names of extensions that a file may require, since they leave its shape alone or
/// are honoured.
const HARMLESS: [&str; 5] =
    ["KHR_materials", "KHR_texture", "EXT_texture", "KHR_lights", "KHR_mesh_quantization"];

pub(super) fn read(bytes: &[u8], siblings: Siblings, builder: &mut Builder) -> Result<(), Error> {
    let (text, blob) = if bytes.starts_with(b"glTF") { chunks(bytes)? } else { (bytes, None) };
    let text = builder::text(text);
    let root = Root::from_str(text.trim_end_matches('\0'))
        .map_err(|error| Error(format!("it is cut off, corrupt or not glTF 2: {error}; export it again")))?;
    let mut required = root.extensions_required.iter();
    let unknown = required.find(|name| !HARMLESS.iter().any(|start| name.starts_with(start)));
    if let Some(name) =
        unknown.or(root.extensions_used.iter().find(|name| *name == "EXT_mesh_gpu_instancing"))
    {
        return Err(Error(format!("the extension {name} is not supported; export it without that")));
    }
    let buffers = vec![None; root.buffers.len()];
    let mut reader = Reader { root: &root, blob, siblings, buffers, builder };
    if root.scenes.is_empty() {
        let mut primitives = root.meshes.iter().flat_map(|mesh| &mesh.primitives);
        return primitives.try_for_each(|primitive| reader.primitive(primitive, &Matrix4::identity()));
    }
    let scene = item(&root.scenes, root.scene.unwrap_or(Index::new(0)), "scene")?;
    scene.nodes.iter().try_for_each(|node| reader.node(*node, Matrix4::identity(), 0))
}

/// The JSON and the binary chunk of a GLB file.
fn chunks(bytes: &[u8]) -> Result<(&[u8], Option<&[u8]>), Error> {
    let chunk = |start: usize| {
        let length = u32::from_le_bytes(*bytes.get(start..)?.first_chunk()?);
        bytes.get(start + 8..)?.get(..length as usize)
    };
    let text = chunk(12).ok_or_else(|| corrupt("it ends within its JSON"))?;
    Ok((text, chunk(20 + text.len())))
}

fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error(format!("it is cut off or corrupt: {cause}; export it again"))
}

fn item<'a, T>(list: &'a [T], index: Index<T>, kind: &str) -> Result<&'a T, Error> {
    list.get(index.value()).ok_or_else(|| corrupt(format!("it has no {kind} {index}")))
}

fn valid<T: Copy>(value: &Checked<T>, what: &str) -> Result<T, Error> {
    match value {
        Checked::Valid(value) => Ok(*value),
        Checked::Invalid => Err(corrupt(format!("{what} is unknown"))),
    }
}

fn size(value: USize64) -> usize {
    usize::try_from(value.0).unwrap_or(usize::MAX)
}

struct Reader<'a> {
    root: &'a Root,
    blob: Option<&'a [u8]>,
    siblings: Siblings<'a>,
    /// Those that have been needed so far.
    buffers: Vec<Option<Cow<'a, [u8]>>>,
    builder: &'a mut Builder,
}

impl Reader<'_> {
    fn node(&mut self, index: Index<json::Node>, parent: Matrix4<f64>, depth: usize) -> Result<(), Error> {
        self.builder.enter(depth)?;
        let node = item(&self.root.nodes, index, "node")?;
        let local =
            node.matrix.map(|matrix| Matrix4::from_column_slice(&matrix).cast()).unwrap_or_else(|| {
                let vector = |values: [f32; 3]| Vector::from(values.map(f64::from));
                let rotation = Quaternion::from(node.rotation.unwrap_or_default().0.map(f64::from));
                Matrix4::new_translation(&vector(node.translation.unwrap_or_default()))
                    * Rotation::new_normalize(rotation).to_homogeneous()
                    * Matrix4::new_nonuniform_scaling(&vector(node.scale.unwrap_or([1.0; 3])))
            });
        let frame = parent * local;
        if let Some(mesh) = node.mesh {
            // The format says that a skinned mesh does not follow its node.
            let frame = if node.skin.is_some() { Matrix4::identity() } else { frame };
            for primitive in &item(&self.root.meshes, mesh, "mesh")?.primitives {
                self.primitive(primitive, &frame)?;
            }
        }
        node.children.iter().flatten().try_for_each(|child| self.node(*child, frame, depth + 1))
    }

    fn primitive(&mut self, primitive: &Primitive, frame: &Matrix4<f64>) -> Result<(), Error> {
        self.builder.enter(0)?;
        let run = match valid(&primitive.mode, "a primitive's mode")? {
            Mode::Triangles => Run::Separate,
            Mode::TriangleStrip => Run::Strip,
            Mode::TriangleFan => Run::Fan,
            Mode::Points | Mode::Lines | Mode::LineLoop | Mode::LineStrip => return Ok(()),
        };
        let Some(positions) = primitive.attributes.get(&Checked::Valid(Semantic::Positions)) else {
            return Ok(());
        };
        let values = self.accessor(*positions, Type::Vec3)?;
        let positions = values.as_chunks::<3>().0;
        let indices = primitive.indices.map(|indices| self.accessor(indices, Type::Scalar)).transpose()?;
        let corner = |place: usize| {
            let index = indices.as_ref().map_or(place, |indices| indices[place] as usize);
            let missing =
                || corrupt(format!("a face names vertex {index}, but there are {}", positions.len()));
            positions.get(index).map(|position| Vector::from(*position)).ok_or_else(missing)
        };
        for [a, b, c] in run.triangles(indices.as_ref().map_or(positions.len(), Vec::len)) {
            self.builder.placed(frame, &[corner(a)?, corner(b)?, corner(c)?])?;
        }
        Ok(())
    }

    /// All the components of all its elements.
    fn accessor(&mut self, index: Index<json::Accessor>, shape: Type) -> Result<Vec<f64>, Error> {
        let accessor = item(&self.root.accessors, index, "accessor")?;
        if accessor.type_ != Checked::Valid(shape) {
            return Err(corrupt(format!("accessor {index} has the wrong type")));
        }
        let (count, width) = (size(accessor.count), shape.multiplicity());
        builder::check_count(count / 3, "triangles")?;
        let component = valid(&accessor.component_type, "a component type")?.0;
        let layout = Layout { component, normalized: accessor.normalized, width, count };
        let mut values = match accessor.buffer_view {
            Some(view) => self.view(view, accessor.byte_offset.unwrap_or_default(), layout)?,
            None if accessor.sparse.is_some() => vec![0.0; count * width],
            None => return Err(corrupt(format!("accessor {index} has no data"))),
        };
        if let Some(sparse) = &accessor.sparse {
            let layout = Layout { count: size(sparse.count).min(count), ..layout };
            let changes = self.view(sparse.values.buffer_view, sparse.values.byte_offset, layout)?;
            let component = valid(&sparse.indices.component_type, "a component type")?.0;
            let layout = Layout { component, normalized: false, width: 1, ..layout };
            let places = self.view(sparse.indices.buffer_view, sparse.indices.byte_offset, layout)?;
            for (place, change) in places.iter().zip(changes.chunks(width)) {
                let element = values.chunks_mut(width).nth(*place as usize);
                element.ok_or_else(|| corrupt("a sparse index is out of range"))?.copy_from_slice(change);
            }
        }
        Ok(values)
    }

    fn view(
        &mut self,
        index: Index<json::buffer::View>,
        offset: USize64,
        layout: Layout,
    ) -> Result<Vec<f64>, Error> {
        let view = item(&self.root.buffer_views, index, "buffer view")?;
        let short = || corrupt(format!("buffer view {index} holds less than it should"));
        let bytes = self.buffer(view.buffer)?.get(size(view.byte_offset.unwrap_or_default())..);
        let bytes = bytes.and_then(|bytes| bytes.get(..size(view.byte_length))?.get(size(offset)..));
        let length = layout.width * layout.component.size();
        let stride = view.byte_stride.map_or(length, |stride| stride.0.max(length));
        let mut values = Vec::new();
        for element in bytes.ok_or_else(short)?.chunks(stride).take(layout.count) {
            let components = element.get(..length).ok_or_else(short)?.chunks(layout.component.size());
            values.extend(components.map(|bytes| layout.decode(bytes)));
        }
        if values.len() < layout.count * layout.width { Err(short()) } else { Ok(values) }
    }

    fn buffer(&mut self, index: Index<json::Buffer>) -> Result<&[u8], Error> {
        let uri = item(&self.root.buffers, index, "buffer")?.uri.as_deref();
        let slot = &mut self.buffers[index.value()];
        let bytes = match (slot.take(), uri) {
            (Some(bytes), _) => bytes,
            (None, None) => self.blob.ok_or_else(|| corrupt("its binary chunk is not whole"))?.into(),
            (None, Some(uri)) if uri.starts_with("data:") => {
                let decoded = data_url::DataUrl::process(uri).ok().and_then(|url| url.decode_to_vec().ok());
                decoded.ok_or_else(|| corrupt("a data URI is not base64"))?.0.into()
            }
            (None, Some(uri)) => {
                let name = percent_encoding::percent_decode_str(uri).decode_utf8_lossy();
                let unread = |error| Error(format!("its buffer `{name}`: {error}"));
                (self.siblings)(&name).map_err(unread)?.into()
            }
        };
        Ok(slot.insert(bytes))
    }
}

/// How the elements of an accessor are stored.
#[derive(Clone, Copy)]
struct Layout {
    component: ComponentType,
    /// Whether integers stand for fractions of their range.
    normalized: bool,
    /// Components in an element.
    width: usize,
    count: usize,
}

impl Layout {
    fn decode(self, bytes: &[u8]) -> f64 {
        let word = bytes.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let (value, full): (f64, f64) = match self.component {
            ComponentType::F32 => return f32::from_bits(word).into(),
            ComponentType::I8 => ((word as i8).into(), i8::MAX.into()),
            ComponentType::I16 => ((word as i16).into(), i16::MAX.into()),
            ComponentType::U8 => (word.into(), u8::MAX.into()),
            ComponentType::U16 => (word.into(), u16::MAX.into()),
            ComponentType::U32 => (word.into(), u32::MAX.into()),
        };
        if self.normalized { (value / full).max(-1.0) } else { value }
    }
}
