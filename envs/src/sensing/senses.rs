//! A task's sensors on a device.

use rollcage_contract::{EnvError, Step};
use rollcage_kernels::{Bind, Buffer, Context, Device, Mask, Program, Shared, Stage, Table, Trace};
use rollcage_render::{Assets, Caster};
use rollcage_sim::scene::Scenery;

use super::Camera;
use super::encode::FILM;
use super::looks::Parameter;
use super::view::View;
use crate::TaskModel;

/// Where a step's results are bound while a final image is written.
const RESULTS: usize = 4;

/// Why rays are being cast, which says in which worlds.
#[derive(Clone, Copy)]
pub(crate) enum Occasion {
    /// Physics has taken a step. Scanners that are due look, and so do such cameras at the time limit.
    Stepped,
    /// The episodes that ended then have begun anew. Scanners look in those, and cameras wherever they are due.
    Settled,
    /// Some episodes have been begun on request. All sensors look in those.
    Reset,
    /// The state has been replaced. Cameras look in every world.
    Restored,
}

impl Occasion {
    fn is(self, k: &Context<Trace>, present: Shared<i32>) -> Mask<Trace> {
        k.lookup(present, 0).eq(self as i32)
    }
}

struct Eye {
    /// A blank camera has none.
    caster: Option<Caster>,
    /// For each of its images, the programs that write it and the final one.
    encoders: Vec<[Program; 2]>,
}

pub(crate) struct Senses {
    occasion: Shared<i32>,
    /// Each with the program that makes a reading of its film.
    scanners: Vec<(Caster, Program)>,
    eyes: Vec<Eye>,
}

impl Senses {
    /// Nothing, if the task has no sensors. `others` are the values that a world needs apart from them.
    pub(crate) fn new(
        model: &TaskModel,
        device: &Device,
        worlds: usize,
        others: u64,
    ) -> Result<Option<Self>, EnvError> {
        let sensing = &model.sensing;
        let (Some(occasion), Some(wardrobe)) = (sensing.occasion, sensing.in_use()) else { return Ok(None) };
        let scenery = wardrobe.scenery.as_ref();
        let needs = model.sensor_values();
        let total = needs.iter().fold(others, |total, (_, values)| total.saturating_add(*values));
        if let (Err(error), Some((key, _))) =
            (device.check_room(total.saturating_mul(worlds as u64)), needs.iter().max_by_key(|need| need.1))
        {
            return Err(too_large(key, worlds, &error));
        }
        let assets = Assets::new(device, wardrobe.scenery.clone());
        let assets = assets.map_err(|error| refusal("scene", worlds, error))?;

        let mut scanners = Vec::new();
        for (at, scanner) in sensing.scanners.iter().enumerate() {
            let wanted = |k: &Context<Trace>| {
                let stepped = Occasion::Stepped.is(k, occasion);
                let due = stepped & scanner.view.is_due(k) & !model.watch.is_unsound(k);
                due | (!stepped & model.clock.steps(k).eq(0))
            };
            let caster = Caster::new(&assets, &scanner.sensor(), worlds, |k| {
                model.scanner_shot(k, scenery, at, wanted(k))
            });
            let caster = caster.map_err(|error| refusal(&scanner.view.key, worlds, error))?;
            let lengths = caster.film().range.expect("a scanner asks for ranges").at_slot(FILM);
            let read = Stage::recorded("read a scan", |k| {
                let loudness = sensing.looks.factor(k, Parameter::SensorNoise, sensing.cameras.len() + at);
                k.when(wanted(k), || scanner.read(k, lengths, loudness));
            });
            scanners.push((caster, device.program(vec![read])?));
        }

        let (mut eyes, mut numbers) = (Vec::new(), 0..);
        for (at, camera) in sensing.cameras.iter().enumerate() {
            let shot = |k: &Context<Trace>| {
                model.camera_shot(k, scenery, at, model.is_exposed(k, &camera.view, occasion))
            };
            let caster = (!camera.config.blank).then(|| Caster::new(&assets, &camera.sensor(), worlds, shot));
            let caster = caster.transpose().map_err(|error| refusal(&resolution(camera), worlds, error))?;
            let encoders = (0..camera.images.len()).zip(&mut numbers).map(|(output, number)| {
                let write = |k: &Context<Trace>, field| {
                    let loudness = sensing.looks.factor(k, Parameter::SensorNoise, at);
                    camera.encode(k, (output, field), caster.as_ref().map(Caster::film), loudness);
                };
                let ([image, last], truncated) =
                    (model.step_layout.image_fields(number), model.step_layout.truncated);
                let image = Stage::recorded("write an image", |k| write(k, image));
                let last = Stage::recorded("write a final image", |k| {
                    k.when(k.get(truncated.at_slot(RESULTS), 0).gt(0.0), || write(k, last));
                });
                Ok([device.program(vec![image])?, device.program(vec![last])?])
            });
            eyes.push(Eye { encoders: encoders.collect::<Result<_, EnvError>>()?, caster });
        }
        Ok(Some(Self { occasion, scanners, eyes }))
    }

