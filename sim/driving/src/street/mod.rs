//! All who share the roads of one world. A street has a buffer of its own, with a column for each world.

mod follow;
mod gate;
mod near;
mod overtake;
pub(crate) mod place;
pub(crate) mod records;
mod walk;
mod witness;

use std::ops::Range;
use std::sync::Arc;

use rollcage_kernels::{Index, Ints, Layout, Reals, Stage, Stream, Trace};

use self::near::Buckets;
pub(crate) use self::place::Entrants;
use self::records::{Records, Who};
use crate::chart::{Chart, Way};
use crate::config::TrafficConfig;
use crate::plane::{Body, Recorder, Truth, Whole};

/// Where a street's buffer is bound.
const STREET_SLOT: usize = 4;
/// How often each driver thinks of changing lanes, and each absent actor tries to come back, in Hz.
const TURNS: f64 = 2.0;
/// A car that is slower than this stands still, in m/s.
pub(crate) const STANDING: f64 = 0.1;

pub(crate) struct Street {
    pub(crate) chart: Arc<Chart>,
    config: TrafficConfig,
    /// The policy's cars. Without any, traffic is spread over the maps, and its own collisions are counted.
    entrants: Option<Entrants>,
    dt: f64,
    pub(crate) layout: Layout,
    pub(crate) of: Records,
    buckets: Option<Buckets>,
    /// For each of the policy's cars, the actors that are nearest to it, and −1 after the last.
    pub(crate) nearest: Ints,
    key: Ints,
    steps: Ints,
    /// What the lights go by, in s.
    pub(crate) time: Reals,
    /// Whether the last program has moved the street on or begun it anew, and whether it was the latter.
    pub(crate) has_changed: Reals,
    pub(crate) is_fresh: Reals,
}

impl Street {
    pub(crate) fn new(
        chart: Arc<Chart>,
        config: &TrafficConfig,
        entrants: Option<Entrants>,
        dt: f64,
    ) -> Self {
        let (learners, nearest) =
            entrants.as_ref().map_or((0, 0), |entrants| (entrants.count, entrants.nearest));
        let (actors, mut layout) = (learners + config.cars + config.pedestrians, Layout::new(STREET_SLOT));
        Self {
            of: Records::new(actors, &mut layout),
            buckets: Buckets::new(actors, &mut layout),
            nearest: layout.ints("nearest", learners * nearest),
            key: layout.ints("key", 2),
            steps: layout.ints("steps", 1),
            time: layout.reals("time", 1),
            has_changed: layout.reals("has_changed", 1),
            is_fresh: layout.reals("is_fresh", 1),
            config: config.clone(),
            chart,
            entrants,
            dt,
            layout,
        }
    }

    pub(crate) fn learners(&self) -> usize {
        self.entrants.as_ref().map_or(0, |entrants| entrants.count)
    }

    /// The numbers of the other cars.
    pub(crate) fn traffic(&self) -> Range<usize> {
        self.learners()..self.learners() + self.config.cars
    }

    pub(crate) fn pedestrians(&self) -> Range<usize> {
        self.traffic().end..self.of.x.len()
    }

    fn stream(&self, k: &Recorder) -> Stream<Trace> {
        Stream { key: [k.get(self.key, 0), k.get(self.key, 1)] }
    }

    /// Calls `body` for an actor, if it is present.
    fn visit(&self, k: &Recorder, number: Index<Trace>, body: impl Fn(Who)) {
        let who = Who::Same(number);
        k.when(who.is(k, self.of.present), || body(who));
    }

    /// Does so for each of a range, one after another.
    fn each(&self, k: &Recorder, actors: Range<usize>, body: impl Fn(Who)) {
        k.repeat(actors.len(), |number| self.visit(k, number + actors.start, &body));
    }

