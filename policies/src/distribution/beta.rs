//! The Beta distribution, stretched over −1 to 1.

use std::f64::consts::LN_2;

use rollcage_kernels::{Context, Int, Lanes, Real, Stream, kernel};

use super::special::{digamma, ln_gamma, trigamma};
use super::{Pair, Sloped};

/// A sample is kept this far inside the range, where its log-density is finite.
const MARGIN: f64 = 1e-6;
/// Each try at a gamma draw fails less than one time in twenty.
const TRIES: usize = 8;

/// Each concentration is 1 + softplus(output), so the density has one peak, and at most `limit`.
#[derive(Clone, Copy)]
pub(super) struct Beta<L> {
    a: Real<L>,
    b: Real<L>,
    /// The concentrations' slopes against the outputs.
    slopes: Pair<L>,
}

/// The concentration of each side at which the deviation is `deviation`.
#[kernel]
pub(super) fn concentration_for(deviation: f64) -> f64 {
    0.5 * (1.0 / (deviation * deviation) - 1.0)
}

#[kernel]
fn concentration<L: Lanes>(output: Real<L>, limit: f64) -> (Real<L>, Real<L>) {
    let small = (-output.abs()).exp();
    let value = 1.0 + output.max(0.0) + (1.0 + small).ln();
    (value.min(limit), value.gt(limit).select(0.0, output.gt(0.0).select(1.0, small) / (1.0 + small)))
}

#[kernel]
impl<L: Lanes> Beta<L> {
    pub(super) fn new(outputs: Pair<L>, min_std: f64) -> Self {
        let limit = concentration_for(min_std);
        let ((a, slope_a), (b, slope_b)) =
            (concentration(outputs[0], limit), concentration(outputs[1], limit));
        Self { a, b, slopes: [slope_a, slope_b] }
    }

    pub(super) fn mean(self) -> Real<L> {
        (self.a - self.b) / (self.a + self.b)
    }

    pub(super) fn deviation(self) -> Real<L> {
        let total = self.a + self.b;
        2.0 * (self.a * self.b / (total + 1.0)).sqrt() / total
    }

    pub(super) fn sample(self, k: &Context<L>, stream: Stream<L>, counter: [Int<L>; 2]) -> Real<L> {
        let stream = stream.derive(counter[0], counter[1]);
        let (first, second) = (gamma(k, self.a, stream, 0), gamma(k, self.b, stream, 2));
        ((first - second) / (first + second)).clamp(MARGIN - 1.0, 1.0 - MARGIN)
    }

    fn ln_beta(self) -> Real<L> {
        ln_gamma(self.a) + ln_gamma(self.b) - ln_gamma(self.a + self.b)
    }

    /// The means of ln u and of ln(1 − u), for u on 0 to 1.
    fn mean_logs(self) -> Pair<L> {
        let total = digamma(self.a + self.b);
        [digamma(self.a) - total, digamma(self.b) - total]
    }

    pub(super) fn log_density(self, action: Real<L>) -> Sloped<L> {
        let (logs, means) =
            ([action.mul_add(0.5, 0.5).ln(), action.mul_add(-0.5, 0.5).ln()], self.mean_logs());
        let value = (self.a - 1.0) * logs[0] + (self.b - 1.0) * logs[1] - self.ln_beta() - LN_2;
        (value, [(logs[0] - means[0]) * self.slopes[0], (logs[1] - means[1]) * self.slopes[1]])
    }

    pub(super) fn entropy(self) -> Sloped<L> {
        let (a, b, means) = (self.a, self.b, self.mean_logs());
        let shared = (a + b - 2.0) * trigamma(a + b);
        let slopes = [
            (shared - (a - 1.0) * trigamma(a)) * self.slopes[0],
            (shared - (b - 1.0) * trigamma(b)) * self.slopes[1],
        ];
        (self.ln_beta() - (a - 1.0) * means[0] - (b - 1.0) * means[1] + LN_2, slopes)
    }

    pub(super) fn divergence(self, new: Self) -> Real<L> {
        let means = self.mean_logs();
        new.ln_beta() - self.ln_beta() + (self.a - new.a) * means[0] + (self.b - new.b) * means[1]
    }
}

/// A gamma draw of this shape, which is 1 or more, by Marsaglia and Tsang's rejection method.
#[kernel]
fn gamma<L: Lanes>(k: &Context<L>, shape: Real<L>, stream: Stream<L>, purpose: i32) -> Real<L> {
    let middle = shape - 1.0 / 3.0;
    let (spread, draw) = (1.0 / (9.0 * middle).sqrt(), k.cell(middle));
    k.repeat(TRIES, |attempt| {
        let (normal, uniform) =
            (stream.normal_pair(attempt, purpose)[0], stream.uniform_pair(attempt, purpose + 1)[0]);
        let root = normal.mul_add(spread, 1.0);
        let cube = root * root * root;
        let accepted =
            root.gt(0.0) & uniform.ln().lt(0.5 * normal.square() + middle * (1.0 - cube + cube.ln()));
        k.when(accepted, || draw.set(middle * cube));
        k.exit_when(accepted);
    });
    draw.get()
}
