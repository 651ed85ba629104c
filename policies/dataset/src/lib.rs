//! Datasets in the format of LeRobot: [`Dataset`] reads and checks v2.1 and v3.0, and [`Writer`] writes v3.0.

mod check;
mod dataset;
mod files;
mod fit;
mod meta;
mod problem;
mod read;
mod table;
mod video;
mod write;

use indexmap::IndexMap;

pub use self::dataset::Dataset;
pub use self::fit::fit;
pub use self::problem::Problem;
pub use self::table::{NumberReader, NumberWriter};
pub use self::write::{Schema, Writer};

/// Why a dataset cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The result of reading or writing a dataset.
pub type Result<T> = std::result::Result<T, Error>;

/// The result of work on one file. The error says what is wrong, and the caller adds where.
type Attempt<T> = std::result::Result<T, String>;

/// Something that every frame has.
#[derive(Clone, Debug, PartialEq)]
pub struct Feature {
    /// Such as `action`, `observation.state` or `observation.images.wrist`.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

/// What a feature holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A row of numbers. An array of several dimensions is read as one row, with its last index running fastest.
    Numbers {
        /// How many.
        size: usize,
        /// A name for each, or none at all.
        names: Vec<String>,
    },
    /// A picture, with a byte for each channel.
    Image {
        /// Height, width and channels.
        shape: [usize; 3],
    },
}

impl Kind {
    /// The numbers or bytes of one frame.
    fn size(&self) -> usize {
        match self {
            Self::Numbers { size, .. } => *size,
            Self::Image { shape } => shape.iter().product(),
        }
    }
}

/// The frames of one episode. Frame `t` holds action `t` and what was observed before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Episode {
    /// The number of frames.
    pub length: usize,
    /// A sentence for each frame.
    pub tasks: Vec<String>,
    /// For each feature of numbers, a row for each frame.
    pub numbers: IndexMap<String, Vec<f32>>,
    /// For each image feature, height × width × channels bytes for each frame.
    pub images: IndexMap<String, Vec<u8>>,
}
