//! Training a teacher, and distilling it.

use std::path::Path;

use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_policies::DistillConfig;
use serde_json::Value;

use super::Stages;
use crate::Scenario;
use crate::cli::learning::{prepare, save_diverged, train};
use crate::cli::trained::Trained;
use crate::cli::{tell, verdict};
use crate::run::{Checkpoint, Run};

const TEACHER: &str = "teacher";

/// The teacher that `distill.from` names, if it fits the task.
pub(super) fn given_teacher(scenario: &Scenario, path: &Path) -> Result<Trained> {
    let read = Trained::read(path).and_then(|(_, teacher)| {
        DistillConfig::check_teacher(&teacher.policy, scenario.model().contract())
            .into_diagnostic()
            .map(|()| teacher)
    });
    read.wrap_err_with(|| {
        format!("cannot learn from {}, whose `actor` must be this scenario's `critic`", path.display())
    })
}

impl Stages<'_> {
    /// The student, or nothing if a signal has come.
    pub(super) fn distill(&self, config: &DistillConfig, start: Option<&Trained>) -> Result<Option<Trained>> {
        let teacher = match &config.from {
            Some(path) => Some(given_teacher(self.scenario, path)?),
            None => self.train_teacher()?,
        };
        let Some(teacher) = teacher else { return Ok(None) };
        tell("Distilling the teacher");
        self.learn(&self.stage("distill")?, self.scenario, start, Some((config, &teacher)))
    }

    fn train_teacher(&self) -> Result<Option<Trained>> {
        let mut scenario = self.scenario.teacher().expect("the stages were checked");
        scenario.rebuild(self.run.copies.shelf(), self.terms).into_diagnostic()?;
        let (splits, stage) = (verdict::splits(&scenario, self.terms)?, self.stage_of(&scenario, TEACHER)?);
        tell("Training the teacher");
        let teacher = self.learn(&stage, &scenario, None, None)?;
        let is_judged = self.devices.ranks.hear(Some(stage.evaluation_file().exists()));
        if let Some(teacher) = teacher.as_ref().filter(|_| !is_judged) {
            tell(
                &verdict::conclude(
                    (&stage, scenario.name()),
                    (&scenario, &splits),
                    (None, teacher),
                    self.devices,
                )?
                .1,
            );
        }
        Ok(teacher)
    }

    /// Takes what is left of a stage's steps.
    fn learn(
        &self,
        stage: &Run,
        scenario: &Scenario,
        start: Option<&Trained>,
        teacher: Option<(&DistillConfig, &Trained)>,
    ) -> Result<Option<Trained>> {
        let config = teacher.map_or(scenario.settings.train.clone(), |(config, _)| config.as_training());
        let (mut task, mut trainer) = prepare(scenario, start, teacher, self.devices)?;
        if let Some(path) = stage.checkpoints().pop() {
            let state = trainer.cut(Checkpoint::read(&path)?.state);
            let restored = trainer.restore(&mut task, &state).into_diagnostic();
            restored.wrap_err_with(|| format!("cannot resume from {}", path.display()))?;
        }
        let ranks = &self.devices.ranks;
        if ranks.hear(Some(trainer.env_steps() < config.steps)) {
            train(stage, (scenario, &config), trainer.as_mut(), &mut task, (self.signals, self.feed, ranks))?;
            save_diverged(stage, &task, ranks)?;
        }
        Ok((!self.is_stopped()).then(|| trainer.policy().into()))
    }

    /// The evaluation of a teacher that this run has trained, and what to say of it.
    pub(in crate::cli) fn teachers_result(&self) -> Result<Option<(Value, String)>> {
        let folder = self.run.folder.join(TEACHER);
        if !Run::is_at(&folder) {
            return Ok(None);
        }
        let json = Run::open(&folder)?.0.evaluation()?;
        let rate = 100.0 * json["success_rate"].as_f64().unwrap_or(f64::NAN);
        Ok(Some((
            json,
            format!("\nThe teacher, in {}, succeeds in {rate:.1}% of its episodes.", folder.display()),
        )))
    }
}
