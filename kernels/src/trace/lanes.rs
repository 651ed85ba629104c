//! The primitive operations, recorded.

use super::recorder::kind_of;
use super::{Function, Held, Op, Pure, Value, emit};
use crate::lanes::{Arithmetic, At, Execution, Single};
use crate::layout::{Kind, Span};
use crate::{Context, Index, Int, Ints, Mask, Real};

/// The lane type that records. See [`Stage::recorded`](crate::Stage::recorded).
///
/// A value that is not a constant belongs to the recording that made it, and panics if it is used in another.
#[derive(Clone, Copy, Debug)]
pub struct Trace(pub(crate) Held);

impl Real<Trace> {
    /// The number, if it is known while recording.
    pub fn constant(self) -> Option<f64> {
        self.0.0.constant()
    }
}

impl Mask<Trace> {
    /// The truth value, if it is known while recording.
    pub fn constant(self) -> Option<bool> {
        self.0.0.constant().map(|value| value != 0.0)
    }
}

fn pure<const N: usize>(pure: Pure, kind: Kind, arguments: [Trace; N]) -> Trace {
    Trace(emit(Op::Pure(pure), kind, &arguments.map(|argument| argument.0)))
}

fn call_for_two<const N: usize>(function: Function, kind: Kind, arguments: [Trace; N]) -> [Trace; 2] {
    if let Some(results) = Pure::Call(function).fold(&arguments.map(|argument| argument.0)) {
        return results.map(|result| Trace(Value::of_kind(kind, result)));
    }
    let first = pure(Pure::Call(function), kind, arguments);
    [first, Trace(emit(Op::Second, kind, &[first.0]))]
}

macro_rules! recorded {
    ($($name:ident($($argument:ident),*) -> $kind:ident = $pure:expr;)*) => {$(
        fn $name($($argument: Self),*) -> Self {
            pure($pure, Kind::$kind, [$($argument),*])
        }
    )*};
}

impl Arithmetic for Trace {
    type Bits = Self;
    type Uniform = Self;

    recorded! {
        plus(a, b) -> Real = Pure::Add;
        minus(a, b) -> Real = Pure::Sub;
        times(a, b) -> Real = Pure::Mul;
        over(a, b) -> Real = Pure::Div;
        fused(a, b, c) -> Real = Pure::MulAdd;
        negate(a) -> Real = Pure::Neg;
        magnitude(a) -> Real = Pure::Abs;
        root(a) -> Real = Pure::Sqrt;
        round_down(a) -> Real = Pure::Floor;
        round_even(a) -> Real = Pure::Round;
        lesser(a, b) -> Real = Pure::Min;
        greater(a, b) -> Real = Pure::Max;
        less(a, b) -> Mask = Pure::Less;
        less_equal(a, b) -> Mask = Pure::LessEqual;
        equal(a, b) -> Mask = Pure::Equal;
        finite(a) -> Mask = Pure::IsFinite;
        truncate(a) -> Int = Pure::Truncate;
        exponential(a) -> Real = Pure::Call(Function::Exp);
        logarithm(a) -> Real = Pure::Call(Function::Ln);
        arc_tangent(y, x) -> Real = Pure::Call(Function::Atan2);
        hyperbolic_tangent(a) -> Real = Pure::Call(Function::Tanh);
        int_plus(a, b) -> Int = Pure::IntAdd;
        int_minus(a, b) -> Int = Pure::IntSub;
        int_times(a, b) -> Int = Pure::IntMul;
        int_and(a, b) -> Int = Pure::IntAnd;
        int_or(a, b) -> Int = Pure::IntOr;
        int_xor(a, b) -> Int = Pure::IntXor;
        int_lesser(a, b) -> Int = Pure::IntMin;
        int_greater(a, b) -> Int = Pure::IntMax;
        int_less(a, b) -> Mask = Pure::IntLess;
        int_equal(a, b) -> Mask = Pure::IntEqual;
        int_to_real(a) -> Real = Pure::ToReal;
        both(a, b) -> Mask = Pure::And;
        either(a, b) -> Mask = Pure::Or;
        invert(a) -> Mask = Pure::Not;
        uniform_plus(a, b) -> Int = Pure::IntAdd;
        uniform_minus(a, b) -> Int = Pure::IntSub;
        uniform_times(a, b) -> Int = Pure::IntMul;
    }

