//! MuJoCo's XML format.
//!
//! Includes are spliced in, the whole is checked against the [schema], and each section is then read
//! with its [defaults] applied.

mod actuators;
mod assets;
mod constraints;
mod defaults;
mod frames;
mod height_fields;
mod includes;
mod keyframes;
mod looks;
mod optics;
mod schema;
mod settings;
mod shapes;
mod tree;
mod write;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bevy_ecs::bundle::Bundle;

use self::assets::Assets;
use self::defaults::Classes;
use self::settings::Compiler;
use crate::files::Files;
use crate::scene::{Entity, Kind};
use crate::xml::Element;
use crate::{Error, Import, Scene};

/// A scene as it is being read.
struct Reader<'a> {
    scene: Scene,
    import: &'a Import,
    files: &'a Arc<Files>,
    /// That of the main file.
    folder: &'a Path,
    compiler: Compiler,
    classes: &'a Classes<'a>,
    assets: Assets,
    /// What has been left out under a waiver, though other elements may name it.
    waived: HashSet<(Kind, String)>,
    /// Each of the file's actuators, unless it is left out, and whether it has a state.
    actuators: Vec<(Option<Entity>, bool)>,
}

/// `root` is the `<mujoco>` of the file at `path`.
pub(crate) fn read(
    mut root: Element,
    path: &Path,
    files: &Arc<Files>,
    import: &Import,
) -> Result<Scene, Error> {
    let mut scene = Scene::new(root.get("model").unwrap_or("MuJoCo Model"));
    includes::splice(&mut root, path, files)?;
    schema::check(&mut root, &mut scene, import)?;
    let mut reader = Reader {
        scene,
        import,
        files,
        folder: path.parent().unwrap_or(Path::new("")),
        compiler: Compiler::read(&root)?,
        classes: &Classes::read(&root)?,
        assets: Assets::default(),
        waived: HashSet::new(),
        actuators: Vec::new(),
    };
    root.all("option").try_for_each(|option| reader.option(option))?;
    reader.assets(&root)?;
    reader.headlight(&root);
    root.all("worldbody").try_for_each(|world| reader.world(world))?;
    entries(&root, "contact").try_for_each(|element| reader.contact(element))?;
    entries(&root, "tendon").try_for_each(|element| reader.tendon(element))?;
    entries(&root, "equality").try_for_each(|element| reader.equality(element))?;
    entries(&root, "actuator").try_for_each(|element| reader.actuator(element))?;
    entries(&root, "sensor").try_for_each(|element| reader.sensor(element))?;
    reader.keyframes(&root)?;
    reader.hold_base();
    Ok(reader.scene)
}

/// The children of all the sections of one kind.
fn entries<'a>(root: &'a Element, section: &'a str) -> impl Iterator<Item = &'a Element> {
    root.all(section).flat_map(|section| &section.children)
}

/// A path as it is written in a file, perhaps on Windows.
fn written_path(text: &str) -> PathBuf {
    text.replace('\\', "/").into()
}

impl Reader<'_> {
    /// Adds the entity of an element to a body.
    fn add(&mut self, body: Entity, element: &Element, components: impl Bundle) -> Entity {
        self.scene.add(body, element.get("name").unwrap_or(""), (components, element.origin.clone()))
    }

    /// Adds the entity of an element that belongs to no body.
    fn add_loose(&mut self, element: &Element, components: impl Bundle) -> Entity {
        self.add(self.scene.root(), element, components)
    }

    /// Whether an element names something that was waived, and so has to go too.
    fn follows_waived(&mut self, element: &Element, kind: Kind, name: &str) -> bool {
        let follows = self.waived.contains(&(kind, name.to_owned()));
        if follows {
            self.scene.warn(&element.origin, format!("it is left out, because `{name}` is"));
        }
        follows
    }
}
