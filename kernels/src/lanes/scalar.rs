//! One `f64`: the reference. An integer is held as the `f64` of the same value.

use super::{Arithmetic, Eager, math};
use crate::{Int, kernel};

#[kernel]
impl Arithmetic for f64 {
    type Bits = bool;
    type Uniform = i32;

    fn real(value: f64) -> f64 {
        value
    }
    fn plus(a: f64, b: f64) -> f64 {
        a + b
    }
    fn minus(a: f64, b: f64) -> f64 {
        a - b
    }
    fn times(a: f64, b: f64) -> f64 {
        a * b
    }
    fn over(a: f64, b: f64) -> f64 {
        a / b
    }
    /// Rounded twice: the reference is built for CPUs without a fused instruction too.
    fn fused(a: f64, b: f64, c: f64) -> f64 {
        a * b + c
    }
    fn negate(a: f64) -> f64 {
        -a
    }
    fn magnitude(a: f64) -> f64 {
        a.abs()
    }
    fn root(a: f64) -> f64 {
        a.sqrt()
    }
    fn round_down(a: f64) -> f64 {
        a.floor()
    }
    fn round_even(a: f64) -> f64 {
        a.round_ties_even()
    }
    fn lesser(a: f64, b: f64) -> f64 {
        if a < b { a } else { b }
    }
    fn greater(a: f64, b: f64) -> f64 {
        if a > b { a } else { b }
    }
    fn less(a: f64, b: f64) -> bool {
        a < b
    }
    fn less_equal(a: f64, b: f64) -> bool {
        a <= b
    }
    fn equal(a: f64, b: f64) -> bool {
        a == b
    }
    fn finite(a: f64) -> bool {
        a.is_finite()
    }
    fn truncate(a: f64) -> f64 {
        (a as i32).into()
    }

    fn sine_cosine(a: f64) -> [f64; 2] {
        a.sin_cos().into()
    }
    fn exponential(a: f64) -> f64 {
        a.exp()
    }
    fn logarithm(a: f64) -> f64 {
        a.ln()
    }
    /// Adding zero turns −0 into +0, which the single-precision form does not tell apart.
    fn arc_tangent(y: f64, x: f64) -> f64 {
        (y + 0.0).atan2(x + 0.0)
    }
    fn hyperbolic_tangent(a: f64) -> f64 {
        a.tanh()
    }
    fn threefry(key: [f64; 2], counter: [f64; 2]) -> [f64; 2] {
        math::threefry(key.map(Int), counter.map(Int)).map(|word| word.0)
    }

    fn int(value: i32) -> f64 {
        value.into()
    }
    fn int_plus(a: f64, b: f64) -> f64 {
        (a as i32).wrapping_add(b as i32).into()
    }
    fn int_minus(a: f64, b: f64) -> f64 {
        (a as i32).wrapping_sub(b as i32).into()
    }
    fn int_times(a: f64, b: f64) -> f64 {
        (a as i32).wrapping_mul(b as i32).into()
    }
    fn int_over(a: f64, divisor: i32) -> f64 {
        (a as i32 / divisor).into()
    }
    fn int_and(a: f64, b: f64) -> f64 {
        (a as i32 & b as i32).into()
    }
    fn int_or(a: f64, b: f64) -> f64 {
        (a as i32 | b as i32).into()
    }
    fn int_xor(a: f64, b: f64) -> f64 {
        (a as i32 ^ b as i32).into()
    }
    fn shift_left(a: f64, bits: u32) -> f64 {
        ((a as i32) << bits).into()
    }
    fn shift_right(a: f64, bits: u32) -> f64 {
        ((a as i32 as u32 >> bits) as i32).into()
    }
    fn int_lesser(a: f64, b: f64) -> f64 {
        a.min(b)
    }
    fn int_greater(a: f64, b: f64) -> f64 {
        a.max(b)
    }
    fn int_less(a: f64, b: f64) -> bool {
        a < b
    }
    fn int_equal(a: f64, b: f64) -> bool {
        a == b
    }
    fn int_to_real(a: f64) -> f64 {
        a
    }

    fn truth(value: bool) -> bool {
        value
    }
    fn both(a: bool, b: bool) -> bool {
        a & b
    }
    fn either(a: bool, b: bool) -> bool {
        a | b
    }
    fn invert(a: bool) -> bool {
        !a
    }
    fn choose(mask: bool, yes: f64, no: f64) -> f64 {
        if mask { yes } else { no }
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
    fn spread(a: i32) -> f64 {
        a.into()
    }
}

#[kernel]
impl Eager for f64 {
    type Word = f64;
    const WIDTH: usize = 1;

    fn enable<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
    fn from_words(words: &[f64]) -> f64 {
        words[0]
    }
    fn to_words(value: f64, words: &mut [f64]) {
        words[0] = value;
    }
    fn splat_word(word: f64) -> f64 {
        word
    }
    fn word_to_int(word: f64) -> i32 {
        word as i32
    }
    fn int_to_word(value: i32) -> f64 {
        value.into()
    }
    fn lane_numbers() -> f64 {
        0.0
    }
    fn bitmask(mask: bool) -> u32 {
        mask.into()
    }
    fn mask_to_value(mask: bool) -> f64 {
        mask.into()
    }
    fn value_to_mask(value: f64) -> bool {
        value != 0.0
    }
}
