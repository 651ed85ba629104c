//! Cloning, with checkpoints and a log.

use std::time::Instant;

use indicatif::HumanDuration;
use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_policies::{Cloner, Course, Lessons, Spent};

use super::Stages;
use crate::cli::journal::{Journal, spent_figures};
use crate::cli::progress::Bar;
use crate::cli::tell;
use crate::cli::trained::Trained;
use crate::demonstrations::CloneConfig;
use crate::report::{count, figure};
use crate::run::{Checkpoint, Run};

/// The gradient steps of one line of the log. A pretrained model's take long enough to have a line each.
const STEPS_A_ROW: u64 = 50;

impl Stages<'_> {
    /// Takes `steps` gradient steps from `start`, or from a new policy, unless a signal comes first.
    pub(super) fn clone_into(
        &self,
        stage: &Run,
        (config, steps, round): (&CloneConfig, u64, usize),
        start: Option<Trained>,
        lessons: &mut Lessons,
    ) -> Result<Trained> {
        let (settings, devices) = (&self.scenario.settings, [&self.devices.worlds, &self.devices.networks]);
        let (policy, weights) = match start {
            Some(Trained { policy, weights }) => (policy, weights),
            None => settings
                .policy
                .pupil(self.scenario.model().contract(), lessons, settings.seed)
                .into_diagnostic()?,
        };
        let seed = settings.seed ^ (round as u64) << 48;
        let course = Course { steps, batch: config.batch, learning_rate: config.learning_rate, seed };
        let ranks = &self.devices.ranks;
        let mut cloner = Cloner::new(
            (course, config.accumulate.unwrap_or(1), ranks),
            &settings.policy,
            (&policy, &weights),
            lessons,
            devices,
        )
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot clone with `clone.batch` = {}", config.batch))?;
        if let Some(path) = stage.checkpoints().pop() {
            let restored = cloner.restore(&Checkpoint::read(&path)?.state).into_diagnostic();
            restored.wrap_err_with(|| format!("cannot resume from {}", path.display()))?;
        }

        drop(weights);
        tell(&format!("Cloning from {} frames", count(lessons.len() as f64)));
        let mut journal =
            Journal::open((stage, self.scenario), ranks, cloner.steps(), || cloner.policy().into())?;
        let (mut bar, first, started) = (Bar::new(steps), cloner.steps(), Instant::now());
        while cloner.steps() < steps {
            let (began, sent) = (Instant::now(), ranks.traffic().time);
            let loss = cloner
                .learn(lessons, if policy.is_pretrained() { 1 } else { STEPS_A_ROW })
                .into_diagnostic()
                .wrap_err("cloning stopped")?;
            let (done, mut spent) = (cloner.steps(), Spent::default());
            spent.communication = ranks.traffic().time - sent;
            spent.learning = began.elapsed() - spent.communication;
            let values = [("train/loss".to_owned(), loss)].into_iter().chain(spent_figures(&spent));
            journal.append(done, done * config.batch as u64, values.collect())?;
            let left =
                HumanDuration(started.elapsed().mul_f64((steps - done) as f64 / (done - first) as f64));
            bar.show(done, format!("{} steps  loss {}  {left:#} left", count(done as f64), figure(loss)));

            let due = journal.due(self.signals);
            if done == steps || due.save {
                journal.save(done, cloner.policy().into(), ranks.leads().then(|| cloner.save()))?;
            }
            if due.stop {
                break;
            }
        }
        Ok(cloner.policy().into())
    }
}
