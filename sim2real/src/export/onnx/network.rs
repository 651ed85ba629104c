//! A network's operations in ONNX, for one sample.

use std::f32::consts::FRAC_1_SQRT_2;

use rollcage_kernels::Snapshot;
use rollcage_policies::{Activation, Cell, Graph, Node};

use super::printer::{Id, Printer};
use super::proto::{Attribute, FLOAT, INT64};
use crate::Result;
use crate::error::refuse;

/// A masked key's score.
const NEVER: f32 = -1e30;

struct Network<'a> {
    printer: &'a mut Printer,
    weights: &'a Snapshot,
    shapes: Vec<Vec<usize>>,
    values: Vec<Id>,
}

/// Returns the value of each node that the `wanted` ones need. `given` finds an input by its name.
pub(super) fn print(
    printer: &mut Printer,
    graph: &Graph,
    weights: &Snapshot,
    given: &dyn Fn(&str) -> Option<Id>,
    wanted: impl IntoIterator<Item = usize>,
) -> Result<Vec<Id>> {
    let mut network = Network { printer, weights, shapes: graph.shapes()?, values: Vec::new() };
    for (node, last_use) in graph.nodes.iter().zip(graph.last_uses(wanted)) {
        let value = if last_use.is_some() { network.next(node, given)? } else { network.printer.fresh() };
        network.values.push(value);
    }
    Ok(network.values)
}

