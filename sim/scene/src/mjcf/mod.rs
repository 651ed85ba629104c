//! MuJoCo's XML format.

use std::path::Path;
use std::sync::Arc;

use crate::files::Files;
use crate::xml::Element;
use crate::{Error, Import, Model, Origin, Scene};

pub(crate) fn read(root: Element, _: &Path, _: &Arc<Files>, _: &Import) -> Result<Scene, Error> {
    Err(root.origin.error("reading MJCF is not written yet"))
}

impl Model {
    /// One self-contained MJCF text that MuJoCo loads to the same model.
    pub fn to_mjcf(&self) -> String {
        Origin::default().error("writing MJCF is not written yet").to_string()
    }
}
