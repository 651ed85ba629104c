use rollcage_contract::{Start, VecEnv, settings};
use serde_json::{Value, json};

use super::*;
use crate::Actor;
use crate::toy::{COPY, Moment, Rules, Toy, shown};

pub(crate) const COURSE: Course = Course { steps: 600, batch: 128, learning_rate: 1e-2, seed: 0 };

pub(crate) fn with_head(head: Value) -> PolicyConfig {
    settings::read(
        &json!({ "actor": [48, 48], "critic": [16], "activation": "elu", "initial_std": 0.2, "head": head }),
    )
    .unwrap()
}

/// Lessons in which every value of the action is `act` of what is shown and of the frame's number.
pub(crate) fn lessons(rules: Rules, config: &PolicyConfig, act: impl Fn(f64, usize) -> f64) -> Lessons {
    let mut lessons = Lessons::new(config, Toy::new(rules, 1).contract(), &std::env::temp_dir()).unwrap();
    for column in 0..2000 {
        let moment = Moment { column, episode: 0, step: 0 };
        let bytes = 0..crate::toy::IMAGE.iter().product();
        let image: Option<Vec<u8>> = rules.paint.map(|paint| bytes.map(|byte| paint(moment, byte)).collect());
        let lesson = Lesson {
            observation: &[(rules.observe)(moment) as f32],
            sentence: "",
            images: &Vec::from_iter(image.as_deref()),
            action: &vec![act(shown(moment), column) as f32; rules.chunk],
            mask: &vec![true; rules.chunk],
        };
        lessons.push(lesson).unwrap();
    }
    lessons
}

fn cloner(rules: Rules, config: &PolicyConfig, course: Course, lessons: &Lessons) -> Cloner {
    let (cpu, (policy, weights)) =
        (Device::cpu(1).unwrap(), config.pupil(Toy::new(rules, 1).contract(), lessons, 0).unwrap());
    Cloner::new((course, 1, &Ranks::default()), config, (&policy, &weights), lessons, [&cpu; 2]).unwrap()
}

pub(crate) fn cloned(
    rules: Rules,
    config: &PolicyConfig,
    course: Course,
    lessons: &mut Lessons,
) -> (Policy, Snapshot) {
    let mut cloner = cloner(rules, config, course, lessons);
    cloner.learn(lessons, course.steps).unwrap();
    cloner.policy()
}

/// For each of `worlds` first steps, the action less what is shown.
fn departures(rules: Rules, (policy, weights): &(Policy, Snapshot), worlds: usize) -> Vec<f64> {
    let mut env = Toy::new(rules, worlds);
    let (mut actor, (mut actions, mut step)) =
        (Actor::new(policy, weights, &env, &Device::cpu(1).unwrap()).unwrap(), env.buffers().unwrap());
    env.reset(&vec![Start::Next; worlds], &mut step).unwrap();
    actor.act(&step, &mut actions).unwrap();
    let actions = actions.read(env.layout().action).unwrap();
    (0..worlds)
        .map(|column| actions[column * rules.chunk] - shown(Moment { column, episode: 0, step: 0 }))
        .collect()
}

fn share(departures: &[f64], near: f64) -> f64 {
    departures.iter().filter(|departure| (*departure - near).abs() < 0.15).count() as f64
        / departures.len() as f64
}

fn either_side(shown: f64, frame: usize) -> f64 {
    shown + if frame.is_multiple_of(2) { 0.45 } else { -0.45 }
}

#[test]
fn a_flow_keeps_both_ways_of_acting_where_a_gaussian_takes_their_mean() {
    for (head, predicts, steps, has_modes) in [
        ("flow", None, 16, true),
        ("flow", Some("action"), 16, true),
        ("flow", None, 1, false),
        ("shortcut", None, 1, true),
        ("shortcut", Some("action"), 1, true),
        ("gaussian", None, 0, false),
    ] {
        // Predicting the action gives little weight to the late times, at which the two ways part sharply.
        let course = Course { steps: if predicts.is_some() { 8000 } else { 2000 }, ..COURSE };
        let config = with_head(json!({ "kind": head, "predicts": predicts }));
        let mut trained = cloned(COPY, &config, course, &mut lessons(COPY, &config, either_side));
        assert_eq!(trained.0.set_denoising_steps(steps).is_ok(), head != "gaussian");
        let shares = [-0.45, 0.0, 0.45].map(|near| share(&departures(COPY, &trained, 400), near));
        let holds = if has_modes { shares[0] > 0.25 && shares[2] > 0.25 } else { shares[1] > 0.8 };
        assert!(holds, "{head} of {predicts:?} in {steps} steps: {shares:?}");
    }
}

