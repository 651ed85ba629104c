//! Depths, segments and a policy's bytes as colours that people can read.

use image::RgbImage;
use miette::{IntoDiagnostic, Result};
use rollcage_contract::{Encoding, Step, VecEnv};
use rollcage_render::Picture;

/// The grey of the farthest depth. A miss is black.
const FARTHEST: f32 = 32.0;
/// The colours of a raster's layers, the topmost first.
const LAYERS: [(&str, [u8; 3]); 8] = [
    ("pedestrians", [255, 80, 200]),
    ("vehicles", [70, 150, 255]),
    ("lights", [255, 40, 30]),
    ("stop_signs", [255, 140, 0]),
    ("route", [170, 150, 220]),
    ("markings", [255, 255, 255]),
    ("shoulder", [60, 60, 60]),
    ("road", [100, 100, 100]),
];

fn image(picture: &Picture, color: impl Fn(usize) -> [u8; 3]) -> RgbImage {
    let [width, height] = picture.size;
    RgbImage::from_fn(width as u32, height as u32, |x, y| color(y as usize * width + x as usize).into())
}

pub(super) fn color(picture: &Picture) -> RgbImage {
    let [width, height] = picture.size.map(|side| side as u32);
    RgbImage::from_raw(width, height, picture.color.as_flattened().to_vec()).expect("it has all its pixels")
}

/// The depths that are shown as white and as the darkest grey, in m. A floor reaches the horizon, so the
/// farthest twentieth of the pixels is left out.
pub(crate) fn depth_range(pictures: &[Picture]) -> [f32; 2] {
    let pixels = pictures.iter().flat_map(|picture| picture.depth.iter().zip(&picture.segmentation));
    let mut depths: Vec<f32> = pixels.filter(|(_, visual)| **visual >= 0).map(|(depth, _)| *depth).collect();
    let Some(nearest) = depths.iter().copied().reduce(f32::min) else { return [0.0, 1.0] };
    let most = depths.len() * 19 / 20;
    [nearest, depths.select_nth_unstable_by(most, f32::total_cmp).1.max(1.001 * nearest)]
}

pub(crate) fn depth(picture: &Picture, [near, far]: [f32; 2]) -> RgbImage {
    image(picture, |pixel| {
        let share = ((picture.depth[pixel] - near) / (far - near)).clamp(0.0, 1.0);
        [if picture.segmentation[pixel] < 0 { 0 } else { (255.0 - share * (255.0 - FARTHEST)).round() as u8 };
            3]
    })
}

/// Black for a miss. Steps of an irrational length keep the colours of neighbouring numbers far apart.
pub(crate) fn segment_color(visual: i32) -> [u8; 3] {
    let channel =
        |(first, step): (f64, f64)| (48.0 + 208.0 * (first + step * f64::from(visual)).fract()) as u8;
    if visual < 0 {
        [0; 3]
    } else {
        [(0.3, 0.819_172_5), (0.4, 0.671_043_6), (0.6, 0.549_700_5)].map(channel)
    }
}

pub(crate) fn segmentation(picture: &Picture) -> RgbImage {
    image(picture, |pixel| segment_color(picture.segmentation[pixel]))
}

/// A raster's pixel: the colour of its topmost layer that has anything, as bright as that one's byte.
fn layered(names: &[String], byte: impl Fn(usize) -> u8) -> [u8; 3] {
    let shown = |(name, color): (&str, [u8; 3])| {
        let value = byte(names.iter().position(|layer| layer == name)?);
        let color = match value {
            0 => return None,
            1..128 if name == "lights" => [40, 230, 70],
            128..224 if name == "lights" => [255, 210, 30],
            _ => color.map(|part| (f32::from(part) * (0.5 + f32::from(value) / 510.0)) as u8),
        };
        Some(color)
    };
    LAYERS.into_iter().find_map(shown).unwrap_or_default()
}

/// For each image of a contract, what each world gives the policy. A raster's layers each have a colour. Three bytes
/// a pixel are red, green and blue; otherwise the first, which is the highest, is shown as grey.
pub(crate) fn observed(env: &impl VecEnv, step: &Step) -> Result<Vec<Vec<RgbImage>>> {
    let read = |at: usize| {
        let ([height, width, bytes], [field, _]) =
            (env.contract().images[at].shape, env.layout().image_fields(at));
        let world = |words: &[i32]| {
            RgbImage::from_fn(width as u32, height as u32, |x, y| {
                let first = bytes * (y as usize * width + x as usize);
                let byte = |place: usize| words[(first + place) / 4].to_le_bytes()[(first + place) % 4];
                match &env.contract().images[at].encoding {
                    Some(Encoding::Layers { names, .. }) => layered(names, byte),
                    _ => if bytes == 3 { [0, 1, 2] } else { [0; 3] }.map(byte),
                }
                .into()
            })
        };
        Ok(step.images[at].read(field).into_diagnostic()?.chunks(field.len()).map(world).collect())
    };
    (0..step.images.len()).map(read).collect()
}
