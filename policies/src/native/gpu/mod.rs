//! The native engine on a GPU.

mod products;

use std::collections::hash_map::{Entry, HashMap};

use rollcage_kernels::Bind::{Nothing, Read, Write};
use rollcage_kernels::{Bind, Buffer, Device, Layout, Program, Snapshot, Stage, TILE, Table};

use self::products::{Arguments, Products};
use super::port;
use super::shape::Shape;
use crate::flat::Resident;
use crate::{Flat, Graph, Network, Ports, Result};

/// The samples are dealt to columns of partial sums: a column for this many, within limits on the columns and, beyond one
/// tile, on all their values. The deal depends on the sizes alone, so a gradient is the same in every run.
const LEAST_DEALT: usize = 16;
const MOST_PARTIALS: usize = 128;
const MOST_PARTIAL_VALUES: usize = 1 << 23;

/// Runs the graphs that [`Native`](super::Native) does, in kernels.
pub struct NativeOnGpu {
    device: Device,
    products: Products,
    parameters: Resident,
    gradients: Resident,
    /// These two are made when a pass needs them, or needs more columns.
    hidden: Option<Buffer>,
    partials: Option<Buffer>,
    /// By the rows of the caller's buffers.
    forward: HashMap<[usize; 2], Pass<1>>,
    backward: HashMap<[usize; 3], Pass<3>>,
    /// The columns of the last forward pass, if it was remembered.
    remembered: Option<usize>,
}

/// Some programs, and the arguments that their table has.
struct Pass<const N: usize> {
    programs: [Program; N],
    table: Table,
    arguments: Arguments,
}

/// The pass of a key, with these arguments. It is compiled when it is first wanted.
fn ready<'a, K, const N: usize>(
    entry: Entry<'a, K, Pass<N>>,
    (device, products): (&Device, &Products),
    arguments: Arguments,
    stages: impl FnOnce() -> [Vec<Stage>; N],
) -> Result<&'a mut Pass<N>> {
    let pass = match entry {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => {
            let programs = device.programs(stages())?;
            place.insert(Pass {
                programs,
                table: device.table(&products.table)?,
                arguments: Arguments::default(),
            })
        }
    };
    if pass.arguments != arguments {
        pass.table.write(products.arguments, &arguments.words())?;
        pass.arguments = arguments;
    }
    Ok(pass)
}

fn with_room<'a>(
    kept: &'a mut Option<Buffer>,
    (device, layout): (&Device, &Layout),
    columns: usize,
) -> Result<&'a mut Buffer> {
    if let Some(buffer) = kept.take().filter(|buffer| buffer.worlds() >= columns) {
        return Ok(kept.insert(buffer));
    }
    device.check_room(layout.rows() as u64 * columns as u64)?;
    Ok(kept.insert(device.buffer(layout, columns)?))
}

impl NativeOnGpu {
    /// A network with these weights. It is right on any device, and fast only on a GPU.
    pub fn new(graph: &Graph, weights: &Snapshot, device: &Device) -> Result<Self> {
        let products = Products::new(Shape::new(graph)?);
        let parameters = Resident::new(device, &products.pack(weights)?)?;
        Ok(Self {
            device: device.clone(),
            gradients: parameters.zeros_beside()?,
            parameters,
            hidden: None,
            partials: None,
            products,
            forward: HashMap::new(),
            backward: HashMap::new(),
            remembered: None,
        })
    }

    /// About how many numbers its passes over so many `columns` take.
    pub(crate) fn values_needed(graph: &Graph, columns: usize) -> u64 {
        let Ok(shape) = Shape::new(graph) else { return 0 };
        let partials = MOST_PARTIAL_VALUES + shape.parameter_lines * TILE * TILE;
        (Products::new(shape).hidden.rows() as u64)
            .saturating_mul(columns as u64)
            .saturating_add(partials as u64)
    }

