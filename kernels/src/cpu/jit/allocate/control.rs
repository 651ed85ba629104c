//! Registers across jumps and loops.

use super::{Allocator, Register};
use crate::cpu::jit::assemble::{Instruction, Operand};
use crate::cpu::jit::opcodes::{Alu, Condition};
use crate::cpu::jit::steps::{Action, Class, Id, NONE};

/// A value that a loop does not want for this many steps is not worth bringing back for each round.
const FAR: u32 = 100;

impl Allocator<'_> {
    /// Sets the flags from a scalar and another, or else a number.
    pub(super) fn compare(&mut self, a: Id, b: Id, number: i32) {
        let a = self.acquire(a);
        let instruction = match b {
            NONE => Instruction::with_number(Alu::Compare, false, a, number),
            _ => Instruction::alu(Alu::Compare, false, a, self.locate(b)),
        };
        self.instructions.push(instruction);
    }

    pub(super) fn jump(&mut self, condition: Condition, label: u32) {
        self.instructions.push(Instruction::Jump(condition, label));
        let agreed = self.arrivals[label as usize].get_or_insert(self.held);
        agreed
            .iter_mut()
            .zip(self.held)
            .filter(|(agreed, held)| **agreed != *held)
            .for_each(|(agreed, _)| *agreed = NONE);
    }

    pub(super) fn arrive(&mut self, label: u32) {
        if let Some(agreed) = self.arrivals[label as usize] {
            for (register, value) in (0..).zip(agreed) {
                if self.held[usize::from(register)] != value {
                    self.vacate(register);
                }
            }
        }
        self.instructions.push(Instruction::Label(label));
    }

    pub(super) fn enter(&mut self, counter: Id) {
        let (label, end) = (self.arrivals.len() as u32, self.loop_ends[self.position as usize]);
        self.arrivals.push(None);
        self.acquire(counter);
        for (register, value) in (0..).zip(self.held) {
            let next = if value == NONE || value == counter { NONE } else { self.next_use[value as usize] };
            if end - self.position > 3 * FAR && (self.position + FAR..end).contains(&next) {
                self.vacate(register);
            }
        }
        self.loops.push((label, end, self.held));

        let body = &self.listing.steps[self.position as usize + 1..end as usize];
        if body.len() < 3 * FAR as usize && body.iter().all(|step| step.action != Action::Enter) {
            // Pointers, masks and cells are loaded once, leaving some registers for the body's own values.
            let wanted = self.uses.at(end).iter().map(|(value, _)| *value);
            wanted
                .clone()
                .for_each(|value| self.pinned |= self.place(value).map_or(0, |register| 1 << register));
            for value in wanted {
                let class = self.class(value);
                let spare = (self.registers(class) & !self.pinned).count_ones();
                let is_worthwhile = match class {
                    Class::Scalar => spare > 3,
                    Class::Mask => spare > 2,
                    Class::Vector => spare > 6 && body.iter().any(|step| step.result == value),
                };
                if is_worthwhile {
                    self.acquire(value);
                }
            }
        }
        *self.loops.last_mut().expect("it was pushed above") = (label, end, self.held);
        self.instructions.push(Instruction::Label(label));
    }

    /// Puts back what the body expects at its start, and goes round again.
    pub(super) fn repeat(&mut self, counter: Id, count: Id, number: i32) {
        let (label, _, expected) = self.loops.pop().expect("a loop ends after it starts");
        // What is dead after the loop is still needed in its next round.
        let wanted = self.uses.at(self.position);
        wanted.iter().for_each(|(value, _)| self.next_use[*value as usize] = self.position);
        // Vectors come first, since loading one can take a scalar register.
        for (register, value) in (0..expected.len() as Register).zip(expected) {
            if self.held[usize::from(register)] != value && wanted.iter().any(|(wanted, _)| *wanted == value)
            {
                self.pinned = 0;
                self.vacate(register);
                self.copy(value, register);
                self.place(value).into_iter().for_each(|elsewhere| self.vacate(elsewhere));
                self.bind(value, register);
            }
        }
        self.compare(counter, count, number);
        self.instructions.push(Instruction::Jump(Condition::LESS, label));
        wanted.iter().for_each(|(value, next)| self.next_use[*value as usize] = *next);
    }

    pub(super) fn test_lanes(&mut self, mask: Id) {
        use crate::cpu::jit::opcodes::{MASK_TEST, TEST_SIGNS};
        let mask = self.acquire(mask);
        self.instructions.push(match self.machine.evex {
            true => Instruction::short(MASK_TEST, mask, Operand::Register(mask)),
            false => Instruction::vector(TEST_SIGNS, mask, 0, Operand::Register(mask)),
        });
    }
}
