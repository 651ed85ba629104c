//! Reporting what has gone wrong in a task's worlds, and refusing buffers that are not its own.

use rollcage_contract::{EnvError, Step, VecEnv};
use rollcage_kernels::{Buffer, Layout};

use super::{Diverged, Task};

impl Task {
    /// The worlds that have diverged, each with what led to its last divergence.
    pub fn diverged(&self) -> Result<Vec<Diverged>, EnvError> {
        let mut all = self.model.watch.diverged(&self.state)?;
        all.iter_mut().for_each(|diverged| diverged.world = self.number(diverged.world));
        Ok(all)
    }

    /// The number of a column's world.
    fn number(&self, column: usize) -> usize {
        self.first + column % self.worlds()
    }

    /// Names the world that has lacked the most room for contacts, if any has.
    pub(super) fn check_contacts(&mut self) -> Result<(), EnvError> {
        let (Some(sum), Some(field), Some((_, capacity))) =
            (&mut self.overflows, self.model.watch.overflow(), self.model.robot.overflow())
        else {
            return Ok(());
        };
        if sum.of(&self.state)?[0] == 0.0 {
            return Ok(());
        }
        let needs = self.state.read(field)?.into_iter().map(|needed| needed as usize).enumerate();
        let (world, needed) = needs.rev().max_by_key(|(_, needed)| *needed).unwrap_or_default();
        Err(EnvError::Overflow { world: self.number(world), needed, capacity })
    }

    /// Names the earliest value that was not finite, if there was one.
    pub(super) fn check_values(&mut self) -> Result<(), EnvError> {
        if self.faults.of(&self.state)?[0] == 0.0 {
            return Ok(());
        }
        let (faulted, faults) =
            (self.state.read(self.model.watch.faulted)?, self.state.read(self.model.watch.fault)?);
        let faults = faults.chunks(3).enumerate().filter(|(world, _)| faulted[*world] != 0.0);
        let Some((column, fault)) = faults.min_by_key(|(_, fault)| (fault[1], fault[2])) else {
            return Ok(());
        };
        let what = self.model.suspects().into_iter().nth(fault[0] as usize).unwrap_or("a value".to_owned());
        Err(EnvError::NotFinite {
            what,
            world: self.number(column),
            episode: fault[1] as u32,
            step: fault[2] as u32,
        })
    }

    pub(super) fn check_buffer(&self, role: &str, buffer: &Buffer, layout: &Layout) -> Result<(), EnvError> {
        let (found, wanted) = ((buffer.worlds(), buffer.rows()), (self.columns(), layout.rows()));
        if found != wanted {
            return Err(EnvError::Argument(format!(
                "the {role} buffer's columns and rows are {found:?}, not {wanted:?}"
            )));
        }
        if !buffer.device().shares_memory(self.device()) {
            return Err(EnvError::Argument(format!("the {role} buffer is not on the task's device")));
        }
        Ok(())
    }

    pub(super) fn check_step(&self, out: &Step) -> Result<(), EnvError> {
        let (found, layouts) = (out.images.len(), &self.layout().images);
        if found != layouts.len() {
            return Err(EnvError::Argument(format!("the step has {found} images, not {}", layouts.len())));
        }
        out.images
            .iter()
            .zip(layouts)
            .try_for_each(|(image, layout)| self.check_buffer("image", image, layout))?;
        self.check_buffer("step", &out.values, &self.layout().values)
    }
}
