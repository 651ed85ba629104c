use std::fs;
use std::path::{Path, PathBuf};

use rollcage_dataset::{Dataset, Episode, Feature, Kind, Schema, Writer};
use serde_json::{Value, json};

pub(crate) const TOP: &str = "observation.images.top";
pub(crate) const SENTENCES: [&str; 3] = ["pick up the cube", "put the \"bowl\" down", "räume den Tisch ab"];

/// SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    pub(crate) fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.below(256) as u8).collect()
    }
}

pub(crate) fn numbers(name: &str, size: usize) -> Feature {
    Feature { name: name.to_owned(), kind: Kind::Numbers { size, names: Vec::new() } }
}

pub(crate) fn image(name: &str, shape: [usize; 3]) -> Feature {
    Feature { name: name.to_owned(), kind: Kind::Image { shape } }
}

pub(crate) fn schema(video: bool) -> Schema {
    let names = ["lift", "grip"].map(str::to_owned).to_vec();
    let action = Feature { name: "action".to_owned(), kind: Kind::Numbers { size: 2, names } };
    let features =
        vec![numbers("observation.state", 3), action, numbers("next.reward", 1), image(TOP, [18, 22, 3])];
    Schema {
        fps: 30.0,
        robot: "arm".to_owned(),
        features,
        video,
        extra: json!({ "terms": [{ "scale": 0.1 }] }),
    }
}

/// Uniform noise: numbers of −1 to 1, and bytes. The sentence changes halfway through.
pub(crate) fn episode(schema: &Schema, seed: usize, length: usize) -> Episode {
    let tasks = (0..length).map(|frame| SENTENCES[(seed + 2 * frame / length) % 3].to_owned()).collect();
    let (mut episode, mut random) = (Episode { length, tasks, ..Episode::default() }, Random(seed as u64));
    for Feature { name, kind } in schema.features.iter().cloned() {
        match kind {
            Kind::Numbers { size, .. } => {
                let values = (0..length * size).map(|_| random.below(20_001) as f32 / 1e4 - 1.0);
                episode.numbers.insert(name, values.collect());
            }
            Kind::Image { shape } => {
                episode.images.insert(name, random.bytes(length * shape.iter().product::<usize>()));
            }
        }
    }
    episode
}

/// Episode `n` has `4 + n` frames.
pub(crate) fn episodes(schema: &Schema, count: usize) -> Vec<Episode> {
    (0..count).map(|index| episode(schema, index, 4 + index)).collect()
}

/// Adds `at_once` episodes at a time. The note is the number of episodes so far.
pub(crate) fn write(root: &Path, schema: &Schema, episodes: &[Episode], at_once: usize) {
    let mut writer = Writer::open(root, schema.clone()).unwrap();
    for batch in episodes.chunks(at_once) {
        writer.add(batch, json!(writer.episodes() + batch.len())).unwrap();
    }
}

/// These episodes, with every feature as it is stored.
pub(crate) fn read_some(root: &Path, indices: &[usize]) -> Result<Vec<Episode>, String> {
    let dataset = Dataset::open(root).map_err(|error| error.to_string())?;
    let (mut numbers, mut images, mut episodes) = (Vec::new(), Vec::new(), Vec::new());
    for Feature { name, kind } in dataset.features() {
        match kind {
            Kind::Numbers { .. } => numbers.push(name.as_str()),
            Kind::Image { shape } => images.push((name.as_str(), [shape[0], shape[1]])),
        }
    }
    let read = dataset.read(indices.iter().copied(), &numbers, &images, |index, episode| {
        assert_eq!(index, indices[episodes.len()]);
        episodes.push(episode);
    });
    read.map(|()| episodes).map_err(|error| error.to_string())
}

pub(crate) fn read(root: &Path) -> Vec<Episode> {
    read_some(root, &(0..Dataset::open(root).unwrap().episodes()).collect::<Vec<_>>()).unwrap()
}

/// The fatal problems, or the others, as they are printed.
pub(crate) fn problems(root: &Path, fatal: bool) -> Vec<String> {
    let all = Dataset::open(root).unwrap().check();
    all.iter().filter(|problem| problem.fatal == fatal).map(ToString::to_string).collect()
}

#[track_caller]
pub(crate) fn assert_sound(root: &Path) {
    assert_eq!(Dataset::open(root).unwrap().check(), []);
}

#[track_caller]
pub(crate) fn refused<T>(result: Result<T, impl ToString>, words: &[&str]) {
    let message = result.err().expect("it should fail").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

pub(crate) fn load_json(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub(crate) fn edit_info(root: &Path, edit: impl FnOnce(&mut Value)) {
    let mut info = load_json(root.join("meta/info.json"));
    edit(&mut info);
    fs::write(root.join("meta/info.json"), info.to_string()).unwrap();
}

/// Every file below a folder, by its path from there.
pub(crate) fn files(root: &Path) -> std::collections::BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(root).unwrap().map(|entry| entry.unwrap());
    let below = |entry: fs::DirEntry| match entry.path() {
        path if path.is_dir() => {
            let name = PathBuf::from(entry.file_name());
            files(&path).into_iter().map(|(file, content)| (name.join(file), content)).collect()
        }
        path => vec![(entry.file_name().into(), fs::read(path).unwrap())],
    };
    entries.flat_map(below).collect()
}

pub(crate) fn put(path: PathBuf, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Lays out as v2.1 a dataset that was written one episode at a time, with two episodes to a folder.
pub(crate) fn to_v21(root: &Path) {
    let dataset = Dataset::open(root).unwrap();
    let mut lines = String::new();
    for (index, length) in dataset.lengths() {
        let (old, chunk) = (format!("chunk-000/file-{index:03}"), format!("chunk-{:03}", index / 2));
        let data = (format!("data/{old}.parquet"), format!("data/{chunk}/episode_{index:06}.parquet"));
        let video =
            (format!("videos/{TOP}/{old}.mp4"), format!("videos/{chunk}/{TOP}/episode_{index:06}.mp4"));
        for (from, to) in [data].into_iter().chain(dataset.is_video(TOP).then_some(video)) {
            put(root.join(to), fs::read(root.join(&from)).unwrap());
            fs::remove_file(root.join(from)).unwrap();
        }
        lines += &format!("{}\n", json!({ "episode_index": index, "length": length }));
    }
    put(root.join("meta/episodes.jsonl"), lines);
    let task = |(index, task)| format!("{}\n", json!({ "task_index": index, "task": task }));
    put(root.join("meta/tasks.jsonl"), dataset.tasks().enumerate().map(task).collect::<String>());
    put(root.join("meta/episodes_stats.jsonl"), "");
    fs::remove_dir_all(root.join("meta/episodes")).unwrap();
    edit_info(root, |info| {
        info["codebase_version"] = json!("v2.1");
        info["chunks_size"] = json!(2);
        info["data_path"] = json!("data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet");
        info["video_path"] =
            json!("videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4");
    });
}
