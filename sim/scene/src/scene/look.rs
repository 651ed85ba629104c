//! The components that only a renderer needs. No image is opened until there is a [`Scenery`](crate::Scenery).

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bevy_ecs::component::Component;

use crate::import::stem;
use crate::scenery::{self, Wrap, linear};
use crate::{Error, Origin, Source};

/// The colour of what is given none, as in MJCF.
pub(crate) const GREY: [f64; 4] = [0.5, 0.5, 0.5, 1.0];

/// How a geom or site looks.
#[derive(Clone, Debug, Default, Component)]
pub struct Appearance {
    /// Red, green and blue in sRGB, and opacity, which take the place of the material's.
    pub color: Option<[f64; 4]>,
    /// Its material.
    pub material: Option<Arc<Material>>,
    /// By custom, groups 0 to 2 are shown.
    pub group: i32,
    /// Whether it takes the place of the materials that a mesh's file has.
    pub covers: bool,
}

/// What a surface is made of.
#[derive(Clone, Debug)]
pub struct Material {
    /// All but its textures.
    pub plain: scenery::Material,
    /// MJCF's `texrepeat`: the copies of its texture across a face, or in 2 m of an endless plane.
    pub repeat: [f64; 2],
    /// MJCF's `texuniform`: whether the copies are counted in 2 m, whatever the size.
    pub uniform: bool,
    /// The share of its colour that it gives off, in sRGB.
    pub(crate) glow: f64,
    pub(crate) texture: Option<Arc<Texture>>,
    pub(crate) emission_texture: Option<Arc<Texture>>,
    /// One whose mean green multiplies the roughness, and whose mean blue multiplies `metallic`.
    pub(crate) finish_texture: Option<Arc<Texture>>,
}

impl Material {
    /// One of a colour in sRGB, and an opacity.
    pub(crate) fn new(name: &str, [red, green, blue, opacity]: [f64; 4]) -> Self {
        let plain = scenery::Material::colored([red, green, blue].map(|level| linear(Self::share(level))));
        Self {
            plain: scenery::Material { name: name.to_owned(), opacity: Self::share(opacity), ..plain },
            repeat: [1.0; 2],
            uniform: false,
            glow: 0.0,
            texture: None,
            emission_texture: None,
            finish_texture: None,
        }
    }

    /// The nearest value from 0 to 1. What is not a number gives 0.
    pub(crate) fn share(value: f64) -> f64 {
        if value >= 0.0 { value.min(1.0) } else { 0.0 }
    }

    /// A white one that shows an image file.
    pub fn textured(path: &Path, source: &Source) -> Self {
        let texture = Texture::file(path, source, Origin::default());
        Self { texture: Some(Arc::new(texture)), ..Self::new(&stem(path), [1.0; 4]) }
    }

    /// Sets how rough it is from the exponent of Phong's highlights.
    pub(crate) fn set_shininess(&mut self, exponent: f64) {
        self.plain.roughness = (2.0 / (exponent.max(0.0) + 2.0)).powf(0.25);
    }

    pub(crate) fn textures(&self) -> impl Iterator<Item = &Arc<Texture>> {
        [&self.texture, &self.emission_texture, &self.finish_texture].into_iter().flatten()
    }
}

/// A picture on a surface, as its model describes it.
#[derive(Clone, Debug)]
pub(crate) struct Texture {
    pub(crate) name: String,
    pub(crate) picture: Picture,
    /// Where the paths of its picture lead.
    pub(crate) source: Source,
    pub(crate) style: Style,
    pub(crate) origin: Origin,
}

impl Texture {
    pub(crate) fn file(path: &Path, source: &Source, origin: Origin) -> Self {
        let picture = Picture::File(path.to_owned());
        Self { name: stem(path), picture, source: source.clone(), style: Style::default(), origin }
    }

    pub(crate) fn paths(&self) -> Vec<&PathBuf> {
        match &self.picture {
            Picture::File(path) | Picture::Grid { path, .. } => vec![path],
            Picture::Sides { paths, .. } => paths.iter().flatten().collect(),
            Picture::Embedded(_) | Picture::Pattern(_) | Picture::Lost(_) => Vec::new(),
        }
    }
}

