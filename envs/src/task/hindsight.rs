//! Finding out where an episode got to, and giving it that place as its goal.

use rollcage_contract::settings::Invalid;
use rollcage_contract::{EnvError, Step, VecEnv};
use rollcage_kernels::{Bind, Program};

use super::{Probe, Task};

/// Made when first used.
#[derive(Default)]
pub(super) struct Hindsight {
    probe: Option<(String, Probe)>,
    forget: Option<Program>,
}

impl Task {
    pub(super) fn read_again(&mut self, expression: &str) -> Result<Vec<f64>, EnvError> {
        let (text, mut probe) = match self.hindsight.probe.take().filter(|kept| kept.0 == expression) {
            Some(kept) => kept,
            None => (expression.to_owned(), self.probe(expression)?),
        };
        let values = probe.read(self)?;
        self.hindsight.probe = Some((text, probe));
        Ok(values)
    }

    pub(super) fn aim(&mut self, name: &str, positions: &[f64], out: &mut Step) -> Result<(), EnvError> {
        let (columns, refuse) = (self.columns(), |why: String| Err(EnvError::Argument(why)));
        let Some((_, command)) =
            self.model.commands().zip(&self.model.commands).find(|known| known.0 == name)
        else {
            return refuse(Invalid::unknown("commands", "command", name, self.model.commands()).to_string());
        };
        if positions.len() != 3 * columns {
            return refuse(format!("a goal's position has 3 values, not {}", positions.len() / columns));
        }
        let Some(shifts) = command.shifts_to(positions) else {
            return refuse(format!("`commands.{name}` needs a `position_range`, and no `figure_eight`"));
        };
        self.state.write(command.shift, &shifts)?;
        let forget = match &mut self.hindsight.forget {
            Some(program) => program,
            empty => empty.insert(self.state.device().program(vec![self.model.forget()])?),
        };
        let (results, state) = (Bind::Write(&mut out.values), Bind::Write(&mut self.state));
        forget.run(columns, [results, Bind::Nothing, state, Bind::Table(&self.settings)])?;
        self.observe(out)
    }
}
