//! The x86-64 opcodes in use.

/// A vector or mask instruction, which has the same opcode under VEX and EVEX.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Code {
    /// 0 for none, 1 for 66, 2 for F3.
    pub(super) prefix: u8,
    /// 1 for 0F, 2 for 0F38, 3 for 0F3A.
    pub(super) map: u8,
    pub(super) opcode: u8,
    /// Whether it works on 64-bit lanes.
    pub(super) wide: bool,
    pub(super) immediate: Option<u8>,
}

const fn code(prefix: u8, map: u8, opcode: u8) -> Code {
    Code { prefix, map, opcode, wide: false, immediate: None }
}

impl Code {
    pub(super) const fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    /// The instruction that gives the same result from exchanged operands.
    pub(super) fn exchanged(self) -> Option<Self> {
        match self {
            ADD | MUL | AND | OR | XOR | EQUAL => Some(self),
            INT_ADD | INT_MUL | INT_MIN | INT_MAX | INT_EQUAL => Some(self),
            LESS => Some(COMPARE.with(0x1e)),
            LESS_EQUAL => Some(COMPARE.with(0x1d)),
            _ => None,
        }
    }
}

pub(super) const LOAD: Code = code(0, 1, 0x10);
pub(super) const STORE: Code = code(0, 1, 0x11);
pub(super) const MOVE: Code = code(0, 1, 0x28);
pub(super) const BROADCAST: Code = code(1, 2, 0x18);
/// From a general register: to every lane under EVEX, and to the first under VEX.
pub(super) const BROADCAST_SCALAR: Code = code(1, 2, 0x7c);
pub(super) const LOAD_WORD: Code = code(1, 1, 0x6e);
pub(super) const STORE_WORD: Code = code(1, 1, 0x7e);
pub(super) const GATHER: Code = code(1, 2, 0x92);
pub(super) const SCATTER: Code = code(1, 2, 0xa2);
/// By a mask register, and by a vector that the immediate names.
pub(super) const BLEND: Code = code(1, 2, 0x65);
pub(super) const BLEND_BY_VECTOR: Code = code(1, 3, 0x4a);
pub(super) const TEST_SIGNS: Code = code(1, 2, 0x0e);

pub(super) const ADD: Code = code(0, 1, 0x58);
pub(super) const MUL: Code = code(0, 1, 0x59);
pub(super) const SUB: Code = code(0, 1, 0x5c);
pub(super) const MIN: Code = code(0, 1, 0x5d);
pub(super) const DIV: Code = code(0, 1, 0x5e);
pub(super) const MAX: Code = code(0, 1, 0x5f);
pub(super) const SQRT: Code = code(0, 1, 0x51);
pub(super) const ROUND: Code = code(1, 3, 0x08).with(8);
pub(super) const FLOOR: Code = ROUND.with(9);
pub(super) const TRUNCATE: Code = code(2, 1, 0x5b);
pub(super) const TO_REAL: Code = code(0, 1, 0x5b);
const COMPARE: Code = code(0, 1, 0xc2);
pub(super) const EQUAL: Code = COMPARE.with(0);
pub(super) const LESS: Code = COMPARE.with(0x11);
pub(super) const LESS_EQUAL: Code = COMPARE.with(0x12);

pub(super) const AND: Code = code(0, 1, 0x54);
/// Inverts its first operand.
pub(super) const AND_NOT: Code = code(0, 1, 0x55);
pub(super) const OR: Code = code(0, 1, 0x56);
pub(super) const XOR: Code = code(0, 1, 0x57);

pub(super) const INT_ADD: Code = code(1, 1, 0xfe);
pub(super) const INT_SUB: Code = code(1, 1, 0xfa);
pub(super) const INT_MUL: Code = code(1, 2, 0x40);
pub(super) const INT_MIN: Code = code(1, 2, 0x39);
pub(super) const INT_MAX: Code = code(1, 2, 0x3d);
pub(super) const INT_ABS: Code = code(1, 2, 0x1e);
pub(super) const INT_GREATER: Code = code(1, 1, 0x66);
pub(super) const INT_EQUAL: Code = code(1, 1, 0x76);
/// The 64-bit products of the even lanes, unsigned.
pub(super) const LONG_MUL: Code = Code { wide: true, ..code(1, 1, 0xf4) };
/// The direction of a shift goes where a register would.
pub(super) const SHIFT: Code = code(1, 1, 0x72);
pub(super) const LONG_SHIFT: Code = Code { wide: true, ..code(1, 1, 0x73) };
pub(super) const RIGHT: u8 = 2;
pub(super) const RIGHT_SIGNED: u8 = 4;
pub(super) const LEFT: u8 = 6;

pub(super) const MASK_AND: Code = code(0, 1, 0x41);
pub(super) const MASK_AND_NOT: Code = code(0, 1, 0x42);
pub(super) const MASK_OR: Code = code(0, 1, 0x45);
pub(super) const MASK_XNOR: Code = code(0, 1, 0x46);
pub(super) const MASK_LOAD: Code = code(0, 1, 0x90);
pub(super) const MASK_STORE: Code = code(0, 1, 0x91);
pub(super) const MASK_FROM_SCALAR: Code = code(0, 1, 0x92);
pub(super) const MASK_TEST: Code = code(0, 1, 0x99);

/// Which operand a fused multiply-add overwrites, and which may be in memory.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// A factor is overwritten and the other is the last operand.
    FactorFactor = 0x98,
    /// A factor is overwritten and the addend is the last operand.
    FactorAddend = 0xa8,
    /// The addend is overwritten.
    Addend = 0xb8,
}

pub(super) fn fused(form: Form, negate_product: bool, negate_addend: bool) -> Code {
    code(1, 2, form as u8 + 4 * u8::from(negate_product) + 2 * u8::from(negate_addend))
}

/// An operation on 32 bits of a general register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Alu {
    Add,
    Or,
    And,
    Sub,
    Xor,
    Compare,
    Mul,
    ShiftLeft,
    ShiftRight,
}

impl Alu {
    /// Its number within its group of opcodes.
    pub(super) fn number(self) -> u8 {
        match self {
            Self::Add | Self::Mul => 0,
            Self::Or => 1,
            Self::And | Self::ShiftLeft => 4,
            Self::Sub | Self::ShiftRight => 5,
            Self::Xor => 6,
            Self::Compare => 7,
        }
    }
}

/// A condition on the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Condition(pub(super) u8);

impl Condition {
    pub(super) const CARRY: Self = Self(0x2);
    pub(super) const EQUAL: Self = Self(0x4);
    pub(super) const ABOVE: Self = Self(0x7);
    pub(super) const LESS: Self = Self(0xc);
    pub(super) const GREATER: Self = Self(0xf);

    pub(super) fn opposite(self) -> Self {
        Self(self.0 ^ 1)
    }
}
