//! Films that play in real time. Each frame goes to the encoder as soon as it is made.

mod gif;
mod mp4;
mod palette;

use std::io::Write;
use std::path::Path;

use image::RgbImage;
use miette::{Result, bail, miette};

use self::gif::{Gif, MOST_FPS};
use self::mp4::Mp4;
use crate::files::{extension, failure};

/// The usual frame rate is the highest that divides the control rate and is at most this, in Hz.
const USUAL_FPS: f64 = 30.0;
/// Keeps rounding from moving a frame across the start of a step, in frames.
const SLACK: f64 = 1e-6;

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Gif,
    Mp4,
}

/// What a film is to be, once that is known to be possible.
pub(crate) struct Format<'a> {
    path: &'a Path,
    container: Container,
    size: [u32; 2],
    pub(crate) fps: f64,
    /// Control steps a second.
    rate: f64,
}

impl<'a> Format<'a> {
    pub(crate) fn new(path: &'a Path, size: [u32; 2], fps: Option<f64>, rate: f64) -> Result<Self> {
        let (container, most_fps, most_pixels) = match extension(path).as_str() {
            "gif" => (Container::Gif, MOST_FPS, u32::from(u16::MAX)),
            "mp4" => (Container::Mp4, 240.0, 16_384),
            _ => bail!("--video must name a .gif or an .mp4 file, not {}", path.display()),
        };
        let (kind, [width, height]) = (extension(path).to_uppercase(), size);
        let fps = fps.unwrap_or((rate / (rate / USUAL_FPS).ceil()).max(1.0));
        if !(1.0..=most_fps).contains(&fps) {
            bail!("--fps must be from 1 to {most_fps} for {kind}");
        }
        if width.max(height) > most_pixels {
            bail!("--size can be at most {most_pixels} each way for {kind}");
        }
        if container == Container::Mp4 && (width % 2, height % 2) != (0, 0) {
            let help = format!("as in --size {}x{}", width.next_multiple_of(2), height.next_multiple_of(2));
            return Err(miette!(help = help, "MP4 needs an even width and height"));
        }
        Ok(Self { path, container, size, fps, rate })
    }
}

enum Encoder<W: Write> {
    Gif(Box<Gif<W>>),
    Mp4(Mp4, W),
}

pub(crate) struct Video<'a, W: Write> {
    format: &'a Format<'a>,
    encoder: Encoder<W>,
    steps: u64,
    frames: u64,
    /// The newest frame. It is held back, since the film may end before it can be shown.
    held: Option<RgbImage>,
}

impl<'a, W: Write> Video<'a, W> {
    pub(crate) fn new(format: &'a Format<'a>, out: W) -> Result<Self> {
        let encoder = match format.container {
            Container::Gif => Gif::new(out, format.size.map(|pixels| pixels as u16))
                .map(|gif| Encoder::Gif(gif.into()))
                .map_err(|error| failure("write", format.path, &error))?,
            Container::Mp4 => Encoder::Mp4(Mp4::new(format.size, format.fps)?, out),
        };
        Ok(Self { format, encoder, steps: 0, frames: 0, held: None })
    }

    /// Lets one control step pass. `picture` is called only if a frame begins within that step.
    pub(crate) fn step(&mut self, picture: impl FnOnce() -> Result<RgbImage>) -> Result<()> {
        self.steps += 1;
        let due = (self.seconds() * self.format.fps - SLACK).ceil() as u64;
        if self.frames < due {
            let picture = picture()?;
            while self.frames < due {
                self.release(f64::from(u32::MAX))?;
                (self.held, self.frames) = (Some(picture.clone()), self.frames + 1);
            }
        }
        Ok(())
    }

    fn seconds(&self) -> f64 {
        self.steps as f64 / self.format.rate
    }

    fn release(&mut self, end: f64) -> Result<()> {
        let Some(picture) = self.held.take() else { return Ok(()) };
        match &mut self.encoder {
            Encoder::Gif(gif) => (gif.add(&picture, (self.frames - 1) as f64 / self.format.fps, end))
                .map_err(|error| failure("write", self.format.path, &error)),
            Encoder::Mp4(mp4, _) => mp4.add(&picture),
        }
    }

    /// Returns the time that has been filmed, in s.
    pub(crate) fn finish(mut self) -> Result<f64> {
        let (seconds, path) = (self.seconds(), self.format.path);
        self.release(seconds)?;
        match self.encoder {
            Encoder::Gif(gif) => gif.finish(seconds).map_err(|error| failure("write", path, &error))?,
            Encoder::Mp4(mut mp4, mut out) => {
                std::io::copy(&mut mp4.finish()?, &mut out)
                    .map_err(|error| failure("write", path, &error))?;
            }
        }
        Ok(seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gif_lasts_as_long_as_its_episode_at_any_rates() {
        for rate in [0.5, 7.0, 25.0, 30.0, 50.0, 60.0, 100.0, 333.0] {
            for (fps, steps) in [None, Some(1.0), Some(24.0), Some(47.3), Some(50.0)].into_iter().zip(13..) {
                let (format, mut bytes) =
                    (Format::new("a.gif".as_ref(), [2, 2], fps, rate).unwrap(), Vec::new());
                let mut video = Video::new(&format, &mut bytes).unwrap();
                for step in 0..steps {
                    video.step(|| Ok(RgbImage::from_pixel(2, 2, [12 * step; 3].into()))).unwrap();
                }
                video.finish().unwrap();

                let frames = ::gif::Decoder::new(&bytes[..]).unwrap().into_iter();
                let delays: Vec<f64> = frames.map(|frame| frame.unwrap().delay.into()).collect();
                let error = delays.iter().sum::<f64>() - 100.0 * f64::from(steps) / rate;
                assert!(
                    error.abs() <= 0.5 && delays.iter().all(|delay| *delay >= 2.0),
                    "{rate} {fps:?} {delays:?}"
                );
            }
        }
    }
}
