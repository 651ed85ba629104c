//! Sixteen `f32`, one world a lane. An integer is held as its bits.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u32x16};

use super::{Arithmetic, Eager, Single, math};
use crate::{Int, Real, TILE, kernel};

/// An instruction set whose proof of support can be made again without asking the CPU.
///
/// `Wide<S>` is named only by `InstructionSet::dispatch`, after the CPU has been found to support
/// `S`, so code that is generic over it cannot run anywhere else.
pub(crate) trait Token: Simd {
    /// How many values of sixteen lanes the register file holds.
    const REGISTERS: usize;
    fn proof() -> Self;
}

macro_rules! token {
    ($token:ty, $registers:literal) => {
        impl Token for $token {
            const REGISTERS: usize = $registers;
            #[inline(always)]
            fn proof() -> Self {
                // SAFETY: see the trait.
                unsafe { Self::assume_supported() }
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
token!(fearless_simd::Avx512, 32);
#[cfg(target_arch = "x86_64")]
token!(fearless_simd::Avx2, 8);
#[cfg(target_arch = "x86_64")]
token!(fearless_simd::Sse2, 4);
#[cfg(target_arch = "aarch64")]
token!(fearless_simd::Neon, 8);

#[derive(Clone, Copy)]
pub(crate) struct Wide<S: Token>(f32x16<S>);

#[kernel]
impl<S: Token> Wide<S> {
    fn ints(self) -> i32x16<S> {
        self.0.bitcast()
    }
    fn of_ints(ints: i32x16<S>) -> Self {
        Self(ints.bitcast())
    }
    pub(crate) fn unzip(self, other: Self) -> [Self; 2] {
        [Self(self.0.unzip_low(other.0)), Self(self.0.unzip_high(other.0))]
    }
}

#[kernel]
impl<S: Token> Arithmetic for Wide<S> {
    type Bits = mask32x16<S>;
    type Uniform = i32;

    fn real(value: f64) -> Self {
        Self::splat_word(value as f32)
    }
    fn constant(_: f64, single: f32) -> Self {
        Self::splat_word(single)
    }
    fn plus(a: Self, b: Self) -> Self {
        Self(a.0 + b.0)
    }
    fn minus(a: Self, b: Self) -> Self {
        Self(a.0 - b.0)
    }
    fn times(a: Self, b: Self) -> Self {
        Self(a.0 * b.0)
    }
    fn over(a: Self, b: Self) -> Self {
        Self(a.0 / b.0)
    }
    fn fused(a: Self, b: Self, c: Self) -> Self {
        Self(a.0.mul_add(b.0, c.0))
    }
    fn negate(a: Self) -> Self {
        Self(-a.0)
    }
    fn magnitude(a: Self) -> Self {
        Self(a.0.abs())
    }
    fn root(a: Self) -> Self {
        Self(a.0.sqrt())
    }
    fn round_down(a: Self) -> Self {
        Self(a.0.floor())
    }
    fn round_even(a: Self) -> Self {
        Self(a.0.round_ties_even())
    }
    fn lesser(a: Self, b: Self) -> Self {
        Self(a.0.min(b.0))
    }
    fn greater(a: Self, b: Self) -> Self {
        Self(a.0.max(b.0))
    }
    fn less(a: Self, b: Self) -> Self::Bits {
        a.0.simd_lt(b.0)
    }
    fn less_equal(a: Self, b: Self) -> Self::Bits {
        a.0.simd_le(b.0)
    }
    fn equal(a: Self, b: Self) -> Self::Bits {
        a.0.simd_eq(b.0)
    }
    fn finite(a: Self) -> Self::Bits {
        a.0.is_finite()
    }
    fn truncate(a: Self) -> Self {
        Self::of_ints(a.0.to_int())
    }

    fn sine_cosine(a: Self) -> [Self; 2] {
        let [sine, cosine] = math::sin_cos(Real(a));
        [sine.0, cosine.0]
    }
    fn exponential(a: Self) -> Self {
        math::exp(Real(a)).0
    }
    fn logarithm(a: Self) -> Self {
        math::ln(Real(a)).0
    }
    fn arc_tangent(y: Self, x: Self) -> Self {
        math::atan2(Real(y), Real(x)).0
    }
    fn hyperbolic_tangent(a: Self) -> Self {
        math::tanh(Real(a)).0
    }
    fn threefry(key: [Self; 2], counter: [Self; 2]) -> [Self; 2] {
        let [first, second] = math::threefry([Int(key[0]), Int(key[1])], [Int(counter[0]), Int(counter[1])]);
        [first.0, second.0]
    }

    fn int(value: i32) -> Self {
        Self::of_ints(i32x16::splat(S::proof(), value))
    }
    fn int_plus(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints() + b.ints())
    }
    fn int_minus(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints() - b.ints())
    }
    fn int_times(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints() * b.ints())
    }
    fn int_over(a: Self, divisor: i32) -> Self {
        Self::of_ints(i32x16::load_array(S::proof(), a.ints().to_array().map(|lane| lane / divisor)))
    }
    fn int_and(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints() & b.ints())
    }
    fn int_or(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints() | b.ints())
    }
    fn int_xor(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints() ^ b.ints())
    }
    fn shift_left(a: Self, bits: u32) -> Self {
        Self::of_ints(a.ints() << bits)
    }
    fn shift_right(a: Self, bits: u32) -> Self {
        Self((a.0.bitcast::<u32x16<S>>() >> bits).bitcast())
    }
    fn int_lesser(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints().min(b.ints()))
    }
    fn int_greater(a: Self, b: Self) -> Self {
        Self::of_ints(a.ints().max(b.ints()))
    }
    fn int_less(a: Self, b: Self) -> Self::Bits {
        a.ints().simd_lt(b.ints())
    }
    fn int_equal(a: Self, b: Self) -> Self::Bits {
        a.ints().simd_eq(b.ints())
    }
    fn int_to_real(a: Self) -> Self {
        Self(a.ints().to_float())
    }

    fn truth(value: bool) -> Self::Bits {
        mask32x16::splat(S::proof(), value)
    }
    fn both(a: Self::Bits, b: Self::Bits) -> Self::Bits {
        a & b
    }
    fn either(a: Self::Bits, b: Self::Bits) -> Self::Bits {
        a | b
    }
    fn invert(a: Self::Bits) -> Self::Bits {
        !a
    }
    fn choose(mask: Self::Bits, yes: Self, no: Self) -> Self {
        Self(mask.select(yes.0, no.0))
    }

    fn uniform(value: i32) -> i32 {
        value
    }
    fn uniform_plus(a: i32, b: i32) -> i32 {
        a.wrapping_add(b)
    }
    fn uniform_minus(a: i32, b: i32) -> i32 {
        a.wrapping_sub(b)
    }
    fn uniform_times(a: i32, b: i32) -> i32 {
        a.wrapping_mul(b)
    }
    fn spread(a: i32) -> Self {
        Self::int(a)
    }
}

