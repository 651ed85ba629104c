//! Keeping the show up to date with its files, its checkpoints, training and the page's settings.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use miette::{Result, bail};
use rollcage_dataset::Dataset;
use serde_json::Value;

use super::{Session, Show};
use crate::cli::trained::Trained;
use crate::cli::view::live::Live;
use crate::cli::view::opened::{Opened, is_plain_key};
use crate::cli::view::protocol::{Driver, is_numeric};
use crate::cli::view::recorded::Recorded;
use crate::files::extension;
use crate::run::Run;

fn stamp(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|facts| facts.modified()).ok()
}

impl Session {
    /// Reads what is to be shown. A model begins paused, so that it can be posed.
    pub(in crate::cli::view) fn open(&mut self) -> Result<()> {
        if Dataset::is_at(&self.path) {
            self.options.refuse_overrides("view DATASET")?;
            return Recorded::open(&self.path).map(|recorded| self.show = Show::Recorded(recorded.into()));
        }
        if self.path.is_dir() || extension(&self.path) == "safetensors" {
            (self.run, self.chosen) = Run::open(&self.path).map(|(run, chosen)| (Some(run), chosen))?;
        }
        self.loaded = self.chosen.clone().or_else(|| self.checkpoints().pop());
        self.reload(self.loaded.as_deref().map(Trained::read).transpose()?.map(|(_, trained)| trained))?;
        self.is_paused = self.live().is_ok_and(|live| live.opened.scenario.is_none());
        Ok(())
    }

    pub(super) fn checkpoints(&self) -> Vec<PathBuf> {
        let all = |run: &Run| {
            Some(run.start_file()).filter(|file| file.exists()).into_iter().chain(run.checkpoints())
        };
        self.run.iter().flat_map(all).collect()
    }

    /// Reads the scenario again. If that fails, the show goes on as it was.
    fn reload(&mut self, trained: Option<Trained>) -> Result<()> {
        let changes = self.changes.iter().map(|(key, value)| format!("{key}={value}"));
        let overrides: Vec<String> = self.options.overrides.iter().cloned().chain(changes).collect();
        let file = self.run.as_ref().map_or(self.path.clone(), Run::scenario_file);
        let mut opened = Opened::read(&file, &overrides, &self.terms)?;
        opened.name = self.run.as_ref().map_or(Ok(opened.name), Run::name)?;
        let stamps = opened.files.iter().map(|file| (file.clone(), stamp(file))).collect();
        let seed = self.options.seed.or(opened.scenario.as_ref().map(|scenario| scenario.settings.eval.seed));
        let trained =
            trained.zip(opened.scenario.as_ref()).map(|(trained, scenario)| trained.set_for(scenario));
        let cast = (opened, trained.transpose()?);
        let mut live = Live::new(cast, (self.devices.clone(), seed.unwrap_or(0)), self.out.clone())?;
        if let Show::Live(old) = &mut self.show {
            live.take_after(old)?;
            old.stop_recording()?;
        }
        (self.show, self.stamps, self.error, self.is_outdated) =
            (Show::Live(live.into()), stamps, None, true);
        self.touch(true);
        Ok(())
    }

    fn reload_alike(&mut self) -> Result<()> {
        let trained = self.live().ok().and_then(|live| live.trained.clone());
        self.reload(trained)
    }

    /// Puts another policy in, and leaves the worlds as they are.
    fn recast(&mut self, trained: Trained) -> Result<()> {
        self.is_outdated = true;
        self.touch(false);
        let Some(live) = self.live().ok().filter(|live| live.trained.is_some()) else {
            return self.reload(Some(trained));
        };
        let trained =
            trained.set_for(live.opened.scenario.as_ref().expect("only a scenario has a policy"))?;
        if live.driver == Driver::Policy {
            live.worlds.cast(&trained, &live.devices.networks)?;
        } else {
            live.worlds.actor = None;
        }
        live.trained = Some(trained);
        live.instruct(live.instruction.clone())
    }

    pub(super) fn read_checkpoint(&mut self, path: PathBuf) -> Result<()> {
        let (_, trained) = Trained::read(self.loaded.insert(path))?;
        self.recast(trained)
    }

    /// Takes in saved files, new checkpoints and what training has to tell.
    pub(super) fn glance(&mut self) -> Result<()> {
        if let Some(bulletin) = self.news.as_ref().and_then(|news| news.take()) {
            let (trained, progress) = bulletin.policy.unzip();
            self.progress = progress;
            if bulletin.folder != self.path {
                self.run = Some(Run::open(&bulletin.folder)?.0);
                (self.path, self.chosen) = (bulletin.folder, None);
                return self.reload(trained);
            }
            trained.filter(|_| self.chosen.is_none()).map_or(Ok(()), |trained| self.recast(trained))?;
        }
        // A fault may be mended in a file that has never been read, so it is tried again in any case.
        let restamp = |(file, known): &mut (PathBuf, _)| std::mem::replace(known, stamp(file)) != *known;
        if self.stamps.iter_mut().map(restamp).filter(|has_changed| *has_changed).count() > 0
            || self.error.is_some()
        {
            self.reload_alike()?;
        }
        let newest = self.checkpoints().pop().filter(|_| self.chosen.is_none() && self.progress.is_none());
        newest
            .filter(|newest| Some(newest) != self.loaded.as_ref())
            .map_or(Ok(()), |newest| self.read_checkpoint(newest))
    }

    pub(super) fn set(&mut self, key: &str, value: Option<&Value>) -> Result<()> {
        if !is_plain_key(key) || !value.is_none_or(is_numeric) {
            bail!("the page can set only numbers and arrays of numbers; edit the scenario for anything else");
        }
        let before = self.changes.clone();
        match value {
            Some(value) => self.changes.insert(key.to_owned(), value.clone()),
            None => self.changes.shift_remove(key),
        };
        self.live().map(drop).and_then(|()| self.reload_alike()).inspect_err(|_| self.changes = before)
    }
}
