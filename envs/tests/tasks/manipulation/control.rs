use nalgebra::{Quaternion, UnitQuaternion, Vector3};
use rollcage_contract::{DriveKind, Relative, VecEnv};

use super::{ARM, ON_RAIL, draws, model, rig};
use crate::support::assert_near;

/// Pitfall F6.
#[test]
fn relative_commands_are_added_to_the_chunks_start_or_to_the_last_target() {
    for (word, relative, targets) in [
        ("chunk", Some(Relative::Chunk), [1.1, 1.2, 1.5, 0.5]),
        ("step", Some(Relative::Step), [1.1, 1.3, 1.5, 1.0]),
        ("absolute", None, [1.1, 1.2, 1.5, 0.5]),
    ] {
        let layer =
            format!("action = {{ chunk = 4, scale = 1, clip.rail = [0, 1.5], relative.rail = '{word}' }}");
        let mut rig = rig(model(ON_RAIL, &[&layer, "start.joints = { rail = 1, grip = 0.25 }"]), 1);
        let action = rig.task.contract().action.clone();
        assert_eq!([action.drives[0].relative, action.drives[1].relative], [relative, None]);
        assert_eq!((action.chunk, action.neutral), (4, vec![0.0; 2]));
        assert_eq!(rig.task.measured().unwrap(), [relative.map_or(0.0, |_| 1.0), 0.0]);

        rig.actions.write(rig.task.layout().action, &[0.1, 0.5, 0.2, 0.5, 0.9, 0.5, -0.5, 0.5]).unwrap();
        for (part, target) in targets.into_iter().enumerate() {
            rig.task.step_part(part, &rig.actions, &mut rig.out).unwrap();
            assert_near(&rig.get("state.ctrl"), &[target, 0.75], 1e-6);
        }
        // The carriage lags, and the next chunk starts from where it is.
        let position = rig.get("joint.rail.position")[0];
        assert!((position - targets[3]).abs() > 0.05);
        rig.task.step_part(0, &rig.actions, &mut rig.out).unwrap();
        assert_near(&rig.get("state.ctrl")[..1], &[relative.map_or(1.0, |_| position) + 0.1], 1e-6);
    }
}

/// Physics works out where the tool is by its own kinematics.
#[test]
fn the_tool_goes_where_it_is_told_in_the_frame_of_the_base() {
    const WORLDS: usize = 40;
    let five = "joints = ['joint1', 'joint2', 'joint4', 'joint6', 'joint7']";
    for (keys, turns) in [
        ("rotation = 'full'".to_owned(), 3),
        ("rotation = 'fixed'".to_owned(), 0),
        (format!("rotation = 'yaw', {five}"), 1),
        ("rotation = 'free', joints = ['joint1', 'joint2', 'joint4']".to_owned(), 0),
    ] {
        let layer = format!(
            "action = {{ tool = {{ frame = 'hand', position = [0.01, 0, 0.1], {keys} }}, actuators = 'gripper' }}
            robot = {{ position = [1, 2, 3], rpy = [0.2, 0.1, 2] }}"
        );
        let scale = "action.scale = { 'tool_*' = 0.4, 'tool_?' = 0.1 }";
        let mut rig = rig(model(ARM, &[&layer, scale]), WORLDS);
        let action = rig.task.contract().action.clone();
        let kinds: Vec<_> = action.drives.iter().map(|drive| drive.kind).collect();
        let expected = [
            vec![DriveKind::ToolPosition; 3],
            vec![DriveKind::ToolRotation; turns],
            vec![DriveKind::Control],
        ];
        assert_eq!(kinds, expected.concat());

        let base = UnitQuaternion::from_euler_angles(0.2, 0.1, 2.0);
        let in_base = |q: &[f64]| {
            base.inverse() * UnitQuaternion::new_normalize(Quaternion::new(q[0], q[1], q[2], q[3]))
        };
        let (rest, outputs) =
            (in_base(&rig.get("body.hand.orientation")), draws(turns as i32, WORLDS * kinds.len()));
        rig.hold(&outputs, 15);
        let found = rig.get("[body.hand.position + rotate(body.hand.orientation, [0.01, 0, 0.1]), body.hand.orientation, tool.position, tool.turn]");
        for (outputs, found) in outputs.chunks(kinds.len()).zip(found.chunks(13)) {
            let command =
                |at: usize| action.low[at] + 0.5 * (outputs[at] + 1.0) * (action.high[at] - action.low[at]);
            let target = base * Vector3::from_fn(|axis, _| command(axis)) + Vector3::new(1.0, 2.0, 3.0);
            assert_near(&found[..3], target.as_slice(), 5e-4);
            assert_near(&found[7..10], &found[..3], 1e-5);
            let turn = (in_base(&found[3..7]) * rest.inverse()).scaled_axis();
            assert_near(&found[10..], turn.as_slice(), 1e-4);
            if !keys.contains("free") {
                let wanted: Vec<f64> =
                    (0..3).map(|axis| if axis + turns >= 3 { command(axis + turns) } else { 0.0 }).collect();
                assert_near(turn.as_slice(), &wanted, 3e-3);
            }
        }
    }
}

#[test]
fn a_slide_moves_a_tool_too() {
    let tool = "action = { tool = { frame = 'finger', joints = 'rail', rotation = 'free' }, scale = 0.5 }";
    let mut rig = rig(model(ON_RAIL, &[tool]), 1);
    assert_eq!(rig.task.contract().action.names, ["tool_x", "tool_y", "tool_z", "grip"]);
    rig.hold(&[0.8, 0.5, -0.5, 1.0], 10);
    assert_near(&rig.get("joints.position"), &[0.4, 0.5], 1e-3);
}

#[test]
fn a_target_out_of_reach_stretches_the_arm_towards_it_and_it_comes_back() {
    let tool = "action = { tool = { frame = 'tcp', rotation = 'free' }, scale = { 'tool_?' = 3 } }";
    let mut rig = rig(model(ARM, &[tool]), 1);
    let home = rig.get("tool.position");
    rig.hold(&[1.0, 0.0, 0.0, 1.0], 40);
    assert!(rig.get("tool.position.x")[0] > 0.85 && rig.get("max(abs(joints.velocity))")[0] < 0.05);
    rig.hold(&[0.0, 0.0, 0.0, 1.0], 30);
    assert_near(&rig.get("tool.position"), &home, 1e-3);
    rig.task.check().unwrap();
}
