//! Integers, masks and loop counters.

use std::ops::{Add, Div, Mul, Not, Rem, Shl, Shr, Sub};

use super::{Real, Vec3, operator};
use crate::{Lanes, kernel};

/// One 32-bit integer a world. Arithmetic wraps, and `>>` shifts zeros in.
#[derive(Clone, Copy, Debug)]
pub struct Int<L>(pub(crate) L);

#[kernel]
impl<L: Lanes> From<i32> for Int<L> {
    fn from(value: i32) -> Self {
        Self(L::int(value))
    }
}

#[kernel]
impl<L: Lanes> From<Index<L>> for Int<L> {
    fn from(index: Index<L>) -> Self {
        Self(L::spread(index.0))
    }
}

operator!(Int, Add::add, AddAssign::add_assign, int_plus);
operator!(Int, Sub::sub, SubAssign::sub_assign, int_minus);
operator!(Int, Mul::mul, MulAssign::mul_assign, int_times);
operator!(Int, BitAnd::bitand, BitAndAssign::bitand_assign, int_and);
operator!(Int, BitOr::bitor, BitOrAssign::bitor_assign, int_or);
operator!(Int, BitXor::bitxor, BitXorAssign::bitxor_assign, int_xor);

#[kernel]
impl<L: Lanes> Div<i32> for Int<L> {
    type Output = Self;
    /// Divides by a positive constant, towards zero.
    fn div(self, divisor: i32) -> Self {
        assert!(divisor > 0, "an integer is divided only by a positive constant");
        Self(L::int_over(self.0, divisor))
    }
}

#[kernel]
impl<L: Lanes> Rem<i32> for Int<L> {
    type Output = Self;
    fn rem(self, divisor: i32) -> Self {
        self - self / divisor * divisor
    }
}

#[kernel]
impl<L: Lanes> Shl<u32> for Int<L> {
    type Output = Self;
    fn shl(self, bits: u32) -> Self {
        assert!(bits < 32, "a shift is by less than 32 bits");
        Self(L::shift_left(self.0, bits))
    }
}

#[kernel]
impl<L: Lanes> Shr<u32> for Int<L> {
    type Output = Self;
    fn shr(self, bits: u32) -> Self {
        assert!(bits < 32, "a shift is by less than 32 bits");
        Self(L::shift_right(self.0, bits))
    }
}

#[kernel]
impl<L: Lanes> Int<L> {
    /// The lesser of the two.
    pub fn min(self, other: impl Into<Self>) -> Self {
        Self(L::int_lesser(self.0, other.into().0))
    }

    /// The greater of the two.
    pub fn max(self, other: impl Into<Self>) -> Self {
        Self(L::int_greater(self.0, other.into().0))
    }

    /// The nearest real.
    pub fn to_real(self) -> Real<L> {
        Real(L::int_to_real(self.0))
    }

    /// `self < other`.
    pub fn lt(self, other: impl Into<Self>) -> Mask<L> {
        Mask(L::int_less(self.0, other.into().0))
    }

    /// `self <= other`.
    pub fn le(self, other: impl Into<Self>) -> Mask<L> {
        !self.gt(other)
    }

    /// `self > other`.
    pub fn gt(self, other: impl Into<Self>) -> Mask<L> {
        other.into().lt(self)
    }

    /// `self >= other`.
    pub fn ge(self, other: impl Into<Self>) -> Mask<L> {
        !self.lt(other)
    }

    /// `self == other`.
    pub fn eq(self, other: impl Into<Self>) -> Mask<L> {
        Mask(L::int_equal(self.0, other.into().0))
    }
}

/// One truth value a world.
#[derive(Clone, Copy)]
pub struct Mask<L: Lanes>(pub(crate) L::Bits);

#[kernel]
impl<L: Lanes> From<bool> for Mask<L> {
    fn from(value: bool) -> Self {
        Self(L::truth(value))
    }
}

operator!(Mask, BitAnd::bitand, BitAndAssign::bitand_assign, both);
operator!(Mask, BitOr::bitor, BitOrAssign::bitor_assign, either);

#[kernel]
impl<L: Lanes> Not for Mask<L> {
    type Output = Self;
    fn not(self) -> Self {
        Self(L::invert(self.0))
    }
}

#[kernel]
impl<L: Lanes> Mask<L> {
    /// `yes` where true and `no` elsewhere. Both are computed.
    pub fn select(self, yes: impl Into<Real<L>>, no: impl Into<Real<L>>) -> Real<L> {
        Real(L::choose(self.0, yes.into().0, no.into().0))
    }

    /// [`select`](Self::select) for integers.
    pub fn select_int(self, yes: impl Into<Int<L>>, no: impl Into<Int<L>>) -> Int<L> {
        Int(L::choose(self.0, yes.into().0, no.into().0))
    }

    /// [`select`](Self::select) for vectors.
    pub fn select_vec3(self, yes: Vec3<L>, no: Vec3<L>) -> Vec3<L> {
        Vec3::new(self.select(yes.x, no.x), self.select(yes.y, no.y), self.select(yes.z, no.z))
    }

    /// One where true and zero elsewhere.
    pub fn to_real(self) -> Real<L> {
        self.select(1.0, 0.0)
    }
}

/// An integer that is the same in all the worlds that run in step, such as a loop counter.
///
/// On the CPU an array read at an `Index` is one vector load, where an [`Int`] needs a load a lane.
#[derive(Clone, Copy)]
pub struct Index<L: Lanes>(pub(crate) L::Uniform);

#[kernel]
impl<L: Lanes> From<usize> for Index<L> {
    fn from(value: usize) -> Self {
        Self(L::uniform(value.min(i32::MAX as usize) as i32))
    }
}

#[kernel]
impl<L: Lanes, T: Into<Index<L>>> Add<T> for Index<L> {
    type Output = Self;
    fn add(self, other: T) -> Self {
        Self(L::uniform_plus(self.0, other.into().0))
    }
}

#[kernel]
impl<L: Lanes, T: Into<Index<L>>> Sub<T> for Index<L> {
    type Output = Self;
    fn sub(self, other: T) -> Self {
        Self(L::uniform_minus(self.0, other.into().0))
    }
}

#[kernel]
impl<L: Lanes, T: Into<Index<L>>> Mul<T> for Index<L> {
    type Output = Self;
    fn mul(self, other: T) -> Self {
        Self(L::uniform_times(self.0, other.into().0))
    }
}

#[kernel]
impl<L: Lanes> Index<L> {
    /// The same number as a per-world integer.
    pub fn to_int(self) -> Int<L> {
        self.into()
    }

    /// `last - self`, for a loop that runs backwards.
    pub fn down_from(self, last: usize) -> Self {
        Self::from(last) - self
    }

    /// `self < other`.
    pub fn lt(self, other: impl Into<Self>) -> Mask<L> {
        self.to_int().lt(other.into())
    }

    /// `self == other`.
    pub fn eq(self, other: impl Into<Self>) -> Mask<L> {
        self.to_int().eq(other.into())
    }
}
