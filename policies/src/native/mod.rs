//! The native engine: perceptrons on the CPU's vector lanes, and in `gpu` on a GPU.

mod activation;
mod gpu;
mod passes;
mod shape;
#[cfg(feature = "torch")]
mod spotter;
mod vector;

use bytemuck::Zeroable;
use rayon::prelude::*;
use rollcage_kernels::{Buffer, Device, InstructionSet, Reals, Snapshot, TILE};

pub use self::gpu::NativeOnGpu;
use self::passes::{BLOCK, Passes, Tiles, TilesMut};
use self::shape::{Shape, lines};
#[cfg(feature = "torch")]
pub(crate) use self::spotter::{Look, Sizes, Spotter};
use self::vector::{Accumulate, Line, numbers, numbers_mut};
use crate::{Error, Flat, Graph, Network, Ports, Result};

/// A batch is cut into at most this many shares, of at least this many tiles. The cut depends on the
/// batch alone, and the shares' gradients are added in order, so threads cannot change a result.
const MOST_SHARES: usize = 64;
const LEAST_TILES: usize = 4 * BLOCK;

/// Runs a [`Graph`] that is one perceptron, with any outputs that are plain parameters beside it.
pub struct Native {
    device: Device,
    set: InstructionSet,
    shape: Shape,
    parameters: Vec<Line>,
    /// Each hidden layer's weights transposed, since the two passes need them both ways.
    mirror: Vec<Line>,
    gradients: Vec<Line>,
    shares: Vec<Share>,
    /// The columns of the last forward pass, if it was remembered.
    remembered: Option<usize>,
}

/// The memory of one thread's piece of work.
#[derive(Default)]
struct Share {
    activations: Vec<Line>,
    scratch: Vec<Line>,
    gradients: Vec<Line>,
}

fn grow(lines: &mut Vec<Line>, len: usize) {
    lines.resize(lines.len().max(len), Line::zeroed());
}

impl Native {
    /// A network with these weights. `device` is the CPU in single precision.
    pub fn new(graph: &Graph, weights: &Snapshot, device: &Device) -> Result<Self> {
        let set = device.instruction_set();
        let set = set.ok_or_else(|| {
            Error::Unsupported("on the CPU the native engine needs the f32 lanes".to_owned())
        })?;
        let shape = Shape::new(graph)?;
        device.check_room(Self::values_needed(graph, 0))?;
        let zeros = |lines: usize| vec![Line::zeroed(); lines];
        let mut network = Self {
            device: device.clone(),
            set,
            parameters: zeros(shape.parameter_lines),
            mirror: zeros(shape.mirror_lines),
            gradients: zeros(shape.parameter_lines),
            shares: Vec::new(),
            remembered: None,
            shape,
        };
        network.load(weights)?;
        Ok(network)
    }

    /// Whether this engine can run the graph.
    pub fn runs(graph: &Graph) -> bool {
        Shape::new(graph).is_ok()
    }

    /// About how many numbers the network holds while it learns from batches of `columns`.
    pub fn values_needed(graph: &Graph, columns: usize) -> u64 {
        let Ok(shape) = Shape::new(graph) else { return 0 };
        let shares = columns.div_ceil(TILE * LEAST_TILES).min(MOST_SHARES);
        let lines =
            shape.parameter_lines * (5 + shares) + shape.activation_lines() * columns.div_ceil(TILE * BLOCK);
        (lines * TILE) as u64
    }

    /// Makes the shares for a batch, and returns how many tiles each has.
    fn cut(&mut self, columns: usize, least: usize) -> usize {
        let tiles = columns.div_ceil(TILE);
        let each = tiles.div_ceil(MOST_SHARES).next_multiple_of(BLOCK).max(least);
        self.shares.resize_with(self.shares.len().max(tiles.div_ceil(each)), Share::default);
        each
    }
}

fn port<B>(ports: &Ports<'_, B>, name: &str, size: usize) -> Reals {
    let found = ports.1.iter().find(|port| port.0 == name && port.1.len() == size);
    found.unwrap_or_else(|| panic!("no field of {size} values is given for `{name}`")).1
}

const ON_THE_CPU: &str = "the native engine's buffers are on the CPU's f32 lanes";

/// Some tiles of a field: `count` of them from `first`, or as many as there are.
fn tiles(buffer: &Buffer, field: Reals, first: usize, count: usize) -> Tiles<'_> {
    let (memory, rows) = (buffer.tiles().expect(ON_THE_CPU), buffer.rows());
    Tiles {
        memory: &memory[first * rows..memory.len().min((first + count) * rows)],
        rows,
        start: field.start(),
    }
}

