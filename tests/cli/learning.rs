use std::process::Command;

use rollcage::Scenario;
use rollcage::envs::Terms;
use serde_json::json;

use crate::support::{Folder, in_repository};

#[test]
fn hover_is_learned_in_an_empty_folder() {
    let folder = Folder::new();
    let result = folder.json("train quadrotor-hover");
    assert!(
        result["env_steps"].as_u64().unwrap() <= 5_000_000 && result["train_seconds"].as_f64().unwrap() > 0.0
    );
    assert_eq!(
        (&result["run"], &result["eval"]["episodes"]),
        (&json!("runs/quadrotor-hover-1"), &json!(1000))
    );
    assert!(result["eval"]["success_rate"].as_f64().unwrap() >= 0.95, "{result}");
    let other_starts = folder.json("eval runs/quadrotor-hover-1 --seed 5");
    assert!(
        other_starts["success_rate"].as_f64().unwrap() >= 0.95
            && other_starts["mean_return"] != result["eval"]["mean_return"]
    );
}

#[test]
#[ignore = "takes half a minute; run by `cargo xtask test`"]
fn hover_is_learned_from_nine_of_ten_seeds() {
    let folder = Folder::new();
    let rate = |seed: u32| {
        folder.json(&format!("train quadrotor-hover --seed {seed}"))["eval"]["success_rate"].as_f64().unwrap()
    };
    let rates: Vec<f64> = (0..10).map(rate).collect();
    assert!(rates.iter().filter(|rate| **rate >= 0.95).count() >= 9, "{rates:?}");
}

#[test]
#[ignore = "takes several seconds; run by `cargo xtask test`"]
fn the_other_shipped_scenarios_are_learned() {
    let folder = Folder::new();
    let eight = folder.json("train quadrotor-figure8")["eval"].clone();
    assert!(
        eight["metrics"]["position_rmse"].as_f64().unwrap() < 0.1
            && eight["ends"]["strayed"].as_f64().unwrap() < 0.01,
        "{eight}"
    );
    assert!(folder.json("train quadrotor-rates")["eval"]["success_rate"].as_f64().unwrap() >= 0.95);
}

#[test]
fn the_hover_task_is_the_published_one_and_its_actor_sees_only_sensors() {
    let resolved = Folder::new().json("inspect quadrotor-hover")["scenario"].clone();
    for (key, value) in [
        ("/simulation/control_rate", 100.0),
        ("/episode/duration", 5.0),
        ("/curriculum/leash/to", 2.0),
        ("/robot/position_noise", 0.001),
        ("/robot/rotation_noise", 0.001),
        ("/robot/velocity_noise", 0.002),
        ("/robot/gyro_noise", 0.002),
        ("/randomize/disturbance_force/std", 0.027 * 9.81 / 20.0),
        ("/randomize/disturbance_torque/std", 0.027 * 9.81 / 1e4),
        ("/start/position_range/0", 0.2),
        ("/start/velocity_range/1", 1.0),
        ("/start/angular_velocity_range/2", 1.0),
        ("/start/max_angle", 90f64.to_radians()),
        ("/start/centered_share", 0.1),
        ("/start/rotor_speed", 0.5),
    ] {
        assert!((resolved.pointer(key).unwrap().as_f64().unwrap() / value - 1.0).abs() < 3e-4, "{key}");
    }
    assert_eq!(resolved["episode"]["success"], "distance < 0.1");
    assert_eq!(
        resolved["terminations"],
        json!({ "strayed": { "expr": "distance > curriculum.leash", "success": false } })
    );
    for name in ["quadrotor-hover", "quadrotor-figure8", "quadrotor-rates"] {
        let scenario = Scenario::load(name, &[], &Terms::default()).unwrap();
        let contract = scenario.model().contract();
        let terms = &contract.observations[contract.group("actor").unwrap()].terms;
        assert!(
            terms
                .iter()
                .all(|term| !term.sources.is_empty() && term.sources.iter().all(|source| !source.privileged))
        );
    }
}

#[test]
#[ignore = "needs the example, which only a whole `cargo test` builds; run by `cargo xtask test`"]
fn a_program_outside_the_crates_trains_with_a_term_of_its_own() {
    let folder = Folder::new();
    let example = std::path::Path::new(env!("CARGO_BIN_EXE_rollcage")).with_file_name("examples/custom_term");
    let mut command = Command::new(example);
    command
        .args(["train", "--json"])
        .arg(in_repository("examples/custom-term.toml"))
        .arg("--out")
        .arg(folder.path("run"));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    // At hover the shafts deliver weight × torque ratio × speed.
    let eval = serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["eval"].clone();
    let (watts, hovering) =
        (eval["metrics"]["watts"].as_f64().unwrap(), 0.027 * 9.81 * 0.005_964_552 * 1515.9 / 0.5);
    assert!((watts / hovering - 1.0).abs() < 0.1 && eval["success_rate"].as_f64().unwrap() > 0.9, "{eval}");
    folder.refuses("eval run", &["unknown term `rotor_power`"]);
}

/// Each is compared with a policy that has barely been trained, so that the task is known not to be free.
#[test]
#[ignore = "takes a quarter of a minute; run by `cargo xtask test`"]
fn the_quadruped_learns_to_stand_and_the_arm_to_reach() {
    let folder = Folder::new();
    for name in ["quadruped-stand", "arm-reach"] {
        let [before, after] = [" --set train.steps=1", ""].map(|steps| {
            folder.json(&format!("train {name}{steps}"))["eval"]["success_rate"].as_f64().unwrap()
        });
        assert!(before < 0.4 && after >= 0.9, "{name}: from {before} to {after}");
    }
}

/// A sixth of the training gets most of the way. With the obstacles hidden from its lidar, it runs into them.
#[test]
#[ignore = "takes a quarter of a minute; run by `cargo xtask test`"]
fn the_rover_learns_to_steer_by_its_lidar() {
    let folder = Folder::new();
    let trained = folder.json("train lidar-nav --out run --set train.steps=1e6");
    let blind = folder.json("eval run --set lidars.top.hide='obstacles.*'");
    let [seeing, blind] = [&trained["eval"], &blind].map(|eval| eval["success_rate"].as_f64().unwrap());
    assert!(seeing > 0.7 && blind < 0.3, "{seeing} with the lidar, and {blind} with the obstacles hidden");
}

#[test]
fn hover_is_learned_while_collection_runs_ahead() {
    let result = Folder::new().json("train quadrotor-hover --set train.overlap=true");
    assert!(result["eval"]["success_rate"].as_f64() > Some(0.9), "{result}");
}
