use rollcage_scene::Scenery;
use rollcage_scene::model::Vector;

use crate::support::*;

#[test]
fn a_map_with_no_drivable_lane_says_so() {
    let road = |kind, width| straight("1", [0.0; 3], 10.0, &section(0.0, &[lane(-1, kind, width, "")]), "");
    for body in [String::new(), road("sidewalk", 3.0), road("driving", 0.0), road("driving", -1.0)] {
        assert_says(&try_load(&body).unwrap_err().to_string(), &["map.xodr", "no drivable lane"]);
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let road = straight("1", [0.0; 3], 10.0, &two_way(0.0), "");
    for (old, new, words) in [
        (r#"length="10""#, r#"length="1e12""#, &["<geometry>", "`length`"][..]),
        (r#"length="10""#, r#"length="-1""#, &["<geometry>", "`length`"]),
        (r#"hdg="0""#, r#"hdg="NaN""#, &["`hdg`", "NaN"]),
        (r#"x="0""#, "", &["`x` is missing"]),
        ("<line/>", "<clothoid/>", &["<spiral>"]),
        ("<line/>", r#"<spiral curvStart="0" curvEnd="1e9"/>"#, &["curvature"]),
        ("<line/>", r#"<paramPoly3 bU="10" pRange="arcLength"/>"#, &["pRange"]),
        (r#"a="3.5""#, r#"a="1e9""#, &[r#"<road id="1">"#, "<width>"]),
        (r#"<lane id="1""#, r#"<lane id="-1""#, &["another lane"]),
        ("<road ", r#"<road rule="left" "#, &["`rule`", "LHT"]),
        ("laneSection", "section", &["<laneSection>"]),
    ] {
        let message = try_load(&road.replace(old, new)).unwrap_err().to_string();
        assert_says(&message, &[&["map.xodr:2: "], words].concat());
    }
    assert_says(&try_load(&road.repeat(2)).unwrap_err().to_string(), &["map.xodr:3", "same id"]);
    assert_says(&read("a.XODR", "<robot/>").unwrap_err().to_string(), &["<OpenDRIVE>"]);
    let wide = section(0.0, &Vec::from_iter((1..20).map(|id| lane(id, "driving", 3.0, ""))));
    assert_says(&try_load(&straight("1", [0.0; 3], 9e5, &wide, "")).unwrap_err().to_string(), &["points"]);
}

#[test]
fn no_value_of_any_attribute_causes_a_panic() {
    let more = r#"<roadMark sOffset="1" type="broken" width="0.1"/><link><successor id="-1"/></link><speed sOffset="0" max="9"/>"#;
    let lanes = [0.0, 3.0].map(|s| section(s, &[lane(-1, "driving", 3.0, more)])).concat();
    let more = r#"<link><successor elementId="1"/></link><signals><signal id="1" s="2" type="1000001"/></signals>
        <elevationProfile><elevation s="0" a="1" d="0"/></elevationProfile>"#;
    let shapes =
        [r#"<arc curvature="0.1"/>"#, r#"<poly3 a="0" d="0"/>"#, r#"<paramPoly3 aU="0" bU="5" dV="0"/>"#];
    for shape in shapes {
        let text = curved("1", [0.0; 3], 5.0, shape, &format!(r#"<laneOffset s="0" b="0"/>{lanes}"#), more);
        let parts: Vec<&str> = text.split('"').collect();
        for at in (1..parts.len()).step_by(2) {
            for value in ["", "0", "-0", "-1", "1e-300", "1e30", "-1e30", "700", "x"] {
                let changed = [&parts[..at], &[value], &parts[at + 1..]].concat().join("\"");
                if let Ok(map) = try_load(&changed) {
                    assert!(map.bounds().iter().all(|corner| corner.norm() < 1e6), "{changed}");
                    map.draw(Vector::zeros(), &mut Scenery::default());
                }
            }
        }
    }
}
