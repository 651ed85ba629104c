//! The order of work in a task that has sensors, streets, a swarm or a replay, which run between its stages.

use std::time::{Duration, Instant};

use rollcage_contract::{EnvError, Step};
use rollcage_kernels::{Bind, Buffer, Device, Ints, Program, Table};

use super::streets::{self, Cause, Streets};
use super::team::{Flock, Round};
use crate::TaskModel;
use crate::sensing::{Occasion, Senses};

/// What follows physics in a step, and what follows the new start states in a reset.
pub(super) struct Sensed {
    senses: Option<Senses>,
    pub(super) streets: Option<Streets>,
    flock: Option<Flock>,
    judge: Program,
    renew: Program,
    greet: Program,
    arrive: Program,
    /// The time that cameras and scanners have taken so far.
    pub(super) rendering: Duration,
}

/// Adds the time of some work to `total`. A GPU is waited for, which costs little beside casting rays.
fn timed(
    total: &mut Duration,
    device: &Device,
    work: impl FnOnce() -> Result<(), EnvError>,
) -> Result<(), EnvError> {
    device.synchronize()?;
    let start = Instant::now();
    work()?;
    device.synchronize()?;
    *total += start.elapsed();
    Ok(())
}

fn run(
    program: &mut Program,
    (state, settings): (&mut Buffer, &Table),
    streets: Option<&Streets>,
    out: &mut Step,
) -> Result<(), EnvError> {
    let (columns, results, streets) = (state.worlds(), Bind::Write(&mut out.values), streets::read(streets));
    Ok(program.run(columns, [results, Bind::Nothing, Bind::Write(state), Bind::Table(settings), streets])?)
}

impl Sensed {
    pub(super) fn new(
        model: &TaskModel,
        (senses, streets): (Option<Senses>, Option<Streets>),
        (device, columns): (&Device, usize),
        request: Ints,
    ) -> Result<Self, EnvError> {
        let [judge, renew, greet, arrive] = device.programs([
            vec![model.judge_alone()],
            model.renew(),
            vec![model.greet()],
            vec![model.arrive(request)],
        ])?;
        Ok(Self {
            senses,
            streets,
            flock: model
                .robot
                .swarm()
                .map(|swarm| Flock::new((model, swarm), device, columns))
                .transpose()?,
            judge,
            renew,
            greet,
            arrive,
            rendering: Duration::ZERO,
        })
    }

    fn confer(&mut self, round: Round, state: &mut Buffer, settings: &Table) -> Result<(), EnvError> {
        self.flock.as_mut().map_or(Ok(()), |flock| flock.run(round, state, settings))
    }

    /// Runs the streets or the swarm, if there is either.
    pub(super) fn drive(
        &mut self,
        cause: Cause<'_>,
        state: &mut Buffer,
        settings: &Table,
    ) -> Result<(), EnvError> {
        match cause {
            Cause::Step => self.confer(Round::Moved, state, settings)?,
            Cause::Renewal => self.confer(Round::Judged, state, settings)?,
            Cause::Requests(_) => {}
        }
        self.streets.as_mut().map_or(Ok(()), |streets| streets.run(cause, state, settings))
    }

    /// Says why sensors look from here on, and takes the readings of scanners if those can have changed.
    fn scan(&mut self, occasion: Occasion, state: &mut Buffer, settings: &mut Table) -> Result<(), EnvError> {
        let Some(senses) = &mut self.senses else { return Ok(()) };
        senses.announce(occasion, settings)?;
        if matches!(occasion, Occasion::Restored) {
            return Ok(());
        }
        timed(&mut self.rendering, &state.device().clone(), || senses.scan(state, settings))
    }

    fn photograph(
        &mut self,
        state: &Buffer,
        settings: &Table,
        out: &mut Step,
        last: bool,
    ) -> Result<(), EnvError> {
        if self.senses.is_none() && out.images.is_empty() {
            return Ok(());
        }
        timed(&mut self.rendering, state.device(), || {
            self.senses.iter_mut().try_for_each(|senses| senses.photograph(state, settings, out, last))?;
            self.streets.iter_mut().try_for_each(|streets| streets.draw(state, settings, out, last))
        })
    }

    /// Judges the step that physics has taken. If that `is_last` in its chunk, it then begins the episodes that
    /// follow those that ended, and observes.
    pub(super) fn settle(
        &mut self,
        (state, settings): (&mut Buffer, &mut Table),
        out: &mut Step,
        is_last: bool,
    ) -> Result<(), EnvError> {
        self.drive(Cause::Step, state, settings)?;
        self.scan(Occasion::Stepped, state, settings)?;
        run(&mut self.judge, (state, settings), None, out)?;
        if !is_last {
            return Ok(());
        }
        self.photograph(state, settings, out, true)?;

        self.drive(Cause::Renewal, state, settings)?;
        run(&mut self.renew, (state, settings), self.streets.as_ref(), out)?;
        self.confer(Round::Begun, state, settings)?;
        self.scan(Occasion::Settled, state, settings)?;
        run(&mut self.greet, (state, settings), None, out)?;
        self.photograph(state, settings, out, false)
    }

    /// Observes every world, after a reset has done what `requests` asked or the state has been restored.
    pub(super) fn observe(
        &mut self,
        occasion: Occasion,
        (state, settings): (&mut Buffer, &mut Table),
        requests: &Buffer,
        out: &mut Step,
    ) -> Result<(), EnvError> {
        self.confer(Round::Begun, state, settings)?;
        self.scan(occasion, state, settings)?;
        let (columns, results) = (state.worlds(), Bind::Write(&mut out.values));
        self.arrive
            .run(columns, [results, Bind::Read(requests), Bind::Write(state), Bind::Table(settings)])?;
        self.photograph(state, settings, out, false)
    }
}
