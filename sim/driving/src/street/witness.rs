//! What befalls a policy's car: whom it touches, whom it is about to, and who is nearest.

use super::Street;
use super::records::Who;
use crate::config::ACTOR_BITS;
use crate::plane::{NEVER, Recorder};

/// A collision that is further off than this is not looked for, in s.
const HORIZON: f64 = 3.0;

impl Street {
    pub(super) fn witness(&self, k: &Recorder, me: Who) {
        let (of, body) = (&self.of, self.of.body(k, me));
        let (count, range) =
            self.entrants.as_ref().map_or((0, 1.0), |entrants| (entrants.nearest, entrants.range));
        // A key is a distance above an actor's number, so sorting keys takes only a minimum and a maximum.
        let (keys, levels) = ((0..count).map(|_| k.int_cell(i32::MAX)), f64::from(1 << (30 - ACTOR_BITS)));
        let (keys, times) = (keys.collect::<Vec<_>>(), [k.cell(NEVER), k.cell(NEVER)]);
        self.around(k, (me, &body), |other| {
            let (squared, thing) = (other.offset.dot(other.offset), of.body(k, other.who));
            let key = ((squared * (levels / (range * range))).to_int() << ACTOR_BITS) | other.who.number();
            let mut key = (other.is_near & squared.le(range * range)).select_int(key, i32::MAX);
            for kept in &keys {
                let old = kept.get();
                kept.set(old.min(key));
                key = old.max(key);
            }

            // The circles round the two must meet first.
            let velocity = thing.ahead * thing.speed - body.ahead * body.speed;
            let closest =
                (-other.offset.dot(velocity) / velocity.dot(velocity).max(1e-9)).clamp(0.0, HORIZON);
            let (miss, both) = (other.offset + velocity * closest, thing.half + body.half);
            let radii = both.x.mul_add(both.x, both.y.square()) * 1.2;
            k.when(other.is_near & miss.dot(miss).le(radii), || {
                let (time, is_car) =
                    (body.time_to_touch(&thing), other.who.number().lt(self.traffic().end as i32));
                for (least, counts) in times.iter().zip([is_car, !is_car]) {
                    least.set(counts.select(time, NEVER).min(least.get()));
                }
            });
        });

        let tallies = [(of.touches_car, of.cars_hit), (of.touches_pedestrian, of.pedestrians_hit)];
        for (time, (touched, hits)) in times.iter().zip(tallies) {
            let touches = time.get().eq(0.0);
            me.set(k, hits, me.get(k, hits) + (touches & !me.is(k, touched)).to_real());
            me.set(k, touched, touches.to_real());
        }
        me.set(k, of.time_to_collision, times[0].get().min(times[1].get()).min(HORIZON));
        let Who::Same(index) = me else { unreachable!("all worlds take their witnesses in step") };
        for (rank, key) in keys.iter().map(|key| key.get()).enumerate() {
            k.set(
                self.nearest,
                index * count + rank,
                key.eq(i32::MAX).select_int(-1, key & ((1 << ACTOR_BITS) - 1)),
            );
        }
    }
}
