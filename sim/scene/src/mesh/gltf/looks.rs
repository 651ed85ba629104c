//! glTF's materials and textures, and what it gives the vertices of a primitive.

use std::sync::Arc;

use ::gltf::json::accessor::Type;
use ::gltf::json::material::AlphaMode;
use ::gltf::json::mesh::{Primitive, Semantic};
use ::gltf::json::texture::{Info, MagFilter, WrappingMode};
use ::gltf::json::validation::Checked;
use ::gltf::json::{self, Index};
use nalgebra::{Matrix3, Vector2};

use super::Reader;
use super::data::{data_uri, item};
use crate::Origin;
use crate::import::stem;
use crate::mesh::{Corner, Error, Folder};
use crate::scene::{Material, Picture, Style, Texture};
use crate::scenery::Wrap;

/// The extensions that are drawn as they should be, or that say nothing of looks.
const HONOURED: [&str; 8] = [
    "KHR_lights_punctual",
    "KHR_materials_emissive_strength",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_unlit",
    "KHR_materials_variants",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
    "KHR_xmp_json_ld",
];
/// The starts of the names of those that change looks.
const VISIBLE: [&str; 7] = [
    "KHR_materials",
    "KHR_texture",
    "KHR_lights",
    "KHR_node_visibility",
    "EXT_texture",
    "EXT_lights",
    "EXT_materials",
];

impl Reader<'_, '_> {
    pub(super) fn check_extensions(&mut self) -> Result<(), Error> {
        for name in self.root.extensions_required.iter().chain(&self.root.extensions_used) {
            if HONOURED.contains(&name.as_str()) || self.builder.painting().is_none() {
                continue;
            }
            if self.root.extensions_required.contains(name) {
                return Err(Error(format!(
                    "it needs the extension {name}, which cannot be drawn; export it without that"
                )));
            }
            if VISIBLE.iter().any(|start| name.starts_with(start)) {
                self.builder.warn(format!("the extension {name} is not drawn"));
            }
        }
        Ok(())
    }

    /// Chooses a primitive's material, and gives the looks of each of its `count` vertices.
    pub(super) fn looks(&mut self, primitive: &Primitive, count: usize) -> Result<Vec<Corner>, Error> {
        let material =
            primitive.material.map(|index| item(&self.root.materials, index, "material")).transpose()?;
        // Without normals, the format asks for flat faces.
        let mut corners = vec![Corner { normal: Some([0.0; 3]), ..Corner::default() }; count];
        let find = |semantic| primitive.attributes.get(&Checked::Valid(semantic)).copied();
        if let Some(normals) = find(Semantic::Normals) {
            let normals = self.accessor(normals, Type::Vec3)?;
            for (corner, normal) in corners.iter_mut().zip(normals.as_chunks::<3>().0) {
                corner.normal = Some(normal.map(|part| part as f32));
            }
        }
        let (set, transform) = placing(material.and_then(|it| base(it).1.or(it.emissive_texture.as_ref())));
        if let Some(uvs) = find(Semantic::TexCoords(set)) {
            let uvs = self.accessor(uvs, Type::Vec2)?;
            for (corner, uv) in corners.iter_mut().zip(uvs.as_chunks::<2>().0) {
                corner.uv = Some(transform.transform_point(&(*uv).into()).coords.cast().into());
            }
        }
        let colors = find(Semantic::Colors(0));
        if let Some(colors) = colors {
            let has_opacity =
                item(&self.root.accessors, colors, "accessor")?.type_ == Checked::Valid(Type::Vec4);
            let shape = if has_opacity { Type::Vec4 } else { Type::Vec3 };
            for (corner, color) in
                corners.iter_mut().zip(self.accessor(colors, shape)?.chunks(shape.multiplicity()))
            {
                corner.color = Some([0, 1, 2].map(|part| color[part] as f32));
            }
        }

        let (key, folder) = (primitive.material.map(|index| index.value()), self.builder.painting());
        self.builder.paint = None;
        if let Some(folder) = folder.filter(|_| material.is_some() || colors.is_some()) {
            if !self.paints.contains_key(&key) {
                let made =
                    material.map_or(Ok(Material::new("", [1.0; 4])), |it| self.material(it, &folder))?;
                self.paints.insert(key, self.builder.add_material(made));
            }
            self.builder.paint = Some(self.paints[&key]);
        }
        Ok(corners)
    }

