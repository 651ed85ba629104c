use super::{CRATE, model};

#[track_caller]
pub(super) fn refuses(file: &str, layers: &[&str], key: &str, words: &str) {
    let Err(fault) = model(file, layers) else { panic!("{layers:?} was let through") };
    let said = format!("{fault}; {}", fault.help.clone().unwrap_or_default());
    assert!(fault.key == key && said.contains(words), "{layers:?}: {said}");
}

/// Pitfalls T8 and E7.
#[test]
fn a_setting_that_cannot_be_honoured_is_refused_by_its_key() {
    for (layer, key, words) in [
        ("action.joints = ['axle', '*_knee']", "action.joints", "no hinge or slide matches `*_knee`"),
        ("action.joints = '.*'", "action.joints", "not a regular expression"),
        ("action.joints = []", "action.joints", "names no"),
        ("action.joints = 'axle'", "action.kind", "has no position servo"),
        ("action.kind = 'velocity'", "action.kind", "has no velocity servo"),
        ("action.kind = 'positon'", "action.kind", "position"),
        ("action.scale.axel = 1", "action.scale.axel", "unknown commanded"),
        ("action.offset = 1", "action.offset", "needs an `action.scale`"),
        ("action.clip = [60, 70]", "action.clip", "would do nothing"),
        ("action = { kind = 'torque', actuators = 'drive' }", "action.actuators", "already"),
        (
            "action.kind = 'torque'\nrobot.actuators.a = { joints = '*', kp = 1 }",
            "action.kind",
            "would do nothing",
        ),
        (
            "action.kind = 'position'\nrobot.actuators.a = { joints = '*', kp = 1 }",
            "action",
            "`action.scale`",
        ),
        (
            "robot.actuators.a = { joints = 'axel', kp = 1 }",
            "robot.actuators.a.joints",
            "did you mean `axle`?",
        ),
        ("robot.actuators.a = { joints = '*', no_load_speed = 1 }", "robot.actuators.a", "needs both"),
        ("robot.actuators.a = { joints = '*', kp = -1 }", "robot.actuators.a.kp", "zero or more"),
        ("robot.action_delay = 0.003", "robot.action_delay", "whole number"),
        ("robot.action_delay = 20", "robot.action_delay", "is it in seconds?"),
        ("randomize.action_delay.uniform = [0, 0.0005]", "randomize.action_delay", "would do nothing"),
        (
            "randomize.action_delay = { names = '*', uniform = [0, 0.1] }",
            "randomize.action_delay",
            "no `names`",
        ),
        ("robot.mass = 1", "robot.mass", "unknown key"),
        ("robot.imu = 'nose'", "robot.imu", "unknown site"),
        ("robot.file = 'nothing.xml'", "robot.file", "nothing.xml"),
        ("robot.waive = ['spatial']", "robot.waive", "would do nothing"),
        ("robot.density = 500", "robot.density", "would do nothing"),
        (
            "simulation = { timestep = 0.005, control_rate = 60 }",
            "simulation.control_rate",
            "3.3333 physics steps",
        ),
        ("simulation.integrator = 'implicit'", "simulation.integrator", "implicitfast"),
        ("simulation.contacts = 0", "simulation.contacts", "from 1"),
        ("start.keyframe = 'home'", "start.keyframe", "unknown keyframe"),
        ("start.base.yaw_range = 1", "start.base", "no free joint"),
        ("start.bodies.wheel.yaw_range = 1", "start.bodies.wheel", "unknown free body"),
        ("start.bodies.crate.yaw_range = 90", "start.bodies.crate.yaw_range", "radians"),
        ("randomize.mass = { names = 'leg*', scale = [1, 2] }", "randomize.mass.names", "matches `leg*`"),
        ("randomize.mass = { names = 'floor', scale = [1, 2] }", "randomize.mass.names", "`floor`"),
        ("randomize.mass.offset = [-3, 0]", "randomize.mass", "must be positive"),
        ("randomize.damping.scale = [1, 2]", "randomize.damping.scale", "would do nothing"),
        ("randomize.kp.scale = [1, 2]", "randomize.kp", "the robot has no"),
        ("randomize.mas.scale = [1, 2]", "randomize.mas", "did you mean `mass`?"),
        (
            "randomize = { mass.scale = [1, 2], more = { parameter = 'mass', scale = [1, 2] } }",
            "randomize.more",
            "already",
        ),
        ("forces.a = { body = 'floor', force = [1, 0, 0] }", "forces.a.body", "would do nothing"),
        ("forces.a.force = '[1, 0]'", "forces.a.force", "a vector of 3"),
        ("forces.a = { force_range = [1, 0, 0], interval = 0.003 }", "forces.a.interval", "whole number"),
        ("mocap.crate.position = [0, 0, 0]", "mocap.crate", "unknown mocap body"),
        (
            "scene.marker = { shape = 'sphere', size = 0.1, base = 'mocap', collision = 'none' }\nmocap.marker.orientation = [0, 0, 0, 0]",
            "mocap.marker.orientation",
            "no length",
        ),
        ("scene.crate.size = 1", "scene.crate.size", "three half widths"),
        ("scene.crate.scale = 2", "scene.crate.scale", "would do nothing"),
        ("scene.floor.base = 'free'", "scene.floor.base", "must be fixed"),
        ("scene.wheel = { shape = 'sphere', size = 1 }", "scene.wheel", "already"),
        ("scene.part.file = 'gone.stl'", "scene.part.file", "gone.stl"),
        ("rewards.a.expr = 'body.crat.position.z'", "rewards.a.expr", "did you mean `crate`?"),
        ("rewards.a.expr = 'body.crate.positon.z'", "rewards.a.expr", "did you mean `position`?"),
        ("rewards.a.expr = 'body.crate'", "rewards.a.expr", "say what is wanted"),
        ("rewards.a.expr = 'body[\"crate].position'", "rewards.a.expr", "not closed"),
        ("rewards.a.expr = 'body.wheel.contact_norm'", "rewards.a.expr", "always be zero"),
        ("define.body = '1'", "define.body", "has a meaning already"),
    ] {
        refuses("wheel.xml", &[CRATE, layer], key, words);
    }
    let fixed = "robot.base = 'fixed'";
    refuses(
        "pincer.urdf",
        &[fixed, "action = { kind = 'torque', joints = 'follower' }"],
        "action.joints",
        "name `leader`",
    );
    refuses(
        "pincer.urdf",
        &[fixed, "rewards.a.expr = 'body.tip.com_position.x'"],
        "rewards.a.expr",
        "merged into `left`",
    );
    refuses("cube.obj", &[], "action", "nothing to command");
    refuses("quadruped.xml", &["start.joints.'*_hip' = 30"], "start.joints", "outside the limits");
}

