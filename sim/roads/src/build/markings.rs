//! The painted lines of one lane section.

use rollcage_scene::Error;
use rollcage_scene::model::Vector;

use super::Builder;
use super::stations::Station;
use crate::Marking;
use crate::network::{Road, Section};

/// A line goes on from one like it that ends within this of its start, in m.
const JOIN: f64 = 0.02;

impl Builder<'_> {
    /// `open` are the markings that reach the section's start. Gives those that reach its end.
    pub(super) fn add_markings(
        &mut self,
        road: &Road,
        section: &Section,
        stations: &[Station],
        open: &[usize],
    ) -> Result<Vec<usize>, Error> {
        let (first, last) = (stations[0].s, stations[stations.len() - 1].s);
        // Each edge's marks, and the sign of `t` in which their lines follow one another.
        let outer = section.lanes.iter().enumerate().map(|(at, lane)| match lane.id > 0 {
            true => (at, &lane.marks, 1.0),
            false => (at + 1, &lane.marks, -1.0),
        });
        let mut reaching = Vec::new();
        for (edge, marks, side) in outer.chain([(section.middle(), &section.marks, -1.0)]) {
            let marks = &marks.all()[marks.begun(first).saturating_sub(1)..marks.begun(last)];
            let mut runs = marks.chunk_by(|a, b| a.1 == b.1).map(|run| run[0]).peekable();
            while let Some((from, mark)) = runs.next() {
                let range = [from.max(first), runs.peek().map_or(last, |next| next.0)];
                for (line, is_broken) in mark.lines.iter().enumerate().filter(|_| range[1] > range[0]) {
                    let shift = side * mark.width * ((2 * line + 1) as f64 - mark.lines.len() as f64);
                    let points =
                        along(stations, range, |station| station.position(station.edges[edge] + shift));
                    self.reserve(points.len(), road)?;
                    let marking = Marking {
                        points,
                        width: mark.width,
                        is_broken: *is_broken,
                        is_yellow: mark.is_yellow,
                    };
                    let at = self.add_marking(marking, open);
                    reaching.extend((range[1] >= last).then_some(at));
                }
            }
        }
        Ok(reaching)
    }

    fn add_marking(&mut self, new: Marking, open: &[usize]) -> usize {
        let (markings, style) =
            (&mut self.map.markings, |line: &Marking| (line.width, line.is_broken, line.is_yellow));
        let leads_to_it = |old: &Marking| {
            style(old) == style(&new)
                && old.points.last().is_some_and(|end| (end - new.points[0]).norm() < JOIN)
        };
        if let Some(at) = open.iter().find(|at| leads_to_it(&markings[**at])) {
            markings[*at].points.extend(&new.points[1..]);
            return *at;
        }
        markings.push(new);
        markings.len() - 1
    }
}

/// The positions at two values of `s`, and at the stations between them.
fn along(stations: &[Station], range: [f64; 2], position: impl Fn(&Station) -> Vector) -> Vec<Vector> {
    let [(first, start), (last, end)] = range.map(|s| {
        let next = stations.partition_point(|station| station.s < s).clamp(1, stations.len() - 1);
        let (before, after) = (&stations[next - 1], &stations[next]);
        (next, position(before).lerp(&position(after), (s - before.s) / (after.s - before.s).max(1e-12)))
    });
    [start].into_iter().chain(stations[first..last].iter().map(&position)).chain([end]).collect()
}
