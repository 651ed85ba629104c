//! Tables, lists and variables, as collision detection uses them.

use rollcage_kernels::{Cell, Element, Ints, Position, Reals, Routine, Shared, Trace};

use crate::math::{Index, K, Mask, Real, Vec3};

pub(super) type Int = rollcage_kernels::Int<Trace>;

/// A constant table with `N` numbers in a row.
pub(super) struct Table<T, const N: usize>([Shared<T>; N]);

/// One column of `rows`. It is never empty, since a kernel cannot index an empty array.
fn column<T: Copy + Default, const N: usize>(rows: &[[T; N]], column: usize) -> Vec<T> {
    if rows.is_empty() { vec![T::default()] } else { rows.iter().map(|row| row[column]).collect() }
}

impl<T: Element, const N: usize> Table<T, N> {
    pub(super) fn row(&self, k: &K, row: impl Position<Trace>) -> [T::Value<Trace>; N] {
        self.0.map(|column| k.lookup(column, row))
    }
}

impl<const N: usize> Table<f64, N> {
    pub(super) fn reals(routine: &mut Routine, rows: impl IntoIterator<Item = [f64; N]>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        Self(std::array::from_fn(|number| routine.real_table(&column(&rows, number))))
    }
}

impl Table<f64, 3> {
    pub(super) fn vector(&self, k: &K, row: impl Position<Trace>) -> Vec3 {
        let [x, y, z] = self.row(k, row);
        Vec3::new(x, y, z)
    }
}

impl<const N: usize> Table<i32, N> {
    pub(super) fn ints(routine: &mut Routine, rows: impl IntoIterator<Item = [usize; N]>) -> Self {
        let rows: Vec<_> = rows.into_iter().map(|row| row.map(|value| value as i32)).collect();
        Self(std::array::from_fn(|number| routine.int_table(&column(&rows, number))))
    }

    pub(super) fn indices(&self, k: &K, row: Index) -> [Index; N] {
        self.0.map(|column| k.lookup_index(column, row))
    }
}

/// Scratch with `N` numbers in a row.
pub(super) struct Rows<const N: usize>([Reals; N]);

impl<const N: usize> Rows<N> {
    pub(super) fn new(routine: &mut Routine, len: usize) -> Self {
        // An odd length keeps the columns out of each other's cache sets.
        Self(std::array::from_fn(|_| routine.reals(len | 1)))
    }

    pub(super) fn get(&self, k: &K, row: impl Position<Trace>) -> [Real; N] {
        self.0.map(|column| k.get(column, row))
    }

    pub(super) fn set(&self, k: &K, row: impl Position<Trace>, values: [Real; N]) {
        self.0.iter().zip(values).for_each(|(column, value)| k.set(*column, row, value));
    }

    /// Runs `body` with the number and the values of each of a world's first `count` rows.
    pub(super) fn each(&self, k: &K, count: Int, body: impl Fn(Index, [Real; N])) {
        k.repeat_while(self.0[0].len(), |row| count.gt(row), |row| body(row, self.get(k, row)));
    }

    pub(super) fn column(&self, number: usize) -> Reals {
        self.0[number]
    }
}

/// Numbers that a block shares, each with the worlds that asked for it.
pub(super) struct Shortlist {
    count: Ints,
    items: Ints,
    present: Ints,
}

impl Shortlist {
    pub(super) fn new(routine: &mut Routine, capacity: usize) -> Self {
        Self { count: routine.ints(1), items: routine.ints(capacity), present: routine.ints(capacity) }
    }

    pub(super) fn clear(&self, k: &K) {
        k.set_for_block(self.count, 0, 0);
    }

    pub(super) fn push(&self, k: &K, item: impl Into<Index>) {
        let place = k.get_for_block(self.count, 0);
        k.set_for_block(self.count, 0, place + 1);
        k.set_for_block(self.items, place, item);
        k.set_for_block(self.present, place, 0);
        k.set(self.present, place, 1);
    }

    /// Runs `body` in every world with each item, and whether this world asked for it.
    pub(super) fn each(&self, k: &K, body: impl Fn(Index, Mask)) {
        k.repeat(k.get_for_block(self.count, 0), |place| {
            body(k.get_for_block(self.items, place), k.get(self.present, place).gt(0));
        });
    }
}

/// A vector that may change inside a branch or loop.
pub(super) struct VectorCell<'k>([Cell<'k, Trace, f64>; 3]);

impl<'k> VectorCell<'k> {
    pub(super) fn new(k: &'k K, initial: Vec3) -> Self {
        Self(initial.to_array().map(|value| k.cell(value)))
    }

    pub(super) fn get(&self) -> Vec3 {
        Vec3::from_fn(|axis| self.0[axis].get())
    }

    pub(super) fn set(&self, value: Vec3) {
        self.0.iter().zip(value.to_array()).for_each(|(cell, value)| cell.set(value));
    }
}
