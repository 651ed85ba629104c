//! What a scene says of its looks, as far as one text can hold it: all but image files and visual meshes.

use std::collections::HashSet;
use std::sync::Arc;

use super::names::{keyword, unique};
use super::tag::Tag;
use crate::mjcf::looks::GROUNDS;
use crate::scene::{Appearance, Camera, Geom, Light, Mark, Material, Mode, Picture, Texture};
use crate::scenery::{Beam, srgb};
use crate::{Model, Scene};

#[derive(Default)]
pub(super) struct Looks {
    /// Of each of the model's geoms, with the name of its material.
    geoms: Vec<(Appearance, String)>,
    pub(super) assets: Vec<Tag>,
    /// Each camera and light, with its body.
    pub(super) parts: Vec<(usize, Tag)>,
    pub(super) headlight: Option<Tag>,
}

impl Looks {
    pub(super) fn of(scene: &Scene, model: &Model) -> Self {
        let (mut looks, mut taken) = (Self::default(), HashSet::new());
        let mut written: Vec<(Arc<Material>, String)> = Vec::new();
        // Where visual meshes are left out, the shapes that collide have to be shown in their place.
        let is_whole = model.meshes.iter().all(|mesh| !mesh.vertices.is_empty());
        looks.assets.extend(scene.backdrop.sky.iter().filter_map(|sky| pattern(sky, "skybox")));
        for ((entity, _), pieces) in scene.all::<Geom>().zip(&model.pieces) {
            let mut look = scene.get::<Appearance>(entity).cloned().unwrap_or_default();
            look.group *= i32::from(is_whole);
            let name = look.material.as_ref().map(|own| {
                let known = written.iter().find(|(known, _)| Arc::ptr_eq(known, own));
                known.map(|(_, name)| name.clone()).unwrap_or_else(|| {
                    let name = unique(&own.plain.name, &mut taken);
                    looks.assets.extend(material(own, &name));
                    written.push((own.clone(), name.clone()));
                    name
                })
            });
            looks.geoms.extend(std::iter::repeat_n((look, name.unwrap_or_default()), pieces.len()));
        }
        for (number, body) in scene.bodies().into_iter().enumerate() {
            let cameras =
                scene.parts(body).map(|(entity, own)| camera(own).text("name", scene.name_of(entity)));
            let lights =
                scene.parts(body).map(|(entity, own)| light(own).text("name", scene.name_of(entity)));
            looks.parts.extend(cameras.chain(lights).map(|tag| (number, tag)));
        }
        looks.headlight = scene.backdrop.headlight.map(|[ambient, diffuse]| {
            Tag::new("headlight").numbers("ambient", &ambient).numbers("diffuse", &diffuse)
        });
        looks
    }

    pub(super) fn dress(&self, geom: usize, tag: Tag) -> Tag {
        let Some((look, material)) = self.geoms.get(geom) else { return tag };
        tag.text("material", material)
            .numbers("rgba", look.color.iter().flatten())
            .unless_zero("group", look.group.into())
    }
}

/// The material, after its texture if that is built in.
fn material(material: &Material, name: &str) -> impl Iterator<Item = Tag> + use<> {
    let texture =
        material.texture.as_ref().and_then(|it| pattern(it, if it.style.cube { "cube" } else { "2d" }));
    let (plain, [red, green, blue]) = (&material.plain, material.plain.color.map(|level| round(srgb(level))));
    let tag = Tag::new("material")
        .text("name", name)
        .text("texture", if texture.is_some() { name } else { "" })
        .numbers("rgba", &[red, green, blue, plain.opacity])
        .unless("texrepeat", &material.repeat, &[1.0; 2])
        .flag("texuniform", material.uniform)
        .unless_zero("emission", material.glow)
        .unless("specular", &[plain.specular], &[0.5])
        .number("roughness", round(plain.roughness))
        .unless_zero("metallic", plain.metallic)
        .unless_zero("reflectance", plain.reflectance)
        .note(material.texture.is_some() && texture.is_none(), "Without the picture in its file");
    texture.map(|texture| texture.text("name", name)).into_iter().chain([tag])
}

fn round(value: f64) -> f64 {
    (value * 1e9).round() / 1e9
}

fn pattern(texture: &Texture, kind: &str) -> Option<Tag> {
    let Picture::Pattern(pattern) = &texture.picture else { return None };
    let tag = Tag::new("texture")
        .text("type", kind)
        .text("builtin", keyword(&GROUNDS, &Some(pattern.ground)))
        .numbers("rgb1", &pattern.colors[0])
        .numbers("rgb2", &pattern.colors[1])
        .text("width", pattern.size[0])
        .text("height", pattern.size[1]);
    let Some((mark, color)) = pattern.mark else { return Some(tag) };
    let tag = match mark {
        Mark::Edge => tag.text("mark", "edge"),
        Mark::Cross => tag.text("mark", "cross"),
        Mark::Random(share) => tag.text("mark", "random").number("random", share),
    };
    Some(tag.numbers("markrgb", &color))
}

fn moving(name: &'static str, mode: &Mode) -> Tag {
    let center = if mode.center { "com" } else { "" };
    match &mode.target {
        Some(target) => Tag::new(name).text("mode", format!("targetbody{center}")).text("target", target),
        None if mode.tracks => Tag::new(name).text("mode", format!("track{center}")),
        None => Tag::new(name),
    }
}

fn camera(Camera { view, mode }: &Camera) -> Tag {
    let pixels = view.resolution.map(|pixels| pixels.map(|count| count as f64));
    let tag = moving("camera", mode).pose(&view.pose).numbers("resolution", pixels.iter().flatten());
    match view.focal {
        (None, focal) => tag.number("fovy", round(2.0 * (0.5 / focal).atan().to_degrees())),
        (Some(across), down) => tag
            .numbers("sensorsize", &[1.0; 2])
            .numbers("focal", &[across, down])
            .numbers("principal", &view.shift.map(|shift| -shift)),
    }
}

fn light(Light { lamp, ambient, mode }: &Light) -> Tag {
    let tag = moving("light", mode)
        .numbers("pos", &lamp.position)
        .numbers("dir", &lamp.direction)
        .numbers("diffuse", &lamp.color)
        .unless("ambient", ambient, &[0.0; 3])
        .unless("attenuation", &lamp.attenuation, &[1.0, 0.0, 0.0])
        .text("castshadow", lamp.shadows);
    match lamp.beam {
        Beam::Parallel => tag.text("type", "directional"),
        Beam::Point => tag.text("type", "point"),
        Beam::Spot { fade, exponent } => {
            tag.number("cutoff", round(fade[1].to_degrees())).number("exponent", exponent)
        }
    }
}
