//! Batches of lessons, as an encoder reads them.

use std::iter::repeat;
use std::ops::Range;

use rollcage_contract::Normalizer;
use rollcage_kernels::{Buffer, Device, Layout, Reals, Stream, TILE, purpose};

use super::frozen::Frozen;
use super::{Form, MAPS, WORDS};
use crate::cloning::Frames;
use crate::policy::ACTOR;
use crate::{Lessons, Policy, Result, images};

/// What turns a frame into a pretrained model's own numbers.
struct Translation {
    normalizer: Normalizer,
    /// The offset and the gain from each of its values of a step to the task's.
    outputs: Vec<[f64; 2]>,
}

pub(super) struct Study {
    layout: Layout,
    /// The numbers of its samples in a batch that ranks share. It reads a pass of them at a time.
    samples: Range<usize>,
    /// The action that is to be learned, and 1 for each of its values that counts.
    pub(super) action: Reals,
    pub(super) mask: Reals,
    translation: Option<Translation>,
    /// The batch on the host, and on the networks' device where that is another.
    batch: Buffer,
    remote: Option<Buffer>,
    ports: Vec<(String, Reals)>,
    words: Reals,
    maps: Reals,
    /// The numbers of the words of each of the lessons' sentences, until the frozen models have run.
    unread: Option<Vec<f64>>,
    /// From then on: the `words` of each sentence, and the `maps` of each frame if there are any.
    sentences: Vec<f64>,
    viewed: Option<Frames>,
    /// Whether the part of the encoder that learns reads an image itself.
    shows_images: bool,
}

impl Study {
    /// `cpu` reads the lessons, and `device` has the networks.
    pub(super) fn new(
        (policy, form): (&Policy, &Form),
        lessons: &Lessons,
        (samples, passes): (Range<usize>, usize),
        [device, cpu]: [&Device; 2],
    ) -> Result<Self> {
        let (mut layout, columns) = (lessons.layout().clone(), samples.len().div_ceil(passes));
        let (words, maps) = (layout.reals(WORDS, form.words), layout.reals(MAPS, form.maps));
        let translation = policy.vla().map(|vla| Translation {
            normalizer: vla.normalizer(),
            outputs: vla.outputs(&policy.contract.action),
        });
        let [action, mask] = match translation {
            Some(_) => ["target", "counts"].map(|name| layout.reals(name, form.size)),
            None => [lessons.action, lessons.mask],
        };
        let own = [(WORDS, words), (MAPS, maps), (ACTOR, lessons.observation)];
        let images = lessons.images.iter().map(|(name, image)| (name.clone(), images::port(&layout, *image)));
        cpu.check_room(2 * (columns * layout.rows()) as u64)?;
        Ok(Self {
            ports: images.chain(own.map(|(name, field)| (name.to_owned(), field))).collect(),
            batch: cpu.buffer(&layout, columns)?,
            remote: (!device.shares_memory(cpu)).then(|| device.buffer(&layout, columns)).transpose()?,
            unread: Some(policy.words(&lessons.sentences())?),
            sentences: Vec::new(),
            viewed: None,
            shows_images: policy.learning_encoder().is_some_and(|encoder| encoder.images().count() > 0),
            samples,
            action,
            mask,
            translation,
            layout,
            words,
            maps,
        })
    }

    /// The batch on the networks' device, and its ports.
    pub(super) fn batch(&self) -> (&Buffer, Vec<(&str, Reals)>) {
        (self.remote.as_ref().unwrap_or(&self.batch), images::borrowed(&self.ports))
    }

    /// The number of each pass's first sample.
    pub(super) fn passes(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        self.samples.clone().step_by(self.batch.worlds())
    }

    /// The frame that `stream` draws for a sample.
    fn frame_of(sample: usize, stream: Stream<f64>, count: u64) -> u64 {
        let bits = stream.bits(sample as i32, purpose("frame")).map(|word| u64::from(word.value() as u32));
        (bits[0] << 32 | bits[1]) % count
    }

    /// How many of a frame's values count.
    fn counted(&self, (mask, counts_padding): (Reals, bool), frame: &[f32]) -> f64 {
        let padding = if counts_padding { self.mask.len() - mask.len() } else { 0 };
        f64::from(frame[mask.start()..][..mask.len()].iter().sum::<f32>()) + padding as f64
    }

