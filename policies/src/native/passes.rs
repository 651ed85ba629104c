//! The forward and backward pass over one block of samples, which stays in the first-level cache.
//!
//! Activations have a row for each sample. A buffer has a row for each value, but it is only ever the
//! left factor of a product, which may be strided, or the result of dot products. So nothing wide is transposed.

use rollcage_kernels::{InstructionSet, TILE};

use super::shape::{Layer, Shape, lines};
use super::vector::{Activate, Deactivate, Dots, Line, Onto, Product, Strided, numbers, numbers_mut};

/// Tiles in a block.
pub(super) const BLOCK: usize = 4;
const SAMPLES: usize = BLOCK * TILE;

/// One field in some consecutive tiles of a buffer.
#[derive(Clone, Copy)]
pub(super) struct Tiles<'a> {
    pub(super) memory: &'a [[f32; TILE]],
    /// The buffer's rows, and the field's first.
    pub(super) rows: usize,
    pub(super) start: usize,
}

impl<'a> Tiles<'a> {
    fn each(self) -> impl Iterator<Item = &'a [f32]> {
        self.memory.chunks(self.rows).map(move |tile| tile[self.start..].as_flattened())
    }

    fn samples(self) -> usize {
        self.memory.len() / self.rows * TILE
    }

    /// Adds each of the field's first `sums.len()` values, over all the samples, to `sums`.
    pub(super) fn add_up(self, sums: &mut [f32]) {
        for (value, sum) in sums.iter_mut().enumerate() {
            let mut lanes = [0.0; TILE];
            for tile in self.memory.chunks(self.rows) {
                lanes.iter_mut().zip(tile[self.start + value]).for_each(|(lane, more)| *lane += more);
            }
            *sum += lanes.iter().sum::<f32>();
        }
    }
}

/// The same, for writing.
pub(super) struct TilesMut<'a> {
    pub(super) memory: &'a mut [[f32; TILE]],
    pub(super) rows: usize,
    pub(super) start: usize,
}

impl TilesMut<'_> {
    /// Writes the first `size` values of each row of a matrix that has a row for each sample.
    fn fill(self, matrix: &[Line], size: usize) {
        let width = lines(size) * TILE;
        for (tile, samples) in self.memory.chunks_mut(self.rows).zip(numbers(matrix).chunks(TILE * width)) {
            for (value, row) in tile[self.start..][..size].iter_mut().enumerate() {
                *row = std::array::from_fn(|sample| samples[sample * width + value]);
            }
        }
    }
}

pub(super) struct Passes<'a> {
    pub(super) set: InstructionSet,
    pub(super) shape: &'a Shape,
    pub(super) parameters: &'a [Line],
    pub(super) mirror: &'a [Line],
}

impl Shape {
    /// The lines that the hidden layers' outputs take for one block.
    pub(super) fn activation_lines(&self) -> usize {
        self.hidden().iter().map(|layer| SAMPLES * lines(layer.outputs)).sum()
    }

    /// The lines of one matrix of scratch.
    pub(super) fn scratch_lines(&self) -> usize {
        SAMPLES * self.layers.iter().map(|layer| lines(layer.outputs.max(layer.inputs))).max().unwrap_or(0)
    }
}

fn by_sample(matrix: &[Line], size: usize) -> Strided<'_> {
    Strided { values: numbers(matrix), row: lines(size) * TILE, column: 1 }
}

