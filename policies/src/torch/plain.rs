//! A graph's operations from their formulas, for one sample in double precision.

use std::collections::HashMap;

use rollcage_kernels::Snapshot;

use crate::{Activation, Cell, Graph, Node};

pub(super) struct Plain<'a> {
    graph: &'a Graph,
    shapes: Vec<Vec<usize>>,
    /// Each node's tensors, by the last part of their names.
    tensors: Vec<HashMap<String, Vec<f64>>>,
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

fn affine(weight: &[f64], bias: &[f64], input: &[f64]) -> Vec<f64> {
    weight.chunks(input.len()).zip(bias).map(|(row, bias)| bias + dot(row, input)).collect()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// ½ + φ(x)·(x + x³/3 + x⁵/15 + …), which is smooth to the last digits, as finite differences need.
fn normal_distribution(x: f64) -> f64 {
    let terms =
        (1..200).scan(x, |term, n| Some(std::mem::replace(term, *term * x * x / f64::from(2 * n + 1))));
    0.5 + terms.sum::<f64>() * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()
}

impl<'a> Plain<'a> {
    pub(super) fn new(graph: &'a Graph, weights: &Snapshot) -> Self {
        let mut tensors = vec![HashMap::new(); graph.nodes.len()];
        for tensor in graph.tensors() {
            let part = tensor.name.rsplit('.').next().unwrap().to_owned();
            tensors[tensor.node].insert(part, weights.reals(&tensor.name, &tensor.shape).unwrap());
        }
        Self { graph, shapes: graph.shapes().unwrap(), tensors }
    }

    /// Each output, from the inputs by their names. An image is given as its bytes' values.
    pub(super) fn run(&self, input: impl Fn(&str) -> Vec<f64>) -> Vec<Vec<f64>> {
        let mut values: Vec<Vec<f64>> = Vec::new();
        for (position, node) in self.graph.nodes.iter().enumerate() {
            values.push(match node {
                Node::Input { name, .. } => input(name),
                Node::Image { name, .. } => input(name).iter().map(|byte| byte / 255.0).collect(),
                _ => self.operation(position, &values),
            });
        }
        self.graph.outputs.iter().map(|output| values[output.1].clone()).collect()
    }

    fn operation(&self, position: usize, values: &[Vec<f64>]) -> Vec<f64> {
        let (own, shape) = (&self.tensors[position], &self.shapes[position]);
        let rows = |node: &usize| values[*node].chunks(*self.shapes[*node].last().unwrap());
        let count: usize = shape.iter().product();
        match &self.graph.nodes[position] {
            Node::Input { .. } | Node::Image { .. } => unreachable!("inputs are given"),
            Node::Parameter { .. } => own.values().next().unwrap().clone(),
            Node::Linear { input, .. } => {
                rows(input).flat_map(|row| affine(&own["weight"], &own["bias"], row)).collect()
            }
            Node::Activation { function, input } => (values[*input].iter())
                .map(|x| match function {
                    Activation::Tanh => x.tanh(),
                    Activation::Elu if *x < 0.0 => x.exp_m1(),
                    _ => x.max(0.0),
                })
                .collect(),
            Node::Convolution { input, kernel, stride, padding, .. } => {
                let [height, width, depth] = self.shapes[*input][..] else { unreachable!("it is an image") };
                let patch = |pixel: usize| -> Vec<f64> {
                    let entry = |entry: usize| {
                        let row =
                            (pixel / shape[1] * stride + entry / kernel % kernel).wrapping_sub(padding[0]);
                        let column = (pixel % shape[1] * stride + entry % kernel).wrapping_sub(padding[1]);
                        let is_inside = row < height && column < width;
                        if is_inside {
                            values[*input][(row * width + column) * depth + entry / (kernel * kernel)]
                        } else {
                            0.0
                        }
                    };
                    (0..depth * kernel * kernel).map(entry).collect()
                };
                (0..shape[0] * shape[1])
                    .flat_map(|pixel| affine(&own["weight"], &own["bias"], &patch(pixel)))
                    .collect()
            }
            Node::Reshape { input, .. } | Node::Detach { input } => values[*input].clone(),
            Node::Slice { input, start, size } => values[*input][start * count / size..][..count].to_vec(),
            Node::Concat { inputs } => inputs.iter().flat_map(|input| values[*input].clone()).collect(),
            Node::Add { inputs: [a, b] } => values[*a].iter().zip(&values[*b]).map(|(a, b)| a + b).collect(),
            Node::Mean { input } => (0..count).map(|entry| mean(rows(input).map(|row| row[entry]))).collect(),
            Node::LayerNorm { input, .. } => (rows(input))
                .flat_map(|row| {
                    let middle = mean(row.iter().copied());
                    let deviation = (mean(row.iter().map(|x| (x - middle).powi(2))) + 1e-5).sqrt();
                    (0..row.len())
                        .map(move |at| (row[at] - middle) / deviation * own["weight"][at] + own["bias"][at])
                })
                .collect(),
            node @ (Node::Attention { query, key, value, heads }
            | Node::MaskedAttention { query, key, value, heads, .. }) => {
                let each = shape[1] / heads;
                let is_heeded = |at: usize| !matches!(node, Node::MaskedAttention { mask, .. } if values[*mask][at] < 0.0);
                let pairs = || {
                    rows(key).zip(rows(value)).enumerate().filter(|pair| is_heeded(pair.0)).map(|pair| pair.1)
                };
                let entry = |query: &[f64], at: usize| {
                    let head = at / each * each..(at / each + 1) * each;
                    let score = |key: &[f64]| {
                        (dot(&query[head.clone()], &key[head.clone()]) / (each as f64).sqrt()).exp()
                    };
                    let total: f64 = pairs().map(|(key, _)| score(key)).sum();
                    pairs().map(|(key, value)| score(key) / total * value[at]).sum::<f64>()
                };
                rows(query).flat_map(|query| (0..shape[1]).map(move |at| entry(query, at))).collect()
            }
            Node::Recurrent { cell, input, state, .. } => {
                let (size, state) = (count / cell.parts().0, &values[*state]);
                let new = affine(&own["weight_ih"], &own["bias_ih"], &values[*input]);
                let old = affine(&own["weight_hh"], &own["bias_hh"], &state[..size]);
                let sum = |gate: usize, at: usize| new[gate * size + at] + old[gate * size + at];
                let gru = |at: usize| {
                    let (reset, keep) = (sigmoid(sum(0, at)), sigmoid(sum(1, at)));
                    (1.0 - keep) * (new[2 * size + at] + reset * old[2 * size + at]).tanh() + keep * state[at]
                };
                let stored = |at: usize| {
                    sigmoid(sum(1, at)) * state[size + at] + sigmoid(sum(0, at)) * sum(2, at).tanh()
                };
                match cell {
                    Cell::Gru => (0..size).map(gru).collect(),
                    Cell::Lstm => (0..size)
                        .map(|at| sigmoid(sum(3, at)) * stored(at).tanh())
                        .chain((0..size).map(stored))
                        .collect(),
                }
            }
            Node::Embedding { input, size, .. } => (values[*input].iter())
                .flat_map(|token| match *token as isize {
                    -1 => vec![0.0; *size],
                    row => own["weight"][row as usize * size..][..*size].to_vec(),
                })
                .collect(),
            Node::Locate { map, queries } => {
                let [height, width, depth] = self.shapes[*map][..] else { unreachable!("it is an image") };
                let found = |query: &[f64]| {
                    let (mut sums, mut total) = (vec![0.0; 2 + depth], 0.0);
                    for (at, pixel) in rows(map).enumerate() {
                        let share = (dot(query, pixel) / (depth as f64).sqrt()).exp();
                        let place = [(at % width, width), (at / width, height)]
                            .map(|(at, length)| 2.0 * (at as f64 + 0.5) / length as f64 - 1.0);
                        sums.iter_mut().zip(place.iter().chain(pixel)).for_each(|(sum, x)| *sum += share * x);
                        total += share;
                    }
                    sums.into_iter().map(move |sum| sum / total)
                };
                rows(queries).flat_map(found).collect()
            }
            Node::MaxPool { input, kernel, stride, padding } => {
                let [height, width, depth] = self.shapes[*input][..] else { unreachable!("it is an image") };
                let span = |at: usize, length: usize| {
                    (at * stride).saturating_sub(*padding)..(at * stride + kernel - padding).min(length)
                };
                let greatest = |at: usize| {
                    let (row, column) = (at / depth / shape[1], at / depth % shape[1]);
                    let pixels = span(row, height)
                        .flat_map(|row| span(column, width).map(move |column| row * width + column));
                    pixels.map(|pixel| values[*input][pixel * depth + at % depth]).fold(f64::MIN, f64::max)
                };
                (0..count).map(greatest).collect()
            }
            Node::MeanPool { input, size } => {
                let (width, depth, mut means) = (shape[1] * size, shape[2], vec![0.0; count]);
                for (at, value) in values[*input].iter().enumerate() {
                    let square = at / depth / width / size * shape[1] + at / depth % width / size;
                    means[square * depth + at % depth] += value / (size * size) as f64;
                }
                means
            }
            Node::Affine { input, scale, shift } => (values[*input].iter().enumerate())
                .map(|(at, x)| x * scale[at % scale.len()] + shift[at % scale.len()])
                .collect(),
            Node::Gelu { input } => values[*input].iter().map(|x| x * normal_distribution(*x)).collect(),
            Node::UnitLength { input } => {
                rows(input).flat_map(|row| row.iter().map(|x| x / dot(row, row).sqrt().max(1e-12))).collect()
            }
        }
    }
}
