//! The elementary functions in single precision, and the random generator.
//!
//! Each is built from the primitive operations, so that the CPU, WGSL and CUDA compute the same thing.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use super::Single;
use crate::{Int, Lanes, Real, kernel};

/// The polynomial with these coefficients, constant term first, by Horner's rule.
#[kernel]
fn polynomial<L: Lanes, const N: usize>(x: Real<L>, coefficients: [f64; N]) -> Real<L> {
    let mut sum = Real::from(coefficients[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

/// `x - n * part`, which is small, in a form that a shader compiler cannot merge with the next part.
/// WGSL lets it reorder sums, and that would undo the splitting of a constant.
#[kernel]
fn take_off<L: Lanes>(x: Real<L>, n: Real<L>, part: f64) -> Real<L> {
    Real::from(1e3).min(n.mul_add(-part, x))
}

#[kernel]
pub(crate) fn sin_cos<L: Single>(angle: Real<L>) -> [Real<L>; 2] {
    // π/2 in three parts. The first two are short enough that their multiples are exact.
    const HIGH: f64 = 201.0 / 128.0;
    const MIDDLE: f64 = 2029.0 / 4_194_304.0;
    let quarter_turns = (angle * FRAC_2_PI).round();
    let rest = take_off(take_off(angle, quarter_turns, HIGH), quarter_turns, MIDDLE);
    let rest = quarter_turns.mul_add(HIGH + MIDDLE - FRAC_PI_2, rest);
    // Further out, single precision cannot place an angle within its turn.
    let rest = angle.abs().gt(1e6).select(f64::NAN, rest);

    // Taylor series within ±π/4.
    let square = rest * rest;
    let tail = polynomial(square, [-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0]);
    let sine = (rest * square).mul_add(tail, rest);
    let cosine = polynomial(square, [1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0]);

    // Each quarter turn takes (sine, cosine) to (cosine, −sine).
    let quadrant = quarter_turns.to_int();
    let even = (quadrant & 1).eq(0);
    let (sine, cosine) = (even.select(sine, cosine), even.select(cosine, sine));
    [(quadrant & 2).eq(0).select(sine, -sine), ((quadrant + 1) & 2).eq(0).select(cosine, -cosine)]
}

#[kernel]
pub(crate) fn exp<L: Single>(x: Real<L>) -> Real<L> {
    // x = n ln 2 + rest, with ln 2 in two parts.
    const HIGH: f64 = 355.0 / 512.0;
    let n = (x * LOG2_E).round();
    let rest = n.mul_add(HIGH - LN_2, take_off(x, n, HIGH));
    let series =
        polynomial(rest, [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0]);
    let power_of_two = Real(L::real_from_bits(((n.to_int() + 127) << 23).0));
    x.lt(-87.0).select(0.0, x.gt(88.0).select(f64::INFINITY, series * power_of_two))
}

#[kernel]
pub(crate) fn ln<L: Single>(x: Real<L>) -> Real<L> {
    // x = 2ⁿ m, with m from √½ to √2.
    const ROOT_HALF: i32 = 0x3f35_04f3;
    let shifted = Int(L::real_to_bits(x.0)) + (0x3f80_0000 - ROOT_HALF);
    let n = ((shifted >> 23) - 127).to_real();
    let m = Real(L::real_from_bits(((shifted & 0x007f_ffff) + ROOT_HALF).0));

    // ln m = 2 artanh s.
    let s = (m - 1.0) / (m + 1.0);
    let result = n.mul_add(LN_2, s * polynomial(s * s, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]));
    let result = x.is_finite().select(result, x);
    x.lt(f64::from(f32::MIN_POSITIVE)).select(x.lt(0.0).select(f64::NAN, f64::NEG_INFINITY), result)
}

#[kernel]
pub(crate) fn atan2<L: Single>(y: Real<L>, x: Real<L>) -> Real<L> {
    // Fold into the first octant, then turn its upper half back by π/4, so that |t| ≤ tan(π/8).
    let steep = y.abs().gt(x.abs());
    let (small, large) = (steep.select(x.abs(), y.abs()), steep.select(y.abs(), x.abs()));
    let upper = small.gt(large * (SQRT_2 - 1.0));
    let t =
        upper.select(small - large, small) / upper.select(small + large, large.eq(0.0).select(1.0, large));
    let series = polynomial(
        t * t,
        [1.0, -1.0 / 3.0, 1.0 / 5.0, -1.0 / 7.0, 1.0 / 9.0, -1.0 / 11.0, 1.0 / 13.0, -1.0 / 15.0],
    );

    let angle = t.mul_add(series, upper.select(FRAC_PI_4, 0.0));
    let angle = steep.select(FRAC_PI_2 - angle, angle);
    let angle = x.lt(0.0).select(PI - angle, angle);
    y.lt(0.0).select(-angle, angle)
}

/// A minimax rational fit on [0, 8.5], with a relative error of 1.3e-8 before rounding.
#[kernel]
pub(crate) fn tanh<L: Single>(x: Real<L>) -> Real<L> {
    let x = x.clamp(-8.5, 8.5);
    let square = x * x;
    x * polynomial(square, [1.0, 1.3415858001e-1, 3.5370767939e-3, 2.1299354189e-5, 1.4332979181e-8])
        / polynomial(square, [1.0, 4.674918425e-1, 2.6034484464e-2, 3.3537694583e-4, 8.1718705199e-7])
}

/// Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011). It needs no wide multiply,
/// which WGSL lacks.
#[kernel]
pub(crate) fn threefry<L: Lanes>(key: [Int<L>; 2], counter: [Int<L>; 2]) -> [Int<L>; 2] {
    const EVEN: [u32; 4] = [13, 15, 26, 6];
    const ODD: [u32; 4] = [17, 29, 16, 24];
    let [a, b] = key;
    let c = a ^ b ^ 0x1bd1_1bda;
    let state = [counter[0] + a, counter[1] + b];
    let state = four_rounds(state, EVEN, [b, c + 1]);
    let state = four_rounds(state, ODD, [c, a + 2]);
    let state = four_rounds(state, EVEN, [a, b + 3]);
    let state = four_rounds(state, ODD, [b, c + 4]);
    four_rounds(state, EVEN, [c, a + 5])
}

#[kernel]
fn four_rounds<L: Lanes>(state: [Int<L>; 2], rotations: [u32; 4], key: [Int<L>; 2]) -> [Int<L>; 2] {
    let [mut first, mut second] = state;
    for bits in rotations {
        first += second;
        second = ((second << bits) | (second >> (32 - bits))) ^ first;
    }
    [first + key[0], second + key[1]]
}
