//! A camera's settings, checked, and its images in the contract.

use std::f64::consts::FRAC_PI_3;

use nalgebra::Quaternion;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Encoding, Image, ImageKind, Intrinsics, Mount};
use rollcage_render::{Lens, Quality, Rays, Sensor};
use rollcage_sim::Names;
use rollcage_sim::scene::model::{Pose, Rotation, Vector};
use rollcage_sim::scene::scenery::{self, Follow};

use super::config::{CameraConfig, Output};
use super::latch::Latch;
use super::view::{Place, Setting, View, pose};

/// The most pixels that one world's image can be cast with.
const MOST_PIXELS: f64 = (1 << 24) as f64;

/// One of a scenario's cameras, before any randomisation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CameraView {
    /// Its name in the scenario.
    pub name: String,
    /// The scenery's frame that carries it.
    pub frame: usize,
    /// In that frame. It looks along −z with y up.
    pub pose: Pose,
    /// How it follows the frame.
    pub follow: Follow,
    /// Width and height in pixels.
    pub resolution: [usize; 2],
    /// Its lens at that resolution.
    pub lens: Lens,
    /// In m.
    pub near: f64,
    /// In m.
    pub far: f64,
    /// Whether it can see each visual.
    pub sees: Vec<bool>,
}

pub(crate) struct Camera {
    pub(super) view: View,
    pub(super) config: CameraConfig,
    pub(super) size: [usize; 2],
    pub(super) lens: Lens,
    /// One for each of its outputs.
    pub(super) images: Vec<Image>,
    /// What the last exposure saw, if the world moves on while its image holds.
    pub(super) latch: Option<Latch>,
}

/// From the frame that looks along −z with y up to the one that looks along x with z up.
pub(super) fn optical_to_link() -> Rotation {
    Rotation::from_quaternion(Quaternion::new(0.5, 0.5, -0.5, -0.5))
}

impl Camera {
    pub(super) fn new(key: &str, config: &CameraConfig, setting: Setting<'_>) -> Result<Self, Invalid> {
        check(config)?;
        let name = key.trim_start_matches("cameras.");
        let own = of_model(name, config, setting)?;
        let (place, mount) = match own {
            Some(own) => {
                let bodies = setting.robot.scene().map(|scene| &scene.model.bodies);
                let parent =
                    bodies.and_then(|bodies| bodies.get(own.frame)).map_or("base", |body| &body.name);
                let mut mount = mount(parent, own.pose * optical_to_link().inverse());
                mount.rigid = own.follow == Follow::Fixed;
                (Place { frame: own.frame, pose: own.pose, follow: own.follow }, mount)
            }
            None => {
                let (parent, link) = (config.body.as_deref().unwrap_or("world"), link_pose(config)?);
                (setting.place(parent, link * optical_to_link())?, mount(parent, link))
            }
        };
        let view = View::new(key, place, config.common(), setting)?;
        let size = config.resolution.or(own.and_then(|own| own.resolution)).unwrap_or([64, 64]);
        check_size(size)?;
        let lens = lens(config, own, size)?;

        let image = |output: &Output| {
            let (word, kind, encoding, bytes) = encoding(*output, config, setting);
            let mut image = Image::new(&format!("{name}.{word}"), [size[1], size[0], bytes]);
            (image.kind, image.encoding, image.mount) = (Some(kind), Some(encoding), Some(mount.clone()));
            image.intrinsics = Some(Intrinsics::new(lens.fx, lens.fy, lens.cx, lens.cy));
            image.rate_hz = Some(setting.robot.pace().0 / view.period as f64);
            image
        };
        let images = config.outputs.iter().map(image).collect();
        Ok(Self { view, config: config.clone(), size, lens, images, latch: None })
    }

    pub(super) fn has(&self, output: Output) -> bool {
        self.config.outputs.contains(&output)
    }

