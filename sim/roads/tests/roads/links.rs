use std::f64::consts::PI;

use rollcage_roads::Map;

use crate::support::*;

/// Each link, as `road:lane>road:lane`.
fn links(map: &Map) -> Vec<String> {
    let name = |lane: usize| format!("{}:{}", map.roads[map.lanes[lane].road].id, map.lanes[lane].id);
    let from = |lane: usize| {
        map.lanes[lane].successors.iter().map(move |next| format!("{}>{}", name(lane), name(*next)))
    };
    (0..map.lanes.len()).flat_map(from).collect()
}

fn link(tag: &str, kind: &str, id: &str, contact: &str) -> String {
    format!(r#"<link><{tag} elementType="{kind}" elementId="{id}" contactPoint="{contact}"/></link>"#)
}

/// A lane each way, each linked to the lane whose id is `sign` times its own.
fn linked(tag: &str, sign: i32) -> String {
    section(
        0.0,
        &[1, -1].map(|id| lane(id, "driving", 3.5, &format!(r#"<link><{tag} id="{}"/></link>"#, sign * id))),
    )
}

#[test]
fn roads_join_by_any_two_ends_with_or_without_lane_links() {
    // The roads meet at x = 0, and each runs east or west.
    for (tag, first, east) in [("successor", [-10.0, 0.0, 0.0], -1), ("predecessor", [0.0, 0.0, PI], 1)] {
        for (contact, second, onward) in [("start", [0.0; 3], -1), ("end", [10.0, 0.0, PI], 1)] {
            for (lanes, contact) in [(linked(tag, east * onward), contact), (two_way(0.0), "")] {
                let first = straight("a", first, 10.0, &lanes, &link(tag, "road", "b", contact));
                let map = load(&(first + &straight("b", second, 10.0, &two_way(0.0), "")));
                assert_eq!(
                    links(&map),
                    [format!("a:{east}>b:{onward}"), format!("b:{}>a:{}", -onward, -east)]
                );
                assert!(map.warnings.is_empty());
                assert_sound(&map, 1e-9, 1e-9);
            }
        }
    }
}

#[test]
fn a_direct_junction_joins_roads_with_no_way_between() {
    let map = load(&[
        straight("a", [0.0; 3], 10.0, &two_way(0.0), &link("successor", "junction", "j", "")),
        straight("b", [10.0, 0.0, 0.0], 10.0, &two_way(0.0), "").replace("<road ", r#"<road junction="j" "#),
        r#"<junction id="j" type="direct"><connection incomingRoad="a" linkedRoad="b" contactPoint="start">
           <laneLink from="-1" to="-1"/><laneLink from="1" to="1"/></connection></junction>"#.to_owned(),
    ].concat());
    assert_eq!(links(&map), ["a:-1>b:-1", "b:1>a:1"]);
    assert!(map.junctions.len() == 1 && map.lanes.iter().all(|lane| lane.junction.is_none()));
}

#[test]
fn a_link_that_cannot_be_followed_is_dropped_by_name() {
    let junction = r#"<junction id="j"><connection incomingRoad="a" connectingRoad="lost"/></junction>"#;
    for (to, sign, x, more, words) in [
        (
            ["road", "99"],
            1,
            10.0,
            "",
            &["map.xodr:2", r#"<road id="a">"#, "successor is road 99", "does not exist"][..],
        ),
        (["junction", "5"], 1, 10.0, "", &["junction 5", "does not exist"]),
        (["junction", "j"], 1, 10.0, junction, &["map.xodr:4", "road lost", "does not exist"]),
        (["road", "b"], 4, 10.0, "", &["lane 4 of road b does not exist"]),
        (["road", "b"], 1, 13.0, "", &["lane 1 of road a", "3.00 m apart"]),
    ] {
        let first = straight(
            "a",
            [0.0; 3],
            10.0,
            &linked("successor", sign),
            &link("successor", to[0], to[1], "start"),
        );
        let map = load(&(first + &straight("b", [x, 0.0, 0.0], 10.0, &two_way(0.0), "") + more));
        assert!(links(&map).is_empty());
        assert_says(&map.warnings[0], words);
    }
}
