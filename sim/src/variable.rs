//! Values that each episode draws anew, for what lies outside physics.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Layout, Real, Reals, Stream, Trace};

use crate::draw::{Drawn, Randomization};

/// What one table of `randomize` draws, in a field of its own.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The table, such as `randomize.sky`.
    pub key: String,
    /// This episode's values.
    pub field: Reals,
    drawn: Drawn,
}

impl Variable {
    /// Adds the field `key` to the state. Every value that can be drawn must be within `bound`.
    pub fn new(
        key: &str,
        how: &Randomization,
        (nominal, bound): (&[f64], Bound),
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let drawn = Drawn::new(how, nominal, bound, "its nominal value")?;
        Ok(Self { key: key.to_owned(), field: state.reals(key, nominal.len()), drawn })
    }

    /// Draws this world's values.
    pub fn draw(&self, k: &Context<Trace>, stream: Stream<Trace>, strength: Real<Trace>) {
        self.drawn.draw(k, stream, &self.key, strength, self.field);
    }
}
