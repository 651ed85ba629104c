//! Small models that the tests save themselves, and running a model.

mod files;
mod hub;
mod peers;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use rollcage_kernels::{Device, Layout, Snapshot, Stream, purpose};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use super::*;
use crate::toy::packed;
use crate::{Network, Node, Precision, Torch, images};

const PREFIX: &str = "model";

/// A model in a graph of its own, from the input `in` to the output `out`.
struct Encoder {
    graph: Graph,
    weights: Snapshot,
}

impl Encoder {
    fn new(input: Node, add: impl FnOnce(&mut Graph, &mut Snapshot) -> Result<usize>) -> Result<Self> {
        let (mut graph, mut weights) = (Graph::default(), Snapshot::default());
        graph.push(input);
        let output = add(&mut graph, &mut weights)?;
        graph.outputs.push(("out".to_owned(), output));
        // What a checkpoint keeps of it.
        Ok(Self { graph: serde_json::from_value(json!(graph)).unwrap(), weights })
    }

    fn of_images(model: &ImageModel, shape: [usize; 3], stages: usize) -> Result<Self> {
        Self::new(Node::Image { name: "in".to_owned(), shape }, |graph, weights| {
            model.add(graph, weights, PREFIX, 0, stages)
        })
    }

    fn of_text(model: &TextModel, size: usize) -> Result<Self> {
        Self::new(Node::Input { name: "in".to_owned(), size }, |graph, weights| {
            model.add(graph, weights, PREFIX, 0)
        })
    }

    /// The outputs for bytes or token numbers, and the gradients of their sum with the weights `pulls`, if any.
    fn run(&self, inputs: &[f64], pulls: &[f64], precision: Precision) -> (Vec<f64>, Snapshot) {
        let (device, size) = (Device::cpu(1).unwrap(), self.graph.size(0));
        let (mut before, mut after) = (Layout::new(0), Layout::new(0));
        let (reals, words) = (before.reals("reals", size), before.ints("words", size.div_ceil(4)));
        let ports = [("out", after.reals("out", self.graph.size(self.graph.outputs[0].1)))];
        let [mut given, mut outputs] =
            [&before, &after].map(|layout| device.buffer(layout, inputs.len() / size).unwrap());
        let bytes = inputs.chunks(size).flat_map(|image| packed(image.iter().map(|byte| *byte as u8)));
        given.write(words, &bytes.collect::<Vec<_>>()).unwrap();
        given.write(reals, inputs).unwrap();
        let names =
            [("in", if self.graph.images().count() > 0 { images::port(&before, words) } else { reals })];

        let mut network = Torch::new(&self.graph, &self.weights, &device, precision).unwrap();
        network.forward((&given, &names), (&mut outputs, &ports), !pulls.is_empty()).unwrap();
        let found = outputs.read(after.all()).unwrap();
        if !pulls.is_empty() {
            outputs.write(after.all(), pulls).unwrap();
            network.backward((&given, &names), (&outputs, &ports), None).unwrap();
        }
        (found, network.unpack(&network.gradients()).part(PREFIX))
    }
}

