//! Whole images: their size in memory, sheets and insets, and files.

use std::io::Cursor;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{Rgb, RgbImage, imageops};
use miette::{IntoDiagnostic, Result, bail, miette};
use rollcage_kernels::Device;

use crate::files::extension;

/// Between the pictures of a sheet, in pixels.
const GAP: u32 = 4;
const PAPER: Rgb<u8> = Rgb([255; 3]);
/// What a pixel takes at most on its way from the rays to a file, in values of four bytes.
const VALUES_A_PIXEL: u64 = 6;
const JPEG_QUALITY: u8 = 92;

/// Fails, with the size needed, unless `count` pictures of this size fit in the memory of the `host`.
pub(crate) fn check_room(host: &Device, [width, height]: [u64; 2], count: usize) -> Result<()> {
    let pixels = [width, height, count as u64].into_iter().fold(1, u64::saturating_mul);
    host.check_room(pixels.saturating_mul(VALUES_A_PIXEL)).map_err(|error| {
        let (what, help) = match count {
            1 => ("a picture".to_owned(), "ask for fewer pixels"),
            _ => (format!("{count} pictures"), "ask for fewer pixels or fewer --worlds"),
        };
        miette!(help = help, "{what} of {width} × {height} pixels cannot fit in memory: {error}")
    })
}

/// The columns of a sheet that is about as many pictures wide as high.
pub(crate) fn columns(count: usize) -> usize {
    (count as f64).sqrt().ceil() as usize
}

/// Pictures side by side, in rows of `columns` from the top left.
pub(crate) fn sheet(mut pictures: Vec<RgbImage>, columns: usize) -> RgbImage {
    if pictures.len() == 1 {
        return pictures.swap_remove(0);
    }
    let pitch = |side: fn(&RgbImage) -> u32| pictures.iter().map(side).max().unwrap_or(0) + GAP;
    let (across, down, rows) =
        (pitch(RgbImage::width), pitch(RgbImage::height), pictures.len().div_ceil(columns));
    let mut sheet = RgbImage::from_pixel(columns as u32 * across - GAP, rows as u32 * down - GAP, PAPER);
    for (at, picture) in pictures.iter().enumerate() {
        let (x, y) = ((at % columns) as u32 * across, (at / columns) as u32 * down);
        imageops::replace(&mut sheet, picture, x.into(), y.into());
    }
    sheet
}

/// Each pixel as a square of `scale` pixels.
pub(crate) fn enlarged(image: &RgbImage, scale: u32) -> RgbImage {
    RgbImage::from_fn(scale * image.width(), scale * image.height(), |x, y| image[(x / scale, y / scale)])
}

/// An image whose longer side is at most `room` pixels.
pub(crate) fn shrunk(image: &RgbImage, room: u32) -> RgbImage {
    let longer = u64::from(image.width().max(image.height()));
    let side = |side: u32| (u64::from(side) * u64::from(room) / longer).max(1) as u32;
    if longer <= room.into() {
        image.clone()
    } else {
        imageops::thumbnail(image, side(image.width()), side(image.height()))
    }
}

/// Lays small images along the bottom of a picture, from the right, for as long as there is room.
pub(crate) fn inset(picture: &mut RgbImage, images: &[RgbImage]) {
    let (room, margin) = (picture.height() / 3, picture.height() / 40);
    let room = room.min(picture.width() * 3 / (4 * images.len().max(1) as u32)).max(1);
    let mut right = picture.width().saturating_sub(margin);
    for image in images.iter().rev() {
        let fitted = enlarged(&shrunk(image, room), (room / image.width().max(image.height())).max(1));
        let mut framed = RgbImage::from_pixel(fitted.width() + 2, fitted.height() + 2, PAPER);
        imageops::replace(&mut framed, &fitted, 1, 1);
        let Some(left) = right.checked_sub(framed.width()) else { return };
        let top = i64::from(picture.height()) - i64::from(margin + framed.height());
        imageops::replace(picture, &framed, left.into(), top);
        right = left.saturating_sub(margin);
    }
}

/// The kind of a picture's file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Encoding {
    Png,
    Jpeg,
}

impl Encoding {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        match extension(path).as_str() {
            "png" => Ok(Self::Png),
            "jpg" | "jpeg" => Ok(Self::Jpeg),
            _ => bail!("--out must name a .png or a .jpg file, not {}", path.display()),
        }
    }

    pub(crate) fn encode(self, image: &RgbImage) -> Result<Vec<u8>> {
        let mut bytes = Cursor::new(Vec::new());
        match self {
            Self::Png => image.write_with_encoder(PngEncoder::new_with_quality(
                &mut bytes,
                CompressionType::Default,
                FilterType::Adaptive,
            )),
            Self::Jpeg => image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY)),
        }
        .into_diagnostic()?;
        Ok(bytes.into_inner())
    }
}
