//! Putting actors on the road, clear of one another, and keeping the others around the policy's cars.

use std::f64::consts::TAU;
use std::ops::Range;

use rollcage_kernels::{Stream, Trace, purpose};

use super::Street;
use super::records::Who;
use super::walk::PAUSE;
use crate::chart::{OfLane, OfNode};
use crate::config::{RouteConfig, StartConfig};
use crate::plane::{Body, Flat, Number, Recorder, Truth, Whole};

/// The places that are drawn for a policy's car, and for another actor, before it is left out.
const TRIES: [usize; 2] = [200, 16];
/// As shares of `traffic.radius`: how near an actor may appear during an episode, and how far off it is gone.
const OUT_OF_SIGHT: f64 = 0.6;
const LEFT_BEHIND: f64 = 1.1;
/// Nobody crosses a road with a higher limit, in m/s at full size.
const FAST_ROAD: f64 = 17.0;
/// Half a pedestrian's width, and how far beyond the road's edge it waits, in units.
pub(crate) const HALF_PERSON: f64 = 0.25;
const KERB: f64 = 1.0;
/// The lights start at a time up to this, in s.
const LATEST: f64 = 600.0;

/// The policy's cars, as the street needs to know them.
pub(crate) struct Entrants {
    pub(crate) count: usize,
    /// Half the length and the width of one, in m.
    pub(crate) half: [f64; 2],
    pub(crate) start: StartConfig,
    pub(crate) route: RouteConfig,
    /// How many others each one notices, and within what distance.
    pub(crate) nearest: usize,
    pub(crate) range: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Learner,
    Traffic,
    Pedestrian,
}

/// Where around the policy's cars a place is drawn: no nearer than `least`, and within `stretch` times the usual radius.
#[derive(Clone, Copy)]
struct Ring {
    least: f64,
    stretch: Number,
}

impl Street {
    fn others(&self) -> [(Range<usize>, Role); 2] {
        [(self.traffic(), Role::Traffic), (self.pedestrians(), Role::Pedestrian)]
    }

    /// Empties the street and fills it anew.
    pub(super) fn populate(&self, k: &Recorder) {
        let stream = self.stream(k).derive(0, purpose("start"));
        k.set(self.time, 0, self.stream(k).uniform(0, purpose("lights"), 0) * LATEST);
        k.repeat(self.of.x.len(), |number| self.of.clear(k, Who::Same(number)));
        let all = [(0..self.learners(), Role::Learner)].into_iter().chain(self.others());
        for (actors, role) in all.filter(|(actors, _)| !actors.is_empty()) {
            k.repeat(actors.len(), |number| {
                let who = Who::Same(number + actors.start);
                k.repeat(TRIES[usize::from(role != Role::Learner)], |attempt| {
                    let ring = Ring { least: 0.0, stretch: attempt.lt(TRIES[0] / 2).select(1.0, 2.0) };
                    k.exit_when(self.try_place(k, (who, role), stream.derive(who.number(), attempt), ring));
                });
            });
        }
    }

    /// Takes away some of those that the policy's cars have left behind, and brings some absent ones back.
    pub(super) fn come_and_go(&self, k: &Recorder) {
        let radius = self.config.radius;
        for (actors, role) in self.others() {
            self.in_turn(k, actors, |who, _| {
                if self.entrants.is_some() {
                    let is_far = self.nearest_learner(k, self.of.center(k, who)).gt(LEFT_BEHIND * radius);
                    k.when(who.is(k, self.of.present) & is_far, || self.of.clear(k, who));
                }
                k.when(!who.is(k, self.of.present), || {
                    let stream = self.stream(k).derive(k.get(self.steps, 0), who.number());
                    self.try_place(
                        k,
                        (who, role),
                        stream,
                        Ring { least: OUT_OF_SIGHT * radius, stretch: 1.0.into() },
                    );
                });
            });
        }
    }

    fn nearest_learner(&self, k: &Recorder, point: Flat) -> Number {
        let least = k.cell(1e18);
        k.repeat(self.learners(), |number| {
            let offset = self.of.center(k, Who::Same(number)) - point;
            least.set(least.get().min(offset.dot(offset)));
        });
        least.get().sqrt()
    }

    /// Draws a node for an actor, and says whether that has found one.
    fn draw_node(
        &self,
        k: &Recorder,
        (who, role): (Who, Role),
        draws: [Number; 3],
        Ring { least, stretch }: Ring,
    ) -> (Whole, Truth) {
        let Some(entrants) = &self.entrants else {
            return (self.chart.any_start(k, false, draws[0]), true.into());
        };
        let (anchor, radius) = match role {
            Role::Learner => (Who::Same(0.into()), entrants.start.radius),
            _ => (Who::Each(who.number() % entrants.count as i32), self.config.radius),
        };
        let radius = stretch * radius;
        let (center, distance) =
            (self.of.center(k, anchor), draws[1].mul_add(radius * radius - least * least, least * least));
        let (node, exists) =
            self.chart.start_near(k, center + Flat::heading(draws[2] * TAU) * distance.sqrt(), draws[0]);
        let place = Flat::new(self.chart.node(k, node, OfNode::X), self.chart.node(k, node, OfNode::Y));
        let mut fits = exists & (place - center).length().le(radius);
        if least > 0.0 {
            fits &= self.nearest_learner(k, place).ge(least);
        }
        let is_first = who.number().eq(0);
        (is_first.select_int(self.chart.any_start(k, true, draws[0]), node), is_first | fits)
    }

