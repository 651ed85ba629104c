//! What the members of a packet can do together.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{Context, Index, Int, Real, Vec3};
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

    /// Opens `N` of this world's values in a row. `first` is clamped so that they all are in the field.
    pub fn get_run<const N: usize>(&self, field: Reals, first: impl Into<Index<L>>) -> Run<'_, L, N> {
        Run(L::run(&self.0, field.span, false, first.into().0, N), PhantomData)
    }

    /// [`get_run`](Self::get_run) for a shared table.
    pub fn lookup_run<const N: usize>(
        &self,
        table: Shared<f64>,
        first: impl Into<Index<L>>,
    ) -> Run<'_, L, N> {
        Run(L::run(&self.0, table.span, true, first.into().0, N), PhantomData)
    }

    /// Runs `body` as a function of its own on the CPU, which is compiled once however often it is used.
    /// Compile time grows much faster than a function's size. Pass values in and out, and no cells.
    pub fn apart<R>(&self, body: impl Fn(&Packet<'_, L>) -> R) -> R {
        let (number, item) = (self.number, self.item);
        L::apart(&self.0, |frame| body(&Packet { context: &Context(frame), number, item }))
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

/// Some values in a row, whose place has been checked once.
#[derive(Clone, Copy)]
pub struct Run<'k, L: Lanes, const N: usize>(L::Run, PhantomData<&'k Context<L>>);

#[kernel]
impl<L: Lanes, const N: usize> Run<'_, L, N> {
    /// Reads one value.
    pub fn at(self, place: usize) -> Real<L> {
        assert!(place < N, "a place is outside its run");
        // SAFETY: the run has `N` values, and borrows a context of its launch.
        Real(unsafe { L::run_load(&self.0, place) })
    }

    /// Reads three values, from `first` on.
    pub fn vec3(self, first: usize) -> Vec3<L> {
        Vec3::from_fn(|axis| self.at(first + axis))
    }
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
