//! Dressing a set, aiming a camera at it, and taking pictures.

use std::sync::Arc;

use image::RgbImage;
use miette::{IntoDiagnostic, Result, bail, miette};
use rollcage_kernels::Device;
use rollcage_render::{Assets, Lens, Photographer, Picture, Rays, Sensor, Still};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, Vector};
use rollcage_sim::scene::scenery::Camera;

use super::framing::{self, Orbit, extent, span};
use super::outline::outline;
use super::set::Focus;
use super::{Care, Moment, Set, View, false_color, studio};

/// The groups of visuals that are shown unless others are asked for.
const GROUPS: [i32; 3] = [0, 1, 2];
/// A fixed thing that is this many times larger than all that can move is a backdrop, and is not framed.
const BACKDROP: f64 = 4.0;
/// A film's camera stands this many times further back than would just hold its subject, which will move.
const ELBOW_ROOM: f64 = 1.2;
/// A following camera goes back for goals and obstacles until it shows this many of its subject's radii.
const MOST_CONTEXT: f64 = 7.0;
/// It shows this many of a car's.
const ROAD_CONTEXT: f64 = 9.0;
/// The ground has faded into the sky at this many times the scene's size.
const HAZE: f64 = 30.0;

/// What the pictures are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Color,
    /// Depth and segmentation.
    Shapes,
    /// Colour, one moment after another.
    Film,
}

pub(crate) struct Shoot<'a> {
    set: &'a Set<'a>,
    view: &'a View,
    purpose: Purpose,
    pub(crate) size: [u32; 2],
    /// Without one, the camera orbits.
    camera: Option<Camera>,
    /// The least and the greatest depth that a scenario's camera sees, in m.
    depths: Option<[f64; 2]>,
    pub(super) focus: Focus,
    /// Whether the camera can see each visual, in a world that has it.
    pub(super) sees: Vec<bool>,
    /// The set's scenery, followed by what the studio adds, if it adds anything.
    dressed: Option<Arc<Scenery>>,
    photographer: Option<Photographer>,
    /// A film's camera, and where its target is from the subject's carrier.
    pub(super) tracking: Option<(Orbit, Vector)>,
}

/// Whether a world has a visual. It hides the other groups, whether it has their visuals or not.
fn is_there(scenery: &Scenery, still: &Still, at: usize) -> bool {
    let visual = &scenery.visuals[at];
    still.is_shown(at) || !(GROUPS.contains(&visual.group) || visual.alternative.is_some())
}

/// A world with only the visuals that a camera `sees`, and with what the studio has added to its scenery.
pub(super) fn staged(
    still: &Still,
    (scenery, dressed): (&Scenery, Option<&Scenery>),
    sees: &[bool],
) -> Still {
    let mut shown = still.clone();
    (0..sees.len()).for_each(|at| shown.show(at, sees[at] && is_there(scenery, still, at)));
    dressed.map_or_else(|| shown.clone(), |dressed| shown.extended(dressed))
}

impl<'a> Shoot<'a> {
    /// Checks the view. `usual` is the size of a picture if the view has none; a camera keeps its own shape.
    pub(crate) fn new(set: &'a Set<'a>, view: &'a View, purpose: Purpose, usual: [u32; 2]) -> Result<Self> {
        let (camera, sensor) = view.camera.as_deref().map(|name| set.camera(name)).transpose()?.unzip();
        let (visuals, groups) = (&set.scenery.visuals, view.groups.as_deref().unwrap_or(&GROUPS));
        let sees: Vec<bool> = match sensor.flatten().filter(|_| view.groups.is_none()) {
            Some(sensor) => sensor.sees.clone(),
            None => visuals.iter().map(|visual| groups.contains(&visual.group)).collect(),
        };
        if camera.is_none() && !sees.contains(&true) {
            let Some(other) = visuals.first() else { bail!("there is nothing to see: it has no geom") };
            let help = format!("name those that it has, as in --groups {}", other.group);
            return Err(miette!(help = help, "there is nothing to see: no geom is in the groups {groups:?}"));
        }
        let shaped = |resolution: [usize; 2]| {
            let sides = resolution.map(|side| side as f64);
            let scale = (f64::from(usual[0]) / sides[0]).min(f64::from(usual[1]) / sides[1]);
            sides.map(|side| ((side * scale).round() as u32).max(1).next_multiple_of(2))
        };
        let own = camera.as_ref().and_then(|camera| camera.resolution).filter(|sides| *sides != [1, 1]);
        let size = view.size.unwrap_or(own.map_or(usual, shaped));
        let usual_focus = if purpose == Purpose::Film || set.is_driving { "robot" } else { "scene" };
        let focus = set.focus(view.focus.as_deref().unwrap_or(usual_focus))?;
        Ok(Self {
            set,
            view,
            purpose,
            size,
            camera,
            depths: sensor.flatten().map(|sensor| [sensor.near, sensor.far]),
            focus,
            sees,
            dressed: None,
            photographer: None,
            tracking: None,
        })
    }

