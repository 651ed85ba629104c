use super::model;

#[test]
fn each_bad_setting_is_refused_by_its_key() {
    for (layer, key, words) in [
        ("map.source = 'absent.xodr'", "map.source", "absent.xodr"),
        ("map.source = 'twon:3'", "map.source", "no kind of map"),
        ("map.source = []", "map.source", "no map"),
        ("map.scale = 0.1\nperception.range = 5", "map.source", "no lane with room"),
        ("route.laps = 1", "route", "exactly one"),
        ("route.length = [30, 20]", "route.length", "rising"),
        ("robot.max_steering = 35", "robot.max_steering", "from 0.001 to 1.4"),
        ("robot.count = 0", "robot.count", "from 1"),
        ("robot.file = 'car.urdf'", "robot.file", "has no file"),
        ("traffic.cars = 5000", "traffic.cars", "1023"),
        ("action.steering = 1.2", "action.steering", "1.066"),
        ("simulation.physics_rate = 25", "simulation.physics_rate", "whole multiple"),
        ("perception.range = 500", "perception.range", "150"),
        ("randomize.friction.scale = [0.5, 1]", "randomize.friction", "kinematic"),
        ("randomize.grip.scale = [0.5, 1]", "randomize.grip", "unknown"),
        ("raster = { resolution = [30, 30], pixel = 1, behind = 5 }", "raster.resolution", "multiple of 4"),
        ("raster = { resolution = [32, 32], pixel = 1, behind = 50 }", "raster.behind", "32"),
        ("commands.goal.position = [0, 0, 0]", "commands", "for a car"),
        ("scene.floor.file = 'floor.xml'", "scene", "for a car"),
        (
            "rewards.bad = { term = 'infraction', params.kinds = [] }",
            "rewards.bad.params.kinds",
            "at least one",
        ),
    ] {
        let fault = model(&[layer]).err().unwrap();
        assert!(fault.key == key && fault.message.contains(words), "{layer}: {fault}");
    }
    let fault = crate::support::model(&["traffic.cars = 3"]).err().unwrap();
    assert_eq!((&*fault.key, &*fault.message), ("traffic", "would do nothing for a quadrotor"));
}