/// Pitfall M13.
#[test]
fn an_unsupported_feature_is_refused_unless_it_is_waived() {
    refuses("spatial.xml", &[], "robot.file", "spatial.xml:3: <spatial");
    let help = model("spatial.xml", &[]).err().unwrap().help.unwrap();
    let waiver = help.split("--set ").nth(1).unwrap().split(',').next().unwrap().replace('\'', "");
    assert!(
        model("spatial.xml", &[&waiver])
            .unwrap()
            .warnings()
            .iter()
            .any(|warning| warning.contains("is waived"))
    );
}

#[test]
fn a_floor_that_hides_a_drawn_friction_is_warned_of() {
    let warns = |floor: &str| {
        let model = model(
            "wheel.xml",
            &[CRATE, floor, "randomize.friction = { names = 'crate', uniform = [0.3, 0.9] }"],
        );
        model.unwrap().warnings().iter().any(|warning| warning.contains("`floor`"))
    };
    assert!(warns("") && !warns("scene.floor.friction = 0.2") && !warns("scene.crate.priority = 1"));
}

#[test]
fn a_quadrotor_refuses_what_is_for_articulated_robots() {
    for layer in [
        "scene.floor.shape = 'plane'",
        "forces.a.force = [1, 0, 0]",
        "randomize.mass = { names = 'a', scale = [1, 2] }",
    ] {
        assert!(
            crate::support::model(&[layer])
                .err()
                .unwrap()
                .message
                .contains("would do nothing for a quadrotor")
        );
    }
}
