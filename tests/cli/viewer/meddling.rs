//! What the page's orders do.

use serde_json::{Value, json};

use super::{Viewer, latest, plotted, stored_run};
use crate::support::{Folder, SMALL};

const BALL: &str = r#"<mujoco><worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="ball" pos="0 0 0.1"><freejoint/><geom size="0.1" mass="2"/></body>
</worldbody></mujoco>"#;

fn layer<'a>(reply: &'a Value, ink: &str) -> &'a Value {
    reply["view"]["layers"].as_array().unwrap().iter().find(|layer| layer["ink"] == ink).unwrap()
}

/// Its episodes are the evaluation's, and going back and on again changes nothing.
fn assert_replays(name: &str) {
    let folder = stored_run(name);
    let (viewer, evaluated) = (Viewer::paused(&folder, "view run"), folder.json("eval run --episodes 1"));
    let mut reply = viewer.order(json!([{ "stop_at_end": true }, { "speed": 100 }, { "pause": false }]));
    reply = if reply["paused"] == true { reply } else { viewer.until(|reply| reply["paused"] == true) };
    let (end, ending) =
        (reply["state"]["reel"]["cursor"].as_u64().unwrap(), reply["state"]["endings"][0][1].clone());
    let reward = ending["reward"].as_f64().unwrap();
    if evaluated["episodes"] == 1 {
        assert!(
            (reward - evaluated["mean_return"].as_f64().unwrap()).abs() < 1e-4 * (1.0 + reward.abs()),
            "{ending}"
        );
        assert_eq!(evaluated["ends"][ending["reasons"][0].as_str().unwrap()], 1.0);
    }
    for from in [end / 2, 0] {
        let back = viewer.order(json!([{ "seek": from }]))["state"]["reel"]["cursor"].as_u64().unwrap();
        let again = viewer.steps((end - back) as usize);
        assert_eq!(again["state"]["reel"]["rows"], reply["state"]["reel"]["rows"], "{name} from {back}");
        assert_eq!(again["view"]["cameras"], reply["view"]["cameras"]);
    }
    let rate = reply["about"]["rate"].as_f64().unwrap();
    let whole = viewer.steps((ending["seconds"].as_f64().unwrap() * rate).round() as usize - end as usize);
    assert_eq!(whole["state"]["episode"], 1);
    let earned: f64 = plotted(&whole, "total").concat().iter().sum();
    assert!(
        end >= 199 || (earned - reward).abs() < 1e-3 * (1.0 + reward.abs()),
        "{name}: {earned} and {reward}"
    );
}

#[test]
fn each_kind_of_run_plays_its_evaluation_and_goes_on_alike_from_any_earlier_state() {
    ["1", "1-legged", "1-driving", "1-swarm"].into_iter().for_each(assert_replays);
}

#[cfg(feature = "torch")]
#[test]
fn so_do_a_policy_with_memory_and_a_flow_with_chunks() {
    ["1-networks", "1-expert"].into_iter().for_each(assert_replays);
}

#[cfg(feature = "torch")]
#[test]
fn of_a_flows_sampled_chunks_the_marked_one_is_the_path_that_follows() {
    let folder = stored_run("1-expert");
    let viewer = Viewer::paused(&folder, "view run");
    let sampled = viewer.ask(json!([]), &["chunks"]);
    let (taken, others) =
        (&layer(&sampled, "taken")["paths"][0], layer(&sampled, "chunk")["paths"].as_array().unwrap());
    assert!(others.len() == 5 && !others.contains(taken));
    let mut trail = layer(&viewer.ask(json!(vec!["step"; 5]), &["trail"]), "trail")["paths"][0].clone();
    trail.as_array_mut().unwrap().reverse();
    assert_eq!(trail, *taken);
}

#[test]
fn a_hand_takes_over_from_the_step_that_is_shown_and_stays_through_a_change() {
    let folder = stored_run("1");
    let viewer = Viewer::paused(&folder, "view run");
    let earlier = viewer.steps(2)["state"]["outputs"].clone();
    assert_ne!(viewer.steps(5)["state"]["outputs"], earlier);
    for orders in [json!([{ "seek": 2 }, { "drive": "hand" }]), json!([{ "set": ["robot.mass", 0.04] }])] {
        let state = &viewer.order(orders)["state"];
        assert_eq!([&state["driver"], &state["outputs"]], [&json!("hand"), &earlier]);
    }
}

#[test]
fn a_resting_ball_bears_its_weight_and_goes_where_it_is_pulled() {
    let folder = Folder::new();
    folder.write("ball.xml", BALL);
    let viewer = Viewer::start(&folder, "view ball.xml");
    viewer.steps(50);
    let reply = viewer.ask(json!([]), &["contacts", "masses"]);
    assert_eq!((&layer(&reply, "contact")["dots"][0][1], &reply["paused"]), (&json!("19.6 N"), &json!(true)));
    let [pixel, mass] = [0, 1].map(|part| layer(&reply, "whole")["dots"][0][part].clone());
    assert_eq!(mass, "2 kg");

    assert_eq!(viewer.order(json!([{ "grab": [1, 1] }]))["state"]["holds"], false);
    viewer.order(json!([{ "grab": pixel }, { "pull": [pixel[0].as_f64().unwrap() + 60.0, pixel[1]] }]));
    let [x, y, _] = latest(&viewer.steps(5), "actor.base")[..] else { panic!() };
    // The camera stands at an azimuth of −50°, so its right is at 40°.
    assert!(x > 1e-3 && (y.atan2(x).to_degrees() - 40.0).abs() < 2.0, "{x} and {y}");
}

