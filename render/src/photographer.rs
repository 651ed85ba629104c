//! Pictures of one world, at any size.

use rollcage_kernels::{Bind, Element, Field, Shared, Table, TableLayout};
use rollcage_scene::model::Pose;

use crate::{Assets, Caster, Error, Frame, Lens, Rays, Result, Sensor, Shot, Still, World};

/// What a camera saw, row by row from the top. What its sensor does not give is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picture {
    /// Width and height.
    pub size: [usize; 2],
    /// sRGB.
    pub color: Vec<[u8; 3]>,
    /// See [`Film::depth`](crate::Film::depth).
    pub depth: Vec<f32>,
    /// See [`Film::range`](crate::Film::range).
    pub range: Vec<f32>,
    /// See [`Film::segmentation`](crate::Film::segmentation).
    pub segmentation: Vec<i32>,
}

/// Cuts a picture into square patches that run as worlds, so that it uses the whole device.
pub struct Photographer {
    caster: Caster,
    size: [usize; 2],
    /// The side of a patch.
    patch: usize,
    table: Table,
    /// The still, the camera's pose and its lens.
    values: Shared<f64>,
}

impl Photographer {
    /// # Panics
    /// If the sensor is not a camera with pixels.
    pub fn new(assets: &Assets, sensor: &Sensor) -> Result<Self> {
        let Rays::Camera { width: width @ 1.., height: height @ 1.. } = sensor.rays else {
            panic!("a photographer needs a camera with pixels")
        };
        let (scenery, device) = (assets.scenery(), assets.device());
        let about = |error| Error::about(&format!("a picture of {width} × {height} pixels"), error);
        // Sixteen patches go to a thread at once.
        let patch = match width.saturating_mul(height) {
            ..=100_000 => 16,
            100_001..=1_000_000 => 32,
            _ => 64,
        };
        let (across, patches) =
            (width.div_ceil(patch), width.div_ceil(patch).saturating_mul(height.div_ceil(patch)));
        let sensor = Sensor { rays: Rays::Camera { width: patch, height: patch }, ..sensor.clone() };
        // The host holds the picture too, and a copy of one output on the way.
        let values =
            Caster::values_per_world(scenery, &sensor) + ((sensor.outputs() + 2) * patch * patch) as u64;
        device.check_room(values.saturating_mul(patches as u64)).map_err(about)?;

        let mut layout = TableLayout::new(2);
        let values = layout.reals(World::rows(scenery) + 7 + 4);
        let caster = Caster::build(assets, &sensor, patches, |k| {
            let mut places = 3..;
            let mut next = || k.lookup(values, places.next().unwrap_or_default());
            let world =
                World::read([scenery.frames.len(), scenery.visuals.len(), scenery.lights.len()], &mut next);
            let (pose, [fx, fy, cx, cy]) = (Frame::read(&mut next), [next(), next(), next(), next()]);
            let [left, top] =
                [k.world() % across as i32, k.world() / across as i32].map(|place| place * patch as i32);
            Shot { wanted: true.into(), pose, lens: [fx, fy, cx - left.to_real(), cy - top.to_real()], world }
        });
        Ok(Self {
            caster: caster.map_err(about)?,
            size: [width, height],
            patch,
            table: device.table(&layout)?,
            values,
        })
    }

    /// What a camera sees from `pose`, in the world's frame.
    ///
    /// # Panics
    /// If the still is of another scenery.
    pub fn take(&mut self, still: &Still, pose: &Pose, lens: &Lens) -> Result<Picture> {
        let mut values = still.rows();
        values.extend(Frame::from(pose).values().chain(lens.values()).filter_map(|value| value.constant()));
        self.table.write(self.values, &values)?;
        self.caster.cast([Bind::Table(&self.table), Bind::Nothing])?;
        let film = self.caster.film();
        Ok(Picture {
            size: self.size,
            color: self.joined(film.color, |word| [0, 1, 2].map(|byte| word.to_le_bytes()[byte]))?,
            depth: self.joined(film.depth, |depth| depth as f32)?,
            range: self.joined(film.range, |range| range as f32)?,
            segmentation: self.joined(film.segmentation, |visual| visual)?,
        })
    }

    /// One output of all the patches, as the rows of the picture.
    fn joined<T: Element, P>(&self, field: Option<Field<T>>, convert: impl Fn(T) -> P) -> Result<Vec<P>> {
        let Some(field) = field else { return Ok(Vec::new()) };
        let (values, [width, height], side) = (self.caster.buffer().read(field)?, self.size, self.patch);
        let mut pixels = Vec::with_capacity(width * height);
        for row in 0..height {
            for left in (0..width).step_by(side) {
                let first = ((row / side * width.div_ceil(side) + left / side) * side + row % side) * side;
                pixels.extend(values[first..][..side.min(width - left)].iter().map(|value| convert(*value)));
            }
        }
        Ok(pixels)
    }
}
