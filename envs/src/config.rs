//! A task as a scenario describes it.

use indexmap::IndexMap;
use rollcage_sim::quadrotor::{ActionConfig, QuadrotorConfig, StartConfig};
use rollcage_sim::{Randomization, Simulation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::CommandConfig;
use crate::curriculum::CurriculumConfig;

pub(crate) type Params = serde_json::Map<String, serde_json::Value>;

/// The tables of a scenario that define its task. Read one with
/// [`settings::read`](rollcage_contract::settings::read).
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskConfig {
    pub(crate) robot: QuadrotorConfig,
    #[serde(default)]
    pub(crate) simulation: Simulation,
    #[serde(default)]
    pub(crate) action: ActionConfig,
    pub(crate) episode: EpisodeConfig,
    #[serde(default)]
    pub(crate) start: StartConfig,
    /// Parameters of the robot that each episode draws anew, under their keys in `robot`.
    #[serde(default)]
    pub(crate) randomize: IndexMap<String, Randomization>,
    /// Goals. Each gives the quantities `NAME.position`, `NAME.velocity` and `NAME.acceleration`.
    #[serde(default)]
    pub(crate) commands: IndexMap<String, CommandConfig>,
    /// Numbers that move as training goes on. Each gives the quantity `curriculum.NAME`.
    #[serde(default)]
    pub(crate) curriculum: IndexMap<String, CurriculumConfig>,
    /// Names for expressions, which other expressions can use.
    #[serde(default)]
    pub(crate) define: IndexMap<String, String>,
    /// Groups of terms. The actor sees the group `actor`; the critic sees `critic`, if there is one.
    pub(crate) observations: IndexMap<String, IndexMap<String, ObservationConfig>>,
    /// Terms whose weighted sum, taken after each step, is its reward.
    pub(crate) rewards: IndexMap<String, RewardConfig>,
    /// Conditions that end an episode before its time limit.
    #[serde(default)]
    pub(crate) terminations: IndexMap<String, TerminationConfig>,
    /// Figures that are reported for each episode and do not affect learning.
    #[serde(default)]
    pub(crate) metrics: IndexMap<String, MetricConfig>,
}

/// How long an episode lasts, and when it has succeeded.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EpisodeConfig {
    /// The time limit, in s: a whole number of control steps.
    pub(crate) duration: f64,
    /// A condition. An episode that reaches its time limit succeeds if this holds then, and not otherwise.
    pub(crate) success: Option<String>,
}

/// Declares a table that is an expression or a named term, with some keys of its own.
macro_rules! term_table {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            /// An expression. Give this or `term`.
            expr: Option<String>,
            /// The name of a built-in term, or of one that a Rust program has added.
            term: Option<String>,
            /// The parameters of `term`.
            params: Option<Params>,
            $($(#[$attribute])* pub(crate) $field: $type,)*
        }

        impl $name {
            pub(crate) fn recipe(&self) -> Recipe<'_> {
                Recipe { expr: self.expr.as_deref(), term: self.term.as_deref(), params: self.params.as_ref() }
            }
        }
    };
}

/// The keys that say what a term computes.
#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    pub(crate) expr: Option<&'a str>,
    pub(crate) term: Option<&'a str>,
    pub(crate) params: Option<&'a Params>,
}

term_table!(ObservationConfig {
    /// The time constant of a low-pass filter on the value, in s. It starts at the episode's first value.
    filter: Option<f64>,
    /// A factor on the value.
    #[serde(default = "one::<f64>")]
    scale: f64,
    /// A bound on the size of the scaled value.
    clip: Option<f64>,
    /// How many steps are stacked, oldest first. An episode starts with its first value in all of them.
    #[serde(default = "one::<usize>")]
    history: usize,
    /// The unit, for the contract. A term that is one quantity has that quantity's.
    unit: Option<String>,
    /// The frame, for the contract. A term that is one quantity has that quantity's.
    frame: Option<String>,
});

term_table!(RewardConfig {
    /// The factor on the term: a number, or an expression such as `"-curriculum.position"`.
    #[serde(default = "one::<Weight>")]
    weight: Weight,
});

term_table!(TerminationConfig {
    /// Whether ending this way is a success. If a failure ends the same step, the episode has failed.
    #[serde(default)]
    success: bool,
});

term_table!(MetricConfig {
    /// How the values of an episode's steps become one figure.
    #[serde(default)]
    reduce: Reduction,
});

fn one<T: From<u8>>() -> T {
    T::from(1)
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or an expression in quotes")]
pub(crate) enum Weight {
    Number(f64),
    Expression(String),
}

impl From<u8> for Weight {
    fn from(number: u8) -> Self {
        Self::Number(number.into())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reduction {
    /// The mean.
    #[default]
    Mean,
    /// The root of the mean square.
    Rms,
    /// The sum.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The value at the end.
    Last,
}