    /// Fits the studio to the first moments, and prepares the device. Do this before taking a picture.
    pub(crate) fn prepare(&mut self, device: &Device, moments: &[Moment]) -> Result<()> {
        let (assets, sensor) = self.dress(device, moments)?;
        self.photographer = Some(Photographer::new(&assets, &sensor).into_diagnostic()?);
        Ok(())
    }

    /// Fits the studio to the moments. Returns all that there is to draw, and the camera's sensor.
    pub(super) fn dress(&mut self, device: &Device, moments: &[Moment]) -> Result<(Assets, Sensor)> {
        let points: Vec<Vector> =
            moments.iter().flat_map(|moment| self.outlines(moment)).flat_map(|(_, points)| points).collect();
        if moments
            .iter()
            .any(|moment| self.focus.frames.is_some() && self.subject(moment, &self.focus).is_empty())
            && let Some(name) = &self.view.focus
        {
            bail!("--focus: `{name}` has no geom to be seen");
        }
        if !self.view.bare && self.purpose != Purpose::Shapes {
            let mut dressed = Scenery::clone(&self.set.scenery);
            let mut seen = dressed.visuals.iter().zip(&self.sees).filter(|(_, sees)| **sees);
            let has_ground = seen.any(|(visual, _)| studio::is_ground(visual.figure));
            // A robot that runs could sink through a floor that its physics does not know.
            if let Some(bounds) = extent(&points).filter(|_| !has_ground && !self.set.has_task) {
                studio::add_floor(&mut dressed, bounds);
            }
            if dressed.lights.is_empty() {
                studio::add_lamps(&mut dressed, self.view.direction(self.set.direction)[0]);
            }
            let parts = |scenery: &Scenery| scenery.visuals.len() + scenery.lights.len();
            self.dressed = (parts(&dressed) > parts(&self.set.scenery)).then(|| dressed.into());
        }

        let [width, height] = self.size.map(|pixels| pixels as usize);
        let scale = Some(span(&points)).filter(|span| *span > 0.0).unwrap_or(1.0);
        let away =
            points.iter().map(Vector::norm).fold(scale, f64::max) / self.view.zoom.unwrap_or(1.0).min(1.0);
        let is_hazy = self.purpose == Purpose::Color && self.camera.is_none();
        let reach = if is_hazy { HAZE * away } else { 1e3 * away.max(1.0) };
        let [near, far] = self.depths.unwrap_or([1e-4 * scale.min(10.0), reach]);
        // Colour fades towards the far distance, which for a sensor is often only a few metres.
        let far = if self.purpose == Purpose::Shapes { far } else { far.max(reach) };
        let mut sensor = Sensor::new(Rays::Camera { width, height }, near, far);
        let care =
            self.view.quality.unwrap_or(if self.purpose == Purpose::Film { Care::Good } else { Care::Best });
        sensor.color = (self.purpose != Purpose::Shapes).then(|| care.into());
        (sensor.depth, sensor.segmentation) =
            (sensor.color.is_none() || self.has_marks(), sensor.color.is_none());
        let scenery = Arc::clone(self.dressed.as_ref().unwrap_or(&self.set.scenery));
        Ok((Assets::new(device, scenery).into_diagnostic()?, sensor))
    }

    fn has_marks(&self) -> bool {
        self.set.has_task && !self.view.bare
    }

    /// The frame and the outline of each visual that is shown.
    fn outlines(&self, Moment { still, .. }: &Moment) -> Vec<(usize, Vec<Vector>)> {
        let scenery = &self.set.scenery;
        let shown = scenery
            .visuals
            .iter()
            .enumerate()
            .filter(|(at, _)| self.sees[*at] && is_there(scenery, still, *at));
        let pose = |visual: &rollcage_sim::scene::scenery::Visual| still.frame(visual.frame) * visual.pose;
        shown
            .map(|(_, visual)| (visual.frame, outline(scenery, visual.figure, visual.size, &pose(visual))))
            .collect()
    }

    /// The points that a picture of the focus must hold.
    fn subject(&self, moment: &Moment, focus: &Focus) -> Vec<Vector> {
        let mut outlines = self.outlines(moment);
        if let Some(frames) = &focus.frames {
            return outlines
                .into_iter()
                .filter(|(frame, _)| frames.contains(frame))
                .flat_map(|(_, points)| points)
                .collect();
        }
        let moving = span(outlines.iter().filter(|(frame, _)| *frame != 0).flat_map(|(_, points)| points));
        outlines.retain(|(frame, points)| *frame != 0 || moving == 0.0 || span(points) <= BACKDROP * moving);
        let marks = moment.marks.goals.iter().chain(&moment.marks.trail).filter(|_| self.has_marks());
        outlines.into_iter().flat_map(|(_, points)| points).chain(marks.copied()).collect()
    }

