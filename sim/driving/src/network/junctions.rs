//! Which ways through a junction cannot be taken at once, and who goes first.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rollcage_roads::Control;

use super::graph::Strip;
use super::nodes::{Node, Place, STOREY};

/// The room that passing cars leave, on each side of each, in units.
const MARGIN: f64 = 0.25;
/// A lane that leads from one junction to another and is shorter than this takes one car at a time, in units.
const TIGHT: f64 = 25.0;
/// What going straight on, and what facing a sign, adds to the time that a driver has waited, in s.
const STRAIGHT_ON: f64 = 3.0;
const SIGNED: f64 = -6.0;

/// The rules for a way through a junction, where it has any.
#[derive(Clone, Debug)]
pub(crate) struct Gate {
    pub(crate) junction: usize,
    /// One bit for the way, and those of the ways that it crosses or joins. In a very large junction ways share
    /// bits, and so wait for one another more than they need to.
    pub(crate) bit: u32,
    pub(crate) conflicts: u32,
    /// The lane that leads to it.
    pub(crate) entry: Option<usize>,
    /// Whether the lane after it has room for only one car.
    pub(crate) is_tight: bool,
    /// Its head start in the queue, in s.
    pub(crate) rank: f64,
    pub(crate) control: Option<(Control, [usize; 2])>,
}

/// The gate of each lane. `half` is half a car's length and width.
pub(super) fn gates(lanes: &[Strip], nodes: &[&[Node]], half: Place, unit: f64) -> Vec<Option<Gate>> {
    let (before, mut junctions) = (super::graph::predecessors(lanes), BTreeMap::<_, Vec<usize>>::new());
    for (at, lane) in lanes.iter().enumerate() {
        lane.junction
            .into_iter()
            .for_each(|junction| junctions.entry((lane.map, junction)).or_default().push(at));
    }
    let junctions: Vec<Vec<usize>> = junctions.into_values().collect();
    let (half, entry) = (half.add_scalar(MARGIN * unit), |at: usize| before[at].first().copied());
    let gates_of = |(junction, ways): (usize, &Vec<usize>)| {
        let bit = |position: usize| 1_u32 << (position % 32);
        let gate = |(position, at): (usize, &usize)| {
            let (lane, own) = (&lanes[*at], nodes[*at]);
            let exit = lane.successors.first().map(|exit| &lanes[*exit]);
            let leads_on = |exit: &Strip| exit.successors.iter().any(|next| lanes[*next].junction.is_some());
            let is_tight = exit.is_some_and(|exit| exit.length() < TIGHT * unit && leads_on(exit));
            // Those who come from the same lane just follow one another.
            let clashes = |other: usize| match entry(other) == entry(*at) {
                true => is_tight && lanes[other].successors == lane.successors,
                false => meet(own, nodes[other], half, unit),
            };
            let others = ways.iter().enumerate().filter(|(_, other)| clashes(**other));
            let conflicts = others.fold(0, |bits, (position, _)| bits | bit(position));
            let is_straight = own[0].ahead.dot(&own[own.len() - 1].ahead) > 0.8;
            let is_signed = matches!(lane.control, Some((Control::Stop | Control::Yield, _)));
            let rank = f64::from(is_straight) * STRAIGHT_ON + f64::from(is_signed) * SIGNED;
            let (bit, control) = (bit(position), lane.control);
            let gate = Gate { junction, bit, conflicts, entry: entry(*at), is_tight, rank, control };
            (*at, gate)
        };
        let gates: Vec<(usize, Gate)> = ways.iter().enumerate().map(gate).collect();
        // One that meets nobody still queues with those that share its entry.
        let has_rules = |entry| {
            gates
                .iter()
                .any(|(_, gate)| gate.entry == entry && (gate.conflicts != 0 || gate.control.is_some()))
        };
        gates.iter().filter(|(_, gate)| has_rules(gate.entry)).cloned().collect::<Vec<_>>()
    };
    let mut gates = vec![None; lanes.len()];
    let found: Vec<(usize, Gate)> = junctions.par_iter().enumerate().flat_map_iter(gates_of).collect();
    found.into_iter().for_each(|(at, gate)| gates[at] = Some(gate));
    gates
}

/// Whether a car anywhere on one way overlaps a car anywhere on the other.
fn meet(one: &[Node], other: &[Node], half: Place, unit: f64) -> bool {
    let extent = |node: &Node, axis: Place| {
        node.ahead.dot(&axis).abs() * half.x + node.ahead.perp(&axis).abs() * half.y
    };
    let overlap = |a: &Node, b: &Node| {
        let offset = b.place - a.place;
        offset.norm_squared() < 4.0 * half.norm_squared()
            && (a.height - b.height).abs() < STOREY * unit
            && [a.ahead, a.left(), b.ahead, b.left()]
                .into_iter()
                .all(|axis| offset.dot(&axis).abs() < extent(a, axis) + extent(b, axis))
    };
    one.iter().any(|a| other.iter().any(|b| overlap(a, b)))
}
