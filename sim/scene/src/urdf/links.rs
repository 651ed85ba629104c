//! Links and their inertia.

use nalgebra::Matrix3;

use super::shapes::{Part, Shapes};
use super::{child, needed, placement};
use crate::model::{Inertial, Vector, principal_axes};
use crate::scene::{Body, Geom, Mass};
use crate::xml::Element;
use crate::{Error, Import, Origin, Scene};

/// By this share of the largest moment, an inertia may be impossible through the rounding of its figures.
const ROUNDING: f64 = 1e-3;

pub(super) struct Link {
    pub(super) name: String,
    pub(super) origin: Origin,
    /// Present if it has mass.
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
            (stated, _) => stated,
        };
        Ok(Self { name, origin: element.origin.clone(), inertial, collisions, visuals })
    }
}

fn stated(element: &Element, link: &str, scene: &mut Scene) -> Result<Option<Inertial>, Error> {
    let weight = child(element, "mass")?;
    let [mass] = needed(weight, "value")?;
    if mass < 0.0 {
        return Err(weight.origin.error(format!("link `{link}` has a negative mass")));
    }
    if mass == 0.0 && element.all("inertia").next().is_none() {
        return Ok(None);
    }
    let inertia = child(element, "inertia")?;
    let [[xx], [yy], [zz]] = [needed(inertia, "ixx")?, needed(inertia, "iyy")?, needed(inertia, "izz")?];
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
    let slack = ROUNDING * moments.max();
    if moments.min() < -slack || 2.0 * moments.max() > moments.sum() + slack {
        let [a, b, c] = moments.map(|moment| moment as f32).into();
        let error = inertia
            .origin
            .error(format!("link `{link}` has the impossible principal moments {a}, {b} and {c}"));
        return Err(
            error.help("none can be negative, or more than the sum of the other two; correct its inertia")
        );
    }
    let moments = moments.sup(&Vector::zeros());
    let moments = moments.map(|moment| moment.min(moments.sum() - moment));
    Ok(Some(Inertial { mass, pose: placement(element)? * axes, moments }))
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
