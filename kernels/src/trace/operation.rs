//! The operations of a recording, and what the pure ones compute.

use crate::kernel;
use crate::lanes::Eager;
use crate::layout::{Kind, Span};

/// A constant, or the result of an earlier instruction. Within a recording, its number names that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value<R = u32> {
    /// The bits of an `f64`.
    Real(u64),
    Int(i32),
    Mask(bool),
    Result(R),
}

/// A value as the code that is being recorded holds it, which could carry it into another recording.
pub(crate) type Held = Value<Origin>;

/// Which instruction of which recording made a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub(super) recording: u32,
    pub(super) index: u32,
}

impl<R> Value<R> {
    /// The same constant, or what `replace` gives for a result.
    pub(super) fn and_then<S>(self, replace: impl FnOnce(R) -> Value<S>) -> Value<S> {
        match self {
            Self::Real(bits) => Value::Real(bits),
            Self::Int(value) => Value::Int(value),
            Self::Mask(value) => Value::Mask(value),
            Self::Result(result) => replace(result),
        }
    }

    pub(crate) fn real(value: f64) -> Self {
        Self::Real(value.to_bits())
    }

    /// A constant as the reference lane type holds it.
    pub(crate) fn constant(self) -> Option<f64> {
        match self {
            Self::Real(bits) => Some(f64::from_bits(bits)),
            Self::Int(value) => Some(value.into()),
            Self::Mask(value) => Some(value.into()),
            Self::Result(_) => None,
        }
    }

    pub(crate) fn of_kind(kind: Kind, value: f64) -> Self {
        match kind {
            Kind::Real => Self::real(value),
            Kind::Int => Self::Int(value as i32),
            Kind::Mask => Self::Mask(value != 0.0),
        }
    }
}

/// An operation whose result depends on its arguments alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pure {
    Add,
    Sub,
    Mul,
    Div,
    MulAdd,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Round,
    Min,
    Max,
    Less,
    LessEqual,
    Equal,
    IsFinite,
    Truncate,
    ToBits,
    FromBits,
    IntAdd,
    IntSub,
    IntMul,
    IntDiv(i32),
    IntAnd,
    IntOr,
    IntXor,
    ShiftLeft(u32),
    ShiftRight(u32),
    IntMin,
    IntMax,
    IntLess,
    IntEqual,
    ToReal,
    And,
    Or,
    Not,
    Select,
    Call(Function),
}

/// A longer computation that a recording keeps whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Function {
    SinCos,
    Exp,
    Ln,
    Atan2,
    Tanh,
    Threefry,
}

/// What an instruction does. In the memory operations the first argument is the index, and
/// `uniform` says that it is the same in every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Pure(Pure),
    /// The second result of the call that is its argument, which comes directly before it.
    Second,
    World,
    Item,
    /// An argument of a recorded function.
    Parameter(usize),
    Load {
        span: Span,
        uniform: bool,
    },
    /// Arguments: index, value.
    Store {
        span: Span,
        uniform: bool,
    },
    /// Loads the integer of the block's first world for all of them.
    BlockLoad {
        span: Span,
    },
    /// Stores for every world of the block, running or not. Arguments: index, value.
    BlockStore {
        span: Span,
    },
    Lookup {
        span: Span,
        uniform: bool,
    },
    /// Arguments: index, world, first row of the window.
    Peek {
        span: Span,
        len: usize,
    },
    /// Declares variables. Argument: their initial value.
    Local {
        len: usize,
    },
    /// Arguments: index, declaration.
    LocalLoad {
        len: usize,
        uniform: bool,
    },
    /// Arguments: index, declaration, value.
    LocalStore {
        len: usize,
        uniform: bool,
    },
    /// Opens a branch. Argument: the condition.
    If,
    /// Opens a loop; its result is the counter. Argument: the count.
    Loop {
        /// Whether a GPU shares its rounds among threads.
        is_parallel: bool,
    },
    /// Leaves the innermost loop. Argument: the condition.
    Exit,
    /// Closes the innermost branch or loop.
    End,
}

/// Receives the function that a pure operation stands for, so that a caller can put a loop around it
/// without a `match` inside the loop.
pub(crate) trait PureVisitor<L: Eager> {
    fn one(self, function: impl Fn([L; 4]) -> L);
    fn two(self, function: impl Fn([L; 4]) -> [L; 2]);
}

