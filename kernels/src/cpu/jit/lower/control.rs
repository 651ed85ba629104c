//! Branches and loops. Code runs only while some lane is active, so a store for the block needs no test.

use super::scalar::{Comparison, Sum, keeps_uniform};
use super::{Lowered, Lowering};
use crate::cpu::jit::opcodes::{AND_NOT, Alu, Condition, INT_GREATER};
use crate::cpu::jit::steps::{Action, Class, Id, NONE};
use crate::layout::Kind;
use crate::trace::{Op, Recording, Value};

/// The recording itself, or an open branch or loop.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// The active lanes. It is the outer scope's mask where the two cannot differ.
    active: Id,
    end: u32,
    /// A loop's counter and count.
    rounds: Option<(Id, (Id, i32))>,
    /// Whether lanes have left the enclosing loop from within this branch.
    was_left: bool,
    /// How much shared work there was when it opened.
    shared: usize,
}

/// Marks the loops that lanes may leave one by one, and the local arrays that are indexed at run time.
pub(super) fn survey(recording: &Recording) -> Vec<bool> {
    let instructions = &recording.instructions;
    let (mut special, mut uniform) =
        (vec![false; instructions.len()], Vec::<bool>::with_capacity(instructions.len()));
    let mut open = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        let all_uniform = || {
            instruction
                .arguments
                .iter()
                .all(|value| !matches!(value, Value::Result(source) if !uniform[*source as usize]))
        };
        let is_uniform = match instruction.op {
            Op::Pure(pure) => keeps_uniform(pure) && all_uniform(),
            Op::Lookup { .. } => instruction.kind == Kind::Int && all_uniform(),
            Op::BlockLoad { .. } | Op::Loop { .. } => true,
            Op::If | Op::Exit => all_uniform(),
            _ => false,
        };
        uniform.push(is_uniform);
        match (instruction.op, &instruction.arguments[..]) {
            (Op::If | Op::Loop { .. }, _) => open.push(index),
            (Op::End, _) => drop(open.pop()),
            (Op::Exit, _) => {
                let depth = open.iter().rposition(|scope| instructions[*scope].op.is_loop());
                let scopes = &open[depth.expect("an exit is inside a loop")..];
                special[scopes[0]] |= !is_uniform || scopes.iter().any(|scope| !uniform[*scope]);
            }
            (
                Op::LocalLoad { len: 2.., .. } | Op::LocalStore { len: 2.., .. },
                [Value::Result(_), Value::Result(array), ..],
            ) => {
                special[*array as usize] = true;
            }
            _ => {}
        }
    }
    special
}

impl Lowering {
    pub(super) fn active(&self) -> Id {
        self.scopes[self.scopes.len() - 1].active
    }

    pub(super) fn open_recording(&mut self) {
        let (count, lanes) = (self.launched_count(), self.lane_numbers());
        self.launched = self.comparison(INT_GREATER, count, lanes);
        self.open(self.launched, NONE, None);
    }

    pub(super) fn open_branch(&mut self, condition: Lowered) {
        let (mut active, end) = (self.active(), self.label());
        if let Lowered::Lanes(mask, inverted) = condition {
            self.effect(Action::JumpIfNoLane { label: end, inverted }, &[mask, active]);
            (active, _) = self.conjunction((active, false), (mask, inverted));
        } else {
            let comparison = self.as_comparison(condition);
            self.jump_if(comparison.opposite(), end);
        }
        self.open(active, end, None);
    }

    pub(super) fn open_loop(&mut self, count: Lowered, has_own_mask: bool) -> Lowered {
        let Lowered::Uniform(count) = count else { unreachable!("a count is uniform") };
        let (mut active, end) = (self.active(), self.label());
        if count.root != NONE || count.offset < 1 {
            let is_empty = self.compare(Condition::LESS, count, Sum::constant(1));
            let is_empty = self.as_comparison(is_empty);
            self.jump_if(is_empty, end);
        }
        let count = self.second_operand(count);
        if has_own_mask {
            active = self.push(self.machine.mask_class(), Action::Copy, &[active]);
        }
        let counter = self.push(Class::Scalar, Action::Number(0), &[]);
        self.effect(Action::Enter, &[counter]);
        self.open(active, end, Some((counter, count)));
        Lowered::Uniform(Sum::of(counter))
    }

    pub(super) fn exit(&mut self, condition: Lowered) {
        let depth =
            self.scopes.iter().rposition(|scope| scope.rounds.is_some()).expect("an exit is inside a loop");
        let (Scope { active: looping, end, .. }, active) = (self.scopes[depth], self.active());
        if active == looping && !matches!(condition, Lowered::Lanes(..)) {
            let comparison = self.as_comparison(condition);
            return self.jump_if(comparison, end);
        }

        let condition = self.signed_mask(condition);
        let leaving = match condition {
            (mask, false) if active == looping => mask,
            _ => self.conjunction((active, false), condition).0,
        };
        for level in depth..self.scopes.len() {
            let mask = self.scopes[level].active;
            self.scopes[level].was_left |= level > depth;
            if level == depth || mask != self.scopes[level - 1].active {
                self.assign(mask, self.logic(AND_NOT), &[leaving, mask]);
            }
        }
        self.leave_if_idle();
    }

    pub(super) fn close(&mut self) {
        let scope = self.scopes.pop().expect("a recording closes only what it opened");
        for key in self.shared_order.drain(scope.shared..) {
            self.shared.remove(&key);
        }
        if let Some((counter, (count, number))) = scope.rounds {
            self.assign(counter, Action::Scalar(Alu::Add, 1), &[counter]);
            self.effect(Action::Repeat(number), &[counter, count]);
        }
        self.effect(Action::Label(scope.end), &[]);
        if scope.was_left && scope.active != self.active() {
            self.leave_if_idle();
        }
    }

    /// Jumps to the end of the scope that owns the active mask, if that has become empty.
    fn leave_if_idle(&mut self) {
        let active = self.active();
        let owner = self.scopes.iter().find(|scope| scope.active == active).expect("it is the innermost's");
        self.effect(Action::JumpIfNoLane { label: owner.end, inverted: false }, &[active, active]);
    }

    fn open(&mut self, active: Id, end: u32, rounds: Option<(Id, (Id, i32))>) {
        self.scopes.push(Scope { active, end, rounds, was_left: false, shared: self.shared_order.len() });
    }

    fn as_comparison(&mut self, condition: Lowered) -> Comparison {
        match condition {
            Lowered::Comparison(comparison) => comparison,
            _ => Comparison { condition: Condition::LESS, operands: [self.flag(condition), NONE], number: 0 },
        }
    }

    fn jump_if(&mut self, comparison: Comparison, label: u32) {
        self.effect(Action::JumpIf(comparison.condition, comparison.number, label), &comparison.operands);
    }

    fn label(&mut self) -> u32 {
        self.listing.labels += 1;
        self.listing.labels - 1
    }
}
