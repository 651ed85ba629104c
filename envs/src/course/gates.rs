//! Upright rectangular gates, to be passed in order.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Int, Layout, Mask, Real, Reals, Trace, Vec3, purpose};
use rollcage_render::{Frame, World};
use rollcage_sim::Clock;
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Pose;
use rollcage_sim::scene::scenery::{Figure, Visual};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Point, add_frame, add_paint, check_color, check_spread, facing, position_of, seen_along, spread,
    visual_named,
};
use crate::quantity::{Quantities, read_rows};
use crate::{Quantity, Scope, Value};

const MOST: usize = 32;

/// Each gate is placed from the one before it, and the first from the robot's start and heading. A `_range` is
/// the half-width of a uniform draw, which each gate has for itself.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GatesConfig {
    /// How many there are, from 1 to 32.
    count: usize,
    /// The width and the height of the opening, in m.
    opening: [f64; 2],
    /// The width of the frame around the opening, in m.
    border: f64,
    /// The frame's size along the way through, in m.
    thickness: f64,
    /// The robot hits a frame when `base.position` comes this near to it along each of the gate's axes, in m.
    robot_radius: f64,
    /// How far a gate is ahead of the one before, in m.
    distance: f64,
    /// The spread of those distances, in m.
    #[serde(default)]
    distance_range: f64,
    /// The spread of its offsets to the side of the one before, in m.
    #[serde(default)]
    sideways_range: f64,
    /// The height of the middle of its opening in the world, in m.
    height: f64,
    /// The spread of those heights, in m.
    #[serde(default)]
    height_range: f64,
    /// The spread of its turns from the heading of the one before, in rad.
    #[serde(default)]
    yaw_range: f64,
    /// Red, green and blue in sRGB, from 0 to 1.
    #[serde(default = "orange")]
    color: [f64; 3],
}

fn orange() -> [f64; 3] {
    [0.95, 0.45, 0.1]
}

impl GatesConfig {
    fn check(&self) -> Result<(), Invalid> {
        Bound::Between(1.0, MOST as f64).check("count", self.count as f64)?;
        Bound::Positive.check_all("opening", &self.opening)?;
        [
            ("border", Bound::Positive, self.border),
            ("thickness", Bound::Positive, self.thickness),
            ("robot_radius", Bound::NonNegative, self.robot_radius),
            ("distance", Bound::Positive, self.distance),
            ("sideways_range", Bound::NonNegative, self.sideways_range),
            ("height", Bound::Any, self.height),
            ("height_range", Bound::NonNegative, self.height_range),
        ]
        .into_iter()
        .try_for_each(|(key, bound, value)| bound.check(key, value))?;
        check_spread("distance_range", self.distance_range, self.distance)?;
        Bound::Between(0.0, 1.57).check("yaw_range", self.yaw_range).map_err(Invalid::in_radians)?;
        check_color(&self.color)?;
        if self.opening.iter().any(|side| *side <= 2.0 * self.robot_radius) {
            return Err(Invalid::new("opening", "is too small for a robot of this `robot_radius` to pass"));
        }
        let (sine, cosine) = self.yaw_range.sin_cos();
        let room = (self.distance - self.distance_range) * cosine - self.sideways_range * sine;
        if room <= 0.5 * self.thickness + self.robot_radius {
            return Err(Invalid::new(
                "distance",
                "is so short that the robot can be in or past a gate when its turn comes",
            )
            .help("raise it, or lower `distance_range`, `sideways_range` or `yaw_range`"));
        }
        Ok(())
    }
}

/// What has come of the last step, which is taken to be a straight line.
struct Outcome {
    /// The gates that have been passed in the episode.
    passed: Real<Trace>,
    hit: Mask<Trace>,
    missed: Mask<Trace>,
}

#[derive(Clone)]
pub(super) struct Gates {
    config: GatesConfig,
    /// The middle of each opening, and the level unit vector that leads through it.
    positions: Reals,
    directions: Reals,
    /// Where the robot was before the last step, and how many gates it had passed.
    origin: Reals,
    earlier: Reals,
    clock: Clock,
}

impl Gates {
    pub(super) fn new(config: &GatesConfig, clock: Clock, state: &mut Layout) -> Result<Self, Invalid> {
        config.check()?;
        Ok(Self {
            config: config.clone(),
            positions: state.reals("gates.position", 3 * config.count),
            directions: state.reals("gates.direction", 3 * config.count),
            origin: state.reals("gates.origin", 3),
            earlier: state.reals("gates.earlier", 1),
            clock,
        })
    }

