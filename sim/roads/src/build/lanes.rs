//! The lanes of one road, and which of them lie side by side.

use std::f64::consts::PI;
use std::ops::Range;

use rollcage_scene::Error;

use super::stations::Station;
use super::{Builder, SPACING, Span};
use crate::network::{self, Road};
use crate::{Lane, LaneKind, Point};

/// A driving lane can be driven where it is this wide, in m, or half as wide as its road's widest.
const DRIVABLE: f64 = 2.0;
/// A lane that is never wider than this, in m, has no width.
const HAIRLINE: f64 = 0.01;

impl Builder<'_> {
    pub(super) fn add_lanes(&mut self, at: usize) -> Result<(), Error> {
        let road = &self.network.roads[at];
        let junction = self.junction_of(road);
        let stations = (0..road.sections.len()).map(|section| self.stations(road, section));
        let stations: Vec<Vec<Station>> = stations.collect::<Result<_, _>>()?;
        let greatest = |section: usize, lane: usize| {
            stations[section].iter().map(|station| station.width(lane)).fold(0.0, f64::max)
        };
        let driving = road.sections.iter().enumerate().flat_map(|(at, section)| {
            let lanes = section.lanes.iter().enumerate();
            lanes.filter(|(_, lane)| lane.kind == LaneKind::Driving).map(move |(lane, _)| greatest(at, lane))
        });
        let least = (0.5 * driving.fold(0.0, f64::max)).clamp(HAIRLINE, DRIVABLE);

        let mut open = Vec::new();
        for (number, (section, stations)) in road.sections.iter().zip(&stations).enumerate() {
            // The map's lanes for each of the section's that has a width, from left to right.
            let mut columns = Vec::new();
            for (column, lane) in section.lanes.iter().enumerate() {
                let first = self.map.lanes.len();
                for (kind, stations) in parts(lane, column, stations, least) {
                    let points = self.centre_line(road, lane, column, stations)?;
                    let (successors, beside) = (Vec::new(), [None; 2]);
                    self.map.lanes.push(Lane {
                        road: at,
                        id: lane.id,
                        kind,
                        points,
                        successors,
                        beside,
                        junction,
                        control: None,
                    });
                    let range = [stations[0].s, stations[stations.len() - 1].s];
                    self.spans.push(Span { range, is_forward: lane.is_forward });
                }
                let made = first..self.map.lanes.len();
                let ends =
                    [made.start, made.end - 1].map(|end| Some(end).filter(|end| self.is_driving(*end)));
                self.ends.insert((at, number, lane.id), ends);
                if greatest(number, column) > HAIRLINE {
                    columns.push(made);
                }
            }
            for pair in columns.windows(2) {
                self.set_beside(&pair[0], &pair[1], 1);
                self.set_beside(&pair[1], &pair[0], 0);
            }
            open = self.add_markings(road, section, stations, &open)?;
        }
        Ok(())
    }

    pub(super) fn is_driving(&self, lane: usize) -> bool {
        self.map.lanes[lane].kind == LaneKind::Driving
    }

    fn junction_of(&mut self, road: &Road) -> Option<usize> {
        let id = road.junction.as_deref()?;
        let junction = self.junctions.get(id).copied();
        if junction.is_none() {
            self.warn(&road.origin, format!("it is in junction {id:.40}, which does not exist"));
        }
        junction.filter(|junction| !self.network.junctions[*junction].is_direct)
    }

    fn centre_line(
        &mut self,
        road: &Road,
        lane: &network::Lane,
        column: usize,
        stations: &[Station],
    ) -> Result<Vec<Point>, Error> {
        let mut points: Vec<Point> = Vec::with_capacity(stations.len());
        for station in stations {
            let limit = lane.limits.at(station.within).or(road.limits.at(station.within));
            let point = Point {
                position: station.centre(column),
                heading: station.place.heading + if lane.is_forward { 0.0 } else { PI },
                width: station.width(column),
                speed_limit: limit.copied().flatten(),
            };
            // Where the road jumps, a straight line bridges the gap.
            if let Some(last) = points.last().copied() {
                let steps = ((point.position - last.position).norm() / SPACING).ceil();
                self.reserve((steps as usize).saturating_sub(1), road)?;
                points.extend((1..steps as usize).map(|step| last.towards(&point, step as f64 / steps)));
            }
            points.push(point);
        }
        if !lane.is_forward {
            points.reverse();
        }
        Ok(points)
    }

    /// Gives each of `lanes` the one of `others` that it runs along furthest. They are on this `side` of it, as
    /// seen the way that `s` grows. Both are in order of `s`.
    fn set_beside(&mut self, lanes: &Range<usize>, others: &Range<usize>, side: usize) {
        for lane in lanes.clone() {
            let Span { range: [from, to], is_forward } = self.spans[lane];
            let first =
                others.start + self.spans[others.clone()].partition_point(|other| other.range[1] <= from);
            let overlap =
                |other: &usize| self.spans[*other].range[1].min(to) - self.spans[*other].range[0].max(from);
            let other = (first..others.end)
                .take_while(|other| overlap(other) > 0.0)
                .filter(|other| self.is_driving(lane) && self.is_driving(*other))
                .filter(|other| self.spans[*other].is_forward == is_forward)
                .max_by(|a, b| overlap(a).total_cmp(&overlap(b)));
            self.map.lanes[lane].beside[if is_forward { side } else { 1 - side }] = other;
        }
    }
}

/// Cuts a driving lane where it is less than `least` wide. Neighbouring parts share a station.
fn parts<'a>(
    lane: &network::Lane,
    column: usize,
    stations: &'a [Station],
    least: f64,
) -> Vec<(LaneKind, &'a [Station])> {
    let kind = |pair: &[Station]| match lane.kind {
        LaneKind::Driving if pair.iter().any(|station| station.width(column) < least) => LaneKind::Paved,
        kind => kind,
    };
    let (kinds, mut first) = (stations.windows(2).map(kind).collect::<Vec<_>>(), 0);
    let part = |run: &[LaneKind]| {
        first += run.len();
        (run[0], &stations[first - run.len()..=first])
    };
    kinds.chunk_by(LaneKind::eq).map(part).collect()
}
