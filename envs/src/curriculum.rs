//! Numbers that move as training goes on.

use rollcage_contract::Progress;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::Shared;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::check_name;
use crate::scope::Vocabulary;
use crate::{Quantity, TaskConfig};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CurriculumConfig {
    /// The value when training begins.
    from: f64,
    /// The value in the end, and in every evaluation.
    to: f64,
    /// The environment steps over which the value moves evenly; with `factor`, the steps between changes.
    steps: u64,
    /// Makes the value change in jumps, each by this factor, until it reaches `to`.
    factor: Option<f64>,
}

impl CurriculumConfig {
    fn check(&self) -> Result<(), Invalid> {
        Bound::Any.check("from", self.from)?;
        Bound::Any.check("to", self.to)?;
        Bound::Positive.check("steps", self.steps as f64)?;
        let Some(factor) = self.factor else { return Ok(()) };
        let ratio = self.to / self.from;
        if factor > 0.0 && ratio.is_finite() && ratio > 0.0 && (factor - 1.0) * (ratio - 1.0) > 0.0 {
            return Ok(());
        }
        Err(Invalid::new("factor", format!("a factor of {factor} never takes {} to {}", self.from, self.to)))
    }

    pub(crate) fn value(&self, progress: Progress) -> f64 {
        let Progress::Steps(steps) = progress else { return self.to };
        let value = match self.factor {
            Some(factor) => self.from * factor.powf((steps / self.steps) as f64),
            None => self.from + (self.to - self.from) * steps as f64 / self.steps as f64,
        };
        value.clamp(self.from.min(self.to), self.from.max(self.to))
    }
}

/// Checks the curricula, and gives each a quantity that reads its entry of `values`.
pub(crate) fn add_curricula(
    config: &TaskConfig,
    values: Shared<f64>,
    vocabulary: &mut Vocabulary,
) -> Result<(), Invalid> {
    for (number, (name, curriculum)) in config.curriculum.iter().enumerate() {
        let key = format!("curriculum.{name}");
        check_name("curriculum", name)?;
        curriculum.check().map_err(|fault| fault.within(&key))?;
        let quantity =
            Quantity::new("The curriculum's present value.", "1", move |k| k.lookup(values, number).into());
        vocabulary.quantities.insert(key, quantity.privileged());
    }
    Ok(())
}
