//! A network, described once as standard operations. Engines run it and exporters print it.

use rollcage_kernels::{Snapshot, Stream, Values, purpose};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Operations on vectors. A node refers to earlier ones by their positions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// The operations, in an order in which they can run.
    pub nodes: Vec<Node>,
    /// Each output's name and node.
    pub outputs: Vec<(String, usize)>,
}

/// One operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Node {
    /// A named input of `size` values.
    Input { name: String, size: usize },
    /// `size` learned values that depend on no input: the tensor `name`.
    Parameter { name: String, size: usize },
    /// W·input + b, with the tensors `name.weight`, of shape `[size, input's size]`, and `name.bias`.
    Linear { name: String, input: usize, size: usize },
    /// A function of each value.
    Activation { function: Activation, input: usize },
}

/// The function between the layers of a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    /// The hyperbolic tangent.
    Tanh,
    /// x above zero, and exp(x) − 1 below.
    Elu,
    /// x above zero, and 0 below.
    Relu,
}

impl Graph {
    /// A multi-layer perceptron from the input `input` to the output `output`, each a name and a size.
    /// Its layers are `hidden.0`, `hidden.1`, … and then one named as the output.
    pub fn mlp(input: (&str, usize), hidden: &[usize], function: Activation, output: (&str, usize)) -> Self {
        let mut graph = Self::default();
        let mut last = graph.push(Node::Input { name: input.0.to_owned(), size: input.1 });
        for (layer, &size) in hidden.iter().enumerate() {
            last = graph.push(Node::Linear { name: format!("hidden.{layer}"), input: last, size });
            last = graph.push(Node::Activation { function, input: last });
        }
        last = graph.push(Node::Linear { name: output.0.to_owned(), input: last, size: output.1 });
        graph.outputs.push((output.0.to_owned(), last));
        graph
    }

    /// Adds an output that is a parameter of the same name.
    pub fn with_parameter(mut self, name: &str, size: usize) -> Self {
        let node = self.push(Node::Parameter { name: name.to_owned(), size });
        self.outputs.push((name.to_owned(), node));
        self
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// How many values a node gives.
    pub fn size(&self, node: usize) -> usize {
        match self.nodes[node] {
            Node::Input { size, .. } | Node::Parameter { size, .. } | Node::Linear { size, .. } => size,
            Node::Activation { input, .. } => self.size(input),
        }
    }

    /// How many numbers are learned.
    pub fn parameter_count(&self) -> usize {
        let count = |node: &Node| match *node {
            Node::Parameter { size, .. } => size,
            Node::Linear { input, size, .. } => (self.size(input) + 1) * size,
            Node::Input { .. } | Node::Activation { .. } => 0,
        };
        self.nodes.iter().map(count).sum()
    }

    /// Weights to start from. Each layer keeps its input's variance, an output's layer is scaled by
    /// `output_gain`, and the rest is zero.
    pub fn initial_weights(&self, stream: Stream<f64>, output_gain: f64) -> Snapshot {
        let mut weights = Snapshot::default();
        for (position, node) in self.nodes.iter().enumerate() {
            match node {
                Node::Parameter { name, size } => {
                    weights.insert(name, &[*size], Values::F32(vec![0.0; *size]))
                }
                Node::Linear { name, input, size } => {
                    let (inputs, is_output) =
                        (self.size(*input), self.outputs.iter().any(|output| output.1 == position));
                    let reach = (3.0 / inputs as f64).sqrt() * if is_output { output_gain } else { 1.0 };
                    let draw = |entry: usize| stream.uniform_pair(entry as i32, purpose(name))[0].value();
                    let entries = (0..size * inputs).map(|entry| (reach * (2.0 * draw(entry) - 1.0)) as f32);
                    weights.insert(
                        &format!("{name}.weight"),
                        &[*size, inputs],
                        Values::F32(entries.collect()),
                    );
                    weights.insert(&format!("{name}.bias"), &[*size], Values::F32(vec![0.0; *size]));
                }
                Node::Input { .. } | Node::Activation { .. } => {}
            }
        }
        weights
    }
}
