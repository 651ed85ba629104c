//! An evaluation's episodes as rows: in files, and between ranks.

use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::Result;
use rollcage_policies::{Evaluation, Ranks};

use super::rows;

/// Each rank has `score` run its part of so many episodes, and all get the whole evaluation.
pub(super) fn among(
    ranks: &Ranks,
    episodes: usize,
    score: impl FnOnce(Range<usize>) -> Result<Evaluation>,
) -> Result<Evaluation> {
    let own = ranks.part(episodes, 1);
    if ranks.count() == 1 {
        return score(own);
    }
    let Evaluation { names, episodes, numbers } =
        if own.is_empty() { Evaluation::default() } else { score(own)? };
    let bits: Vec<Vec<u64>> =
        episodes.into_iter().map(|row| row.into_iter().map(f64::to_bits).collect()).collect();
    let mut whole = Evaluation::default();
    for (names, bits, numbers) in
        ranks.all((names, bits, numbers)).into_iter().filter(|part| !part.0.is_empty())
    {
        whole.names = names;
        whole.episodes.extend(bits.into_iter().map(|row| row.into_iter().map(f64::from_bits).collect()));
        whole.numbers.extend(numbers);
    }
    Ok(whole)
}

/// A row for each agent of each episode: the episode's number, and then its figures.
pub(super) fn write(path: &Path, evaluation: &Evaluation) -> Result<()> {
    rows::write(path, |rows| {
        rows.header(&[&["episode".to_owned()], &evaluation.names[..]].concat(), 1)?;
        let mut all = evaluation.numbers.iter().zip(&evaluation.episodes);
        all.try_for_each(|(number, figures)| rows.push(&[&[*number as f64], &figures[..]].concat()))
    })
}

/// Such files' episodes, one file after another.
pub(super) fn read(paths: &[PathBuf]) -> Result<Evaluation> {
    let mut whole = Evaluation::default();
    rows::read(paths, |(names, _), row| {
        match row {
            None => whole.names = names[1..].to_vec(),
            Some(row) => {
                whole.numbers.push(row[0] as usize);
                whole.episodes.push(row[1..].to_vec());
            }
        }
        Ok(())
    })?;
    Ok(whole)
}
