//! What was stored in each format must open in every later release. These files are never made again.

use crate::support::{Folder, in_repository};

/// The run has three iterations, and `steps` makes five.
fn assert_opens(name: &str, models: &[&str], steps: usize) {
    let folder = Folder::new();
    let files =
        ["run.json", "scenario.toml", "metrics.jsonl", "eval.json", "checkpoints/iteration-3.safetensors"];
    for file in files.iter().chain(models) {
        folder.write(
            &format!("run/{file}"),
            std::fs::read(in_repository(&format!("tests/formats/{name}/{file}"))).unwrap(),
        );
    }
    let stored: serde_json::Value = serde_json::from_slice(&folder.read("run/eval.json")).unwrap();
    let returns = [folder.json("eval run"), stored].map(|eval| eval["mean_return"].as_f64().unwrap());
    assert!((returns[0] / returns[1] - 1.0).abs() < 1e-4, "{returns:?}");

    let output = folder.command(&format!("train run --resume --set train.steps={steps}")).output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("start again"));
    assert_eq!(folder.log("run").len(), 5);
}

#[test]
fn a_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    assert_opens("1", &[], 640);
}

#[test]
fn an_articulated_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-articulated", &["models/c3a51b67-hopper.xml"], 160);
}

#[cfg(feature = "torch")]
#[test]
fn a_run_of_format_1_with_attention_and_memory_evaluates_as_it_did_and_trains_on() {
    assert_opens("1-networks", &[], 640);
}
