//! Batches of lessons, as an encoder reads them.

use std::ops::Range;

use rollcage_kernels::{Buffer, Device, Layout, Reals, Stream, TILE, purpose};

use super::frozen::Frozen;
use super::{Form, MAPS, Pieces, WORDS};
use crate::cloning::Frames;
use crate::{Lessons, Policy, Result, images};

pub(super) struct Study {
    layout: Layout,
    /// The number of its first sample in a batch that ranks share.
    first: usize,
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
        samples: Range<usize>,
        [device, cpu]: [&Device; 2],
    ) -> Result<Self> {
        let (mut layout, columns) = (lessons.layout().clone(), samples.len());
        let (words, maps) = (layout.reals(WORDS, form.words), layout.reals(MAPS, form.maps));
        let images = lessons.images.iter().map(|(name, image)| (name.clone(), images::port(&layout, *image)));
        cpu.check_room(2 * (columns * layout.rows()) as u64)?;
        Ok(Self {
            ports: images.chain([(WORDS.to_owned(), words), (MAPS.to_owned(), maps)]).collect(),
            batch: cpu.buffer(&layout, columns)?,
            remote: (!device.shares_memory(cpu)).then(|| device.buffer(&layout, columns)).transpose()?,
            unread: Some(policy.words(&lessons.sentences())?),
            sentences: Vec::new(),
            viewed: None,
            shows_images: policy
                .encoder()
                .is_some_and(|encoder| Pieces::of(encoder).rest.images().count() > 0),
            first: samples.start,
            layout,
            words,
            maps,
        })
    }

    /// The batch on the networks' device, and its ports.
    pub(super) fn batch(&self) -> (&Buffer, Vec<(&str, Reals)>) {
        (self.remote.as_ref().unwrap_or(&self.batch), images::borrowed(&self.ports))
    }

    /// Reads the frames that `stream` draws. Returns how many of their values count.
    pub(super) fn draw(
        &mut self,
        lessons: &mut Lessons,
        frozen: &mut Frozen,
        stream: Stream<f64>,
    ) -> Result<f64> {
        if let Some(numbers) = self.unread.take() {
            self.sentences = frozen.read(numbers)?;
            self.viewed = (!self.maps.is_empty()).then(|| self.view(lessons, frozen)).transpose()?;
        }
        let (count, first) = (lessons.len(), self.first);
        self.fill(lessons, |column| {
            let bits = stream
                .bits((first + column) as i32, purpose("frame"))
                .map(|word| u64::from(word.value() as u32));
            (bits[0] << 32 | bits[1]) % count
        })
    }

    /// The maps of every frame.
    fn view(&mut self, lessons: &mut Lessons, frozen: &mut Frozen) -> Result<Frames> {
        let (mut layout, columns, count) = (Layout::new(0), self.batch.worlds(), lessons.len());
        let maps = layout.reals(MAPS, self.maps.len());
        let (mut frames, mut found) =
            (lessons.beside(maps.len())?, self.batch().0.device().buffer(&layout, columns)?);
        for first in (0..count).step_by(columns) {
            self.fill(lessons, |column| (first + column as u64).min(count - 1))?;
            let (batch, ports) = self.batch();
            frozen.view((batch, &ports), (&mut found, &[(MAPS, maps)]))?;
            let values: Vec<f32> = found.read(maps)?.into_iter().map(|value| value as f32).collect();
            values.chunks(maps.len()).zip(first..count).try_for_each(|(frame, _)| frames.push(frame))?;
        }
        Ok(frames)
    }

    fn fill(&mut self, lessons: &mut Lessons, frame_of: impl Fn(usize) -> u64) -> Result<f64> {
        let (rows, columns, mut counted) = (self.layout.rows(), self.batch.worlds(), 0.0);
        let (tiles, mask) = (self.batch.tiles_mut().expect("lessons are read on the CPU"), lessons.mask);
        let needed = if self.viewed.is_some() && !self.shows_images {
            mask.start() + mask.len()
        } else {
            self.words.start()
        };
        for (column, number) in (0..columns).map(frame_of).enumerate() {
            let (sentence, frame) = lessons.read(number)?;
            let words = self.sentences[sentence * self.words.len()..][..self.words.len()].iter();
            let maps =
                self.viewed.as_mut().map(|viewed| viewed.read(number)).transpose()?.unwrap_or_default();
            let (tile, lane) = (&mut tiles[column / TILE * rows..][..rows], column % TILE);
            tile.iter_mut().zip(&frame[..needed]).for_each(|(row, value)| row[lane] = *value);
            tile[self.words.start()..].iter_mut().zip(words).for_each(|(row, word)| row[lane] = *word as f32);
            tile[self.maps.start()..].iter_mut().zip(maps).for_each(|(row, value)| row[lane] = *value);
            counted += f64::from(frame[mask.start()..][..mask.len()].iter().sum::<f32>());
        }
        self.remote.iter_mut().try_for_each(|remote| remote.copy_from(&self.batch))?;
        Ok(counted)
    }
}
