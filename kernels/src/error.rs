//! What can go wrong on a device.

/// The result of work on a device.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure of a device. A kernel that misuses its bindings panics instead: that is a bug.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The device that was asked for is not there, or lacks its libraries.
    #[error("{device} is not available: {reason}")]
    Unavailable {
        /// The kind of device.
        device: &'static str,
        /// Why, and what to do about it.
        reason: String,
    },
    /// An allocation is larger than the device allows.
    #[error("{} are needed, but {limit_name} is {}", size(*.needed), size(*.limit))]
    OutOfMemory {
        /// Bytes asked for.
        needed: u64,
        /// Bytes to be had.
        limit: u64,
        /// What sets the limit.
        limit_name: &'static str,
    },
    /// The host would not give memory that it was asked for.
    #[error("the system refused {} of memory", size(*.needed))]
    Refused {
        /// Bytes asked for.
        needed: u64,
    },
    /// The device's compiler refused a kernel.
    #[error("kernel `{kernel}` did not compile: {log}")]
    Compile {
        /// The stage's name.
        kernel: String,
        /// What the compiler said.
        log: String,
    },
    /// The driver reported a fault.
    #[error("the device failed: {0}")]
    Driver(String),
    /// Saved state does not fit the buffer that it is restored to.
    #[error("the saved state does not fit: {0}")]
    Snapshot(String),
}

fn size(bytes: u64) -> String {
    match bytes as f64 {
        bytes if bytes >= 1e9 => format!("{:.1} GB", bytes / 1e9),
        bytes => format!("{:.1} MB", bytes / 1e6),
    }
}
