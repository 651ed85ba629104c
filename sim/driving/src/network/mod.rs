//! Maps as kernels read them: evenly spaced nodes, a lane graph with the rules of its junctions, and a spatial index.

mod graph;
pub(crate) mod grid;
mod junctions;
pub(crate) mod nodes;
pub(crate) mod paint;
pub(crate) mod sides;

use std::ops::Range;

use rayon::prelude::*;
use rollcage_contract::settings::Invalid;

use self::graph::Strip;
use self::grid::{Grid, Lists};
use self::junctions::Gate;
use self::nodes::{Node, Place, Surface};
use self::sides::{Rim, Survey};
use crate::atlas::Atlas;
use crate::config::{DriverConfig, TrafficConfig};

/// The most nodes, which are about a unit apart.
const MOST_NODES: f64 = 1.5e6;
/// No route is longer, in m.
const ENDLESS: f64 = 1e9;
/// Nobody drives into a junction faster, so that the room to stop before it is within sight. In m/s at full size.
const GATE_SPEED: f64 = 16.0;

pub(crate) struct Lane {
    pub(crate) nodes: Range<usize>,
    pub(crate) length: f64,
    /// Those from which the road goes on furthest come first.
    pub(crate) successors: Vec<usize>,
    /// How many of the successors lead furthest.
    pub(crate) lasting: usize,
    /// How far the road goes beyond this lane, in m.
    pub(crate) reach: f64,
    /// Whether it ends where the road beside it goes on.
    pub(crate) is_dropped: bool,
    pub(crate) gate: Option<Gate>,
    map: usize,
}

/// What a network is made for.
pub(crate) struct Users<'a> {
    pub(crate) traffic: &'a TrafficConfig,
    pub(crate) driver: &'a DriverConfig,
    /// The greatest length and width of a car, in m.
    pub(crate) size: [f64; 2],
    pub(crate) speed_limit: f64,
    /// The length that a route should have at least, in m.
    pub(crate) route: f64,
    pub(crate) road_points: usize,
}

pub(crate) struct Network {
    pub(crate) atlas: Atlas,
    pub(crate) lanes: Vec<Lane>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) grid: Grid,
    /// For each tile, the nodes at which a car can be put.
    pub(crate) starts: Lists,
    /// Those of them that a route can start from.
    pub(crate) route_starts: Vec<i32>,
    /// For each lane, how far the road must go on from such a start.
    pub(crate) least_reach: Vec<f64>,
    pub(crate) rim: Rim,
}

