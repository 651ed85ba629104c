//! Tables of like solids, which each episode places anew.

mod config;
mod solid;

use std::f64::consts::TAU;

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Layout, Mask, Real, Reals, Stream, Trace, Vec3, purpose};
use rollcage_render::World;
use rollcage_sim::Clock;
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Vector;
use rollcage_sim::scene::scenery::Visual;

pub(crate) use self::config::ObstacleConfig;
use self::config::Shuttle;
use self::solid::Solid;
use super::{Point, add_frame, add_paint, facing, position_of, seen_along, spread, visual_named};
use crate::quantity::{Quantities, check_name};
use crate::{Quantity, Scope};

/// How many places are drawn for an obstacle before it is left out.
const TRIES: usize = 64;
/// The distance to an obstacle that is left out, in m.
const FAR: f64 = 1000.0;

/// One obstacle of one episode.
#[derive(Clone, Copy)]
struct Obstacle {
    present: Mask<Trace>,
    /// Its centre, halfway along its way.
    middle: Point,
    size: Point,
    /// Its own x axis, and the direction of its way.
    ahead: Point,
    way: Point,
    /// The share of a round trip that it has made at the start, and that it makes each second.
    phase: Real<Trace>,
    pace: Real<Trace>,
}

impl Obstacle {
    const ROWS: usize = 13;

    fn rows(&self) -> [Real<Trace>; Self::ROWS] {
        let Self { present, middle, size, ahead, way, phase, pace } = *self;
        [
            present.to_real(),
            middle.x,
            middle.y,
            middle.z,
            size.x,
            size.y,
            size.z,
            ahead.x,
            ahead.y,
            way.x,
            way.y,
            phase,
            pace,
        ]
    }

    fn of_rows(row: impl Fn(usize) -> Real<Trace>) -> Self {
        let [middle, size] = [1, 4].map(|first| Vec3::from_fn(|axis| row(first + axis)));
        let [ahead, way] = [7, 9].map(|first| Vec3::new(row(first), row(first + 1), 0.0));
        Self { present: row(0).gt(0.5), middle, size, ahead, way, phase: row(11), pace: row(12) }
    }
}

#[derive(Clone)]
pub(super) struct Obstacles {
    /// The key of their table.
    key: String,
    config: ObstacleConfig,
    field: Reals,
    clock: Clock,
    dt: f64,
}

impl Obstacles {
    pub(super) fn new(
        name: &str,
        config: &ObstacleConfig,
        clock: Clock,
        dt: f64,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        check_name("obstacles", name)?;
        let key = format!("obstacles.{name}");
        if name == "distance" {
            return Err(Invalid::new(&key, "the name `distance` has a meaning already"));
        }
        config.check().map_err(|fault| fault.within(&key))?;
        Ok(Self {
            field: state.reals(&key, config.count * Obstacle::ROWS),
            key,
            config: config.clone(),
            clock,
            dt,
        })
    }

    /// Draws each obstacle again until it leaves room around some points.
    pub(super) fn place(&self, k: &Context<Trace>, kept_clear: &[Point]) {
        let stream = self.clock.stream(k).derive(0, purpose(&self.key));
        k.repeat(self.config.count, |number| {
            k.repeat(TRIES, |attempt| {
                let mut obstacle = self.drawn(stream.derive(number, attempt));
                if let Some(clearance) = self.config.clearance {
                    kept_clear
                        .iter()
                        .for_each(|point| obstacle.present &= self.room(&obstacle, *point).ge(clearance));
                }
                for (row, value) in obstacle.rows().into_iter().enumerate() {
                    k.set(self.field, number * Obstacle::ROWS + row, value);
                }
                k.exit_when(obstacle.present);
            });
        });
    }

    fn drawn(&self, stream: Stream<Trace>) -> Obstacle {
        let (config, draw) = (&self.config, |number| stream.uniform(0, 0, number));
        let size = Vec3::from_fn(|axis| {
            let range = config.size_range.iter().flatten().nth(axis).copied().unwrap_or(0.0);
            spread(draw(axis), range) + config.size.get(axis).copied().unwrap_or(0.0)
        });
        let foot =
            Vec3::from_fn(|axis| spread(draw(3 + axis), config.position_range[axis]) + config.position[axis]);
        let [ahead, way] = [spread(draw(6), config.yaw_range), draw(7) * TAU]
            .map(|angle| Vec3::new(angle.cos(), angle.sin(), 0.0));
        let pace = config.shuttle.map_or(0.0.into(), |shuttle| {
            (spread(draw(8), shuttle.speed_range) + shuttle.speed) * (0.25 / shuttle.reach)
        });
        let middle = foot + Vec3::new(0.0, 0.0, config.shape.half_height(size));
        Obstacle { present: true.into(), middle, size, ahead, way, phase: draw(9), pace }
    }

    /// The distance from a point to all that the cylinder around an obstacle sweeps.
    fn room(&self, obstacle: &Obstacle, point: Point) -> Real<Trace> {
        let (shape, reach) = (self.config.shape, self.config.shuttle.map_or(0.0, |shuttle| shuttle.reach));
        let offset = point - obstacle.middle;
        let nearest = obstacle.way * offset.dot(obstacle.way).clamp(-reach, reach);
        let cylinder = Vec3::new(shape.girth(obstacle.size), shape.half_height(obstacle.size), 0.0);
        Solid::Cylinder.distance(cylinder, offset - nearest)
    }