    pub(super) fn place(&self, scope: &Scope<'_>) {
        let (k, config, mut position) = (scope.context(), &self.config, position_of(scope, "base"));
        k.set_vec3(self.origin, position);
        k.set(self.earlier, 0, 0.0);
        let rotation = scope.get("base.rotation").expect("every robot has a base").numbers();
        let (mut yaw, stream) = (rotation[3].atan2(rotation[0]), self.clock.stream(k));
        for gate in 0..config.count {
            let draw = |number, range| spread(stream.uniform(gate as i32, purpose("gates"), number), range);
            let (ahead, aside) =
                (draw(0, config.distance_range) + config.distance, draw(1, config.sideways_range));
            let (sine, cosine) = yaw.sin_cos();
            position = Vec3::new(
                position.x + ahead * cosine - aside * sine,
                position.y + ahead * sine + aside * cosine,
                draw(2, config.height_range) + config.height,
            );
            yaw += draw(3, config.yaw_range);
            k.set_vec3(self.positions.slice(3 * gate, 3), position);
            k.set_vec3(self.directions.slice(3 * gate, 3), Vec3::new(yaw.cos(), yaw.sin(), 0.0));
        }
    }

    pub(super) fn before_step(&self, scope: &Scope<'_>) {
        scope.context().set(self.earlier, 0, self.outcome(scope).passed);
        scope.context().set_vec3(self.origin, position_of(scope, "base"));
    }

    /// A gate's position and direction.
    fn gate(&self, k: &Context<Trace>, number: usize) -> [Point; 2] {
        [self.positions, self.directions].map(|field| k.get_vec3(field.slice(3 * number, 3)))
    }

    /// The same for a number that differs between worlds. The last gate stands for those beyond it.
    fn numbered(&self, k: &Context<Trace>, number: Real<Trace>) -> [Point; 2] {
        let first: Int<Trace> = number.to_int().min(self.config.count as i32 - 1) * 3;
        [self.positions, self.directions].map(|field| Vec3::from_fn(|axis| k.get(field, first + axis as i32)))
    }

    fn outcome(&self, scope: &Scope<'_>) -> Outcome {
        let k = scope.context();
        let line = [k.get_vec3(self.origin), position_of(scope, "base")];
        let mut outcome = Outcome { passed: k.get(self.earlier, 0), hit: false.into(), missed: false.into() };
        for number in 0..self.config.count {
            let [position, direction] = self.gate(k, number);
            let [from, to] = line.map(|end| seen_along(direction, end - position));
            let hit = self.hits(from, to);
            let crossed = outcome.passed.eq(number as f64) & from.x.lt(0.0) & to.x.ge(0.0) & !hit;
            let through = self.is_open((to - from).mul_add(from.x / (from.x - to.x).min(-1e-20), from));
            outcome.passed += (crossed & through).to_real();
            outcome.missed |= crossed & !through;
            outcome.hit |= hit;
        }
        outcome
    }

    /// Whether the robot fits through at a point of a gate's frame of reference.
    fn is_open(&self, point: Point) -> Mask<Trace> {
        let [width, height] = self.config.opening.map(|side| 0.5 * side - self.config.robot_radius);
        point.y.abs().lt(width) & point.z.abs().lt(height)
    }

    /// Whether a line touches the frame, grown by the robot's radius. The opening is convex, so the part of
    /// the line that is within the frame's outline stays in the opening if both of its ends do.
    fn hits(&self, from: Point, to: Point) -> Mask<Trace> {
        let GatesConfig { opening: [width, height], border, thickness, robot_radius, .. } = self.config;
        let outline = [0.5 * thickness, 0.5 * width + border, 0.5 * height + border];
        let (mut enters, mut leaves) = (Real::from(0.0), Real::from(1.0));
        for ((start, change), half) in from.to_array().into_iter().zip((to - from).to_array()).zip(outline) {
            let inverse = 1.0 / change.abs().lt(1e-20).select(1e-20, change);
            let [one, other] = [-1.0, 1.0].map(|side| (side * (half + robot_radius) - start) * inverse);
            (enters, leaves) = (enters.max(one.min(other)), leaves.min(one.max(other)));
        }
        let [first, last] = [enters, leaves].map(|share| self.is_open((to - from).mul_add(share, from)));
        enters.le(leaves) & !(first & last)
    }

