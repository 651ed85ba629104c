//! Reading image files.

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageError, ImageReader};

use super::{Texture, Wrap};
use crate::import::stem;
use crate::{Error, Origin, Source};

/// The most texels in a texture: 8192 by 8192, which take 256 MiB.
const MOST_TEXELS: u64 = 1 << 26;

/// Reads a PNG or JPEG file, as a smooth texture that repeats.
pub fn read_texture(path: &Path, source: &Source) -> Result<Texture, Error> {
    let fault = |cause: &str| Origin::file(path).error(format!("the texture {cause}"));
    let bytes = source.read(path).map_err(|error| fault(&error.message).help("correct its path"))?;
    decode(&stem(path), &bytes).map_err(|cause| fault(&cause))
}

/// A fault completes a sentence that starts with the texture.
pub(super) fn decode(name: &str, bytes: &[u8]) -> Result<Texture, String> {
    if bytes.starts_with(b"version https://git-lfs") {
        return Err("is a Git LFS pointer, not a picture; run `git lfs pull`".to_owned());
    }
    let unread = |error: ImageError| match error {
        ImageError::Unsupported(_) => "is neither a PNG nor a JPEG picture; convert it to one".to_owned(),
        ImageError::Limits(_) => "is too large for memory; scale it down".to_owned(),
        _ => format!("is cut off or corrupt: {}; save it again", error.to_string().trim_end_matches('.')),
    };
    let reader = ImageReader::new(Cursor::new(bytes)).with_guessed_format().map_err(ImageError::from);
    let decoder = reader.and_then(ImageReader::into_decoder).map_err(unread)?;
    let size = <[u32; 2]>::from(decoder.dimensions()).map(|side| side as usize);
    check_size(size)?;
    let texels = DynamicImage::from_decoder(decoder).map_err(unread)?.into_rgba8();
    let texels = texels.as_chunks::<4>().0.to_vec();
    Ok(Texture { name: name.to_owned(), size, texels, wrap: [Wrap::Repeat; 2], smooth: true })
}

pub(super) fn check_size([width, height]: [usize; 2]) -> Result<(), String> {
    match (width as u64).saturating_mul(height as u64) {
        0 => Err("has no texels; give it a width and a height".to_owned()),
        1..=MOST_TEXELS => Ok(()),
        count => Err(format!(
            "is too large for memory: {width} by {height} texels take {} MiB, and the limit is {}; scale it down",
            count >> 18,
            MOST_TEXELS >> 18
        )),
    }
}
