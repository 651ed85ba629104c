//! The vector routines that a perceptron is made of.
//!
//! Each result is summed in one order whatever the register blocking, so AVX2 and AVX-512 agree bit for bit.

use bytemuck::{Pod, Zeroable};
use rollcage_kernels::{Real, TILE, Vector, VectorJob, kernel};

use crate::Activation;

/// Sixteen numbers on one cache line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line(pub(super) [f32; TILE]);

pub(super) fn numbers(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

pub(super) fn numbers_mut(lines: &mut [Line]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lines)
}

/// A matrix whose entries are read one at a time, so that any layout serves, a transposed one too.
#[derive(Clone, Copy)]
pub(super) struct Strided<'a> {
    pub(super) values: &'a [f32],
    pub(super) row: usize,
    pub(super) column: usize,
}

/// What a product is added to.
#[derive(Clone, Copy)]
pub(super) enum Onto<'a> {
    Zero,
    /// The same lines for every row.
    Bias(&'a [Line]),
    Result,
}

/// `result = onto + left · right`. The rows of `right` and of `result` are `width` lines long.
pub(super) struct Product<'a> {
    pub(super) left: Strided<'a>,
    pub(super) right: &'a [Line],
    pub(super) width: usize,
    pub(super) onto: Onto<'a>,
    pub(super) result: &'a mut [Line],
}

#[kernel]
impl VectorJob for Product<'_> {
    type Output = ();

    fn run<L: Vector>(mut self) {
        let (rows, depth) = (self.result.len() / self.width, self.right.len() / self.width);
        assert!((rows - 1) * self.left.row + (depth - 1) * self.left.column < self.left.values.len());
        let mut line = 0;
        while line < self.width {
            line += match (L::REGISTERS, self.width - line) {
                (32.., 4..) => self.strip::<L, 6, 4>(rows, depth, line),
                (32.., 2..) => self.strip::<L, 8, 2>(rows, depth, line),
                (32.., _) => self.strip::<L, 8, 1>(rows, depth, line),
                (8.., _) => self.strip::<L, 6, 1>(rows, depth, line),
                _ => self.strip::<L, 2, 1>(rows, depth, line),
            };
        }
    }
}

#[kernel]
impl Product<'_> {
    /// Does `LINES` lines of every row, and returns that number.
    fn strip<L: Vector, const ROWS: usize, const LINES: usize>(
        &mut self,
        rows: usize,
        depth: usize,
        line: usize,
    ) -> usize {
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                left if left >= ROWS => self.block::<L, ROWS, LINES>(depth, row, line),
                4.. => self.block::<L, 4, LINES>(depth, row, line),
                2.. => self.block::<L, 2, LINES>(depth, row, line),
                _ => self.block::<L, 1, LINES>(depth, row, line),
            };
        }
        LINES
    }

    /// Does a block that stays in registers, and returns its number of rows. It uses no `zip`, which the dev
    /// profile may leave as a call, and a call puts every sum in memory.
    fn block<L: Vector, const ROWS: usize, const LINES: usize>(
        &mut self,
        depth: usize,
        row: usize,
        line: usize,
    ) -> usize {
        let Self { left, right, width, .. } = *self;
        let mut sums = [[Real::<L>::splat(0.0); LINES]; ROWS];
        for (offset, sums) in sums.iter_mut().enumerate() {
            let start = match self.onto {
                Onto::Zero => break,
                Onto::Bias(bias) => &bias[line..][..LINES],
                Onto::Result => &self.result[(row + offset) * width + line..][..LINES],
            };
            for (across, sum) in sums.iter_mut().enumerate() {
                *sum = Real::load(&start[across].0);
            }
        }

        // With pointers, a build that checks for overflow has no check in this loop.
        let (mut factors, mut entries) = (left.values[row * left.row..].as_ptr(), right[line..].as_ptr());
        for _ in 0..depth {
            for (offset, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `run` checked the last row and column of `left`.
                let factor = Real::splat(unsafe { *factors.add(offset.wrapping_mul(left.row)) });
                for (across, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: `right` has `depth` rows of `width` lines, and the strip is within the width.
                    let entry = unsafe { &*entries.add(across) };
                    *sum = Real::load(&entry.0).mul_add(factor, *sum);
                }
            }
            (factors, entries) = (factors.wrapping_add(left.column), entries.wrapping_add(width));
        }

        for (offset, sums) in sums.iter().enumerate() {
            let targets = &mut self.result[(row + offset) * width + line..][..LINES];
            for (across, sum) in sums.iter().enumerate() {
                sum.store(&mut targets[across].0);
            }
        }
        ROWS
    }
}

