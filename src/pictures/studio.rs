//! A floor and lamps for a scene that has none.

use std::sync::Arc;

use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, Vector};
use rollcage_sim::scene::scenery::{Beam, Figure, Follow, Light, Mapping, Material, Texture, Visual, Wrap};

/// The side of a floor tile, in texels, and the colours of its face and its seam.
const TILE: usize = 128;
const FACE: [u8; 4] = [206, 211, 218, 255];
const SEAM: [u8; 4] = [184, 190, 199, 255];

/// Each lamp's name, its azimuth from the camera's and its elevation in degrees, and its colour. Only the
/// first casts shadows.
const LAMPS: [(&str, f64, f64, [f64; 3]); 2] =
    [("key", -55.0, 52.0, [0.72, 0.68, 0.62]), ("rim", 130.0, 25.0, [0.16, 0.19, 0.24])];
const AMBIENT: [f64; 3] = [0.3, 0.32, 0.35];
const HEADLIGHT: [f64; 3] = [0.06; 3];

pub(super) fn is_ground(figure: Figure) -> bool {
    matches!(figure, Figure::Plane | Figure::HeightField(_))
}

/// Adds an endless floor under a subject with these bounds. Its tiles are a round length: 1, 2 or 5 times a
/// power of ten, in m.
pub(super) fn add_floor(scenery: &mut Scenery, [low, high]: [Vector; 2]) {
    let span = (high - low).norm().max(1e-6);
    let decade = 10_f64.powf((span / 4.0).log10().floor());
    let tile = decade * [5.0, 2.0].into_iter().find(|times| times * decade <= span / 4.0).unwrap_or(1.0);

    let texel = |at: usize| if at.is_multiple_of(TILE) || at < TILE { SEAM } else { FACE };
    let (name, texels) = ("studio".to_owned(), (0..TILE * TILE).map(texel).collect());
    let mapping = Mapping::Planar { repeat: [1.0 / tile; 2], offset: [0.5; 2] };
    let texture = Some((scenery.textures.len(), mapping));
    let floor = Visual::new(&name, 0, Figure::Plane, Vector::zeros(), scenery.materials.len());
    scenery.textures.push(Arc::new(Texture {
        name,
        size: [TILE; 2],
        texels,
        wrap: [Wrap::Repeat; 2],
        smooth: true,
    }));
    scenery.materials.push(Material {
        texture,
        roughness: 0.8,
        reflectance: 0.06,
        ..Material::colored([1.0; 3])
    });
    // A hair lower than the subject, so that a flat one is not lost in it.
    scenery.visuals.push(Visual { pose: Pose::translation(0.0, 0.0, low.z - 2e-4 * span), ..floor });
}

/// Lights the scene for a camera at this azimuth, in rad.
pub(super) fn add_lamps(scenery: &mut Scenery, azimuth: f64) {
    (scenery.ambient, scenery.headlight) = (AMBIENT, HEADLIGHT);
    for (name, turn, elevation, color) in LAMPS {
        let (turn, elevation) = (azimuth + turn.to_radians(), elevation.to_radians());
        scenery.lights.push(Light {
            name: name.to_owned(),
            frame: 0,
            follow: Follow::Fixed,
            position: Vector::zeros(),
            direction: -Vector::new(turn.cos(), turn.sin(), elevation.tan()).normalize(),
            beam: Beam::Parallel,
            color,
            attenuation: [1.0, 0.0, 0.0],
            shadows: name == LAMPS[0].0,
        });
    }
}
