//! A town's streets, bends and junctions.

use std::f64::consts::PI;

use rollcage_scene::Origin;

use super::Random;
use super::grid::{self, Line, Node};
use super::lines::{sweep, turn};
use super::profile::{BARE, BROKEN, SOLID, Strip, carriageway, road};
use crate::curve::{Cubic, Piece, Place, wrapped};
use crate::network::{Junction, Link, Mark, Network, Records, Road, Signal};
use crate::{Control, LaneKind};

/// Widths, in m.
const LANE: f64 = 3.5;
const SHOULDER: f64 = 0.5;
const SIDEWALK: Strip = (LaneKind::Sidewalk, 2.5, BARE);
/// What is paved along each kerb of a junction. With the ways through, it covers the floor.
const APRON: [Strip; 2] = [(LaneKind::Paved, SHOULDER, SOLID), (LaneKind::Paved, 2.0 * LANE, BARE)];
/// The least radius of a kerb, in m.
const KERB: f64 = 6.0;
/// How far from its node a bend starts, in m, and its limit in km/h.
const BEND: f64 = 22.0;
const BEND_LIMIT: f64 = 30.0;
/// Junctions of two streets take these in turn. Stop signs are for all arms, and those to give way for the minor ones.
const CONTROLS: [Option<Control>; 5] =
    [Some(Control::Light(0)), Some(Control::Yield), Some(Control::Stop), None, Some(Control::Yield)];

struct Town<'a> {
    nodes: &'a [Node],
    network: Network,
    /// The street at each arm of each node, as a position among the roads.
    streets: Vec<[usize; 4]>,
}

pub(super) fn generate(random: &mut Random) -> Network {
    let nodes = random.until(grid::nodes);
    let mut town = Town { nodes: &nodes, network: Network::default(), streets: vec![[0; 4]; nodes.len()] };
    for (at, node) in nodes.iter().enumerate() {
        for (arm, other) in (0..2).filter_map(|arm| Some((arm, node.neighbours[arm]?))) {
            let line = sweep(mouth(node, arm), mouth(&nodes[other], arm + 2).turned(PI));
            let street = town.add(street(line, &node.lines[arm]));
            (town.streets[at][arm], town.streets[other][arm + 2]) = (street, street);
        }
    }
    let mut turn = random.below(CONTROLS.len());
    for (at, node) in nodes.iter().enumerate() {
        if let [from, to] = node.arms()[..] {
            town.add_bend(at, from, to);
            continue;
        }
        let minor = minor_line(node, random);
        let control = if node.has_avenue() {
            Some(if node.lines[minor].lanes > 1 || random.chance(0.6) {
                Control::Light(0)
            } else {
                Control::Yield
            })
        } else {
            turn += 1;
            CONTROLS[turn % CONTROLS.len()]
        };
        town.add_junction(at, control, minor);
    }
    town.network
}

/// The stem of a T, or else the line with fewer lanes.
fn minor_line(node: &Node, random: &mut Random) -> usize {
    let narrower = (0..2).find(|line| node.lines[*line].lanes < node.lines[1 - line].lanes);
    let stem = (0..4).find(|arm| node.neighbours[*arm].is_none()).map(|arm| arm % 2);
    stem.or(narrower).unwrap_or_else(|| random.below(2))
}

/// From the middle of a street to its kerb, in m.
fn half_width(line: &Line) -> f64 {
    line.lanes as f64 * LANE + SHOULDER
}

/// Where an arm's street starts, facing away from the node. It leaves room for the kerbs on both sides.
fn mouth(node: &Node, arm: usize) -> Place {
    let (middle, own, other) =
        (node.facing(arm), half_width(&node.lines[arm % 2]), half_width(&node.lines[1 - arm % 2]));
    let room = |side: usize| {
        let angle = wrapped(node.facing(side).heading - middle.heading).abs();
        (other + own * angle.cos()) / angle.sin() + KERB / (0.5 * angle).tan()
    };
    let setback = if node.arms().len() == 2 { BEND } else { room((arm + 1) % 4).max(room((arm + 3) % 4)) };
    middle.moved(setback, 0.0)
}

