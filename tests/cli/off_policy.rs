//! SAC and TD3, through the command line.

use crate::support::Folder;

/// Hover with a curriculum that the critics observe, and a buffer that wraps around.
const TD3: &str = r#"
extends = "small.toml"
remove = ["train"]
train = { steps = 6000, worlds = 20, horizon = 5, minibatch = 32, schedule = "linear", off_policy = { method = "td3", updates = 4, warmup = 200, capacity = 500, lookahead = 2 } }
checkpoints.every = 0
"#;

/// A flow is cloned and corrected, and then a residual is learned on it.
pub(crate) const RESIDUAL: &str = r#"
extends = "flow-reinflow"
remove = ["train", "splits"]
policy = { actor = [32, 32], critic = [16] }
collect.episodes = 3
clone = { steps = 100, batch = 32 }
train = { steps = 400, worlds = 10, horizon = 10, minibatch = 32, schedule = "constant", off_policy = { updates = 10, warmup = 0, residual = 0.3 } }
eval.episodes = 4
"#;

const BRIEF: &str = "--set train.steps=320 --set train.off_policy.updates=4 --set eval.episodes=2";

#[test]
fn td3_hovers_within_half_a_million_steps() {
    let result = Folder::new().json("train quadrotor-hover-td3");
    assert!(result["env_steps"].as_u64() <= Some(500_000), "{result}");
    assert!(result["eval"]["success_rate"].as_f64() >= Some(0.95), "{result}");
}

#[test]
fn twenty_demonstrations_and_a_reward_for_success_teach_the_arm_to_pick() {
    let result = Folder::new().json("train arm-pick-demos");
    assert!(result["eval"]["success_rate"].as_f64() >= Some(0.9), "{result}");
}

#[test]
fn a_killed_run_resumes_exactly_on_any_threads_and_not_with_other_rewards() {
    let folder = Folder::new();
    folder.write("td3.toml", TD3);
    folder.run("train td3.toml --out whole --threads 1");
    let mut child = folder.start("train td3.toml --out cut", "cut", 10);
    child.kill().unwrap();
    child.wait().unwrap();
    folder.run("train cut --resume --threads 2");
    assert!(
        folder.checkpoint("cut") == folder.checkpoint("whole") && folder.log("cut") == folder.log("whole")
    );
    // At some of these, a world has just begun an episode.
    folder.run("train td3.toml --out back --set checkpoints.keep=100");
    for last in (7..12).rev() {
        let later = (last + 1..=60)
            .map(|number| folder.path(&format!("back/checkpoints/iteration-{number}.safetensors")));
        later.for_each(|path| std::fs::remove_file(path).unwrap());
        folder.run("train back --resume");
        assert!(folder.checkpoint("back") == folder.checkpoint("whole"), "{last}");
    }
    for change in ["rewards.near.weight=2", "train.off_policy.method=sac", "train.off_policy.capacity=900"] {
        let key = change.split('=').next().unwrap();
        folder.refuses(
            &format!("train cut --resume --set train.steps=7000 --set {change}"),
            &["cannot be resumed", key],
        );
    }
    folder
        .run("train td3.toml --out warm --set start_from=whole --set policy.actor=[8] --set train.steps=400");
    assert!(folder.log("warm")[0]["train/imitation_loss"].as_f64() > Some(0.0));
}

#[test]
fn recorded_datasets_and_corrections_are_replayed_and_one_without_rewards_is_refused() {
    let folder = Folder::new();
    folder.write("told.toml", "extends = 'arm-pick-demos'\nobservations.critic.cube.expr = 'body.cube.position'\ncollect.episodes = 2");
    folder.write(
        "given.toml",
        "extends = 'told.toml'\nremove = ['collect']\ndemonstrations.datasets.mine.path = 'my data'",
    );
    folder.run("collect told.toml --out my␣data");
    folder.run(&format!("train told.toml --out own {BRIEF}"));
    folder.run(&format!("train given.toml --out given {BRIEF}"));
    assert!(folder.checkpoint("own") == folder.checkpoint("given"));
    folder.run("train own --resume --set train.steps=480");
    folder
        .refuses("train own --resume --set train.steps=640 --set collect.episodes=3", &["collect.episodes"]);

    folder.write(
        "corrected.toml",
        "extends = 'told.toml'\npolicy.head.kind = 'gaussian'\nclone.steps = 5\ncorrect = { method = 'rewind', episodes = 3, steps = 5 }",
    );
    let output = folder.command(&format!("train corrected.toml {BRIEF}")).output().unwrap();
    // Two episodes of 40 frames, and three of 20; the last of each leads nowhere.
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("Replaying 135 demonstrated steps"), "{said}");

    folder.run("collect arm-pick --out plain --episodes 1");
    let plain = "train given.toml --set demonstrations.datasets.mine.path=plain";
    folder.refuses(plain, &["plain cannot be replayed", "observation.critic"]);
    folder.refuses(&format!("{plain} --set remove=['observations.critic']"), &["next.reward"]);
}

