//! Instructions with their registers chosen.

use crate::cpu::jit::opcodes::{Alu, Code, Condition};
use crate::cpu::jit::steps::Id;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cpu::jit) enum Operand {
    Register(u8),
    /// `base + (index << scale) + displacement`.
    Address {
        base: u8,
        index: Option<u8>,
        scale: u8,
        displacement: i32,
    },
    /// An access of the listing, with its pointer in `base`.
    Access {
        base: u8,
        access: u32,
    },
    /// A value's place in the frame.
    Spill(Id),
}

impl Operand {
    pub(in crate::cpu::jit) fn at(base: u8, displacement: i32) -> Self {
        Self::Address { base, index: None, scale: 0, displacement }
    }
}

#[derive(Clone, Copy, Debug)]
pub(in crate::cpu::jit) enum Immediate {
    None,
    Byte(i8),
    Word(i32),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::cpu::jit) enum Instruction {
    /// On whole vectors. Mask 0 is none.
    Vector {
        code: Code,
        target: u8,
        source: u8,
        operand: Operand,
        mask: u8,
        zeroing: bool,
    },
    /// Under VEX whatever the machine: those on masks, and on single words.
    Short {
        code: Code,
        long: bool,
        target: u8,
        source: u8,
        operand: Operand,
    },
    /// An opcode above 255 has two bytes.
    Scalar {
        opcode: u16,
        wide: bool,
        register: u8,
        operand: Operand,
        immediate: Immediate,
    },
    /// Sets a register to −1 or 0.
    Flag(Condition, u8),
    Pointer {
        guard: u32,
        target: u8,
        index: u8,
        base: u8,
    },
    Jump(Condition, u32),
    Label(u32),
    /// Stores a value that has just been set, if it is ever spilled.
    Made {
        value: Id,
        register: u8,
        position: u32,
    },
}

impl Instruction {
    pub(in crate::cpu::jit) fn vector(code: Code, target: u8, source: u8, operand: Operand) -> Self {
        Self::Vector { code, target, source, operand, mask: 0, zeroing: false }
    }

    pub(in crate::cpu::jit) fn masked(mut self, by: u8, zeroes: bool) -> Self {
        if let Self::Vector { mask, zeroing, .. } = &mut self {
            (*mask, *zeroing) = (by, zeroes);
        }
        self
    }

    pub(in crate::cpu::jit) fn short(code: Code, target: u8, operand: Operand) -> Self {
        Self::Short { code, long: false, target, source: 0, operand }
    }

    pub(in crate::cpu::jit) fn logic(code: Code, target: u8, a: u8, b: u8) -> Self {
        Self::Short { code, long: true, target, source: a, operand: Operand::Register(b) }
    }

    pub(super) fn scalar(opcode: u16, wide: bool, register: u8, operand: Operand) -> Self {
        Self::Scalar { opcode, wide, register, operand, immediate: Immediate::None }
    }

    pub(in crate::cpu::jit) fn load(wide: bool, target: u8, operand: Operand) -> Self {
        Self::scalar(0x8b, wide, target, operand)
    }

    pub(in crate::cpu::jit) fn address(wide: bool, target: u8, operand: Operand) -> Self {
        Self::scalar(0x8d, wide, target, operand)
    }

    pub(in crate::cpu::jit) fn number(target: u8, value: i32) -> Self {
        Self::on_register(0xc7, false, 0, target, Immediate::Word(value))
    }

    pub(in crate::cpu::jit) fn multiple(target: u8, source: u8, factor: i32) -> Self {
        Self::on_register(0x69, false, target, source, Immediate::Word(factor))
    }

    pub(in crate::cpu::jit) fn alu(alu: Alu, wide: bool, target: u8, operand: Operand) -> Self {
        Self::scalar(
            if alu == Alu::Mul { 0x0faf } else { u16::from(alu.number() * 8 + 3) },
            wide,
            target,
            operand,
        )
    }

    /// Any operation but a product, with a number as its second operand.
    pub(in crate::cpu::jit) fn with_number(alu: Alu, wide: bool, target: u8, value: i32) -> Self {
        let (opcode, immediate) = match (alu, i8::try_from(value)) {
            (Alu::ShiftLeft | Alu::ShiftRight, _) => (0xc1, Immediate::Byte(value as i8)),
            (_, Ok(byte)) => (0x83, Immediate::Byte(byte)),
            (_, Err(_)) => (0x81, Immediate::Word(value)),
        };
        Self::on_register(opcode, wide, alu.number(), target, immediate)
    }

    fn on_register(opcode: u16, wide: bool, register: u8, operand: u8, immediate: Immediate) -> Self {
        Self::Scalar { opcode, wide, register, operand: Operand::Register(operand), immediate }
    }
}
