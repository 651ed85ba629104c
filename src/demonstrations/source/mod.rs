//! A dataset that has been matched to a task, and the lessons that it gives.

mod replay;
#[cfg(test)]
mod tests;

use indexmap::IndexSet;
use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use rollcage_contract::settings::Invalid;
use rollcage_contract::{Contract, Image};
use rollcage_dataset::{Dataset, Episode, Kind};
use rollcage_policies::{Lesson, Lessons};
use serde_json::Value;

use super::chunks::Channel;
use super::columns::{self, Column, ColumnConfig};
use super::{
    ACTION, DatasetConfig, LeRobotConfig, MEASURED, Padding, STATE, actor_group, image_feature, state_names,
};
use crate::advice::advised;

/// A command is refused if it is outside its limits by more than this share of their distance.
const FAR_OUTSIDE: f64 = 0.5;
/// A warning says so if more than this share of the outputs is beyond the action's range.
const MANY_CLIPPED: f64 = 0.02;

pub(crate) struct Source {
    dataset: Dataset,
    /// The folder, for messages.
    name: String,
    episodes: usize,
    contract: Contract,
    channels: Vec<Channel>,
    state: Vec<Column>,
    action: Vec<Column>,
    /// For each value of the action that is relative.
    measured: Vec<Option<Column>>,
    /// The feature, the height and the width of each image that the policy sees.
    images: Vec<(String, [usize; 2])>,
    pub(crate) warnings: Vec<String>,
}

fn find_image(
    dataset: &Dataset,
    config: &DatasetConfig,
    image: &Image,
) -> Result<(String, [usize; 2]), Invalid> {
    let name = config.images.get(&image.name).cloned().unwrap_or_else(|| image_feature(image));
    let shapes = || {
        dataset.features().iter().filter_map(|feature| match feature.kind {
            Kind::Image { shape } => Some((&feature.name, shape)),
            Kind::Numbers { .. } => None,
        })
    };
    let [height, width, channels] = image.shape;
    match shapes().find(|known| *known.0 == name) {
        Some((_, shape)) if shape[2] == channels => Ok((name, [height, width])),
        Some((_, shape)) => Err(Invalid::new(
            "images",
            format!("`{name}` has {} channels, and `{}` has {channels}", shape[2], image.name),
        )),
        None => {
            let known: Vec<&str> = shapes().map(|known| known.0.as_str()).collect();
            let fault = Invalid::new(
                "images",
                format!("the policy sees `{}`, and the dataset has no `{name}`", image.name),
            );
            let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
            Err(fault.help(format!(
                "name its feature there (it has {known}), or leave the image out of `policy.vision.actor`"
            )))
        }
    }
}

impl Source {
    /// Fails unless the dataset is whole, and has all that a policy needs that sees the images named `seen`.
    pub(crate) fn open(
        key: &str,
        (config, usual): (&DatasetConfig, Option<&LeRobotConfig>),
        contract: &Contract,
        seen: &[String],
    ) -> Result<Self> {
        let (name, dataset) =
            (config.path.display().to_string(), Dataset::open(&config.path).into_diagnostic()?);
        // What Rollcage recorded says itself which names and units it has.
        let own = dataset.extra().filter(|extra| extra.get("contract").is_some());
        let own = own.map(|extra| match &extra["lerobot"] {
            Value::Null => Ok(LeRobotConfig::default()),
            table => serde_json::from_value(table.clone()),
        });
        let own = own
            .transpose()
            .map_err(|error| miette!("cannot read the names and units of the dataset {name}: {error}"))?;
        let config = own.or(usual.cloned()).unwrap_or_default().beneath(config);
        let matched = Self::matched(dataset, &config, contract, seen);
        let mut source = matched.map_err(|fault| {
            let fault = fault.within(key);
            advised(format!("the dataset {name} does not fit the task: {fault}"), fault.help.as_deref())
        })?;
        let images = source.images.iter().map(|image| image.0.as_str());
        let needed: Vec<&str> = source.numbers().into_iter().chain(images).collect();
        let warnings = source.dataset.require(&needed).into_diagnostic()?;
        source.warnings.extend(warnings.iter().map(|problem| format!("{name}: {problem}")));
        Ok(source)
    }

