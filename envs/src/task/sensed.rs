//! The order of work in a task that has sensors, whose rays are cast between its stages.

use rollcage_contract::{EnvError, Step};
use rollcage_kernels::{Bind, Buffer, Device, Ints, Program, Table};

use crate::TaskModel;
use crate::sensing::{Occasion, Senses};

/// What follows physics in a step, and what follows the new start states in a reset.
pub(super) struct Sensed {
    senses: Senses,
    judge: Program,
    renew: Program,
    greet: Program,
    arrive: Program,
}

fn run(
    program: &mut Program,
    (state, settings): (&mut Buffer, &Table),
    out: &mut Step,
) -> Result<(), EnvError> {
    let (worlds, results) = (state.worlds(), Bind::Write(&mut out.values));
    Ok(program.run(worlds, [results, Bind::Nothing, Bind::Write(state), Bind::Table(settings)])?)
}

impl Sensed {
    pub(super) fn new(
        model: &TaskModel,
        senses: Senses,
        device: &Device,
        request: Ints,
    ) -> Result<Self, EnvError> {
        Ok(Self {
            senses,
            judge: device.program(vec![model.judge_alone()])?,
            renew: device.program(vec![model.renew()])?,
            greet: device.program(vec![model.greet()])?,
            arrive: device.program(vec![model.arrive(request)])?,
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
        self.senses.announce(Occasion::Stepped, settings)?;
        self.senses.scan(state, settings)?;
        run(&mut self.judge, (state, settings), out)?;
        if !is_last {
            return Ok(());
        }
        self.senses.photograph(state, settings, out, true)?;

        run(&mut self.renew, (state, settings), out)?;
        self.senses.announce(Occasion::Settled, settings)?;
        self.senses.scan(state, settings)?;
        run(&mut self.greet, (state, settings), out)?;
        self.senses.photograph(state, settings, out, false)
    }

    /// Observes every world, after a reset has done what `requests` asked or the state has been restored.
    pub(super) fn observe(
        &mut self,
        occasion: Occasion,
        (state, settings): (&mut Buffer, &mut Table),
        requests: &Buffer,
        out: &mut Step,
    ) -> Result<(), EnvError> {
        self.senses.announce(occasion, settings)?;
        if matches!(occasion, Occasion::Reset) {
            self.senses.scan(state, settings)?;
        }
        let (worlds, results) = (state.worlds(), Bind::Write(&mut out.values));
        self.arrive
            .run(worlds, [results, Bind::Read(requests), Bind::Write(state), Bind::Table(settings)])?;
        self.senses.photograph(state, settings, out, false)
    }
}
