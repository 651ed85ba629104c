use std::path::Path;

use rollcage_contract::{Start, StepLayout, VecEnv, settings};
use rollcage_dataset::{Feature, Schema, Writer};
use rollcage_envs::{Task, Terms};
use rollcage_kernels::Device;
use serde_json::{Value, json};

use super::*;
use crate::Scenario;
use crate::demonstrations::Recorder;

const SEED: u64 = 5;

fn scenario(name: &str, overrides: &[&str]) -> Scenario {
    Scenario::load(name, overrides, &Terms::default()).unwrap()
}

/// Records the expert's first episode that succeeds.
fn record(scenario: &Scenario, folder: &Path) -> Episode {
    let mut recorder = Recorder::new(scenario, &Device::cpu(1).unwrap(), 1, SEED).unwrap();
    let episode = recorder.demonstrate(0).unwrap().into_iter().find(|take| take.succeeded).unwrap().episode;
    recorder.writer(folder, false).unwrap().add(std::slice::from_ref(&episode), Value::Null).unwrap();
    episode
}

fn open(scenario: &Scenario, mut config: Value, folder: &Path) -> Result<Source> {
    config["path"] = json!(folder);
    let contract = scenario.model().contract();
    Source::open(
        "set",
        (&settings::read(&config).unwrap(), scenario.settings.lerobot.as_ref()),
        contract,
        &scenario.settings.policy.image_names(contract),
    )
}

/// Plays a dataset's first episode from a start, chunk by chunk. Returns whether it succeeds, and how far the
/// observations stray from the recorded ones.
fn replay(scenario: &Scenario, source: &Source, start: u32) -> (bool, f64) {
    let episode = source.dataset.reader(&source.numbers(), &[]).unwrap()(0).unwrap();
    let mut task = Task::new(scenario.model(), &Device::cpu(1).unwrap(), 1, SEED).unwrap();
    let ((mut actions, mut step), layout, mut strayed) =
        (task.buffers().unwrap(), task.layout().clone(), 0.0_f64);
    task.reset(&[Start::Numbered(start)], &mut step).unwrap();
    for frame in (0..episode.length).step_by(source.contract.action.chunk) {
        for (seen, column) in step.values.read(layout.observations[0]).unwrap().iter().zip(&source.state) {
            strayed = strayed.max((seen - column.value(&episode, frame)).abs());
        }
        actions.write(layout.action, &source.chunk(&episode, frame).unwrap()).unwrap();
        task.step(&actions, &mut step).unwrap();
    }
    (step.values.read(layout.summary).unwrap()[StepLayout::SUCCESS] == 1.0, strayed)
}

/// Pitfalls D7 and F6.
#[test]
fn replaying_a_recording_reproduces_its_states_with_each_kind_of_command() {
    let folder = tempfile::tempdir().unwrap();
    let start = record(&scenario("arm-pick", &[]), folder.path()).numbers["start"][0] as u32;
    for (chunk, relative) in [(1, "step"), (3, "step"), (3, "chunk")] {
        let overrides = [
            format!("action.chunk={chunk}"),
            format!("action.relative={relative}"),
            "action.scale.'tool_?'=0.3".to_owned(),
        ];
        let scenario = scenario("arm-pick", &overrides.each_ref().map(String::as_str));
        let (succeeded, strayed) =
            replay(&scenario, &open(&scenario, json!({}), folder.path()).unwrap(), start);
        assert!(succeeded && strayed < 0.01, "{overrides:?}: {strayed}");
    }
}