    fn real(value: f64) -> Self {
        Self(Value::real(value))
    }
    fn int(value: i32) -> Self {
        Self(Value::Int(value))
    }
    fn truth(value: bool) -> Self {
        Self(Value::Mask(value))
    }
    fn uniform(value: i32) -> Self {
        Self::int(value)
    }
    fn spread(a: Self) -> Self {
        a
    }
    fn sine_cosine(a: Self) -> [Self; 2] {
        call_for_two(Function::SinCos, Kind::Real, [a])
    }
    fn threefry(key: [Self; 2], counter: [Self; 2]) -> [Self; 2] {
        call_for_two(Function::Threefry, Kind::Int, [key[0], key[1], counter[0], counter[1]])
    }
    fn int_over(a: Self, divisor: i32) -> Self {
        pure(Pure::IntDiv(divisor), Kind::Int, [a])
    }
    fn shift_left(a: Self, bits: u32) -> Self {
        pure(Pure::ShiftLeft(bits), Kind::Int, [a])
    }
    fn shift_right(a: Self, bits: u32) -> Self {
        pure(Pure::ShiftRight(bits), Kind::Int, [a])
    }
    fn choose(mask: Self, yes: Self, no: Self) -> Self {
        pure(Pure::Select, kind_of(yes.0), [mask, yes, no])
    }
}

impl Single for Trace {
    recorded! {
        real_to_bits(a) -> Int = Pure::ToBits;
        real_from_bits(a) -> Real = Pure::FromBits;
    }
}

/// An index as an argument, and whether it is the same in every lane. A constant is brought into range.
fn index(at: At<Trace>, len: usize) -> (Held, bool) {
    assert!(len > 0, "a kernel indexes an empty array");
    match at {
        At::Constant(index) => {
            assert!(index < len, "a constant index is outside its array");
            (Value::Int(index as i32), true)
        }
        At::Uniform(Trace(Value::Int(index))) | At::PerLane(Trace(Value::Int(index))) => {
            (Value::Int(index.clamp(0, len as i32 - 1)), true)
        }
        At::Uniform(index) => (index.0, true),
        At::PerLane(index) => (index.0, false),
    }
}

/// As [`index`], but a constant narrows the span to its one row, so that loads of a row look alike
/// and a store is seen to leave the other rows alone.
fn narrow(span: Span, at: At<Trace>) -> (Span, Held, bool) {
    match index(at, span.len as usize) {
        (Value::Int(row), _) => {
            (Span { start: span.start + row as u32, len: 1, ..span }, Value::Int(0), true)
        }
        (at, uniform) => (span, at, uniform),
    }
}

/// A *block* is the worlds that run in step: [`Device::lanes`](crate::Device::lanes) of them at most.
#[doc(hidden)]
impl Context<Trace> {
    /// Writes an integer for all the block's worlds if any of them is running this statement, and not
    /// at all if none is.
    pub fn set_for_block(&self, field: Ints, index: impl Into<Index<Trace>>, value: impl Into<Index<Trace>>) {
        let (span, at, _) = narrow(field.span, At::Uniform(index.into().0));
        emit(Op::BlockStore { span }, Kind::Int, &[at, value.into().0.0]);
    }

    /// Reads an integer that [`set_for_block`](Self::set_for_block) wrote.
    pub fn get_for_block(&self, field: Ints, index: impl Into<Index<Trace>>) -> Index<Trace> {
        let (span, at, _) = narrow(field.span, At::Uniform(index.into().0));
        Index(Trace(emit(Op::BlockLoad { span }, Kind::Int, &[at])))
    }
}

impl Execution for Trace {
    type Frame = ();
    type Local<const N: usize> = (Held, Kind);
    type Window = (Span, usize, [Held; 2]);
    type Cursors<const N: usize> = (Held, Kind);
    /// Where its first value can be, whether that is in a table, and its index there.
    type Run = (Span, bool, Self);

    fn world((): &()) -> Self {
        Self(emit(Op::World, Kind::Int, &[]))
    }

    fn load((): &(), span: Span, at: At<Self>, kind: Kind) -> Self {
        let (span, at, uniform) = narrow(span, at);
        Self(emit(Op::Load { span, uniform }, kind, &[at]))
    }

    fn store((): &(), span: Span, at: At<Self>, value: Self) {
        let (span, at, uniform) = narrow(span, at);
        emit(Op::Store { span, uniform }, kind_of(value.0), &[at, value.0]);
    }

    fn lookup((): &(), span: Span, at: At<Self>, kind: Kind) -> Self {
        let (span, at, uniform) = narrow(span, at);
        Self(emit(Op::Lookup { span, uniform }, kind, &[at]))
    }

