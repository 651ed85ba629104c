//! A map as every source gives it.

use rollcage_scene::model::Vector;

use crate::curve::wrapped;

/// Roads, as strips of lanes with the ways from one to the next.
#[derive(Clone, Debug, Default)]
pub struct Map {
    /// The file's name, or the generator's with its seed.
    pub name: String,
    /// What has been taken from each position of a lane or a marking, so that they lie about zero and the
    /// lowest is at a height of zero. In m.
    pub origin: Vector,
    /// The reference lines, in the file's own coordinates.
    pub roads: Vec<Road>,
    /// Where roads meet.
    pub junctions: Vec<Junction>,
    /// One for each lane of each lane section, unless it is under 5 cm long. Driving lanes are cut where they
    /// become too narrow.
    pub lanes: Vec<Lane>,
    /// The painted lines.
    pub markings: Vec<Marking>,
    /// What is odd about it, though it can be driven.
    pub warnings: Vec<String>,
}

/// A reference line.
#[derive(Clone, Debug)]
pub struct Road {
    /// Its name in the file.
    pub id: String,
    /// In m.
    pub length: f64,
    /// The x and y of its start in m, and its heading there in rad.
    pub start: [f64; 3],
    /// The same of its end.
    pub end: [f64; 3],
    /// The furthest that one of its geometries ends from the stated start of the next, in m.
    pub gap: f64,
}

/// A place where roads meet.
#[derive(Clone, Debug)]
pub struct Junction {
    /// Its name in the file.
    pub id: String,
    /// How many phases its lights take in turn. It is zero if it has none.
    pub phases: usize,
}

/// A strip of road.
#[derive(Clone, Debug)]
pub struct Lane {
    /// Its position in [`Map::roads`].
    pub road: usize,
    /// OpenDRIVE's number for it: negative to the right of the reference line.
    pub id: i32,
    /// What it is for.
    pub kind: LaneKind,
    /// Its centre line in the direction of travel. There are two or more, near enough to be joined by straight lines.
    pub points: Vec<Point>,
    /// The driving lanes that start where this one ends.
    pub successors: Vec<usize>,
    /// The driving lanes that touch it on the driver's left and right, and go the same way.
    pub beside: [Option<usize>; 2],
    /// The junction that it is a way through, as a position in [`Map::junctions`].
    pub junction: Option<usize>,
    /// What must be obeyed on entering it. Only a lane by which a junction is entered has one.
    pub control: Option<Control>,
}

/// What a lane is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneKind {
    /// Traffic and routes follow it.
    Driving,
    /// A car can be on it, but no route leads there: a shoulder, a parking lane, the floor of a junction.
    Paved,
    /// For pedestrians.
    Sidewalk,
    /// A median, a border or a verge.
    Other,
}

/// A place on a lane's centre line.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    /// In m.
    pub position: Vector,
    /// The way that the road runs here, in the direction of travel, in rad. The width is square to it. The
    /// centre line of a lane that shifts or tapers is at an angle to it.
    pub heading: f64,
    /// In m. It is never negative.
    pub width: f64,
    /// In m/s, where the map gives one.
    pub speed_limit: Option<f64>,
}

/// A signal at the way into a junction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// A traffic light, which is green in this one of its junction's phases.
    Light(usize),
    /// A stop sign.
    Stop,
    /// A sign to give way.
    Yield,
}

/// A painted line.
#[derive(Clone, Debug)]
pub struct Marking {
    /// In m.
    pub points: Vec<Vector>,
    /// In m.
    pub width: f64,
    /// Whether it is dashed.
    pub is_broken: bool,
    /// Whether it is yellow and not white.
    pub is_yellow: bool,
}

impl Lane {
    /// Of its centre line, in m.
    pub fn length(&self) -> f64 {
        self.points.windows(2).map(|pair| (pair[1].position - pair[0].position).norm()).sum()
    }
}

impl Point {
    /// The place that is this many m to its left.
    pub fn aside(&self, left: f64) -> Vector {
        self.position + left * Vector::new(-self.heading.sin(), self.heading.cos(), 0.0)
    }

    /// The point that is this share of the way to another.
    pub(crate) fn towards(&self, other: &Self, share: f64) -> Self {
        Self {
            position: self.position.lerp(&other.position, share),
            heading: self.heading + share * wrapped(other.heading - self.heading),
            width: self.width + share * (other.width - self.width),
            speed_limit: self.speed_limit,
        }
    }
}
