//! A small network that learns to tell pictures of success from the rest.

use rollcage_kernels::{Buffer, Device, Ints, Layout, Reals, purpose};

use super::Scorer;
use crate::adam::Adam;
use crate::random::stream;
use crate::torch::resized;
use crate::{Activation, Error, Graph, Network, Node, Precision, Result, Torch, images};

/// Every picture is scaled to this side.
const SIDE: usize = 64;
const BYTES: usize = SIDE * SIDE * 3;
/// The channels, the kernel and the stride of each convolution.
const LAYERS: [[usize; 3]; 3] = [[16, 4, 2], [32, 4, 2], [32, 3, 2]];
const HIDDEN: usize = 64;
/// Half of a batch shows success, however rare that is.
const BATCH: usize = 64;
const LEARNING_RATE: f64 = 2e-3;
const IMAGE: &str = "image";
const LOGIT: &str = "logit";

/// Pictures of failure, and of success.
#[derive(Default)]
pub struct Examples([Vec<u8>; 2]);

/// The probability that a picture shows success, if that were as common as failure.
pub struct Classifier {
    network: Torch,
    image: Ints,
    ports: [(&'static str, Reals); 2],
    inputs: Buffer,
    outputs: Buffer,
}

fn shrunk(bytes: &[u8], shape: [usize; 3]) -> Result<Vec<u8>> {
    Ok(resized(bytes, shape, SIDE)?.f_permute([0, 2, 3, 1])?.f_flatten(0, -1)?.try_into()?)
}

fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

impl Examples {
    /// Adds a colour image.
    pub fn push(&mut self, bytes: &[u8], shape: [usize; 3], is_success: bool) -> Result<()> {
        shrunk(bytes, shape).map(|picture| self.0[usize::from(is_success)].extend(picture))
    }

    /// How many there are of failure, and of success.
    pub fn counts(&self) -> [usize; 2] {
        self.0.each_ref().map(|pictures| pictures.len() / BYTES)
    }
}

impl Classifier {
    /// Takes so many gradient steps on the examples.
    pub fn train(examples: &Examples, steps: u64, seed: u64, cpu: &Device) -> Result<Self> {
        let counts = examples.counts();
        if counts.contains(&0) {
            let [failures, successes] = counts;
            let message =
                format!("{successes} frames show success and {failures} do not, and a classifier needs both");
            return Err(Error::Unsupported(message));
        }
        let (mut own, mut pictures) = (Self::new(seed, cpu)?, Vec::new());
        let mut adam = Adam::new(&own.network)?;
        for step in 0..steps {
            let draws = stream(seed, "examples", step);
            pictures.clear();
            for sample in 0..BATCH {
                let drawn = draws.bits(sample as i32, purpose("frame"))[0].value() as u32 as usize
                    % counts[sample % 2];
                pictures.extend_from_slice(&examples.0[sample % 2][drawn * BYTES..][..BYTES]);
            }
            let slope = |(sample, logit): (usize, f64)| (sigmoid(logit) - (sample % 2) as f64) / BATCH as f64;
            let slopes: Vec<f64> = own.logits(&pictures, true)?.into_iter().enumerate().map(slope).collect();
            own.outputs.write(own.ports[1].1, &slopes)?;
            own.network.backward((&own.inputs, &own.ports), (&own.outputs, &own.ports), None)?;
            adam.accumulate(&own.network)?;
            adam.step(&mut own.network, LEARNING_RATE * (1.0 - step as f64 / steps as f64), 1.0)?;
        }
        Ok(own)
    }

    fn new(seed: u64, cpu: &Device) -> Result<Self> {
        let mut graph = Graph::default();
        let input = graph.push(Node::Image { name: IMAGE.to_owned(), shape: [SIDE, SIDE, 3] });
        let mut input = graph.push(Node::Affine { input, scale: vec![4.0], shift: vec![-2.0] });
        for (number, [channels, kernel, stride]) in LAYERS.into_iter().enumerate() {
            let name = format!("vision.{number}");
            input = graph.push(Node::Convolution { name, input, channels, kernel, stride, padding: [1, 1] });
            input = graph.push(Node::Activation { function: Activation::Relu, input });
        }
        let flat = graph.push(Node::Reshape { input, shape: vec![graph.size(input)] });
        let last = graph.hidden(flat, &[HIDDEN], Activation::Elu);
        let (graph, mut layout) = (graph.with_linear(LOGIT, last, 1), Layout::new(0));
        let (image, logit) = (layout.ints(IMAGE, BYTES / 4), layout.reals(LOGIT, 1));
        Ok(Self {
            network: Torch::new(
                &graph,
                &graph.initial_weights(stream(seed, "classifier", 0), 0.1),
                cpu,
                Precision::F32,
            )?,
            ports: [(IMAGE, images::port(&layout, image)), (LOGIT, logit)],
            inputs: cpu.buffer(&layout, BATCH)?,
            outputs: cpu.buffer(&layout, BATCH)?,
            image,
        })
    }

    /// Of at most a batch of pictures that have been scaled.
    fn logits(&mut self, pictures: &[u8], remember: bool) -> Result<Vec<f64>> {
        let mut words = vec![0_i32; BATCH * BYTES / 4];
        bytemuck::cast_slice_mut(&mut words)[..pictures.len()].copy_from_slice(pictures);
        self.inputs.write(self.image, &words)?;
        self.network.forward((&self.inputs, &self.ports), (&mut self.outputs, &self.ports), remember)?;
        Ok(self.outputs.read(self.ports[1].1)?[..pictures.len() / BYTES].to_vec())
    }

    /// How many of the examples of failure, and of those of success, it gets right.
    pub fn hits(&mut self, examples: &Examples) -> Result<[usize; 2]> {
        let mut hits = [0; 2];
        for (class, pictures) in examples.0.iter().enumerate() {
            for batch in pictures.chunks(BATCH * BYTES) {
                hits[class] += self
                    .logits(batch, false)?
                    .iter()
                    .filter(|logit| usize::from(**logit > 0.0) == class)
                    .count();
            }
        }
        Ok(hits)
    }
}

impl Scorer for Classifier {
    fn score(&mut self, bytes: &[u8], shape: [usize; 3]) -> Result<Vec<f64>> {
        let mut scores = Vec::new();
        for batch in bytes.chunks(BATCH * shape.iter().product::<usize>()) {
            scores.extend(self.logits(&shrunk(batch, shape)?, false)?.into_iter().map(sigmoid));
        }
        Ok(scores)
    }
}
