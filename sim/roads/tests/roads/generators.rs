use std::collections::HashSet;
use std::f64::consts::TAU;
use std::path::Path;

use rollcage_roads::{Control, Lane, LaneKind, Layout, Map, Point};
use rollcage_scene::model::Vector;

use crate::support::*;

#[test]
fn names_give_layouts_and_seeds() {
    assert_eq!(Layout::parse("town"), Some(Ok((Layout::Town, 0..=0))));
    assert_eq!(Layout::parse("highway:3"), Some(Ok((Layout::Highway, 3..=3))));
    assert_eq!(Layout::parse("track:0-1023"), Some(Ok((Layout::Track, 0..=1023))));
    for bad in ["town:", "town:x", "town:-1", "town:5-2", "track:0-1024", "track:0-18446744073709551615"] {
        assert!(Layout::parse(bad).unwrap().is_err(), "{bad}");
    }
    let names = ["a/b.XODR", "b.csv", "town:x", "towns", "town.toml", "c:/town"];
    assert_eq!(names.map(|name| Map::is_named(Path::new(name))), [true, true, true, false, false, false]);
}

#[test]
fn a_seed_always_gives_the_same_map() {
    let length = |layout, seed| Map::generate(layout, seed).lanes.iter().map(Lane::length).sum::<f64>();
    let lengths = [Layout::Town, Layout::Highway, Layout::Track].map(|layout| length(layout, 1));
    assert_near(&lengths, &[16_325.776, 42_461.913, 1150.182], 1e-3);
    assert!((length(Layout::Track, 2) - lengths[2]).abs() > 1.0);
}

/// How many driving lanes can be reached from the first, with the traffic or against it.
fn reach(map: &Map, is_forward: bool) -> usize {
    let mut onward = vec![Vec::new(); map.lanes.len()];
    for (at, lane) in map.lanes.iter().enumerate() {
        for &next in &lane.successors {
            if is_forward { onward[at].push(next) } else { onward[next].push(at) }
        }
    }
    let mut open = Vec::from_iter(map.lanes.iter().position(|lane| lane.kind == LaneKind::Driving));
    let mut seen = HashSet::new();
    while let Some(lane) = open.pop() {
        open.extend(onward[lane].iter().filter(|next| seen.insert(**next)));
    }
    seen.len()
}

#[test]
fn every_lane_of_a_town_leads_to_every_other() {
    for seed in 0..40 {
        let map = Map::generate(Layout::Town, seed);
        assert_sound(&map, 1e-5, 1e-5);
        assert!(map.warnings.is_empty() && map.junctions.len() >= 7, "{seed}: {}", map.junctions.len());
        assert_eq!([true, false].map(|way| reach(&map, way)), [driving(&map).count(); 2], "{seed}");
        for lane in driving(&map) {
            assert!(tightest(lane) >= 7.0 && lane.points[0].speed_limit.is_some(), "{seed}");
            let ways = |lane: &Lane| lane.successors.iter().any(|next| map.lanes[*next].junction.is_some());
            let mut streets =
                lane.successors.iter().map(|next| &map.lanes[*next]).filter(|_| lane.junction.is_some());
            assert!(
                streets.all(|street| street.junction.is_none() && (!ways(street) || street.length() >= 25.0)),
                "{seed}"
            );
        }
        let controls: Vec<_> = driving(&map).filter_map(|lane| lane.control).collect();
        let kinds = [Control::Light(0), Control::Light(1), Control::Stop, Control::Yield];
        assert!(kinds.iter().filter(|kind| controls.contains(kind)).count() >= 3, "{seed}");
        assert!(map.junctions.iter().all(|junction| [0, 2].contains(&junction.phases)));
    }
}

#[test]
fn the_floor_of_a_junction_is_paved_all_over() {
    for seed in 0..3 {
        let map = Map::generate(Layout::Town, seed);
        for junction in 0..map.junctions.len() {
            let points = |is_kerb: bool| -> Vec<&Point> {
                let own = map.lanes.iter().filter(|lane| lane.junction == Some(junction));
                own.filter(|lane| (lane.kind == LaneKind::Sidewalk) == is_kerb)
                    .flat_map(|lane| &lane.points)
                    .collect()
            };
            let (kerbs, floor) = (points(true), points(false));
            let middle = kerbs.iter().map(|point| point.position).sum::<Vector>() / kerbs.len() as f64;
            // The floor can all be seen from its middle, but for the ends of the kerbs.
            for (kerb, step) in kerbs.iter().step_by(5).flat_map(|kerb| (0..8).map(move |step| (kerb, step)))
            {
                let place = middle.lerp(&kerb.aside(0.5 * kerb.width), f64::from(step) / 8.0);
                let holds =
                    |point: &&Point| (point.position - place).norm() <= (0.5 * point.width).hypot(0.3);
                assert!(floor.iter().chain(&kerbs).any(holds), "{seed}: {place:?}");
            }
        }
    }
}

#[test]
fn a_highway_is_a_ring_with_three_lanes_each_way() {
    for seed in 0..16 {
        let map = Map::generate(Layout::Highway, seed);
        assert_sound(&map, 1e-5, 1e-5);
        assert!((2000.0..4000.0).contains(&map.roads[0].length) && driving(&map).count() == 6);
        for (at, lane) in map.lanes.iter().enumerate().filter(|(_, lane)| lane.kind == LaneKind::Driving) {
            assert!(lane.successors == [at] && lane.beside != [None; 2] && tightest(lane) > 200.0);
            assert!((27.7..33.4).contains(&lane.points[0].speed_limit.unwrap()));
        }
    }
}

#[test]
fn a_circuit_keeps_clear_of_itself() {
    let mut senses = HashSet::new();
    for seed in 0..64 {
        let map = Map::generate(Layout::Track, seed);
        assert_sound(&map, 1e-9, 1e-9);
        let (lane, width) = (&map.lanes[0], map.lanes[0].points[0].width);
        assert!(
            lane.successors == [0]
                && (1000.0..2500.0).contains(&lane.length())
                && (10.0..14.0).contains(&width)
        );
        assert!((11.0..20.0).contains(&tightest(lane)), "{seed}: {}", tightest(lane));
        let turns =
            lane.points.windows(2).map(|pair| turn(pair[0].heading, pair[1].heading)).sum::<f64>() / TAU;
        senses.insert(turns.round() as i32);

        // Points 4 m apart, and pairs of them that are over 90 m apart along the track.
        let points: Vec<Vector> = lane.points.iter().step_by(8).map(|point| point.position).collect();
        for (at, point) in points.iter().enumerate() {
            let mut others = points.iter().take(at + points.len() - 23).skip(at + 23);
            assert!(others.all(|other| (other - point).norm() > 2.0 * width), "{seed}");
        }
    }
    assert_eq!(senses, HashSet::from([-1, 1]));
}