    /// How many values count in all the passes.
    pub(super) fn count(&self, lessons: &mut Lessons, stream: Stream<f64>) -> Result<f64> {
        let (count, rule) = (lessons.len(), (lessons.mask, lessons.counts_padding));
        let counted = |sample| Ok(self.counted(rule, lessons.read(Self::frame_of(sample, stream, count))?.1));
        self.samples.clone().map(counted).sum()
    }

    /// Reads the frames that `stream` draws for the pass from the sample `first` on. Returns how many of their values
    /// count.
    pub(super) fn draw(
        &mut self,
        lessons: &mut Lessons,
        frozen: &mut Frozen,
        (stream, first): (Stream<f64>, usize),
    ) -> Result<f64> {
        if let Some(numbers) = self.unread.take() {
            self.sentences = frozen.read(numbers)?;
            self.viewed = (!self.maps.is_empty()).then(|| self.view(lessons, frozen)).transpose()?;
        }
        let count = lessons.len();
        self.fill(lessons, self.samples.end - first, |column| Self::frame_of(first + column, stream, count))
    }

    /// The maps of every frame.
    fn view(&mut self, lessons: &mut Lessons, frozen: &mut Frozen) -> Result<Frames> {
        let (mut layout, columns, count) = (Layout::new(0), self.batch.worlds(), lessons.len());
        let maps = layout.reals(MAPS, self.maps.len());
        let (mut frames, mut found) =
            (lessons.beside(maps.len())?, self.batch().0.device().buffer(&layout, columns)?);
        for first in (0..count).step_by(columns) {
            self.fill(lessons, 0, |column| (first + column as u64).min(count - 1))?;
            let (batch, ports) = self.batch();
            frozen.view((batch, &ports), (&mut found, &[(MAPS, maps)]))?;
            let values: Vec<f32> = found.read(maps)?.into_iter().map(|value| value as f32).collect();
            values.chunks(maps.len()).zip(first..count).try_for_each(|(frame, _)| frames.push(frame))?;
        }
        Ok(frames)
    }

    /// Puts a frame in each column of the batch. Returns how many values count, which only those of the first `used`
    /// columns can.
    fn fill(&mut self, lessons: &mut Lessons, used: usize, frame_of: impl Fn(usize) -> u64) -> Result<f64> {
        let (rows, columns, mut counted) = (self.layout.rows(), self.batch.worlds(), 0.0);
        let (given, counts_padding) =
            ([lessons.observation, lessons.action, lessons.mask], lessons.counts_padding);
        // A frame's images are its last rows, and are not copied where their maps stand for them.
        let needed = if self.viewed.is_some() && !self.shows_images {
            given[2].start() + given[2].len()
        } else {
            self.words.start()
        };
        for (column, number) in (0..columns).map(frame_of).enumerate() {
            let (sentence, frame) = lessons.read(number)?;
            counted += if column < used { self.counted((given[2], counts_padding), frame) } else { 0.0 };
            let tiles = self.batch.tiles_mut().expect("lessons are read on the CPU");
            let (tile, lane) = (&mut tiles[column / TILE * rows..][..rows], column % TILE);
            let words = self.sentences[sentence * self.words.len()..][..self.words.len()].iter();
            let maps =
                self.viewed.as_mut().map(|viewed| viewed.read(number)).transpose()?.unwrap_or_default();
            tile.iter_mut().zip(&frame[..needed]).for_each(|(row, value)| row[lane] = *value);
            tile[self.maps.start()..].iter_mut().zip(maps).for_each(|(row, value)| row[lane] = *value);
            let mut put = |field: Reals, values: &mut dyn Iterator<Item = f64>| {
                tile[field.start()..][..field.len()]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(row, value)| row[lane] = value as f32);
            };
            put(self.words, &mut words.copied());
            if let Some(Translation { normalizer: Normalizer { mean, deviation, .. }, outputs }) =
                &self.translation
            {
                let [state, action, mask] = given
                    .map(|field| frame[field.start()..][..field.len()].iter().map(|value| f64::from(*value)));
                let action = action
                    .zip(outputs.iter().cycle())
                    .map(|(output, [offset, gain])| (output - offset) / gain);
                put(given[0], &mut state.enumerate().map(|(at, value)| (value - mean[at]) / deviation[at]));
                put(self.action, &mut action.chain(repeat(0.0)));
                put(self.mask, &mut mask.chain(repeat(counts_padding.into())));
            }
            if column >= used {
                put(self.mask, &mut repeat(0.0));
            }
        }
        self.remote.iter_mut().try_for_each(|remote| remote.copy_from(&self.batch))?;
        Ok(counted)
    }
}