/// Pitfalls F9 and D6.
#[test]
fn a_recording_in_other_units_with_a_reversed_gripper_grasps_once_it_is_mapped() {
    let ([own, other], scenario) = ([0, 1].map(|_| tempfile::tempdir().unwrap()), scenario("arm-pick", &[]));
    let mut episode = record(&scenario, own.path());
    for (_, rows) in
        episode.numbers.iter_mut().filter(|(name, _)| [ACTION, MEASURED].contains(&name.as_str()))
    {
        let convert =
            |(at, value): (usize, &f32)| if at % 4 == 3 { 1.0 - value / 0.08 } else { 1000.0 * value };
        *rows = rows.iter().enumerate().map(convert).collect();
    }
    let (features, start) =
        (Dataset::open(own.path()).unwrap().features().to_vec(), episode.numbers["start"][0] as u32);
    let schema = Schema { fps: 10.0, robot: "other".to_owned(), features, video: false, extra: Value::Null };
    Writer::open(other.path(), schema).unwrap().add(std::slice::from_ref(&episode), Value::Null).unwrap();

    let fault = open(&scenario, json!({}), other.path()).unwrap().chunk(&episode, 0).unwrap_err().to_string();
    assert!(fault.contains("far outside its limits"), "{fault}");
    let mapped = |from: [i32; 2]| json!({ "action": { "*": { "unit": "mm" }, "gripper": { "from": from, "to": [0.08, 0] } } });
    assert!(replay(&scenario, &open(&scenario, mapped([0, 1]), other.path()).unwrap(), start).0);
    assert!(!replay(&scenario, &open(&scenario, mapped([1, 0]), other.path()).unwrap(), start).0);
}

#[test]
fn a_recording_whose_units_cannot_be_read_is_refused() {
    let ([own, other], scenario) = ([0, 1].map(|_| tempfile::tempdir().unwrap()), scenario("arm-pick", &[]));
    let episode = record(&scenario, own.path());
    let dataset = Dataset::open(own.path()).unwrap();
    let (features, mut extra) = (dataset.features().to_vec(), dataset.extra().unwrap().clone());
    extra["lerobot"] = json!({ "action": { "*": { "unit": "furlong" } } });
    let schema = Schema { fps: 10.0, robot: "other".to_owned(), features, video: false, extra };
    Writer::open(other.path(), schema).unwrap().add(&[episode], Value::Null).unwrap();
    let fault = open(&scenario, json!({}), other.path()).err().unwrap().to_string();
    assert!(fault.contains("names and units") && fault.contains("furlong"), "{fault}");
}

/// Pitfall F8.
#[test]
fn cameras_are_matched_by_name_and_a_missing_one_is_refused() {
    let (folder, scenario) = (tempfile::tempdir().unwrap(), scenario("vla-flow-ppo", &[]));
    let contract = scenario.model().contract();
    let numbers = |name: &str, size: usize| Feature {
        name: name.to_owned(),
        kind: Kind::Numbers { size, names: Vec::new() },
    };
    let image = |name: &str| Feature {
        name: format!("observation.images.{name}"),
        kind: Kind::Image { shape: [6, 8, 3] },
    };
    let mut features =
        vec![numbers(STATE, state_names(contract).len()), numbers(ACTION, 4), numbers(MEASURED, 4)];
    features.extend([image("wrist"), image("top")]);
    let mut episode = Episode { length: 1, tasks: vec!["go".to_owned()], ..Episode::default() };
    for Feature { name, kind } in &features {
        match kind {
            Kind::Numbers { size, .. } => drop(episode.numbers.insert(name.clone(), vec![0.0; *size])),
            Kind::Image { .. } => drop(episode.images.insert(name.clone(), vec![0; 6 * 8 * 3])),
        }
    }
    let schema = Schema { fps: 10.0, robot: "other".to_owned(), features, video: false, extra: Value::Null };
    Writer::open(folder.path(), schema).unwrap().add(&[episode], Value::Null).unwrap();

    let fault = open(&scenario, json!({}), folder.path()).err().unwrap().to_string();
    assert!(
        fault.contains("the policy sees `scene.color`, and the dataset has no `observation.images.scene`"),
        "{fault}"
    );
    let source =
        open(&scenario, json!({ "images": { "scene.color": "observation.images.top" } }), folder.path())
            .unwrap();
    let expected =
        [("observation.images.top".to_owned(), [64, 64]), ("observation.images.wrist".to_owned(), [32, 32])];
    assert_eq!(source.images, expected);
}
