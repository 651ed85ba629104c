//! Following the lanes. A way's turns are drawn from its own seed as it comes to them, so no route is stored.

use super::{Chart, Link, OfLane, OfNode};
use crate::config::SIGHT;
use crate::plane::{Flat, Number, Recorder, Truth, Whole};

/// The most lanes that are followed at once.
const MOST_LANES: usize = 1 << 20;

/// A place on a lane, and all the turns after it.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    pub(crate) lane: Whole,
    /// From the lane's start, in m. It is beyond the lane's end only where the road ends.
    pub(crate) along: Number,
    /// What the next turn is drawn from. Where its lowest bit is set, the way avoids dead ends.
    pub(crate) luck: Whole,
}

/// The centre line at a place.
#[derive(Clone, Copy)]
pub(crate) struct Spot {
    pub(crate) place: Flat,
    pub(crate) height: Number,
    pub(crate) ahead: Flat,
    /// The nearest node.
    pub(crate) node: Whole,
}

/// What a car comes to on its way.
pub(crate) struct Prospect {
    /// The gated lane that its front or its middle is on, or −1.
    pub(crate) inside: Whole,
    /// The next gated lane within sight, or −1.
    pub(crate) gate: Whole,
    /// From its front to that one, or else to where its lane is dropped, or else as far as it can see. In m.
    pub(crate) distance: Number,
    pub(crate) is_dropped: Truth,
}

impl Way {
    /// The luck that it has after its next turn. It is as good as a new draw.
    pub(crate) fn other_luck(&self) -> Whole {
        stirred(self.luck)
    }
}

/// A linear congruential generator on the upper 31 bits.
fn stirred(luck: Whole) -> Whole {
    (((luck >> 1) * 1_103_515_245 + 12_345) << 1) | (luck & 1)
}

impl Chart {
    /// Whether a way's lane has a successor, the one that it takes, and the luck that it then has.
    fn turn(&self, k: &Recorder, lane: Whole, luck: Whole) -> (Truth, Whole, Whole) {
        let (lasts, all) = (luck & 1, self.link(k, lane, Link::Successors));
        let choices = lasts.eq(1).select_int(self.link(k, lane, Link::Lasting), all);
        // The top 16 bits choose.
        let luck = stirred(luck);
        let choice = self.link(k, lane, Link::FirstSuccessor) + (((luck >> 16) * choices) >> 16);
        (all.gt(0), k.lookup(self.successors, choice), luck)
    }

    /// The same way, a distance further on.
    pub(crate) fn advance(&self, k: &Recorder, way: Way, distance: impl Into<Number>) -> Way {
        let (lane, along, luck) = (k.int_cell(way.lane), k.cell(way.along + distance), k.int_cell(way.luck));
        k.repeat(MOST_LANES, |_| {
            let beyond = along.get() - self.lane(k, lane.get(), OfLane::Length);
            k.exit_when(!(beyond.gt(0.0) & beyond.is_finite()));
            let (goes_on, next, next_luck) = self.turn(k, lane.get(), luck.get());
            k.exit_when(!goes_on);
            lane.set(next);
            along.set(beyond);
            luck.set(next_luck);
        });
        Way { lane: lane.get(), along: along.get(), luck: luck.get() }
    }

    pub(crate) fn spot(&self, k: &Recorder, way: Way) -> Spot {
        let within = way.along.min(self.lane(k, way.lane, OfLane::Length));
        let number = within.mul_add(self.lane(k, way.lane, OfLane::Density), 0.5).to_int();
        let node = self.link(k, way.lane, Link::FirstNode) + number;
        let ([place, ahead], before) = (self.pose(k, node), self.node(k, node, OfNode::Before));
        // Beyond the road's end it runs straight on.
        let (step, bend) = (way.along - before, (within - before) * self.node(k, node, OfNode::Curvature));
        Spot {
            place: place + Flat::new(step, 0.5 * step * bend).turned_to(ahead),
            height: (within - before)
                .mul_add(self.node(k, node, OfNode::Slope), self.node(k, node, OfNode::Height)),
            ahead: Flat::new(1.0 - 0.5 * bend.square(), bend).turned_to(ahead),
            node,
        }
    }

    /// The way that starts at a node.
    pub(crate) fn way_from(&self, k: &Recorder, node: Whole, luck: Whole) -> Way {
        Way {
            lane: self.node(k, node, OfNode::Lane).to_int(),
            along: self.node(k, node, OfNode::Before),
            luck,
        }
    }

    /// What lies ahead of a car whose front is `overhang` beyond its place on a way.
    pub(crate) fn prospect(&self, k: &Recorder, way: Way, overhang: Number) -> Prospect {
        let (sight, is_gated) = (SIGHT * self.unit(), |lane| self.link(k, lane, Link::Junction).ge(0));
        let (inside, gate) = (k.int_cell(is_gated(way.lane).select_int(way.lane, -1)), k.int_cell(-1));
        let (lane, luck, distance) =
            (k.int_cell(way.lane), k.int_cell(way.luck), k.cell(-way.along - overhang));
        let dropped = k.int_cell(0);
        k.repeat(MOST_LANES, |_| {
            distance.set(distance.get() + self.lane(k, lane.get(), OfLane::Length));
            k.exit_when(!distance.get().lt(sight));
            let (goes_on, next, next_luck) = self.turn(k, lane.get(), luck.get());
            dropped.set(self.link(k, lane.get(), Link::IsDropped));
            k.exit_when(!goes_on);
            let (is_gated, is_ahead) = (is_gated(next), distance.get().gt(0.0));
            inside.set((is_gated & !is_ahead).select_int(next, inside.get()));
            gate.set((is_gated & is_ahead).select_int(next, -1));
            k.exit_when(is_gated & is_ahead);
            lane.set(next);
            luck.set(next_luck);
        });
        let (gate, is_dropped) = (gate.get(), dropped.get().eq(1));
        let distance = (gate.ge(0) | is_dropped).select(distance.get(), sight);
        Prospect { inside: inside.get(), gate, distance, is_dropped }
    }
}
