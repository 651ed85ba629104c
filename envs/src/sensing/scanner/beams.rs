//! Where a lidar's readings lie in the world, for pictures.

use rollcage_render::Rays;
use rollcage_sim::scene::model::{Pose, Vector};

use super::Scanner;
use crate::TaskModel;

/// One of a scenario's lidars.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LidarView {
    /// The name of its reading.
    pub quantity: String,
    /// The scenery's frame that carries it.
    pub frame: usize,
    /// The direction of each value of a reading, which is that of the middle of its pool.
    pub beams: Vec<Vector>,
    /// The direction of each ray of a level fan, in rad. Empty if it has rays that are not level.
    pub azimuths: Vec<f64>,
    /// How many control steps a reading lasts.
    pub period: usize,
    /// The least that it reads, in m.
    pub near: f64,
    /// What a miss reads, in m.
    pub far: f64,
    /// Where it is in its frame.
    pub pose: Pose,
}

impl LidarView {
    /// The points that a reading has hit, if the lidar's frame is at `carrier`.
    pub fn returns(&self, carrier: &Pose, ranges: &[f64]) -> Vec<Vector> {
        let hits = self.beams.iter().zip(ranges).filter(|(_, range)| (**range as f32) < self.far as f32);
        hits.map(|(beam, range)| (carrier * self.pose).transform_point(&(beam * *range).into()).coords)
            .collect()
    }
}

impl TaskModel {
    /// The scenario's lidars.
    #[doc(hidden)]
    pub fn lidars(&self) -> Vec<LidarView> {
        let describe = |Scanner { view, rays, pool, limits, .. }: &Scanner| {
            let Rays::Fan { azimuths, elevations } = rays else { return None };
            let ring = |up: &f64| {
                let (level, rise) = (up.cos(), up.sin());
                let middles = azimuths.chunks(*pool).map(|pool| pool.iter().sum::<f64>() / pool.len() as f64);
                middles.map(move |turn| Vector::new(level * turn.cos(), level * turn.sin(), rise))
            };
            let (quantity, beams) = (view.key.clone(), elevations.iter().flat_map(ring).collect());
            Some(LidarView {
                quantity,
                frame: view.place.frame,
                beams,
                pose: view.place.pose,
                azimuths: if elevations[..] == [0.0] { azimuths.clone() } else { Vec::new() },
                period: view.period,
                near: limits[0],
                far: limits[1],
            })
        };
        self.sensing.scanners.iter().filter_map(describe).collect()
    }
}
