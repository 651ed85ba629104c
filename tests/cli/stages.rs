//! Collecting, cloning, correcting and fine-tuning.

use serde_json::Value;

use crate::support::{Folder, without};

/// Every stage, cut down to a second or so.
pub(crate) const STAGED: &str = r#"
extends = "flow-reinflow"
policy = { actor = [32, 32], critic = [16] }
action.chunk = 4
collect.episodes = 5
clone = { steps = 400, batch = 32 }
correct = { episodes = 6, steps = 100 }
train = { steps = 640, worlds = 32, minibatch = 160, critic_warmup = 1, anchor = { cloning = 0.1, kl = 0.1 } }
eval.episodes = 16
checkpoints = { every = 0, keep = 100 }
splits."<b>heavy".scene.cube.mass = 0.2
"#;

/// Only the cloning, from a dataset that is there.
const GIVEN: &str = r#"
extends = "staged.toml"
remove = ["collect", "correct", "train.anchor", "splits"]
clone.datasets.mine.path = "my data"
train.steps = 0
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("staged.toml", STAGED);
    folder.write("given.toml", GIVEN);
    folder
}

fn without_format(evaluation: Value) -> Value {
    without(evaluation, &["format", "splits", "before"])
}

#[test]
fn the_stages_run_in_one_command_and_go_on_exactly_from_within_one() {
    let folder = folder();
    let evaluation = folder.json("train staged.toml --out run")["eval"].clone();
    for (arguments, expected) in [
        ("run", &evaluation),
        ("run --split one-step", &evaluation["splits"]["one-step"]),
        ("run/correct-1", &evaluation["before"]),
        ("run/checkpoints/start.safetensors --split <b>heavy", &evaluation["before"]["splits"]["<b>heavy"]),
    ] {
        assert_eq!(
            without_format(folder.json(&format!("eval {arguments}"))),
            without_format(expected.clone()),
            "{arguments}"
        );
    }
    assert_ne!(evaluation["mean_return"], evaluation["splits"]["one-step"]["mean_return"]);
    let report = folder.text("run/report.html");
    assert!(
        report.contains("before and after")
            && report.contains("&lt;b&gt;heavy")
            && !report.contains("<b>heavy")
    );

    // What a kill in the middle of cloning leaves.
    let whole = folder.checkpoint("run");
    ["checkpoints", "correct-1"]
        .iter()
        .for_each(|name| std::fs::remove_dir_all(folder.path("run").join(name)).unwrap());
    for step in (200..=400).step_by(50) {
        std::fs::remove_file(folder.path(&format!("run/clone/checkpoints/iteration-{step}.safetensors")))
            .unwrap();
    }
    std::fs::remove_file(folder.path("run/eval.json")).unwrap();
    std::fs::rename(folder.path("run"), folder.path("moved")).unwrap();
    folder.refuses("train moved --resume --set clone.steps=500", &["cannot be resumed", "clone.steps"]);
    assert_eq!(folder.json("train moved --resume")["eval"], evaluation);
    assert!(folder.checkpoint("moved") == whole);
    assert_eq!(folder.json("train moved --resume --set train.steps=960")["iterations"], 3);
}

/// Pitfall F7 too: a policy needs neither its place nor its data.
#[test]
fn another_scenario_takes_up_a_dataset_and_a_cloned_policy() {
    let folder = folder();
    assert_eq!(folder.json("collect staged.toml --out my␣data --episodes 2")["episodes"], 2);
    let collected = folder.json("collect staged.toml --out my␣data");
    assert_eq!((&collected["episodes"], &collected["frames"]), (&5.into(), &200.into()));
    let cloned = folder.json("train given.toml --out cloned");
    assert_eq!(cloned["env_steps"], 0);

    // Collecting in two goes gave the same episodes as the stage does in one.
    folder.write("whole.toml", "extends = 'given.toml'\nremove = ['clone.datasets']\ncollect.episodes = 5");
    assert_eq!(folder.json("train whole.toml --out whole")["eval"], cloned["eval"]);

    std::fs::remove_dir_all(folder.path("my data")).unwrap();
    folder.write(
        "tune/tune.toml",
        "extends = '../given.toml'\nremove = ['clone']\nstart_from = '../cloned/clone'\ntrain.steps = 640",
    );
    assert_eq!(folder.json("train tune/tune.toml --out tuned")["eval"]["before"], cloned["eval"]);
    folder.refuses("train tune/tune.toml --set policy.actor=[8]", &["cannot start from", "other networks"]);
    folder
        .refuses("train tune/tune.toml --set action.chunk=2", &["cannot start from", "action.chunk: 4 → 2"]);
    std::fs::remove_dir_all(folder.path("cloned")).unwrap();
    assert_eq!(folder.json("train tuned --resume --set train.steps=960")["eval"]["before"], cloned["eval"]);
}

