//! Right of way. A driver enters a junction only with a permit, and no two whose ways meet have one at once.

use rollcage_kernels::Ints;

use super::records::{CONTENT, Who};
use super::{STANDING, Street};
use crate::chart::{Link, OfLane, Signal, Way};
use crate::config::SIGHT;
use crate::plane::{Body, Number, Recorder, Truth, Whole};

/// In units: how near the line a driver at rest asks for a permit, how near it must stop for a sign, and how much of
/// the lane after the junction must be free of slow cars.
const ASKING: f64 = 6.0;
const AT_THE_LINE: f64 = 5.0;
const EXIT_ROOM: f64 = 9.0;
/// A car that is slower than this may be about to stand, in m/s at full size.
const SLOW: f64 = 1.5;
/// How long before a driver asks the others see it coming, in s.
const FORESIGHT: f64 = 3.0;
/// How long a driver stands before a full lane until it tries another way, in s.
const PATIENCE: f64 = 8.0;
/// A driver can still stop while that takes no more than this many times its comfortable deceleration.
const FIRM: f64 = 1.4;

/// What stands between a driver and its permit.
struct Hindrance {
    /// Another is on a way that meets its own, or has a permit for one.
    is_taken: Truth,
    /// One ahead in its queue has none.
    is_behind: Truth,
    /// Another that asks for such a way has waited longer, with its rank counted in.
    is_outranked: Truth,
    /// There is no room beyond the junction.
    is_full: Truth,
}

impl Street {
    /// Counts the lights and signs that a car has run, and settles whether it may pass the next.
    pub(super) fn negotiate(&self, k: &Recorder, me: Who, body: &Body, way: Way) {
        let (of, chart, unit, time) = (&self.of, &self.chart, self.chart.unit(), k.get(self.time, 0));
        let (prospect, last) = (chart.prospect(k, way, body.half.x), me.get(k, of.gate));
        let link = |lane: Whole, which| lane.ge(0).select_int(chart.link(k, lane, which), -1);
        let (gate, distance) = (prospect.gate, prospect.distance);
        // One that has chosen another way from the same lane keeps its place in the queue.
        let is_same =
            gate.eq(last) | (gate.min(last).ge(0) & link(gate, Link::Entry).eq(me.get(k, of.gate_entry)));
        k.when(last.ge(0) & !is_same, || {
            let ran_sign = chart.has(k, last, Signal::Stop) & !me.is(k, of.has_stopped);
            me.set(k, of.red_lights, me.get(k, of.red_lights) + chart.light(k, last, time)[0].to_real());
            me.set(k, of.stop_signs, me.get(k, of.stop_signs) + ran_sign.to_real());
        });
        for (field, value) in [
            (of.gate, gate),
            (of.gate_junction, link(gate, Link::Junction)),
            (of.gate_bit, link(gate, Link::Bit)),
            (of.gate_entry, link(gate, Link::Entry)),
            (of.inside_junction, link(prospect.inside, Link::Junction)),
            (of.inside_bit, link(prospect.inside, Link::Bit)),
        ] {
            me.set(k, field, value);
        }

        let (stands, waited) = (body.speed.lt(STANDING), is_same.select(me.get(k, of.waited), 0.0));
        let has_stopped = (is_same & me.is(k, of.has_stopped)) | (stands & distance.lt(AT_THE_LINE * unit));
        let ([red, yellow, _], has_gate) = (chart.light(k, gate, time), gate.ge(0) & !me.is(k, of.parked));
        let is_open = has_gate & !red & !yellow & (has_stopped | !chart.has(k, gate, Signal::Stop));
        let stopping = body.speed.square() * (0.5 / self.config.deceleration);
        let asking = stopping.mul_add(1.1, ASKING * unit);
        let asks = has_gate & (distance.lt(asking) | waited.gt(0.0));
        let is_coming = is_open & (asks | distance.lt(body.speed.mul_add(FORESIGHT, asking)));
        let urge = waited + chart.lane(k, gate, OfLane::Rank);
        let hindrance = self.hindrance(k, (me, body), is_coming, (gate, distance, urge));

        let (can_stop, is_next) =
            (stands | stopping.lt(distance * FIRM), is_coming & !hindrance.is_behind & !hindrance.is_full);
        let (had, is_free) = (is_same & me.is(k, of.permit), is_next & !hindrance.is_taken);
        let permit = (had & (is_free | !can_stop)) | (asks & is_free & !hindrance.is_outranked);
        // Full lanes can wait for one another in a circle, as around a roundabout, unless some driver gives up.
        let gives_up =
            hindrance.is_full & me.get(k, of.standing).gt(PATIENCE) & me.number().ge(self.learners() as i32);
        me.set(k, of.luck, gives_up.select_int(way.other_luck(), way.luck));
        // The policy needs no permit, so the others make way for it once it could not stop.
        let is_committed = me.number().lt(self.learners() as i32) & has_gate & !can_stop;
        let must_stop = prospect.is_dropped | (has_gate & !permit & (asks | !is_open));
        for (field, value) in [
            (of.distance, distance),
            (of.has_stopped, has_stopped.to_real()),
            (of.waited, asks.select(waited + self.dt, 0.0)),
            (of.urge, is_next.select(urge, CONTENT)),
            (of.permit, permit.to_real()),
            (of.claims, (permit | is_committed).to_real()),
            (of.hold, must_stop.select(distance, SIGHT * unit)),
        ] {
            me.set(k, field, value);
        }
    }

    fn hindrance(
        &self,
        k: &Recorder,
        (me, body): (Who, &Body),
        is_coming: Truth,
        (gate, distance, urge): (Whole, Number, Number),
    ) -> Hindrance {
        let (of, unit, found) = (&self.of, self.chart.unit(), k.int_cell(0));
        k.when(is_coming, || {
            let [junction, conflicts, entry, exit, is_tight] =
                [Link::Junction, Link::Conflicts, Link::Entry, Link::Exit, Link::IsTight]
                    .map(|which| self.chart.link(k, gate, which));
            self.around(k, (me, body), |other| {
                let (who, claims) = (other.who, other.who.is(k, of.claims));
                let meets =
                    |at: Ints, bit: Ints| who.get(k, at).eq(junction) & !(who.get(k, bit) & conflicts).eq(0);
                let (is_crossing, will_cross) =
                    (meets(of.inside_junction, of.inside_bit), meets(of.gate_junction, of.gate_bit));
                let is_ahead = who.get(k, of.gate_junction).eq(junction)
                    & who.get(k, of.gate_entry).eq(entry)
                    & who.get(k, of.distance).lt(distance);
                let lingers =
                    who.get(k, of.along).lt(EXIT_ROOM * unit) & who.get(k, of.speed).lt(SLOW * unit.sqrt());
                let blocks_exit = exit.ge(0) & who.get(k, of.lane).eq(exit) & (is_tight.eq(1) | lingers);
                // A minor road waits for those who are coming, and not for ever, since only waiting adds to an urge.
                let reasons = [
                    is_crossing | (will_cross & claims),
                    is_ahead & !claims,
                    will_cross & who.get(k, of.urge).gt(urge),
                    blocks_exit,
                ];
                let bits = reasons
                    .into_iter()
                    .zip([1, 2, 4, 8])
                    .map(|(holds, bit)| (other.is_near & holds).select_int(bit, 0));
                found.set(bits.fold(found.get(), |bits, bit| bits | bit));
            });
        });
        let [is_taken, is_behind, is_outranked, is_full] =
            [1, 2, 4, 8].map(|bit| (found.get() & bit).eq(bit));
        Hindrance { is_taken, is_behind, is_outranked, is_full }
    }
}
