//! A task as a scenario describes it.

use indexmap::IndexMap;
use rollcage_contract::Text;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_sim::Randomization;
use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::command::CommandConfig;
use crate::course::{GatesConfig, ObstacleConfig};
use crate::curriculum::CurriculumConfig;
use crate::expert::ExpertConfig;
use crate::robot::{ArticulatedTables, Parts, QuadrotorTables};
use crate::sensing::{CameraConfig, HeightScanConfig, LidarConfig, TexturesConfig};
use crate::swarm::SwarmConfig;
use crate::tabletop::TabletopConfig;
use crate::task::ReplayConfig;
use crate::term::Formula;
use crate::walking::{FeetConfig, TerrainConfig, TwistConfig};

pub(crate) type Params = serde_json::Map<String, serde_json::Value>;

/// The tables of a scenario that define its task. Read one with
/// [`settings::read`](rollcage_contract::settings::read).
///
/// The keys of some tables depend on the kind of robot. [`TaskModel::new`](crate::TaskModel::new) checks those.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskConfig {
    /// See [`TaskModel::hands_on`](crate::TaskModel::hands_on).
    #[serde(skip)]
    pub(crate) is_hands_on: bool,
    /// A sentence that says what is to be done, for a policy that reads one. A `tabletop` draws its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) instruction: Option<String>,
    pub(crate) robot: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) scene: Params,
    #[serde(default)]
    pub(crate) simulation: Params,
    #[serde(default)]
    pub(crate) action: Params,
    pub(crate) episode: EpisodeConfig,
    #[serde(default)]
    pub(crate) start: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) forces: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) mocap: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) map: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) route: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) traffic: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) driver: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) perception: Params,
    #[serde(default, skip_serializing_if = "Params::is_empty")]
    pub(crate) raster: Params,
    /// [Cameras](sensors.md#cameras). Each gives the image `NAME.OUTPUT` for each of its `outputs`. With none of
    /// `body`, `position`, `rpy` and `look_at`, it is a camera of the model's file.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) cameras: IndexMap<String, CameraConfig>,
    /// [Lidars](sensors.md#lidars). Each gives the quantity `lidars.NAME`: its ranges in m, ring by ring, and
    /// from right to left within a ring.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) lidars: IndexMap<String, LidarConfig>,
    /// [Grids of downward rays](sensors.md#height-scans) that follow a link's position and yaw. Each gives the
    /// quantity `height_scans.NAME`: how far the link is above what is at each point, in m.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) height_scans: IndexMap<String, HeightScanConfig>,
    /// Parameters that each episode draws anew. NAME is a quadrotor's or a car's key in `robot`, one of an articulated
    /// robot's [parameters](#parameters-of-an-articulated-robot), or one of [looks and
    /// sensors](sensors.md#randomisation). Give one of `uniform`, `scale`, `offset` and `std`.
    #[serde(default)]
    pub(crate) randomize: IndexMap<String, Randomization>,
    /// [Textures](sensors.md#randomisation) that each episode draws anew, for cameras to see.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) textures: IndexMap<String, TexturesConfig>,
    /// Goals. Each gives the quantities `NAME.position`, `NAME.velocity` and `NAME.acceleration`.
    #[serde(default)]
    pub(crate) commands: IndexMap<String, CommandConfig>,
    /// Solids that each episode places anew. Sensors see them, and terms can read how far away they are, but
    /// they push nothing. See [courses](courses.md).
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub(crate) obstacles: IndexMap<String, ObstacleConfig>,
    /// Upright gates to pass in order, which each episode places anew. See [courses](courses.md).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) gates: Option<GatesConfig>,
    /// Objects and receptacles that each episode draws from a catalogue, with an instruction that names one of
    /// each. See [tabletop tasks](tabletop.md#the-catalogue).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "TabletopConfig")]
    pub(crate) tabletop: Option<TabletopConfig>,
    /// A [commanded velocity](legged.md), drawn uniformly. It gives `twist.linear` and `twist.angular`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "TwistConfig")]
    pub(crate) twist: Option<TwistConfig>,
    /// The [feet](legged.md#feet) of an articulated robot, which give the quantities `feet.*`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "FeetConfig")]
    pub(crate) feet: Option<FeetConfig>,
    /// [Generated ground](legged.md#terrain) in place of the floor, with a curriculum. It gives `terrain.*`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "TerrainConfig")]
    pub(crate) terrain: Option<TerrainConfig>,
    /// [Several quadrotors](swarms.md) in a room with pillars. It gives `swarm.*`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "SwarmConfig")]
    pub(crate) swarm: Option<SwarmConfig>,
    /// Has training [go back](swarms.md#replay) to states from shortly before something went wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "ReplayConfig")]
    pub(crate) replay: Option<ReplayConfig>,
    /// Numbers that move as training goes on. Each gives the quantity `curriculum.NAME`.
    #[serde(default)]
    pub(crate) curriculum: IndexMap<String, CurriculumConfig>,
    /// Names for expressions, which other expressions can use.
    #[serde(default)]
    pub(crate) define: IndexMap<String, String>,
    /// Groups of terms. The actor sees the group `actor`; the critic sees `critic`, if there is one.
    pub(crate) observations: IndexMap<String, IndexMap<String, ObservationConfig>>,
    /// Terms whose weighted sum, taken after each step, is its reward.
    #[serde(default)]
    pub(crate) rewards: IndexMap<String, RewardConfig>,
    /// Conditions that end an episode before its time limit.
    #[serde(default)]
    pub(crate) terminations: IndexMap<String, TerminationConfig>,
    /// Figures that are reported for each episode and do not affect learning.
    #[serde(default)]
    pub(crate) metrics: IndexMap<String, MetricConfig>,
    /// A [scripted expert](tabletop.md#experts) for an articulated robot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "ExpertConfig")]
    pub(crate) expert: Option<ExpertConfig>,
}