/// The largest difference, which is NaN if any is.
fn distance(first: &[f64], second: &[f64]) -> f64 {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

/// A model before it is saved.
#[derive(Clone, Default)]
struct Saved {
    files: BTreeMap<&'static str, Value>,
    tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Saved {
    /// A ResNet of transformers, with two stages of one block.
    fn resnet() -> Self {
        let mut model = Self::default();
        let config = json!({"model_type": "resnet", "embedding_size": 4, "hidden_sizes": [4, 6], "depths": [1, 1], "layer_type": "basic"});
        let pixels = json!({"image_mean": [0.2, 0.4, 0.6], "image_std": [0.5, 0.25, 0.125]});
        model.files.extend([("config.json", config), ("preprocessor_config.json", pixels)]);
        for (name, shape) in [
            ("embedder.embedder", [4, 3, 7, 7]),
            ("encoder.stages.0.layers.0.layer.0", [4, 4, 3, 3]),
            ("encoder.stages.0.layers.0.layer.1", [4, 4, 3, 3]),
            ("encoder.stages.1.layers.0.layer.0", [6, 4, 3, 3]),
            ("encoder.stages.1.layers.0.layer.1", [6, 6, 3, 3]),
            ("encoder.stages.1.layers.0.shortcut", [6, 4, 1, 1]),
        ] {
            model.draw(&format!("{name}.convolution.weight"), &shape, 0.0);
            for (part, middle) in
                [("weight", 0.5), ("bias", 0.5), ("running_mean", 0.0), ("running_var", 2.0)]
            {
                model.draw(&format!("{name}.normalization.{part}"), &shape[..1], middle);
            }
        }
        model
    }

    /// A BERT of sentence-transformers, with one layer and five words.
    fn bert() -> Self {
        let mut model = Self::default();
        let config = json!({
            "model_type": "bert", "vocab_size": 5, "hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1,
            "num_attention_heads": 2, "max_position_embeddings": 9, "type_vocab_size": 2, "layer_norm_eps": 1e-12,
        });
        let modules = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")].map(
            |(path, class)| json!({"path": path, "type": format!("sentence_transformers.models.{class}")}),
        );
        let tokenizer = json!({
            "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "lift": 1, "the": 2, "cube": 3, "bowl": 4}},
        });
        model.files.extend([
            ("config.json", config),
            ("modules.json", json!(modules)),
            (
                "1_Pooling/config.json",
                json!({"pooling_mode_cls_token": false, "pooling_mode_mean_tokens": true}),
            ),
            ("sentence_bert_config.json", json!({"max_seq_length": 8, "do_lower_case": true})),
            ("tokenizer.json", tokenizer),
        ]);
        for (kind, count) in [("word", 5), ("position", 9), ("token_type", 2)] {
            model.draw(&format!("embeddings.{kind}_embeddings.weight"), &[count, 4], 0.0);
        }
        let layer = "attention.self.query attention.self.key attention.self.value attention.output.dense \
                     attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm";
        for name in layer
            .split(' ')
            .map(|part| format!("encoder.layer.0.{part}"))
            .chain(["embeddings.LayerNorm".to_owned()])
        {
            let (shape, middle): (&[usize], _) =
                if name.ends_with("Norm") { (&[4], 1.0) } else { (&[4, 4], 0.0) };
            model.draw(&format!("{name}.weight"), shape, middle);
            model.draw(&format!("{name}.bias"), &[4], 0.0);
        }
        model
    }

    /// Adds a tensor of seeded values within a half of `middle`.
    fn draw(&mut self, name: &str, shape: &[usize], middle: f64) {
        let draw = |entry: usize| {
            (Stream::<f64>::of_seed(3).uniform_pair(entry as i32, purpose(name))[0].value() - 0.5 + middle)
                as f32
        };
        self.tensors
            .insert(name.to_owned(), (shape.to_vec(), (0..shape.iter().product()).map(draw).collect()));
    }

    /// Changes a key of one of its files.
    fn set(&mut self, file: &str, key: &str, value: Value) {
        self.files.get_mut(file).unwrap()[key] = value;
    }

    fn contents(&self) -> Vec<(&'static str, Vec<u8>)> {
        let views = self.tensors.iter().map(|(name, (shape, values))| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
        });
        let files = self.files.iter().map(|(name, content)| (*name, format!("{content:#}").into_bytes()));
        files.chain([("model.safetensors", safetensors::serialize(views, None).unwrap())]).collect()
    }

    fn save(&self) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for (name, content) in self.contents() {
            fs::create_dir_all(folder.file(name).parent().unwrap()).unwrap();
            fs::write(folder.file(name), content).unwrap();
        }
        folder
    }
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn name(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

#[track_caller]
fn assert_says<T, E: ToString>(result: std::result::Result<T, E>, words: &str) {
    let message = result.err().map_or("it was not refused".to_owned(), |error| error.to_string());
    assert!(message.contains(words), "`{words}` is not in: {message}");
}
