//! The spatial index: square tiles, of which only those near a road exist, each of square cells.

use rayon::prelude::*;
use rollcage_contract::settings::Invalid;

use super::nodes::{Node, Place};

/// The side of a cell in units, and the cells along a tile's side.
pub(crate) const CELL: f64 = 2.0;
pub(crate) const SIDE: usize = 16;
/// The most tiles along a side. Single precision resolves a millimetre at the far corners.
const MOST_TILES: usize = 1024;

/// Lists of numbers, one after another.
#[derive(Default)]
pub(crate) struct Lists {
    /// Where each begins, and where the last ends.
    pub(crate) starts: Vec<i32>,
    pub(crate) entries: Vec<i32>,
}

impl Lists {
    /// `count` lists, from each entry and the number of its list, in the lists' order.
    pub(super) fn new(count: usize, sorted: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut lists = Self::default();
        for (list, entry) in sorted {
            lists.starts.resize(list + 1, lists.entries.len() as i32);
            lists.entries.push(entry as i32);
        }
        lists.starts.resize(count + 1, lists.entries.len() as i32);
        lists
    }

    pub(super) fn get(&self, list: usize) -> impl Iterator<Item = usize> {
        self.entries[self.starts[list] as usize..self.starts[list + 1] as usize]
            .iter()
            .map(|entry| *entry as usize)
    }
}

pub(crate) struct Grid {
    /// The corner of the first tile, and the side of a cell, in m.
    pub(crate) origin: Place,
    pub(crate) cell: f64,
    pub(crate) columns: usize,
    pub(crate) rows: usize,
    /// Each tile's number, row by row. All those that are far from any road share the number 0.
    pub(crate) tiles: Vec<i32>,
    /// The position in `tiles` of each number. For 0 it is the first tile, which is in the empty rim.
    pub(super) positions: Vec<usize>,
    /// For each cell, the nearest node of each lane that may cover some of it, the likeliest first.
    pub(crate) nodes: Lists,
}

impl Grid {
    pub(super) fn new(nodes: &[Node], unit: f64) -> Result<Self, Invalid> {
        let (cell, tile) = (CELL * unit, CELL * unit * SIDE as f64);
        let nothing = [Place::repeat(f64::MAX), Place::repeat(f64::MIN)];
        let [low, high] = nodes.iter().fold(nothing, |[low, high], node| {
            [
                low.inf(&node.place.add_scalar(-node.half_width)),
                high.sup(&node.place.add_scalar(node.half_width)),
            ]
        });
        // A rim of empty tiles stands for all that lies outside.
        let [columns, rows] = [0, 1].map(|axis| ((high[axis] - low[axis]) / tile).min(1e9) as usize + 5);
        if columns.max(rows) > MOST_TILES {
            let [size, most] = [(high - low).max(), (MOST_TILES - 5) as f64 * tile];
            return Err(Invalid::new(
                "map.source",
                format!("the maps span {size:.0} m, and the most is {most:.0} m"),
            ));
        }
        let (origin, tiles) = (low.add_scalar(-2.0 * tile), vec![0; columns * rows]);
        let mut grid =
            Self { origin, cell, columns, rows, tiles, positions: vec![0], nodes: Lists::default() };

        let mut stamps: Vec<Stamp> =
            nodes.par_iter().enumerate().flat_map_iter(|(number, node)| grid.stamps(number, node)).collect();
        stamps.par_sort_unstable_by_key(|stamp| {
            (stamp.cell, stamp.stretch, stamp.distance.to_bits(), stamp.node)
        });
        stamps.dedup_by_key(|stamp| (stamp.cell, stamp.stretch));
        stamps.par_sort_by(|a, b| a.cell.cmp(&b.cell).then(a.outside.total_cmp(&b.outside)));
        for stamp in &mut stamps {
            let (tile, within) = (stamp.cell as usize / (SIDE * SIDE), stamp.cell as usize % (SIDE * SIDE));
            if grid.tiles[tile] == 0 {
                grid.tiles[tile] = grid.positions.len() as i32;
                grid.positions.push(tile);
            }
            stamp.cell = (grid.tiles[tile] as usize * SIDE * SIDE + within) as u32;
        }
        let entries = stamps.iter().map(|stamp| (stamp.cell as usize, stamp.node as usize));
        grid.nodes = Lists::new(grid.positions.len() * SIDE * SIDE, entries);
        Ok(grid)
    }

