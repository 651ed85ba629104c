//! A perceptron's passes as kernels. A thread works out sixteen or more sums, so that it uses each value that it loads many times.

use rollcage_kernels::{
    Cell, Context, Int, Layout, Real, Reals, Shared, Snapshot, Stage, TILE, TableLayout, Trace,
};

use crate::native::shape::{Layer, Shape, lines};
use crate::{Activation, Result};

type K = Context<Trace>;
type Number = Real<Trace>;
type Whole = Int<Trace>;
/// One thread's work, by its number.
type Job<'a> = Box<dyn Fn(Whole) + 'a>;

/// The slots: the caller's inputs, its outputs or their gradients, the hidden layers' values, the parameters or the
/// partial sums of their gradients, the arguments, and the gradients that a program finds.
const INPUTS: usize = 0;
const OUTPUTS: usize = 1;
const HIDDEN: usize = 2;
const WEIGHTS: usize = 3;
const ARGUMENTS: usize = 4;
const FOUND: usize = 5;

/// The rows of a weight's gradient, and of the last layer, that one thread takes.
const THREAD_ROWS: usize = 4;
/// A loop takes this many rows in a round, so that their loads are waited for together.
const ROWS_AT_ONCE: usize = 4;

/// What differs from one pass to the next, with the same kernels.
#[derive(Default, PartialEq)]
pub(super) struct Arguments {
    /// The first rows of the input, of its gradient, and of the output and each free one.
    pub(super) input: usize,
    pub(super) back: usize,
    pub(super) outputs: Vec<usize>,
    /// The samples, and the columns of partial sums that they are dealt to.
    pub(super) samples: usize,
    pub(super) partials: usize,
}

impl Arguments {
    const INPUT: usize = 0;
    const BACK: usize = 1;
    const SAMPLES: usize = 2;
    const PARTIALS: usize = 3;
    const OUTPUTS: usize = 4;

    pub(super) fn words(&self) -> Vec<i32> {
        let all =
            [self.input, self.back, self.samples, self.partials].into_iter().chain(self.outputs.clone());
        all.map(|number| number as i32).collect()
    }
}

pub(super) struct Products {
    pub(super) shape: Shape,
    /// For each hidden layer, in whole lines: its outputs, and the gradients of what its activation is given.
    pub(super) hidden: Layout,
    values: Vec<Reals>,
    slopes: Vec<Reals>,
    /// A gradient for each parameter.
    pub(super) partials: Layout,
    pub(super) table: TableLayout,
    pub(super) arguments: Shared<i32>,
}

fn whole(slot: usize, rows: usize) -> Reals {
    Layout::new(slot).reals("all", rows)
}

/// The rows of a layer's weights as they are kept, and the lines of each.
fn extent(layer: &Layer) -> (usize, usize) {
    (layer.kept_as().0, lines(layer.kept_as().1))
}

/// The line that has one part of a row of weights. Neighbouring lines share their place in a GPU's cache, and a thread
/// goes down the rows, so here those are neighbours and on the CPU the parts are.
fn place(layer: &Layer, row: Whole, part: Whole) -> Whole {
    part * extent(layer).0 as i32 + row + layer.weights.start as i32
}

/// A line of the parameters.
fn line(k: &K, number: Whole) -> [Number; TILE] {
    let window = k.window(whole(WEIGHTS, TILE), number, 0, TILE);
    std::array::from_fn(|at| window.get(at))
}

/// One parameter of those from a line on.
fn entry(k: &K, first: usize, at: Whole) -> Number {
    k.window(whole(WEIGHTS, TILE), at / TILE as i32 + first as i32, at % TILE as i32, 1).get(0)
}

fn add_product(sum: &Cell<'_, Trace, f64>, a: Number, b: Number) {
    sum.set(a.mul_add(b, sum.get()));
}

