//! Models in folders: what they compute, and what is refused (pitfall F7).

use super::*;

const STEM: &str = "embedder.embedder.convolution.weight";
const QUERY: &str = "encoder.layer.0.attention.self.query.bias";

type Change = fn(&mut Saved);

#[test]
fn an_image_of_the_mean_colour_passes_through_the_batch_norms_by_their_formula() {
    // It is zero once it is normalised, and with filters of zeros a block adds only its last norm's value at zero.
    let mut saved = Saved::resnet();
    let last = "encoder.stages.0.layers.0.layer.1";
    saved.tensors.get_mut(&format!("{last}.convolution.weight")).unwrap().1.fill(0.0);
    let at_zero = |layer: &str, channel: usize| {
        let [gain, bias, mean, variance] = ["weight", "bias", "running_mean", "running_var"]
            .map(|part| f64::from(saved.tensors[&format!("{layer}.normalization.{part}")].1[channel]));
        bias - gain * mean / (variance + 1e-5).sqrt()
    };
    let pixel = [0, 1, 2, 3]
        .map(|channel| (at_zero("embedder.embedder", channel).max(0.0) + at_zero(last, channel)).max(0.0));
    let encoder = Encoder::of_images(&ImageModel::load(saved.save().name()).unwrap(), [9, 8, 3], 1).unwrap();
    let (found, _) = encoder.run(&[51.0, 102.0, 153.0].repeat(9 * 8), &[], Precision::F32);
    assert!(pixel.iter().all(|value| *value > 0.0) && distance(&found, &pixel.repeat(3 * 2)) < 1e-5);
    assert!(encoder.weights.iter().all(|(name, _)| !name.contains("stages.1")));
}

#[test]
fn padding_changes_no_sentence_and_a_sentence_is_never_cut_short() {
    let model = TextModel::load(Saved::bert().save().name()).unwrap();
    let tokens = tokenize(model.tokenizer(), &["Lift the CUBE now", "bowl", ""]).unwrap();
    assert_eq!(tokens, [[1, 2, 3, 0], [4, -1, -1, -1], [-1; 4]]);
    let vector =
        |tokens: &[f64]| Encoder::of_text(&model, tokens.len()).unwrap().run(tokens, &[], Precision::F32).0;
    let plain = vector(&[1.0, 3.0]);
    assert!(distance(&plain, &vector(&[1.0, 3.0, -1.0, -1.0, -1.0])) < 1e-6);
    assert!(
        distance(&plain, &vector(&[1.0, 3.0, 0.0])) > 1e-2 && distance(&plain, &vector(&[3.0, 1.0])) > 1e-2
    );
    assert!((plain.iter().map(|value| value * value).sum::<f64>() - 1.0).abs() < 1e-6);
    assert_eq!(vector(&[-1.0; 3]), [0.0; 4]);
    assert_says(Encoder::of_text(&model, 9), "reads 1 to 8 tokens, and not the shape [9]");
    assert_says(tokenize("{}", &["bowl"]), "cannot read the tokenizer");
}

#[test]
fn every_tensor_has_a_gradient_unless_it_is_frozen_and_bfloat16_is_near() {
    let image = Encoder::of_images(&ImageModel::load(Saved::resnet().save().name()).unwrap(), [12, 16, 3], 2);
    let text = Encoder::of_text(&TextModel::load(Saved::bert().save().name()).unwrap(), 3);
    let bytes = (0..12 * 16 * 3).map(|at| f64::from(at * 37 % 256)).collect();
    for (mut encoder, inputs) in [(image.unwrap(), bytes), (text.unwrap(), vec![4.0, 1.0, -1.0])] {
        let input = encoder.graph.outputs[0].1;
        let pulls: Vec<f64> = (0..encoder.graph.size(input)).map(|at| (at as f64).cos()).collect();
        let (outputs, gradients) = encoder.run(&inputs, &pulls, Precision::F32);
        assert_eq!(gradients.iter().count(), encoder.weights.iter().count());
        // A key's bias moves all of a query's scores alike.
        for (name, tensor) in gradients.iter().filter(|(name, _)| !name.ends_with("key.bias")) {
            assert!(
                gradients.reals(name, &tensor.shape).unwrap().iter().any(|value| value.abs() > 1e-6),
                "{name}"
            );
        }
        let error = distance(&outputs, &encoder.run(&inputs, &pulls, Precision::Bf16).0);
        assert!((1e-6..0.03).contains(&(error / distance(&outputs, &vec![0.0; outputs.len()]))), "{error}");

        encoder.graph.outputs[0].1 = encoder.graph.push(Node::Detach { input });
        assert!(encoder.run(&inputs, &pulls, Precision::F32) == (outputs, Snapshot::default()));
    }
}

