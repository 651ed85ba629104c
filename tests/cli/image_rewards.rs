//! Rewards from a sentence and from a classifier.

use crate::support::Folder;

/// `arm-find`, with a classifier of pictures that an expert took in the place of the sentence.
const CLASSIFIED: &str = r#"
extends = "arm-find"
remove = ["image_rewards"]
cameras.down.resolution = [32, 32]
expert.rules.go.tool = "[body.ball.position.xy, 0.2]"
image_rewards.seen = { camera = "down", classifier = { path = "shown", last = 2, steps = 100 } }
train.steps = 16_000
eval.episodes = 200
"#;

fn with_dataset() -> Folder {
    let folder = Folder::new();
    folder.write("classified.toml", CLASSIFIED);
    folder.run("collect classified.toml --episodes 40 --out shown");
    folder
}

#[test]
fn a_classifier_alone_teaches_ppo_grpo_and_sac_the_task() {
    let folder = with_dataset();
    folder
        .write("groups.toml", "extends = 'classified.toml'\ntrain.groups = { size = 8, outcome = 'return' }");
    folder.write(
        "sac.toml",
        "extends = 'classified.toml'\nremove = ['train']\nimage_rewards.seen.every = 1
train = { steps = 3200, worlds = 16, horizon = 4, minibatch = 64, gamma = 0.8, learning_rate = 3e-3, schedule = 'constant', off_policy = { updates = 60, warmup = 300, temperature = 0.02 } }",
    );
    for run in ["classified", "groups", "sac"] {
        let result = folder.json(&format!("train {run}.toml --out {run}"))["eval"].clone();
        assert!(
            result["success_rate"].as_f64() > Some(0.5) && result["mean_return"] == 0.0,
            "{run}: {result}"
        );
    }
    let log = folder.log("classified");
    let scores = [&log[0], log.last().unwrap()].map(|row| row["train/image_reward"].as_f64().unwrap());
    assert!(scores[1] > scores[0] + 0.3, "{scores:?}");
    // One frame in four is scored.
    assert!((4.0 * log[0]["train/reward"].as_f64().unwrap() - scores[0]).abs() < 1e-5);
}

#[test]
fn a_run_resumes_exactly_and_what_cannot_be_scored_is_refused() {
    let folder = with_dataset();
    let brief = "train classified.toml --set image_rewards.seen.classifier.steps=3 --set image_rewards.seen.every=3 --set train.overlap=true";
    folder.run(&format!("{brief} --out whole --set train.steps=1536"));
    folder.run(&format!("{brief} --out cut --set train.steps=512 --threads 1"));
    folder.run("train cut --resume --set train.steps=1536");
    assert!(
        folder.checkpoint("cut") == folder.checkpoint("whole") && folder.log("cut") == folder.log("whole")
    );
    for (setting, words) in [
        ("image_rewards.seen.camera=dawn", ["dawn", "did you mean `down`?"]),
        ("image_rewards.seen.goal=ball", ["image_rewards.seen", "not both"]),
        ("image_rewards.seen.classifier.feature=top", ["no colour image `top`", "observation.images.down"]),
        ("image_rewards.seen.classifier.last=9", ["0 do not", "needs both"]),
        ("remove=['image_rewards.seen.classifier.last']", ["no number `next.reward`", "`last`"]),
        ("remove=['image_rewards']", ["rewards", "at least one"]),
        ("train.groups.size=8", ["image_rewards", "train.groups.outcome"]),
    ] {
        folder.refuses(&format!("train classified.toml --set {setting}"), &words);
    }
    folder.refuses(
        "train arm-find --set image_rewards.sentence.model=shown",
        &["cannot load the model", "config.json"],
    );
}

#[test]
#[ignore = "needs Hugging Face; run by `cargo xtask test`"]
fn siglip_scores_a_scenarios_frames() {
    let folder = Folder::new();
    let brief = "--set train.worlds=2 --set train.minibatch=8 --set train.steps=8 --set eval.episodes=1";
    // The ball is beneath the camera, which cannot move.
    let still = "--set scene.ball.position=[0.5,0,0.03] --set start.bodies.ball.position_range=[0,0,0] --set action.clip.tool_x=[0.5,0.501] --set action.clip.tool_y=[0,0.001]";
    folder.run(&format!("train arm-find --out run {brief} {still}"));
    assert!(folder.log("run")[0]["train/image_reward"].as_f64() > Some(0.9), "{:?}", folder.log("run"));
}
