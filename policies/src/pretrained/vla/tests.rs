//! Against LeRobot, on checkpoints that it builds.

use std::path::Path;
use std::process::Command;

use rollcage_contract::{Action, Contract, Image, ObservationGroup, ObservationTerm, Text, settings};
use rollcage_kernels::{Device, Snapshot, Stream, Values};
use serde_json::{Value, json};

use crate::engine::Placement;
use crate::expert::{Imitation, Networks};
use crate::{Chunker, Lesson, Lessons, Policy, PolicyConfig, Precision, Ranks};

const SENTENCES: [&str; 2] = ["Put the 2 crème cubes in the tray.", "lift it\n"];
/// In another order than the checkpoint's.
const CAMERAS: [&str; 2] = ["wrist", "front"];
/// The state and the commands are in LeRobot's units, from −100 to 100.
const VALUES: usize = 6;
const REACH: f64 = 100.0;

fn peer(arguments: &[&str]) {
    let python =
        std::env::var_os("ROLLCAGE_LEROBOT_PYTHON").expect("`cargo xtask test` sets ROLLCAGE_LEROBOT_PYTHON");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/smolvla_peer.py");
    let output = Command::new(python).arg(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn draws(key: usize, count: usize) -> Vec<f64> {
    (0..count).map(|at| Stream::<f64>::of_seed(key as u64).normal_pair(at as i32, 0)[0].value()).collect()
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values
        .into_iter()
        .fold(0.0, |most, value| if value.is_nan() { f64::INFINITY } else { value.abs().max(most) })
}

fn distance(first: &[f64], second: &[f64]) -> f64 {
    assert_eq!(first.len(), second.len());
    largest(first.iter().zip(second).map(|(first, second)| first - second))
}

struct Frame {
    state: Vec<f64>,
    images: [Vec<u8>; 2],
    outputs: Vec<f32>,
    noise: Vec<f64>,
}

struct Trial {
    config: PolicyConfig,
    shapes: [[usize; 3]; 2],
    policy: Policy,
    weights: Snapshot,
    frames: [Frame; 2],
    cpu: Device,
}

impl Trial {
    fn new(vla: Value, shapes: [[usize; 3]; 2], chunk: usize) -> Self {
        let mut action = Action::default();
        (0..VALUES).for_each(|at| action.push(&format!("joint{at}"), "1", [-REACH, REACH], 0.0));
        action.chunk = chunk;
        let group = ObservationGroup::new("actor", vec![ObservationTerm::new("state", "", VALUES)]);
        let mut contract = Contract::new(30.0, vec![group], action);
        contract.images = vec![0, 1]
            .into_iter()
            .map(|at| Image::new(&format!("{}.color", CAMERAS[at]), shapes[at]))
            .collect();
        contract.texts.push(Text::new("instruction", SENTENCES.map(String::from).into()));
        let config: PolicyConfig = settings::read(&json!({ "vla": vla })).unwrap();
        let (policy, weights) = config.pretrained(&contract, None).unwrap().unwrap();
        let frames = [0, 1].map(|frame| Frame {
            state: draws(frame, VALUES).iter().map(|draw| (30.0 * draw).round()).collect(),
            images: [0, 1].map(|camera| {
                let wave = |at: usize| {
                    128.0
                        + 120.0
                            * ((at % 3 + 1) as f64
                                * (at / 3) as f64
                                * (0.003 + 0.01 * (frame + 2 * camera) as f64))
                                .sin()
                };
                (0..shapes[camera].iter().product()).map(|at| wave(at) as u8).collect()
            }),
            outputs: draws(2 + frame, chunk * VALUES).iter().map(|draw| 0.3 * *draw as f32).collect(),
            noise: draws(4 + frame, policy.flow_size()),
        });
        Self { config, shapes, policy, weights, frames, cpu: Device::cpu(2).unwrap() }
    }

    /// Both frames' commands.
    fn chunks(&self, weights: &Snapshot) -> Vec<f64> {
        let mut chunker = Chunker::new(&self.policy, weights, [&self.cpu; 2]).unwrap();
        let chunk = |(frame, sentence): (&Frame, &str)| {
            let images = [("wrist.color", &frame.images[0][..]), ("front.color", &frame.images[1][..])];
            chunker
                .chunk(&frame.state, &images, &self.policy.words(&[sentence.into()]).unwrap(), &frame.noise)
                .unwrap()
        };
        self.frames.iter().zip(SENTENCES).flat_map(chunk).map(|output| REACH * output).collect()
    }

    /// The loss of four samples, its gradients, and what was drawn. Without `steps` everything counts.
    fn loss(
        &self,
        steps: Option<usize>,
        passes: usize,
        precision: Precision,
    ) -> (f64, Snapshot, [Vec<f64>; 3]) {
        let mut lessons = Lessons::new(&self.config, &self.policy.contract, &std::env::temp_dir()).unwrap();
        if steps.is_none() {
            lessons.count_padding();
        }
        for (frame, sentence) in self.frames.iter().zip(SENTENCES) {
            let observation: Vec<f32> = frame.state.iter().map(|value| *value as f32).collect();
            let mask: Vec<bool> =
                (0..frame.outputs.len()).map(|at| steps.is_none_or(|steps| at / VALUES < steps)).collect();
            let images = frame.images.each_ref().map(Vec::as_slice);
            lessons
                .push(Lesson {
                    observation: &observation,
                    sentence,
                    images: &images,
                    action: &frame.outputs,
                    mask: &mask,
                })
                .unwrap();
        }
        let placement = Placement::new(true, &self.cpu, &self.cpu).with(None, Some(precision));
        let mut networks = Networks::new(&self.policy, &self.weights, &placement).unwrap();
        let mut imitation =
            Imitation::new(&self.policy, &lessons, (4, passes, &Ranks::default()), [&self.cpu; 2]).unwrap();
        let loss = imitation.differentiate(&mut networks, &mut lessons, Stream::of_seed(3), 1.0).unwrap();
        (loss, networks.take_gradients().part("network"), imitation.corruption())
    }

    /// A flow's values, or several flows', in LeRobot's order.
    fn by_step(&self, flows: &[f64]) -> Vec<f64> {
        let (vla, chunk) = (self.policy.vla().unwrap(), self.policy.contract.action.chunk);
        flows
            .chunks(self.policy.flow_size())
            .flat_map(|flow| (0..flow.len()).map(|at| flow[vla.place_in_flow(chunk, at)]))
            .collect()
    }

    /// Writes the cases for LeRobot. Returns our two losses, and the first one's gradients.
    fn ask(&self, folder: &Path) -> ([f64; 2], Snapshot) {
        const STEPS: usize = 5;
        let ((whole, gradients, [states, times, noisy]), vla) =
            (self.loss(None, 1, Precision::F32), self.policy.vla().unwrap());
        let normalizer = vla.normalizer();
        let is_second = |state: &[f64]| {
            (state[0] * normalizer.deviation[0] + normalizer.mean[0]).round() == self.frames[1].state[0]
        };
        let drawn: Vec<usize> = states.chunks(VALUES).map(|state| is_second(state).into()).collect();
        assert!(drawn.contains(&0) && drawn.contains(&1), "sentences of two lengths should share a batch");
        let frame = |(frame, sentence): (&Frame, &str)| {
            json!({
                "sentence": sentence, "observation.state": frame.state, "noise": self.by_step(&frame.noise),
                "action": frame.outputs.iter().map(|output| f64::from(*output) * REACH).collect::<Value>(),
                "observation.images.wrist": frame.images[0], "observation.images.front": frame.images[1],
            })
        };
        let cases = json!({
            "frames": self.frames.iter().zip(SENTENCES).map(frame).collect::<Value>(),
            "cameras": { "observation.images.wrist": self.shapes[0], "observation.images.front": self.shapes[1] },
            "drawn": drawn, "times": times, "noisy": self.by_step(&noisy), "steps": STEPS,
            "shifted": vla.model.shifted_patches, "all_learn": vla.vision_learns(),
        });
        std::fs::write(folder.join("cases.json"), cases.to_string()).unwrap();
        ([whole, self.loss(Some(STEPS), 1, Precision::F32).0], gradients)
    }

    fn compare(&self, folder: &Path, (losses, gradients): ([f64; 2], Snapshot)) {
        let bytes = std::fs::read(folder.join("answers.safetensors")).unwrap();
        let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        let answer = |name: &str| -> Vec<f64> {
            bytemuck::pod_collect_to_vec::<_, f32>(file.tensor(name).expect(name).data())
                .into_iter()
                .map(f64::from)
                .collect()
        };
        let (chunks, loss) =
            (distance(&self.chunks(&self.weights), &answer("chunks")), distance(&losses, &answer("losses")));
        let share = |(name, tensor): (&str, &rollcage_kernels::Tensor)| {
            let expected = answer(name);
            // A key's bias moves all scores alike, so its gradient is only rounding.
            distance(&gradients.reals(name, &tensor.shape).unwrap(), &expected) / largest(expected).max(1e-5)
        };
        let gradient = largest(gradients.iter().map(share));
        println!(
            "commands up to {:.0} differ by {chunks:.1e}, the losses {losses:.3?} by {loss:.1e}, and {} gradients by {gradient:.1e} of their largest",
            largest(answer("chunks")),
            gradients.iter().count(),
        );
        assert!(chunks < 1e-3 && loss < 1e-3 && gradient < 5e-3);
        assert_eq!(gradients.iter().count() + 2, file.len(), "all that has a gradient in LeRobot learns");
    }
}

/// With ROLLCAGE_SMOLVLA set to a folder, it takes the full-size checkpoint there.
#[test]
#[ignore = "needs LeRobot and Hugging Face; run by `cargo xtask test`"]
fn chunks_losses_and_gradients_are_lerobots() {
    if let Ok(folder) = std::env::var("ROLLCAGE_SMOLVLA") {
        let trial = Trial::new(json!({ "model": folder }), [[480, 640, 3]; 2], 50);
        let ours = trial.ask(folder.as_ref());
        peer(&["judge", &folder]);
        return trial.compare(folder.as_ref(), ours);
    }
    let root = tempfile::tempdir().unwrap();
    let [usual, odd] = ["usual", "odd"].map(|name| root.path().join(name).to_str().unwrap().to_owned());
    let keys = r#"cameras=["front","side","wrist"] empty_cameras=1 scaling="MIN_MAX" attention_mode="self_attn" add_image_special_tokens=true pad_language_to="max_length" prefix_length=90"#;
    peer(&[&["make", "tiny", &usual, "and", "tiny", &odd][..], &Vec::from_iter(keys.split(' '))].concat());
    let shapes = [[20, 28, 3], [48, 64, 3]];
    let trials = [
        (&usual, json!({ "model": usual, "tune": "all" })),
        (&odd, json!({ "model": odd, "shifted_patches": true, "without": ["observation.images.side"] })),
    ];
    let trials = trials.map(|(folder, vla)| (Path::new(folder), Trial::new(vla, shapes, 12)));
    let ours = trials.each_ref().map(|(folder, trial)| trial.ask(folder));
    peer(&["judge", &usual, &odd]);
    trials.iter().zip(ours).for_each(|((folder, trial), ours)| trial.compare(folder, ours));

    passes_and_bfloat16_change_a_gradient_only_by_rounding(&trials[0].1);
    adapters_start_as_nothing_and_act_as_their_merged_weights(&Trial::new(
        json!({ "model": usual, "tune": "lora", "rank": 2 }),
        shapes,
        12,
    ));
}

fn passes_and_bfloat16_change_a_gradient_only_by_rounding(trial: &Trial) {
    let flat = |(loss, gradients, _): (f64, Snapshot, _)| {
        let all = gradients.iter().flat_map(|(name, tensor)| gradients.reals(name, &tensor.shape).unwrap());
        all.chain([loss]).collect::<Vec<f64>>()
    };
    let whole = flat(trial.loss(Some(5), 1, Precision::F32));
    for (passes, precision, bound) in [(3, Precision::F32, 1e-5), (1, Precision::Bf16, 0.1)] {
        let error =
            distance(&flat(trial.loss(Some(5), passes, precision)), &whole) / largest(whole.iter().copied());
        assert!(error < bound, "{passes} passes in {precision:?}: {error}");
    }
}

fn adapters_start_as_nothing_and_act_as_their_merged_weights(trial: &Trial) {
    let (family, vla) =
        (super::family(&trial.policy.vla().unwrap().model).unwrap(), trial.policy.vla().unwrap());
    let mut weights = super::store::adapted(&*family, &trial.weights, vla.learning).unwrap();
    assert!(distance(&trial.chunks(&weights), &trial.chunks(&trial.weights)) < 1e-9);
    let (loss, gradients, _) = trial.loss(None, 1, Precision::F32);
    assert!(gradients.iter().all(|(name, _)| name.contains("lora_") || !name.contains("vlm_with_expert")));

    // A small step down the adapters' gradient lowers the merged model's loss as its slope says.
    let (stride, mut fall) = (0.02, 0.0);
    for (name, tensor) in gradients.iter().filter(|(name, _)| name.ends_with("lora_B")) {
        let slopes = gradients.reals(name, &tensor.shape).unwrap();
        fall += stride * slopes.iter().map(|slope| slope * slope).sum::<f64>();
        weights.insert(
            name,
            &tensor.shape,
            Values::F32(slopes.iter().map(|slope| (-stride * slope) as f32).collect()),
        );
    }
    let weights = super::store::adapted(&*family, &weights, None).unwrap();
    assert!(weights.iter().count() == trial.weights.iter().count() && fall > 1e-4, "{fall}");
    let merged = Trial { weights, ..Trial::new(json!(trial.config.vla), trial.shapes, 12) };
    let found = loss - merged.loss(None, 1, Precision::F32).0;
    assert!((found / fall - 1.0).abs() < 0.1, "{found} against {fall}");
}
