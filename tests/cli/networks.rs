//! Policies that need libtorch, in a build with it and in one without.

use crate::support::Folder;

const MEMORY: &str = "--set policy.memory.size=8";
/// A camera that looks down at the ground, with a critic that sees it too.
const SEEING: &str = r#"
extends = "small.toml"
cameras.down = { body = "base", rpy = [0, 1, 0], resolution = [10, 6], outputs = ["color", "depth"], far = 3 }
policy = { precision = "bf16", vision = { critic = ["down.depth"], features = 8 } }
"#;

#[cfg(not(feature = "torch"))]
#[test]
fn a_build_without_the_feature_gives_the_command_to_run_and_makes_nothing() {
    let folder = Folder::new();
    folder.write("it's mine.toml", SEEING);
    let words = ["train", "it's mine.toml", "--out", "$run", "--set", "policy.actor=[8, 8]"];
    let output = folder.command(&words.map(|word| word.replace(' ', "␣")).join(" ")).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains("feature `torch`"), "{message}");
    assert!(!folder.path("$run").exists() && !folder.path("runs").exists());

    // A shell must read the command back as the words that were given.
    let line = &message[message.find("cargo run").unwrap()..].lines().next().unwrap();
    let read =
        std::process::Command::new("sh").args(["-c", &format!("printf '%s\\n' {line}")]).output().unwrap();
    let manifest = crate::support::in_repository("xtask/Cargo.toml");
    let cargo = ["cargo", "run", "--quiet", "--manifest-path", manifest.to_str().unwrap(), "--", "run"];
    assert_eq!(
        String::from_utf8(read.stdout).unwrap().lines().collect::<Vec<_>>(),
        [&cargo[..], &words].concat()
    );

    for settings in [MEMORY, "--set policy.engine=torch"] {
        let mut inside = folder.command(&format!("train quadrotor-hover {settings}"));
        let output = inside.current_dir(crate::support::in_repository("docs")).output().unwrap();
        assert!(
            String::from_utf8_lossy(&output.stderr).contains("cargo xtask run train quadrotor-hover --set")
        );
    }
    let run = crate::support::in_repository("tests/formats/1-networks");
    let eval = format!("eval {} --episodes 3", crate::support::word(&run));
    folder.refuses(&eval, &["feature `torch`", "-- run eval ", "--episodes 3"]);
    assert!(folder.run("inspect it's␣mine.toml").contains("[policy.vision]"));
    assert!(folder.json("bench it's␣mine.toml --worlds 16")["env_steps_per_s"].as_f64().unwrap() > 0.0);
}

/// Pitfalls T3 and T6.
#[cfg(feature = "torch")]
#[test]
fn convolutional_and_recurrent_runs_resume_exactly_and_evaluate_as_in_training() {
    let folder = Folder::new();
    folder.write("seeing.toml", SEEING);
    for (name, scenario) in
        [("seeing", "seeing.toml".to_owned()), ("recurrent", format!("small.toml {MEMORY}"))]
    {
        let straight = folder
            .json(&format!("train {scenario} --out {name}-straight --threads 1 --set train.steps=12000"));
        folder.run(&format!("train {scenario} --out {name} --set train.steps=3000"));
        folder.run(&format!("train {name} --resume --threads 3 --set train.steps=12000"));
        assert!(folder.checkpoint(name) == folder.checkpoint(&format!("{name}-straight")));
        assert_eq!(folder.json(&format!("eval {name}"))["mean_return"], straight["eval"]["mean_return"]);
    }
    folder.refuses("train recurrent --resume --set policy.memory.size=9", &["policy.memory.size: 8 → 9"]);
    folder.refuses("eval seeing --set cameras.down.resolution=[8,8]", &["images.down.depth.shape"]);
}

#[cfg(feature = "torch")]
#[test]
fn a_perceptron_can_change_engines_on_resuming() {
    let folder = Folder::new();
    folder.run("train small.toml --out run --set train.steps=2000");
    let resumed = folder.json("train run --resume --set train.steps=3000 --set policy.engine=torch");
    let native = folder.json("train small.toml --out native --set train.steps=3000");
    let [resumed, native] = [resumed, native].map(|run| run["eval"]["mean_return"].as_f64().unwrap());
    assert!((resumed - native).abs() < 1e-3 * native.abs(), "{resumed} for {native}");
}

/// Pitfall C5.
#[cfg(feature = "torch")]
#[test]
fn images_or_layers_that_cannot_fit_in_memory_are_refused_before_anything_is_made() {
    let folder = Folder::new();
    folder.write("seeing.toml", SEEING);
    let large = "train seeing.toml --out run --set cameras.down.resolution=[1024,1024] --set train.worlds=16";
    for more in
        ["train.horizon=10000 --set train.worlds=64", "train.minibatch=16 --set policy.vision.features=8192"]
    {
        folder.refuses(&format!("{large} --set {more}"), &["cannot train", "free memory"]);
    }
    assert!(!folder.path("run").exists());
}