    fn matched(
        dataset: Dataset,
        config: &DatasetConfig,
        contract: &Contract,
        seen: &[String],
    ) -> Result<Self, Invalid> {
        if (dataset.fps() - contract.rate_hz).abs() > 1e-3 * contract.rate_hz {
            let message = format!(
                "it has {} frames a second, and the task has {} control steps",
                dataset.fps(),
                contract.rate_hz
            );
            return Err(
                Invalid::new("path", message).help("set `simulation.control_rate` to the dataset's rate")
            );
        }
        let episodes = config.episodes.unwrap_or(dataset.episodes());
        if episodes > dataset.episodes() {
            return Err(Invalid::new("episodes", format!("it has only {}", dataset.episodes())));
        }
        if let Some(key) = config.images.keys().find(|key| !seen.contains(key)) {
            return Err(Invalid::unknown(&format!("images.{key}"), "image of the policy", key, seen));
        }
        let (features, channels, names) =
            (dataset.features(), Channel::all(&contract.action), &contract.action.names);
        let find = |(table, usual): (&str, &str), names: &[String], at: usize, config: &ColumnConfig| {
            let column = config.find(features, usual, (&names[at], at, names.len()));
            column.map_err(|fault| fault.within(&format!("{table}.{}", names[at])))
        };
        let state_names = state_names(contract);
        let of_state =
            columns::settings(&config.state, &state_names).map_err(|fault| fault.within("state"))?;
        let of_action = columns::settings(&config.action, names).map_err(|fault| fault.within("action"))?;
        // A recording of a real arm has its joints' positions in the state, named and scaled as its commands are.
        let origin = if features.iter().any(|feature| feature.name == MEASURED) { MEASURED } else { STATE };
        let measured = |at: usize| {
            channels[at].relative.map(|_| find(("action", origin), names, at, &of_action[at].elsewhere()))
        };
        let images = seen.iter().filter_map(|name| contract.images.iter().find(|image| image.name == *name));
        Ok(Self {
            state: (0..of_state.len())
                .map(|at| find(("state", STATE), &state_names, at, &of_state[at]))
                .collect::<Result<_, _>>()?,
            action: (0..names.len())
                .map(|at| find(("action", ACTION), names, at, &of_action[at]))
                .collect::<Result<_, _>>()?,
            measured: (0..names.len()).map(|at| measured(at).transpose()).collect::<Result<_, _>>()?,
            images: images.map(|image| find_image(&dataset, config, image)).collect::<Result<_, _>>()?,
            warnings: Self::redefined(&dataset, config, contract),
            name: config.path.display().to_string(),
            contract: contract.clone(),
            channels,
            episodes,
            dataset,
        })
    }

    /// Where Rollcage recorded the dataset: the terms that have the same name in the task, and another meaning.
    fn redefined(dataset: &Dataset, config: &DatasetConfig, contract: &Contract) -> Vec<String> {
        let recorded = dataset
            .extra()
            .and_then(|extra| serde_json::from_value::<Contract>(extra["contract"].clone()).ok());
        let Some(recorded) = recorded.filter(|recorded| recorded.group("actor").is_some()) else {
            return Vec::new();
        };
        let (old, new) = (&actor_group(&recorded).1.terms, &actor_group(contract).1.terms);
        let changed = new.iter().filter(|term| old.iter().any(|old| old.name == term.name && old != *term));
        let folder = config.path.display();
        changed
            .map(|term| format!("{folder} was recorded with another definition of the term `{}`", term.name))
            .collect()
    }

