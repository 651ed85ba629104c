//! The `<collision>` and `<visual>` elements of links.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::packages::Packages;
use super::{child, placement};
use crate::files::Files;
use crate::import::stem;
use crate::mesh::{Format, Up};
use crate::model::{Pose, Shape, Vector};
use crate::scene::{
    Appearance, Form, Material, MeshAsset, MeshData, MeshFile, MeshInertia, Picture, Texture,
};
use crate::xml::Element;
use crate::{Error, Import, Origin, Scene};

/// One shape of a link.
pub(super) struct Part {
    pub(super) form: Form,
    /// In the link's frame.
    pub(super) pose: Pose,
    /// But for its group.
    pub(super) look: Appearance,
    pub(super) origin: Origin,
}

/// What the shapes of a file share.
pub(super) struct Shapes<'a> {
    packages: &'a Packages<'a>,
    files: &'a Arc<Files>,
    import: &'a Import,
    /// The `<material>` that defines each name.
    materials: HashMap<&'a str, &'a Element>,
    /// By path and the bits of the scale.
    meshes: HashMap<(PathBuf, [u64; 3]), Arc<MeshAsset>>,
    mesh_names: HashSet<String>,
    missing: HashSet<String>,
}

impl<'a> Shapes<'a> {
    pub(super) fn new(
        robot: &'a Element,
        packages: &'a Packages,
        files: &'a Arc<Files>,
        import: &'a Import,
    ) -> Result<Self, Error> {
        // A material is defined at the top, or in any visual.
        let visuals = robot.all("link").flat_map(|link| link.all("visual"));
        let mut materials = HashMap::new();
        for material in std::iter::once(robot).chain(visuals).flat_map(|parent| parent.all("material")) {
            if let (Some(name), true) = (material.get("name"), is_defined(material)?) {
                materials.entry(name).or_insert(material);
            }
        }
        let (meshes, mesh_names, missing) = Default::default();
        Ok(Self { packages, files, import, materials, meshes, mesh_names, missing })
    }

    /// Those of a link that have a tag. One of no size, or a visual whose file is missing, is left out.
    pub(super) fn read_all(
        &mut self,
        link: &Element,
        tag: &str,
        scene: &mut Scene,
    ) -> Result<Vec<Part>, Error> {
        let mut parts = Vec::new();
        for element in link.all(tag) {
            let geometry = child(element, "geometry")?;
            let [shape] = geometry.children.as_slice() else {
                let error = geometry.origin.error(format!("it has {} shapes", geometry.children.len()));
                return Err(
                    error.help(format!("give each <{tag}> one box, sphere, cylinder, capsule or mesh"))
                );
            };
            let form = match shape.tag.as_str() {
                "mesh" => self.mesh(shape, tag == "visual", scene)?,
                _ => primitive(shape, scene)?,
            };
            let look = element.all("material").next().map(|material| self.look(material, scene));
            let look = look.transpose()?.unwrap_or_default();
            let pose = placement(element)?;
            parts.extend(form.map(|form| Part { form, pose, look, origin: shape.origin.clone() }));
        }
        Ok(parts)
    }

    /// A texture that is missing is a fault only once it is drawn.
    fn look(&self, material: &Element, scene: &mut Scene) -> Result<Appearance, Error> {
        let name = material.get("name").unwrap_or("");
        let Some(material) = is_defined(material)?.then_some(material).or(self.materials.get(name).copied())
        else {
            if !name.is_empty() {
                scene.backdrop.warn(&material.origin, "no material of this name has a colour or a texture");
            }
            return Ok(Appearance::default());
        };
        let textured = texture(material).map(|(address, origin)| {
            let source = &self.files.source;
            let texture = match self.packages.find("texture", address, origin) {
                Ok(path) => Texture::file(&path, source, origin.clone()),
                Err(fault) => Texture {
                    picture: Picture::Lost(fault),
                    ..Texture::file(address.as_ref(), source, origin.clone())
                },
            };
            Arc::new(Material { texture: Some(Arc::new(texture)), ..Material::new(name, [1.0; 4]) })
        });
        Ok(Appearance { color: color(material)?, material: textured, ..Appearance::default() })
    }

