//! Choosing what runs a network, where, and in which precision.

use rollcage_kernels::{Device, Snapshot};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Graph, Native, NativeOnGpu, Network, Result};

/// What runs a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    /// Rollcage's own, which runs perceptrons and is in every build.
    Native,
    /// libtorch, which runs any network.
    Torch,
}

/// The arithmetic of a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// Single precision.
    F32,
    /// Convolutions, attention and hidden layers in bfloat16, with the weights kept in `f32`. Where the
    /// hardware has no bfloat16, training says so and uses `f32`.
    Bf16,
}

#[cfg(feature = "torch")]
impl Precision {
    pub(crate) fn kind(self) -> tch::Kind {
        if self == Self::Bf16 { tch::Kind::BFloat16 } else { tch::Kind::Float }
    }
}

/// Where a policy's networks and their buffers are.
pub(crate) struct Placement {
    pub(crate) device: Device,
    /// Whether libtorch runs even the networks that the native engine could.
    all_torch: bool,
    precision: Precision,
    has_bf16: bool,
}

impl Placement {
    /// With the worlds, if they are on CUDA, where libtorch runs all of a policy that `needs_torch`; and else on the CPU.
    pub(crate) fn new(needs_torch: bool, worlds: &Device, cpu: &Device) -> Self {
        Self {
            device: if worlds.is_cuda() { worlds } else { cpu }.clone(),
            all_torch: needs_torch && worlds.is_cuda(),
            precision: Precision::F32,
            has_bf16: worlds.nvidia().map_or_else(cpu_has_bf16, |(_, capability)| capability >= 8),
        }
    }

    /// Follows a policy's settings.
    pub(crate) fn with(mut self, engine: Option<Engine>, precision: Option<Precision>) -> Self {
        self.all_torch |= engine == Some(Engine::Torch);
        self.precision = precision.filter(|_| self.has_bf16).unwrap_or(Precision::F32);
        self
    }

    pub(crate) fn precision(&self) -> Precision {
        self.precision
    }

    fn is_native(&self, graph: &Graph) -> bool {
        !self.all_torch && Native::runs(graph)
    }

    /// Fails unless its device has room for so many `values`, and for what a GPU's native passes over `columns` keep besides.
    pub(crate) fn check_room<'a>(
        &self,
        values: u64,
        graphs: impl IntoIterator<Item = &'a Graph>,
        columns: usize,
    ) -> Result<()> {
        let in_kernels = graphs.into_iter().filter(|graph| self.device.is_queued() && self.is_native(graph));
        let kept = in_kernels.map(|graph| NativeOnGpu::values_needed(graph, columns));
        Ok(self.device.check_room(kept.fold(values, u64::saturating_add))?)
    }

    /// A network with these weights, which learns from sequences of `sequence` steps.
    #[cfg_attr(not(feature = "torch"), allow(unused_variables, reason = "only libtorch has sequences"))]
    pub(crate) fn network(
        &self,
        graph: &Graph,
        weights: &Snapshot,
        sequence: usize,
    ) -> Result<Box<dyn Network>> {
        if self.is_native(graph) && self.device.is_queued() {
            return Ok(Box::new(NativeOnGpu::new(graph, weights, &self.device)?));
        }
        if self.is_native(graph) {
            return Ok(Box::new(Native::new(graph, weights, &self.device)?));
        }
        #[cfg(feature = "torch")]
        return Ok(Box::new(
            crate::Torch::new(graph, weights, &self.device, self.precision)?.unrolled(sequence),
        ));
        #[cfg(not(feature = "torch"))]
        Err(crate::Error::Unsupported("this network needs a build with the feature `torch`".to_owned()))
    }
}

fn cpu_has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// libtorch cuts a batch on the CPU into at most this many shares, each with a gradient of its own.
pub(crate) const MOST_SHARES: usize = 32;

/// How many values libtorch works out at each node of a sound graph, for one sample.
pub(crate) fn values_by_node(graph: &Graph) -> Vec<u64> {
    use crate::Node::{Attention, MaskedAttention, Recurrent, Reshape, Slice};
    let shapes = graph.shapes().expect("the graph is sound");
    let values = |(node, shape): (&crate::Node, &Vec<usize>)| {
        let size = shape.iter().product::<usize>() as u64;
        match node {
            Reshape { .. } | Slice { .. } => 0,
            Attention { key, heads, .. } | MaskedAttention { key, heads, .. } => {
                size + (heads * shape[0] * shapes[*key][0]) as u64
            }
            Recurrent { .. } => 12 * size,
            _ => size,
        }
    };
    graph.nodes.iter().zip(&shapes).map(values).collect()
}

/// About how many numbers a network holds, with its optimiser, while it learns from batches of `columns`.
pub(crate) fn values_needed(graph: &Graph, engine: Option<Engine>, columns: usize) -> u64 {
    if engine != Some(Engine::Torch) && Native::runs(graph) {
        return Native::values_needed(graph, columns);
    }
    // Each value of the forward pass may be kept, and have a gradient. Frozen ones are dropped as it goes.
    let (frozen, kept): (Vec<_>, Vec<_>) =
        graph.frozen().into_iter().zip(values_by_node(graph)).partition(|node| node.0);
    let held: u64 = kept.iter().chain(frozen.iter().max()).map(|node| node.1).sum();
    let fixed: u64 = graph.free_and_frozen().1.iter().map(|tensor| tensor.len() as u64).sum();
    let passes = held.saturating_mul(2 * columns as u64).saturating_add(4 * fixed);
    passes.saturating_add((graph.parameter_count() as u64).saturating_mul(8 + MOST_SHARES as u64))
}
