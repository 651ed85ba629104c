//! Long recorded computations, in parts that share scratch and a table of constants.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::cpu::CHUNK;
use crate::layout::Span;
use crate::layout::sealed::Sealed;
use crate::stage::record_effects;
use crate::trace::Recording;
use crate::{Context, Field, Ints, Reals, Shared, TableLayout, Trace};

pub(crate) const SCRATCH_SLOT: usize = 5;
pub(crate) const TABLE_SLOT: usize = 6;

/// Recorded parts, with the scratch and the constants that only they see. It runs as a
/// [`Stage::routine`](crate::Stage::routine), in which slots 5 and 6 are its own.
///
/// On the CPU a block of worlds goes through all the parts with scratch that belongs to the thread,
/// so rows that are never touched cost nothing. A GPU has scratch for every world.
pub struct Routine {
    identity: u64,
    table: TableLayout,
    private: Private,
    parts: Vec<(String, Recording)>,
}

/// One recording of a [`Routine`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    routine: u64,
    number: usize,
}

/// The memory that a routine owns.
#[derive(Default)]
pub(crate) struct Private {
    pub(crate) rows: usize,
    /// The table's words in either precision.
    pub(crate) single: Vec<f32>,
    pub(crate) double: Vec<f64>,
}

/// Named recordings and the order in which they run.
pub(crate) struct Script {
    pub(crate) parts: Vec<(String, Recording)>,
    pub(crate) order: Vec<usize>,
    pub(crate) private: Option<Private>,
    /// Whether the CPU is to make no machine code for it.
    pub(crate) is_interpreted: bool,
    /// How many worlds a thread takes at once.
    pub(crate) chunk: usize,
}

impl Script {
    pub(crate) fn single(name: &str, recording: Recording) -> Self {
        let parts = vec![(name.to_owned(), recording)];
        Self { parts, order: vec![0], private: None, is_interpreted: false, chunk: CHUNK }
    }
}

impl Default for Routine {
    fn default() -> Self {
        Self::new()
    }
}

impl Routine {
    /// A routine with no parts.
    pub fn new() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            identity: MADE.fetch_add(1, Ordering::Relaxed),
            table: TableLayout::new(TABLE_SLOT),
            private: Private::default(),
            parts: Vec::new(),
        }
    }

    /// Adds `len` reals of scratch. They are undefined when the stage starts, and kept from part to part.
    pub fn reals(&mut self, len: usize) -> Reals {
        self.scratch(len)
    }

    /// Adds `len` integers of scratch. They are undefined when the stage starts, and kept from part to part.
    pub fn ints(&mut self, len: usize) -> Ints {
        self.scratch(len)
    }

    /// Adds constant reals.
    pub fn real_table(&mut self, values: &[f64]) -> Shared<f64> {
        self.append(values);
        self.table.reals(values.len())
    }

    /// Adds constant integers.
    pub fn int_table(&mut self, values: &[i32]) -> Shared<i32> {
        self.append(values);
        self.table.ints(values.len())
    }

    /// Records `body` now, as [`Stage::recorded`](crate::Stage::recorded) does. A GPU makes one kernel
    /// of it, so keep it under about 15,000 operations.
    pub fn record(&mut self, name: &str, body: impl FnOnce(&Context<Trace>)) -> Part {
        self.parts.push((name.to_owned(), record_effects(body)));
        Part { routine: self.identity, number: self.parts.len() - 1 }
    }

    fn scratch<T>(&mut self, len: usize) -> Field<T> {
        let span = Span::new(SCRATCH_SLOT, self.private.rows, len);
        self.private.rows += len;
        Field::new(span)
    }

    fn append<T: Sealed + Copy>(&mut self, values: &[T]) {
        self.private.single.extend(values.iter().map(|value| value.to_single()));
        self.private.double.extend(values.iter().map(|value| value.to_double()));
    }

    /// Keeps the parts that `order` names.
    pub(crate) fn into_script(self, stage: &str, order: &[Part]) -> Script {
        let mut recorded: Vec<_> = self.parts.into_iter().map(Some).collect();
        let (mut parts, mut places) = (Vec::new(), vec![0; recorded.len()]);
        let place = |part: &Part| {
            assert!(part.routine == self.identity, "`{stage}` lists a part of another routine");
            if let Some((name, recording)) = recorded[part.number].take() {
                places[part.number] = parts.len();
                parts.push((format!("{stage}: {name}"), recording));
            }
            places[part.number]
        };
        let order = order.iter().map(place).collect();
        Script { parts, order, private: Some(self.private), is_interpreted: false, chunk: CHUNK }
    }
}
