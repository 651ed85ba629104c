//! Recording a task's expert at every control step.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rollcage_contract::{Contract, EnvError, Start, Step, StepLayout, VecEnv};
use rollcage_dataset::{Dataset, Episode, Feature, Kind, Schema, Writer};
use rollcage_envs::Task;
use rollcage_kernels::{Buffer, Device, Reals, Snapshot};
use serde_json::{Value, json};

use super::chunks::Channel;
use super::{
    ACTION, DONE, LeRobotConfig, MEASURED, PRIVILEGED, REWARD, STATE, actor_group, image_feature,
    outcome_features,
};
use crate::Scenario;
use crate::scenario::ONE_AGENT;

/// The number of the episode's start, from which its actions can be replayed.
const START: &str = "start";
/// The worlds that run side by side, at most, and about the bytes that their episodes may take.
const WORLDS: usize = 256;
const BYTES: usize = 1 << 29;

/// What the expert did in one world.
#[derive(Default)]
pub(crate) struct Take {
    pub(crate) episode: Episode,
    pub(crate) succeeded: bool,
    pub(crate) diverged: bool,
}

pub(crate) struct Recorder {
    task: Task,
    actions: Buffer,
    step: Step,
    /// What stands for the instruction in a task that has none.
    name: String,
    seed: u64,
    has_outcomes: bool,
    lerobot: Option<LeRobotConfig>,
}

fn features(contract: &Contract, has_outcomes: bool, [state, action]: [Vec<String>; 2]) -> Vec<Feature> {
    let numbers = |name: &str, names: Vec<String>| Feature {
        name: name.to_owned(),
        kind: Kind::Numbers { size: names.len(), names },
    };
    let mut features = vec![
        numbers(STATE, state),
        numbers(ACTION, action.clone()),
        numbers(MEASURED, action),
        numbers(START, vec![START.to_owned()]),
    ];
    let outcomes = outcome_features(contract).into_iter().filter(|_| has_outcomes);
    features.extend(outcomes.map(|(name, size)| Feature {
        name: name.to_owned(),
        kind: Kind::Numbers { size, names: Vec::new() },
    }));
    let image = |image: &rollcage_contract::Image| Feature {
        name: image_feature(image),
        kind: Kind::Image { shape: image.shape },
    };
    features.extend(contract.images.iter().map(image));
    features
}

/// Starts a dataset for the frames of an unchunked task, or goes on with one.
pub(crate) fn writer(
    (contract, has_outcomes, lerobot): (&Contract, bool, Option<&LeRobotConfig>),
    seed: u64,
    folder: &Path,
    video: bool,
) -> Result<Writer> {
    let contract = contract.without_sentences();
    let (own, mut extra) =
        (lerobot.cloned().unwrap_or_default(), json!({ "seed": seed, "contract": contract }));
    lerobot.into_iter().for_each(|lerobot| extra["lerobot"] = json!(lerobot));
    let (fps, features) = (contract.rate_hz, features(&contract, has_outcomes, own.names(&contract)));
    Writer::open(
        folder,
        Schema { fps, robot: own.robot.unwrap_or("rollcage".to_owned()), features, video, extra },
    )
    .into_diagnostic()
}

/// Adds some episodes of a dataset that has the writer's features, with `note`.
pub(crate) fn append(writer: &mut Writer, folder: &Path, episodes: Range<usize>, note: &Value) -> Result<()> {
    let (dataset, features) = (Dataset::open(folder).into_diagnostic()?, writer.schema().features.clone());
    let (mut numbers, mut images) = (Vec::new(), Vec::new());
    for Feature { name, kind } in &features {
        match kind {
            Kind::Numbers { .. } => numbers.push(name.as_str()),
            Kind::Image { shape } => images.push((name.as_str(), [shape[0], shape[1]])),
        }
    }
    let (mut read, mut batch) = (dataset.reader(&numbers, &images).into_diagnostic()?, Vec::new());
    for index in episodes.clone() {
        batch.push(read(index).into_diagnostic()?);
        let bytes: usize = batch.iter().flat_map(|episode| episode.images.values()).map(Vec::len).sum();
        if index + 1 == episodes.end || batch.len() == WORLDS || bytes >= BYTES {
            writer.add(&std::mem::take(&mut batch), note.clone()).into_diagnostic()?;
        }
    }
    Ok(())
}

impl Recorder {
    /// Worlds for about `episodes` episodes, whose starts `seed` draws.
    pub(crate) fn new(scenario: &Scenario, device: &Device, episodes: usize, seed: u64) -> Result<Self> {
        let model = Arc::new(scenario.model().unchunked());
        if model.contract().agents > 1 {
            bail!("recording the expert {ONE_AGENT}");
        }
        let frame: usize =
            model.contract().images.iter().map(|image| image.shape.iter().product::<usize>()).sum();
        let worlds = (BYTES / (model.time_limit() * (frame + 1024)))
            .clamp(1, WORLDS)
            .min(episodes.next_multiple_of(16));
        let task =
            Task::new(&model, device, worlds, seed).into_diagnostic().wrap_err("cannot run the expert")?;
        let (actions, step) = task.buffers().into_diagnostic()?;
        Ok(Self {
            task,
            actions,
            step,
            name: scenario.name().to_owned(),
            seed,
            has_outcomes: scenario.settings.train.off_policy.is_some(),
            lerobot: scenario.settings.lerobot.clone(),
        })
    }

    pub(crate) fn worlds(&self) -> usize {
        self.task.worlds()
    }

