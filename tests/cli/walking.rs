//! Quadrupeds, from a model's file to a policy that walks elsewhere.

use serde_json::Value;

use crate::support::{Folder, in_corpus, in_repository, word};

fn figure(summary: &Value, metric: &str) -> f64 {
    summary["metrics"][metric].as_f64().unwrap()
}

#[test]
fn init_finds_the_legs_and_a_stance_whatever_the_names_and_says_what_is_no_quadruped() {
    let folder = Folder::new();
    let model = std::fs::read_to_string(in_repository("examples/robots/quadruped.xml")).unwrap();
    let (bare, _) = model.split_once("<keyframe>").unwrap();
    folder.write(
        "my robots/dög.xml",
        bare.replace("front_left", "a&quot;]\\#*")
            .replace(r#"name="rear_left_foot" class="foot"/>"#, r#"class="foot"/>"#)
            + "</mujoco>",
    );
    let arguments = "init --robot my␣robots/dög.xml --task walk";
    assert!(folder.run(arguments).contains("rollcage train dög-walk.toml"));
    let written: toml::Table = folder.text("dög-walk.toml").parse().unwrap();
    assert_eq!(written["robot"]["file"].as_str(), Some("my robots/dög.xml"));
    assert_eq!(
        written["feet"]["names"].to_string(),
        r#"['a"]\#*_foot', "front_right_foot", "rear_left_calf", "rear_right_foot"]"#
    );
    // Two links of 0.213 m reach 0.68 of their length with the knee bent by 2 acos 0.68.
    let [thigh, knee] = ["thigh", "knee"]
        .map(|part| written["start"]["joints"][&format!("rear_right_{part}")].as_float().unwrap());
    assert!((thigh - 0.823).abs() < 0.011 && (knee + 1.646).abs() < 0.011, "{thigh} and {knee}");
    let quick = "--set train.steps=1 --set train.worlds=64 --set eval.episodes=20 --set episode.duration=1 --set train.symmetry.augment=true";
    assert!(
        folder.json(&format!("train dög-walk.toml {quick}"))["eval"]["success_rate"].as_f64().unwrap() > 0.8
    );

    folder.refuses(arguments, &["exists already"]);
    folder.refuses("init --robot arm --task walk", &["base is fixed"]);
    folder.refuses("init --robot rover --task walk", &["0 legs"]);
    folder.refuses("init --robot small.toml --task walk", &["is a scenario"]);
    folder.refuses(
        "init --robot quadruped --task walk --set simulation.timestep=0.001",
        &["only the keys of `robot`"],
    );
}

#[test]
#[ignore = "needs the corpus; run by `cargo xtask test`"]
fn the_corpus_quadrupeds_stand_as_init_poses_them_and_have_mirror_images() {
    let folder = Folder::new();
    for (name, path) in [
        ("barkour", "mjcf/google_barkour_vb/scene_mjx.xml"),
        ("aliengo", "urdf/aliengo_description/urdf/aliengo.urdf"),
    ] {
        folder.run(&format!("init --robot {} --task walk --out {name}.toml", word(&in_corpus(path))));
        let quick = "--set train.steps=1 --set train.worlds=64 --set eval.episodes=50 --set episode.duration=1 --set train.symmetry.loss=1";
        let result = folder
            .json(&format!("train {name}.toml {quick} --set metrics.sag.expr=height/rest_height"))["eval"]
            .clone();
        assert!(
            result["success_rate"].as_f64().unwrap() > 0.8 && (0.75..1.05).contains(&figure(&result, "sag")),
            "{result}"
        );
    }
}

/// A third of the scenario's steps are enough to walk, though not to meet its figures.
#[test]
#[ignore = "needs the corpus, MuJoCo, ONNX Runtime and ROS 2; run by `cargo xtask test`"]
fn the_corpus_go1_learns_from_init_and_walks_in_mujoco_through_ros_and_on_rapier() {
    let folder = Folder::new();
    folder.run(&format!(
        "init --robot {} --task walk --out go1.toml",
        word(&in_corpus("mjcf-no-visuals/unitree_go1/scene.xml"))
    ));
    let result = folder.json(
        "train go1.toml --out run --set train.steps=6e6 --set eval.episodes=100 --set episode.duration=5",
    )["eval"]
        .clone();
    assert!(
        result["success_rate"].as_f64().unwrap() > 0.9 && figure(&result, "velocity_error") < 0.3,
        "{result}"
    );
    assert!(figure(&result, "foot_lift") > 0.03, "{result}");

    crate::export::assert_onnx_agrees(&folder, "run", 300, 1e-4);
    folder.run("inspect go1.toml --mjcf scene.xml");
    let there: Value =
        serde_json::from_str(&folder.python("walk_in_mujoco.py", &["run-onnx", "scene.xml"])).unwrap();
    assert!(there["seconds"] == 60.0 && there["velocity_error"].as_f64().unwrap() < 0.3, "{there}");

    crate::ros::build(&folder);
    for summary in
        [crate::ros::closed_loop(&folder, 3, ""), folder.json("eval run --engine rapier --episodes 8")]
    {
        assert!(
            summary["success_rate"].as_f64().unwrap() > 0.6 && figure(&summary, "velocity_error") < 0.4,
            "{summary}"
        );
    }
}

#[test]
#[ignore = "trains for a while; run by `cargo xtask test`"]
fn the_terrain_scenario_runs_its_stages_and_evaluates_on_its_hardest_stairs() {
    let folder = Folder::new();
    let quick = "--set teacher.train.steps=1 --set distill.steps=1 --set eval.episodes=16 --set episode.duration=1 --set terrain.border=0.5 --set terrain.levels=2";
    let result = folder.json(&format!("train quadruped-terrain --out run {quick}"));
    for summary in [&result["teacher"], &result["eval"]] {
        assert_eq!(
            (figure(summary, "level"), &summary["splits"]["stairs"]["success_rate"]),
            (1.0, &0.0.into())
        );
    }
    assert!(folder.json("export run --format c --out c")["warnings"].as_array().unwrap().is_empty());
}
