//! Pointers, constants, and what a launch tells the code.

use std::mem::offset_of;

use super::scalar::Sum;
use super::{Lowered, Lowering, Shared};
use crate::cpu::jit::Sizes;
use crate::cpu::jit::opcodes::INT_ADD;
use crate::cpu::jit::steps::{Access, Action, CONSTANTS, Class, Guard, Home, Id, NONE, SIZES};
use crate::layout::Span;

impl Lowering {
    /// Notes an access at a uniform index. Returns its number and its pointer.
    pub(super) fn access(&mut self, span: Span, index: Sum, is_table: bool) -> (u32, Id) {
        let shift = if is_table { 2 } else { self.machine.row_shift(span.slot) };
        let (last, offset) = (span.len as i32 - 1, index.offset);
        let mut access =
            Access { span, pointer: NONE, displacement: 0, broadcast: is_table, guard: NONE, offset };
        if index.root == NONE {
            access.span = Span { start: span.start + offset.clamp(0, last) as u32, len: 1, ..span };
            (access.pointer, access.displacement) = self.near(span.slot, access.span.start as i32, shift);
        } else if offset.unsigned_abs() > 1 << 20 {
            let whole = Sum::of(self.scalar(index));
            return self.access(span, whole, is_table);
        } else {
            let bytes = (span.start as i32 + offset) << shift;
            // A table is never also a buffer, so the slot settles the shift.
            access.pointer = self.share(Shared::Pointer(index.root, span.slot), |this| {
                let (guard, base) = (this.listing.guards.len() as u32, this.base(span.slot, 0));
                this.listing.guards.push(Guard {
                    slot: span.slot,
                    shift,
                    bias: bytes,
                    low: 0,
                    high: i32::MAX.into(),
                });
                let pointer = this.push(Class::Scalar, Action::Pointer(guard), &[index.root, base]);
                this.guard_of.insert(pointer, guard);
                pointer
            });
            access.guard = self.guard_of[&access.pointer];
            let guard = &mut self.listing.guards[access.guard as usize];
            access.displacement = bytes - guard.bias;
            guard.low = guard.low.max(-i64::from(offset));
            guard.high = guard.high.min(i64::from(last) - i64::from(offset));
        }
        self.listing.accesses.push(access);
        (self.listing.accesses.len() as u32 - 1, access.pointer)
    }

    pub(super) fn base(&mut self, slot: u8, offset: i32) -> Id {
        if let Some(id) = self.bases.get(&(slot, offset)) {
            return *id;
        }
        let id = self.variable(Class::Scalar, Home::Base { slot, offset });
        self.bases.insert((slot, offset), id);
        id
    }

    /// A vector with these bits in every lane.
    pub(super) fn constant(&mut self, bits: u32) -> Id {
        if let Some(id) = self.constants.get(&bits) {
            return *id;
        }
        // AVX2 cannot broadcast an operand, so there it is stored whole.
        let id = if self.machine.evex { self.pooled(&[bits]) } else { self.pooled(&[bits; 8]) };
        self.constants.insert(bits, id);
        id
    }

    pub(super) fn lane_numbers(&mut self) -> Id {
        if self.lane_numbers == NONE {
            self.lane_numbers = self.pooled(&Vec::from_iter(0..self.machine.lanes() as u32));
        }
        self.lane_numbers
    }

    pub(super) fn world(&mut self) -> Id {
        self.share(Shared::World, |this| {
            let (first, lanes) = (this.size(offset_of!(Sizes, first)), this.lane_numbers());
            this.binary(INT_ADD, first, lanes)
        })
    }

    /// How many worlds are launched, from the block's first on.
    pub(super) fn launched_count(&mut self) -> Id {
        self.size(offset_of!(Sizes, launched))
    }

    /// The rows and the last world of the buffer at a slot.
    pub(super) fn shape(&mut self, slot: u8) -> (Id, Id) {
        let bytes = size_of::<i32>() * usize::from(slot);
        (self.size(offset_of!(Sizes, rows) + bytes), self.size(offset_of!(Sizes, last_worlds) + bytes))
    }

    fn size(&mut self, bytes: usize) -> Id {
        let span = Span { slot: SIZES, start: (bytes / size_of::<i32>()) as u32, len: 1 };
        let size = self.lookup(span, Lowered::Uniform(Sum::constant(0)), crate::layout::Kind::Real);
        self.vector(size)
    }

    fn pooled(&mut self, words: &[u32]) -> Id {
        let start = self.listing.constants.len().next_multiple_of(words.len());
        self.listing.constants.resize(start, 0);
        self.listing.constants.extend(words);
        let span = Span { slot: CONSTANTS, start: start as u32, len: 1 };
        let (access, _) = self.access(span, Sum::constant(0), true);
        self.listing.accesses[access as usize].broadcast = words.len() == 1;
        self.variable(Class::Vector, Home::Memory { access, from: 0 })
    }

    /// A pointer and a displacement for a row. EVEX reaches 256 rows with one byte of displacement.
    fn near(&mut self, slot: u8, row: i32, shift: u8) -> (Id, i32) {
        let middle = if self.machine.evex { (row + 128) & !255 } else { 0 };
        (self.base(slot, middle << shift), (row - middle) << shift)
    }
}
