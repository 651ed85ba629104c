//! Distributions over actions. Each value of an action is independent, and set by two network outputs.

mod beta;
mod gaussian;
mod softmax;
mod special;
#[cfg(test)]
mod tests;

use rollcage_kernels::{Context, Index, Int, Lanes, Real, Reals, Snapshot, Stream, Values, kernel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::beta::Beta;
pub(crate) use self::gaussian::Gaussian;
pub(crate) use self::softmax::{Softmax, real};
use crate::Graph;

pub(crate) type Pair<L> = [Real<L>; 2];
/// A value, and its slopes against the two outputs.
pub(crate) type Sloped<L> = (Real<L>, Pair<L>);

/// A squashed distribution's one output: the means, and then what sets the deviations.
pub(crate) const MOMENTS: &str = "moments";
const NOT_BY_PPO: &str = "PPO's settings were checked to have another distribution";

/// A family of distributions over actions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    /// Normal, with a learned deviation that does not depend on the observation.
    Gaussian,
    /// Beta, which stays within the action's range.
    Beta,
    /// The hyperbolic tangent of a normal draw. Off-policy learning gives it, and it is no setting.
    #[schemars(skip)]
    Squashed,
}

/// How a network's outputs become a distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) distribution: Distribution,
    /// The least deviation of an action; for a Beta, of one in the middle of its range.
    pub(crate) min_std: f64,
    /// How many values an action has.
    pub(crate) size: usize,
}

impl Head {
    /// Gives `graph` the outputs that this head reads, from its node `last`.
    pub(crate) fn attach(&self, graph: Graph, last: usize) -> Graph {
        match self.distribution {
            Distribution::Gaussian => {
                graph.with_linear("mean", last, self.size).with_parameter("log_std", self.size)
            }
            Distribution::Beta => graph.with_linear("concentrations", last, 2 * self.size),
            Distribution::Squashed => graph.with_linear(MOMENTS, last, 2 * self.size),
        }
    }

    /// Where those outputs go in a field of twice the action's size.
    pub(crate) fn ports(&self, field: Reals) -> Vec<(&'static str, Reals)> {
        match self.distribution {
            Distribution::Gaussian => {
                vec![("mean", field.slice(0, self.size)), ("log_std", field.slice(self.size, self.size))]
            }
            Distribution::Beta => vec![("concentrations", field)],
            Distribution::Squashed => vec![(MOMENTS, field)],
        }
    }

    /// The middle of the range of a squashed distribution's log deviation, and its half width. It ends at 1.
    pub(crate) fn log_deviations(&self) -> [f64; 2] {
        let least = self.min_std.ln().min(0.0);
        [0.5 * (1.0 + least), 0.5 * (1.0 - least)]
    }

    /// Sets a new network's biases so that its actions have these means and about this deviation.
    pub(crate) fn center(&self, weights: &mut Snapshot, means: &[f64], deviation: f64) {
        let mut set = |name: &str, values: Vec<f64>| {
            weights.insert(
                name,
                &[values.len()],
                Values::F32(values.iter().map(|value| *value as f32).collect()),
            );
        };
        match self.distribution {
            Distribution::Gaussian => {
                set("mean.bias", means.to_vec());
                set("log_std", vec![(deviation - self.min_std).ln(); self.size]);
            }
            Distribution::Beta => {
                let output = |share: f64| {
                    let softplus = (beta::concentration_for(deviation) * share - 1.0).max(0.05);
                    softplus + (-(-softplus).exp()).ln_1p()
                };
                let side = |sign: f64| means.iter().map(move |mean| output(1.0 + sign * mean));
                set("concentrations.bias", side(1.0).chain(side(-1.0)).collect());
            }
            Distribution::Squashed => {
                let [middle, reach] = self.log_deviations();
                let targets = means.iter().copied().chain(vec![(deviation.ln() - middle) / reach; self.size]);
                set(
                    &format!("{MOMENTS}.bias"),
                    targets.map(|target| target.clamp(-0.9, 0.9).atanh()).collect(),
                );
            }
        }
    }
}

/// Calls a method of the distribution that `$outputs` set.
macro_rules! of {
    ($head:ident, $outputs:ident.$method:ident($($argument:expr),*)) => {
        match $head.distribution {
            Distribution::Gaussian => Gaussian::new($outputs, $head.min_std).$method($($argument),*),
            Distribution::Beta => Beta::new($outputs, $head.min_std).$method($($argument),*),
            Distribution::Squashed => unreachable!("{NOT_BY_PPO}"),
        }
    };
}

#[kernel]
impl Head {
    /// The two outputs for one value of the action.
    pub(crate) fn outputs<L: Lanes>(&self, k: &Context<L>, field: Reals, value: Index<L>) -> Pair<L> {
        [k.get(field, value), k.get(field, value + self.size)]
    }

    pub(crate) fn mean<L: Lanes>(&self, outputs: Pair<L>) -> Real<L> {
        if self.distribution == Distribution::Squashed {
            outputs[0].tanh()
        } else {
            of!(self, outputs.mean())
        }
    }

    pub(crate) fn deviation<L: Lanes>(&self, outputs: Pair<L>) -> Real<L> {
        of!(self, outputs.deviation())
    }

    /// A draw that depends only on the stream and the counter.
    pub(crate) fn sample<L: Lanes>(
        &self,
        k: &Context<L>,
        outputs: Pair<L>,
        stream: Stream<L>,
        counter: [Int<L>; 2],
    ) -> Real<L> {
        of!(self, outputs.sample(k, stream, counter))
    }

    pub(crate) fn log_density<L: Lanes>(&self, outputs: Pair<L>, action: Real<L>) -> Sloped<L> {
        of!(self, outputs.log_density(action))
    }

    pub(crate) fn entropy<L: Lanes>(&self, outputs: Pair<L>) -> Sloped<L> {
        of!(self, outputs.entropy())
    }

    /// KL(old ‖ new).
    pub(crate) fn divergence<L: Lanes>(&self, old: Pair<L>, new: Pair<L>) -> Real<L> {
        match self.distribution {
            Distribution::Gaussian => {
                Gaussian::new(old, self.min_std).divergence(Gaussian::new(new, self.min_std))
            }
            Distribution::Beta => Beta::new(old, self.min_std).divergence(Beta::new(new, self.min_std)),
            Distribution::Squashed => unreachable!("{NOT_BY_PPO}"),
        }
    }
}