    /// Says why the casts from here on are made.
    pub(crate) fn announce(&self, occasion: Occasion, settings: &mut Table) -> Result<(), EnvError> {
        Ok(settings.write(self.occasion, &[occasion as i32])?)
    }

    /// Takes the readings of lidars and height scans.
    pub(crate) fn scan(&mut self, state: &mut Buffer, settings: &Table) -> Result<(), EnvError> {
        for (caster, read) in &mut self.scanners {
            cast(caster, state, settings)?;
            let (worlds, film) = (state.worlds(), Bind::Read(caster.buffer()));
            read.run(worlds, [Bind::Nothing, film, Bind::Write(state), Bind::Table(settings)])?;
        }
        Ok(())
    }

    /// Exposes the cameras, and writes every image, or else the `last` ones of the truncated episodes.
    pub(crate) fn photograph(
        &mut self,
        state: &Buffer,
        settings: &Table,
        out: &mut Step,
        last: bool,
    ) -> Result<(), EnvError> {
        let mut images = out.images.iter_mut();
        for Eye { caster, encoders } in &mut self.eyes {
            caster.iter_mut().try_for_each(|caster| cast(caster, state, settings))?;
            for (programs, image) in encoders.iter_mut().zip(&mut images) {
                let film = caster.as_ref().map_or(Bind::Nothing, |caster| Bind::Read(caster.buffer()));
                let bindings = [
                    Bind::Write(image),
                    film,
                    Bind::Read(state),
                    Bind::Table(settings),
                    Bind::Read(&out.values),
                ];
                programs[usize::from(last)].run(state.worlds(), bindings)?;
            }
        }
        Ok(())
    }
}

impl TaskModel {
    fn is_exposed(&self, k: &Context<Trace>, view: &View, present: Shared<i32>) -> Mask<Trace> {
        // A camera may have been due at any step of a chunk, and has then kept what it saw.
        let (steps, due) =
            (self.clock.steps(k), if self.chunk.is_some() { true.into() } else { view.is_due(k) });
        (Occasion::Stepped.is(k, present)
            & due
            & steps.ge(self.time_limit as i32)
            & !self.watch.is_unsound(k))
            | (Occasion::Settled.is(k, present) & due)
            | (Occasion::Reset.is(k, present) & steps.eq(0))
            | Occasion::Restored.is(k, present)
    }

    /// The values that each sensor takes in a world, its images included, by the key that sets its size.
    pub(crate) fn sensor_values(&self) -> Vec<(String, u64)> {
        let Some(wardrobe) = self.sensing.in_use() else { return Vec::new() };
        let scenery: &Scenery = &wardrobe.scenery;
        let cameras = self.sensing.cameras.iter().map(|camera| {
            let words = camera.images.iter().map(|image| image.shape.iter().product::<usize>().div_ceil(4));
            let film =
                if camera.config.blank { 0 } else { Caster::values_per_world(scenery, &camera.sensor()) };
            (resolution(camera), film + 2 * words.sum::<usize>() as u64)
        });
        let scanners = self.sensing.scanners.iter();
        cameras
            .chain(scanners.map(|scanner| {
                (scanner.view.key.clone(), Caster::values_per_world(scenery, &scanner.sensor()))
            }))
            .collect()
    }
}

fn cast(caster: &mut Caster, state: &Buffer, settings: &Table) -> Result<(), EnvError> {
    caster.cast([Bind::Read(state), Bind::Table(settings)]).map_err(|error| match error {
        rollcage_render::Error::Device(error) => error.into(),
        other => EnvError::Argument(other.to_string()),
    })
}

fn resolution(camera: &Camera) -> String {
    format!("{}.resolution", camera.view.key)
}

fn too_large(key: &str, worlds: usize, reason: &dyn std::fmt::Display) -> EnvError {
    EnvError::Argument(format!(
        "`{key}` does not fit in {worlds} worlds: {reason}; make it smaller, or use fewer worlds"
    ))
}

fn refusal(key: &str, worlds: usize, error: rollcage_render::Error) -> EnvError {
    match error {
        rollcage_render::Error::Device(error)
            if !matches!(error, rollcage_kernels::Error::OutOfMemory { .. }) =>
        {
            error.into()
        }
        other => too_large(key, worlds, &other),
    }
}
