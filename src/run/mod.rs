//! A run's folder. `docs/runs.md` describes its files.

mod checkpoint;
pub(crate) mod metrics;
mod models;
mod tensorboard;

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crc::{CRC_32_ISCSI, Crc, Table};
use miette::{Result, bail, miette};
use rollcage_policies::Ranks;
use serde_json::{Value, json};

pub(crate) use self::checkpoint::Checkpoint;
pub(crate) use self::models::Copies;
use crate::Scenario;
use crate::files::{entries, failure, is_unfinished, make_folder, read_json, write_json, write_whole};

/// The version of a run's folder, and of the JSON that the commands print.
pub(crate) const FORMAT: u32 = 1;

const RUNS: &str = "runs";
const MANIFEST: &str = "run.json";
const LOCK: &str = ".lock";

pub(crate) static CRC: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);

pub(crate) struct Run {
    pub(crate) folder: PathBuf,
    /// Held while training, so that two jobs cannot write to one run.
    lock: Option<File>,
    /// The files of the scene that is being trained in, as they were when training started.
    pub(crate) copies: Copies,
}

impl Run {
    pub(crate) fn is_at(folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    /// Opens a run for reading, by its folder or by one of its checkpoints, which is then returned too.
    pub(crate) fn open(path: &Path) -> Result<(Self, Option<PathBuf>)> {
        let checkpoint = path.is_file().then(|| path.to_owned());
        let folder = checkpoint
            .as_ref()
            .and_then(|file| file.parent())
            .map_or(path.to_owned(), |parent| parent.join(".."));
        if !Self::is_at(&folder) {
            let reason = if path.exists() {
                "it is not a folder that `rollcage train` made"
            } else {
                "there is no such folder"
            };
            bail!("{} is not a run: {reason}", path.display());
        }
        let run = Self { folder, lock: None, copies: Copies::default() };
        run.manifest()?;
        Ok((run, checkpoint))
    }

    /// A new folder under `runs`, numbered after the scenario's last.
    pub(crate) fn new_folder(name: &str) -> Result<PathBuf> {
        make_folder(Path::new(RUNS))?;
        let mut number = numbered(Path::new(RUNS), &format!("{name}-"), "").last().map_or(0, |last| last.0);
        loop {
            number += 1;
            // Making the folder is the test, so two jobs that start together get different ones.
            let folder = Path::new(RUNS).join(format!("{name}-{number}"));
            match fs::create_dir(&folder) {
                Ok(()) => return Ok(folder),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(failure("make", &folder, &error)),
            }
        }
    }

    /// The scenario's last folder under `runs`.
    pub(crate) fn last_folder(name: &str) -> Option<PathBuf> {
        numbered(Path::new(RUNS), &format!("{name}-"), "").pop().map(|last| last.1)
    }

    /// The first rank [claims](Self::claim) the folder that `choose` gives. The others only read it.
    pub(crate) fn claim_among(
        ranks: &Ranks,
        choose: impl FnOnce() -> Result<PathBuf>,
        resume: bool,
        copies: Copies,
    ) -> Result<Self> {
        let mut lock = None;
        let folder = ranks.lead(|| {
            let run = Self::claim(&choose()?, resume)?;
            lock = run.lock;
            Ok::<_, miette::Report>(run.folder.into_os_string())
        })?;
        Ok(Self { folder: folder.into(), lock, copies })
    }

    /// Takes a folder for training. It may hold a run only if that is to be resumed, and nothing else.
    fn claim(folder: &Path, resume: bool) -> Result<Self> {
        let is_leftover = |path: &PathBuf| is_unfinished(path) || path.ends_with(LOCK);
        let refuse_if_taken = || match (Self::is_at(folder), resume) {
            (true, true) => Ok(()),
            (true, false) => Err(miette!(
                help = "add --resume to go on with it, or choose another --out",
                "{} holds a run already",
                folder.display()
            )),
            (false, _) if entries(folder).iter().all(is_leftover) => Ok(()),
            (false, _) => Err(miette!(
                help = "choose a new or empty folder",
                "{} is not empty, and is not a run",
                folder.display()
            )),
        };
        refuse_if_taken()?;
        make_folder(folder)?;
        let lock = File::create(folder.join(LOCK)).map_err(|error| failure("write to", folder, &error))?;
        // Some cluster file systems have no locks. Training goes on there without one.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another process is training in {}", folder.display());
        }
        refuse_if_taken()?;

        let run = Self { folder: folder.to_owned(), lock: Some(lock), copies: Copies::default() };
        for path in [entries(folder), entries(&run.checkpoint_folder())]
            .concat()
            .iter()
            .filter(|path| is_unfinished(path))
        {
            fs::remove_file(path).map_err(|error| failure("remove", path, &error))?;
        }
        Ok(run)
    }

    pub(crate) fn manifest(&self) -> Result<Value> {
        let path = self.folder.join(MANIFEST);
        let manifest = read_json(&path)?;
        check_format(&path, &manifest, FORMAT)?;
        Ok(manifest)
    }

