//! The ground as a bitmap for each tile, which a raster samples.

use rayon::prelude::*;

use super::Network;
use super::grid::SIDE;
use super::nodes::{Place, Surface};

/// A texel's four bits.
pub(crate) const LANE: i32 = 1;
pub(crate) const PAVED: i32 = 2;
pub(crate) const BROKEN: i32 = 4;
pub(crate) const SOLID: i32 = 8;

pub(crate) struct Paint {
    /// The texels along a tile's side, which are a power of two, and the side of one in m.
    pub(crate) side: usize,
    pub(crate) texel: f64,
    /// Tile by tile and row by row, at eight texels an integer.
    pub(crate) words: Vec<i32>,
}

impl Paint {
    /// For a raster whose pixels have this side, in m. Lines are that wide, so that none falls between pixels.
    pub(crate) fn new(network: &Network, pixel: f64) -> Self {
        let (grid, tile) = (&network.grid, network.grid.cell * SIDE as f64);
        let side = ((2.0 * tile / pixel) as usize).clamp(8, 128).next_power_of_two();
        let texel = tile / side as f64;
        let word = |number: usize| {
            let (position, first) = (grid.positions[8 * number / (side * side)], 8 * number % (side * side));
            let corner =
                Place::new((position % grid.columns) as f64, (position / grid.columns) as f64) * tile;
            (0..8).fold(0, |word, at| {
                let within = Place::new((first % side + at) as f64, (first / side) as f64).add_scalar(0.5);
                word | surfaces(network, grid.origin + corner + within * texel) << (4 * at)
            })
        };
        let words = (0..grid.positions.len() * side * side / 8).into_par_iter().map(word).collect();
        let mut paint = Self { side, texel, words };

        for (map, offset) in &network.atlas.maps {
            for marking in &map.markings {
                for pair in marking.points.windows(2) {
                    let steps = (2.0 * (pair[1] - pair[0]).norm() / texel).ceil().max(1.0);
                    for step in 0..=steps as usize {
                        let point = (pair[0].lerp(&pair[1], step as f64 / steps) + offset).xy();
                        paint.dab(
                            network,
                            point,
                            pixel.max(texel),
                            if marking.is_broken { BROKEN } else { SOLID },
                        );
                    }
                }
            }
        }
        paint
    }

    /// Sets a bit in the texels whose middles are in a square about a point.
    fn dab(&mut self, network: &Network, point: Place, width: f64, bit: i32) {
        let (grid, side) = (&network.grid, self.side);
        let [columns, rows] = [(0, grid.columns), (1, grid.rows)].map(|(axis, tiles)| {
            let edge = |shift: f64| ((point[axis] + shift - grid.origin[axis]) / self.texel).round() as usize;
            edge(-0.5 * width)..edge(0.5 * width).min(tiles * side)
        });
        for (x, y) in rows.flat_map(|y| columns.clone().map(move |x| (x, y))) {
            let tile = grid.tiles[y / side * grid.columns + x / side] as usize;
            let at = (tile * side + y % side) * side + x % side;
            // The tiles that are far from any road are one.
            self.words[at / 8] |= if tile > 0 { bit << (4 * (at % 8)) } else { 0 };
        }
    }
}

/// The bits of what covers a point, at any height.
fn surfaces(network: &Network, point: Place) -> i32 {
    let nodes = network.grid.nodes_at(point).map(|at| &network.nodes[at]);
    let covering = nodes.filter(|node| node.holds(point, node.height, network.unit()));
    covering.fold(0, |bits, node| bits | if node.surface == Surface::Paved { PAVED } else { LANE })
}
