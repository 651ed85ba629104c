//! What there is to see, and the names by which it can be picked out.

use std::ops::Range;
use std::sync::Arc;

use image::RgbImage;
use miette::Result;
use rollcage_contract::settings::Invalid;
use rollcage_envs::{CameraView, TaskModel};
use rollcage_render::Still;
use rollcage_sim::articulated::{Composed, body_poses};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Pose;
use rollcage_sim::scene::scenery::Camera;

use super::marks::Marks;
use super::view::{OVERLOOKING, THREE_QUARTER, TOP_DOWN};
use crate::advice::refusal;

/// The frame of a quadrotor or a car, which follows the world's.
const VEHICLE: Range<usize> = 1..2;

/// One world at one time.
#[derive(Clone)]
pub(crate) struct Moment {
    pub(super) still: Still,
    pub(super) marks: Marks,
    /// The contract's images, as the policy gets them.
    pub(crate) observed: Vec<RgbImage>,
}

pub(crate) struct Set<'a> {
    pub(crate) scenery: Arc<Scenery>,
    scene: Option<&'a Composed>,
    /// A scenario's cameras.
    sensors: Vec<CameraView>,
    /// The frames of the robot.
    robot: Range<usize>,
    pub(super) has_task: bool,
    pub(super) is_driving: bool,
    /// The azimuth and the elevation that it is usually seen from, in degrees.
    pub(super) direction: [f64; 2],
}

/// What a camera frames.
pub(super) struct Focus {
    /// Those of the subject, or none for the whole scene.
    pub(super) frames: Option<Range<usize>>,
    /// The one that carries the others, if it can move.
    pub(super) carrier: Option<usize>,
}

impl<'a> Set<'a> {
    pub(crate) fn of_model(scene: &'a Composed) -> Result<Self> {
        let (scenery, robot) = (scene.scenery().map_err(refusal)?.into(), scene.model.subtree(scene.base));
        Ok(Self {
            scenery,
            scene: Some(scene),
            sensors: Vec::new(),
            robot,
            has_task: false,
            is_driving: false,
            direction: THREE_QUARTER,
        })
    }

    pub(crate) fn of_task(model: &'a TaskModel) -> Result<Self> {
        let (scenery, scene) = (model.scenery().map_err(refusal)?, model.scene());
        let direction = match () {
            () if model.is_driving() => TOP_DOWN,
            () if model.lidars().is_empty() => THREE_QUARTER,
            () => OVERLOOKING,
        };
        let robot = scene.map_or(VEHICLE, |scene| scene.model.subtree(scene.base));
        Ok(Self {
            scenery,
            scene,
            sensors: model.cameras(),
            robot,
            has_task: true,
            is_driving: model.is_driving(),
            direction,
        })
    }

    /// A model with its joints and mocap bodies at these positions.
    pub(crate) fn posed(&self, qpos: &[f64], mocap: &[Pose]) -> Moment {
        let frames =
            self.scene.map_or(self.scenery.frames.clone(), |scene| body_poses(&scene.model, qpos, mocap));
        Moment { still: Still::posed(&self.scenery, &frames), marks: Marks::default(), observed: Vec::new() }
    }

    /// A camera of the scenario, or else one of the files'.
    pub(super) fn camera(&self, name: &str) -> Result<(Camera, Option<&CameraView>)> {
        if let Some(sensor) = self.sensors.iter().find(|sensor| sensor.name == name) {
            let CameraView { frame, pose, follow, lens, .. } = *sensor;
            let resolution = Some(sensor.resolution);
            let [width, height] = sensor.resolution.map(|pixels| pixels as f64);
            let focal = ((lens.fx != lens.fy).then_some(lens.fx / width), lens.fy / height);
            let shift = [(lens.cx + 0.5) / width - 0.5, (lens.cy + 0.5) / height - 0.5];
            return Ok((
                Camera { name: name.to_owned(), frame, pose, follow, focal, shift, resolution },
                Some(sensor),
            ));
        }
        let own = &self.scenery.cameras;
        let names =
            self.sensors.iter().map(|sensor| &sensor.name).chain(own.iter().map(|camera| &camera.name));
        let unknown =
            || refusal(Invalid::unknown("--camera", "camera", name, names.filter(|name| !name.is_empty())));
        Ok((own.iter().find(|camera| camera.name == name).ok_or_else(unknown)?.clone(), None))
    }

    pub(super) fn focus(&self, name: &str) -> Result<Focus> {
        let bodies = self.scene.map_or(&[][..], |scene| &scene.model.bodies);
        let frames = match (name, self.scene.zip(bodies.iter().position(|body| body.name == name))) {
            ("scene", _) => return Ok(Focus { frames: None, carrier: None }),
            ("robot", _) => self.robot.clone(),
            (_, Some((scene, body))) => scene.model.subtree(body),
            _ => {
                let names =
                    ["scene", "robot"].into_iter().chain(bodies.iter().map(|body| body.name.as_str()));
                return Err(refusal(Invalid::unknown(
                    "--focus",
                    "body",
                    name,
                    names.filter(|name| !name.is_empty()),
                )));
            }
        };
        let moves = self.scene.is_none_or(|scene| {
            scene.model.weld(frames.start) != 0 || scene.model.bodies[frames.start].mocap.is_some()
        });
        Ok(Focus { carrier: moves.then_some(frames.start), frames: Some(frames) })
    }
}