#[test]
fn rewinding_corrects_only_the_failures_from_before_their_end() {
    let folder = folder();
    let settings =
        "--set correct.method=rewind --set correct.back=0.9 --set clone.steps=1 --set train.steps=0";
    folder.run(&format!("train staged.toml --out run {settings}"));
    let dataset = rollcage_dataset::Dataset::open(folder.path("run/correct-1/corrections")).unwrap();
    assert_eq!(dataset.lengths().map(|(_, length)| length).collect::<Vec<_>>(), [12; 6]);
}

#[test]
fn stages_and_datasets_that_do_not_fit_are_refused_before_a_run_is_made() {
    let folder = folder();
    folder.refuses("train given.toml", &["my data"]);
    folder.run("collect staged.toml --out my␣data --episodes 1");
    for (arguments, words) in [
        ("given.toml --set simulation.control_rate=20", &["10 frames a second", "20 control steps"][..]),
        (
            "given.toml --set observations.actor.time.expr=time",
            &["clone.datasets.mine.state.time", "column `time`"],
        ),
        ("given.toml --set clone.datasets.mine.action.griper.unit=mm", &["griper", "did you mean `gripper`"]),
        ("given.toml --set clone.datasets.mine.episodes=2", &["it has only 1"]),
        ("staged.toml --set splits.far.observations.actor.time.expr=time", &["splits.far", "time: added"]),
        ("staged.toml --set splits.far.train.steps=1", &["splits.far.train", "would do nothing"]),
        ("staged.toml --set eval.denoising_steps=3", &["1, 2, 4 or 8"]),
        ("staged.toml --set train.clip=0.2", &["train.clip", "0.01"]),
        ("arm-pick --set train.groups.size=8", &["train.horizon", "must be 40"]),
        ("arm-pick --set collect.episodes=1 --set clone.steps=1", &["only an action expert"]),
        ("arm-pick --set train.steps=0", &["train.steps"]),
    ] {
        folder.refuses(&format!("train {arguments}"), words);
    }
    assert!(!folder.path("runs").exists());
    folder.refuses("collect quadrotor-hover --out none", &["no expert"]);
    folder.refuses("collect staged.toml --out none --set episode.duration=0.3", &["succeeded in only 0"]);
}

#[cfg(feature = "torch")]
#[test]
fn each_vision_language_scenario_runs_whole_and_reads_new_sentences() {
    let folder = Folder::new();
    let small = "--set collect.episodes=4 --set clone.steps=10 --set clone.batch=16 --set eval.episodes=4 \
                 --set train.worlds=16 --set train.minibatch=96 --set train.steps=768 --set remove=['splits']";
    for name in ["vla-flow-ppo", "vla-flow-grpo", "vla-token-grpo"] {
        assert_eq!(folder.json(&format!("train {name} --out {name} {small}"))["iterations"], 4, "{name}");
    }
    assert!(folder.text("vla-flow-ppo/report.html").contains("The instruction was"));
    let returns = ["tabletop.target=0", "tabletop.held_out=['phrasings']"].map(|change| {
        folder.json(&format!("eval vla-flow-ppo --set {change}"))["mean_return"].as_f64().unwrap()
    });
    assert_ne!(returns[0], returns[1]);
}
