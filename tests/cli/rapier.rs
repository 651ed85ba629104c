//! `eval` on the second engine, and over sweeps.

use crate::support::Folder;

#[test]
fn hover_runs_on_both_engines_and_a_sweep_shows_where_it_fails() {
    let folder = Folder::new();
    folder.run("train quadrotor-hover --out run --set eval.episodes=50");
    let both = folder.json("eval run --engine rapier");
    assert!(
        both["success_rate"].as_f64() > Some(0.9) && both["success_gap"].as_f64().unwrap().abs() < 0.07,
        "{both}"
    );
    assert_eq!(both["native"]["mean_return"], folder.json("eval run")["mean_return"]);
    assert_ne!(both["native"]["mean_return"], both["mean_return"]);

    let sweep = folder.json("eval run --sweep robot.mass=0.027:0.081:3 --engine rapier");
    let points = sweep["sweep"].as_array().unwrap();
    assert_eq!((&points[0]["mean_return"], &points[1]["value"]), (&both["mean_return"], &0.054.into()));
    assert_eq!(
        (&points[2]["success_rate"], &points[2]["native"]["success_rate"]),
        (&0.0.into(), &0.0.into())
    );
    assert!(folder.text("sweep-robot.mass.svg").contains("rapier"));

    folder.refuses("eval run --sweep robot.mass=0.03", &["from 2 to 100 values"]);
    folder.refuses("eval run --sweep robot.mass=0.03,-1", &["robot.mass", "positive"]);
    folder.refuses("eval run --sweep robot.mas=1,2", &["robot.mas"]);
    folder.refuses("eval run --sweep robot.mass=1,2 --plot run/scenario.toml", &["should end in .svg"]);
    folder.refuses("eval race --expert --engine rapier --set map.source=track:1", &["tyre model"]);
}
