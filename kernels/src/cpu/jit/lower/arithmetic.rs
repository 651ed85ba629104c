//! Operations on lanes.

use super::{Lowered, Lowering};
use crate::cpu::jit::opcodes::*;
use crate::cpu::jit::steps::{Action, Class, Id, NONE};
use crate::trace::Pure;

impl Lowering {
    pub(super) fn pure(&mut self, pure: Pure, a: Lowered, b: Lowered, c: Lowered) -> Lowered {
        if let Some(result) = self.uniform(pure, a, b) {
            return result;
        }
        let result = match pure {
            Pure::Neg => {
                let (a, negated) = self.signed(a);
                return Lowered::Lanes(a, !negated);
            }
            Pure::Not => {
                let (a, inverted) = self.signed_mask(a);
                return Lowered::Lanes(a, !inverted);
            }
            Pure::Mul | Pure::Div => {
                // A constant can take the sign for nothing.
                let (a, b) = match (a, b) {
                    (Lowered::Lanes(a, true), Lowered::Real(b)) => {
                        (Lowered::Lanes(a, false), Lowered::Real(b ^ 1 << 31))
                    }
                    (Lowered::Real(a), Lowered::Lanes(b, true)) => {
                        (Lowered::Real(a ^ 1 << 31), Lowered::Lanes(b, false))
                    }
                    operands => operands,
                };
                let ((a, first), (b, second)) = (self.signed(a), self.signed(b));
                return Lowered::Lanes(
                    self.binary(if pure == Pure::Mul { MUL } else { DIV }, a, b),
                    first != second,
                );
            }
            Pure::And | Pure::Or => {
                // By De Morgan's laws, either is a conjunction with some inversions.
                let ((a, first), (b, second), or) =
                    (self.signed_mask(a), self.signed_mask(b), pure == Pure::Or);
                let (result, inverted) = self.conjunction((a, first != or), (b, second != or));
                return Lowered::Lanes(result, inverted != or);
            }
            Pure::Add | Pure::Sub => {
                let ((a, first), (b, second)) = (self.signed(a), self.signed(b));
                match (first, second != (pure == Pure::Sub)) {
                    (false, false) => self.binary(ADD, a, b),
                    (false, true) => self.binary(SUB, a, b),
                    (true, false) => self.binary(SUB, b, a),
                    // Negating the sum would give the wrong zero.
                    (true, true) => {
                        let one = self.constant(1f32.to_bits());
                        self.push(
                            Class::Vector,
                            Action::Fused { negate_product: true, negate_addend: true },
                            &[a, one, b],
                        )
                    }
                }
            }
            Pure::MulAdd => {
                let ((a, first), (b, second), (c, negate_addend)) =
                    (self.signed(a), self.signed(b), self.signed(c));
                self.push(
                    Class::Vector,
                    Action::Fused { negate_product: first != second, negate_addend },
                    &[a, b, c],
                )
            }
            Pure::Abs => self.magnitude(a),
            Pure::IsFinite => {
                let (size, infinity) = (self.magnitude(a), self.constant(f32::INFINITY.to_bits()));
                self.comparison(LESS, size, infinity)
            }
            Pure::Sqrt => self.unary(SQRT, a),
            Pure::Floor => self.unary(FLOOR, a),
            Pure::Round => self.unary(ROUND, a),
            Pure::Truncate => self.unary(TRUNCATE, a),
            Pure::ToReal => self.unary(TO_REAL, a),
            Pure::ToBits | Pure::FromBits => self.vector(a),
            Pure::IntDiv(divisor) => self.divide(a, divisor as u32),
            Pure::ShiftLeft(bits) | Pure::ShiftRight(bits) => {
                let a = self.vector(a);
                self.shift(SHIFT, if pure == Pure::ShiftLeft(bits) { LEFT } else { RIGHT }, a, bits)
            }
            Pure::Select => {
                let (mask, inverted) = self.signed_mask(a);
                let (yes, no) = if inverted { (c, b) } else { (b, c) };
                let (yes, no) = (self.vector(yes), self.vector(no));
                self.select(mask, yes, no)
            }
            _ => {
                let (a, b) = (self.vector(a), self.vector(b));
                self.plain(pure, a, b)
            }
        };
        Lowered::Lanes(result, false)
    }

