use std::f64::consts::{PI, TAU};
use std::path::Path;

use rollcage_roads::{Lane, LaneKind, Map, Point};
use rollcage_scene::model::Vector;
use rollcage_scene::{Error, Source};

pub(crate) fn read(name: &str, text: &str) -> Result<Map, Error> {
    Map::load(Path::new(name), &Source::memory([(name, text.as_bytes().to_vec())]))
}

pub(crate) fn try_load(body: &str) -> Result<Map, Error> {
    read("map.xodr", &format!("<OpenDRIVE>\n{body}</OpenDRIVE>"))
}

#[track_caller]
pub(crate) fn load(body: &str) -> Map {
    try_load(body).unwrap()
}

pub(crate) fn lane(id: i32, kind: &str, width: f64, more: &str) -> String {
    format!(
        r#"<lane id="{id}" type="{kind}"><width sOffset="0" a="{width}" b="0" c="0" d="0"/>{more}</lane>"#
    )
}

/// A section. The reader goes by a lane's id, and not by the side that it is listed on.
pub(crate) fn section(s: f64, lanes: &[String]) -> String {
    format!(r#"<laneSection s="{s}"><right>{}</right></laneSection>"#, lanes.concat())
}

/// A section with a driving lane each way.
pub(crate) fn two_way(s: f64) -> String {
    section(s, &[1, -1].map(|id| lane(id, "driving", 3.5, "")))
}

/// A road of one geometry, on one line of the file.
pub(crate) fn curved(
    id: &str,
    [x, y, heading]: [f64; 3],
    length: f64,
    shape: &str,
    lanes: &str,
    more: &str,
) -> String {
    let geometry =
        format!(r#"<geometry s="0" x="{x}" y="{y}" hdg="{heading}" length="{length}">{shape}</geometry>"#);
    format!(
        "<road id=\"{id}\" length=\"{length}\"><planView>{geometry}</planView><lanes>{lanes}</lanes>{more}</road>\n"
    )
}

pub(crate) fn straight(id: &str, start: [f64; 3], length: f64, lanes: &str, more: &str) -> String {
    curved(id, start, length, "<line/>", lanes, more)
}

/// The lanes of a road that have an id.
pub(crate) fn find(map: &Map, road: &str, id: i32) -> Vec<usize> {
    (0..map.lanes.len())
        .filter(|at| map.roads[map.lanes[*at].road].id == road && map.lanes[*at].id == id)
        .collect()
}

/// A lane's first and last positions, in the file's coordinates.
pub(crate) fn ends(map: &Map, lane: usize) -> [Vector; 2] {
    let points = &map.lanes[lane].points;
    [points[0], points[points.len() - 1]].map(|point| point.position + map.origin)
}

pub(crate) fn driving(map: &Map) -> impl Iterator<Item = &Lane> {
    map.lanes.iter().filter(|lane| lane.kind == LaneKind::Driving)
}

#[track_caller]
pub(crate) fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[track_caller]
pub(crate) fn assert_says(message: &str, words: &[&str]) {
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

/// From one heading to another, in rad.
pub(crate) fn turn(from: f64, to: f64) -> f64 {
    (to - from + PI).rem_euclid(TAU) - PI
}

/// The least radius of a lane, in m.
pub(crate) fn tightest(lane: &Lane) -> f64 {
    let radius = |pair: &[Point]| {
        (pair[1].position - pair[0].position).norm() / turn(pair[0].heading, pair[1].heading).abs()
    };
    lane.points.windows(2).map(radius).fold(f64::INFINITY, f64::min)
}

/// What holds of every map. A successor starts within `gap` m and `kink` rad of the end of its predecessor.
#[track_caller]
pub(crate) fn assert_sound(map: &Map, gap: f64, kink: f64) {
    for lane in &map.lanes {
        let name = format!("{}: lane {} of road {}", map.name, lane.id, map.roads[lane.road].id);
        let is_driving = lane.kind == LaneKind::Driving;
        assert!(lane.points.len() >= 2 && lane.points.iter().all(|point| point.width >= 0.0), "{name}");
        for pair in lane.points.windows(2) {
            let step = pair[1].position - pair[0].position;
            assert!(step.norm() <= 0.5 + 1e-9, "{name}");
            assert!(!is_driving || turn(pair[0].heading, step.y.atan2(step.x)).abs() < 1.0, "{name}");
        }
        let last = lane.points[lane.points.len() - 1];
        for next in lane.successors.iter().map(|next| &map.lanes[*next]) {
            let (apart, turn) = (
                (next.points[0].position - last.position).norm(),
                turn(last.heading, next.points[0].heading),
            );
            assert!(is_driving && next.kind == LaneKind::Driving, "{name}");
            assert!(apart <= gap && turn.abs() <= kink, "{name}: {apart} m, {turn} rad");
        }
        let middle = lane.points[lane.points.len() / 2];
        for (other, side) in
            lane.beside.iter().zip([1.0, -1.0]).filter_map(|(other, side)| Some(((*other)?, side)))
        {
            let from = |place: Vector| {
                map.lanes[other]
                    .points
                    .iter()
                    .map(|point| (point.position - place).norm())
                    .fold(1e9, f64::min)
            };
            assert!(from(middle.aside(side)) < from(middle.aside(-side)), "{name}");
        }
        if let Some(control) = lane.control {
            let phases = map.junctions[lane.junction.unwrap()].phases;
            assert!(!matches!(control, rollcage_roads::Control::Light(phase) if phase >= phases), "{name}");
        }
    }
}
