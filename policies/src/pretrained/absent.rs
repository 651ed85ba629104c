//! What stands for the pretrained models in a build without libtorch, where none can be loaded.

use rollcage_kernels::Snapshot;

use crate::{Error, Graph, Result};

fn unavailable<T>(what: &str) -> Result<T> {
    Err(Error::Unsupported(format!("{what} needs a build with the feature `torch`")))
}

#[derive(Debug)]
pub(crate) enum ImageModel {}

impl ImageModel {
    pub(crate) fn load(name: &str) -> Result<Self> {
        unavailable(name)
    }

    pub(crate) fn stages(&self) -> usize {
        match *self {}
    }

    pub(crate) fn add(&self, _: &mut Graph, _: &mut Snapshot, _: &str, _: usize, _: usize) -> Result<usize> {
        match *self {}
    }
}

#[derive(Debug)]
pub(crate) enum TextModel {}

impl TextModel {
    pub(crate) fn load(name: &str) -> Result<Self> {
        unavailable(name)
    }

    pub(crate) fn tokenizer(&self) -> &str {
        match *self {}
    }

    pub(crate) fn most_tokens(&self) -> usize {
        match *self {}
    }

    pub(crate) fn add(&self, _: &mut Graph, _: &mut Snapshot, _: &str, _: usize) -> Result<usize> {
        match *self {}
    }
}

pub(crate) fn tokenize(_: &str, _: &[String]) -> Result<Vec<Vec<i32>>> {
    unavailable("a pretrained text model")
}

pub(crate) mod vla {
    use rollcage_kernels::Snapshot;

    use super::unavailable;
    use crate::engine::Placement;
    use crate::expert::Foreign;
    use crate::vla::{Description, Published, Vla};
    use crate::{Policy, Result};

    pub(crate) fn describe(name: &str, _: bool) -> Result<Description> {
        unavailable(name)
    }

    pub(crate) fn weights(name: &str, _: &Published) -> Result<Snapshot> {
        unavailable(name)
    }

    pub(crate) fn values_needed(_: &Vla, _: usize, _: usize) -> u64 {
        0
    }

    pub(crate) fn networks(_: &Policy, _: &Vla, _: &Snapshot, _: &Placement) -> Result<Foreign> {
        unavailable("a pretrained VLA")
    }
}
