//! Against timm, transformers and sentence-transformers.

use std::process::Command;

use serde::Deserialize;

use super::*;

/// What `tests/pretrained_peer.py` found.
#[derive(Deserialize)]
struct Case {
    model: String,
    /// For an image model.
    shape: Option<[usize; 3]>,
    stages: Option<usize>,
    /// For a text model.
    sentences: Option<Vec<String>>,
    inputs: Vec<f64>,
    outputs: Vec<f64>,
    pulls: Vec<f64>,
    gradients: BTreeMap<String, Vec<f64>>,
}

impl Case {
    fn encoder(&self) -> Result<Encoder> {
        let Some(sentences) = &self.sentences else {
            return Encoder::of_images(
                &ImageModel::load(&self.model)?,
                self.shape.unwrap(),
                self.stages.unwrap(),
            );
        };
        let model = TextModel::load(&self.model)?;
        let tokens = tokenize(model.tokenizer(), sentences)?;
        assert_eq!(tokens.concat().into_iter().map(f64::from).collect::<Vec<_>>(), self.inputs);
        Encoder::of_text(&model, tokens[0].len())
    }
}

#[test]
#[ignore = "needs Hugging Face, and the Python packages of xtask/encoders.txt"]
fn outputs_and_gradients_are_those_of_pytorch() {
    // Loaded first, so that an empty cache is filled by this crate, and then read by Python's.
    ImageModel::load("timm/resnet18.a1_in1k").unwrap();
    TextModel::load("sentence-transformers/all-MiniLM-L6-v2").unwrap();
    let folder = Folder(tempfile::tempdir().unwrap());
    let mut python = Command::new(std::env::var_os("ROLLCAGE_TEST_PYTHON").unwrap_or("python3".into()));
    let output = python
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pretrained_peer.py"), folder.name()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let cases: Vec<Case> = serde_json::from_slice(&fs::read(folder.file("cases.json")).unwrap()).unwrap();
    assert!(cases.len() >= 9);
    for case in cases {
        let (outputs, gradients) = case.encoder().unwrap().run(&case.inputs, &case.pulls, Precision::F32);
        let largest = |values: &[f64]| distance(values, &vec![0.0; values.len()]);
        let (error, what) =
            (distance(&outputs, &case.outputs), format!("{} {:?} {:?}", case.model, case.shape, case.stages));
        println!("{what}: outputs up to {:.1} differ by {error:.1e}", largest(&outputs));
        assert!(error < 1e-4, "{what}: {error}");
        for (name, expected) in &case.gradients {
            let share =
                distance(&gradients.reals(name, &[expected.len()]).unwrap(), expected) / largest(expected);
            println!("  the gradient of {name} by {share:.1e} of its largest");
            // Rounding can switch a ReLU over, which moves a gradient by that one pixel's share.
            assert!(share < if case.shape.is_some() { 0.05 } else { 1e-4 }, "{what}, {name}: {share}");
        }
    }
}

#[test]
#[ignore = "needs Hugging Face, and the Python packages of xtask/encoders.txt"]
fn siglips_logits_are_those_of_transformers() {
    use crate::{Scorer, Siglip};
    let (model, shape, cpu) = ("google/siglip-base-patch16-224", [60, 90, 3], Device::cpu(2).unwrap());
    let sentences = ["A red ball, on a table!", "a blue ball"];
    // A red, a blue and a green disc on grey stripes.
    let paint = |at: usize| {
        let (image, [row, column]) = (at / 16_200, [at / 270 % 60, at / 3 % 90]);
        let is_inside = row.abs_diff(30).pow(2) + column.abs_diff(40).pow(2) < 400;
        if is_inside { 20 + 200 * u8::from(at % 3 == [0, 2, 1][image]) } else { 150 + (column % 7 * 9) as u8 }
    };
    let bytes: Vec<u8> = (0..3 * 16_200).map(paint).collect();
    let mut siglip = Siglip::load(model, &sentences, Precision::F32, [&cpu; 2]).unwrap();

    let folder = Folder(tempfile::tempdir().unwrap());
    let case = serde_json::json!({ "model": model, "shape": shape, "sentences": sentences, "bytes": bytes });
    fs::write(folder.file("case.json"), case.to_string()).unwrap();
    let mut python = Command::new(std::env::var_os("ROLLCAGE_TEST_PYTHON").unwrap_or("python3".into()));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/siglip_peer.py")).arg(folder.file("case.json"));
    let output = python.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected: Vec<f64> = serde_json::from_slice(&output.stdout).unwrap();
    let error = distance(&siglip.logits(&bytes, shape).unwrap(), &expected);
    println!("the logits {expected:.1?} differ by {error:.1e}");
    assert!(expected.len() == 6 && error < 1e-3, "{error}");

    let scores = siglip.score(&bytes[..2 * 16_200], shape).unwrap();
    assert!(scores[0] > 0.9 && scores[1] < 0.1, "{scores:?}");
    assert!((scores[0] - 1.0 / (1.0 + (expected[1] - expected[0]).exp())).abs() < 1e-3);
}