    /// The column and the row of a point's cell.
    fn coordinates(&self, point: Place) -> [usize; 2] {
        let last = [self.columns * SIDE - 1, self.rows * SIDE - 1];
        [0, 1].map(|axis| (((point[axis] - self.origin[axis]) / self.cell) as usize).min(last[axis]))
    }

    /// The position of a cell's tile in `tiles`, and its own in the tile.
    fn address(&self, [x, y]: [usize; 2]) -> [usize; 2] {
        [y / SIDE * self.columns + x / SIDE, y % SIDE * SIDE + x % SIDE]
    }

    /// The number of a point's tile.
    pub(super) fn tile_at(&self, point: Place) -> usize {
        self.tiles[self.address(self.coordinates(point))[0]] as usize
    }

    /// The nodes whose lanes may cover a point.
    pub(super) fn nodes_at(&self, point: Place) -> impl Iterator<Item = usize> {
        let [tile, within] = self.address(self.coordinates(point));
        self.nodes.get(self.tiles[tile] as usize * SIDE * SIDE + within)
    }

    /// The cells that a node's part of its lane may touch.
    fn stamps(&self, number: usize, node: &Node) -> Vec<Stamp> {
        let corner = 0.75 * self.cell;
        let (reach, is_end) = (node.half_width + corner, node.before == 0.0 || node.after <= 0.0);
        // Nodes fan out towards the outside of a bend.
        let depth = if is_end { corner } else { 0.25 * self.cell * (1.1 + reach * node.curvature.abs()) };
        let half = (node.left() * reach).abs() + (node.ahead * depth).abs();
        let [low, high] = [node.place - half, node.place + half].map(|point| self.coordinates(point));
        let cells = (low[1]..=high[1]).flat_map(|y| (low[0]..=high[0]).map(move |x| [x, y]));
        let stamp = |[x, y]: [usize; 2]| {
            let middle = self.origin + Place::new(x as f64 + 0.5, y as f64 + 0.5) * self.cell;
            let ([along, aside], [tile, within]) = (node.offset(middle), self.address([x, y]));
            (along.abs() <= depth && aside.abs() <= reach).then(|| Stamp {
                cell: (tile * SIDE * SIDE + within) as u32,
                stretch: 2 * node.lane as u32
                    + u32::from(node.before > node.after && node.before > 8.0 * self.cell),
                distance: (middle - node.place).norm() as f32,
                outside: (aside.abs() - node.half_width) as f32,
                node: number as u32,
            })
        };
        cells.filter_map(stamp).collect()
    }
}

/// A node near a cell.
struct Stamp {
    cell: u32,
    /// Its lane, and which half of a long one, whose two ends may meet in one cell.
    stretch: u32,
    /// From the cell's middle to the node, and to its lane's edge.
    distance: f32,
    outside: f32,
    node: u32,
}

#[cfg(test)]
mod tests {
    use crate::atlas::Atlas;
    use crate::config::{DriverConfig, MapConfig, TrafficConfig};
    use crate::network::{Network, Users};

    #[test]
    fn the_index_finds_road_under_every_part_of_every_lane() {
        let (traffic, driver) = (&TrafficConfig::default(), &DriverConfig::default());
        let users =
            Users { traffic, driver, size: [4.5, 1.8], speed_limit: 13.9, route: 0.0, road_points: 0 };
        for source in ["town:0", "town:6", "track:0"] {
            let network =
                Network::new(Atlas::new(&MapConfig::of(source), 0.0, &[]).unwrap(), &users).unwrap();
            let pairs = network.nodes.windows(2).filter(|pair| pair[0].lane == pair[1].lane);
            for (pair, step) in pairs.flat_map(|pair| (0..15).map(move |step| (pair, step))) {
                let aside = pair[0].left() * pair[0].half_width * f64::from(step % 3 - 1) * 0.8;
                let point = pair[0].place.lerp(&pair[1].place, f64::from(step) / 14.0) + aside;
                let holds = |node: usize| network.nodes[node].holds(point, pair[0].height, 1.0);
                assert!(network.grid.nodes_at(point).any(holds), "{source} has a crack at {point}");
            }
        }
    }
}
