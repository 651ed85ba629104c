//! `rollcage compare`.

use serde_json::{Value, json};

use crate::support::Folder;

fn verdicts(result: &Value) -> Vec<&str> {
    result["differences"].as_array().unwrap().iter().map(|one| one["verdict"].as_str().unwrap()).collect()
}

#[test]
fn seeds_are_grouped_and_only_a_difference_beyond_noise_is_called_one() {
    let folder = Folder::new();
    let arms =
        [("base", "train.epochs=2"), ("alike", "train.epochs=3"), ("<b>paid", "rewards.gift.expr=\"100\"")];
    let mut returns = Vec::new();
    for ((name, change), seed) in arms.iter().flat_map(|arm| (0..4).map(move |seed| (arm, seed))) {
        let quick = format!(
            "--seed {seed} --set train.steps=3000 --set episode.duration=0.05 --set train.epochs=2 --set {change}"
        );
        let result = folder.json(&format!("train small.toml --out {name}/{seed} {quick}"));
        returns.push(result["eval"]["mean_return"].as_f64().unwrap());
    }
    let result = folder.json("compare base alike <b>paid");
    assert_eq!(verdicts(&result)[1..], ["within_noise", "within_noise", "higher"], "{result}");
    assert_eq!(result["groups"][1]["settings"]["train.epochs"], 3);
    assert_eq!(result["groups"][0]["seeds"], json!([0, 1, 2, 3]));
    returns[..4].sort_by(f64::total_cmp);
    let own = &result["groups"][0]["figures"]["return"];
    assert_eq!(own["iqm"], 0.5 * (returns[1] + returns[2]));
    assert!(
        own["interval"][0].as_f64() < own["iqm"].as_f64() && own["interval"][1].as_f64() <= Some(returns[3])
    );

    let (text, page) = (folder.run("compare base alike <b>paid"), folder.text("compare.html"));
    for words in ["is within noise", "differ in `rewards`, so they were not scored alike", "train.epochs"] {
        assert!(text.contains(words) && page.contains(words), "{text}");
    }
    assert!(page.contains("&lt;b&gt;paid") && !page.contains("<b>") && page.contains("<polygon"));

    let few = folder.json("compare base/0 base/1 base/2 <b>paid/0 <b>paid/1 <b>paid/2 alike/0");
    assert_eq!(
        (verdicts(&few), &few["groups"][2]["figures"]["return"]["interval"]),
        (vec!["too_few_seeds"; 4], &Value::Null)
    );
    folder.refuses("compare base base/1", &["same settings and seed"]);
    folder.refuses("compare base nothing", &["nothing is not a run"]);
    std::fs::remove_file(folder.path("base/2/eval.json")).unwrap();
    folder.refuses("compare base", &["base/2 has not been trained to its end", "--resume"]);
}
