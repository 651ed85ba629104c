//! Links and their inertia.

use nalgebra::Matrix3;

use super::shapes::{Part, Shapes};
use super::{child, placement};
use crate::model::{Inertial, Pose, Vector, principal_axes};
use crate::scene::{Body, Geom, Mass};
use crate::xml::Element;
use crate::{Error, Import, Origin, Scene};

/// A fault in an inertia that is below this share of it is put down to the rounding of its figures.
const ROUNDING: f64 = 1e-3;
const WAIVER: &str = "impossible-inertia";

pub(super) struct Link {
    pub(super) name: String,
    pub(super) origin: Origin,
    /// Present if it has mass. It may be impossible.
    pub(super) inertial: Option<Inertial>,
    pub(super) collisions: Vec<Part>,
    pub(super) visuals: Vec<Part>,
}

impl Link {
    pub(super) fn read(
        element: &Element,
        shapes: &mut Shapes,
        scene: &mut Scene,
        import: &Import,
    ) -> Result<Self, Error> {
        let name = element.required("name")?.to_owned();
        let collisions = shapes.read_all(element, "collision", scene)?;
        let visuals = shapes.read_all(element, "visual", scene)?;
        let stated =
            element.all("inertial").next().map(|inertial| stated(inertial, &name, scene)).transpose()?;
        let inertial = match (stated.flatten(), import.density) {
            (None, Some(density)) => filled(&collisions, density)?,
            (Some(point), Some(density)) if point.moments == Vector::zeros() => {
                Some(filled(&collisions, density)?.map_or(point, |shape| Inertial {
                    mass: point.mass,
                    pose: Pose::from_parts(point.pose.translation, shape.pose.rotation),
                    moments: shape.moments * point.mass / shape.mass,
                }))
            }
            (stated, _) => stated,
        };
        Ok(Self { name, origin: element.origin.clone(), inertial, collisions, visuals })
    }

    /// Refuses an impossible inertia, unless the fault is lost in that of `body`, which the link is part of.
    pub(super) fn check(&self, body: &Inertial, scene: &mut Scene, import: &Import) -> Result<(), Error> {
        let Some(inertial) = &self.inertial else { return Ok(()) };
        let fault = (possible(inertial).moments - inertial.moments).max();
        if fault <= ROUNDING * inertial.moments.max() {
            return Ok(());
        }
        let [a, b, c] = inertial.moments.into();
        let message =
            format!("its principal moments of inertia, {a:.3e}, {b:.3e} and {c:.3e}, are impossible");
        let needs_waiver = fault > ROUNDING * body.moments.min();
        if needs_waiver && !import.waives(WAIVER) {
            let rule = "none can be negative, or more than the sum of the other two";
            let help = format!("{rule}; correct them, or waive `{WAIVER}` to have the smaller ones raised");
            return Err(self.origin.error(message).help(help));
        }
        let waiver = if needs_waiver { format!(" and `{WAIVER}` is waived,") } else { String::new() };
        scene.warn(&self.origin, format!("{message},{waiver} so the smaller ones are raised"));
        Ok(())
    }
}

fn stated(element: &Element, link: &str, scene: &mut Scene) -> Result<Option<Inertial>, Error> {
    let weight = child(element, "mass")?;
    let [mass] = weight.needed("value")?;
    if mass < 0.0 {
        return Err(weight.origin.error(format!("link `{link}` has a negative mass")));
    }
    if mass == 0.0 && element.all("inertia").next().is_none() {
        return Ok(None);
    }
    let inertia = child(element, "inertia")?;
    let [[xx], [yy], [zz]] = [inertia.needed("ixx")?, inertia.needed("iyy")?, inertia.needed("izz")?];
    let product = |name| Ok::<_, Error>(inertia.number(name)?.unwrap_or(0.0));
    let [xy, xz, yz] = [product("ixy")?, product("ixz")?, product("iyz")?];
    let tensor = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
    if mass == 0.0 {
        if tensor.amax() > 0.0 {
            scene.warn(&inertia.origin, format!("link `{link}` has no mass, so its inertia is dropped"));
        }
        return Ok(None);
    }

    let (moments, axes) = principal_axes(&tensor, 0.0);
    Ok(Some(Inertial { mass, pose: placement(element)? * axes, moments }))
}

/// Adds the least spread of mass along each principal axis that makes an inertia possible.
pub(super) fn possible(inertial: &Inertial) -> Inertial {
    let lacking = inertial.moments.map(|moment| (moment - inertial.moments.sum() / 2.0).max(0.0));
    Inertial { moments: inertial.moments + lacking.map(|own| lacking.sum() - own), ..*inertial }
}

/// The inertia of solid shapes, as the compiler finds it for a body that states none.
fn filled(parts: &[Part], density: f64) -> Result<Option<Inertial>, Error> {
    let mut scales = Scene::new("");
    let body = scales.add(scales.root(), "", Body::default());
    for part in parts {
        let geom = Geom { pose: part.pose, mass: Mass::Density(density), ..Geom::visual(part.form.clone()) };
        scales.add(body, "", (geom, part.origin.clone()));
    }
    Ok(Some(scales.compile()?.bodies[1].inertial).filter(|inertial| inertial.mass > 0.0))
}