    fn numbers(&self) -> Vec<&str> {
        let columns = self.state.iter().chain(&self.action).chain(self.measured.iter().flatten());
        columns.map(|column| column.feature.as_str()).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Adds a lesson for each frame, an episode at a time. Returns a warning, if there is one.
    pub(crate) fn teach(&self, lessons: &mut Lessons, padding: Padding) -> Result<Option<String>> {
        let images: Vec<(&str, [usize; 2])> =
            self.images.iter().map(|(name, size)| (name.as_str(), *size)).collect();
        let (mut read, mut clipped) =
            (self.dataset.reader(&self.numbers(), &images).into_diagnostic()?, [0; 2]);
        for index in 0..self.episodes {
            let episode = read(index).into_diagnostic()?;
            for frame in 0..episode.length {
                (self.teach_frame(lessons, (&episode, frame), padding, &mut clipped)).wrap_err_with(
                    || format!("cannot learn from frame {frame} of episode {index} of {}", self.name),
                )?;
            }
        }
        Ok(self.warn_of(clipped))
    }

    /// `clipped` counts the outputs beyond ±1, and all of them.
    fn warn_of(&self, clipped: [usize; 2]) -> Option<String> {
        let share = clipped[0] as f64 / clipped[1].max(1) as f64;
        let warning = format!(
            "{:.0}% of the commands of {} are beyond the action's range, and are clipped; widen `action.scale`",
            100.0 * share,
            self.name
        );
        (share > MANY_CLIPPED).then_some(warning)
    }

    fn check_command(&self, at: usize, command: f64) -> Result<()> {
        let (name, unit) = (&self.contract.action.names[at], &self.contract.action.units[at]);
        if !command.is_finite() {
            bail!("the command `{name}` is not finite");
        }
        match self.channels[at].limits() {
            Some([low, high]) if (command - command.clamp(low, high)).abs() > FAR_OUTSIDE * (high - low) => {
                Err(miette!(
                    help = "if it was recorded in another unit, give its `unit`, or `from` and `to`, in the dataset's table `action`",
                    "the command `{name}` is {command:.4} {unit}, far outside its limits of {low:.4} to {high:.4}"
                ))
            }
            _ => Ok(()),
        }
    }

    /// The outputs for the chunk that begins at a frame. Beyond the episode's end they repeat its last command.
    fn chunk(&self, episode: &Episode, frame: usize) -> Result<Vec<f64>> {
        let (size, chunk) = (self.channels.len(), self.contract.action.chunk);
        let mut outputs = vec![0.0; size * chunk];
        for (at, (channel, column)) in self.channels.iter().zip(&self.action).enumerate() {
            self.check_command(at, column.value(episode, frame))?;
            let measured = self.measured[at].as_ref().map_or(0.0, |column| column.value(episode, frame));
            let commands =
                (frame..frame + chunk).map(|frame| column.value(episode, frame.min(episode.length - 1)));
            channel
                .outputs(measured, commands)
                .enumerate()
                .for_each(|(step, output)| outputs[step * size + at] = output);
        }
        Ok(outputs)
    }

    /// A frame's observation and its clipped chunk. It adds to the counts of [`warn_of`](Self::warn_of).
    fn frame(&self, episode: &Episode, frame: usize, clipped: &mut [usize; 2]) -> Result<[Vec<f32>; 2]> {
        let outputs = self.chunk(episode, frame)?;
        clipped[0] += outputs.iter().filter(|output| output.abs() > 1.001).count();
        clipped[1] += outputs.len();
        let action: Vec<f32> = outputs.iter().map(|output| output.clamp(-1.0, 1.0) as f32).collect();
        let observation: Vec<f32> =
            self.state.iter().map(|column| column.value(episode, frame) as f32).collect();
        if !observation.iter().chain(&action).all(|value| value.is_finite()) {
            bail!("a value of its state or of its chunk is not finite");
        }
        Ok([observation, action])
    }

    fn teach_frame(
        &self,
        lessons: &mut Lessons,
        (episode, frame): (&Episode, usize),
        padding: Padding,
        clipped: &mut [usize; 2],
    ) -> Result<()> {
        let (size, [observation, action]) = (self.channels.len(), self.frame(episode, frame, clipped)?);
        let counts = |value: usize| padding == Padding::Hold || frame + value / size < episode.length;
        let mask: Vec<bool> = (0..action.len()).map(counts).collect();
        let images: Vec<&[u8]> = (self.images.iter().map(|image| &episode.images[&image.0]))
            .map(|frames| &frames[frame * frames.len() / episode.length..][..frames.len() / episode.length])
            .collect();
        let sentence = &episode.tasks[frame];
        lessons
            .push(Lesson {
                observation: &observation,
                sentence,
                images: &images,
                action: &action,
                mask: &mask,
            })
            .into_diagnostic()
    }
}
