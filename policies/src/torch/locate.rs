//! [`Node::Locate`], and a quicker way on the CPU for a map that is a perceptron of each pixel.
//!
//! Such a map is never made. Its last layer is linear, so that applies to the queries and to what they find instead.
//! A [`Spotter`] does the rest, and libtorch sees its result as one more input.

use rollcage_kernels::InstructionSet;
use tch::{Kind, Tensor};

use super::loss::Loss;
use crate::native::{Look, Sizes, Spotter};
use crate::{Activation, Graph, Node, Result};

/// The coordinates of each pixel, from −1 to 1.
fn centres(height: i64, width: i64) -> Vec<[f32; 2]> {
    let centre = |at: i64, length: i64| (2 * at + 1) as f32 / length as f32 - 1.0;
    (0..height * width).map(|at| [centre(at % width, width), centre(at / width, height)]).collect()
}

fn scaled(queries: &Tensor) -> Result<Tensor> {
    Ok(queries.f_to_kind(Kind::Float)?.f_div_scalar((queries.size3()?.2 as f64).sqrt())?)
}

/// In single precision whatever it is given, since a position needs its digits.
pub(super) fn locate(map: &Tensor, queries: &Tensor) -> Result<Tensor> {
    let (_, height, width, _) = map.size4()?;
    let centres = Tensor::f_from_slice(centres(height, width).as_flattened())?;
    let centres = centres.f_reshape([-1, 2])?.f_to_device(map.device())?;
    let pixels = map.f_to_kind(Kind::Float)?.f_flatten(1, 2)?;
    let shares = scaled(queries)?.f_matmul(&pixels.f_transpose(1, 2)?)?.f_softmax(-1, None)?;
    Ok(Tensor::f_cat(&[shares.f_matmul(&centres)?, shares.f_matmul(&pixels)?], 2)?)
}

/// A node that locates in a perceptron of each pixel, whose values nothing else reads.
#[derive(Clone, Copy)]
pub(super) struct Shortcut {
    pub(super) node: usize,
    /// The first layer, its activation and the last layer. Each passes the image on as it is.
    pub(super) skipped: [usize; 3],
    function: Activation,
    /// Whether the image depends on a layer.
    is_deep: bool,
    set: InstructionSet,
}

impl Shortcut {
    pub(super) fn all_in(graph: &Graph, set: InstructionSet) -> Vec<Self> {
        let mut readers = vec![0; graph.nodes.len()];
        let ends = graph.outputs.iter().map(|output| output.1);
        graph.nodes.iter().flat_map(Node::inputs).chain(ends).for_each(|node| readers[node] += 1);
        let below_layer = |node: usize| match graph.nodes[node] {
            Node::Convolution { input, kernel: 1, stride: 1, padding: [0, 0], .. } => Some(input),
            _ => None,
        };
        let at = |node: usize| {
            let Node::Locate { map: last, .. } = graph.nodes[node] else { return None };
            let middle = below_layer(last)?;
            let Node::Activation { function, input: first } = graph.nodes[middle] else { return None };
            let (skipped, below) = ([first, middle, last], graph.last_uses([below_layer(first)?]));
            let is_deep = graph.tensors().iter().any(|tensor| below[tensor.node].is_some());
            skipped.iter().all(|node| readers[*node] == 1).then_some(Self {
                node,
                skipped,
                function,
                is_deep,
                set,
            })
        };
        (0..graph.nodes.len()).filter_map(at).collect()
    }

