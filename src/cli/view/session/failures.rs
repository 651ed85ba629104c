//! Finding what has gone wrong: the worst episodes of an evaluation, and the worlds that diverged in training.

use miette::{Result, miette};
use serde_json::{Value, json};

use super::Session;
use crate::cli::scoring::{Engine, score};
use crate::cli::view::live::Live;
use crate::cli::view::worlds::Ending;
use crate::report::Summary;
use crate::run::Run;

/// How many of an evaluation's episodes, or of a run's diverged worlds, are listed.
const LISTED: usize = 12;

impl Session {
    /// Runs the scenario's evaluation beside the show, and keeps its worst episodes.
    pub(super) fn evaluate(&mut self) -> Result<()> {
        let Live { opened, devices, seed, trained, .. } = self.live()?;
        let (scenario, trained) =
            opened.scenario.clone().zip(trained.clone()).ok_or_else(|| miette!("there is no policy"))?;
        let (model, devices, mut settings) =
            (opened.model.clone(), devices.clone(), scenario.settings.eval.clone());
        settings.seed = *seed;
        let is_over = self.is_over.clone();
        self.evaluation.get_or_insert_with(|| {
            (self.evaluated, self.is_outdated) = (Value::Null, false);
            std::thread::spawn(move || {
                let player = Some(trained.player(&devices.networks));
                let all = score(
                    (&scenario, &model),
                    player,
                    (&devices.worlds, Engine::Native),
                    (0..settings.episodes, settings.seed, &is_over),
                )?;
                let ending =
                    |(number, figures): (&usize, &Vec<f64>)| Ending::new(&model, *number as u32, figures);
                let mut worst: Vec<Ending> = all.numbers.iter().zip(&all.episodes).map(ending).collect();
                worst.dedup_by_key(|ending| ending.episode);
                worst.sort_by(|one, other| {
                    one.success.cmp(&other.success).then(one.reward.total_cmp(&other.reward))
                });
                worst.truncate(LISTED);
                Ok(json!({ "success": Summary::new(&all, settings.seed).success(), "worst": worst }))
            })
        });
        Ok(())
    }

    pub(super) fn diverged(&self) -> Vec<Value> {
        let read =
            |run: &Run| serde_json::from_slice::<Value>(&std::fs::read(run.diverged_file()).ok()?).ok();
        let all = self.run.as_ref().and_then(read).unwrap_or_default();
        all["worlds"].as_array().into_iter().flatten().take(LISTED).cloned().collect()
    }
}
