//! What drones do to one another, and what pillars and the room do to them, once in a control step.

use std::f64::consts::PI;

use rollcage_kernels::{Real, Stream, Trace, Vec3, purpose};

use super::{Flag, K, Notice, Point, Swarm};

/// The wake reaches this far down, and this far from the axis, in m.
const WAKE: [f64; 2] = [0.7, 0.1];
/// The deviation of the kick that two drones give each other, in m/s.
const KICK: f64 = 0.8;
/// The share of its speed that is left to a drone after a blow, at the least and at the most.
const KEPT: [f64; 2] = [0.2, 0.8];
/// The rate at which a drone's sliding and turning decay on the floor, in 1/s.
const FLOOR_DRAG: f64 = 10.0;

/// The draws of one event.
#[derive(Clone, Copy)]
struct Dice(Stream<Trace>);

impl Dice {
    fn between(self, number: usize, [low, high]: [f64; 2]) -> Real<Trace> {
        self.0.uniform(0, 0, number).mul_add(high - low, low)
    }

    fn normal(self, number: i32) -> Point {
        Vec3::from_fn(|axis| self.0.normal(number, 1, axis))
    }
}

fn unit(vector: Point) -> Point {
    vector * (1.0 / vector.norm().max(1e-9))
}

impl Swarm {
    /// Follows physics, once every drone has posted.
    pub(crate) fn meet(&self, k: &K) {
        let (steps, touches) = (self.clock.steps(k), self.meet_drones(k));
        self.meet_pillars(k);
        self.meet_room(k);
        let counts = (steps.to_real() * self.dt).gt(self.config.grace + 0.5 * self.dt);
        self.mark(
            k,
            Flag::Collided,
            self.is(k, Flag::Collided) | counts & (touches.gt(0.0) | self.is(k, Flag::AtPillar)),
        );

        let (position, count) = (k.get_vec3(self.drone.position), self.distances.len());
        k.set_vec3(self.previous, position);
        (1..count).for_each(|row| k.set(self.distances, row - 1, k.get(self.distances, row)));
        k.set(self.distances, count - 1, (k.get_vec3(self.goal) - position).norm());
        let total = (0..count).fold(Real::from(0.0), |total, row| total + k.get(self.distances, row));
        self.mark(k, Flag::Arrived, self.is(k, Flag::Arrived) | total.lt(k.get(self.goal, 3) * count as f64));
    }

    fn push(&self, k: &K, velocity: Point, spin: Point) {
        k.set_vec3(self.drone.velocity, velocity);
        k.set_vec3(self.drone.angular_velocity, k.get_vec3(self.drone.angular_velocity) + spin);
    }

    /// Returns 1 if the drone touches another.
    fn meet_drones(&self, k: &K) -> Real<Trace> {
        let (position, previous, [_, own]) =
            (k.get_vec3(self.drone.position), k.get_vec3(self.previous), self.seat(k));
        let (touches, contact) = (k.cell(0.0), 2.0 * self.radius);
        self.mark(k, Flag::HitDrone, false.into());
        self.each(k, |number, other, is_other| {
            let (gap, number) = (other.position - position, number.to_int());
            k.when(is_other & gap.dot(gap).lt(WAKE[0].hypot(WAKE[1]).max(contact).powi(2) * 1.01), || {
                // Both drones of a pair throw the same dice.
                let pair = self.stream(k).derive(own.min(number), own.max(number));
                let dice = Dice(pair.derive(self.clock.steps(k), purpose("swarm.pair")));
                let is_touching = gap.norm().le(contact);
                touches.set(is_touching.select(1.0, touches.get()));
                k.when(is_touching & (other.previous - previous).norm().gt(contact), || {
                    let (velocity, side, line) =
                        (k.get_vec3(self.drone.velocity), own.lt(number).select(1.0, -1.0), unit(gap));
                    let swapped = line.mul_add((other.velocity - velocity).dot(line), velocity);
                    let after = unit(dice.normal(0).mul_add(side * KICK, swapped))
                        * (swapped.norm() * dice.between(0, KEPT));
                    self.push(
                        k,
                        after,
                        unit(dice.normal(1)) * (side * dice.between(1, [10.0 * PI, 20.0 * PI])),
                    );
                    self.mark(k, Flag::HitDrone, true.into());
                });
                if self.config.downwash {
                    self.wash(k, gap, &other, dice);
                }
            });
        });
        touches.get()
    }

