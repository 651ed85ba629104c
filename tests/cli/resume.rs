use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::Folder;

/// Pitfall T6.
#[test]
fn a_seed_gives_one_checkpoint_on_any_number_of_threads() {
    let folder = Folder::new();
    for threads in [1, 2, 8] {
        folder.run(&format!("train small.toml --seed 7 --threads {threads} --out {threads}"));
        assert!(folder.checkpoint(&threads.to_string()) == folder.checkpoint("1"));
    }
    folder.run("train small.toml --seed 8 --out other");
    assert!(folder.checkpoint("other") != folder.checkpoint("1"));
    assert_eq!(folder.json("inspect other")["seed"], 8);
    assert!(folder.text("other/scenario.toml").contains("\nseed = 8\n"));
}

/// Pitfalls T3 and T4.
#[test]
fn stopping_and_asking_for_more_equals_training_straight_through() {
    let folder = Folder::new();
    for (name, settings) in [
        ("gaussian", "--seed 3"),
        ("beta", "--set policy.distribution=beta --set policy.initial_std=0.4"),
        ("exact", "--precision f64"),
    ] {
        let straight = folder.json(&format!("train small.toml --out {name}-straight {settings}"));
        assert_eq!(
            folder.json(&format!("train small.toml --out {name} --set train.steps=10000 {settings}"))["iterations"],
            10
        );
        let resumed = folder.json(&format!("train {name} --resume --set train.steps=20000"));
        assert_eq!((&resumed["iterations"], &resumed["eval"]), (&straight["iterations"], &straight["eval"]));
        assert!(folder.checkpoint(name) == folder.checkpoint(&format!("{name}-straight")));
        assert_eq!(folder.log(name), folder.log(&format!("{name}-straight")));
    }
    // The seed came from the command line, and is kept without being given again.
    assert_eq!(folder.json("train small.toml --out gaussian --resume")["seed"], 3);
}

/// Pitfall T4.
#[test]
fn a_change_that_the_saved_state_cannot_take_is_refused_and_shown() {
    let folder = Folder::new();
    folder.run("train small.toml --out run");
    let before = (folder.checkpoint("run"), folder.read("run/scenario.toml"));
    for (change, words) in [
        ("--set observations.actor.gyro.history=2", "observations.actor.terms.gyro.history.length: 1 → 2"),
        ("--set observations.actor.gyro.expr=-sensor.gyro", "gyro.definition"),
        ("--set define.sensed_slip=-sensor.velocity", "velocity.definition"),
        ("--set action.kind=rates", "action.names"),
        ("--set train.worlds=300", "train.worlds: 200 → 300"),
        ("--seed 1", "seed: 0 → 1"),
    ] {
        folder
            .refuses(&format!("train small.toml --out run --resume {change}"), &["cannot be resumed", words]);
    }
    folder.refuses("train small.toml --out run", &["holds a run already", "--resume"]);
    folder.refuses("eval run --set observations.actor.gyro.scale=2", &["gyro.scale: 1.0 → 2.0"]);
    folder.refuses(
        "train run --resume --set rewards.near.weight=9",
        &["raise `train.steps`", "near.weight: 1.0 → 9.0"],
    );
    folder.refuses(
        "train run --resume --set train.steps=1e5 --set rewards.odd.expr=log(-1-time)",
        &["`rewards.odd`"],
    );
    assert!(before == (folder.checkpoint("run"), folder.read("run/scenario.toml")));

    let changes = "--set train.steps=22000 --set robot.mass=0.03 --set rewards.new.term=action_rate --set train.schedule=constant --set train.learning_rate=1e-4";
    folder.run(&format!("train run --resume {changes}"));
    assert_eq!(folder.log("run")[21]["train/learning_rate"], 1e-4);
}

/// Long enough that every signal comes well before the end, on a busy machine too.
const LONG: &str = "train small.toml --set train.steps=2e6 --json";

/// Pitfall C4.
#[test]
#[cfg(unix)]
fn a_run_that_is_signalled_or_killed_resumes_to_the_same_checkpoint() {
    let folder = Folder::new();
    folder.run(&format!("{LONG} --out straight"));
    let mut logged = 0;
    for (signal, code, every) in [
        ("KILL", None, 99),
        ("TERM", Some(143), 99),
        ("KILL", None, 0),
        ("INT", Some(130), 99),
        ("KILL", None, 0),
    ] {
        let child = folder.start(
            &format!("{LONG} --out run --resume --set checkpoints.every={every}"),
            "run",
            logged + 5,
        );
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), code);
        logged = folder.text("run/metrics.jsonl").matches('\n').count();
        if code.is_some() {
            let result: Value = serde_json::from_slice(&output.stdout).unwrap();
            assert!(
                result["interrupted"] == true
                    && folder.path(&format!("run/checkpoints/iteration-{logged}.safetensors")).exists()
            );
        }
    }
    // As if the last kill had come in the middle of writing.
    folder.write("run/metrics.jsonl", folder.text("run/metrics.jsonl") + "\0\0\0\n{\"format\":1,\"iter");
    folder.write("run/checkpoints/iteration-999.safetensors.unfinished", "half");
    folder.run(&format!("{LONG} --out run --resume"));
    assert!(folder.checkpoint("run") == folder.checkpoint("straight"));
    assert_eq!(folder.log("run"), folder.log("straight"));
    assert_eq!(std::fs::read_dir(folder.path("run/checkpoints")).unwrap().count(), 3);
}

