use rollcage_roads::LaneKind::{Driving, Other, Paved, Sidewalk};
use rollcage_roads::Map;

use crate::support::*;

fn road(lanes: &str, more: &str) -> String {
    straight("1", [0.0; 3], 100.0, lanes, more)
}

/// The x and y of the start of each lane.
fn starts(map: &Map) -> Vec<f64> {
    (0..map.lanes.len()).map(|lane| ends(map, lane)[0]).flat_map(|start| [start.x, start.y]).collect()
}

#[test]
fn lanes_spread_from_the_offset() {
    let lanes = [(-1, "driving", 3.5), (-2, "shoulder", 1.0), (1, "median", 2.0), (2, "sidewalk", 2.0)];
    let lanes = section(0.0, &lanes.map(|(id, kind, width)| lane(id, kind, width, "")));
    let map = load(&road(&format!(r#"<laneOffset s="0" a="0.5" b="0" c="0" d="0"/>{lanes}"#), ""));
    assert_near(&starts(&map), &[100.0, 3.5, 100.0, 1.5, 0.0, -1.25, 0.0, -3.5], 1e-12);
    assert_eq!(map.lanes.iter().map(|lane| lane.kind).collect::<Vec<_>>(), [Sidewalk, Other, Driving, Paved]);
}

#[test]
fn a_border_gives_the_outer_edge() {
    let lanes = [(-1, -3), (-2, -7)]
        .map(|(id, t)| format!(r#"<lane id="{id}" type="driving"><border sOffset="0" a="{t}"/></lane>"#));
    assert_near(&starts(&load(&road(&section(0.0, &lanes), ""))), &[0.0, -1.5, 0.0, -5.0], 1e-12);
}

#[test]
fn a_taper_is_paved_and_leads_nowhere() {
    let taper = lane(
        -2,
        "driving",
        4.0,
        r#"<width sOffset="50" a="4" b="-0.101"/><link><successor id="-1"/></link>"#,
    );
    let through = lane(-1, "driving", 4.0, "");
    let map = load(&road(&(section(0.0, &[through.clone(), taper]) + &section(90.0, &[through])), ""));
    let [wide, narrow] = find(&map, "1", -2)[..] else { panic!("it is not cut in two") };
    assert_eq!(
        [wide, narrow].map(|lane| (map.lanes[lane].kind, map.lanes[lane].successors.len())),
        [(Driving, 0), (Paved, 0)]
    );
    assert_near(&[ends(&map, wide)[1].x, ends(&map, narrow)[1].x], &[69.6, 90.0], 0.25);
    assert_eq!((map.lanes[0].beside, map.lanes[wide].beside), ([None, Some(wide)], [Some(0), None]));
    assert!(map.warnings.is_empty() && map.lanes[0].successors == [3]);
    assert_sound(&map, 1e-9, 1e-9);
}

#[test]
fn left_hand_traffic_and_a_reversed_lane_go_the_other_way() {
    let text = road(&section(0.0, &[2, 1, -1].map(|id| lane(id, "driving", 3.0, ""))), "");
    let left = load(&text.replace("<road ", r#"<road rule="LHT" "#));
    assert_near(&starts(&left), &[0.0, 4.5, 0.0, 1.5, 100.0, -1.5], 1e-12);
    let reversed = load(&text.replace(r#"<lane id="1""#, r#"<lane direction="reversed" id="1""#));
    assert_near(&starts(&reversed), &[100.0, 4.5, 0.0, 1.5, 0.0, -1.5], 1e-12);
    assert_eq!((left.lanes[1].beside, reversed.lanes[1].beside), ([Some(0), None], [None, Some(2)]));
}

#[test]
fn a_single_side_section_keeps_the_other_side() {
    let single = section(40.0, &[-1, -2].map(|id| lane(id, "driving", 3.5, "")))
        .replace(" s=", r#" singleSide="true" s="#);
    let map = load(&road(&(two_way(0.0) + &single), ""));
    let [first, second] = find(&map, "1", 1)[..] else { panic!("the left side ends") };
    assert_eq!(map.lanes[second].successors, [first]);
    assert_sound(&map, 1e-9, 1e-9);
}

#[test]
fn links_lead_through_very_short_sections() {
    let map = load(&road(&[0.0, 50.0, 50.0, 50.000_001, 50.01].map(two_way).concat(), ""));
    assert_eq!(
        map.lanes.iter().map(|lane| lane.successors.clone()).collect::<Vec<_>>(),
        [vec![], vec![3], vec![0], vec![]]
    );
    assert_sound(&map, 0.011, 1e-9);
}

#[test]
fn speed_limits_come_in_any_unit_and_a_lane_has_the_last_word() {
    let speeds = [r#""36" unit="km/h""#, r#""no limit""#, r#""50" unit="mph""#, r#""undefined""#, r#""7""#];
    let kind = |(at, speed)| format!(r#"<type s="{}" type="town"><speed max={speed}/></type>"#, 20 * at);
    let lanes = [
        lane(-1, "driving", 3.0, ""),
        lane(-2, "driving", 3.0, r#"<speed sOffset="30" max="5" unit="m/s"/>"#),
    ];
    let map = load(&road(&section(0.0, &lanes), &speeds.iter().enumerate().map(kind).collect::<String>()));
    for (lane, expected) in map.lanes.iter().zip([&[10.0, -1.0, 22.352, -1.0, 7.0][..], &[10.0, -1.0, 5.0]]) {
        let mut limits: Vec<f64> =
            lane.points.iter().map(|point| point.speed_limit.unwrap_or(-1.0)).collect();
        limits.dedup();
        assert_near(&limits, expected, 1e-9);
    }
}

#[test]
fn marks_lie_on_outer_edges_and_run_on_through_sections() {
    let centre =
        r#"<lane id="0"><roadMark sOffset="0" type="solid broken" color="yellow" width="0.1"/></lane>"#;
    let marks = r#"<roadMark sOffset="0" type="curb"/><roadMark sOffset="30.2" type="solid"/>"#;
    let sections = [0.0, 60.0].map(|s| section(s, &[centre.to_owned(), lane(-1, "driving", 3.0, marks)]));
    let map = load(&road(&sections.concat(), ""));
    let facts = map.markings.iter().flat_map(|line| {
        let [start, end] = [0, line.points.len() - 1].map(|at| line.points[at] + map.origin);
        [start.x, end.x, start.y, line.is_broken.into(), line.is_yellow.into()]
    });
    let expected = [
        [30.2, 60.0, -3.0, 0.0, 0.0],
        [0.0, 100.0, 0.1, 0.0, 1.0],
        [0.0, 100.0, -0.1, 1.0, 1.0],
        [90.2, 100.0, -3.0, 0.0, 0.0],
    ];
    assert_near(&facts.collect::<Vec<_>>(), expected.as_flattened(), 1e-9);
}

#[test]
fn scaling_and_mirroring_keep_a_map_sound() {
    let lanes = section(0.0, &[-1, -2].map(|id| lane(id, "driving", 4.0, r#"<speed max="20"/>"#)));
    let map = load(&straight("1", [8.0, 4.0, 0.5], 100.0, &lanes, ""));
    let (before, changed) = (ends(&map, 1)[1], map.scaled(0.25).mirrored());
    assert_near(ends(&changed, 1)[1].as_slice(), &[0.25 * before.x, -0.25 * before.y, 0.0], 1e-9);
    assert_near(&changed.roads[0].start, &[2.0, -1.0, -0.5], 1e-12);
    let point = changed.lanes[0].points[0];
    assert_near(
        &[point.width, point.speed_limit.unwrap(), changed.roads[0].length],
        &[1.0, 10.0, 25.0],
        1e-12,
    );
    assert_sound(&changed, 0.0, 0.0);
}
