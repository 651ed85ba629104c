//! Finding a task's faults by recording its terms, before anything runs.

use std::collections::BTreeSet;

use rollcage_contract::settings::Invalid;
use rollcage_kernels::Stage;

use crate::scope::Vocabulary;
use crate::term::Formula;
use crate::{Scope, TaskModel};

impl TaskModel {
    /// Records each term once to find its faults, and refuses what nothing uses. Returns the names read.
    pub(crate) fn check_terms(&self) -> Result<BTreeSet<String>, Invalid> {
        let ((), used) = rehearse(&self.vocabulary, |scope| {
            self.robot.disturb(scope, false)?;
            self.walking.follow(scope);
            self.advice(scope)?;
            let tracked = Formula::expression("episode.track", self.tracked())?.value(scope)?;
            tracked.vec3().map_err(|fault| fault.within("episode.track"))?;
            self.observations
                .iter()
                .flatten()
                .try_for_each(|term| term.advance(scope, true).and(term.values(scope).map(drop)))?;
            self.strengths.values().try_for_each(|strength| strength.number(scope).map(drop))?;
            self.judge.judge(scope, 0.into(), self.clock.steps(scope.context()).lt(0))?;
            self.replay.iter().try_for_each(|replay| replay.check(scope))?;
            self.walking.grade(scope)
        })?;
        let is_state =
            |name: &&String| !name.starts_with("curriculum.") && self.vocabulary.get(name).is_some();
        if let Some(replay) = &self.replay {
            let (_, names) = rehearse(&self.vocabulary, |scope| replay.share().number(scope).map(drop))?;
            if let Some(name) = names.iter().find(is_state) {
                return Err(Invalid::new(
                    "replay.share",
                    format!("can read only curricula, and not `{name}`"),
                ));
            }
        }
        for (key, strength) in &self.strengths {
            let (constant, names) =
                rehearse(&self.vocabulary, |scope| Ok(strength.number(scope)?.constant()))?;
            if let Some(constant) = constant.filter(|constant| *constant <= 0.0 || *constant > 1.0) {
                return Err(Invalid::new(
                    &format!("{key}.strength"),
                    format!("must be above 0 and at most 1, not {constant}"),
                ));
            }
            if let Some(name) = names.iter().find(is_state) {
                let message =
                    format!("cannot read `{name}` before the episode begins; it can read only curricula");
                return Err(Invalid::new(&format!("{key}.strength"), message));
            }
        }

        // A definition that nothing uses is harmless, as when a scenario extends another, but must be sound.
        rehearse(&self.vocabulary, |scope| {
            ["failed", "succeeded"]
                .iter()
                .for_each(|name| scope.provide(name, self.clock.steps(scope.context()).lt(0).into()));
            self.config.define.keys().try_for_each(|name| scope.lookup(name).map(drop))
        })?;
        let is_used = |name: &str| {
            let is_within = |rest: &str| rest.is_empty() || rest.starts_with('.');
            used.iter().any(|read| read.strip_prefix(name).is_some_and(is_within))
        };
        let curricula = self
            .config
            .curriculum
            .keys()
            .map(|name| (format!("curriculum.{name}"), format!("curriculum.{name}")));
        let commands = self.commands().map(|name| (format!("commands.{name}"), name.to_owned()));
        // Obstacles and gates are also of use if they are only seen.
        let obstacles = self.config.obstacles.keys().filter(|_| !is_used("obstacles.distance"));
        let solids = obstacles.map(|name| format!("obstacles.{name}"));
        let solids = solids.chain(self.config.gates.iter().map(|_| "gates".to_owned()));
        let unseen = solids.filter(|_| !self.config.has_sensors()).map(|key| (key.clone(), key));
        let twist = self.config.twist.iter().map(|_| ("twist".to_owned(), "twist".to_owned()));
        match curricula.chain(commands).chain(twist).chain(unseen).find(|(_, name)| !is_used(name)) {
            Some((key, name)) => Err(Invalid::unread(&key, &name)),
            None => Ok(used),
        }
    }
}

/// Records `body` and throws the recording away. Returns its result and the names that it read.
pub(crate) fn rehearse<T>(
    vocabulary: &Vocabulary,
    body: impl FnOnce(&Scope<'_>) -> Result<T, Invalid>,
) -> Result<(T, BTreeSet<String>), Invalid> {
    let mut outcome = None;
    Stage::recorded("rehearsal", |k| {
        let scope = Scope::new(k, vocabulary);
        outcome = Some(body(&scope).map(|result| (result, scope.names_read())));
    });
    outcome.expect("recording runs its body")
}