#[test]
fn an_image_model_that_is_damaged_or_of_another_kind_is_refused_by_its_cause() {
    let changes: [(Change, &str); 14] = [
        (
            |model| drop(model.tensors.remove(STEM)),
            "`model.safetensors` lacks `embedder.embedder.convolution.weight`",
        ),
        (
            |model| {
                let stem = model.tensors.remove(STEM).unwrap();
                model.tensors.insert("stem.weight".to_owned(), stem);
            },
            "lacks `embedder.embedder.convolution.weight`, and has `stem.weight` that nothing uses",
        ),
        (
            |model| model.tensors.retain(|name, _| !name.ends_with("running_var")),
            "normalization.running_var` and 3 more",
        ),
        (
            |model| model.draw("encoder.gate.weight", &[2], 0.0),
            "has `encoder.gate.weight`, for which `config.json` has no place",
        ),
        (
            |model| model.draw(STEM, &[4, 1, 7, 7], 0.0),
            "has the shape [4, 1, 7, 7], where `config.json` implies [4, 3, 7, 7]",
        ),
        (
            |model| model.draw(STEM, &[4, 3, 7, 7], f64::NAN),
            "convolution.weight` has values that are not finite",
        ),
        (
            |model| model.draw("embedder.embedder.normalization.running_var", &[4], -1.0),
            "running_var` has negative values",
        ),
        (|model| model.set("config.json", "model_type", json!("vit")), "its architecture is `vit`"),
        (
            |model| model.set("config.json", "architecture", json!("resnet18d")),
            "its architecture is `resnet18d`",
        ),
        (
            |model| model.set("config.json", "architecture", json!("resnet18")),
            "the key `pretrained_cfg` is missing",
        ),
        (|model| model.set("config.json", "hidden_act", json!("silu")), "its `hidden_act` is \"silu\""),
        (|model| model.set("config.json", "depths", json!([1])), "its `depths` must give"),
        (|model| model.set("preprocessor_config.json", "image_std", json!([1, 0, 1])), "is not positive"),
        (
            |model| drop(model.files.remove("preprocessor_config.json")),
            "it has no `preprocessor_config.json`",
        ),
    ];
    for (change, words) in changes {
        let mut model = Saved::resnet();
        change(&mut model);
        assert_says(ImageModel::load(model.save().name()), words);
    }
    // timm saves these two arguments with any model, so only the tensors are at fault.
    for (arguments, words) in [
        (json!({"in_chans": 3, "num_classes": 7}), "lacks `conv1.weight`"),
        (json!({"output_stride": 16}), "its `model_args` set `output_stride`"),
    ] {
        let mut model = Saved::resnet();
        model.set("config.json", "architecture", json!("resnet18"));
        model.set("config.json", "pretrained_cfg", json!({"mean": [0, 0, 0], "std": [1, 1, 1]}));
        model.set("config.json", "model_args", arguments);
        assert_says(ImageModel::load(model.save().name()), words);
    }
    assert_says(ImageModel::load(Saved::bert().save().name()), "its architecture is `bert`");
}

