//! A choice among bins, by their logits.

use rollcage_kernels::{Context, Index, Int, Real, Reals, Trace};

/// softmax(logits / temperature), over `count` values of a field from `first` on.
#[derive(Clone, Copy)]
pub(crate) struct Softmax<'k> {
    k: &'k Context<Trace>,
    logits: Reals,
    first: Index<Trace>,
    count: usize,
    coldness: f64,
    /// The largest scaled logit, and the logarithm of the sum of the exponentials once that is taken off.
    largest: Real<Trace>,
    log_sum: Real<Trace>,
}

pub(crate) fn real(index: Index<Trace>) -> Real<Trace> {
    Int::from(index).to_real()
}

impl<'k> Softmax<'k> {
    pub(crate) fn new(
        k: &'k Context<Trace>,
        logits: Reals,
        (first, count): (Index<Trace>, usize),
        temperature: f64,
    ) -> Self {
        let (coldness, largest, sum) = (1.0 / temperature, k.cell(f64::from(f32::MIN)), k.cell(0.0));
        k.repeat(count, |bin| largest.set(largest.get().max(k.get(logits, first + bin) * coldness)));
        let largest = largest.get();
        k.repeat(count, |bin| sum.set(sum.get() + (k.get(logits, first + bin) * coldness - largest).exp()));
        Self { k, logits, first, count, coldness, largest, log_sum: sum.get().ln() }
    }

    pub(crate) fn log_probability(self, bin: Index<Trace>) -> Real<Trace> {
        self.k.get(self.logits, self.first + bin) * self.coldness - self.largest - self.log_sum
    }

    pub(crate) fn probability(self, bin: Index<Trace>) -> Real<Trace> {
        self.log_probability(bin).exp()
    }

    /// The sum of a function of each bin.
    pub(crate) fn sum(self, term: impl Fn(Index<Trace>) -> Real<Trace>) -> Real<Trace> {
        let sum = self.k.cell(0.0);
        self.k.repeat(self.count, |bin| sum.set(sum.get() + term(bin)));
        sum.get()
    }

    /// The log-probability of a bin that differs between columns.
    pub(crate) fn log_probability_of(self, token: Real<Trace>) -> Real<Trace> {
        self.sum(|bin| real(bin).eq(token).select(self.log_probability(bin), 0.0))
    }

    pub(crate) fn entropy(self) -> Real<Trace> {
        -self.sum(|bin| self.probability(bin) * self.log_probability(bin))
    }

    /// The bin in which the cumulative probability passes `uniform`.
    pub(crate) fn draw(self, uniform: Real<Trace>) -> Real<Trace> {
        let cumulative = self.k.cell(0.0);
        let passed = self.sum(|bin| {
            cumulative.set(cumulative.get() + self.probability(bin));
            cumulative.get().lt(uniform).to_real()
        });
        passed.min(self.count as f64 - 1.0)
    }

    /// The first of the likeliest bins.
    pub(crate) fn likeliest(self) -> Real<Trace> {
        let (Self { k, logits, first, .. }, [best, chosen]) =
            (self, [f32::MIN.into(), 0.0].map(|start: f64| self.k.cell(start)));
        k.repeat(self.count, |bin| {
            let logit = k.get(logits, first + bin);
            chosen.set(logit.gt(best.get()).select(real(bin), chosen.get()));
            best.set(best.get().max(logit));
        });
        chosen.get()
    }
}
