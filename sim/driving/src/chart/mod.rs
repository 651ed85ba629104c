//! A network in a table that all worlds share, and how a kernel reads it.

mod ground;
mod way;

use std::sync::Arc;

use rollcage_kernels::{Result, Shared, Table, TableLayout};
use rollcage_roads::Control;

pub(crate) use self::way::{Spot, Way};
use crate::network::Network;
use crate::plane::{Flat, Number, Recorder, Truth, Whole};

/// The numbers of a node. Those before `Lane` fill one cache line, and the rest are kept apart.
#[derive(Clone, Copy)]
pub(crate) enum OfNode {
    X,
    Y,
    Height,
    Cosine,
    Sine,
    Curvature,
    HalfWidth,
    Before,
    After,
    Surface,
    Slope,
    SpeedLimit,
    Pace,
    DriverPace,
    LeftEdge,
    RightEdge,
    Lane,
    /// The node on that side, or −1.
    Left,
    Right,
}

/// The reals of a lane.
#[derive(Clone, Copy)]
pub(crate) enum OfLane {
    Length,
    /// Nodes a metre.
    Density,
    Reach,
    LeastReach,
    Rank,
    /// The time after which its light repeats, and how far into that it is at time zero, in s.
    Cycle,
    Phase,
}

/// The integers of a lane. Where it has no such lane or junction, the number is −1.
#[derive(Clone, Copy)]
pub(crate) enum Link {
    FirstNode,
    FirstSuccessor,
    Successors,
    Lasting,
    IsDropped,
    /// That of its gate.
    Junction,
    Bit,
    Conflicts,
    Entry,
    Exit,
    IsTight,
    Signal,
}

/// What [`Link::Signal`] holds.
#[derive(Clone, Copy)]
pub(crate) enum Signal {
    Nothing,
    Light,
    Stop,
    Yield,
}

const NODE_SIZE: usize = OfNode::Right as usize + 1;
const NODE_LINE: usize = OfNode::Lane as usize;
const LANE_SIZE: usize = OfLane::Phase as usize + 1;
const LINK_SIZE: usize = Link::Signal as usize + 1;

/// Where a network's arrays are in a table.
pub(crate) struct Chart {
    pub(crate) network: Arc<Network>,
    /// How long a light is green, yellow, and red on all sides, in s.
    lights: [f64; 3],
    nodes: [Shared<f64>; 2],
    lanes: Shared<f64>,
    links: Shared<i32>,
    successors: Shared<i32>,
    pub(crate) tiles: Shared<i32>,
    /// Each is the starts of some lists, and their entries.
    cells: [Shared<i32>; 2],
    starts: [Shared<i32>; 2],
    route_starts: Shared<i32>,
    rim: Shared<f64>,
    nearest: Shared<i32>,
}

impl Chart {
    pub(crate) fn new(network: Arc<Network>, lights: [f64; 3], layout: &mut TableLayout) -> Self {
        let Network { lanes, grid, starts, rim, .. } = &*network;
        Self {
            nodes: [NODE_LINE, NODE_SIZE - NODE_LINE].map(|size| layout.reals(network.nodes.len() * size)),
            lanes: layout.reals(lanes.len() * LANE_SIZE),
            links: layout.ints(lanes.len() * LINK_SIZE),
            successors: layout.ints(lanes.iter().map(|lane| lane.successors.len()).sum::<usize>() + 1),
            tiles: layout.ints(grid.tiles.len()),
            cells: [layout.ints(grid.nodes.starts.len()), layout.ints(grid.nodes.entries.len())],
            starts: [layout.ints(starts.starts.len()), layout.ints(starts.entries.len())],
            route_starts: layout.ints(network.route_starts.len()),
            rim: layout.reals(rim.points.len()),
            nearest: layout.ints(rim.nearest.len()),
            lights,
            network,
        }
    }

