//! The moving frames that geoms are fixed to.

use rollcage_kernels::Routine;
use rollcage_scene::Model;
use rollcage_scene::model::Pose;

use super::storage::Rows;
use super::vectors::{frame_row, row_frame};
use crate::contact::Pairs;
use crate::math::{Index, K, Transform};

/// Where a geom is fixed.
#[derive(Clone, Copy, Default)]
pub(super) struct Mount {
    pub(super) carrier: usize,
    /// In the carrier's frame.
    pub(super) pose: Pose,
}

/// A carrier is a body that has a joint, a mocap body, or the world. Only carriers are placed at each
/// step; a geom is placed when something has come near it.
pub(super) struct Carriers {
    pub(super) bodies: Vec<usize>,
    /// By geom. None for one that is in no candidate.
    pub(super) mounts: Vec<Option<Mount>>,
    frames: Rows<12>,
}

impl Carriers {
    pub(super) fn new(model: &Model, pairs: &Pairs, routine: &mut Routine) -> Self {
        let (mut bodies, mut mounts) = (Vec::new(), vec![None; model.geoms.len()]);
        for geom in pairs.candidates.iter().flat_map(|candidate| candidate.geoms) {
            mounts[geom].get_or_insert_with(|| {
                let (mut body, mut pose) = (model.geoms[geom].body, model.geoms[geom].pose);
                while body != 0 && model.bodies[body].joints.is_empty() && model.bodies[body].mocap.is_none()
                {
                    pose = model.bodies[body].pose * pose;
                    body = model.bodies[body].parent;
                }
                let carrier = bodies.iter().position(|known| *known == body).unwrap_or_else(|| {
                    bodies.push(body);
                    bodies.len() - 1
                });
                Mount { carrier, pose }
            });
        }
        Self { frames: Rows::new(routine, bodies.len()), bodies, mounts }
    }

    pub(super) fn mount(&self, geom: usize) -> Mount {
        self.mounts[geom].unwrap_or_default()
    }

    pub(super) fn place(&self, k: &K, bodies: &[Transform]) {
        for (carrier, body) in self.bodies.iter().enumerate() {
            self.frames.set(k, carrier, frame_row(&bodies[*body]));
        }
    }

    pub(super) fn frame(&self, k: &K, carrier: Index) -> Transform {
        row_frame(self.frames.get(k, carrier))
    }
}
