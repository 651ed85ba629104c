//! Where values live: named fields of per-world buffers, and arrays in shared tables.

use std::marker::PhantomData;

use crate::lanes::Lanes;
use crate::language::{Int, Real};
use crate::{SLOTS, kernel};

/// The type of a value in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Real,
    Int,
    Mask,
}

/// A range of rows in the buffer, or of entries in the table, that is bound at `slot`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub(crate) slot: u8,
    pub(crate) start: u32,
    pub(crate) len: u32,
}

impl Span {
    pub(crate) fn new(slot: usize, start: usize, len: usize) -> Self {
        assert!(slot < SLOTS, "slot {slot} is out of range: a program binds at most {SLOTS}");
        assert!(start + len <= i32::MAX as usize, "a field ends at {}, past what 31 bits index", start + len);
        Self { slot: slot as u8, start: start as u32, len: len as u32 }
    }

    #[inline(always)]
    pub(crate) fn end(self) -> usize {
        self.start as usize + self.len as usize
    }

    #[inline(always)]
    fn slice(self, start: usize, len: usize) -> Self {
        assert!(start + len <= self.len as usize, "a slice reaches outside its field");
        Self { slot: self.slot, start: self.start + start as u32, len: len as u32 }
    }
}

/// What a field or table holds, by its type on the host: `f64` for reals and `i32` for integers.
pub trait Element: Copy + Default + Send + Sync + 'static + sealed::Sealed {
    /// The type inside a kernel.
    type Value<L: Lanes>: Copy;
    #[doc(hidden)]
    fn wrap<L: Lanes>(word: L) -> Self::Value<L>;
    #[doc(hidden)]
    fn word<L: Lanes>(value: Self::Value<L>) -> L;
}

pub(crate) mod sealed {
    /// Conversions to and from the words of single- and double-precision storage.
    pub trait Sealed {
        const KIND: super::Kind;
        fn to_single(self) -> f32;
        fn from_single(word: f32) -> Self;
        fn to_double(self) -> f64;
        fn from_double(word: f64) -> Self;
    }
}

#[kernel]
impl Element for f64 {
    type Value<L: Lanes> = Real<L>;
    fn wrap<L: Lanes>(word: L) -> Real<L> {
        Real(word)
    }
    fn word<L: Lanes>(value: Real<L>) -> L {
        value.0
    }
}

#[kernel]
impl Element for i32 {
    type Value<L: Lanes> = Int<L>;
    fn wrap<L: Lanes>(word: L) -> Int<L> {
        Int(word)
    }
    fn word<L: Lanes>(value: Int<L>) -> L {
        value.0
    }
}

impl sealed::Sealed for f64 {
    const KIND: Kind = Kind::Real;
    fn to_single(self) -> f32 {
        self as f32
    }
    fn from_single(word: f32) -> Self {
        word.into()
    }
    fn to_double(self) -> f64 {
        self
    }
    fn from_double(word: f64) -> Self {
        word
    }
}

/// Single precision keeps an integer's bits; double precision keeps its value.
impl sealed::Sealed for i32 {
    const KIND: Kind = Kind::Int;
    fn to_single(self) -> f32 {
        f32::from_bits(self as u32)
    }
    fn from_single(word: f32) -> Self {
        word.to_bits() as i32
    }
    fn to_double(self) -> f64 {
        self.into()
    }
    fn from_double(word: f64) -> Self {
        word as i32
    }
}

/// An array that every world has its own copy of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field<T> {
    pub(crate) span: Span,
    element: PhantomData<T>,
}

/// A per-world array of reals.
pub type Reals = Field<f64>;
/// A per-world array of integers.
pub type Ints = Field<i32>;

#[kernel]
impl<T> Field<T> {
    pub(crate) fn new(span: Span) -> Self {
        Self { span, element: PhantomData }
    }

    /// How many values a world has.
    pub fn len(&self) -> usize {
        self.span.len as usize
    }

    /// Whether the field has no values.
    pub fn is_empty(&self) -> bool {
        self.span.len == 0
    }

    /// The buffer row of the first value.
    pub fn start(&self) -> usize {
        self.span.start as usize
    }

    /// `len` of the values, from `start` on.
    pub fn slice(&self, start: usize, len: usize) -> Self {
        Self::new(self.span.slice(start, len))
    }

    /// The same rows, for a program that binds their buffer at another slot.
    pub fn at_slot(&self, slot: usize) -> Self {
        Self::new(Span::new(slot, self.start(), self.len()))
    }
}

/// The named fields of one buffer.
#[derive(Clone, Debug)]
pub struct Layout {
    slot: usize,
    rows: usize,
    pub(crate) fields: Vec<(String, Kind, Span)>,
}

impl Layout {
    /// An empty layout, for a buffer that programs bind at position `slot`.
    pub fn new(slot: usize) -> Self {
        Self { slot, rows: 0, fields: Vec::new() }
    }

    /// Adds `len` reals. The name, which must be new, identifies the field in a snapshot.
    pub fn reals(&mut self, name: &str, len: usize) -> Reals {
        self.add(name, len)
    }

    /// Adds `len` integers. The name, which must be new, identifies the field in a snapshot.
    pub fn ints(&mut self, name: &str, len: usize) -> Ints {
        self.add(name, len)
    }

    /// How many values a world has in all.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Every row as one field. A row that is only loaded and stored as an integer keeps its bits.
    pub fn all<T: Element>(&self) -> Field<T> {
        Field::new(Span::new(self.slot, 0, self.rows))
    }

    fn add<T: Element>(&mut self, name: &str, len: usize) -> Field<T> {
        assert!(self.fields.iter().all(|field| field.0 != name), "the layout has two fields named `{name}`");
        let span = Span::new(self.slot, self.rows, len);
        self.fields.push((name.to_owned(), T::KIND, span));
        self.rows += len;
        Field::new(span)
    }
}

/// An array in a [`Table`](crate::Table), which all worlds read and none writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shared<T> {
    pub(crate) span: Span,
    element: PhantomData<T>,
}

#[kernel]
impl<T> Shared<T> {
    /// How many values there are.
    pub fn len(&self) -> usize {
        self.span.len as usize
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.span.len == 0
    }

    /// The same entries, for a program that binds their table at another slot.
    pub fn at_slot(&self, slot: usize) -> Self {
        Self { span: Span::new(slot, self.span.start as usize, self.len()), element: PhantomData }
    }
}

/// The arrays of one [`Table`](crate::Table).
#[derive(Clone, Debug)]
pub struct TableLayout {
    slot: usize,
    pub(crate) len: usize,
}

impl TableLayout {
    /// An empty layout, for a table that programs bind at position `slot`.
    pub fn new(slot: usize) -> Self {
        Self { slot, len: 0 }
    }

    /// Adds `len` reals.
    pub fn reals(&mut self, len: usize) -> Shared<f64> {
        self.add(len)
    }

    /// Adds `len` integers.
    pub fn ints(&mut self, len: usize) -> Shared<i32> {
        self.add(len)
    }

    fn add<T>(&mut self, len: usize) -> Shared<T> {
        let span = Span::new(self.slot, self.len, len);
        self.len += len;
        Shared { span, element: PhantomData }
    }
}
