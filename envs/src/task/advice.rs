//! Asking the expert, and reading what its relative commands are added to.

use rollcage_contract::{EnvError, Relative, VecEnv};
use rollcage_kernels::{Bind, Buffer, Layout, Stage};

use super::stages::checked;
use super::{Probe, Task};
use crate::{Scope, TaskModel};

impl TaskModel {
    fn adviser(&self) -> Stage {
        let action = &self.contract().action;
        Stage::recorded("advise", |k| {
            let outputs = checked(self.advice(&Scope::new(k, &self.vocabulary)));
            for (row, output) in outputs.iter().cycle().take(action.size()).enumerate() {
                let is_added = action
                    .drives
                    .get(row % outputs.len())
                    .is_some_and(|drive| drive.relative == Some(Relative::Step));
                k.set(
                    self.step_layout.action,
                    row,
                    if is_added && row >= outputs.len() { 0.0.into() } else { *output },
                );
            }
        })
    }
}

impl Task {
    /// Fills an action buffer with the expert's next control step. The other steps of a chunk hold that one's
    /// targets, so the expert is at its best in the [unchunked](TaskModel::unchunked) task.
    pub fn advise(&mut self, actions: &mut Buffer) -> Result<(), EnvError> {
        self.check_buffer("action", actions, &self.layout().actions)?;
        let program = match &mut self.adviser {
            Some(program) => program,
            _ if !self.model.has_expert() => {
                return Err(EnvError::Argument("the scenario has no `[expert]`".to_owned()));
            }
            empty => empty.insert(self.state.device().program(vec![self.model.adviser()])?),
        };
        let (state, settings) = (Bind::Read(&self.state), Bind::Table(&self.settings));
        Ok(program.run(self.state.worlds(), [Bind::Nothing, Bind::Write(actions), state, settings])?)
    }

    /// For each value of one control step's action, the measured position that it is added to, in its own unit, or
    /// zero if it is not relative. All of world 0's come first.
    pub fn measured(&mut self) -> Result<Vec<f64>, EnvError> {
        let mut probe = self.gauge.take().map_or_else(|| self.gauge(), Ok)?;
        let values = probe.read(self)?;
        self.gauge = Some(probe);
        Ok(values)
    }

    fn gauge(&self) -> Result<Probe, EnvError> {
        let mut layout = Layout::new(0);
        let field = layout.reals("measured", self.contract().action.names.len());
        let stage = Stage::recorded("measure", |k| {
            let values =
                self.model.robot.articulated().map(|robot| robot.control.measured(k, robot.physics.state()));
            for row in 0..field.len() {
                k.set(field, row, values.as_ref().map_or(0.0.into(), |values| values[row]));
            }
        });
        Probe::new(self, stage, &layout)
    }
}
