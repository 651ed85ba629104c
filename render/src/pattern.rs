//! A sensor's rays, in packets of neighbours.
//!
//! The packets form columns and rows. Each column and each row is a *strip*: the space between two planes.
//! A visual can be hit by a packet only if it reaches into both of the packet's strips.

use std::f64::consts::PI;

use rollcage_kernels::{Shared, TILE};

use crate::packer::Packer;
use crate::{Rays, Sensor};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Camera,
    Fan,
    Grid,
}

/// The points where `a x + b y + c z + d ≥ 0`. For a camera, those where `a column + b row + c ≥ 0`.
type Side = [f64; 4];

#[derive(Clone, Copy)]
pub(crate) struct Pattern {
    pub(crate) kind: Kind,
    pub(crate) packets: usize,
    pub(crate) strips: usize,
    /// For each member: a camera's column and row, a fan's direction, or a grid's origin.
    pub(crate) coordinates: [Shared<f64>; 3],
    /// Each member's place in the film. Those beyond the edge have −1.
    pub(crate) places: Shared<i32>,
    /// Each packet's two strips.
    pub(crate) crossings: Shared<i32>,
    /// Each strip's two sides.
    pub(crate) sides: Shared<f64>,
}

impl Pattern {
    /// The columns and rows of a packet.
    fn packet_size(rays: &Rays) -> [usize; 2] {
        let [columns, rows] = rays.size().map(|count| count.clamp(1, TILE).next_power_of_two());
        let height = rows.min(4).max(TILE / columns);
        [TILE / height, height]
    }

    /// How many columns and rows of packets there are.
    pub(crate) fn size(rays: &Rays) -> [usize; 2] {
        [0, 1].map(|axis| rays.size()[axis].div_ceil(Self::packet_size(rays)[axis]))
    }

    pub(crate) fn new(sensor: &Sensor, packer: &mut Packer) -> Self {
        let rays = &sensor.rays;
        let ([columns, rows], [width, height], [across, down]) =
            (rays.size(), Self::packet_size(rays), Self::size(rays));
        let (mut coordinates, mut places, mut crossings) =
            ([const { Vec::new() }; 3], Vec::new(), Vec::new());
        for packet in 0..across * down {
            crossings.extend([packet % across, across + packet / across].map(|strip| strip as i32));
            for member in 0..TILE {
                let (column, row) =
                    (packet % across * width + member % width, packet / across * height + member / width);
                places.push(if column < columns && row < rows {
                    (row * columns + column) as i32
                } else {
                    -1
                });
                let values = coordinates_of(rays, column.min(columns - 1), row.min(rows - 1));
                coordinates.iter_mut().zip(values).for_each(|(list, value)| list.push(value));
            }
        }
        let upright =
            (0..across).map(|strip| sides(sensor, 0, strip * width, columns.min((strip + 1) * width)));
        let level = (0..down).map(|strip| sides(sensor, 1, strip * height, rows.min((strip + 1) * height)));
        Self {
            kind: match rays {
                Rays::Camera { .. } => Kind::Camera,
                Rays::Fan { .. } => Kind::Fan,
                Rays::Grid { .. } => Kind::Grid,
            },
            packets: across * down,
            strips: across + down,
            coordinates: coordinates.map(|list| packer.reals(list)),
            places: packer.ints(places),
            crossings: packer.ints(crossings),
            sides: packer.reals(upright.chain(level).flatten().flatten().collect()),
        }
    }
}

fn coordinates_of(rays: &Rays, column: usize, row: usize) -> [f64; 3] {
    match rays {
        Rays::Camera { .. } => [column as f64, row as f64, 0.0],
        Rays::Fan { azimuths, elevations } => {
            let ((left, ahead), (up, level)) = (azimuths[column].sin_cos(), elevations[row].sin_cos());
            [ahead * level, left * level, up]
        }
        Rays::Grid { xs, ys } => [xs[column], ys[row], 0.0],
    }
}

/// Two sides that enclose the columns (along axis 0) or the rows from `start` to before `end`.
fn sides(sensor: &Sensor, axis: usize, start: usize, end: usize) -> [Side; 2] {
    let extent = |values: &[f64]| {
        values[start..end]
            .iter()
            .fold([f64::MAX, f64::MIN], |[low, high], value| [low.min(*value), high.max(*value)])
    };
    let between = |[low, high]: [f64; 2], axis: usize, constant: usize| {
        let mut sides = [[0.0; 4]; 2];
        (sides[0][axis], sides[0][constant], sides[1][axis], sides[1][constant]) = (1.0, -low, -1.0, high);
        sides
    };
    match &sensor.rays {
        Rays::Camera { .. } => between([start as f64 - 0.5, end as f64 - 0.5], axis, 2),
        Rays::Grid { xs, ys } => between(extent([xs, ys][axis]), axis, 3),
        Rays::Fan { elevations, .. } if elevations.iter().any(|angle| angle.abs() > 0.5 * PI) => {
            [[0.0; 4]; 2]
        }
        Rays::Fan { elevations, .. } if axis == 1 => {
            let [low, high] = extent(elevations).map(|angle| sensor.far * angle.sin());
            between([low.min(0.0), high.max(0.0)], 2, 3)
        }
        Rays::Fan { azimuths, .. } => match extent(azimuths) {
            [low, high] if high - low < PI => {
                [[-low.sin(), low.cos(), 0.0, 0.0], [high.sin(), -high.cos(), 0.0, 0.0]]
            }
            _ => [[0.0; 4]; 2],
        },
    }
}
