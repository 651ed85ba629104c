//! A job in pieces that any process can do, and that are merged once all are there.
//!
//! The pieces are in a folder beside the output, with a file that says what job they belong to. A piece is finished
//! when its note is there, which is written last.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::{Result, WrapErr, bail, miette};
use rollcage_contract::settings::differences;
use rollcage_policies::part;
use serde_json::{Value, json};

use super::{Options, Outcome, Target, cluster, tell, versioned};
use crate::files::{failure, read_json, write_json};
use crate::run::{CRC, FORMAT, check_format};

#[derive(clap::Args, Default)]
#[group(id = "sharding")]
pub(super) struct Arguments {
    /// Do the work in this many shards, in the folder OUT.shards: those that are finished are skipped, and whoever finishes the last merges them [default: one for each rank]
    #[arg(long, value_name = "N", requires = "out", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    shards: Option<u32>,
    /// Do only the shard of this number, from 0 [default: the task's number in a Slurm array, or else all]
    #[arg(long, value_name = "N", requires = "shards")]
    only: Option<usize>,
}

/// The numbers that `--only` or a Slurm array leaves of `0..count`. An array may count from 0 or from 1.
pub(super) fn chosen(only: Option<usize>, count: usize) -> Result<Range<usize>> {
    match (only, cluster::array_task()) {
        (Some(only), _) if only >= count => bail!("--only must be from 0 to {}", count - 1),
        (None, Some(task)) if task > count => {
            let help = format!("submit it with --array=0-{}", count - 1);
            Err(miette!(
                help = help,
                "this is task {task} of a Slurm array, but there are only {count} pieces of work"
            ))
        }
        (Some(number), _) | (None, Some(number)) => Ok(number % count..number % count + 1),
        (None, None) => Ok(0..count),
    }
}

/// A checksum of each file's content, in their order. A shipped one is no file.
pub(super) fn checksums<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Option<u32>> {
    files.into_iter().map(|file| fs::read(file).ok().map(|bytes| CRC.checksum(&bytes))).collect()
}

pub(super) struct Shards<'a> {
    folder: PathBuf,
    count: usize,
    /// The worlds or episodes of all of them.
    items: usize,
    own: Vec<usize>,
    /// All that the results depend on.
    job: Value,
    options: &'a Options,
}

/// One of them.
pub(super) struct Shard {
    pub(super) number: usize,
    pub(super) items: Range<usize>,
    /// Where its data goes.
    pub(super) path: PathBuf,
}

impl Arguments {
    pub(super) fn are_given(&self) -> bool {
        self.shards.is_some()
    }

    /// The shards of a job with this output and so many `items`, if the flags or the ranks ask for any.
    pub(super) fn open<'a>(
        &self,
        out: &Path,
        (items, noun): (usize, &str),
        job: impl FnOnce() -> Value,
        options: &'a Options,
    ) -> Result<Option<Shards<'a>>> {
        let [turn, turns] = options.place.turn.unwrap_or([0, 1]);
        let (count, chosen) = match self.shards.map(|count| count as usize) {
            Some(count) if count > items => bail!("{count} shards are more than the {items} {noun}"),
            Some(count) => (count, chosen(self.only, count)?),
            None if turns > 1 => (turns.min(items), 0..turns.min(items)),
            None => return Ok(None),
        };
        let (mut job, mut folder) = (job(), out.components().collect::<PathBuf>().into_os_string());
        (job["shards"], job[noun], job["target"]) =
            (count.into(), items.into(), json!(options.target(Target::default())));
        job["version"] = env!("CARGO_PKG_VERSION").into();
        folder.push(".shards");
        let own = chosen.skip(turn).step_by(turns).collect();
        Ok(Some(Shards { folder: folder.into(), count, items, own, job, options }))
    }
}

impl Shards<'_> {
    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn have_begun(&self) -> bool {
        self.folder.exists()
    }

    fn file(&self, number: usize, ending: &str) -> PathBuf {
        self.folder.join(format!("shard-{number:05}{ending}"))
    }

    /// Waits until no other process has this lock. Some cluster file systems have none, and work goes on there without.
    fn lock(&self, name: &str) -> Result<File> {
        let made = fs::create_dir_all(&self.folder)
            .and_then(|()| File::create(self.folder.join(format!(".{name}.lock"))));
        let file = made.map_err(|error| failure("write to", &self.folder, &error))?;
        let _ = file.lock();
        Ok(file)
    }

    /// Marks the folder as this job's. Fails if it is another's.
    fn claim(&self) -> Result<()> {
        let (_lock, path) = (self.lock("job")?, self.folder.join("job.json"));
        let job = versioned(&self.job);
        if !path.exists() {
            // Where there are no locks, another process may be writing the same.
            return write_json(&path, &job).or_else(|error| if path.exists() { Ok(()) } else { Err(error) });
        }
        let earlier = read_json(&path)?;
        check_format(&path, &earlier, FORMAT)?;
        differences(&earlier, &job).first().map_or(Ok(()), |(key, change)| {
            let (help, folder) = ("remove that folder, or choose another --out", self.folder.display());
            Err(miette!(help = help, "{folder} has shards of another job ({key}: {change})"))
        })
    }

    /// A shard's result, if it is finished.
    fn result(&self, shard: &Shard) -> Result<Option<Value>> {
        let path = self.file(shard.number, ".json");
        (path.exists() && shard.path.exists()).then(|| read_json(&path)).transpose()
    }

    /// Has `work` do this process's unfinished shards, whose data's names have this `ending`. It gives a shard's
    /// result, or nothing if it was stopped. If all are then finished, `merge` gets each with its result.
    pub(super) fn run(
        &self,
        ending: &str,
        mut work: impl FnMut(&Shard) -> Result<Option<Value>>,
        merge: impl FnOnce(&[Shard], &[Value]) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let shard = |number| Shard {
            number,
            items: part(self.items, 1, number, self.count),
            path: self.file(number, ending),
        };
        let all: Vec<Shard> = (0..self.count).map(shard).collect();
        let results =
            || all.iter().filter_map(|shard| self.result(shard).transpose()).collect::<Result<Vec<_>>>();
        self.claim()?;
        let mut worked = 0;
        for shard in self.own.iter().map(|number| &all[*number]) {
            let _lock = self.lock(&shard.number.to_string())?;
            if self.result(shard)?.is_some() {
                continue;
            }
            let Some(result) = work(shard).wrap_err_with(|| format!("shard {} failed", shard.number))? else {
                break;
            };
            write_json(&self.file(shard.number, ".json"), &versioned(&result))?;
            tell(&format!("Shard {} of {} is finished.", shard.number, self.count));
            worked += 1;
        }

        let ranks = &self.options.place.ranks;
        let worked: usize = ranks.all(worked).into_iter().sum();
        if !ranks.leads() {
            return Ok(Outcome::new(json!({}), String::new()));
        }
        let (_lock, results) = (self.lock("merge")?, results()?);
        let (finished, folder) = (results.len(), self.folder.to_string_lossy());
        let mut outcome = if finished == self.count {
            let mut outcome = merge(&all, &results)?;
            outcome.text = format!(
                "{}\nThe shards in {folder} are merged, and can be removed.",
                outcome.text.trim_end()
            );
            outcome
        } else {
            let text = format!(
                "{finished} of {} shards in {folder} are finished. The same command does the rest, and merges them.",
                self.count
            );
            Outcome::new(json!({}), text)
        };
        outcome.json["shards"] =
            json!({ "folder": folder, "count": self.count, "finished": finished, "worked": worked });
        Ok(outcome)
    }
}
