use rollcage_contract::{Start, VecEnv};
use rollcage_kernels::Device;

use super::{ON_RAIL, draws, model, rig};
use crate::support::{Rig, assert_near};

const WORLDS: usize = 40;

/// Pitfalls F4 and F5.
#[test]
fn the_rest_of_a_chunk_earns_nothing_and_never_runs_in_the_next_episode() {
    let task = "action.chunk = 8\nterminations.done = { expr = 'time > 0.25', success = true }
        rewards.alive.expr = '1 + 10 * succeeded'\nobservations.actor.position.expr = '[time, action]'";
    let mut rig = rig(model(ON_RAIL, &[task]), 1);
    let chunk: Vec<f64> = (1..=8).flat_map(|step| [0.1 * f64::from(step), 1.0]).collect();
    for _ in 0..2 {
        rig.hold(&chunk, 1);
        assert_eq!([rig.read(|layout| layout.reward), rig.read(|layout| layout.terminated)], [[13.0], [1.0]]);
        assert_eq!(["return", "length", "success"].map(|name| rig.figure(0, name)), [13.0, 3.0, 1.0]);
        assert_near(&rig.read(|layout| layout.final_observations[0]), &[0.3, 0.3, 1.0], 1e-6);
        assert_eq!(rig.get("[time, action, state.qpos, state.qvel, state.ctrl]"), [0.0; 9]);
    }
}

/// Episodes end at every step of a chunk, and the time limit falls within one.
const BUSY: &str = r#"
    action.chunk = 4
    episode.duration = 1.0
    start.joint_position_range = 0.5
    forces.shove = { body = "carriage", force_range = [50, 0, 0], interval = 0.3 }
    terminations.far.expr = "abs(joint.rail.position) > 1.1"
    rewards.alive.expr = "joint.rail.position"
    observations.actor.position = { expr = "[joints.position, action]", history = 3, filter = 0.2 }
"#;
const SENSORS: &str = r#"
    cameras.quick = { position = [0, -3, 0], look_at = [0, 0, 0], resolution = [24, 4], fovy = 0.15 }
    cameras.slow = { position = [0, -3, 0], look_at = [0, 0, 0], resolution = [24, 4], fovy = 0.15, rate = 2 }
    lidars.ring = { body = "world", position = [3, 0, 0], beams = 4, sees_robot = true }
    rewards.range.expr = "min(lidars.ring)"
"#;

/// What a step has given one world: the reward, the ends, and all that it was shown.
fn results(rig: &Rig, world: usize) -> (f64, Vec<Vec<f64>>, Vec<Vec<i32>>) {
    let (layout, mut images) = (rig.task.layout(), vec![rig.pixels(false).swap_remove(world)]);
    let own = |field| rig.own(&rig.out.values.read(field).unwrap(), world);
    let mut values = vec![own(layout.terminated), own(layout.truncated), own(layout.observations[0])];
    if rig.ended()[world] {
        values.extend([own(layout.final_observations[0]), own(layout.summary)]);
    }
    images.extend((values[1] == [1.0]).then(|| rig.pixels(true).swap_remove(world)));
    (own(layout.reward)[0], values, images)
}

fn assert_a_chunk_is_its_steps(device: &Device, tasks: &[&[&str]]) {
    for layers in tasks {
        let model = model(ON_RAIL, layers).unwrap();
        let (mut single, mut chunked) =
            (Rig::of(model.unchunked(), device, WORLDS), Rig::of(model, device, WORLDS));
        assert_eq!([single.task.time_limit(), chunked.task.time_limit()], [10, 3]);
        let (mut ends, mut truncations) = ([0; 4], 0);
        for round in 0..7 {
            single.task.restore(&chunked.task.save().unwrap(), &mut single.out).unwrap();
            let actions = draws(round, WORLDS * 8);
            chunked.hold(&actions, 1);
            let mut rewards = [Some(0.0); WORLDS];
            for (part, ends) in ends.iter_mut().enumerate() {
                single
                    .hold(&actions.chunks(2).skip(part).step_by(4).flatten().copied().collect::<Vec<_>>(), 1);
                for (world, has_ended) in single.ended().into_iter().enumerate() {
                    let Some(so_far) = rewards[world] else { continue };
                    let (reward, values, images) = results(&single, world);
                    rewards[world] = (!has_ended).then_some(so_far + reward);
                    if has_ended || part == 3 {
                        let found = results(&chunked, world);
                        assert_near(&[found.0], &[so_far + reward], 1e-5);
                        assert_near(&found.1.concat(), &values.concat(), 1e-5);
                        assert_eq!(found.2, images);
                        (*ends, truncations) =
                            (*ends + usize::from(has_ended), truncations + images.len() - 1);
                    }
                }
            }
        }
        assert!(ends.iter().all(|count| *count > 0) && truncations > 0, "{ends:?}, {truncations}");
        chunked.task.check().unwrap();
    }
}

#[test]
fn a_chunk_gives_what_its_steps_give_one_by_one() {
    assert_a_chunk_is_its_steps(&Device::cpu(2).unwrap(), &[&[BUSY], &[BUSY, SENSORS]]);
}

#[test]
#[ignore = "needs a Vulkan driver; run by `cargo xtask test`"]
fn a_chunk_gives_the_same_on_wgpu() {
    assert_a_chunk_is_its_steps(&Device::wgpu().unwrap(), &[&[BUSY]]);
}

#[test]
fn a_world_that_diverges_within_a_chunk_does_so_once() {
    let mut rig = rig(model(ON_RAIL, &["action.chunk = 4"]), 2);
    rig.put(1, "physics.qvel", &[f64::NAN, 0.0]);
    rig.hold(&[0.0], 1);
    assert_eq!((rig.read(|layout| layout.reward), rig.ended()), (vec![4.0, 0.0], vec![false, true]));
    let diverged = rig.task.diverged().unwrap();
    assert_eq!(diverged.iter().map(|one| (one.world, one.count, one.step)).collect::<Vec<_>>(), [(1, 1, 1)]);
    rig.hold(&[0.0], 1);
    assert_eq!(rig.read(|layout| layout.reward), [4.0; 2]);

    rig.task.reset(&[Start::Next; 2], &mut rig.out).unwrap();
    assert_eq!(rig.task.step_physics(&rig.actions).unwrap(), 40);
    assert_near(&rig.get("time"), &[0.4; 2], 1e-6);
    rig.task.check().unwrap();
}
