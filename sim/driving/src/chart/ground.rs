//! What is at a point, from the spatial index. No query's cost depends on the size of the maps.

use super::{Chart, OfNode};
use crate::network::grid::SIDE;
use crate::network::nodes::{SEAM, STOREY, Surface};
use crate::network::sides::COARSE;
use crate::plane::{Body, Flat, Number, Recorder, Truth, Whole};

/// The most lanes of one cell that are looked at.
const MOST_LANES: usize = 256;

/// Where a car's middle is.
pub(crate) struct Footing {
    pub(crate) on_road: Truth,
    /// In a lane that runs its way, or in a junction.
    pub(crate) in_lane: Truth,
    pub(crate) in_junction: Truth,
    /// From the middle of such a lane, in halves of its width. It is 1 outside them.
    pub(crate) off_center: Number,
}

impl Chart {
    /// The number of a point's tile, and the column and the row of its cell there.
    fn cell(&self, k: &Recorder, point: Flat) -> [Whole; 3] {
        let grid = &self.network.grid;
        let [x, y] = [(point.x, 0, grid.columns), (point.y, 1, grid.rows)].map(|(value, axis, tiles)| {
            ((value - grid.origin[axis]) * (1.0 / grid.cell)).to_int().max(0).min((tiles * SIDE - 1) as i32)
        });
        let (shift, within) = (SIDE.ilog2(), SIDE as i32 - 1);
        [k.lookup(self.tiles, (y >> shift) * grid.columns as i32 + (x >> shift)), x & within, y & within]
    }

    /// Calls `visit` for each lane that may cover a point, with its node, whether it does, and how far the point is
    /// from its middle in halves of its width.
    fn each_lane(&self, k: &Recorder, (point, height): (Flat, Number), visit: impl Fn(Whole, Truth, Number)) {
        let ([tile, x, y], seam) = (self.cell(k, point), SEAM * self.unit());
        let cell = (tile * SIDE as i32 + y) * SIDE as i32 + x;
        let [first, end] = [cell, cell + 1].map(|at| k.lookup(self.cells[0], at));
        k.repeat(MOST_LANES, |number| {
            k.exit_when((first + number).ge(end));
            let node = k.lookup(self.cells[1], first + number);
            let ([place, ahead], of) = (self.pose(k, node), |which| self.node(k, node, which));
            let (offset, curvature) = ((point - place).seen_along(ahead), of(OfNode::Curvature));
            let bent = 2.0 * offset.y - curvature * offset.dot(offset);
            let aside = (bent / (1.0 + (1.0 - curvature * bent).max(0.0).sqrt())).abs();
            let covers = aside.le(of(OfNode::HalfWidth) + seam)
                & offset.x.ge(-of(OfNode::Before) - seam)
                & offset.x.le(of(OfNode::After) + seam)
                & (height - of(OfNode::Height)).abs().lt(STOREY * self.unit());
            visit(node, covers, aside / of(OfNode::HalfWidth).max(seam));
        });
    }

    pub(crate) fn is_road(&self, k: &Recorder, point: Flat, height: Number) -> Truth {
        let found = k.cell(0.0);
        self.each_lane(k, (point, height), |_, covers, _| {
            found.set(covers.to_real());
            k.exit_when(covers);
        });
        found.get().gt(0.0)
    }

    pub(crate) fn footing(&self, k: &Recorder, body: &Body) -> Footing {
        let (road, junction, off_center) = (k.cell(0.0), k.cell(0.0), k.cell(2.0));
        self.each_lane(k, (body.center, body.height), |node, covers, aside| {
            let is =
                |surface: Surface| covers & self.node(k, node, OfNode::Surface).eq(f64::from(surface as i32));
            let runs_its_way = is(Surface::Lane) & self.pose(k, node)[1].dot(body.ahead).gt(0.0);
            road.set(covers.select(1.0, road.get()));
            junction.set(is(Surface::Junction).select(1.0, junction.get()));
            off_center.set(runs_its_way.select(aside.min(1.0), 2.0).min(off_center.get()));
            k.exit_when(runs_its_way | is(Surface::Junction));
        });
        let in_junction = junction.get().gt(0.0);
        Footing {
            on_road: road.get().gt(0.0),
            in_lane: in_junction | off_center.get().le(1.0),
            in_junction,
            off_center: in_junction.select(0.0, off_center.get().min(1.0)),
        }
    }

    /// `count` points of the road's edge near a body, each as its place and its direction in the body's frame.
    /// Those beyond `range` are zero.
    pub(crate) fn edge_points(&self, k: &Recorder, body: &Body, count: usize, range: f64) -> Vec<Number> {
        let ([tile, x, y], shift, squares) =
            (self.cell(k, body.center), COARSE.ilog2(), (SIDE / COARSE) as i32);
        let first = ((tile * squares + (y >> shift)) * squares + (x >> shift)) * count as i32;
        let point = |number: usize| {
            let at = k.lookup(self.nearest, first + number as i32) * 5;
            let [x, y, height, cosine, sine] = [0, 1, 2, 3, 4].map(|row| k.lookup(self.rim, at + row));
            let [place, way] =
                [Flat::new(x, y) - body.center, Flat::new(cosine, sine)].map(|v| v.seen_along(body.ahead));
            // A road that climbs is no bridge.
            let rise = place.dot(place).mul_add(0.02, (STOREY * self.unit()).powi(2));
            let is_seen = place.dot(place).le(range * range) & (height - body.height).square().lt(rise);
            [place.x, place.y, way.x, way.y].map(|value| is_seen.select(value, 0.0))
        };
        (0..count).flat_map(point).collect()
    }

    /// A node at which a car can be put, from the tile of a point, and whether the tile has any. `draw` is from 0 to 1.
    pub(crate) fn start_near(&self, k: &Recorder, point: Flat, draw: Number) -> (Whole, Truth) {
        let tile = self.cell(k, point)[0];
        let [first, end] = [tile, tile + 1].map(|at| k.lookup(self.starts[0], at));
        (
            k.lookup(self.starts[1], (first + (draw * (end - first).to_real()).to_int()).min(end - 1)),
            end.gt(first),
        )
    }

    /// Any such node, or any that a route can start from.
    pub(crate) fn any_start(&self, k: &Recorder, for_route: bool, draw: Number) -> Whole {
        let starts = if for_route { self.route_starts } else { self.starts[1] };
        k.lookup(starts, (draw * starts.len() as f64).to_int())
    }
}
