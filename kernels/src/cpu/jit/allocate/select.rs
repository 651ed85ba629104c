//! The instructions for each step.

use super::{Allocator, Register, SPARE_MASK, SPARE_VECTOR, number};
use crate::cpu::jit::assemble::{FRAME, Instruction, Operand, SPARE, STAGING};
use crate::cpu::jit::opcodes::*;
use crate::cpu::jit::steps::{Action, Class, Id, NONE, Step};

impl Allocator<'_> {
    pub(super) fn step(&mut self, step: &Step) {
        let ([a, b, c, d], result) = (step.arguments, step.result);
        let register = match step.action {
            Action::Copy if self.stays_in_frame(step) => return self.set_in_frame(result, a, NONE),
            Action::Select if c == result && self.machine.evex && self.stays_in_frame(step) => {
                return self.set_in_frame(result, b, a);
            }
            Action::Copy => self.overwritable(result, a),
            Action::Load(access) => {
                let (operand, target) = (self.memory(access), self.target(result));
                self.instructions.push(self.load(self.class(result), number(target), operand));
                target
            }
            Action::Store(access) => {
                let (value, operand) = (self.acquire(b), self.memory(access));
                let mask = if c == NONE { 0 } else { self.acquire(c) };
                return self
                    .instructions
                    .push(Instruction::vector(STORE, value, 0, operand).masked(mask, false));
            }
            Action::Gather(displacement) => self.gather(a, b, displacement),
            Action::Scatter(displacement) => return self.scatter([a, b, c, d], displacement),
            Action::Pointer(guard) => {
                let (index, base, target) = (self.acquire(a), self.acquire(b), self.target(result));
                self.instructions.push(Instruction::Pointer { guard, target: number(target), index, base });
                target
            }
            Action::Unary(code) => {
                let operand = self.operand(a, code);
                self.write(result, |target| Instruction::vector(code, target, 0, operand))
            }
            Action::Binary(code) => self.binary(result, code, a, b),
            Action::Shift(code, direction) => {
                let operand = Operand::Register(self.acquire(a));
                self.write(result, |target| Instruction::vector(code, direction, target, operand))
            }
            Action::Fused { negate_product, negate_addend } => {
                self.multiply_add(result, [a, b, c], |form| fused(form, negate_product, negate_addend))
            }
            Action::Select => self.select(result, a, b, c),
            Action::Logic(code) => {
                let (a, b) = (self.acquire(a), self.acquire(b));
                self.write(result, |target| Instruction::logic(code, target, a, b))
            }
            Action::Spread => self.spread(result, a),
            Action::Number(value) => self.write(result, |target| Instruction::number(target, value)),
            Action::Scalar(alu, value) => self.scalar(result, alu, a, b, value),
            Action::Flag(condition, value) => {
                self.compare(a, b, value);
                self.write(result, |target| Instruction::Flag(condition, target))
            }
            Action::JumpIf(condition, value, label) => {
                self.compare(a, b, value);
                return self.jump(condition, label);
            }
            Action::JumpIfNoLane { label, inverted } => {
                self.test_lanes(a, b);
                return self.jump(if inverted { Condition::CARRY } else { Condition::EQUAL }, label);
            }
            Action::Label(label) => return self.arrive(label),
            Action::Enter => return self.enter(a),
            Action::Repeat(count) => return self.repeat(a, b, count),
        };
        self.define(result, register);
    }

    /// Sets a variable where it is spilled, in the lanes of the mask if there is one.
    fn set_in_frame(&mut self, variable: Id, value: Id, mask: Id) {
        let register = self.acquire(value);
        let instruction = match mask {
            NONE => Instruction::Made { value: variable, register, position: self.position },
            _ => Instruction::vector(STORE, register, 0, Operand::Spill(variable))
                .masked(self.acquire(mask), false),
        };
        self.instructions.push(instruction);
        self.spilled_until[variable as usize] = self.uses.last[variable as usize];
        self.place(variable).into_iter().for_each(|register| self.vacate(register));
    }

    fn write(&mut self, result: Id, instruction: impl FnOnce(u8) -> Instruction) -> Register {
        let target = self.target(result);
        self.instructions.push(instruction(number(target)));
        target
    }

    /// A register for the result that starts out with `value` in it, and holds no other operand.
    fn overwritable(&mut self, result: Id, value: Id) -> Register {
        let register = match (self.place(result), self.place(value)) {
            (Some(register), _) => register,
            (None, Some(register)) if self.is_last_use(value) => register,
            _ => self.take(self.class(result)),
        };
        self.pinned |= 1 << register;
        self.copy(value, register);
        register
    }

    /// Of two values, whether the first has the better claim to a register.
    fn is_keener(&self, first: Id, second: Id) -> bool {
        let claim = |value: Id| (self.place(value).is_none(), self.next_use[value as usize]);
        claim(first) <= claim(second)
    }

    fn binary(&mut self, result: Id, code: Code, a: Id, b: Id) -> Register {
        let (code, a, b) = match code.exchanged() {
            Some(exchanged) if !self.is_keener(a, b) => (exchanged, b, a),
            _ => (code, a, b),
        };
        let (source, operand) = (self.acquire(a), self.operand(b, code));
        self.write(result, |target| Instruction::vector(code, target, source, operand))
    }

    fn multiply_add(&mut self, result: Id, operands: [Id; 3], code: impl Fn(Form) -> Code) -> Register {
        // The best operand to overwrite is one that is finished with. Next best is one that must be
        // loaded anyway, and is not wanted soon.
        let cost = |which: &usize| {
            let value = operands[*which];
            let rank = match self.place(value) {
                _ if value == result => 0,
                Some(_) if self.is_last_use(value) => 1,
                None => 2,
                Some(_) => 3,
            };
            (rank, !self.next_use[value as usize])
        };
        let which = [2, 0, 1].into_iter().min_by_key(cost).expect("there are three");
        let [first, second] = [[1, 2], [0, 2], [0, 1]][which].map(|other| operands[other]);
        let target = self.overwritable(result, operands[which]);
        let (form, source, last) = match (which, self.is_keener(first, second)) {
            (2, true) => (Form::Addend, first, second),
            (2, false) => (Form::Addend, second, first),
            (_, true) => (Form::FactorAddend, first, second),
            (_, false) => (Form::FactorFactor, second, first),
        };
        let code = code(form);
        let source = if source == operands[which] { number(target) } else { self.acquire(source) };
        let last = if last == operands[which] {
            Operand::Register(number(target))
        } else {
            self.operand(last, code)
        };
        self.instructions.push(Instruction::vector(code, number(target), source, last));
        target
    }

    fn select(&mut self, result: Id, mask: Id, yes: Id, no: Id) -> Register {
        let (mask, source) = (self.acquire(mask), if no == NONE { 0 } else { self.acquire(no) });
        let (yes, target) = (self.operand(yes, BLEND), self.target(result));
        self.instructions.push(match (self.machine.evex, no) {
            (true, NONE) => self.load(Class::Vector, number(target), yes).masked(mask, true),
            (true, _) => Instruction::vector(BLEND, number(target), source, yes).masked(mask, false),
            (false, NONE) => Instruction::vector(AND, number(target), mask, yes),
            (false, _) => Instruction::vector(BLEND_BY_VECTOR.with(mask << 4), number(target), source, yes),
        });
        target
    }

    fn spread(&mut self, result: Id, scalar: Id) -> Register {
        let (scalar, register) = (Operand::Register(self.acquire(scalar)), self.target(result));
        let target = number(register);
        match self.class(result) {
            Class::Mask => self.instructions.push(Instruction::short(MASK_FROM_SCALAR, target, scalar)),
            _ if self.machine.evex => {
                self.instructions.push(Instruction::vector(BROADCAST_SCALAR, target, 0, scalar))
            }
            _ => self.instructions.extend([
                Instruction::short(LOAD_WORD, target, scalar),
                Instruction::vector(BROADCAST, target, 0, Operand::Register(target)),
            ]),
        }
        register
    }

    fn scalar(&mut self, result: Id, alu: Alu, a: Id, b: Id, value: i32) -> Register {
        if let (Alu::Add, _) | (Alu::Mul, NONE) = (alu, b) {
            let (a, b) = (self.acquire(a), (b != NONE).then(|| self.acquire(b)));
            return self.write(result, |target| match alu {
                Alu::Add => Instruction::address(
                    false,
                    target,
                    Operand::Address { base: a, index: b, scale: 0, displacement: value },
                ),
                _ => Instruction::multiple(target, a, value),
            });
        }
        let target = self.overwritable(result, a);
        let instruction = match b {
            NONE => Instruction::with_number(alu, false, number(target), value),
            _ => Instruction::alu(alu, false, number(target), self.locate(b)),
        };
        self.instructions.push(instruction);
        target
    }

    fn gather(&mut self, base: Id, offsets: Id, displacement: i32) -> Register {
        let words = Operand::Address {
            base: self.acquire(base),
            index: Some(self.acquire(offsets)),
            scale: 2,
            displacement,
        };
        let register = self.take(Class::Vector);
        let target = number(register);
        self.instructions.push(Instruction::vector(XOR, target, target, Operand::Register(target)));
        self.instructions.extend(match self.machine.evex {
            true => [
                Instruction::logic(MASK_XNOR, SPARE_MASK, 0, 0),
                Instruction::vector(GATHER, target, 0, words).masked(SPARE_MASK, false),
            ],
            false => [
                Instruction::vector(INT_EQUAL, SPARE_VECTOR, SPARE_VECTOR, Operand::Register(SPARE_VECTOR)),
                Instruction::vector(GATHER, target, SPARE_VECTOR, words),
            ],
        });
        register
    }

    fn scatter(&mut self, arguments: [Id; 4], displacement: i32) {
        let [base, offsets, value, mask] = arguments.map(|argument| self.acquire(argument));
        let words = |index: u8| Operand::Address { base, index: Some(index), scale: 2, displacement };
        if self.machine.evex {
            return self.instructions.extend([
                Instruction::short(MASK_LOAD, SPARE_MASK, Operand::Register(mask)),
                Instruction::vector(SCATTER, value, 0, words(offsets)).masked(SPARE_MASK, false),
            ]);
        }

        // AVX2 has no scatter, so the lanes go through the frame one by one.
        let staged = |vector: i32, lane: i32| Operand::at(FRAME, STAGING + 32 * vector + 4 * lane);
        for (vector, register) in (0..).zip([mask, offsets, value]) {
            self.instructions.push(Instruction::vector(STORE, register, 0, staged(vector, 0)));
        }
        for lane in 0..8 {
            let idle = self.arrivals.len() as u32;
            self.arrivals.push(None);
            self.instructions.extend([
                Instruction::load(false, SPARE, staged(0, lane)),
                Instruction::with_number(Alu::Compare, false, SPARE, 0),
                Instruction::Jump(Condition::EQUAL, idle),
                Instruction::load(false, SPARE, staged(1, lane)),
                Instruction::short(LOAD_WORD, SPARE_VECTOR, staged(2, lane)),
                Instruction::short(STORE_WORD, SPARE_VECTOR, words(SPARE)),
                Instruction::Label(idle),
            ]);
        }
    }
}
