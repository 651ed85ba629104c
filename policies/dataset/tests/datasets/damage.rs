use std::fs;
use std::path::Path;

use rollcage_dataset::{Dataset, Episode};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const DATA: &str = "data/chunk-000/file-002.parquet";
const LIST: &str = "meta/episodes/chunk-000/file-002.parquet";

/// Four episodes, each in files of its own.
fn recorded() -> (TempDir, Vec<Episode>) {
    let (folder, schema) = (tempfile::tempdir().unwrap(), schema(false));
    write(folder.path(), &schema, &episodes(&schema, 4), 1);
    (folder, episodes(&schema, 4))
}

/// The first error starts with `error`, episode 2 cannot be read, and the others can.
#[track_caller]
fn loses_episode_2(error: &str, spoil: impl FnOnce(&Path)) {
    let (folder, mut written) = recorded();
    let root = folder.path();
    spoil(root);
    let errors = problems(root, true);
    assert!(errors[0].starts_with(error) && errors.last().unwrap().contains("episode 2:"), "{errors:?}");
    refused(Dataset::open(root).unwrap().require(&["action"]), &[error]);
    refused(read_some(root, &[2]), &["episode 2:"]);
    written.remove(2);
    assert_eq!(read_some(root, &[0, 1, 3]).unwrap(), written);
}

fn cut_off(file: &Path) {
    let bytes = fs::read(file).unwrap();
    fs::write(file, &bytes[..bytes.len() - 9]).unwrap();
}

fn edit_list(root: &Path, edit: impl FnOnce(&mut Vec<String>)) {
    to_v21(root);
    let file = root.join("meta/episodes.jsonl");
    let mut lines = fs::read_to_string(&file).unwrap().lines().map(str::to_owned).collect();
    edit(&mut lines);
    put(file, lines.join("\n"));
}

#[test]
fn d3_a_gap_in_the_list_is_named() {
    loses_episode_2("meta/episodes, episode 2: not listed", |root| fs::remove_file(root.join(LIST)).unwrap());
    loses_episode_2(&format!("{LIST}: it is cut off"), |root| cut_off(&root.join(LIST)));
    let list = "meta/episodes.jsonl, episode 2";
    loses_episode_2(&format!("{list}: not listed"), |root| edit_list(root, |lines| drop(lines.remove(2))));
    loses_episode_2(&format!("{list}: listed more than once"), |root| {
        edit_list(root, |lines| lines.push(lines[2].clone()));
    });
}

#[test]
fn d3_rows_that_are_lost_or_anothers_are_named() {
    let error = |why: &str| format!("{DATA}, episode 2: {why}");
    loses_episode_2(&error("it is cut off"), |root| cut_off(&root.join(DATA)));
    loses_episode_2(&error("the file is missing"), |root| fs::remove_file(root.join(DATA)).unwrap());
    loses_episode_2(&error("it is a Git LFS pointer"), |root| {
        put(root.join(DATA), "version https://git-lfs.github.com/spec/v1\nsize 5\n");
    });
    loses_episode_2(&error("it has no such rows"), |root| {
        fs::copy(root.join("data/chunk-000/file-001.parquet"), root.join(DATA)).unwrap();
    });
    let short =
        "data/chunk-001/episode_000002.parquet, episode 2: there are 6 rows, but the length is listed as 7";
    loses_episode_2(short, |root| edit_list(root, |lines| lines[2] = lines[2].replace('6', "7")));
}

#[test]
fn a_feature_that_is_not_as_described_spares_the_others() {
    let (folder, _) = recorded();
    edit_info(folder.path(), |info| {
        info["features"]["action"]["shape"] = json!([3]);
        info["features"][TOP]["shape"] = json!([22, 18, 3]);
        info["features"]["effort"] = json!({ "dtype": "float32", "shape": [2] });
    });
    let dataset = Dataset::open(folder.path()).unwrap();
    assert_eq!(dataset.require(&["observation.state"]).unwrap(), []);
    refused(dataset.require(&["action"]), &["episode 3: a row of `action` has 2 values instead of 3"]);
    refused(dataset.require(&[TOP]), &["frame 0 is 22 × 18 pixels, but meta/info.json has 18 × 22"]);
    refused(dataset.require(&["effort", "action"]), &["no column `effort`", "and 3 more"]);
}

#[test]
fn what_does_no_harm_is_a_warning() {
    let (folder, written) = recorded();
    let root = folder.path();
    for file in ["meta/episodes/chunk-000/file-003.parquet", "meta/stats.json"] {
        fs::remove_file(root.join(file)).unwrap();
    }
    let expected = [
        "meta/episodes, episode 3: not listed, though meta/info.json counts 4",
        "meta/info.json: `total_episodes` is 4, but 3 are listed",
        "meta/info.json: `total_frames` is 22, but 15 are listed",
        "meta/info.json: the split `train` is \"0:4\", but 3 episodes are listed",
        "meta/stats.json: the file is missing",
        "data/chunk-000/file-003.parquet: no listed episode is in this file",
    ];
    assert_eq!((problems(root, true), problems(root, false)), (vec![], expected.map(str::to_owned).to_vec()));
    assert_eq!(read(root), written[..3]);
    edit_info(root, |info| info["fps"] = json!(60));
    assert!(problems(root, false)[1].contains("episode 0: frame 1 is 0.0333 s after the one before, at 60"));
}

#[test]
fn a_bad_description_is_refused_by_name() {
    let cases = [
        ("/fps", json!(0), "`fps`"),
        ("/fps", json!("30"), "line 1"),
        ("/data_path", json!("../{file_index}.parquet"), "leads out of the dataset"),
        ("/data_path", json!("data/{number:03d}.parquet"), "unknown field at `{number"),
        ("/features/action/shape", json!([0]), "`action`: its shape cannot be [0]"),
        ("/features/action", Value::Null, "the feature `action`"),
        ("/features/observation.images.top/shape", json!([1, 100_000, 100_000]), "1 to 16384 pixels"),
        ("/features/observation.images.top/dtype", json!("video"), "no `video_path`"),
    ];
    for (key, value, words) in cases {
        let (folder, _) = recorded();
        edit_info(folder.path(), |info| *info.pointer_mut(key).unwrap() = value);
        refused(Dataset::open(folder.path()).and_then(|dataset| dataset.require(&[])), &[words]);
    }
    refused(Dataset::open("no/such/folder"), &["no such folder"]);
}

#[test]
fn whatever_bytes_are_damaged_checking_and_reading_agree() {
    let ((folder, _), mut random, mut caught) = (recorded(), Random(4), 0);
    let root = folder.path();
    let names = ["observation.state", "action", "next.reward"];
    for _ in 0..400 {
        let file = root.join([DATA, LIST, "meta/tasks.parquet"][random.below(3)]);
        let sound = fs::read(&file).unwrap();
        let mut bytes = sound.clone();
        (0..3).for_each(|_| bytes[random.below(sound.len())] = random.below(256) as u8);
        fs::write(&file, bytes).unwrap();
        let dataset = Dataset::open(root).unwrap();
        let read = dataset.read(0..4, &names, &[], |_, episode| {
            assert_eq!(
                (episode.tasks.len(), episode.numbers["action"].len()),
                (episode.length, 2 * episode.length)
            );
        });
        assert_eq!(dataset.require(&names).is_ok(), read.is_ok(), "{read:?}");
        caught += usize::from(read.is_err());
        fs::write(&file, sound).unwrap();
    }
    assert!(caught > 50, "{caught}");
}