impl Passes<'_> {
    pub(super) fn forward(&self, input: Tiles<'_>, output: TilesMut<'_>, activations: &mut [Line]) {
        let (samples, mut rest, mut below): (_, _, &[Line]) = (input.samples(), activations, &[]);
        for (depth, layer) in self.shape.hidden().iter().enumerate() {
            let (width, right) = (lines(layer.outputs), &self.parameters[layer.weights.clone()]);
            let onto = Onto::Bias(&self.parameters[layer.bias.clone()]);
            let here;
            (here, rest) = rest.split_at_mut(SAMPLES * width);
            let here = &mut here[..samples * width];
            if depth == 0 {
                self.times_tiles(input, right, width, onto, here);
            } else {
                self.set.dispatch(Product {
                    left: by_sample(below, layer.inputs),
                    right,
                    width,
                    onto,
                    result: here,
                });
            }
            self.set.dispatch(Activate(layer.function.expect("a hidden layer has an activation"), here));
            below = here;
        }

        let last = self.shape.last();
        let (weights, bias) =
            (&self.parameters[last.weights.clone()], numbers(&self.parameters[last.bias.clone()]));
        for (tile, samples) in
            output.memory.chunks_mut(output.rows).zip(below.chunks(TILE * lines(last.inputs)))
        {
            self.set.dispatch(Dots {
                samples,
                weights,
                bias,
                result: &mut tile[output.start..][..last.outputs],
            });
        }
    }

    /// Adds the block's part to `gradients`.
    pub(super) fn backward(
        &self,
        [input, output_gradient]: [Tiles<'_>; 2],
        input_gradient: Option<TilesMut<'_>>,
        activations: &[Line],
        [mut here, mut next]: [&mut [Line]; 2],
        gradients: &mut [Line],
    ) {
        let (samples, mut end) = (input.samples(), activations.len());
        let mut outputs_of = |layer: &Layer| {
            end -= SAMPLES * lines(layer.outputs);
            &activations[end..][..samples * lines(layer.outputs)]
        };
        let (last, hidden) = (self.shape.last(), self.shape.hidden());
        let (width, mut outputs) = (lines(last.inputs), outputs_of(&hidden[hidden.len() - 1]));
        self.onto_weights(output_gradient, outputs, width, &mut gradients[last.weights.clone()]);
        output_gradient.add_up(&mut numbers_mut(&mut gradients[last.bias.clone()])[..last.outputs]);
        self.times_tiles(output_gradient, &self.parameters[last.weights.clone()], width, Onto::Zero, here);

        for (depth, layer) in hidden.iter().enumerate().rev() {
            let (width, function) =
                (lines(layer.outputs), layer.function.expect("a hidden layer has an activation"));
            let (gradient, bias) = (&mut here[..samples * width], &mut gradients[layer.bias.clone()]);
            self.set.dispatch(Deactivate { function, outputs, gradients: gradient, bias });
            let result = &mut gradients[layer.weights.clone()];
            if depth == 0 {
                self.onto_weights(input, gradient, width, result);
            } else {
                outputs = outputs_of(&hidden[depth - 1]);
                let left = Strided { values: numbers(outputs), row: 1, column: lines(layer.inputs) * TILE };
                self.set.dispatch(Product { left, right: gradient, width, onto: Onto::Result, result });
            }
            if depth > 0 || input_gradient.is_some() {
                let (left, right, width) = (
                    by_sample(gradient, layer.outputs),
                    &self.mirror[layer.mirrored.clone()],
                    lines(layer.inputs),
                );
                self.set.dispatch(Product {
                    left,
                    right,
                    width,
                    onto: Onto::Zero,
                    result: &mut next[..samples * width],
                });
                std::mem::swap(&mut here, &mut next);
            }
        }
        if let Some(target) = input_gradient {
            target.fill(here, hidden[0].inputs);
        }
    }

    /// `result = onto + field · right`, with a row for each sample.
    fn times_tiles(
        &self,
        field: Tiles<'_>,
        right: &[Line],
        width: usize,
        onto: Onto<'_>,
        result: &mut [Line],
    ) {
        for (values, result) in field.each().zip(result.chunks_mut(TILE * width)) {
            self.set.dispatch(Product {
                left: Strided { values, row: 1, column: TILE },
                right,
                width,
                onto,
                result,
            });
        }
    }

    /// `result += fieldᵀ · matrix`, which sums over the samples.
    fn onto_weights(&self, field: Tiles<'_>, matrix: &[Line], width: usize, result: &mut [Line]) {
        for (values, right) in field.each().zip(matrix.chunks(TILE * width)) {
            let left = Strided { values, row: TILE, column: 1 };
            self.set.dispatch(Product { left, right, width, onto: Onto::Result, result });
        }
    }
}
