//! A map as meshes.

use std::sync::Arc;

use rollcage_scene::Scenery;
use rollcage_scene::model::{Pose, Vector};
use rollcage_scene::scenery::{Figure, Material, Skin, Visual, linear};

use crate::{Control, Lane, LaneKind, Map, Marking, Point};

/// The lengths below are in m where lanes are this wide or wider. They shrink with narrower lanes.
const LANE: f64 = 3.5;
/// How far a drawn edge may stray from the true one, sideways and in height.
const STRAY: [f64; 2] = [0.02, 0.003];
/// A dash and the gap after it, of which the dash is a third.
const PERIOD: f64 = 9.0;
const STOP_LINE: f64 = 0.45;
/// A border that is no wider than this is stone, and not grass.
const GUTTER: f64 = 1.0;
/// The most points that one quad takes the place of.
const LONGEST_QUAD: usize = 512;

#[derive(Clone, Copy)]
enum Surface {
    Verge,
    Gutter,
    Shoulder,
    Road,
    White,
    Yellow,
    Sidewalk,
}

/// The name of each surface, its colour in sRGB, and its height above the lane. Where two overlap, the higher shows.
const SURFACES: [(&str, [u8; 3], f64); 7] = [
    ("verge", [104, 128, 78], 0.004),
    ("gutter", [138, 138, 134], 0.008),
    ("shoulder", [88, 89, 93], 0.012),
    ("road", [72, 74, 79], 0.016),
    ("white lines", [238, 238, 234], 0.026),
    ("yellow lines", [238, 192, 56], 0.028),
    ("sidewalk", [178, 175, 168], 0.12),
];

/// The left and the right edge at a place along a strip.
type Rung = [Vector; 2];

struct Painter {
    skins: [Skin; SURFACES.len()],
    /// What the lengths above are multiplied by.
    scale: f64,
}

impl Map {
    /// Adds a mesh on the world's frame for each kind of surface, moved by `offset` in m. Nothing is drawn below its
    /// lane, so level ground can lie at the height of `offset`.
    pub fn draw(&self, offset: Vector, scenery: &mut Scenery) {
        let driving = self.lanes.iter().filter(|lane| lane.kind == LaneKind::Driving);
        let widest = driving.flat_map(|lane| &lane.points).map(|point| point.width).fold(1e-6, f64::max);
        let mut painter = Painter { skins: Default::default(), scale: (widest / LANE).min(1.0) };
        self.lanes.iter().for_each(|lane| painter.lane(lane));
        self.markings.iter().for_each(|marking| painter.marking(marking));

        for (skin, (name, color, _)) in painter.skins.into_iter().zip(SURFACES) {
            if skin.triangles.is_empty() {
                continue;
            }
            let figure = Figure::Mesh(scenery.meshes.len());
            let visual = Visual::new(name, 0, figure, Vector::repeat(1.0), scenery.materials.len());
            let plain = Material::colored(color.map(|part| linear(f64::from(part) / 255.0)));
            scenery.visuals.push(Visual { pose: Pose::translation(offset.x, offset.y, offset.z), ..visual });
            scenery.materials.push(Material {
                name: name.to_owned(),
                roughness: 1.0,
                specular: 0.0,
                ..plain
            });
            scenery.meshes.push(Arc::new(Skin { name: name.to_owned(), ..skin }));
        }
    }
}

impl Painter {
    fn lane(&mut self, lane: &Lane) {
        let (widest, overlap) =
            (lane.points.iter().map(|point| point.width).fold(0.0, f64::max), self.scale * STRAY[0]);
        let surface = match lane.kind {
            _ if widest < overlap => return,
            LaneKind::Driving => Surface::Road,
            LaneKind::Paved if lane.junction.is_some() && widest > self.scale * GUTTER => Surface::Road,
            LaneKind::Paved => Surface::Shoulder,
            LaneKind::Sidewalk => Surface::Sidewalk,
            LaneKind::Other if widest > self.scale * GUTTER => Surface::Verge,
            LaneKind::Other => Surface::Gutter,
        };
        // Neighbours overlap by as much as their edges stray, so that no ground shows between them.
        let rung = |point: &Point| [1.0, -1.0].map(|side| point.aside(side * (0.5 * point.width + overlap)));
        self.strip(surface, &lane.points.iter().map(rung).collect::<Vec<_>>());

        if let Some(Control::Light(_) | Control::Stop) = lane.control {
            let first = lane.points[0];
            let back = self.scale * STOP_LINE * Vector::new(first.heading.cos(), first.heading.sin(), 0.0);
            self.strip(Surface::White, &[rung(&first).map(|edge| edge - back), rung(&first)]);
        }
    }

