//! glTF 2: the triangles that its scene places, and their looks if those are wanted.
//!
//! Morphs are not applied, and skins only for drawing.

mod data;
mod looks;
mod stage;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;

use ::gltf::json::accessor::Type;
use ::gltf::json::mesh::{Mode, Primitive, Semantic};
use ::gltf::json::validation::Checked;
use ::gltf::json::{self, Index, Root};
use nalgebra::{Matrix4, Quaternion};

use self::data::{item, valid};
use super::builder::{self, Builder, Run};
use super::{Error, Folder, Siblings};
use crate::model::{Rotation, Vector};
use crate::scene::Picture;

/// The starts of the names of extensions that a file may require, since they leave its shape alone or
/// are honoured.
const HARMLESS: [&str; 5] =
    ["KHR_materials", "KHR_texture", "EXT_texture", "KHR_lights", "KHR_mesh_quantization"];

pub(super) fn read(bytes: &[u8], siblings: Siblings, builder: &mut Builder) -> Result<(), Error> {
    let (root, blob) = document(bytes)?;
    let mut required = root.extensions_required.iter();
    let unknown = required.find(|name| !HARMLESS.iter().any(|start| name.starts_with(start)));
    if let Some(name) =
        unknown.or(root.extensions_used.iter().find(|name| *name == "EXT_mesh_gpu_instancing"))
    {
        return Err(Error(format!("the extension {name} is not supported; export it without that")));
    }
    let (buffers, paints, pictures) = (vec![None; root.buffers.len()], HashMap::new(), HashMap::new());
    let mut reader = Reader { root: &root, blob, siblings, buffers, builder, paints, pictures };
    reader.check_extensions()?;
    if root.scenes.is_empty() {
        let mut primitives = root.meshes.iter().flat_map(|mesh| &mesh.primitives);
        return primitives.try_for_each(|primitive| reader.primitive(primitive, &Matrix4::identity(), &[]));
    }
    let scene = item(&root.scenes, root.scene.unwrap_or(Index::new(0)), "scene")?;
    scene.nodes.iter().try_for_each(|node| reader.node(*node, Matrix4::identity(), 0))
}

/// The buffers and images that a file names.
pub(super) fn references(bytes: &[u8], folder: &Folder) -> Vec<PathBuf> {
    let Ok((root, _)) = document(bytes) else { return Vec::new() };
    let uris =
        root.buffers.iter().map(|buffer| &buffer.uri).chain(root.images.iter().map(|image| &image.uri));
    uris.flatten().filter(|uri| !uri.starts_with("data:")).map(|uri| folder.locate(uri)).collect()
}

/// With the binary chunk, if it has one.
fn document(bytes: &[u8]) -> Result<(Root, Option<&[u8]>), Error> {
    let (text, blob) = if bytes.starts_with(b"glTF") { chunks(bytes)? } else { (bytes, None) };
    let root = Root::from_str(builder::text(text).trim_end_matches('\0'))
        .map_err(|error| Error(format!("it is cut off, corrupt or not glTF 2: {error}; export it again")))?;
    Ok((root, blob))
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

/// A node's frame in its parent's.
fn local(node: &json::Node) -> Matrix4<f64> {
    node.matrix.map(|matrix| Matrix4::from_column_slice(&matrix).cast()).unwrap_or_else(|| {
        let vector = |values: [f32; 3]| Vector::from(values.map(f64::from));
        let rotation = Quaternion::from(node.rotation.unwrap_or_default().0.map(f64::from));
        Matrix4::new_translation(&vector(node.translation.unwrap_or_default()))
            * Rotation::new_normalize(rotation).to_homogeneous()
            * Matrix4::new_nonuniform_scaling(&vector(node.scale.unwrap_or([1.0; 3])))
    })
}

struct Reader<'a, 'b> {
    root: &'a Root,
    blob: Option<&'a [u8]>,
    siblings: Siblings<'a>,
    /// Those that have been needed so far.
    buffers: Vec<Option<Cow<'a, [u8]>>>,
    builder: &'a mut Builder<'b>,
    /// The builder's material for each of the file's, and for the default.
    paints: HashMap<Option<usize>, u32>,
    /// By the number of the image.
    pictures: HashMap<usize, Picture>,
}

impl Reader<'_, '_> {
    fn node(&mut self, index: Index<json::Node>, parent: Matrix4<f64>, depth: usize) -> Result<(), Error> {
        self.builder.enter(depth)?;
        let node = item(&self.root.nodes, index, "node")?;
        let (frame, wants_looks) = (parent * local(node), self.builder.wants_looks());
        if wants_looks {
            self.fittings(node, &frame)?;
        }
        if let Some(mesh) = node.mesh {
            // The format says that a skinned mesh does not follow its node.
            let frame = if node.skin.is_some() { Matrix4::identity() } else { frame };
            let joints = node.skin.filter(|_| wants_looks).map(|skin| self.joints(skin)).transpose()?;
            let mesh = item(&self.root.meshes, mesh, "mesh")?;
            if node
                .weights
                .as_ref()
                .or(mesh.weights.as_ref())
                .is_some_and(|all| all.iter().any(|it| *it != 0.0))
            {
                self.builder.warn("its morphs are not applied".to_owned());
            }
            for primitive in &mesh.primitives {
                self.primitive(primitive, &frame, joints.as_deref().unwrap_or_default())?;
            }
        }
        node.children.iter().flatten().try_for_each(|child| self.node(*child, frame, depth + 1))
    }

    fn primitive(
        &mut self,
        primitive: &Primitive,
        frame: &Matrix4<f64>,
        joints: &[Matrix4<f64>],
    ) -> Result<(), Error> {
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
        let mut positions: Vec<Vector> =
            values.as_chunks::<3>().0.iter().copied().map(Vector::from).collect();
        let looks = self.builder.wants_looks().then(|| self.looks(primitive, positions.len()));
        let mut looks = looks.transpose()?.unwrap_or_default();
        if !joints.is_empty() {
            self.pose(primitive, joints, &mut positions, &mut looks)?;
        }
        let indices = primitive.indices.map(|indices| self.accessor(indices, Type::Scalar)).transpose()?;
        let corner = |place: usize| {
            let index = indices.as_ref().map_or(place, |indices| indices[place] as usize);
            let missing =
                || corrupt(format!("a face names vertex {index}, but there are {}", positions.len()));
            (index < positions.len()).then_some(index).ok_or_else(missing)
        };
        for [a, b, c] in run.triangles(indices.as_ref().map_or(positions.len(), Vec::len)) {
            let corners = [corner(a)?, corner(b)?, corner(c)?];
            let looks = (!looks.is_empty()).then(|| corners.map(|corner| looks[corner]));
            self.builder.placed(
                frame,
                &corners.map(|corner| positions[corner]),
                looks.as_slice().as_flattened(),
            )?;
        }
        Ok(())
    }
}
