//! What can go wrong.

use rollcage_contract::EnvError;
use rollcage_contract::settings::Invalid;

/// Why something could not be exported, bridged, simulated or fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An input cannot be used, for the reason given.
    #[error("{0}")]
    Refused(String),
    /// A setting of the scenario cannot.
    #[error(transparent)]
    Setting(#[from] Invalid),
    /// The worlds could not go on.
    #[error(transparent)]
    Env(#[from] EnvError),
    /// The policy could not run.
    #[error(transparent)]
    Policy(#[from] rollcage_policies::Error),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] rollcage_kernels::Error),
}

/// This crate's results.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Refused(reason.into()))
}
