use crate::support::{Folder, in_repository};

#[test]
fn init_copies_out_each_shipped_scenario_and_overwrites_nothing() {
    let folder = Folder::new();
    for scenario in folder.json("init")["scenarios"].as_array().unwrap() {
        let name = scenario["name"].as_str().unwrap();
        folder.run(&format!("init {name}"));
        assert_eq!(
            folder.read(&format!("{name}.toml")),
            std::fs::read(in_repository(&format!("examples/{name}.toml"))).unwrap()
        );
        let [mut copy, shipped] =
            [".toml", ""].map(|extension| folder.json(&format!("inspect {name}{extension}")));
        // One that only extends a shipped scenario has no models of its own.
        let has_models = folder.text(&format!("{name}.toml")).contains("file = ");
        for key in ["/scenario/robot/file", "/scenario/scene/arena/file"] {
            if let Some(file) = copy.pointer_mut(key).filter(|_| has_models) {
                assert!(
                    std::path::Path::new(file.as_str().unwrap()).is_file(),
                    "the copy must use the copied model"
                );
                *file = shipped.pointer(key).unwrap().clone();
            }
        }
        assert_eq!(copy, shipped);
    }
    folder.write("quadrotor-hover.toml", "mine");
    folder.refuses("init quadrotor-hover", &["exists already"]);
    assert_eq!(folder.text("quadrotor-hover.toml"), "mine");
    folder.write("robots/arm.xml", "mine");
    folder.refuses("init arm-cubes", &["arm.xml exists already"]);
    assert!(!folder.path("scenes/arm-cubes.xml").exists());
    folder.run("init arm-cubes --out new");
    assert_eq!(folder.json("inspect new/scenes/arm-cubes.xml"), folder.json("inspect arm-cubes"));
    folder.refuses("init hover", &["did you mean `quadrotor-hover`?"]);
}

/// Pitfalls V7 and T5.
#[test]
fn a_moved_run_evaluates_the_same_and_is_left_untouched() {
    let folder = Folder::new();
    let mut trained = folder.json("train small.toml --out run")["eval"].clone();
    std::fs::remove_file(folder.path("small.toml")).unwrap();
    std::fs::rename(folder.path("run"), folder.path("moved")).unwrap();
    let before = folder.checkpoint("moved");
    trained["format"] = 1.into();
    assert_eq!(folder.json("eval moved --threads 1"), trained);
    assert_eq!(folder.json("eval moved --episodes 5000")["episodes"], 5000);
    assert_ne!(folder.json("eval moved --set robot.mass=0.04")["mean_return"], trained["mean_return"]);
    assert!(folder.checkpoint("moved") == before);
    assert_eq!(folder.json("eval moved --set observations.critic.rates.scale=2"), trained);
    let ruined = folder.json("eval moved --set robot.disturbance_force=[1e12,0,0]");
    assert!(ruined["ends"]["diverged"] == 1.0 && ruined["metrics"]["position_rmse"].is_null());
    folder.refuses("eval moved --set seed=5", &["would do nothing", "--seed"]);
    folder.refuses("eval nowhere", &["nowhere is not a run"]);
}

#[test]
fn a_common_flag_that_would_do_nothing_is_refused() {
    let folder = Folder::new();
    for (command, flag) in [
        ("init quadrotor-hover --device wgpu", "--device"),
        ("init quadrotor-hover --seed 1", "--seed"),
        ("inspect quadrotor-hover --precision f64", "--precision"),
        ("compare first second --seed 1", "--seed"),
        ("identify flight.csv --out fit.toml --seed 1", "--seed"),
    ] {
        folder.refuses(command, &[flag, "would do nothing"]);
    }
}

#[test]
fn training_keeps_out_of_a_folder_that_holds_other_things() {
    let folder = Folder::new();
    folder.write("notes/scenario.toml", "mine");
    folder.refuses("train small.toml --out notes --resume", &["is not empty"]);
    assert_eq!(std::fs::read_dir(folder.path("notes")).unwrap().count(), 1);
}

#[test]
fn the_report_has_curves_and_paths_and_keeps_text_as_text() {
    let folder = Folder::new();
    folder.write("<b>.toml", "extends = 'small.toml'\nobservations.actor.gyro.unit = '</pre><script>'");
    folder.run("train <b>.toml --out run");
    let report = folder.text("run/report.html");
    assert!(!report.contains("<script") && !report.contains("<b>") && report.contains("&lt;b&gt;"));
    for caption in ["From above", "Distance to the goal", "return", "success", "near", "calm", "value_loss"] {
        let figure = report
            .split(&format!("<figcaption>{caption}</figcaption>"))
            .nth(1)
            .unwrap()
            .split("</figure>")
            .next()
            .unwrap();
        assert!(figure.contains("stroke-width=\"2\""), "{caption} has no line");
    }
    let last = folder.log("run").pop().unwrap();
    let terms = last.as_object().unwrap().iter().filter(|(name, _)| name.starts_with("rewards/"));
    assert!(
        (terms.map(|(_, value)| value.as_f64().unwrap()).sum::<f64>()
            - last["episode/return"].as_f64().unwrap())
        .abs()
            < 1e-3
    );
}

#[test]
#[ignore = "needs Python with TensorBoard and safetensors; run by `cargo xtask test`"]
fn tensorboard_and_safetensors_read_a_resumed_run() {
    let folder = Folder::new();
    folder.run("train small.toml --out run --set train.steps=9000");
    folder.run("train small.toml --out run --resume");
    folder.python("read_run.py", &["run"]);
}

#[test]
fn bench_gives_its_figures() {
    let result = Folder::new().json("bench quadrotor-rates --worlds 100 --seconds 0.05");
    assert!(
        ["physics_steps_per_s", "env_steps_per_s"].iter().all(|name| result[name].as_f64().unwrap() > 0.0)
    );
    assert_eq!((result["worlds"].as_u64(), result["frames_per_s"].as_f64()), (Some(100), Some(0.0)));
}

/// Pitfall C5. `tests/allocation.rs` has its other half.
#[test]
fn more_worlds_than_memory_holds_are_refused_with_the_size_needed() {
    let folder = Folder::new();
    folder.refuses(
        "train quadrotor-hover --set train.worlds=1e9",
        &["train.worlds", "GB are needed", "free memory"],
    );
    folder.refuses("bench quadrotor-hover --worlds 100000000000", &["GB are needed"]);
    assert!(!folder.path("runs").exists());
}
