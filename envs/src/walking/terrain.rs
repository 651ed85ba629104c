//! A robot on generated terrain: which tile it starts on, and the ground beneath it.

use std::sync::Arc;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{
    Context, Int, Ints, Layout, Mask, Real, Reals, Shared, Stream, Table, TableLayout, Trace, Vec3, purpose,
};
use rollcage_sim::articulated::{Articulated, body_poses};
use rollcage_sim::scene::model::{Frame, JointKind, Shape, Vector};

use super::tiles::{NAME, Scan, TerrainConfig};
use crate::quantity::Quantities;
use crate::term::Formula;
use crate::{Quantity, Scope, Value};

const MOST_SCANNED: f64 = 1024.0;

pub(crate) struct Terrain {
    pub(crate) scan: Option<[usize; 2]>,
    config: TerrainConfig,
    /// In m, row by row from the least y, with the points in a row and the rows.
    heights: Vec<f64>,
    table: Shared<f64>,
    points: [usize; 2],
    /// Where the field's middle is, and the height of the flat ground, in the world.
    middle: Vector,
    /// The base, and the position of its free joint.
    base: (usize, Reals),
    /// The level and the column of the episode's tile, and by how much the next level will differ.
    tile: Ints,
    /// The middle of that tile.
    origin: Reals,
    crossed: Reals,
    moves: [Formula; 2],
}

impl Terrain {
    pub(super) fn new(
        config: &TerrainConfig,
        robot: &Articulated,
        (state, settings): (&mut Layout, &mut TableLayout),
    ) -> Result<Self, Invalid> {
        let (model, base) = (&robot.scene.model, robot.scene.base);
        let grounds = model.geoms.iter().filter_map(|geom| match geom.shape {
            Shape::HeightField(field) => Some((geom, &model.height_fields[field])),
            _ => None,
        });
        let (geom, field) =
            grounds.rev().find(|(_, field)| field.name == NAME).expect("the scene was furnished");
        let pose = body_poses(model, &model.drawn.qpos, &model.drawn.mocap)[geom.body] * geom.pose;
        if pose.rotation.angle() > 1e-9 {
            return Err(Invalid::new(
                "terrain",
                "takes the place of the scene's floor, which must not be turned",
            ));
        }
        let joints = model.lineage(base).flat_map(|body| &model.joints[model.bodies[body].joints.clone()]);
        let Some(free) = joints.into_iter().find(|joint| joint.kind == JointKind::Free) else {
            return Err(Invalid::new("terrain", "needs a robot whose base is free"));
        };
        if let Some(Scan { size, points, ahead }) = config.scan {
            Bound::NonNegative.check_all("terrain.scan.size", &size)?;
            Bound::Any.check("terrain.scan.ahead", ahead)?;
            Bound::Between(1.0, MOST_SCANNED)
                .check("terrain.scan.points", points[0] as f64 * points[1] as f64)?;
        }
        let middle = pose.translation.vector;
        let heights: Vec<f64> =
            field.heights.iter().map(|height| height * field.size[2] + middle.z).collect();
        Ok(Self {
            scan: config.scan.map(|scan| scan.points),
            config: config.clone(),
            table: settings.reals(heights.len()),
            points: [field.columns, field.rows],
            middle: Vector::new(middle.x, middle.y, heights[0]),
            heights,
            base: (base, robot.physics.state().qpos.slice(free.qpos, 3)),
            tile: state.ints("terrain.tile", 3),
            origin: state.reals("terrain.origin", 3),
            crossed: state.reals("terrain.crossed", 1),
            moves: [
                Formula::expression("terrain.promote", &config.promote)?,
                Formula::expression("terrain.demote", &config.demote)?,
            ],
        })
    }

    pub(super) fn fill(&self, settings: &mut Table) -> rollcage_kernels::Result<()> {
        settings.write(self.table, &self.heights)
    }

    /// How far the ground goes on from the middle of an outer tile, in m.
    pub(super) fn reach(&self) -> f64 {
        0.5 * self.config.size + self.config.border
    }

    /// The height of the triangle that is under or over a point, in m.
    pub(super) fn height(&self, k: &Context<Trace>, point: Vec3<Trace>) -> Real<Trace> {
        let [(column, across), (row, along)] = [0, 1].map(|axis| {
            let last = self.points[axis] as f64 - 1.0;
            let place = (point.to_array()[axis] - self.middle[axis])
                .mul_add(1.0 / self.config.resolution, 0.5 * last);
            let cell = place.floor().clamp(0.0, last - 1.0);
            (cell.to_int(), (place - cell).clamp(0.0, 1.0))
        });
        let (width, first) = (self.points[0] as i32, row * self.points[0] as i32 + column);
        let [near, side, far] = [first, first + across.ge(along).select_int(1, width), first + (width + 1)]
            .map(|at| k.lookup(self.table, at));
        (side - near).mul_add(across.max(along), (far - side).mul_add(across.min(along), near))
    }

