//! The tables of materials, textures and lamps.

use rayon::prelude::*;
use rollcage_kernels::Shared;
use rollcage_scene::Scenery;
use rollcage_scene::scenery::{Beam, Light, Mapping, Material, Wrap};

use super::mipmaps;
use crate::packer::Packer;

/// How a texture is laid on.
pub(crate) mod mapping {
    pub(crate) const UV: usize = 0;
    pub(crate) const PLANAR: usize = 1;
    pub(crate) const FACES: usize = 2;
    pub(crate) const CUBE: usize = 3;
}

pub(crate) const MATERIAL: usize = 17;
pub(crate) const TEXTURE: usize = 9;
pub(crate) const BEAM: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Paint {
    /// Colour, opacity, cutoff (or −1), emission, the fourth power of roughness, metalness, reflection head
    /// on, reflectance, whether it is unlit, and four numbers of the mapping.
    pub(crate) materials: Shared<f64>,
    /// Each material's texture or −1, its mapping, and its emission's texture or −1.
    pub(crate) layers: Shared<i32>,
    /// Its greater side as one picture, its width, its last level, its faces as a cube, whether it is smooth;
    /// and for each axis whether it repeats and whether it is mirrored.
    pub(crate) textures: Shared<f64>,
    /// Each texture's first level.
    pub(crate) pyramids: Shared<i32>,
    /// Each level's first texel, its width and its height.
    pub(crate) levels: Shared<i32>,
    /// Bytes of sRGB and opacity, from the lowest.
    pub(crate) texels: Shared<i32>,
    /// For the headlight and each lamp: whether it has a position, whether it casts shadows, three numbers of
    /// attenuation, the cosine at which it has faded, the slope of that fading, and a spot's exponent.
    pub(crate) beams: Shared<f64>,
}

impl Paint {
    pub(super) fn new(scenery: &Scenery, packer: &mut Packer) -> Self {
        let (mut textures, mut pyramids, mut levels, mut texels) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let smaller: Vec<_> = scenery.textures.par_iter().map(|texture| mipmaps::levels(texture)).collect();
        for (texture, pyramid) in scenery.textures.iter().zip(smaller) {
            let [width, height] = texture.size;
            let numbers =
                [width.max(height), width, pyramid.len() - 1, mipmaps::faces(texture), texture.smooth.into()];
            textures.extend(numbers.map(|number| number as f64));
            textures.extend(
                texture
                    .wrap
                    .iter()
                    .flat_map(|wrap| [Wrap::Repeat, Wrap::Mirror].map(|how| f64::from(*wrap == how))),
            );
            pyramids.push((levels.len() / 3) as i32);
            for ([width, height], level) in pyramid {
                levels.extend([texels.len(), width, height].map(|number| number as i32));
                texels.extend(level.into_iter().map(i32::from_le_bytes));
            }
        }
        let (materials, layers): (Vec<_>, Vec<_>) = scenery.materials.iter().map(material).unzip();
        let headlight = [0.0, 0.0, 1.0, 0.0, 0.0, -2.0, 1.0, 0.0];
        Self {
            materials: packer.reals(materials.concat()),
            layers: packer.ints(layers.concat()),
            textures: packer.reals(textures),
            pyramids: packer.ints(pyramids),
            levels: packer.ints(levels),
            texels: packer.ints(texels),
            beams: packer
                .reals([headlight].into_iter().chain(scenery.lights.iter().map(beam)).flatten().collect()),
        }
    }
}

fn material(material: &Material) -> (Vec<f64>, [i32; 3]) {
    let (kind, numbers) = match material.texture.map_or(Mapping::Uv, |(_, mapping)| mapping) {
        Mapping::Uv => (mapping::UV, [1.0, 0.0, 0.0, 0.0]),
        Mapping::Planar { repeat: [x, y], offset: [u, v] } => (mapping::PLANAR, [x, y, u, v]),
        Mapping::Faces(copies) => (mapping::FACES, [copies, 0.0, 0.0, 0.0]),
        Mapping::Cube([x, y, z]) => (mapping::CUBE, [x, y, z, 0.0]),
    };
    // A lamp is a point, whose highlight on a perfect mirror no ray would find.
    let roughness = material.roughness.clamp(0.15, 1.0).powi(4);
    let finish =
        [roughness, material.metallic, 0.08 * material.specular, material.reflectance, material.unlit.into()];
    let cover = [material.opacity, material.cutoff.unwrap_or(-1.0)];
    let number = |texture: Option<usize>| texture.map_or(-1, |texture| texture as i32);
    (
        [&material.color[..], &cover, &material.emission, &finish, &numbers].concat(),
        [
            number(material.texture.map(|(texture, _)| texture)),
            kind as i32,
            number(material.emission_texture),
        ],
    )
}

fn beam(light: &Light) -> [f64; BEAM] {
    let (gone, slope, exponent) = match light.beam {
        Beam::Spot { fade: [start, end], exponent } => {
            (end.cos(), 1.0 / (start.cos() - end.cos()).max(1e-4), exponent)
        }
        Beam::Parallel | Beam::Point => (-2.0, 1.0, 0.0),
    };
    let [a, b, c] = light.attenuation;
    [(light.beam != Beam::Parallel).into(), light.shadows.into(), a, b, c, gone, slope, exponent]
}
