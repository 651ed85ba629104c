//! The libtorch engine: any graph, on the CPU or on CUDA.
//!
//! On the CPU libtorch starts no threads. A batch is cut into shares by its size alone, the device's
//! threads each run whole shares, and the shares' gradients are added in order. So no second pool
//! competes for the cores, and the number of threads changes no bit.

mod locate;
mod loss;
mod memory;
mod nccl;
mod operations;
#[cfg(test)]
mod plain;
mod share;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::LazyLock;

use rayon::prelude::*;
use rollcage_kernels::{Buffer, Device, Layout, Snapshot, TILE, Values};
use tch::{Kind, TchError, Tensor};

use self::locate::Shortcut;
pub(crate) use self::loss::Loss;
pub(crate) use self::memory::Fields;
pub(crate) use self::nccl::Nccl;
use self::operations::Pass;
use self::share::Share;
use crate::engine::{MOST_SHARES, values_by_node};
use crate::graph::Learned;
use crate::{Error, Flat, Graph, Network, Node, Ports, Precision, Result};

/// A share on the CPU works out about this many values, so that they stay in cache.
const SHARE_VALUES: u64 = 2 << 20;
/// A share has at least this many sequences of tiles, so that each step is worth its calls.
const LEAST_SEQUENCES: usize = 2;

/// Runs any [`Graph`] on libtorch, in the memory of the buffers that it is given.
pub struct Torch {
    graph: Graph,
    shapes: Vec<Vec<usize>>,
    /// For each node, the values that can be dropped after it.
    spent: Vec<Vec<usize>>,
    shortcuts: Vec<Shortcut>,
    /// How many values a pass works out for one sample.
    values: u64,
    /// The tensors that are parameters.
    tensors: Vec<Learned>,
    /// The others, each with its values on the host and as libtorch uses it.
    frozen: Vec<(Learned, Vec<f32>, Tensor)>,
    device: Device,
    place: tch::Device,
    /// The kind of the layers that need no more than the precision asked for.
    kind: Kind,
    sequence: usize,
    /// The tensors one after another, in single precision on the device.
    parameters: Tensor,
    gradients: Tensor,
    /// Each node's tensors as libtorch uses them. They are made anew after an update.
    weights: Option<Vec<Vec<Tensor>>>,
    /// The last pass, if it was remembered: its columns and its shares.
    remembered: Option<(usize, Vec<Share>)>,
}

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        // The lines after the first are a C++ backtrace.
        Self::Torch(error.to_string().lines().next().unwrap_or_default().to_owned())
    }
}

/// Comes before any other use of libtorch on a thread. OpenMP keeps its number of threads for each that calls it.
pub(crate) fn keep_to_this_thread() {
    thread_local!(static ALONE: () = {
        LazyLock::force(&CUDA_HALF);
        tch::set_num_threads(1);
    });
    ALONE.with(|()| {});
}

/// libtorch's CUDA half is not linked, so that a machine with no GPU never waits for it. One that has a GPU loads it
/// first, since libtorch looks for it only once, and may do so in work on the CPU.
static CUDA_HALF: LazyLock<std::result::Result<(), String>> = LazyLock::new(|| {
    if Device::cuda_count() == 0 {
        return Err("there is no GPU".to_owned());
    }
    // SAFETY: this is libtorch's own library, whose initialisers only register its operations.
    let library = unsafe { libloading::Library::new(libloading::library_filename("torch_cuda")) };
    library.map(std::mem::forget).map_err(|error| format!("this PyTorch has no CUDA: {error}"))
});

fn check_cuda() -> Result<()> {
    CUDA_HALF.clone().map_err(Error::Torch)?;
    if tch::Cuda::is_available() {
        Ok(())
    } else {
        Err(Error::Torch("it finds no GPU that it can use".to_owned()))
    }
}

/// Where libtorch finds a device's buffers.
pub(crate) fn open(device: &Device) -> Result<tch::Device> {
    let place = memory::place(memory::address(&device.buffer(&Layout::new(0), 1)?)?);
    if place.is_cuda() {
        check_cuda()?;
    }
    keep_to_this_thread();
    Ok(place)
}

/// Colour images, one after another in `bytes`, scaled to a square as PIL's bicubic filter does: `[count, 3, side, side]`.
pub(crate) fn resized(bytes: &[u8], shape: [usize; 3], side: usize) -> Result<Tensor> {
    keep_to_this_thread();
    let images = Tensor::f_from_slice(bytes)?.f_reshape([-1, shape[0] as i64, shape[1] as i64, 3])?;
    Ok(images.f_permute([0, 3, 1, 2])?.f_internal_upsample_bicubic2d_aa(
        [side as i64; 2],
        false,
        None,
        None,
    )?)
}

