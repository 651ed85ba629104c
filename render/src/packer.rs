//! Filling a shared table.

use rollcage_kernels::{Device, Result, Shared, Table, TableLayout};

/// A kernel may name an array that it never reads, so none is shorter than its longest run.
const SHORTEST: usize = 32;

/// Arrays on their way into one table.
pub(crate) struct Packer {
    layout: TableLayout,
    reals: Vec<(Shared<f64>, Vec<f64>)>,
    ints: Vec<(Shared<i32>, Vec<i32>)>,
    len: usize,
}

impl Packer {
    pub(crate) fn new(slot: usize) -> Self {
        Self { layout: TableLayout::new(slot), reals: Vec::new(), ints: Vec::new(), len: 0 }
    }

    pub(crate) fn reals(&mut self, values: Vec<f64>) -> Shared<f64> {
        let values = self.padded(values);
        let array = self.layout.reals(values.len());
        self.reals.push((array, values));
        array
    }

    pub(crate) fn ints(&mut self, values: Vec<i32>) -> Shared<i32> {
        let values = self.padded(values);
        let array = self.layout.ints(values.len());
        self.ints.push((array, values));
        array
    }

    /// How many values it has.
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn finish(self, device: &Device) -> Result<Table> {
        device.check_room(self.len as u64)?;
        let mut table = device.table(&self.layout)?;
        self.reals.into_iter().try_for_each(|(array, values)| table.write(array, &values))?;
        self.ints.into_iter().try_for_each(|(array, values)| table.write(array, &values))?;
        Ok(table)
    }

    /// Whole cache lines, so that the next array starts on one.
    fn padded<T: Clone + Default>(&mut self, mut values: Vec<T>) -> Vec<T> {
        values.resize(values.len().max(1).next_multiple_of(SHORTEST), T::default());
        self.len += values.len();
        values
    }
}
