//! The bytes of an instruction, as volume 2 of Intel's manual lays them out.

use super::instruction::{Immediate, Operand};
use crate::cpu::jit::opcodes::{BROADCAST, Code, GATHER, SCATTER};

/// The registers that extend the last operand: its index, and its base or itself.
fn extensions(operand: Operand) -> (u8, u8) {
    match operand {
        Operand::Register(register) => (0, register),
        Operand::Address { base, index, .. } => (index.unwrap_or(0), base),
        _ => unreachable!("an operand is resolved before it is encoded"),
    }
}

fn bit(register: u8, which: u8) -> u8 {
    register >> which & 1
}

/// The ModRM byte and what follows it. A short displacement counts in units of `1 << unit` bytes.
fn operands(bytes: &mut Vec<u8>, register: u8, operand: Operand, unit: u8) {
    let register = (register & 7) << 3;
    let Operand::Address { base, index, scale, displacement } = operand else {
        return bytes.push(0xc0 | register | extensions(operand).1 & 7);
    };
    let short =
        i8::try_from(displacement >> unit).ok().filter(|short| i32::from(*short) << unit == displacement);
    let mode = match short {
        Some(0) if base & 7 != 5 => 0,
        Some(_) => 0x40,
        None => 0x80,
    };
    if index.is_some() || base & 7 == 4 {
        bytes.extend([mode | register | 4, scale << 6 | (index.unwrap_or(4) & 7) << 3 | base & 7]);
    } else {
        bytes.push(mode | register | base & 7);
    }
    match short {
        Some(short) if mode != 0 => bytes.push(short as u8),
        Some(_) => {}
        None => bytes.extend(displacement.to_le_bytes()),
    }
}

pub(super) fn scalar(
    bytes: &mut Vec<u8>,
    opcode: u16,
    wide: bool,
    register: u8,
    operand: Operand,
    immediate: Immediate,
) {
    let (index, base) = extensions(operand);
    let prefix = u8::from(wide) << 3 | bit(register, 3) << 2 | bit(index, 3) << 1 | bit(base, 3);
    if prefix != 0 {
        bytes.push(0x40 | prefix);
    }
    bytes.extend_from_slice(&opcode.to_be_bytes()[usize::from(opcode < 256)..]);
    operands(bytes, register, operand, 0);
    match immediate {
        Immediate::None => {}
        Immediate::Byte(byte) => bytes.push(byte as u8),
        Immediate::Word(word) => bytes.extend(word.to_le_bytes()),
    }
}

pub(super) fn vex(bytes: &mut Vec<u8>, code: Code, long: bool, [target, source]: [u8; 2], operand: Operand) {
    let (index, base) = extensions(operand);
    let high = !(bit(target, 3) << 7 | bit(index, 3) << 6 | bit(base, 3) << 5) & 0xe0;
    let low = (!source & 15) << 3 | u8::from(long) << 2 | code.prefix;
    if code.map == 1 && !code.wide && high & 0x60 == 0x60 {
        bytes.extend([0xc5, high & 0x80 | low, code.opcode]);
    } else {
        bytes.extend([0xc4, high | code.map, u8::from(code.wide) << 7 | low, code.opcode]);
    }
    operands(bytes, target, operand, 0);
    bytes.extend(code.immediate);
}

/// `masking` is the mask's number, with the top bit set for zeroing.
pub(super) fn evex(
    bytes: &mut Vec<u8>,
    code: Code,
    [target, source]: [u8; 2],
    operand: Operand,
    masking: u8,
    broadcast: bool,
) {
    let (index, base) = extensions(operand);
    let middle = if matches!(operand, Operand::Register(_)) { bit(base, 4) } else { bit(index, 3) };
    let high = !(bit(target, 3) << 7 | middle << 6 | bit(base, 3) << 5 | bit(target, 4) << 4) & 0xf0;
    let by_word = matches!(code, BROADCAST | GATHER | SCATTER);
    bytes.extend([
        0x62,
        high | code.map,
        u8::from(code.wide) << 7 | (!source & 15) << 3 | 4 | code.prefix,
        masking | 0x40 | u8::from(broadcast && !by_word) << 4 | (bit(source | index, 4) ^ 1) << 3,
        code.opcode,
    ]);
    operands(bytes, target, operand, if broadcast || by_word { 2 } else { 6 });
    bytes.extend(code.immediate);
}
