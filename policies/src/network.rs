//! The seam between a network engine and the distributions and losses above it.

use rollcage_kernels::{Buffer, Reals, Snapshot};

use crate::{Flat, Result};

/// Where the values of some named inputs or outputs are: a buffer, and a field of it for each name.
/// An image's field holds its bytes, four to a row, as a step's does.
pub type Ports<'a, B> = (B, &'a [(&'a str, Reals)]);

/// The input that, in a batch of sequences, is 0 where a recurrent state starts again and else 1.
pub(crate) const CONTINUES: &str = "continues";

/// A network that maps named inputs to named outputs, for each column of a buffer.
pub trait Network: Send {
    /// Computes the outputs. With `remember`, it keeps what [`backward`](Self::backward) needs.
    fn forward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        outputs: Ports<'_, &mut Buffer>,
        remember: bool,
    ) -> Result<()>;

    /// From a loss's gradient for each output of the last remembered pass, finds its gradient for the
    /// parameters, summed over the columns, and for the inputs if they are asked for.
    fn backward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        output_gradients: Ports<'_, &Buffer>,
        input_gradients: Option<Ports<'_, &mut Buffer>>,
    ) -> Result<()>;

    /// The parameters, in an order of the engine's own. It may have padding, whose gradient is zero.
    fn parameters(&self) -> Flat;

    /// Their gradients from the last backward pass.
    fn gradients(&self) -> Flat;

    /// Replaces the parameters with numbers that this network, or one made like it, gave.
    fn set_parameters(&mut self, parameters: Flat);

    /// Names the numbers of a vector that is in the order of the parameters, as the graph's tensors.
    fn unpack(&self, packed: &Flat) -> Snapshot;

    /// The reverse of [`unpack`](Self::unpack). A tensor that is missing or misshapen is named.
    fn pack(&self, tensors: &Snapshot) -> Result<Flat>;

    /// Every tensor of the graph: the parameters, and those that are frozen.
    fn weights(&self) -> Snapshot {
        self.unpack(&self.parameters())
    }

    /// Replaces the weights.
    fn load(&mut self, tensors: &Snapshot) -> Result<()> {
        self.set_parameters(self.pack(tensors)?);
        Ok(())
    }
}
