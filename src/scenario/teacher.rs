//! The scenario in which a teacher is trained.

use std::sync::Arc;

use rollcage_contract::settings::Invalid;
use rollcage_envs::Terms;
use rollcage_policies::DistillConfig;
use serde_json::Value;

use super::layers::{merge, remove};
use super::{STAGES, Scenario, Settings};

impl Scenario {
    /// The one that its table `teacher` describes, if it has that, with this one's present seed.
    pub(crate) fn teacher(&self) -> Option<Self> {
        self.teacher.as_ref().map(|teacher| Self {
            name: teacher.name.clone(),
            model: Arc::clone(&teacher.model),
            settings: Settings { seed: self.settings.seed, ..teacher.settings.clone() },
            source: teacher.source.clone(),
            written_in: Vec::new(),
            teacher: None,
        })
    }

    /// Makes and checks that one.
    pub(super) fn make_teacher(&self, terms: &Terms) -> Result<Option<Self>, Invalid> {
        let Some(changes) = &self.settings.teacher else { return Ok(None) };
        if let Some(key) = changes.keys().find(|key| STAGES.contains(&key.as_str()) || *key == "seed") {
            return Err(Invalid::new(
                &format!("teacher.{key}"),
                "a teacher is trained in one stage, with the run's seed",
            ));
        }
        let mut all = self.source.clone();
        all.retain(|key, _| {
            !STAGES.contains(&key.as_str())
                && !["policy", "train", "cameras", "textures", "instruction", "image_rewards", "lerobot"]
                    .contains(&key.as_str())
        });
        if let Some(Value::Object(groups)) = all.get_mut("observations") {
            let seen = groups.shift_remove("critic").unwrap_or_default();
            groups.insert("actor".to_owned(), seen);
        }
        merge(&mut all, changes.clone());

        // The whole scenario has been checked, so what is idle now was there only for the student.
        let teacher = loop {
            match Self::from_settings(format!("{}-teacher", self.name), all.clone(), terms) {
                Ok(teacher) => break teacher,
                Err(fault) if fault.is_unread() && remove(&mut all, &fault.key).is_ok() => {}
                Err(fault) => return Err(fault.within("teacher")),
            }
        };
        let fit = DistillConfig::check_pupil_of(
            &teacher.settings.policy,
            teacher.model.contract(),
            self.model.contract(),
        );
        fit.map_err(|error| Invalid::new("teacher", error))?;
        Ok(Some(teacher))
    }
}
