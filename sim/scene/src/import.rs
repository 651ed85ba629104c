//! Reading a file into a scene.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::Files;
use crate::mesh::Format;
use crate::scene::{Body, Collider, Form, Geom, Joint, Mass, MeshAsset, MeshData, MeshInertia};
use crate::xml::Element;
use crate::{Error, Origin, Scene, Source, Up, mjcf, urdf};

/// How a file is read.
#[derive(Clone, Debug, Default)]
pub struct Import {
    /// Where paths lead.
    pub source: Source,
    /// Unsupported features to go without, under the names that their refusals give.
    pub waive: Vec<String>,
    /// Of URDF links that have no inertia, and of a lone mesh, in kg/m³.
    pub density: Option<f64>,
    /// How the root is held, if not as the file has it.
    pub base: Option<Base>,
    /// Further folders in which `package://` is looked up.
    pub packages: Vec<PathBuf>,
    /// Which axis is up in mesh files, if not the one that their format says.
    pub up: Option<Up>,
    /// Whether a mesh collides as several convex parts, and not as its hull.
    pub decompose: bool,
    /// Whether a mesh that cannot move collides as its triangles.
    pub concave: bool,
}

/// How the root of a robot is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// By nothing: it has a free joint.
    Free,
    /// By the world.
    Fixed,
}

impl Import {
    /// Whoever acts on a waiver must warn that "`FEATURE` is waived", by which scenarios know that it was needed.
    pub(crate) fn waives(&self, feature: &str) -> bool {
        self.waive.iter().any(|waived| waived == feature)
    }

    /// How meshes collide.
    pub(crate) fn collider(&self) -> Collider {
        Collider { decompose: self.decompose, concave: self.concave }
    }
}

impl Form {
    /// The mesh in a file, with its inertia taken from its hull. It is read when the scene is compiled.
    pub fn mesh_file(path: impl AsRef<Path>, import: &Import) -> Self {
        let path = path.as_ref();
        let data = MeshData::file(path, &Arc::new(Files::new(&import.source)), import);
        let asset = MeshAsset::new(&stem(path), data, Origin::default());
        let (inertia, collider) = (MeshInertia::Convex, import.collider());
        Self::Mesh(Arc::new(MeshAsset { inertia, collider, stands_alone: true, ..asset }))
    }
}

/// A file's name, without its folder and extension.
pub(crate) fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Scene {
    /// Reads MJCF, URDF or xacro, or a mesh as one object.
    pub fn load(path: impl AsRef<Path>, import: &Import) -> Result<Self, Error> {
        let path = path.as_ref();
        if let Some(density) = import.density.filter(|density| !(density.is_finite() && *density > 0.0)) {
            return Err(Origin::file(path).error(format!("the density must be positive, not {density}")));
        }
        if Format::of(path).is_ok() {
            return Ok(Self::object(path, import));
        }
        let files = Arc::new(Files::new(&import.source));
        let root = Element::parse(&files.text(path)?, path)?;
        let mut scene = match root.tag.as_str() {
            "mujoco" => mjcf::read(root, path, &files, import)?,
            "robot" => urdf::read(root, path, &files, import)?,
            "mujocoinclude" => {
                let error = root.origin.error("this is a part of a model");
                return Err(error.help("load the file that includes it"));
            }
            _ => {
                let help = "a model starts with <mujoco> or <robot>, or is an STL, OBJ, DAE or glTF mesh";
                return Err(root.origin.error("this is neither MJCF nor URDF").help(help));
            }
        };
        scene.files.push(files);
        Ok(scene)
    }

    /// A body that is one mesh. It is free unless it is concave scenery.
    fn object(path: &Path, import: &Import) -> Self {
        let (name, origin) = (stem(path), Origin::file(path));
        let mut scene = Self::new(&name);
        let body = scene.add(scene.root(), &name, (Body::default(), origin.clone()));
        if import.base.map_or(!import.concave, |base| base == Base::Free) {
            scene.add(body, &name, (Joint::free(), origin.clone()));
        }
        let mut geom = Geom::new(Form::mesh_file(path, import));
        geom.mass = import.density.map_or(geom.mass, Mass::Density);
        scene.add(body, &name, (geom, origin));
        scene
    }

    /// Refuses a feature that would change the physics, or else warns of it if it is waived.
    pub(crate) fn unsupported(
        &mut self,
        feature: &str,
        origin: &Origin,
        import: &Import,
    ) -> Result<(), Error> {
        if import.waives(feature) {
            self.warn(origin, format!("`{feature}` is waived, and has no effect"));
            return Ok(());
        }
        let help = format!("take it out, or waive `{feature}` to simulate without it");
        Err(origin.error(format!("`{feature}` is not supported")).help(help))
    }
}