impl Network<'_> {
    fn next(&mut self, node: &Node, given: &dyn Fn(&str) -> Option<Id>) -> Result<Id> {
        let shape = self.shapes[self.values.len()].clone();
        let inputs: Vec<Id> = node.inputs().into_iter().map(|input| self.values[input]).collect();
        let given = |name: &str| {
            given(name).map_or_else(|| refuse(format!("nothing supplies the network's input `{name}`")), Ok)
        };
        Ok(match node {
            Node::Input { name, .. } => given(name)?,
            Node::Image { name, .. } => {
                let bytes = self.printer.cast(given(name)?, FLOAT);
                self.printer.by("Div", bytes, 255.0)
            }
            Node::Parameter { name, .. } => self.learned(name, &shape)?,
            Node::Linear { name, input, size } => {
                self.linear((name, ""), inputs[0], [*size, self.width(*input)])?
            }
            Node::Activation { function, .. } => {
                let kind = match function {
                    Activation::Tanh => "Tanh",
                    Activation::Elu => "Elu",
                    Activation::Relu => "Relu",
                };
                self.printer.op(kind, &inputs)
            }
            Node::Convolution { name, input, channels, kernel, stride, padding } => {
                let filters = self
                    .learned(&format!("{name}.weight"), &[*channels, self.width(*input), *kernel, *kernel])?;
                let bias = self.learned(&format!("{name}.bias"), &[*channels])?;
                self.slide("Conv", *input, &[filters, bias], (*kernel, *stride, *padding))
            }
            Node::MaxPool { input, kernel, stride, padding } => {
                self.slide("MaxPool", *input, &[], (*kernel, *stride, [*padding; 2]))
            }
            Node::MeanPool { input, size } => self.slide("AveragePool", *input, &[], (*size, *size, [0; 2])),
            Node::Reshape { .. } => self.printer.reshape(inputs[0], &shape),
            Node::Slice { start, size, .. } => self.printer.slice(inputs[0], *start, *size),
            Node::Concat { .. } => self.printer.concat(&inputs, 0),
            Node::Add { .. } => self.printer.op("Add", &inputs),
            Node::Mean { .. } => self.printer.with(
                "ReduceMean",
                &inputs,
                [Attribute::ints("axes", &[0]), Attribute::int("keepdims", 0)],
            ),
            Node::LayerNorm { name, input } => {
                let [gain, bias] = ["weight", "bias"]
                    .map(|part| self.learned(&format!("{name}.{part}"), &[self.width(*input)]));
                self.printer.op("LayerNormalization", &[inputs[0], gain?, bias?])
            }
            Node::Attention { query, key, value, heads } => self.attend([*query, *key, *value], *heads, None),
            Node::MaskedAttention { query, key, value, heads, mask } => {
                self.attend([*query, *key, *value], *heads, Some(self.values[*mask]))
            }
            Node::Recurrent { name, cell, input, state } => self.recur(name, *cell, *input, *state)?,
            Node::Embedding { name, input, count, size } => {
                let table = self.learned(&format!("{name}.weight"), &[*count, *size])?;
                self.embed(table, *input)
            }
            Node::Locate { map, queries } => self.locate(*map, self.values[*queries]),
            Node::Affine { scale, shift, .. } => {
                let [scale, shift] = [scale, shift].map(|numbers| {
                    self.printer.reals(
                        &[numbers.len()],
                        &numbers.iter().map(|number| *number as f32).collect::<Vec<_>>(),
                    )
                });
                let scaled = self.printer.op("Mul", &[inputs[0], scale]);
                self.printer.op("Add", &[scaled, shift])
            }
            Node::Gelu { .. } => {
                let scaled = self.printer.by("Mul", inputs[0], FRAC_1_SQRT_2);
                let error = self.printer.op("Erf", &[scaled]);
                let factors = [self.printer.by("Add", error, 1.0), self.printer.by("Mul", inputs[0], 0.5)];
                self.printer.op("Mul", &factors)
            }
            Node::UnitLength { .. } => {
                let length =
                    self.printer.with("ReduceL2", &inputs, [Attribute::ints("axes", &[shape.len() - 1])]);
                let length = self.printer.by("Max", length, 1e-12);
                self.printer.op("Div", &[inputs[0], length])
            }
            Node::Detach { .. } => inputs[0],
        })
    }

    fn width(&self, node: usize) -> usize {
        self.shapes[node][self.shapes[node].len() - 1]
    }

    fn learned(&mut self, name: &str, shape: &[usize]) -> Result<Id> {
        self.printer.learned(self.weights, name, shape)
    }

    fn linear(&mut self, (name, suffix): (&str, &str), input: Id, shape: [usize; 2]) -> Result<Id> {
        let weight = self.learned(&format!("{name}.weight{suffix}"), &shape)?;
        let weight = self.printer.transpose(weight, &[1, 0]);
        let parts = [
            self.printer.op("MatMul", &[input, weight]),
            self.learned(&format!("{name}.bias{suffix}"), &shape[..1])?,
        ];
        Ok(self.printer.op("Add", &parts))
    }

    /// An operation on squares of an image. ONNX wants a batch, and the channels first.
    fn slide(
        &mut self,
        kind: &str,
        image: usize,
        others: &[Id],
        (kernel, stride, padding): (usize, usize, [usize; 2]),
    ) -> Id {
        let batch = self.printer.reshape(self.values[image], &[&[1], &self.shapes[image][..]].concat());
        let planes = self.printer.transpose(batch, &[0, 3, 1, 2]);
        let attributes = [
            Attribute::ints("kernel_shape", &[kernel; 2]),
            Attribute::ints("strides", &[stride; 2]),
            Attribute::ints("pads", &[padding, padding].concat()),
        ];
        let planes = self.printer.with(kind, &[&[planes], others].concat(), attributes);
        let batch = self.printer.transpose(planes, &[0, 2, 3, 1]);
        self.printer.reshape(batch, &self.shapes[self.values.len()])
    }

    fn attend(&mut self, [query, key, value]: [usize; 3], heads: usize, mask: Option<Id>) -> Id {
        let depth = self.width(query) / heads;
        let [queries, keys, values] =
            [(query, [1, 0, 2]), (key, [1, 2, 0]), (value, [1, 0, 2])].map(|(node, order)| {
                let split = self.printer.reshape(self.values[node], &[self.shapes[node][0], heads, depth]);
                self.printer.transpose(split, &order)
            });
        let printer = &mut *self.printer;
        let scores = printer.op("MatMul", &[queries, keys]);
        let scores = printer.by("Mul", scores, (depth as f32).sqrt().recip());
        let shares = match mask.map(|mask| printer.by("GreaterOrEqual", mask, 0.0)) {
            Some(heeded) => {
                let never = printer.reals(&[], &[NEVER]);
                let scores = printer.op("Where", &[heeded, scores, never]);
                let factors = [printer.op("Softmax", &[scores]), printer.cast(heeded, FLOAT)];
                printer.op("Mul", &factors)
            }
            None => printer.op("Softmax", &[scores]),
        };
        let attended = printer.op("MatMul", &[shares, values]);
        let attended = printer.transpose(attended, &[1, 0, 2]);
        printer.reshape(attended, &self.shapes[query])
    }

    fn recur(&mut self, name: &str, cell: Cell, input: usize, state: usize) -> Result<Id> {
        let (size, gates) = (self.width(state) / cell.parts().0, cell.parts().1);
        let (state, output) = (self.values[state], self.printer.slice(self.values[state], 0, size));
        let of_input = self.linear((name, "_ih"), self.values[input], [gates * size, self.width(input)])?;
        let of_state = self.linear((name, "_hh"), output, [gates * size, size])?;
        let printer = &mut *self.printer;
        let sums = printer.op("Add", &[of_input, of_state]);
        let mut gate = |number: usize, function: &str| {
            let sum = printer.slice(sums, number * size, size);
            printer.op(function, &[sum])
        };
        let mul_add = |printer: &mut Printer, factors: [Id; 2], addend: Id| {
            let product = printer.op("Mul", &factors);
            printer.op("Add", &[product, addend])
        };
        if cell == Cell::Gru {
            let [reset, update] = [0, 1].map(|number| gate(number, "Sigmoid"));
            let [fresh, recalled] = [of_input, of_state].map(|sums| printer.slice(sums, 2 * size, size));
            let new = mul_add(printer, [reset, recalled], fresh);
            let new = printer.op("Tanh", &[new]);
            let gap = printer.op("Sub", &[output, new]);
            return Ok(mul_add(printer, [update, gap], new));
        }
        let ([admit, keep, show], new) = ([0, 1, 3].map(|number| gate(number, "Sigmoid")), gate(2, "Tanh"));
        let (old, admitted) = (printer.slice(state, size, size), printer.op("Mul", &[admit, new]));
        let content = mul_add(printer, [keep, old], admitted);
        let squashed = printer.op("Tanh", &[content]);
        let output = printer.op("Mul", &[show, squashed]);
        Ok(printer.concat(&[output, content], 0))
    }

    fn embed(&mut self, table: Id, input: usize) -> Id {
        let (printer, tokens) = (&mut *self.printer, self.values[input]);
        let rows = printer.by("Max", tokens, 0.0);
        let rows = printer.cast(rows, INT64);
        let is_word = printer.by("GreaterOrEqual", tokens, 0.0);
        let is_word = printer.cast(is_word, FLOAT);
        let factors =
            [printer.op("Gather", &[table, rows]), printer.reshape(is_word, &[self.shapes[input][0], 1])];
        printer.op("Mul", &factors)
    }

    fn locate(&mut self, map: usize, queries: Id) -> Id {
        let ([height, width, channels], printer) =
            ([0, 1, 2].map(|axis| self.shapes[map][axis]), &mut *self.printer);
        let centre = |at: usize, length: usize| (2 * at + 1) as f32 / length as f32 - 1.0;
        let centres: Vec<f32> = (0..height * width)
            .flat_map(|at| [centre(at % width, width), centre(at / width, height)])
            .collect();
        let parts = [
            printer.reals(&[height * width, 2], &centres),
            printer.reshape(self.values[map], &[height * width, channels]),
        ];
        let factors =
            [printer.by("Div", queries, (channels as f32).sqrt()), printer.transpose(parts[1], &[1, 0])];
        let scores = printer.op("MatMul", &factors);
        let factors = [printer.op("Softmax", &[scores]), printer.concat(&parts, 1)];
        printer.op("MatMul", &factors)
    }
}
