//! What lies to the sides of each node: other lanes, and the edge of the road.

use std::collections::HashMap;

use rayon::prelude::*;

use super::grid::{Grid, SIDE};
use super::nodes::{Node, Place, Surface};

/// How far the road's edge is looked for, and the step across a lane that runs another way, in units.
const WIDEST: f64 = 20.0;
const STEP: f64 = 0.4;
/// The distance between the points of an edge, in units.
const SPACING: f64 = 3.5;
/// The cells along a side of the squares that share a list of edge points.
pub(crate) const COARSE: usize = 2;

pub(super) struct Survey<'a> {
    pub(super) nodes: &'a [Node],
    pub(super) grid: &'a Grid,
    pub(super) unit: f64,
}

impl Survey<'_> {
    /// The nodes whose lanes cover a point.
    pub(super) fn under(&self, point: Place, height: f64) -> impl Iterator<Item = usize> {
        self.grid.nodes_at(point).filter(move |at| self.nodes[*at].holds(point, height, self.unit))
    }

    /// How far the road goes to one side of a node. `side` is 1 for the left and −1 for the right.
    pub(super) fn edge(&self, node: &Node, side: f64) -> f64 {
        let (outward, step, mut reach) = (node.left() * side, STEP * self.unit, node.half_width);
        while reach < node.half_width + WIDEST * self.unit {
            let probe = node.place + outward * (reach + step);
            let further = |at: usize| {
                let (other, facing) = (&self.nodes[at], self.nodes[at].left().dot(&outward));
                let rest = other.half_width - other.offset(probe)[1] * facing.signum();
                if facing.abs() > 0.95 { step + rest.max(0.0) } else { step }
            };
            let Some(further) = self.under(probe, node.height).map(further).reduce(f64::max) else { break };
            reach += further;
        }
        reach
    }

    /// The node beside it of a lane that it could change to.
    pub(super) fn neighbour(&self, node: &Node, side: f64) -> Option<usize> {
        let probe = node.place + node.left() * (side * (node.half_width + self.unit));
        let fits = |at: &usize| {
            let other = &self.nodes[*at];
            other.surface == Surface::Lane && other.lane != node.lane && other.ahead.dot(&node.ahead) > 0.98
        };
        self.under(probe, node.height).find(fits).filter(|_| node.surface == Surface::Lane)
    }
}

/// Points on the road's edge, and for each square of cells those that are nearest to its middle.
#[derive(Default)]
pub(crate) struct Rim {
    /// Five numbers each: x, y, the height, and the direction that has the road on its left. The first is nowhere.
    pub(crate) points: Vec<f64>,
    pub(crate) nearest: Vec<i32>,
}

impl Rim {
    pub(super) fn new(survey: &Survey<'_>, count: usize) -> Self {
        let (grid, spacing) = (survey.grid, SPACING * survey.unit);
        let mut rim = Self { points: vec![1e9, 1e9, 0.0, 0.0, 0.0], nearest: Vec::new() };
        let mut squares: HashMap<[i64; 2], Vec<Place>> = HashMap::new();
        let mut tiles = vec![Vec::new(); grid.positions.len()];
        for (node, side) in survey.nodes.iter().filter(|_| count > 0).flat_map(|node| [(node, 0), (node, 1)])
        {
            let sign = [1.0, -1.0][side];
            let point = node.place + node.left() * (sign * node.half_width);
            let [x, y] = [point.x, point.y].map(|value| (value / spacing).floor() as i64);
            let around = (-1..=1).flat_map(|dx| (-1..=1).map(move |dy| [x + dx, y + dy]));
            let mut others = around.filter_map(|square| squares.get(&square)).flatten();
            if node.edges[side] > node.half_width || others.any(|other| (other - point).norm() < spacing) {
                continue;
            }
            squares.entry([x, y]).or_default().push(point);
            tiles[grid.tile_at(point)].push((rim.points.len() as i32 / 5, point));
            rim.points.extend([point.x, point.y, node.height, -sign * node.ahead.x, -sign * node.ahead.y]);
        }

        let lists = |position: &usize| {
            let [column, row] = [position % grid.columns, position / grid.columns];
            let around = |at: usize, size: usize| at.saturating_sub(2)..(at + 3).min(size);
            let near = around(row, grid.rows)
                .flat_map(|y| around(column, grid.columns).map(move |x| y * grid.columns + x));
            let near: Vec<(i32, Place)> = near
                .filter(|_| *position > 0)
                .flat_map(|at| tiles[grid.tiles[at] as usize].iter().copied())
                .collect();
            let squares = SIDE / COARSE;
            (0..squares * squares).flat_map(move |square| {
                let [x, y] = [column * squares + square % squares, row * squares + square / squares];
                let middle =
                    grid.origin + Place::new(x as f64 + 0.5, y as f64 + 0.5) * (grid.cell * COARSE as f64);
                let mut ranked: Vec<(u64, i32)> = near
                    .iter()
                    .map(|(number, point)| ((point - middle).norm_squared().to_bits(), *number))
                    .collect();
                ranked.resize(ranked.len().max(count + 1), (u64::MAX, 0));
                ranked.select_nth_unstable(count).0.sort_unstable();
                ranked.into_iter().take(count).map(|(_, number)| number)
            })
        };
        rim.nearest =
            if count > 0 { grid.positions.par_iter().flat_map_iter(lists).collect() } else { vec![0] };
        rim
    }
}
