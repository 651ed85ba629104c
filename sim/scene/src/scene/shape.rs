//! The components of geoms and sites, and the meshes that they share.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bevy_ecs::component::Component;

use crate::files::Files;
use crate::mesh::{self, Corner};
use crate::model::{HeightField, Mesh, Pose, Rotation, Shape, Surface, Vector};
use crate::{Error, Import, Origin, Up};

/// A shape that is fixed to a body.
#[derive(Clone, Debug, Component)]
pub struct Geom {
    /// Its shape and size.
    pub form: Form,
    /// In the body's frame.
    pub pose: Pose,
    /// Two geoms collide if one's `contype` shares a bit with the other's `conaffinity`.
    pub contype: u32,
    /// See `contype`.
    pub conaffinity: u32,
    /// Of two geoms, the one with the higher priority gives the contact its parameters.
    pub priority: i32,
    /// What its contacts are like.
    pub surface: Surface,
    /// What it gives a body that states no inertia.
    pub mass: Mass,
    /// Whether a primitive's mass is all on its surface. A density is then in kg/m².
    pub shell: bool,
    /// The one alternative of its body in which it exists. They are numbered from zero, without gaps.
    pub alternative: Option<usize>,
}

impl Geom {
    /// One that collides and is as dense as water, as in MJCF.
    pub fn new(form: Form) -> Self {
        Self {
            form,
            pose: Pose::identity(),
            contype: 1,
            conaffinity: 1,
            priority: 0,

            surface: Surface::default(),
            mass: Mass::Density(1000.0),
            shell: false,
            alternative: None,
        }
    }

    /// One that is only seen. If it is a mesh whose file is missing, it is dropped with a warning.
    pub fn visual(form: Form) -> Self {
        Self { contype: 0, conaffinity: 0, mass: Mass::Total(0.0), ..Self::new(form) }
    }
}

/// How heavy a geom is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mass {
    /// In kg/m³.
    Density(f64),
    /// In kg.
    Total(f64),
}

/// The shape and size of a geom.
#[derive(Clone, Debug)]
pub enum Form {
    /// A plane, sphere, capsule, ellipsoid, cylinder or box, and its size in m.
    Primitive(Shape, Vector),
    /// A mesh.
    Mesh(Arc<MeshAsset>),
    /// A primitive that takes its size and place from a mesh.
    Fitted {
        /// A sphere, capsule, ellipsoid, cylinder or box.
        shape: Shape,
        /// The mesh.
        mesh: Arc<MeshAsset>,
        /// A factor on the size.
        scale: f64,
        /// Whether it fits the mesh's bounding box, and not the box of equal inertia.
        bounding: bool,
    },
    /// Ground on a grid.
    HeightField(Arc<HeightField>),
}

impl Form {
    /// The mesh that it needs.
    pub fn mesh(&self) -> Option<&Arc<MeshAsset>> {
        match self {
            Self::Mesh(mesh) | Self::Fitted { mesh, .. } => Some(mesh),
            Self::Primitive(..) | Self::HeightField(_) => None,
        }
    }
}

/// A mesh, as its model describes it. Geoms that share the allocation share the compiled mesh.
#[derive(Clone, Debug)]
pub struct MeshAsset {
    /// Its name.
    pub name: String,
    /// Its triangles.
    pub data: MeshData,
    /// The frame, in the data, that becomes the origin. It applies before the scale.
    pub reference: Pose,
    /// Along each axis. A negative one mirrors.
    pub scale: Vector,
    /// How its inertia is found.
    pub inertia: MeshInertia,
    /// The most corners that its hull may have.
    pub most_hull_vertices: Option<usize>,
    /// How it collides.
    pub collider: Collider,
    /// Where it is named.
    pub origin: Origin,
    /// Whether it is a file by itself and no part of a model, so that its cameras and lamps count.
    pub(crate) stands_alone: bool,
    pub(crate) finish: Finish,
}

/// What a model says of how a mesh looks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Finish {
    /// Those of each triangle of an inline mesh, or none at all.
    pub(crate) corners: Vec<[Corner; 3]>,
    /// Whether the normals that are made for it have no creases.
    pub(crate) smooth: bool,
    /// That of the geoms that name none.
    pub(crate) material: Option<String>,
}

