//! The editable form of a model: entities with components.
//!
//! Every entity is the child of a [`Body`], and the root is the world. It has a [`Name`] and one main
//! component, and perhaps an [`Origin`] and an [`Appearance`]. What joins several bodies, such as an
//! [`Actuator`], is a child of the root and refers to other things by name. Children keep their order.

mod attach;
mod drive;
mod look;
mod shape;
mod tree;

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

pub use bevy_ecs::entity::Entity;
use bevy_ecs::prelude::{Bundle, ChildOf, Children, Component, World};
use indexmap::{IndexMap, IndexSet};

pub use self::attach::Placement;
pub use self::drive::{Actuator, Equality, Exclude, Kind, Pair, Reference, Sensor, Tendon, Tie};
pub use self::look::{Appearance, Camera, Light, Material, Mode};
pub(crate) use self::look::{Backdrop, GREY, Ground, Mark, Pattern, Picture, Style, Texture};
pub(crate) use self::shape::Finish;
pub use self::shape::{Collider, Form, Geom, Mass, MeshAsset, MeshData, MeshFile, MeshInertia, Site};
pub use self::tree::{Body, Joint, MassRules};
use crate::Origin;
use crate::files::Files;
use crate::model::{Options, Pose, Shape, Vector};

/// What an entity is called. It may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Component)]
pub struct Name(pub String);

/// An entity's part of some keyframes, by their places in the scene's list. A joint has its position
/// and velocity, an actuator its control and activation, and a mocap body its position and quaternion.
#[derive(Clone, Debug, Default, Component)]
pub(crate) struct Keyed(pub(crate) Vec<(usize, [Vec<f64>; 2])>);

/// Robots and their surroundings, before they are [compiled](Self::compile).
#[derive(Debug)]
pub struct Scene {
    /// Its name.
    pub name: String,
    /// Time, gravity, air and the friction cone.
    pub options: Options,
    /// The entities and their components.
    pub entities: World,
    /// The URDF that xacro made of its file, if that needed it.
    pub expanded: Option<String>,
    root: Entity,
    /// The name and time of each keyframe.
    pub(crate) keys: Vec<(String, f64)>,
    pub(crate) warnings: Vec<String>,
    pub(crate) files: Vec<Arc<Files>>,
    pub(crate) backdrop: Backdrop,
}

impl Scene {
    /// A world with nothing in it.
    pub fn new(name: &str) -> Self {
        let mut entities = World::new();
        let root = entities.spawn((Name("world".to_owned()), Body::default())).id();
        let (keys, warnings, files) = Default::default();
        Self {
            name: name.to_owned(),
            options: Options::default(),
            entities,
            expanded: None,
            root,
            keys,
            warnings,
            files,
            backdrop: Backdrop::default(),
        }
    }

    /// The body that is the world.
    pub fn root(&self) -> Entity {
        self.root
    }

    /// Adds a component, or a tuple of them, as the last child of a body.
    pub fn add(&mut self, body: Entity, name: &str, components: impl Bundle) -> Entity {
        self.entities.spawn((Name(name.to_owned()), ChildOf(body), components)).id()
    }

    /// Adds a plane at z = 0.
    pub fn add_floor(&mut self, name: &str) -> Entity {
        self.add(self.root, name, Geom::new(Form::Primitive(Shape::Plane, Vector::new(0.0, 0.0, 1.0))))
    }

    /// Adds a body with one geom, and perhaps a free joint, all under one name. Given several geoms,
    /// each world has one of them, and their names end in `/0`, `/1` and so on.
    pub fn add_object(&mut self, name: &str, pose: Pose, free: bool, alternatives: Vec<Geom>) -> Entity {
        let body = self.add(self.root, name, Body { pose, ..Body::default() });
        if free {
            self.add(body, name, Joint::free());
        }
        let several = alternatives.len() > 1;
        for (index, geom) in alternatives.into_iter().enumerate() {
            let name = if several { format!("{name}/{index}") } else { name.to_owned() };
            self.add(body, &name, Geom { alternative: several.then_some(index), ..geom });
        }
        body
    }

    /// The entity that has a name and a component `C`.
    pub fn find<C: Component>(&self, name: &str) -> Option<Entity> {
        self.all::<C>().map(|(entity, _)| entity).find(|entity| self.name_of(*entity) == name)
    }

    /// Every `C`: body by body, depth first, which is their order in the compiled model.
    pub fn all<C: Component>(&self) -> impl Iterator<Item = (Entity, &C)> {
        let bodies = self.bodies().into_iter();
        let parts = move |body| self.children(body).iter().filter(|part| self.get::<Body>(**part).is_none());
        bodies
            .flat_map(move |body| std::iter::once(body).chain(parts(body).copied()))
            .filter_map(|entity| Some((entity, self.get(entity)?)))
    }

    /// A component of an entity.
    pub fn get<C: Component>(&self, entity: Entity) -> Option<&C> {
        self.entities.get(entity)
    }

    /// What an entity is called.
    pub fn name_of(&self, entity: Entity) -> &str {
        self.get::<Name>(entity).map_or("", |name| &name.0)
    }

    /// The files that it is made from, as they were opened. What a mesh file itself refers to is listed
    /// once that mesh has been compiled.
    pub fn files(&self) -> Vec<PathBuf> {
        let meshes = self.all::<Geom>().filter_map(|(_, geom)| match &geom.form.mesh()?.data {
            MeshData::File(file) => Some(file).filter(|file| file.exists()),
            MeshData::Inline(_) => None,
        });
        let mut sources: IndexMap<_, _> =
            self.files.iter().map(|files| (Arc::as_ptr(files), files)).collect();
        for file in meshes {
            file.files.note(&file.path);
            sources.insert(Arc::as_ptr(&file.files), &file.files);
        }
        let textures = self.texture_files().map(|(path, _)| path.clone());
        sources
            .values()
            .flat_map(|files| files.used())
            .chain(textures)
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect()
    }

    /// Notes something odd, which the compiled model will list.
    pub fn warn(&mut self, origin: &Origin, message: impl Display) {
        self.warnings.push(format!("{origin}{message}"));
    }

    /// Depth first, from the world.
    pub(crate) fn bodies(&self) -> Vec<Entity> {
        let (mut bodies, mut waiting) = (Vec::new(), vec![self.root]);
        while let Some(body) = waiting.pop() {
            bodies.push(body);
            waiting
                .extend(self.children(body).iter().rev().filter(|child| self.get::<Body>(**child).is_some()));
        }
        bodies
    }

    pub(crate) fn children(&self, body: Entity) -> &[Entity] {
        self.get::<Children>(body).map_or(&[], |children| children)
    }

    /// The children of a body that have a `C`.
    pub(crate) fn parts<C: Component>(&self, body: Entity) -> impl Iterator<Item = (Entity, &C)> {
        self.children(body).iter().filter_map(|child| Some((*child, self.get(*child)?)))
    }

    pub(crate) fn parent(&self, entity: Entity) -> Entity {
        self.get::<ChildOf>(entity).map_or(self.root, ChildOf::parent)
    }

    /// Where an entity is written, or else its name.
    pub(crate) fn origin(&self, entity: Entity) -> Origin {
        let named = || Origin { element: format!("`{}`", self.name_of(entity)), ..Origin::default() };
        self.get::<Origin>(entity).cloned().unwrap_or_else(named)
    }
}