impl Network {
    pub(crate) fn new(atlas: Atlas, users: &Users<'_>) -> Result<Self, Invalid> {
        let unit = atlas.unit;
        let (mut strips, mut paved) = (Vec::<Strip>::new(), Vec::new());
        let maps: Vec<_> = atlas.maps.par_iter().enumerate().map(|map| graph::strips(map, unit)).collect();
        for [mut lanes, others] in maps {
            lanes.iter_mut().flat_map(|lane| &mut lane.successors).for_each(|next| *next += strips.len());
            strips.extend(lanes);
            paved.extend(others);
        }
        let length: f64 = strips.iter().chain(&paved).map(|strip| strip.length() + unit).sum();
        if length > MOST_NODES * unit {
            let [length, most] = [length, MOST_NODES * unit].map(|length| length / 1e3);
            return Err(Invalid::new(
                "map.source",
                format!("the maps have {length:.0} km of lanes, and the most is {most:.0} km"),
            ));
        }
        let sample = |(number, strip): (usize, &Strip)| {
            let driven = if strip.junction.is_some() { Surface::Junction } else { Surface::Lane };
            let surface = if number < strips.len() { driven } else { Surface::Paved };
            nodes::sample(strip, (number, surface), unit, users.speed_limit)
        };
        let sampled: Vec<Vec<Node>> = strips.par_iter().chain(&paved).enumerate().map(sample).collect();
        let slices: Vec<&[Node]> = sampled.iter().map(Vec::as_slice).collect();
        let gates = junctions::gates(&strips, &slices, Place::from(users.size) * 0.5, unit);

        let (mut lanes, mut first) = (Vec::new(), 0);
        for ((Strip { successors, map, .. }, nodes), gate) in strips.into_iter().zip(&sampled).zip(gates) {
            let (length, nodes) = (nodes[0].after, first..first + nodes.len());
            first = nodes.end;
            lanes.push(Lane {
                nodes,
                length,
                successors,
                lasting: 0,
                reach: 0.0,
                is_dropped: false,
                gate,
                map,
            });
        }
        let nodes = sampled.concat();
        let grid = Grid::new(&nodes, unit)?;
        let (starts, route_starts, least_reach, rim) = Default::default();
        let mut network = Self { atlas, lanes, nodes, grid, starts, route_starts, least_reach, rim };
        network.look_aside();
        network.find_reach();
        let Users { traffic, driver, .. } = users;
        // IDM lags behind its wish, so traffic starts to brake early.
        network.set_pace(0, [traffic.lateral_acceleration, 0.5 * traffic.deceleration]);
        network.set_pace(1, [driver.lateral_acceleration, driver.deceleration]);
        network.find_starts(users)?;
        network.rim = Rim::new(&network.survey(), users.road_points);
        Ok(network)
    }

    /// What stands for a metre in the rules of the road.
    pub(crate) fn unit(&self) -> f64 {
        self.atlas.unit
    }

