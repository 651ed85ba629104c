//! What all sensors have in common: where they are, when they look, and what they can see.

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Int, Mask, Trace};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, Rotation, Vector};
use rollcage_sim::scene::scenery::Follow;
use rollcage_sim::{Clock, Names, link_of, whole_of};

use super::config::Common;
use crate::config::whole_steps;
use crate::robot::Robot;

/// What sensors are set up in.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub(super) robot: &'a dyn Robot,
    pub(super) scenery: &'a Scenery,
    pub(super) clock: Clock,
}

impl Setting<'_> {
    /// Every visual, by its own name and by those of its geom, its link and its body.
    pub(super) fn shapes(&self) -> Names<'_> {
        let model = self.robot.scene().map(|scene| &scene.model);
        let base = self.robot.mount("base").ok().map(|(frame, _)| frame);
        let names = self.scenery.visuals.iter().enumerate().flat_map(|(at, visual)| {
            let geom = model.zip(visual.geom);
            let names = [
                Some(visual.name.as_str()),
                visual.name.rsplit_once('/').map(|(whole, _)| whole),
                geom.map(|(model, geom)| whole_of(model, geom)),
                geom.map(|(model, geom)| link_of(model, geom)),
                model.and_then(|model| model.bodies.get(visual.frame)).map(|body| body.name.as_str()),
                (base == Some(visual.frame)).then_some("base"),
            ];
            names.into_iter().flatten().map(move |name| (at, name))
        });
        Names::new("geom or body", names)
    }

    /// Whether a frame hangs together with the robot's base. A wall or a ball in the robot's file does not.
    fn is_robot(&self, frame: usize) -> bool {
        match self.robot.scene().filter(|scene| (1..scene.model.bodies.len()).contains(&frame)) {
            Some(scene) => scene.model.lineage(frame).last() == scene.model.lineage(scene.base).last(),
            None => self.robot.owns(frame),
        }
    }

    /// The frame of `body`, and the place in it of what is at `pose` in `body`.
    pub(super) fn place(&self, body: &str, pose: Pose) -> Result<Place, Invalid> {
        let (frame, origin) = match body {
            "world" => (0, Pose::identity()),
            _ => self.robot.mount(body).map_err(|fault| fault.within("body"))?,
        };
        Ok(Place { frame, pose: origin * pose, follow: Follow::Fixed })
    }
}

/// Where a sensor is.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) frame: usize,
    pub(super) pose: Pose,
    pub(super) follow: Follow,
}

/// The pose that the keys `position` and `rpy` give.
pub(super) fn pose(position: [f64; 3], rpy: [f64; 3]) -> Result<Pose, Invalid> {
    Bound::Any.check_all("position", &position)?;
    Bound::Between(-6.3, 6.3).check_all("rpy", &rpy).map_err(Invalid::in_radians)?;
    Ok(Pose::from_parts(Vector::from(position).into(), Rotation::from_euler_angles(rpy[0], rpy[1], rpy[2])))
}

pub(super) struct View {
    /// The sensor's table, such as `cameras.wrist`.
    pub(super) key: String,
    pub(super) place: Place,
    /// The control steps from one reading to the next.
    pub(super) period: usize,
    /// Whether it can see each visual.
    pub(super) sees: Vec<bool>,
    pub(super) clock: Clock,
}

impl View {
    pub(super) fn new(
        key: &str,
        place: Place,
        common: Common<'_>,
        setting: Setting<'_>,
    ) -> Result<Self, Invalid> {
        let control_rate = setting.robot.pace().0;
        let period = common.rate.map_or(Ok(1), |rate| {
            Bound::Positive.check("rate", rate)?;
            whole_steps("rate", 1.0 / rate, control_rate).map_err(|_| {
                let steps = control_rate / rate;
                let near = steps.floor().max(1.0);
                let [fast, slow] = [near, near + 1.0].map(|steps| control_rate / steps);
                Invalid::new(
                    "rate",
                    format!("is one reading in {steps:.3} control steps, which must be a whole number"),
                )
                .help(format!("at a control rate of {control_rate} Hz, the nearest are {fast} and {slow}"))
            })
        })?;

        let visuals = setting.scenery.visuals.iter();
        let mut sees: Vec<bool> = visuals
            .map(|visual| {
                common.groups.contains(&visual.group)
                    && (common.sees_robot || !setting.is_robot(visual.frame))
            })
            .collect();
        if let Some(patterns) = common.hide {
            let hidden = setting.shapes().find(patterns).map_err(|fault| fault.within("hide"))?;
            if !hidden.iter().any(|visual| sees[*visual]) {
                return Err(Invalid::new(
                    "hide",
                    "would do nothing, since the sensor does not see those anyway",
                ));
            }
            hidden.into_iter().for_each(|visual| sees[visual] = false);
        }
        if !sees.contains(&true) {
            return Err(Invalid::new("", "has nothing to see")
                .help("add something to the scene, or change `groups`, `hide` or `sees_robot`"));
        }
        Ok(Self { key: key.to_owned(), place, period, sees, clock: setting.clock })
    }

    /// The sensor's name in its table.
    pub(super) fn name(&self) -> &str {
        self.key.split_once('.').map_or("", |(_, name)| name)
    }

    /// The step of the last reading.
    pub(super) fn last_reading(&self, k: &Context<Trace>) -> Int<Trace> {
        let steps = self.clock.steps(k);
        if self.period == 1 { steps } else { steps - steps % self.period as i32 }
    }

    /// Whether it takes a reading at this step.
    pub(super) fn is_due(&self, k: &Context<Trace>) -> Mask<Trace> {
        if self.period == 1 { true.into() } else { self.last_reading(k).eq(self.clock.steps(k)) }
    }
}