    fn mesh(&mut self, element: &Element, is_visual: bool, scene: &mut Scene) -> Result<Option<Form>, Error> {
        let scale = match element.list("scale")?.as_deref() {
            None => [1.0; 3],
            Some(&[factor]) => [factor; 3],
            Some(_) => element.needed("scale")?,
        };
        if scale.contains(&0.0) {
            return Err(element.origin.error("`scale` holds a zero").help("1 1 1 leaves a mesh as it is"));
        }
        let address = element.required("filename")?;
        let path = match self.packages.find("mesh", address, &element.origin) {
            Ok(path) => path,
            Err(error) if is_visual => {
                // Where one is missing most are, and the places searched are much the same.
                let help = error.help.filter(|_| self.missing.is_empty()).map(|help| format!("; {help}"));
                if self.missing.insert(address.to_owned()) {
                    let message =
                        format!("{}, but it is only visual{}", error.message, help.unwrap_or_default());
                    scene.warn(&error.origin, message);
                }
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let asset = self.meshes.entry((path.clone(), scale.map(f64::to_bits))).or_insert_with(|| {
            let (mut name, mut number) = (stem(&path), 1);
            while !self.mesh_names.insert(name.clone()) {
                number += 1;
                name = format!("{}_{number}", stem(&path));
            }
            // ROS pays no heed to a COLLADA file's up axis, and URDF files are drawn to suit it.
            let up = self.import.up.or((Format::of(&path) == Ok(Format::Dae)).then_some(Up::Z));
            let data = MeshData::File(MeshFile { path, up, files: self.files.clone() });
            let (inertia, collider) = (MeshInertia::Convex, self.import.collider());
            let plain = MeshAsset::new(&name, data, element.origin.clone());
            Arc::new(MeshAsset { scale: scale.into(), inertia, collider, ..plain })
        });
        Ok(Some(Form::Mesh(asset.clone())))
    }
}

fn primitive(element: &Element, scene: &mut Scene) -> Result<Option<Form>, Error> {
    let round =
        || Ok::<_, Error>(vec![element.needed::<1>("radius")?[0], element.needed::<1>("length")?[0] / 2.0]);
    let (shape, mut size) = match element.tag.as_str() {
        "box" => (Shape::Box, element.needed::<3>("size")?.map(|side| side / 2.0).to_vec()),
        "sphere" => (Shape::Sphere, element.needed::<1>("radius")?.to_vec()),
        "cylinder" => (Shape::Cylinder, round()?),
        "capsule" => (Shape::Capsule, round()?),
        other => {
            return Err(element.origin.unknown(
                "shape",
                other,
                ["box", "sphere", "cylinder", "capsule", "mesh"],
            ));
        }
    };
    if size.iter().all(|size| *size == 0.0) {
        scene.warn(&element.origin, "it has no size, and is left out");
        return Ok(None);
    }
    if size.iter().any(|size| *size <= 0.0) {
        return Err(element.origin.error("its sizes must be positive").help("give even a sheet a thickness"));
    }
    size.resize(3, 0.0);
    Ok(Some(Form::Primitive(shape, Vector::from_column_slice(&size))))
}

fn is_defined(material: &Element) -> Result<bool, Error> {
    Ok(color(material)?.is_some() || texture(material).is_some())
}

/// The address of a material's texture, and where that is written.
fn texture(material: &Element) -> Option<(&str, &Origin)> {
    let texture = material.all("texture").next()?;
    Some((texture.get("filename").filter(|address| !address.trim().is_empty())?, &texture.origin))
}

fn color(material: &Element) -> Result<Option<[f64; 4]>, Error> {
    let Some(color) = material.all("color").next() else {
        return Ok(None);
    };
    match color.list("rgba")?.as_deref() {
        Some(&[red, green, blue]) => Ok(Some([red, green, blue, 1.0])),
        _ => color.numbers("rgba"),
    }
}
