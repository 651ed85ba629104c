//! A network, described once as standard operations. Engines run it and exporters print it.

mod cut;
mod flow;
mod shapes;
mod weights;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[cfg(feature = "torch")]
pub(crate) use self::weights::{Learned, drawn_weights};

/// Operations on one sample. A node refers to earlier ones by their positions.
///
/// A value is a vector, a list of tokens `[count, width]`, or an image `[height, width, channels]`.
/// Learned tensors are named and laid out as those of PyTorch's modules are.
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
    /// W·input + b along the last axis, with the tensors `name.weight`, `[size, that axis]`, and `name.bias`.
    Linear { name: String, input: usize, size: usize },
    /// A function of each value.
    Activation { function: Activation, input: usize },
    /// A named input of bytes, each read as byte / 255.
    Image { name: String, shape: [usize; 3] },
    /// A convolution of an image that has `padding` rows and columns of zeros on each side, with the
    /// tensors `name.weight`, `[channels, input's channels, kernel, kernel]`, and `name.bias`.
    Convolution {
        name: String,
        input: usize,
        channels: usize,
        kernel: usize,
        stride: usize,
        padding: [usize; 2],
    },
    /// The same values in another shape.
    Reshape { input: usize, shape: Vec<usize> },
    /// `size` entries of the first axis, from `start` on.
    Slice { input: usize, start: usize, size: usize },
    /// Values joined along their first axis.
    Concat { inputs: Vec<usize> },
    /// The sum of two values of one shape.
    Add { inputs: [usize; 2] },
    /// The mean over the first axis.
    Mean { input: usize },
    /// The last axis less its mean, over √(variance + 10⁻⁵), times `name.weight`, plus `name.bias`.
    LayerNorm { name: String, input: usize },
    /// softmax(query·keyᵀ / √d)·value, for each of `heads` equal parts, d wide, of the tokens.
    Attention { query: usize, key: usize, value: usize, heads: usize },
    /// The state that follows the input `state`, with the tensors `name.weight_ih`, `name.weight_hh`,
    /// `name.bias_ih` and `name.bias_hh`. An LSTM's state is its output and then its cell.
    Recurrent { name: String, cell: Cell, input: usize, state: usize },
    /// For each of `[n]` token numbers, that row of `name.weight`, `[count, size]`. Padding, −1, gives zeros.
    Embedding { name: String, input: usize, count: usize, size: usize },
    /// Where each of the queries, `[q, c]`, is found in an image `map` of c channels: `[q, 2 + c]`.
    ///
    /// The pixels are weighted by softmax(query·pixel / √c). A row holds the weighted mean of their centres'
    /// x and y, from −1 at the left and top edges to 1 at the right and bottom, and then that of their values.
    Locate { map: usize, queries: usize },
    /// Each channel's greatest value in squares of an image. The `padding` on each side is never the greatest.
    MaxPool { input: usize, kernel: usize, stride: usize, padding: usize },
    /// Each channel's mean in squares of this `size`, which tile an image.
    MeanPool { input: usize, size: usize },
    /// input × `scale` + `shift`. These are constants: one each, or one for each entry of the last axis.
    Affine { input: usize, scale: Vec<f64>, shift: Vec<f64> },
    /// x·Φ(x) of each value, with Φ the normal distribution function.
    Gelu { input: usize },
    /// [`Attention`](Self::Attention) to those keys whose entry in the vector `mask` is not negative, so that
    /// token numbers mask their own padding. It gives zeros if there is none.
    MaskedAttention { query: usize, key: usize, value: usize, heads: usize, mask: usize },
    /// The last axis over its length, or over 10⁻¹² if that is more.
    UnitLength { input: usize },
    /// The same values, with no gradient. Tensors that are used only through such nodes are frozen: they
    /// are among a network's weights, but not its parameters.
    Detach { input: usize },
}

/// A kind of recurrent cell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cell {
    /// A gated recurrent unit.
    Gru,
    /// A long short-term memory.
    Lstm,
}

impl Cell {
    /// How many vectors of the output's size the state has, and how many gates there are.
    pub fn parts(self) -> (usize, usize) {
        match self {
            Self::Gru => (1, 3),
            Self::Lstm => (2, 4),
        }
    }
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
        let input = graph.push(Node::Input { name: input.0.to_owned(), size: input.1 });
        let last = graph.hidden(input, hidden, function);
        graph.with_linear(output.0, last, output.1)
    }

    /// Adds an output that is a parameter of the same name.
    pub fn with_parameter(mut self, name: &str, size: usize) -> Self {
        let node = self.push(Node::Parameter { name: name.to_owned(), size });
        self.outputs.push((name.to_owned(), node));
        self
    }

    /// Adds an output that is a linear layer of the same name.
    pub fn with_linear(mut self, name: &str, input: usize, size: usize) -> Self {
        let node = self.linear(name, input, size);
        self.outputs.push((name.to_owned(), node));
        self
    }

    /// Adds a node, and returns its position.
    pub fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub(crate) fn linear(&mut self, name: &str, input: usize, size: usize) -> usize {
        self.push(Node::Linear { name: name.to_owned(), input, size })
    }

    /// Adds a perceptron's hidden layers, and returns the last.
    pub(crate) fn hidden(&mut self, input: usize, sizes: &[usize], function: Activation) -> usize {
        sizes.iter().enumerate().fold(input, |last, (layer, size)| {
            let input = self.linear(&format!("hidden.{layer}"), last, *size);
            self.push(Node::Activation { function, input })
        })
    }

    /// The names of the images that it reads.
    pub fn images(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Image { name, .. } => Some(name.as_str()),
            _ => None,
        })
    }

    /// How many values an input has. It is 0 if there is none of that name.
    pub(crate) fn input_size(&self, wanted: &str) -> usize {
        let size = self.nodes.iter().find_map(|node| match node {
            Node::Input { name, size } if name == wanted => Some(*size),
            _ => None,
        });
        size.unwrap_or(0)
    }

    pub(crate) fn is_output(&self, node: usize) -> bool {
        self.outputs.iter().any(|output| output.1 == node)
    }
}
