//! Textures that each episode draws anew: pictures from files, and patterns that are made here.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Stream, Trace, Vec3, purpose};
use rollcage_render::World;
use rollcage_sim::articulated::Shelf;
use rollcage_sim::scene::scenery::{Texture, Wrap};
use rollcage_sim::scene::{Scenery, Source};

use super::config::TexturesConfig;
use super::view::Setting;

/// The texels along a side of a made pattern, and the most patterns of one kind in a table.
const SIDE: usize = 64;
const MOST_PATTERNS: f64 = 1024.0;

/// A scenery with the textures that a task's tables add to it.
#[derive(Clone)]
pub(super) struct Wardrobe {
    pub(super) scenery: Arc<Scenery>,
    /// Each table's part of the scenery's textures.
    pub(super) choices: Vec<Range<usize>>,
    /// Each picture's file, and where that was found.
    pub(super) files: IndexMap<PathBuf, Source>,
}

impl Wardrobe {
    pub(super) fn new(
        mut scenery: Scenery,
        tables: &IndexMap<String, TexturesConfig>,
        shelves: &[Shelf],
    ) -> Result<Self, Invalid> {
        let (mut choices, mut files) = (Vec::new(), IndexMap::new());
        for (name, config) in tables {
            let (key, first) = (format!("textures.{name}"), scenery.textures.len());
            for (at, file) in config.files.iter().enumerate() {
                let read = Shelf::texture(file, shelves);
                let (texture, source) =
                    read.map_err(|error| Invalid::new(&format!("{key}.files.{at}"), error))?;
                scenery.textures.push(texture.into());
                files.insert(file.clone(), source);
            }
            for (kind, count, blend) in
                [("checks", config.checks, checks as Blend), ("noise", config.noise, clouds)]
            {
                let key = format!("{key}.{kind}");
                Bound::Between(0.0, MOST_PATTERNS).check(&key, count as f64)?;
                scenery.textures.extend((0..count).map(|number| pattern(&key, number, blend).into()));
            }
            if scenery.textures.len() == first {
                return Err(
                    Invalid::new(&key, "has no texture to draw").help("give `files`, `checks` or `noise`")
                );
            }
            choices.push(first..scenery.textures.len());
        }
        Ok(Self { scenery: scenery.into(), choices, files })
    }
}

/// One table of `textures`.
pub(super) struct Outfit {
    pub(super) key: String,
    pub(super) visuals: Vec<usize>,
    choices: Range<usize>,
    together: bool,
}

impl Outfit {
    pub(super) fn new(
        key: &str,
        config: &TexturesConfig,
        choices: Range<usize>,
        setting: Setting<'_>,
    ) -> Result<Self, Invalid> {
        let visuals = setting.shapes().find(&config.names).map_err(|fault| fault.within("names"))?;
        Ok(Self { key: key.to_owned(), visuals, choices, together: config.together })
    }

    /// Gives each visual this episode's texture, on white.
    pub(super) fn apply(&self, stream: Stream<Trace>, world: &mut World) {
        let (first, count) = (self.choices.start as i32, self.choices.len() as i32);
        for (number, visual) in self.visuals.iter().enumerate() {
            let draw = stream.uniform(0, purpose(&self.key), if self.together { 0 } else { number });
            let look = &mut world.visuals[*visual];
            look.texture = (draw * f64::from(count)).to_int().min(count - 1) + first;
            (look.recolor, look.color) = (1.0.into(), Vec3::new(1.0, 1.0, 1.0));
        }
    }
}

/// The share of a pattern's second colour at a texel, given the pattern's random numbers.
type Blend = fn(Stream<f64>, [usize; 2]) -> f64;

fn draw(stream: Stream<f64>, what: &str, number: usize) -> f64 {
    stream.uniform_pair(number as i32, purpose(what))[0].value()
}

/// It depends on its table's name and its number alone, so a run has the same patterns wherever it is opened.
fn pattern(key: &str, number: usize, blend: Blend) -> Texture {
    let stream = Stream::of_seed(0).derive(purpose(key), number as i32);
    let colors =
        ["first", "second"].map(|which| [0, 1, 2].map(|channel| 255.0 * draw(stream, which, channel)));
    let texel = |at: usize| {
        let share = blend(stream, [at % SIDE, at / SIDE]);
        let [red, green, blue] =
            [0, 1, 2].map(|channel| (colors[0][channel] * (1.0 - share) + colors[1][channel] * share) as u8);
        [red, green, blue, 255]
    };
    let texels = (0..SIDE * SIDE).map(texel).collect();
    Texture {
        name: format!("{key}.{number}"),
        size: [SIDE; 2],
        texels,
        wrap: [Wrap::Repeat; 2],
        smooth: true,
    }
}

/// From 2 to 16 cells along a side.
fn cell_side(stream: Stream<f64>) -> usize {
    SIDE >> (1 + (4.0 * draw(stream, "cells", 0)) as usize)
}

fn checks(stream: Stream<f64>, [x, y]: [usize; 2]) -> f64 {
    let side = cell_side(stream);
    ((x / side + y / side) % 2) as f64
}

/// Two octaves of value noise, which meet themselves at the edges.
fn clouds(stream: Stream<f64>, [x, y]: [usize; 2]) -> f64 {
    let octave = |what: &str, side: usize| {
        let cells = SIDE / side;
        let corner = |right: usize, down: usize| {
            draw(stream, what, (y / side + down) % cells * cells + (x / side + right) % cells)
        };
        let [across, along] =
            [x, y].map(|at| (at % side) as f64 / side as f64).map(|t| t * t * (3.0 - 2.0 * t));
        let row = |down: usize| corner(0, down) * (1.0 - across) + corner(1, down) * across;
        row(0) * (1.0 - along) + row(1) * along
    };
    let side = cell_side(stream);
    (2.0 * octave("coarse", side) + octave("fine", side / 2)) / 3.0
}
