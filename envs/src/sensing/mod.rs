//! Sensors that cast rays: cameras, lidars and height scans. `docs/sensors.md` describes their settings.

mod camera;
mod config;
mod encode;
mod latch;
mod looks;
mod scanner;
mod senses;
mod shots;
mod textures;
mod view;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use rollcage_contract::Image;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Layout, Shared, TableLayout};
use rollcage_sim::Clock;
use rollcage_sim::articulated::Shelf;
use rollcage_sim::scene::{Scenery, Source};

use self::camera::Camera;
pub use self::camera::CameraView;
use self::config::Output;
pub(crate) use self::config::{CameraConfig, HeightScanConfig, LidarConfig, TexturesConfig};
use self::latch::Latch;
pub(crate) use self::looks::mention_looks;
use self::looks::{Looks, Parameter};
use self::scanner::Scanner;
pub use self::scanner::beams::LidarView;
pub(crate) use self::senses::{Occasion, Senses};
use self::textures::{Outfit, Wardrobe};
use self::view::Setting;
use crate::quantity::{Quantities, check_name};
use crate::rehearsal::rehearse;
use crate::robot::Robot;
use crate::scope::Vocabulary;
use crate::{TaskConfig, TaskModel};

/// A task's sensors, checked and laid out.
#[derive(Default)]
pub(crate) struct Sensing {
    /// Without sensors it is read only if someone asks for a picture.
    wardrobe: OnceLock<Result<Wardrobe, Invalid>>,
    cameras: Vec<Camera>,
    scanners: Vec<Scanner>,
    looks: Looks,
    outfits: Vec<Outfit>,
    /// Where the [`Occasion`] of a cast is, if there are sensors.
    occasion: Option<Shared<i32>>,
}

/// Where a task's scenery comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    Files(&'a [Shelf]),
    /// The sensors of the same task, which have read it already.
    Earlier(&'a Sensing),
}

impl TaskConfig {
    pub(crate) fn has_sensors(&self) -> bool {
        !(self.cameras.is_empty() && self.lidars.is_empty() && self.height_scans.is_empty())
    }

    /// The same without the tables of `randomize` that are not the robot's.
    pub(crate) fn without_looks(&self) -> Self {
        let mut config = self.clone();
        config.randomize.retain(|name, how| Parameter::of(name, how).is_none());
        config
    }
}

impl Sensing {
    /// Adds the sensors' readings and the drawn looks to `state`.
    pub(crate) fn new(
        config: &TaskConfig,
        (robot, clock): (&dyn Robot, Clock),
        origin: Origin<'_>,
        (state, settings): (&mut Layout, &mut TableLayout),
    ) -> Result<Self, Invalid> {
        let looks =
            config.randomize.iter().filter_map(|(name, how)| Some((name, Parameter::of(name, how)?, how)));
        if !config.has_sensors() {
            let tables = looks.map(|(name, ..)| format!("randomize.{name}"));
            let idle = tables.chain(config.textures.keys().map(|name| format!("textures.{name}"))).next();
            let refusal =
                |key: String| Invalid::new(&key, "would do nothing, since the task has no camera or lidar");
            return idle.map_or(Ok(Self::default()), |key| Err(refusal(key)));
        }
        let wardrobe = match origin {
            Origin::Files(shelves) => Wardrobe::new(robot.scenery()?, &config.textures, shelves)?,
            Origin::Earlier(earlier) => earlier.wardrobe(robot)?.clone(),
        };
        let setting = Setting { robot, scenery: &wardrobe.scenery, clock };

        let cameras = each("cameras", &config.cameras, |key, table| Camera::new(key, table, setting))?;
        let mut scanners =
            each("lidars", &config.lidars, |key, table| Scanner::lidar(key, table, setting, state))?;
        scanners.extend(each("height_scans", &config.height_scans, |key, table| {
            Scanner::height_scan(key, table, setting, state)
        })?);
        let mut choices = wardrobe.choices.iter().cloned();
        let outfits = each("textures", &config.textures, |key, table| {
            Outfit::new(key, table, choices.next().unwrap_or_default(), setting)
        })?;
        check_outfits(&outfits, &cameras)?;
        let mut drawn = Looks::default();
        for (name, parameter, how) in looks {
            check_name("randomize", name)?;
            let key = format!("randomize.{name}");
            let added = drawn.add((&key, parameter, how), (&cameras, &scanners), setting, state);
            added.map_err(|fault| fault.within(&key))?;
        }
        let (wardrobe, occasion) = (Ok(wardrobe).into(), Some(settings.ints(1)));
        Ok(Self { wardrobe, cameras, scanners, looks: drawn, outfits, occasion })
    }

    /// Adds to `state` what the cameras whose images hold must keep.
    pub(crate) fn add_latches(
        &mut self,
        robot: &dyn Robot,
        vocabulary: &Vocabulary,
        state: &mut Layout,
    ) -> Result<(), Invalid> {
        if self.cameras.iter().any(|camera| camera.view.period > 1) {
            let scenery = &self.wardrobe(robot)?.scenery;
            let (constants, _) =
                rehearse(vocabulary, |scope| Ok(Latch::constants(shots::posed(robot, scenery, scope))))?;
            for camera in self.cameras.iter_mut().filter(|camera| camera.view.period > 1) {
                camera.latch = Some(Latch::new(&camera.view.key, &constants, state));
            }
        }
        Ok(())
    }

