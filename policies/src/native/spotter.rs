//! Attention over one image's pixels, each of which goes through a hidden layer first. A lane has a pixel.
//!
//! The layer's values stay in the cache, and are worked out again for the gradient.

use bytemuck::Zeroable;
use rollcage_kernels::{InstructionSet, Real, TILE, Vector, VectorJob, kernel};

use super::shape::lines;
use super::vector::{Activate, Deactivate, Dots, Line, Onto, Product, Strided, numbers, numbers_mut};
use crate::Activation;

/// The score of the lanes after the last pixel.
const UNSEEN: f32 = -1e30;

#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    /// The values of a pixel, before and after the layer.
    pub(crate) depth: usize,
    pub(crate) hidden: usize,
    pub(crate) queries: usize,
}

/// What an image is looked at with, or the gradients of that.
pub(crate) struct Look<T> {
    /// Pixel by pixel.
    pub(crate) image: T,
    /// The layer's weights on each value of a pixel, and then its bias.
    pub(crate) layer: T,
    /// What each query multiplies the hidden values by, for a pixel's score.
    pub(crate) queries: T,
}

/// Room for one image. Each matrix has a column for each pixel.
pub(crate) struct Spotter {
    set: InstructionSet,
    function: Activation,
    sizes: Sizes,
    /// The pixels, and the lines in a row.
    pixels: usize,
    width: usize,
    /// A pixel's values and a 1.
    inputs: Vec<Line>,
    /// Its hidden values and its two coordinates, and zeros to a whole tile of rows.
    seen: Vec<Line>,
    /// What is added to each score.
    padding: Vec<Line>,
    /// How much each query heeds it.
    shares: Vec<Line>,
    /// The gradients of the scores, of `seen` and of `inputs`.
    pulls: [Vec<Line>; 3],
}

fn by_rows(values: &[f32], length: usize) -> Strided<'_> {
    Strided { values, row: length, column: 1 }
}

fn transposed(values: &[f32], length: usize) -> Strided<'_> {
    Strided { values, row: 1, column: length }
}

impl Spotter {
    /// For images whose pixels are at these `centres`.
    pub(crate) fn new(set: InstructionSet, function: Activation, sizes: Sizes, centres: &[[f32; 2]]) -> Self {
        let (pixels, width, tall) = (centres.len(), lines(centres.len()), lines(sizes.hidden + 2) * TILE);
        let [mut inputs, mut seen, mut padding, shares] =
            [sizes.depth + 1, tall, 1, sizes.queries].map(|rows| vec![Line::zeroed(); rows * width]);
        numbers_mut(&mut inputs[sizes.depth * width..]).fill(1.0);
        numbers_mut(&mut padding)[pixels..].fill(UNSEEN);
        for axis in 0..2 {
            let row = numbers_mut(&mut seen[(sizes.hidden + axis) * width..]);
            row.iter_mut().zip(centres).for_each(|(entry, centre)| *entry = centre[axis]);
        }
        let pulls = [sizes.queries, tall, sizes.depth].map(|rows| vec![Line::zeroed(); rows * width]);
        Self { set, function, sizes, pixels, width, inputs, seen, padding, shares, pulls }
    }

    fn attend(&mut self, look: &Look<&[f32]>) {
        let Self { set, width, sizes: Sizes { depth, hidden, .. }, .. } = *self;
        for (channel, row) in self.inputs.chunks_mut(width).take(depth).enumerate() {
            let pixels = look.image.chunks_exact(depth);
            numbers_mut(row).iter_mut().zip(pixels).for_each(|(entry, pixel)| *entry = pixel[channel]);
        }
        let (left, values) = (transposed(look.layer, hidden), &mut self.seen[..hidden * width]);
        set.dispatch(Product { left, right: &self.inputs, width, onto: Onto::Zero, result: values });
        set.dispatch(Activate(self.function, values));
        let (left, onto) = (by_rows(look.queries, hidden), Onto::Bias(&self.padding));
        set.dispatch(Product { left, right: values, width, onto, result: &mut self.shares });
        self.shares.chunks_mut(width).for_each(|row| set.dispatch(Softmax(row)));
    }

    /// For each query: the hidden values and the coordinates of the pixels, weighted by the softmax of their scores.
    pub(crate) fn forward(&mut self, look: &Look<&[f32]>, found: &mut [f32]) {
        self.attend(look);
        self.add_dots(&self.shares, &self.seen, found);
    }

