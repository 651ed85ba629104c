//! The meaning of every number that goes into a policy or comes out of it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Action, Image};

/// Everything needed to feed a policy and to act on its output. Each checkpoint stores one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contract {
    /// Control steps a second.
    pub rate_hz: f64,
    /// Agents in a world. They share this contract, and each has its own column in a step's buffers.
    pub agents: usize,
    /// The vectors that can be observed, such as `actor` and `critic`.
    pub observations: Vec<ObservationGroup>,
    /// The camera images that can be observed.
    pub images: Vec<Image>,
    /// The sentences that can be observed.
    pub texts: Vec<Text>,
    /// What the policy commands.
    pub action: Action,
    /// The joints of an articulated robot, in the order of the `joints.*` quantities.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joints: Vec<Joint>,
    /// The site or body of an articulated robot that the `imu.*` quantities are measured at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imu: Option<String>,
}

/// A hinge or slide of the robot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Joint {
    /// Its name in the robot's file.
    pub name: String,
    /// Its entry of `joints.default_position`, in rad or m.
    pub default_position: f64,
}

/// Terms that are joined, in order, into one vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObservationGroup {
    /// The name by which a network asks for the group.
    pub name: String,
    /// The parts of the vector.
    pub terms: Vec<ObservationTerm>,
    /// What a trained network applies first. An environment leaves it empty.
    pub normalizer: Option<Normalizer>,
}

/// One part of an observation: computed, filtered, scaled, clipped and stacked, in that order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ObservationTerm {
    /// The name in the scenario.
    pub name: String,
    /// The expression, or the term with its parameters, followed by the definitions that it uses.
    pub definition: String,
    /// How many values one step has.
    pub size: usize,
    /// The unit before scaling, where it is known.
    pub unit: Option<String>,
    /// The frame of a vector, where it is known.
    pub frame: Option<String>,
    /// The quantities that the term reads.
    pub sources: Vec<Source>,
    /// The time constant of a first-order low-pass filter, in s. It starts at the first value.
    pub filter_s: Option<f64>,
    /// The factor on each value.
    pub scale: f64,
    /// The bound on each scaled value's size.
    pub clip: Option<f64>,
    /// How past steps are stacked.
    pub history: History,
}

/// A quantity that a term reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// The quantity's name.
    pub name: String,
    /// Whether only a simulator can know it.
    pub privileged: bool,
}

/// How a term's past values are laid out. One step's values stay together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct History {
    /// How many steps, the present one included.
    pub length: usize,
    /// Which step comes first.
    pub order: HistoryOrder,
    /// What stands for the steps before the episode began.
    pub fill: HistoryFill,
}

/// The order of the steps in a [`History`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HistoryOrder {
    /// The present step comes last.
    OldestFirst,
}

/// The content of a [`History`] when an episode begins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HistoryFill {
    /// Every step holds the episode's first value.
    First,
}

/// Maps `x` to `(x - mean) / deviation`, clipped to `±clip`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Normalizer {
    /// One mean for each value of the group.
    pub mean: Vec<f64>,
    /// One divisor for each value of the group. It is never zero.
    pub deviation: Vec<f64>,
    /// The bound on the result's size.
    pub clip: f64,
}

/// A sentence, such as an instruction. A step holds its number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Text {
    /// The name by which a network asks for the sentence.
    pub name: String,
    /// The sentences that the numbers stand for.
    pub sentences: Vec<String>,
}

impl Contract {
    /// A contract for one agent a world, with no images and no text.
    pub fn new(rate_hz: f64, observations: Vec<ObservationGroup>, action: Action) -> Self {
        let (images, texts, joints) = (Vec::new(), Vec::new(), Vec::new());
        Self { rate_hz, agents: 1, observations, images, texts, action, joints, imu: None }
    }

    /// The position of the observation group of this name.
    pub fn group(&self, name: &str) -> Option<usize> {
        self.observations.iter().position(|group| group.name == name)
    }

    /// The same with no sentence in its texts. A policy can read other sentences than those that it was trained on.
    #[doc(hidden)]
    pub fn without_sentences(&self) -> Self {
        let mut contract = self.clone();
        contract.texts.iter_mut().for_each(|text| text.sentences.clear());
        contract
    }

    /// What differs in `new`, a line each. Normalisers belong to a policy, and are not compared.
    /// Nor is the neutral action, which changes with the robot's mass, unless an observation reads it;
    /// nor are the drives' gains and force limits, under which a policy may be put to the test.
    pub fn differences(&self, new: &Self) -> Vec<String> {
        let tree = |contract: &Self| {
            let mut contract = contract.clone();
            contract.observations.iter_mut().for_each(|group| group.normalizer = None);
            let wheels = contract.action.wheels.iter_mut().map(|wheel| &mut wheel.drive);
            for drive in contract.action.drives.iter_mut().chain(wheels) {
                (drive.kp, drive.kd, drive.force_range) = (None, None, None);
            }
            let mut sources =
                contract.observations.iter().flat_map(|group| &group.terms).flat_map(|term| &term.sources);
            if !sources.any(|source| source.name == "neutral_action") {
                contract.action.neutral.clear();
            }
            serde_json::to_value(contract).expect("a contract is plain data")
        };
        let (old, new): (Value, Value) = (tree(self), tree(new));
        crate::settings::differences(&old, &new)
            .into_iter()
            .map(|(key, change)| format!("{key}: {change}"))
            .collect()
    }
}

impl ObservationGroup {
    /// A group with no normaliser.
    pub fn new(name: &str, terms: Vec<ObservationTerm>) -> Self {
        Self { name: name.to_owned(), terms, normalizer: None }
    }

    /// How many values the vector has.
    pub fn size(&self) -> usize {
        self.terms.iter().map(|term| term.size * term.history.length).sum()
    }
}

impl ObservationTerm {
    /// A term that is used as it is computed, with no history.
    pub fn new(name: &str, definition: &str, size: usize) -> Self {
        Self {
            name: name.to_owned(),
            definition: definition.to_owned(),
            size,
            unit: None,
            frame: None,
            sources: Vec::new(),
            filter_s: None,
            scale: 1.0,
            clip: None,
            history: History { length: 1, order: HistoryOrder::OldestFirst, fill: HistoryFill::First },
        }
    }
}

impl Joint {
    /// A joint by its name.
    pub fn new(name: &str, default_position: f64) -> Self {
        Self { name: name.to_owned(), default_position }
    }
}

impl Source {
    /// A source by its name.
    pub fn new(name: &str, privileged: bool) -> Self {
        Self { name: name.to_owned(), privileged }
    }
}

impl Normalizer {
    /// A normaliser from its statistics.
    pub fn new(mean: Vec<f64>, deviation: Vec<f64>, clip: f64) -> Self {
        Self { mean, deviation, clip }
    }
}

impl Text {
    /// A text that is one of these sentences.
    pub fn new(name: &str, sentences: Vec<String>) -> Self {
        Self { name: name.to_owned(), sentences }
    }
}
