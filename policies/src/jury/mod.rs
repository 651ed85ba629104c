//! Rewards from camera images. `docs/image-rewards.md` describes them.
//!
//! The frames that are due wait on the host while the worlds step, and are scored together after the rollout.

#[cfg(feature = "torch")]
mod classifier;

use rollcage_contract::{Step, StepLayout, VecEnv};

#[cfg(feature = "torch")]
pub use self::classifier::{Classifier, Examples};
use crate::{Error, Ranks, Result};

/// Gives colour images a number each.
pub trait Scorer: Send {
    /// `bytes` has images of this shape, one after another.
    fn score(&mut self, bytes: &[u8], shape: [usize; 3]) -> Result<Vec<f64>>;
}

/// A score of one of the task's images, as a part of its reward.
pub struct ImageReward {
    scorer: Box<dyn Scorer>,
    image: String,
    weight: f64,
    every: Option<u64>,
}

impl ImageReward {
    /// It scores the image that an episode reaches its time limit with, and also that after `every` so many steps.
    pub fn new(scorer: Box<dyn Scorer>, image: &str, weight: f64, every: Option<u64>) -> Self {
        Self { scorer, image: image.to_owned(), weight, every }
    }
}

/// A step of a column, by a number of the trainer's own.
type Mark = (usize, usize);

struct Case {
    reward: ImageReward,
    /// The image's number and shape.
    number: usize,
    shape: [usize; 3],
    frames: Vec<u8>,
    marks: Vec<Mark>,
}

pub(crate) struct Jury {
    cases: Vec<Case>,
    layout: StepLayout,
    tally: [f64; 2],
}

impl Jury {
    /// For rollouts of `horizon` steps.
    pub(crate) fn new(rewards: Vec<ImageReward>, env: &dyn VecEnv, horizon: usize) -> Result<Self> {
        let (images, mut cases, mut bytes) = (&env.contract().images, Vec::new(), 0);
        for reward in rewards {
            let number = images.iter().position(|image| image.name == reward.image);
            let number = number
                .ok_or_else(|| Error::Unsupported(format!("the task has no image `{}`", reward.image)))?;
            let due = horizon.div_ceil(env.time_limit())
                + reward.every.map_or(0, |every| horizon.div_ceil(every as usize));
            bytes += (due * env.columns()) as u64 * images[number].shape.iter().product::<usize>() as u64;
            cases.push(Case {
                reward,
                number,
                shape: images[number].shape,
                frames: Vec::new(),
                marks: Vec::new(),
            });
        }
        env.device().check_room(bytes / 4)?;
        Ok(Self { cases, layout: env.layout().clone(), tally: [0.0; 2] })
    }

    /// Keeps the frames that are due after the step of this `number`, in the columns for which `mark` has one. A
    /// terminal state has no picture.
    pub(crate) fn watch(
        &mut self,
        step: &Step,
        number: u64,
        mark: impl Fn(usize) -> Option<usize>,
    ) -> Result<()> {
        let (terminated, truncated) =
            (step.values.read(self.layout.terminated)?, step.values.read(self.layout.truncated)?);
        for Case { reward, number: image, shape, frames, marks } in &mut self.cases {
            let is_due = reward.every.is_some_and(|every| (number + 1).is_multiple_of(every));
            for (field, is_final) in self.layout.image_fields(*image).into_iter().zip([false, true]) {
                let wanted = |column: &usize| {
                    (truncated[*column] > 0.0) == is_final
                        && (is_final || is_due)
                        && terminated[*column] == 0.0
                };
                let due: Vec<Mark> = (0..truncated.len())
                    .filter(wanted)
                    .filter_map(|column| Some((column, mark(column)?)))
                    .collect();
                let words: Vec<i32> =
                    if due.is_empty() { continue } else { step.images[*image].read(field)? };
                for (column, _) in &due {
                    frames.extend_from_slice(
                        &bytemuck::cast_slice(&words[column * field.len()..])[..shape.iter().product()],
                    );
                }
                marks.extend(due);
            }
        }
        Ok(())
    }

    /// Scores the frames that wait. Returns each one's column, mark and reward.
    pub(crate) fn decide(&mut self) -> Result<Vec<(usize, usize, f64)>> {
        let mut verdicts = Vec::new();
        for Case { reward, shape, frames, marks, .. } in
            self.cases.iter_mut().filter(|case| !case.marks.is_empty())
        {
            let scores = reward.scorer.score(&std::mem::take(frames), *shape)?;
            if scores.len() != marks.len() || !scores.iter().all(|score| score.is_finite()) {
                return Err(Error::Unsupported(format!(
                    "a score of `{}` is missing, or is not finite",
                    reward.image
                )));
            }
            verdicts.extend(
                marks
                    .drain(..)
                    .zip(scores)
                    .map(|((column, mark), score)| (column, mark, reward.weight * score)),
            );
        }
        self.tally = [verdicts.iter().map(|verdict| verdict.2).sum(), verdicts.len() as f64];
        Ok(verdicts)
    }

    /// The sum and the number of the last decision's rewards.
    pub(crate) fn tally(&self) -> [f64; 2] {
        self.tally
    }

    /// From a [`tally`](Self::tally): the mean reward of all ranks' frames, if they had any.
    pub(crate) fn statistic(mut tally: [f64; 2], ranks: &Ranks) -> Option<(&'static str, f64)> {
        ranks.sum(&mut tally);
        (tally[1] > 0.0).then(|| ("image_reward", tally[0] / tally[1]))
    }
}
