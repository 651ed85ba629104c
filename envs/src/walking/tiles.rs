//! Generated terrain: rows of tiles that get harder, as one height field.

use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::Stream;
use rollcage_sim::scene::Scene;
use rollcage_sim::scene::model::{HeightField, Pose, Shape};
use rollcage_sim::scene::scene::{Form, Geom};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::one;

const MOST_POINTS: f64 = 16e6;
/// The flat strip around each tile, in m.
const RIM: f64 = 0.25;
/// How far the solid goes on below its lowest point, in m.
const DEPTH: f64 = 0.5;
pub(super) const NAME: &str = "terrain";

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct TerrainConfig {
    /// The kinds of tile. Each fills some columns, which lie side by side along y.
    tiles: IndexMap<String, Tile>,
    /// The rows along x, from the easiest to the hardest.
    pub(super) levels: usize,
    /// The side of a tile, in m.
    pub(super) size: f64,
    /// The side of the flat square in its middle, where an episode begins, in m.
    platform: f64,
    /// The width of the flat ground around all the tiles, in m.
    pub(super) border: f64,
    /// The distance between the field's points, in m. A step's riser takes that much room.
    pub(super) resolution: f64,
    /// The seed of the blocks and the roughness.
    seed: u64,
    /// A grid about the base, which gives `terrain.scan`.
    pub(super) scan: Option<Scan>,
    /// A condition. If it holds as an episode ends, the world's next is a level harder.
    pub(super) promote: String,
    /// A condition. If it holds instead, the next is a level easier.
    pub(super) demote: String,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Scan {
    /// Its length and its width, in m.
    pub(super) size: [f64; 2],
    /// How many points it has each way.
    pub(super) points: [usize; 2],
    /// How far its middle is ahead of the base, in m.
    #[serde(default)]
    pub(super) ahead: f64,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tile {
    /// Its shape.
    kind: Kind,
    /// On the easiest and on the hardest level, in m. Slopes and stairs fall outwards where it is negative.
    rise: [f64; 2],
    /// The depth of a tread or the side of a block, in m. It is 0.3 if not given.
    width: Option<f64>,
    /// The height of random bumps 0.2 m apart, on the easiest and on the hardest level, in m.
    #[serde(default)]
    roughness: [f64; 2],
    /// How many columns it has. With 0 it is left out.
    #[serde(default = "one::<usize>")]
    columns: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// A pyramid or a pit. `rise` is the height gained in a metre outwards.
    Slope,
    /// The same in steps. `rise` is the height of one.
    Stairs,
    /// Squares that are level with the ground, half of `rise` above it, or all of it.
    Blocks,
}

impl Default for TerrainConfig {
    fn default() -> Self {
        Self {
            tiles: IndexMap::new(),
            levels: 5,
            size: 5.0,
            platform: 1.5,
            border: 6.0,
            resolution: 0.05,
            seed: 0,
            scan: None,
            promote: "terrain.crossed and not failed".to_owned(),
            demote: "failed".to_owned(),
        }
    }
}

impl TerrainConfig {
    pub(super) fn columns(&self) -> usize {
        self.tiles.values().map(|tile| tile.columns).fold(0, usize::saturating_add)
    }

    /// The cells along a tile's side and across the border, and the points along x and y.
    fn grid(&self) -> (usize, usize, [usize; 2]) {
        let [side, border] =
            [self.size, self.border].map(|length| (length / self.resolution).round() as usize);
        (side, border, [self.levels, self.columns()].map(|tiles| tiles * side + 2 * border + 1))
    }

    fn check(&self) -> Result<(), Invalid> {
        Bound::Between(1.0, 1000.0).check("levels", self.levels as f64)?;
        Bound::Between(0.001, 1.0).check("resolution", self.resolution)?;
        Bound::Between(1.0, 1000.0).check("size", self.size)?;
        Bound::Between(0.0, self.size - 2.0 * RIM).check("platform", self.platform)?;
        Bound::Between(0.0, 1000.0).check("border", self.border)?;
        let cells = self.size / self.resolution;
        if (cells - cells.round()).abs() > 1e-6 {
            return Err(Invalid::new("resolution", format!("must divide `size`, which is {}", self.size)));
        }
        if !(1..=1000).contains(&self.columns()) {
            return Err(Invalid::new("tiles", "must have from 1 to 1000 columns in all"));
        }
        let points = self.grid().2.map(|count| count as f64).iter().product::<f64>();
        if points > MOST_POINTS {
            return Err(Invalid::new("", format!("has {points} points, and the limit is {MOST_POINTS}"))
                .help("raise `resolution`, or have fewer or smaller tiles"));
        }
        let run = 0.5 * (self.size - self.platform) - RIM;
        self.tiles.iter().try_for_each(|(name, tile)| {
            let key = |part: &str| format!("tiles.{name}.{part}");
            Bound::Between(-10.0, 10.0).check_all(&key("rise"), &tile.rise)?;
            Bound::Between(0.0, 10.0).check_all(&key("roughness"), &tile.roughness)?;
            match (tile.kind, tile.width) {
                (Kind::Slope, None) => Ok(()),
                (Kind::Slope, Some(_)) => Err(Invalid::new(&key("width"), "would do nothing for a slope")),
                _ => Bound::Between(self.resolution, run + 1e-9).check(&key("width"), tile.width()),
            }
        })
    }

    /// The height at a place on a tile, measured from its middle, in m.
    fn height(&self, tile: &Tile, level: usize, stream: Stream<f64>, [x, y]: [f64; 2]) -> f64 {
        let share = if self.levels > 1 { level as f64 / (self.levels - 1) as f64 } else { 1.0 };
        let [rise, roughness] = [tile.rise, tile.roughness].map(|[easy, hard]| easy + share * (hard - easy));
        // A point that is just on an edge falls on the same side of it, whatever the rounding.
        let (nudge, width) = (1e-3 * self.resolution, tile.width());
        let (run, inwards) =
            (0.5 * (self.size - self.platform) - RIM, 0.5 * self.size - RIM - x.abs().max(y.abs()));
        let is_between = inwards > nudge && inwards < run - nudge;
        let draw = |purpose: i32, [across, along]: [f64; 2]| {
            stream.derive(purpose, 0).uniform_pair(across as i32, along as i32)[0].value()
        };
        let shape = match tile.kind {
            Kind::Slope => -rise * inwards.clamp(0.0, run),
            Kind::Stairs => {
                -rise * ((inwards - nudge) / width).ceil().clamp(0.0, ((run + nudge) / width).ceil())
            }
            Kind::Blocks if is_between => {
                0.5 * rise * (3.0 * draw(0, [x, y].map(|place| ((place + nudge) / width).floor()))).floor()
            }
            Kind::Blocks => 0.0,
        };
        if !is_between || roughness == 0.0 {
            return shape;
        }
        let ([left, near], [across, along]) = ([x, y].map(|place| (5.0 * place).floor()), [5.0 * x, 5.0 * y]);
        let corner = |right: f64, far: f64| {
            let weight = (1.0 - (across - left - right).abs()) * (1.0 - (along - near - far).abs());
            weight * (draw(1, [left + right, near + far]) - 0.5)
        };
        shape + roughness * (corner(0.0, 0.0) + corner(0.0, 1.0) + corner(1.0, 0.0) + corner(1.0, 1.0))
    }

    /// The field, and the height of its lowest point in m.
    fn field(&self) -> (HeightField, f64) {
        let (side, border, [columns, rows]) = self.grid();
        let mut heights = vec![0.0; columns * rows];
        let kinds = self.tiles.values().flat_map(|tile| std::iter::repeat_n(tile, tile.columns));
        for (column, tile) in kinds.enumerate() {
            for level in 0..self.levels {
                let stream = Stream::of_seed(self.seed).derive(level as i32, column as i32);
                for (across, along) in
                    (0..side).flat_map(|across| (0..side).map(move |along| (across, along)))
                {
                    let place = [across, along].map(|cell| cell as f64 * self.resolution - 0.5 * self.size);
                    heights[(border + column * side + along) * columns + border + level * side + across] =
                        self.height(tile, level, stream, place);
                }
            }
        }
        let [low, high] = [f64::min, f64::max].map(|pick| heights.iter().copied().fold(0.0, pick));
        let span = (high - low).max(1e-3);
        heights.iter_mut().for_each(|height| *height = (*height - low) / span);
        let [x, y] = [columns, rows].map(|points| 0.5 * (points - 1) as f64 * self.resolution);
        (HeightField { name: NAME.to_owned(), rows, columns, size: [x, y, span, DEPTH], heights }, low)
    }

    /// Puts the terrain in the place of the scene's floor, whose name, surface and looks it keeps.
    pub(crate) fn furnish(&self, scene: &mut Scene) -> Result<(), Invalid> {
        self.check()?;
        let planes =
            scene.all::<Geom>().filter(|(_, geom)| matches!(geom.form, Form::Primitive(Shape::Plane, _)));
        let floor = match planes.map(|(plane, _)| plane).collect::<Vec<_>>()[..] {
            [] => scene.add_floor(NAME),
            [only] => only,
            _ => {
                return Err(Invalid::new(
                    "",
                    "takes the place of the scene's floor, and the scene has several planes",
                ));
            }
        };
        let (field, low) = self.field();
        let mut geom = scene.entities.get_mut::<Geom>(floor).expect("the floor is a geom");
        (geom.form, geom.pose) =
            (Form::HeightField(Arc::new(field)), geom.pose * Pose::translation(0.0, 0.0, low));
        Ok(())
    }
}

impl Tile {
    fn width(&self) -> f64 {
        self.width.unwrap_or(0.3)
    }
}
