//! The pieces that a reference line is made of.

use std::f64::consts::{PI, TAU};
use std::ops::{Add, Mul};

use nalgebra::Vector2;

/// An x and a y.
pub(crate) type Flat = Vector2<f64>;

/// The nodes and weights of five-point Gauss–Legendre quadrature, from −1 to 1.
const GAUSS: [(f64, f64); 5] = [
    (-0.906_179_845_938_664, 0.236_926_885_056_189_1),
    (-0.538_469_310_105_683_1, 0.478_628_670_499_366_5),
    (0.0, 0.568_888_888_888_888_9),
    (0.538_469_310_105_683_1, 0.478_628_670_499_366_5),
    (0.906_179_845_938_664, 0.236_926_885_056_189_1),
];
/// A cubic curve is measured in this many parts.
const PARTS: usize = 16;

fn integral<T: Add<Output = T> + Mul<f64, Output = T>>(from: f64, to: f64, function: impl Fn(f64) -> T) -> T {
    let half = 0.5 * (to - from);
    let [a, b, c, d, e] = GAUSS.map(|(node, weight)| function(from + half * (1.0 + node)) * (half * weight));
    a + b + c + d + e
}

/// The same angle, from −π to π.
pub(crate) fn wrapped(angle: f64) -> f64 {
    (angle + PI).rem_euclid(TAU) - PI
}

pub(crate) fn direction(heading: f64) -> Flat {
    Flat::new(heading.cos(), heading.sin())
}

pub(crate) fn heading(direction: Flat) -> f64 {
    direction.y.atan2(direction.x)
}

/// A position in m, and a heading in rad.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub(crate) position: Flat,
    pub(crate) heading: f64,
}

impl Place {
    /// The place that is ahead and to the left by these lengths, with the same heading.
    pub(crate) fn moved(&self, ahead: f64, left: f64) -> Self {
        let way = direction(self.heading);
        Self { position: self.position + ahead * way + left * Flat::new(-way.y, way.x), ..*self }
    }

    pub(crate) fn turned(&self, angle: f64) -> Self {
        Self { heading: self.heading + angle, ..*self }
    }

    pub(crate) fn numbers(&self) -> [f64; 3] {
        [self.position.x, self.position.y, self.heading]
    }
}

/// The coefficients of a polynomial, from the constant up.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cubic(pub(crate) [f64; 4]);

impl Cubic {
    pub(crate) fn at(&self, x: f64) -> f64 {
        let [a, b, c, d] = self.0;
        a + x * (b + x * (c + x * d))
    }

    fn slope(&self, x: f64) -> f64 {
        let [_, b, c, d] = self.0;
        b + x * (2.0 * c + x * 3.0 * d)
    }
}

/// A curve whose distances ahead and to the left are cubics of a parameter that starts at zero.
#[derive(Clone, Debug)]
pub(crate) struct Parametric {
    axes: [Cubic; 2],
    /// The parameter's last value.
    end: f64,
    /// The length up to the start of each part, and then the whole, in m.
    lengths: [f64; PARTS + 1],
}

impl Parametric {
    pub(crate) fn new(axes: [Cubic; 2], end: f64) -> Self {
        let (mut curve, step) = (Self { axes, end, lengths: [0.0; PARTS + 1] }, end / PARTS as f64);
        for part in 0..PARTS {
            let from = part as f64 * step;
            curve.lengths[part + 1] = curve.lengths[part] + curve.between(from, from + step);
        }
        curve
    }

    /// The graph of a cubic, as far as makes it this long.
    pub(crate) fn graph(left: Cubic, length: f64) -> Self {
        let axes = [Cubic([0.0, 1.0, 0.0, 0.0]), left];
        let (mut low, mut high) = (0.0, length);
        for _ in 0..50 {
            let middle = 0.5 * (low + high);
            *(if Self::new(axes, middle).length() < length { &mut low } else { &mut high }) = middle;
        }
        Self::new(axes, high)
    }

    pub(crate) fn length(&self) -> f64 {
        self.lengths[PARTS]
    }

    fn tangent(&self, parameter: f64) -> Flat {
        self.axes.map(|axis| axis.slope(parameter)).into()
    }

    fn between(&self, from: f64, to: f64) -> f64 {
        integral(from, to, |parameter| self.tangent(parameter).norm())
    }

    /// The parameter at a share of the length, by Newton's method within its part.
    fn parameter(&self, share: f64) -> f64 {
        let (length, step) = (share * self.length(), self.end / PARTS as f64);
        let part = self.lengths[1..PARTS].partition_point(|start| *start <= length);
        let (from, rest) = (part as f64 * step, length - self.lengths[part]);
        let mut within = step * rest / (self.lengths[part + 1] - self.lengths[part]).max(1e-12);
        for _ in 0..3 {
            let excess = self.between(from, from + within) - rest;
            within = (within - excess / self.tangent(from + within).norm().max(1e-12)).max(0.0).min(step);
        }
        from + within
    }

    fn at(&self, share: f64) -> Place {
        let parameter = if share < 1.0 { self.parameter(share) } else { self.end };
        // A curve that starts or ends at rest has the heading of the place just inside it.
        let inside = parameter.max(1e-10 * self.end).min((1.0 - 1e-10) * self.end);
        Place {
            position: self.axes.map(|axis| axis.at(parameter)).into(),
            heading: heading(self.tangent(inside)),
        }
    }
}

/// Curvatures are in 1/m, and positive to the left.
#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// A line has a curvature of zero.
    Arc(f64),
    /// The curvatures at its ends.
    Spiral([f64; 2]),
    Cubic(Box<Parametric>),
}

/// One of OpenDRIVE's geometries.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) start: Place,
    /// In m.
    pub(crate) length: f64,
    pub(crate) shape: Shape,
}

impl Piece {
    pub(crate) fn arc(start: Place, length: f64, curvature: f64) -> Self {
        Self { start, length, shape: Shape::Arc(curvature) }
    }

    /// The place at a distance along it, or else its nearer end.
    pub(crate) fn at(&self, distance: f64) -> Place {
        let (s, whole) = (distance.max(0.0).min(self.length), self.length.max(1e-12));
        let own = match &self.shape {
            Shape::Arc(curvature) => {
                let half = 0.5 * curvature * s;
                let chord = if half.abs() < 1e-9 { s } else { s * half.sin() / half };
                Place { position: chord * direction(half), heading: 2.0 * half }
            }
            Shape::Spiral([first, last]) => {
                let turn = |s: f64| s * (first + 0.5 * (last - first) * s / whole);
                // No part turns by more than 1 rad.
                let parts = (s * first.abs().max(last.abs())).ceil().max(2.0);
                let part = |at: f64| integral(s * at / parts, s * (at + 1.0) / parts, |s| direction(turn(s)));
                Place { position: (0..parts as u32).map(f64::from).map(part).sum(), heading: turn(s) }
            }
            Shape::Cubic(curve) => curve.at(s / whole),
        };
        self.start.moved(own.position.x, own.position.y).turned(own.heading)
    }

    pub(crate) fn end(&self) -> Place {
        self.at(self.length)
    }
}
