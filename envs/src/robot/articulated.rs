//! A robot from a file, in its scene.

use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_contract::{Action, Contract, Drive, Joint};
use rollcage_kernels::{Context, Device, Ints, Layout, Real, Reals, Stage, Trace, Vec3};
use rollcage_render::World;
use rollcage_sim::articulated::{
    ActionConfig, Articulated, Carry, Composed, Demands, ObjectConfig, RobotConfig, SceneConfig,
    SimulationConfig, StartConfig,
};
use rollcage_sim::rigid::{Property, Push};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Frame, Pose, SensorKind};
use rollcage_sim::{Clock, Names, links};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::forces::{Force, ForceConfig, Mocap, MocapConfig};
use super::{Order, OrderKind, Parts, Robot};
use crate::quantity::check_name;
use crate::scope::Vocabulary;
use crate::tabletop::Tabletop;
use crate::task::{LISTED_CONTACTS, movable_bodies};
use crate::{Quantity, Scope, TaskConfig};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ArticulatedTables {
    robot: RobotConfig,
    /// What else is in the world. Give one of `shape`, `file` and `files`. A shape or a mesh is a body and a
    /// geom called NAME; the names in a model get the prefix `NAME/`.
    #[serde(default)]
    scene: IndexMap<String, ObjectConfig>,
    #[serde(default)]
    simulation: SimulationConfig,
    #[serde(default)]
    pub(super) action: ActionConfig,
    #[serde(default)]
    start: StartConfig,
    /// Forces on bodies: the sum of an expression and of random pushes. Each gives the quantities
    /// `forces.NAME.force` and `forces.NAME.torque`.
    #[serde(default)]
    forces: IndexMap<String, ForceConfig>,
    /// Where the mocap body NAME is put, when an episode begins and before each step.
    #[serde(default)]
    mocap: IndexMap<String, MocapConfig>,
}

impl ArticulatedTables {
    pub(super) fn scene_config(&self) -> SceneConfig {
        SceneConfig {
            robot: self.robot.clone(),
            scene: self.scene.clone(),
            simulation: self.simulation.clone(),
        }
    }

    /// Refuses another place for what the tabletop places.
    fn leave_alone(&self, tabletop: &Tabletop, scene: &Composed) -> Result<(), Invalid> {
        let placed = Names::bodies(&scene.model).only("body", |body| tabletop.places(body));
        let starts = self.start.bodies.keys().map(|pattern| ("start.bodies", pattern));
        let mut patterns = starts.chain(self.mocap.keys().map(|name| ("mocap", name)));
        patterns.find(|(_, pattern)| placed.matching(pattern).is_ok()).map_or(Ok(()), |(table, pattern)| {
            Err(Invalid::new(&format!("{table}.{pattern}"), "names a body that `tabletop` places"))
        })
    }

    pub(super) fn build(
        &self,
        scene: &Composed,
        config: &TaskConfig,
        sensors: &[SensorKind],
        clock: Clock,
        state: &mut Layout,
    ) -> Result<Box<dyn Robot>, Invalid> {
        let randomize = &config.randomize;
        randomize.keys().try_for_each(|name| check_name("randomize", name))?;
        self.forces.keys().try_for_each(|name| check_name("forces", name))?;
        let pushes = self
            .forces
            .iter()
            .map(|(name, force)| force.push(scene).map_err(|fault| fault.within(&format!("forces.{name}"))));
        let mut pushes = pushes.collect::<Result<Vec<_>, _>>()?;
        if config.is_hands_on {
            pushes.extend(movable_bodies(&scene.model).map(|body| Push { body, in_body_frame: false }));
        }
        let Self { simulation, action, start, .. } = self;
        let tabletop =
            config.tabletop.as_ref().map(|config| Tabletop::new(config, &scene.model, clock, state));
        let tabletop = tabletop.transpose().map_err(|fault| fault.within("tabletop"))?;
        tabletop.iter().try_for_each(|tabletop| self.leave_alone(tabletop, scene))?;
        let varied = &tabletop.as_ref().map(|tabletop| tabletop.varied(&scene.model)).unwrap_or_default();
        let delay = self.robot.action_delay.unwrap_or(0.0);
        let (pushes, listed_contacts) = (&pushes, if config.is_hands_on { LISTED_CONTACTS } else { 0 });
        let demands =
            Demands { simulation, action, delay, start, randomize, varied, pushes, sensors, listed_contacts };
        let robot = Articulated::new(scene.clone(), demands, clock, state)?;

        let fields = self.forces.iter().zip(&robot.physics.state().pushes);
        let forces =
            fields.map(|((name, config), field)| Force::new(name, config, *field, robot.control_rate, clock));
        let mocaps = self.mocap.iter().map(|(name, config)| Mocap::new(name, config, &robot));
        let (forces, mocaps) = (forces.collect::<Result<_, _>>()?, mocaps.collect::<Result<_, _>>()?);
        Ok(Box::new(InScene {
            robot: Arc::new(robot),
            forces,
            mocaps,
            tabletop: tabletop.map(Arc::new),
            start_strength: start.strength.clone(),
        }))
    }
}

