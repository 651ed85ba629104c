//! The gamma function's relatives, for arguments of 1 or more.
//!
//! Each is an asymptotic series at x + 4, brought back by its recurrence. They are good to 1e-7.

use std::f64::consts::TAU;

use rollcage_kernels::{Lanes, Real, kernel};

#[kernel]
pub(super) fn ln_gamma<L: Lanes>(x: Real<L>) -> Real<L> {
    let (far, inverse) = (x + 4.0, 1.0 / (x + 4.0));
    let series =
        inverse.square().mul_add(1.0 / 1260.0, -1.0 / 360.0).mul_add(inverse.square(), 1.0 / 12.0) * inverse;
    (far - 0.5) * far.ln() - far + 0.5 * TAU.ln() + series - (x * (x + 1.0) * (x + 2.0) * (x + 3.0)).ln()
}

#[kernel]
pub(super) fn digamma<L: Lanes>(x: Real<L>) -> Real<L> {
    let inverse = 1.0 / (x + 4.0);
    let series = inverse.square().mul_add(1.0 / 252.0, -1.0 / 120.0).mul_add(inverse.square(), 1.0 / 12.0)
        * inverse.square();
    (x + 4.0).ln() - 0.5 * inverse - series - (1.0 / x + 1.0 / (x + 1.0) + 1.0 / (x + 2.0) + 1.0 / (x + 3.0))
}

#[kernel]
pub(super) fn trigamma<L: Lanes>(x: Real<L>) -> Real<L> {
    let inverse = 1.0 / (x + 4.0);
    let series = inverse.square().mul_add(1.0 / 42.0, -1.0 / 30.0).mul_add(inverse.square(), 1.0 / 6.0);
    let near =
        1.0 / x.square() + 1.0 / (x + 1.0).square() + 1.0 / (x + 2.0).square() + 1.0 / (x + 3.0).square();
    series.mul_add(inverse, 0.5).mul_add(inverse, 1.0).mul_add(inverse, near)
}
