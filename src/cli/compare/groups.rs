//! Reading runs, and putting together those that differ only in their seeds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use miette::{Result, bail, miette};
use serde_json::Value;

use super::statistics::Bootstrap;
use crate::files::{entries, failure, read_text};
use crate::report::comparison::Band;
use crate::report::curves;
use crate::run::{Run, metrics};
use crate::scenario::leaves;

/// The keys that do not change what is learned.
const IDLE: [&str; 2] = ["seed", "checkpoints"];
const POINTS: usize = 60;

pub(super) struct Member {
    pub(super) folder: PathBuf,
    pub(super) seed: u64,
    /// The figures of its evaluation.
    pub(super) results: IndexMap<String, f64>,
    curves: IndexMap<String, Vec<(f64, f64)>>,
}

pub(super) struct Group {
    pub(super) settings: BTreeMap<String, Value>,
    pub(super) members: Vec<Member>,
}

fn settings(run: &Run) -> Result<BTreeMap<String, Value>> {
    let path = run.scenario_file();
    let text = read_text(&path, 1 << 24).map_err(|error| failure("read", &path, &error))?;
    let all: IndexMap<String, Value> =
        toml::from_str(&text).map_err(|error| failure("read", &path, &error))?;
    let matters = all.into_iter().filter(|(key, _)| !IDLE.contains(&key.as_str()));
    Ok(matters.flat_map(|(key, value)| leaves(key, &value)).collect())
}

fn results(run: &Run) -> Result<IndexMap<String, f64>> {
    let path = run.evaluation_file();
    if !path.exists() {
        let help = format!("leave it out, or finish it: rollcage train {} --resume", run.folder.display());
        return Err(miette!(help = help, "{} has not been trained to its end", run.folder.display()));
    }
    let all = run.evaluation()?;
    let table = |name: &str| all[name].as_object().into_iter().flatten();
    let figures = [("success".to_owned(), &all["success_rate"]), ("return".to_owned(), &all["mean_return"])]
        .into_iter();
    let figures = figures
        .chain(table("metrics").map(|(name, value)| (format!("metrics/{name}"), value)))
        .chain(table("splits").map(|(name, split)| (format!("success/{name}"), &split["success_rate"])));
    let figures: IndexMap<_, _> = figures.filter_map(|(name, value)| Some((name, value.as_f64()?))).collect();
    if !figures.contains_key("success") || !figures.contains_key("return") {
        bail!("{} is damaged: it has no `success_rate` or no `mean_return`", path.display());
    }
    Ok(figures)
}

/// A run, or the runs in a folder.
fn runs_at(path: &Path) -> Vec<PathBuf> {
    let mut within = entries(path);
    within.retain(|entry| !Run::is_at(path) && Run::is_at(entry));
    within.sort();
    if within.is_empty() { vec![path.to_owned()] } else { within }
}

pub(super) fn read(paths: &[PathBuf]) -> Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    for folder in paths.iter().flat_map(|path| runs_at(path)) {
        let (run, None) = Run::open(&folder)? else {
            bail!("{} is a checkpoint; give the folder of its run", folder.display());
        };
        let (settings, rows) = (settings(&run)?, metrics::read(&run.folder)?.0);
        let member = Member {
            seed: run.manifest()?["seed"].as_u64().unwrap_or_default(),
            results: results(&run)?,
            curves: curves(&rows).into_iter().map(|(name, points)| (name.to_owned(), points)).collect(),
            folder,
        };
        let Some(group) = groups.iter_mut().find(|group| group.settings == settings) else {
            groups.push(Group { settings, members: vec![member] });
            continue;
        };
        if let Some(twin) = group.members.iter().find(|other| other.seed == member.seed) {
            let [one, other] = [&twin.folder, &member.folder].map(|folder| folder.display());
            let help = "leave one out, and train more with --seed";
            return Err(miette!(
                help = help,
                "{one} and {other} have the same settings and seed, and so count as one"
            ));
        }
        group.members.push(member);
    }
    Ok(groups)
}

impl Group {
    /// A result of each member, if all have it.
    pub(super) fn values(&self, name: &str) -> Option<Vec<f64>> {
        self.members.iter().map(|member| member.results.get(name).copied()).collect()
    }

    /// A logged figure, over the steps at which every member has it.
    pub(super) fn band(&self, name: &str, bootstrap: &Bootstrap) -> Band {
        let all: Option<Vec<_>> = self.members.iter().map(|member| member.curves.get(name)).collect();
        let Some(all) = all else { return Vec::new() };
        let from = all.iter().map(|points| points[0].0).fold(f64::MIN, f64::max);
        let to = all.iter().map(|points| points[points.len() - 1].0).fold(f64::MAX, f64::min);
        let between = |points: &[(f64, f64)], steps: f64| {
            let next = points.partition_point(|point| point.0 < steps).min(points.len() - 1);
            let [(left, low), (right, high)] = [points[next.saturating_sub(1)], points[next]];
            if right > left { low + (high - low) * (steps - left) / (right - left) } else { high }
        };
        let estimate = |steps: f64| {
            bootstrap.estimate(&all.iter().map(|points| between(points, steps)).collect::<Vec<_>>())
        };
        let grid =
            (0..=POINTS).filter(|_| from <= to).map(|at| from + (to - from) * at as f64 / POINTS as f64);
        grid.map(|steps| (steps, estimate(steps))).collect()
    }
}
