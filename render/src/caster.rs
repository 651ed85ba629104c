//! One sensor in many worlds.

use rollcage_kernels::{Bind, Buffer, Context, Layout, Program, TILE, Table, Trace};
use rollcage_scene::Scenery;

use crate::packer::Packer;
use crate::pattern::Pattern;
use crate::view::View;
use crate::{Assets, Error, Film, Rays, Result, Sensor, Shot, cast, slot};

/// The most rays that a sensor can have in one world.
const MOST_RAYS: u64 = 1 << 24;

/// Casts a sensor's rays in every world.
pub struct Caster {
    assets: Assets,
    program: Program,
    film: Film,
    exposed: Buffer,
    view: Buffer,
    pattern: Table,
}

impl Caster {
    /// `shot` is recorded, several times. It may read what the caller will bind at slots 2 and 3.
    ///
    /// # Panics
    /// If the sensor has no rays, or wants colour and is no camera.
    pub fn new(
        assets: &Assets,
        sensor: &Sensor,
        worlds: usize,
        shot: impl Fn(&Context<Trace>) -> Shot,
    ) -> Result<Self> {
        let [columns, rows] = sensor.rays.size();
        assert!(columns > 0 && rows > 0, "a sensor has rays");
        assert!(
            sensor.color.is_none() || matches!(sensor.rays, Rays::Camera { .. }),
            "only a camera sees colour"
        );
        let what = format!("{columns} × {rows} rays in each of {worlds} worlds");
        let padded = worlds.next_multiple_of(TILE) as u64;
        let values = Self::values_per_world(assets.scenery(), sensor).saturating_mul(padded);
        assets.device().check_room(values).map_err(|error| Error::about(&what, error))?;
        if (columns as u64).saturating_mul(rows as u64) > MOST_RAYS {
            return Err(Error::TooLarge(format!(
                "{columns} × {rows} rays are too many: the most is {MOST_RAYS}"
            )));
        }
        Self::build(assets, sensor, worlds, shot).map_err(|error| Error::about(&what, error))
    }

    /// [`new`](Self::new), for a caller that has checked the sizes.
    pub(crate) fn build(
        assets: &Assets,
        sensor: &Sensor,
        worlds: usize,
        shot: impl Fn(&Context<Trace>) -> Shot,
    ) -> rollcage_kernels::Result<Self> {
        let (device, mut packer) = (assets.device(), Packer::new(slot::PATTERN));
        let (mut film_rows, mut view_rows) = (Layout::new(slot::FILM), Layout::new(slot::VIEW));
        let (film, pattern) = (Film::new(sensor, &mut film_rows), Pattern::new(sensor, &mut packer));
        let view = View::new(assets.scenery(), pattern.strips, &mut view_rows);
        let (exposed, view_buffer) = (device.buffer(&film_rows, worlds)?, device.buffer(&view_rows, worlds)?);
        let mut stages = view.stages(assets, (sensor, &pattern), shot);
        stages.push(cast::stage(assets, sensor, pattern, view, film));
        let (program, pattern) = (device.program(stages)?, packer.finish(device)?);
        Ok(Self { assets: assets.clone(), program, film, exposed, view: view_buffer, pattern })
    }

    /// How many values a world takes on the device.
    pub fn values_per_world(scenery: &Scenery, sensor: &Sensor) -> u64 {
        let [columns, rows] = sensor.rays.size().map(|count| count as u64);
        let film = columns.saturating_mul(rows).saturating_mul(sensor.outputs() as u64);
        let mut layout = Layout::new(slot::VIEW);
        let groups = View::new(scenery, 0, &mut layout).groups as u64;
        let [across, down] = Pattern::size(&sensor.rays).map(|count| count as u64);
        film.saturating_add(across.saturating_add(down).saturating_mul(groups))
            .saturating_add(layout.rows() as u64)
    }

    /// Fills the film of each world that wants it. The bindings are for slots 2 and 3.
    pub fn cast(&mut self, [first, second]: [Bind<'_>; 2]) -> Result<()> {
        let (worlds, [geometry, paint]) = (self.exposed.worlds(), self.assets.tables().map(Bind::Table));
        let (film, view) = (Bind::Write(&mut self.exposed), Bind::Write(&mut self.view));
        Ok(self
            .program
            .run(worlds, [film, view, first, second, geometry, paint, Bind::Table(&self.pattern)])?)
    }

    /// Where the results are in the [`buffer`](Self::buffer).
    pub fn film(&self) -> &Film {
        &self.film
    }

    /// The results.
    pub fn buffer(&self) -> &Buffer {
        &self.exposed
    }
}