    fn survey(&self) -> Survey<'_> {
        Survey { nodes: &self.nodes, grid: &self.grid, unit: self.unit() }
    }

    fn look_aside(&mut self) {
        let (survey, sides) = (self.survey(), [1.0, -1.0]);
        let look = |node| {
            (sides.map(|side| survey.edge(node, side)), sides.map(|side| survey.neighbour(node, side)))
        };
        let found: Vec<_> = self.nodes.par_iter().map(look).collect();
        self.nodes.iter_mut().zip(found).for_each(|(node, found)| (node.edges, node.beside) = found);
        for at in 0..self.lanes.len() {
            let goes_on = |other: &usize| {
                let node = &self.nodes[*other];
                node.after > 10.0 * self.unit() || !self.lanes[node.lane].successors.is_empty()
            };
            let last = &self.nodes[self.lanes[at].nodes.end - 1];
            self.lanes[at].is_dropped =
                self.lanes[at].successors.is_empty() && last.beside.iter().flatten().any(goes_on);
        }
    }

    /// Works back from the dead ends. A lane that this never comes to leads to a circuit.
    fn find_reach(&mut self) {
        let mut before = vec![Vec::new(); self.lanes.len()];
        for (at, lane) in self.lanes.iter_mut().enumerate() {
            lane.successors.iter().for_each(|next| before[*next].push(at));
            lane.reach = ENDLESS;
        }
        let beyond = |lanes: &[Lane], next: usize| (lanes[next].length + lanes[next].reach).min(ENDLESS);
        let mut open: Vec<usize> = self.lanes.iter().map(|lane| lane.successors.len()).collect();
        let mut ready: Vec<usize> = (0..open.len()).filter(|at| open[*at] == 0).collect();
        while let Some(at) = ready.pop() {
            let onward = self.lanes[at].successors.iter().map(|next| beyond(&self.lanes, *next));
            self.lanes[at].reach = onward.fold(0.0, f64::max);
            for earlier in &before[at] {
                open[*earlier] -= 1;
                ready.extend((open[*earlier] == 0).then_some(*earlier));
            }
        }
        for at in 0..self.lanes.len() {
            let lasts = |next: &usize| beyond(&self.lanes, *next) >= self.lanes[at].reach;
            let (lasting, others): (Vec<usize>, Vec<usize>) =
                self.lanes[at].successors.iter().copied().partition(lasts);
            (self.lanes[at].lasting, self.lanes[at].successors) = (lasting.len(), [lasting, others].concat());
        }
    }

    /// Fills one of the nodes' two paces, for a lateral acceleration and a deceleration.
    fn set_pace(&mut self, which: usize, [lateral, braking]: [f64; 2]) {
        for (lane, unit) in self.lanes.iter().zip(std::iter::repeat(self.atlas.unit)) {
            let most = if lane.gate.is_some() { GATE_SPEED * unit.sqrt() } else { f64::MAX };
            for node in &mut self.nodes[lane.nodes.clone()] {
                node.paces[which] = node.speed_limit.min((lateral / node.curvature.abs()).sqrt()).min(most);
            }
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for lane in &self.lanes {
                // A driver slows for the way through a junction that it will take, which only it knows.
                let paces = |gated: bool| {
                    let next = lane.successors.iter().map(|next| &self.lanes[*next]);
                    next.filter(move |next| next.gate.is_some() == gated)
                        .map(|next| self.nodes[next.nodes.start].paces[which])
                };
                let mut pace = paces(false).fold(paces(true).reduce(f64::max).unwrap_or(f64::MAX), f64::min);
                let gain = 2.0 * braking * lane.length / (lane.nodes.len() - 1) as f64;
                for node in self.nodes[lane.nodes.clone()].iter_mut().rev() {
                    has_changed |= pace < node.paces[which] * (1.0 - 1e-6);
                    node.paces[which] = node.paces[which].min(pace);
                    pace = (node.paces[which].powi(2) + gain).sqrt();
                }
            }
        }
    }

    fn find_starts(&mut self, users: &Users<'_>) -> Result<(), Invalid> {
        let (survey, [length, width]) = (self.survey(), users.size);
        let fits = |at: &usize| {
            let node = &self.nodes[*at];
            let corner =
                |[x, y]: [f64; 2]| node.place + node.ahead * (x * length) + node.left() * (y * width);
            node.surface == Surface::Lane
                && node.before >= length
                && node.after >= 2.0 * length
                && 2.0 * node.half_width >= width
                && [[0.5, 0.5], [0.5, -0.5], [-0.5, 0.5], [-0.5, -0.5]]
                    .into_iter()
                    .all(|at| survey.under(corner(at), node.height).next().is_some())
        };
        let starts: Vec<usize> = (0..self.nodes.len()).into_par_iter().filter(fits).collect();
        let (lane, reach) = (
            |at: usize| &self.lanes[self.nodes[at].lane],
            |at: usize| self.nodes[at].after + self.lanes[self.nodes[at].lane].reach,
        );
        let mut longest = vec![0.0_f64; self.atlas.maps.len()];
        starts.iter().for_each(|at| longest[lane(*at).map] = longest[lane(*at).map].max(reach(*at)));
        if let Some(map) = longest.iter().position(|longest| *longest == 0.0) {
            let name = &self.atlas.maps[map].0.name;
            let message = format!("`{name}` has no lane with room for a car of {length:.2} × {width:.2} m");
            return Err(Invalid::new("map.source", message)
                .help("check `map.scale`, `robot.size` and `traffic.size`"));
        }
        // Where the roads are short, routes are.
        let least = |lane: &Lane| (users.route + length).min(0.5 * longest[lane.map]);
        let lasting =
            starts.iter().filter(|at| reach(**at) >= least(lane(**at))).map(|at| *at as i32).collect();
        (self.route_starts, self.least_reach) = (lasting, self.lanes.iter().map(least).collect());
        let mut tiled: Vec<(usize, usize)> =
            starts.iter().map(|at| (self.grid.tile_at(self.nodes[*at].place), *at)).collect();
        tiled.sort_unstable();
        self.starts = Lists::new(self.grid.positions.len(), tiled);
        Ok(())
    }
}
