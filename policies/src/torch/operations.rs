//! Each of a graph's operations, on a batch. The batch is the first axis of every tensor.

use std::ops::Range;

use rollcage_kernels::TILE;
use tch::{Kind, Tensor};

use super::memory::Fields;
use crate::network::CONTINUES;
use crate::{Activation, Cell, Graph, Node, Result};

/// One forward pass over some tiles.
pub(super) struct Pass<'a> {
    pub(super) graph: &'a Graph,
    pub(super) shapes: &'a [Vec<usize>],
    /// Each node's learned tensors.
    pub(super) weights: &'a [Vec<Tensor>],
    pub(super) inputs: &'a Fields<'a>,
    pub(super) tiles: Range<usize>,
    /// How many tiles in a row are the steps of the same columns.
    pub(super) sequence: usize,
    pub(super) remember: bool,
    /// The kind in which images are read.
    pub(super) kind: Kind,
}

impl Pass<'_> {
    /// The value of every node.
    pub(super) fn run(&self) -> Result<Vec<Tensor>> {
        let mut values = Vec::with_capacity(self.graph.nodes.len());
        for position in 0..self.graph.nodes.len() {
            values.push(self.node(position, &values)?);
        }
        Ok(values)
    }

    fn node(&self, position: usize, values: &[Tensor]) -> Result<Tensor> {
        let (weights, batch) = (&self.weights[position], self.tiles.len() * TILE);
        let shape: Vec<i64> =
            [&[batch], &self.shapes[position][..]].concat().iter().map(|n| *n as i64).collect();
        // An operation with weights works in their precision.
        let cast = |input: &usize| values[*input].f_to_kind(weights[0].kind());
        Ok(match &self.graph.nodes[position] {
            Node::Input { name, size } => {
                self.inputs.read(name, *size, &self.tiles, Kind::Float)?.f_set_requires_grad(self.remember)?
            }
            Node::Image { name, shape: image } => {
                let count = image.iter().product::<usize>();
                let words = self.inputs.read(name, count.div_ceil(4), &self.tiles, Kind::Int)?;
                let bytes = words.f_view_dtype(Kind::Uint8)?.f_narrow(1, 0, count as i64)?;
                bytes.f_to_kind(self.kind)?.f_div_scalar_(255.0)?.f_reshape(&shape)?
            }
            Node::Parameter { .. } => weights[0].f_expand(&shape, false)?,
            Node::Linear { input, .. } => cast(input)?.f_linear(&weights[0], Some(&weights[1]))?,
            Node::Activation { function, input } => match function {
                Activation::Tanh => values[*input].f_tanh()?,
                Activation::Elu => values[*input].f_elu()?,
                Activation::Relu => values[*input].f_relu()?,
            },
            Node::Convolution { input, stride, padding, .. } => {
                // The channels stay last in memory, which is also what the libraries are quickest with.
                let (image, padding) =
                    (cast(input)?.f_permute([0, 3, 1, 2])?, padding.map(|pixels| pixels as i64));
                let result = image.f_conv2d(
                    &weights[0],
                    Some(&weights[1]),
                    [*stride as i64; 2],
                    padding,
                    [1, 1],
                    1,
                )?;
                result.f_permute([0, 2, 3, 1])?
            }
            Node::Reshape { input, .. } => values[*input].f_reshape(&shape)?,
            Node::Slice { input, start, size } => values[*input].f_narrow(1, *start as i64, *size as i64)?,
            Node::Concat { inputs } => {
                Tensor::f_cat(&inputs.iter().map(|input| &values[*input]).collect::<Vec<_>>(), 1)?
            }
            Node::Add { inputs: [first, second] } => values[*first].f_add(&values[*second])?,
            Node::Mean { input } => values[*input].f_mean_dim(1, false, None)?,
            Node::LayerNorm { input, .. } => cast(input)?.f_layer_norm(
                weights[0].size(),
                Some(&weights[0]),
                Some(&weights[1]),
                1e-5,
                false,
            )?,
            Node::Attention { query, key, value, heads } => {
                let (heads, kind) = (*heads as i64, values[*query].kind());
                let split = |tokens: &usize| {
                    values[*tokens]
                        .f_to_kind(kind)?
                        .f_reshape([shape[0], -1, heads, shape[2] / heads])?
                        .f_transpose(1, 2)
                };
                let (query, key, value) = (split(query)?, split(key)?, split(value)?);
                Tensor::f_scaled_dot_product_attention(
                    &query,
                    &key,
                    &value,
                    None::<&Tensor>,
                    0.0,
                    false,
                    None,
                    false,
                )?
                .f_transpose(1, 2)?
                .f_reshape(&shape)?
            }
            Node::Recurrent { cell, input, state, .. } => {
                self.unroll(*cell, &cast(input)?, &values[*state], weights)?
            }
        })
    }

    /// The state after each step. Only a sequence's first step reads `states`.
    fn unroll(&self, cell: Cell, inputs: &Tensor, states: &Tensor, weights: &[Tensor]) -> Result<Tensor> {
        if self.sequence == 1 {
            return advance(cell, inputs, states, weights);
        }
        let (sequences, length) = ((self.tiles.len() / self.sequence) as i64, self.sequence as i64);
        let steps = |all: &Tensor| {
            all.f_reshape([sequences, length, TILE as i64, -1])?
                .f_transpose(0, 1)?
                .f_flatten(1, 2)?
                .f_unbind(0)
        };
        let continues = steps(&self.inputs.read(CONTINUES, 1, &self.tiles, Kind::Float)?)?;
        let mut after: Vec<Tensor> = Vec::new();
        for (input, continues) in steps(inputs)?.iter().zip(&continues) {
            let before = match after.last() {
                Some(state) => state.f_mul(continues)?,
                None => steps(states)?.swap_remove(0),
            };
            after.push(advance(cell, input, &before, weights)?);
        }
        let by_step = Tensor::f_stack(&after, 0)?.f_reshape([length, sequences, TILE as i64, -1])?;
        Ok(by_step.f_transpose(0, 1)?.f_flatten(0, 2)?)
    }
}

fn advance(cell: Cell, input: &Tensor, state: &Tensor, weights: &[Tensor]) -> Result<Tensor> {
    let [of_input, input_bias, of_state, state_bias] = weights else {
        unreachable!("a cell has four tensors")
    };
    Ok(match cell {
        Cell::Gru => input.f_gru_cell(state, of_input, of_state, Some(input_bias), Some(state_bias))?,
        Cell::Lstm => {
            let parts = state.f_chunk(2, 1)?;
            let (parts, biases) = ([&parts[0], &parts[1]], [Some(input_bias), Some(state_bias)]);
            let (output, cell) = input.f_lstm_cell(&parts, of_input, of_state, biases[0], biases[1])?;
            Tensor::f_cat(&[output, cell], 1)?
        }
    })
}
