//! Finding all that is missing from a dataset, or that its files disagree about.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use rayon::prelude::*;

use crate::meta::{Entry, INFO, Info, Version};
use crate::read::{Reader, Rows, SLACK};
use crate::{Dataset, Feature, Kind, Problem, files};

/// The most episodes that a problem names one by one.
const MOST_NAMED: usize = 100_000;

/// The problems that concern these features or every feature, the fatal ones first.
pub(crate) fn problems(dataset: &Dataset, features: &[&Feature]) -> Vec<Problem> {
    let share = dataset.entries.len().div_ceil(rayon::current_num_threads()).max(1);
    let found: Vec<(Vec<Problem>, Vec<&str>)> = (dataset.entries.par_chunks(share))
        .map(|entries| {
            let mut checker =
                Checker { dataset, reader: Reader::new(dataset), found: Vec::new(), used: Vec::new() };
            entries.iter().for_each(|entry| checker.episode(entry, features));
            (checker.found, checker.used)
        })
        .collect();
    let used = found.iter().flat_map(|(_, used)| used.iter().copied());
    let used: HashSet<&str> = used.chain(dataset.entries.iter().map(|entry| entry.data.as_str())).collect();
    let unused = (files::below(&dataset.root, "data", 1).into_iter())
        .filter(|file| file.ends_with(".parquet") && !used.contains(file.as_str()))
        .map(|file| Problem::warning(&file, "no listed episode is in this file"));
    let unused: Vec<Problem> = unused.collect();

    let mut all = dataset.problems.clone();
    all.extend(gaps(dataset));
    all.extend(found.into_iter().flat_map(|(found, _)| found));
    all.extend(totals(dataset));
    all.extend(unused);
    merged(all)
}

/// Makes one problem of those that differ only in their episodes.
fn merged(problems: Vec<Problem>) -> Vec<Problem> {
    let mut merged: IndexMap<_, BTreeSet<usize>> = IndexMap::new();
    for Problem { file, episodes, feature, message, fatal } in problems {
        merged.entry((file, feature, message, fatal)).or_default().extend(episodes);
    }
    let mut problems: Vec<Problem> = (merged.into_iter())
        .map(|((file, feature, message, fatal), episodes)| Problem {
            file,
            episodes: episodes.into_iter().collect(),
            feature,
            message,
            fatal,
        })
        .collect();
    problems.sort_by_key(|problem| !problem.fatal);
    problems
}

/// Goes through episodes in order.
struct Checker<'a> {
    dataset: &'a Dataset,
    reader: Reader<'a>,
    found: Vec<Problem>,
    /// The files that rows were found in.
    used: Vec<&'a str>,
}

impl<'a> Checker<'a> {
    fn episode(&mut self, entry: &'a Entry, features: &[&Feature]) {
        let mut found = Vec::new();
        let rows = self.reader.rows(entry).map_err(|problem| found.push(problem)).ok();
        if let Some(rows) = &rows {
            found.extend(self.reader.tasks(rows).err());
            found.extend(self.bookkeeping(rows));
        } else if let Err(why) = &self.dataset.tasks {
            found.push(Problem::fatal(self.dataset.info.version.tasks(), why));
        }
        for Feature { name, kind } in features {
            found.extend(match (kind, &rows) {
                (Kind::Image { shape }, _) if self.dataset.is_video(name) => {
                    match self.reader.frames(entry, rows.as_ref().map(|rows| &rows.times[..]), name, *shape) {
                        Ok(frames) => (frames.present > entry.length).then(|| {
                            let why =
                                format!("the video has {} frames for {} rows", frames.present, entry.length);
                            Problem::warning(frames.file, why).feature(name)
                        }),
                        Err(problem) => Some(problem),
                    }
                }
                (Kind::Image { shape }, Some(rows)) => self.reader.check_embedded(rows, name, *shape).err(),
                (Kind::Numbers { size, .. }, Some(rows)) => self.reader.numbers(rows, name, *size).err(),
                (_, None) => None,
            });
        }
        self.found.extend(found.into_iter().map(|problem| problem.episodes([entry.index])));
    }