/// The reward is for being within 3 cm of the goal, which a new policy hardly ever is.
#[test]
fn hindsight_goals_teach_a_sparse_task_sooner() {
    let folder = Folder::new();
    let rate = |arguments: &str| {
        folder.json(&format!("train arm-reach-hindsight {arguments}"))["eval"]["success_rate"]
            .as_f64()
            .unwrap()
    };
    let (with, without) = (
        rate("--set eval.episodes=200"),
        rate("--set remove=['train.off_policy.hindsight'] --set eval.episodes=200"),
    );
    assert!(with > 0.85 && without < with - 0.2, "{with} against {without}");
    for (setting, words) in [
        ("train.off_policy.hindsight.command=gaol", ["hindsight", "gaol"]),
        ("train.off_policy.hindsight.achieved=site.tcp.position.z", ["hindsight", "3 values, not 1"]),
        ("commands.goal.position_range=[0,0,0]", ["hindsight", "position_range"]),
        ("train.horizon=7", ["train.horizon", "length of an episode"]),
    ] {
        folder.refuses(&format!("train arm-reach-hindsight --set {setting}"), &words);
    }
}

#[test]
fn settings_that_would_do_nothing_or_cannot_work_are_refused() {
    let folder = Folder::new();
    for (arguments, words) in [
        ("quadrotor-hover --set train.off_policy.method=sac", ["train.lambda", "would do nothing"]),
        ("quadrotor-hover-td3 --set train.overlap=true", ["train.overlap", "would do nothing"]),
        ("quadrotor-hover-td3 --set train.schedule=adaptive", ["train.schedule", "constant"]),
        ("quadrotor-hover-td3 --set train.off_policy.temperature=1", ["temperature", "would do nothing"]),
        ("quadrotor-hover-td3 --set train.off_policy.residual=0.1", ["residual", "start from"]),
        ("quadrotor-hover-td3 --set train.off_policy.capacity=10", ["capacity", "at least"]),
        ("quadrotor-hover-td3 --set train.off_policy.capacity=1e9", ["cannot train", "needed"]),
        ("quadrotor-hover-td3 --set policy.memory.size=8", ["policy", "perceptron"]),
        ("quadrotor-hover --set policy.distribution=squashed", ["distribution", "gaussian"]),
        ("arm-pick --set demonstrations.share=0.3", ["demonstrations", "train.off_policy"]),
        ("arm-pick-demos --set remove=['collect']", ["demonstrations", "nothing to replay"]),
        ("arm-pick-demos --set action.chunk=2", ["demonstrations", "chunk"]),
    ] {
        folder.refuses(&format!("train {arguments}"), &words);
    }
}

#[test]
#[ignore = "needs ONNX Runtime and a C compiler; run by `cargo xtask test`"]
fn a_squashed_policy_and_a_residual_act_in_their_exports_as_in_training() {
    let folder = Folder::new();
    folder.write("td3.toml", TD3);
    folder.write("residual.toml", RESIDUAL);
    for run in ["td3", "residual"] {
        folder.run(&format!("train {run}.toml --out {run}"));
        crate::export::assert_onnx_agrees(&folder, run, 1000, 1e-5);
        crate::export::assert_c_agrees(&folder, run);
    }
    let stored = folder.json("eval residual")["mean_return"].clone();
    assert_ne!(stored, folder.json("eval residual/checkpoints/start.safetensors")["mean_return"]);
}
