//! Learning from each sample's mirror image too. The second half of a minibatch is then the image of the first.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Mirror};
use rollcage_kernels::{Context, Index, Mask, Real, Reals, Stage, Trace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::loss::LossFields;
use super::records::{Records, Series};
use crate::{Distribution, PolicyConfig};

/// Uses the robot's left-right symmetry. Either way may be given, or both.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SymmetryConfig {
    /// Whether each sample's mirror image is learned from as well, with the sample's own probability and advantage.
    pub augment: bool,
    /// The weight of the mean square between the mean action for an image, and the image of the mean action.
    pub loss: Option<f64>,
}

impl SymmetryConfig {
    pub(super) fn check(&self, policy: &PolicyConfig, contract: &Contract) -> Result<(), Invalid> {
        Bound::Positive.check_all("train.symmetry.loss", self.loss.as_slice())?;
        if !self.augment && self.loss.is_none() {
            return Err(Invalid::new(
                "train.symmetry",
                "would do nothing without `augment = true` or a `loss`",
            ));
        }
        let is_plain = policy.kind().is_none()
            && policy.memory.is_none()
            && policy.distribution == Distribution::Gaussian;
        if !is_plain || !contract.images.is_empty() {
            return Err(Invalid::new(
                "train.symmetry",
                "needs a Gaussian policy without `memory`, `head` or images",
            ));
        }
        Ok(())
    }
}

/// What one network's minibatches need for their images.
#[derive(Clone, Copy)]
pub(super) struct Reflection<'a> {
    pub(super) config: SymmetryConfig,
    pub(super) observation: &'a Mirror,
    /// The critic has none.
    pub(super) action: Option<&'a Mirror>,
}

fn is_image(k: &Context<Trace>, records: &Records) -> Mask<Trace> {
    k.world().ge(records.minibatches.pass as i32)
}

fn reflect(mirror: &Mirror, value: impl Fn(usize) -> Real<Trace>) -> Vec<Real<Trace>> {
    mirror.entries().map(|(source, sign, offset)| value(source).mul_add(sign, offset)).collect()
}

impl Reflection<'_> {
    /// Follows the gathering of a minibatch, both of whose halves are then the same.
    pub(super) fn mirror(&self, records: &Records, series: &Series) -> Stage {
        let Series { scaling, observation, .. } = *series;
        Stage::recorded("mirror", |k| {
            k.when(is_image(k, records), || {
                let raw = reflect(self.observation, |entry| {
                    scaling.undo(k, entry.into(), k.get(observation, entry))
                });
                for (entry, value) in raw.into_iter().enumerate() {
                    k.set(observation, entry, scaling.apply(k, Index::from(entry), value));
                }
                let action = self
                    .action
                    .into_iter()
                    .flat_map(|mirror| reflect(mirror, |at| k.get(records.acted.action, at)));
                action.enumerate().for_each(|(at, value)| k.set(records.acted.action, at, value));
            });
        })
    }

    /// Follows a loss that knows nothing of images. It leaves the statistics to the originals, and for an actor adds
    /// the mirror loss as the last of them.
    pub(super) fn weigh(&self, records: &Records, series: &Series, fields: LossFields) -> Stage {
        let scale_all = |k: &Context<Trace>, field: Reals, factor: Real<Trace>| {
            k.repeat(field.len(), |row| {
                k.set(field, row, factor.gt(0.0).select(k.get(field, row) * factor, 0.0))
            });
        };
        Stage::recorded("weigh images", |k| {
            let is_image = is_image(k, records);
            scale_all(
                k,
                fields.gradients,
                if self.config.augment { 0.5.into() } else { (!is_image).to_real() },
            );
            scale_all(k, fields.statistics, (!is_image).to_real());
            let Some(mirror) = self.action else { return };
            let last = fields.statistics.len() - 1;
            k.set(fields.statistics, last, 0.0);
            k.when(is_image, || {
                let (size, original) = (mirror.sources.len(), k.world() - records.minibatches.pass as i32);
                let (means, weight) = (
                    k.window(fields.outputs, original, 0, size),
                    k.get(series.weight, 0) * (1.0 / size as f64),
                );
                let pull = weight * k.lookup(records.share, 0) * (2.0 * self.config.loss.unwrap_or(0.0));
                for (at, wanted) in reflect(mirror, |at| means.get(at)).into_iter().enumerate() {
                    let error = k.get(fields.outputs, at) - wanted;
                    k.add(fields.gradients, at, error * pull);
                    k.add(fields.statistics, last, error.square() * weight);
                }
            });
        })
    }
}