    pub(super) fn sensor(&self) -> Sensor {
        let CameraConfig { near, far, samples, shadows, .. } = self.config;
        let mut sensor = Sensor::new(Rays::Camera { width: self.size[0], height: self.size[1] }, near, far);
        sensor.color = self.has(Output::Color).then(|| Quality { samples, shadows, ..Quality::default() });
        (sensor.depth, sensor.range) = (self.has(Output::Depth), self.has(Output::Range));
        sensor.segmentation = self.has(Output::Segmentation);
        sensor
    }

    pub(super) fn describe(&self) -> CameraView {
        let (Place { frame, pose, follow }, CameraConfig { near, far, .. }) = (self.view.place, &self.config);
        let (name, sees) = (self.view.name().to_owned(), self.view.sees.clone());
        let (resolution, lens) = (self.size, self.lens);
        CameraView { name, frame, pose, follow, resolution, lens, near: *near, far: *far, sees }
    }
}

/// The camera of the model's file that the table stands for, unless it gives a place of its own.
fn of_model<'a>(
    name: &str,
    config: &CameraConfig,
    setting: Setting<'a>,
) -> Result<Option<&'a scenery::Camera>, Invalid> {
    let keys = [
        ("body", config.body.is_some()),
        ("position", config.position.is_some()),
        ("rpy", config.rpy.is_some()),
        ("look_at", config.look_at.is_some()),
    ];
    let cameras = &setting.scenery.cameras;
    let names = Names::new("camera", cameras.iter().map(|camera| camera.name.as_str()).enumerate());
    let found = match (&config.camera, keys.into_iter().find(|(_, given)| *given)) {
        (None, Some(_)) => return Ok(None),
        (Some(_), Some((key, _))) => return Err(Invalid::new(key, "give this or `camera`, not both")),
        (Some(own), None) => names.one(own).map_err(|fault| fault.within("camera"))?,
        (None, None) => names.one(name).map_err(|fault| {
            let others = fault.help.filter(|_| !cameras.is_empty()).map(|help| format!("; or {help}"));
            Invalid::new("", format!("has no place, and the model has no camera called `{name}`"))
                .help(format!("give `body`, `position`, `rpy` or `look_at`{}", others.unwrap_or_default()))
        })?,
    };
    Ok(Some(&cameras[found]))
}

/// The pose of the frame that looks along x with z up.
fn link_pose(config: &CameraConfig) -> Result<Pose, Invalid> {
    let position = config.position.unwrap_or_default();
    let rpy = match (config.rpy, config.look_at) {
        (Some(_), Some(_)) => return Err(Invalid::new("look_at", "give this or `rpy`, not both")),
        (rpy, None) => rpy.unwrap_or_default(),
        (None, Some(target)) => {
            Bound::Any.check_all("position", &position).and(Bound::Any.check_all("look_at", &target))?;
            let way = Vector::from(target) - Vector::from(position);
            if way.norm() < 1e-9 {
                return Err(Invalid::new("look_at", "is where the camera is"));
            }
            [0.0, (-way.z).atan2(way.xy().norm()), way.y.atan2(way.x)]
        }
    };
    pose(position, rpy)
}

fn mount(parent: &str, link: Pose) -> Mount {
    let turn = link.rotation;
    Mount::new(parent, link.translation.vector.into(), [turn.w, turn.i, turn.j, turn.k])
}

fn lens(config: &CameraConfig, own: Option<&scenery::Camera>, size: [usize; 2]) -> Result<Lens, Invalid> {
    let CameraConfig { fovy, fx, fy, cx, cy, .. } = *config;
    let Some(fx) = fx else {
        if let Some((key, _)) = [("fy", fy), ("cx", cx), ("cy", cy)].iter().find(|(_, given)| given.is_some())
        {
            return Err(Invalid::new(key, "would do nothing without `fx`"));
        }
        Bound::Between(0.001, 3.1).check_all("fovy", fovy.as_slice()).map_err(Invalid::in_radians)?;
        return Ok(match (fovy, own) {
            (None, Some(own)) => Lens::of(own, size),
            _ => Lens::with_fovy(fovy.unwrap_or(FRAC_PI_3), size),
        });
    };
    if fovy.is_some() {
        return Err(Invalid::new("fovy", "give this or `fx`, not both"));
    }
    let [column, row] = size.map(|side| (side as f64 - 1.0) / 2.0);
    let lens = Lens { fx, fy: fy.unwrap_or(fx), cx: cx.unwrap_or(column), cy: cy.unwrap_or(row) };
    Bound::Positive.check("fx", lens.fx).and(Bound::Positive.check("fy", lens.fy))?;
    Bound::Any.check("cx", lens.cx).and(Bound::Any.check("cy", lens.cy))?;
    Ok(lens)
}