    /// Adds to the gradients, given those of what was `found`. The image's may be empty, and is then left out.
    pub(crate) fn backward(&mut self, look: &Look<&[f32]>, found: &[f32], gradients: Look<&mut [f32]>) {
        self.attend(look);
        let Self { set, width, sizes: Sizes { depth, hidden, .. }, .. } = *self;
        let [scores, seen, inputs] = &mut self.pulls;
        let (left, right) = (by_rows(found, hidden + 2), &self.seen[..(hidden + 2) * width]);
        set.dispatch(Product { left, right, width, onto: Onto::Zero, result: scores });
        for (shares, pulls) in self.shares.chunks(width).zip(scores.chunks_mut(width)) {
            set.dispatch(Unsoftmax { shares, pulls });
        }

        let ways =
            [(look.queries, hidden, &*scores, Onto::Zero), (found, hidden + 2, &self.shares, Onto::Result)];
        for (left, length, right, onto) in ways {
            let (left, result) = (transposed(left, length), &mut seen[..hidden * width]);
            set.dispatch(Product { left, right, width, onto, result });
        }
        // `inputs` takes a sum of rows that nothing needs.
        let (rows, bias) = (..hidden.next_multiple_of(4) * width, &mut inputs[..width]);
        set.dispatch(Deactivate {
            function: self.function,
            outputs: &self.seen[rows],
            gradients: &mut seen[rows],
            bias,
        });

        if !gradients.image.is_empty() {
            let (left, right) = (by_rows(look.layer, hidden), &seen[..hidden * width]);
            set.dispatch(Product { left, right, width, onto: Onto::Zero, result: inputs });
            for (channel, row) in inputs.chunks(width).enumerate() {
                let pixels = gradients.image.chunks_exact_mut(depth);
                pixels.zip(&numbers(row)[..self.pixels]).for_each(|(pixel, pull)| pixel[channel] += pull);
            }
        }
        self.add_dots(&self.pulls[0], &self.seen, gradients.queries);
        self.add_dots(&self.inputs, &self.pulls[1], gradients.layer);
    }

    /// Adds `first · secondᵀ` to `sums`, which may leave out the last rows of `second`.
    fn add_dots(&self, first: &[Line], second: &[Line], sums: &mut [f32]) {
        let length = sums.len() / (first.len() / self.width);
        for (weights, sums) in first.chunks(self.width).zip(sums.chunks_mut(length)) {
            for (samples, sums) in second.chunks(TILE * self.width).zip(sums.chunks_mut(TILE)) {
                let mut result = [[0.0; TILE]];
                self.set.dispatch(Dots { samples, weights, bias: &[0.0], result: &mut result });
                sums.iter_mut().zip(result[0]).for_each(|(sum, dot)| *sum += dot);
            }
        }
    }
}

/// Joins the lanes.
#[kernel]
fn across<L: Vector>(mut value: Real<L>, join: impl Fn(Real<L>, Real<L>) -> Real<L>) -> Real<L> {
    for _ in 0..TILE.ilog2() {
        let [even, odd] = L::unzip([value; 2]);
        value = join(even, odd);
    }
    value
}

/// Turns a row of scores into shares that add up to 1.
struct Softmax<'a>(&'a mut [Line]);

#[kernel]
impl VectorJob for Softmax<'_> {
    type Output = ();

    fn run<L: Vector>(self) {
        let (mut most, mut total) = (Real::<L>::splat(UNSEEN), Real::<L>::splat(0.0));
        for line in &*self.0 {
            most = most.max(Real::load(&line.0));
        }
        let most = across(most, |a, b| a.max(b));
        for line in &mut *self.0 {
            // What is less than this adds nothing to a sum, and its products could be subnormal, which is slow.
            let score = Real::load(&line.0) - most;
            let share = score.lt(-40.0).select(0.0, score.exp());
            share.store(&mut line.0);
            total += share;
        }
        let scale = 1.0 / across(total, |a, b| a + b);
        for line in self.0 {
            (Real::load(&line.0) * scale).store(&mut line.0);
        }
    }
}

/// Turns the gradients of a row of shares into those of its scores.
struct Unsoftmax<'a> {
    shares: &'a [Line],
    pulls: &'a mut [Line],
}

#[kernel]
impl VectorJob for Unsoftmax<'_> {
    type Output = ();

    fn run<L: Vector>(self) {
        let mut mean = Real::<L>::splat(0.0);
        for (at, share) in self.shares.iter().enumerate() {
            mean = Real::load(&share.0).mul_add(Real::load(&self.pulls[at].0), mean);
        }
        let mean = across(mean, |a, b| a + b);
        for (at, pull) in self.pulls.iter_mut().enumerate() {
            (Real::load(&self.shares[at].0) * (Real::load(&pull.0) - mean)).store(&mut pull.0);
        }
    }
}
