//! Reading from running worlds what a picture marks: the tracked point, the goals and the lidars' returns.

use miette::{IntoDiagnostic, Result};
use rollcage_contract::VecEnv;
use rollcage_envs::{LidarView, Probe, Task, TaskModel};
use rollcage_render::Still;
use rollcage_sim::scene::model::Vector;

pub(crate) struct Survey {
    places: Probe,
    lidars: Vec<(LidarView, Probe)>,
}

/// Where a lidar is, and the points that it has hit.
pub(crate) type Scan = (Vector, Vec<Vector>);

impl Survey {
    pub(crate) fn new(model: &TaskModel, task: &Task) -> Result<Self> {
        let goals: String = model.commands().map(|name| format!(", {name}.position")).collect();
        let places = task.probe(&format!("[{}{goals}]", model.tracked())).into_diagnostic()?;
        let lidar = |view: LidarView| task.probe(&view.quantity).map(|probe| (view, probe)).into_diagnostic();
        Ok(Self { places, lidars: model.lidars().into_iter().map(lidar).collect::<Result<_>>()? })
    }

    /// For each world, the tracked point and then each goal.
    pub(crate) fn places(&mut self, task: &Task) -> Result<Vec<Vec<Vector>>> {
        let values = self.places.read(task).into_diagnostic()?;
        let points = |row: &[f64]| row.chunks(3).map(Vector::from_row_slice).collect();
        Ok(values.chunks(values.len() / task.columns()).take(task.worlds()).map(points).collect())
    }

    /// Each lidar's scan, in the worlds of these stills.
    pub(crate) fn scans(&mut self, task: &Task, stills: &[Still]) -> Result<Vec<Vec<Scan>>> {
        let mut all = vec![Vec::new(); stills.len()];
        for (lidar, probe) in &mut self.lidars {
            let readings = probe.read(task).into_diagnostic()?;
            for ((scans, still), ranges) in all.iter_mut().zip(stills).zip(readings.chunks(lidar.beams.len()))
            {
                let carrier = still.frame(lidar.frame);
                scans.push(((carrier * lidar.pose).translation.vector, lidar.returns(&carrier, ranges)));
            }
        }
        Ok(all)
    }
}
