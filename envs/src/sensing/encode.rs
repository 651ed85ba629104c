//! From a camera's film to the bytes of an image, with noise.

use rollcage_kernels::{Context, Index, Int, Ints, Real, Reals, Stream, Trace, purpose};
use rollcage_render::Film;

use super::Camera;
use super::config::{CameraNoise, Output};

/// Where the film is bound while it is read.
pub(super) const FILM: usize = 1;

/// This many pixels fill whole integers, whatever their bytes.
const GROUP: usize = 4;

/// One of a camera's images in the making.
struct Encoder<'a> {
    k: &'a Context<Trace>,
    camera: &'a Camera,
    bytes: usize,
    /// The exposure's random numbers.
    stream: Stream<Trace>,
    /// This world's factor on the noise.
    loudness: Real<Trace>,
}

/// A group of pixels, and the number of one within it.
type Pixel = (Index<Trace>, usize);

impl Camera {
    /// Writes the image of this number into `target`. Without a film it is blank.
    pub(super) fn encode(
        &self,
        k: &Context<Trace>,
        (image, target): (usize, Ints),
        film: Option<&Film>,
        loudness: Real<Trace>,
    ) {
        let (output, bytes) = (self.config.outputs[image], self.images[image].shape[2]);
        let stream = self.view.clock.stream(k).derive(self.view.last_reading(k), purpose(&self.view.key));
        let encoder = Encoder { k, camera: self, bytes, stream, loudness };
        let write = |group: Index<Trace>, pixels: usize| {
            let all: Vec<_> = (0..pixels).flat_map(|at| encoder.pixel(output, film, (group, at))).collect();
            for (word, four) in all.chunks(4).enumerate() {
                let packed =
                    (0..).zip(four).fold(Int::from(0), |word, (at, byte)| word | (*byte << (8 * at)));
                k.set(target, group * bytes + word, packed);
            }
        };
        let pixels = self.size[0] * self.size[1];
        k.repeat_parallel(pixels / GROUP, |group| write(group, GROUP));
        k.repeat_parallel((pixels % GROUP).min(1), |_| write((pixels / GROUP).into(), pixels % GROUP));
    }
}

impl Encoder<'_> {
    fn pixel(&self, output: Output, film: Option<&Film>, pixel: Pixel) -> Vec<Int<Trace>> {
        let read = |field: Ints| self.k.get(field.at_slot(FILM), pixel.0 * GROUP + pixel.1);
        let number = match output {
            Output::Color => {
                let color = film.and_then(|film| film.color);
                return color.map_or(vec![0.into(); 3], |field| self.color(read(field), pixel));
            }
            Output::Depth => self.distance(film.and_then(|film| film.depth), pixel),
            Output::Range => self.distance(film.and_then(|film| film.range), pixel),
            Output::Segmentation => {
                film.and_then(|film| film.segmentation).map_or(0.into(), |field| read(field) + 1)
            }
        };
        (0..self.bytes as u32).rev().map(|byte| (number >> (8 * byte)) & 255).collect()
    }

    fn color(&self, word: Int<Trace>, (group, at): Pixel) -> Vec<Int<Trace>> {
        let deviation = self.camera.config.noise.color * 255.0;
        let channel = |channel: usize| {
            let byte = (word >> (8 * channel as u32)) & 255;
            if deviation == 0.0 {
                return byte;
            }
            let error = self.stream.normal(group, purpose("color"), 3 * at + channel);
            error.mul_add(self.loudness * deviation, byte.to_real()).clamp(0.0, 255.0).round().to_int()
        };
        (0..3).map(channel).collect()
    }

    /// Depth and range share their draws, so that they agree about each pixel.
    fn distance(&self, field: Option<Reals>, (group, at): Pixel) -> Int<Trace> {
        let (far, full) = (self.camera.config.far, (1 << (8 * self.bytes)) - 1);
        let Some(field) = field else { return full.into() };
        let CameraNoise { depth, depth_share, dropout, .. } = self.camera.config.noise;
        let truth = self.k.get(field.at_slot(FILM), group * GROUP + at);
        let deviation = truth.mul_add(depth_share, depth) * self.loudness;
        let read = self.stream.normal(group, purpose("distance"), at).mul_add(deviation, truth);
        let mut hit = truth.lt(far);
        if dropout > 0.0 {
            hit &= self.stream.uniform(group, purpose("dropout"), at).ge(self.loudness * dropout);
        }
        let count = (read * (f64::from(full) / far)).clamp(0.0, f64::from(full)).round().to_int();
        hit.select_int(count, full)
    }
}