impl Torch {
    /// A network with these weights, for buffers on `device`: the CPU in single precision, or CUDA.
    pub fn new(graph: &Graph, weights: &Snapshot, device: &Device, precision: Precision) -> Result<Self> {
        let (shapes, place) = (graph.shapes()?, open(device)?);
        let count = graph.parameter_count();
        device.check_room(4 * count as u64)?;
        let (tensors, frozen) = graph.free_and_frozen();
        let shortcuts = device.instruction_set().map_or_else(Vec::new, |set| Shortcut::all_in(graph, set));
        let mut values = values_by_node(graph);
        shortcuts.iter().flat_map(|shortcut| shortcut.skipped).for_each(|node| values[node] = 0);
        let mut network = Self {
            values: values.into_iter().sum(),
            shortcuts,
            graph: graph.clone(),
            shapes,
            spent: graph.spent(),
            tensors,
            frozen: frozen.into_iter().map(|tensor| (tensor, Vec::new(), Tensor::new())).collect(),
            device: device.clone(),
            place,
            kind: precision.kind(),
            sequence: 1,
            parameters: Tensor::new(),
            gradients: Tensor::f_zeros([count as i64], (Kind::Float, place))?,
            weights: None,
            remembered: None,
        };
        network.load(weights)?;
        Ok(network)
    }

    /// Makes each remembered pass one over sequences: `steps` tiles in a row are then the steps of the same
    /// sixteen columns. A recurrent state is read at the first, and is then carried on, times the input `continues`.
    pub fn unrolled(mut self, steps: usize) -> Self {
        let is_recurrent = self.graph.nodes.iter().any(|node| matches!(node, Node::Recurrent { .. }));
        self.sequence = if is_recurrent { steps.max(1) } else { 1 };
        self
    }

    /// Each tensor, with its place among the parameters.
    fn placed(&self) -> impl Iterator<Item = (&Learned, Range<usize>)> {
        self.tensors.iter().scan(0, |end, tensor| {
            let start = std::mem::replace(end, *end + tensor.len());
            Some((tensor, start..*end))
        })
    }

    fn by_node(&self) -> Result<Vec<Vec<Tensor>>> {
        let mut weights: Vec<_> = self.graph.nodes.iter().map(|_| Vec::new()).collect();
        for (tensor, place) in self.placed() {
            let values = self.parameters.f_narrow(0, place.start as i64, place.len() as i64)?;
            weights[tensor.node].push(self.shaped(tensor, &values)?.f_set_requires_grad(true)?);
        }
        self.frozen.iter().for_each(|(tensor, _, values)| weights[tensor.node].push(values.shallow_clone()));
        Ok(weights)
    }

    /// A copy of a tensor's values, in its shape and precision.
    fn shaped(&self, tensor: &Learned, values: &Tensor) -> Result<Tensor> {
        // Outputs, norms and recurrent states need their digits.
        let is_coarse = !self.graph.is_output(tensor.node)
            && matches!(self.graph.nodes[tensor.node], Node::Linear { .. } | Node::Convolution { .. });
        let shape: Vec<i64> = tensor.shape.iter().map(|length| *length as i64).collect();
        Ok(values.f_reshape(shape)?.f_to_dtype(
            if is_coarse { self.kind } else { Kind::Float },
            false,
            true,
        )?)
    }

    /// How many of a batch's tiles each share has.
    fn cut(&self, tiles: usize, sequence: usize) -> usize {
        if self.place.is_cuda() {
            return tiles;
        }
        let cached = (SHARE_VALUES / (TILE as u64 * self.values.max(1))) as usize;
        let shares =
            tiles.div_ceil(cached.max(LEAST_SEQUENCES * sequence)).next_power_of_two().clamp(2, MOST_SHARES);
        tiles.div_ceil(shares).next_multiple_of(sequence)
    }

    /// Does `work` for each share, and returns the results in order.
    fn for_each<R: Send>(
        &self,
        shares: &mut [Share],
        work: impl Fn(&mut Share) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let work = |share: &mut Share| {
            keep_to_this_thread();
            work(share)
        };
        match shares {
            [only] => Ok(vec![work(only)?]),
            shares => self.device.install(|| shares.par_iter_mut().with_max_len(1).map(work).collect()),
        }
    }
}