/// Gives `finish` each entry of `left` times a layer's weights as they are kept, with the bias if it is `biased`.
fn combine(
    k: &K,
    layer: &Layer,
    biased: bool,
    left: impl Fn(Whole) -> Number,
    finish: impl Fn(Whole, Number),
) {
    let (rows, width) = extent(layer);
    k.repeat_parallel(width, |part| {
        let part = part.to_int();
        let bias = if biased { line(k, part + layer.bias.start as i32) } else { [0.0.into(); TILE] };
        let sums = bias.map(|bias| k.cell(bias));
        let add = |row: Whole| {
            let factor = left(row);
            sums.iter()
                .zip(line(k, place(layer, row, part)))
                .for_each(|(sum, weight)| add_product(sum, factor, weight));
        };
        k.repeat(rows / ROWS_AT_ONCE, |group| {
            (0..ROWS_AT_ONCE).for_each(|at| add((group * ROWS_AT_ONCE + at).to_int()))
        });
        (rows - rows % ROWS_AT_ONCE..rows).for_each(|row| add((row as i32).into()));
        (0..).zip(&sums).for_each(|(at, sum)| finish(part * TILE as i32 + at, sum.get()));
    });
}

/// Gives `finish` the product of `right` with each row of a layer's weights as they are kept. A thread takes `each` rows.
fn dots(k: &K, layer: &Layer, each: usize, right: Reals, finish: impl Fn(Whole, Number)) {
    let (rows, width) = extent(layer);
    let each = each.min(rows);
    k.repeat_parallel(rows.div_ceil(each), |group| {
        let sums: Vec<_> = (0..each).map(|at| ((group * each + at).to_int(), k.cell(0.0))).collect();
        k.repeat(width, |part| {
            let values: [Number; TILE] = std::array::from_fn(|at| k.get(right, part * TILE + at));
            for (row, sum) in &sums {
                let weights = line(k, place(layer, *row, part.to_int()));
                values.iter().zip(weights).for_each(|(value, weight)| add_product(sum, *value, weight));
            }
        });
        sums.iter().for_each(|(row, sum)| k.when(row.lt(rows as i32), || finish(*row, sum.get())));
    });
}

impl Products {
    pub(super) fn new(shape: Shape) -> Self {
        let (mut hidden, mut table) = (Layout::new(HIDDEN), TableLayout::new(ARGUMENTS));
        let [values, slopes] = ["value", "slope"].map(|kind| {
            let field =
                |layer: &Layer| hidden.reals(&format!("{}.{kind}", layer.name), lines(layer.outputs) * TILE);
            shape.hidden().iter().map(field).collect()
        });
        let arguments = table.ints(Arguments::OUTPUTS + 1 + shape.free.len());
        let mut partials = Layout::new(FOUND);
        partials.reals("gradients", shape.parameter_lines * TILE);
        Self { shape, hidden, values, slopes, partials, table, arguments }
    }

    /// For each line of the parameters here, its place on the CPU.
    fn lines_on_the_cpu(&self) -> Vec<usize> {
        let mut all: Vec<usize> = (0..self.shape.parameter_lines).collect();
        for layer in &self.shape.layers {
            let ((rows, width), first) = (extent(layer), layer.weights.start);
            (0..rows * width).for_each(|at| all[first + at] = first + at % rows * width + at / rows);
        }
        all
    }

    pub(super) fn pack(&self, tensors: &Snapshot) -> Result<Vec<f32>> {
        let packed = self.shape.pack(tensors)?;
        Ok(self
            .lines_on_the_cpu()
            .into_iter()
            .flat_map(|line| &packed[line * TILE..][..TILE])
            .copied()
            .collect())
    }

    pub(super) fn unpack(&self, numbers: &[f32]) -> Snapshot {
        let mut packed = vec![0.0; numbers.len()];
        for (line, numbers) in self.lines_on_the_cpu().into_iter().zip(numbers.chunks(TILE)) {
            packed[line * TILE..][..TILE].copy_from_slice(numbers);
        }
        self.shape.unpack(&packed)
    }

