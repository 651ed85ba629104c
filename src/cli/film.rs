//! `rollcage eval --video` and `--record`: some of an evaluation's episodes, played again.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use indicatif::ProgressBar;
use miette::{IntoDiagnostic, Result, bail};
use rollcage_contract::StepLayout;
use rollcage_envs::TaskModel;
use rollcage_policies::Evaluation;
use serde_json::{Value, json};

use super::{Devices, warn};
use crate::files::{extension, failure, write_with};
use crate::pictures::video::{Format, Video};
use crate::pictures::{Episodes, Player, Purpose, Set, Shoot, View, canvas};
use crate::report::figure;
use crate::scenario::EvalConfig;

const SIZE: [u32; 2] = [640, 400];

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("replay").args(["video", "record"]).multiple(true))]
pub(super) struct Arguments {
    /// Film an episode, in real time: a .gif file, or an .mp4 file if ffmpeg is installed
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    pub(super) video: Option<PathBuf>,
    /// Record an episode as ROS 2 messages in an MCAP file
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    pub(super) record: Option<PathBuf>,
    /// The episodes to film or record: numbers from 0, or `success` or `failure` for the first such [default: 0]
    #[arg(long, value_name = "EPISODE,..", value_delimiter = ',', requires = "replay")]
    film: Vec<Pick>,
    /// Frames a second [default: at most 30, in step with the control rate]
    #[arg(long, value_name = "HZ", requires = "video")]
    fps: Option<f64>,
    #[command(flatten)]
    pub(super) view: View,
}

#[derive(Clone, Copy)]
enum Pick {
    Numbered(u32),
    /// The first that succeeded, or the first that did not.
    First(bool),
}

impl FromStr for Pick {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text {
            "success" | "failure" => Ok(Self::First(text == "success")),
            _ => text
                .parse()
                .map(Self::Numbered)
                .map_err(|_| "give an episode's number, `success` or `failure`"),
        }
    }
}

impl Arguments {
    pub(super) fn check(&self, settings: &EvalConfig) -> Result<()> {
        if self.record.as_ref().is_some_and(|path| extension(path) != "mcap") {
            bail!("--record must name an .mcap file");
        }
        let is_beyond =
            |pick: &Pick| matches!(pick, Pick::Numbered(number) if *number as usize >= settings.episodes);
        if self.film.iter().any(is_beyond) {
            bail!(
                "--film: the episodes are numbered from 0 to {}; --episodes gives more",
                settings.episodes - 1
            );
        }
        Ok(())
    }

