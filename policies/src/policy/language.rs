//! Reading an instruction, and looking in the images for what it names.

use std::collections::BTreeSet;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Image};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::build::join;
use super::vision::{Pretrained, VisionConfig};
use crate::expert::WORDS;
use crate::{Activation, Error, Graph, Node};

/// The numbers of the padding after a sentence and of a word that training never saw. Known words follow.
const PADDING: f64 = -1.0;
const UNKNOWN: usize = 0;
/// A sentence may be this many words longer than the longest in training.
const SPARE_WORDS: usize = 6;

/// The encoder of the instruction, which also chooses the points in each image that the policy is told of.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct LanguageConfig {
    /// How many values a word has, and the sentence.
    pub width: usize,
    /// How many points are found in each image.
    pub keypoints: usize,
}

impl Default for LanguageConfig {
    fn default() -> Self {
        Self { width: 32, keypoints: 8 }
    }
}

impl LanguageConfig {
    pub(super) fn check(&self, contract: &Contract) -> Result<(), Invalid> {
        if contract.texts.is_empty() {
            return Err(Invalid::new("", "would do nothing, since the task has no instruction"));
        }
        Bound::Between(2.0, 4096.0).check("width", self.width as f64)?;
        Bound::Between(1.0, 64.0).check("keypoints", self.keypoints as f64)
    }

    /// Adds the words and their encoder, and returns the sentence: the mean of a function of each two neighbours.
    pub(super) fn read(&self, graph: &mut Graph, vocabulary: &Vocabulary) -> usize {
        let (name, length) = (|part: &str| format!("language.{part}"), vocabulary.length);
        let input = graph.push(Node::Input { name: WORDS.to_owned(), size: length });
        let count = UNKNOWN + 1 + vocabulary.words.len();
        let input = graph.push(Node::Embedding { name: name("words"), input, count, size: self.width });
        let inputs = [(0, "first"), (1, "second")].map(|(start, part)| {
            let words = graph.push(Node::Slice { input, start, size: length - 1 });
            graph.linear(&name(part), words, 2 * self.width)
        });
        let input = graph.push(Node::Add { inputs });
        let input = graph.push(Node::Activation { function: Activation::Relu, input });
        let mean = graph.push(Node::Mean { input });
        let input = graph.linear(&name("sentence"), mean, self.width);
        graph.push(Node::LayerNorm { name: name("norm"), input })
    }

    /// Adds an image and its encoder. Returns where the sentence's points are in it, and what is there.
    pub(super) fn look(
        &self,
        graph: &mut Graph,
        (vision, image): (&VisionConfig, &Image),
        sentence: usize,
        function: Activation,
        pretrained: &mut Pretrained<'_>,
    ) -> usize {
        let (name, map) =
            (|part: &str| format!("vision.{}.{part}", image.name), vision.map(graph, image, pretrained));
        let channels = graph.shape(map)[2];
        let input = graph.linear(&name("queries"), sentence, self.keypoints * channels);
        let queries = graph.push(Node::Reshape { input, shape: vec![self.keypoints, channels] });
        let found = graph.push(Node::Locate { map, queries });
        let found = graph.push(Node::Reshape { input: found, shape: vec![graph.size(found)] });
        let place = |point: usize| Node::Slice { input: found, start: point * (2 + channels), size: 2 };
        let mut parts: Vec<usize> = (0..self.keypoints).map(|point| graph.push(place(point))).collect();
        parts.push(vision.summarise(graph, image, found, function));
        join(graph, parts)
    }
}

/// The words that a policy knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    /// In lower case, in alphabetical order.
    words: Vec<String>,
    /// How many words a sentence is padded to.
    length: usize,
}

fn words(sentence: &str) -> impl Iterator<Item = String> {
    sentence
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

impl Vocabulary {
    pub(super) fn of(sentences: &[String]) -> Self {
        let known: BTreeSet<String> = sentences.iter().flat_map(|sentence| words(sentence)).collect();
        let longest = sentences.iter().map(|sentence| words(sentence).count()).max().unwrap_or(0);
        Self { words: known.into_iter().collect(), length: longest + SPARE_WORDS }
    }

    /// The numbers of each sentence's words, one sentence after another.
    pub(crate) fn numbers(&self, sentences: &[String]) -> crate::Result<Vec<f64>> {
        let mut numbers = Vec::with_capacity(sentences.len() * self.length);
        for sentence in sentences {
            let number =
                |word: String| self.words.binary_search(&word).map_or(UNKNOWN, |at| UNKNOWN + 1 + at);
            let mut own: Vec<f64> = words(sentence).map(|word| number(word) as f64).collect();
            if own.len() > self.length {
                let (found, most) = (own.len(), self.length);
                return Err(Error::Unsupported(format!(
                    "the instruction {sentence:?} has {found} words, and the policy reads at most {most}"
                )));
            }
            own.resize(self.length, PADDING);
            numbers.extend(own);
        }
        Ok(numbers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_numbered_whatever_their_case_and_a_long_sentence_is_refused() {
        let vocabulary = Vocabulary::of(&["Put it down.".to_owned(), "lift it".to_owned()]);
        let numbers = vocabulary.numbers(&["LIFT the crème, put-down".to_owned()]).unwrap();
        assert_eq!(numbers, [3.0, 0.0, 0.0, 4.0, 1.0, -1.0, -1.0, -1.0, -1.0]);
        let error = vocabulary.numbers(&["it ".repeat(10)]).unwrap_err().to_string();
        assert!(error.ends_with("has 10 words, and the policy reads at most 9"), "{error}");
    }
}
