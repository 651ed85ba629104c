//! A camera that a person moves, which takes pictures of any size and tells what is under a pixel.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use image::RgbImage;
use miette::{IntoDiagnostic, Result};
use rollcage_envs::TaskModel;
use rollcage_kernels::Device;
use rollcage_render::{Assets, Lens, Photographer, Quality, Rays, Sensor, Still};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Vector;

use super::framing::{Orbit, lens, project};
use super::marks::Marks;
use super::shoot::staged;
use super::{Care, Moment, Purpose, Set, Shoot, View, false_color};

/// How many prepared sizes are kept.
const PREPARED: usize = 5;
/// How many times nearer or further than at first the camera can go.
const REACH: f64 = 100.0;

/// How a picture is taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Look {
    pub(crate) size: [u32; 2],
    /// Whether it has smooth edges.
    pub(crate) is_fine: bool,
}

pub(crate) struct Monitor {
    scenery: Arc<Scenery>,
    assets: Assets,
    sensor: Sensor,
    /// The latest comes last.
    photographers: Vec<(Look, Photographer)>,
    /// The visuals that are usually seen, and those that collide.
    sees: [Vec<bool>; 2],
    pub(crate) shows_collisions: bool,
    /// The frame that it follows, if it `follows`.
    carrier: Option<usize>,
    pub(crate) follows: bool,
    /// The camera, and where its target is from the carrier: as they are, and as they began.
    aim: (Orbit, Vector),
    home: (Orbit, Vector),
}

impl Monitor {
    /// Aims at the robot of a world that has these `goals`.
    pub(crate) fn new(model: &TaskModel, device: &Device, still: &Still, goals: &[Vector]) -> Result<Self> {
        let set = Set::of_task(model)?;
        let (elevation, moves) = (set.is_driving.then_some(50.0), set.focus("robot")?.carrier.is_some());
        let zoom = if moves && !set.is_driving { 0.85 } else { 1.15 };
        let view = View { elevation, zoom: Some(zoom), ..View::default() };
        let marks = Marks { goals: goals.to_vec(), ..Marks::default() };
        let moment = Moment { still: still.clone(), marks, observed: Vec::new() };
        let mut shoot = Shoot::new(&set, &view, Purpose::Film, [960, 540])?;
        shoot.cut_to(&moment);
        let (assets, sensor) = shoot.dress(device, &[moment])?;
        let geoms = model.scene().map(|scene| &scene.model.geoms);
        let collides = set.scenery.visuals.iter().zip(&shoot.sees).map(|(visual, seen)| match geoms {
            Some(geoms) => visual.geom.is_some_and(|at| geoms[at].contype | geoms[at].conaffinity != 0),
            None => *seen,
        });
        let aim = shoot.tracking.expect("it has cut to a moment");
        Ok(Self {
            scenery: Arc::clone(&set.scenery),
            assets,
            sensor: Sensor { depth: false, ..sensor },
            photographers: Vec::new(),
            sees: [shoot.sees.clone(), collides.collect()],
            shows_collisions: false,
            carrier: shoot.focus.carrier,
            follows: true,
            aim,
            home: aim,
        })
    }

    /// Looks from where another does.
    pub(crate) fn take_after(&mut self, other: &Self) {
        (self.aim, self.follows) = (other.aim, other.follows);
    }

    /// About the radius of what it first showed, in m.
    pub(crate) fn scale(&self) -> f64 {
        0.2 * self.home.0.distance
    }

    pub(crate) fn go_home(&mut self) {
        (self.aim, self.follows) = (self.home, true);
    }

    /// Goes round its target as a drag of so many heights of the picture would turn the scene.
    pub(crate) fn orbit(&mut self, [right, down]: [f64; 2]) {
        let orbit = &mut self.aim.0;
        orbit.azimuth -= 4.0 * right;
        orbit.elevation = (orbit.elevation + 3.0 * down).clamp(-FRAC_PI_2, FRAC_PI_2);
    }

    /// Moves its target so that the scene goes with such a drag.
    pub(crate) fn pan(&mut self, [right, down]: [f64; 2]) {
        let (orbit, offset) = &mut self.aim;
        let height = orbit.distance * 1000.0 / lens([1000; 2]).fy;
        let shift = orbit.pose().rotation * Vector::new(-right, down, 0.0) * height;
        orbit.target += shift;
        *offset += shift;
    }

