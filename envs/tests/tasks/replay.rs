use rollcage_contract::{Start, StepLayout, VecEnv};

use crate::support::{Rig, assert_near, model};

/// Snapshots come at steps 5, 10, 15 and 20 of 30, and the call at step 22.
const CALLING: &str = r#"
    episode.duration = 0.3
    start.velocity_range = [1, 1, 1]
    observations.actor.position = { expr = "base.position", history = 2 }
    replay = { when = "abs(time - 0.22) < 0.005", share = 1, interval = 0.05, uses = 2 }
"#;

#[test]
fn a_world_goes_back_to_its_third_newest_snapshot_as_often_as_it_may_and_uncounted() {
    let mut rig = Rig::exact(&[CALLING]);
    rig.hold(&[0.3], 10);
    let then = rig.observation();
    rig.hold(&[0.3], 20);
    for length in [30.0, 0.0] {
        assert_eq!((rig.figure(0, "length"), rig.observation()), (length, then.clone()));
        rig.hold(&[0.3], 29);
        assert_near(&rig.get("time"), &[0.39], 1e-9);
        rig.hold(&[0.3], 1);
        assert_eq!(rig.read(|layout| layout.truncated), [1.0]);
    }
    assert_eq!(rig.get("time"), [0.0]);
    rig.hold(&[0.3], 29);
    rig.task.reset(&[Start::Numbered(0)], &mut rig.out).unwrap();
    assert_eq!(rig.get("time"), [0.0]);
}

#[test]
fn a_swarm_goes_back_as_one_when_any_of_its_drones_calls() {
    let (worlds, one) =
        (200, "swarm = { count = 3 }\nreplay = { when = 'base.position.z > 8', share = 0.6 }");
    let mut rig = Rig::new(worlds, &[CALLING, one, "start.velocity_range = [0, 0, 0]"]);
    rig.hold(&rig.neutral(), 21);
    (0..worlds / 2).for_each(|world| rig.put(2 * worlds + world, "base.position", &[0.0, 0.0, 9.0]));
    rig.hold(&rig.neutral(), 9);
    let times = rig.get("time");
    assert!(
        times.chunks(worlds).all(|own| own == &times[..worlds])
            && rig.read(|layout| layout.summary)[StepLayout::LENGTH] == 30.0
    );
    let resumed =
        [0, 100].map(|first| times[first..][..100].iter().filter(|time| (**time - 0.1).abs() < 1e-6).count());
    assert!((45..75).contains(&resumed[0]) && resumed[1] == 0, "{resumed:?}");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_its_key() {
    for (layer, key) in [
        ("replay.when = 'time'", "replay.when"),
        ("replay.share = 2", "replay.share"),
        ("replay.share = 'base.position.z'", "replay.share"),
        ("replay.interval = 0.2", "replay.interval"),
        ("height_scans.down = {}", "replay"),
    ] {
        assert_eq!(model(&[CALLING, layer]).err().unwrap().key, key);
    }
}
