//! The assets by their names, and meshes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::defaults::{Layers, MAIN};
use super::frames::quaternion;
use super::{Reader, entries, written_path};
use crate::import::stem;
use crate::mesh::Corner;
use crate::model::{HeightField, Mesh, Pose, Vector};
use crate::scene::{Finish, Material, MeshAsset, MeshData, MeshInertia};
use crate::xml::Element;
use crate::{Error, Origin};

pub(super) const MESH_INERTIAS: [(&str, MeshInertia); 4] = [
    ("legacy", MeshInertia::Legacy),
    ("exact", MeshInertia::Exact),
    ("convex", MeshInertia::Convex),
    ("shell", MeshInertia::Shell),
];

#[derive(Default)]
pub(super) struct Assets {
    pub(super) meshes: Shelf<MeshAsset>,
    pub(super) height_fields: Shelf<HeightField>,
    pub(super) materials: HashMap<String, Arc<Material>>,
}

/// Assets of one kind, by name.
pub(super) struct Shelf<T>(IndexMap<String, Arc<T>>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<T> Shelf<T> {
    fn put(&mut self, element: &Element, asset: T) -> Result<(), Error> {
        match self.0.insert(name(element), Arc::new(asset)) {
            None => Ok(()),
            Some(_) => {
                Err(element.origin.error(format!("another is named `{}`", name(element))).help("rename one"))
            }
        }
    }

    pub(super) fn find(&self, noun: &str, name: &str, origin: &Origin) -> Result<Arc<T>, Error> {
        self.0.get(name).cloned().ok_or_else(|| origin.unknown(noun, name, self.0.keys().map(String::as_str)))
    }
}

/// An asset's name, or else that of its file.
pub(super) fn name(element: &Element) -> String {
    let named = Layers::of(element).text("name");
    named.map_or_else(|| stem(&written_path(element.get("file").unwrap_or(""))), str::to_owned)
}

impl Reader<'_> {
    pub(super) fn assets(&mut self, root: &Element) -> Result<(), Error> {
        for element in entries(root, "asset") {
            match element.tag.as_str() {
                "mesh" => {
                    let mesh = self.mesh(element)?;
                    self.assets.meshes.put(element, mesh)?;
                }
                "hfield" => self.assets.height_fields.put(element, self.height_field(element)?)?,
                _ => {}
            }
        }
        self.materials(root)
    }

    /// Where an asset's file is: under the main file's folder, or failing that under its own file's.
    pub(super) fn locate(&self, element: &Element, file: &str, folder: &Path) -> PathBuf {
        let mut file = written_path(file);
        if self.compiler.strip_paths {
            file = file.file_name().unwrap_or_default().into();
        }
        let usual = self.folder.join(folder).join(&file);
        let beside = element.origin.file.as_deref().and_then(Path::parent).map(|own| own.join(&file));
        let included = element.origin.file.as_deref().and_then(Path::parent) != Some(self.folder);
        let source = &self.files.source;
        beside.filter(|beside| included && !source.has(&usual) && source.has(beside)).unwrap_or(usual)
    }

    fn mesh(&mut self, element: &Element) -> Result<MeshAsset, Error> {
        let (layers, origin) = (self.classes.apply(element, &["mesh"], MAIN)?, &element.origin);
        let data = match (layers.text("file"), layers.source("vertex")) {
            (Some(file), None) => MeshData::file(
                &self.locate(element, file, &self.compiler.mesh_folder),
                self.files,
                self.import,
            ),
            (None, Some(_)) => MeshData::Inline(inline_mesh(element)?),
            _ => return Err(origin.error("it needs either `file` or `vertex`")),
        };
        let most_hull_vertices = match layers.integer("maxhullvert", -1)? {
            -1 => None,
            most @ 4.. => Some(most as usize),
            _ => return Err(layers.fault("maxhullvert", "`maxhullvert` must be at least 4, or else -1")),
        };
        let turn = quaternion(&layers, "refquat")?.unwrap_or_default();
        let finish = self.scene.backdrop.defer(finish(element, &layers, &data)).unwrap_or_default();
        Ok(MeshAsset {
            finish: Finish { material: layers.text("material").map(str::to_owned), ..finish },
            reference: Pose::from_parts(layers.vector("refpos", Vector::zeros())?.into(), turn),
            scale: layers.vector("scale", Vector::repeat(1.0))?,
            inertia: layers.keyword("inertia", MeshInertia::Legacy, &MESH_INERTIAS)?,
            most_hull_vertices,
            collider: self.import.collider(),
            ..MeshAsset::new(&name(element), data, origin.clone())
        })
    }
}

/// The vertices are rounded to single precision, as in a file.
fn inline_mesh(element: &Element) -> Result<Mesh, Error> {
    let (vertices, faces) =
        (element.list("vertex")?.unwrap_or_default(), element.list("face")?.unwrap_or_default());
    let ((vertices, []), (faces, [])) = (vertices.as_chunks::<3>(), faces.as_chunks::<3>()) else {
        return Err(element.origin.error("the numbers of `vertex` and of `face` must come in threes"));
    };
    let count = vertices.len();
    if let Some(index) =
        faces.iter().flatten().find(|index| index.fract() != 0.0 || !(0.0..count as f64).contains(index))
    {
        return Err(element
            .origin
            .error(format!("`face` holds {index}, but there are {count} vertices, from 0")));
    }
    Ok(Mesh {
        vertices: vertices.iter().map(|vertex| vertex.map(|at| f64::from(at as f32)).into()).collect(),
        triangles: faces.iter().map(|face| face.map(|index| index as u32)).collect(),
        ..Mesh::default()
    })
}

/// The normals and the places in a texture that a `<mesh>` lists.
fn finish(element: &Element, layers: &Layers, data: &MeshData) -> Result<Finish, Error> {
    let plain = Finish { smooth: layers.flag("smoothnormal", false)?, ..Finish::default() };
    let MeshData::Inline(mesh) = data else { return Ok(plain) };
    let list = |name| Ok::<_, Error>(element.list(name)?.unwrap_or_default());
    let (normals, uvs, places) = (list("normal")?, list("texcoord")?, list("facetexcoord")?);
    let short = |name| element.origin.error(format!("`{name}` has too few numbers for the faces"));
    let mut corners = vec![[Corner::default(); 3]; mesh.triangles.len()];
    for (number, (corner, vertex)) in
        corners.iter_mut().flatten().zip(mesh.triangles.iter().flatten()).enumerate()
    {
        if !normals.is_empty() {
            let normal = normals.as_chunks::<3>().0.get(*vertex as usize).ok_or_else(|| short("normal"))?;
            corner.normal = Some(normal.map(|part| part as f32));
        }
        if !uvs.is_empty() {
            let place = if places.is_empty() { Some((*vertex).into()) } else { places.get(number).copied() };
            let uv = uvs.as_chunks::<2>().0.get(place.ok_or_else(|| short("facetexcoord"))? as usize);
            corner.uv = Some(uv.ok_or_else(|| short("texcoord"))?.map(|part| part as f32));
        }
    }
    Ok(Finish { corners, ..plain })
}