impl MeshAsset {
    /// Unscaled, and otherwise as in MJCF.
    pub fn new(name: &str, data: MeshData, origin: Origin) -> Self {
        Self {
            name: name.to_owned(),
            data,
            reference: Pose::identity(),
            scale: Vector::repeat(1.0),
            inertia: MeshInertia::Legacy,
            most_hull_vertices: None,
            collider: Collider::default(),
            origin,
            stands_alone: false,
            finish: Finish::default(),
        }
    }

    /// What messages call it: its file, or else its name.
    pub(crate) fn label(&self) -> String {
        match &self.data {
            MeshData::File(file) => file.path.display().to_string(),
            MeshData::Inline(_) => format!("`{}`", self.name),
        }
    }

    /// A fault in its data, where it is named.
    pub(crate) fn fault(&self, cause: impl Display) -> Error {
        self.origin.error(format!("the mesh {}: {cause}", self.label()))
    }

    /// The least and the greatest corner of its box after this `turn`, without its reference frame and its scale.
    pub fn bounds(&self, turn: Rotation) -> Result<[Vector; 2], Error> {
        let widen = |[low, high]: [Vector; 2], vertex: Vector| [low.inf(&vertex), high.sup(&vertex)];
        let turned = self.load()?.vertices.into_iter().map(|vertex| turn * vertex);
        Ok(turned.fold([f64::MAX, f64::MIN].map(Vector::repeat), widen))
    }

    /// Its triangles as they are written, before its reference frame and its scale apply.
    pub(crate) fn load(&self) -> Result<Mesh, Error> {
        match &self.data {
            MeshData::File(file) => {
                mesh::load_from(&file.files, &file.path, file.up).map_err(|cause| self.fault(cause))
            }
            MeshData::Inline(mesh) if mesh.lacks_a_vertex() => {
                Err(self.fault("a triangle names a vertex that is not there"))
            }
            MeshData::Inline(mesh) => Ok(mesh.clone()),
        }
    }
}

/// Where a mesh's triangles are.
#[derive(Clone, Debug)]
pub enum MeshData {
    /// In a file, which is read only if the physics needs it.
    File(MeshFile),
    /// Here. Without triangles, it is the hull of its vertices.
    Inline(Mesh),
}

impl MeshData {
    pub(crate) fn file(path: &Path, files: &Arc<Files>, import: &Import) -> Self {
        Self::File(MeshFile { path: path.to_owned(), up: import.up, files: files.clone() })
    }
}

/// A mesh file, which may be missing.
#[derive(Clone, Debug)]
pub struct MeshFile {
    /// Its path.
    pub path: PathBuf,
    /// Which axis is up, if not the one that its format says.
    pub up: Option<Up>,
    pub(crate) files: Arc<Files>,
}

impl MeshFile {
    /// Whether it is there.
    pub fn exists(&self) -> bool {
        self.files.source.has(&self.path)
    }
}

/// Where a mesh's mass lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeshInertia {
    /// In its hull.
    Convex,
    /// Within its triangles, which must close and face outward.
    Exact,
    /// Between each triangle and the centre, which counts hollows too. MJCF's default.
    Legacy,
    /// On its triangles.
    Shell,
}

/// How a mesh collides. By default, as its hull.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Collider {
    /// As several convex parts, each a geom of its own.
    pub decompose: bool,
    /// As its triangles, where its body cannot move.
    pub concave: bool,
}

/// A frame on a body, with a volume for touch sensors.
#[derive(Clone, Debug, Component)]
pub struct Site {
    /// A sphere, capsule, ellipsoid, cylinder or box.
    pub shape: Shape,
    /// In m.
    pub size: Vector,
    /// In the body's frame.
    pub pose: Pose,
}

impl Site {
    /// A small sphere.
    pub fn at(pose: Pose) -> Self {
        Self { shape: Shape::Sphere, size: Vector::repeat(0.005), pose }
    }
}
