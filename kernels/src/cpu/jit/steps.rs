//! A recording in the machine's terms, before registers are chosen.

use super::opcodes::{Alu, Code, Condition};
use crate::layout::Span;
use crate::{SLOTS, TILE};

/// The number of a value. Most are set once; cells, counters and the masks of loops are set again.
pub(super) type Id = u32;
/// No value, no access, or no position.
pub(super) const NONE: u32 = u32::MAX;

/// Further slots, beside those that a program binds. A window reads slot `n` through `PEEK + n`.
pub(super) const PEEK: u8 = SLOTS as u8;
pub(super) const CONSTANTS: u8 = 2 * PEEK;
pub(super) const ARRAYS: u8 = CONSTANTS + 1;
pub(super) const SIZES: u8 = ARRAYS + 1;
pub(super) const BASES: usize = SIZES as usize + 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Machine {
    /// AVX-512, or else AVX2.
    pub(super) evex: bool,
    /// The slot whose rows hold one block and no more, and whose idle lanes may be overwritten.
    pub(super) scratch: Option<u8>,
}

impl Machine {
    pub(super) fn lanes(self) -> usize {
        if self.evex { TILE } else { TILE / 2 }
    }

    pub(super) fn vector_bytes(self) -> i32 {
        4 * self.lanes() as i32
    }

    /// Where truth values live.
    pub(super) fn mask_class(self) -> Class {
        if self.evex { Class::Mask } else { Class::Vector }
    }

    /// The base-2 logarithm of the bytes from one row of a slot to the next.
    pub(super) fn row_shift(self, slot: u8) -> u8 {
        if !self.evex && (slot == ARRAYS || self.scratch == Some(slot)) { 5 } else { 6 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Vector,
    Scalar,
    Mask,
}

/// Where a value can be had again, other than from a spill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Home {
    Nowhere,
    /// At this access, in the steps from `from` on.
    Memory {
        access: u32,
        from: u32,
    },
    /// It is this many bytes past the start of a slot.
    Base {
        slot: u8,
        offset: i32,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Variable {
    pub(super) class: Class,
    pub(super) home: Home,
}

/// A place in memory that is the same for all lanes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub(super) span: Span,
    pub(super) pointer: Id,
    pub(super) displacement: i32,
    /// Whether one word serves every lane.
    pub(super) broadcast: bool,
    /// For a run-time index: its guard, and what is added to the guard's index.
    pub(super) guard: u32,
    pub(super) offset: i32,
}

/// A pointer to `base + (index << shift) + bias`, which serves all the accesses at that index plus a
/// constant. While the index is from `low` to `high`, none of them needs clamping.
#[derive(Clone, Copy, Debug)]
pub(super) struct Guard {
    pub(super) slot: u8,
    pub(super) shift: u8,
    pub(super) bias: i32,
    pub(super) low: i64,
    pub(super) high: i64,
}

/// In the scalar actions, the number stands in for a second argument that is missing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Action {
    Copy,
    /// Argument: the pointer.
    Load(u32),
    /// Arguments: pointer, value, and the active lanes unless the others may be overwritten.
    Store(u32),
    /// Arguments: pointer, offsets in words.
    Gather(i32),
    /// Arguments: pointer, offsets in words, value, mask.
    Scatter(i32),
    /// Arguments: index, base.
    Pointer(u32),
    Unary(Code),
    Binary(Code),
    Shift(Code, u8),
    Fused {
        negate_product: bool,
        negate_addend: bool,
    },
    /// Arguments: mask, yes, no. A missing `no` is zero.
    Select,
    /// On mask registers.
    Logic(Code),
    /// Puts a scalar in every lane. For a mask it is 0 or −1.
    Spread,
    Number(i32),
    Scalar(Alu, i32),
    /// −1 where the comparison holds, and 0 where not.
    Flag(Condition, i32),
    /// Jumps forward to a label.
    JumpIf(Condition, i32, u32),
    /// Jumps unless a mask, or its inverse, holds in some lane of another. Arguments: those two.
    JumpIfNoLane {
        label: u32,
        inverted: bool,
    },
    Label(u32),
    /// Starts a loop. Argument: the counter.
    Enter,
    /// Ends it, and goes round again while the counter is below the count. Arguments: those two.
    Repeat(i32),
}

impl Action {
    pub(super) fn is_control(self) -> bool {
        matches!(
            self,
            Self::JumpIf(..) | Self::JumpIfNoLane { .. } | Self::Label(_) | Self::Enter | Self::Repeat(_)
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Step {
    pub(super) action: Action,
    pub(super) result: Id,
    pub(super) arguments: [Id; 4],
    /// Whether the result had a value before.
    pub(super) reassigns: bool,
}

impl Step {
    pub(super) fn new(action: Action, result: Id, given: &[Id]) -> Self {
        let arguments = std::array::from_fn(|number| given.get(number).copied().unwrap_or(NONE));
        Self { action, result, arguments, reassigns: false }
    }

    /// The values that must exist when it runs.
    pub(super) fn inputs(&self) -> impl Iterator<Item = Id> + use<> {
        let [a, b, c, d] = self.arguments;
        [a, b, c, d, if self.reassigns { self.result } else { NONE }].into_iter().filter(|id| *id != NONE)
    }
}

/// One lowered recording.
#[derive(Default)]
pub(super) struct Listing {
    pub(super) steps: Vec<Step>,
    pub(super) variables: Vec<Variable>,
    pub(super) accesses: Vec<Access>,
    pub(super) guards: Vec<Guard>,
    /// The rows that each scatter may write, in order.
    pub(super) scattered: Vec<Span>,
    pub(super) constants: Vec<u32>,
    pub(super) labels: u32,
    /// The rows of the local arrays that are indexed at run time.
    pub(super) array_rows: u32,
}
