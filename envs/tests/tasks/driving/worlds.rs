//! Saving, copying and numbering worlds that have streets.

use rollcage_contract::{Start, VecEnv};

use super::in_town;
use crate::support::Rig;

const BUSY: &str = "robot.count = 2\ntraffic = { cars = 8, pedestrians = 3, radius = 50 }\nstart.speed = 1
    randomize.max_acceleration.scale = [0.5, 1]\nepisode.duration = 6\nterminations.off.expr = 'road.corners_off > 0'
    observations.actor.others.expr = '[agents.nearest, junction.light, robot.max_acceleration]'";

/// All that a world's two cars observe and earn, over some steps in which the second swerves off the road.
fn watch(rig: &mut Rig, world: usize, steps: usize) -> Vec<f64> {
    let (worlds, mut all) = (rig.task.worlds(), Vec::new());
    for _ in 0..steps {
        rig.drive(|column, action| action[0] = if column < worlds { action[0] } else { -0.1 });
        for values in [rig.observation(), rig.read(|step| step.reward)] {
            all.extend(values.chunks(values.len() / (2 * worlds)).skip(world).step_by(worlds).flatten());
        }
    }
    all
}

#[test]
fn a_restored_or_copied_world_goes_on_as_the_first_did() {
    let mut rig = in_town(20, &[BUSY]);
    watch(&mut rig, 0, 10);
    let saved = rig.task.save().unwrap();
    let first = watch(&mut rig, 17, 80);
    rig.task.restore(&saved, &mut rig.out).unwrap();
    assert!(watch(&mut rig, 17, 80) == first);

    rig.task.restore(&saved, &mut rig.out).unwrap();
    rig.task.copy_worlds(&[17; 20], &mut rig.out).unwrap();
    let copy = watch(&mut rig, 2, 80);
    assert!(copy[..first.len() / 4] == first[..first.len() / 4] && copy != first);
}

#[test]
fn a_world_does_not_depend_on_the_others_and_a_numbered_episode_not_on_its_world() {
    let [mut few, mut many] = [3, 37].map(|worlds| in_town(worlds, &[BUSY]));
    assert!(watch(&mut few, 2, 150) == watch(&mut many, 2, 150));
    few.task.reset(&[Start::Numbered(30), Start::Keep, Start::Next], &mut few.out).unwrap();
    many.task.reset(&(0..37).map(Start::Numbered).collect::<Vec<_>>(), &mut many.out).unwrap();
    assert!(watch(&mut few, 0, 20) == watch(&mut many, 30, 20));
}

#[test]
fn a_chunk_is_its_steps_and_a_car_that_ends_within_one_waits() {
    let task = "robot.count = 2\ntraffic.cars = 5\nterminations.fast.expr = 'car.speed > 3'";
    let (mut chunked, mut single) = (in_town(1, &[task, "action.chunk = 4"]), in_town(1, &[task]));
    chunked.hold(&[[0.1, 1.0], [0.1, 0.2]].map(|action| action.repeat(4)).concat(), 1);
    assert_eq!(
        [chunked.read(|step| step.reward), chunked.read(|step| step.terminated)],
        [[3.0, 4.0], [1.0, 0.0]]
    );
    chunked.hold(&[0.1, 0.2], 1);
    assert_eq!(
        [chunked.read(|step| step.reward), chunked.read(|step| step.terminated)],
        [[0.0, 4.0], [0.0; 2]]
    );
    single.hold(&[0.1, 1.0, 0.1, 0.2], 8);
    assert_eq!(chunked.get("[base.position, agents.nearest]"), single.get("[base.position, agents.nearest]"));
}
