//! ROS's robot format.

use std::path::Path;
use std::sync::Arc;

use crate::files::Files;
use crate::xml::Element;
use crate::{Error, Import, Scene};

/// `root` is the `<robot>` of the file at `path`, which may still hold xacro.
pub(crate) fn read(root: Element, _: &Path, _: &Arc<Files>, _: &Import) -> Result<Scene, Error> {
    Err(root.origin.error("reading URDF is not written yet"))
}
