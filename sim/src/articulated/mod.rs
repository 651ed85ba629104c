//! A robot of bodies and joints in a scene, as a task drives it. `docs/articulated.md` describes its settings.

mod action;
mod actuators;
mod batch;
mod compose;
mod config;
mod control;
mod delay;
mod hidden_friction;
mod objects;
mod posing;
mod randomize;
mod shelf;
mod simulation;
mod start;
mod tool;
mod wheels;

use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::Action;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Device, Layout, Real, Reals, Stage, Trace};
use rollcage_rigid::{Physics, Property, Push, Varied};
use rollcage_scene::model::{Frame, Keyframe, Pose, Sensor, SensorKind, Shape, Site, Vector};

pub use self::action::{ActionConfig, actuator_name};
pub use self::actuators::ActuatorConfig;
pub use self::batch::{Bare, Batch, Faults, Job, is_unsound};
pub use self::compose::{Composed, collides};
pub use self::config::{ObjectConfig, RobotConfig, SceneConfig};
pub use self::control::{Aim, Carry, Control};
use self::delay::Delay;
pub use self::objects::{centered_mesh, is_mesh};
pub use self::posing::body_poses;
use self::randomize::Randomizer;
pub use self::randomize::{Draw, PARAMETERS};
pub use self::shelf::Shelf;
pub use self::simulation::SimulationConfig;
use self::start::Start;
pub use self::start::StartConfig;
pub use self::tool::{Tool, Turning};
use crate::draw::uniform;
use crate::{Clock, Randomization};

/// What a task asks of its scene.
#[derive(Clone, Copy)]
pub struct Demands<'a> {
    /// How time is stepped.
    pub simulation: &'a SimulationConfig,
    /// What the policy commands.
    pub action: &'a ActionConfig,
    /// The time from an action to its effect, in s.
    pub delay: f64,
    /// How an episode begins.
    pub start: &'a StartConfig,
    /// What an episode draws anew.
    pub randomize: &'a IndexMap<String, Randomization>,
    /// What else differs between worlds, and is set by the task itself.
    pub varied: &'a [Varied],
    /// The bodies that forces are applied to.
    pub pushes: &'a [Push],
    /// What physics is to measure at each step. It measures nothing else.
    pub sensors: &'a [SensorKind],
    /// How many of its contacts it is to list.
    pub listed_contacts: usize,
}

/// The constant model.
pub struct Articulated {
    /// The scene, with its actuators fitted to the action, and with its files' sensors.
    pub scene: Composed,
    /// Its physics, whose sensors are those that were demanded.
    pub physics: Physics,
    /// Actions a second.
    pub control_rate: f64,
    /// Physics steps in a control step.
    pub substeps: usize,
    /// A site of the physics' model, where the inertial sensor is.
    pub imu_site: usize,
    /// Another, where the end effector is.
    pub tool_site: Option<usize>,
    /// What the policy's outputs do.
    pub control: Control,
    /// In the order of physics' fields for them.
    varied: Vec<Property>,
    delay: Option<Delay>,
    start: Start,
    randomizer: Randomizer,
    clock: Clock,
}

impl Articulated {
    /// Checks the settings, and adds the scene's fields to `layout`.
    pub fn new(
        mut scene: Composed,
        demands: Demands<'_>,
        clock: Clock,
        layout: &mut Layout,
    ) -> Result<Self, Invalid> {
        let within = |table: &'static str| move |fault: Invalid| fault.within(table);
        let (control_rate, substeps) =
            demands.simulation.pace(scene.model.options.timestep).map_err(within("simulation"))?;
        let tool = demands.action.tool.as_ref().map(|tool| Tool::new(tool, &scene));
        let mut tool = tool.transpose().map_err(within("action.tool"))?;
        let channels = demands.action.channels(&mut scene, tool.as_ref()).map_err(within("action"))?;
        let start = Start::new(demands.start, &scene).map_err(within("start"))?;
        tool.iter_mut().for_each(|tool| tool.rest_at(&start.key));
        let control = Control::new(demands.action, (tool, channels), &scene.model, &start.key)
            .map_err(within("action"))?;
        let mut tables = demands.randomize.clone();
        let delay = (demands.delay, tables.shift_remove(delay::NAME));
        let randomizer =
            Randomizer::new(&tables, demands.varied, &scene, layout).map_err(within("randomize"))?;

        let mut model = scene.model.clone();
        let mut add_site = |(body, pose): (usize, Pose)| {
            let size = Vector::repeat(0.005);
            model.sites.push(Site { name: String::new(), body, shape: Shape::Sphere, size, pose });
            model.sites.len() - 1
        };
        let imu_site =
            if let Frame::Site(site) = scene.imu { site } else { add_site(scene.place(scene.imu)) };
        let tool_site = control.tool.as_ref().map(|tool| add_site(tool.mount));
        let sensor = |kind: &SensorKind| Sensor { name: String::new(), kind: kind.clone(), cutoff: None };
        model.sensors = demands.sensors.iter().map(sensor).collect();
        let mut settings = demands.simulation.settings();
        (settings.varied, settings.pushes) =
            ([&randomizer.varied, demands.varied].concat(), demands.pushes.to_vec());
        settings.listed_contacts = demands.listed_contacts;
        let varied = settings.varied.iter().map(|varied| varied.property).collect();
        let physics = Physics::new(Arc::new(model), &settings, layout)
            .map_err(|error| Invalid::new("robot.file", error))?;
        let pace = (scene.model.options.timestep, substeps);
        Ok(Self {
            delay: Delay::new((delay.0, delay.1.as_ref()), pace, physics.state().ctrl, layout)?,
            scene,
            physics,
            control_rate,
            substeps,
            imu_site,
            tool_site,
            control,
            varied,
            start,
            randomizer,
            clock,
        })
    }

