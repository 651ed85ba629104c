//! Choosing the few colours that a GIF may have, and the nearest of them for each pixel.

use image::RgbImage;
use nalgebra::Vector3;

/// One place in a GIF's table is kept for "as in the last frame".
pub(super) const COLORS: usize = 255;
/// Colours that agree in this many leading bits of each channel share a cell.
const BITS: u32 = 6;
const UNKNOWN: u8 = u8::MAX;
/// How much a difference in red, green and blue shows.
const VISIBILITY: Vector3<f32> = Vector3::new(0.9, 1.2, 0.7);
/// Bayer's matrix. Ordered dithering hides bands, and unlike error diffusion it does not flicker.
const DITHER: [[i16; 4]; 4] = [[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]];

/// The pixels of one cell.
#[derive(Clone, Copy)]
struct Shade {
    color: Vector3<f32>,
    /// The root of their number, so that a small bright thing is not lost beside a large floor.
    weight: f32,
}

pub(super) struct Palette {
    pub(super) colors: Vec<[u8; 3]>,
    /// The nearest colour to each cell, found when first needed.
    nearest: Vec<u8>,
    /// How badly it served the frame that it was made for.
    misfit: f32,
}

fn cell(color: [u8; 3]) -> usize {
    color.iter().fold(0, |cell, channel| cell << BITS | usize::from(channel >> (8 - BITS)))
}

fn seen(color: [u8; 3]) -> Vector3<f32> {
    Vector3::from(color.map(f32::from)).component_mul(&VISIBILITY)
}

fn bytes(color: Vector3<f32>) -> [u8; 3] {
    color.component_div(&VISIBILITY).map(|channel| channel.round() as u8).into()
}

fn shades(frame: &RgbImage) -> Vec<Shade> {
    let (mut places, mut sums) = (vec![0_u32; 1 << (3 * BITS)], Vec::<[u64; 4]>::new());
    for pixel in frame.pixels() {
        let place = &mut places[cell(pixel.0)];
        if *place == 0 {
            sums.push([0; 4]);
            *place = sums.len() as u32;
        }
        let sum = &mut sums[*place as usize - 1];
        (0..3).for_each(|channel| sum[channel] += u64::from(pixel[channel]));
        sum[3] += 1;
    }
    let shade = |sum: [u64; 4]| Shade {
        color: seen([0, 1, 2].map(|channel| ((sum[channel] + sum[3] / 2) / sum[3]) as u8)),
        weight: (sum[3] as f32).sqrt(),
    };
    sums.into_iter().map(shade).collect()
}

/// The shades that one colour stands for.
struct Cluster {
    shades: Vec<Shade>,
    mean: Vector3<f32>,
    /// The weighted sum of squares about the mean.
    spread: Vector3<f32>,
}

impl Cluster {
    fn new(shades: Vec<Shade>) -> Self {
        let sum = |value: &dyn Fn(&Shade) -> Vector3<f32>| {
            shades.iter().map(|shade| shade.weight * value(shade)).sum::<Vector3<f32>>()
        };
        let mean = sum(&|shade| shade.color) / shades.iter().map(|shade| shade.weight).sum::<f32>();
        Self { spread: sum(&|shade| (shade.color - mean).map(|off| off * off)), mean, shades }
    }

    fn halves(self) -> [Self; 2] {
        let axis = self.spread.imax();
        let (low, high) = self.shades.into_iter().partition(|shade| shade.color[axis] < self.mean[axis]);
        [low, high].map(Self::new)
    }
}

impl Palette {
    /// Keeps the `last` palette while it still serves, so that what does not move does not flicker.
    pub(super) fn for_frame(frame: &RgbImage, last: Option<Self>) -> Self {
        let shades = shades(frame);
        if let Some(mut last) = last
            && last.misfit_for(&shades) <= 1.3 * last.misfit + 0.5
        {
            return last;
        }
        // Halve the most spread cluster until there are enough, or until each is a single colour.
        let mut clusters = vec![Cluster::new(shades.clone())];
        while clusters.len() < COLORS {
            let spreads = clusters.iter().map(|cluster| cluster.spread.max()).enumerate();
            match spreads.max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((widest, spread)) if spread > 0.1 => {
                    let halves = clusters.swap_remove(widest).halves();
                    clusters.extend(halves);
                }
                _ => break,
            }
        }
        let colors = clusters.iter().map(|cluster| bytes(cluster.mean)).collect();
        let mut palette = Self { colors, nearest: vec![UNKNOWN; 1 << (3 * BITS)], misfit: 0.0 };
        palette.misfit = palette.misfit_for(&shades);
        palette
    }

    fn misfit_for(&mut self, shades: &[Shade]) -> f32 {
        let (mut total, mut weights) = (0.0, 0.0);
        for shade in shades {
            let chosen = self.find(bytes(shade.color));
            total += shade.weight * (seen(self.colors[usize::from(chosen)]) - shade.color).norm_squared();
            weights += shade.weight;
        }
        total / weights
    }

    fn find(&mut self, color: [u8; 3]) -> u8 {
        let known = &mut self.nearest[cell(color)];
        if *known == UNKNOWN {
            let middle = seen(color.map(|channel| channel >> (8 - BITS) << (8 - BITS) | 1 << (7 - BITS)));
            let distances =
                self.colors.iter().map(|color| (seen(*color) - middle).norm_squared()).enumerate();
            *known = distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |nearest| nearest.0 as u8);
        }
        *known
    }

    /// Each pixel's place in the palette.
    pub(super) fn apply(&mut self, frame: &RgbImage) -> Vec<u8> {
        let place = |(x, y, pixel): (u32, u32, &image::Rgb<u8>)| {
            let nudge = DITHER[y as usize % 4][x as usize % 4] / 3 - 2;
            self.find(pixel.0.map(|channel| (i16::from(channel) + nudge).clamp(0, 255) as u8))
        };
        frame.enumerate_pixels().map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(palette: &mut Palette, frame: &RgbImage) -> Vec<u8> {
        let places = palette.apply(frame);
        let error = |(place, pixel): (u8, &image::Rgb<u8>)| {
            (0..3).map(|channel| palette.colors[usize::from(place)][channel].abs_diff(pixel[channel])).max()
        };
        places.into_iter().zip(frame.pixels()).filter_map(error).collect()
    }

    #[test]
    fn a_ramp_stays_smooth_and_a_speck_that_appears_keeps_its_colour() {
        let mut frame = RgbImage::from_fn(256, 128, |x, y| [x as u8, x as u8, 100 + y as u8 / 4].into());
        let mut palette = Palette::for_frame(&frame, None);
        assert!(
            palette.colors.len() <= COLORS && errors(&mut palette, &frame).iter().all(|error| *error <= 10)
        );

        let colors = palette.colors.clone();
        image::imageops::flip_horizontal_in_place(&mut frame);
        palette = Palette::for_frame(&frame, Some(palette));
        assert_eq!(palette.colors, colors);

        frame.put_pixel(0, 0, [255, 0, 0].into());
        assert!(errors(&mut Palette::for_frame(&frame, Some(palette)), &frame)[0] <= 2);
    }
}
