//! Each of a graph's operations, on a batch. The batch is the first axis of every tensor.

use std::ops::Range;

use rollcage_kernels::TILE;
use tch::{Kind, TchError, Tensor};

use super::locate::{Shortcut, Spotted, locate};
use super::memory::Fields;
use crate::network::CONTINUES;
use crate::{Activation, Cell, Error, Graph, Node, Result};

/// The byte that a network sees as 1.
const FULL_SCALE: f64 = 255.0;

/// One forward pass.
pub(super) struct Pass<'a> {
    pub(super) graph: &'a Graph,
    pub(super) shapes: &'a [Vec<usize>],
    /// For each node, the values that can be dropped after it.
    pub(super) spent: &'a [Vec<usize>],
    pub(super) shortcuts: &'a [Shortcut],
    pub(super) inputs: &'a Fields<'a>,
    /// How many tiles in a row are the steps of the same columns.
    pub(super) sequence: usize,
    pub(super) remember: bool,
}

impl Pass<'_> {
    /// The value of every node in some tiles, from each node's learned tensors. Spent ones are undefined.
    pub(super) fn run(
        &self,
        tiles: &Range<usize>,
        weights: &[Vec<Tensor>],
    ) -> Result<(Vec<Tensor>, Vec<Spotted>)> {
        let (mut values, mut spotted): (Vec<Tensor>, _) = (Vec::with_capacity(weights.len()), Vec::new());
        for (position, (node, spent)) in self.graph.nodes.iter().zip(self.spent).enumerate() {
            let shortcut = self.shortcuts.iter().find(|shortcut| shortcut.node == position);
            let value = if let (Some(shortcut), Node::Locate { map, queries }) = (shortcut, node) {
                let (value, done) = shortcut.run(&reals(&values[*map])?, &values[*queries], weights)?;
                spotted.push(done);
                value
            } else if self.shortcuts.iter().any(|shortcut| shortcut.skipped.contains(&position)) {
                values[node.inputs()[0]].shallow_clone()
            } else {
                self.next_node(tiles, &values, &weights[position])?
            };
            values.push(value);
            spent.iter().for_each(|node| values[*node] = Tensor::new());
        }
        Ok((values, spotted))
    }

    fn next_node(&self, tiles: &Range<usize>, values: &[Tensor], weights: &[Tensor]) -> Result<Tensor> {
        let (position, batch) = (values.len(), tiles.len() * TILE);
        let shape: Vec<i64> =
            [&[batch], &self.shapes[position][..]].concat().iter().map(|n| *n as i64).collect();
        let value = |input: &usize| reals(&values[*input]);
        // An operation with weights works in their precision.
        let cast = |input: &usize| value(input)?.f_to_kind(weights[0].kind());
        Ok(match &self.graph.nodes[position] {
            Node::Input { name, size } => {
                self.inputs.read(name, *size, tiles, Kind::Float)?.f_set_requires_grad(self.remember)?
            }
            Node::Image { name, shape: image } => {
                let count = image.iter().product::<usize>();
                let words = self.inputs.read(name, count.div_ceil(4), tiles, Kind::Int)?;
                words.f_view_dtype(Kind::Uint8)?.f_narrow(1, 0, count as i64)?.f_reshape(&shape)?
            }
            Node::Parameter { .. } => weights[0].f_expand(&shape, false)?,
            Node::Linear { input, .. } => cast(input)?.f_linear(&weights[0], Some(&weights[1]))?,
            Node::Activation { function, input } => match function {
                Activation::Tanh => value(input)?.f_tanh()?,
                Activation::Elu => value(input)?.f_elu()?,
                Activation::Relu => value(input)?.f_relu()?,
            },
            Node::Convolution { input, stride, padding, .. } => {
                convolve(&values[*input], weights, *stride as i64, padding.map(|pixels| pixels as i64))?
            }
            Node::Reshape { input, .. } => value(input)?.f_reshape(&shape)?,
            Node::Slice { input, start, size } => value(input)?.f_narrow(1, *start as i64, *size as i64)?,
            Node::Concat { inputs } => {
                Tensor::f_cat(&inputs.iter().map(|input| Ok(value(input)?)).collect::<Result<Vec<_>>>()?, 1)?
            }
            Node::Add { inputs: [first, second] } => value(first)?.f_add(&value(second)?)?,
            Node::Mean { input } => value(input)?.f_mean_dim(1, false, None)?,
            Node::LayerNorm { input, .. } => {
                let (gain, bias) = (Some(&weights[0]), Some(&weights[1]));
                cast(input)?.f_layer_norm(weights[0].size(), gain, bias, 1e-5, false)?
            }
            Node::Attention { query, key, value, heads } => {
                attend([query, key, value].map(|tokens| &values[*tokens]), *heads as i64, None)?
            }
            Node::MaskedAttention { query, key, value, heads, mask } => {
                let heeded = values[*mask].f_ge(0)?.f_reshape([shape[0], 1, 1, -1])?;
                attend([query, key, value].map(|tokens| &values[*tokens]), *heads as i64, Some(&heeded))?
            }
            Node::Recurrent { cell, input, state, .. } => {
                self.unroll(tiles, *cell, &cast(input)?, &values[*state], weights)?
            }
            Node::Embedding { name, input, .. } => embed(name, &value(input)?, &weights[0])?,
            Node::Locate { map, queries } => locate(&value(map)?, &value(queries)?)?,
            Node::MaxPool { input, kernel, stride, padding } => {
                let [kernel, stride, padding] = [kernel, stride, padding].map(|pixels| [*pixels as i64; 2]);
                let planes = value(input)?.f_permute([0, 3, 1, 2])?;
                planes.f_max_pool2d(kernel, stride, padding, [1, 1], false)?.f_permute([0, 2, 3, 1])?
            }
            Node::MeanPool { input, size } => average(&values[*input], *size as i64)?,
            Node::Affine { input, scale, shift } => {
                let input = value(input)?;
                let constant = |numbers: &[f64]| {
                    Tensor::f_from_slice(numbers)?.f_to_kind(Kind::Float)?.f_to_device(input.device())
                };
                constant(shift)?.f_addcmul(&input.f_to_kind(Kind::Float)?, &constant(scale)?)?
            }
            Node::Gelu { input } => value(input)?.f_gelu("none")?,
            Node::UnitLength { input } => {
                let input = value(input)?.f_to_kind(Kind::Float)?;
                input.f_div(&input.f_norm_scalaropt_dim(2, [-1], true)?.f_clamp_min(1e-12)?)?
            }
            Node::Detach { input } => values[*input].f_detach()?,
        })
    }

    /// The state after each step. Only a sequence's first step reads `states`.
    fn unroll(
        &self,
        tiles: &Range<usize>,
        cell: Cell,
        inputs: &Tensor,
        states: &Tensor,
        weights: &[Tensor],
    ) -> Result<Tensor> {
        if self.sequence == 1 {
            return advance(cell, inputs, states, weights);
        }
        let (sequences, length) = ((tiles.len() / self.sequence) as i64, self.sequence as i64);
        let steps = |all: &Tensor| {
            all.f_reshape([sequences, length, TILE as i64, -1])?
                .f_transpose(0, 1)?
                .f_flatten(1, 2)?
                .f_unbind(0)
        };
        let continues = steps(&self.inputs.read(CONTINUES, 1, tiles, Kind::Float)?)?;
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

/// An image stays bytes, which a convolution reads as they are. Most other nodes read this.
fn reals(value: &Tensor) -> std::result::Result<Tensor, TchError> {
    if value.kind() == Kind::Uint8 { value.f_div_scalar(FULL_SCALE) } else { Ok(value.shallow_clone()) }
}

/// The channels stay last in memory, which is also what the libraries are quickest with.
fn convolve(image: &Tensor, weights: &[Tensor], stride: i64, padding: [i64; 2]) -> Result<Tensor> {
    let (bias, kind, are_bytes) = (Some(&weights[1]), weights[0].kind(), image.kind() == Kind::Uint8);
    // The filters are fewer numbers to scale than the images, and bfloat16 holds a whole byte exactly.
    let filters = if are_bytes { weights[0].f_div_scalar(FULL_SCALE)? } else { weights[0].shallow_clone() };
    let ((batch, height, width, depth), kernel) = (image.size4()?, filters.size()[3]);
    if kernel != stride || padding != [0, 0] || height % kernel != 0 || width % kernel != 0 {
        let planes = image.f_to_kind(kind)?.f_permute([0, 3, 1, 2])?;
        return Ok(planes
            .f_conv2d(&filters, bias, [stride; 2], padding, [1, 1], 1)?
            .f_permute([0, 2, 3, 1])?);
    }

    // Squares that tile the image are the rows of one matrix product, which is quicker than a convolution.
    let (rows, columns, run) = (height / kernel, width / kernel, kernel * depth);
    let runs = image.f_reshape([batch * rows, kernel, columns, run])?;
    let squares = if are_bytes && run % 4 == 0 {
        runs.f_view_dtype(Kind::Int)?.f_transpose(1, 2)?.f_flatten(0, -1)?.f_view_dtype(Kind::Uint8)?
    } else {
        runs.f_transpose(1, 2)?
    };
    let squares = squares.f_reshape([batch, rows, columns, kernel * run])?.f_to_kind(kind)?;
    Ok(squares.f_linear(&filters.f_permute([0, 2, 3, 1])?.f_flatten(1, -1)?, bias)?)
}

/// Whole rows are added first, since they are runs in memory.
fn average(image: &Tensor, size: i64) -> Result<Tensor> {
    let (batch, height, width, depth) = image.size4()?;
    if image.kind() == Kind::Uint8 && !image.device().is_cuda() {
        let bytes: Vec<u8> = image.f_flatten(0, -1)?.try_into()?;
        let means = average_bytes(&bytes, [width, depth, size].map(|length| length as usize));
        return Ok(Tensor::f_from_slice(&means)?.f_reshape([batch, height / size, width / size, depth])?);
    }
    let full = if image.kind() == Kind::Uint8 { FULL_SCALE } else { 1.0 };
    let rows = image.f_reshape([-1, size, width * depth])?.f_sum_dim_intlist(1, false, Kind::Float)?;
    let columns = rows.f_reshape([batch, height / size, width / size, size, depth])?.f_unbind(3)?;
    let sum = columns[1..].iter().try_fold(columns[0].shallow_clone(), |sum, column| sum.f_add(column))?;
    Ok(sum.f_div_scalar(full * (size * size) as f64)?)
}

/// libtorch would first turn every byte into a real.
fn average_bytes(bytes: &[u8], [width, depth, size]: [usize; 3]) -> Vec<f32> {
    let (mut sums, full) = (vec![0_u32; width * depth], (FULL_SCALE * (size * size) as f64) as f32);
    let mut means = vec![0.0; bytes.len() / (size * size)];
    for (band, means) in bytes.chunks_exact(size * sums.len()).zip(means.chunks_exact_mut(sums.len() / size))
    {
        sums.fill(0);
        for row in band.chunks_exact(width * depth) {
            sums.iter_mut().zip(row).for_each(|(sum, byte)| *sum = sum.wrapping_add((*byte).into()));
        }
        for (square, means) in sums.chunks_exact(size * depth).zip(means.chunks_exact_mut(depth)) {
            for (channel, mean) in means.iter_mut().enumerate() {
                *mean = (0..size).map(|column| square[column * depth + channel]).sum::<u32>() as f32 / full;
            }
        }
    }
    means
}

fn attend([query, key, value]: [&Tensor; 3], heads: i64, mask: Option<&Tensor>) -> Result<Tensor> {
    let ((batch, _, width), kind) = (query.size3()?, query.kind());
    let split = |tokens: &Tensor| {
        tokens.f_to_kind(kind)?.f_reshape([batch, -1, heads, width / heads])?.f_transpose(1, 2)
    };
    let (query, key, value) = (split(query)?, split(key)?, split(value)?);
    let attended =
        Tensor::f_scaled_dot_product_attention(&query, &key, &value, mask, 0.0, false, None, false)?;
    Ok(attended.f_transpose(1, 2)?.f_flatten(2, 3)?)
}

fn embed(name: &str, tokens: &Tensor, table: &Tensor) -> Result<Tensor> {
    let (tokens, last) = (tokens.f_detach()?, table.size()[0] - 1);
    let wrong = tokens.f_masked_select(&tokens.f_ne_tensor(&tokens.f_round()?.f_clamp(-1, last)?)?)?;
    if wrong.numel() > 0 {
        let found = wrong.f_double_value(&[0])?;
        return Err(Error::Unsupported(format!(
            "`{name}` has the tokens 0 to {last}, and was given {found}"
        )));
    }
    let rows = Tensor::f_embedding(table, &tokens.f_clamp_min(0)?.f_to_kind(Kind::Int64)?, -1, false, false)?;
    Ok(rows.f_mul(&tokens.f_ge(0)?.f_unsqueeze(-1)?)?)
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