    pub(crate) fn zoom(&mut self, factor: f64) {
        let first = self.home.0.distance;
        self.aim.0.distance = (self.aim.0.distance / factor).clamp(first / REACH, first * REACH);
    }

    fn wanted_target(&self, still: &Still) -> Option<Vector> {
        let point = still.frame(self.carrier.filter(|_| self.follows)?).translation.vector + self.aim.1;
        Some(point).filter(|point| point.norm().is_finite())
    }

    /// Goes after the robot for so many seconds.
    pub(crate) fn follow(&mut self, still: &Still, seconds: f64) {
        self.wanted_target(still).into_iter().for_each(|point| self.aim.0.follow(point, seconds, false));
    }

    fn staged(&self, still: &Still) -> Still {
        let sees = &self.sees[usize::from(self.shows_collisions)];
        staged(still, (&self.scenery, Some(self.assets.scenery())), sees)
    }

    /// A picture of the world that it follows, or else of another.
    pub(crate) fn take(&mut self, still: &Still, look: Look, is_followed: bool) -> Result<RgbImage> {
        let prepared = match self.photographers.iter().position(|known| known.0 == look) {
            Some(at) => self.photographers.remove(at),
            None => {
                let [width, height] = look.size.map(|side| side as usize);
                let quality = Quality { samples: if look.is_fine { 4 } else { 1 }, ..Care::Good.into() };
                let sensor = Sensor {
                    rays: Rays::Camera { width, height },
                    color: Some(quality),
                    ..self.sensor.clone()
                };
                (look, Photographer::new(&self.assets, &sensor).into_diagnostic()?)
            }
        };
        self.photographers.drain(..self.photographers.len().saturating_sub(PREPARED - 1));
        let target = self.wanted_target(still).filter(|_| !is_followed).unwrap_or(self.aim.0.target);
        let (pose, still) = (Orbit { target, ..self.aim.0 }.pose(), self.staged(still));
        let photographer = &mut self.photographers.push_mut(prepared).1;
        Ok(false_color::color(&photographer.take(&still, &pose, &lens(look.size)).into_diagnostic()?))
    }

    /// The column and the row of a point, and its depth.
    pub(crate) fn project(&self, size: [u32; 2], point: &Vector) -> Vector {
        project(&self.aim.0.pose(), &lens(size), point)
    }

    /// The point at a pixel and a depth.
    pub(crate) fn unproject(&self, size: [u32; 2], [x, y]: [f64; 2], depth: f64) -> Vector {
        let Lens { fx, fy, cx, cy } = lens(size);
        self.aim
            .0
            .pose()
            .transform_point(&(depth * Vector::new((x - cx) / fx, (cy - y) / fy, -1.0)).into())
            .coords
    }

    /// The `wanted` frame that is seen nearest to a pixel, within a few of it, and the depth there.
    pub(crate) fn pick(
        &self,
        still: &Still,
        (size, [x, y]): ([u32; 2], [f64; 2]),
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Option<(usize, f64)>> {
        const SIDE: usize = 25;
        let (rays, middle) = (Rays::Camera { width: SIDE, height: SIDE }, (SIDE / 2) as f64);
        let sensor = Sensor { rays, color: None, depth: true, segmentation: true, ..self.sensor.clone() };
        let whole = lens(size);
        let patch = Lens { cx: whole.cx - x + middle, cy: whole.cy - y + middle, ..whole };
        let picture = Photographer::new(&self.assets, &sensor)
            .and_then(|mut photographer| photographer.take(&self.staged(still), &self.aim.0.pose(), &patch))
            .into_diagnostic()?;
        let hit = |pixel: usize| {
            let frame = self.scenery.visuals.get(usize::try_from(picture.segmentation[pixel]).ok()?)?.frame;
            let away = [pixel % SIDE, pixel / SIDE].map(|place| place.abs_diff(SIDE / 2).pow(2));
            wanted(frame).then(|| (away[0] + away[1], (frame, f64::from(picture.depth[pixel]))))
        };
        Ok((0..SIDE * SIDE).filter_map(hit).min_by_key(|hit| hit.0).map(|hit| hit.1))
    }
}