#[test]
#[cfg(unix)]
fn a_signal_ends_the_last_evaluation_and_no_stale_result_is_left() {
    let folder = Folder::new();
    folder.run("train small.toml --out run --set train.steps=1000");
    let mut child = folder.start("train small.toml --out run --resume --set eval.episodes=1e7", "run", 20);
    assert!(
        Command::new("sh")
            .args(["-c", &format!("sleep 0.3; kill {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(folder.path("run/checkpoints/iteration-20.safetensors").exists());
    assert!(!folder.path("run/eval.json").exists() && !folder.path("run/report.html").exists());
}

/// Pitfall C4. A limit on the size of files stands in for a full disk.
#[test]
#[cfg(unix)]
fn a_write_that_fails_leaves_the_checkpoint_before_it() {
    let folder = Folder::new();
    folder.run("train small.toml --out run --set train.steps=5000");
    let before = folder.checkpoint("run");
    let script = "trap '' XFSZ; ulimit -f 100; exec \"$0\" train small.toml --out run --resume";
    let output = Command::new("sh")
        .current_dir(folder.path(""))
        .args(["-c", script, env!("CARGO_BIN_EXE_rollcage")])
        .output()
        .unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && message.contains("cannot write run/checkpoints/iteration-20"),
        "{message}"
    );
    assert!(folder.checkpoint("run") == before);

    folder.run("train small.toml --out run --resume");
    folder.run("train small.toml --out straight");
    assert!(folder.checkpoint("run") == folder.checkpoint("straight"));
}

/// Pitfall C4.
#[test]
fn the_newest_checkpoint_is_found_by_number_and_jobs_keep_apart() {
    let folder = Folder::new();
    let jobs = [0; 4].map(|_| {
        folder
            .command("train small.toml --set train.steps=9000")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(jobs.map(|mut job| job.wait().unwrap().success()) == [true; 4]);
    assert_eq!(std::fs::read_dir(folder.path("runs")).unwrap().count(), 4);

    let later = folder.json("train small.toml --resume --set train.steps=10000");
    assert_eq!(later["run"], "runs/small-4");
    assert_eq!(folder.json("eval runs/small-4")["mean_return"], later["eval"]["mean_return"]);
    assert_ne!(
        folder.json("eval runs/small-4/checkpoints/iteration-9.safetensors")["mean_return"],
        later["eval"]["mean_return"]
    );

    let mut first = folder.start("train small.toml --out busy --set train.steps=1e9", "busy", 1);
    let second = folder.command("train small.toml --out busy --resume").output().unwrap();
    first.kill().unwrap();
    first.wait().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another process is training"));
}

#[test]
fn a_damaged_checkpoint_is_named() {
    let (folder, name) = (Folder::new(), "run/checkpoints/iteration-20.safetensors");
    folder.run("train small.toml --out run");
    let sound = folder.read(name);
    let changed = |from: &str, to: &str| {
        let at = sound.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&sound[..at], to.as_bytes(), &sound[at + from.len()..]].concat()
    };
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    let renamed = changed("actor.network.log_std", "actor.network.log_sdt");
    for damaged in [
        Vec::new(),
        sound[..sound.len() / 2].to_vec(),
        vec![0xff; 100],
        flipped,
        renamed,
        changed("100.0", "200.0"),
    ] {
        folder.write(name, damaged);
        for command in ["eval run", "train run --resume", "inspect run"] {
            folder.refuses(command, &[name, "is damaged"]);
        }
    }
    folder.write(name, changed(r#"{\"format\":1"#, r#"{\"format\":9"#));
    folder.refuses("eval run", &["format 9", "newer Rollcage"]);
    std::fs::remove_file(folder.path(name)).unwrap();
    folder.refuses("train run --resume", &["checkpoints of run are gone"]);
    assert_eq!(folder.log("run").len(), 20);
}

/// Pitfall T1.
#[test]
fn a_reward_that_is_not_finite_stops_training_before_it_is_learned_from() {
    let folder = Folder::new();
    folder.refuses(
        "train small.toml --out run --set checkpoints.every=0 --set rewards.odd.expr=sqrt(0.225-time)",
        &["iteration 5", "the term `rewards.odd` was not finite in world 0, at step 23"],
    );
    let checkpoint = folder.checkpoint("run");
    assert!(folder.path("run/checkpoints/iteration-4.safetensors").exists() && folder.log("run").len() == 4);
    for (name, tensor) in safetensors::SafeTensors::deserialize(&checkpoint).unwrap().iter() {
        let finite = match tensor.dtype() {
            safetensors::Dtype::F32 => {
                bytemuck::pod_collect_to_vec::<_, f32>(tensor.data()).iter().all(|value| value.is_finite())
            }
            safetensors::Dtype::F64 => {
                bytemuck::pod_collect_to_vec::<_, f64>(tensor.data()).iter().all(|value| value.is_finite())
            }
            _ => true,
        };
        assert!(finite, "{name}");
    }
}

/// Pitfalls P2 and T2.
#[test]
fn training_goes_on_through_diverging_worlds_and_huge_actions() {
    let folder = Folder::new();
    let wild = "--set randomize.disturbance_torque.std=0.3 --set policy.initial_std=10 --set rewards.rate.term=action_rate";
    folder.run(&format!("train small.toml --out run {wild}"));
    let log = folder.log("run");
    assert!(log.iter().all(|row| row["train/value_loss"].as_f64().is_some()));
    assert!(log.iter().any(|row| row["ends/diverged"].as_f64() > Some(0.0)));
    let diverged: Value = serde_json::from_slice(&folder.read("run/diverged.json")).unwrap();
    assert!(diverged["worlds"][0]["quantities"]["base.angular_velocity"][0].is_f64());
}
