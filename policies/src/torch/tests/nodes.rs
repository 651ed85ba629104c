//! The nodes that read tokens and feature maps.

use rollcage_kernels::InstructionSet;

use super::*;

fn input(graph: &mut Graph, name: &str, shape: &[usize]) -> usize {
    let input = graph.push(Node::Input { name: name.to_owned(), size: shape.iter().product() });
    graph.push(Node::Reshape { input, shape: shape.to_vec() })
}

/// A batch for a graph whose output is this node.
fn ending(mut graph: Graph, node: Node, columns: usize) -> Case {
    let node = graph.push(node);
    graph.outputs.push(("out".to_owned(), node));
    Case::new(graph, columns, 1)
}

fn run(case: &Case, precision: Precision) -> Found {
    case.torch(&Device::cpu(2).unwrap(), precision)
}

/// Three of five words, or padding, say what to look for in a convolution of a 4 × 6 image.
fn looking() -> Case {
    let mut graph = Graph::default();
    let (image, input) = (input(&mut graph, "image", &[4, 6, 2]), input(&mut graph, "tokens", &[3]));
    let words = graph.push(Node::Embedding { name: "words".to_owned(), input, count: 5, size: 7 });
    let (queries, name) = (graph.linear("queries", words, 4), "map".to_owned());
    let map = graph.push(Node::Convolution {
        name,
        input: image,
        channels: 4,
        kernel: 2,
        stride: 1,
        padding: [0, 0],
    });
    let mut case = ending(graph, Node::Locate { map, queries }, 37);
    case.inputs[1].1.iter_mut().for_each(|token| *token = (3.0 * *token + 2.0).floor());
    case
}

#[test]
fn embedding_and_locating_follow_their_formulas_and_bfloat16_is_near() {
    let case = looking();
    case.check();
    let [fine, coarse] = [Precision::F32, Precision::Bf16].map(|precision| run(&case, precision));
    // bfloat16 rounds the map and the queries by 0.4%.
    assert!((1e-5..0.05).contains(&largest_difference(&fine.outputs, &coarse.outputs)));
    let (fine, coarse) = (flat(&fine.gradients), flat(&coarse.gradients));
    assert!(largest_difference(&fine, &coarse) < 0.02 * largest_difference(&fine, &vec![0.0; fine.len()]));
}

/// Two points are found in a perceptron of each pixel, and say what to look for in a second such map.
fn looking_twice(function: Activation, hidden: usize, is_deep: bool) -> Case {
    let mut graph = Graph::default();
    let (mut image, mut queries) =
        (input(&mut graph, "image", &[5, 7, 3]), input(&mut graph, "queries", &[2, 6]));
    let layer = |graph: &mut Graph, name: String, input: usize, [channels, kernel]: [usize; 2]| {
        graph.push(Node::Convolution { name, input, channels, kernel, stride: 1, padding: [0, 0] })
    };
    if is_deep {
        image = layer(&mut graph, "stem".to_owned(), image, [4, 2]);
    }
    let bytes = graph.push(Node::Image { name: "bytes".to_owned(), shape: [4, 4, 1] });
    for (number, image) in [image, bytes].into_iter().enumerate() {
        let input = layer(&mut graph, format!("first{number}"), image, [hidden, 1]);
        let input = graph.push(Node::Activation { function, input });
        let map = layer(&mut graph, format!("last{number}"), input, [5, 1]);
        let asked = graph.linear(&format!("queries{number}"), queries, 5);
        queries = graph.push(Node::Locate { map, queries: asked });
        graph.outputs.push((format!("found{number}"), queries));
    }
    Case::new(graph, 37, 1)
}

#[test]
fn locating_in_a_perceptron_of_each_pixel_follows_the_formula_by_the_shortcut_too() {
    let set = InstructionSet::available()[0];
    for (function, hidden, is_deep) in
        [(Activation::Relu, 32, false), (Activation::Tanh, 14, true), (Activation::Elu, 3, false)]
    {
        let mut case = looking_twice(function, hidden, is_deep);
        let shortcuts = Shortcut::all_in(&case.graph, set);
        assert_eq!(shortcuts.len(), 2);
        case.check();

        // A map that is wanted must be made.
        case.graph.outputs.push(("map".to_owned(), shortcuts[0].skipped[2]));
        assert_eq!(Shortcut::all_in(&case.graph, set).len(), 1);
        case.check();
    }
}

