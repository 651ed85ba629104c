//! Convolutional encoders of images.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Image};
use rollcage_kernels::Snapshot;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::critic_shares;
use super::encoder::{EncoderConfig, is_color};
use crate::{Activation, Graph, Node};

/// The convolutional encoder that each image has.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct VisionConfig {
    /// The images that the actor sees, such as `"front.depth"`. It sees all if this is not given.
    pub actor: Option<Vec<String>>,
    /// The images that the critic sees. If not given: none where there is a `critic` group, and else the actor's.
    pub critic: Option<Vec<String>>,
    /// The side of squares of pixels that are averaged before `layers`, which then read −2 to 2 and not 0 to 1.
    pub pool: Option<usize>,
    /// The convolutions, each a table of `channels`, `kernel` and `stride`, and each followed by a ReLU.
    pub layers: Vec<Layer>,
    /// How many values the encoder gives.
    pub features: usize,
}

/// A policy's pretrained encoder, if it has one, and the tensors that it has given to a graph.
pub(super) type Pretrained<'a> = (Option<&'a EncoderConfig>, Snapshot);

/// The last convolution over an image.
pub(super) enum Map {
    /// Of `layers`, with no ReLU yet.
    Own(usize),
    Pretrained(usize),
}

/// One convolution.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    /// How many values each of its pixels has.
    pub channels: usize,
    /// The side of the square that one of them sees, in pixels of its input.
    pub kernel: usize,
    /// The distance between the squares.
    pub stride: usize,
}

impl Default for VisionConfig {
    fn default() -> Self {
        let layers =
            vec![Layer { channels: 16, kernel: 4, stride: 4 }, Layer { channels: 32, kernel: 2, stride: 2 }];
        Self { actor: None, critic: None, pool: None, layers, features: 64 }
    }
}

impl VisionConfig {
    pub(super) fn check(&self, contract: &Contract) -> Result<(), Invalid> {
        if contract.images.is_empty() {
            return Err(Invalid::new("", "would do nothing, since the task has no images")
                .help("add a table `cameras.NAME`, or remove this one"));
        }
        let known = || contract.images.iter().map(|image| &image.name);
        for (key, names) in [("actor", &self.actor), ("critic", &self.critic)] {
            if let Some(name) = names.iter().flatten().find(|name| !known().any(|known| known == *name)) {
                return Err(Invalid::unknown(key, "image", name, known()));
            }
        }
        if let Some(pool) = self.pool {
            Bound::Between(1.0, 32.0).check("pool", pool as f64)?;
            let seen = [self.seen(contract, false), self.seen(contract, true)].concat();
            if let Some(Image { name, shape: [height, width, _], .. }) =
                seen.into_iter().find(|image| image.shape[..2].iter().any(|length| length % pool != 0))
            {
                return Err(Invalid::new(
                    "pool",
                    format!("must divide each side of `{name}`, which is {width} × {height}"),
                ));
            }
        }
        if !(1..=16).contains(&self.layers.len()) {
            return Err(Invalid::new("layers", "an encoder has 1 to 16 layers"));
        }
        for (number, layer) in self.layers.iter().enumerate() {
            let key = |name: &str| format!("layers.{number}.{name}");
            Bound::Between(1.0, 2048.0).check(&key("channels"), layer.channels as f64)?;
            Bound::Between(1.0, 32.0).check(&key("kernel"), layer.kernel as f64)?;
            (Bound::Between(1.0, layer.kernel as f64).check(&key("stride"), layer.stride as f64))
                .map_err(|fault| fault.help("a stride beyond the kernel would skip pixels"))?;
        }
        Bound::Between(2.0, 8192.0).check("features", self.features as f64)
    }