    /// What is odd about an episode's rows, but does not keep them from being read.
    fn bookkeeping(&mut self, rows: &Rows<'a>) -> Vec<Problem> {
        let (Rows { entry, file, times, range }, dataset) = (rows, self.dataset);
        let mut odd = Vec::new();
        if *file != entry.data {
            odd.push(format!("the rows are here, but are listed as in {}", entry.data));
        }
        let is_even = |pair: &[f64]| ((pair[1] - pair[0]) * dataset.fps() - 1.0).abs() <= SLACK;
        if let Some(frame) = times.windows(2).position(|pair| !is_even(pair)) {
            let (step, fps) = (times[frame + 1] - times[frame], dataset.fps());
            odd.push(format!(
                "frame {} is {step:.4} s after the one before, at {fps} frames a second",
                frame + 1
            ));
        }
        if let Some(listed) = entry.first_index {
            match self.reader.with(file, |data| data.table.indices("index", range.start..range.start + 1)) {
                Ok(first) if first == [listed] => {}
                Ok(first) => {
                    odd.push(format!("`index` starts at {}, but is listed as from {listed}", first[0]))
                }
                Err(problem) => odd.push(problem.message),
            }
        }
        if self.used.last() != Some(file) {
            self.used.push(file);
            let is_listed =
                |index: &usize| dataset.entries.binary_search_by_key(index, |entry| entry.index).is_ok();
            let all = self.reader.with(file, |data| Ok(data.episodes.keys().copied().collect::<Vec<_>>()));
            let unlisted = all.into_iter().flatten().filter(|index| !is_listed(index));
            let problem = Problem::warning(file, "it has rows of what is not listed").episodes(unlisted);
            self.found.extend(Some(problem).filter(|problem| !problem.episodes.is_empty()));
        }
        odd.into_iter().map(|why| Problem::warning(file, why)).collect()
    }
}

/// The episodes that are missing from the list: before its last one, and after it if there should be more.
fn gaps(dataset: &Dataset) -> Vec<Problem> {
    let (list, end) =
        (dataset.info.version.episodes(), dataset.entries.last().map_or(0, |last| last.index + 1));
    let known = dataset.problems.iter().flat_map(|problem| problem.episodes.iter().copied());
    let known: HashSet<usize> = known.chain(dataset.lengths().map(|(index, _)| index)).collect();
    let missing =
        |range: std::ops::Range<usize>| range.filter(|index| !known.contains(index)).take(MOST_NAMED);
    let total = dataset.info.stored.total_episodes.unwrap_or_default();
    let mut problems = vec![
        Problem::fatal(list, "not listed, though later episodes are").episodes(missing(0..end)),
        Problem::warning(list, format!("not listed, though {INFO} counts {total}"))
            .episodes(missing(end..total)),
    ];
    problems.retain(|problem| !problem.episodes.is_empty());
    if end == 0 && dataset.problems.is_empty() {
        problems.push(Problem::fatal(list, "no episodes are listed"));
    }
    problems
}

/// What `meta` says of the whole dataset and is not so.
fn totals(dataset: &Dataset) -> Vec<Problem> {
    let (Info { version, stored, videos, .. }, episodes) = (&dataset.info, dataset.episodes());
    let one_each =
        (*version == Version::V21 && dataset.info.unread.is_empty()).then(|| episodes * videos.len());
    let totals = [
        ("episodes", stored.total_episodes, Some(episodes)),
        ("frames", stored.total_frames, Some(dataset.frames())),
        ("tasks", stored.total_tasks, dataset.tasks.as_ref().ok().map(|tasks| tasks.len())),
        ("videos", stored.total_videos, one_each),
    ];
    let mut problems = Vec::new();
    for (name, said, listed) in totals {
        if let Some((said, listed)) = said.zip(listed).filter(|(said, listed)| said != listed) {
            problems
                .push(Problem::warning(INFO, format!("`total_{name}` is {said}, but {listed} are listed")));
        }
    }
    for (name, range) in stored.splits.iter().flatten() {
        let end = range.as_str().and_then(|range| range.split_once(':')?.1.parse::<usize>().ok());
        if end.is_some_and(|end| end > episodes) {
            let why = format!("the split `{name}` is {range}, but {episodes} episodes are listed");
            problems.push(Problem::warning(INFO, why));
        }
    }
    if episodes > 0 {
        let statistics = files::open(&dataset.root.join(version.statistics()));
        problems.extend(statistics.err().map(|why| Problem::warning(version.statistics(), why)));
    }
    problems
}

/// The episodes whose part of a video is also another's, each with that video's place among the clips.
pub(crate) fn overlaps(entries: &[Entry], info: &Info) -> BTreeSet<(usize, usize)> {
    let mut overlaps = BTreeSet::new();
    for camera in 0..info.videos.len() {
        let mut clips: Vec<_> = entries.iter().map(|entry| (&entry.clips[camera], entry.index)).collect();
        clips.sort_by(|(a, _), (b, _)| a.file.cmp(&b.file).then(a.span.start.total_cmp(&b.span.start)));
        for clips in clips.chunk_by(|(a, _), (b, _)| a.file == b.file) {
            // The clip that ends last, of those that have begun.
            let mut longest = clips[0];
            for &(clip, index) in &clips[1..] {
                if clip.span.start < longest.0.span.end - SLACK / info.stored.fps {
                    overlaps.extend([(longest.1, camera), (index, camera)]);
                }
                if clip.span.end > longest.0.span.end {
                    longest = (clip, index);
                }
            }
        }
    }
    overlaps
}