#[test]
fn a_layer_below_the_shortcut_learns_when_no_input_has_a_gradient() {
    let mut case = looking_twice(Activation::Relu, 8, true);
    let with = run(&case, Precision::F32).gradients;
    // The gradient is asked of the first of these, and bytes have none.
    case.inputs.swap(0, 2);
    assert!(case.inputs[0].2 && run(&case, Precision::F32).gradients == with);
    assert!(flat(&with.part("stem")).iter().all(|slope| *slope != 0.0));
}

#[test]
fn the_thread_of_a_backward_pass_changes_no_bit_where_many_gradients_meet() {
    let mut graph = looking_twice(Activation::Relu, 8, true).graph;
    let stem = graph.nodes.iter().position(|node| matches!(node, Node::Convolution { .. })).unwrap();
    for name in ["a", "b", "c"] {
        let output = graph.linear(name, stem, 2);
        graph.outputs.push((name.to_owned(), output));
    }
    // One tile is one share, which runs on the thread that calls.
    let mut case = Case::new(graph, TILE, 1);
    let here = [(); 2].map(|()| run(&case, Precision::F32));
    case.changes_thread = true;
    assert!(here[0] == here[1] && run(&case, Precision::F32) == here[0]);
}

#[test]
fn an_embedding_gives_its_rows_exactly_and_starts_with_unit_variance() {
    let mut graph = Graph::default();
    let input = input(&mut graph, "tokens", &[3]);
    let mut case =
        ending(graph, Node::Embedding { name: "words".to_owned(), input, count: 3000, size: 2 }, 1);
    let first = flat(&case.graph.initial_weights(Stream::of_seed(1), 0.01));
    assert!((first.iter().map(|value| value * value).sum::<f64>() / 6000.0 - 1.0).abs() < 0.05);

    case.weights.insert("words.weight", &[3000, 2], Values::F64((1..=6000).map(f64::from).collect()));
    case.inputs[0].1 = vec![2999.0, -1.0, 0.0];
    for precision in [Precision::F32, Precision::Bf16] {
        assert_eq!(run(&case, precision).outputs, [5999.0, 6000.0, 0.0, 0.0, 1.0, 2.0]);
    }
}

#[test]
fn a_number_that_is_no_token_is_named() {
    let (mut graph, mut layout, device) = (Graph::default(), Layout::new(0), Device::cpu(1).unwrap());
    let input = input(&mut graph, "tokens", &[1]);
    let case = ending(graph, Node::Embedding { name: "words".to_owned(), input, count: 5, size: 1 }, 1);
    let mut network = Torch::new(&case.graph, &case.weights, &device, Precision::F32).unwrap();
    let ports = ["tokens", "out"].map(|name| (name, layout.reals(name, 1)));
    let [mut inputs, mut outputs] = [(); 2].map(|()| device.buffer(&layout, 1).unwrap());
    for token in [5.0, -2.0, 0.5, f64::NAN] {
        inputs.write(ports[0].1, &[token]).unwrap();
        let error = network.forward((&inputs, &ports), (&mut outputs, &ports), false).unwrap_err();
        assert_eq!(error.to_string(), format!("`words` has the tokens 0 to 4, and was given {token}"));
    }
}

#[test]
fn a_query_finds_the_centre_of_the_pixel_that_matches_it_or_else_the_middle() {
    let mut graph = Graph::default();
    let (map, queries) = (input(&mut graph, "map", &[2, 4, 2]), input(&mut graph, "queries", &[3, 2]));
    let mut case = ending(graph, Node::Locate { map, queries }, 1);
    // The first channel is lit at the top right, and the second in the bottom row's second pixel.
    case.inputs[0].1 = (0..16).map(|at| f64::from(at == 2 * 3 || at == 2 * 5 + 1)).collect();
    case.inputs[1].1 = vec![100.0, 0.0, 0.0, 100.0, 0.0, 0.0];
    let expected = [[0.75, -0.5, 1.0, 0.0], [-0.25, 0.5, 0.0, 1.0], [0.0, 0.0, 0.125, 0.125]].concat();
    assert!(largest_difference(&run(&case, Precision::F32).outputs, &expected) < 1e-6);

    case.graph.push(Node::Locate { map: queries, queries });
    assert!(case.graph.shapes().is_err());
}