#[test]
fn a_models_joints_follow_their_sliders_and_its_actuators_the_hand() {
    let folder = Folder::new();
    let viewer = Viewer::start(&folder, "view arm");
    let posed = viewer.order(json!([{ "joint": [0, 0.5] }]));
    assert_eq!((&posed["state"]["joints"][0], latest(&posed, "actor.joint_position")[0]), (&json!(0.5), 0.5));
    let range = viewer.order(json!([{ "output": [0, -0.25] }]))["about"]["outputs"][0].clone();
    let wanted = 0.625 * range["low"].as_f64().unwrap() + 0.375 * range["high"].as_f64().unwrap();
    assert!((viewer.steps(150)["state"]["joints"][0].as_f64().unwrap() - wanted).abs() < 0.01);
}

#[test]
fn the_keyboard_gives_the_twist_or_moves_the_goal() {
    let folder = Folder::new();
    folder.run("train quadruped-walk --out walk --set train.steps=1 --set train.worlds=64 --set eval.episodes=1 --set episode.duration=1");
    let viewer = Viewer::paused(&folder, "view walk");
    let steered = viewer.order(json!([{ "steer": [0.5, 0, -1] }, "step"]));
    assert_eq!(latest(&steered, "actor.command"), [0.5, 0.0, -1.0, 1.0]);
    assert_ne!(latest(&viewer.order(json!([{ "steer": null }, "step"])), "actor.command")[0], 0.5);

    folder.run("train small.toml --out run --set observations.critic.goal.expr=goal.position");
    let viewer = Viewer::paused(&folder, "view run");
    let goals = plotted(&viewer.order(json!([{ "steer": [0, 1, 0] }, "step"])), "critic.goal");
    assert!(goals[1][0] == goals[0][0] && goals[1][1] > goals[0][1], "{goals:?}");
}

#[test]
fn a_saved_scenario_is_read_again_and_a_fault_in_it_shows_while_the_old_one_runs_on() {
    let folder = Folder::new();
    folder.write("top.toml", "extends = 'small.toml'\nobservations.critic.mass.expr = 'robot.mass'");
    let viewer = Viewer::paused(&folder, "view top.toml");
    viewer.steps(3);
    folder.write("small.toml", format!("{SMALL}rewards.new.expr = 'hight'"));
    let broken = viewer.until(|reply| reply["error"].is_string());
    assert!(
        broken["error"].as_str().unwrap().contains("small.toml:9: `rewards.new.expr`"),
        "{}",
        broken["error"]
    );
    let seconds = viewer.steps(1)["state"]["seconds"].clone();
    folder.write("small.toml", format!("{SMALL}rewards.new.expr = '7'"));
    assert_eq!(viewer.until(|reply| reply["error"].is_null())["state"]["seconds"], seconds);
    assert_eq!(latest(&viewer.steps(1), "new"), [7.0]);

    viewer.refuses(json!({ "set": ["robot.mas", 1] }), "unknown key");
    let heavy = viewer.order(json!([{ "set": ["robot.mass", 0.05] }, { "episode": 0 }]));
    assert!((latest(&heavy, "critic.mass")[0] - 0.05).abs() < 0.011, "{:?}", latest(&heavy, "critic.mass"));
    assert!(
        latest(&viewer.order(json!([{ "set": ["robot.mass", null] }, { "episode": 0 }])), "critic.mass")[0]
            < 0.039
    );
}

#[test]
fn it_finds_the_worst_episodes_and_switches_checkpoints_and_worlds() {
    let folder = Folder::new();
    folder.run("train small.toml --out run --set checkpoints.every=0");
    let viewer = Viewer::paused(&folder, "view run");
    viewer.order(json!(["evaluate"]));
    let worst = viewer.until(|reply| reply["evaluated"].is_object())["evaluated"]["worst"].clone();
    let mean = folder.json("eval run")["mean_return"].as_f64();
    assert!(worst[0]["reward"].as_f64() < worst[1]["reward"].as_f64() && worst[1]["reward"].as_f64() < mean);
    viewer.order(json!([{ "episode": worst[0]["episode"] }]));
    let newest = viewer.steps(50);
    assert_eq!(newest["state"]["endings"].as_array().unwrap().last().unwrap()[1], worst[0]);

    viewer.order(json!([{ "checkpoint": "iteration-18" }, { "episode": worst[0]["episode"] }]));
    assert_ne!(plotted(&viewer.steps(50), "total"), plotted(&newest, "total"));
    viewer.order(json!([{ "episode": 5 }, { "grid": 2 }, "step", "step"]));
    let chosen = &viewer.order(json!([{ "choose": 3 }]))["state"];
    assert_eq!([&chosen["episode"], &chosen["side"], &chosen["reel"]["cursor"]], [8, 1, 2]);
}

#[test]
fn a_diverged_worlds_saved_state_diverges_again_with_its_next_step() {
    let folder = Folder::new();
    folder.run("train small.toml --out run --set train.steps=1 --set randomize.disturbance_torque.std=30");
    let viewer = Viewer::paused(&folder, "view run --set randomize.disturbance_torque.std=1e-9");
    assert_eq!(viewer.steps(1)["state"]["endings"], json!([]));
    let reply = viewer.order(json!([{ "revisit": 0 }, "step"]));
    assert_eq!(reply["state"]["endings"][0][1]["reasons"], json!(["diverged"]));
}