    /// Writes the chosen episodes of an evaluation to an MCAP file, one after another. Returns what is to be said of it.
    pub(super) fn record(
        &self,
        path: &Path,
        (model, player): (&Arc<TaskModel>, Option<Player<'_>>),
        devices: &Devices,
        (evaluation, seed): (&Evaluation, u64),
    ) -> Result<Value> {
        let mut episodes = Episodes::new(model, player, &devices.worlds, 1, seed)?;
        episodes.is_experts = player.is_none();
        // The format's writer goes back in its file, which a pipe cannot do.
        let mut draft = tempfile::tempfile().into_diagnostic()?;
        let (mut bag, mut recorded) =
            (episodes.bag(model, draft.try_clone().into_diagnostic()?)?, Vec::new());
        for number in self.numbers(evaluation) {
            episodes.start(number as u32)?;
            let figures = loop {
                if let Some(figures) = episodes.advance_into(&mut bag, number as u32)? {
                    break figures;
                }
            };
            recorded.push(compare(number, &figures, first_agent(evaluation, number)));
        }
        let seconds = bag.steps as f64 / model.contract().rate_hz;
        bag.finish().into_diagnostic()?;
        write_with(path, |file| {
            draft
                .rewind()
                .and_then(|()| io::copy(&mut draft, file))
                .map_err(|error| failure("write", path, &error))
        })?;
        Ok(json!({ "file": path.to_string_lossy(), "seconds": seconds, "episodes": recorded }))
    }

    /// Prepares all that can fail, calls `evaluate`, and plays some of its episodes again for the camera.
    /// Without a player, the expert acts. Returns the evaluation, and what is to be said of the film.
    pub(super) fn film(
        &self,
        path: &Path,
        (model, player): (&Arc<TaskModel>, Option<Player<'_>>),
        devices: &Devices,
        settings: &EvalConfig,
        evaluate: impl FnOnce() -> Result<Evaluation>,
    ) -> Result<(Evaluation, Value)> {
        let rate = model.contract().rate_hz;
        let set = Set::of_task(model)?;
        set.scenery.warnings.iter().for_each(warn);
        let mut shoot = Shoot::new(&set, &self.view, Purpose::Film, SIZE)?;
        canvas::check_room(&devices.networks, shoot.size.map(u64::from), 1)?;
        let format = Format::new(path, shoot.size, self.fps, rate)?;

        write_with(path, |file| {
            let mut video = Video::new(&format, file)?;
            let mut episodes = Episodes::new(model, player, &devices.worlds, 1, settings.seed)?;
            episodes.is_experts = player.is_none();
            episodes.start(0)?;
            shoot.prepare(&devices.worlds, &episodes.moments(1)?)?;
            let (evaluation, mut filmed) = (evaluate()?, Vec::new());
            for number in self.numbers(&evaluation) {
                let scored = first_agent(&evaluation, number);
                let bar = ProgressBar::new(scored[StepLayout::LENGTH] as u64);
                episodes.start(number as u32)?;
                shoot.cut_to(&episodes.moments(1)?[0]);
                let figures = loop {
                    video.step(|| {
                        let moment = episodes.moments(1)?.swap_remove(0);
                        let mut frame = shoot.frame(&moment, 1.0 / format.fps.min(rate))?;
                        canvas::inset(&mut frame, if self.view.bare { &[] } else { &moment.observed });
                        Ok(frame)
                    })?;
                    bar.inc(1);
                    if let Some(figures) = episodes.advance()?.swap_remove(0) {
                        break figures;
                    }
                };
                bar.finish_and_clear();
                filmed.push(compare(number, &figures, scored));
            }
            let seconds = video.finish()?;
            let (file, size) = (path.to_string_lossy(), shoot.size);
            Ok((
                evaluation,
                json!({ "file": file, "size": size, "fps": format.fps, "seconds": seconds, "episodes": filmed }),
            ))
        })
    }

    fn numbers(&self, evaluation: &Evaluation) -> Vec<usize> {
        let number = |pick: &Pick| match *pick {
            Pick::Numbered(number) => Some(number as usize),
            Pick::First(success) => {
                let fits =
                    |number: &usize| (first_agent(evaluation, *number)[StepLayout::SUCCESS] > 0.0) == success;
                let found = evaluation.numbers.iter().copied().find(fits);
                if found.is_none() {
                    warn(format!(
                        "no episode {}, so none such is filmed",
                        if success { "succeeded" } else { "failed" }
                    ));
                }
                found
            }
        };
        let numbers: Vec<usize> = self.film.iter().filter_map(number).collect();
        if numbers.is_empty() { vec![0] } else { numbers }
    }
}

/// The figures of the agent that a film of an episode follows.
fn first_agent(evaluation: &Evaluation, number: usize) -> &[f64] {
    &evaluation.episodes[evaluation.numbers.partition_point(|other| *other < number)]
}

/// A filmed episode's figures. A network may round otherwise for one world than for many, which is told of
/// if it has changed the outcome.
fn compare(number: usize, filmed: &[f64], scored: &[f64]) -> Value {
    let [reward, length, success] =
        [StepLayout::RETURN, StepLayout::LENGTH, StepLayout::SUCCESS].map(|at| filmed[at]);
    let expected = scored[StepLayout::RETURN];
    if success != scored[StepLayout::SUCCESS] || (reward - expected).abs() > 1e-2 * (1.0 + expected.abs()) {
        warn(format!(
            "rounding led episode {number} elsewhere when it was filmed: its return was {}, not {}",
            figure(reward),
            figure(expected)
        ));
    }
    json!({ "number": number, "return": reward, "length": length, "success": success > 0.0 })
}

pub(super) fn describe(film: &Value) -> String {
    let episode = |episode: &Value| {
        format!(
            "{} ({})",
            episode["number"],
            if episode["success"] == true { "a success" } else { "a failure" }
        )
    };
    let episodes: Vec<String> = film["episodes"].as_array().into_iter().flatten().map(episode).collect();
    format!(
        "Wrote {}: {} s, of episode{} {}.\n",
        film["file"].as_str().unwrap_or_default(),
        figure(film["seconds"].as_f64().unwrap_or_default()),
        if episodes.len() > 1 { "s" } else { "" },
        episodes.join(", ")
    )
}