#[test]
fn pooling_scaling_and_smoothing_follow_their_formulas() {
    for (kernel, stride, padding) in [(3, 2, 1), (2, 2, 0)] {
        let mut graph = Graph::default();
        let input = input(&mut graph, "image", &[5, 6, 2]);
        let input = graph.push(Node::Affine { input, scale: vec![2.0, -0.5], shift: vec![-1.5, 0.3] });
        let input = graph.push(Node::MaxPool { input, kernel, stride, padding });
        let input = graph.linear("mix", input, 3);
        let input = graph.push(Node::Gelu { input });
        let input = graph.push(Node::Affine { input, scale: vec![1.5], shift: vec![0.5] });
        ending(graph, Node::UnitLength { input }, 19).check();
    }
}

#[test]
fn the_mean_of_squares_follows_its_formula_for_bytes_and_for_reals() {
    let mut graph = Graph::default();
    let shade = input(&mut graph, "shade", &[2, 4, 3]);
    let input = graph.push(Node::Image { name: "image".to_owned(), shape: [6, 12, 3] });
    let inputs = [shade, graph.push(Node::MeanPool { input, size: 3 })];
    let input = graph.push(Node::Add { inputs });
    let input = graph.linear("mix", input, 2);
    let mut case = ending(graph, Node::MeanPool { input, size: 2 }, 19);
    case.check();
    case.graph.push(Node::MeanPool { input, size: 4 });
    assert!(case.graph.shapes().is_err());
}

#[test]
fn masked_attention_follows_its_formula_even_where_all_is_masked() {
    let mut graph = Graph::default();
    let (tokens, mask) = (input(&mut graph, "tokens", &[3, 4]), input(&mut graph, "mask", &[3]));
    let [query, key, value] = ["query", "key", "value"].map(|name| graph.linear(name, tokens, 4));
    let mut case = ending(graph, Node::MaskedAttention { query, key, value, heads: 2, mask }, 37);
    case.inputs[1].1[..6].copy_from_slice(&[-1.0, -1.0, -1.0, 0.0, 0.0, -1.0]);
    case.check();

    case.graph.push(Node::MaskedAttention { query, key, value, heads: 2, mask: tokens });
    assert!(case.graph.shapes().is_err());
}

#[test]
fn frozen_tensors_are_weights_but_not_parameters_and_change_no_other_gradient() {
    let case = |is_frozen: bool| {
        let mut graph = Graph::default();
        let input = input(&mut graph, "in", &[3]);
        let shared = graph.linear("shared", input, 4);
        let input = graph.linear("behind", shared, 4);
        let input = graph.push(Node::Gelu { input });
        let input = graph.push(Node::Add { inputs: [input, input] });
        let input = if is_frozen { graph.push(Node::Detach { input }) } else { input };
        let input = graph.push(Node::Add { inputs: [input, shared] });
        ending(graph, Node::Linear { name: "last".to_owned(), input, size: 2 }, 37)
    };
    let (frozen, free) = (case(true), case(false));
    let [with, without] = [&frozen, &free].map(|case| run(case, Precision::F32));
    assert!(with.outputs == without.outputs && with.gradients.part("last") == without.gradients.part("last"));
    assert!(with.gradients.part("shared") != without.gradients.part("shared"));
    assert_eq!(flat(&with.gradients.part("behind")).len(), 0);
    assert_eq!([&frozen, &free].map(|case| case.graph.parameter_count()), [26, 46]);

    // Loading replaces frozen tensors too, and an update leaves them.
    let device = Device::cpu(1).unwrap();
    let other = frozen.graph.initial_weights(Stream::of_seed(2), 1.0);
    let mut network = Torch::new(&frozen.graph, &other, &device, Precision::F32).unwrap();
    assert!(network.weights() == other && frozen.on(&mut network, &device) != with);
    network.load(&frozen.weights).unwrap();
    assert!(frozen.on(&mut network, &device) == with);
    let before = network.weights();
    network.set_parameters(network.parameters().zeros_beside().unwrap());
    assert!(network.weights().part("behind") == before.part("behind") && network.weights() != before);
}
