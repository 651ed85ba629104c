//! Animated GIF.

use std::io::Write;

use gif::{DisposalMethod, Encoder, EncodingError, Frame, Repeat};
use image::RgbImage;

use super::palette::{COLORS, Palette};

/// Viewers show a frame for a tenth of a second if it asks for fewer hundredths than this.
const LEAST_DELAY: u64 = 2;
pub(super) const MOST_FPS: f64 = 100.0 / LEAST_DELAY as f64;

pub(super) struct Gif<W: Write> {
    encoder: Encoder<W>,
    palette: Option<Palette>,
    /// The colours on a viewer's screen.
    screen: Vec<[u8; 3]>,
    /// The last frame and when it appears, in hundredths of a second. It waits until its end is known.
    waiting: Option<(Frame<'static>, u64)>,
}

/// Times are rounded, and not delays, so the error never adds up.
fn hundredths(time: f64) -> u64 {
    (100.0 * time + 1e-6).round() as u64
}

impl<W: Write> Gif<W> {
    pub(super) fn new(out: W, [width, height]: [u16; 2]) -> Result<Self, EncodingError> {
        let mut encoder = Encoder::new(out, width, height, &[])?;
        encoder.set_repeat(Repeat::Infinite)?;
        Ok(Self { encoder, palette: None, screen: Vec::new(), waiting: None })
    }

    /// Adds a frame that appears at `time`, in s, unless the film's `end` leaves it too short to be shown.
    pub(super) fn add(&mut self, image: &RgbImage, time: f64, end: f64) -> Result<(), EncodingError> {
        if self.waiting.is_some() && hundredths(end) < hundredths(time) + LEAST_DELAY {
            return Ok(());
        }
        self.release(time)?;
        let mut palette = Palette::for_frame(image, self.palette.take());
        let mut places = palette.apply(image);
        let screen: Vec<[u8; 3]> = places.iter().map(|place| palette.colors[usize::from(*place)]).collect();

        // Leaving out what has not changed packs better only if that is most of the picture.
        let kept = || screen.iter().zip(&self.screen).map(|(new, old)| new == old);
        let is_sparse = 4 * kept().filter(|kept| *kept).count() > 3 * places.len();
        if is_sparse {
            places
                .iter_mut()
                .zip(kept())
                .filter(|(_, kept)| *kept)
                .for_each(|(place, _)| *place = COLORS as u8);
        }
        let mut table = palette.colors.concat();
        table.resize(3 * (COLORS + 1), 0);
        let frame = Frame {
            width: image.width() as u16,
            height: image.height() as u16,
            dispose: DisposalMethod::Keep,
            transparent: is_sparse.then_some(COLORS as u8),
            palette: Some(table),
            buffer: places.into(),
            ..Frame::default()
        };
        (self.palette, self.screen, self.waiting) = (Some(palette), screen, Some((frame, hundredths(time))));
        Ok(())
    }

    fn release(&mut self, time: f64) -> Result<(), EncodingError> {
        let Some((frame, start)) = self.waiting.take() else { return Ok(()) };
        let delay = hundredths(time).saturating_sub(start).clamp(LEAST_DELAY, u16::MAX.into()) as u16;
        self.encoder.write_frame(&Frame { delay, ..frame })
    }

    /// Ends the film at `time`, in s.
    pub(super) fn finish(mut self, time: f64) -> Result<(), EncodingError> {
        self.release(time)?;
        self.encoder.into_inner().map(drop)
    }
}