    /// Draws a place for an absent actor, and puts it there if there is room.
    fn try_place(&self, k: &Recorder, (who, role): (Who, Role), stream: Stream<Trace>, ring: Ring) -> Truth {
        let (of, chart, config, unit) = (&self.of, &self.chart, &self.config, self.chart.unit());
        let draw = |number: usize| stream.uniform(0, 0, number);
        let between = |number: usize, [low, high]: [f64; 2]| draw(number).mul_add(high - low, low);
        let (node, mut fits) = self.draw_node(k, (who, role), [0, 1, 2].map(draw), ring);
        let way = chart.way_from(k, node, (stream.bits(1, 0)[0] << 1) | i32::from(role == Role::Learner));
        let (spot, at) = (chart.spot(k, way), |which| chart.node(k, node, which));

        // It can stop before its lane's end, whatever waits there.
        let half = Flat::new(between(3, [0.45, 0.55]) * config.size[0], 0.5 * config.size[1]);
        let safe = ((at(OfNode::After) - 2.0 * config.size[0]).max(0.0) * config.deceleration)
            .sqrt()
            .min(at(OfNode::Pace));
        let mut body =
            Body { center: spot.place, height: spot.height, ahead: spot.ahead, speed: 0.0.into(), half };
        let mut fields = Vec::new();
        match (role, &self.entrants) {
            (Role::Learner, Some(Entrants { half, start, route, .. })) => {
                (body.half, body.speed) = (Flat::new(half[0], half[1]), draw(4) * start.speed * safe);
                let reach = at(OfNode::After) + chart.lane(k, way.lane, OfLane::Reach);
                let laps = chart.lane(k, way.lane, OfLane::Length) * route.laps.unwrap_or(0.0);
                let wanted = route.length.map_or(laps, |length| between(5, length));
                fits &= who.number().eq(0) | reach.ge(chart.lane(k, way.lane, OfLane::LeastReach));
                fields.push((of.route_length, wanted.min(reach - 2.0 * half[0])));
            }
            (Role::Pedestrian, _) => {
                let [left, right] = [OfNode::LeftEdge, OfNode::RightEdge].map(|edge| at(edge) + KERB * unit);
                let from_left = draw(4).lt(0.5);
                body.center = spot.place + spot.ahead.left() * from_left.select(left, -right);
                body.ahead = spot.ahead.left() * from_left.select(-1.0, 1.0);
                body.half = Flat::new(HALF_PERSON * unit, HALF_PERSON * unit);
                fits &= at(OfNode::SpeedLimit).lt(FAST_ROAD * unit.sqrt()) & (left + right).lt(24.0 * unit);
                fields.extend([
                    (of.span, left + right),
                    (of.along, left + right),
                    (of.waited, draw(3) * (-0.5 * PAUSE)),
                ]);
                fields.push((of.eagerness, between(5, [1.0, 1.6]) * unit.sqrt()));
            }
            _ => {
                let eagerness = between(4, config.speed);
                body.speed = safe.min(at(OfNode::SpeedLimit) * eagerness);
                fields.push((of.eagerness, eagerness));
            }
        }

        let crowded = k.cell(0.0);
        k.when(fits, || {
            k.repeat(of.x.len(), |number| {
                let is_near = self.crowds(&body, &of.body(k, Who::Same(number)));
                crowded.set(is_near.select(1.0, crowded.get()));
            });
        });
        fits &= crowded.get().eq(0.0);
        k.when(fits, || {
            who.set(k, of.present, 1.0);
            of.set_body(k, who, &body);
            if role != Role::Pedestrian {
                of.set_way(k, who, way);
            }
            fields.iter().for_each(|(field, value)| who.set(k, *field, *value));
        });
        fits
    }

    /// Whether a new body would be too near another, or one of the two would have to brake hard for the other.
    fn crowds(&self, new: &Body, other: &Body) -> Truth {
        let (local, facing) = ((other.center - new.center).seen_along(new.ahead), other.ahead.dot(new.ahead));
        let (is_behind, distance) = (local.x.lt(0.0), local.length());
        let [back, front] = [is_behind, !is_behind].map(|is_other| is_other.select(other.speed, new.speed));
        let stopping =
            (back.square() - (front * facing.max(0.0)).square()).max(0.0) * (0.5 / self.config.deceleration);
        let touching = (new.half.x + other.half.x) * 1.4;
        // The lane may bend, so it is taken to widen with distance.
        let is_in_line = local.y.abs().lt(local.x.abs().mul_add(0.35, 1.5 * (new.half.y + other.half.y)));
        let could_meet = facing.gt(-0.7) & (is_in_line | facing.lt(0.9));
        distance.lt(touching + could_meet.select(back.mul_add(self.config.headway, stopping), 0.0))
    }
}