/// An output's word in the image's name, its kind, its encoding and its bytes a pixel.
fn encoding(
    output: Output,
    config: &CameraConfig,
    setting: Setting<'_>,
) -> (&'static str, ImageKind, Encoding, usize) {
    let (near_m, far_m, bytes) = (config.near, config.far, config.depth_bytes);
    let distance = Encoding::Distance { near_m, far_m, step_m: far_m / f64::from((1 << (8 * bytes)) - 1) };
    match output {
        Output::Color => ("color", ImageKind::Color, Encoding::Srgb, 3),
        Output::Depth => ("depth", ImageKind::Depth, distance, bytes),
        Output::Range => ("range", ImageKind::Range, distance, bytes),
        Output::Segmentation => {
            let names: Vec<_> = setting.scenery.visuals.iter().map(|visual| visual.name.clone()).collect();
            let bytes = (names.len().max(1).ilog2() / 8 + 1) as usize;
            ("segmentation", ImageKind::Segmentation, Encoding::Labels { names }, bytes)
        }
    }
}

fn check_size([width, height]: [usize; 2]) -> Result<(), Invalid> {
    let pixels = width as f64 * height as f64;
    if pixels == 0.0 {
        return Err(Invalid::new("resolution", "must be at least 1 × 1"));
    }
    if pixels > MOST_PIXELS {
        let message = format!(
            "{width} × {height} pixels need at least {:.1} GB in each world, and an image has at most 4096 × 4096",
            pixels * 4e-9
        );
        return Err(Invalid::new("resolution", message));
    }
    Ok(())
}

fn check(config: &CameraConfig) -> Result<(), Invalid> {
    let (outputs, noise) = (&config.outputs, config.noise);
    if outputs.is_empty() || (1..outputs.len()).any(|at| outputs[..at].contains(&outputs[at])) {
        return Err(Invalid::new("outputs", "must name at least one image, and each only once"));
    }
    Bound::Positive.check("near", config.near).and(Bound::Positive.check("far", config.far))?;
    if config.far <= config.near {
        return Err(Invalid::new("far", format!("must be beyond `near`, which is {}", config.near)));
    }
    Bound::Between(1.0, 2.0).check("depth_bytes", config.depth_bytes as f64)?;
    Bound::Between(1.0, 16.0).check("samples", config.samples as f64)?;
    Bound::Between(0.0, 1.0).check("noise.color", noise.color)?;
    Bound::NonNegative.check("noise.depth", noise.depth)?;
    Bound::Between(0.0, 1.0).check("noise.depth_share", noise.depth_share)?;
    Bound::Between(0.0, 1.0).check("noise.dropout", noise.dropout)?;

    let color = (outputs.contains(&Output::Color), "`color`");
    let distance =
        (outputs.contains(&Output::Depth) || outputs.contains(&Output::Range), "`depth` or `range`");
    let needs = [
        ("shadows", config.shadows, color),
        ("samples", config.samples > 1, color),
        ("noise.color", noise.color > 0.0, color),
        ("depth_bytes", config.depth_bytes > 1, distance),
        ("noise.depth", noise.depth > 0.0, distance),
        ("noise.depth_share", noise.depth_share > 0.0, distance),
        ("noise.dropout", noise.dropout > 0.0, distance),
    ];
    match needs.into_iter().find(|(_, given, (met, _))| *given && !met) {
        Some((key, _, (_, need))) => {
            Err(Invalid::new(key, format!("would do nothing without {need} in `outputs`")))
        }
        None => Ok(()),
    }
}