    fn marking(&mut self, marking: &Marking) {
        let mut points = marking.points.clone();
        points.dedup_by(|a, b| (*a - *b).xy().norm() < 1e-4 * self.scale);
        let rung = |at: usize| {
            let way = points[(at + 1).min(points.len() - 1)] - points[at.saturating_sub(1)];
            let left = Vector::z().cross(&way).try_normalize(0.0).unwrap_or_default();
            [0.5, -0.5].map(|side| points[at] + side * marking.width * left)
        };
        let rungs: Vec<Rung> = (0..points.len()).map(rung).collect();
        let surface = if marking.is_yellow { Surface::Yellow } else { Surface::White };
        if !marking.is_broken || rungs.len() < 2 {
            return self.strip(surface, &rungs);
        }

        // A whole number of dashes, each in the middle of its period.
        let mut distances = vec![0.0];
        for (at, pair) in points.windows(2).enumerate() {
            distances.push(distances[at] + (pair[1] - pair[0]).norm());
        }
        let length = distances[points.len() - 1];
        let dashes = (length / (self.scale * PERIOD)).round().clamp(1.0, points.len() as f64);
        for dash in 0..dashes as usize {
            let [(first, start), (last, end)] = [1.0, 2.0].map(|thirds| {
                let distance = length * (dash as f64 + thirds / 3.0) / dashes;
                let next = distances.partition_point(|other| *other < distance).clamp(1, points.len() - 1);
                let share = (distance - distances[next - 1]) / (distances[next] - distances[next - 1]);
                (next, [0, 1].map(|side| rungs[next - 1][side].lerp(&rungs[next][side], share)))
            });
            self.strip(surface, &[&[start], &rungs[first..last], &[end]].concat());
        }
    }

    /// Quads from rung to rung. A sidewalk's also have walls, down to the lane.
    fn strip(&mut self, surface: Surface, rungs: &[Rung]) {
        if rungs.len() < 2 {
            return;
        }
        let lift = self.scale * SURFACES[surface as usize].2 * Vector::z();
        let (rungs, skin) = (self.thinned(rungs), &mut self.skins[surface as usize]);
        let mut ribbon = |rung: &dyn Fn(&Rung) -> Rung| {
            let first = skin.positions.len() as u32;
            skin.positions
                .extend(rungs.iter().flat_map(rung).map(|corner| <[f32; 3]>::from(corner.cast::<f32>())));
            let quads = (first..skin.positions.len() as u32 - 2).step_by(2);
            skin.triangles
                .extend(quads.flat_map(|left| [[left, left + 1, left + 2], [left + 1, left + 3, left + 2]]));
        };
        ribbon(&|rung| rung.map(|edge| edge + lift));
        if let Surface::Sidewalk = surface {
            ribbon(&|[left, _]| [*left, left + lift]);
            ribbon(&|[_, right]| [right + lift, *right]);
        }
    }

    /// The few rungs that keep both edges near their course, by Douglas and Peucker's method.
    fn thinned(&self, rungs: &[Rung]) -> Vec<Rung> {
        let stray = |from: usize, at: usize, to: usize| {
            let edge = |side: usize| {
                let (chord, point) =
                    (rungs[to][side] - rungs[from][side], rungs[at][side] - rungs[from][side]);
                let off =
                    point - (point.dot(&chord) / chord.norm_squared().max(1e-18)).clamp(0.0, 1.0) * chord;
                (off.xy().norm() / STRAY[0]).max(off.z.abs() / STRAY[1])
            };
            edge(0).max(edge(1)) / self.scale
        };
        let (mut kept, mut from) = (vec![rungs[0]], 0);
        let mut ahead: Vec<usize> = (1..rungs.len()).rev().step_by(LONGEST_QUAD).collect();
        while let Some(&to) = ahead.last() {
            match (from + 1..to).map(|at| (stray(from, at, to), at)).max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((stray, at)) if stray > 1.0 => ahead.push(at),
                _ => {
                    kept.push(rungs[to]);
                    from = to;
                    ahead.pop();
                }
            }
        }
        kept
    }
}