#[kernel]
impl<S: Token> Single for Wide<S> {
    fn real_to_bits(a: Self) -> Self {
        a
    }
    fn real_from_bits(a: Self) -> Self {
        a
    }
}

#[kernel]
impl<S: Token> Eager for Wide<S> {
    type Word = f32;
    const WIDTH: usize = TILE;
    const IS_AVX512: bool = cfg!(target_arch = "x86_64") && S::REGISTERS == 32;

    fn enable<R>(body: impl FnOnce() -> R) -> R {
        S::proof().vectorize(body)
    }
    fn from_words(words: &[f32]) -> Self {
        Self(f32x16::from_slice(S::proof(), &words[..TILE]))
    }
    fn to_words(value: Self, words: &mut [f32]) {
        value.0.store_slice(&mut words[..TILE]);
    }
    fn splat_word(word: f32) -> Self {
        Self(f32x16::splat(S::proof(), word))
    }
    fn word_to_int(word: f32) -> i32 {
        word.to_bits() as i32
    }
    fn int_to_word(value: i32) -> f32 {
        f32::from_bits(value as u32)
    }
    fn lane_numbers() -> Self {
        Self::of_ints(i32x16::load_array(S::proof(), [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]))
    }
    fn bitmask(mask: Self::Bits) -> u32 {
        mask.to_bitmask() as u32
    }
    fn mask_to_value(mask: Self::Bits) -> Self {
        Self::of_ints(mask.to_vector())
    }
    fn value_to_mask(value: Self) -> Self::Bits {
        mask32x16::from_vector(value.ints())
    }
}
