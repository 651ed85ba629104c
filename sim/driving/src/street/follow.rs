//! Following the lane and whatever is ahead in it, by the intelligent driver model.

use super::Street;
use super::near::Other;
use super::records::Who;
use crate::chart::{Link, OfLane, OfNode, Way};
use crate::config::{SIGHT, TrafficConfig};
use crate::plane::{Body, Flat, Number, Recorder, Whole};

/// Where the pieces of a driver's path end, as shares of how far it looks.
const PIECES: [f64; 6] = [0.09, 0.2, 0.34, 0.52, 0.74, 1.0];
/// How far a driver at rest looks, the room that it wants to its sides, and how far before a line it stops. In units.
const LEAST_LOOK: f64 = 25.0;
const ROOM: f64 = 0.3;
const SHORT_OF_LINE: f64 = 1.0;
/// The hardest that traffic can brake, in m/s².
const FULL_BRAKE: f64 = 9.0;

impl TrafficConfig {
    /// What IDM takes off the acceleration for a gap to something of a speed, in m/s².
    pub(crate) fn braking(&self, speed: Number, gap: Number, lead_speed: Number) -> Number {
        let closing = (speed - lead_speed) * (0.5 / (self.acceleration * self.deceleration).sqrt());
        let wanted = (speed * (closing + self.headway)).max(0.0) + self.gap;
        (wanted / gap.max(0.01 * self.gap)).square() * self.acceleration
    }
}

impl Street {
    /// The same for the worse of a leader, as its gap and its speed, and a line that is `hold` away.
    pub(crate) fn restraint(&self, speed: Number, [gap, lead_speed]: [Number; 2], hold: Number) -> Number {
        let (config, unit) = (&self.config, self.chart.unit());
        let felt = |distance: Number, braking| distance.lt(SIGHT * unit).select(braking, 0.0);
        let line = config.braking(speed, hold + (config.gap - SHORT_OF_LINE * unit), 0.0.into());
        felt(gap, config.braking(speed, gap, lead_speed)).max(felt(hold, line))
    }

    /// The speed from which a driver can brake for the way through its next junction.
    pub(crate) fn gate_pace(
        &self,
        k: &Recorder,
        (gate, distance): (Whole, Number),
        pace: (OfNode, f64),
    ) -> Number {
        let there = self.chart.node(k, self.chart.link(k, gate, Link::FirstNode), pace.0);
        gate.ge(0).select(distance.max(0.0).mul_add(2.0 * pace.1, there.square()).sqrt(), 1e3)
    }

