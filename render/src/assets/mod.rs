//! What every world shares: a scenery's triangles, materials and textures, as tables on one device.

mod bvh;
pub(crate) mod geometry;
mod mipmaps;
pub(crate) mod paint;
mod terrain;

use std::sync::Arc;

use rollcage_kernels::{Device, Table};
use rollcage_scene::Scenery;
use rollcage_scene::scenery::{Figure, Material};

use self::geometry::Geometry;
use self::paint::Paint;
use crate::packer::Packer;
use crate::{Error, Result, slot};

/// Tables are indexed by 32-bit integers.
const MOST_TRIANGLES: usize = 1 << 26;
const MOST_TEXELS: usize = 1 << 30;

/// A scenery on a device. It is stored once, however many worlds and sensors there are, and a clone shares it.
#[derive(Clone)]
pub struct Assets(Arc<Stored>);

struct Stored {
    device: Device,
    scenery: Arc<Scenery>,
    geometry: Geometry,
    paint: Paint,
    tables: [Table; 2],
    values: usize,
    /// The centre and the half widths of each mesh, and then of each height field.
    boxes: Vec<[[f64; 3]; 2]>,
    /// The materials of each mesh's triangles, once each.
    palettes: Vec<Vec<usize>>,
    /// Whether any texture is less than opaque anywhere.
    is_holed: bool,
}

impl Assets {
    /// Builds the trees and the smaller textures, and sends all to the device.
    pub fn new(device: &Device, scenery: Arc<Scenery>) -> Result<Self> {
        let fields = scenery.height_fields.iter().map(|field| 2 * field.rows * field.columns);
        let triangles: usize = scenery.meshes.iter().map(|mesh| mesh.triangles.len()).chain(fields).sum();
        let texels: usize = scenery.textures.iter().map(|texture| texture.texels.len()).sum();
        let what = format!("{triangles} triangles and {texels} texels");
        if triangles > MOST_TRIANGLES || texels > MOST_TEXELS {
            let limits = format!("the most is {MOST_TRIANGLES} and {MOST_TEXELS}");
            return Err(Error::TooLarge(format!("{what} are too many to render: {limits}")));
        }
        let about = |error| Error::about(&what, error);
        // With the host's copies on the way.
        device.check_room(triangles as u64 * 80 + texels as u64 * 3).map_err(about)?;

        let (mut shapes, mut colors) = (Packer::new(slot::GEOMETRY), Packer::new(slot::PAINT));
        let ((geometry, boxes), paint) = device.install(|| {
            rayon::join(|| Geometry::new(&scenery, device, &mut shapes), || Paint::new(&scenery, &mut colors))
        });
        let palettes = scenery.meshes.iter().map(|mesh| {
            let distinct: std::collections::BTreeSet<_> = mesh.materials.iter().collect();
            distinct.into_iter().map(|material| *material as usize).collect()
        });
        let is_holed =
            scenery.textures.iter().any(|texture| texture.texels.iter().any(|texel| texel[3] < u8::MAX));
        Ok(Self(Arc::new(Stored {
            values: shapes.len() + colors.len(),
            tables: [shapes.finish(device).map_err(about)?, colors.finish(device).map_err(about)?],
            device: device.clone(),
            palettes: palettes.collect(),
            is_holed,
            scenery,
            geometry,
            paint,
            boxes,
        })))
    }

    /// What they are made from.
    pub fn scenery(&self) -> &Arc<Scenery> {
        &self.0.scenery
    }

    /// Where they are.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The memory that they take in single precision.
    pub fn bytes(&self) -> usize {
        self.0.values * size_of::<f32>()
    }

    pub(crate) fn tables(&self) -> [&Table; 2] {
        self.0.tables.each_ref()
    }

    pub(crate) fn geometry(&self) -> Geometry {
        self.0.geometry
    }

    pub(crate) fn paint(&self) -> Paint {
        self.0.paint
    }

    /// The centre and the half widths of a figure of triangles, before it is scaled.
    pub(crate) fn box_around(&self, figure: Figure) -> Option<[[f64; 3]; 2]> {
        geometry::mesh_number(self.scenery(), figure).map(|mesh| self.0.boxes[mesh])
    }

    fn materials_of(&self, visual: usize) -> impl Iterator<Item = &Material> {
        let visual = &self.scenery().visuals[visual];
        let numbers = match visual.figure {
            Figure::Mesh(mesh) if !self.0.palettes[mesh].is_empty() => &self.0.palettes[mesh][..],
            _ => std::slice::from_ref(&visual.material),
        };
        numbers.iter().map(|material| &self.scenery().materials[*material])
    }

    /// Whether no ray can hit the visual.
    pub(crate) fn is_invisible(&self, visual: usize) -> bool {
        self.materials_of(visual).all(|material| material.opacity <= 0.0 && material.cutoff.is_none())
    }

    /// A shadow is all or nothing, so what lets most light through has none.
    pub(crate) fn casts_shadow(&self, visual: usize) -> bool {
        self.materials_of(visual).any(|material| material.opacity >= 0.5)
    }

    /// Whether any material that a ray may hit passes a test.
    pub(crate) fn any_material(&self, test: impl Fn(&Material) -> bool) -> bool {
        let visuals = (0..self.scenery().visuals.len()).filter(|visual| !self.is_invisible(*visual));
        visuals.flat_map(|visual| self.materials_of(visual)).any(test)
    }

    /// Whether a ray may go on through a surface without hitting it. Any texture may be put on any visual.
    pub(crate) fn has_holes(&self) -> bool {
        self.0.is_holed
            || self.any_material(|material| {
                material.opacity <= 0.0 || material.opacity < material.cutoff.unwrap_or(0.0)
            })
    }
}
