//! What was stored in each format must open in every later release. These files are never made again.

use std::path::Path;

use crate::support::{Folder, in_repository};

pub(crate) fn copy(from: &Path, folder: &Folder, to: &str) {
    let Ok(entries) = from.read_dir() else { return folder.write(to, std::fs::read(from).unwrap()) };
    for entry in entries.map(Result::unwrap) {
        copy(&entry.path(), folder, &format!("{to}/{}", entry.file_name().display()));
    }
}

/// The run has three iterations, and `steps` makes five.
fn assert_opens(name: &str, steps: usize) {
    let folder = Folder::new();
    copy(&in_repository(&format!("tests/formats/{name}")), &folder, "run");
    let stored: serde_json::Value = serde_json::from_slice(&folder.read("run/eval.json")).unwrap();
    let returns = [folder.json("eval run"), stored].map(|eval| eval["mean_return"].as_f64().unwrap());
    assert!((returns[0] / returns[1] - 1.0).abs() < 1e-4, "{returns:?}");

    let output = folder.command(&format!("train run --resume --set train.steps={steps}")).output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("start again"));
    assert_eq!(folder.log("run").len(), 5);
}

#[test]
fn a_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    assert_opens("1", 640);
}

#[test]
fn an_articulated_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-articulated", 160);
}

/// Its maps are a track's file and one of each generator, so it also holds those to their seeds.
#[test]
fn a_driving_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-driving", 640);
}

/// It has terrain, a teacher, symmetry and curiosity.
#[test]
fn a_legged_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-legged", 160);
}

#[test]
fn a_swarms_run_of_format_1_with_replay_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-swarm", 320);
}

#[cfg(feature = "torch")]
#[test]
fn a_run_of_format_1_with_attention_and_memory_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-networks", 640);
}

/// Its anchor reads the demonstrations again.
#[cfg(feature = "torch")]
#[test]
fn a_run_of_format_1_with_an_action_expert_and_a_dataset_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-expert", 320);
}

/// Its checkpoint holds a replay buffer, and it reads its demonstrations again.
#[test]
fn an_off_policy_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-off-policy", 200);
}
