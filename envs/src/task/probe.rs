//! Looking into running worlds from the host.

use rollcage_contract::settings::Invalid;
use rollcage_contract::{EnvError, VecEnv};
use rollcage_kernels::{Bind, Buffer, Layout, Program, Reals, Stage};

use super::{Task, streets};
use crate::rehearsal::rehearse;
use crate::{Scope, Value};

/// An expression that is ready to be read in every world of one task. Made by [`Task::probe`].
pub struct Probe {
    program: Program,
    buffer: Buffer,
    field: Reals,
}

impl Task {
    /// Prepares to read an expression, such as `base.position`.
    pub fn probe(&self, expression: &str) -> Result<Probe, EnvError> {
        self.probe_value(|scope| scope.get(expression))
    }

    /// The same for a quantity by the name that a contract gives it, which need not be an expression.
    #[doc(hidden)]
    pub fn probe_quantity(&self, name: &str) -> Result<Probe, EnvError> {
        self.probe_value(|scope| scope.lookup(name)?.ok_or_else(|| Invalid::new(name, "is not a quantity")))
    }

    fn probe_value(&self, value: impl Fn(&Scope<'_>) -> Result<Value, Invalid>) -> Result<Probe, EnvError> {
        let vocabulary = &self.model.vocabulary;
        let (size, names) = rehearse(vocabulary, |scope| Ok(value(scope)?.size()))
            .map_err(|fault| EnvError::Argument(fault.to_string()))?;
        if let Some((name, _)) = vocabulary.unmeasured(&names).first() {
            return Err(EnvError::Argument(format!(
                "`{name}` is measured only if one of the task's terms reads it"
            )));
        }
        let mut layout = Layout::new(0);
        let field = layout.reals("probe", size);
        let stage = Stage::recorded("probe", |k| {
            let values = value(&Scope::new(k, vocabulary)).into_iter().flat_map(|value| value.numbers());
            values.enumerate().for_each(|(row, value)| k.set(field, row, value));
        });
        Probe::new(self, stage, &layout)
    }
}

impl Probe {
    /// `stage` fills the reals of `layout`.
    pub(super) fn new(task: &Task, stage: Stage, layout: &Layout) -> Result<Self, EnvError> {
        let (program, buffer) =
            (task.device().program(vec![stage])?, task.device().buffer(layout, task.columns())?);
        Ok(Self { program, buffer, field: layout.all() })
    }

    /// The present values: all of column 0's, then all of column 1's, and so on. With one agent, a column is a world.
    pub fn read(&mut self, task: &Task) -> Result<Vec<f64>, EnvError> {
        if self.buffer.worlds() != task.columns() || !self.buffer.device().shares_memory(task.device()) {
            return Err(EnvError::Argument("the probe was made for another task".to_owned()));
        }
        let bindings = [
            Bind::Write(&mut self.buffer),
            Bind::Nothing,
            Bind::Read(&task.state),
            Bind::Table(&task.settings),
            streets::read(task.streets()),
        ];
        self.program.run(task.columns(), bindings)?;
        Ok(self.buffer.read(self.field)?)
    }
}
