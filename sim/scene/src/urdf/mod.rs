//! ROS's robot format.
//!
//! A file is read into links and joints, and those are then built into bodies.

mod bodies;
mod drawn;
mod joints;
mod links;
mod mimic;
mod packages;
mod shapes;
mod tree;
mod vocabulary;
mod xacro;

use std::path::Path;
use std::sync::Arc;

use nalgebra::Quaternion;

use self::packages::Packages;
use self::shapes::Shapes;
use self::tree::Tree;
use crate::files::Files;
use crate::import::stem;
use crate::model::{Pose, Rotation};
use crate::xml::Element;
use crate::{Error, Import, Scene};

/// `root` is the `<robot>` of the file at `path`, which may still hold xacro.
pub(crate) fn read(root: Element, path: &Path, files: &Arc<Files>, import: &Import) -> Result<Scene, Error> {
    let packages = Packages::new(path, import);
    let expanded = xacro::first_use(&root)
        .map(|first| xacro::expand(&first.origin, path, &packages, files))
        .transpose()?;
    let root = match &expanded {
        Some(text) => Element::parse(text, Path::new(&format!("{} (as expanded by xacro)", path.display())))?,
        None => root,
    };
    let mut scene = Scene::new(&root.get("name").map_or_else(|| stem(path), str::to_owned));
    scene.expanded = expanded;
    vocabulary::check(&root, &mut scene)?;
    let mut tree = Tree::read(&root, &mut Shapes::new(&root, &packages, files, import)?, &mut scene, import)?;
    mimic::settle(&mut tree, &mut scene)?;
    let bodies = bodies::build(&tree, &mut scene, import)?;
    drawn::settle(&bodies, &root.origin, &mut scene)?;
    Ok(scene)
}

/// A child that must be there.
fn child<'a>(element: &'a Element, tag: &'a str) -> Result<&'a Element, Error> {
    element.all(tag).next().ok_or_else(|| element.origin.error(format!("it needs a <{tag}>")))
}

/// The frame that an element's `<origin>` gives.
fn placement(element: &Element) -> Result<Pose, Error> {
    let Some(origin) = element.all("origin").next() else {
        return Ok(Pose::identity());
    };
    let rotation = match (origin.numbers("rpy")?, origin.numbers::<4>("quat_xyzw")?) {
        (Some(_), Some(_)) => {
            return Err(origin.origin.error("it has both `rpy` and `quat_xyzw`").help("keep one"));
        }
        (Some([roll, pitch, yaw]), None) => Rotation::from_euler_angles(roll, pitch, yaw),
        (None, Some(parts)) => Rotation::try_new(Quaternion::from(parts), 1e-10)
            .ok_or_else(|| origin.origin.error("`quat_xyzw` is zero").help("no rotation is 0 0 0 1"))?,
        (None, None) => Rotation::identity(),
    };
    Ok(Pose::from_parts(origin.numbers::<3>("xyz")?.unwrap_or_default().into(), rotation))
}
