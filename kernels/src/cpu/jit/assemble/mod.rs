//! Writes a function's bytes.
//!
//! Clamping every uniform index would take more instructions than the accesses do. So a function is
//! written twice with the same registers. The first copy tests each index once, for all the accesses
//! that share it, and if one would need clamping, it jumps to the same point in the second copy,
//! which clamps at each access.

mod encode;
mod frame;
mod instruction;

pub(super) use self::frame::{BELOW, STAGING, base_place};
pub(super) use self::instruction::{Instruction, Operand};
use super::allocate::Allocation;
use super::opcodes::{self, Alu, Code, Condition};
use super::steps::{Access, Class, Listing, Machine, NONE};

/// `rax`, which no value is given, and `rdi`, the function's argument.
pub(super) const SPARE: u8 = 0;
pub(super) const FRAME: u8 = 7;

/// Pushes and pops `rbx`, `rbp` and `r12` to `r15`. The end also has `vzeroupper` and `ret`.
const PROLOGUE: [u8; 10] = [0x53, 0x55, 0x41, 0x54, 0x41, 0x55, 0x41, 0x56, 0x41, 0x57];
const EPILOGUE: [u8; 14] =
    [0x41, 0x5f, 0x41, 0x5e, 0x41, 0x5d, 0x41, 0x5c, 0x5d, 0x5b, 0xc5, 0xf8, 0x77, 0xc3];

/// `rorx`, which with these indices is a shift that keeps its source.
const ROTATE_RIGHT: Code = Code { prefix: 3, map: 3, opcode: 0xf0, wide: true, immediate: None };

pub(super) struct Function {
    pub(super) bytes: Vec<u8>,
    /// Where the copy that clamps starts.
    pub(super) clamping: usize,
    /// The bytes that it uses above the frame register.
    pub(super) frame: usize,
}

struct Assembler<'a> {
    machine: Machine,
    listing: &'a Listing,
    spills: Vec<i32>,
    bytes: Vec<u8>,
    clamps: bool,
    labels: Vec<usize>,
    /// The end of each jump, and its label.
    jumps: Vec<(usize, u32)>,
    /// For each guard, the end of its jump to the second copy.
    escapes: Vec<usize>,
}

pub(super) fn assemble(listing: &Listing, allocation: &Allocation, machine: Machine) -> Function {
    let (spills, frame) = frame::place_spills(listing, allocation, machine);
    let mut assembler = Assembler {
        machine,
        listing,
        spills,
        bytes: Vec::with_capacity(allocation.instructions.len() * 5),
        clamps: false,
        labels: Vec::new(),
        jumps: Vec::new(),
        escapes: vec![0; listing.guards.len()],
    };
    assembler.bytes.extend(PROLOGUE);
    assembler.function(&allocation.instructions);
    let clamping = assembler.bytes.len();
    let is_guard = |instruction: &Instruction| matches!(instruction, Instruction::Pointer { .. });
    if allocation.instructions.iter().any(is_guard) {
        assembler.clamps = true;
        assembler.function(&allocation.instructions);
    }
    Function { bytes: assembler.bytes, clamping, frame: frame as usize }
}