    fn lookup_uniform((): &(), span: Span, at: Self) -> Self {
        Self::lookup(&(), span, At::Uniform(at), Kind::Int)
    }

    fn window((): &(), span: Span, world: Self, first: Self, len: usize) -> Self::Window {
        (span, len, [world.0, first.0])
    }

    fn window_prefetch(_: &Self::Window, _: Self) {}

    fn window_load(&(span, len, [world, first]): &Self::Window, at: Self, kind: Kind) -> Self {
        Self(emit(Op::Peek { span, len }, kind, &[index(At::Uniform(at), len).0, world, first]))
    }

    fn local<const N: usize>(initial: Self, kind: Kind) -> (Held, Kind) {
        (emit(Op::Local { len: N }, kind, &[initial.0]), kind)
    }

    fn local_load<const N: usize>(&(local, kind): &(Held, Kind), at: At<Self>) -> Self {
        let (at, uniform) = index(at, N);
        Self(emit(Op::LocalLoad { len: N, uniform }, kind, &[at, local]))
    }

    fn local_store<const N: usize>((): &(), &(local, kind): &(Held, Kind), at: At<Self>, value: Self) {
        let (at, uniform) = index(at, N);
        emit(Op::LocalStore { len: N, uniform }, kind, &[at, local, value.0]);
    }

    fn when((): &(), mask: Self, body: impl Fn()) {
        match mask.0 {
            Value::Mask(false) => {}
            Value::Mask(true) => body(),
            condition => {
                emit(Op::If, Kind::Mask, &[condition]);
                body();
                emit(Op::End, Kind::Mask, &[]);
            }
        }
    }

    fn repeat((): &(), count: Self, body: impl Fn(Self)) {
        record_loop(false, count, body);
    }

    fn repeat_parallel((): &(), count: Self, body: impl Fn(Self)) {
        record_loop(true, count, body);
    }

    fn exit_when((): &(), mask: Self) {
        emit(Op::Exit, Kind::Mask, &[mask.0]);
    }

    fn run((): &(), span: Span, is_table: bool, first: Self, len: usize) -> Self::Run {
        assert!(len <= span.len as usize, "a run is longer than its array");
        (Span { len: span.len + 1 - len as u32, ..span }, is_table, first)
    }

    unsafe fn run_load(&(span, is_table, first): &Self::Run, place: usize) -> Self {
        let read = if is_table { Self::lookup } else { Self::load };
        read(&(), Span { start: span.start + place as u32, ..span }, At::Uniform(first), Kind::Real)
    }

    fn apart<R>((): &(), body: impl Fn(()) -> R) -> R {
        body(())
    }

    // A packet's kernel is recorded only for a GPU, where each thread goes its own way.

    fn lead((): &(), value: Self) -> Self {
        value
    }

    fn case((): &(), value: Self, wanted: i32, body: impl Fn()) {
        Self::when(&(), Self::int_equal(value, Self::int(wanted)), body);
    }

    fn by_value((): &(), value: Self, body: impl Fn(Self)) {
        body(value);
    }

    fn each_bit((): &(), bits: Self, body: impl Fn(Self)) {
        let k = Context::<Self>(());
        let left = k.int_cell(Int(bits));
        k.repeat(32, |bit| {
            let bits = left.get();
            k.exit_when(bits.eq(0));
            left.set(bits >> 1);
            k.when((bits & 1).eq(1), || body(bit.0));
        });
    }

    fn cursors<const N: usize>() -> (Held, Kind) {
        Self::local::<N>(Self::int(0), Kind::Int)
    }

    fn cursor_load<const N: usize>(cursors: &(Held, Kind), at: Self) -> Self {
        Self::local_load::<N>(cursors, At::Uniform(at))
    }

    fn cursor_store<const N: usize>(cursors: &(Held, Kind), at: Self, value: Self) {
        Self::local_store::<N>(&(), cursors, At::Uniform(at), value);
    }

    fn follow((): &(), cursor: &(Held, Kind), limit: usize, body: impl Fn(Self)) {
        Context::<Self>(()).repeat(limit, |_| {
            let value = Self::cursor_load::<1>(cursor, Self::int(0));
            Self::exit_when(&(), Self::int_less(value, Self::int(0)));
            body(value);
        });
    }
}

fn record_loop(is_parallel: bool, count: Trace, body: impl Fn(Trace)) {
    if !matches!(count.0, Value::Int(..=0)) {
        body(Trace(emit(Op::Loop { is_parallel }, Kind::Int, &[count.0])));
        emit(Op::End, Kind::Mask, &[]);
    }
}
