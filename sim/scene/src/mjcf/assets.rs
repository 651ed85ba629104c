//! Meshes and height fields.

use std::collections::HashMap;
use std::io::Cursor;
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

/// The most grid points in a height field.
const MOST_HEIGHTS: usize = 1 << 24;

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

    fn height_field(&self, element: &Element) -> Result<HeightField, Error> {
        let (layers, origin) = (Layers::of(element), &element.origin);
        let size = layers.numbers::<4>("size")?.filter(|size| size.iter().all(|length| *length > 0.0));
        let size = size.ok_or_else(|| origin.error("`size` needs four positive numbers"))?;
        let (rows, columns) = (layers.integer("nrow", 0)?, layers.integer("ncol", 0)?);
        let grid = match layers.text("file") {
            Some(_) if rows != 0 || columns != 0 || layers.source("elevation").is_some() => {
                return Err(origin.error("it has both a file and a grid of its own").help("keep one"));
            }
            Some(file) => {
                let path = self.locate(element, file, &self.compiler.mesh_folder);
                let in_file = |cause| format!("{}: {cause}", path.display());
                let bytes = self.files.bytes(&path).map_err(|error| origin.error(in_file(error.message)))?;
                if bytes.starts_with(b"\x89PNG") { png_grid(&bytes) } else { binary_grid(&bytes) }
                    .map_err(in_file)
            }
            None => written_grid(rows, columns, element.list("elevation")?.unwrap_or_default()),
        };
        let (columns, heights) = grid.map_err(|cause| origin.error(cause))?;
        let (low, high) =
            heights.iter().fold((f32::MAX, f32::MIN), |(low, high), at| (low.min(*at), high.max(*at)));
        let span = if high - low > 1e-14 { high - low } else { 1.0 };
        if !span.is_finite() || heights.iter().any(|height| !height.is_finite()) {
            return Err(origin.error("it holds a height that is not a finite number"));
        }
        let heights: Vec<f64> = heights.iter().map(|height| ((height - low) / span).into()).collect();
        Ok(HeightField { name: name(element), rows: heights.len() / columns, columns, size, heights })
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

/// The number of columns, and the heights from the least y; or else what is wrong.
type Grid = Result<(usize, Vec<f32>), String>;

fn points(rows: i64, columns: i64) -> Result<usize, String> {
    if rows >= 2 && columns >= 2 && rows.saturating_mul(columns) <= MOST_HEIGHTS as i64 {
        return Ok((rows * columns) as usize);
    }
    Err(format!("its grid is {rows} by {columns}, and must have from 2 by 2 to {MOST_HEIGHTS} points"))
}

/// Text and pictures start at the top, which is the greatest y.
fn from_top(columns: usize, heights: &[f32]) -> Grid {
    Ok((columns, heights.rchunks(columns).flatten().copied().collect()))
}

fn written_grid(rows: i32, columns: i32, elevation: Vec<f64>) -> Grid {
    let count = points(rows.into(), columns.into())?;
    match elevation.len() {
        0 => Ok((columns as usize, vec![0.0; count])),
        given if given == count => {
            from_top(columns as usize, &elevation.iter().map(|at| *at as f32).collect::<Vec<_>>())
        }
        given => Err(format!("`elevation` needs {count} numbers, and has {given}")),
    }
}

/// MuJoCo takes the top 8 bits of the grey or red channel.
fn png_grid(bytes: &[u8]) -> Grid {
    let damaged = |error: png::DecodingError| format!("the picture is damaged: {error}");
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(damaged)?;
    let (columns, rows) = reader.info().size();
    points(rows.into(), columns.into())?;
    let mut pixels = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut pixels).map_err(damaged)?;
    let first_channel = pixels.iter().step_by(frame.color_type.samples());
    from_top(columns as usize, &first_channel.map(|level| f32::from(*level)).collect::<Vec<_>>())
}

/// Rows and columns as 32-bit integers, and then 32-bit heights.
fn binary_grid(bytes: &[u8]) -> Grid {
    let neither = || "it is neither a PNG picture nor a whole height field in MuJoCo's format".to_owned();
    let ([rows, columns, heights @ ..], []) = bytes.as_chunks::<4>() else {
        return Err(neither());
    };
    let [rows, columns] = [rows, columns].map(|count| i64::from(i32::from_le_bytes(*count)));
    if rows * columns != heights.len() as i64 {
        return Err(neither());
    }
    points(rows, columns)?;
    Ok((columns as usize, heights.iter().map(|height| f32::from_le_bytes(*height)).collect()))
}
