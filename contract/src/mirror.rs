//! How a vector changes when a robot's left and right change places.

/// The mirror image of an observation or an action, one entry for each of its values.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Mirror {
    /// The position of the original value that each comes from.
    pub sources: Vec<usize>,
    /// The factor on that value: 1 or −1.
    pub signs: Vec<f64>,
    /// What is then added.
    pub offsets: Vec<f64>,
}

impl Mirror {
    /// Adds a value.
    pub fn push(&mut self, source: usize, sign: f64, offset: f64) {
        self.sources.push(source);
        self.signs.push(sign);
        self.offsets.push(offset);
    }

    /// Each value's source, sign and offset.
    pub fn entries(&self) -> impl Iterator<Item = (usize, f64, f64)> {
        (0..self.sources.len()).map(|at| (self.sources[at], self.signs[at], self.offsets[at]))
    }

    /// The mirror image of `values`.
    pub fn apply(&self, values: &[f64]) -> Vec<f64> {
        self.entries().map(|(source, sign, offset)| sign * values[source] + offset).collect()
    }
}

impl FromIterator<(usize, f64, f64)> for Mirror {
    fn from_iter<I: IntoIterator<Item = (usize, f64, f64)>>(entries: I) -> Self {
        let mut mirror = Self::default();
        entries.into_iter().for_each(|(source, sign, offset)| mirror.push(source, sign, offset));
        mirror
    }
}
