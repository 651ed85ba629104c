//! One thread's piece of a batch.

use std::ops::Range;

use rollcage_kernels::TILE;
use tch::{Kind, Tensor};

use super::locate::Spotted;
use super::loss::Loss;
use super::memory::Fields;
use super::operations::Pass;
use crate::{Graph, Node, Result};

pub(super) struct Share {
    tiles: Range<usize>,
    weights: Vec<Vec<Tensor>>,
    /// After a remembered pass: the values of the nodes that are inputs, and each output flattened.
    inputs: Vec<Option<Tensor>>,
    outputs: Vec<Tensor>,
    spotted: Vec<Spotted>,
}

impl Share {
    pub(super) fn new(tiles: Range<usize>, weights: &[Vec<Tensor>]) -> Self {
        let weights = weights.iter().map(|node| node.iter().map(Tensor::shallow_clone).collect()).collect();
        Self { tiles, weights, inputs: Vec::new(), outputs: Vec::new(), spotted: Vec::new() }
    }

    /// Writes those of the outputs that have a field.
    pub(super) fn forward(&mut self, pass: &Pass<'_>, outputs: &Fields<'_>) -> Result<()> {
        // A thread may take this share up while it waits within work that records no gradients.
        let (graph, run) = (pass.graph, || pass.run(&self.tiles, &self.weights));
        let (values, spotted) = if pass.remember { tch::with_grad(run) } else { tch::no_grad(run) }?;
        for (name, node) in graph.outputs.iter().filter(|output| outputs.has(&output.0)) {
            outputs.write(name, &self.tiles, &values[*node])?;
        }
        if pass.remember {
            let flat = |output: &(String, usize)| values[output.1].f_flatten(0, -1);
            self.outputs =
                tch::with_grad(|| graph.outputs.iter().map(flat).collect::<std::result::Result<_, _>>())?;
            let is_input = |node: &Node| matches!(node, Node::Input { .. });
            self.inputs =
                graph.nodes.iter().zip(values).map(|(node, value)| is_input(node).then_some(value)).collect();
            self.spotted = spotted;
        }
        Ok(())
    }

    /// The gradients of the parameters, if there are any. Those of the inputs go to `back`.
    pub(super) fn backward(
        &mut self,
        graph: &Graph,
        pulls: &Fields<'_>,
        back: Option<&Fields<'_>>,
    ) -> Result<Option<Tensor>> {
        let mut loss = Loss::default();
        for ((name, _), output) in
            graph.outputs.iter().zip(&self.outputs).filter(|(output, _)| pulls.has(&output.0))
        {
            let size = output.numel() / (self.tiles.len() * TILE);
            loss.add(output, &pulls.read(name, size, &self.tiles, Kind::Float)?)?;
        }
        let inputs: Vec<(&str, &Tensor)> = (graph.nodes.iter().zip(&self.inputs))
            .filter_map(|(node, value)| match node {
                Node::Input { name, .. } if back?.has(name) => Some((name.as_str(), value.as_ref()?)),
                _ => None,
            })
            .collect();
        let parameters = self.weights.iter().flatten().filter(|tensor| tensor.requires_grad());
        let wanted: Vec<&Tensor> = inputs.iter().map(|input| input.1).chain(parameters).collect();
        for spotted in self.spotted.iter_mut().rev() {
            spotted.carry(&mut loss, !inputs.is_empty())?;
        }
        let found = loss.gradients(&wanted, true)?;

        let mut flat = Vec::new();
        for (number, (gradient, of)) in found.into_iter().zip(wanted).enumerate() {
            let gradient = if gradient.defined() { gradient } else { of.f_zeros_like()? };
            match (inputs.get(number), back) {
                (Some((name, _)), Some(back)) => back.write(name, &self.tiles, &gradient)?,
                _ => flat.push(gradient.f_to_kind(Kind::Float)?.f_flatten(0, -1)?),
            }
        }
        Ok((!flat.is_empty()).then(|| Tensor::f_cat(&flat, 0)).transpose()?)
    }
}
