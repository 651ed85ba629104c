//! The SO-101, and LeRobot's names and units.

use rollcage_dataset::Dataset;
use serde_json::Value;

use crate::support::{Folder, in_corpus};

const SMALL: &str = "--set cameras.front.resolution=[16,12] --set cameras.wrist.resolution=[16,12]";

#[test]
fn the_expert_puts_the_cube_on_the_plate() {
    let result = Folder::new().json(&format!("simulate so101-put --expert --worlds 64 {SMALL}"));
    assert!(result["successes"].as_u64() > Some(60), "{result}");
}

#[test]
fn a_recording_has_lerobots_units_and_is_read_back_in_the_tasks() {
    let folder = Folder::new();
    folder.write("radians.toml", "extends = 'so101-put'\nremove = ['lerobot']");
    let [theirs, own] = [("so101-put", "theirs"), ("radians.toml", "own")].map(|(scenario, out)| {
        folder.run(&format!("collect {scenario} --episodes 1 --out {out} {SMALL}"));
        Dataset::open(folder.path(out)).unwrap().reader(&["action"], &[]).unwrap()(0).unwrap().numbers["action"].clone()
    });
    for (theirs, own) in theirs.chunks(6).zip(own.chunks(6)) {
        assert!((theirs[2] - 100.0 * own[2] / 1.69).abs() < 1e-3);
        assert!((theirs[5] - 100.0 * (own[5] + 0.17453) / 1.91986).abs() < 1e-3);
    }

    // The third is as a real robot's, with nothing of Rollcage's in it.
    folder.succeeds("cp -r theirs real; rm real/meta/rollcage*");
    let losses = ["own", "theirs", "real"].map(|path| {
        let brief = "--set clone.steps=1 --set train.steps=0 --set eval.episodes=1";
        folder.run(&format!("inspect {path}"));
        folder.run(&format!(
            "train so101-put --out {path}-run --set clone.datasets.one.path={path} {brief} {SMALL}"
        ));
        folder.log(&format!("{path}-run/clone"))[0]["train/loss"].as_f64().unwrap()
    });
    assert!(losses.iter().all(|loss| (loss - losses[0]).abs() < 1e-4), "{losses:?}");
}

#[test]
#[ignore = "needs the corpus"]
fn a_recording_has_the_features_of_the_corpus_so101() {
    let folder = Folder::new();
    folder.run(
        "collect so101-put --episodes 1 --out own --set episode.duration=0.1 --set episode.success=time>0",
    );
    let [own, real] = [folder.path("own"), in_corpus("lerobot/v30_so101")].map(|path| {
        serde_json::from_slice::<Value>(&std::fs::read(path.join("meta/info.json")).unwrap()).unwrap()
    });
    for key in ["/robot_type", "/features/action/names", "/features/observation.state/names"] {
        assert_eq!(own.pointer(key).unwrap(), real.pointer(key).unwrap());
    }
    assert_eq!(own["fps"].as_f64(), real["fps"].as_f64());
    assert_eq!(
        own["features"]["observation.images.front"]["shape"],
        real["features"]["observation.images.top_phone"]["shape"]
    );
}
