//! Meshes as they are drawn, materials and textures.

/// The linear value of an sRGB one. Both are from 0 to 1.
pub fn linear(srgb: f64) -> f64 {
    if srgb <= 0.04045 { srgb / 12.92 } else { ((srgb + 0.055) / 1.055).powf(2.4) }
}

/// The sRGB value of a linear one.
pub fn srgb(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

/// The triangles of a visual, in its frame. Each list of vertex values is as long as `positions`, or empty.
#[derive(Clone, Debug, Default)]
pub struct Skin {
    /// Its name.
    pub name: String,
    /// In m.
    pub positions: Vec<[f32; 3]>,
    /// Unit vectors. Without them each triangle is flat.
    pub normals: Vec<[f32; 3]>,
    /// Places in a texture: (0, 0) is its top left corner and (1, 1) its bottom right.
    pub uvs: Vec<[f32; 2]>,
    /// Factors on the material's colour.
    pub colors: Vec<[f32; 3]>,
    /// Anticlockwise from the front.
    pub triangles: Vec<[u32; 3]>,
    /// Each triangle's material, which takes the place of the visual's. It may be empty.
    pub materials: Vec<u32>,
}

/// What a surface is made of.
#[derive(Clone, Debug, PartialEq)]
pub struct Material {
    /// Its name.
    pub name: String,
    /// Red, green and blue, which multiply the texture's.
    pub color: [f64; 3],
    /// From 0 to 1. It multiplies the texture's.
    pub opacity: f64,
    /// If given, the surface is opaque where its opacity is at least this, and absent elsewhere.
    pub cutoff: Option<f64>,
    /// Its texture, and how that is laid on. A texture's own opacity always counts.
    pub texture: Option<(usize, Mapping)>,
    /// The light that it gives off.
    pub emission: [f64; 3],
    /// A texture that multiplies the emission, laid on by [`Mapping::Uv`].
    pub emission_texture: Option<usize>,
    /// From 0, a mirror's highlights, to 1, none.
    pub roughness: f64,
    /// From 0 to 1: how far its highlights take its colour.
    pub metallic: f64,
    /// The strength of its highlights, from 0 to 1. At 0.5 it reflects 4% head on, as most things do.
    pub specular: f64,
    /// The share of its colour that is a mirror image, where a camera asks for reflections.
    pub reflectance: f64,
    /// Whether it shows its colour whatever the light.
    pub unlit: bool,
    /// Whether a triangle can be seen from behind.
    pub two_sided: bool,
}

impl Material {
    /// An opaque, fairly rough one.
    pub fn colored(color: [f64; 3]) -> Self {
        Self {
            name: String::new(),
            color,
            opacity: 1.0,
            cutoff: None,
            texture: None,
            emission: [0.0; 3],
            emission_texture: None,
            roughness: 0.6,
            metallic: 0.0,
            specular: 0.5,
            reflectance: 0.0,
            unlit: false,
            two_sided: true,
        }
    }
}

/// How a texture is laid on a surface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mapping {
    /// By a mesh's `uvs`.
    Uv,
    /// Along the visual's z: `u = 0.5 + x × repeat[0]` and `v = 0.5 − y × repeat[1]`, plus `offset`.
    Planar {
        /// Copies a metre.
        repeat: [f64; 2],
        /// In copies.
        offset: [f64; 2],
    },
    /// From whichever of the visual's axes the surface faces most, at this many copies a metre.
    Faces(f64),
    /// By the direction from the visual's origin, after each axis is multiplied by this. The texture is six
    /// square faces, one below the other, in the order and orientation of an OpenGL cube map: +x, −x, +y,
    /// −y, +z, −z.
    Cube([f64; 3]),
}

/// A picture on a surface.
#[derive(Clone, Debug, PartialEq)]
pub struct Texture {
    /// Its name.
    pub name: String,
    /// Width and height.
    pub size: [usize; 2],
    /// Red, green and blue in sRGB, and opacity. Rows from the top.
    pub texels: Vec<[u8; 4]>,
    /// What lies beyond its sides, and beyond its top and bottom.
    pub wrap: [Wrap; 2],
    /// Whether it is blended when it is enlarged, instead of showing square texels.
    pub smooth: bool,
}

/// What lies beyond a texture's edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wrap {
    /// The texture again.
    Repeat,
    /// Its mirror image.
    Mirror,
    /// The edge's texels.
    Clamp,
}
