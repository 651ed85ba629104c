//! Demonstrated frames in the form that a policy learns from, kept in a file so that they need not fit in memory.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use rollcage_contract::{Contract, Normalizer};
use rollcage_kernels::{Ints, Layout, Reals};

use super::Frames;
use crate::normalizer::Moments;
use crate::policy::groups;
use crate::{PolicyConfig, Result};

/// One frame: what was observed, and the chunk that followed.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    /// The `actor` group, before its normaliser.
    pub observation: &'a [f32],
    /// The instruction. It is ignored unless the contract has one.
    pub sentence: &'a str,
    /// The bytes of each of [`PolicyConfig::image_names`].
    pub images: &'a [&'a [u8]],
    /// The chunk, from −1 to 1.
    pub action: &'a [f32],
    /// Whether each of its values counts. Padding does not.
    pub mask: &'a [bool],
}

/// Frames to clone from. Their file has no name, and goes when they do.
pub struct Lessons {
    frames: Frames,
    folder: PathBuf,
    sentences: IndexSet<String>,
    /// Of the observations, and of the steps of the chunks.
    moments: [Moments; 2],
    step_size: usize,
    /// Whether a pretrained model's padding of each step counts in the loss.
    pub(crate) counts_padding: bool,
    /// A frame is these rows and then the number of its sentence.
    layout: Layout,
    pub(crate) observation: Reals,
    pub(crate) action: Reals,
    pub(crate) mask: Reals,
    pub(crate) images: Vec<(String, Ints)>,
    frame: Vec<f32>,
}

impl Lessons {
    /// None yet, for a policy with these settings. The file is made in `folder`.
    pub fn new(policy: &PolicyConfig, contract: &Contract, folder: &Path) -> Result<Self> {
        let (mut layout, size) = (Layout::new(0), contract.action.size());
        let observation = layout.reals("observation", contract.observations[groups(contract)[0]].size());
        let (action, mask) = (layout.reals("action", size), layout.reals("mask", size));
        let images = policy.images(contract).into_iter().map(|image| {
            let words = image.shape.iter().product::<usize>().div_ceil(4);
            (image.name.clone(), layout.ints(&format!("image.{}", image.name), words))
        });
        Ok(Self {
            images: images.collect(),
            frames: Frames::new(folder, layout.rows() + 1)?,
            folder: folder.to_owned(),
            sentences: IndexSet::new(),
            moments: [observation.len(), contract.action.names.len()].map(Moments::new),
            step_size: contract.action.names.len(),
            counts_padding: false,
            frame: vec![0.0; layout.rows() + 1],
            layout,
            observation,
            action,
            mask,
        })
    }

    /// Has the zeros with which a pretrained model pads each step count in the loss, as they did in LeRobot 0.4.
    pub fn count_padding(&mut self) {
        self.counts_padding = true;
    }

    /// How many frames there are.
    pub fn len(&self) -> u64 {
        self.frames.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds a frame.
    ///
    /// # Panics
    /// If one of its parts does not have the contract's size.
    pub fn push(&mut self, lesson: Lesson<'_>) -> Result<()> {
        let mask: Vec<f32> = lesson.mask.iter().map(|counts| f32::from(*counts)).collect();
        for (field, values) in
            [(self.observation, lesson.observation), (self.action, lesson.action), (self.mask, &mask)]
        {
            self.frame[field.start()..][..field.len()].copy_from_slice(values);
        }
        assert_eq!(lesson.images.len(), self.images.len(), "a frame has each image");
        for ((_, field), bytes) in self.images.iter().zip(lesson.images) {
            assert_eq!(bytes.len().div_ceil(4), field.len(), "an image has the contract's shape");
            bytemuck::cast_slice_mut(&mut self.frame[field.start()..])[..bytes.len()].copy_from_slice(bytes);
        }
        let sentence = self.sentences.get_index_of(lesson.sentence);
        let sentence = sentence.unwrap_or_else(|| self.sentences.insert_full(lesson.sentence.to_owned()).0);
        self.frame[self.layout.rows()] = f32::from_bits(sentence as u32);

        self.moments[0].absorb_one(lesson.observation)?;
        let mut sums = vec![0.0; 2 * self.step_size];
        let steps = lesson.action.chunks(self.step_size).zip(lesson.mask.chunks(self.step_size));
        let counted = steps
            .filter(|(_, mask)| mask[0])
            .inspect(|(step, _)| self.moments[1].tally(step, &mut sums))
            .count();
        self.moments[1].absorb(counted as f64, &sums)?;
        self.frames.push(&self.frame)
    }

    /// The number of a frame's sentence, and its rows.
    pub(crate) fn read(&mut self, frame: u64) -> Result<(usize, &[f32])> {
        let (sentence, rows) = self.frames.read(frame)?.split_last().expect("a frame ends with its sentence");
        Ok((sentence.to_bits() as usize, rows))
    }

    /// Another file in their folder, for `size` more values of each frame.
    pub(crate) fn beside(&self, size: usize) -> Result<Frames> {
        Frames::new(&self.folder, size)
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn sentences(&self) -> Vec<String> {
        self.sentences.iter().cloned().collect()
    }

    pub(crate) fn normalizer(&self) -> Normalizer {
        self.moments[0].normalizer()
    }

    pub(crate) fn action_normalizer(&self) -> Normalizer {
        self.moments[1].normalizer()
    }
}