impl TaskConfig {
    /// The text that `instruction` makes.
    pub(crate) fn fixed_text(&self) -> Result<Option<Text>, Invalid> {
        match &self.instruction {
            Some(_) if self.tabletop.is_some() => Err(Invalid::new(
                "instruction",
                "cannot be combined with `tabletop`, which has its `phrasings`",
            )),
            Some(sentence) if sentence.trim().is_empty() => Err(Invalid::new("instruction", "is empty")),
            sentence => {
                Ok(sentence.as_ref().map(|sentence| Text::new("instruction", vec![sentence.clone()])))
            }
        }
    }
}

/// For the scenario reference.
#[doc(hidden)]
impl TaskConfig {
    /// The JSON Schemas of the tables of a quadrotor, and of those of an articulated robot.
    pub fn robot_schemas(generator: impl Fn() -> SchemaGenerator) -> [serde_json::Value; 2] {
        let schemas = [
            generator().into_root_schema_for::<QuadrotorTables>(),
            generator().into_root_schema_for::<ArticulatedTables>(),
        ];
        schemas.map(schemars::Schema::to_value)
    }

    /// That of the tables of a car.
    pub fn car_schema(generator: SchemaGenerator) -> serde_json::Value {
        generator.into_root_schema_for::<rollcage_driving::Config>().to_value()
    }

    /// What can be asked of each kind of part: the kind, and a quantity's name, unit, frame and meaning.
    pub fn part_quantities() -> Vec<[&'static str; 5]> {
        let row = |kind| {
            Parts::entries(kind)
                .into_iter()
                .map(move |entry| [kind, entry.0, entry.1, entry.2.unwrap_or_default(), entry.3])
        };
        Parts::KINDS.into_iter().flat_map(row).collect()
    }
}

/// How long an episode lasts, and when it has succeeded.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EpisodeConfig {
    /// The time limit, in s: a whole number of control steps.
    pub(crate) duration: f64,
    /// A condition. An episode that reaches its time limit succeeds if this holds then, and not otherwise.
    pub(crate) success: Option<String>,
    /// An expression for the position whose path the report draws, if not `base.position`.
    pub(crate) track: Option<String>,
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
    /// The standard deviation of noise on the value. An export adds none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    noise: Option<f64>,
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
    /// For `train.symmetry`, where the image does not follow from the term: the position that each value comes
    /// from, counted from 1, and negative if its sign changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mirror: Option<Vec<i32>>,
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

/// The default of the settings that are 1 unless given.
pub(crate) fn one<T: From<u8>>() -> T {
    T::from(1)
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or an expression in quotes")]
pub(crate) enum Weight {
    Number(f64),
    Expression(String),
}

impl Weight {
    pub(crate) fn formula(&self, key: &str) -> Result<Formula, Invalid> {
        match self {
            Self::Number(number) => {
                Bound::Any.check(key, *number).and(Formula::expression(key, &format!("{number:e}")))
            }
            Self::Expression(text) => Formula::expression(key, text),
        }
    }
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

/// The control steps that the setting `key` lasts.
pub(crate) fn whole_steps(key: &str, duration: f64, rate: f64) -> Result<usize, Invalid> {
    let steps = duration * rate;
    Bound::Positive.check(key, duration)?;
    // Single precision counts exactly up to 2²⁴.
    if (steps - steps.round()).abs() > 1e-6 || !(1.0..=16e6).contains(&steps.round()) {
        let message = format!("is {steps:.3} control steps, and must be a whole number from 1 to 16 million");
        return Err(Invalid::new(key, message));
    }
    Ok(steps.round() as usize)
}
