//! What a car takes in after its street has changed: its start, the others, and the road.

use rollcage_kernels::{Context, Element, Field, Trace};

use super::Car;
use super::state::{SIGHTING, Source, store};
use crate::chart::{OfNode, Spot, Way};
use crate::plane::{Body, Flat, NEVER, Number, Recorder, Whole};
use crate::street::STANDING;

/// A moving car that would collide within this time has had a near miss, in s.
const NEAR_MISS: f64 = 0.9;

impl Car {
    /// Brings a column up to date with its street. It follows each run of the streets' stages.
    pub fn survey(&self, k: &Context<Trace>) {
        let (street, is_fresh) = (self.own_street(k), self.is_renewed(k));
        k.when(is_fresh, || self.take_start(k));
        k.when(street.is(self.street.has_changed) & (is_fresh | !self.is_done(k)), || {
            let body = self.body(k);
            self.take_records(k);
            self.see_others(k, &body);
            self.see_route(k, &body);
            self.feel_road(k, &body);
            k.when(!is_fresh, || {
                self.ride.note(k, k.flat(self.state.acceleration), k.get(self.state.yaw_rate, 0))
            });
        });
    }

    /// What the street has of this car.
    fn record<T: Element>(&self, k: &Recorder, field: Field<T>) -> T::Value<Trace> {
        if self.count() == 1 { k.get(field, 0) } else { self.own_street(k).pick(field, self.seat(k)[1]) }
    }

    fn take_start(&self, k: &Recorder) {
        let (state, of, street) = (&self.state, &self.street.of, self.own_street(k));
        // One that found no room is done from the start, and stands in for the first, which always does.
        let is_placed = self.record(k, of.present).gt(0.0);
        let who = is_placed.select_int(self.seat(k)[1], 0);
        let (body, length) = (self.actor(k, who), street.pick(of.route_length, who));
        let way = Way {
            lane: street.pick(of.lane, who),
            along: street.pick(of.along, who),
            luck: street.pick(of.luck, who),
        };
        state.set_way(k, way);
        store(k, state.position, 0, [body.center.x, body.center.y, body.height]);
        store(k, state.goal, 0, self.chart.spot(k, self.chart.advance(k, way, length)).place.values());
        for (field, value) in [
            (state.heading, body.ahead.angle()),
            (state.speed, body.speed),
            (state.done, (!is_placed).to_real()),
            (state.route_length, length),
            (state.since_near_miss, NEVER.into()),
        ] {
            k.set(field, 0, value);
        }
        let rest = [state.steering, state.yaw_rate, state.slip, state.controls, state.acceleration];
        for field in rest.into_iter().chain([state.covered, state.progress, state.outside]) {
            store(k, field, 0, vec![0.0.into(); field.len()]);
        }
        self.ride.reset(k);
    }

    fn take_records(&self, k: &Recorder) {
        let (state, of) = (&self.state, &self.street.of);
        for (own, theirs) in [
            (state.standing, of.standing),
            (state.distance, of.distance),
            (state.has_stopped, of.has_stopped),
            (state.hold, of.hold),
            (state.gap, of.gap),
            (state.lead_speed, of.lead_speed),
            (state.time_to_collision, of.time_to_collision),
            (state.cars_hit, of.cars_hit),
            (state.pedestrians_hit, of.pedestrians_hit),
            (state.red_lights, of.red_lights),
            (state.stop_signs, of.stop_signs),
        ] {
            k.set(own, 0, self.record(k, theirs));
        }
        k.set(state.gate, 0, self.record(k, of.gate));
        k.set(state.time, 0, self.own_street(k).real(self.street.time, 0));
        let is_near = k.get(state.time_to_collision, 0).le(NEAR_MISS) & k.get(state.speed, 0).ge(STANDING);
        k.set(state.since_near_miss, 0, is_near.select(0.0, k.get(state.since_near_miss, 0) + self.dt));
    }

    fn see_others(&self, k: &Recorder, body: &Body) {
        let (count, first) = (self.roads.config.perception.agents, self.seat(k)[1]);
        k.repeat(count, |rank| {
            let who: Whole = self.own_street(k).pick(self.street.nearest, first * count as i32 + rank);
            let other = self.actor(k, who);
            let [place, way] =
                [other.center - body.center, other.ahead].map(|vector| vector.seen_along(body.ahead));
            let values: [Number; SIGHTING] =
                [place.x, place.y, way.x, way.y, other.speed, other.half.x * 2.0, other.half.y * 2.0];
            for (row, value) in values.into_iter().enumerate() {
                k.set(self.state.nearest, rank * SIGHTING + row, who.ge(0).select(value, 0.0));
            }
        });
        if let Some(mirror) = self.mirror {
            k.repeat(self.street.of.x.len(), |who| {
                let values = self.actor(k, who.into()).values().into_iter().enumerate();
                values.for_each(|(row, value)| k.set(mirror, who * Body::SIZE + row, value));
            });
        }
    }

    fn see_route(&self, k: &Recorder, body: &Body) {
        let (state, chart, mut way) = (&self.state, &self.chart, self.state.way(k));
        let here = chart.spot(k, way);
        let offset = (body.center - here.place).seen_along(here.ahead);
        k.set(state.offset, 0, offset.y);
        k.set(state.route_distance, 0, offset.length());
        k.set(state.heading_error, 0, body.ahead.seen_along(here.ahead).angle());
        k.set(state.speed_limit, 0, chart.node(k, here.node, OfNode::SpeedLimit));

        let mut last = 0.0;
        for (at, distance) in self.roads.config.perception.route.iter().enumerate() {
            way = chart.advance(k, way, distance - std::mem::replace(&mut last, *distance));
            store(k, state.ahead, 2 * at, [way.lane.to_real(), way.along]);
        }
    }

    /// Some values for each distance of `perception.route`.
    pub(super) fn along_route<const N: usize>(
        &self,
        k: &Recorder,
        values: impl Fn(Spot) -> [Number; N],
    ) -> Vec<Number> {
        let (ahead, luck) = (self.state.ahead, self.state.way(k).luck);
        let way = |at: usize| Way { lane: k.get(ahead, at).to_int(), along: k.get(ahead, at + 1), luck };
        (0..ahead.len()).step_by(2).flat_map(|at| values(self.chart.spot(k, way(at)))).collect()
    }

    fn feel_road(&self, k: &Recorder, body: &Body) {
        let (state, footing) = (&self.state, self.chart.footing(k, body));
        k.set(state.on_road, 0, footing.on_road.to_real());
        k.set(state.in_lane, 0, footing.in_lane.to_real());
        k.set(state.in_junction, 0, footing.in_junction.to_real());
        k.set(state.off_center, 0, footing.off_center);
        k.add(state.outside, 0, footing.in_lane.select(0.0, k.get(state.progress, 0)));
    }

    /// How many of its four corners are off the road.
    pub(super) fn corners_off(&self, k: &Recorder) -> Number {
        let (body, count) = (self.body(k), k.cell(0.0));
        k.repeat(4, |corner| {
            let [x, y] = [1, 2].map(|bit| (corner.to_int() & bit).eq(0).select(1.0, -1.0));
            let point = body.center + Flat::new(body.half.x * x, body.half.y * y).turned_to(body.ahead);
            count.set(count.get() + (!self.chart.is_road(k, point, body.height)).to_real());
        });
        count.get()
    }
}