    pub(super) fn add_quantities(self: &Arc<Self>, quantities: &mut Quantities) {
        let mut add = |name: &str, meaning, unit, of: fn(&Self, &Scope<'_>) -> Value| {
            let terrain = Arc::clone(self);
            let quantity = Quantity::in_scope(meaning, unit, move |scope| of(&terrain, scope));
            quantities.insert(format!("terrain.{name}"), quantity.privileged());
        };
        add("clearance", "How far the base is above the ground.", "m", |terrain, scope| {
            let position = scope.snapshot().frame(Frame::Body(terrain.base.0)).position;
            (position.z - terrain.height(scope.context(), position)).into()
        });
        add("level", "The tile's level, from 0 for the easiest to 1.", "1", |terrain, scope| {
            let (level, top) =
                (scope.context().get(terrain.tile, 0).to_real(), terrain.config.levels as f64 - 1.0);
            if top > 0.0 { (level / top).into() } else { 1.0.into() }
        });
        add(
            "distance",
            "How far the base is from the tile's middle, along x or y.",
            "m",
            |terrain, scope| terrain.distance(scope.context()).into(),
        );
        add("crossed", "Whether the base has been beyond the tile's edge.", "1", |terrain, scope| {
            scope.context().get(terrain.crossed, 0).gt(0.0).into()
        });
        if self.scan.is_some() {
            add(
                "scan",
                "How far the base is above each point of the grid, in a height scan's order.",
                "m",
                Self::look,
            );
        }
    }

    fn look(&self, scope: &Scope<'_>) -> Value {
        let Scan { size, points, ahead } = self.config.scan.expect("there is a scan");
        let frame = scope.snapshot().frame(Frame::Body(self.base.0));
        let level = Vec3 { z: 0.0.into(), ..frame.rotation.column(0) };
        let forward = level * (1.0 / level.norm().max(1e-9));
        let left = Vec3::new(-forward.y, forward.x, 0.0);
        let line = |axis: usize| {
            let last = points[axis] as f64 - 1.0;
            (0..points[axis]).map(move |at| size[axis] * (at as f64 - 0.5 * last) / last.max(1.0))
        };
        let places = line(1).flat_map(|y| line(0).map(move |x| (x + ahead, y)));
        let places = places.map(|(x, y)| forward.mul_add(x, left.mul_add(y, frame.position)));
        places.map(|place| frame.position.z - self.height(scope.context(), place)).collect()
    }

    fn distance(&self, k: &Context<Trace>) -> Real<Trace> {
        let offset = k.get_vec3(self.base.1) - k.get_vec3(self.origin);
        offset.x.abs().max(offset.y.abs())
    }

    /// Moves a robot that has its start state to a tile. An evaluation's is on the hardest level. In training a
    /// world begins on the easiest and keeps its column, and one that passes the hardest draws both anew.
    pub(super) fn place(
        &self,
        k: &Context<Trace>,
        stream: Stream<Trace>,
        [is_first, is_evaluation]: [Mask<Trace>; 2],
    ) {
        let counts = [self.config.levels, self.config.columns()];
        let [any_level, any_column] = [0, 1].map(|axis| {
            (stream.uniform(0, purpose("terrain.tile"), axis) * counts[axis] as f64)
                .to_int()
                .min(counts[axis] as i32 - 1)
        });
        let next = (k.get(self.tile, 0) + k.get(self.tile, 2)).max(0);
        let has_passed = next.ge(counts[0] as i32);
        let tile: [Int<Trace>; 2] = [
            is_evaluation.select_int(counts[0] as i32 - 1, has_passed.select_int(any_level, next)),
            (is_first | is_evaluation | has_passed).select_int(any_column, k.get(self.tile, 1)),
        ];
        tile.into_iter().chain([0.into()]).enumerate().for_each(|(row, value)| k.set(self.tile, row, value));
        let [x, y] = [0, 1].map(|axis| {
            (tile[axis].to_real() - 0.5 * (counts[axis] as f64 - 1.0))
                .mul_add(self.config.size, self.middle[axis])
        });
        let origin = Vec3::new(x, y, self.height(k, Vec3::new(x, y, 0.0)));
        k.set_vec3(self.origin, origin);
        k.set_vec3(self.base.1, k.get_vec3(self.base.1) + origin - Vec3::new(0.0, 0.0, self.middle.z));
        k.set(self.crossed, 0, 0.0);
    }

    pub(super) fn follow(&self, k: &Context<Trace>) {
        k.set(
            self.crossed,
            0,
            self.distance(k).gt(0.5 * self.config.size).select(1.0, k.get(self.crossed, 0)),
        );
    }

    /// Decides the next level, as if the episode ended now.
    pub(super) fn grade(&self, scope: &Scope<'_>) -> Result<(), Invalid> {
        let (up, down) = (self.moves[0].condition(scope)?, self.moves[1].condition(scope)?);
        scope.context().set(self.tile, 2, up.select_int(1, down.select_int(-1, 0)));
        Ok(())
    }
}
