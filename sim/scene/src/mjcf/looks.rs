//! Colours, materials, cameras and lights.

use std::sync::Arc;

use super::defaults::{Layers, MAIN};
use super::tree::Place;
use super::{Reader, entries};
use crate::Error;
use crate::model::Vector;
use crate::scene::{Appearance, Camera, Light, Material, Texture};
use crate::xml::Element;

impl Reader<'_> {
    pub(super) fn materials(&mut self, root: &Element) -> Result<(), Error> {
        let mut textures = std::collections::HashMap::new();
        for element in entries(root, "asset").filter(|element| element.tag == "texture") {
            let layers = self.classes.apply(element, &["texture"], MAIN)?;
            let colors = [layers.leading("rgb1", [0.8; 3])?, layers.leading("rgb2", [0.5; 3])?];
            let texture = match (layers.text("file"), layers.text("builtin")) {
                (Some(file), _) => Texture::File(self.locate(element, file, &self.compiler.texture_folder)),
                (None, Some("checker")) => Texture::Checker(colors),
                (None, _) => Texture::Flat(colors[0]),
            };
            textures.insert(super::assets::name(element), texture);
        }
        for element in entries(root, "asset").filter(|element| element.tag == "material") {
            let layers = self.classes.apply(element, &["material"], MAIN)?;
            let layer = element.all("layer").find(|layer| matches!(layer.get("role"), Some("rgb" | "rgba")));
            let texture = layer.and_then(|layer| layer.get("texture")).or(layers.text("texture"));
            let repeats = layers.leading("texrepeat", [1.0; 2])?;
            let material = Material {
                name: super::assets::name(element),
                color: layers.leading("rgba", [1.0; 4])?,
                texture: texture
                    .and_then(|name| textures.get(name))
                    .map(|texture| (texture.clone(), repeats)),
            };
            self.assets.materials.insert(material.name.clone(), Arc::new(material));
        }
        Ok(())
    }

    pub(super) fn appearance(&mut self, layers: &Layers) -> Result<Appearance, Error> {
        let name = layers.text("material");
        let material = name.and_then(|name| self.assets.materials.get(name)).cloned();
        if let (Some(name), None) = (name, &material) {
            self.scene.warn(layers.origin(), format!("there is no material `{name}`"));
        }
        let color =
            layers.source("rgba").map(|_| layers.leading("rgba", [0.5, 0.5, 0.5, 1.0])).transpose()?;
        Ok(Appearance { color, material, group: layers.integer("group", 0)? })
    }

    pub(super) fn camera(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let layers = self.classes.apply(element, &["camera"], place.class)?;
        let resolution = layers.numbers::<2>("resolution")?;
        // The height of the picture over the focal length, both in pixels or both in metres.
        let spread = match (
            resolution,
            layers.numbers("focalpixel")?,
            layers.numbers("sensorsize")?,
            layers.numbers("focal")?,
        ) {
            (Some([_, height]), Some([_, focal]), ..) | (.., Some([_, height]), Some([_, focal])) => {
                Some(height / focal)
            }
            _ => None,
        };
        let camera = Camera {
            pose: place.frame * self.compiler.pose(&layers)?,
            field_of_view: match spread.filter(|spread| spread.is_normal()) {
                Some(spread) => 2.0 * (spread / 2.0).atan(),
                None => layers.number("fovy", 45.0)?.to_radians(),
            },
            resolution: resolution.map(|pixels| pixels.map(|count| count as u32)),
            tracking: matches!(layers.text("mode"), Some("track" | "trackcom")),
        };
        self.add(place.body, element, camera);
        Ok(())
    }

    pub(super) fn light(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let layers = self.classes.apply(element, &["light"], place.class)?;
        let light = Light {
            position: place.frame.transform_point(&layers.vector("pos", Vector::zeros())?.into()).coords,
            direction: place.frame.rotation * layers.vector("dir", -Vector::z())?,
            directional: layers.flag("directional", layers.text("type") == Some("directional"))?,
            color: layers.leading("diffuse", [0.7; 3])?,
        };
        if layers.flag("active", true)? {
            self.add(place.body, element, light);
        }
        Ok(())
    }
}