struct InScene {
    robot: Arc<Articulated>,
    forces: Vec<Force>,
    mocaps: Vec<Mocap>,
    tabletop: Option<Arc<Tabletop>>,
    start_strength: Option<String>,
}

impl Robot for InScene {
    fn pace(&self) -> (f64, usize) {
        (self.robot.control_rate, self.robot.substeps)
    }

    fn action(&self) -> Action {
        self.robot.action().clone()
    }

    fn name_quantities(&self, vocabulary: &mut Vocabulary) {
        let parts = Parts(Arc::clone(&self.robot));
        vocabulary.quantities.extend(parts.whole());
        for draw in self.robot.draws() {
            let quantity = Quantity::stored("This world's values of the parameter.", draw.unit, draw.field);
            vocabulary.quantities.insert(format!("robot.{}", draw.name), quantity.privileged());
        }
        self.forces.iter().for_each(|force| force.add_quantities(&mut vocabulary.quantities));
        self.tabletop.iter().for_each(|tabletop| tabletop.add_quantities(&mut vocabulary.quantities));
        vocabulary.parts = Some(parts);
    }

    fn moving_parts(&self) -> Vec<(&'static str, Reals)> {
        let state = self.robot.physics.state();
        [("state.qpos", state.qpos), ("state.qvel", state.qvel), ("state.act", state.act)]
            .into_iter()
            .filter(|(_, field)| !field.is_empty())
            .collect()
    }

    fn circumstances(&self) -> Vec<(String, Reals)> {
        let state = self.robot.physics.state();
        let given = [("state.ctrl".to_owned(), state.ctrl), ("state.mocap".to_owned(), state.mocap)];
        let draws = self.robot.draws().iter().map(|draw| (format!("robot.{}", draw.name), draw.field));
        let forces = self.forces.iter().flat_map(Force::fields);
        given.into_iter().chain(draws).chain(forces).filter(|(_, field)| !field.is_empty()).collect()
    }

    fn start_strength(&self) -> Option<&str> {
        self.start_strength.as_deref()
    }

    fn warnings(&self) -> Vec<String> {
        self.robot.warnings()
    }

    fn reset(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) -> Vec<f64> {
        self.robot.reset(k, strength);
        self.tabletop.iter().for_each(|tabletop| tabletop.reset(k, &self.robot));
        self.robot.action().neutral.clone()
    }

    fn command(&self, k: &Context<Trace>, action: &[Real<Trace>], carry: Option<Carry>) {
        self.robot.command(k, action, carry);
    }

    fn orders(&self) -> Vec<Order> {
        let all = self.robot.control.orders(&self.robot.scene.model, self.robot.default_pose()).into_iter();
        all.map(|(name, unit, Drive { kind, kp, kd, .. }, rest)| {
            let holds = matches!(kind.into(), OrderKind::Position | OrderKind::Control);
            Order {
                name,
                unit: unit.to_owned(),
                kind: kind.into(),
                rest,
                stop: (!holds).then_some(0.0),
                kp,
                kd,
            }
        })
        .collect()
    }

