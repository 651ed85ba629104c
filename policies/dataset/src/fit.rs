//! Bringing a picture to the size that a network takes.

use image::imageops::{self, FilterType};
use image::{ImageBuffer, Luma, LumaA, Pixel, Rgb, Rgba};

/// Resizes a picture of the shape `from` (height, width, channels) to fit `to` (height, width), keeping its
/// aspect, and centres it on zeros. 640 × 480 fitted to 224 × 224 is 224 × 168, with 28 rows above and below.
///
/// The filter is bilinear, and widens when shrinking so that every pixel counts. Two channels are taken for the
/// bytes of one number, which cannot be blended, so they get the nearest pixel.
///
/// # Panics
/// If a side is zero, there are not 1 to 4 channels, or `image` is not of the shape `from`.
pub fn fit(image: &[u8], from: [usize; 3], to: [usize; 2]) -> Vec<u8> {
    let [height, width, channels] = from;
    assert!(image.len() == height * width * channels && !image.is_empty(), "the picture is not {from:?}");
    if [height, width] == to {
        return image.to_vec();
    }
    let scale = f64::min(to[0] as f64 / height as f64, to[1] as f64 / width as f64);
    let inner = [height, width].map(|side| ((side as f64 * scale).round() as usize).max(1));
    let resized = match channels {
        1 => resize::<Luma<u8>>(image, from, inner, FilterType::Triangle),
        2 => resize::<LumaA<u8>>(image, from, inner, FilterType::Nearest),
        3 => resize::<Rgb<u8>>(image, from, inner, FilterType::Triangle),
        4 => resize::<Rgba<u8>>(image, from, inner, FilterType::Triangle),
        _ => panic!("a picture has 1 to 4 channels, not {channels}"),
    };
    let [top, left] = [0, 1].map(|axis| (to[axis] - inner[axis]) / 2);
    let mut fitted = vec![0; to[0] * to[1] * channels];
    for (row, pixels) in resized.chunks(inner[1] * channels).enumerate() {
        fitted[((top + row) * to[1] + left) * channels..][..pixels.len()].copy_from_slice(pixels);
    }
    fitted
}

fn resize<P>(image: &[u8], from: [usize; 3], to: [usize; 2], filter: FilterType) -> Vec<u8>
where
    P: Pixel<Subpixel = u8> + 'static,
{
    let view =
        ImageBuffer::<P, _>::from_raw(from[1] as u32, from[0] as u32, image).expect("the size was checked");
    imageops::resize(&view, to[1] as u32, to[0] as u32, filter).into_raw()
}