    fn argument(&self, k: &K, which: usize) -> Whole {
        k.lookup(self.arguments, which)
    }

    fn function(&self, depth: usize) -> Activation {
        self.shape.layers[depth].function.expect("a hidden layer has an activation")
    }

    /// The forward pass, between buffers of these many rows.
    pub(super) fn forward(&self, [inputs, outputs]: [usize; 2]) -> Vec<Stage> {
        let (inputs, outputs, last) = (whole(INPUTS, inputs), whole(OUTPUTS, outputs), self.shape.last());
        let hidden = self.shape.hidden().iter().enumerate().map(|(depth, layer)| {
            Stage::recorded("layer", |k| {
                let (below, first) = match depth {
                    0 => (inputs, self.argument(k, Arguments::INPUT)),
                    _ => (self.values[depth - 1], 0.into()),
                };
                let finish = |at, sum| k.set(self.values[depth], at, self.function(depth).of(sum));
                combine(k, layer, true, |row| k.get(below, first + row), finish);
            })
        });
        let end = Stage::recorded("last layer", |k| {
            let first = |output: usize| self.argument(k, Arguments::OUTPUTS + output);
            dots(k, last, THREAD_ROWS, self.values[self.values.len() - 1], |row, sum| {
                k.set(outputs, first(0) + row, sum + entry(k, last.bias.start, row));
            });
            for (output, (_, _, size, place)) in (1..).zip(&self.shape.free) {
                k.repeat_parallel(*size, |at| {
                    k.set(outputs, first(output) + at, entry(k, place.start, at.to_int()))
                });
            }
        });
        hidden.chain([end]).collect()
    }

    /// Takes gradients from a buffer of `pulls` rows back through the layers, and on to one of `back` rows if there are any.
    pub(super) fn backward(&self, pulls: usize, back: usize) -> Vec<Stage> {
        let (layers, pulls) = (&self.shape.layers, whole(OUTPUTS, pulls));
        let through = |depth: usize| {
            Stage::recorded("layer backwards", |k| {
                let finish = |at: Whole, sum: Number| match depth.checked_sub(1) {
                    Some(below) => {
                        let slope = self.function(below).slope_at(k.get(self.values[below], at));
                        k.set(self.slopes[below], at, sum * slope);
                    }
                    None => k.set(whole(FOUND, back), self.argument(k, Arguments::BACK) + at, sum),
                };
                if let Some(slopes) = self.slopes.get(depth) {
                    dots(k, &layers[depth], TILE, *slopes, finish);
                } else {
                    let first = self.argument(k, Arguments::OUTPUTS);
                    combine(k, &layers[depth], false, |row| k.get(pulls, first + row), finish);
                }
            })
        };
        (usize::from(back == 0)..layers.len()).rev().map(through).collect()
    }

