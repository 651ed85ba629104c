//! Loads and stores of fields, tables and local variables.

use super::{Lowered, Lowering, Shared};
use crate::cpu::jit::opcodes::*;
use crate::cpu::jit::steps::{ARRAYS, Action, Class, Id, NONE, PEEK, Step};
use crate::layout::{Kind, Span};

/// Up to this many rows, trying each in turn is quicker than a gather or a scatter.
const FEW: u32 = 4;

/// Some variables, and the mask under which they were declared.
#[derive(Clone, Copy, Debug)]
pub(super) enum Local {
    /// Consecutive values, which are only indexed by constants.
    Values {
        first: Id,
        len: u32,
        declared: Id,
    },
    Rows {
        span: Span,
        declared: Id,
    },
}

fn row(span: Span, number: u32) -> Span {
    Span { start: span.start + number, len: 1, ..span }
}

impl Lowering {
    pub(super) fn load(&mut self, span: Span, index: Lowered) -> Lowered {
        Lowered::Lanes(self.read(span, index, false), false)
    }

    pub(super) fn load_scalar(&mut self, span: Span, index: Lowered, is_table: bool) -> Lowered {
        let Lowered::Uniform(index) = index else { unreachable!("the index is uniform") };
        let (access, pointer) = self.access(span, index, is_table);
        let value = self.push(Class::Scalar, Action::Load(access), &[pointer]);
        self.touch(span);
        Lowered::Uniform(super::Sum::of(value))
    }

    pub(super) fn lookup(&mut self, span: Span, index: Lowered, kind: Kind) -> Lowered {
        match (index, kind) {
            (Lowered::Uniform(_), Kind::Int) => self.load_scalar(span, index, true),
            _ => Lowered::Lanes(self.read(span, index, true), false),
        }
    }

    /// The lanes to which a store must keep, if it must keep to any.
    pub(super) fn mask_for(&self, span: Span) -> Id {
        let is_free = self.machine.scratch == Some(span.slot) && self.active() == self.launched;
        if is_free { NONE } else { self.active() }
    }

    pub(super) fn store(&mut self, span: Span, index: Lowered, value: Lowered, mask: Id) {
        let mut value = self.vector(value);
        let Lowered::Uniform(at) = index else { return self.scatter(span, index, value, mask) };
        let mut mask = mask;
        if mask != NONE && !self.machine.evex {
            let before = self.read(span, index, false);
            (value, mask) = (self.select(mask, value, before), NONE);
        }
        let (access, pointer) = self.access(span, at, false);
        let (store, made) =
            (Step::new(Action::Store(access), NONE, &[pointer, value, mask]), self.made[value as usize]);
        // Storing a value as soon as it is made frees its register, and spares it a spill.
        let is_ready = at.root == NONE && (mask == NONE || self.made[mask as usize] <= made);
        if is_ready && made > self.straight_since && made > self.touched.latest(span) {
            self.early.push((made, store));
            self.touched.mark(span, self.now());
        } else {
            self.listing.steps.push(store);
            self.touch(span);
        }
    }

    pub(super) fn peek(&mut self, span: Span, len: usize, [index, world, first]: [Lowered; 3]) -> Lowered {
        let (rows, last_world) = self.shape(span.slot);
        let world = self.vector(world);
        let world = self.with_constant(INT_MAX, world, 0);
        let world = self.binary(INT_MIN, world, last_world);
        let tile = self.shift(SHIFT, RIGHT, world, 4);
        let mut row = self.binary(INT_MUL, tile, rows);
        for (number, len) in [(first, span.len + 1 - len as u32), (index, len as u32)] {
            let number = self.offsets(number, len, 0);
            row = self.binary(INT_ADD, row, number);
        }
        let (row, place) = (self.shift(SHIFT, LEFT, row, 4), self.with_constant(AND, world, 15));
        let (offsets, base) = (self.binary(INT_ADD, row, place), self.base(PEEK + span.slot, 0));
        Lowered::Lanes(
            self.push(Class::Vector, Action::Gather((span.start as i32) << 6), &[base, offsets]),
            false,
        )
    }

    pub(super) fn declare(&mut self, len: usize, initial: Lowered, is_indexed: bool) -> Lowered {
        let (len, declared, value) = (len as u32, self.active(), self.vector(initial));
        if !is_indexed {
            let first = self.listing.variables.len() as Id;
            (0..len).for_each(|_| _ = self.push(Class::Vector, Action::Copy, &[value]));
            return Lowered::Local(Local::Values { first, len, declared });
        }
        let span = Span { slot: ARRAYS, start: self.listing.array_rows, len };
        self.listing.array_rows += len;
        for number in 0..len {
            self.store(row(span, number), FIRST, Lowered::Lanes(value, false), NONE);
        }
        Lowered::Local(Local::Rows { span, declared })
    }