/// What is done with a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Style {
    /// Whether it is the six faces of a cube.
    pub(crate) cube: bool,
    /// Whether its files are mirrored from side to side, and from top to bottom.
    pub(crate) flip: [bool; 2],
    /// Whether its values are linear, and not sRGB.
    pub(crate) linear: bool,
    /// Whether its opacity is dropped.
    pub(crate) opaque: bool,
    pub(crate) wrap: [Wrap; 2],
    pub(crate) smooth: bool,
}

impl Default for Style {
    fn default() -> Self {
        let wrap = [Wrap::Repeat; 2];
        Self { cube: false, flip: [false; 2], linear: false, opaque: false, wrap, smooth: true }
    }
}

/// Where texels come from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Picture {
    File(PathBuf),
    /// The content of an image file.
    Embedded(Arc<[u8]>),
    /// A file of rows and columns of squares, the square of each face of a cube, and the colour of the rest.
    Grid {
        path: PathBuf,
        size: [usize; 2],
        cells: [Option<usize>; 6],
        fill: [f64; 3],
    },
    /// A file for each face of a cube, and the colour of the rest.
    Sides {
        paths: Box<[Option<PathBuf>; 6]>,
        fill: [f64; 3],
    },
    Pattern(Pattern),
    /// Why there is none.
    Lost(Error),
}

/// One of MJCF's built-in pictures. Its colours are in sRGB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pattern {
    pub(crate) ground: Ground,
    pub(crate) colors: [[f64; 3]; 2],
    pub(crate) mark: Option<(Mark, [f64; 3])>,
    /// Width and height, of one face if it is a cube.
    pub(crate) size: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ground {
    Flat,
    Checker,
    Gradient,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mark {
    Edge,
    Cross,
    /// This share of the texels.
    Random(f64),
}

/// How a camera or a lamp moves with its body: MJCF's `mode`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Whether it follows the body's position without turning with it.
    pub tracks: bool,
    /// The body that it turns towards.
    pub target: Option<String>,
    /// Whether the centre of mass of all that the body carries is meant, and not its origin.
    pub center: bool,
}

/// A camera. Its name, frame and way of following are set in the scenery.
#[derive(Clone, Debug, Component)]
pub struct Camera {
    /// In the body's frame.
    pub view: scenery::Camera,
    /// How it moves.
    pub mode: Mode,
}

/// A lamp. Its name, frame and way of following are set in the scenery.
#[derive(Clone, Debug, Component)]
pub struct Light {
    /// In the body's frame, with its colour as MJCF gives it.
    pub lamp: scenery::Light,
    /// What it adds to the light from all sides, likewise.
    pub ambient: [f64; 3],
    /// How it moves.
    pub mode: Mode,
}

/// What belongs to the look of a scene as a whole.
#[derive(Clone, Debug, Default)]
pub(crate) struct Backdrop {
    /// The ambient and the diffuse light of MJCF's headlight, if a file gives one.
    pub(crate) headlight: Option<[[f64; 3]; 2]>,
    pub(crate) sky: Option<Arc<Texture>>,
    /// What stops it from being drawn, though it can be simulated.
    pub(crate) faults: Vec<Error>,
    pub(crate) warnings: Vec<String>,
}

impl Backdrop {
    /// The first headlight and sky stay.
    pub(crate) fn merge(&mut self, mut other: Self) {
        self.headlight = self.headlight.or(other.headlight);
        self.sky = self.sky.take().or(other.sky);
        self.faults.append(&mut other.faults);
        self.warnings.append(&mut other.warnings);
    }

    /// Keeps a fault for when the scene is drawn.
    pub(crate) fn defer<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }

    pub(crate) fn warn(&mut self, origin: &Origin, message: impl std::fmt::Display) {
        self.warnings.push(format!("{origin}{message}"));
    }
}
