//! Reading the robot and the things around it into scenes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_scene::mesh::Format;
use rollcage_scene::model::{Pose, Rotation, Shape, Vector};
use rollcage_scene::scene::{Appearance, Body, Entity, Form, Geom, Mass, Material};
use rollcage_scene::{Error, Import, Placement, Scene};

use super::Shelf;
use super::config::{Base, Collision, Numbers, ObjectConfig, Primitive, RobotConfig, Up, pose};

/// Whether a file's name is that of a mesh.
pub fn is_mesh(path: &Path) -> bool {
    Format::of(path).is_ok()
}

/// A geom of the mesh in `file`, turned by `rpy`, with the middle of its box at the origin. It is scaled so that half
/// that box's longest side is `reach`, if that is given.
pub fn centered_mesh(
    file: &Path,
    rpy: Option<[f64; 3]>,
    reach: Option<f64>,
    shelves: &[Shelf],
) -> Result<Geom, Invalid> {
    let turn = pose(None, None, rpy)?.rotation;
    let mut geom = Geom::new(ObjectConfig::default().mesh(file, shelves)?);
    if let Form::Mesh(mesh) = &mut geom.form {
        let bounds =
            |turn: Rotation| mesh.bounds(turn).map_err(|error| Invalid::new("file", error.to_string()));
        // The box of a flat mesh has no thickness only until it is turned.
        let [low, high] = bounds(Rotation::identity())?;
        if (high - low).min() <= 0.0 {
            return Err(Invalid::new("file", format!("{} is flat", file.display())));
        }
        let [low, high] = if rpy.is_some() { bounds(turn)? } else { [low, high] };
        let scale = reach.map_or(1.0, |reach| 2.0 * reach / (high - low).max());
        Arc::make_mut(mesh).scale = Vector::repeat(scale);
        geom.pose = Pose::from_parts(((low + high) * (-0.5 * scale)).into(), turn);
    }
    Ok(geom)
}

/// An importer's fault, as one of the table `table`. It names the key that would cure it, where there is one.
pub(super) fn refusal(table: &str, key: &str, error: &Error) -> Invalid {
    let advice = error.help.as_deref().unwrap_or("");
    let cure = match advice.split_once("waive `").and_then(|(_, rest)| rest.split_once('`')) {
        Some((feature, _)) => format!("{table}.waive='[\"{feature}\"]'"),
        _ if advice.contains("density") => {
            format!("{table}.density=1000")
        }
        _ if error.to_string().contains("package://") => format!("{table}.packages='[\"FOLDER\"]'"),
        _ => String::new(),
    };
    let cure = (!cure.is_empty())
        .then(|| format!("The key goes in a scenario, or on the command line: --set {cure}"));
    let help: Vec<String> = error.help.iter().cloned().chain(cure).collect();
    let fault = Invalid::new(key, format!("{}{}", error.origin, error.message));
    if help.is_empty() { fault } else { fault.help(help.join(". ")) }
}

impl RobotConfig {
    /// The keys that it shares with any other model in the scene.
    pub(super) fn as_object(&self) -> ObjectConfig {
        let Self { base, position, orientation, rpy, density, collision, up, .. } = *self;
        let (file, waive, packages) = (Some(self.file.clone()), self.waive.clone(), self.packages.clone());
        ObjectConfig {
            file,
            base,
            position,
            orientation,
            rpy,
            density,
            collision,
            waive,
            packages,
            up,
            ..Default::default()
        }
    }
}

