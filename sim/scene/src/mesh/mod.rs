//! Triangle meshes: reading STL, OBJ, COLLADA and glTF files, and convex hulls.

mod builder;
mod collada;
mod decompose;
mod drawing;
mod faces;
mod gltf;
mod hull;
mod mtl;
mod obj;
mod stl;

use std::io;
use std::path::Path;

use self::builder::Builder;
pub use self::decompose::decompose;
pub(crate) use self::drawing::{Corner, Drawing, Folder, draw, references};
pub use self::hull::hull;
use crate::files::Files;
use crate::model::{Mesh, Vector};

/// The most triangles in a mesh, and the most vertices.
const MAX_TRIANGLES: usize = 5_000_000;
/// How deeply the nodes of a file may nest.
const MAX_DEPTH: usize = 128;
/// How many nodes a file may place, counting each use of a shared one.
const MAX_NODES: usize = 100_000;

/// What is wrong with a mesh. It does not name the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }

    fn on_line(self, line: usize) -> Self {
        Self(format!("line {line}: {}", self.0))
    }
}

/// A kind of mesh file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Binary or ASCII STL.
    Stl,
    /// Wavefront OBJ.
    Obj,
    /// COLLADA.
    Dae,
    /// glTF 2, as JSON or binary.
    Gltf,
}

impl Format {
    /// The format that a file's extension stands for, in any letter case.
    pub fn of(path: &Path) -> Result<Self, Error> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "stl" => Ok(Self::Stl),
            "obj" => Ok(Self::Obj),
            "dae" => Ok(Self::Dae),
            "gltf" | "glb" => Ok(Self::Gltf),
            _ => {
                Err(Error::new("its format is not supported; convert it to .stl, .obj, .dae, .gltf or .glb"))
            }
        }
    }
}

/// The axis of a file that points up, and is turned to z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Up {
    /// x is up, and −y is right.
    X,
    /// y is up, and x is right.
    Y,
    /// The coordinates are kept.
    Z,
}

impl Up {
    fn turn(self, point: Vector) -> Vector {
        match self {
            Self::X => Vector::new(-point.y, -point.z, point.x),
            Self::Y => Vector::new(point.x, -point.z, point.y),
            Self::Z => point,
        }
    }
}

/// Gives the bytes of a file that a mesh names by a relative path.
pub type Siblings<'a> = &'a dyn Fn(&str) -> io::Result<Vec<u8>>;

/// Reads all the triangles of a file as one nameless mesh, z up, with equal vertices merged.
///
/// Without `up`, glTF is y up, COLLADA is as it declares, and the others are z up. An OBJ file may have
/// vertices and no triangles.
pub fn read(bytes: &[u8], format: Format, up: Option<Up>, siblings: Siblings) -> Result<Mesh, Error> {
    let mut builder = Builder::default();
    let declared = parse(bytes, format, siblings, &mut builder)?;
    let (mut mesh, up) = (builder.finish().mesh, up.unwrap_or(declared));
    mesh.vertices.iter_mut().for_each(|vertex| *vertex = up.turn(*vertex));
    Ok(mesh)
}

/// Gives the axis that is up in the file.
fn parse(bytes: &[u8], format: Format, siblings: Siblings, builder: &mut Builder) -> Result<Up, Error> {
    if bytes.is_empty() {
        return Err(Error::new("it is empty; export it again"));
    }
    if bytes.starts_with(b"version https://git-lfs") {
        return Err(Error::new("it is a Git LFS pointer, not a mesh; run `git lfs pull`"));
    }
    let declared = match format {
        Format::Stl => stl::read(bytes, builder).map(|()| Up::Z),
        Format::Obj => obj::read(&builder::text(bytes), builder).map(|()| Up::Z),
        Format::Dae => collada::read(&builder::text(bytes), builder),
        Format::Gltf => gltf::read(bytes, siblings, builder).map(|()| Up::Y),
    }?;
    let mesh = &builder.drawing.mesh;
    if mesh.vertices.is_empty() || (mesh.triangles.is_empty() && format != Format::Obj) {
        return Err(Error::new("it has no triangles; export it again with its faces"));
    }
    Ok(declared)
}

/// [`read`]s a file on disk, in the format that its extension names.
pub fn load(path: &Path, up: Option<Up>) -> Result<Mesh, Error> {
    load_from(&Files::default(), path, up)
}

/// [`load`]s one of some files.
pub(crate) fn load_from(files: &Files, path: &Path, up: Option<Up>) -> Result<Mesh, Error> {
    let format = Format::of(path)?;
    let contents = |path: &Path| files.bytes(path).map_err(|error| error.message);
    let sibling =
        |name: &str| contents(&path.with_file_name("").join(name)).map(Into::into).map_err(io::Error::other);
    read(&contents(path).map_err(Error)?, format, up, &sibling)
}

/// Stretches a mesh along each axis. Its triangles still face outward after a mirroring.
pub fn scale(mesh: &mut Mesh, factors: Vector) {
    mesh.vertices.iter_mut().for_each(|vertex| vertex.component_mul_assign(&factors));
    if factors.product() < 0.0 {
        mesh.triangles.iter_mut().for_each(|triangle| triangle.swap(1, 2));
    }
    mesh.hull = None;
}
