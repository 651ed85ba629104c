//! A graph as a chain of layers, and where each layer's numbers are kept.

use std::ops::Range;

use rollcage_kernels::{Snapshot, TILE, Values};

use crate::{Activation, Error, Graph, Node, Result};

/// One linear layer. Ranges count lines, and each row of a matrix is padded to whole lines.
pub(super) struct Layer {
    pub(super) name: String,
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// `None` for the last layer.
    pub(super) function: Option<Activation>,
    /// In the parameters. A hidden layer has a row for each input. The last layer, which is narrow,
    /// has a row for each output, so that it wastes no lanes.
    pub(super) weights: Range<usize>,
    pub(super) bias: Range<usize>,
    /// In the mirror: a hidden layer's weights the other way round.
    pub(super) mirrored: Range<usize>,
}

pub(super) struct Shape {
    pub(super) input: String,
    pub(super) output: String,
    pub(super) layers: Vec<Layer>,
    /// The outputs that are parameters: each one's output name, tensor name, size and lines.
    pub(super) free: Vec<(String, String, usize, Range<usize>)>,
    pub(super) parameter_lines: usize,
    pub(super) mirror_lines: usize,
}

pub(super) fn lines(values: usize) -> usize {
    values.div_ceil(TILE)
}

fn reserve(used: &mut usize, count: usize) -> Range<usize> {
    *used += count;
    *used - count..*used
}

impl Layer {
    /// The rows and columns of the weights as they are kept in the parameters.
    pub(super) fn kept_as(&self) -> (usize, usize) {
        if self.function.is_some() { (self.inputs, self.outputs) } else { (self.outputs, self.inputs) }
    }
}

impl Shape {
    pub(super) fn new(graph: &Graph) -> Result<Self> {
        Self::of_perceptron(graph).ok_or_else(|| {
            Error::Unsupported(
                "the native engine runs only a perceptron with at least one hidden layer".to_owned(),
            )
        })
    }

    fn of_perceptron(graph: &Graph) -> Option<Self> {
        let (mut parameter_lines, mut mirror_lines) = (0, 0);
        let (mut free, mut chains) = (Vec::new(), Vec::new());
        for (output, node) in &graph.outputs {
            match graph.nodes.get(*node)? {
                Node::Parameter { name, size } => {
                    free.push((
                        output.clone(),
                        name.clone(),
                        *size,
                        reserve(&mut parameter_lines, lines(*size)),
                    ));
                }
                _ => chains.push((output, *node)),
            }
        }
        let [(output, mut node)] = chains[..] else { return None };

        // Walk back from the output: a linear layer, then pairs of an activation and a linear layer.
        let (mut found, mut function) = (Vec::new(), None);
        let (input, mut inputs) = loop {
            let Node::Linear { name, input: before, size } = graph.nodes.get(node)? else { return None };
            found.push((name, *size, function));
            match graph.nodes.get(*before).filter(|_| *before < node)? {
                Node::Input { name, size } => break (name, *size),
                Node::Activation { function: next, input } if input < before => {
                    (function, node) = (Some(*next), *input)
                }
                _ => return None,
            }
        };

        let mut layers = Vec::new();
        for (name, outputs, function) in found.into_iter().rev() {
            let (rows, columns) = if function.is_some() { (inputs, outputs) } else { (outputs, inputs) };
            let weights = reserve(&mut parameter_lines, rows * lines(columns));
            let bias = reserve(&mut parameter_lines, lines(outputs));
            let mirrored = reserve(&mut mirror_lines, function.map_or(0, |_| columns * lines(rows)));
            layers.push(Layer { name: name.clone(), inputs, outputs, function, weights, bias, mirrored });
            inputs = outputs;
        }
        let is_sound = layers.len() > 1 && layers.iter().all(|layer| !layer.weights.is_empty());
        is_sound.then(|| Self {
            input: input.clone(),
            output: output.clone(),
            layers,
            free,
            parameter_lines,
            mirror_lines,
        })
    }

    pub(super) fn hidden(&self) -> &[Layer] {
        &self.layers[..self.layers.len() - 1]
    }

    pub(super) fn last(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    pub(super) fn unpack(&self, packed: &[f32]) -> Snapshot {
        let mut tensors = Snapshot::default();
        for (name, shape, positions) in self.tensors() {
            tensors.insert(&name, &shape, Values::F32(positions.into_iter().map(|at| packed[at]).collect()));
        }
        tensors
    }

    pub(super) fn pack(&self, tensors: &Snapshot) -> Result<Vec<f32>> {
        let mut packed = vec![0.0; self.parameter_lines * TILE];
        for (name, shape, positions) in self.tensors() {
            positions
                .into_iter()
                .zip(tensors.reals(&name, &shape)?)
                .for_each(|(at, value)| packed[at] = value as f32);
        }
        Ok(packed)
    }

    /// Each tensor's name and shape, and the position of each of its entries in the parameters.
    fn tensors(&self) -> Vec<(String, Vec<usize>, Vec<usize>)> {
        let vector = |name: String, size: usize, place: &Range<usize>| {
            (name, vec![size], (place.start * TILE..).take(size).collect())
        };
        let mut tensors: Vec<_> =
            self.free.iter().map(|(_, name, size, place)| vector(name.clone(), *size, place)).collect();
        for layer in &self.layers {
            let stride = lines(layer.kept_as().1) * TILE;
            let (by_output, by_input) = if layer.function.is_some() { (1, stride) } else { (stride, 1) };
            let position = |entry: usize| {
                layer.weights.start * TILE
                    + entry / layer.inputs * by_output
                    + entry % layer.inputs * by_input
            };
            let positions = (0..layer.outputs * layer.inputs).map(position).collect();
            tensors.push((format!("{}.weight", layer.name), vec![layer.outputs, layer.inputs], positions));
            tensors.push(vector(format!("{}.bias", layer.name), layer.outputs, &layer.bias));
        }
        tensors
    }
}