#[kernel]
impl Pure {
    pub(crate) fn visit<L: Eager>(self, visitor: impl PureVisitor<L>) {
        match self {
            Self::Add => visitor.one(|[a, b, ..]| L::plus(a, b)),
            Self::Sub => visitor.one(|[a, b, ..]| L::minus(a, b)),
            Self::Mul => visitor.one(|[a, b, ..]| L::times(a, b)),
            Self::Div => visitor.one(|[a, b, ..]| L::over(a, b)),
            Self::MulAdd => visitor.one(|[a, b, c, _]| L::fused(a, b, c)),
            Self::Neg => visitor.one(|[a, ..]| L::negate(a)),
            Self::Abs => visitor.one(|[a, ..]| L::magnitude(a)),
            Self::Sqrt => visitor.one(|[a, ..]| L::root(a)),
            Self::Floor => visitor.one(|[a, ..]| L::round_down(a)),
            Self::Round => visitor.one(|[a, ..]| L::round_even(a)),
            Self::Min => visitor.one(|[a, b, ..]| L::lesser(a, b)),
            Self::Max => visitor.one(|[a, b, ..]| L::greater(a, b)),
            Self::Less => visitor.one(|[a, b, ..]| L::mask_to_value(L::less(a, b))),
            Self::LessEqual => visitor.one(|[a, b, ..]| L::mask_to_value(L::less_equal(a, b))),
            Self::Equal => visitor.one(|[a, b, ..]| L::mask_to_value(L::equal(a, b))),
            Self::IsFinite => visitor.one(|[a, ..]| L::mask_to_value(L::finite(a))),
            Self::Truncate => visitor.one(|[a, ..]| L::truncate(a)),
            Self::ToBits | Self::FromBits => unreachable!("only printed functions take a real's bits"),
            Self::IntAdd => visitor.one(|[a, b, ..]| L::int_plus(a, b)),
            Self::IntSub => visitor.one(|[a, b, ..]| L::int_minus(a, b)),
            Self::IntMul => visitor.one(|[a, b, ..]| L::int_times(a, b)),
            Self::IntDiv(divisor) => visitor.one(|[a, ..]| L::int_over(a, divisor)),
            // A mask is held as all ones or as one, so the bitwise operations serve it too.
            Self::IntAnd | Self::And => visitor.one(|[a, b, ..]| L::int_and(a, b)),
            Self::IntOr | Self::Or => visitor.one(|[a, b, ..]| L::int_or(a, b)),
            Self::IntXor => visitor.one(|[a, b, ..]| L::int_xor(a, b)),
            Self::ShiftLeft(bits) => visitor.one(|[a, ..]| L::shift_left(a, bits)),
            Self::ShiftRight(bits) => visitor.one(|[a, ..]| L::shift_right(a, bits)),
            Self::IntMin => visitor.one(|[a, b, ..]| L::int_lesser(a, b)),
            Self::IntMax => visitor.one(|[a, b, ..]| L::int_greater(a, b)),
            Self::IntLess => visitor.one(|[a, b, ..]| L::mask_to_value(L::int_less(a, b))),
            Self::IntEqual => visitor.one(|[a, b, ..]| L::mask_to_value(L::int_equal(a, b))),
            Self::ToReal => visitor.one(|[a, ..]| L::int_to_real(a)),
            Self::Not => visitor.one(|[a, ..]| L::mask_to_value(L::invert(L::value_to_mask(a)))),
            Self::Select => visitor.one(|[a, b, c, _]| L::choose(L::value_to_mask(a), b, c)),
            Self::Call(Function::SinCos) => visitor.two(|[a, ..]| L::sine_cosine(a)),
            Self::Call(Function::Exp) => visitor.one(|[a, ..]| L::exponential(a)),
            Self::Call(Function::Ln) => visitor.one(|[a, ..]| L::logarithm(a)),
            Self::Call(Function::Atan2) => visitor.one(|[a, b, ..]| L::arc_tangent(a, b)),
            Self::Call(Function::Tanh) => visitor.one(|[a, ..]| L::hyperbolic_tangent(a)),
            Self::Call(Function::Threefry) => visitor.two(|[a, b, c, d]| L::threefry([a, b], [c, d])),
        }
    }
}

impl Pure {
    /// Whether its first two arguments can change places.
    pub(super) fn commutes(self) -> bool {
        use Pure::*;
        matches!(self, Add | Mul | MulAdd | Equal | And | Or)
            || matches!(self, IntAdd | IntMul | IntAnd | IntOr | IntXor | IntMin | IntMax | IntEqual)
    }

    /// Both results, in double precision, when all the arguments are constants.
    pub(super) fn fold(self, arguments: &[Held]) -> Option<[f64; 2]> {
        struct Fold<'a>([f64; 4], &'a mut [f64; 2]);

        impl PureVisitor<f64> for Fold<'_> {
            fn one(self, function: impl Fn([f64; 4]) -> f64) {
                self.1[0] = function(self.0);
            }
            fn two(self, function: impl Fn([f64; 4]) -> [f64; 2]) {
                *self.1 = function(self.0);
            }
        }

        let (mut constants, mut results) = ([0.0; 4], [0.0; 2]);
        for (constant, argument) in constants.iter_mut().zip(arguments) {
            *constant = argument.constant()?;
        }
        self.visit(Fold(constants, &mut results));
        Some(results)
    }
}

impl Op {
    pub(crate) fn is_loop(self) -> bool {
        matches!(self, Self::Loop { .. })
    }
}
