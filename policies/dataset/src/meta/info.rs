//! `meta/info.json`: the version, the rate and the features.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::INFO;
use crate::{Attempt, Feature, Kind, files};

/// The columns that say which frame a row is. Every dataset has them, and they are not among its features.
pub(crate) const INDICES: [&str; 5] = ["timestamp", "frame_index", "episode_index", "index", "task_index"];
const NUMBER_TYPES: [&str; 11] =
    ["float32", "float64", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"];
/// The longest side of a picture.
const MOST_PIXELS: usize = 16_384;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Version {
    /// A file for each episode, and lists in JSON.
    V21,
    /// Episodes joined in files, and lists in Parquet.
    V30,
}

impl Version {
    pub(crate) fn name(self) -> &'static str {
        if self == Self::V21 { "v2.1" } else { "v3.0" }
    }

    pub(crate) fn episodes(self) -> &'static str {
        if self == Self::V21 { "meta/episodes.jsonl" } else { "meta/episodes" }
    }

    pub(crate) fn tasks(self) -> &'static str {
        if self == Self::V21 { "meta/tasks.jsonl" } else { "meta/tasks.parquet" }
    }

    pub(crate) fn statistics(self) -> &'static str {
        if self == Self::V21 { "meta/episodes_stats.jsonl" } else { "meta/stats.json" }
    }
}

/// The file as it is.
#[derive(Deserialize)]
pub(crate) struct Stored {
    pub(crate) robot_type: Option<String>,
    pub(crate) fps: f64,
    pub(crate) total_episodes: Option<usize>,
    pub(crate) total_frames: Option<usize>,
    pub(crate) total_tasks: Option<usize>,
    pub(crate) total_videos: Option<usize>,
    pub(crate) chunks_size: usize,
    pub(crate) splits: Option<IndexMap<String, Value>>,
    pub(crate) data_path: String,
    pub(crate) video_path: Option<String>,
    features: IndexMap<String, Value>,
}

#[derive(Deserialize)]
struct Described {
    dtype: String,
    shape: Vec<usize>,
    #[serde(default)]
    names: Value,
}

pub(crate) struct Info {
    pub(crate) version: Version,
    pub(crate) stored: Stored,
    pub(crate) features: Vec<Feature>,
    /// The features that are in videos.
    pub(crate) videos: Vec<String>,
    /// The name and type of each feature that is neither numbers nor a picture of bytes.
    pub(crate) unread: Vec<(String, String)>,
}

impl Info {
    pub(crate) fn read(root: &Path) -> Attempt<Self> {
        let file: Value = files::json(&root.join(INFO))?;
        let found = &file["codebase_version"];
        let version = ([Version::V21, Version::V30].into_iter().find(|version| found == version.name()))
            .ok_or_else(|| {
                format!("`codebase_version` is {found}; Rollcage reads LeRobot's v2.1 and v3.0")
            })?;
        if let Some(format) = file["storage_format"].as_str().filter(|format| *format != "lerobot") {
            return Err(format!("`storage_format` is \"{format}\"; Rollcage reads Parquet and MP4 files"));
        }
        // From the text again, for an error to have a line.
        let stored: Stored = files::json(&root.join(INFO))?;
        if stored.fps <= 0.0 || stored.chunks_size == 0 {
            return Err("`fps` and `chunks_size` must be above zero".to_owned());
        }
        let mut info = Self { version, stored, features: Vec::new(), videos: Vec::new(), unread: Vec::new() };
        for (name, described) in std::mem::take(&mut info.stored.features) {
            if !INDICES.contains(&name.as_str()) {
                info.add(name.clone(), &described).map_err(|why| format!("the feature `{name}`: {why}"))?;
            }
        }
        match info.videos.first() {
            Some(name) if info.stored.video_path.is_none() => {
                Err(format!("`{name}` is a video, but there is no `video_path`"))
            }
            _ => Ok(info),
        }
    }

    fn add(&mut self, name: String, feature: &Value) -> Attempt<()> {
        let Described { dtype, shape, names } = Described::deserialize(feature).map_err(|e| e.to_string())?;
        let is_depth = ["/info/is_depth_map", "/info/video.is_depth_map", "/video_info/video.is_depth_map"]
            .iter()
            .any(|flag| feature.pointer(flag) == Some(&Value::Bool(true)));
        let kind = match dtype.as_str() {
            "image" | "video" if !is_depth => Kind::Image { shape: image_shape(&shape, &names)? },
            number if NUMBER_TYPES.contains(&number) => {
                let size = shape.iter().try_fold(1_usize, |size, side| size.checked_mul(*side));
                let size = size.filter(|size| *size > 0).ok_or(format!("its shape cannot be {shape:?}"))?;
                Kind::Numbers {
                    size,
                    names: value_names(&names).filter(|all| all.len() == size).unwrap_or_default(),
                }
            }
            _ => {
                self.unread.push((name, if is_depth { format!("depth {dtype}") } else { dtype }));
                return Ok(());
            }
        };
        if dtype == "video" {
            self.videos.push(name.clone());
        }
        self.features.push(Feature { name, kind });
        Ok(())
    }
}

/// Height, width and channels, from a shape that may have its channels first.
fn image_shape(shape: &[usize], names: &Value) -> Attempt<[usize; 3]> {
    let named_first = names[0].as_str().is_some_and(|name| name.starts_with("channel"));
    match *shape {
        [channels @ ..=4, height, width] if width > 4 || named_first => {
            check_shape([height, width, channels])
        }
        [height, width, channels] => check_shape([height, width, channels]),
        [height, width] => check_shape([height, width, 1]),
        _ => Err(format!("a picture's shape cannot be {shape:?}")),
    }
}

pub(crate) fn check_shape(shape @ [height, width, channels]: [usize; 3]) -> Attempt<[usize; 3]> {
    if [height, width].iter().all(|side| (1..=MOST_PIXELS).contains(side)) && (1..=4).contains(&channels) {
        return Ok(shape);
    }
    Err(format!(
        "a picture has sides of 1 to {MOST_PIXELS} pixels and 1 to 4 channels, not the shape {shape:?}"
    ))
}

/// Names come as a list, as lists under headings such as `motors`, or as a table of their positions.
fn value_names(names: &Value) -> Option<Vec<String>> {
    let joined = |parts: Option<Vec<Vec<String>>>| parts.map(|parts| parts.concat());
    match names {
        Value::String(name) => Some(vec![name.clone()]),
        Value::Array(names) => joined(names.iter().map(value_names).collect()),
        Value::Object(table) if table.values().all(Value::is_u64) => (0..table.len())
            .map(|position| table.iter().find(|(_, at)| **at == position).map(|(name, _)| name.clone()))
            .collect(),
        Value::Object(groups) => joined(groups.values().map(value_names).collect()),
        _ => None,
    }
}