    /// After that, gives each column of partial sums the parameters' gradient over its own samples.
    pub(super) fn gather(&self, [inputs, pulls]: [usize; 2]) -> Stage {
        let (shape, last) = (&self.shape, self.shape.last());
        let found = self.partials.all::<f64>();
        Stage::recorded("weights' gradients", |k| {
            let (samples, partials) =
                (self.argument(k, Arguments::SAMPLES), self.argument(k, Arguments::PARTIALS));
            let each_sample = |body: &dyn Fn(Whole)| {
                k.repeat(k.lookup_index(self.arguments, Arguments::SAMPLES), |round| {
                    let sample = partials * round + k.world();
                    k.exit_when(sample.ge(samples));
                    body(sample);
                });
            };
            let read = |field: Reals, sample: Whole, row: Whole| k.window(field, sample, row, 1).get(0);
            let pull = |output: usize, sample: Whole, row: Whole| {
                read(whole(OUTPUTS, pulls), sample, self.argument(k, Arguments::OUTPUTS + output) + row)
            };

            // A hidden layer's bias is taken as the row of an input that is always 1.
            let extent =
                |layer: &Layer| (extent(layer).0 + usize::from(layer.function.is_some()), extent(layer).1);
            let block = |depth: usize, number: Whole| {
                let (layer, (rows, width)) = (&shape.layers[depth], extent(&shape.layers[depth]));
                let (top, part) = (number / width as i32 * THREAD_ROWS as i32, number % width as i32);
                let left = |sample: Whole, row: Whole| match depth {
                    _ if layer.function.is_none() => pull(0, sample, row),
                    0 => read(whole(INPUTS, inputs), sample, self.argument(k, Arguments::INPUT) + row),
                    _ => read(self.values[depth - 1], sample, row),
                };
                let right = *self.slopes.get(depth).unwrap_or_else(|| &self.values[depth - 1]);
                let sums: Vec<(Whole, [_; TILE])> = (0..THREAD_ROWS.min(rows) as i32)
                    .map(|row| (top + row, std::array::from_fn(|_| k.cell(0.0))))
                    .collect();
                each_sample(&|sample| {
                    let window = k.window(right, sample, part * TILE as i32, TILE);
                    for (row, sums) in &sums {
                        let factor = row.lt(layer.kept_as().0 as i32).select(left(sample, *row), 1.0);
                        sums.iter()
                            .enumerate()
                            .for_each(|(at, sum)| add_product(sum, factor, window.get(at)));
                    }
                });
                for (row, sums) in &sums {
                    let is_weight = row.lt(layer.kept_as().0 as i32);
                    let first = is_weight
                        .select_int(place(layer, *row, part), part + layer.bias.start as i32)
                        * TILE as i32;
                    k.when(row.lt(rows as i32), || {
                        (0..).zip(sums).for_each(|(at, sum)| k.set(found, first + at, sum.get()))
                    });
                }
            };
            let total = |output: usize, start: usize, at: Whole| {
                let sum = k.cell(0.0);
                each_sample(&|sample| sum.set(sum.get() + pull(output, sample, at)));
                k.set(found, at + (start * TILE) as i32, sum.get());
            };

            // All are rounds of one loop, so that no thread has one of each to do.
            let mut jobs: Vec<(usize, Job<'_>)> = Vec::new();
            for (depth, (rows, width)) in shape.layers.iter().map(extent).enumerate() {
                jobs.push((rows.div_ceil(THREAD_ROWS) * width, Box::new(move |number| block(depth, number))));
            }
            let free = shape.free.iter().map(|(_, _, size, place)| (*size, place.start));
            for (output, (size, start)) in
                [(last.outputs, last.bias.start)].into_iter().chain(free).enumerate()
            {
                jobs.push((size, Box::new(move |at| total(output, start, at))));
            }
            k.repeat_parallel(jobs.iter().map(|job| job.0).sum(), |round| {
                let mut number = round.to_int();
                for (count, job) in &jobs {
                    k.when(number.ge(0) & number.lt(*count as i32), || job(number));
                    number -= *count as i32;
                }
            });
        })
    }

    /// Adds up the columns of partial sums in order, with a world for each line of the parameters.
    pub(super) fn add_up(&self) -> Stage {
        let partials = self.partials.all::<f64>().at_slot(WEIGHTS);
        Stage::recorded("add up gradients", |k| {
            k.repeat_parallel(TILE, |at| {
                let (sum, row) = (k.cell(0.0), k.world() * TILE as i32 + at);
                k.repeat(k.lookup_index(self.arguments, Arguments::PARTIALS), |tile| {
                    k.exit_when((tile * TILE).to_int().ge(self.argument(k, Arguments::PARTIALS)));
                    let columns = (0..TILE)
                        .map(|lane| k.window(partials, (tile * TILE + lane).to_int(), row, 1).get(0));
                    sum.set(columns.fold(sum.get(), |sum, part| sum + part));
                });
                k.set(whole(FOUND, TILE), at, sum.get());
            });
        })
    }
}