impl Assembler<'_> {
    fn function(&mut self, instructions: &[Instruction]) {
        instructions.iter().for_each(|instruction| self.write(*instruction));
        self.bytes.extend(EPILOGUE);
        while let Some((jump, label)) = self.jumps.pop() {
            self.aim(jump, self.labels[label as usize]);
        }
    }

    fn write(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Vector { code, target, source, operand, mask, zeroing } => {
                let (operand, broadcast) = self.resolve(operand);
                if self.machine.evex {
                    encode::evex(
                        &mut self.bytes,
                        code,
                        [target, source],
                        operand,
                        mask | u8::from(zeroing) << 7,
                        broadcast,
                    );
                } else {
                    encode::vex(&mut self.bytes, code, true, [target, source], operand);
                }
            }
            Instruction::Short { code, long, target, source, operand } => {
                let (operand, _) = self.resolve(operand);
                encode::vex(&mut self.bytes, code, long, [target, source], operand);
            }
            Instruction::Scalar { opcode, wide, register, operand, immediate } => {
                let (operand, _) = self.resolve(operand);
                encode::scalar(&mut self.bytes, opcode, wide, register, operand, immediate);
            }
            Instruction::Flag(condition, target) => {
                // `setcc al`, `movzx` and `neg`.
                self.write(Instruction::scalar(
                    0x0f90 + u16::from(condition.0),
                    false,
                    0,
                    Operand::Register(SPARE),
                ));
                self.write(Instruction::scalar(0x0fb6, false, target, Operand::Register(SPARE)));
                self.write(Instruction::scalar(0xf7, false, 3, Operand::Register(target)));
            }
            Instruction::Pointer { guard, target, index, base } => {
                self.pointer(guard as usize, target, index, base)
            }
            Instruction::Jump(condition, label) => {
                let jump = self.jump(condition);
                self.jumps.push((jump, label));
            }
            Instruction::Label(label) => {
                self.labels.resize(self.labels.len().max(label as usize + 1), 0);
                self.labels[label as usize] = self.bytes.len();
            }
            Instruction::Made { value, .. } if self.spills[value as usize] == 0 => {}
            Instruction::Made { value, register, .. } => {
                let place = Operand::Spill(value);
                self.write(match self.listing.variables[value as usize].class {
                    Class::Vector => Instruction::vector(opcodes::STORE, register, 0, place),
                    Class::Mask => Instruction::short(opcodes::MASK_STORE, register, place),
                    Class::Scalar => Instruction::scalar(0x89, true, register, place),
                });
            }
        }
    }

    /// An operand as a register or an address, and whether it is one word for all lanes.
    fn resolve(&mut self, operand: Operand) -> (Operand, bool) {
        match operand {
            Operand::Spill(value) => (Operand::at(FRAME, self.spills[value as usize]), false),
            Operand::Access { base, access } => {
                let access = &self.listing.accesses[access as usize];
                let address = match self.clamps && access.guard != NONE {
                    true => self.clamp(base, access),
                    false => Operand::at(base, access.displacement),
                };
                (address, access.broadcast)
            }
            other => (other, false),
        }
    }

    fn pointer(&mut self, number: usize, target: u8, index: u8, base: u8) {
        let guard = self.listing.guards[number];
        if self.clamps {
            self.aim(self.escapes[number], self.bytes.len());
        } else if guard.low > guard.high {
            self.bytes.extend([0xe9, 0, 0, 0, 0]);
            self.escapes[number] = self.bytes.len();
        } else {
            let tested = if guard.low == 0 { index } else { SPARE };
            if guard.low != 0 {
                self.write(Instruction::address(false, SPARE, Operand::at(index, -guard.low as i32)));
            }
            self.write(Instruction::with_number(
                Alu::Compare,
                false,
                tested,
                (guard.high - guard.low) as i32,
            ));
            self.escapes[number] = self.jump(Condition::ABOVE);
        }

        // A scalar's upper half is zero.
        let (index, scale) = if guard.shift <= 3 {
            (index, guard.shift)
        } else {
            self.write(Instruction::short(
                ROTATE_RIGHT.with(64 - guard.shift),
                SPARE,
                Operand::Register(index),
            ));
            (SPARE, 0)
        };
        let address = Operand::Address { base, index: Some(index), scale, displacement: guard.bias };
        self.write(Instruction::address(true, target, address));
    }

    /// Recovers an access's index from its pointer, clamps it, and gives the address.
    fn clamp(&mut self, pointer: u8, access: &Access) -> Operand {
        let (guard, last) = (self.listing.guards[access.guard as usize], access.span.len as i32 - 1);
        let (base, shift) = (Operand::at(FRAME, base_place(guard.slot)), i32::from(guard.shift));
        self.write(Instruction::address(true, SPARE, Operand::at(pointer, -guard.bias)));
        self.write(Instruction::alu(Alu::Sub, true, SPARE, base));
        self.write(Instruction::with_number(Alu::ShiftRight, true, SPARE, shift));
        self.write(Instruction::with_number(Alu::Add, false, SPARE, access.offset));
        for (limit, beyond) in [(0, Condition::LESS), (last, Condition::GREATER)] {
            self.write(Instruction::with_number(Alu::Compare, false, SPARE, limit));
            // A short jump over `mov eax, limit`.
            self.bytes.extend([0x70 + beyond.opposite().0, 5, 0xb8]);
            self.bytes.extend(limit.to_le_bytes());
        }
        self.write(Instruction::with_number(Alu::ShiftLeft, true, SPARE, shift));
        self.write(Instruction::alu(Alu::Add, true, SPARE, base));
        Operand::at(SPARE, (access.span.start as i32) << shift)
    }

    /// Writes a jump that is not yet aimed, and returns its end.
    fn jump(&mut self, condition: Condition) -> usize {
        self.bytes.extend([0x0f, 0x80 + condition.0, 0, 0, 0, 0]);
        self.bytes.len()
    }

    fn aim(&mut self, jump: usize, target: usize) {
        self.bytes[jump - 4..jump].copy_from_slice(&(target as i32 - jump as i32).to_le_bytes());
    }
}
