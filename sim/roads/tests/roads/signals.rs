use std::f64::consts::FRAC_PI_2;

use rollcage_roads::Control::{self, Light, Stop, Yield};
use rollcage_roads::Map;

use crate::support::*;

/// One-way roads from the west and from the south, each with a way across a junction. The signals are on the
/// western road, its way, the southern road and its way.
fn crossing(signals: [&str; 4], in_junction: &str, more: &str) -> Map {
    let lanes = section(0.0, &[lane(-1, "driving", 3.5, "")]);
    let mut text = String::new();
    for (at, (id, [x, y], heading)) in
        [("w", [-1.0, 0.0], 0.0), ("s", [0.0, -1.0], FRAC_PI_2)].into_iter().enumerate()
    {
        let [own, way] = [0, 1].map(|part| format!("<signals>{}</signals>", signals[2 * at + part]));
        text += &straight(id, [110.0 * x, 110.0 * y, heading], 100.0, &lanes, &own);
        text += &straight(&format!("{id}+"), [10.0 * x, 10.0 * y, heading], 20.0, &lanes, &way)
            .replace("<road ", r#"<road junction="j" "#);
    }
    let ways =
        ["w", "s"].map(|id| format!(r#"<connection incomingRoad="{id}" connectingRoad="{id}+"/>"#)).concat();
    load(&format!(r#"{text}<junction id="j">{ways}{in_junction}</junction>{more}"#))
}

fn signal(id: &str, kind: &str, s: f64, orientation: &str) -> String {
    format!(r#"<signal id="{id}" type="{kind}" s="{s}" orientation="{orientation}"></signal>"#)
}

fn controls(map: &Map) -> [Option<Control>; 2] {
    assert_sound(map, 1e-9, 1e-9);
    ["w+", "s+"].map(|road| map.lanes[find(map, road, -1)[0]].control)
}

#[test]
fn signs_count_before_a_junction_and_within_it() {
    let map = crossing([&signal("1", "206", 98.0, "+"), "", "", &signal("2", "R1-2", 1.0, "none")], "", "");
    assert_eq!((controls(&map), map.junctions[0].phases), ([Some(Stop), Some(Yield)], 0));
}

#[test]
fn other_signals_and_those_for_other_traffic_are_passed_over() {
    let other_lane =
        signal("1", "206", 98.0, "+").replace("></", r#"><validity fromLane="-3" toLane="-2"/></"#);
    for passed in [
        other_lane,
        signal("1", "206", 98.0, "-"),
        signal("1", "1000002", 98.0, "+"),
        signal("1", "274", 98.0, "+"),
    ] {
        assert_eq!(controls(&crossing([&passed, "", "", ""], "", "")), [None; 2]);
    }
}

#[test]
fn controllers_give_the_phases_and_otherwise_approaches_do() {
    let (west, south) = (
        signal("1", "205", 99.0, "+") + &signal("2", "1000001", 99.0, "+"),
        signal("3", "1000001", 99.0, "+"),
    );
    let controller = |id: &str, signals: &[i32]| {
        let controls: String = signals.iter().map(|id| format!(r#"<control signalId="{id}"/>"#)).collect();
        format!(r#"<controller id="{id}">{controls}</controller>"#)
    };
    let listed = r#"<controller id="a" sequence="2"/><controller id="idle" sequence="0"/><controller id="b" sequence="1"/>"#;
    for (controllers, phases, count) in [
        (String::new(), [0, 1], 2),
        (controller("a", &[2]) + &controller("idle", &[9]) + &controller("b", &[3]), [1, 0], 2),
        (controller("a", &[2, 3]), [0, 0], 1),
    ] {
        let map = crossing([&west, "", &south, ""], listed, &controllers);
        assert_eq!(
            (controls(&map), map.junctions[0].phases),
            (phases.map(|phase| Some(Light(phase))), count)
        );
    }
}

#[test]
fn a_light_far_from_a_junction_gets_a_warning_unless_it_is_referred_to() {
    let light = signal("8", "1000001", 5.0, "+");
    let alone = crossing([&light, "", "", ""], "", "");
    assert_eq!(controls(&alone), [None; 2]);
    assert_says(&alone.warnings[0], &[r#"<signal id="8">"#, "no junction"]);
    let referred = crossing([&light, "", "", r#"<signalReference id="8" s="0" orientation="+"/>"#], "", "");
    assert_eq!((controls(&referred), referred.warnings.len()), ([None, Some(Light(0))], 0));
}