    /// That of the scenario that it began with.
    pub(crate) fn name(&self) -> Result<String> {
        Ok(self.manifest()?["name"].as_str().unwrap_or_default().to_owned())
    }

    /// A record of each time that training started or went on.
    pub(crate) fn starts(&self) -> Result<Vec<Value>> {
        Ok(self.manifest()?["starts"].as_array().cloned().unwrap_or_default())
    }

    /// Whether anything shows that the run has had a checkpoint.
    pub(crate) fn was_saved(&self) -> Result<bool> {
        Ok(self.evaluation_file().exists() || self.starts()?.iter().any(|start| start["env_steps"] != 0))
    }

    /// Adds `start` to the records, with the time and the version. Returns the run's name.
    pub(crate) fn record_start(&self, scenario: &Scenario, mut start: Value) -> Result<String> {
        assert!(self.lock.is_some(), "only a claimed run is written to");
        let earlier = if Self::is_at(&self.folder) { self.manifest()? } else { Value::Null };
        let name = earlier["name"].as_str().unwrap_or(scenario.name());
        start["time"] = jiff::Timestamp::now().to_string().into();
        start["version"] = env!("CARGO_PKG_VERSION").into();
        start["platform"] = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH).into();
        let starts: Vec<&Value> =
            earlier["starts"].as_array().into_iter().flatten().chain([&start]).collect();
        let manifest =
            json!({ "format": FORMAT, "name": name, "seed": scenario.settings.seed, "starts": starts });
        write_json(&self.folder.join(MANIFEST), &manifest)?;
        // Changed settings wait for the first checkpoint that is trained with them.
        if self.checkpoints().is_empty() {
            self.write_scenario(scenario)?;
        }
        Ok(name.to_owned())
    }

    fn write_scenario(&self, scenario: &Scenario) -> Result<()> {
        self.copies.write(&self.folder)?;
        let (path, text) = (self.scenario_file(), scenario.to_toml_with(&json!(self.copies.table())));
        if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
            Ok(())
        } else {
            write_whole(&path, text.as_bytes())
        }
    }

    pub(crate) fn evaluation_file(&self) -> PathBuf {
        self.folder.join("eval.json")
    }

    /// The evaluation that training ended with.
    pub(crate) fn evaluation(&self) -> Result<Value> {
        read_json(&self.evaluation_file())
    }

    pub(crate) fn diverged_file(&self) -> PathBuf {
        self.folder.join("diverged.json")
    }

    pub(crate) fn report_file(&self) -> PathBuf {
        self.folder.join("report.html")
    }

    pub(crate) fn scenario_file(&self) -> PathBuf {
        self.folder.join("scenario.toml")
    }

    fn checkpoint_folder(&self) -> PathBuf {
        self.folder.join("checkpoints")
    }

    /// The policy that fine-tuning starts from, if it is not a new one. It is written when the earlier stages are done.
    pub(crate) fn start_file(&self) -> PathBuf {
        self.checkpoint_folder().join("start.safetensors")
    }

    pub(crate) fn save_start(&self, checkpoint: &Checkpoint) -> Result<()> {
        make_folder(&self.checkpoint_folder())?;
        checkpoint.write(&self.start_file())
    }

    /// The checkpoints, oldest first.
    pub(crate) fn checkpoints(&self) -> Vec<PathBuf> {
        numbered(&self.checkpoint_folder(), "iteration-", ".safetensors")
            .into_iter()
            .map(|entry| entry.1)
            .collect()
    }

    /// Writes a checkpoint, and only then removes the oldest, and the results that it makes stale.
    pub(crate) fn save(&self, iteration: u64, checkpoint: &Checkpoint, scenario: &Scenario) -> Result<()> {
        let folder = self.checkpoint_folder();
        make_folder(&folder)?;
        checkpoint.write(&folder.join(format!("iteration-{iteration}.safetensors")))?;
        self.write_scenario(scenario)?;
        let old = self.checkpoints().into_iter().rev().skip(scenario.settings.checkpoints.keep);
        let mut stale = old.chain([self.evaluation_file(), self.report_file()]).filter(|path| path.exists());
        stale.try_for_each(|path| fs::remove_file(&path).map_err(|error| failure("remove", &path, &error)))
    }
}

/// The entries named `prefix`, a number and `suffix`, in the order of the numbers.
fn numbered(folder: &Path, prefix: &str, suffix: &str) -> Vec<(u64, PathBuf)> {
    let number =
        |path: &Path| path.file_name()?.to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok();
    let mut found: Vec<(u64, PathBuf)> =
        entries(folder).into_iter().filter_map(|path| Some((number(&path)?, path))).collect();
    found.sort();
    found
}

pub(crate) fn check_format(path: &Path, content: &Value, known: u32) -> Result<()> {
    match content["format"].as_u64() {
        Some(format) if format == u64::from(known) => Ok(()),
        Some(format) => Err(miette!(
            help = "install a newer Rollcage",
            "{} has format {format}, and this version reads format {known}",
            path.display()
        )),
        None => Err(miette!("{} is damaged: it has no format version", path.display())),
    }
}
