//! Geoms and sites.

use nalgebra::Unit;

use super::Reader;
use super::defaults::Layers;
use super::frames::turn_z_to;
use super::tree::Place;
use crate::Error;
use crate::model::{Pose, Shape, Surface, Vector};
use crate::scene::{Form, Geom, Mass, Site};
use crate::xml::Element;

/// The first five are those that a site may have.
pub(super) const SHAPES: [(&str, Shape); 8] = [
    ("sphere", Shape::Sphere),
    ("capsule", Shape::Capsule),
    ("ellipsoid", Shape::Ellipsoid),
    ("cylinder", Shape::Cylinder),
    ("box", Shape::Box),
    ("plane", Shape::Plane),
    ("hfield", Shape::HeightField(0)),
    ("mesh", Shape::Convex(0)),
];

impl Reader<'_> {
    pub(super) fn geom(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let layers = self.classes.apply(element, &["geom"], place.class)?;
        if self.refuse_values(&layers, "type", &["sdf"])? {
            return Ok(());
        }
        let shape = layers.keyword("type", Shape::Sphere, &SHAPES)?;
        let (size, pose) = self.extent(&layers, shape, 0.0)?;
        let form = self.form(&layers, shape, size)?;
        let appearance = self.appearance(&layers, Some(&form))?;
        let [lowest, highest] = self.compiler.inertia_groups;
        let mass = match layers.numbers("mass")? {
            _ if !(lowest..=highest).contains(&appearance.group.into()) => Mass::Total(0.0),
            Some([mass]) => Mass::Total(mass),
            None => Mass::Density(layers.number("density", 1000.0)?),
        };
        if layers.number("solmix", 1.0)? != 1.0 {
            self.scene.warn(layers.origin_of("solmix"), "`solmix` has no effect, as in MuJoCo since 4.1");
        }
        let [slide, spin, roll] = layers.leading("friction", [1.0, 0.005, 0.0001])?;
        let geom = Geom {
            form,
            pose: place.frame * pose,
            contype: layers.integer("contype", 1)? as u32,
            conaffinity: layers.integer("conaffinity", 1)? as u32,
            priority: layers.integer("priority", 0)?,
            surface: surface(&layers, [slide, slide, spin, roll, roll])?,
            mass,
            shell: layers.flag("shellinertia", false)?,
            alternative: None,
        };
        self.add(place.body, element, (geom, appearance));
        Ok(())
    }

    fn form(&self, layers: &Layers, shape: Shape, size: Vector) -> Result<Form, Error> {
        let origin = layers.origin();
        let mesh =
            layers.text("mesh").map(|name| self.assets.meshes.find("mesh", name, origin)).transpose()?;
        match (shape, mesh, layers.text("hfield")) {
            (Shape::HeightField(_), None, Some(name)) => {
                Ok(Form::HeightField(self.assets.height_fields.find("height field", name, origin)?))
            }
            (Shape::HeightField(_), _, None) => Err(origin.error("the attribute `hfield` is missing")),
            (_, _, Some(_)) => Err(origin.error("`hfield` needs type=\"hfield\", and no mesh")),
            (Shape::Convex(_), Some(mesh), _) => Ok(Form::Mesh(mesh)),
            (Shape::Convex(_), None, _) => Err(origin.error("the attribute `mesh` is missing")),
            (_, Some(_), _) if layers.source("fromto").is_some() => {
                Err(origin.error("it has both `fromto` and `mesh`").help("keep one"))
            }
            (_, Some(mesh), _) => {
                let (scale, bounding) = (layers.number("fitscale", 1.0)?, self.compiler.fit_bounding_box);
                Ok(Form::Fitted { shape, mesh, scale, bounding })
            }
            (_, None, _) => Ok(Form::Primitive(shape, size)),
        }
    }

    pub(super) fn site(&mut self, element: &Element, place: &Place) -> Result<(), Error> {
        let layers = self.classes.apply(element, &["site"], place.class)?;
        let shape = if layers.text("type") == Some("mesh") {
            self.scene.unsupported("mesh site", &element.origin, self.import)?;
            Shape::Sphere
        } else {
            layers.keyword("type", Shape::Sphere, &SHAPES[..5])?
        };
        let (size, pose) = self.extent(&layers, shape, 0.005)?;
        let appearance = self.appearance(&layers, None)?;
        self.add(place.body, element, (Site { shape, size, pose: place.frame * pose }, appearance));
        Ok(())
    }

    /// The size and pose, however they are written.
    fn extent(&self, layers: &Layers, shape: Shape, default: f64) -> Result<(Vector, Pose), Error> {
        let (size, pose) = (Vector::from(layers.leading("size", [default; 3])?), self.compiler.pose(layers)?);
        let Some(ends) = layers.numbers::<6>("fromto")? else {
            return Ok((size, pose));
        };
        let origin = layers.origin();
        if pose.translation.vector != Vector::zeros() {
            return Err(origin.error("it has both `fromto` and `pos`").help("keep one"));
        }
        let (from, to) = (Vector::from_column_slice(&ends[..3]), Vector::from_column_slice(&ends[3..]));
        // MuJoCo points z at the first end.
        let (direction, length) = Unit::try_new_and_get(from - to, 1e-14)
            .ok_or_else(|| origin.error("the ends of `fromto` are one point"))?;
        let size = match shape {
            Shape::Capsule | Shape::Cylinder => Vector::new(size.x, length / 2.0, size.z),
            Shape::Box | Shape::Ellipsoid => Vector::new(size.x, size.x, length / 2.0),
            _ => return Err(origin.error("`fromto` needs the type capsule, cylinder, box or ellipsoid")),
        };
        Ok((size, Pose::from_parts(((from + to) / 2.0).into(), turn_z_to(&direction))))
    }
}

/// Of a geom or a pair.
pub(super) fn surface(layers: &Layers, friction: [f64; 5]) -> Result<Surface, Error> {
    Ok(Surface {
        condim: layers.integer("condim", 3)?.max(0) as usize,
        friction,
        softness: layers.softness("")?,
        margin: layers.number("margin", 0.0)?,
        gap: layers.number("gap", 0.0)?,
    })
}