    /// Checks a pretrained encoder against the images that the networks see. Faults have their whole keys.
    pub(super) fn check_with(&self, encoder: &EncoderConfig, contract: &Contract) -> Result<(), Invalid> {
        let seen = [self.seen(contract, false), self.seen(contract, true)].concat();
        encoder.check(&seen, contract).map_err(|fault| fault.within("policy.encoder"))?;
        let reads_all = encoder.image_model.is_some() && seen.iter().all(|image| is_color(image));
        let own = [
            ("policy.vision.layers", self.layers != Self::default().layers),
            ("policy.vision.pool", self.pool.is_some()),
        ];
        if let Some((key, _)) = own.into_iter().find(|(_, is_given)| reads_all && *is_given) {
            return Err(Invalid::new(
                key,
                "would do nothing, since `policy.encoder.image_model` reads every image",
            )
            .help(format!("remove one of the two; `remove = [\"{key}\"]` drops an inherited key")));
        }
        Ok(())
    }

    /// The images that a network sees, in the contract's order.
    pub(super) fn seen<'a>(&self, contract: &'a Contract, is_critic: bool) -> Vec<&'a Image> {
        let names = match &self.critic {
            Some(names) if is_critic => Some(names),
            None if is_critic && !critic_shares(None, contract) => return Vec::new(),
            _ => self.actor.as_ref(),
        };
        contract.images.iter().filter(|image| names.is_none_or(|names| names.contains(&image.name))).collect()
    }

    /// Adds an image and its encoder, and returns the features.
    pub(super) fn encode(
        &self,
        graph: &mut Graph,
        image: &Image,
        function: Activation,
        pretrained: &mut Pretrained<'_>,
    ) -> usize {
        let map = match self.map(graph, image, pretrained) {
            Map::Own(input) => graph.push(Node::Activation { function: Activation::Relu, input }),
            Map::Pretrained(map) => map,
        };
        let flat = graph.push(Node::Reshape { input: map, shape: vec![graph.size(map)] });
        self.summarise(graph, image, flat, function)
    }

    /// Adds an image and its convolutions, and returns the last.
    pub(super) fn map(
        &self,
        graph: &mut Graph,
        image: &Image,
        (pretrained, weights): &mut Pretrained<'_>,
    ) -> Map {
        let name = |part: &str| format!("vision.{}.{part}", image.name);
        let mut input = graph.push(Node::Image { name: image.name.clone(), shape: image.shape });
        let encoder = pretrained.filter(|_| is_color(image));
        if let Some(map) = encoder.and_then(|encoder| encoder.view(graph, weights, &name("model"), input)) {
            return Map::Pretrained(map);
        }
        if let Some(size) = self.pool {
            input = graph.push(Node::MeanPool { input, size });
            input = graph.push(Node::Affine { input, scale: vec![4.0], shift: vec![-2.0] });
            // Nothing so far learns, so an action expert does it once a frame.
            input = graph.push(Node::Detach { input });
        }
        for (number, layer) in self.layers.iter().enumerate() {
            if number > 0 {
                input = graph.push(Node::Activation { function: Activation::Relu, input });
            }
            let (shape, Layer { channels, kernel, stride }) = (graph.shape(input), *layer);
            let (name, padding) = (name(&number.to_string()), [0, 1].map(|axis| layer.padding(shape[axis])));
            input = graph.push(Node::Convolution { name, input, channels, kernel, stride, padding });
        }
        Map::Own(input)
    }

    /// Makes an image's features from a vector.
    pub(super) fn summarise(
        &self,
        graph: &mut Graph,
        image: &Image,
        flat: usize,
        function: Activation,
    ) -> usize {
        let name = |part: &str| format!("vision.{}.{part}", image.name);
        let input = graph.linear(&name("features"), flat, self.features);
        // Pixels have no running statistics, so this brings the features to the scale of the other inputs.
        let input = graph.push(Node::LayerNorm { name: name("norm"), input });
        graph.push(Node::Activation { function, input })
    }
}

impl Layer {
    /// The least padding on both sides with which the squares reach the last of `length` pixels.
    fn padding(&self, length: usize) -> usize {
        let reaches = |padding: &usize| {
            (length + 2 * padding).checked_sub(self.kernel).is_some_and(|room| room % self.stride <= *padding)
        };
        (0..).find(reaches).expect("a padding as wide as the kernel is enough")
    }
}
