//! Checks on numbers, which hold for what is made in code as for what is read.

use super::Compiler;
use crate::Error;
use crate::model::{Limit, Pose, Softness, Surface, pose_numbers};
use crate::scene::Entity;

impl Compiler<'_> {
    /// The numbers fit in single precision.
    pub(super) fn check_finite(&self, entity: Entity, what: &str, values: &[f64]) -> Result<(), Error> {
        let holds = values.iter().all(|value| (*value as f32).is_finite());
        self.require(entity, holds, || format!("its {what} must be finite and within ±3e38"))
    }

    pub(super) fn check_not_negative(&self, entity: Entity, what: &str, values: &[f64]) -> Result<(), Error> {
        self.check_finite(entity, what, values)?;
        self.require(entity, values.iter().all(|value| *value >= 0.0), || {
            format!("its {what} cannot be negative")
        })
    }

    pub(super) fn check_pose(&self, entity: Entity, pose: &Pose) -> Result<(), Error> {
        self.check_finite(entity, "pose", &pose_numbers(pose))
    }

    pub(super) fn check_range(
        &self,
        entity: Entity,
        what: &str,
        range: Option<[f64; 2]>,
    ) -> Result<(), Error> {
        let Some([low, high]) = range else { return Ok(()) };
        self.require(entity, low <= high, || {
            format!("its {what} is {low} to {high}; put the lower end first")
        })
    }

    pub(super) fn check_softness(&self, entity: Entity, softness: &Softness) -> Result<(), Error> {
        self.check_finite(entity, "`solimp`", &softness.solimp)?;
        self.check_finite(entity, "`solref`", &softness.solref)?;
        let [first, second] = softness.solref;
        self.require(entity, (first > 0.0) == (second > 0.0), || {
            format!("its `solref` is {first} {second}; both numbers must be positive, or neither")
        })
    }

    pub(super) fn check_limit(&self, entity: Entity, limit: Option<Limit>) -> Result<(), Error> {
        let Some(limit) = limit else { return Ok(()) };
        self.check_range(entity, "range", Some(limit.range))?;
        self.check_softness(entity, &limit.softness)
    }

    pub(super) fn check_surface(&self, entity: Entity, surface: &Surface) -> Result<(), Error> {
        self.require(
            entity,
            matches!(surface.condim, 1 | 3 | 4 | 6),
            || "its `condim` must be 1, 3, 4 or 6",
        )?;
        self.check_not_negative(entity, "friction", &surface.friction)?;
        self.check_finite(entity, "margin and gap", &[surface.margin, surface.gap])?;
        self.check_softness(entity, &surface.softness)
    }
}