    pub(crate) fn fill(&self, table: &mut Table) -> Result<()> {
        let (network, number) = (&*self.network, |at: Option<usize>| at.map_or(-1, |at| at as i32));
        let nodes = network.nodes.iter().map(|node| -> [f64; NODE_SIZE] {
            let [left, right] = node.beside.map(|at| number(at).into());
            [
                node.place.x,
                node.place.y,
                node.height,
                node.ahead.x,
                node.ahead.y,
                node.curvature,
                node.half_width,
                node.before,
                node.after,
                f64::from(node.surface as i32),
                node.slope,
                node.speed_limit,
                node.paces[0],
                node.paces[1],
                node.edges[0],
                node.edges[1],
                node.lane as f64,
                left,
                right,
            ]
        });
        for (array, part) in self.nodes.into_iter().zip([0..NODE_LINE, NODE_LINE..NODE_SIZE]) {
            let mut values = Vec::with_capacity(array.len());
            nodes.clone().for_each(|node| values.extend_from_slice(&node[part.clone()]));
            table.write(array, &values)?;
        }

        let (mut reals, mut links, mut successors) = (Vec::new(), Vec::new(), Vec::new());
        for (lane, least_reach) in network.lanes.iter().zip(&network.least_reach) {
            let (gate, turn) = (lane.gate.as_ref(), self.lights.iter().sum::<f64>());
            let (signal, cycle, phase) = match gate.and_then(|gate| gate.control) {
                Some((Control::Light(phase), [junction, phases])) => {
                    // A lone light still takes turns, as one at a crossing does. The golden ratio keeps junctions out of step.
                    let cycle = phases.max(2) as f64 * turn;
                    (
                        Signal::Light,
                        cycle,
                        cycle * (1.0 + (0.618_034 * junction as f64).fract()) - phase as f64 * turn,
                    )
                }
                Some((Control::Stop, _)) => (Signal::Stop, 1.0, 0.0),
                Some((Control::Yield, _)) => (Signal::Yield, 1.0, 0.0),
                None => (Signal::Nothing, 1.0, 0.0),
            };
            let (density, rank) =
                ((lane.nodes.len() - 1) as f64 / lane.length, gate.map_or(0.0, |gate| gate.rank));
            reals.extend::<[f64; LANE_SIZE]>([
                lane.length,
                density,
                lane.reach,
                *least_reach,
                rank,
                cycle,
                phase,
            ]);
            links.extend::<[i32; LINK_SIZE]>([
                lane.nodes.start as i32,
                successors.len() as i32,
                lane.successors.len() as i32,
                lane.lasting as i32,
                lane.is_dropped.into(),
                number(gate.map(|gate| gate.junction)),
                gate.map_or(0, |gate| gate.bit as i32),
                gate.map_or(0, |gate| gate.conflicts as i32),
                number(gate.and_then(|gate| gate.entry)),
                number(lane.successors.first().copied()),
                gate.is_some_and(|gate| gate.is_tight).into(),
                signal as i32,
            ]);
            successors.extend(lane.successors.iter().map(|next| *next as i32));
        }
        successors.push(0);
        table.write(self.lanes, &reals)?;
        table.write(self.rim, &network.rim.points)?;
        let integers = [
            (self.links, &links),
            (self.successors, &successors),
            (self.tiles, &network.grid.tiles),
            (self.cells[0], &network.grid.nodes.starts),
            (self.cells[1], &network.grid.nodes.entries),
            (self.starts[0], &network.starts.starts),
            (self.starts[1], &network.starts.entries),
            (self.route_starts, &network.route_starts),
            (self.nearest, &network.rim.nearest),
        ];
        integers.into_iter().try_for_each(|(array, values)| table.write(array, values))
    }

    /// What stands for a metre in the rules of the road.
    pub(crate) fn unit(&self) -> f64 {
        self.network.unit()
    }

    pub(crate) fn node(&self, k: &Recorder, node: Whole, which: OfNode) -> Number {
        match (which as usize).checked_sub(NODE_LINE) {
            None => k.lookup(self.nodes[0], node * NODE_LINE as i32 + which as i32),
            Some(rest) => k.lookup(self.nodes[1], node * (NODE_SIZE - NODE_LINE) as i32 + rest as i32),
        }
    }

    pub(crate) fn lane(&self, k: &Recorder, lane: Whole, which: OfLane) -> Number {
        k.lookup(self.lanes, lane * LANE_SIZE as i32 + which as i32)
    }

    pub(crate) fn link(&self, k: &Recorder, lane: Whole, which: Link) -> Whole {
        k.lookup(self.links, lane * LINK_SIZE as i32 + which as i32)
    }

    /// A node's place, and the way that its lane runs.
    pub(crate) fn pose(&self, k: &Recorder, node: Whole) -> [Flat; 2] {
        [[OfNode::X, OfNode::Y], [OfNode::Cosine, OfNode::Sine]]
            .map(|[x, y]| Flat::new(self.node(k, node, x), self.node(k, node, y)))
    }

    /// Whether a gate has this signal. Nothing has, where the lane is −1.
    pub(crate) fn has(&self, k: &Recorder, gate: Whole, signal: Signal) -> Truth {
        gate.ge(0) & self.link(k, gate, Link::Signal).eq(signal as i32)
    }

    /// Whether a gate's light is red, yellow and green.
    pub(crate) fn light(&self, k: &Recorder, gate: Whole, time: Number) -> [Truth; 3] {
        let (cycle, time) = (self.lane(k, gate, OfLane::Cycle), time + self.lane(k, gate, OfLane::Phase));
        let (time, exists) = (time - (time / cycle).floor() * cycle, self.has(k, gate, Signal::Light));
        let (green, red) = (time.lt(self.lights[0]), time.ge(self.lights[0] + self.lights[1]));
        [exists & red, exists & !red & !green, exists & green]
    }
}