    /// The operations that are one instruction on two vectors.
    fn plain(&mut self, pure: Pure, a: Id, b: Id) -> Id {
        let code = match pure {
            Pure::Less => return self.comparison(LESS, a, b),
            Pure::LessEqual => return self.comparison(LESS_EQUAL, a, b),
            Pure::Equal => return self.comparison(EQUAL, a, b),
            Pure::IntLess => return self.comparison(INT_GREATER, b, a),
            Pure::IntEqual => return self.comparison(INT_EQUAL, a, b),
            Pure::Min => MIN,
            Pure::Max => MAX,
            Pure::IntAdd => INT_ADD,
            Pure::IntSub => INT_SUB,
            Pure::IntMul => INT_MUL,
            Pure::IntAnd => AND,
            Pure::IntOr => OR,
            Pure::IntXor => XOR,
            Pure::IntMin => INT_MIN,
            Pure::IntMax => INT_MAX,
            _ => unreachable!("{pure:?} has a lowering of its own"),
        };
        self.binary(code, a, b)
    }

    pub(super) fn comparison(&mut self, code: Code, a: Id, b: Id) -> Id {
        self.push(self.machine.mask_class(), Action::Binary(code), &[a, b])
    }

    pub(super) fn select(&mut self, mask: Id, yes: Id, no: Id) -> Id {
        let no = if self.constants.get(&0) == Some(&no) { NONE } else { no };
        self.push(Class::Vector, Action::Select, &[mask, yes, no])
    }

    /// Where both hold. Each mask comes with whether its inverse is meant, and so does the result,
    /// which is a new value.
    pub(super) fn conjunction(&mut self, a: (Id, bool), b: (Id, bool)) -> (Id, bool) {
        let (code, operands) = match (a.1, b.1) {
            (false, false) => (AND, [a.0, b.0]),
            (true, false) => (AND_NOT, [a.0, b.0]),
            (false, true) => (AND_NOT, [b.0, a.0]),
            (true, true) => (OR, [a.0, b.0]),
        };
        (self.push(self.machine.mask_class(), self.logic(code), &operands), code == OR)
    }

    /// A bitwise operation, on masks.
    pub(super) fn logic(&self, code: Code) -> Action {
        match code {
            _ if !self.machine.evex => Action::Binary(code),
            AND => Action::Logic(MASK_AND),
            AND_NOT => Action::Logic(MASK_AND_NOT),
            _ => Action::Logic(MASK_OR),
        }
    }

    pub(super) fn shift(&mut self, code: Code, direction: u8, a: Id, bits: u32) -> Id {
        self.push(Class::Vector, Action::Shift(code.with(bits as u8), direction), &[a])
    }

    fn unary(&mut self, code: Code, a: Lowered) -> Id {
        let a = self.vector(a);
        self.push(Class::Vector, Action::Unary(code), &[a])
    }

    fn magnitude(&mut self, a: Lowered) -> Id {
        let (a, _) = self.signed(a);
        self.with_constant(AND, a, i32::MAX)
    }

    /// Multiplies the magnitude by a reciprocal that is rounded up, which is exact to 2³¹
    /// (Granlund and Montgomery, 1994).
    fn divide(&mut self, a: Lowered, divisor: u32) -> Id {
        let bits = 31 + divisor.next_power_of_two().ilog2();
        let reciprocal = self.constant((1u64 << bits).div_ceil(divisor.into()) as u32);
        let even = self.unary(INT_ABS, a);
        let odd = self.shift(LONG_SHIFT, RIGHT, even, 32);
        let [even, odd] = [even, odd].map(|half| {
            let product = self.binary(LONG_MUL, half, reciprocal);
            self.shift(LONG_SHIFT, RIGHT, product, bits)
        });
        let odd = self.shift(LONG_SHIFT, LEFT, odd, 32);
        let (quotient, a) = (self.binary(OR, even, odd), self.vector(a));
        let sign = self.shift(SHIFT, RIGHT_SIGNED, a, 31);
        let flipped = self.binary(XOR, quotient, sign);
        self.binary(INT_SUB, flipped, sign)
    }
}
