//! Cross-sections of a road, at short steps along it.

use rollcage_scene::Error;
use rollcage_scene::model::Vector;

use super::{Builder, SPACING};
use crate::curve::Place;
use crate::network::{Road, Section};

/// The usual step in m, which leaves room for a lane on the outside of a gentle bend.
const STEP: f64 = 0.9 * SPACING;
/// How often a step is halved on a tight bend.
const MOST_HALVINGS: u32 = 4;
/// A record that starts within this of a section's end, in m, is taken to start there.
const SLACK: f64 = 1e-3;
/// The furthest that a lane is from its reference line, and from a height of zero, in m.
const FURTHEST: [f64; 2] = [1e3, 1e5];

pub(super) struct Station {
    pub(super) s: f64,
    /// The `s` at which to look records up. It is clear of the section's ends.
    pub(super) within: f64,
    pub(super) place: Place,
    /// In m.
    height: f64,
    /// The `t` of the left edge of each lane, and then of the right edge of the last.
    pub(super) edges: Vec<f64>,
}

impl Station {
    fn new(road: &Road, section: &Section, [from, to]: [f64; 2], s: f64) -> Result<Self, Error> {
        let slack = SLACK.min(0.5 * (to - from));
        let within = s.max(from + slack).min(to - slack);
        let (offset, middle) = (road.offset.value(s, within), section.middle());
        let mut edges = vec![offset; section.lanes.len() + 1];
        let lefts = (0..middle).rev().map(|lane| (lane, lane + 1, lane, 1.0));
        let rights = (middle..section.lanes.len()).map(|lane| (lane, lane, lane + 1, -1.0));
        for (lane, inner, outer, side) in lefts.chain(rights) {
            let lane = &section.lanes[lane];
            let value = lane.widths.value(s, within);
            let width = if lane.has_borders { value.abs() - (edges[inner] - offset).abs() } else { value };
            edges[outer] = edges[inner] + side * width.max(0.0);
        }

        let height = road.elevation.value(s, within);
        if !edges.iter().all(|t| t.abs() <= FURTHEST[0]) {
            let message = format!("at s = {s:.3} a lane is over {} m from the reference line", FURTHEST[0]);
            return Err(road.origin.error(message).help("check its <width> and <laneOffset> records"));
        }
        if height.abs() > FURTHEST[1] {
            let message = format!("at s = {s:.3} its height is {height:.3e} m");
            return Err(road.origin.error(message).help("check its <elevation> records"));
        }
        Ok(Self { s, within, place: road.line.place(s), height, edges })
    }

    pub(super) fn position(&self, t: f64) -> Vector {
        self.place.moved(0.0, t).position.push(self.height)
    }

    pub(super) fn centre(&self, lane: usize) -> Vector {
        self.position(0.5 * (self.edges[lane] + self.edges[lane + 1]))
    }

    pub(super) fn width(&self, lane: usize) -> f64 {
        self.edges[lane] - self.edges[lane + 1]
    }
}

impl Section {
    /// How many lanes are on the left, which is the position of the centre lane among the edges.
    pub(super) fn middle(&self) -> usize {
        self.lanes.partition_point(|lane| lane.id > 0)
    }
}

impl Builder<'_> {
    /// Two or more, from the start of a section to its end.
    pub(super) fn stations(&mut self, road: &Road, at: usize) -> Result<Vec<Station>, Error> {
        let (section, next) = (&road.sections[at], road.sections.get(at + 1));
        let range = [section.s, next.map_or(road.length, |next| next.s)].map(|s| s.max(0.0).min(road.length));
        let (length, lanes) = (range[1] - range[0], section.lanes.len());
        let steps = (length / STEP).ceil().max(1.0) as usize;
        self.reserve((steps + 1) * lanes.max(1), road)?;

        let station = |s| Station::new(road, section, range, s);
        let (mut stations, mut ahead) = (vec![station(range[0])?], Vec::new());
        for step in 1..=steps {
            ahead.push((station(range[0] + length * step as f64 / steps as f64)?, 0));
            while let Some((next, halvings)) = ahead.pop() {
                let last = &stations[stations.len() - 1];
                let is_far = |lane| (next.centre(lane) - last.centre(lane)).norm() > SPACING;
                if halvings < MOST_HALVINGS && (0..lanes).any(is_far) {
                    self.reserve(lanes, road)?;
                    let middle = station(0.5 * (last.s + next.s))?;
                    ahead.extend([(next, halvings + 1), (middle, halvings + 1)]);
                } else {
                    stations.push(next);
                }
            }
        }
        Ok(stations)
    }
}