    /// Calls `body` for the few of a range whose turn it is, with the count of the turns that each has had.
    fn in_turn(&self, k: &Recorder, actors: Range<usize>, body: impl Fn(Who, Whole)) {
        if !actors.is_empty() {
            let (count, each_step) =
                (actors.len() as i32, (actors.len() as f64 * self.dt * TURNS).ceil() as usize);
            k.repeat(each_step, |number| {
                let turn = (k.get(self.steps, 0) * each_step as i32 + number) & i32::MAX;
                body(Who::Each(turn % count + actors.start as i32), turn / count);
            });
        }
    }

    /// The stages of a control step. `import` brings in the policy's cars, and says whether the street goes on.
    pub(crate) fn step(&self, import: impl FnOnce(&Recorder) -> Truth) -> Vec<Stage> {
        let moving = Stage::recorded("street: move", |k| {
            let goes_on = import(k);
            k.set(self.has_changed, 0, goes_on.to_real());
            k.set(self.is_fresh, 0, 0.0);
            k.when(goes_on, || {
                k.set(self.steps, 0, k.get(self.steps, 0) + 1);
                k.add(self.time, 0, self.dt);
                self.each(k, self.traffic(), |who| self.drive_on(k, who));
                self.each(k, self.pedestrians(), |who| self.walk(k, who));
                self.in_turn(k, self.traffic(), |who, turn| self.overtake(k, who, turn));
                self.come_and_go(k);
            });
        });
        vec![moving.heavy(), self.give_way(), self.look()]
    }

    /// The stages that begin a street anew. `choose` says where, and gives the episode's stream.
    pub(crate) fn renewal(&self, choose: impl FnOnce(&Recorder) -> (Truth, Stream<Trace>)) -> Vec<Stage> {
        let placing = Stage::recorded("street: place", |k| {
            let (wanted, stream) = choose(k);
            [self.has_changed, self.is_fresh].into_iter().for_each(|flag| k.set(flag, 0, wanted.to_real()));
            k.when(wanted, || {
                (0..2).for_each(|word| k.set(self.key, word, stream.key[word]));
                k.set(self.steps, 0, 0);
                self.populate(k);
            });
        });
        vec![placing, self.give_way(), self.look()]
    }

    /// The drivers settle their right of way one after another, so that each knows of the permits before its own.
    fn give_way(&self) -> Stage {
        Stage::recorded("street: give way", |k| {
            k.when(k.get(self.has_changed, 0).gt(0.0), || {
                self.sort_into_buckets(k);
                self.each(k, 0..self.traffic().end, |who| {
                    let (body, way) = (self.of.body(k, who), self.of.way(k, who));
                    let stands = body.speed.lt(STANDING) & k.get(self.steps, 0).gt(0);
                    who.set(k, self.of.standing, stands.select(who.get(k, self.of.standing) + self.dt, 0.0));
                    self.negotiate(k, who, &body, way);
                });
            });
        })
    }

    /// Each driver takes in where the others now are. None reads what another notes.
    fn look(&self) -> Stage {
        Stage::recorded("street: look", |k| {
            k.when(k.get(self.has_changed, 0).gt(0.0), || {
                k.repeat_parallel(self.traffic().end, |number| {
                    self.visit(k, number, |who| {
                        let (body, way) = (self.of.body(k, who), self.of.way(k, who));
                        self.find_leader(k, who, &body, way);
                        self.decide(k, who, &body, way);
                    });
                });
                let witnesses = if self.entrants.is_some() { 0..self.learners() } else { self.traffic() };
                k.repeat_parallel(witnesses.len(), |number| {
                    self.visit(k, number + witnesses.start, |who| self.witness(k, who))
                });
            });
        })
    }

    /// Notes where a policy's car now is, or that it is done: then it `stays` where it was, or leaves.
    pub(crate) fn import(&self, k: &Recorder, who: Who, car: (&Body, Way), [is_done, stays]: [Truth; 2]) {
        k.when(!is_done, || {
            self.of.set_body(k, who, car.0);
            self.of.set_way(k, who, car.1);
        });
        k.when(is_done & who.is(k, self.of.present), || {
            who.set(k, self.of.speed, 0.0);
            who.set(k, self.of.parked, 1.0);
            k.when(!stays, || self.of.clear(k, who));
        });
    }
}
