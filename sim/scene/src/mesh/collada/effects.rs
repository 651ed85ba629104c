//! COLLADA's materials, and what it gives the corners of faces.

use std::path::{Path, PathBuf};

use super::{Reader, at, child, reals, whole};
use crate::mesh::{Corner, Error, Folder};
use crate::scene::Material;
use crate::scenery::linear;
use crate::xml::Element;

/// The image files that a document names.
pub(in crate::mesh) fn references(text: &str, folder: &Folder) -> Vec<PathBuf> {
    let root = text.contains("<image").then(|| Element::parse(text, Path::new("")).ok()).flatten();
    let mut images = Vec::new();
    root.iter().for_each(|root| gather(root, "image", &mut images));
    images.into_iter().filter_map(address).map(|address| folder.locate(address)).collect()
}

/// Finds the elements of a kind at any depth.
fn gather<'a>(node: &'a Element, tag: &str, found: &mut Vec<&'a Element>) {
    for child in &node.children {
        if child.tag == tag { found.push(child) } else { gather(child, tag, found) }
    }
}

fn within<'a>(node: &'a Element, tag: &str) -> Option<&'a Element> {
    let mut found = Vec::new();
    gather(node, tag, &mut found);
    found.first().copied()
}

/// The file of an `<image>`.
fn address(image: &Element) -> Option<&str> {
    let from = child(image, "init_from")?;
    Some(child(from, "ref").unwrap_or(from).text.trim()).filter(|address| !address.is_empty())
}

impl<'a> Reader<'a, '_, '_> {
    /// The place of the material that an instance binds to a symbol, if materials are wanted.
    pub(super) fn paint(
        &mut self,
        instance: &'a Element,
        symbol: Option<&'a str>,
    ) -> Result<Option<u32>, Error> {
        let (Some(folder), Some(symbol)) = (self.builder.painting(), symbol) else { return Ok(None) };
        let mut bound = Vec::new();
        gather(instance, "instance_material", &mut bound);
        let binding = bound.into_iter().find(|binding| binding.get("symbol") == Some(symbol));
        let id = binding.and_then(|binding| binding.get("target")).unwrap_or(symbol).trim_start_matches('#');
        if let Some(known) = self.paints.get(id) {
            return Ok(*known);
        }
        let effect = self.ids.get(&("material", id)).and_then(|material| child(material, "instance_effect"));
        let effect = effect.and_then(|effect| self.target(effect, "url", "effect").ok());
        let material = effect.map(|effect| self.material(id, effect, &folder)).transpose()?.flatten();
        let paint = material.map(|material| self.builder.add_material(material));
        self.paints.insert(id, paint);
        Ok(paint)
    }

    fn material(&self, name: &str, effect: &'a Element, folder: &Folder) -> Result<Option<Material>, Error> {
        let Some(shader) =
            ["phong", "blinn", "lambert", "constant"].iter().find_map(|tag| within(effect, tag))
        else {
            return Ok(None);
        };
        let values =
            |name, kind| child(shader, name).and_then(|node| child(node, kind)).map(reals).transpose();
        let number = |name| Ok::<_, Error>(values(name, "float")?.and_then(|values| values.first().copied()));
        let color = |name| {
            let whole =
                |values: Vec<f64>| std::array::from_fn(|part| values.get(part).copied().unwrap_or(1.0));
            Ok::<Option<[f64; 4]>, Error>(values(name, "color")?.map(whole))
        };
        let is_constant = shader.tag == "constant";
        let main = if is_constant { "emission" } else { "diffuse" };
        let texture = child(shader, main).and_then(|node| child(node, "texture"));
        let [red, green, blue, _] =
            color(main)?.unwrap_or(if texture.is_some() { [1.0; 4] } else { [0.8; 4] });

        let mut opacity = 1.0;
        if let Some([red, green, blue, alpha]) = color("transparent")? {
            let mode = child(shader, "transparent").and_then(|node| node.get("opaque")).unwrap_or("A_ONE");
            let level =
                if mode.starts_with("RGB") { 0.2126 * red + 0.7152 * green + 0.0722 * blue } else { alpha };
            let level = level * number("transparency")?.unwrap_or(1.0);
            opacity = if mode.ends_with("ZERO") { 1.0 - level } else { level };
        }
        // Many exporters have the scale upside down, and none means a part to be invisible.
        let mut material = Material::new(name, [red, green, blue, if opacity > 0.0 { opacity } else { 1.0 }]);
        material.plain.unlit = is_constant;
        if let Some(emission) = color("emission")?.filter(|_| !is_constant) {
            material.plain.emission = Material::new("", emission).plain.color;
        }
        if let Some(exponent) = number("shininess")?.filter(|exponent| *exponent > 1.0) {
            material.set_shininess(exponent);
        }
        if let Some(texture) = texture {
            let image = self.image(effect, texture.get("texture").unwrap_or_default());
            let address =
                image.and_then(address).ok_or_else(|| at(texture, "its texture names no image file"))?;
            material.texture = Some(folder.texture(address));
        }
        Ok(Some(material))
    }

    /// A texture names a sampler, which names a surface, which names an image. Either step may be left out.
    fn image(&self, effect: &'a Element, mut name: &'a str) -> Option<&'a Element> {
        let mut parameters = Vec::new();
        gather(effect, "newparam", &mut parameters);
        for _ in 0..2 {
            let Some(parameter) = parameters.iter().find(|node| node.get("sid") == Some(name)) else { break };
            name = match within(parameter, "source").or(within(parameter, "init_from")) {
                Some(next) => next.text.trim(),
                None => within(parameter, "instance_image")?.get("url")?.trim_start_matches('#'),
            };
        }
        self.ids.get(&("image", name)).copied()
    }

    /// The normals, places in a texture and colours of the corners that some indices list, `stride` to each.
    pub(super) fn looks(
        &mut self,
        primitive: &'a Element,
        vertices: &'a Element,
        indices: &[usize],
        stride: usize,
    ) -> Result<Vec<Corner>, Error> {
        let mut corners = vec![Corner::default(); indices.len() / stride];
        for (semantic, width) in [("NORMAL", 3), ("TEXCOORD", 2), ("COLOR", 3)] {
            let (input, offset) = match (super::input(primitive, semantic), super::input(vertices, semantic))
            {
                (Ok(input), _) => (input, whole(input, "offset", 0)?),
                (_, Ok(input)) => (input, whole(super::input(primitive, "VERTEX")?, "offset", 0)?),
                _ => continue,
            };
            let Ok(source) = self.target(input, "source", "source") else { continue };
            let values = self.values(source, width)?;
            for (corner, index) in corners.iter_mut().zip(indices.iter().skip(offset).step_by(stride)) {
                let Some(value) = values.get(*index) else { continue };
                match semantic {
                    "NORMAL" => corner.normal = Some(value.cast().into()),
                    "TEXCOORD" => corner.uv = Some([value.x as f32, 1.0 - value.y as f32]),
                    _ => corner.color = Some(value.map(linear).cast().into()),
                }
            }
        }
        Ok(corners)
    }
}
