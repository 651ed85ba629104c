//! A tiny SmolVLA that LeRobot has built, on the SO-101, through the command line.

use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

use crate::support::{Folder, in_repository};

const TUNED: &str = r#"
extends = "so101-put"
remove = ["policy.head"]
action.chunk = 5
episode = { duration = 0.5, success = "time > 0" }
cameras.front.resolution = [40, 30]
cameras.wrist.resolution = [16, 16]
policy = { critic = [8], vla.model = "tiny" }
train = { steps = 96, worlds = 16, horizon = 3, epochs = 1, minibatch = 48, learning_rate = 1e-4, schedule = "constant" }
eval.episodes = 2
"#;

const CLONED: &str = r#"
extends = "tuned.toml"
collect.episodes = 2
clone = { steps = 6, batch = 7, accumulate = 2 }
policy.vla = { tune = "lora", tune_in_cloning = "all", rank = 2, statistics = "demonstrations" }
train.anchor = { kl = 0.1, cloning = 0.1 }
"#;

fn lerobot(folder: &Folder, arguments: &[&str]) -> String {
    let python =
        std::env::var_os("ROLLCAGE_LEROBOT_PYTHON").expect("`cargo xtask test` sets ROLLCAGE_LEROBOT_PYTHON");
    let output = Command::new(python).args(arguments).current_dir(folder.path("")).output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{said}");
    said
}

