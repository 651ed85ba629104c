//! The native engine, against the graph worked out plainly in double precision.

use rollcage_kernels::{Device, InstructionSet, Layout, Snapshot, Stream, Values};
use rollcage_policies::{Activation, Graph, Native, NativeOnGpu, Network, Node};

fn numbers(purpose: i32, count: usize) -> Vec<f64> {
    (0..count as i32)
        .map(|number| 2.0 * Stream::of_seed(9).uniform_pair(number, purpose)[0].value() - 1.0)
        .collect()
}

fn plain(graph: &Graph, weights: &Snapshot, inputs: &[f64]) -> Vec<f64> {
    let tensors: Vec<[Vec<f64>; 2]> = (graph.nodes.iter())
        .map(|node| match node {
            Node::Parameter { name, size } => [weights.reals(name, &[*size]).unwrap(), Vec::new()],
            Node::Linear { name, input, size } => [
                weights.reals(&format!("{name}.weight"), &[*size, graph.size(*input)]).unwrap(),
                weights.reals(&format!("{name}.bias"), &[*size]).unwrap(),
            ],
            _ => Default::default(),
        })
        .collect();
    let one = |sample: &[f64]| {
        let mut values: Vec<Vec<f64>> = Vec::new();
        for (node, [matrix, bias]) in graph.nodes.iter().zip(&tensors) {
            values.push(match node {
                Node::Input { .. } => sample.to_vec(),
                Node::Parameter { .. } => matrix.clone(),
                Node::Linear { input, .. } => (matrix.chunks(values[*input].len()).zip(bias))
                    .map(|(row, bias)| {
                        bias + row.iter().zip(&values[*input]).map(|(a, b)| a * b).sum::<f64>()
                    })
                    .collect(),
                Node::Activation { function, input } => (values[*input].iter())
                    .map(|x| match function {
                        Activation::Tanh => x.tanh(),
                        Activation::Elu if *x < 0.0 => x.exp_m1(),
                        _ => x.max(0.0),
                    })
                    .collect(),
                _ => unreachable!("a perceptron has no other operation"),
            });
        }
        graph.outputs.iter().flat_map(|output| values[output.1].clone()).collect::<Vec<_>>()
    };
    inputs.chunks(graph.size(0)).flat_map(one).collect()
}

struct Case {
    graph: Graph,
    weights: Snapshot,
    inputs: Vec<f64>,
    /// The loss is the sum of the outputs times these.
    pulls: Vec<f64>,
}

/// The tensors moved along a seeded direction, and that direction's product with `gradients`.
fn moved(weights: &Snapshot, name: Option<&str>, by: f64, gradients: &Snapshot) -> (Snapshot, f64) {
    let (mut moved, mut slope) = (weights.clone(), 0.0);
    for (tensor, held) in weights.iter().filter(|(tensor, _)| name.is_none_or(|name| name == *tensor)) {
        let values = weights.reals(tensor, &held.shape).unwrap();
        let direction = numbers(2, values.len());
        slope += gradients
            .reals(tensor, &held.shape)
            .unwrap()
            .iter()
            .zip(&direction)
            .map(|(a, b)| a * b)
            .sum::<f64>();
        moved.insert(
            tensor,
            &held.shape,
            Values::F64(values.iter().zip(direction).map(|(value, step)| value + by * step).collect()),
        );
    }
    (moved, slope)
}

impl Case {
    fn new(inputs: usize, hidden: &[usize], outputs: usize, function: Activation, columns: usize) -> Self {
        let graph = Graph::mlp(("in", inputs), hidden, function, ("out", outputs)).with_parameter("free", 2);
        let weights = graph.initial_weights(Stream::of_seed(1), 1.0);
        let weights = moved(&weights, None, 0.1, &weights).0;
        Self {
            graph,
            weights,
            inputs: numbers(0, columns * inputs),
            pulls: numbers(1, columns * (outputs + 2)),
        }
    }

    fn native(&self, device: &Device) -> (Vec<f64>, Snapshot, Vec<f64>) {
        self.through(&mut Native::new(&self.graph, &self.weights, device).unwrap(), device)
    }

    /// The outputs, the parameters' gradients and the inputs' gradients.
    fn through(&self, network: &mut dyn Network, device: &Device) -> (Vec<f64>, Snapshot, Vec<f64>) {
        let (size, mut before, mut after) = (self.graph.size(0), Layout::new(0), Layout::new(0));
        let (_, input) = (before.reals("other", 1), before.reals("in", size));
        let ports = [
            ("out", after.reals("out", self.graph.size(self.graph.outputs[0].1))),
            ("free", after.reals("free", 2)),
        ];
        let buffer = |layout| device.buffer(layout, self.inputs.len() / size).unwrap();
        let (mut inputs, mut back, mut outputs, mut pulls) =
            (buffer(&before), buffer(&before), buffer(&after), buffer(&after));
        inputs.write(input, &self.inputs).unwrap();
        pulls.write(after.all(), &self.pulls).unwrap();

        let input_port = [("in", input)];
        network.forward((&inputs, &input_port), (&mut outputs, &ports), true).unwrap();
        network.backward((&inputs, &input_port), (&pulls, &ports), Some((&mut back, &input_port))).unwrap();
        (outputs.read(after.all()).unwrap(), network.unpack(&network.gradients()), back.read(input).unwrap())
    }

