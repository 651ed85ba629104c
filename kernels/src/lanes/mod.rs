//! The lane types, and the primitive operations that each must supply.
//!
//! A lane value is an untyped word; [`Real`](crate::Real) and [`Int`](crate::Int) give it a type.

pub(crate) mod math;
mod scalar;
mod wide;

pub(crate) use wide::{Token, Wide};

use crate::layout::{Kind, Span};

/// What a kernel is generic over: one `f64`, sixteen `f32`, or the [`Trace`](crate::Trace)r.
pub trait Lanes: Arithmetic + Execution {}

impl<L: Arithmetic + Execution> Lanes for L {}

/// Operations on values.
#[doc(hidden)]
#[crate::kernel]
pub trait Arithmetic: Copy + 'static {
    /// One truth value a lane.
    type Bits: Copy;
    /// An integer that is the same in every lane.
    type Uniform: Copy;

    fn real(value: f64) -> Self;
    /// `real`, for a number that has been rounded to single precision beforehand.
    fn constant(double: f64, _single: f32) -> Self {
        Self::real(double)
    }
    fn plus(a: Self, b: Self) -> Self;
    fn minus(a: Self, b: Self) -> Self;
    fn times(a: Self, b: Self) -> Self;
    fn over(a: Self, b: Self) -> Self;
    fn fused(a: Self, b: Self, c: Self) -> Self;
    fn negate(a: Self) -> Self;
    fn magnitude(a: Self) -> Self;
    fn root(a: Self) -> Self;
    fn round_down(a: Self) -> Self;
    fn round_even(a: Self) -> Self;
    fn lesser(a: Self, b: Self) -> Self;
    fn greater(a: Self, b: Self) -> Self;
    fn less(a: Self, b: Self) -> Self::Bits;
    fn less_equal(a: Self, b: Self) -> Self::Bits;
    fn equal(a: Self, b: Self) -> Self::Bits;
    fn finite(a: Self) -> Self::Bits;
    /// Rounds towards zero. The caller keeps the value within `i32`.
    fn truncate(a: Self) -> Self;

    fn sine_cosine(a: Self) -> [Self; 2];
    fn exponential(a: Self) -> Self;
    fn logarithm(a: Self) -> Self;
    fn arc_tangent(y: Self, x: Self) -> Self;
    fn hyperbolic_tangent(a: Self) -> Self;
    fn threefry(key: [Self; 2], counter: [Self; 2]) -> [Self; 2];

    fn int(value: i32) -> Self;
    fn int_plus(a: Self, b: Self) -> Self;
    fn int_minus(a: Self, b: Self) -> Self;
    fn int_times(a: Self, b: Self) -> Self;
    fn int_over(a: Self, divisor: i32) -> Self;
    fn int_and(a: Self, b: Self) -> Self;
    fn int_or(a: Self, b: Self) -> Self;
    fn int_xor(a: Self, b: Self) -> Self;
    fn shift_left(a: Self, bits: u32) -> Self;
    /// Shifts zeros in.
    fn shift_right(a: Self, bits: u32) -> Self;
    fn int_lesser(a: Self, b: Self) -> Self;
    fn int_greater(a: Self, b: Self) -> Self;
    fn int_less(a: Self, b: Self) -> Self::Bits;
    fn int_equal(a: Self, b: Self) -> Self::Bits;
    fn int_to_real(a: Self) -> Self;

    fn truth(value: bool) -> Self::Bits;
    fn both(a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn either(a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn invert(a: Self::Bits) -> Self::Bits;
    fn choose(mask: Self::Bits, yes: Self, no: Self) -> Self;

    fn uniform(value: i32) -> Self::Uniform;
    fn uniform_plus(a: Self::Uniform, b: Self::Uniform) -> Self::Uniform;
    fn uniform_minus(a: Self::Uniform, b: Self::Uniform) -> Self::Uniform;
    fn uniform_times(a: Self::Uniform, b: Self::Uniform) -> Self::Uniform;
    fn spread(a: Self::Uniform) -> Self;
}

/// Lanes of `f32`, whose bits the elementary functions in [`math`] take apart.
pub(crate) trait Single: Lanes {
    fn real_to_bits(a: Self) -> Self;
    fn real_from_bits(a: Self) -> Self;
}

/// An index into an array.
#[derive(Clone, Copy)]
pub enum At<L: Arithmetic> {
    Constant(usize),
    Uniform(L::Uniform),
    PerLane(L),
}

/// Memory and control flow. [`Context`](crate::Context) documents what each operation means.
#[doc(hidden)]
pub trait Execution: Arithmetic {
    type Frame;
    type Local<const N: usize>;
    type Window: Copy;
    type Cursors<const N: usize>;
    type Run: Copy;

    fn world(frame: &Self::Frame) -> Self;
    fn load(frame: &Self::Frame, span: Span, at: At<Self>, kind: Kind) -> Self;
    fn store(frame: &Self::Frame, span: Span, at: At<Self>, value: Self);
    fn lookup(frame: &Self::Frame, span: Span, at: At<Self>, kind: Kind) -> Self;
    fn lookup_uniform(frame: &Self::Frame, span: Span, at: Self::Uniform) -> Self::Uniform;
    fn window(frame: &Self::Frame, span: Span, world: Self, first: Self, len: usize) -> Self::Window;
    fn window_prefetch(window: &Self::Window, at: Self::Uniform);
    fn window_load(window: &Self::Window, at: Self::Uniform, kind: Kind) -> Self;

    fn local<const N: usize>(initial: Self, kind: Kind) -> Self::Local<N>;
    fn local_load<const N: usize>(local: &Self::Local<N>, at: At<Self>) -> Self;
    fn local_store<const N: usize>(frame: &Self::Frame, local: &Self::Local<N>, at: At<Self>, value: Self);

    /// A body is an `Fn`, since the shim that calls one as an `FnOnce` cannot be forced inline.
    fn when(frame: &Self::Frame, mask: Self::Bits, body: impl Fn());
    fn repeat(frame: &Self::Frame, count: Self::Uniform, body: impl Fn(Self::Uniform));
    fn repeat_parallel(frame: &Self::Frame, count: Self::Uniform, body: impl Fn(Self::Uniform));
    fn exit_when(frame: &Self::Frame, mask: Self::Bits);

    fn run(frame: &Self::Frame, span: Span, is_table: bool, first: Self::Uniform, len: usize) -> Self::Run;
    /// # Safety
    /// `place` is below the run's length, and its launch has not ended.
    unsafe fn run_load(run: &Self::Run, place: usize) -> Self;
    fn apart<R>(frame: &Self::Frame, body: impl Fn(Self::Frame) -> R) -> R;
    fn lead(frame: &Self::Frame, value: Self) -> Self::Uniform;
    fn case(frame: &Self::Frame, value: Self::Uniform, wanted: i32, body: impl Fn());
    fn by_value(frame: &Self::Frame, value: Self, body: impl Fn(Self::Uniform));
    fn each_bit(frame: &Self::Frame, bits: Self::Uniform, body: impl Fn(Self::Uniform));
    fn cursors<const N: usize>() -> Self::Cursors<N>;
    fn cursor_load<const N: usize>(cursors: &Self::Cursors<N>, at: Self::Uniform) -> Self::Uniform;
    fn cursor_store<const N: usize>(cursors: &Self::Cursors<N>, at: Self::Uniform, value: Self::Uniform);
    fn follow(frame: &Self::Frame, cursor: &Self::Cursors<1>, limit: usize, body: impl Fn(Self::Uniform));
}

/// Lanes that compute at once on the CPU, as opposed to being recorded.
#[doc(hidden)]
pub trait Eager: Arithmetic<Uniform = i32> {
    /// One lane's word, as it is stored.
    type Word: Copy + Default;
    const WIDTH: usize;
    /// Whether it is one of AVX-512's registers, and so runs only where there are those.
    const IS_AVX512: bool = false;

    /// Runs `body`, and whatever is inlined into it, with this type's instruction set.
    fn enable<R>(body: impl FnOnce() -> R) -> R;
    /// Takes the first `WIDTH` words.
    fn from_words(words: &[Self::Word]) -> Self;
    /// Fills the first `WIDTH` words.
    fn to_words(value: Self, words: &mut [Self::Word]);
    fn splat_word(word: Self::Word) -> Self;
    fn word_to_int(word: Self::Word) -> i32;
    fn int_to_word(value: i32) -> Self::Word;
    /// Each lane's own number, from zero.
    fn lane_numbers() -> Self;
    /// Bit `i` is set where lane `i` is true.
    fn bitmask(mask: Self::Bits) -> u32;
    fn mask_to_value(mask: Self::Bits) -> Self;
    fn value_to_mask(value: Self) -> Self::Bits;
}
