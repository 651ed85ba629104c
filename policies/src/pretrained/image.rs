//! Pretrained encoders of images.

use std::fmt;

use rollcage_kernels::{Snapshot, Values};

use super::config::Pixels;
use super::resnet::{Layer, ResNet};
use super::tensors::Tensors;
use super::{Caused, hand_over, load, shape_to_read};
use crate::{Activation, Error, Graph, Node, Result};

/// What PyTorch's batch norm adds to the variance.
const EPSILON: f64 = 1e-5;
/// The classifier, and a counter of training.
const SPARE: [&str; 3] = ["fc", "classifier", "num_batches_tracked"];

/// A ResNet of timm or transformers, without its classifier.
pub struct ImageModel {
    layers: ResNet,
    /// Under the convolutions' own names, with the batch norms folded in.
    weights: Snapshot,
}

impl fmt::Debug for ImageModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ImageModel").field("stages", &self.stages()).finish_non_exhaustive()
    }
}

impl ImageModel {
    /// Reads a folder, or else a model on Hugging Face, such as `timm/resnet18.a1_in1k`.
    pub fn load(name_or_folder: &str) -> Result<Self> {
        load(name_or_folder, |source| {
            let (layers, mut weights) = (ResNet::describe(source)?, Snapshot::default());
            Tensors::read(source, "resnet.", &SPARE, |tensors| {
                layers.layers().try_for_each(|layer| fold(layer, tensors, &mut weights))
            })?;
            Ok(Self { layers, weights })
        })
    }

    /// How many stages it has. The first gives a quarter of an image's height and width, and each other halves them.
    pub fn stages(&self) -> usize {
        self.layers.stages.len()
    }

    /// Adds the first `stages` stages to `graph`, and their tensors, under `prefix`, to `weights`.
    ///
    /// `image` is a node of red, green and blue from 0 to 1, of any size. Returns the last stage's
    /// map, `[height, width, channels]`. To freeze the model, pass that through a [`Node::Detach`].
    pub fn add(
        &self,
        graph: &mut Graph,
        weights: &mut Snapshot,
        prefix: &str,
        image: usize,
        stages: usize,
    ) -> Result<usize> {
        let shape = shape_to_read(graph, prefix, image)?;
        if !matches!(shape[..], [height, width, 3] if height * width > 0) {
            return Err(Error::Unsupported(format!(
                "an image model reads colour images, and not the shape {shape:?}"
            )));
        }
        if !(1..=self.stages()).contains(&stages) {
            return Err(Error::Unsupported(format!(
                "the image model has the stages 1 to {}, and no stage {stages}",
                self.stages()
            )));
        }
        let convolve = |graph: &mut Graph, layer: &Layer, input: usize| {
            let Layer { names: [name, _], channels: [_, channels], kernel, stride } = layer;
            let (name, padding) = (format!("{prefix}.{name}"), [kernel / 2; 2]);
            graph.push(Node::Convolution {
                name,
                input,
                channels: *channels,
                kernel: *kernel,
                stride: *stride,
                padding,
            })
        };
        let rectify = |graph: &mut Graph, input: usize| {
            graph.push(Node::Activation { function: Activation::Relu, input })
        };

        // This cannot be folded into the stem, whose padding is zero after it.
        let ResNet { pixels: Pixels { mean, deviation }, stem, .. } = &self.layers;
        let scale = deviation.iter().map(|deviation| 1.0 / deviation).collect();
        let shift = mean.iter().zip(deviation).map(|(mean, deviation)| -mean / deviation).collect();
        let input = graph.push(Node::Affine { input: image, scale, shift });
        let input = convolve(graph, stem, input);
        // A ReLU gives the same after the pooling as before it, for a quarter of the work.
        let input = graph.push(Node::MaxPool { input, kernel: 3, stride: 2, padding: 1 });
        let mut map = rectify(graph, input);
        for block in self.layers.stages[..stages].iter().flatten() {
            let mut change = convolve(graph, &block.layers[0], map);
            for layer in &block.layers[1..] {
                let input = rectify(graph, change);
                change = convolve(graph, layer, input);
            }
            let kept = block.shortcut.as_ref().map_or(map, |layer| convolve(graph, layer, map));
            let sum = graph.push(Node::Add { inputs: [change, kept] });
            map = rectify(graph, sum);
        }
        hand_over(&self.weights, graph, weights, prefix);
        Ok(map)
    }
}

/// Makes one convolution of a convolution and the batch norm after it, at its running statistics.
fn fold(layer: &Layer, tensors: &mut Tensors<'_>, weights: &mut Snapshot) -> Caused<()> {
    let Layer { names: [name, norm], channels: [before, after], kernel, .. } = layer;
    let shape = [*after, *before, *kernel, *kernel];
    let mut filters = tensors.take(&format!("{name}.weight"), &shape)?;
    let mut part = |part: &str| tensors.take(&format!("{norm}.{part}"), &[*after]);
    let (gains, mut biases) = (part("weight")?, part("bias")?);
    let (means, variances) = (part("running_mean")?, part("running_var")?);
    if variances.iter().any(|variance| *variance < 0.0) {
        return Err(format!("`{norm}.running_var` has negative values"));
    }
    let scales = gains
        .iter()
        .zip(variances)
        .map(|(gain, variance)| f64::from(*gain) / (f64::from(variance) + EPSILON).sqrt());
    let each = (filters.len() / after.max(&1)).max(1);
    for (((filter, bias), mean), scale) in filters.chunks_mut(each).zip(&mut biases).zip(means).zip(scales) {
        filter.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
        *bias = (f64::from(*bias) - f64::from(mean) * scale) as f32;
    }
    weights.insert(&format!("{name}.weight"), &shape, Values::F32(filters));
    weights.insert(&format!("{name}.bias"), &[*after], Values::F32(biases));
    Ok(())
}