    fn loss(&self, weights: &Snapshot, inputs: &[f64]) -> f64 {
        plain(&self.graph, weights, inputs).iter().zip(&self.pulls).map(|(output, pull)| output * pull).sum()
    }
}

fn odd_cases() -> [Case; 4] {
    [
        Case::new(22, &[64, 64], 4, Activation::Tanh, 300),
        Case::new(1, &[1], 1, Activation::Tanh, 1),
        Case::new(70, &[37, 113, 5], 19, Activation::Elu, 77),
        Case::new(3, &[20], 1, Activation::Relu, 1030),
    ]
}

fn assert_right(case: &Case, (outputs, gradients, input_gradients): (Vec<f64>, Snapshot, Vec<f64>)) {
    const STEP: f64 = 1e-7;
    let expected = plain(&case.graph, &case.weights, &case.inputs);
    assert!(outputs.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 5e-6));

    // Each slope sums thousands of single-precision products of size 1 or so.
    let agree = |slope: f64, ends: [f64; 2], what: &str| {
        let expected = (ends[0] - ends[1]) / (2.0 * STEP);
        assert!((slope - expected).abs() < 2e-4 + 1e-5 * expected.abs(), "{what}: {slope} for {expected}");
    };
    for (name, _) in case.weights.iter() {
        let [ahead, behind] = [STEP, -STEP].map(|by| moved(&case.weights, Some(name), by, &gradients));
        agree(ahead.1, [&ahead.0, &behind.0].map(|weights| case.loss(weights, &case.inputs)), name);
    }
    let direction = numbers(3, case.inputs.len());
    let shifted = |by: f64| {
        case.inputs.iter().zip(&direction).map(|(input, step)| input + by * step).collect::<Vec<_>>()
    };
    let slope = input_gradients.iter().zip(&direction).map(|(a, b)| a * b).sum();
    agree(slope, [STEP, -STEP].map(|by| case.loss(&case.weights, &shifted(by))), "the input");
}

#[test]
fn outputs_and_gradients_are_right_for_odd_sizes_on_every_instruction_set() {
    for case in odd_cases() {
        for set in InstructionSet::available() {
            assert_right(&case, case.native(&Device::cpu_with(set, 2).unwrap()));
        }
    }
}

/// One network takes a larger batch first, whose values are then still in its buffers.
fn the_kernels_are_right_on(device: &Device, cases: &[Case]) {
    for case in cases {
        let mut network = NativeOnGpu::new(&case.graph, &case.weights, device).unwrap();
        let (graph, weights) = (case.graph.clone(), case.weights.clone());
        let larger = Case { graph, weights, inputs: case.inputs.repeat(3), pulls: case.pulls.repeat(3) };
        larger.through(&mut network, device);
        assert_right(case, case.through(&mut network, device));
    }
}

#[test]
fn the_kernels_for_a_gpu_are_right_on_the_cpu() {
    the_kernels_are_right_on(&Device::cpu(2).unwrap(), &odd_cases());
}

#[test]
#[ignore = "needs NVRTC and a C++ compiler"]
fn the_kernels_for_a_gpu_are_right_on_cuda() {
    the_kernels_are_right_on(&Device::cuda_on_host().unwrap(), &odd_cases()[2..]);
}

#[test]
fn results_depend_on_neither_the_threads_nor_the_width_of_the_vectors() {
    let case = Case::new(22, &[64, 64], 4, Activation::Tanh, 3000);
    let expected = case.native(&Device::cpu(1).unwrap());
    // SSE2 has no fused multiply-add, so it rounds otherwise.
    let fused = InstructionSet::available().into_iter().filter(|set| set.to_string() != "SSE2");
    for device in fused.map(|set| Device::cpu_with(set, 5)).chain([Device::cpu(2)]) {
        assert!(case.native(&device.unwrap()) == expected);
    }
}

#[test]
fn a_missing_or_misshapen_tensor_is_named() {
    let Case { graph, mut weights, .. } = Case::new(3, &[4], 2, Activation::Tanh, 1);
    let error = |weights: &Snapshot| {
        Native::new(&graph, weights, &Device::cpu(1).unwrap()).err().unwrap().to_string()
    };
    assert!(error(&Snapshot::default()).contains("`free` is missing"));
    weights.insert("out.bias", &[3], Values::F32(vec![0.0; 3]));
    assert!(error(&weights).contains("`out.bias` has the shape [3], not [2]"));
}
