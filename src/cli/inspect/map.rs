//! `rollcage inspect MAP`.

use std::fmt::Write;
use std::path::Path;

use miette::{Result, bail, miette};
use rollcage_roads::{Control, Lane, LaneKind, Layout, Map};
use rollcage_sim::scene::Source;
use serde_json::{Value, json};

use crate::advice::advised;
use crate::cli::{Options, Outcome, warn};
use crate::report::figure;
use crate::run::Run;

/// The text lists no more roads than this.
const MOST_ROADS: usize = 20;

/// Whether a path names a map. A file or a run comes before a generator of the same name.
pub(in crate::cli) fn is_named(path: &Path) -> bool {
    let is_generator = Layout::parse(&path.to_string_lossy()).is_some();
    Map::is_named(path) && !(is_generator && (path.is_file() || Run::is_at(path)))
}

/// The map that a path names, if it names one. Tells of its warnings.
pub(in crate::cli) fn open(path: &Path, options: &Options) -> Result<Option<Map>> {
    let name = path.to_string_lossy();
    let map = match Layout::parse(&name) {
        _ if !is_named(path) => return Ok(None),
        Some(parsed) => {
            let (layout, seeds) = parsed.map_err(|message| miette!("{message}"))?;
            if seeds.start() != seeds.end() {
                bail!("`{name}` is several maps; name one, as in {layout}:{}", seeds.start());
            }
            Map::generate(layout, *seeds.start())
        }
        None => Map::load(path, &Source::default()).map_err(|mut error| {
            // The error would show its help in its own message too.
            let help = error.help.take();
            advised(error, help.as_deref())
        })?,
    };
    if !options.overrides.is_empty() {
        bail!("--set would do nothing for a map");
    }
    if options.seed.is_some() {
        bail!("--seed would do nothing for a map; a generator's seed is in its name, as in town:3");
    }
    map.warnings.iter().for_each(warn);
    Ok(Some(map))
}

pub(super) fn run(map: &Map) -> Outcome {
    let driving: Vec<&Lane> = map.lanes.iter().filter(|lane| lane.kind == LaneKind::Driving).collect();
    let count = |is_counted: fn(&Lane) -> bool| driving.iter().filter(|lane| is_counted(lane)).count();
    let dead_ends = count(|lane| lane.successors.is_empty());
    let lights = count(|lane| matches!(lane.control, Some(Control::Light(_))));
    let stops = count(|lane| lane.control == Some(Control::Stop));
    let yields = count(|lane| lane.control == Some(Control::Yield));
    let points = || driving.iter().flat_map(|lane| &lane.points);
    let (widths, limits) =
        (range(points().map(|point| point.width)), range(points().filter_map(|point| point.speed_limit)));
    let road_length: f64 = map.roads.iter().map(|road| road.length).sum();
    let lane_length: f64 = driving.iter().map(|lane| lane.length()).sum();
    let gap = map.roads.iter().map(|road| road.gap).fold(0.0, f64::max);
    let [low, high] = map.bounds().map(|corner| corner + map.origin);

    let span = |[least, most]: [f64; 2], factor: f64| {
        let [least, most] = [least, most].map(|value| figure(factor * value));
        if least == most { least } else { format!("{least} to {most}") }
    };
    let lit = map.junctions.iter().filter(|junction| junction.phases > 0).count();
    let rows = [
        (
            "Size",
            format!("{:.1} × {:.1} m, and {:.1} m in height", high.x - low.x, high.y - low.y, high.z - low.z),
        ),
        ("Roads", format!("{}, of {} m in all", map.roads.len(), figure(road_length))),
        ("Junctions", format!("{}, {lit} with lights", map.junctions.len())),
        (
            "Driving lanes",
            format!("{}, of {} m in all; {dead_ends} lead nowhere", driving.len(), figure(lane_length)),
        ),
        ("Lane widths", format!("{} m", span(widths.unwrap_or_default(), 1.0))),
        ("Speed limits", limits.map_or("none".to_owned(), |limits| format!("{} km/h", span(limits, 3.6)))),
        ("Ways in", format!("{lights} with a light, {stops} with a stop sign, {yields} that give way")),
        ("Geometries", format!("each ends within {} m of the next", figure(gap))),
    ];
    let mut text = format!("{}: a road map\n", map.name);
    text.extend(rows.map(|(name, value)| format!("  {name:<14} {value}\n")));
    text += &roads(map);

    let roads = map.roads.iter().map(|road| {
        json!({ "id": road.id, "length": road.length, "start": road.start, "end": road.end, "geometry_gap": road.gap })
    });
    let junctions =
        map.junctions.iter().map(|junction| json!({ "id": junction.id, "phases": junction.phases }));
    let json = json!({
        "kind": "map",
        "name": map.name,
        "roads": roads.collect::<Value>(),
        "junctions": junctions.collect::<Value>(),
        "bounds": [low.as_slice(), high.as_slice()],
        "road_length": road_length,
        "driving_lanes": driving.len(),
        "driving_length": lane_length,
        "dead_ends": dead_ends,
        "lane_widths": widths,
        "speed_limits": limits,
        "controls": { "light": lights, "stop": stops, "yield": yields },
        "warnings": map.warnings,
    });
    Outcome::new(json, text)
}

/// The least and the greatest.
fn range(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    values.map(|value| [value; 2]).reduce(|[least, most], [value, _]| [least.min(value), most.max(value)])
}

/// A table of the first reference lines.
fn roads(map: &Map) -> String {
    let mut text =
        format!("\n  {:<10} {:>10}   {:<32} End\n", "Road", "Length, m", "Start: x, y in m, heading in rad");
    for road in map.roads.iter().take(MOST_ROADS) {
        let [start, end] =
            [road.start, road.end].map(|[x, y, heading]| format!("{x:.2}, {y:.2}, {heading:.3}"));
        let _ = writeln!(text, "  {:<10.40} {:>10.2}   {start:<32} {end}", road.id, road.length);
    }
    if map.roads.len() > MOST_ROADS {
        let _ = writeln!(text, "  and {} more, which --json lists", map.roads.len() - MOST_ROADS);
    }
    text
}
