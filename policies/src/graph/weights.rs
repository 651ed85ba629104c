//! The tensors that a graph learns, and their first values.

use rollcage_kernels::{Snapshot, Stream, Values, purpose};

use super::{Graph, Node};

/// A tensor that is learned.
pub(crate) struct Learned {
    /// The position of the node that uses it.
    pub(crate) node: usize,
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    start: Start,
}

enum Start {
    Constant(f32),
    /// Uniform, so that a sum over all but the first axis keeps its input's variance. The name keys the draws.
    Drawn(String),
}

impl Learned {
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }
}

/// `count` uniform draws, with which a sum over so many `inputs` has `gain` times the deviation of one of them.
pub(crate) fn drawn_weights(
    stream: Stream<f64>,
    key: &str,
    (count, inputs): (usize, usize),
    gain: f64,
) -> Vec<f32> {
    let (reach, key) = ((3.0 / inputs as f64).sqrt() * gain, purpose(key));
    let draw = |entry: usize| stream.uniform_pair(entry as i32, key)[0].value();
    (0..count).map(|entry| (reach * (2.0 * draw(entry) - 1.0)) as f32).collect()
}

impl Graph {
    /// The tensors of a sound graph, in the order of their nodes.
    pub(crate) fn tensors(&self) -> Vec<Learned> {
        let (shapes, mut tensors) = (self.shapes().expect("the graph is sound"), Vec::new());
        let width = |node: usize| shapes[node][shapes[node].len() - 1];
        for (node, operation) in self.nodes.iter().enumerate() {
            let mut layer = |name: &str, suffix: &str, shape: Vec<usize>, start: Option<Start>| {
                let (biases, start) =
                    (vec![shape[0]], start.unwrap_or(Start::Drawn(format!("{name}{suffix}"))));
                tensors.push(Learned { node, name: format!("{name}.weight{suffix}"), shape, start });
                let name = format!("{name}.bias{suffix}");
                tensors.push(Learned { node, name, shape: biases, start: Start::Constant(0.0) });
            };
            match operation {
                Node::Linear { name, input, size } => layer(name, "", vec![*size, width(*input)], None),
                Node::Convolution { name, input, channels, kernel, .. } => {
                    layer(name, "", vec![*channels, width(*input), *kernel, *kernel], None);
                }
                Node::LayerNorm { name, input } => {
                    layer(name, "", vec![width(*input)], Some(Start::Constant(1.0)))
                }
                Node::Recurrent { name, cell, input, state } => {
                    let (size, gates) = (width(*state) / cell.parts().0, cell.parts().1);
                    layer(name, "_ih", vec![gates * size, width(*input)], None);
                    layer(name, "_hh", vec![gates * size, size], None);
                }
                Node::Parameter { name, size } => {
                    tensors.push(Learned {
                        node,
                        name: name.clone(),
                        shape: vec![*size],
                        start: Start::Constant(0.0),
                    });
                }
                Node::Embedding { name, count, size, .. } => {
                    let (shape, start) = (vec![*count, *size], Start::Drawn(name.clone()));
                    tensors.push(Learned { node, name: format!("{name}.weight"), shape, start });
                }
                _ => {}
            }
        }
        tensors
    }

    /// The tensors of a sound graph: those that training changes, and those that are frozen.
    pub(crate) fn free_and_frozen(&self) -> (Vec<Learned>, Vec<Learned>) {
        let frozen = self.frozen();
        self.tensors().into_iter().partition(|tensor| !frozen[tensor.node])
    }

    /// How many numbers are learned. Frozen ones are not.
    pub(crate) fn parameter_count(&self) -> usize {
        self.free_and_frozen().0.iter().map(Learned::len).sum()
    }

    /// Weights to start from. Each layer keeps its input's variance, an embedding has variance 1, a linear
    /// layer that is an output is scaled by `output_gain`, and the rest is zero.
    pub fn initial_weights(&self, stream: Stream<f64>, output_gain: f64) -> Snapshot {
        self.initial_weights_with(stream, output_gain, Snapshot::default())
    }

    /// The same for the tensors that `weights`, such as a pretrained encoder's, does not have yet.
    pub fn initial_weights_with(
        &self,
        stream: Stream<f64>,
        output_gain: f64,
        mut weights: Snapshot,
    ) -> Snapshot {
        let mut tensors = self.tensors();
        tensors.retain(|tensor| weights.get(&tensor.name).is_none());
        for tensor in tensors {
            let values = match &tensor.start {
                Start::Constant(value) => vec![*value; tensor.len()],
                Start::Drawn(key) => {
                    let is_last =
                        self.is_output(tensor.node) && matches!(self.nodes[tensor.node], Node::Linear { .. });
                    let inputs = match self.nodes[tensor.node] {
                        Node::Embedding { .. } => 1,
                        _ => tensor.shape[1..].iter().product::<usize>(),
                    };
                    drawn_weights(
                        stream,
                        key,
                        (tensor.len(), inputs),
                        if is_last { output_gain } else { 1.0 },
                    )
                }
            };
            weights.insert(&tensor.name, &tensor.shape, Values::F32(values));
        }
        weights
    }
}
