//! Reading an instruction, and looking in the images for what it names.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Image};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Vocabulary;
use super::build::join;
use super::vision::{Map, Pretrained, VisionConfig};
use crate::expert::WORDS;
use crate::{Activation, Graph, Node};

/// What the queries of a new map are multiplied by. A small object has a pixel or two of hundreds, and gets
/// almost no gradient unless the softmax is sharp from the start.
const SHARPNESS: f64 = 8.0;
/// What the points' places are multiplied by, so that they vary about as much as the expert's other inputs.
const MAGNIFICATION: f64 = 4.0;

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

fn name(part: &str) -> String {
    format!("language.{part}")
}

impl LanguageConfig {
    pub(super) fn check(&self, contract: &Contract) -> Result<(), Invalid> {
        if contract.texts.is_empty() {
            return Err(Invalid::new("", "would do nothing, since the task has no instruction"));
        }
        Bound::Between(2.0, 4096.0).check("width", self.width as f64)?;
        Bound::Between(1.0, 64.0).check("keypoints", self.keypoints as f64)
    }

    /// Adds the words and their encoder, and returns the sentence.
    pub(super) fn read(
        &self,
        graph: &mut Graph,
        vocabulary: &Vocabulary,
        (encoder, weights): &mut Pretrained<'_>,
    ) -> usize {
        let words = graph.push(Node::Input { name: WORDS.to_owned(), size: vocabulary.length });
        let meaning = encoder.and_then(|encoder| encoder.read(graph, weights, &name("model"), words));
        let meaning = meaning.unwrap_or_else(|| self.pairs(graph, vocabulary, words));
        let input = graph.linear(&name("sentence"), meaning, self.width);
        graph.push(Node::LayerNorm { name: name("norm"), input })
    }

    /// The mean of a function of each two neighbouring words.
    fn pairs(&self, graph: &mut Graph, vocabulary: &Vocabulary, input: usize) -> usize {
        let (count, size) = (vocabulary.count(), self.width);
        let input = graph.push(Node::Embedding { name: name("words"), input, count, size });
        let inputs = [(0, "first"), (1, "second")].map(|(start, part)| {
            let words = graph.push(Node::Slice { input, start, size: vocabulary.length - 1 });
            graph.linear(&name(part), words, 2 * self.width)
        });
        let input = graph.push(Node::Add { inputs });
        let input = graph.push(Node::Activation { function: Activation::Relu, input });
        graph.push(Node::Mean { input })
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
        let (map, sharpness) = match vision.map(graph, image, pretrained) {
            Map::Own(map) => (map, SHARPNESS),
            Map::Pretrained(map) => (map, 1.0),
        };
        let channels = graph.shape(map)[2];
        let input =
            graph.linear(&format!("vision.{}.queries", image.name), sentence, self.keypoints * channels);
        let input = graph.push(Node::Affine { input, scale: vec![sharpness], shift: vec![0.0] });
        let queries = graph.push(Node::Reshape { input, shape: vec![self.keypoints, channels] });
        let found = graph.push(Node::Locate { map, queries });
        let found = graph.push(Node::Reshape { input: found, shape: vec![graph.size(found)] });
        let place = |point: usize| Node::Slice { input: found, start: point * (2 + channels), size: 2 };
        let places = (0..self.keypoints).map(|point| graph.push(place(point))).collect();
        let input = join(graph, places);
        let places = graph.push(Node::Affine { input, scale: vec![MAGNIFICATION], shift: vec![0.0] });
        let inputs = vec![places, vision.summarise(graph, image, found, function)];
        graph.push(Node::Concat { inputs })
    }
}
