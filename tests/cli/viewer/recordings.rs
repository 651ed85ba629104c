//! MCAP files, and corrections.

use serde_json::{Value, json};

use super::{Viewer, latest, plotted, stored_run};
use crate::support::{Folder, in_corpus, word};

fn bag(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.python("viewer/read_bag.py", &[name])).unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    value
        .as_array()
        .map_or_else(|| vec![value.as_f64().unwrap()], |all| all.iter().flat_map(numbers).collect())
}

#[test]
#[ignore = "needs rosbags; run by `cargo xtask test`"]
fn rosbags_reads_an_evaluations_episodes_and_finds_their_returns() {
    for name in ["1", "1-legged", "1-driving", "1-swarm"] {
        let folder = stored_run(name);
        let (record, read) = (
            folder.json("eval run --record out.mcap --film 2,0")["record"].clone(),
            bag(&folder, "out.mcap"),
        );
        for episode in record["episodes"].as_array().unwrap() {
            let steps = read["/episode"].as_array().unwrap().iter().zip(read["/reward"].as_array().unwrap());
            let own = steps
                .filter(|step| step.0["data"] == episode["number"])
                .map(|step| step.1["data"].as_f64().unwrap());
            let (rewards, expected): (Vec<f64>, _) = (own.collect(), episode["return"].as_f64().unwrap());
            assert_eq!(rewards.len() as f64, episode["length"]);
            assert!((rewards.iter().sum::<f64>() - expected).abs() < 1e-4 * (1.0 + expected.abs()), "{name}");
        }
    }
    let folder = stored_run("1");
    folder.refuses("eval run --record run/run.json", &["an .mcap file"]);
    folder.refuses("eval run --record a.mcap --film 100000", &["numbered from 0"]);
}

#[test]
#[ignore = "needs rosbags; run by `cargo xtask test`"]
fn and_finds_in_the_pages_recordings_what_the_page_showed() {
    let folder = Folder::new();
    let record = |subject: &str| {
        let viewer = Viewer::paused(&folder, &format!("view {subject}"));
        let shown = viewer.order(json!([{ "record": true }, "step", "step", "step"]));
        viewer.order(json!(["step", { "record": false }]));
        (shown, bag(&folder, &format!("recordings/{subject}-1.mcap")))
    };
    let (shown, read) = record("quadruped-floor");
    let (joints, base) = (&read["/joint_states"][3], latest(&shown, "actor.base"));
    assert_eq!(
        (&joints["position"], &joints["name"][0]),
        (&shown["state"]["joints"], &shown["about"]["joints"][0]["name"])
    );
    assert_eq!(joints["header"]["stamp"], json!({ "sec": 0, "nanosec": 60_000_000 }));
    for place in [
        &read["/odom"][3]["pose"]["pose"]["position"],
        &read["/tf"][3]["transforms"][0]["transform"]["translation"],
    ] {
        assert_eq!(*place, json!({ "x": base[0], "y": base[1], "z": base[2] }));
    }

    let (shown, read) = record("put-in");
    let (name, png) =
        (shown["about"]["cameras"][0].as_str().unwrap(), shown["view"]["cameras"][0].as_str().unwrap());
    let seen =
        image::load_from_memory(&base64::Engine::decode(&super::BASE64_STANDARD, png).unwrap()).unwrap();
    let pixels = numbers(&read[format!("/{}/image_raw", name.replace('.', "/"))][3]["data"]);
    assert!(pixels.into_iter().eq(seen.into_bytes().into_iter().map(f64::from)));
    assert_eq!(read["/instruction"][0]["data"], shown["state"]["asked"]);
    assert!(record("lidar-nav").1["/scan"][0]["ranges"].as_array().unwrap().len() > 8);
}

#[test]
fn a_correction_is_saved_as_a_dataset_that_the_viewer_plays() {
    let folder = stored_run("1");
    let viewer = Viewer::paused(&folder, "view run --out saved");
    viewer.steps(3);
    viewer.refuses(json!("save_correction"), "nothing to save");
    let taken = viewer.order(json!([{ "drive": "hand" }, { "output": [0, 0.5] }, "step", { "output": [0, -0.5] }, "step", { "drive": "policy" }, "step"]));
    let said = viewer.order(json!(["save_correction"]))["notices"][0]["text"].clone();
    let (saved, path) = said.as_str().unwrap().lines().next().unwrap().split_once(" of ").unwrap();
    assert!(said.as_str().unwrap().contains("one of the evaluation's"));
    assert_eq!(saved, "Saved 2 frames as episode 0");
    assert_eq!(folder.json(&format!("inspect {path}"))["errors"], json!([]));

    let (player, output) = (
        Viewer::paused(&folder, &format!("view {path}")),
        taken["about"]["outputs"][0]["name"].as_str().unwrap(),
    );
    assert_eq!(plotted(&player.steps(1), &format!("action {output}")), plotted(&taken, output)[4..6]);
    player.refuses(json!({ "episode": 1 }), "no frames of an episode 1");
}

#[test]
#[ignore = "needs the corpus; run by `cargo xtask test`"]
fn a_corpus_dataset_without_its_videos_shows_its_numbers_and_says_what_is_missing() {
    let (folder, path) = (Folder::new(), in_corpus("lerobot/v30_apple_storage"));
    let reply = Viewer::paused(&folder, &format!("view {}", word(&path))).steps(2);
    assert!(reply["error"].as_str().unwrap().contains("file-000.mp4, episode 0: the file is missing"));
    assert_eq!(plotted(&reply, reply["about"]["plots"][0]["name"].as_str().unwrap()).len(), 3);
}
