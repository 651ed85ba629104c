//! `rollcage inspect` on datasets. The crate `rollcage-dataset` has the tests of reading and writing.

use rollcage_dataset::{Episode, Feature, Kind, Schema, Writer};
use serde_json::{Value, json};

use crate::support::{Folder, in_corpus, word};

/// A folder with the dataset `set`: four episodes of five frames, each in files of its own.
fn recorded(video: bool) -> Folder {
    let folder = Folder::new();
    let action =
        Feature { name: "action".into(), kind: Kind::Numbers { size: 1, names: vec!["lift".into()] } };
    let features = vec![action, Feature { name: "top".into(), kind: Kind::Image { shape: [6, 8, 3] } }];
    let schema = Schema { fps: 10.0, robot: "arm".into(), features, video, extra: json!({ "seed": 3 }) };
    let episode = Episode {
        length: 5,
        tasks: vec!["lift the cube".into(); 5],
        numbers: [("action".into(), vec![0.5; 5])].into(),
        images: [("top".into(), vec![9; 5 * 6 * 8 * 3])].into(),
    };
    let mut writer = Writer::open(folder.path("set"), schema).unwrap();
    (0..4).for_each(|_| writer.add(std::slice::from_ref(&episode), Value::Null).unwrap());
    folder
}

/// Each problem as its file, its episodes and its message.
fn brief(problems: &Value) -> Value {
    problems
        .as_array()
        .unwrap()
        .iter()
        .map(|one| json!([one["file"], one["episodes"], one["message"]]))
        .collect()
}

#[test]
fn inspect_describes_a_dataset_and_names_what_it_lacks() {
    let folder = recorded(false);
    let whole = folder.json("inspect set");
    let features = json!([
        { "name": "action", "type": "numbers", "shape": [1], "names": ["lift"], "readable_episodes": 4, "readable_frames": 20 },
        { "name": "top", "type": "image", "shape": [6, 8, 3], "readable_episodes": 4, "readable_frames": 20 },
    ]);
    let expected = json!({
        "format": whole["format"], "kind": "dataset", "version": "v3.0", "robot": "arm", "fps": 10.0, "episodes": 4,
        "frames": 20, "tasks": ["lift the cube"], "features": features, "unread_features": [], "errors": [],
        "warnings": [], "extra": { "seed": 3 },
    });
    assert_eq!(whole, expected);
    assert!(folder.run("inspect set").contains("Nothing is missing"));
    folder.refuses("inspect set --mjcf out.xml", &["no scene"]);
    folder.refuses("inspect set --set seed=1", &["--set would do nothing"]);

    std::fs::remove_file(folder.path("set/data/chunk-000/file-002.parquet")).unwrap();
    let text = folder.run("inspect set");
    assert!(
        text.contains("1 error:\n  data/chunk-000/file-002.parquet, episode 2: the file is missing"),
        "{text}"
    );
    assert!(
        text.contains("8 × 6 × 3 image  15 of 20 frames can be read") && !text.contains("Nothing"),
        "{text}"
    );

    folder.write("set/meta/info.json", folder.text("set/meta/info.json").replace("v3.0", "v4.0"));
    folder.refuses("inspect set", &["info.json", "v4.0", "v2.1 and v3.0"]);
    std::fs::remove_file(folder.path("set/meta/info.json")).unwrap();
    folder.refuses("inspect set", &["meta/info.json is missing"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn inspect_says_when_it_has_no_ffmpeg_for_a_video() {
    let folder = recorded(true);
    assert_eq!(folder.json("inspect set")["errors"], json!([]));
    let output = folder.command("inspect set").env("PATH", "").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("file-000.mp4, episode 0: video needs the program ffmpeg"), "{text}");
}

#[test]
#[ignore = "needs the corpus"]
fn corpus_datasets_lack_exactly_what_inspect_says() {
    let inspect = |name: &str| {
        let path = in_corpus("lerobot").join(name);
        Folder::new().json(&format!("inspect {}", word(&path)))
    };
    let readable = |set: &Value| -> Value {
        set["features"].as_array().unwrap().iter().map(|feature| feature["readable_frames"].clone()).collect()
    };
    let missing = "the file is missing";
    let frames = json!(["meta/info.json", [], "`total_frames` is 14983, but 899 are listed"]);
    let split = json!(["meta/info.json", [], "the split `train` is \"0:50\", but 3 episodes are listed"]);

    let apple = inspect("v30_apple_storage");
    let video = "videos/observation.image/chunk-000/file-000.mp4";
    assert_eq!(brief(&apple["errors"]), json!([[video, [0, 1, 2], missing]]));
    assert_eq!(brief(&apple["warnings"]), json!([frames, split]));
    assert_eq!(readable(&apple), json!([899, 899, 0]));
    assert_eq!(apple["features"][2]["shape"], json!([720, 960, 3]));
    assert_eq!(apple["tasks"], json!(["place the apple in the plate"]));

    let old = inspect("v21_apple_storage");
    let files = (0..3).flat_map(|episode| {
        let data = format!("data/chunk-000/episode_00000{episode}.parquet");
        let video = format!("videos/chunk-000/observation.image/episode_00000{episode}.mp4");
        [data, video].map(|file| json!([file, [episode], missing]))
    });
    assert_eq!(brief(&old["errors"]), files.collect::<Value>());
    let videos = json!(["meta/info.json", [], "`total_videos` is 50, but 3 are listed"]);
    assert_eq!(brief(&old["warnings"]), json!([frames, videos, split]));
    assert_eq!(
        (&old["tasks"], &old["frames"], readable(&old)),
        (&apple["tasks"], &json!(899), json!([0, 0, 0]))
    );

    let so101 = inspect("v30_so101");
    let all: Vec<usize> = (0..50).collect();
    let files =
        ["data/chunk-000/file-000.parquet", "videos/observation.images.top_phone/chunk-000/file-000.mp4"];
    assert_eq!(
        brief(&so101["errors"]),
        files.iter().map(|file| json!([file, all, missing])).collect::<Value>()
    );
    assert_eq!((&so101["frames"], &so101["warnings"]), (&json!(22_449), &json!([])));
    assert_eq!(so101["features"][0]["names"][5], "gripper.pos");
}