impl ObjectConfig {
    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.file.iter().chain(self.files.iter().flatten())
    }

    pub(super) fn is_model(&self) -> bool {
        self.file.as_deref().is_some_and(|file| !is_mesh(file))
    }

    /// Where it goes, with its names as they are.
    pub(super) fn placement(&self) -> Result<Placement, Invalid> {
        let pose = pose(self.position, self.orientation, self.rpy)?;
        Ok(Placement { prefix: String::new(), pose, parent: self.parent.clone() })
    }

    /// It alone, in a scene of its own. `table` is its key in the scenario.
    pub(super) fn load(&self, table: &str, name: &str, shelves: &[Shelf]) -> Result<Scene, Invalid> {
        if [self.shape.is_some(), self.file.is_some(), self.files.is_some()]
            .into_iter()
            .filter(|given| *given)
            .count()
            != 1
        {
            return Err(Invalid::new("", "give exactly one of `shape`, `file` and `files`"));
        }
        Bound::Positive.check_all("mass", self.mass.as_slice())?;
        Bound::Positive.check_all("density", self.density.as_slice())?;
        let (is_model, is_shape) = (self.is_model(), self.shape.is_some());
        let misplaced = [
            ("size", self.size.is_some() && self.shape.is_none_or(|shape| shape == Primitive::Plane)),
            ("scale", self.scale.is_some() && (is_model || is_shape)),
            ("mass", self.mass.is_some() && is_model),
            ("friction", self.friction.is_some() && is_model),
            ("condim", self.condim.is_some() && is_model),
            ("priority", self.priority.is_some() && is_model),
            ("base", self.base == Some(Base::Mocap) && is_model),
            ("collision", self.collision == Collision::None && is_model),
            ("collision", matches!(self.collision, Collision::Decomposed | Collision::Concave) && is_shape),
            ("waive", !self.waive.is_empty() && !is_model),
            ("packages", !self.packages.is_empty() && !is_model),
            ("visual", self.visual.is_some() && is_model),
            ("color", self.color.is_some() && is_model),
            ("texture", self.texture.is_some() && is_model),
            ("up", self.up.is_some() && is_shape),
        ];
        if let Some((key, _)) = misplaced.iter().find(|(_, misplaced)| *misplaced) {
            let what = if is_model {
                "a model's file"
            } else if is_shape {
                "this shape"
            } else {
                "a mesh"
            };
            return Err(Invalid::new(key, format!("would do nothing for {what}")));
        }
        match &self.file {
            Some(file) if is_model => self.model(table, file, shelves),
            _ => self.body(name, shelves),
        }
    }

    pub(super) fn import(&self, file: &Path, shelves: &[Shelf]) -> Import {
        let shelf = Shelf::with(file, shelves);
        Import {
            source: shelf.source,
            waive: self.waive.clone(),
            density: self.density,
            base: self.base.map(|base| {
                if base == Base::Free { rollcage_scene::Base::Free } else { rollcage_scene::Base::Fixed }
            }),
            packages: [self.packages.clone(), shelf.folders].concat(),
            up: self.up.map(|up| if up == Up::Y { rollcage_scene::Up::Y } else { rollcage_scene::Up::Z }),
            decompose: self.collision == Collision::Decomposed,
            concave: self.collision == Collision::Concave,
        }
    }

    fn model(&self, table: &str, file: &Path, shelves: &[Shelf]) -> Result<Scene, Invalid> {
        let import = self.import(file, shelves);
        if let Some(folder) = self.packages.iter().find(|folder| import.source.is_disk() && !folder.is_dir())
        {
            return Err(Invalid::new("packages", format!("there is no folder {}", folder.display())));
        }
        let scene = Scene::load(file, &import).map_err(|error| refusal(table, "file", &error))?;
        if !Shelf::with(file, shelves).is_of_copies() && (self.density.is_some() || !self.packages.is_empty())
        {
            let text = import
                .source
                .read(file)
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
                .unwrap_or_default();
            if text.contains("<mujoco") && !text.contains("<robot") {
                return Err(Invalid::new(
                    if self.density.is_some() { "density" } else { "packages" },
                    "would do nothing for MJCF",
                ));
            }
        }
        Ok(scene)
    }

    /// A body that is a primitive, or one of some meshes.
    fn body(&self, name: &str, shelves: &[Shelf]) -> Result<Scene, Invalid> {
        let is_ground = self.shape == Some(Primitive::Plane) || self.collision == Collision::Concave;
        let is_held = is_ground || self.parent.is_some() || self.is_only_seen()?;
        let base = self.base.unwrap_or(if is_held { Base::Fixed } else { Base::Free });
        if is_ground && (base != Base::Fixed || self.parent.is_some()) {
            let key = if self.parent.is_some() { "parent" } else { "base" };
            return Err(Invalid::new(key, "a plane or a concave mesh must be fixed to the world")
                .help("a mesh that moves can have `collision = \"decomposed\"`"));
        }
        if self.parent.is_some() && base != Base::Fixed {
            return Err(Invalid::new("base", "what a `parent` carries is fixed to it"));
        }
        let mass = match (self.mass, self.density) {
            (Some(_), Some(_)) => return Err(Invalid::new("mass", "give this or `density`, not both")),
            (Some(_), None) | (None, Some(_)) if base != Base::Free && self.parent.is_none() => {
                let key = if self.mass.is_some() { "mass" } else { "density" };
                return Err(Invalid::new(key, "would do nothing, since no force moves the body"));
            }
            (mass, density) => mass.map_or(Mass::Density(density.unwrap_or(1000.0)), Mass::Total),
        };

        let forms = match self.shape {
            Some(shape) => vec![self.primitive(shape)?],
            None => self.paths().map(|file| self.mesh(file, shelves)).collect::<Result<_, _>>()?,
        };
        if forms.is_empty() {
            return Err(Invalid::new("files", "names no mesh"));
        }
        let geoms = forms.into_iter().map(|form| self.geom(form, mass)).collect::<Result<_, _>>()?;
        let mut scene = Scene::new(name);
        let body = scene.add_object(name, Pose::identity(), base == Base::Free, geoms);
        scene
            .entities
            .get_mut::<Body>(body)
            .into_iter()
            .for_each(|mut body| body.mocap = base == Base::Mocap);
        let (look, geoms) = (self.look(shelves)?, scene.all::<Geom>().map(|(geom, _)| geom));
        for geom in geoms.collect::<Vec<Entity>>() {
            scene.entities.entity_mut(geom).insert(look.clone());
        }
        Ok(scene)
    }

    /// Refuses the keys that would do nothing if it is.
    fn is_only_seen(&self) -> Result<bool, Invalid> {
        let physical = [
            ("base", self.base == Some(Base::Free)),
            ("mass", self.mass.is_some()),
            ("density", self.density.is_some()),
            ("friction", self.friction.is_some()),
            ("condim", self.condim.is_some()),
            ("priority", self.priority.is_some()),
            ("collision", !matches!(self.collision, Collision::Convex | Collision::None)),
        ];
        match (self.visual, physical.iter().find(|(_, is_given)| *is_given)) {
            (Some(true), Some((key, _))) => {
                Err(Invalid::new(key, "would do nothing for what is only seen")
                    .help("take out this or `visual`"))
            }
            (visual, _) => Ok(visual == Some(true)),
        }
    }

    fn look(&self, shelves: &[Shelf]) -> Result<Appearance, Invalid> {
        let color = match self.color.as_ref().map(Numbers::all) {
            None => None,
            Some(&[red, green, blue]) => Some([red, green, blue, 1.0]),
            Some(&[red, green, blue, opacity]) => Some([red, green, blue, opacity]),
            Some(_) => {
                return Err(Invalid::new("color", "must be red, green and blue, and perhaps an opacity"));
            }
        };
        Bound::Between(0.0, 1.0).check_all("color", color.as_slice().as_flattened())?;
        let repeat = match self.texture_repeat.as_ref().map(Numbers::all) {
            None => [1.0; 2],
            Some(_) if self.texture.is_none() => {
                return Err(Invalid::new("texture_repeat", "would do nothing without `texture`"));
            }
            Some(&[both]) => [both; 2],
            Some(&[across, down]) => [across, down],
            Some(_) => return Err(Invalid::new("texture_repeat", "must be one number or two")),
        };
        Bound::Positive.check_all("texture_repeat", &repeat)?;
        let textured = |path: &PathBuf| {
            let source = Shelf::with(path, shelves).source;
            if !source.has(path) {
                return Err(Invalid::new("texture", format!("there is no file {}", path.display())));
            }
            let mut material = Material::textured(path, &source);
            // A material counts the copies in 2 m of a plane.
            material.repeat =
                repeat.map(|copies| copies * if self.shape == Some(Primitive::Plane) { 2.0 } else { 1.0 });
            Ok(Arc::new(material))
        };
        let material = self.texture.as_ref().map(textured).transpose()?;
        Ok(Appearance { covers: color.is_some() || material.is_some(), color, material, group: 0 })
    }

    fn primitive(&self, primitive: Primitive) -> Result<Form, Invalid> {
        let (shape, count, wanted) = match primitive {
            Primitive::Plane => return Ok(Form::Primitive(Shape::Plane, Vector::z())),
            Primitive::Sphere => (Shape::Sphere, 1, "a radius"),
            Primitive::Capsule => (Shape::Capsule, 2, "a radius and a half length"),
            Primitive::Cylinder => (Shape::Cylinder, 2, "a radius and a half height"),
            Primitive::Ellipsoid => (Shape::Ellipsoid, 3, "three radii"),
            Primitive::Box => (Shape::Box, 3, "three half widths"),
        };
        let size = self.size.as_ref().map_or(&[][..], Numbers::all);
        if size.len() != count {
            return Err(Invalid::new("size", format!("must be {wanted}, in m")));
        }
        Bound::Positive.check_all("size", size)?;
        Ok(Form::Primitive(shape, Vector::from_fn(|axis, _| size.get(axis).copied().unwrap_or(0.0))))
    }

    fn mesh(&self, file: &Path, shelves: &[Shelf]) -> Result<Form, Invalid> {
        let (import, key) = (self.import(file, shelves), if self.files.is_some() { "files" } else { "file" });
        if !is_mesh(file) {
            return Err(Invalid::new(
                key,
                format!("{} is not an STL, OBJ, DAE or glTF mesh", file.display()),
            ));
        }
        if !import.source.has(file) {
            return Err(Invalid::new(key, format!("there is no file {}", file.display())));
        }
        let scale = match *self.scale.as_ref().map_or(&[1.0][..], Numbers::all) {
            [all] => Vector::repeat(all),
            [x, y, z] => Vector::new(x, y, z),
            _ => return Err(Invalid::new("scale", "must be one number or three")),
        };
        Bound::Positive.check_all("scale", scale.abs().as_slice())?;
        let mut form = Form::mesh_file(file, &import);
        if let Form::Mesh(mesh) = &mut form {
            Arc::make_mut(mesh).scale = scale;
        }
        Ok(form)
    }

    fn geom(&self, form: Form, mass: Mass) -> Result<Geom, Invalid> {
        if self.visual == Some(true) {
            return Ok(Geom::visual(form));
        }
        let mut geom = Geom { mass, priority: self.priority.unwrap_or(0), ..Geom::new(form) };
        if self.collision == Collision::None {
            (geom.contype, geom.conaffinity) = (0, 0);
        }
        geom.surface.condim = self.condim.unwrap_or(geom.surface.condim);
        if ![1, 3, 4, 6].contains(&geom.surface.condim) {
            return Err(Invalid::new("condim", "must be 1, 3, 4 or 6"));
        }
        if let Some(friction) = self.friction.as_ref().map(Numbers::all) {
            if !(1..=3).contains(&friction.len()) {
                return Err(Invalid::new("friction", "must be from one to three numbers"));
            }
            Bound::NonNegative.check_all("friction", friction)?;
            for (value, directions) in friction.iter().zip([0..2, 2..3, 3..5]) {
                geom.surface.friction[directions].fill(*value);
            }
        }
        Ok(geom)
    }
}