    /// What the policy commands.
    pub fn action(&self) -> &Action {
        &self.control.action
    }

    /// The state about which episodes begin.
    pub fn default_pose(&self) -> &Keyframe {
        &self.start.key
    }

    /// The tables of `randomize`.
    pub fn draws(&self) -> &[Draw] {
        &self.randomizer.draws
    }

    /// What the values of a draw set in physics: rows of the state, and their values.
    pub fn effects(&self, draw: &Draw, values: &[f64]) -> Vec<(Reals, f64)> {
        let varied = &self.physics.state().varied;
        let of_value = |(effects, value): (&Vec<(usize, usize, f64)>, &f64)| -> Vec<_> {
            effects.iter().map(|(at, row, factor)| (varied[*at].slice(*row, 1), value * factor)).collect()
        };
        draw.effects.iter().zip(values).flat_map(of_value).collect()
    }

    /// Where a world has its own values of a property, if it does.
    pub fn varied(&self, property: Property) -> Option<Reals> {
        let at = self.varied.iter().position(|varied| *varied == property)?;
        Some(self.physics.state().varied[at])
    }

    /// Whether a body is from the robot's file.
    pub fn owns(&self, body: usize) -> bool {
        self.scene.owns(body)
    }

    /// What is odd about the scene, though it can be simulated.
    pub fn warnings(&self) -> Vec<String> {
        [&self.scene.model.warnings[..], &self.randomizer.warnings].concat()
    }

    /// Hands over the next action, whose values are from −1 to 1.
    pub fn command(&self, k: &Context<Trace>, action: &[Real<Trace>], carry: Option<Carry>) {
        self.obey(k, &self.control.translate(k, action, self.physics.state(), carry));
    }

    /// Hands over what [`Control::translate`] gives.
    pub fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>]) {
        self.control.obey(k, orders, self.physics.state());
        self.delay.iter().for_each(|delay| delay.push(k));
    }

    /// The stage that takes one control step.
    pub fn stage(&self, device: &Device) -> Stage {
        match &self.delay {
            Some(delay) => {
                self.physics.step_with(device, self.substeps, Some(&|k, step| delay.deliver(k, step)))
            }
            None => self.physics.step(device, self.substeps),
        }
    }

    /// Where there is a delay, the stage that sets the controls for one physics step of a control step.
    pub fn delivery(&self, substep: usize) -> Option<Stage> {
        self.delay.as_ref().map(|delay| Stage::recorded("deliver", |k| delay.deliver(k, substep)))
    }

    /// Draws the parameters and a start state, after the clock has restarted. `strength` gives that of a
    /// table, by its key.
    pub fn reset(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) {
        let (model, state, stream) = (&self.scene.model, self.physics.state(), self.clock.stream(k));
        self.physics.reset(k, &self.start.key);
        self.randomizer.draw(k, state, stream, strength);
        for (number, (choice, field)) in model.choices.iter().zip(&state.choices).enumerate() {
            let count = choice.inertials.len();
            k.set(
                *field,
                0,
                (uniform(stream, "start.choice", number) * count as f64).to_int().min(count as i32 - 1),
            );
        }
        self.start.draw(k, model, state, stream, strength("start"));
        self.delay.iter().for_each(|delay| delay.reset(k, stream, strength("randomize.action_delay")));
    }
}