    pub(super) fn load_local(&mut self, local: Lowered, index: Lowered) -> Lowered {
        match local {
            Lowered::Local(Local::Rows { span, .. }) => self.load(span, index),
            Lowered::Local(Local::Values { first, len, .. }) => {
                Lowered::Lanes(self.push(Class::Vector, Action::Copy, &[element(first, len, index)]), false)
            }
            _ => unreachable!("not a declaration"),
        }
    }

    /// Lanes that were idle at the declaration stay idle while it lasts, so they need no mask.
    pub(super) fn store_local(&mut self, local: Lowered, index: Lowered, value: Lowered) {
        let active = self.active();
        match local {
            Lowered::Local(Local::Rows { span, declared }) => {
                self.store(span, index, value, if declared == active { NONE } else { active });
            }
            Lowered::Local(Local::Values { first, len, declared }) => {
                let (variable, value) = (element(first, len, index), self.vector(value));
                if declared == active {
                    self.assign(variable, Action::Copy, &[value]);
                } else {
                    self.assign(variable, Action::Select, &[active, value, variable]);
                }
            }
            _ => unreachable!("not a declaration"),
        }
    }

    fn read(&mut self, span: Span, index: Lowered, is_table: bool) -> Id {
        let value = if let Lowered::Uniform(index) = index {
            let (access, pointer) = self.access(span, index, is_table);
            self.push(Class::Vector, Action::Load(access), &[pointer])
        } else if span.len <= FEW {
            let index = self.offsets(index, span.len, 0);
            let mut value = self.read(row(span, 0), FIRST, is_table);
            for number in 1..span.len {
                let (is_this, this) =
                    (self.is_number(index, number), self.read(row(span, number), FIRST, is_table));
                value = self.select(is_this, this, value);
            }
            value
        } else {
            let shift = if is_table { 2 } else { self.machine.row_shift(span.slot) };
            let (base, offsets) = (self.base(span.slot, 0), self.offsets(index, span.len, shift - 2));
            self.push(Class::Vector, Action::Gather((span.start as i32) << shift), &[base, offsets])
        };
        if !is_table {
            self.touch(span);
        }
        value
    }

    fn scatter(&mut self, span: Span, index: Lowered, value: Id, mask: Id) {
        if span.len <= FEW {
            let index = self.offsets(index, span.len, 0);
            for number in 0..span.len {
                let (is_this, before) =
                    (self.is_number(index, number), self.read(row(span, number), FIRST, false));
                let value = self.select(is_this, value, before);
                self.store(row(span, number), FIRST, Lowered::Lanes(value, false), mask);
            }
        } else {
            let shift = self.machine.row_shift(span.slot);
            let (base, offsets) = (self.base(span.slot, 0), self.offsets(index, span.len, shift - 2));
            self.effect(
                Action::Scatter((span.start as i32) << shift),
                &[base, offsets, value, self.active()],
            );
            self.listing.scattered.push(span);
            self.touch(span);
        }
    }

    /// The clamped index; or, with a shift, each lane's word in the row of that number.
    fn offsets(&mut self, index: Lowered, len: u32, shift: u8) -> Id {
        let index = self.vector(index);
        self.share(Shared::Offsets(index, len, shift), |this| {
            let index = this.with_constant(INT_MAX, index, 0);
            let index = this.with_constant(INT_MIN, index, len as i32 - 1);
            if shift == 0 {
                return index;
            }
            let (row, lanes) = (this.shift(SHIFT, LEFT, index, shift.into()), this.lane_numbers());
            this.binary(INT_ADD, row, lanes)
        })
    }

    fn is_number(&mut self, index: Id, number: u32) -> Id {
        let number = self.constant(number);
        self.comparison(INT_EQUAL, index, number)
    }

    fn touch(&mut self, span: Span) {
        self.touched.mark(span, self.now());
    }
}

const FIRST: Lowered = Lowered::Uniform(super::Sum { root: NONE, offset: 0 });

fn element(first: Id, len: u32, index: Lowered) -> Id {
    match index {
        Lowered::Uniform(index) => first + index.offset.clamp(0, len as i32 - 1) as Id,
        _ => first,
    }
}