    /// The node's value, and what its gradient needs. `weights` has every node's.
    pub(super) fn run(
        &self,
        image: &Tensor,
        queries: &Tensor,
        weights: &[Vec<Tensor>],
    ) -> Result<(Tensor, Spotted)> {
        let layer = |node: usize| -> Result<[Tensor; 2]> {
            Ok([
                weights[node][0].f_flatten(1, -1)?.f_to_kind(Kind::Float)?,
                weights[node][1].f_to_kind(Kind::Float)?,
            ])
        };
        let ([first, first_bias], [last, last_bias]) = (layer(self.skipped[0])?, layer(self.skipped[2])?);
        // The last bias adds the same to every pixel's score, which a softmax ignores.
        let given = [
            image.f_to_kind(Kind::Float)?,
            Tensor::f_cat(&[first.f_tr()?, first_bias.f_unsqueeze(0)?], 0)?,
            scaled(queries)?.f_matmul(&last)?,
        ];
        let ((_, height, width, depth), (batch, count, hidden)) = (image.size4()?, given[2].size3()?);
        let sizes = Sizes { depth: depth as usize, hidden: hidden as usize, queries: count as usize };
        let mut spotter = Spotter::new(self.set, self.function, sizes, &centres(height, width));

        let given: Vec<Tensor> =
            given.iter().map(|part| Ok(part.f_flatten(0, -1)?)).collect::<Result<_>>()?;
        let all = [numbers_of(&given[0])?, numbers_of(&given[1])?, numbers_of(&given[2])?];
        let numbers = Numbers { all, batch: batch as usize };
        let mut found = vec![0.0; (batch * count * (hidden + 2)) as usize];
        for (sample, found) in found.chunks_mut(sizes.queries * (sizes.hidden + 2)).enumerate() {
            spotter.forward(&numbers.look(sample), found);
        }
        let found = Tensor::f_from_slice(&found)?.f_reshape([batch, count, -1])?;
        let found = found.f_set_requires_grad(given.iter().any(Tensor::requires_grad))?;
        let parts = found.f_split_with_sizes([hidden, 2], 2)?;
        let value = Tensor::f_cat(&[&parts[1], &parts[0].f_linear(&last, Some(last_bias))?], 2)?;
        Ok((value, Spotted { spotter, given, numbers, found, is_deep: self.is_deep }))
    }
}

fn numbers_of(tensor: &Tensor) -> Result<Vec<f32>> {
    Ok(tensor.f_detach()?.f_flatten(0, -1)?.try_into()?)
}

/// The images, the layer and the queries of a batch, as a [`Look`] has them.
struct Numbers {
    all: [Vec<f32>; 3],
    batch: usize,
}

impl Numbers {
    fn place(&self, part: usize, sample: usize) -> std::ops::Range<usize> {
        let each = self.all[part].len() / self.batch;
        sample * each..(sample + 1) * each
    }

    fn look(&self, sample: usize) -> Look<&[f32]> {
        let [images, layer, queries] = &self.all;
        Look { image: &images[self.place(0, sample)], layer, queries: &queries[self.place(2, sample)] }
    }

    fn look_mut(&mut self, sample: usize) -> Look<&mut [f32]> {
        let (places, [images, layer, queries]) = ([0, 2].map(|part| self.place(part, sample)), &mut self.all);
        let [image, own] = places;
        Look { image: &mut images[image], layer, queries: &mut queries[own] }
    }
}

/// What a [`Shortcut`] did in one pass.
pub(super) struct Spotted {
    spotter: Spotter,
    /// What `numbers` are copies of.
    given: Vec<Tensor>,
    numbers: Numbers,
    found: Tensor,
    is_deep: bool,
}

impl Spotted {
    /// Carries the gradient over the gap, as more terms of the loss. It goes on to the graph's inputs only if they are
    /// `wanted`.
    pub(super) fn carry(&mut self, loss: &mut Loss, wanted: bool) -> Result<()> {
        if !self.found.requires_grad() {
            return Ok(());
        }
        let pulls = loss.gradients(&[&self.found], false)?.remove(0);
        if !pulls.defined() {
            return Ok(());
        }
        let (pulls, batch) = (numbers_of(&pulls)?, self.numbers.batch);
        let is_needed = |part: usize| part > 0 || wanted || self.is_deep;
        let zeros = |part: usize| vec![0.0; if is_needed(part) { self.numbers.all[part].len() } else { 0 }];
        let mut gradients = Numbers { all: [0, 1, 2].map(zeros), batch };
        for (sample, pulls) in pulls.chunks(pulls.len() / batch).enumerate() {
            self.spotter.backward(&self.numbers.look(sample), pulls, gradients.look_mut(sample));
        }
        for (given, gradient) in self.given.iter().zip(gradients.all) {
            if !gradient.is_empty() {
                loss.add(given, &Tensor::f_from_slice(&gradient)?)?;
            }
        }
        Ok(())
    }
}
