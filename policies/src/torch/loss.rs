//! The sum that libtorch differentiates.
//!
//! libtorch adds up a value's gradients in the order in which its readers were made, by a count that each thread keeps for
//! itself. A backward pass may be on another thread than the forward one, so all that it makes is one chain.

use tch::Tensor;

use crate::Result;

/// Values times their gradients.
#[derive(Default)]
pub(crate) struct Loss {
    values: Vec<Tensor>,
    pulls: Vec<Tensor>,
}

impl Loss {
    /// `value` is flat. Where there are several, the forward pass must have made them so.
    pub(crate) fn add(&mut self, value: &Tensor, pull: &Tensor) -> Result<()> {
        if value.requires_grad() {
            self.values.push(value.shallow_clone());
            self.pulls.push(pull.f_flatten(0, -1)?);
        }
        Ok(())
    }

    /// Those of values that it does not depend on are undefined. The last call frees what the forward pass kept.
    pub(crate) fn gradients(&self, wanted: &[&Tensor], is_last: bool) -> Result<Vec<Tensor>> {
        if self.values.is_empty() || wanted.is_empty() {
            return Ok(wanted.iter().map(|_| Tensor::new()).collect());
        }
        let terms =
            tch::with_grad(|| Tensor::f_cat(&self.values, 0)?.f_mul(&Tensor::f_cat(&self.pulls, 0)?))?;
        Ok(Tensor::f_run_backward(&[terms], wanted, !is_last, false)?)
    }
}
