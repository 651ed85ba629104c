//! A race track, from points on its centre line to one smooth lane.

mod columns;
mod spline;
mod table;

use rollcage_scene::model::Vector;
use rollcage_scene::{Error, Origin};

use self::spline::Spline;
pub(crate) use self::table::read;
use crate::build::{MOST_POINTS, SPACING};
use crate::{Lane, LaneKind, Map, Marking, Point, Road};

/// These lengths are shares of a track's mean width: the step between its points, the width of its edge lines, and
/// the distance within which two points are one.
const STEP: f64 = 1.0 / 12.0;
const LINE: f64 = 0.025;
const SAME: f64 = 0.002;
/// A track is a loop if its ends are no further apart than this many of its longest steps, or of its widths.
const CLOSING: f64 = 3.0;

/// A point of the centre line.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    /// In m.
    pub(crate) position: Vector,
    /// To the right edge and to the left, in m. Their sum is positive.
    pub(crate) widths: [f64; 2],
}

impl Row {
    fn width(&self) -> f64 {
        self.widths[0] + self.widths[1]
    }

    fn distance(&self, other: &Self) -> f64 {
        (self.position - other.position).xy().norm()
    }
}

pub(crate) struct Track {
    pub(crate) origin: Origin,
    pub(crate) rows: Vec<Row>,
}

impl Track {
    pub(crate) fn build(self, name: String) -> Result<Map, Error> {
        let Self { origin, mut rows } = self;
        let width = rows.iter().map(Row::width).sum::<f64>() / rows.len() as f64;
        rows.dedup_by(|a, b| a.distance(b) <= SAME * width);
        if rows.len() < 2 {
            return Err(origin.error("a track needs two or more different points"));
        }
        let steps = || rows.windows(2).map(|pair| pair[0].distance(&pair[1]));
        let gap = rows[0].distance(&rows[rows.len() - 1]);
        let is_closed = gap <= CLOSING * steps().fold(width, f64::max) && gap <= 0.6 * steps().sum::<f64>();
        if gap <= SAME * width {
            rows.pop();
        }
        if is_closed && rows.len() < 3 {
            return Err(origin.error("a loop needs three or more different points"));
        }

        // The file's line is the reference line, and the lane's lies midway between the edges.
        let knots: Vec<Vector> = rows.iter().map(|row| row.position).collect();
        let reference = Spline::new(&knots, is_closed);
        let [start, end] = [0.0, reference.length()].map(|distance| {
            let (span, share) = reference.find(distance);
            let (position, heading) = reference.within(span, share);
            [position.x, position.y, heading]
        });
        let middle = |(at, row): (usize, &Row)| {
            let heading =
                if at + 1 == rows.len() && !is_closed { end[2] } else { reference.within(at, 0.0).1 };
            let point = Point { position: row.position, heading, width: row.width(), speed_limit: None };
            point.aside(0.5 * (row.widths[1] - row.widths[0]))
        };
        let middles: Vec<Vector> = rows.iter().enumerate().map(middle).collect();
        let line = Spline::new(&middles, is_closed);
        let count = (line.length() / (STEP * width).min(0.98 * SPACING)).ceil();
        if !(1.0..=(MOST_POINTS / 3) as f64).contains(&count) {
            let message = format!(
                "a track that is {:.3e} m long and {width:.3e} m wide has too many points",
                line.length()
            );
            return Err(origin.error(message).help("check that its positions and its widths are all in m"));
        }
        let point = |step: usize| {
            let (span, share) = line.find(line.length() * step as f64 / count);
            let (position, heading) = line.within(span, share);
            let width = (1.0 - share) * rows[span].width() + share * rows[(span + 1) % rows.len()].width();
            Point { position, heading, width, speed_limit: None }
        };
        let points: Vec<Point> = (0..=count as usize).map(point).collect();

        let edge = |side: f64| Marking {
            points: points
                .iter()
                .map(|point| point.aside(0.5 * side * (point.width - LINE * width)))
                .collect(),
            width: LINE * width,
            is_broken: false,
            is_yellow: false,
        };
        let markings = vec![edge(1.0), edge(-1.0)];
        let (kind, successors) = (LaneKind::Driving, if is_closed { vec![0] } else { Vec::new() });
        let lane = Lane {
            road: 0,
            id: -1,
            kind,
            points,
            successors,
            beside: [None; 2],
            junction: None,
            control: None,
        };
        let road = Road { id: "track".to_owned(), length: reference.length(), start, end, gap: 0.0 };
        let open = (!is_closed)
            .then(|| format!("{origin}its ends are {gap:.2} m apart, so the track is not a loop"));
        let warnings = open.into_iter().collect();
        Ok(Map { name, roads: vec![road], lanes: vec![lane], markings, warnings, ..Map::default() }.centred())
    }
}
