//! An episode's pictures, from image files in its rows or from a video.

use std::io::Cursor;
use std::ops::Range;

use image::{DynamicImage, ImageDecoder, ImageReader};
use rayon::prelude::*;

use super::{Reader, Result, Rows, SLACK};
use crate::meta::Entry;
use crate::video::Video;
use crate::{Attempt, Problem, fit};

/// How many bytes of pictures are in memory at their full size.
const BATCH: usize = 16 << 20;

/// An episode's frames in a video.
pub(crate) struct Frames<'v> {
    video: &'v mut Video,
    pub(crate) file: &'v str,
    /// The frame of each row.
    chosen: Vec<usize>,
    /// How many frames the episode's part of the video has.
    pub(crate) present: usize,
}

fn batches(length: usize, shape: [usize; 3]) -> impl Iterator<Item = Range<usize>> {
    let step = BATCH.div_ceil(shape.iter().product());
    (0..length).step_by(step).map(move |first| first..length.min(first + step))
}

impl<'a> Reader<'a> {
    /// The pictures of the shape `shape`, each fitted to `to`.
    pub(crate) fn images(
        &mut self,
        rows: &Rows<'a>,
        name: &str,
        shape: [usize; 3],
        to: [usize; 2],
    ) -> Result<Vec<u8>> {
        let (mut bytes, size) = (Vec::new(), rows.entry.length * to[0] * to[1] * shape[2]);
        let too_large =
            |_| Problem::fatal(rows.file, format!("there is no memory for {size} bytes of `{name}`"));
        bytes.try_reserve_exact(size).map_err(too_large)?;
        let fitted = |pixels: Vec<u8>| if shape[..2] == to { pixels } else { fit(&pixels, shape, to) };
        let mut add = |pictures: Vec<Vec<u8>>| pictures.iter().for_each(|picture| bytes.extend(picture));
        if !self.dataset.is_video(name) {
            self.embedded(rows, name, shape, |file| Ok(fitted(decode(file, shape)?)), add)?;
            return Ok(bytes);
        }
        let Frames { video, file, chosen, .. } = self.frames(rows.entry, Some(&rows.times), name, shape)?;
        for batch in batches(chosen.len(), shape) {
            let frames: Attempt<Vec<_>> = chosen[batch].iter().map(|frame| video.frame(*frame)).collect();
            let frames = frames.map_err(|why| Problem::fatal(file, why).feature(name))?;
            add(frames.into_par_iter().map(|rgb| fitted(from_rgb(rgb, shape))).collect());
        }
        Ok(bytes)
    }

    /// Makes sure that each row has an image file of this shape, from its header alone.
    pub(crate) fn check_embedded(&mut self, rows: &Rows<'a>, name: &str, shape: [usize; 3]) -> Result<()> {
        self.embedded(rows, name, shape, |file| decoder(file, shape).map(drop), drop)
    }

    /// Applies `work` to the image file of each row, and gives `each` the results of a batch at a time.
    fn embedded<T: Send>(
        &mut self,
        rows: &Rows<'a>,
        name: &str,
        shape: [usize; 3],
        work: impl Fn(&[u8]) -> Attempt<T> + Sync,
        mut each: impl FnMut(Vec<T>),
    ) -> Result<()> {
        let read = self.with(rows.file, |data| {
            for batch in batches(rows.range.len(), shape) {
                let files =
                    data.table.blobs(name, rows.range.start + batch.start..rows.range.start + batch.end)?;
                let results: Vec<_> = files.par_iter().map(|file| work(file.data())).collect();
                let results = (results.into_iter().zip(batch))
                    .map(|(result, frame)| result.map_err(|why| format!("`{name}` in frame {frame} {why}")));
                each(results.collect::<Attempt<_>>()?);
            }
            Ok(())
        });
        read.map_err(|problem| problem.feature(name))
    }

    /// Finds each row's own frame by its time, within the episode's part of the video. Without `times`, it only
    /// counts the frames.
    pub(crate) fn frames(
        &mut self,
        entry: &'a Entry,
        times: Option<&[f64]>,
        name: &str,
        shape: [usize; 3],
    ) -> Result<Frames<'_>> {
        let dataset = self.dataset;
        let camera = dataset.info.videos.iter().position(|video| video == name).expect("it is a video");
        let (clip, slack) = (&entry.clips[camera], SLACK / dataset.fps());
        let failed = |why: String| Problem::fatal(&clip.file, why).feature(name);
        self.videos.retain(|other, (file, _)| *other != camera || *file == clip.file);
        let open = || (clip.file.as_str(), Video::open(&dataset.root.join(&clip.file)));
        let video =
            self.videos.entry(camera).or_insert_with(open).1.as_mut().map_err(|why| failed(why.clone()))?;

        same_size(video.index.size, shape).map_err(|why| failed(format!("the video {why}")))?;
        if dataset.overlaps.contains(&(entry.index, camera)) {
            return Err(failed("the same frames are listed for more than one episode".to_owned()));
        }
        let own = video.index.during(&clip.span, slack);
        if own.len() < entry.length {
            return Err(failed(format!("the video has {} frames for {} rows", own.len(), entry.length)));
        }
        let mut chosen: Vec<usize> = Vec::new();
        for (row, time) in times.unwrap_or_default().iter().enumerate() {
            let time = clip.span.start + time;
            let is_its_own =
                |frame: &usize| own.contains(frame) && chosen.last().is_none_or(|last| last < frame);
            let frame = video.index.at(time, slack).filter(is_its_own);
            chosen.push(
                frame.ok_or_else(|| failed(format!("row {row} has no frame of its own at {time:.3} s")))?,
            );
        }
        Ok(Frames { video, file: &clip.file, chosen, present: own.len() })
    }
}

fn same_size([height, width]: [usize; 2], shape: [usize; 3]) -> Attempt<()> {
    if shape[..2] == [height, width] {
        return Ok(());
    }
    Err(format!("is {width} × {height} pixels, but meta/info.json has {} × {}", shape[1], shape[0]))
}

fn unreadable(why: impl std::fmt::Display) -> String {
    format!("is not a sound PNG or JPEG file ({why})")
}

fn decoder(file: &[u8], shape: [usize; 3]) -> Attempt<impl ImageDecoder> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format().map_err(unreadable)?;
    let decoder = reader.into_decoder().map_err(unreadable)?;
    let ((width, height), color) = (decoder.dimensions(), decoder.color_type());
    if color.bytes_per_pixel() != color.channel_count() {
        return Err("has more than 8 bits to a channel".to_owned());
    }
    same_size([height as usize, width as usize], shape).map(|()| decoder)
}

fn decode(file: &[u8], shape: [usize; 3]) -> Attempt<Vec<u8>> {
    Ok(channels(DynamicImage::from_decoder(decoder(file, shape)?).map_err(unreadable)?, shape[2]))
}

fn from_rgb(rgb: Vec<u8>, [height, width, count]: [usize; 3]) -> Vec<u8> {
    let image = image::RgbImage::from_raw(width as u32, height as u32, rgb).expect("the size was checked");
    channels(image.into(), count)
}

fn channels(image: DynamicImage, count: usize) -> Vec<u8> {
    match count {
        1 => image.into_luma8().into_raw(),
        2 => image.into_luma_alpha8().into_raw(),
        3 => image.into_rgb8().into_raw(),
        _ => image.into_rgba8().into_raw(),
    }
}