    fn get(&self, k: &Context<Trace>, number: usize) -> Obstacle {
        Obstacle::of_rows(|row| k.get(self.field, number * Obstacle::ROWS + row))
    }

    /// The position and the velocity of an obstacle's centre.
    fn motion(&self, k: &Context<Trace>, obstacle: &Obstacle) -> [Point; 2] {
        let Some(Shuttle { reach, .. }) = self.config.shuttle else {
            return [obstacle.middle, Vec3::zero()];
        };
        let trips = (self.clock.steps(k).to_real() * self.dt).mul_add(obstacle.pace, obstacle.phase);
        let from_turn = trips - trips.floor() - 0.5;
        let speed = obstacle.pace * from_turn.lt(0.0).select(-4.0 * reach, 4.0 * reach);
        [
            obstacle.way.mul_add(from_turn.abs().mul_add(4.0 * reach, -reach), obstacle.middle),
            obstacle.way * speed,
        ]
    }

    /// From a point to the nearest surface. It is negative inside an obstacle.
    fn distance(&self, k: &Context<Trace>, point: Point) -> Real<Trace> {
        let least = k.cell(FAR);
        k.repeat(self.config.count, |number| {
            let obstacle = Obstacle::of_rows(|row| k.get(self.field, number * Obstacle::ROWS + row));
            let offset = point - self.motion(k, &obstacle)[0];
            let local = if self.config.yaw_range > 0.0 { seen_along(obstacle.ahead, offset) } else { offset };
            least.set(
                least
                    .get()
                    .min(obstacle.present.select(self.config.shape.distance(obstacle.size, local), FAR)),
            );
        });
        least.get()
    }

    pub(super) fn draw(&self, scenery: &mut Scenery) {
        let ObstacleConfig { shape, count, size, position: [x, y, z], color, .. } = &self.config;
        let (material, height) = (add_paint(scenery, *color), size[size.len() - 1]);
        let size = Vector::from_fn(|axis, _| size.get(axis).copied().unwrap_or(0.0));
        for number in 0..*count {
            let frame = add_frame(scenery, [*x, *y, z + height]);
            scenery.visuals.push(Visual::new(
                &format!("{}/{number}", self.key),
                frame,
                shape.figure(),
                size,
                material,
            ));
        }
    }

    pub(super) fn pose(&self, k: &Context<Trace>, scenery: &Scenery, world: &mut World) {
        let first = visual_named(scenery, &format!("{}/0", self.key));
        for number in 0..self.config.count {
            let (obstacle, look) = (self.get(k, number), &mut world.visuals[first + number]);
            look.shown &= obstacle.present;
            look.size = obstacle.size;
            let frame = &mut world.frames[scenery.visuals[first + number].frame];
            frame.position = self.motion(k, &obstacle)[0];
            if self.config.yaw_range > 0.0 {
                frame.rotation = facing(obstacle.ahead);
            }
        }
    }
}

type Of = fn(&Obstacles, &Context<Trace>, &Obstacle) -> Vec<Real<Trace>>;

/// What can be asked of each obstacle: a quantity's name, meaning, unit and frame, and its values.
#[rustfmt::skip]
const OF_EACH: [(&str, &str, &str, Option<&str>, Of); 5] = [
    ("position", "Each one's centre.", "m", Some("world"), |all, k, one| all.motion(k, one)[0].to_array().into()),
    ("velocity", "Each one's velocity.", "m/s", Some("world"), |all, k, one| all.motion(k, one)[1].to_array().into()),
    ("size", "Each one's sizes.", "m", None, |all, _, one| one.size.to_array()[..all.config.size.len()].into()),
    ("yaw", "Each one's heading.", "rad", None, |_, _, one| vec![one.ahead.y.atan2(one.ahead.x)]),
    ("present", "1 for each, or 0 if it found no room.", "1", None, |_, _, one| vec![one.present.to_real()]),
];

pub(super) fn add_quantities(tables: &[Obstacles], quantities: &mut Quantities) {
    let nearest = |tables: Vec<Obstacles>| {
        let meaning = "From `base.position` to the nearest surface; negative inside.";
        let distance = move |scope: &Scope<'_>| {
            let each = tables.iter().map(|table| table.distance(scope.context(), position_of(scope, "base")));
            each.reduce(Real::min).into_iter().collect()
        };
        Quantity::in_scope(meaning, "m", distance).privileged()
    };
    if !tables.is_empty() {
        quantities.insert("obstacles.distance".to_owned(), nearest(tables.to_vec()));
    }
    for table in tables {
        quantities.insert(format!("{}.distance", table.key), nearest(vec![table.clone()]));
        for (name, meaning, unit, frame, of) in OF_EACH {
            let all = table.clone();
            let quantity = Quantity::new(meaning, unit, move |k| {
                (0..all.config.count).flat_map(|number| of(&all, k, &all.get(k, number))).collect()
            });
            quantities.insert(format!("{}.{name}", table.key), Quantity { frame, ..quantity.privileged() });
        }
    }
}