/// From one arm's mouth to another's, at these distances right of the middle of each, in m.
fn across(node: &Node, [from, to]: [usize; 2], right: [f64; 2]) -> Records<Piece> {
    turn(mouth(node, from).turned(PI).moved(0.0, -right[0]), mouth(node, to).moved(0.0, -right[1]))
}

fn street(course: Records<Piece>, line: &Line) -> Road {
    let side: Vec<Strip> =
        carriageway(line.lanes, LANE).chain([(LaneKind::Paved, SHOULDER, BARE), SIDEWALK]).collect();
    let middle = if line.lanes > 1 { Mark { lines: &[false, false], ..SOLID } } else { BROKEN };
    road(course, [&side; 2], Mark { is_yellow: true, ..middle }, line.limit)
}

impl Town<'_> {
    /// Its id is its position, which is returned.
    fn add(&mut self, road: Road) -> usize {
        let at = self.network.roads.len();
        self.network.roads.push(Road { id: at.to_string(), ..road });
        at
    }

    /// To the streets of two arms. One to the east or north starts at the node, and the others end there.
    fn links(&self, node: usize, arms: [usize; 2]) -> [Option<Link>; 2] {
        arms.map(|arm| Some(Link::Road(self.streets[node][arm].to_string(), Some(arm / 2))))
    }

    fn add_bend(&mut self, at: usize, from: usize, to: usize) {
        let node = &self.nodes[at];
        let mut bend = street(across(node, [from, to], [0.0; 2]), &node.lines[from % 2]);
        if from % 2 != to % 2 {
            bend.limits = Records::constant(Some(BEND_LIMIT / 3.6));
        }
        self.add(Road { links: self.links(at, [from, to]), ..bend });
    }

    fn add_junction(&mut self, at: usize, control: Option<Control>, minor: usize) {
        let (node, id) = (&self.nodes[at], self.network.junctions.len().to_string());
        let arms = node.arms();
        for (place, &from) in arms.iter().enumerate() {
            for &to in arms.iter().filter(|to| **to != from) {
                self.add_ways(at, [from, to], &id);
            }
            // The kerb on the right runs to the next arm anticlockwise.
            let ends = [from, arms[(place + 1) % arms.len()]];
            let kerb = across(node, ends, ends.map(|arm| half_width(&node.lines[arm % 2])));
            let corner = road(kerb, [&APRON, &[SIDEWALK]], BARE, node.lines[from % 2].limit);
            self.add(Road { junction: Some(id.clone()), ..corner });

            if let Some(control) = control.filter(|control| *control != Control::Yield || from % 2 == minor) {
                let street = &mut self.network.roads[self.streets[at][from]];
                street.signals.push(Signal {
                    id: format!("{id}.{}", from % 2),
                    origin: Origin::default(),
                    s: (from / 2) as f64 * street.length,
                    control,
                    is_forward: Some(from >= 2),
                    validity: Vec::new(),
                });
            }
        }
        // The lights of each line have a controller of their own.
        let names = [0, 1].map(|line| format!("{id}.{line}"));
        self.network.controllers.extend(names.map(|name| (name.clone(), vec![name])));
        self.network.junctions.push(Junction { id, ..Junction::default() });
    }

    /// Each lane goes straight on. A right turn joins the outer lanes, and a left turn the inner ones.
    fn add_ways(&mut self, at: usize, arms: [usize; 2], junction: &str) {
        let node = &self.nodes[at];
        let [from, to] = arms.map(|arm| node.lines[arm % 2]);
        let pairs: Vec<[usize; 2]> = match (arms[1] + 4 - arms[0]) % 4 {
            1 => vec![[from.lanes - 1, to.lanes - 1]],
            2 => (0..from.lanes).map(|lane| [lane; 2]).collect(),
            _ => vec![[0; 2]],
        };
        for pair in pairs {
            let line = across(node, arms, pair.map(|lane| (lane as f64 + 0.5) * LANE));
            self.add(Road {
                junction: Some(junction.to_owned()),
                links: self.links(at, arms),
                offset: Records::constant(Cubic([0.5 * LANE, 0.0, 0.0, 0.0])),
                ..road(line, [&[], &[(LaneKind::Driving, LANE, BARE)]], BARE, from.limit.min(to.limit))
            });
        }
    }
}
