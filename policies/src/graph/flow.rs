//! Which nodes read which, and how far gradients reach.

use super::{Graph, Node};

impl Node {
    /// The positions of the nodes that it reads.
    pub fn inputs(&self) -> Vec<usize> {
        self.clone().inputs_mut().into_iter().map(|input| *input).collect()
    }

    pub(super) fn inputs_mut(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Input { .. } | Self::Parameter { .. } | Self::Image { .. } => Vec::new(),
            Self::Linear { input, .. }
            | Self::Activation { input, .. }
            | Self::Convolution { input, .. }
            | Self::Reshape { input, .. }
            | Self::Slice { input, .. }
            | Self::Mean { input }
            | Self::LayerNorm { input, .. }
            | Self::Embedding { input, .. }
            | Self::MaxPool { input, .. }
            | Self::MeanPool { input, .. }
            | Self::Affine { input, .. }
            | Self::Gelu { input }
            | Self::UnitLength { input }
            | Self::Detach { input } => vec![input],
            Self::Concat { inputs } => inputs.iter_mut().collect(),
            Self::Add { inputs } => inputs.iter_mut().collect(),
            Self::Attention { query, key, value, .. } => vec![query, key, value],
            Self::MaskedAttention { query, key, value, mask, .. } => vec![query, key, value, mask],
            Self::Recurrent { input, state, .. } => vec![input, state],
            Self::Locate { map, queries } => vec![map, queries],
        }
    }
}

impl Graph {
    /// For each node, the last that reads it on the way to the `wanted` ones, which are read after all. A node that
    /// they do not depend on has none.
    pub fn last_uses(&self, wanted: impl IntoIterator<Item = usize>) -> Vec<Option<usize>> {
        self.last_uses_above(wanted, |_| false)
    }

    /// The same where a node that `is_given` reads nothing.
    pub(super) fn last_uses_above(
        &self,
        wanted: impl IntoIterator<Item = usize>,
        is_given: impl Fn(usize) -> bool,
    ) -> Vec<Option<usize>> {
        let mut last_uses = vec![None; self.nodes.len()];
        wanted.into_iter().for_each(|node| last_uses[node] = Some(self.nodes.len()));
        for (position, node) in self.nodes.iter().enumerate().rev() {
            if last_uses[position].is_some() && !is_given(position) {
                node.inputs()
                    .into_iter()
                    .for_each(|input| last_uses[input] = last_uses[input].max(Some(position)));
            }
        }
        last_uses
    }

    /// Whether a node's value depends on an image.
    pub(crate) fn sees(&self, node: usize) -> bool {
        let mut nodes = self.nodes.iter().zip(self.last_uses([node]));
        nodes.any(|(node, last_use)| last_use.is_some() && matches!(node, Node::Image { .. }))
    }

    /// For each node of a sound graph: whether it is frozen, which is to be used only through a [`Node::Detach`].
    pub(crate) fn frozen(&self) -> Vec<bool> {
        let (mut is_behind, mut is_reached) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        self.outputs.iter().for_each(|output| is_reached[output.1] = true);
        for (position, node) in self.nodes.iter().enumerate().rev() {
            let stops = matches!(node, Node::Detach { .. });
            for input in node.inputs() {
                is_behind[input] |= stops || is_behind[position];
                is_reached[input] |= !stops && is_reached[position];
            }
        }
        is_behind
            .into_iter()
            .zip(is_reached)
            .map(|(is_behind, is_reached)| is_behind && !is_reached)
            .collect()
    }

    /// For each node of a sound graph: the frozen values that it is the last to read, other than inputs.
    #[cfg(feature = "torch")]
    pub(crate) fn spent(&self) -> Vec<Vec<usize>> {
        let (mut is_due, mut spent) = (self.frozen(), vec![Vec::new(); self.nodes.len()]);
        for (position, node) in self.nodes.iter().enumerate().rev() {
            for input in node.inputs() {
                if std::mem::take(&mut is_due[input]) && !matches!(self.nodes[input], Node::Input { .. }) {
                    spent[position].push(input);
                }
            }
        }
        spent
    }
}
