//! Against LeRobot itself, which `peer.py` runs once for all of these tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rollcage_dataset::{Dataset, Episode, Schema, fit};
use serde_json::Value;

use crate::support::*;

const OURS: [&str; 3] = ["ours-images", "ours-video", "ours-long"];

fn ours(name: &str) -> (Schema, Vec<Episode>) {
    let mut schema = schema(name != "ours-images");
    if name == "ours-long" {
        // Over 1024 s in one addition, at a rate whose times are not round in binary.
        schema = Schema { fps: 0.3, features: vec![image(TOP, [16, 16, 3])], ..schema };
        return (schema.clone(), (0..4).map(|seed| episode(&schema, seed, 110)).collect());
    }
    schema.features.extend([image("observation.images.wrist", [15, 33, 3]), image("mask", [6, 5, 1])]);
    (schema.clone(), episodes(&schema, 6))
}

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lerobot");
    let _ = std::fs::remove_dir_all(&folder);
    for name in OURS {
        let (schema, episodes) = ours(name);
        write(&folder.join(name), &schema, &episodes, 4);
    }
    let mut python = Command::new(std::env::var_os("ROLLCAGE_LEROBOT_PYTHON").unwrap_or("python3".into()));
    python.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/datasets/peer.py")).arg(&folder).args(OURS);
    let output = python.env("HF_HOME", folder.join("cache")).env("HF_HUB_OFFLINE", "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    folder
});

/// The episodes that LeRobot sees in a dataset.
fn seen(name: &str) -> Vec<Episode> {
    let episode = |seen: &Value| Episode {
        length: seen["tasks"].as_array().unwrap().len(),
        tasks: serde_json::from_value(seen["tasks"].clone()).unwrap(),
        numbers: serde_json::from_value(seen["numbers"].clone()).unwrap(),
        images: serde_json::from_value(seen["images"].clone()).unwrap(),
    };
    load_json(FOLDER.join(format!("{name}.json"))).as_array().unwrap().iter().map(episode).collect()
}

#[test]
#[ignore = "needs LeRobot and ffmpeg"]
fn lerobot_sees_exactly_what_we_wrote() {
    for name in OURS {
        assert!(seen(name) == ours(name).1, "{name}");
    }
}

#[test]
#[ignore = "needs LeRobot and ffmpeg"]
fn we_see_exactly_what_lerobot_sees_in_its_own() {
    let (root, seen) = (FOLDER.join("theirs"), seen("theirs"));
    assert_sound(&root);
    assert_eq!(Dataset::open(&root).unwrap().unread_features(), [("remark".to_owned(), "string".to_owned())]);
    assert_eq!((seen.len(), seen[0].numbers.len(), seen[0].images.len()), (4, 6, 2));
    assert!(read(&root) == seen);
    assert!(read_some(&root, &[3, 1]).unwrap() == [seen[3].clone(), seen[1].clone()]);
}

#[test]
#[ignore = "needs LeRobot and ffmpeg"]
fn d7_a_set_of_v21_has_the_rows_that_lerobots_converter_makes_of_it() {
    let (old, new, seen) = (FOLDER.join("converted_old"), FOLDER.join("converted"), seen("converted"));
    assert_eq!([&old, &new].map(|root| Dataset::open(root).unwrap().version()), ["v2.1", "v3.0"]);
    assert_sound(&old);
    assert!(seen.len() == 4 && read(&old) == seen && read(&new) == seen);
    // The converter lists the first episode of each later file as in the file before.
    let warning = "data/chunk-000/file-001.parquet, episode 2: the rows are here, but are listed as in data/chunk-000/file-000.parquet";
    assert_eq!((problems(&new, true), problems(&new, false)), (vec![], vec![warning.to_owned()]));
}

#[test]
#[ignore = "needs LeRobot and ffmpeg"]
fn f8_fitting_agrees_with_pillow() {
    let [large, padded] =
        ["large.bytes", "padded.bytes"].map(|file| std::fs::read(FOLDER.join(file)).unwrap());
    let fitted = fit(&large, [480, 640, 3], [224, 224]);
    // Pillow rounds to bytes between its two passes.
    assert!(fitted.len() == padded.len() && fitted.iter().zip(padded).all(|(a, b)| a.abs_diff(b) <= 1));
}
