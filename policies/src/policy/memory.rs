//! The recurrent layer.

use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cell, Graph, Node};

/// A recurrent network's input and output: its state before a step, and after.
pub(crate) const MEMORY: &str = "memory";
pub(crate) const NEXT_MEMORY: &str = "next_memory";

/// A recurrent layer. The hidden layers read its output beside its input.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MemoryConfig {
    /// The kind of cell.
    pub cell: Cell,
    /// How many values its output has.
    pub size: usize,
    /// Whether the critic has one too. If not given, it has unless there is a `critic` group.
    pub critic: Option<bool>,
}

impl Default for MemoryConfig {
    fn default() -> Self {
        Self { cell: Cell::Gru, size: 64, critic: None }
    }
}

impl MemoryConfig {
    pub(super) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(1.0, 8192.0).check("size", self.size as f64)
    }

    /// Adds the layer, and returns its output.
    pub(super) fn recall(&self, graph: &mut Graph, input: usize) -> usize {
        let state =
            graph.push(Node::Input { name: MEMORY.to_owned(), size: self.cell.parts().0 * self.size });
        let next = graph.push(Node::Recurrent { name: MEMORY.to_owned(), cell: self.cell, input, state });
        graph.outputs.push((NEXT_MEMORY.to_owned(), next));
        graph.push(Node::Slice { input: next, start: 0, size: self.size })
    }
}

/// How many values a network's state has. It is zero unless the network is recurrent.
pub(crate) fn memory_size(graph: &Graph) -> usize {
    graph.outputs.iter().find(|output| output.0 == NEXT_MEMORY).map_or(0, |output| graph.size(output.1))
}
