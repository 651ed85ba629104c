//! The streets of a task with cars, on a device. Their stages run between those of the cars.

use rollcage_contract::{EnvError, Step};
use rollcage_driving::Car;
use rollcage_kernels::{
    Bind, Buffer, Context, Device, Int, Ints, Mask, Program, Stage, Table, Trace, purpose,
};

use super::stages::{KEEP, NEXT};
use crate::TaskModel;

/// Where a step's results are bound while a raster is drawn.
const RESULTS: usize = 1;

pub(super) struct Streets {
    pub(super) buffer: Buffer,
    /// Over worlds: a step, the renewal of those whose cars are all done, and that of those that are requested.
    step: Program,
    renew: Program,
    restart: Program,
    /// Over columns.
    survey: Program,
    /// The programs that draw the raster, and the one that a truncated episode ended on.
    raster: Option<[Program; 2]>,
}

/// What has the streets run.
pub(super) enum Cause<'a> {
    Step,
    Renewal,
    Requests(&'a Buffer),
}

impl Streets {
    pub(super) fn new(
        (model, car): (&TaskModel, &Car),
        device: &Device,
        worlds: usize,
        request: Ints,
    ) -> Result<Self, EnvError> {
        let begin = |k: &Context<Trace>, wanted: Mask<Trace>, request: Int<Trace>| {
            (wanted, model.episode_stream(k, k.world(), request).derive(0, purpose("street")))
        };
        let renew = car.renew_streets(|k, all_done| begin(k, all_done, NEXT.into()));
        let restart = car.renew_streets(|k, _| begin(k, !k.get(request, 0).eq(KEEP), k.get(request, 0)));
        let survey = Stage::recorded("car: survey", |k| {
            car.survey(k);
            k.when(!car.is_renewed(k), || model.expose(k));
        });

        let raster = |_| -> Result<_, EnvError> {
            let layout = &model.step_layout;
            let ([image, last], truncated) = (layout.image_fields(layout.images.len() - 1), layout.truncated);
            let image = car.draw_raster(image, |_| true.into());
            let last = car.draw_raster(last, |k| k.get(truncated.at_slot(RESULTS), 0).gt(0.0));
            Ok(device.programs([image, last])?)
        };
        let [step, renew, restart, survey] =
            device.programs([car.step_streets(), renew, restart, vec![survey]])?;
        Ok(Self {
            buffer: device.buffer(car.street_layout(), worlds)?,
            step,
            renew,
            restart,
            survey,
            raster: car.raster().map(raster).transpose()?,
        })
    }

    /// Moves streets on or begins them anew, and has their cars take that in.
    pub(super) fn run(
        &mut self,
        cause: Cause<'_>,
        state: &mut Buffer,
        settings: &Table,
    ) -> Result<(), EnvError> {
        use Bind::{Nothing, Read, Table, Write};
        let (program, requests) = match cause {
            Cause::Step => (&mut self.step, Nothing),
            Cause::Renewal => (&mut self.renew, Nothing),
            Cause::Requests(requests) => (&mut self.restart, Read(requests)),
        };
        program.run(
            self.buffer.worlds(),
            [Nothing, requests, Read(state), Table(settings), Write(&mut self.buffer)],
        )?;
        Ok(self
            .survey
            .run(state.worlds(), [Nothing, Nothing, Write(state), Table(settings), Read(&self.buffer)])?)
    }

    /// Draws every raster, which is a step's last image, or else the `last` ones of the truncated episodes.
    pub(super) fn draw(
        &mut self,
        state: &Buffer,
        settings: &Table,
        out: &mut Step,
        last: bool,
    ) -> Result<(), EnvError> {
        use Bind::{Read, Table, Write};
        let Some((programs, image)) = self.raster.as_mut().zip(out.images.last_mut()) else { return Ok(()) };
        let bindings = [Write(image), Read(&out.values), Read(state), Table(settings), Read(&self.buffer)];
        Ok(programs[usize::from(last)].run(state.worlds(), bindings)?)
    }
}

/// The streets' buffer as the programs of the cars' columns read it, in the slot after the settings.
pub(super) fn read(streets: Option<&Streets>) -> Bind<'_> {
    streets.map_or(Bind::Nothing, |streets| Bind::Read(&streets.buffer))
}
