//! The buffers that a step fills.

use rollcage_kernels::{Buffer, Device, Ints, Layout, Reals, Result};

use crate::Contract;

/// Where each result of a step is. Every row is a real; a flag is 0 or 1.
///
/// A buffer has a column for each agent: agent `a` of world `w` is column `a * worlds + w`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepLayout {
    /// The layout of [`Step::values`], at slot 0.
    pub values: Layout,
    /// Each observation group. After an episode ends, this is the first of the next one.
    pub observations: Vec<Reals>,
    /// Each group as the episode ended. It is set only where `terminated` or `truncated` is.
    pub final_observations: Vec<Reals>,
    /// The number of each text's sentence.
    pub texts: Reals,
    /// The reward for the step, or for the steps of a chunk up to the episode's end.
    pub reward: Reals,
    /// Whether the episode reached a terminal state, after which there is no more reward.
    pub terminated: Reals,
    /// Whether the time limit ended the episode instead. It is never set together with `terminated`.
    pub truncated: Reals,
    /// Whether the agent takes part in the next step. Where it does not, its action is ignored.
    pub active: Reals,
    /// The figures of the episode that ended. They are set only where one did. A length of zero marks an episode
    /// that went on from a saved state, and is not to be counted.
    pub summary: Reals,
    /// The name of each figure: `return`, `length` (in steps), `success`, then the environment's own.
    pub summary_names: Vec<String>,
    /// The layout of an action buffer, at slot 1.
    pub actions: Layout,
    /// The action, one step of a chunk after another.
    pub action: Reals,
    /// The layout of each image's buffer: the image, then the final one, at four bytes an integer.
    pub images: Vec<Layout>,
}

impl StepLayout {
    /// The row of an episode's return in [`summary`](Self::summary).
    pub const RETURN: usize = 0;
    /// The row of an episode's length.
    pub const LENGTH: usize = 1;
    /// The row of an episode's success.
    pub const SUCCESS: usize = 2;

    /// The layout for a contract, with further `figures` in each episode's summary.
    pub fn new(contract: &Contract, figures: &[String]) -> Self {
        let (mut values, mut actions) = (Layout::new(0), Layout::new(1));
        let mut groups = |prefix: &str| -> Vec<Reals> {
            let groups = contract.observations.iter();
            groups.map(|group| values.reals(&format!("{prefix}.{}", group.name), group.size())).collect()
        };
        let summary_names = [&["return", "length", "success"].map(String::from), figures].concat();
        let image = |image: &crate::Image| {
            let (mut layout, words) = (Layout::new(0), image.shape.iter().product::<usize>().div_ceil(4));
            layout.ints("image", words);
            layout.ints("final_image", words);
            layout
        };
        Self {
            observations: groups("observation"),
            final_observations: groups("final_observation"),
            texts: values.reals("texts", contract.texts.len()),
            reward: values.reals("reward", 1),
            terminated: values.reals("terminated", 1),
            truncated: values.reals("truncated", 1),
            active: values.reals("active", 1),
            summary: values.reals("summary", summary_names.len()),
            action: actions.reals("action", contract.action.size()),
            images: contract.images.iter().map(image).collect(),
            summary_names,
            values,
            actions,
        }
    }

    /// The two fields of an image's buffer: the image, and the one that a truncated episode ended on.
    pub fn image_fields(&self, image: usize) -> [Ints; 2] {
        let both: Ints = self.images[image].all();
        [0, 1].map(|half| both.slice(half * both.len() / 2, both.len() / 2))
    }
}

/// What a step gives back. The caller owns it, so that nothing is allocated while stepping.
#[non_exhaustive]
pub struct Step {
    /// All but the images.
    pub values: Buffer,
    /// One buffer for each image of the contract.
    pub images: Vec<Buffer>,
}

impl Step {
    /// Buffers for `columns` agents in all, on `device`.
    pub fn new(device: &Device, layout: &StepLayout, columns: usize) -> Result<Self> {
        let images =
            layout.images.iter().map(|image| device.buffer(image, columns)).collect::<Result<_>>()?;
        Ok(Self { values: device.buffer(&layout.values, columns)?, images })
    }
}
