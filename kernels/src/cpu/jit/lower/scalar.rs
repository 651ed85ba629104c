//! Integers and truth values that are the same in every lane, which live in general registers.

use super::{Lowered, Lowering, Shared};
use crate::cpu::jit::opcodes::{Alu, Condition};
use crate::cpu::jit::steps::{Action, Class, Id, NONE};
use crate::trace::Pure;

/// A scalar, if any, plus a constant. The constant is kept apart so that it can become a displacement.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sum {
    pub(super) root: Id,
    pub(super) offset: i32,
}

impl Sum {
    pub(super) fn constant(offset: i32) -> Self {
        Self { root: NONE, offset }
    }

    pub(super) fn of(root: Id) -> Self {
        Self { root, offset: 0 }
    }
}

/// Compares a scalar with another, or else with `number`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comparison {
    pub(super) condition: Condition,
    pub(super) operands: [Id; 2],
    pub(super) number: i32,
}

impl Comparison {
    pub(super) fn opposite(self) -> Self {
        Self { condition: self.condition.opposite(), ..self }
    }
}

/// Whether the operation gives a uniform result when its arguments are uniform.
pub(super) fn keeps_uniform(pure: Pure) -> bool {
    use Pure::*;
    matches!(pure, IntAdd | IntSub | IntMul | IntAnd | IntOr | IntXor | ShiftLeft(_) | ShiftRight(_))
        || matches!(pure, IntLess | IntEqual | And | Or | Not)
}

impl Lowering {
    /// The operation in general registers, if it can be done there.
    pub(super) fn uniform(&mut self, pure: Pure, a: Lowered, b: Lowered) -> Option<Lowered> {
        use Lowered::{Truth, Uniform};
        let sum = match (pure, a, b) {
            (Pure::Not, Truth(value), _) => return Some(Truth(!value)),
            (Pure::Not, Lowered::Comparison(comparison), _) => {
                return Some(Lowered::Comparison(comparison.opposite()));
            }
            (Pure::And | Pure::Or, Truth(_) | Lowered::Comparison(_), Truth(_) | Lowered::Comparison(_)) => {
                let (a, b) = (Sum::of(self.flag(a)), Sum::of(self.flag(b)));
                let flag = self.combine(if pure == Pure::And { Alu::And } else { Alu::Or }, a, b);
                return Some(self.compare(Condition::EQUAL.opposite(), flag, Sum::constant(0)));
            }
            (Pure::IntLess, Uniform(a @ Sum { root: NONE, .. }), Uniform(b)) => {
                return Some(self.compare(Condition::GREATER, b, a));
            }
            (Pure::IntLess, Uniform(a), Uniform(b)) => return Some(self.compare(Condition::LESS, a, b)),
            (Pure::IntEqual, Uniform(a), Uniform(b)) => return Some(self.compare(Condition::EQUAL, a, b)),
            (Pure::IntAdd, Uniform(a), Uniform(b)) => {
                let root = match (a.root.min(b.root), a.root.max(b.root)) {
                    (root, NONE) => root,
                    (a, b) => self.alu(Alu::Add, a, b, 0),
                };
                Sum { root, offset: a.offset.wrapping_add(b.offset) }
            }
            (Pure::IntSub, Uniform(a), Uniform(Sum { root: NONE, offset })) => {
                Sum { offset: a.offset.wrapping_sub(offset), ..a }
            }
            (Pure::IntMul, Uniform(a), Uniform(Sum { root: NONE, offset: factor }))
            | (Pure::IntMul, Uniform(Sum { root: NONE, offset: factor }), Uniform(a))
                if factor > 0 && a.root != NONE && a.offset >= 0 =>
            {
                Sum { root: self.alu(Alu::Mul, a.root, NONE, factor), offset: a.offset.wrapping_mul(factor) }
            }
            (Pure::IntSub, Uniform(a), Uniform(b)) => self.combine(Alu::Sub, a, b),
            (Pure::IntMul, Uniform(a), Uniform(b)) => self.combine(Alu::Mul, a, b),
            (Pure::IntAnd, Uniform(a), Uniform(b)) => self.combine(Alu::And, a, b),
            (Pure::IntOr, Uniform(a), Uniform(b)) => self.combine(Alu::Or, a, b),
            (Pure::IntXor, Uniform(a), Uniform(b)) => self.combine(Alu::Xor, a, b),
            (Pure::ShiftLeft(bits), Uniform(a), _) => {
                self.combine(Alu::ShiftLeft, a, Sum::constant(bits as i32))
            }
            (Pure::ShiftRight(bits), Uniform(a), _) => {
                self.combine(Alu::ShiftRight, a, Sum::constant(bits as i32))
            }
            _ => return None,
        };
        Some(Uniform(sum))
    }

    /// The whole sum in one register.
    pub(super) fn scalar(&mut self, sum: Sum) -> Id {
        match sum {
            Sum { root: NONE, offset } => self
                .share(Shared::Number(offset), |this| this.push(Class::Scalar, Action::Number(offset), &[])),
            Sum { root, offset: 0 } => root,
            Sum { root, offset } => self.alu(Alu::Add, root, NONE, offset),
        }
    }

    /// A uniform truth value as 0 or −1.
    pub(super) fn flag(&mut self, value: Lowered) -> Id {
        match value {
            Lowered::Truth(value) => self.scalar(Sum::constant(-i32::from(value))),
            Lowered::Comparison(Comparison { condition, operands: [a, b], number }) => {
                let make =
                    |this: &mut Self| this.push(Class::Scalar, Action::Flag(condition, number), &[a, b]);
                self.share(Shared::Flag(condition, a, b, number), make)
            }
            _ => unreachable!("not a uniform truth value"),
        }
    }

    pub(super) fn compare(&mut self, condition: Condition, a: Sum, b: Sum) -> Lowered {
        let (a, (b, number)) = (self.scalar(a), self.second_operand(b));
        Lowered::Comparison(Comparison { condition, operands: [a, b], number })
    }

    /// A register, or else a number.
    pub(super) fn second_operand(&mut self, sum: Sum) -> (Id, i32) {
        if sum.root == NONE { (NONE, sum.offset) } else { (self.scalar(sum), 0) }
    }

    fn combine(&mut self, alu: Alu, a: Sum, b: Sum) -> Sum {
        let (a, (b, number)) = (self.scalar(a), self.second_operand(b));
        Sum::of(self.alu(alu, a, b, number))
    }

    fn alu(&mut self, alu: Alu, a: Id, b: Id, number: i32) -> Id {
        let make = |this: &mut Self| this.push(Class::Scalar, Action::Scalar(alu, number), &[a, b]);
        self.share(Shared::Scalar(alu, a, b, number), make)
    }
}
