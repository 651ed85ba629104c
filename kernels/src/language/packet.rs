//! What the members of a packet can do together.

use std::ops::Deref;

use super::{Context, Index, Int, Real};
use crate::{Lanes, Reals, Shared, kernel};

/// The [`Context`] of a [`PacketKernel`](crate::PacketKernel).
///
/// On the CPU a packet's members go in step and share their [`Index`] values. On a GPU each goes its own
/// way. So use those to choose what work is done and in what order, and masks to decide a member's result.
pub struct Packet<'k, L: Lanes> {
    pub(crate) context: &'k Context<L>,
    pub(crate) number: Index<L>,
    pub(crate) item: Int<L>,
}

#[kernel]
impl<L: Lanes> Deref for Packet<'_, L> {
    type Target = Context<L>;
    fn deref(&self) -> &Context<L> {
        self.context
    }
}

#[kernel]
impl<L: Lanes> Packet<'_, L> {
    /// The packet's number in its world.
    pub fn number(&self) -> Index<L> {
        self.number
    }

    /// The member's number among those of all the world's packets.
    pub fn item(&self) -> Int<L> {
        self.item
    }

    /// Reads `N` of this world's values in a row. `first` is clamped so that they all are in the field.
    pub fn get_run<const N: usize>(&self, field: Reals, first: impl Into<Index<L>>) -> [Real<L>; N] {
        reals(L::load_run(&self.0, field.span, first.into().0))
    }

    /// [`get_run`](Self::get_run) for a shared table.
    pub fn lookup_run<const N: usize>(&self, table: Shared<f64>, first: impl Into<Index<L>>) -> [Real<L>; N] {
        reals(L::lookup_run(&self.0, table.span, first.into().0))
    }

    /// The value of one of the members that are running.
    pub fn lead(&self, value: Int<L>) -> Index<L> {
        Index(L::lead(&self.0, value.0))
    }

    /// Runs `body` if `value` is `wanted`. On the CPU that is a scalar branch.
    pub fn case(&self, value: Index<L>, wanted: usize, body: impl Fn()) {
        L::case(&self.0, value.0, wanted as i32, body);
    }

    /// Runs `body` once for each member, with its value. Members with the same value run it together.
    pub fn by_value(&self, value: Int<L>, body: impl Fn(Index<L>)) {
        L::by_value(&self.0, value.0, |shared| body(Index(shared)));
    }

    /// Runs `body` with the place of each bit that is set, from the lowest. It cannot `exit_when`.
    pub fn each_bit(&self, bits: Index<L>, body: impl Fn(Index<L>)) {
        L::each_bit(&self.0, bits.0, |bit| body(Index(bit)));
    }

    /// `N` integers that start at zero, which the members that go in step share.
    pub fn cursors<const N: usize>(&self) -> Cursors<L, N> {
        const { assert!(N > 0) };
        Cursors(L::cursors())
    }

    /// Runs `body` with the cursor's value until that is negative, `limit` times at most. It cannot `exit_when`.
    pub fn follow(&self, cursor: &Cursors<L, 1>, limit: usize, body: impl Fn(Index<L>)) {
        L::follow(&self.0, &cursor.0, limit, |value| body(Index(value)));
    }
}

#[kernel]
fn reals<L: Lanes, const N: usize>(words: [L; N]) -> [Real<L>; N] {
    let mut reals = [Real::from(0.0); N];
    for (real, word) in reals.iter_mut().zip(words) {
        *real = Real(word);
    }
    reals
}

/// Variables of a [`Packet`], such as the stack of a walk through a tree. A write by any member is for all.
pub struct Cursors<L: Lanes, const N: usize>(L::Cursors<N>);

#[kernel]
impl<L: Lanes, const N: usize> Cursors<L, N> {
    /// Reads one variable. The index is clamped.
    pub fn get(&self, index: impl Into<Index<L>>) -> Index<L> {
        Index(L::cursor_load(&self.0, index.into().0))
    }

    /// Writes one variable. The index is clamped.
    pub fn set(&self, index: impl Into<Index<L>>, value: impl Into<Index<L>>) {
        L::cursor_store(&self.0, index.into().0, value.into().0);
    }
}