    /// Finds the nearest thing in a car's path.
    pub(super) fn find_leader(&self, k: &Recorder, me: Who, body: &Body, way: Way) {
        let (of, unit) = (&self.of, self.chart.unit());
        let stopping = body.speed.square() * (0.5 / self.config.deceleration);
        let reach = (stopping + body.speed + LEAST_LOOK * unit).min(0.9 * SIGHT * unit);
        let is_ahead = |other: &Other| {
            let within = other.offset.dot(other.offset).lt((reach + 5.0 * unit).square());
            other.is_near & within & other.offset.dot(body.ahead).gt(0.0)
        };
        let any = k.int_cell(0);
        self.around(k, (me, body), |other| any.set(is_ahead(&other).select_int(1, any.get())));

        // Most of the time goes in waiting for the nodes. So a driver with nobody ahead reads those of the first
        // lane, which are at hand, and all the ways are found first, so that the reads can overlap.
        let is_wanted = any.get().gt(0);
        let mut cursor =
            Way { lane: is_wanted.select_int(way.lane, 0), along: is_wanted.select(way.along, 0.0), ..way };
        let mut begun = Number::from(0.0);
        let ends = PIECES.map(|share| {
            cursor = self.chart.advance(k, cursor, is_wanted.select(reach * share - begun, 0.0));
            begun = reach * share;
            cursor
        });
        let (shift, drift) = (me.get(k, of.shift), me.get(k, of.drift));
        let (mut from, mut begun, mut pieces) = (Flat::new(0.0, 0.0), Number::from(0.0), Vec::new());
        for (share, end) in PIECES.into_iter().zip(ends) {
            let (spot, closed) = (self.chart.spot(k, end), drift * reach * share);
            let to = spot.place + spot.ahead.left() * (shift - shift.clamp(-closed, closed)) - body.center;
            let length = (to - from).length().max(1e-3 * unit);
            pieces.push((from, (to - from) * (1.0 / length), length, begun));
            (from, begun) = (to, reach * share);
        }

        let (gap, lead_speed) = (k.cell(SIGHT * unit), k.cell(0.0));
        let (cars, is_learner) = (self.traffic(), me.number().lt(self.learners() as i32));
        self.around(k, (me, body), |other| {
            k.when(is_ahead(&other), || {
                let (mut thing, intent) = (of.body(k, other.who), other.who.get(k, of.intent) * 0.5);
                let offset = other.offset + thing.ahead * intent;
                thing.half.x += intent;
                // Traffic that runs across a driver's way is kept out of it by the rules of the junction.
                let number = other.who.number();
                let is_inside = is_learner & other.who.get(k, of.inside_junction).ge(0);
                let is_unruly = number.lt(cars.start as i32) | number.ge(cars.end as i32) | is_inside;

                // One that is only just changing into the lane is in it.
                let ahead = other.who.get(k, of.along) - way.along;
                let shares_lane =
                    other.who.get(k, of.lane).eq(way.lane) & ahead.gt(0.0) & other.who.is(k, of.drift);
                let mut nearest = shares_lane.select(ahead - thing.half.x, SIGHT * unit * 2.0);
                let mut facing = Number::from(1.0);
                for (from, direction, length, begun) in &pieces {
                    let (local, cosine) =
                        ((offset - *from).seen_along(*direction), thing.ahead.dot(*direction));
                    let (depth, breadth) = (thing.extent(*direction), thing.extent(direction.left()));
                    let distance = *begun + local.x - depth;
                    let is_nearer = local.y.abs().lt(breadth + body.half.y + ROOM * unit)
                        & local.x.gt(-depth)
                        & local.x.lt(*length + depth)
                        & (is_unruly | cosine.gt(0.2))
                        & distance.lt(nearest);
                    (nearest, facing) =
                        (is_nearer.select(distance, nearest), is_nearer.select(cosine, facing));
                }
                let is_nearer = (nearest - body.half.x).lt(gap.get());
                lead_speed.set(is_nearer.select((thing.speed * facing).max(0.0), lead_speed.get()));
                gap.set(is_nearer.select(nearest - body.half.x, gap.get()));
            });
        });
        me.set(k, of.gap, gap.get());
        me.set(k, of.lead_speed, lead_speed.get());
    }

    /// Chooses the acceleration of a car's next step. Only traffic goes by it.
    pub(super) fn decide(&self, k: &Recorder, me: Who, body: &Body, way: Way) {
        if self.traffic().is_empty() {
            return;
        }
        let (of, node) = (&self.of, self.chart.spot(k, way).node);
        let gate = (me.get(k, of.gate), me.get(k, of.distance));
        let wish = (self.chart.node(k, node, OfNode::SpeedLimit) * me.get(k, of.eagerness))
            .min(self.chart.node(k, node, OfNode::Pace))
            .min(self.gate_pace(k, gate, (OfNode::Pace, 0.5 * self.config.deceleration)));
        let free = (1.0 - (body.speed / wish.max(1e-3)).square().square()) * self.config.acceleration;
        let leader = [me.get(k, of.gap), me.get(k, of.lead_speed)];
        let restraint = self.restraint(body.speed, leader, me.get(k, of.hold));
        me.set(k, of.acceleration, (free.max(-1.5 * self.config.deceleration) - restraint).max(-FULL_BRAKE));
    }

    /// Moves a car of the traffic along its lane. At the map's edge it is gone.
    pub(super) fn drive_on(&self, k: &Recorder, me: Who) {
        let (of, body) = (&self.of, self.of.body(k, me));
        let speed = me.get(k, of.acceleration).mul_add(self.dt, body.speed).max(0.0);
        let distance = (body.speed + speed) * (0.5 * self.dt);
        let way = self.chart.advance(k, of.way(k, me), distance);
        let (spot, shift, drift) = (self.chart.spot(k, way), me.get(k, of.shift), me.get(k, of.drift));
        let shift = shift - shift.clamp(-drift * distance, drift * distance);
        let drift = shift.eq(0.0).select(0.0, drift);
        // It straightens up over the last of a lane change.
        let veer = (shift * (-0.25 / self.chart.unit())).clamp(-drift, drift);
        let ahead = (Flat::new(1.0, veer) * (1.0 / veer.mul_add(veer, 1.0).sqrt())).turned_to(spot.ahead);
        let center = spot.place + spot.ahead.left() * shift;
        of.set_body(k, me, &Body { center, height: spot.height, ahead, speed, ..body });
        of.set_way(k, me, way);
        me.set(k, of.shift, shift);
        me.set(k, of.drift, drift);
        k.when(way.along.gt(self.chart.lane(k, way.lane, OfLane::Length)), || of.clear(k, me));
    }
}
