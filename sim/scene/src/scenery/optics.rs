//! A scene's cameras and lamps, and how bright it is.

use super::{Camera, Follow, Light, Scenery, linear};
use crate::model::{Pose, Vector};
use crate::scene::{self, Entity, Mode};
use crate::{Error, Model, Scene};

/// The ambient and the diffuse light of MJCF's headlight, unless a file says otherwise.
pub(crate) const HEADLIGHT: [[f64; 3]; 2] = [[0.1; 3], [0.4; 3]];
/// The cosine at which light falls on a usual surface.
const USUAL_COSINE: f64 = 0.6;
/// Beyond this much light, MuJoCo's pictures are mostly burnt out.
const MOST_LIGHT: f64 = 1.1;

/// Adds the cameras and lamps. A scene that says nothing of light keeps the scenery's own.
pub(super) fn furnish(scene: &Scene, model: &Model, scenery: &mut Scenery) -> Result<(), Error> {
    let bodies = scene.bodies();
    let mount = |entity: Entity, mode: &Mode| {
        let frame = bodies.iter().position(|body| *body == scene.parent(entity)).unwrap_or(0);
        let (carrier, follow) = following(model, frame, mode).map_err(|name| {
            scene.origin(entity).unknown("body", name, model.bodies.iter().map(|body| body.name.as_str()))
        })?;
        let change: Pose = scenery.frames[carrier].inv_mul(&scenery.frames[frame]);
        Ok::<_, Error>((scene.name_of(entity).to_owned(), carrier, follow, change))
    };
    for (entity, scene::Camera { view, mode }) in scene.all() {
        let (name, frame, follow, change) = mount(entity, mode)?;
        if mode.center && mode.target.is_some() {
            let origin = scene.origin(entity);
            scenery
                .warnings
                .push(format!("{origin}it aims at its target's origin, not at the centre of mass"));
        }
        scenery.cameras.push(Camera { name, frame, follow, pose: change * view.pose, ..view.clone() });
    }
    let [mut ambient, headlight] = scene.backdrop.headlight.unwrap_or(HEADLIGHT).map(Vector::from);
    for (entity, light) in scene.all::<scene::Light>() {
        let ((name, frame, follow, change), lamp) = (mount(entity, &light.mode)?, &light.lamp);
        let (position, direction) =
            (change.transform_point(&lamp.position.into()).coords, change * lamp.direction);
        scenery.lights.push(Light { name, frame, follow, position, direction, ..lamp.clone() });
        ambient += Vector::from(light.ambient);
    }
    if scene.backdrop.headlight.is_some() || !scenery.lights.is_empty() {
        expose(ambient, headlight, scenery);
    }
    Ok(())
}

/// The frame that carries what is on `frame`, and how that follows it; or else the name of no body.
fn following<'a>(model: &Model, frame: usize, mode: &'a Mode) -> Result<(usize, Follow), &'a str> {
    if let Some(name) = &mode.target {
        let target = model.bodies.iter().position(|body| body.name == *name).ok_or(name.as_str())?;
        return Ok((frame, Follow::Target(target)));
    }
    if mode.tracks && mode.center && frame == 0 {
        // The heaviest tree that can move stands for the centre of mass of them all.
        let mut masses = vec![0.0; model.bodies.len()];
        for (number, body) in model.bodies.iter().enumerate().filter(|(body, _)| model.weld(*body) != 0) {
            masses[model.lineage(number).last().unwrap_or(0)] += body.inertial.mass;
        }
        let heaviest = (0..masses.len()).rev().max_by(|a, b| masses[*a].total_cmp(&masses[*b]));
        return Ok((heaviest.unwrap_or(0), Follow::Track));
    }
    Ok((frame, if mode.tracks { Follow::Track } else { Follow::Fixed }))
}

/// MuJoCo adds up light in sRGB, and the renderer in linear values. Each lamp keeps its hue, and all share the
/// one gain at which a surface in the dark and a usual one are as bright as in MuJoCo.
fn expose(ambient: Vector, headlight: Vector, scenery: &mut Scenery) {
    let lamps: f64 = scenery.lights.iter().map(|light| Vector::from(light.color).max().max(0.0)).sum();
    let dark = ambient.max().clamp(0.0, MOST_LIGHT - 0.01);
    let usual = (dark + USUAL_COSINE * (headlight.max() + lamps)).clamp(dark + 0.01, MOST_LIGHT);
    let gain = (linear(usual) - linear(dark)) / (usual - dark);
    let convert = |color: [f64; 3]| {
        let most = Vector::from(color).max().max(f64::MIN_POSITIVE);
        color.map(|level| gain * most * linear(level.max(0.0) / most))
    };
    scenery.ambient = ambient.map(|level| linear(level.max(0.0))).into();
    scenery.headlight = convert(headlight.into());
    scenery.lights.iter_mut().for_each(|light| light.color = convert(light.color));
}
