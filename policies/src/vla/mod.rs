//! What a policy stores of a pretrained vision-language-action model, in any build.

mod chunker;
mod config;
mod matching;

use std::collections::BTreeMap;

use rollcage_contract::{Action, Normalizer};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::chunker::Chunker;
pub(crate) use self::config::{Tune, VlaConfig};

/// LeRobot's names for the two vectors, and what it adds to a deviation.
pub(crate) const STATE: &str = "observation.state";
pub(crate) const ACTION: &str = "action";
pub(crate) const EPSILON: f64 = 1e-8;

/// The feature of a dataset or a checkpoint that holds an image, unless a scenario names another.
pub fn camera_feature(image: &str) -> String {
    format!("observation.images.{}", image.strip_suffix(".color").unwrap_or(image))
}

/// A checkpoint's settings, as its files have them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Published {
    pub(crate) config: Value,
    pub(crate) backbone: Value,
    /// The preprocessor and the postprocessor.
    pub(crate) pipelines: [Value; 2],
    /// The tokenizer's special tokens.
    pub(crate) marks: BTreeMap<String, i64>,
    pub(crate) shifted_patches: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sizes {
    /// What the state and a step of the action are padded to.
    pub(crate) state: usize,
    pub(crate) action: usize,
    /// The most steps of a chunk, and the denoising steps.
    pub(crate) chunk: usize,
    pub(crate) steps: usize,
    /// The values of one image's tokens, and the tokens that words can be.
    pub(crate) image: usize,
    pub(crate) words: usize,
}

/// All of a checkpoint but its weights.
#[derive(Debug)]
pub(crate) struct Description {
    pub(crate) model: Published,
    pub(crate) sizes: Sizes,
    /// Its image features in order, and the features that its preprocessor renames.
    pub(crate) cameras: Vec<String>,
    pub(crate) renamed: BTreeMap<String, String>,
    pub(crate) tokenizer: String,
    /// The most tokens of an instruction, and what one must end with.
    pub(crate) length: usize,
    pub(crate) ending: Option<String>,
    /// The mean and the deviation of each value of the state and of the action, or why there are none.
    pub(crate) statistics: Result<[Vec<[f64; 2]>; 2], String>,
}

/// One value of the state or of the action.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scale {
    /// In the task it is `line[0]` × what is recorded + `line[1]`.
    line: [f64; 2],
    /// Of what is recorded.
    pub(crate) mean: f64,
    pub(crate) std: f64,
}

impl Scale {
    /// A value of the task in the checkpoint's unit.
    pub(crate) fn recorded(self, value: f64) -> f64 {
        (value - self.line[1]) / self.line[0]
    }

    /// The task's value where the model's is zero, and its change where that changes by 1.
    fn in_task(self) -> [f64; 2] {
        [self.line[0] * self.mean + self.line[1], self.line[0] * (self.std + EPSILON)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Learning {
    pub(crate) tune: Tune,
    pub(crate) rank: usize,
}

/// A checkpoint that has been matched to a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vla {
    pub(crate) model: Published,
    pub(crate) sizes: Sizes,
    /// The task's images, in the order in which the model reads them.
    pub(crate) cameras: Vec<String>,
    pub(crate) state: Vec<Scale>,
    pub(crate) action: Vec<Scale>,
    /// Without it, the policy only acts.
    pub(crate) learning: Option<Learning>,
}

impl Vla {
    pub(crate) fn vision_learns(&self) -> bool {
        self.learning.is_some_and(|learning| learning.tune == Tune::All)
    }

    /// LeRobot clips nothing.
    pub(crate) fn normalizer(&self) -> Normalizer {
        let (mean, deviation) = self.state.iter().map(|value| <(f64, f64)>::from(value.in_task())).unzip();
        Normalizer::new(mean, deviation, f32::MAX.into())
    }

    /// For each value of a step: the policy's output where the flow's value is zero, and the gain from there.
    pub(crate) fn outputs(&self, action: &Action) -> Vec<[f64; 2]> {
        let output = |(value, (low, high)): (&Scale, (&f64, &f64))| {
            let ([centre, spread], half) = (value.in_task(), 0.5 * (high - low));
            [(centre - low) / half - 1.0, spread / half]
        };
        self.action.iter().zip(action.low.iter().zip(&action.high)).map(output).collect()
    }

    /// Where a flow has a value of the model's chunk. It has the task's values of all steps first.
    #[cfg(feature = "torch")]
    pub(crate) fn place_in_flow(&self, chunk: usize, at: usize) -> usize {
        let (size, width) = (self.action.len(), self.sizes.action);
        match (at / width, at % width) {
            (step, value) if value < size => step * size + value,
            (step, value) => chunk * size + step * (width - size) + value - size,
        }
    }
}
