//! Models that others trained, read from Hugging Face or a folder, and checked whole.
//!
//! An encoder becomes a graph's nodes and weights. SigLIP and the VLAs run on layers of their own.

mod config;
mod hub;
mod image;
mod layers;
mod modules;
mod resnet;
mod siglip;
mod source;
mod tensors;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod tower;
pub(crate) mod vla;

use rollcage_kernels::Snapshot;

pub use self::image::ImageModel;
pub use self::siglip::Siglip;
pub use self::text::TextModel;
pub use self::tokens::tokenize;
use crate::{Error, Graph, Result};

/// Why a model cannot be loaded, in words that follow its name.
type Caused<T> = std::result::Result<T, String>;

/// Opens a model's files, and makes something of them.
fn load<T>(model: &str, read: impl FnOnce(&source::Source) -> Caused<T>) -> Result<T> {
    let read = source::Source::open(model).and_then(|source| read(&source));
    read.map_err(|cause| Error::Pretrained { model: model.to_owned(), cause })
}

/// The shape of the node that a model is to read, if its tensors can have this prefix.
fn shape_to_read(graph: &Graph, prefix: &str, node: usize) -> Result<Vec<usize>> {
    let shape = graph.shapes()?.into_iter().nth(node);
    let start = format!("{prefix}.");
    // Nodes do not share tensors, so two of one name would be trained apart and saved as one.
    if let Some(taken) = graph.tensors().iter().find(|tensor| tensor.name.starts_with(&start)) {
        return Err(Error::Unsupported(format!(
            "the prefix `{prefix}` is taken by the tensor `{}`",
            taken.name
        )));
    }
    shape.ok_or_else(|| Error::Unsupported(format!("the network has no node {node}")))
}

/// Copies those of a model's tensors that `graph` uses under `prefix`.
fn hand_over(own: &Snapshot, graph: &Graph, weights: &mut Snapshot, prefix: &str) {
    let used = graph.tensors();
    for (name, tensor) in own.iter().map(|(name, tensor)| (format!("{prefix}.{name}"), tensor)) {
        if used.iter().any(|used| used.name == name) {
            weights.insert(&name, &tensor.shape, tensor.values.clone());
        }
    }
}