impl Network for Native {
    fn forward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        outputs: Ports<'_, &mut Buffer>,
        remember: bool,
    ) -> Result<()> {
        let (columns, rows) = (inputs.0.worlds(), outputs.0.rows());
        assert_eq!(columns, outputs.0.worlds(), "the inputs and outputs differ in their columns");
        // With no gradients to add up afterwards, smaller shares cost nothing.
        let each = self.cut(columns, if remember { LEAST_TILES } else { 2 * BLOCK });
        self.remembered = remember.then_some(columns);
        let Self { set, shape, parameters, mirror, shares, .. } = self;
        let input = port(&inputs, &shape.input, shape.layers[0].inputs);
        let start = port(&outputs, &shape.output, shape.last().outputs).start();
        let free: Vec<_> = (shape.free.iter())
            .map(|(name, _, size, place)| {
                (port(&outputs, name, *size).start(), &numbers(&parameters[place.clone()])[..*size])
            })
            .collect();
        let (passes, kept) = (Passes { set: *set, shape, parameters, mirror }, shape.activation_lines());

        let work = |(number, (memory, share)): (usize, (&mut [[f32; TILE]], &mut Share))| {
            grow(&mut share.activations, if remember { kept * each / BLOCK } else { kept });
            for (block, memory) in memory.chunks_mut(BLOCK * rows).enumerate() {
                for tile in memory.chunks_mut(rows) {
                    for (start, values) in &free {
                        tile[*start..].iter_mut().zip(*values).for_each(|(row, value)| *row = [*value; TILE]);
                    }
                }
                let activations = &mut share.activations[if remember { block * kept } else { 0 }..][..kept];
                let input = tiles(inputs.0, input, number * each + block * BLOCK, BLOCK);
                passes.forward(input, TilesMut { memory, rows, start }, activations);
            }
        };
        let memory = outputs.0.tiles_mut().expect(ON_THE_CPU);
        self.device.install(|| {
            memory
                .par_chunks_mut(each * rows)
                .zip(shares)
                .enumerate()
                .with_min_len(self.device.least_share())
                .for_each(work)
        });
        Ok(())
    }

    fn backward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        output_gradients: Ports<'_, &Buffer>,
        input_gradients: Option<Ports<'_, &mut Buffer>>,
    ) -> Result<()> {
        let columns = inputs.0.worlds();
        assert_eq!(
            [self.remembered; 2],
            [Some(columns), Some(output_gradients.0.worlds())],
            "no such pass is remembered"
        );
        let (each, count) = (self.cut(columns, LEAST_TILES), columns.div_ceil(TILE));
        let Self { set, shape, parameters, mirror, shares, gradients, .. } = self;
        let input = port(&inputs, &shape.input, shape.layers[0].inputs);
        let output = port(&output_gradients, &shape.output, shape.last().outputs);
        let (passes, kept) = (Passes { set: *set, shape, parameters, mirror }, shape.activation_lines());

        let shares = &mut shares[..count.div_ceil(each)];
        let (mut rows, mut start, mut targets) = (1, 0, Vec::new());
        if let Some(ports) = input_gradients {
            assert_eq!(columns, ports.0.worlds(), "the inputs and their gradients differ in their columns");
            (rows, start) = (ports.0.rows(), port(&ports, &shape.input, input.len()).start());
            targets.extend(ports.0.tiles_mut().expect(ON_THE_CPU).chunks_mut(each * rows));
        }
        targets.resize_with(shares.len(), Default::default);

        let work = |(number, (share, target)): (usize, (&mut Share, &mut [[f32; TILE]]))| {
            share.gradients.clear();
            grow(&mut share.gradients, shape.parameter_lines);
            grow(&mut share.scratch, 2 * shape.scratch_lines());
            let mut targets = target.chunks_mut(BLOCK * rows).map(|memory| TilesMut { memory, rows, start });
            for (block, first) in (number * each..count.min((number + 1) * each)).step_by(BLOCK).enumerate() {
                let fields =
                    [tiles(inputs.0, input, first, BLOCK), tiles(output_gradients.0, output, first, BLOCK)];
                let (activations, scratch) = (
                    &share.activations[block * kept..][..kept],
                    share.scratch.split_at_mut(shape.scratch_lines()),
                );
                passes.backward(fields, targets.next(), activations, scratch.into(), &mut share.gradients);
            }
            for (name, _, size, place) in &shape.free {
                let field =
                    tiles(output_gradients.0, port(&output_gradients, name, *size), number * each, each);
                field.add_up(&mut numbers_mut(&mut share.gradients[place.clone()])[..*size]);
            }
        };
        // What the forward pass did last is still in the cache, so it goes first.
        self.device.install(|| {
            shares
                .par_iter_mut()
                .zip(targets)
                .enumerate()
                .rev()
                .with_min_len(self.device.least_share())
                .for_each(work)
        });
        gradients.copy_from_slice(&shares[0].gradients);
        shares[1..].iter().for_each(|share| set.dispatch(Accumulate(gradients, &share.gradients)));
        Ok(())
    }

    fn parameters(&self) -> Flat {
        Flat::Host(numbers(&self.parameters).to_vec())
    }

    fn gradients(&self) -> Flat {
        Flat::Host(numbers(&self.gradients).to_vec())
    }

    fn set_parameters(&mut self, parameters: Flat) {
        numbers_mut(&mut self.parameters).copy_from_slice(&parameters.to_vec());
        for layer in self.shape.hidden() {
            let (rows, columns) = layer.kept_as();
            let weights = numbers(&self.parameters[layer.weights.clone()]);
            let mirrored =
                numbers_mut(&mut self.mirror[layer.mirrored.clone()]).chunks_mut(lines(rows) * TILE);
            for (column, target) in mirrored.enumerate() {
                let source = weights[column..].iter().step_by(lines(columns) * TILE);
                target.iter_mut().zip(source).for_each(|(target, weight)| *target = *weight);
            }
        }
    }

    fn unpack(&self, packed: &Flat) -> Snapshot {
        self.shape.unpack(&packed.to_vec())
    }

    fn pack(&self, tensors: &Snapshot) -> Result<Flat> {
        Ok(Flat::Host(self.shape.pack(tensors)?))
    }
}
