use std::path::Path;
use std::time::Instant;

use rollcage_roads::{Control, Map};
use rollcage_scene::Source;

use crate::support::*;

fn open(name: &str) -> Map {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/corpus").join(name);
    let start = Instant::now();
    let map = Map::load(&path, &Source::default()).unwrap();
    println!("{name}: loaded in {:.1?}, with the warnings {:#?}", start.elapsed(), map.warnings);
    map
}

#[test]
#[ignore = "needs the corpus"]
fn each_corpus_map_loads_with_its_geometries_and_lanes_joined() {
    // Each map's roads, junctions, warnings, and driving lanes that lead nowhere.
    let maps = [
        ("carla/Town03", [279, 34, 0, 2]),
        ("esmini/multi_intersections", [63, 5, 0, 2]),
        ("esmini/e6mini", [1, 0, 0, 6]),
        ("esmini/soderleden", [5, 1, 0, 3]),
        ("esmini/curves_elevation", [1, 0, 0, 2]),
        ("esmini/velodrome", [1, 0, 1, 0]),
    ];
    let found = maps.map(|(name, _)| {
        let map = open(&format!("opendrive/{name}.xodr"));
        let gap = map.roads.iter().map(|road| road.gap).fold(0.0, f64::max);
        println!("its worst gap between geometries is {gap:.1e} m");
        assert!(gap < 0.01, "{name}: {gap}");
        assert_sound(&map, 0.1, 0.05);
        let dead_ends = driving(&map).filter(|lane| lane.successors.is_empty()).count();
        (name, [map.roads.len(), map.junctions.len(), map.warnings.len(), dead_ends])
    });
    assert_eq!(found, maps);
}

#[test]
#[ignore = "needs the corpus"]
fn the_lights_of_a_corpus_town_take_its_controllers_turns() {
    let map = open("opendrive/esmini/multi_intersections.xodr");
    assert_eq!(map.junctions.iter().map(|junction| junction.phases).collect::<Vec<_>>(), [2, 3, 2, 3, 3]);
    for lane in driving(&map).filter(|lane| lane.junction.is_none()) {
        let road = &*map.roads[lane.road].id;
        for way in lane.successors.iter().map(|next| &map.lanes[*next]).filter(|way| way.junction.is_some()) {
            let Some(Control::Light(phase)) = way.control else { panic!("road {road} has no light") };
            let phases = [("202", 0), ("209", 0), ("196", 1), ("197", 1), ("222", 0), ("227", 1), ("217", 2)];
            assert!(phases.iter().all(|known| known.0 != road || known.1 == phase), "{road}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn the_corpus_ramp_joins_its_highway_directly() {
    let map = open("opendrive/esmini/soderleden.xodr");
    let merging = find(&map, "0", -3)[0];
    assert_eq!(map.lanes[find(&map, "5", -1)[0]].successors, [merging]);
    assert_eq!(map.lanes[merging].beside, [Some(find(&map, "0", -2)[0]), None]);
}

#[test]
#[ignore = "needs the corpus"]
fn the_corpus_tracks_have_their_known_lengths() {
    for (name, length) in
        [("fastest-lap/catalunya_2022", 4670.0), ("fastest-lap/vendrell", 1253.0), ("mpcc/track", 17.8)]
    {
        let map = open(&format!("tracks/{name}.csv"));
        assert_near(&[map.roads[0].length, map.lanes[0].length()], &[length; 2], 0.005 * length);
        assert!(map.lanes[0].successors == [0] && map.warnings.is_empty());
        assert_sound(&map, 1e-9, 1e-9);
    }
}