#[test]
fn tokens_take_the_commoner_way_of_acting() {
    let config = with_head(json!({ "kind": "tokens", "bins": 17 }));
    let mut lessons =
        lessons(COPY, &config, |shown, frame| shown + if frame.is_multiple_of(4) { -0.4 } else { 0.4 });
    assert!(share(&departures(COPY, &cloned(COPY, &config, COURSE, &mut lessons), 200), 0.4) > 0.9);
}

#[test]
fn a_flows_evaluation_does_not_depend_on_the_number_of_worlds() {
    let config = with_head(json!({ "kind": "flow" }));
    let trained =
        cloned(COPY, &config, Course { steps: 1, ..COURSE }, &mut lessons(COPY, &config, either_side));
    let (few, many) = (departures(COPY, &trained, 5), departures(COPY, &trained, 300));
    assert_eq!(few, many[..5]);
    let variance = many.iter().map(|departure| departure * departure).sum::<f64>() / 300.0;
    assert!((0.8..1.4).contains(&variance), "an untrained flow gives its noise: {variance}");
}

/// Pitfall F1.
#[test]
fn padding_is_no_part_of_the_loss_or_of_its_gradient() {
    let (rules, config) = (Rules { chunk: 50, ..COPY }, with_head(json!({ "kind": "gaussian" })));
    let mask: Vec<bool> = (0..50).map(|step| step < 10).collect();
    let action: Vec<f32> = mask.iter().map(|is_real| if *is_real { 1.0 } else { -0.5 }).collect();
    let mut lessons = Lessons::new(&config, Toy::new(rules, 1).contract(), &std::env::temp_dir()).unwrap();
    lessons
        .push(Lesson { observation: &[0.0], sentence: "", images: &[], action: &action, mask: &mask })
        .unwrap();

    let Cloner { mut networks, mut imitation, .. } =
        cloner(rules, &config, Course { batch: 21, ..COURSE }, &lessons);
    let loss = imitation.differentiate(&mut networks, &mut lessons, stream(0, "test", 0), 1.0).unwrap();
    assert!((loss - 1.0).abs() < 1e-6, "{loss}");
    let slopes = networks.take_gradients().reals("network.output.bias", &[50]).unwrap();
    assert!(
        slopes[..10].iter().all(|slope| (slope + 0.2).abs() < 1e-6) && slopes[10..] == [0.0; 40],
        "{slopes:?}"
    );
}

#[test]
fn restored_cloning_goes_on_exactly() {
    let config = with_head(json!({ "kind": "shortcut" }));
    let mut lessons = lessons(COPY, &config, either_side);
    let [mut first, mut second] = [0, 1].map(|_| cloner(COPY, &config, COURSE, &lessons));
    first.learn(&mut lessons, 7).unwrap();
    second.restore(&first.save()).unwrap();
    assert_eq!(first.learn(&mut lessons, 5).unwrap(), second.learn(&mut lessons, 5).unwrap());
    assert_eq!(first.save(), second.save());
}

/// What is to be copied is in the image alone.
#[cfg(feature = "torch")]
pub(crate) const PAINTED: Rules = Rules {
    observe: |_| 0.0,
    paint: Some(|moment, _| (255.0 * (shown(moment) + 0.5)) as u8),
    chunk: 2,
    ..COPY
};

#[cfg(feature = "torch")]
#[test]
fn a_transformer_is_cloned_through_its_encoder() {
    let config =
        with_head(json!({ "kind": "flow", "transformer": { "width": 16, "heads": 2, "layers": 1 } }));
    let course = Course { steps: 300, batch: 64, ..COURSE };
    let trained = cloned(PAINTED, &config, course, &mut lessons(PAINTED, &config, |shown, _| shown));
    assert!(share(&departures(PAINTED, &trained, 100), 0.0) > 0.9);
}