    fn orbit(&self, points: &[Vector], room: f64) -> Orbit {
        let orbit = Orbit::framing(points, self.view.direction(self.set.direction), self.size);
        Orbit { distance: room * orbit.distance / self.view.zoom.unwrap_or(1.0), ..orbit }
    }

    fn take(&mut self, moment: &Moment, orbit: &Orbit) -> Result<(Picture, Pose, Lens)> {
        let (scenery, still) = (&self.set.scenery, &moment.still);
        let (pose, lens) = match &self.camera {
            Some(camera) => (
                still.mount(scenery, camera.frame, &camera.pose, camera.follow),
                Lens::of(camera, self.size.map(|pixels| pixels as usize)),
            ),
            None => (orbit.pose(), framing::lens(self.size)),
        };
        let photographer = self.photographer.as_mut().expect("a shoot is prepared before it takes a picture");
        let still = staged(still, (scenery, self.dressed.as_deref()), &self.sees);
        Ok((photographer.take(&still, &pose, &lens).into_diagnostic()?, pose, lens))
    }

    fn develop(&mut self, moment: &Moment, orbit: &Orbit) -> Result<RgbImage> {
        let (picture, pose, lens) = self.take(moment, orbit)?;
        let mut image = false_color::color(&picture);
        if self.has_marks() {
            moment.marks.draw(&mut image, &picture.depth, &pose, &lens);
        }
        Ok(image)
    }

    /// One view for all the moments if their subjects are in much the same place, or else one scale.
    fn orbits(&self, moments: &[Moment]) -> Vec<Orbit> {
        let subjects: Vec<_> = moments.iter().map(|moment| self.subject(moment, &self.focus)).collect();
        let room = if self.set.is_driving && self.focus.frames.is_some() { 1.5 * ROAD_CONTEXT } else { 1.0 };
        let own: Vec<Orbit> = subjects.iter().map(|points| self.orbit(points, room)).collect();
        let distance = own.iter().map(|orbit| orbit.distance).fold(0.0, f64::max);
        let common = self.orbit(&subjects.concat(), room);
        let orbit = |own| if common.distance <= 1.4 * distance { common } else { Orbit { distance, ..own } };
        own.into_iter().map(orbit).collect()
    }

    /// A colour picture of each moment.
    pub(crate) fn colors(&mut self, moments: &[Moment]) -> Result<Vec<RgbImage>> {
        moments.iter().zip(self.orbits(moments)).map(|(moment, orbit)| self.develop(moment, &orbit)).collect()
    }

    /// The depths and segments of each moment.
    pub(crate) fn shapes(&mut self, moments: &[Moment]) -> Result<Vec<Picture>> {
        moments
            .iter()
            .zip(self.orbits(moments))
            .map(|(moment, orbit)| Ok(self.take(moment, &orbit)?.0))
            .collect()
    }

    /// Aims a film's camera at the first moment of an episode.
    pub(crate) fn cut_to(&mut self, moment: &Moment) {
        let (subject, whole) =
            (self.subject(moment, &self.focus), self.subject(moment, &Focus { frames: None, carrier: None }));
        let Some((carrier, [low, high])) = self.focus.carrier.zip(extent(&subject)) else {
            let is_named = self.view.focus.is_some() && !subject.is_empty();
            self.tracking =
                Some((self.orbit(if is_named { &subject } else { &whole }, ELBOW_ROOM), Vector::zeros()));
            return;
        };
        let target = 0.5 * (low + high);
        let [radius, context] = [&subject, &whole]
            .map(|points| points.iter().map(|point| (point - target).norm()).fold(1e-6, f64::max));
        let bounds = if self.set.is_driving { [ROAD_CONTEXT; 2] } else { [ELBOW_ROOM, MOST_CONTEXT] };
        let radius = context.clamp(bounds[0] * radius, bounds[1] * radius);
        let ([azimuth, elevation], zoom) =
            (self.view.direction(self.set.direction), self.view.zoom.unwrap_or(1.0));
        let orbit = Orbit { target, distance: Orbit::distance_for(radius) / zoom, azimuth, elevation };
        self.tracking = Some((orbit, target - moment.still.frame(carrier).translation.vector));
    }

    /// A film's next frame, which is this many `seconds` after its last.
    pub(crate) fn frame(&mut self, moment: &Moment, seconds: f64) -> Result<RgbImage> {
        let (orbit, offset) = self.tracking.as_mut().expect("a film cuts to an episode before it shows it");
        let point =
            self.focus.carrier.map(|carrier| moment.still.frame(carrier).translation.vector + *offset);
        if let Some(point) = point.filter(|point| point.norm().is_finite()) {
            orbit.follow(point, seconds, self.view.azimuth.is_none() && !self.set.is_driving);
        }
        let orbit = *orbit;
        self.develop(moment, &orbit)
    }
}