    fn material(&mut self, given: &json::Material, folder: &Folder) -> Result<Material, Error> {
        let share = |value: f32| f64::from(value).clamp(0.0, 1.0);
        let (([red, green, blue, opacity], texture), metal) = (base(given), &given.pbr_metallic_roughness);
        let extensions = given.extensions.as_ref();
        let glossy = extensions.and_then(|all| all.pbr_specular_glossiness.as_ref());
        let strength = extensions
            .and_then(|all| all.emissive_strength.as_ref())
            .map_or(1.0, |it| it.emissive_strength.0);

        let mut material = Material::new(given.name.as_deref().unwrap_or(""), [1.0; 4]);
        let plain = &mut material.plain;
        plain.color = [red, green, blue].map(share);
        (plain.opacity, plain.cutoff) = match given.alpha_mode {
            Checked::Valid(AlphaMode::Blend) => (share(opacity), None),
            Checked::Valid(AlphaMode::Mask) => {
                (share(opacity), Some(given.alpha_cutoff.map_or(0.5, |it| it.0).into()))
            }
            _ => (1.0, Some(0.0)),
        };
        plain.emission =
            given.emissive_factor.0.map(|level| share(level) * f64::from(strength.clamp(0.0, 1e6)));
        plain.roughness =
            glossy.map_or(share(metal.roughness_factor.0), |it| 1.0 - share(it.glossiness_factor.0));
        plain.metallic = glossy.map_or(share(metal.metallic_factor.0), |_| 0.0);
        plain.unlit = extensions.is_some_and(|all| all.unlit.is_some());
        plain.two_sided = given.double_sided;

        let finish = metal.metallic_roughness_texture.as_ref().filter(|_| glossy.is_none());
        let mut read = |info: Option<&Info>| info.map(|info| self.texture(info.index, folder)).transpose();
        material.texture = read(texture)?;
        material.emission_texture = read(given.emissive_texture.as_ref())?;
        material.finish_texture = read(finish)?;
        if given.normal_texture.is_some() || given.occlusion_texture.is_some() {
            self.builder.warn("normal and occlusion textures are not drawn".to_owned());
        }
        if texture.is_some()
            && given.emissive_texture.as_ref().is_some_and(|own| placing(Some(own)) != placing(texture))
        {
            self.builder.warn("a texture of emission is laid on as that of the colour is".to_owned());
        }
        Ok(material)
    }

    fn texture(&mut self, index: Index<json::Texture>, folder: &Folder) -> Result<Arc<Texture>, Error> {
        let texture = item(&self.root.textures, index, "texture")?;
        let (image, number) = (item(&self.root.images, texture.source, "image")?, texture.source.value());
        if !self.pictures.contains_key(&number) {
            let picture = match (image.uri.as_deref(), image.buffer_view) {
                (Some(uri), _) if uri.starts_with("data:") => Picture::Embedded(data_uri(uri)?.into()),
                (Some(uri), _) => Picture::File(folder.locate(uri)),
                (None, Some(view)) => Picture::Embedded(self.bytes(view)?.into()),
                (None, None) => return Err(super::corrupt(format!("image {number} has no data"))),
            };
            self.pictures.insert(number, picture);
        }
        let (picture, mut style) = (self.pictures[&number].clone(), Style::default());
        if let Some(sampler) = texture.sampler {
            let sampler = item(&self.root.samplers, sampler, "sampler")?;
            style.smooth = sampler.mag_filter != Some(Checked::Valid(MagFilter::Nearest));
            style.wrap = [sampler.wrap_s, sampler.wrap_t].map(|wrap| match wrap {
                Checked::Valid(WrappingMode::ClampToEdge) => Wrap::Clamp,
                Checked::Valid(WrappingMode::MirroredRepeat) => Wrap::Mirror,
                _ => Wrap::Repeat,
            });
        }
        let name = match &picture {
            Picture::File(path) => stem(path),
            _ => image.name.clone().unwrap_or_else(|| format!("image {number}")),
        };
        Ok(Arc::new(Texture {
            name,
            picture,
            source: folder.source.clone(),
            style,
            origin: Origin::file(folder.path),
        }))
    }
}

/// A material's colour and its texture.
fn base(material: &json::Material) -> ([f32; 4], Option<&Info>) {
    let metal = &material.pbr_metallic_roughness;
    match material.extensions.as_ref().and_then(|all| all.pbr_specular_glossiness.as_ref()) {
        Some(glossy) => (glossy.diffuse_factor.0, glossy.diffuse_texture.as_ref()),
        None => (metal.base_color_factor.0, metal.base_color_texture.as_ref()),
    }
}

/// The set of coordinates that a texture is laid on by, and what is done to them.
fn placing(info: Option<&Info>) -> (u32, Matrix3<f64>) {
    let set = info.map_or(0, |info| info.tex_coord);
    let Some(change) = info.and_then(|info| info.extensions.as_ref()?.texture_transform.as_ref()) else {
        return (set, Matrix3::identity());
    };
    let transform = Matrix3::new_translation(&Vector2::from(change.offset.0))
        * Matrix3::new_rotation(-change.rotation.0)
        * Matrix3::new_nonuniform_scaling(&Vector2::from(change.scale.0));
    (change.tex_coord.unwrap_or(set), transform.cast())
}
