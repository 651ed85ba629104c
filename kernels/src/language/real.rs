//! Real numbers.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Int, Mask, operator};
use crate::{Lanes, kernel};

/// One real number a world. An `f64` converts to it, so constants mix freely: `0.5 * x + 1.0`.
#[derive(Clone, Copy, Debug)]
pub struct Real<L>(pub(crate) L);

#[kernel]
impl<L: Lanes> From<f64> for Real<L> {
    fn from(value: f64) -> Self {
        Self(L::real(value))
    }
}

/// A model's number, kept in both precisions. Where an `f64` is not known at compile time, the CPU
/// must round it at each use; this it only loads.
#[derive(Clone, Copy, Debug)]
pub struct Constant(f64, f32);

impl From<f64> for Constant {
    fn from(value: f64) -> Self {
        Self(value, value as f32)
    }
}

#[kernel]
impl<L: Lanes> From<Constant> for Real<L> {
    fn from(constant: Constant) -> Self {
        Self(L::constant(constant.0, constant.1))
    }
}

operator!(Real, Add::add, AddAssign::add_assign, plus);
operator!(Real, Sub::sub, SubAssign::sub_assign, minus);
operator!(Real, Mul::mul, MulAssign::mul_assign, times);
operator!(Real, Div::div, DivAssign::div_assign, over);

macro_rules! constant_on_the_left {
    ($($trait:ident::$method:ident),*) => {$(
        #[kernel]
        impl<L: Lanes> $trait<Real<L>> for f64 {
            type Output = Real<L>;
            fn $method(self, other: Real<L>) -> Real<L> {
                Real::from(self).$method(other)
            }
        }
    )*};
}
constant_on_the_left!(Add::add, Sub::sub, Mul::mul, Div::div);

#[kernel]
impl<L: Lanes> Neg for Real<L> {
    type Output = Self;
    fn neg(self) -> Self {
        Self(L::negate(self.0))
    }
}

#[kernel]
impl<L: Lanes> Real<L> {
    /// `self * factor + addend`, with one rounding where the hardware has the instruction.
    pub fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
        Self(L::fused(self.0, factor.into().0, addend.into().0))
    }

    /// `self * self`.
    pub fn square(self) -> Self {
        self * self
    }

    /// The absolute value.
    pub fn abs(self) -> Self {
        Self(L::magnitude(self.0))
    }

    /// The square root.
    pub fn sqrt(self) -> Self {
        Self(L::root(self.0))
    }

    /// The largest whole number that is not greater.
    pub fn floor(self) -> Self {
        Self(L::round_down(self.0))
    }

    /// The nearest whole number; ties go to the even one.
    pub fn round(self) -> Self {
        Self(L::round_even(self.0))
    }

    /// The lesser of the two. Targets differ in which they return when one is NaN.
    pub fn min(self, other: impl Into<Self>) -> Self {
        Self(L::lesser(self.0, other.into().0))
    }

    /// The greater of the two. Targets differ in which they return when one is NaN.
    pub fn max(self, other: impl Into<Self>) -> Self {
        Self(L::greater(self.0, other.into().0))
    }

    /// The nearest value from `low` to `high`.
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        high.into().min(low.into().max(self))
    }

    /// The sine and cosine. In single precision, within 2e-7 for angles up to 10,000 rad, and
    /// NaN beyond a million.
    pub fn sin_cos(self) -> (Self, Self) {
        let [sine, cosine] = L::sine_cosine(self.0);
        (Self(sine), Self(cosine))
    }

    /// The sine.
    pub fn sin(self) -> Self {
        self.sin_cos().0
    }

    /// The cosine.
    pub fn cos(self) -> Self {
        self.sin_cos().1
    }

    /// e to this power. In single precision it is zero below −87 and infinite above 88.
    pub fn exp(self) -> Self {
        Self(L::exponential(self.0))
    }

    /// The natural logarithm. In single precision a subnormal number counts as zero.
    pub fn ln(self) -> Self {
        Self(L::logarithm(self.0))
    }

    /// The angle of the point (`x`, `self`), in (−π, π]. That of the origin is zero.
    pub fn atan2(self, x: impl Into<Self>) -> Self {
        Self(L::arc_tangent(self.0, x.into().0))
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        Self(L::hyperbolic_tangent(self.0))
    }

    /// Rounds towards zero, and saturates at the ends of the range that `f32` and `i32` share.
    pub fn to_int(self) -> Int<L> {
        Int(L::truncate(self.max(-2_147_483_648.0).min(2_147_483_520.0).0))
    }

    /// `self < other`.
    pub fn lt(self, other: impl Into<Self>) -> Mask<L> {
        Mask(L::less(self.0, other.into().0))
    }

    /// `self <= other`.
    pub fn le(self, other: impl Into<Self>) -> Mask<L> {
        Mask(L::less_equal(self.0, other.into().0))
    }

    /// `self > other`.
    pub fn gt(self, other: impl Into<Self>) -> Mask<L> {
        other.into().lt(self)
    }

    /// `self >= other`.
    pub fn ge(self, other: impl Into<Self>) -> Mask<L> {
        other.into().le(self)
    }

    /// `self == other`.
    pub fn eq(self, other: impl Into<Self>) -> Mask<L> {
        Mask(L::equal(self.0, other.into().0))
    }

    /// Neither infinite nor NaN. It reads the bits, so it holds where a compiler assumes no NaN.
    pub fn is_finite(self) -> Mask<L> {
        Mask(L::finite(self.0))
    }
}
