use rollcage_roads::{Layout, Map};
use rollcage_scene::Scenery;
use rollcage_scene::model::Vector;

use crate::support::*;

/// The name of each mesh, its triangles, and their area as seen from above in m².
fn drawn(map: &Map) -> Vec<(String, usize, f64)> {
    let mut scenery = Scenery::default();
    map.draw(Vector::new(1.0, 2.0, 3.0), &mut scenery);
    assert!(scenery.visuals.iter().all(|visual| visual.frame == 0 && visual.pose.translation.z == 3.0));
    let facts = scenery.meshes.iter().map(|skin| {
        let area = |corners: &[u32; 3]| {
            let [a, b, c] =
                corners.map(|corner| Vector::from(skin.positions[corner as usize].map(f64::from)));
            0.5 * (b - a).cross(&(c - a)).z
        };
        (skin.name.clone(), skin.triangles.len(), skin.triangles.iter().map(area).sum())
    });
    facts.collect()
}

#[test]
fn a_straight_lane_is_one_quad_and_a_third_of_a_broken_line_is_painted() {
    let lanes = section(0.0, &[lane(-1, "driving", 3.5, r#"<roadMark type="broken" width="0.2"/>"#)]);
    let [road, line] = &drawn(&load(&straight("1", [0.0; 3], 90.0, &lanes, "")))[..] else {
        panic!("there are not two meshes")
    };
    assert_eq!([(&*road.0, road.1), (&*line.0, line.1)], [("road", 2), ("white lines", 20)]);
    assert_near(&[road.2, line.2], &[90.0 * 3.54, 30.0 * 0.2], 1e-3);
}

#[test]
fn generated_maps_take_few_triangles_at_any_scale() {
    for (layout, most) in [(Layout::Town, 30_000), (Layout::Highway, 20_000), (Layout::Track, 4000)] {
        let map = Map::generate(layout, 0);
        for map in [map.clone(), map.scaled(0.1).mirrored()] {
            let meshes = drawn(&map);
            assert!(meshes.iter().map(|mesh| mesh.1).sum::<usize>() < most, "{meshes:?}");
            let asphalt: f64 = driving(&map).map(|lane| lane.length() * lane.points[0].width).sum();
            assert!(meshes.iter().any(|mesh| mesh.0 == "road" && mesh.2 > asphalt), "{meshes:?}");
        }
    }
}
