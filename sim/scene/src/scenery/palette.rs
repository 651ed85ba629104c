//! The materials and textures of a scenery, each kept once, and how MuJoCo lays a texture on a primitive.

use std::collections::HashMap;
use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::sync::Arc;

use super::{Figure, Mapping, Scenery, Skin, Sky, Texture, Visual, linear, srgb, texels};
use crate::Error;
use crate::model::Vector;
use crate::scene::{self, Ground, Material, Pattern, Picture, Style};

/// The least and the most texels along a face of the cube that stands for a picture on a round shape.
const WRAPPED_SIDES: [usize; 2] = [64, 256];

#[derive(Default)]
pub(super) struct Palette {
    /// What has been made, though it may not be in the scenery.
    made: Vec<(Picture, Style, Arc<Texture>)>,
    /// The cubes that stand for a texture on a round shape, by the bits of its copies and of the shape.
    wrapped: HashMap<(*const Texture, [u64; 3]), Arc<Texture>>,
    /// The place of the box that has these copies of a texture on each face.
    boxes: HashMap<[u64; 2], usize>,
}

impl Palette {
    fn make(&mut self, described: &scene::Texture) -> Result<Arc<Texture>, Error> {
        let picture = match &described.picture {
            Picture::File(path) => Picture::File(described.source.identity(path)),
            other => other.clone(),
        };
        if let Some((.., known)) =
            self.made.iter().find(|known| known.1 == described.style && known.0 == picture)
        {
            return Ok(known.clone());
        }
        let texture = Arc::new(texels::make(described)?);
        self.made.push((picture, described.style, texture.clone()));
        Ok(texture)
    }

    /// The place of a material whose texture, if it has one, is laid on by `mapping`.
    pub(super) fn add(
        &mut self,
        material: &Material,
        mapping: Mapping,
        scenery: &mut Scenery,
    ) -> Result<usize, Error> {
        let texture = material.texture.as_ref().map(|texture| self.make(texture)).transpose()?;
        self.add_with(material, texture.map(|texture| (texture, mapping)), mapping == Mapping::Uv, scenery)
    }

    fn add_with(
        &mut self,
        material: &Material,
        texture: Option<(Arc<Texture>, Mapping)>,
        has_uvs: bool,
        scenery: &mut Scenery,
    ) -> Result<usize, Error> {
        let mut plain = material.plain.clone();
        let mut glowing = material.emission_texture.as_ref().map(|texture| self.make(texture)).transpose()?;
        if material.glow > 0.0 && glowing.is_none() {
            plain.emission = plain.color.map(|level| linear(material.glow * srgb(level)));
            glowing = texture.as_ref().map(|(texture, _)| texture.clone());
        }
        match glowing {
            Some(glowing) if has_uvs => plain.emission_texture = Some(place(glowing, scenery)),
            Some(glowing) => {
                plain.emission = Vector::from(plain.emission).component_mul(&mean(&glowing, linear)).into()
            }
            None => {}
        }
        if let Some(finish) = &material.finish_texture {
            let mean = mean(&*self.make(finish)?, |level| level);
            (plain.roughness, plain.metallic) = (plain.roughness * mean.y, plain.metallic * mean.z);
        }
        // What is opaque needs a cutoff only to overrule its texture.
        if plain.cutoff == Some(0.0)
            && texture
                .as_ref()
                .is_none_or(|(texture, _)| texture.texels.iter().all(|texel| texel[3] == u8::MAX))
        {
            (plain.cutoff, plain.opacity) = (None, 1.0);
        }
        plain.texture = texture.map(|(texture, mapping)| (place(texture, scenery), mapping));
        Ok(scenery.materials.iter().position(|known| *known == plain).unwrap_or_else(|| {
            scenery.materials.push(plain);
            scenery.materials.len() - 1
        }))
    }

    /// The material of a visual that is no mesh. A box with a flat texture becomes one, of the same size.
    pub(super) fn on_primitive(
        &mut self,
        visual: &mut Visual,
        material: &Material,
        scenery: &mut Scenery,
    ) -> Result<usize, Error> {
        let size = visual.size;
        let half = match visual.figure {
            Figure::Sphere => Vector::repeat(size.x),
            Figure::Capsule => Vector::new(size.x, size.x, size.x + size.y),
            Figure::Cylinder => Vector::new(size.x, size.x, size.y),
            Figure::HeightField(field) => Vector::from_column_slice(&scenery.height_fields[field].size[..3]),
            _ => size,
        };
        let is_endless = half.xy().min() == 0.0;
        let reach = half.map(|half| if half > 0.0 { half } else { 1.0 });
        let copies =
            [0, 1].map(|axis| material.repeat[axis] * if material.uniform { reach[axis] } else { 1.0 });
        let repeat = [0, 1].map(|axis| 0.5 * copies[axis] / reach[axis]);
        let Some(described) = &material.texture else {
            return self.add(material, Mapping::Faces(1.0), scenery);
        };
        let mapping = match visual.figure {
            _ if described.style.cube && material.uniform => Mapping::Cube([1.0; 3]),
            _ if described.style.cube => Mapping::Cube(reach.map(f64::recip).into()),
            Figure::HeightField(_) => Mapping::Planar { repeat, offset: [0.0; 2] },
            Figure::Plane => {
                let from_edge = |axis: usize| if half[axis] > 0.0 { 0.5 * copies[axis] } else { 0.0 };
                let offset = [0, 1].map(|axis| from_edge(axis) - if is_endless { 0.0 } else { 0.5 });
                Mapping::Planar { repeat, offset }
            }
            Figure::Box => {
                visual.figure =
                    Figure::Mesh(*self.boxes.entry(copies.map(f64::to_bits)).or_insert_with(|| {
                        scenery.meshes.push(Arc::new(textured_box(copies)));
                        scenery.meshes.len() - 1
                    }));
                let mut outside = material.clone();
                outside.plain.two_sided = false;
                return self.add(&outside, Mapping::Uv, scenery);
            }
            round => {
                let wrapped = self.wrap(described, round, size.x / half.z, copies)?;
                let mapping = Mapping::Cube(reach.map(f64::recip).into());
                return self.add_with(material, Some((wrapped, mapping)), false, scenery);
            }
        };
        self.add(material, mapping, scenery)
    }

