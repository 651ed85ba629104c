//! From a scene to the flat model.

use crate::{Error, Model, Origin, Scene};

impl Scene {
    /// Resolves names, finds inertias and hulls, and checks that the whole can be simulated.
    pub fn compile(&self) -> Result<Model, Error> {
        Err(Origin::default().error("compiling is not written yet"))
    }
}