    /// The wake of a drone that is at `gap` from this one.
    fn wash(&self, k: &K, gap: Point, other: &Notice, dice: Dice) {
        let (below, distance) = (gap.dot(other.up), gap.norm());
        k.when(below.gt(0.0) & below.lt(WAKE[0]) & gap.cross(other.up).norm().lt(WAKE[1]), || {
            let push = (distance.mul_add(-10.0, 7.0) * (6.0 / 17.0) + dice.between(2, [-0.1, 0.1])).max(0.0);
            let twist = ((distance - 1.0).square() * 0.3 + dice.between(3, [-0.01, 0.01])).max(0.0);
            let down = unit(Vec3::from_fn(|axis| dice.between(4 + axis, [-0.1, 0.1])) - other.up);
            self.push(
                k,
                down.mul_add(push * self.dt, k.get_vec3(self.drone.velocity)),
                unit(dice.normal(2)) * (twist * self.dt),
            );
        });
    }

    fn meet_pillars(&self, k: &K) {
        let (reach, was_touching) = (self.config.pillar_radius + self.radius, self.is(k, Flag::AtPillar));
        let outwards = [2.0 * reach, 0.0].map(|start| k.cell(start));
        self.each_pillar(k, k.get_vec3(self.drone.position), |[x, y]| {
            k.when(x.mul_add(x, y.square()).le(reach * reach), || {
                outwards[0].set(x);
                outwards[1].set(y);
            });
        });
        let outwards = Vec3::new(outwards[0].get(), outwards[1].get(), 0.0);
        let (touches, velocity) = (outwards.norm().lt(1.5 * reach), k.get_vec3(self.drone.velocity));
        self.mark(k, Flag::HitPillar, touches & !was_touching);
        self.mark(k, Flag::AtPillar, touches);
        k.when(touches & (!was_touching | velocity.dot(outwards).lt(0.0)), || {
            let dice = Dice(self.clock.stream(k).derive(self.clock.steps(k), purpose("swarm.pillar")));
            let spin = unit(dice.normal(0)) * (dice.between(1, [0.5 * PI, PI]) * (!was_touching).to_real());
            self.push(k, unit(outwards) * (velocity.norm() * dice.between(0, KEPT)), spin);
        });
    }

    /// The walls and the ceiling give back half the speed into them, and the floor none.
    fn meet_room(&self, k: &K) {
        let [length, width, height] = self.config.room;
        let bounds = [[-0.5 * length, 0.5 * length], [-0.5 * width, 0.5 * width], [0.0, height]];
        let (mut at_wall, mut on_floor) = (false.into(), false.into());
        for (axis, [low, high]) in bounds.into_iter().enumerate() {
            let (place, speed) = (k.get(self.drone.position, axis), k.get(self.drone.velocity, axis));
            let (under, over) = (place.lt(low + self.radius), place.gt(high - self.radius));
            let rebound = if axis == 2 { speed.max(0.0) } else { speed.max(-0.5 * speed) };
            k.set(
                self.drone.position,
                axis,
                under.select(low + self.radius, over.select(high - self.radius, place)),
            );
            k.set(
                self.drone.velocity,
                axis,
                under.select(rebound, over.select(speed.min(-0.5 * speed), speed)),
            );
            at_wall = over | at_wall;
            *(if axis == 2 { &mut on_floor } else { &mut at_wall }) |= under;
        }
        self.mark(k, Flag::HitWall, at_wall);
        self.mark(k, Flag::OnFloor, on_floor);
        let kept = on_floor.select((-FLOOR_DRAG * self.dt).exp(), 1.0);
        (0..2).for_each(|axis| k.set(self.drone.velocity, axis, k.get(self.drone.velocity, axis) * kept));
        k.set_vec3(self.drone.angular_velocity, k.get_vec3(self.drone.angular_velocity) * kept);
    }
}
