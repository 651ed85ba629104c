//! Registers across jumps and loops.

use super::{Allocator, Register};
use crate::cpu::jit::assemble::{Instruction, Operand};
use crate::cpu::jit::opcodes::{Alu, Condition, MASK_TEST, TEST_SIGNS};
use crate::cpu::jit::steps::{Action, Class, Id, NONE, Step};

/// In a loop of more steps than this, loading a value once gains too little.
const SHORT: usize = 300;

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
            if value != counter && self.is_crowded_out(value, end) {
                self.vacate(register);
            }
        }
        self.loops.push((label, end, self.held));

        let body = &self.listing.steps[self.position as usize + 1..end as usize];
        if body.len() < SHORT && body.iter().all(|step| step.action != Action::Enter) {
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
                if is_worthwhile && !self.is_crowded_out(value, end) {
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
                self.reloaded.entry(value).or_default().push(self.position);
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

    /// Whether the step sets a vector variable that is better not given a register.
    pub(super) fn stays_in_frame(&self, step: &Step) -> bool {
        let variable = step.result;
        self.class(variable) == Class::Vector
            && match self.loops.last() {
                _ if !step.reassigns => self.crowded_out.contains_key(&variable),
                Some((_, end, _)) if self.is_crowded_out(variable, *end) => true,
                _ => self.place(variable).is_none(),
            }
    }

    fn is_crowded_out(&self, value: Id, loop_end: u32) -> bool {
        self.crowded_out.get(&value).is_some_and(|ends| ends.contains(&loop_end))
    }

    /// Sets the zero flag if the masks share no lane, and the carry if `among` has none outside `mask`.
    pub(super) fn test_lanes(&mut self, mask: Id, among: Id) {
        let (mask, among) = (self.acquire(mask), Operand::Register(self.acquire(among)));
        self.instructions.push(match self.machine.evex {
            true => Instruction::short(MASK_TEST, mask, among),
            false => Instruction::vector(TEST_SIGNS, mask, 0, among),
        });
    }
}
