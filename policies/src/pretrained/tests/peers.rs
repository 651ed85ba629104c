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