    fn translate(
        &self,
        k: &Context<Trace>,
        action: &[Real<Trace>],
        carry: Option<Carry>,
    ) -> Vec<Real<Trace>> {
        self.robot.control.translate(k, action, self.robot.physics.state(), carry)
    }

    fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>]) {
        self.robot.obey(k, orders);
    }

    fn stage(&self, device: &Device) -> Stage {
        self.robot.stage(device)
    }

    fn scenery(&self) -> Result<Scenery, Invalid> {
        let mut scenery = self.robot.scene.scenery()?;
        self.tabletop.iter().for_each(|tabletop| tabletop.add_textures(&mut scenery));
        Ok(scenery)
    }

    fn pose(&self, scope: &Scope<'_>, scenery: &Scenery, world: &mut World) {
        let (k, snapshot, model) = (scope.context(), scope.snapshot(), &self.robot.scene.model);
        for body in 1..model.bodies.len() {
            world.frames[body].position = snapshot.frame(Frame::Body(body)).position;
            world.frames[body].rotation = snapshot.orientation(Frame::Body(body));
        }
        for (visual, look) in scenery.visuals.iter().zip(&mut world.visuals) {
            if let Some(field) = visual.geom.and_then(|geom| self.robot.varied(Property::Size(geom))) {
                look.size = Vec3::from_fn(|axis| k.get(field, axis));
            }
            if let Some([choice, alternative]) = visual.alternative {
                let is_chosen = k.get(self.robot.physics.state().choices[choice], 0).eq(alternative as i32);
                look.shown &= is_chosen;
            }
        }
        self.tabletop.iter().for_each(|tabletop| tabletop.paint(k, scenery, world));
    }

    fn mount(&self, name: &str) -> Result<(usize, Pose), Invalid> {
        let model = &self.robot.scene.model;
        let sites = model.sites.iter().enumerate().map(|(at, site)| (site.name.as_str(), Frame::Site(at)));
        // A part that the files call `base` comes before the robot's base.
        let parts: Vec<_> = links(model)
            .into_iter()
            .chain(sites)
            .chain([("base", Frame::Body(self.robot.scene.base))])
            .collect();
        let at = Names::new("body or site", parts.iter().map(|part| part.0).enumerate()).one(name)?;
        Ok(self.robot.scene.place(parts[at].1))
    }

    fn owns(&self, frame: usize) -> bool {
        self.robot.owns(frame)
    }

    fn disturb(&self, scope: &Scope<'_>, begins: bool) -> Result<(), Invalid> {
        // All are worked out from the same state, before any of them changes it.
        let forces = self.forces.iter().filter(|_| !begins).map(|force| force.values(scope));
        let values = forces
            .chain(self.mocaps.iter().map(|mocap| mocap.values(scope)))
            .collect::<Result<Vec<_>, _>>()?;
        for (field, values) in values {
            values.into_iter().enumerate().for_each(|(row, value)| scope.context().set(field, row, value));
        }
        Ok(())
    }

    fn describe(&self, contract: &mut Contract) {
        let (scene, pose) = (&self.robot.scene, self.robot.default_pose());
        let joints = scene.joints().into_iter().map(|joint| &scene.model.joints[joint]);
        contract.joints = joints.map(|joint| Joint::new(&joint.name, pose.qpos[joint.qpos])).collect();
        contract.texts.extend(self.tabletop.iter().map(|tabletop| tabletop.text()));
        contract.imu = match scene.imu {
            Frame::Site(site) => Some(scene.model.sites[site].name.clone()),
            Frame::Body(body) => Some(scene.model.bodies[body].name.clone()),
            _ => None,
        };
    }

    fn scratch_values(&self, device: &Device) -> usize {
        self.robot.physics.scratch_values(device)
    }

    fn overflow(&self) -> Option<(Ints, usize)> {
        Some((self.robot.physics.state().overflow, self.robot.physics.contact_capacity()))
    }

    fn articulated(&self) -> Option<&Articulated> {
        Some(&self.robot)
    }
}