    fn wardrobe(&self, robot: &dyn Robot) -> Result<&Wardrobe, Invalid> {
        let read = || Wardrobe::new(robot.scenery()?, &IndexMap::new(), &[]);
        self.wardrobe.get_or_init(read).as_ref().map_err(Invalid::clone)
    }

    /// The wardrobe, if the task has sensors.
    fn in_use(&self) -> Option<&Wardrobe> {
        self.occasion.and(self.wardrobe.get()?.as_ref().ok())
    }

    pub(crate) fn add_quantities(&self, quantities: &mut Quantities) {
        quantities.extend(self.scanners.iter().map(|scanner| (scanner.view.key.clone(), scanner.quantity())));
    }

    pub(crate) fn images(&self) -> Vec<Image> {
        self.cameras.iter().flat_map(|camera| camera.images.clone()).collect()
    }

    /// Refuses a lidar or a height scan that is not among the names that terms `read`.
    pub(crate) fn check_use(&self, read: &BTreeSet<String>) -> Result<(), Invalid> {
        let idle = self.scanners.iter().map(|scanner| &scanner.view.key).find(|key| !read.contains(*key));
        idle.map_or(Ok(()), |key| Err(Invalid::unread(key, key)))
    }

    /// What is odd about the scenery that the sensors see.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.in_use().map(|wardrobe| wardrobe.scenery.warnings.clone()).unwrap_or_default()
    }
}

/// For pictures, runs and reports.
#[doc(hidden)]
impl TaskModel {
    /// How its scene looks. A task without sensors reads its textures and visual meshes only now.
    pub fn scenery(&self) -> Result<Arc<Scenery>, Invalid> {
        Ok(Arc::clone(&self.sensing.wardrobe(self.robot.as_ref())?.scenery))
    }

    /// The scenario's cameras.
    pub fn cameras(&self) -> Vec<CameraView> {
        self.sensing.cameras.iter().map(Camera::describe).collect()
    }

    /// Each sensor's table, with the rays of a reading and the control steps between readings.
    pub fn sensors(&self) -> Vec<(&str, usize, usize)> {
        let Sensing { cameras, scanners, .. } = &self.sensing;
        let cameras = cameras.iter().map(|camera| (&camera.view, camera.size[0] * camera.size[1]));
        let all = cameras.chain(scanners.iter().map(|scanner| (&scanner.view, scanner.rays())));
        all.map(|(view, rays)| (view.key.as_str(), rays, view.period)).collect()
    }

    /// The exposures that a world takes in a step or a chunk, on average. A blank camera takes none.
    pub fn frames_per_step(&self) -> f64 {
        let cameras = self.sensing.cameras.iter().filter(|camera| !camera.config.blank);
        let period = |camera: &Camera| if self.chunk.is_some() { 1 } else { camera.view.period };
        cameras.fold(0.0, |frames, camera| frames + self.contract().agents as f64 / period(camera) as f64)
    }

    /// The files that its `textures` and `map` tables name, and where each was found.
    pub fn other_files(&self) -> impl Iterator<Item = (&PathBuf, &Source)> {
        let maps = self
            .robot
            .car()
            .into_iter()
            .flat_map(|car| car.roads.files())
            .map(|(path, source)| (path, source));
        self.sensing.in_use().into_iter().flat_map(|wardrobe| &wardrobe.files).chain(maps)
    }
}

/// Makes something of each table within `group`, given its key.
fn each<C, T>(
    group: &str,
    tables: &IndexMap<String, C>,
    mut make: impl FnMut(&str, &C) -> Result<T, Invalid>,
) -> Result<Vec<T>, Invalid> {
    let made = tables.iter().map(|(name, table)| {
        check_name(group, name)?;
        let key = format!("{group}.{name}");
        make(&key, table).map_err(|fault| fault.within(&key))
    });
    made.collect()
}

fn check_outfits(outfits: &[Outfit], cameras: &[Camera]) -> Result<(), Invalid> {
    let is_seen =
        |visual: &usize| cameras.iter().any(|camera| camera.has(Output::Color) && camera.view.sees[*visual]);
    for (at, outfit) in outfits.iter().enumerate() {
        if !outfit.visuals.iter().any(is_seen) {
            return Err(Invalid::new(&outfit.key, "would do nothing, since no camera sees those in `color`"));
        }
        let overlaps = |other: &&Outfit| other.visuals.iter().any(|visual| outfit.visuals.contains(visual));
        if let Some(other) = outfits[..at].iter().find(overlaps) {
            return Err(Invalid::new(
                &outfit.key,
                format!("`{}` draws for some of the same geoms already", other.key),
            )
            .help("give each table its own `names`"));
        }
    }
    Ok(())
}
