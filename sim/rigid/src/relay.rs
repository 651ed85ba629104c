//! Passing recorded values from one part of a step to later ones.

use rollcage_kernels::{Reals, Routine};

use crate::math::{K, Real};

/// A value that an earlier part has worked out. One that is known while recording stays known.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kept {
    Known(f64),
    Stored(Reals),
}

impl Kept {
    pub(crate) fn get(self, k: &K) -> Real {
        match self {
            Self::Known(value) => value.into(),
            Self::Stored(field) => k.get(field, 0),
        }
    }
}

pub(crate) fn fetch(k: &K, kept: &[Kept]) -> Vec<Real> {
    kept.iter().map(|kept| kept.get(k)).collect()
}

/// Scratch that grows while a part is being recorded.
pub(crate) struct Relay {
    room: Reals,
    used: usize,
}

impl Relay {
    /// Lets `record` record parts that keep values, and then adds the scratch that those took.
    pub(crate) fn with<T>(routine: &mut Routine, record: impl FnOnce(&mut Routine, &mut Self) -> T) -> T {
        // The routine is borrowed while it records, so the rows are named by a stand-in of the same size.
        let (first, mut stand_in) = (routine.reals(0).start(), Routine::new());
        stand_in.reals(first);
        let mut relay = Self { room: stand_in.reals(i32::MAX as usize - first), used: 0 };
        let result = record(routine, &mut relay);
        assert_eq!(routine.reals(relay.used).start(), first, "scratch was added while a relay was open");
        result
    }

    pub(crate) fn keep(&mut self, k: &K, value: Real) -> Kept {
        value.constant().map_or_else(
            || {
                let field = self.room.slice(self.used, 1);
                self.used += 1;
                k.set(field, 0, value);
                Kept::Stored(field)
            },
            Kept::Known,
        )
    }

    pub(crate) fn keep_all(&mut self, k: &K, values: &[Real]) -> Vec<Kept> {
        values.iter().map(|value| self.keep(k, *value)).collect()
    }
}
