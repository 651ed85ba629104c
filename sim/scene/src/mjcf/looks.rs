//! Colours, materials and textures. A fault in them is kept for when the scene is drawn.

use std::collections::HashMap;
use std::sync::Arc;

use super::assets::name;
use super::defaults::{Layers, MAIN};
use super::{Reader, entries};
use crate::Error;
use crate::mesh::Format;
use crate::scene::{
    Appearance, Form, GREY, Ground, Mark, Material, MeshData, Pattern, Picture, Style, Texture,
};
use crate::xml::Element;

/// The letter and the attribute of each face of a cube.
const FACES: [(char, &str); 6] = [
    ('R', "fileright"),
    ('L', "fileleft"),
    ('U', "fileup"),
    ('D', "filedown"),
    ('F', "filefront"),
    ('B', "fileback"),
];
pub(super) const GROUNDS: [(&str, Option<Ground>); 4] = [
    ("none", None),
    ("flat", Some(Ground::Flat)),
    ("checker", Some(Ground::Checker)),
    ("gradient", Some(Ground::Gradient)),
];

type Textures = HashMap<String, Arc<Texture>>;

impl Reader<'_> {
    pub(super) fn materials(&mut self, root: &Element) -> Result<(), Error> {
        let mut textures = Textures::new();
        for element in entries(root, "asset").filter(|element| element.tag == "texture") {
            let layers = self.classes.apply(element, &["texture"], MAIN)?;
            let lost = |fault| (Picture::Lost(fault), Style::default());
            let (picture, style) = self.picture(element, &layers).unwrap_or_else(lost);
            let (source, origin) = (self.files.source.clone(), element.origin.clone());
            let texture = Arc::new(Texture { name: name(element), picture, source, style, origin });
            if layers.text("type") == Some("skybox") {
                self.scene.backdrop.sky.get_or_insert_with(|| texture.clone());
            }
            textures.insert(name(element), texture);
        }
        for element in entries(root, "asset").filter(|element| element.tag == "material") {
            let layers = self.classes.apply(element, &["material"], MAIN)?;
            let mut material = Material::new(&name(element), layers.leading("rgba", [1.0; 4])?);
            let read = finish(&mut material, &layers).and(self.lay(&mut material, &layers, &textures));
            self.scene.backdrop.defer(read);
            self.assets.materials.insert(name(element), Arc::new(material));
        }
        for element in entries(root, "asset").chain(entries(root, "deformable")).filter(|it| it.tag == "skin")
        {
            self.scene.backdrop.warn(&element.origin, "a skin is not drawn");
        }
        Ok(())
    }

    fn picture(&self, element: &Element, layers: &Layers) -> Result<(Picture, Style), Error> {
        let cube = layers.keyword("type", true, &[("2d", false), ("cube", true), ("skybox", true)])?;
        let style = Style {
            cube,
            flip: [layers.flag("hflip", false)?, layers.flag("vflip", false)?],
            linear: layers.keyword(
                "colorspace",
                false,
                &[("auto", false), ("sRGB", false), ("linear", true)],
            )?,
            opaque: layers.integer("nchannel", 3)? != 4,
            ..Style::default()
        };
        let fill = layers.leading("rgb1", [0.8; 3])?;
        let path = |name| Some(self.locate(element, layers.text(name)?, &self.compiler.texture_folder));
        let sides = FACES.map(|(_, name)| path(name));
        let picture = match (layers.keyword("builtin", None, &GROUNDS)?, path("file")) {
            (Some(ground), _) => Picture::Pattern(pattern(layers, ground, cube)?),
            (None, Some(path)) if cube => {
                let (size, cells) = grid(layers)?;
                Picture::Grid { path, size, cells, fill }
            }
            (None, Some(path)) => Picture::File(path),
            (None, None) if cube && sides.iter().any(Option::is_some) => {
                Picture::Sides { paths: Box::new(sides), fill }
            }
            (None, None) => return Err(element.origin.error("it needs either `file` or `builtin`")),
        };
        Ok((picture, style))
    }

    /// Gives a material the textures that it names.
    fn lay(&mut self, material: &mut Material, layers: &Layers, textures: &Textures) -> Result<(), Error> {
        let find = |name: &str| {
            let mut known: Vec<&str> = textures.keys().map(String::as_str).collect();
            known.sort_unstable();
            textures.get(name).cloned().ok_or_else(|| layers.origin().unknown("texture", name, known))
        };
        material.texture = layers.text("texture").map(find).transpose()?;
        for layer in layers.0.iter().flat_map(|element| element.all("layer")) {
            let texture = Some(find(layer.required("texture")?)?);
            match layer.required("role")? {
                "rgb" | "rgba" => material.texture = texture,
                "emissive" => (material.emission_texture, material.plain.emission) = (texture, [1.0; 3]),
                "orm" => {
                    material.finish_texture = texture;
                    material.plain.roughness = share(layers, "roughness")?.unwrap_or(1.0);
                    material.plain.metallic = share(layers, "metallic")?.unwrap_or(1.0);
                }
                role => self.scene.backdrop.warn(layers.origin(), format!("its `{role}` layer is not drawn")),
            }
        }
        Ok(())
    }

    /// Of a site, or of a geom with its form.
    pub(super) fn appearance(&mut self, layers: &Layers, form: Option<&Form>) -> Result<Appearance, Error> {
        let mesh = form.and_then(Form::mesh);
        let name = layers.text("material").or(mesh.and_then(|mesh| mesh.finish.material.as_deref()));
        let material = name.and_then(|name| self.assets.materials.get(name)).cloned();
        if let (Some(name), None) = (name, &material) {
            self.scene.warn(layers.origin(), format!("there is no material `{name}`"));
        }
        if layers.text("castshadow") == Some("false") {
            self.scene.backdrop.warn(layers.origin_of("castshadow"), "`castshadow` has no effect on a geom");
        }
        // Stating the default colour does not override a material.
        let color = Some(layers.leading("rgba", GREY)?).filter(|color| *color != GREY);
        // MuJoCo pays no heed to the materials of an OBJ file.
        let is_obj = mesh.is_some_and(
            |mesh| matches!(&mesh.data, MeshData::File(file) if Format::of(&file.path) == Ok(Format::Obj)),
        );
        let covers = color.is_some() || material.is_some() || is_obj;
        Ok(Appearance { color, material, group: layers.integer("group", 0)?, covers })
    }
}