    fn arguments<B>(&self, inputs: &Ports<'_, &Buffer>, outputs: &Ports<'_, B>) -> Arguments {
        let (shape, samples) = (&self.products.shape, inputs.0.worlds());
        let free = shape.free.iter().map(|(name, _, size, _)| port(outputs, name, *size));
        let outputs = [port(outputs, &shape.output, shape.last().outputs)].into_iter().chain(free);
        let most = MOST_PARTIALS.min(MOST_PARTIAL_VALUES / self.products.partials.rows());
        let partials = (samples / LEAST_DEALT).min(most);
        Arguments {
            input: port(inputs, &shape.input, shape.layers[0].inputs).start(),
            back: 0,
            outputs: outputs.map(|field| field.start()).collect(),
            samples,
            partials: partials.max(1).next_multiple_of(TILE),
        }
    }
}

impl Network for NativeOnGpu {
    fn forward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        outputs: Ports<'_, &mut Buffer>,
        remember: bool,
    ) -> Result<()> {
        let (columns, rows) = (inputs.0.worlds(), [inputs.0.rows(), outputs.0.rows()]);
        assert_eq!(columns, outputs.0.worlds(), "the inputs and outputs differ in their columns");
        self.remembered = remember.then_some(columns);
        let arguments = self.arguments(&inputs, &outputs);
        let Self { device, products, hidden, parameters, .. } = self;
        let hidden = with_room(hidden, (device, &products.hidden), columns)?;
        let Pass { programs: [layers], table, .. } =
            ready(self.forward.entry(rows), (device, products), arguments, || [products.forward(rows)])?;
        let weights = Read(parameters.buffer());
        Ok(layers
            .run(columns, [Read(inputs.0), Write(outputs.0), Write(hidden), weights, Bind::Table(table)])?)
    }

    fn backward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        output_gradients: Ports<'_, &Buffer>,
        input_gradients: Option<Ports<'_, &mut Buffer>>,
    ) -> Result<()> {
        let (columns, pulls) = (inputs.0.worlds(), output_gradients.0);
        assert_eq!([self.remembered; 2], [Some(columns), Some(pulls.worlds())], "no such pass is remembered");
        let mut arguments = self.arguments(&inputs, &output_gradients);
        let Self { device, products, hidden, partials, parameters, .. } = self;
        let (mut rows, mut back, dealt) = ([inputs.0.rows(), pulls.rows(), 0], Nothing, arguments.partials);
        if let Some(ports) = input_gradients {
            assert_eq!(columns, ports.0.worlds(), "the inputs and their gradients differ in their columns");
            arguments.back = port(&ports, &products.shape.input, products.shape.layers[0].inputs).start();
            (rows[2], back) = (ports.0.rows(), Write(ports.0));
        }
        let partials = with_room(partials, (device, &products.partials), dealt)?;
        let hidden = hidden.as_mut().expect("a pass is remembered");
        let stages = || {
            [
                products.backward(rows[1], rows[2]),
                vec![products.gather([rows[0], rows[1]])],
                vec![products.add_up()],
            ]
        };
        let Pass { programs: [layers, gather, add_up], table, .. } =
            ready(self.backward.entry(rows), (device, products), arguments, stages)?;

        let table = || Bind::Table(table);
        layers
            .run(columns, [Nothing, Read(pulls), Write(hidden), Read(parameters.buffer()), table(), back])?;
        gather.run(dealt, [Read(inputs.0), Read(pulls), Read(hidden), Nothing, table(), Write(partials)])?;
        self.gradients = self.gradients.written(|sums| {
            add_up.run(sums.worlds(), [Nothing, Nothing, Nothing, Read(partials), table(), Write(sums)])
        })?;
        Ok(())
    }

    fn parameters(&self) -> Flat {
        Flat::Resident(self.parameters.clone())
    }

    fn gradients(&self) -> Flat {
        Flat::Resident(self.gradients.clone())
    }

    fn set_parameters(&mut self, parameters: Flat) {
        let Flat::Resident(parameters) = parameters else { panic!("the parameters are another engine's") };
        self.parameters = parameters;
    }

    fn unpack(&self, packed: &Flat) -> Snapshot {
        self.products.unpack(&packed.to_vec())
    }

    fn pack(&self, tensors: &Snapshot) -> Result<Flat> {
        Ok(Flat::Resident(self.parameters.beside(&self.products.pack(tensors)?)?))
    }
}
