//! From a [`Network`] to a [`Map`]: its lanes as points, then their links, then their signals.

mod controls;
mod lanes;
mod links;
mod markings;
mod stations;

use std::collections::HashMap;

use rollcage_scene::{Error, Origin};

use crate::network::{self, Network};
use crate::{Junction, LaneKind, Map, Road};

/// The most that the points of a lane are apart, in m.
pub(crate) const SPACING: f64 = 0.5;
/// The most points in all of a map's lanes and markings.
pub(crate) const MOST_POINTS: usize = 8_000_000;
const MOST_LANES: usize = 200_000;
const MOST_WARNINGS: usize = 100;
/// A geometry that ends further than this from the next one's start gets a warning. In m.
const LARGEST_GAP: f64 = 0.01;

/// Where on its road a lane of the map lies.
#[derive(Clone, Copy)]
struct Span {
    /// The least and the greatest `s`.
    range: [f64; 2],
    is_forward: bool,
}

struct Builder<'a> {
    network: &'a Network,
    map: Map,
    /// One for each of the map's lanes.
    spans: Vec<Span>,
    /// By road, section and id: the map's lane at each end, if it can be driven there.
    ends: HashMap<(usize, usize, i32), [Option<usize>; 2]>,
    /// The position of each junction, by its id.
    junctions: HashMap<&'a str, usize>,
    points: usize,
}

impl Network {
    pub(crate) fn build(&self, name: String) -> Result<Map, Error> {
        let junctions = self.junctions.iter().map(|junction| Junction { id: junction.id.clone(), phases: 0 });
        let mut builder = Builder {
            network: self,
            map: Map {
                name,
                junctions: junctions.collect(),
                warnings: self.warnings.clone(),
                ..Map::default()
            },
            spans: Vec::new(),
            ends: HashMap::new(),
            junctions: self.junctions.iter().enumerate().map(|(at, junction)| (&*junction.id, at)).collect(),
            points: 0,
        };
        for (at, road) in self.roads.iter().enumerate() {
            builder.add_line(road);
            builder.add_lanes(at)?;
        }
        builder.link();
        builder.remove_stubs();
        builder.add_controls();

        let mut map = builder.map;
        if !map.lanes.iter().any(|lane| lane.kind == LaneKind::Driving) {
            let help = "give a road a lane with type=\"driving\" and a width";
            return Err(self.origin.error("the map has no drivable lane").help(help));
        }
        if map.warnings.len() > MOST_WARNINGS {
            let more = map.warnings.split_off(MOST_WARNINGS).len();
            map.warnings.push(format!("{}there are {more} more warnings", self.origin));
        }
        Ok(map.centred())
    }
}

impl Builder<'_> {
    fn warn(&mut self, origin: &Origin, message: String) {
        self.map.warnings.push(format!("{origin}{message}"));
    }

    /// Counts points before they are made.
    fn reserve(&mut self, points: usize, road: &network::Road) -> Result<(), Error> {
        self.points = self.points.saturating_add(points);
        if self.points > MOST_POINTS || self.map.lanes.len() > MOST_LANES {
            let message = format!("with it the map has more than {MOST_POINTS} points or {MOST_LANES} lanes");
            return Err(road.origin.error(message).help("check its lengths, or cut the map into parts"));
        }
        Ok(())
    }

    fn add_line(&mut self, road: &network::Road) {
        let gaps = road
            .line
            .all()
            .windows(2)
            .map(|pair| ((pair[0].1.end().position - pair[1].1.at(0.0).position).norm(), pair[1].0));
        let (gap, s) = gaps.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        if gap > LARGEST_GAP {
            self.warn(
                &road.origin,
                format!("the geometry at s = {s:.3} starts {gap:.3} m from the end of the one before"),
            );
        }
        let [start, end] = [0, 1].map(|end| road.end(end).numbers());
        self.map.roads.push(Road { id: road.id.clone(), length: road.length, start, end, gap });
    }
}
