//! The engine against the native one, and against each operation's formula and its finite differences.

mod nodes;

use rollcage_contract::settings::read;
use rollcage_contract::{Action, Contract, Image, ObservationGroup, ObservationTerm};
use rollcage_kernels::{Reals, Stream, purpose};
use serde_json::{Value, json};

use super::plain::Plain;
use super::*;
use crate::network::CONTINUES;
use crate::policy::{MEMORY, NEXT_MEMORY};
use crate::toy::packed;
use crate::{Activation, Native, PolicyConfig, images};

/// Seeded numbers from −1 to 1.
fn numbers(name: &str, count: usize) -> Vec<f64> {
    let draw = |number: i32| 2.0 * Stream::of_seed(9).uniform_pair(number, purpose(name))[0].value() - 1.0;
    (0..count as i32).map(draw).collect()
}

fn largest_difference(first: &[f64], second: &[f64]) -> f64 {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

/// The tensors, with those that are `chosen` moved `by` so much along a seeded direction.
fn moved(weights: &Snapshot, chosen: impl Fn(&str) -> bool, by: f64) -> Snapshot {
    let mut moved = weights.clone();
    for (name, tensor) in weights.iter().filter(|(name, _)| chosen(name)) {
        let values = weights.reals(name, &tensor.shape).unwrap();
        let values = values.iter().zip(numbers(name, values.len())).map(|(value, step)| value + by * step);
        moved.insert(name, &tensor.shape, Values::F64(values.collect()));
    }
    moved
}

fn flat(tensors: &Snapshot) -> Vec<f64> {
    tensors.iter().flat_map(|(name, tensor)| tensors.reals(name, &tensor.shape).unwrap()).collect()
}

/// An actor for a set, a history, a plain term and an image of this shape.
fn actor(settings: Value, image: Option<[usize; 3]>) -> Graph {
    let mut terms =
        [("set", 6), ("plain", 2), ("past", 2)].map(|(name, size)| ObservationTerm::new(name, name, size));
    terms[2].history.length = 3;
    let mut action = Action::default();
    ["x", "y"].iter().for_each(|name| action.push(name, "1", [-1.0, 1.0], 0.0));
    let mut contract = Contract::new(1.0, vec![ObservationGroup::new("actor", terms.into())], action);
    contract.images.extend(image.map(|shape| Image::new("eye", shape)));
    let config = PolicyConfig { actor: vec![7], ..read(&settings).unwrap() };
    config.check(&contract).unwrap();
    let [graph, _] = config.graphs(&contract);
    graph
}

#[derive(PartialEq)]
struct Found {
    outputs: Vec<f64>,
    gradients: Snapshot,
    /// Of the graph's first input.
    input_gradients: Vec<f64>,
}

/// A batch, whose loss is the sum of its outputs times seeded numbers.
struct Case {
    graph: Graph,
    weights: Snapshot,
    columns: usize,
    sequence: usize,
    /// Whether a new thread calls for the backward pass.
    changes_thread: bool,
    /// Each input's name and values, and whether they are bytes.
    inputs: Vec<(String, Vec<f64>, bool)>,
}

impl Case {
    fn new(graph: Graph, columns: usize, sequence: usize) -> Self {
        let mut inputs = Vec::new();
        for (position, node) in graph.nodes.iter().enumerate() {
            let values = |name: &str| numbers(name, columns * graph.size(position)).into_iter();
            match node {
                Node::Input { name, .. } => inputs.push((name.clone(), values(name).collect(), false)),
                Node::Image { name, .. } => inputs.push((
                    name.clone(),
                    values(name).map(|x| (128.0 * (x + 1.0)).floor()).collect(),
                    true,
                )),
                _ => {}
            }
        }
        inputs.push((
            CONTINUES.to_owned(),
            numbers(CONTINUES, columns).iter().map(|x| (*x > -0.5).into()).collect(),
            false,
        ));
        let weights = moved(&graph.initial_weights(Stream::of_seed(1), 1.0), |_| true, 0.1);
        Self { graph, weights, columns, sequence, changes_thread: false, inputs }
    }

    fn torch(&self, device: &Device, precision: Precision) -> Found {
        let network = Torch::new(&self.graph, &self.weights, device, precision).unwrap();
        self.on(&mut network.unrolled(self.sequence), device)
    }

    fn on(&self, network: &mut dyn Network, device: &Device) -> Found {
        let (mut before, mut after) = (Layout::new(0), Layout::new(0));
        before.reals("unused", 1);
        let rows: usize = self.inputs.iter().map(|input| input.1.len() / self.columns).sum();
        let mut room = before.clone();
        room.reals("inputs", rows);
        let buffer = |layout: &Layout| device.buffer(layout, self.columns).unwrap();
        let (mut inputs, mut back, mut names) = (buffer(&room), buffer(&room), Vec::new());
        for (name, values, are_bytes) in &self.inputs {
            let size = values.len() / self.columns;
            let field = if *are_bytes {
                let field = before.ints(name, size.div_ceil(4));
                let words =
                    values.chunks(size).flat_map(|image| packed(image.iter().map(|byte| *byte as u8)));
                inputs.write(field, &words.collect::<Vec<_>>()).unwrap();
                images::port(&before, field)
            } else {
                let field = before.reals(name, size);
                inputs.write(field, values).unwrap();
                field
            };
            names.push((name.as_str(), field));
        }
        let ports: Vec<(&str, Reals)> = self
            .graph
            .outputs
            .iter()
            .map(|(name, node)| (name.as_str(), after.reals(name, self.graph.size(*node))))
            .collect();
        let (mut outputs, mut pulls) = (buffer(&after), buffer(&after));
        pulls.write(after.all(), &numbers("pulls", self.columns * after.rows())).unwrap();

        network.forward((&inputs, &names), (&mut outputs, &ports), true).unwrap();
        let mut backward =
            || network.backward((&inputs, &names), (&pulls, &ports), Some((&mut back, &names[..1]))).unwrap();
        if self.changes_thread {
            std::thread::scope(|scope| drop(scope.spawn(backward)));
        } else {
            backward();
        }
        Found {
            outputs: outputs.read(after.all()).unwrap(),
            gradients: network.unpack(&network.gradients()),
            input_gradients: back.read(names[0].1).unwrap(),
        }
    }

    /// The outputs by the formulas, with the first input moved `by` so much along a seeded direction.
    fn plain(&self, weights: &Snapshot, by: f64) -> Vec<f64> {
        let (plain, mut inputs) = (Plain::new(&self.graph, weights), self.inputs.clone());
        let direction = numbers("direction", inputs[0].1.len());
        inputs[0].1.iter_mut().zip(direction).for_each(|(value, step)| *value += by * step);
        let state = self.graph.outputs.iter().position(|output| output.0 == NEXT_MEMORY);
        let mut outputs: Vec<Vec<Vec<f64>>> = Vec::new();
        for column in 0..self.columns {
            let given = |name: &str| {
                let values = &inputs.iter().find(|input| input.0 == name).unwrap().1;
                values.chunks(values.len() / self.columns).nth(column).unwrap().to_vec()
            };
            let carried = || {
                outputs[column - TILE][state.unwrap()]
                    .iter()
                    .map(|value| value * given(CONTINUES)[0])
                    .collect()
            };
            let is_later = !(column / TILE).is_multiple_of(self.sequence);
            let found = plain.run(|name| if name == MEMORY && is_later { carried() } else { given(name) });
            outputs.push(found);
        }
        outputs.concat().concat()
    }

    fn check(&self) {
        const STEP: f64 = 1e-7;
        let found = self.torch(&Device::cpu(2).unwrap(), Precision::F32);
        // The outputs are of size 1, and a few layers of single-precision sums deep.
        assert!(largest_difference(&found.outputs, &self.plain(&self.weights, 0.0)) < 1e-5);

        let pulls = numbers("pulls", found.outputs.len());
        let agree = |gradient: &[f64], direction: &str, outputs: &dyn Fn(f64) -> Vec<f64>| {
            let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            let slope = dot(gradient, &numbers(direction, gradient.len()));
            let expected = (dot(&outputs(STEP), &pulls) - dot(&outputs(-STEP), &pulls)) / (2.0 * STEP);
            assert!(
                (slope - expected).abs() < 2e-4 + 2e-5 * expected.abs(),
                "{direction}: {slope} for {expected}"
            );
        };
        for (name, tensor) in self.weights.iter() {
            let gradient = found.gradients.reals(name, &tensor.shape).unwrap();
            agree(&gradient, name, &|by| self.plain(&moved(&self.weights, |other| other == name, by), 0.0));
        }
        agree(&found.input_gradients, "direction", &|by| self.plain(&self.weights, by));
    }
}

#[test]
fn the_two_engines_give_the_same_outputs_and_gradients_for_a_perceptron() {
    let device = Device::cpu(2).unwrap();
    for function in [Activation::Tanh, Activation::Elu, Activation::Relu] {
        let case = Case::new(
            Graph::mlp(("in", 22), &[64, 64], function, ("out", 4)).with_parameter("free", 4),
            1001,
            1,
        );
        let native = case.on(&mut Native::new(&case.graph, &case.weights, &device).unwrap(), &device);
        let [native, torch] = [native, case.torch(&device, Precision::F32)]
            .map(|found| [found.outputs, flat(&found.gradients), found.input_gradients]);
        for (what, (native, torch)) in
            ["outputs", "gradients", "input gradients"].iter().zip(native.iter().zip(&torch))
        {
            let share =
                largest_difference(native, torch) / largest_difference(native, &vec![0.0; native.len()]);
            println!("{function:?}: the {what} differ by {share:.1e} of the largest");
            // Both round to 6e-8 at each operation, and add in orders of their own.
            assert!(share < 2e-6);
        }
    }
}

fn layers(layers: &[[usize; 3]]) -> Value {
    let layers: Vec<Value> = layers
        .iter()
        .map(|[channels, kernel, stride]| json!({"channels": channels, "kernel": kernel, "stride": stride}))
        .collect();
    json!({"vision": {"layers": layers, "features": 5}})
}

#[test]
fn convolutions_follow_their_formula_whether_or_not_they_fit_the_image() {
    for (shape, sizes) in [
        ([9, 7, 3], [[4, 3, 2], [3, 2, 1]]),
        ([8, 12, 1], [[5, 4, 4], [3, 2, 2]]),
        ([8, 16, 3], [[2, 4, 4], [3, 2, 2]]),
        ([6, 6, 1], [[3, 3, 3], [3, 1, 1]]),
        ([1, 5, 1], [[2, 4, 3], [2, 3, 3]]),
    ] {
        Case::new(actor(layers(&sizes), Some(shape)), 37, 1).check();
    }
}

#[test]
fn an_encoder_sees_every_pixel_at_any_resolution() {
    for length in 1..14 {
        for [kernel, stride] in [[4, 4], [3, 2], [8, 5], [1, 1]] {
            let graph = actor(layers(&[[1, kernel, stride]]), Some([length, 1, 1]));
            let Node::Convolution { padding: [padding, _], .. } = graph.nodes[2] else { panic!("{graph:?}") };
            assert!((graph.shape(2)[0] - 1) * stride + kernel >= padding + length && padding < kernel);
        }
    }
}

#[test]
fn recurrent_cells_follow_their_formulas_through_time_and_restarts() {
    for cell in ["gru", "lstm"] {
        let graph = actor(json!({"memory": {"cell": cell, "size": 5}}), None);
        Case::new(graph.clone(), 20, 1).check();
        Case::new(graph, 5 * 4 * TILE, 4).check();
    }
}

fn attention() -> Value {
    json!({"sets": {"set": 2}, "histories": ["past"], "width": 6, "heads": 2, "layers": 2})
}

#[test]
fn attention_follows_its_formula_and_knows_the_order_of_a_history_but_not_of_a_set() {
    let mut case = Case::new(actor(json!({"attention": attention()}), None), 21, 1);
    case.check();
    let mut change_from_swapping = |first: usize| {
        let before = case.torch(&Device::cpu(1).unwrap(), Precision::F32).outputs;
        case.inputs[0].1.chunks_mut(14).for_each(|column| column[first..first + 4].rotate_left(2));
        largest_difference(&before, &case.torch(&Device::cpu(1).unwrap(), Precision::F32).outputs)
    };
    assert!(change_from_swapping(0) < 1e-5 && change_from_swapping(8) > 1e-3);
}

fn everything() -> Case {
    Case::new(
        actor(json!({"attention": attention(), "memory": {"size": 8}}), Some([16, 24, 3])),
        24 * TILE,
        2,
    )
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let case = everything();
    for precision in [Precision::F32, Precision::Bf16] {
        assert!(
            case.torch(&Device::cpu(1).unwrap(), precision)
                == case.torch(&Device::cpu(3).unwrap(), precision)
        );
    }
}

#[test]
fn bfloat16_is_near_single_precision() {
    let (case, device) = (everything(), Device::cpu(2).unwrap());
    let [fine, coarse] = [Precision::F32, Precision::Bf16].map(|precision| case.torch(&device, precision));
    let length = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>().sqrt();
    for (fine, coarse) in [(fine.outputs, coarse.outputs), (flat(&fine.gradients), flat(&coarse.gradients))] {
        let error: Vec<f64> = fine.iter().zip(coarse).map(|(a, b)| a - b).collect();
        // It rounds to 0.4%, which also switches a few ReLUs over.
        assert!(
            (1e-4..0.1).contains(&(length(&error) / length(&fine))),
            "{}",
            length(&error) / length(&fine)
        );
    }
}

#[test]
fn an_unsound_graph_a_missing_tensor_and_a_device_that_libtorch_cannot_reach_are_named() {
    let Case { mut graph, weights, .. } = Case::new(actor(json!({}), Some([4, 4, 1])), 1, 1);
    let error = |graph: &Graph, weights: &Snapshot, device: rollcage_kernels::Result<Device>| {
        Torch::new(graph, weights, &device.unwrap(), Precision::F32).err().unwrap().to_string()
    };
    assert!(error(&graph, &Snapshot::default(), Device::cpu(1)).contains("`vision.eye.0.weight` is missing"));
    assert!(
        error(&graph, &weights, Device::reference(1)).contains("only on the CPU's f32 lanes and on CUDA")
    );
    graph.nodes[3] = Node::Add { inputs: [0, 1] };
    assert!(error(&graph, &weights, Device::cpu(1)).contains("node 3 is unsound"));
}
