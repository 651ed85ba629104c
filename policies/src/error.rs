//! Why learning or evaluation stopped.

use rollcage_contract::EnvError;

/// The result of learning or evaluation.
pub type Result<T> = std::result::Result<T, Error>;

/// Why learning or evaluation stopped.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The environment failed.
    #[error(transparent)]
    Env(#[from] EnvError),
    /// A device failed, had no room, or was given state that does not fit.
    #[error(transparent)]
    Device(#[from] rollcage_kernels::Error),
    /// A statistic or a gradient overflowed. It was not applied.
    #[error(
        "{0} overflowed, so the update was not applied; lower the learning rate, or scale down the largest terms"
    )]
    Overflow(&'static str),
    /// libtorch failed, as it does when a GPU's memory runs out.
    #[error("libtorch failed: {0}")]
    Torch(String),
    /// The file of the frames to clone from could not be written or read.
    #[error("cannot keep the demonstrations' frames in a temporary file: {0}")]
    Lessons(String),
    /// A pretrained model is missing, damaged, or of a kind that is not supported.
    #[error("cannot load the model {model}: {cause}")]
    Pretrained {
        /// Its name or folder.
        model: String,
        /// What is wrong.
        cause: String,
    },
    /// The engine cannot run this network, or the policy does not fit the environment.
    #[error("{0}")]
    Unsupported(String),
}