/// A folder with the scenarios, and copies of two checkpoints. `base` has the cameras and the statistics' names of
/// `lerobot/smolvla_base`.
pub(crate) fn with_checkpoints() -> Folder {
    static MADE: OnceLock<String> = OnceLock::new();
    let folder = Folder::new();
    let made = MADE.get_or_init(|| {
        let (root, peer) = (
            concat!(env!("CARGO_TARGET_TMPDIR"), "/smolvla"),
            in_repository("policies/tests/smolvla_peer.py"),
        );
        let [tiny, base] = ["tiny", "base"].map(|name| format!("{root}/{name}"));
        let keys =
            [r#"cameras=["camera1","camera2","camera3"]"#, r#"statistics="so100.buffer""#, "chunk_size=30"];
        lerobot(
            &folder,
            &[&[peer.to_str().unwrap(), "make", "tiny", &tiny, "and", "tiny", &base][..], &keys].concat(),
        );
        root.to_owned()
    });
    folder.succeeds(&format!("cp -r '{made}'/* ."));
    folder.write("tuned.toml", TUNED);
    folder.write("cloned.toml", CLONED);
    folder
}

fn edit(folder: &Folder, name: &str, change: impl FnOnce(&mut Value)) {
    let mut content: Value = serde_json::from_slice(&folder.read(name)).unwrap();
    change(&mut content);
    folder.write(name, content.to_string());
}

/// Pitfall F7 is among these.
#[test]
#[ignore = "needs LeRobot and Hugging Face; run by `cargo xtask test`"]
fn lerobot_acts_as_the_tuned_policy_does_and_so_does_what_was_written_back() {
    let folder = with_checkpoints();
    // As LeRobot 0.7 saves it.
    edit(&folder, "tiny/policy_preprocessor.json", |all| {
        all["steps"][3]["artifacts"] = json!({ "tokenizer_name": "tokenizer" });
        all["steps"][3]["config"]["tokenizer_name"] = "tokenizer".into();
    });
    // This LeRobot's transformers shifts the patches.
    let shifted = "--set policy.vla.shifted_patches=true";
    let result = folder.json(&format!("train cloned.toml --out run {shifted}"))["eval"].clone();
    assert_ne!(result["mean_return"], result["before"]["mean_return"]);
    folder.succeeds("mv run moved; rm -r tiny moved/demonstrations");
    assert_eq!(folder.json("eval moved")["mean_return"], result["mean_return"]);

    folder.run("export moved --format lerobot --out back");
    assert!(lerobot(&folder, &["back/check.py"]).contains("passed"));
    let again =
        folder.json(&format!("train tuned.toml --set policy.vla.model=back --set train.steps=0 {shifted}"));
    assert_eq!(again["eval"]["mean_return"], result["mean_return"]);
    let config: Value = serde_json::from_slice(&folder.read("back/config.json")).unwrap();
    assert_eq!(config["input_features"]["observation.images.front"]["shape"], json!([3, 30, 40]));
    assert_eq!(config["n_action_steps"], 5);
    folder.refuses("export moved --format onnx", &["--format lerobot or ros2"]);
    folder.run("train small.toml --out plain --set train.steps=1000");
    folder.refuses("export plain --format lerobot", &["policy.vla"]);
}

/// Pitfall F2.
#[test]
#[ignore = "needs LeRobot and Hugging Face; run by `cargo xtask test`"]
fn every_flow_method_starts_from_a_ratio_of_one_and_changes_only_what_is_tuned() {
    let folder = with_checkpoints();
    let groups = "train.groups={size=4,outcome='return'}";
    for (run, settings, [vision, language]) in [
        ("sde", "train.accumulate=2".to_owned(), [false, false]),
        ("noise", "train.flow.method=noise --set policy.vla.tune=all".to_owned(), [true, true]),
        ("groups", format!("{groups} --set policy.vla.tune=lora --set train.accumulate=3"), [false, true]),
        ("coarse", "policy.precision=bf16".to_owned(), [false, false]),
    ] {
        folder.run(&format!("train tuned.toml --out {run} --set {settings}"));
        let divergences: Vec<f64> =
            folder.log(run).iter().map(|row| row["train/kl"].as_f64().unwrap()).collect();
        assert!(
            divergences.len() == 2
                && divergences.iter().all(|kl| *kl < if run == "coarse" { 1e-4 } else { 1e-7 }),
            "{run}: {divergences:?}"
        );

        let files = [folder.read(&format!("{run}/checkpoints/start.safetensors")), folder.checkpoint(run)];
        let [old, new] = files.each_ref().map(|bytes| safetensors::SafeTensors::deserialize(bytes).unwrap());
        let changes = |part: &str| {
            let mut own = new.iter().filter(|(name, _)| {
                name.starts_with("actor.network") && name.contains(part) && !name.ends_with("lora_A")
            });
            own.any(|(name, new)| {
                old.tensor(name)
                    .map_or(new.data().iter().any(|byte| *byte != 0), |old| old.data() != new.data())
            })
        };
        let parts = ["vision_model", "text_model", "lm_expert", "state_proj", "lm_head"];
        assert_eq!(parts.map(changes), [vision, language, true, true, false], "{run}");
    }
    folder.refuses("train tuned.toml --set train.flow.method=reinflow", &["ReinFlow", "noise"]);
}

#[test]
#[ignore = "needs LeRobot and Hugging Face; run by `cargo xtask test`"]
fn training_resumes_exactly_on_any_threads() {
    let folder = with_checkpoints();
    folder.run("train cloned.toml --out whole --threads 2");
    folder.run("train cloned.toml --out cut --threads 1 --set train.steps=48");
    folder.run("train cut --resume --threads 1 --set train.steps=96");
    assert!(
        folder.checkpoint("cut") == folder.checkpoint("whole") && folder.log("cut") == folder.log("whole")
    );
    folder.refuses(
        "train cut --resume --set train.steps=200 --set policy.vla.rank=3",
        &["cannot be resumed", "policy.vla.rank"],
    );
    folder.run("train tuned.toml --set start_from=whole");
    let degrees = "--set lerobot.action.gripper.to=[0,1]";
    folder.refuses(&format!("train tuned.toml --set start_from=whole {degrees}"), &["other networks"]);
}

/// Pitfalls F7 and F8.
#[test]
#[ignore = "needs LeRobot and Hugging Face; run by `cargo xtask test`"]
fn a_checkpoint_that_is_damaged_or_does_not_fit_is_refused_by_name() {
    let folder = with_checkpoints();
    let small =
        "--set cameras.front.resolution=[16,16] --set cameras.wrist.resolution=[16,16] --set eval.episodes=1";
    let brief = "--set collect.episodes=1 --set clone.steps=1 --set clone.batch=2 --set train.steps=0";
    let base = format!("train so101-smolvla --set policy.vla.model=base {small} {brief}");
    folder.run(&format!("{base} --out fitted"));
    folder.refuses(
        &format!("{base} --set policy.vla.statistics=checkpoint"),
        &["lacks the statistics `observation.state.mean`", "demonstrations"],
    );
    folder.refuses(
        &format!("{base} --set policy.vla.without=[]"),
        &["observation.images.camera3", "policy.vla.without"],
    );
    for (setting, words) in [
        ("policy.vla.model=base", ["`front.color`", "it has observation.images.camera1"]),
        ("policy.vision.actor=['front.color']", ["observation.images.wrist", "mask it"]),
        (
            "policy.vla.images={'wrist.color'='observation.images.front'}",
            ["observation.images.front", "twice"],
        ),
        ("cameras.front.outputs=['color','depth']", ["front.depth", "colour"]),
        ("action.chunk=13", ["action.chunk", "at most 12"]),
        ("observations.actor.more.expr=time", ["6 values of `observation.state`", "has 7"]),
        ("remove=['instruction']", ["policy.vla", "instruction"]),
        ("policy.vla.statistics=demonstrations", ["statistics", "clone"]),
        ("policy.vla.rank=4", ["rank", "would do nothing"]),
        ("policy.head.kind=flow", ["policy.head", "policy.vla"]),
        ("lerobot.state.elbow.unit=deg", ["lerobot.state.elbow", "elbow_flex"]),
    ] {
        folder.refuses(&format!("train tuned.toml --set {setting}"), &words);
    }

    let refuses = |words: &[&str]| {
        folder.refuses("train tuned.toml --set policy.vla.model=hurt", words);
        folder.succeeds("rm -r hurt; cp -r tiny hurt");
    };
    folder.succeeds("cp -r tiny hurt; LC_ALL=C sed -i '1s/action_in_proj.bias/action_in_proj.base/' hurt/model.safetensors");
    refuses(&["lacks `model.action_in_proj.bias`", "`model.action_in_proj.base`"]);
    folder.succeeds("rm hurt/policy_postprocessor_*");
    refuses(&["statistics of `action`"]);
    folder.succeeds("rm hurt/policy_preprocessor.json");
    refuses(&["policy_preprocessor.json", "migrate"]);
    folder.succeeds("truncate -s 9999 hurt/model.safetensors");
    refuses(&["model.safetensors", "damaged"]);
    for (key, value, word) in [
        ("type", json!("pi0"), "pi0"),
        ("num_vlm_layers", json!(4), "layers.3"),
        ("max_state_dim", json!(0), "zero"),
        ("adapt_to_pi_aloha", json!(true), "adapt_to_pi_aloha"),
        ("vlm_model_name", json!("./gone"), "builds on ./gone"),
    ] {
        edit(&folder, "hurt/config.json", |config| config[key] = value);
        refuses(&[word]);
    }
    edit(&folder, "hurt/policy_preprocessor.json", |all| {
        all["steps"][1]["registry_name"] = "relative_actions_processor".into()
    });
    refuses(&["relative_actions_processor", "not supported"]);

    // A server of the test's own, which hangs up.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = folder.command("train tuned.toml --set policy.vla.model=someone/smolvla");
    command.env("HF_ENDPOINT", format!("http://{}", server.local_addr().unwrap()));
    std::thread::spawn(move || server.incoming().for_each(drop));
    let output = command
        .env("HF_HOME", folder.path("hub"))
        .env_remove("HF_HUB_CACHE")
        .env("no_proxy", "*")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1)
            && said.contains("someone/smolvla")
            && said.contains("cannot be reached"),
        "{said}"
    );
    assert!(!folder.path("runs").exists());
}
