//! Running worlds as the host takes pictures of them.

use rollcage_contract::{EnvError, VecEnv};
use rollcage_kernels::{Layout, Stage};
use rollcage_render::{Still, World};

use super::{Probe, Task};

impl Task {
    /// How each world looks now to its first agent, in the terms of [`TaskModel::scenery`](crate::TaskModel::scenery).
    #[doc(hidden)]
    pub fn stills(&mut self) -> Result<Vec<Still>, EnvError> {
        let mut probe = self.stills.take().map_or_else(|| self.probe_of_stills(), Ok)?;
        let rows = probe.read(self)?;
        self.stills = Some(probe);
        Ok(rows
            .chunks(rows.len() / self.columns())
            .take(self.worlds())
            .map(|rows| Still::from_rows(rows.to_vec()))
            .collect())
    }

    fn probe_of_stills(&self) -> Result<Probe, EnvError> {
        let scenery = self.model.scenery().map_err(|fault| EnvError::Argument(fault.to_string()))?;
        let mut layout = Layout::new(0);
        let field = layout.reals("still", World::rows(&scenery));
        self.device().check_room((field.len() * self.columns()) as u64)?;
        let stage = Stage::recorded("still", |k| self.model.still(k, &scenery).store(k, field));
        Probe::new(self, stage, &layout)
    }
}
