//! Changing lanes, by MOBIL.

use super::records::Who;
use super::{STANDING, Street};
use crate::chart::{Link, OfNode, Way};
use crate::config::SIGHT;
use crate::plane::{Body, Number, Recorder, Truth, Whole};

/// How long a lane change takes in s, and the least road that it takes in units.
const DURATION: f64 = 3.0;
const LEAST_ROAD: f64 = 12.0;
/// What leaving a lane that ends is worth, in m/s².
const URGENCY: f64 = 5.0;

/// The gap to a car and its speed.
type Neighbour = [Number; 2];

impl Street {
    /// A driver looks to the left at one turn, and to the right at the next.
    pub(super) fn overtake(&self, k: &Recorder, me: Who, turn: Whole) {
        let (of, chart, unit) = (&self.of, &self.chart, self.chart.unit());
        if chart.network.nodes.iter().all(|node| node.beside == [None; 2]) {
            return;
        }
        k.when(me.is(k, of.present) & !me.is(k, of.drift) & !me.is(k, of.claims), || {
            let (body, way) = (of.body(k, me), of.way(k, me));
            let here = chart.spot(k, way).node;
            let [left, right] = [OfNode::Left, OfNode::Right].map(|side| chart.node(k, here, side));
            let node = (turn & 1).eq(0).select(left, right).to_int();
            let (start, road) =
                (chart.way_from(k, node, way.luck), (body.speed * DURATION).max(LEAST_ROAD * unit));
            let spot = chart.spot(k, start);
            let target = Way { along: start.along + (body.center - spot.place).dot(spot.ahead), ..start };

            // Those before or after the new lane are not looked at, so it must reach well to both sides.
            let (after, is_dropped) =
                (chart.node(k, node, OfNode::After), |lane| chart.link(k, lane, Link::IsDropped).eq(1));
            let must_leave = is_dropped(way.lane) & chart.node(k, here, OfNode::After).lt(SIGHT * unit);
            let behind =
                chart.node(k, node, OfNode::SpeedLimit) * must_leave.select(0.0, 2.0) + 2.0 * body.half.x;
            let stopping = body.speed.square() * (0.5 / self.config.deceleration);
            let has_room = target.along.gt(behind)
                & after.gt(road + stopping + 4.0 * body.half.x)
                & !(is_dropped(target.lane) & after.lt(2.0 * SIGHT * unit));
            k.when(node.ge(0) & has_room, || {
                let shift = spot.ahead.cross(body.center - spot.place);
                let (gain, is_safe) = self.weigh(k, (me, &body), [way, target], shift);
                k.when(is_safe & (gain + must_leave.select(URGENCY, 0.0)).gt(self.config.threshold), || {
                    of.set_way(k, me, target);
                    me.set(k, of.shift, shift);
                    me.set(k, of.drift, shift.abs() / road);
                    me.set(k, of.gate, -1);
                });
            });
        });
    }

    /// What a change from one way to the other gains in all, in m/s², and whether it is safe.
    fn weigh(
        &self,
        k: &Recorder,
        (me, body): (Who, &Body),
        ways: [Way; 2],
        shift: Number,
    ) -> (Number, Truth) {
        let (of, config, far) = (&self.of, &self.config, 100.0 * SIGHT * self.chart.unit());
        // For each lane: the one ahead and the one behind.
        let found = [(); 2].map(|()| [(); 2].map(|()| [k.cell(far), k.cell(0.0)]));
        let crowded = k.cell(0.0);
        self.around(k, (me, body), |other| {
            let (thing, local) = (of.body(k, other.who), other.offset.seen_along(body.ahead));
            for (way, cells) in ways.iter().zip(&found) {
                let (ahead, lane) = (other.who.get(k, of.along) - way.along, other.who.get(k, of.lane));
                let gap = ahead.abs() - thing.half.x - body.half.x;
                for (side, [least, speed]) in [ahead.ge(0.0), ahead.lt(0.0)].into_iter().zip(cells) {
                    let is_nearer = other.is_near & lane.eq(way.lane) & side & gap.lt(least.get());
                    least.set(is_nearer.select(gap, least.get()));
                    speed.set(is_nearer.select(thing.speed, speed.get()));
                }
            }
            // Whatever lane it counts as being in, something may be in the way.
            let is_waiting = local.x.lt(0.0) & thing.speed.lt(STANDING);
            let length = (thing.half.x + body.half.x) * is_waiting.select(1.05, 2.0);
            let length = (thing.speed - body.speed).abs().mul_add(1.5, length);
            let is_there =
                local.x.abs().lt(length) & (local.y + shift).abs().lt(1.5 * (thing.half.y + body.half.y));
            crowded.set((other.is_near & is_there).select(1.0, crowded.get()));
        });
        let [old, new]: [[Neighbour; 2]; 2] =
            found.map(|lane| lane.map(|cells| cells.map(|cell| cell.get())));
        let own = |[[gap, speed], _]: [Neighbour; 2]| config.braking(body.speed, gap, speed);
        let with_me = |[_, [gap, speed]]: [Neighbour; 2]| {
            (speed.lt(STANDING) & gap.gt(0.0)).select(0.0, config.braking(speed, gap, body.speed))
        };
        let without = |[[ahead, lead], [gap, speed]]: [Neighbour; 2]| {
            config.braking(speed, gap + ahead + 2.0 * body.half.x, lead)
        };
        let others = with_me(old) - without(old) - with_me(new) + without(new);
        let is_safe = with_me(new).max(own(new)).lt(config.safe_deceleration) & crowded.get().eq(0.0);
        (others.mul_add(config.politeness, own(old) - own(new)), is_safe)
    }
}
