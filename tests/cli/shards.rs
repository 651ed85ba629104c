//! Jobs in shards, and sweeps, as the tasks of a Slurm array run them.

use serde_json::Value;

use crate::support::{Folder, without};

/// What a command prints with these variables, which is all that it knows of a scheduler.
#[track_caller]
fn as_task(folder: &Folder, arguments: &str, variables: &[(&str, usize)]) -> Value {
    let mut command = folder.command(&format!("{arguments} --json"));
    let output =
        command.envs(variables.iter().map(|(name, value)| (name, value.to_string()))).output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn in_array(folder: &Folder, arguments: &str, task: usize) -> Value {
    as_task(folder, arguments, &[("SLURM_ARRAY_TASK_ID", task)])
}

#[track_caller]
fn assert_shards_evaluate_alike(folder: &Folder, evaluation: &str) {
    let whole = folder.json(&format!("{evaluation} --out whole.csv"));
    let sharded = folder.json(&format!("{evaluation} --out sharded.csv --shards 3"));
    assert_eq!(without(sharded, &["out", "shards"]), without(whole, &["out"]));
    assert_eq!(folder.text("sharded.csv"), folder.text("whole.csv"));
    std::fs::remove_dir_all(folder.path("sharded.csv.shards")).unwrap();
}

#[test]
fn a_sharded_evaluation_is_exactly_the_whole_one_and_skips_what_is_finished() {
    let folder = Folder::new();
    folder.run("train small.toml --out run");
    assert_shards_evaluate_alike(&folder, "eval run --episodes 50");
    assert_shards_evaluate_alike(
        &folder,
        "eval drive-town --expert --episodes 5 --set map.source=town:2 --set episode.duration=3",
    );

    let job = "eval run --episodes 50 --out my␣episodes.parquet --shards 3";
    let first = in_array(&folder, job, 3);
    assert!(
        first["shards"]["finished"] == 1
            && first["success_rate"].is_null()
            && !folder.path("my episodes.parquet").exists()
    );
    assert_eq!(in_array(&folder, job, 0)["shards"]["worked"], 0);
    assert_eq!(folder.json(&format!("{job} --only 2"))["shards"]["finished"], 2);
    let last = folder.json(job);
    assert!(
        last["shards"]["worked"] == 1
            && last["mean_return"] == folder.json("eval run --episodes 50")["mean_return"]
    );

    folder.refuses(&format!("{job} --seed 9"), &["shards of another job", "seed"]);
    folder.refuses(&format!("{job} --set robot.mass=0.03"), &["shards of another job", "robot.mass"]);
    folder.refuses("eval run --out run/eval.json", &["should end in .csv or .parquet"]);
    folder.refuses(&format!("{job} --only 3"), &["from 0 to 2"]);
    folder.refuses("eval run --episodes 2 --out few.csv --shards 3", &["more than the 2 episodes"]);
    folder.write("my episodes.parquet.shards/shard-00001.parquet", "cut off");
    folder.refuses(job, &["shard-00001.parquet", "damaged"]);
    std::fs::remove_file(folder.path("my episodes.parquet.shards/shard-00001.parquet")).unwrap();
    assert_eq!(without(folder.json(job), &["shards"]), without(last, &["shards"]));
    folder.run("train run --resume --set train.steps=21000");
    folder.refuses(job, &["shards of another job"]);
}

#[cfg(feature = "torch")]
#[test]
fn so_is_that_of_a_policy_that_sees_images() {
    let folder = Folder::new();
    folder.run("train quadrotor-gates --out run --set train.steps=1 --set train.worlds=32 --set train.minibatch=256 --set eval.episodes=1");
    assert_shards_evaluate_alike(&folder, "eval run --episodes 100");
}

#[test]
fn a_sharded_simulation_has_the_same_rows_and_the_same_result() {
    let folder = Folder::new();
    for (number, subject) in [
        "quadruped-floor --noise 0.3 --steps 20",
        "small.toml --random --steps 60",
        "quadrotor-swarm --random --steps 5",
        "town:1 --steps 20",
    ]
    .into_iter()
    .enumerate()
    {
        let whole = folder.json(&format!("simulate {subject} --worlds 5 --out whole.csv"));
        let sharded = folder.json(&format!("simulate {subject} --worlds 5 --out {number}.csv --shards 2"));
        let [expected, found] = ["whole.csv".to_owned(), format!("{number}.csv")].map(|name| {
            let mut lines: Vec<String> = folder.text(&name).lines().map(str::to_owned).collect();
            lines[1..].sort();
            lines
        });
        assert!(found == expected && found.len() > 50, "{subject}");
        for (name, value) in whole["traffic"].as_object().into_iter().flatten() {
            assert!(
                (sharded["traffic"][name].as_f64().unwrap() - value.as_f64().unwrap()).abs() < 1e-9,
                "{name}"
            );
        }
        assert_eq!(without(sharded, &["out", "shards", "traffic"]), without(whole, &["out", "traffic"]));
    }
}

#[test]
fn shards_are_not_taken_up_after_a_file_that_the_scenario_extends_has_changed() {
    let (folder, job) = (Folder::new(), "simulate child.toml --worlds 2 --out states.csv --shards 2");
    folder.write("child.toml", "extends = 'small.toml'");
    folder.run(job);
    folder.write("small.toml", format!("robot.mass = 0.03\n{}", folder.text("small.toml")));
    folder.refuses(job, &["another job"]);
    folder.refuses("simulate child.toml --out small.toml", &["is an input"]);
}

#[test]
#[ignore = "needs PyArrow; run by `cargo xtask test`"]
fn pyarrow_finds_the_numbers_of_the_csv_in_the_parquet() {
    let folder = Folder::new();
    folder.run("simulate small.toml --random --worlds 3 --out states.csv --shards 2");
    folder.run("simulate small.toml --random --worlds 3 --out states.PARQUET --shards 2");
    folder.write(
        "same.py",
        "import pyarrow.csv as c, pyarrow.parquet as p\nrows = p.read_table('states.PARQUET')\n\
         assert rows.equals(c.read_csv('states.csv')) and rows.num_rows == 150 and rows['world'].type == 'int64'",
    );
    folder.succeeds("\"$ROLLCAGE_LEROBOT_PYTHON\" same.py");
}

#[test]
fn collected_shards_merge_into_one_dataset_of_distinct_episodes() {
    let folder = Folder::new();
    let job = "collect arm-pick --episodes 5 --out data --shards 2";
    assert_eq!(in_array(&folder, job, 1)["shards"]["finished"], 1);
    let merged = in_array(&folder, job, 0);
    assert_eq!(without(folder.json(job), &["shards"]), without(merged.clone(), &["shards"]));
    let episodes = |name: &str| {
        let (dataset, mut all) = (rollcage_dataset::Dataset::open(folder.path(name)).unwrap(), Vec::new());
        assert!(dataset.check().is_empty());
        dataset
            .read(0..dataset.episodes(), &["start", "action"], &[], |_, episode| all.push(episode))
            .unwrap();
        all
    };
    assert_eq!(
        episodes("data"),
        [episodes("data.shards/shard-00000"), episodes("data.shards/shard-00001")].concat()
    );

    assert!(
        folder.json("collect arm-pick --episodes 7 --out data")["frames"].as_u64()
            > merged["frames"].as_u64()
    );
    let mut starts: Vec<u32> =
        episodes("data").iter().map(|episode| episode.numbers["start"][0] as u32).collect();
    starts.dedup();
    assert!(starts.len() == 7 && starts.is_sorted(), "{starts:?}");
    // A shard that was stopped before its note is of its job too.
    std::fs::remove_file(folder.path("data.shards/shard-00001.json")).unwrap();
    std::fs::remove_file(folder.path("data.shards/shard-00000.json")).unwrap();
    folder.refuses("collect arm-pick --episodes 5 --out data --shards 4", &["another job", "shards: 2 → 4"]);
    std::fs::remove_dir_all(folder.path("data.shards")).unwrap();
    assert_eq!(folder.json(job)["episodes"], 7);
    folder.run("collect arm-pick --episodes 1 --out mine");
    folder.refuses("collect arm-pick --episodes 4 --out mine --shards 2", &["not from these shards"]);
}

#[test]
fn a_sweep_runs_as_an_array_or_in_turn_and_is_compared() {
    let folder = Folder::new();
    let job =
        "train small.toml --out sweep --set train.steps=2000 --sweep train.clip=0.1,0.2 --sweep seed=0:1:2";
    let task = in_array(&folder, job, 3);
    assert!(task["count"] == 4 && task["sweep"][0]["run"] == "sweep/train.clip=0.2,seed=1", "{task}");
    folder.run("train small.toml --out single --set train.steps=2000 --seed 1");
    assert!(folder.checkpoint("single") == folder.checkpoint("sweep/train.clip=0.2,seed=1"));

    let all = folder.json(job);
    assert_eq!(all["sweep"][3]["eval"]["mean_return"], task["sweep"][0]["eval"]["mean_return"]);
    assert_eq!(folder.json("inspect sweep/train.clip=0.2,seed=1")["starts"].as_array().unwrap().len(), 1);
    let groups = folder.json("compare sweep")["groups"].clone();
    assert!(
        groups.as_array().unwrap().len() == 2 && groups[1]["seeds"] == serde_json::json!([0, 1]),
        "{groups}"
    );
    folder.refuses("train small.toml --out bad --sweep train.clip=0.1,-1", &["train.clip=-1"]);
    assert!(!folder.path("bad").exists());
}

#[cfg(not(feature = "mpi"))]
#[test]
fn without_the_feature_mpi_a_launchers_processes_share_shards_and_are_warned_of_all_else() {
    let folder = Folder::new();
    let launched = |rank: usize| [("SLURM_PROCID", rank), ("SLURM_STEP_NUM_TASKS", 2)];
    let job = "simulate small.toml --worlds 5 --out states.csv --shards 5";
    let worked = [1, 0].map(|rank| as_task(&folder, job, &launched(rank))["shards"]["worked"].clone());
    assert!(worked == [2, 3] && folder.path("states.csv").exists());
    let variables = launched(0).map(|(name, value)| (name, value.to_string()));
    let output = folder.command("simulate small.toml").envs(variables).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("does not have the feature `mpi`"));
}
