//! A picture of a whole road map.

use image::RgbImage;
use miette::{IntoDiagnostic, Result, bail};
use rollcage_kernels::Device;
use rollcage_render::{Assets, Photographer, Quality, Rays, Sensor, Still};
use rollcage_roads::Map;
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Vector;
use rollcage_sim::scene::scenery::{Figure, Material, Visual, linear};

use super::framing::{self, Orbit};
use super::view::TOP_DOWN;
use super::{View, canvas, false_color, studio};

/// The usual length of the picture's longer side, and the least of its shorter one, in pixels.
const SIDES: [f64; 2] = [1600.0, 640.0];
/// In sRGB.
const GRASS: [f64; 3] = [0.47, 0.6, 0.36];
/// Lines are thinner than a pixel, so they take many rays. Flat ground has no use for shadows.
const QUALITY: Quality = Quality { samples: 12, shadows: false, effects: false };

/// Takes it on `device`, if it fits in the memory of the `host`.
pub(crate) fn plan(map: &Map, view: &View, device: &Device, host: &Device) -> Result<RgbImage> {
    if let Some(flag) = view.given().find(|flag| ["--camera", "--focus", "--groups"].contains(flag)) {
        bail!("{flag} would do nothing for a map");
    }
    let [low, high] = map.bounds();
    let (across, longer) = ((high - low).xy(), (high - low).xy().max());
    let usual = [across.x, across.y].map(|side| (SIDES[0] * side / longer).max(SIDES[1]) as u32);
    let size = view.size.unwrap_or(usual);
    canvas::check_room(host, size.map(u64::from), 1)?;

    let direction = view.direction(TOP_DOWN);
    let edges = map
        .lanes
        .iter()
        .flat_map(|lane| &lane.points)
        .flat_map(|point| [-0.5, 0.5].map(|side| point.aside(side * point.width)));
    let mut orbit = Orbit::framing(&edges.collect::<Vec<_>>(), direction, size);
    orbit.distance /= view.zoom.unwrap_or(1.0);

    let mut scenery = Scenery::default();
    map.draw(Vector::zeros(), &mut scenery);
    if !view.bare {
        scenery.visuals.push(Visual::new(
            "grass",
            0,
            Figure::Plane,
            Vector::zeros(),
            scenery.materials.len(),
        ));
        scenery.materials.push(Material {
            roughness: 1.0,
            specular: 0.0,
            ..Material::colored(GRASS.map(linear))
        });
        studio::add_lamps(&mut scenery, direction[0]);
    }
    let still = Still::posed(&scenery, &scenery.frames);
    let [width, height] = size.map(|pixels| pixels as usize);
    let mut sensor =
        Sensor::new(Rays::Camera { width, height }, 1e-3 * orbit.distance, 1e3 * orbit.distance.max(longer));
    (sensor.color, sensor.depth, sensor.segmentation) =
        (Some(view.quality.map_or(QUALITY, Quality::from)), false, false);
    let picture = Assets::new(device, scenery.into())
        .and_then(|assets| Photographer::new(&assets, &sensor))
        .and_then(|mut photographer| photographer.take(&still, &orbit.pose(), &framing::lens(size)));
    Ok(false_color::color(&picture.into_diagnostic()?))
}
