//! What every episode of a dataset has, and how `meta/info.json` says so.

use serde_json::{Map, Value, json};

use super::{CHUNKS_SIZE, DATA, State, VIDEOS};
use crate::meta::{INDICES, Version, check_shape};
use crate::{Attempt, Episode, Feature, Kind};

/// What a dataset holds, apart from its episodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    /// Frames per second.
    pub fps: f64,
    /// The kind of robot.
    pub robot: String,
    /// What every frame has. A name has letters, digits, spaces, `.`, `_` and `-`.
    pub features: Vec<Feature>,
    /// Whether images of three channels go into lossless MP4 files, which needs ffmpeg. All others are PNG files
    /// in the rows.
    pub video: bool,
    /// Anything else, which LeRobot passes over and [`Dataset::extra`](crate::Dataset::extra) gives back.
    pub extra: Value,
}

impl Schema {
    pub(super) fn check(&self) -> Attempt<()> {
        if !(0.001..=10_000.0).contains(&self.fps) {
            return Err(format!("the rate must be 0.001 to 10000 frames a second, not {}", self.fps));
        }
        for (position, Feature { name, kind }) in self.features.iter().enumerate() {
            let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || " ._-".contains(letter));
            if !is_plain || name.is_empty() || name.starts_with('.') {
                return Err(format!(
                    "a feature cannot be named `{name}`; use letters, digits, `.`, `_` and `-`"
                ));
            }
            let is_taken = self.features[..position].iter().any(|other| other.name == *name);
            if is_taken || name == "task" || INDICES.contains(&name.as_str()) {
                return Err(format!("the name `{name}` is taken"));
            }
            match kind {
                Kind::Image { shape } => drop(check_shape(*shape).map_err(|why| format!("`{name}`: {why}"))?),
                Kind::Numbers { size, names } if *size == 0 || ![0, *size].contains(&names.len()) => {
                    return Err(format!("`{name}` has {size} numbers and {} names", names.len()));
                }
                Kind::Numbers { .. } => {}
            }
        }
        Ok(())
    }

    /// An error goes on from the episode's number.
    pub(super) fn check_episode(&self, episode: &Episode) -> Attempt<()> {
        let Episode { length, tasks, numbers, images } = episode;
        if *length == 0 || tasks.len() != *length {
            return Err(format!("has {length} frames and {} sentences", tasks.len()));
        }
        for Feature { name, kind } in &self.features {
            let found = match kind {
                Kind::Numbers { .. } => numbers.get(name).map(Vec::len),
                Kind::Image { .. } => images.get(name).map(Vec::len),
            };
            let (found, size) = (found.ok_or_else(|| format!("lacks `{name}`"))?, kind.size());
            if found != length * size {
                return Err(format!("has {found} values of `{name}`, instead of {length} frames of {size}"));
            }
            if let Some(at) = numbers.get(name).and_then(|all| all.iter().position(|one| !one.is_finite())) {
                return Err(format!("has {} in `{name}` of frame {}", numbers[name][at], at / size));
            }
        }
        let is_known = |name: &&String| self.features.iter().any(|feature| feature.name == **name);
        let unknown = numbers.keys().chain(images.keys()).find(|name| !is_known(name));
        unknown.map_or(Ok(()), |name| Err(format!("has `{name}`, which is not a feature of the dataset")))
    }

    pub(super) fn is_video(&self, kind: &Kind) -> bool {
        self.video && matches!(kind, Kind::Image { shape: [_, _, 3] })
    }

    /// The name and shape of each feature that is in videos.
    pub(super) fn videos(&self) -> impl Iterator<Item = (&str, [usize; 3])> {
        self.features.iter().filter_map(|feature| match feature.kind {
            Kind::Image { shape } if self.is_video(&feature.kind) => Some((feature.name.as_str(), shape)),
            _ => None,
        })
    }

    /// The content of `meta/info.json`.
    pub(super) fn info(&self, state: &State) -> Value {
        let fps = if self.fps.fract() == 0.0 { json!(self.fps as u64) } else { json!(self.fps) };
        let mut features = Map::new();
        for Feature { name, kind } in &self.features {
            let mut feature = match kind {
                Kind::Numbers { size, names } => {
                    json!({ "dtype": "float32", "shape": [size], "names": (!names.is_empty()).then_some(names) })
                }
                Kind::Image { shape } => {
                    json!({ "dtype": "image", "shape": shape, "names": ["height", "width", "channels"] })
                }
            };
            if self.is_video(kind) {
                feature["dtype"] = json!("video");
                feature["info"] = json!({
                    "video.height": feature["shape"][0],
                    "video.width": feature["shape"][1],
                    "video.codec": "h264",
                    "video.pix_fmt": "gbrp",
                    "video.is_depth_map": false,
                    "video.fps": fps,
                    "video.channels": 3,
                    "has_audio": false,
                });
            }
            features.insert(name.clone(), feature);
        }
        for name in INDICES {
            let dtype = if name == "timestamp" { "float32" } else { "int64" };
            features.insert(name.to_owned(), json!({ "dtype": dtype, "shape": [1], "names": null }));
        }
        json!({
            "codebase_version": Version::V30.name(),
            "robot_type": self.robot,
            "total_episodes": state.episodes,
            "total_frames": state.frames,
            "total_tasks": state.tasks.len(),
            "chunks_size": CHUNKS_SIZE,
            // LeRobot's defaults, for the files that it may add.
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": fps,
            "splits": { "train": format!("0:{}", state.episodes) },
            "data_path": DATA,
            "video_path": self.videos().next().map(|_| VIDEOS),
            "features": features,
        })
    }
}
