//! Pictures for the page: as large as there is time for while things move, and fine once they stand still.

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::RgbImage;
use jpeg_encoder::{ColorType, Encoder};
use miette::{IntoDiagnostic, Result};
use rollcage_render::Still;

use crate::pictures::{Look, Monitor, canvas};

/// The shares of the page's size at which moving pictures are taken.
const SCALES: [f64; 5] = [1.0, 0.75, 0.55, 0.4, 0.28];
/// The time that a moving picture may take, in s.
const BUDGET: f64 = 0.021;

pub(super) fn jpeg(image: &RgbImage, quality: u8) -> Result<String> {
    let (mut bytes, [width, height]) = (Vec::new(), [image.width(), image.height()].map(|side| side as u16));
    Encoder::new(&mut bytes, quality).encode(image, width, height, ColorType::Rgb).into_diagnostic()?;
    Ok(BASE64_STANDARD.encode(bytes))
}

#[derive(Default)]
pub(super) struct Screen {
    level: usize,
    /// The times of the latest pictures at this level, in s.
    times: Vec<f64>,
}

impl Screen {
    /// A square grid of worlds as a JPEG file in Base64, and the share of `size` that it has.
    pub(super) fn draw(
        &mut self,
        monitor: &mut Monitor,
        stills: &[Still],
        (size, is_fine): ([u32; 2], bool),
    ) -> Result<(String, f64)> {
        let (began, side) = (Instant::now(), canvas::columns(stills.len()));
        let scale = if is_fine { 1.0 } else { SCALES[self.level] };
        let look = Look {
            size: size.map(|pixels| (f64::from(pixels) * scale / side as f64).ceil() as u32),
            is_fine,
        };
        let tiles = stills.iter().enumerate().map(|(world, still)| monitor.take(still, look, world == 0));
        let picture =
            jpeg(&canvas::sheet(tiles.collect::<Result<_>>()?, side), if is_fine { 92 } else { 80 })?;
        if !is_fine {
            self.adapt(began.elapsed().as_secs_f64());
        }
        Ok((picture, scale))
    }

    /// Goes by the median of some pictures, since the first of a size also prepares it.
    fn adapt(&mut self, seconds: f64) {
        self.times.push(seconds);
        if self.times.len() < 7 {
            return;
        }
        self.times.sort_by(f64::total_cmp);
        let usual = std::mem::take(&mut self.times)[3];
        let foreseen = |level: usize| usual * (SCALES[level] / SCALES[self.level]).powi(2);
        let fits =
            |level: &usize| foreseen(*level) < if *level < self.level { 0.85 * BUDGET } else { BUDGET };
        self.level = (0..SCALES.len()).find(fits).unwrap_or(SCALES.len() - 1);
    }
}