    /// How much nearer the last step has brought the robot to the gate that was next before it.
    fn progress(&self, scope: &Scope<'_>) -> Real<Trace> {
        let k = scope.context();
        let [gate, _] = self.numbered(k, k.get(self.earlier, 0));
        (gate - k.get_vec3(self.origin)).norm() - (gate - position_of(scope, "base")).norm()
    }

    /// The position and direction of the next gate, or of one that is some `further`.
    fn coming(&self, scope: &Scope<'_>, further: f64) -> [Point; 2] {
        self.numbered(scope.context(), self.outcome(scope).passed + further)
    }

    pub(super) fn add_quantities(&self, quantities: &mut Quantities) {
        for (name, meaning, unit, frame, of) in QUANTITIES {
            let gates = self.clone();
            let quantity = Quantity::in_scope(meaning, unit, move |scope| of(&gates, scope));
            quantities.insert(format!("gates.{name}"), Quantity { frame, ..quantity.privileged() });
        }
    }

    pub(super) fn draw(&self, scenery: &mut Scenery) {
        let GatesConfig { count, opening, border, thickness, distance, height, color, .. } = self.config;
        let ([side, top], half, material) =
            (opening.map(|side| 0.5 * side), 0.5 * border, add_paint(scenery, color));
        let (post, beam) = ([0.5 * thickness, half, top], [0.5 * thickness, side + border, half]);
        let bars = [
            ("left", post, side + half, 0.0),
            ("right", post, -side - half, 0.0),
            ("top", beam, 0.0, top + half),
            ("bottom", beam, 0.0, -top - half),
        ];
        for number in 0..count {
            let frame = add_frame(scenery, [distance * (number + 1) as f64, 0.0, height]);
            for (name, size, y, z) in bars {
                let bar =
                    Visual::new(&format!("gates/{number}/{name}"), frame, Figure::Box, size.into(), material);
                scenery.visuals.push(Visual { pose: Pose::translation(0.0, y, z), ..bar });
            }
        }
    }

    pub(super) fn pose(&self, k: &Context<Trace>, scenery: &Scenery, world: &mut World) {
        let first = scenery.visuals[visual_named(scenery, "gates/0/left")].frame;
        for number in 0..self.config.count {
            let [position, direction] = self.gate(k, number);
            world.frames[first + number] = Frame { position, rotation: facing(direction) };
        }
    }
}

type Of = fn(&Gates, &Scope<'_>) -> Value;

fn all_of(scope: &Scope<'_>, field: Reals) -> Value {
    read_rows(scope.context(), field).collect()
}

/// Each quantity's name, meaning, unit and frame, and its value.
#[rustfmt::skip]
const QUANTITIES: [(&str, &str, &str, Option<&str>, Of); 13] = [
    ("count", "How many gates there are.", "1", None, |gates, _| (gates.config.count as f64).into()),
    ("passed", "How many have been passed, in order.", "1", None, |gates, scope| gates.outcome(scope).passed.into()),
    ("just_passed", "How many the last step passed.", "1", None,
        |gates, scope| (gates.outcome(scope).passed - scope.context().get(gates.earlier, 0)).into()),
    ("finished", "Whether all have been passed.", "1", None,
        |gates, scope| gates.outcome(scope).passed.ge(gates.config.count as f64).into()),
    ("hit", "Whether the last step touched any gate's frame.", "1", None, |gates, scope| gates.outcome(scope).hit.into()),
    ("missed", "Whether the last step went by the next gate, outside its frame.", "1", None,
        |gates, scope| gates.outcome(scope).missed.into()),
    ("progress", "How much nearer the last step came to the gate that was next.", "m", None,
        |gates, scope| gates.progress(scope).into()),
    ("next.position", "The middle of the next opening.", "m", Some("world"), |gates, scope| gates.coming(scope, 0.0)[0].into()),
    ("next.direction", "The way through it.", "1", Some("world"), |gates, scope| gates.coming(scope, 0.0)[1].into()),
    ("after.position", "The middle of the opening after that.", "m", Some("world"), |gates, scope| gates.coming(scope, 1.0)[0].into()),
    ("after.direction", "The way through it.", "1", Some("world"), |gates, scope| gates.coming(scope, 1.0)[1].into()),
    ("position", "The middle of each opening.", "m", Some("world"), |gates, scope| all_of(scope, gates.positions)),
    ("direction", "The way through each.", "1", Some("world"), |gates, scope| all_of(scope, gates.directions)),
];
