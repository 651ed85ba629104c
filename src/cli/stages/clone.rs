//! Cloning, with checkpoints and a log.

use std::time::Instant;

use indicatif::HumanDuration;
use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_policies::{Cloner, Course, Lessons};

use super::Stages;
use crate::cli::eval::Trained;
use crate::cli::progress::Bar;
use crate::cli::tell;
use crate::demonstrations::CloneConfig;
use crate::report::{count, figure};
use crate::run::metrics::{Log, Row};
use crate::run::{Checkpoint, Run};

/// The gradient steps of one line of the log.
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
        let mut cloner = Cloner::new(course, &settings.policy, (&policy, &weights), lessons, devices)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot clone with `clone.batch` = {}", config.batch))?;
        if let Some(path) = stage.checkpoints().pop() {
            let restored = cloner.restore(&Checkpoint::read(&path)?.state).into_diagnostic();
            restored.wrap_err_with(|| format!("cannot resume from {}", path.display()))?;
        }

        tell(&format!("Cloning from {} frames", count(lessons.len() as f64)));
        let (mut log, mut bar, first) =
            (Log::open(&stage.folder, cloner.steps())?, Bar::new(steps), cloner.steps());
        let (started, mut saved) = (Instant::now(), Instant::now());
        while cloner.steps() < steps {
            let loss = cloner.learn(lessons, STEPS_A_ROW).into_diagnostic().wrap_err("cloning stopped")?;
            let (done, seconds) = (cloner.steps(), started.elapsed());
            let values = [("train/loss".to_owned(), loss)].into();
            log.append(&Row::new(
                done,
                done * config.batch as u64,
                log.earlier_seconds + seconds.as_secs_f64(),
                values,
            ))?;
            let left = HumanDuration(seconds.mul_f64((steps - done) as f64 / (done - first) as f64));
            bar.show(done, format!("{} steps  loss {}  {left:#} left", count(done as f64), figure(loss)));

            let is_last = done == steps || self.is_stopped();
            if is_last || saved.elapsed().as_secs_f64() >= settings.checkpoints.every {
                log.sync()?;
                stage.save(
                    done,
                    &Checkpoint { policy: policy.clone(), state: cloner.save() },
                    self.scenario,
                )?;
                saved = Instant::now();
            }
            if is_last {
                break;
            }
        }
        let (policy, weights) = cloner.policy();
        Ok(Trained { policy, weights })
    }
}
