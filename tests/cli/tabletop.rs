use crate::support::{Folder, in_corpus, in_repository};

/// Each shipped task, with the control steps of an episode.
const TASKS: [(&str, usize); 4] = [("arm-pick", 40), ("arm-push", 50), ("arm-stack", 40), ("put-in", 48)];

/// The share of the expert's episodes that succeed.
fn success(folder: &Folder, arguments: &str, worlds: usize) -> f64 {
    let result = folder.json(&format!("simulate {arguments} --expert --worlds {worlds}"));
    let [successes, episodes] = ["successes", "episodes"].map(|key| result[key].as_f64().unwrap());
    println!("{arguments}: {successes} of {episodes}");
    assert_eq!(episodes, worlds as f64);
    successes / episodes
}

#[test]
fn the_experts_succeed_and_doing_nothing_does_not() {
    let folder = Folder::new();
    for (name, steps) in TASKS {
        assert!(success(&folder, name, 128) >= 0.95, "{name}");
        let idle = folder.json(&format!("simulate {name} --worlds 16"));
        assert_eq!([&idle["steps"], &idle["episodes"], &idle["successes"]], [steps, 16, 0], "{name}");
    }
    folder.refuses("simulate arm-reach --expert", &["no `[expert]`"]);
    folder.refuses("simulate arm --steps 1 --expert", &["for a scenario"]);
    folder.refuses("bench arm-pick --expert", &["random actions"]);
    folder.refuses("render arm-pick --expert --out a.png", &["--steps"]);

    for (flags, file) in [("", "idle.png"), (" --expert", "busy.png")] {
        folder.run(&format!("render put-in --observed --steps 8 --out {file}{flags}"));
    }
    assert_ne!(folder.read("idle.png"), folder.read("busy.png"));
}

#[test]
fn a_chunked_task_is_simulated_and_filmed_step_by_step() {
    let folder = Folder::new();
    let ends = "terminations.late.expr = 'time > 0.21'\ntrain = { steps = 64, worlds = 16, horizon = 4, minibatch = 64 }\neval.episodes = 4";
    folder.write("single.toml", format!("extends = 'arm-reach'\n{ends}"));
    folder.write("chunked.toml", "extends = 'single.toml'\naction.chunk = 4");
    let [single, chunked] = ["single", "chunked"].map(|name| {
        folder.run(&format!("simulate {name}.toml --steps 8 --random --hold 1 --out {name}.csv"));
        folder.table(&format!("{name}.csv")).1
    });
    // The sixth step ends the episode, and the rest of its chunk is idle.
    let results = |row: &[f64]| row[row.len() - 3..].to_vec();
    for step in 0..6 {
        let [found, expected] = [&chunked, &single].map(|rows| results(&rows[step]));
        assert!(
            (found[0] - expected[0]).abs() < 1e-5 && found[1..] == expected[1..],
            "{found:?}, {expected:?}"
        );
    }
    assert_eq!([results(&chunked[5])[1..].to_vec(), results(&chunked[6])], [vec![1.0, 0.0], vec![0.0; 3]]);
    assert_eq!(chunked[5][1..19], chunked[6][1..19]);

    assert_eq!(folder.json("train chunked.toml --out run")["eval"]["mean_length"], 6.0);
    let film = folder.json("eval run --video film.gif --size 64x40")["video"].clone();
    assert!((film["seconds"].as_f64().unwrap() - 0.24).abs() < 1e-6, "{film}");
}

/// What each of the tasks needs beyond the edits in `arms/`: a camera, and places within a small arm's reach.
const PANDA: [&str; 4] =
    ["", "", "", "cameras.wrist = { body = 'hand', position = [0.055, 0, 0.045], rpy = [0, -1.31, 3.14] }"];
const SO_100: [&str; 4] = [
    "start.bodies.cube.position_range = [0.04, 0.1, 0]
    commands.goal = { position = [0.5, 0, 0.07], position_range = [0.03, 0.08, 0.02] }",
    "start.bodies.cube = { position = [0.48, 0, 0.02], position_range = [0.01, 0.03, 0] }
    commands.goal = { position = [0.57, 0, 0.02], position_range = [0.01, 0.03, 0] }",
    "start.bodies = { cube.position_range = [0.03, 0.03, 0], plinth.position_range = [0.03, 0.03, 0] }",
    "tabletop = { position = [0.46, 0, 0], position_range = [0.04, 0.22], gap = 0.02 }
    cameras.wrist = { body = 'Fixed_Jaw', position = [0, -0.02, 0.06], rpy = [0, 0.5, -1.57] }",
];

#[test]
#[ignore = "needs the corpus"]
fn corpus_arms_do_the_tasks_after_edits_to_the_scenario() {
    let folder = Folder::new();
    for (arm, corpus, further) in [("panda", "mjcf-no-visuals", PANDA), ("so100", "mjcf", SO_100)] {
        let edits = std::fs::read_to_string(in_repository(&format!("tests/cli/arms/{arm}.toml"))).unwrap();
        let corpus = in_corpus(&format!("{corpus}/"));
        let edits = edits.replace("file = \"", &format!("file = \"{}", corpus.display()));
        for ((name, _), further) in TASKS.into_iter().zip(further) {
            let thing = if name == "put-in" { "'object'" } else { "'cube'" };
            folder.write("arm.toml", edits.replace("arm-pick", name).replace("'cube'", thing));
            folder.write("own.toml", format!("extends = 'arm.toml'\n{further}"));
            assert!(success(&folder, "own.toml", 16) >= 0.75, "{name} with {arm}");
        }
    }
}

#[test]
#[cfg(feature = "torch")]
fn a_run_keeps_the_meshes_of_its_catalogue() {
    let folder = Folder::new();
    let scenario = r#"
        extends = "put-in"
        remove = ["tabletop.objects", "cameras.wrist"]
        tabletop.objects.cube = { shape = "box", size = [0.02, 0.02, 0.02], color = [0.9, 0.1, 0.1] }
        tabletop.objects.stone = { file = "assets/stone.obj", size = [0.025] }
        episode.duration = 0.4
        eval.episodes = 4
        train = { steps = 64, worlds = 16, horizon = 4, minibatch = 64, epochs = 1 }
    "#;
    folder.write("project/task.toml", scenario);
    folder.write(
        "project/assets/stone.obj",
        "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n",
    );
    let trained = folder.json("train project/task.toml --out run");
    std::fs::remove_dir_all(folder.path("project")).unwrap();
    std::fs::rename(folder.path("run"), folder.path("moved")).unwrap();
    assert_eq!(folder.json("eval moved")["mean_return"], trained["eval"]["mean_return"]);
    assert_eq!(folder.json("train moved --resume --set train.steps=128")["env_steps"], 128);
}