/// The last layer for one tile of samples: `result = bias + weights · samplesᵀ`, with a row for each output, as a
/// buffer has them. Unlike a [`Product`] it wastes no lanes on a layer that is narrow.
pub(super) struct Dots<'a> {
    /// A row for each sample, and one as long for each output.
    pub(super) samples: &'a [Line],
    pub(super) weights: &'a [Line],
    pub(super) bias: &'a [f32],
    pub(super) result: &'a mut [[f32; TILE]],
}

#[kernel]
impl VectorJob for Dots<'_> {
    type Output = ();

    fn run<L: Vector>(self) {
        let width = self.samples.len() / TILE;
        for ((weights, bias), result) in self.weights.chunks_exact(width).zip(self.bias).zip(self.result) {
            let mut sums = [Real::<L>::splat(0.0); TILE];
            for (line, weight) in weights.iter().enumerate() {
                let (weight, mut entry) = (Real::load(&weight.0), self.samples[line..].as_ptr());
                for sum in &mut sums {
                    // SAFETY: `samples` has `TILE` rows of `width` lines, and `line` is within the width.
                    *sum = Real::load(unsafe { &(*entry).0 }).mul_add(weight, *sum);
                    entry = entry.wrapping_add(width);
                }
            }
            // Each round adds neighbouring lanes, and packs two sums into one.
            for count in [8, 4, 2, 1] {
                for pair in 0..count {
                    let [even, odd] = L::unzip([sums[2 * pair], sums[2 * pair + 1]]);
                    sums[pair] = even + odd;
                }
            }
            (sums[0] + Real::splat(*bias)).store(result);
        }
    }
}

/// Applies an activation in place. Doing it as each block of a product is stored was slower.
pub(super) struct Activate<'a>(pub(super) Activation, pub(super) &'a mut [Line]);

#[kernel]
impl VectorJob for Activate<'_> {
    type Output = ();

    fn run<L: Vector>(self) {
        for line in self.1 {
            self.0.of(Real::<L>::load(&line.0)).store(&mut line.0);
        }
    }
}

/// Takes gradients back through an activation, given its outputs, and adds their rows to `bias`.
pub(super) struct Deactivate<'a> {
    pub(super) function: Activation,
    pub(super) outputs: &'a [Line],
    pub(super) gradients: &'a mut [Line],
    pub(super) bias: &'a mut [Line],
}

#[kernel]
impl VectorJob for Deactivate<'_> {
    type Output = ();

    fn run<L: Vector>(self) {
        // Each has a loop of its own, with no choice left in it.
        match self.function {
            Activation::Tanh => self.with_slope(|y: Real<L>| Activation::Tanh.slope_at(y)),
            Activation::Elu => self.with_slope(|y: Real<L>| Activation::Elu.slope_at(y)),
            Activation::Relu => self.with_slope(|y: Real<L>| Activation::Relu.slope_at(y)),
        }
    }
}

#[kernel]
impl Deactivate<'_> {
    /// Takes four rows at a time, so that the sums for the bias do not wait on one another.
    fn with_slope<L: Vector>(self, slope: impl Fn(Real<L>) -> Real<L>) {
        let width = self.bias.len();
        for (gradients, outputs) in
            self.gradients.chunks_exact_mut(4 * width).zip(self.outputs.chunks_exact(4 * width))
        {
            for (line, bias) in self.bias.iter_mut().enumerate() {
                let mut sum = Real::<L>::splat(0.0);
                for row in 0..4 {
                    let (gradient, output) =
                        (&mut gradients[row * width + line].0, &outputs[row * width + line].0);
                    let before = Real::load(gradient) * slope(Real::load(output));
                    before.store(gradient);
                    sum += before;
                }
                (sum + Real::load(&bias.0)).store(&mut bias.0);
            }
        }
    }
}

/// Adds the second to the first.
pub(super) struct Accumulate<'a>(pub(super) &'a mut [Line], pub(super) &'a [Line]);

#[kernel]
impl VectorJob for Accumulate<'_> {
    type Output = ();

    fn run<L: Vector>(self) {
        for (sum, more) in self.0.iter_mut().zip(self.1) {
            (Real::<L>::load(&sum.0) + Real::load(&more.0)).store(&mut sum.0);
        }
    }
}
