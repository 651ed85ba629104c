//! Teachers and students, through the command line.

use crate::support::Folder;

/// Only the student reads the height scan, and only the teacher's episodes end early.
pub(crate) const SCHOOL: &str = r#"
extends = "small.toml"
height_scans.floor = { points = [1, 1] }
observations.actor.floor.expr = "height_scans.floor"
teacher = { terminations.far.expr = "distance > 0.3", policy.actor = [16], train = { steps = 6000, worlds = 100, horizon = 5, minibatch = 250 } }
distill = { steps = 40_000, worlds = 100, horizon = 5, minibatch = 250 }
train.steps = 2000
checkpoints.every = 0
"#;

#[test]
fn a_teacher_is_a_run_of_its_own_and_a_killed_distillation_resumes_exactly() {
    let folder = Folder::new();
    folder.write("school.toml", SCHOOL);
    let result = folder.json("train school.toml --out whole");
    assert!(result["teacher"]["ends"]["far"].as_f64().unwrap() > 0.0 && result["eval"]["before"].is_object());
    assert_eq!(folder.json("eval whole/teacher")["mean_return"], result["teacher"]["mean_return"]);
    let losses: Vec<f64> =
        folder.log("whole/distill").iter().map(|row| row["train/distill_loss"].as_f64().unwrap()).collect();
    assert!(losses.len() == 80 && losses[79] < 0.5 * losses[0], "{losses:?}");

    let mut child = folder.start("train school.toml --out cut", "cut/distill", 3);
    child.kill().unwrap();
    child.wait().unwrap();
    folder.run("train cut --resume");
    assert_eq!(
        (folder.checkpoint("cut"), folder.log("cut/distill")),
        (folder.checkpoint("whole"), folder.log("whole/distill"))
    );

    folder.run("train school.toml --out lent --set remove=['teacher'] --set distill.from=whole/teacher");
    assert_eq!(folder.checkpoint("lent"), folder.checkpoint("whole"));
    folder.refuses(
        "train school.toml --set remove=['teacher'] --set distill.from=whole",
        &["cannot learn from", "not the one"],
    );
}

#[test]
fn stages_and_options_that_cannot_work_are_refused_before_anything_is_trained() {
    let folder = Folder::new();
    folder.write("school.toml", SCHOOL);
    for (setting, words) in [
        ("remove=['distill']", "without a table `distill`"),
        ("remove=['teacher']", "needs one teacher"),
        ("remove=['observations.critic']", "`observations.critic`"),
        ("distill.minibatch=9999", "`distill.minibatch`"),
        ("teacher.train.stepz=1", "`teacher.train.stepz`"),
        ("teacher.policy.memory={}", "cannot have `memory`"),
        ("teacher.observations.actor.more.expr=time", "not the one"),
        ("collect={}", "needs a table `expert`"),
        ("train.symmetry={}", "would do nothing"),
        ("train.symmetry.augment=true", "reads `height_scans.floor`"),
        ("train.curiosity.terms=['positon']", "did you mean `position`?"),
    ] {
        folder.refuses(&format!("train school.toml --set {setting}"), &[words]);
    }
    assert!(!folder.path("runs").exists());
}

#[test]
#[ignore = "trains for a while; run by `cargo xtask test`"]
fn a_student_with_a_history_holds_position_under_faults_that_mislead_a_policy_trained_without_them() {
    let folder = Folder::new();
    let student = folder.json("train quadrotor-robust --set teacher.train.steps=3e6 --set distill.steps=3e6 --set eval.episodes=200")["eval"].clone();
    folder.run("train quadrotor-hover --out plain");
    let faults = "robot.position_jump=0.2 robot.position_jump_share=0.2 randomize.gyro_bias.uniform=[-0.2,0.2] randomize.attitude_bias.uniform=[-0.1,0.1]";
    let plain = folder.json(&format!("eval plain --episodes 200 --set {}", faults.replace(' ', " --set ")));
    let [ours, theirs] =
        [&student, &plain].map(|summary| summary["metrics"]["final_distance"].as_f64().unwrap());
    assert!(ours < 0.5 * theirs && student["success_rate"].as_f64().unwrap() > 0.9, "{student}\n{plain}");
}

#[cfg(feature = "torch")]
#[test]
fn a_recurrent_student_learns_too() {
    let folder = Folder::new();
    folder.write("school.toml", SCHOOL);
    folder.run("train school.toml --out run --set policy.memory={size=16} --set distill.steps=20000 --set train.steps=0");
    let losses: Vec<f64> =
        folder.log("run/distill").iter().map(|row| row["train/distill_loss"].as_f64().unwrap()).collect();
    assert!(losses[39] < 0.5 * losses[0], "{losses:?}");
}

#[cfg(feature = "torch")]
#[test]
#[ignore = "needs a C compiler; run by `cargo xtask test`"]
fn a_swarms_attention_policy_arrives_flies_with_more_drones_and_matches_its_c_export() {
    let folder = Folder::new();
    let quick = "--set teacher.train.steps=6e5 --set distill.steps=6e4 --set eval.episodes=20 --set episode.duration=8";
    let result = folder.json(&format!("train quadrotor-swarm --out run {quick}"))["eval"].clone();
    assert!(result["episodes"] == 160 && result["success_rate"].as_f64().unwrap() > 0.3, "{result}");
    assert_eq!(folder.json("eval run --episodes 2 --set swarm.count=32")["episodes"], 64);
    crate::export::assert_c_agrees(&folder, "run");
}
