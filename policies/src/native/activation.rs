//! The activations, on any lanes.

use rollcage_kernels::{Lanes, Real, kernel};

use crate::Activation;

#[kernel]
impl Activation {
    pub(super) fn of<L: Lanes>(self, x: Real<L>) -> Real<L> {
        match self {
            Self::Tanh => x.tanh(),
            Self::Elu => x.gt(0.0).select(x, x.exp() - 1.0),
            Self::Relu => x.lt(0.0).select(0.0, x),
        }
    }

    /// Its derivative where it gives `y`.
    pub(super) fn slope_at<L: Lanes>(self, y: Real<L>) -> Real<L> {
        match self {
            Self::Tanh => y.mul_add(-y, 1.0),
            Self::Elu => y.min(0.0) + 1.0,
            Self::Relu => y.gt(0.0).to_real(),
        }
    }
}