impl Network for Torch {
    fn forward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        outputs: Ports<'_, &mut Buffer>,
        remember: bool,
    ) -> Result<()> {
        keep_to_this_thread();
        let (inputs, outputs) = (Fields::reading(inputs)?, Fields::writing(outputs)?);
        let (count, sequence) = (inputs.columns.div_ceil(TILE), if remember { self.sequence } else { 1 });
        assert_eq!(inputs.columns, outputs.columns, "the inputs and outputs differ in their columns");
        assert!(count.is_multiple_of(sequence), "the batch is not whole sequences");
        self.remembered = None;
        let weights = self.weights.take().map_or_else(|| self.by_node(), Ok)?;

        let each = self.cut(count, sequence);
        let share = |first: usize| Share::new(first..count.min(first + each), &weights);
        let mut shares: Vec<Share> = (0..count).step_by(each).map(share).collect();
        let pass = Pass {
            graph: &self.graph,
            shapes: &self.shapes,
            spent: &self.spent,
            shortcuts: &self.shortcuts,
            inputs: &inputs,
            sequence,
            remember,
        };
        self.for_each(&mut shares, |share| share.forward(&pass, &outputs))?;
        (self.weights, self.remembered) = (Some(weights), remember.then_some((inputs.columns, shares)));
        Ok(())
    }

    fn backward(
        &mut self,
        _: Ports<'_, &Buffer>,
        output_gradients: Ports<'_, &Buffer>,
        input_gradients: Option<Ports<'_, &mut Buffer>>,
    ) -> Result<()> {
        let (pulls, back) =
            (Fields::reading(output_gradients)?, input_gradients.map(Fields::writing).transpose()?);
        let remembered = self.remembered.take().filter(|(columns, _)| *columns == pulls.columns);
        let (mut shares, graph) = (remembered.expect("no such pass is remembered").1, &self.graph);
        let parts = self.for_each(&mut shares, |share| share.backward(graph, &pulls, back.as_ref()))?;
        keep_to_this_thread();
        let mut parts = parts.into_iter().flatten();
        if let Some(first) = parts.next() {
            self.gradients = parts.try_fold(first, |mut sum, part| sum.f_add_(&part))?;
        }
        Ok(())
    }

    fn parameters(&self) -> Flat {
        Flat::Torch(self.parameters.shallow_clone())
    }

    fn gradients(&self) -> Flat {
        Flat::Torch(self.gradients.shallow_clone())
    }

    fn set_parameters(&mut self, parameters: Flat) {
        let Flat::Torch(parameters) = parameters else { panic!("the parameters are another engine's") };
        (self.parameters, self.weights) = (parameters, None);
    }

    fn unpack(&self, packed: &Flat) -> Snapshot {
        let (packed, mut tensors) = (packed.to_vec(), Snapshot::default());
        for (tensor, place) in self.placed() {
            tensors.insert(&tensor.name, &tensor.shape, Values::F32(packed[place].to_vec()));
        }
        tensors
    }

    fn pack(&self, tensors: &Snapshot) -> Result<Flat> {
        let mut packed = Vec::with_capacity(self.gradients.numel());
        for tensor in &self.tensors {
            packed.extend(singles(tensors, tensor)?);
        }
        self.gradients().beside(packed)
    }

    fn weights(&self) -> Snapshot {
        let mut weights = self.unpack(&self.parameters());
        for (tensor, values, _) in &self.frozen {
            weights.insert(&tensor.name, &tensor.shape, Values::F32(values.clone()));
        }
        weights
    }

    fn load(&mut self, tensors: &Snapshot) -> Result<()> {
        keep_to_this_thread();
        let (parameters, mut frozen) = (self.pack(tensors)?, Vec::new());
        for (tensor, ..) in &self.frozen {
            let values = singles(tensors, tensor)?;
            frozen.push((
                self.shaped(tensor, &Tensor::f_from_slice(&values)?.f_to_device(self.place)?)?,
                values,
            ));
        }
        self.frozen.iter_mut().zip(frozen).for_each(|(old, new)| (old.2, old.1) = new);
        self.set_parameters(parameters);
        Ok(())
    }
}

fn singles(tensors: &Snapshot, tensor: &Learned) -> Result<Vec<f32>> {
    Ok(tensors.reals(&tensor.name, &tensor.shape)?.iter().map(|value| *value as f32).collect())
}