/// An attribute from 0 to 1. A negative one is not given.
fn share(layers: &Layers, name: &str) -> Result<Option<f64>, Error> {
    Ok(Some(layers.number(name, -1.0)?.min(1.0)).filter(|share| *share >= 0.0))
}

fn finish(material: &mut Material, layers: &Layers) -> Result<(), Error> {
    material.repeat = layers.leading("texrepeat", [1.0; 2])?;
    material.uniform = layers.flag("texuniform", false)?;
    material.glow = layers.number("emission", 0.0)?.max(0.0);
    material.set_shininess(128.0 * share(layers, "shininess")?.unwrap_or(0.5));
    let plain = &mut material.plain;
    plain.roughness = share(layers, "roughness")?.unwrap_or(plain.roughness);
    plain.metallic = share(layers, "metallic")?.unwrap_or(0.0);
    plain.specular = share(layers, "specular")?.unwrap_or(0.5);
    plain.reflectance = share(layers, "reflectance")?.unwrap_or(0.0);
    Ok(())
}

fn pattern(layers: &Layers, ground: Ground, cube: bool) -> Result<Pattern, Error> {
    let random = Mark::Random(layers.number("random", 0.01)?);
    let marks =
        [("none", None), ("edge", Some(Mark::Edge)), ("cross", Some(Mark::Cross)), ("random", Some(random))];
    let (width, height) = (layers.integer("width", 0)?, layers.integer("height", 0)?);
    Ok(Pattern {
        ground,
        colors: [layers.leading("rgb1", [0.8; 3])?, layers.leading("rgb2", [0.5; 3])?],
        mark: layers.keyword("mark", None, &marks)?.zip(Some(layers.leading("markrgb", [0.0; 3])?)),
        size: [width, if cube { width } else { height }].map(|side| side.max(0) as usize),
    })
}

/// The rows and columns of a cube's file, and the square of each face.
fn grid(layers: &Layers) -> Result<([usize; 2], [Option<usize>; 6]), Error> {
    let size = layers.numbers("gridsize")?.unwrap_or([1.0; 2]);
    if size.iter().any(|count| count.fract() != 0.0 || *count < 1.0) || size[0] * size[1] > 12.0 {
        return Err(
            layers.fault("gridsize", "`gridsize` needs two whole numbers whose product is from 1 to 12")
        );
    }
    let size = size.map(|count| count as usize);
    if size == [1, 1] {
        return Ok((size, [Some(0); 6]));
    }
    let (layout, count) = (layers.text("gridlayout").unwrap_or(""), size[0] * size[1]);
    if layout.len() != count || !layout.chars().all(|letter| ".RLUDFB".contains(letter)) {
        return Err(layers.fault("gridlayout", format!("`gridlayout` needs {count} of the signs .RLUDFB")));
    }
    Ok((size, FACES.map(|(letter, _)| layout.rfind(letter))))
}
