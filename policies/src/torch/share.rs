//! One thread's piece of a batch.

use std::ops::Range;

use tch::{Kind, Tensor};

use super::locate::Spotted;
use super::memory::Fields;
use super::operations::Pass;
use crate::{Graph, Node, Result};

pub(super) struct Share {
    tiles: Range<usize>,
    weights: Vec<Vec<Tensor>>,
    /// After a remembered pass: the values of the nodes that are inputs or outputs.
    ends: Vec<Option<Tensor>>,
    spotted: Vec<Spotted>,
}

impl Share {
    pub(super) fn new(tiles: Range<usize>, weights: &[Vec<Tensor>]) -> Self {
        let weights = weights.iter().map(|node| node.iter().map(Tensor::shallow_clone).collect()).collect();
        Self { tiles, weights, ends: Vec::new(), spotted: Vec::new() }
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
            let is_end =
                |node: usize| graph.is_output(node) || matches!(graph.nodes[node], Node::Input { .. });
            self.ends = (0..).zip(values).map(|(node, value)| is_end(node).then_some(value)).collect();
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
        let mut products = Vec::new();
        for (name, node) in graph.outputs.iter().filter(|output| pulls.has(&output.0)) {
            let output = self.ends[*node].as_ref().expect("outputs are kept").f_flatten(1, -1)?;
            let pull = pulls.read(name, output.size()[1] as usize, &self.tiles, Kind::Float)?;
            products.push(output.f_mul(&pull)?);
        }
        let inputs: Vec<(&str, &Tensor)> = (graph.nodes.iter().zip(&self.ends))
            .filter_map(|(node, value)| match node {
                Node::Input { name, .. } if back?.has(name) => Some((name.as_str(), value.as_ref()?)),
                _ => None,
            })
            .collect();
        let parameters = self.weights.iter().flatten().filter(|tensor| tensor.requires_grad());
        let wanted: Vec<&Tensor> = inputs.iter().map(|input| input.1).chain(parameters).collect();
        products.retain(Tensor::requires_grad);
        for spotted in self.spotted.iter_mut().rev() {
            spotted.carry(&mut products, !inputs.is_empty())?;
        }
        let found = if products.is_empty() || wanted.is_empty() {
            wanted.iter().map(|_| Tensor::new()).collect()
        } else {
            Tensor::f_run_backward(&products, &wanted, false, false)?
        };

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
