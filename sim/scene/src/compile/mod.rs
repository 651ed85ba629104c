//! From a scene to the flat model.

mod actuators;
mod checks;
mod constraints;
mod geoms;
mod mass;
mod meshes;
mod mobility;
pub(crate) mod solid;
mod tree;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use self::meshes::Meshes;
use crate::model::HeightField;
use crate::scene::{Entity, Kind, Reference};
use crate::{Error, Model, Scene};

/// A model as it is being put together.
struct Compiler<'a> {
    scene: &'a Scene,
    model: Model,
    meshes: Meshes,
    /// Where each named thing is in its list. A geom in several convex parts has several places.
    places: HashMap<(Kind, &'a str), Range<usize>>,
    /// The entity of each of the model's bodies, joints and actuators.
    bodies: Vec<Entity>,
    joints: Vec<Entity>,
    actuators: Vec<Entity>,
    /// The source of each of the model's height fields.
    height_fields: Vec<Arc<HeightField>>,
}

impl Scene {
    /// Resolves names, finds inertias and hulls, and checks that the whole can be simulated.
    pub fn compile(&self) -> Result<Model, Error> {
        self.options.check().map_err(|message| crate::Origin::default().error(message))?;
        let warnings = self.warnings.iter().collect::<indexmap::IndexSet<_>>().into_iter().cloned().collect();
        let (name, options) = (self.name.clone(), self.options.clone());
        let mut model = Model { name, options, warnings, ..Model::default() };
        let meshes = Meshes::prepare(self, &mut model.warnings)?;
        let (places, joints, actuators, height_fields) = Default::default();
        let mut compiler = Compiler {
            scene: self,
            model,
            meshes,
            places,
            bodies: self.bodies(),
            joints,
            actuators,
            height_fields,
        };
        compiler.tree()?;
        compiler.pairs()?;
        compiler.tendons()?;
        compiler.equalities()?;
        compiler.actuators()?;
        compiler.tune()?;
        compiler.sensors()?;
        compiler.keyframes();
        Ok(compiler.model)
    }
}

impl Compiler<'_> {
    /// Records where an entity is in the model, and gives its name.
    fn place(&mut self, kind: Kind, entity: Entity, places: Range<usize>) -> Result<String, Error> {
        let name = self.scene.name_of(entity);
        if !name.is_empty() && self.places.insert((kind, name), places).is_some() {
            let error = self.scene.origin(entity).error(format!("another {} is named `{name}`", kind.noun()));
            return Err(error.help("rename one, or give each file of the scene a prefix"));
        }
        Ok(name.to_owned())
    }

    /// The places of what an entity names.
    fn find_all(&self, kind: Kind, name: &str, by: Entity) -> Result<Range<usize>, Error> {
        let kind = if matches!(kind, Kind::Inertial | Kind::Subtree) { Kind::Body } else { kind };
        self.places.get(&(kind, name)).cloned().ok_or_else(|| {
            let mut known: Vec<&str> =
                self.places.keys().filter(|key| key.0 == kind).map(|key| key.1).collect();
            known.sort_unstable();
            self.scene.origin(by).unknown(kind.noun(), name, known)
        })
    }

    fn find(&self, Reference(kind, name): &Reference, by: Entity) -> Result<usize, Error> {
        Ok(self.find_all(*kind, name, by)?.start)
    }

    /// A hinge or a slide.
    fn find_scalar_joint(&self, name: &str, by: Entity) -> Result<usize, Error> {
        let joint = self.find_all(Kind::Joint, name, by)?.start;
        self.require(by, self.model.joints[joint].kind.dofs() == 1, || {
            format!("`{name}` must be a hinge or a slide")
        })?;
        Ok(joint)
    }

    fn require<M: std::fmt::Display>(
        &self,
        entity: Entity,
        holds: bool,
        message: impl FnOnce() -> M,
    ) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.scene.origin(entity).error(message())) }
    }
}
