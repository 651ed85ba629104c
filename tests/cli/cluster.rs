//! Ranks under Open MPI. Each job has a network and shared memory of its own, and all that it starts ends with it.

use std::time::Instant;

use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

use crate::support::Folder;

const MPIRUN: &str = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1";
const ENDLESS: &str = "train small.toml --out run --set train.steps=1e9 --set checkpoints.every=0";

fn isolated(folder: &Folder, script: &str) -> (bool, String) {
    let binary = env!("CARGO_BIN_EXE_rollcage");
    let start = format!(
        "ip link set lo up; mount -t tmpfs none /dev/shm; mkdir -p tmp; export TMPDIR=$PWD/tmp; rollcage='{binary}'
        logged() {{ until [ \"$(cat $1/metrics.jsonl 2>/dev/null | wc -l)\" -ge $2 ]; do sleep 0.05; done; }}
        pid_of() {{ grep -lzx OMPI_COMM_WORLD_RANK=$1 /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3; }}"
    );
    folder.write("job.sh", format!("{start}\n{script}\n"));
    folder.shell("timeout -s KILL 120 unshare --map-root-user --net --pid --mount-proc --fork --kill-child sh -e job.sh")
}

/// The one object that so many ranks print.
#[track_caller]
fn on_ranks(folder: &Folder, count: usize, arguments: &str) -> Value {
    let (has_passed, said) =
        isolated(folder, &format!("{MPIRUN} -n {count} \"$rollcage\" {arguments} --json > out.json"));
    assert!(has_passed, "{arguments}: {said}");
    serde_json::from_slice(&folder.read("out.json")).unwrap()
}

/// Between two runs' newest checkpoints: the largest difference in the tensors whose names start so, as a share of one
/// more than the value.
fn gap(folder: &Folder, runs: [&str; 2], prefix: &str) -> f64 {
    let files = runs.map(|run| folder.checkpoint(run));
    let [one, other] = files.each_ref().map(|bytes| SafeTensors::deserialize(bytes).unwrap());
    let numbers = |file: &SafeTensors<'_>, name: &str| -> Vec<f64> {
        let tensor = file.tensor(name).unwrap();
        match tensor.dtype() {
            Dtype::F32 => {
                bytemuck::pod_collect_to_vec::<_, f32>(tensor.data()).into_iter().map(f64::from).collect()
            }
            Dtype::I32 => {
                bytemuck::pod_collect_to_vec::<_, i32>(tensor.data()).into_iter().map(f64::from).collect()
            }
            _ => bytemuck::pod_collect_to_vec(tensor.data()),
        }
    };
    let of = |name: &str| {
        assert_eq!(one.tensor(name).unwrap().shape(), other.tensor(name).unwrap().shape(), "{name}");
        let pairs = numbers(&one, name).into_iter().zip(numbers(&other, name));
        pairs.map(|(one, other)| (one - other).abs() / (1.0 + one.abs())).fold(0.0, f64::max)
    };
    one.names().into_iter().filter(|name| name.starts_with(prefix)).map(of).reduce(f64::max).unwrap()
}

#[test]
#[ignore = "needs Open MPI"]
fn ranks_train_as_one_process_does_and_hand_over_to_another_number() {
    let folder = Folder::new();
    let alone = folder.json("train small.toml --out alone --set train.steps=3000");
    let shared = on_ranks(&folder, 2, "train small.toml --out shared --set train.steps=3000");
    assert!(shared["ranks"] == 2 && shared["time"]["communication"].as_f64() > Some(0.0), "{shared}");
    assert!(
        alone["time"]["communication"] == 0.0 && alone["time"]["physics"].as_f64() > Some(0.0),
        "{alone}"
    );
    assert_eq!(shared["eval"]["mean_return"], folder.json("eval shared")["mean_return"]);

    folder.run("train small.toml --out handed --set train.steps=1000");
    assert!(gap(&folder, ["alone", "handed"], "actor.network") > 1e-3);
    on_ranks(&folder, 3, "train handed --resume --set train.steps=2000");
    on_ranks(&folder, 2, "train handed --resume --set train.steps=3000");
    for run in ["shared", "handed"] {
        let found = gap(&folder, ["alone", run], "");
        println!(
            "{run}: {found:e} in all, {:e} in the weights",
            gap(&folder, ["alone", run], "actor.network")
        );
        assert!(
            found < 1e-3
                && gap(&folder, ["alone", run], "actor.network") < 1e-5
                && folder.log(run).len() == 3
        );
    }
}

/// After one iteration the worlds have seen only the first weights, which are the same to the bit.
#[test]
#[ignore = "needs Open MPI"]
fn each_domains_worlds_are_the_same_on_any_rank() {
    let folder = Folder::new();
    // Rounding could put a sample on the other side of PPO's clip, or of a ReLU's kink.
    let brief = "train = { steps = 1, worlds = 32, horizon = 200, epochs = 1, minibatch = 6400, clip = 100 }\npolicy.activation = 'tanh'\neval.episodes = 2\nepisode.duration = 1.6";
    for (name, more) in [
        ("quadruped-walk", ""),
        ("drive-selfplay", "remove = ['splits']\nmap.source = 'town:1'"),
        ("quadrotor-swarm", "remove = ['teacher', 'distill', 'policy.attention']"),
    ] {
        folder.write("brief.toml", format!("extends = '{name}'\n{more}\n{brief}"));
        let runs = ["alone", "shared"].map(|way| format!("{name}-{way}"));
        let alone = folder.json(&format!("train brief.toml --out {}", runs[0]));
        let shared = on_ranks(&folder, 2, &format!("train brief.toml --out {}", runs[1]));
        assert_eq!(gap(&folder, [&runs[0], &runs[1]], "env."), 0.0, "{name}");
        // These are the gradients. Adam's first step magnifies the rounding of one that is nearly zero.
        assert!(gap(&folder, [&runs[0], &runs[1]], "actor.adam.mean") < 1e-6, "{name}");
        assert_eq!(alone["eval"]["episodes"], shared["eval"]["episodes"]);
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn ranks_go_through_every_stage() {
    let folder = Folder::new();
    folder.write("staged.toml", crate::stages::STAGED);
    folder.write("school.toml", crate::distillation::SCHOOL);
    folder.write("cloned.toml", crate::off_policy::RESIDUAL);
    // Both start from one clone, since contacts magnify the rounding between two.
    folder.write("residual.toml", "extends = 'cloned.toml'\nremove = ['collect', 'clone']");
    // A flow's noise in its own episodes follows from the bits of what it observes, so rounding changes them wholly.
    folder.write("anchored.toml", "extends = 'staged.toml'\nremove = ['correct']");
    folder.write(
        "corrected.toml",
        "extends = 'staged.toml'\nremove = ['policy.head', 'train.flow', 'train.anchor', 'splits']\npolicy.head.kind = 'gaussian'",
    );
    for (name, stage, settings) in [
        ("anchored", "", "--set clone.steps=20"),
        ("corrected", "/correct-1", "--set clone.steps=20 --set correct.steps=10"),
        ("residual", "", "--set start_from=anchored-1/clone --set train.steps=100"),
        ("school", "", "--set teacher.train.steps=500 --set distill.steps=500 --set train.steps=500"),
    ] {
        folder.run(&format!("train {name}.toml --out {name}-1 {settings}"));
        on_ranks(&folder, 2, &format!("train {name}.toml --out {name}-2 {settings}"));
        let found = gap(&folder, [&format!("{name}-1{stage}"), &format!("{name}-2{stage}")], "actor.network");
        assert!(found < 1e-3, "{name}: {found}");
    }
}

/// The second host has a network and a name of its own, so MPI's messages go over TCP.
#[test]
#[ignore = "needs Open MPI"]
fn ranks_train_across_two_network_namespaces() {
    let folder = Folder::new();
    folder.write("enter", "#!/bin/sh\nshift\nexec nsenter --target $FAR --net --uts sh -c \"$*\"\n");
    let script = format!(
        "chmod +x enter
        unshare --net --uts sh -c 'hostname far; touch ready; exec sleep 300' & export FAR=$!
        until [ -e ready ]; do sleep 0.05; done
        ip link add near type veth peer name far netns $FAR; ip address add 192.0.2.1/24 dev near; ip link set near up
        ./enter far 'ip link set lo up; ip address add 192.0.2.2/24 dev far; ip link set far up'
        {MPIRUN} --mca plm_rsh_agent $PWD/enter --mca pml ob1 --mca btl tcp,self --host 192.0.2.1,192.0.2.2 \
            \"$rollcage\" train small.toml --out apart --set train.steps=3000 --threads 1
        awk '/near:/ {{ print $2 }}' /proc/net/dev > received"
    );
    let (has_passed, said) = isolated(&folder, &script);
    assert!(has_passed, "{said}");
    on_ranks(&folder, 2, "train small.toml --out together --set train.steps=3000");
    assert!(folder.checkpoint("apart") == folder.checkpoint("together"));
    let row: Value =
        serde_json::from_str(folder.text("apart/metrics.jsonl").lines().next().unwrap()).unwrap();
    assert!(
        folder.text("received").trim().parse::<f64>().unwrap()
            > 2.0 * row["time/sent_bytes"].as_f64().unwrap()
    );
}

/// Pitfall C3. A rank that is stopped stands for a machine that has lost its power or its network.
#[test]
#[ignore = "needs Open MPI"]
fn a_rank_that_dies_or_falls_silent_ends_the_job_by_name_and_the_run_resumes() {
    for (signal, message) in [("KILL", "rank 2 with PID"), ("STOP", "has given no sign of life for 5 s")] {
        let (folder, started) = (Folder::new(), Instant::now());
        let script = format!(
            "ROLLCAGE_RANK_TIMEOUT=5 {MPIRUN} -n 4 \"$rollcage\" {ENDLESS} &\nlogged run 3; kill -{signal} $(pid_of 2); wait $!"
        );
        let (has_passed, said) = isolated(&folder, &script);
        assert!(!has_passed && said.contains(message) && said.contains("rank 2 "), "{said}");
        assert!(started.elapsed().as_secs() < 120, "only the test's own limit ended it");

        let steps = 1000 * (folder.log("run").len() + 2);
        let resumed = on_ranks(&folder, 2, &format!("train run --resume --set train.steps={steps}"));
        let starts = folder.json("inspect run")["starts"].clone();
        assert!(resumed["env_steps"] == steps && starts[1]["env_steps"].as_u64() >= Some(2000), "{starts}");
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn a_signal_to_one_rank_saves_all_and_an_error_on_one_is_told_once() {
    let folder = Folder::new();
    let arguments = "train small.toml --set train.overlap=true";
    let script = format!(
        "{MPIRUN} -n 2 \"$rollcage\" {arguments} --out run --set train.steps=1e9 &\nlogged run 3; kill -TERM $(pid_of 1); wait $! || echo code $?"
    );
    let said = isolated(&folder, &script).1;
    assert!(said.contains("Stopped and saved") && said.contains("code 143"), "{said}");
    let steps = 1000 * (folder.log("run").len() + 3);
    on_ranks(&folder, 2, &format!("train run --resume --set train.steps={steps}"));
    on_ranks(&folder, 2, &format!("{arguments} --out whole --set train.steps={steps}"));
    assert!(
        folder.checkpoint("run") == folder.checkpoint("whole")
            && folder.log("run")[3]["train/staleness"] == 1.0
    );

    for (line, message) in [
        (
            "-n 3 \"$rollcage\" train small.toml --set train.worlds=32 --set train.minibatch=32",
            "too few for 3 ranks",
        ),
        (
            "-n 1 \"$rollcage\" train small.toml : -n 1 \"$rollcage\" train small.toml --seed 1",
            "differ in their arguments",
        ),
        (
            "-n 1 \"$rollcage\" train small.toml : -n 1 -wdir $PWD/tmp \"$rollcage\" train small.toml",
            "error on rank 1",
        ),
    ] {
        let (has_passed, said) = isolated(&folder, &format!("{MPIRUN} {line}"));
        assert!(!has_passed && said.contains(message), "{said}");
    }
}

#[test]
#[ignore = "needs Open MPI"]
fn ranks_evaluate_simulate_and_collect_together() {
    let folder = Folder::new();
    folder.run("train small.toml --out run");
    assert_eq!(on_ranks(&folder, 3, "eval run --episodes 50"), folder.json("eval run --episodes 50"));
    assert_eq!(on_ranks(&folder, 3, "eval run --episodes 2"), folder.json("eval run --episodes 2"));
    let simulated = on_ranks(&folder, 2, "simulate small.toml --worlds 5 --steps 3 --out states.csv");
    assert!(simulated["shards"]["finished"] == 2 && folder.table("states.csv").1.len() == 15, "{simulated}");
    assert_eq!(on_ranks(&folder, 2, "collect arm-pick --episodes 3 --out data")["episodes"], 3);
}
