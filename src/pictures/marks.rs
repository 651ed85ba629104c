//! What is drawn over a picture, though no ray can hit it: goals, a trail, and where a lidar's rays ended.

use std::collections::HashMap;

use image::RgbImage;
use nalgebra::Vector2;
use rollcage_render::Lens;
use rollcage_sim::scene::model::{Pose, Vector};

use super::framing::project;

const TRAIL: [u8; 3] = [31, 111, 226];
const RETURN: [u8; 3] = [240, 60, 50];
const GOAL: [u8; 3] = [20, 190, 80];
/// A mark on a surface shows although it is this share deeper than the surface's nearest pixel.
const LEEWAY: f64 = 0.01;

/// Points in the world, in m.
#[derive(Clone, Default)]
pub(crate) struct Marks {
    pub(crate) goals: Vec<Vector>,
    /// The oldest first.
    pub(crate) trail: Vec<Vector>,
    pub(crate) returns: Vec<Vector>,
}

/// Strokes of one colour. Where they overlap, the ink is no thicker.
struct Ink<'a> {
    image: &'a mut RgbImage,
    depth: &'a [f32],
    cover: HashMap<[u32; 2], f64>,
}

impl Ink<'_> {
    /// Covers the pixels whose distance from a line is within `band`, with one of two `strengths`: where the
    /// line is in view, and where it is hidden. The ends are projected points.
    fn stroke(&mut self, [from, to]: [Vector; 2], band: [f64; 2], strengths: [f64; 2]) {
        if !(from.z > 0.0 && to.z > 0.0) {
            return;
        }
        let (size, along) = ([self.image.width(), self.image.height()], to - from);
        let [columns, rows] = [0, 1].map(|axis| {
            let (low, high) = (from[axis].min(to[axis]) - band[1], from[axis].max(to[axis]) + band[1]);
            low as u32..((high + 2.0) as u32).min(size[axis])
        });
        for pixel in rows.flat_map(|y| columns.clone().map(move |x| [x, y])) {
            let offset = Vector2::from(pixel.map(f64::from)) - from.xy();
            let share = (offset.dot(&along.xy()) / along.xy().norm_squared().max(1e-12)).clamp(0.0, 1.0);
            let distance = (offset - share * along.xy()).norm();
            let cover = (0.5 + (distance - band[0]).min(band[1] - distance)).min(1.0);
            if cover > 0.0 {
                let surface = f64::from(self.depth[pixel[1] as usize * size[0] as usize + pixel[0] as usize]);
                let is_hidden = from.z + share * along.z > (1.0 + LEEWAY) * surface;
                let known = self.cover.entry(pixel).or_default();
                *known = known.max(cover * strengths[usize::from(is_hidden)]);
            }
        }
    }

    fn dry(&mut self, color: [u8; 3]) {
        for ([x, y], cover) in self.cover.drain() {
            for (under, over) in self.image[(x, y)].0.iter_mut().zip(color) {
                *under = (f64::from(*under) + cover * (f64::from(over) - f64::from(*under))).round() as u8;
            }
        }
    }
}

impl Marks {
    pub(super) fn draw(&self, image: &mut RgbImage, depth: &[f32], pose: &Pose, lens: &Lens) {
        let width = (f64::from(image.width().min(image.height())) / 400.0).max(0.6);
        let (seen, solid) =
            (|point: &Vector| project(pose, lens, point), |radius: f64| [-1.0, radius * width]);
        let mut ink = Ink { image, depth, cover: HashMap::new() };
        for (at, pair) in self.trail.windows(2).enumerate() {
            let freshness = (at + 1) as f64 / self.trail.len() as f64;
            ink.stroke([seen(&pair[0]), seen(&pair[1])], solid(1.0), [0.25 + 0.6 * freshness, 0.0]);
        }
        ink.dry(TRAIL);
        self.returns.iter().for_each(|point| ink.stroke([seen(point); 2], solid(1.8), [1.0, 0.0]));
        ink.dry(RETURN);
        for goal in &self.goals {
            ink.stroke([seen(goal); 2], solid(2.0), [1.0, 0.5]);
            ink.stroke([seen(goal); 2], [6.0 * width, 8.0 * width], [1.0, 0.5]);
        }
        ink.dry(GOAL);
    }
}
