use rollcage_contract::VecEnv;
use rollcage_envs::TaskModel;
use rollcage_kernels::Device;

use super::{ARM, ON_RAIL, PICK, PUT_IN, draws, model, rig, shipped};
use crate::support::{Rig, assert_near};

const WORLDS: usize = 256;

/// The share of the worlds whose present episodes succeed, when `act` takes each step.
pub(super) fn success(rig: &mut Rig, mut act: impl FnMut(&mut Rig, usize)) -> f64 {
    let mut outcomes = vec![None; rig.task.worlds()];
    for step in 0..rig.task.time_limit() {
        act(rig, step);
        for (world, _) in rig.ended().into_iter().enumerate().filter(|(_, has_ended)| *has_ended) {
            outcomes[world].get_or_insert_with(|| rig.figure(world, "success"));
        }
    }
    rig.task.check().unwrap();
    assert!(rig.task.diverged().unwrap().is_empty());
    outcomes.iter().map(|outcome| outcome.unwrap()).sum::<f64>() / outcomes.len() as f64
}

pub(super) fn obey(rig: &mut Rig, _step: usize) {
    let advice = rig.advice();
    assert!(advice.iter().all(|output| output.abs() < 0.601));
    rig.hold(&advice, 1);
}

#[test]
fn each_target_comes_from_the_first_rule_that_holds_and_gives_it() {
    let layer = r#"
        action = { tool = { frame = "tcp", rotation = "yaw" }, relative = "step", chunk = 2, scale = { "tool_*" = 0.1 } }
        robot.rpy = [0, 0, 1.5707963]
        [expert.rules]
        never = { when = "time < 0", tool = "[9, 9, 9]", command = "0" }
        early = { when = "time < 0.1", tool = "tool.position + [0.3, 0, -0.1]" }
        shut = { when = "time < 0.1", tool = "[9, 9, 9]", command = "0.02" }
        rest = { tool = "tool.position + [0, 0, 0.01]", turn = "0.03", command = "1" }
    "#;
    let mut rig = rig(model(ARM, &[layer]), 1);
    // The world's x is the base's −y. The second step holds the targets of the first.
    assert_near(&rig.advice(), &[0.0, -0.6, -0.2, 0.3, -0.5, 0.0, 0.0, 0.0, 0.0, -0.5], 1e-4);
    rig.hold(&[0.0], 1);
    assert_near(&rig.advice()[..5], &[0.0, 0.0, 0.1, 0.3, 1.0], 1e-3);
}

#[test]
fn the_steps_of_a_chunk_share_the_pace_where_they_are_relative_to_its_start() {
    let layer =
        "action = { relative = 'chunk', chunk = 3, scale = 1 }\nexpert.rules.go.command = '[1, -0.1]'";
    let model = model(ON_RAIL, &[layer]).unwrap();
    assert_near(&rig(Ok(model.unchunked()), 1).advice(), &[0.2, -0.1], 1e-6);
    assert_near(&rig(Ok(model), 1).advice(), &[0.2, -0.1].repeat(3), 1e-6);

    let mut rig = rig(super::model(ON_RAIL, &[]), 1);
    assert!(rig.task.advise(&mut rig.actions).unwrap_err().to_string().contains("no `[expert]`"));
}

/// Its fingers are forced open once it is under way, and it is shaken about.
#[test]
fn the_expert_takes_over_anywhere_and_picks_up_what_it_has_dropped() {
    for scenario in [PICK, PUT_IN] {
        let model =
            shipped(scenario, &["cameras"], &["episode.duration = 6.0"]).map(|model| model.unchunked());
        let rate = success(&mut rig(model, WORLDS), |rig, step| {
            if step == 8 {
                assert!(rig.get("held").iter().sum::<f64>() > 0.5 * WORLDS as f64);
            }
            if !(8..13).contains(&step) {
                return obey(rig, step);
            }
            let mut outputs = draws(step as i32, 4 * WORLDS);
            outputs.iter_mut().skip(3).step_by(4).for_each(|gripper| *gripper = 1.0);
            rig.hold(&outputs, 1);
        });
        assert!(rate > 0.9, "{rate}");
    }
}

#[test]
fn the_expert_can_command_the_joints_instead() {
    let joints =
        "[action]\ntool = { frame = 'tcp', control = 'joints' }\nrelative = 'step'\noffset.gripper = 0.04
        scale = { 'joint?' = 0.2, gripper = 0.0667 }";
    let mut rig = rig(shipped(PICK, &["action"], &[joints, "start.bodies.cube.yaw_range = 0.3"]), 64);
    assert_eq!(rig.task.contract().action.names.len(), 8);
    assert!(success(&mut rig, obey) > 0.95);
}

/// With no friction a pinch holds nothing, so nothing but contact lifts the cube.
#[test]
fn a_cube_is_held_by_friction_alone() {
    let slippery = "scene.cube = { friction = 0.001, priority = 2 }";
    assert_eq!(success(&mut rig(shipped(PICK, &[], &[slippery]), 32), obey), 0.0);
}

/// The chunks that a data set would hold: the expert's targets at each control step, as steps from one another.
#[test]
fn chunks_made_of_the_experts_steps_retrace_them() {
    let model: TaskModel = shipped(PUT_IN, &["cameras"], &[]).unwrap();
    let mut single = rig(Ok(model.unchunked()), 32);
    let mut chunked = Rig::of(model, &Device::cpu(2).unwrap(), 32);
    let rate = success(&mut chunked, |chunked, _| {
        single.task.restore(&chunked.task.save().unwrap(), &mut single.out).unwrap();
        let (mut last, mut chunks) = (single.task.measured().unwrap(), vec![Vec::new(); 32]);
        for _ in 0..4 {
            let (measured, advice) = (single.task.measured().unwrap(), single.advice());
            for (at, last) in last.iter_mut().enumerate() {
                let target = measured[at] + 0.08 * advice[at];
                chunks[at / 4].push(if at % 4 < 3 {
                    (target - std::mem::replace(last, target)) / 0.08
                } else {
                    advice[at]
                });
            }
            single.hold(&advice, 1);
        }
        chunked.hold(&chunks.concat(), 1);
        let [found, expected] = [&*chunked, &single].map(|rig| rig.get("[tool.position, time]"));
        for (world, _) in chunked.ended().into_iter().enumerate().filter(|(_, has_ended)| !has_ended) {
            let [found, expected] = [&found, &expected].map(|all| single.own(all, world));
            if found[3] == expected[3] {
                assert_near(&found, &expected, 1e-3);
            }
        }
    });
    assert!(rate > 0.9, "{rate}");
}