#[test]
fn a_text_model_that_is_damaged_or_of_another_kind_is_refused_by_its_cause() {
    let changes: [(Change, &str); 13] = [
        (|model| drop(model.tensors.remove(QUERY)), "lacks `encoder.layer.0.attention.self.query.bias`"),
        (|model| model.draw(QUERY, &[5], 0.0), "query.bias` has the shape [5]"),
        (
            |model| model.set("config.json", "num_hidden_layers", json!(0)),
            "and 13 more, for which `config.json` has no place",
        ),
        (|model| model.set("config.json", "model_type", json!("mpnet")), "its architecture is `mpnet`"),
        (
            |model| model.set("config.json", "hidden_act", json!("gelu_new")),
            "its `hidden_act` is \"gelu_new\"",
        ),
        (
            |model| model.set("config.json", "num_attention_heads", json!(0)),
            "its `num_attention_heads` cannot be 0",
        ),
        (|model| model.set("config.json", "vocab_size", json!(4)), "its tokenizer has the token 4"),
        (
            |model| model.set("1_Pooling/config.json", "pooling_mode_max_tokens", json!(true)),
            "\"max_tokens\"]",
        ),
        (
            |model| model.files.get_mut("modules.json").unwrap()[2]["type"] = json!("models.Dense"),
            "\"Dense\"], and only",
        ),
        (|model| drop(model.files.remove("modules.json")), "it has no `modules.json`"),
        (
            |model| model.files.get_mut("modules.json").unwrap()[1]["path"] = json!(""),
            "and the pooling in one within it",
        ),
        (
            |model| model.set("sentence_bert_config.json", "max_seq_length", json!(0)),
            "its `max_seq_length` cannot be 0",
        ),
        (
            |model| model.set("config.json", "max_position_embeddings", json!(0)),
            "its `max_position_embeddings` cannot be 0",
        ),
    ];
    for (change, words) in changes {
        let mut model = Saved::bert();
        change(&mut model);
        assert_says(TextModel::load(model.save().name()), words);
    }
}

#[test]
fn a_siglip_that_prepares_its_pixels_in_another_way_is_refused() {
    let cpu = Device::cpu(1).unwrap();
    for (key, value, words) in [
        ("do_normalize", json!(false), "its `do_normalize` is false"),
        ("rescale_factor", json!(0.5), "its `rescale_factor` is 0.5"),
        ("image_std", json!([1, 0, 1]), "is not positive"),
        ("image_mean", json!("grey"), "in `preprocessor_config.json`"),
    ] {
        let mut model = Saved::resnet();
        model.set("config.json", "model_type", json!("siglip"));
        model.set("preprocessor_config.json", key, value);
        assert_says(Siglip::load(model.save().name(), &["a cube"], Precision::F32, [&cpu; 2]), words);
    }
}

#[test]
fn files_are_read_as_people_save_them_and_broken_ones_are_named() {
    let folder = Saved::resnet().save();
    let (config, weights) = (folder.file("config.json"), folder.file("model.safetensors"));
    fs::write(&config, format!("\u{feff}{}", fs::read_to_string(&config).unwrap().replace('\n', "\r\n")))
        .unwrap();
    let model = ImageModel::load(folder.name()).unwrap();
    assert_says(Encoder::of_images(&model, [8, 8, 1], 1), "reads colour images, and not the shape [8, 8, 1]");
    assert_says(Encoder::of_images(&model, [8, 8, 3], 3), "the stages 1 to 2, and no stage 3");
    let mut graph = Encoder::of_images(&model, [1, 1, 3], 2).unwrap().graph;
    assert_says(model.add(&mut graph, &mut Snapshot::default(), PREFIX, 0, 1), "the prefix `model` is taken");

    let whole = fs::read(&weights).unwrap();
    for length in (0..whole.len()).step_by(499) {
        fs::write(&weights, &whole[..length]).unwrap();
        assert_says(ImageModel::load(folder.name()), "model.safetensors is damaged");
    }
    fs::write(&weights, "version https://git-lfs.github.com/spec/v1\n").unwrap();
    assert_says(ImageModel::load(folder.name()), "git lfs pull");
    assert_says(ImageModel::load(weights.to_str().unwrap()), "it is a file; give the folder");
    fs::remove_file(&weights).unwrap();
    assert_says(
        ImageModel::load(folder.name()),
        &format!("{}: it has no `model.safetensors`", folder.name()),
    );
    fs::write(&config, "{\n,").unwrap();
    assert_says(ImageModel::load(folder.name()), "config.json: key must be a string at line 2");
    assert_says(ImageModel::load(folder.file("other").to_str().unwrap()), "there is no such folder");
}

#[test]
fn no_view_is_made_of_fewer_values_than_its_shape_has() {
    let entries = [layers::Entry::fine("gain".to_owned(), &[2, 3])];
    let view = |count: usize| {
        let mut tensors = Snapshot::default();
        tensors.insert("gain", &[2, 3], rollcage_kernels::Values::F32(vec![1.0; count]));
        layers::Weights::fixed(&entries, &tensors, (tch::Device::Cpu, tch::Kind::Float))
    };
    assert!(view(6).is_ok());
    assert_says(view(5), "the weights lack `gain` of the shape [2, 3]");
}
