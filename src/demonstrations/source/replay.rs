//! A dataset's frames as the transitions of off-policy learning.

use miette::{IntoDiagnostic, Result, WrapErr, miette};
use rollcage_dataset::Kind;
use rollcage_policies::{Demonstrations, Transition};

use super::Source;
use crate::demonstrations::{DONE, PRIVILEGED, REWARD, outcome_features};

impl Source {
    /// The features that transitions need beside a lesson's. Fails unless it has them.
    pub(crate) fn outcomes(&self) -> Result<Vec<&'static str>> {
        let find = |(name, wanted): (&'static str, usize)| {
            let mut features = self.dataset.features().iter();
            let is_there = features.any(|known| {
                known.name == name && matches!(known.kind, Kind::Numbers { size, .. } if size == wanted)
            });
            let help = match name {
                PRIVILEGED => {
                    "record it with `rollcage collect` from this scenario, or remove `observations.critic`"
                }
                _ => "add that column, or record it with `rollcage collect` from this scenario",
            };
            is_there.then_some(name).ok_or_else(|| {
                miette!(
                    help = help,
                    "the dataset {} cannot be replayed: it has no `{name}` of size {wanted}",
                    self.name
                )
            })
        };
        outcome_features(&self.contract).into_iter().map(find).collect()
    }

    /// Adds every frame. Returns a warning, if there is one.
    pub(crate) fn replay(&self, all: &mut Demonstrations) -> Result<Option<String>> {
        let (numbers, mut clipped) = ([self.numbers(), self.outcomes()?].concat(), [0; 2]);
        let mut read = self.dataset.reader(&numbers, &[]).into_diagnostic()?;
        for index in 0..self.episodes {
            let episode = read(index).into_diagnostic()?;
            for frame in 0..episode.length {
                let row = |name: &str| {
                    let rows = episode.numbers.get(name).map_or(&[][..], Vec::as_slice);
                    &rows[frame * rows.len() / episode.length..][..rows.len() / episode.length]
                };
                let [observation, action] =
                    (self.frame(&episode, frame, &mut clipped)).wrap_err_with(|| {
                        format!("cannot replay frame {frame} of episode {index} of {}", self.name)
                    })?;
                all.push(Transition {
                    observations: &[&observation, row(PRIVILEGED)].concat(),
                    action: &action,
                    reward: row(REWARD)[0],
                    is_terminal: row(DONE)[0] != 0.0,
                    is_last: frame + 1 == episode.length,
                });
            }
        }
        Ok(self.warn_of(clipped))
    }
}
