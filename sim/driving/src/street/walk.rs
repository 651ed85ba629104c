//! Pedestrians, who cross the road back and forth where they were put.

use rollcage_kernels::purpose;

use super::Street;
use super::records::Who;
use crate::plane::{Body, Flat, Recorder};

/// In units: how far ahead a pedestrian looks, the room that it leaves a car, and what drivers keep clear before it.
const STRIDE: f64 = 0.9;
const ROOM: f64 = 0.45;
const INTENT: f64 = 4.0;
/// In s: the longest pause on the pavement, and how long one that is held up in the road waits before it turns back.
pub(super) const PAUSE: f64 = 12.0;
const PATIENCE: f64 = 6.0;

impl Street {
    pub(super) fn walk(&self, k: &Recorder, me: Who) {
        let (of, body, unit) = (&self.of, self.of.body(k, me), self.chart.unit());
        let [rest, span, waited] = [of.along, of.span, of.waited].map(|field| me.get(k, field));
        let (at_kerb, hindered) = (rest.ge(span), k.cell(0.0));
        k.when(waited.ge(0.0), || {
            self.around(k, (me, &body), |other| {
                let car = of.body(k, other.who);
                let now = (other.offset * -1.0).seen_along(car.ahead);
                let next = now + body.ahead.seen_along(car.ahead) * (STRIDE * unit);
                let is_before = |point: Flat, length, width| {
                    point.x.gt(-car.half.x - ROOM * unit)
                        & point.x.lt(car.half.x + ROOM * unit + length)
                        & point.y.abs().lt(car.half.y + width)
                };
                let room = (ROOM * unit).into();
                let in_path = |point: Flat| is_before(point, car.speed * 1.2, room);
                // It steps off the kerb only if every driver has the room to stop with ease.
                let stopping = car.speed * car.speed.mul_add(0.5 / self.config.deceleration, 1.0);
                let is_coming =
                    at_kerb & car.speed.gt(0.5) & is_before(now, stopping + 3.0 * unit, span + 3.0 * unit);
                let hinders = is_coming | is_before(next, 0.0.into(), room) | (in_path(next) & !in_path(now));
                let is_car = other.who.number().lt(self.traffic().end as i32);
                hindered.set((other.is_near & is_car & hinders).select(1.0, hindered.get()));
            });
        });

        let walks = waited.ge(0.0) & hindered.get().eq(0.0);
        let speed = walks.select(me.get(k, of.eagerness), 0.0);
        let step = (speed * self.dt).min(rest);
        let (arrives, gives_up) = (walks & step.ge(rest), !walks & !at_kerb & waited.gt(PATIENCE));
        let ahead = body.ahead * (arrives | gives_up).select(-1.0, 1.0);
        of.set_body(k, me, &Body { center: body.center + body.ahead * step, ahead, speed, ..body });
        me.set(k, of.along, arrives.select(span, gives_up.select(span - rest, rest - step)));
        me.set(k, of.intent, walks.select((rest - step).min(INTENT * unit), 0.0));
        me.set(k, of.waited, (walks | gives_up).select(0.0, waited + self.dt));
        k.when(arrives, || {
            let draw =
                self.stream(k).derive(me.number(), purpose("pause")).uniform(k.get(self.steps, 0), 0, 0);
            me.set(k, of.waited, draw * -PAUSE - self.dt);
        });
    }
}