    /// Starts a dataset for its takes, or goes on with one.
    pub(crate) fn writer(&self, folder: &Path, video: bool) -> Result<Writer> {
        writer((self.task.contract(), self.has_outcomes, self.lerobot.as_ref()), self.seed, folder, video)
    }

    /// Records a whole episode in each world, from the start numbered `first` on.
    pub(crate) fn demonstrate(&mut self, first: u32) -> Result<Vec<Take>> {
        let starts: Vec<Start> = (first..).take(self.worlds()).map(Start::Numbered).collect();
        self.task.reset(&starts, &mut self.step).into_diagnostic()?;
        self.record(first, &vec![true; self.worlds()], usize::MAX).into_diagnostic()
    }

    /// Takes over the `wanted` worlds of a saved state, whose starts were those from `first` on, for at most `steps`.
    pub(crate) fn take_over(
        &mut self,
        (state, first): (&Snapshot, u32),
        wanted: &[bool],
        steps: usize,
    ) -> Result<Vec<Take>> {
        self.task.restore(state, &mut self.step).into_diagnostic()?;
        self.record(first, wanted, steps).into_diagnostic()
    }

    /// Adds some fields of the step as these features, if outcomes are recorded.
    fn note(
        &self,
        features: impl IntoIterator<Item = (&'static str, Reals)>,
        running: &[usize],
        takes: &mut [Take],
    ) -> Result<(), EnvError> {
        for (name, field) in features.into_iter().filter(|_| self.has_outcomes) {
            let values = self.step.values.read(field)?;
            for world in running.iter().copied() {
                let row = values[world * field.len()..][..field.len()].iter().map(|value| *value as f32);
                takes[world].episode.numbers.entry(name.to_owned()).or_default().extend(row);
            }
        }
        Ok(())
    }

    fn record(&mut self, first: u32, wanted: &[bool], steps: usize) -> Result<Vec<Take>, EnvError> {
        let layout = self.task.layout().clone();
        let diverged = layout.summary_names.iter().position(|name| name == "ends/diverged");
        let take = |_| Take::default();
        let (mut takes, mut running): (Vec<Take>, Vec<usize>) =
            (wanted.iter().map(take).collect(), (0..wanted.len()).filter(|world| wanted[*world]).collect());
        for _ in 0..steps.min(self.task.time_limit()) {
            if running.is_empty() {
                break;
            }
            self.task.advise(&mut self.actions)?;
            add_frames(
                (&mut self.task, &self.step, &self.actions),
                (&self.name, first),
                &running,
                &mut takes,
            )?;
            let privileged =
                self.task.contract().group("critic").map(|group| (PRIVILEGED, layout.observations[group]));
            self.note(privileged, &running, &mut takes)?;
            self.task.step(&self.actions, &mut self.step)?;
            self.note([(REWARD, layout.reward), (DONE, layout.terminated)], &running, &mut takes)?;
            let read = |field| self.step.values.read::<f64>(field);
            let (terminated, truncated, summaries) =
                (read(layout.terminated)?, read(layout.truncated)?, read(layout.summary)?);
            for world in running.extract_if(.., |world| terminated[*world] + truncated[*world] > 0.0) {
                let summary = &summaries[world * layout.summary.len()..];
                takes[world].succeeded = summary[StepLayout::SUCCESS] > 0.0;
                takes[world].diverged = diverged.is_some_and(|figure| summary[figure] > 0.0);
            }
        }
        self.task.check()?;
        if let Some(lerobot) = &self.lerobot {
            takes.iter_mut().for_each(|take| lerobot.convert(self.task.contract(), &mut take.episode));
        }
        Ok(takes)
    }
}

/// Adds what is observed, and the action that is about to be taken. `name` stands for a missing instruction.
pub(crate) fn add_frames(
    (task, step, actions): (&mut Task, &Step, &Buffer),
    (name, first): (&str, u32),
    running: &[usize],
    takes: &mut [Take],
) -> Result<(), EnvError> {
    let measured = task.measured()?;
    let (contract, layout, values) = (task.contract(), task.layout(), &step.values);
    let (channels, state) = (Channel::all(&contract.action), layout.observations[actor_group(contract).0]);
    let (outputs, states, texts) =
        (actions.read(layout.action)?, values.read(state)?, values.read(layout.texts)?);
    for world in running.iter().copied() {
        let row = |values: &[f64], size: usize| values[world * size..][..size].to_vec();
        let (outputs, measured) = (row(&outputs, channels.len()), row(&measured, channels.len()));
        let command = |(at, channel): (usize, &Channel)| channel.command(outputs[at], measured[at]);
        let rows = [
            (STATE, row(&states, state.len())),
            (ACTION, channels.iter().enumerate().map(command).collect()),
            (MEASURED, measured.clone()),
            (START, vec![f64::from(first) + world as f64]),
        ];
        let episode = &mut takes[world].episode;
        for (name, row) in rows {
            episode.numbers.entry(name.to_owned()).or_default().extend(row.iter().map(|value| *value as f32));
        }
        let sentence =
            contract.texts.first().map(|text| &text.sentences[texts[world * contract.texts.len()] as usize]);
        episode.tasks.push(sentence.map_or(name, String::as_str).to_owned());
        episode.length += 1;
    }
    for (number, image) in contract.images.iter().enumerate() {
        let (field, name) = (layout.image_fields(number)[0], image_feature(image));
        let words: Vec<i32> = step.images[number].read(field)?;
        for world in running.iter().copied() {
            let bytes = &bytemuck::cast_slice(&words[world * field.len()..])[..image.shape.iter().product()];
            takes[world].episode.images.entry(name.clone()).or_default().extend_from_slice(bytes);
        }
    }
    Ok(())
}