    /// The cube that shows a flat texture on a round shape. `cap` is the share of a capsule that is round.
    fn wrap(
        &mut self,
        described: &scene::Texture,
        figure: Figure,
        cap: f64,
        copies: [f64; 2],
    ) -> Result<Arc<Texture>, Error> {
        let flat = self.make(described)?;
        let cap = match figure {
            Figure::Capsule => cap,
            Figure::Cylinder => 0.0,
            _ => 1.0,
        };
        let key = (Arc::as_ptr(&flat), [copies[0], copies[1], cap].map(f64::to_bits));
        let wanted = (flat.size[0] as f64 * copies[0].abs()).max(flat.size[1] as f64 * copies[1].abs());
        let side = (wanted as usize).clamp(WRAPPED_SIDES[0], WRAPPED_SIDES[1]);
        let wrapped = self.wrapped.entry(key).or_insert_with(|| {
            Arc::new(texels::cube(&flat.name, side, |direction| {
                let [across, down] = on_round(direction, cap);
                flat.at([across * copies[0], down * copies[1]])
            }))
        });
        Ok(wrapped.clone())
    }

    pub(super) fn sky(&mut self, described: &scene::Texture, scenery: &mut Scenery) -> Result<Sky, Error> {
        if let Picture::Pattern(Pattern { ground: Ground::Gradient, mark: None, colors, .. }) =
            described.picture
        {
            let [top, bottom] = colors.map(|color| color.map(|level| linear(level.clamp(0.0, 1.0))));
            return Ok(Sky::Gradient { top, bottom });
        }
        // A skybox has its y up.
        let faces = self.make(described)?;
        let turned =
            texels::cube(&faces.name, faces.size[0], |to| faces.towards(Vector::new(to.x, to.z, -to.y)));
        Ok(Sky::Cube(place(Arc::new(turned), scenery)))
    }
}

fn place(texture: Arc<Texture>, scenery: &mut Scenery) -> usize {
    scenery.textures.iter().position(|known| Arc::ptr_eq(known, &texture)).unwrap_or_else(|| {
        scenery.textures.push(texture);
        scenery.textures.len() - 1
    })
}

/// The mean of red, green and blue, each after `decode`.
fn mean(texture: &Texture, decode: fn(f64) -> f64) -> Vector {
    let table: [f64; 256] = std::array::from_fn(|level| decode(level as f64 / 255.0));
    let values =
        texture.texels.iter().map(|texel| Vector::from_fn(|part, _| table[usize::from(texel[part])]));
    values.sum::<Vector>() / texture.texels.len() as f64
}

/// The place in a texture of the point in a direction, on a shape that is scaled to fit a cube. Each end, and the
/// side between, has the whole texture. `cap` is 0 for a cylinder and 1 for a sphere.
fn on_round(direction: Vector, cap: f64) -> [f64; 2] {
    let (radius, height, straight) = (direction.xy().norm(), direction.z.abs(), 1.0 - cap);
    let around = (direction.y.atan2(direction.x) / TAU).rem_euclid(1.0);
    if cap == 1.0 {
        return [around, radius.atan2(direction.z) / PI];
    }
    if height <= straight * radius {
        return [around, 0.5 - 0.5 * direction.z / (straight * radius)];
    }
    if cap == 0.0 {
        return [direction.x, direction.y].map(|along| 0.5 + 0.5 * along / height);
    }
    // In radii, the end is a unit sphere about a point on the axis.
    let (center, [radius, height]) = (straight / cap, [radius, height / cap]);
    let (square, middle) = (radius * radius + height * height, height * center);
    let far = (middle + (middle * middle - square * (center * center - 1.0)).max(0.0).sqrt()) / square;
    let from_pole = (far * radius).atan2(far * height - center) / FRAC_PI_2;
    [around, if direction.z > 0.0 { from_pole } else { 1.0 - from_pole }]
}

/// A box from −1 to 1, with some copies of a texture on each face.
fn textured_box(copies: [f64; 2]) -> Skin {
    let mut skin = Skin { name: "box".to_owned(), ..Skin::default() };
    for (axis, across, up) in [(0, 1, 2), (1, 0, 2), (2, 0, 1)] {
        for sign in [1.0, -1.0] {
            let first = skin.positions.len() as u32;
            for [right, top] in [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]] {
                let mut corner = [0.0; 3];
                (corner[axis], corner[across], corner[up]) = (sign, right, top);
                skin.positions.push(corner);
                skin.uvs.push([copies[0] as f32 * (1.0 + right) / 2.0, copies[1] as f32 * (1.0 - top) / 2.0]);
            }
            let faces_out = (sign > 0.0) != (axis == 1);
            let triangles = if faces_out { [[0, 1, 2], [0, 2, 3]] } else { [[0, 2, 1], [0, 3, 2]] };
            skin.triangles.extend(triangles.map(|corners| corners.map(|corner| first + corner)));
        }
    }
    skin
}
