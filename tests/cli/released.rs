//! What was stored in each format must open in every later release. These files are never made again.

use crate::support::{Folder, in_repository};

#[test]
fn a_run_of_format_1_evaluates_as_it_did_and_trains_on() {
    let folder = Folder::new();
    for file in
        ["run.json", "scenario.toml", "metrics.jsonl", "eval.json", "checkpoints/iteration-3.safetensors"]
    {
        folder.write(
            &format!("run/{file}"),
            std::fs::read(in_repository(&format!("tests/formats/1/{file}"))).unwrap(),
        );
    }
    let stored: serde_json::Value = serde_json::from_slice(&folder.read("run/eval.json")).unwrap();
    let returns = [folder.json("eval run"), stored].map(|eval| eval["mean_return"].as_f64().unwrap());
    assert!((returns[0] / returns[1] - 1.0).abs() < 1e-4, "{returns:?}");

    let output = folder.command("train run --resume --set train.steps=640").output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("start again"));
    assert_eq!(folder.log("run").len(), 5);
}
