//! The robot and the things around it, as one model.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use rollcage_contract::settings::Invalid;
use rollcage_scene::model::{Frame, Pose, Transmission};
use rollcage_scene::scene::{Body, Entity, Geom};
use rollcage_scene::{Import, Model, Scene, Scenery, Source};

use super::config::ObjectConfig;
use super::objects::refusal;
use super::{SceneConfig, Shelf};
use crate::Names;

/// A scenario's whole scene, with its changes to the actuators and to the simulation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Composed {
    /// The model. What a part of the robot carries is listed among the robot's bodies.
    pub model: Model,
    /// The body that stands for the robot as a whole.
    pub base: usize,
    /// Where the robot's inertial sensor is.
    pub imu: Frame,
    /// Each file that it was made from, and where that was found.
    pub files: IndexMap<PathBuf, Source>,
    /// What the model was compiled from, which also says how it looks.
    pub(super) scene: Arc<Scene>,
    /// Each model's file, and how it was read.
    pub(super) imports: Vec<(PathBuf, Import)>,
    /// For each body, whether it is from the robot's file. The world is not.
    is_own: Vec<bool>,
    /// The joints to which the scenario has given gains.
    pub(super) servos: Vec<usize>,
}

impl Composed {
    /// Reads the files, each from the first of `shelves` that has it, or else from the disk.
    pub fn new(config: &SceneConfig, shelves: &[Shelf]) -> Result<Self, Invalid> {
        Self::furnished(config, shelves, |_| Ok(Vec::new()))
    }

    /// The same with all that `furnish` then adds. That returns the files that it names.
    pub fn furnished(
        config: &SceneConfig,
        shelves: &[Shelf],
        furnish: impl FnOnce(&mut Scene) -> Result<Vec<PathBuf>, Invalid>,
    ) -> Result<Self, Invalid> {
        let robot = config.robot.as_object();
        let mut scene = place_robot(&robot, config, shelves).map_err(|fault| fault.within("robot"))?;
        let own: HashSet<Entity> = scene.all::<Body>().skip(1).map(|(body, _)| body).collect();
        let mut tables = vec![("robot".to_owned(), &robot)];
        for (name, object) in &config.scene {
            let table = format!("scene.{name}");
            add(&mut scene, &table, name, object, shelves).map_err(|fault| fault.within(&table))?;
            tables.push((table, object));
        }
        let furniture = furnish(&mut scene)?;
        config.simulation.apply(&mut scene.options).map_err(|fault| fault.within("simulation"))?;

        let model = scene.compile().map_err(|error| {
            let names =
                |object: &ObjectConfig| object.paths().any(|path| error.origin.file.as_deref() == Some(path));
            match tables.iter().find(|(_, object)| names(object)) {
                Some((table, _)) => refusal(table, &format!("{table}.file"), &error),
                None => {
                    refusal("robot", if config.scene.is_empty() { "robot.file" } else { "scene" }, &error)
                }
            }
        })?;
        let is_copy =
            |object: &ObjectConfig| object.paths().any(|path| Shelf::with(path, shelves).is_of_copies());
        for (table, object) in tables.iter().filter(|(_, object)| !is_copy(object)) {
            let is_used = |feature: &&String| {
                model.warnings.iter().any(|said| said.contains(&format!("`{feature}` is waived")))
            };
            if let Some(feature) = object.waive.iter().find(|feature| !is_used(feature)) {
                return Err(Invalid::new(
                    &format!("{table}.waive"),
                    format!("would do nothing, since no `{feature}` is refused"),
                ));
            }
        }

        // The disk may have a file that a shelf has too, so only the shelves that were used count.
        let objects = || tables.iter().flat_map(|(_, object)| object.paths().map(move |path| (object, path)));
        let textures = tables.iter().filter_map(|(_, object)| object.texture.as_ref());
        let named = objects().map(|(_, path)| path).chain(textures).chain(&furniture);
        let used: Vec<Shelf> = named.map(|path| Shelf::with(path, shelves)).collect();
        let files =
            scene.files().into_iter().map(|path| (path.clone(), Shelf::with(&path, &used).source)).collect();
        let models = objects().filter(|(object, _)| object.is_model());
        let imports = models.map(|(object, path)| (path.clone(), object.import(path, shelves))).collect();
        let is_own = scene.all::<Body>().map(|(body, _)| own.contains(&body)).collect();
        let (scene, imu) = (Arc::new(scene), Frame::Body(0));
        let mut composed = Self { model, base: 0, imu, files, scene, imports, is_own, servos: Vec::new() };
        composed.fit(config).map_err(|fault| fault.within("robot"))?;
        Ok(composed)
    }

    /// How it looks. Visual meshes and textures are read only now.
    pub fn scenery(&self) -> Result<Scenery, Invalid> {
        self.scene.scenery(&self.model).map_err(|error| refusal("robot", "", &error))
    }

    /// The whole scene as one MJCF text, with what that can hold of its looks.
    pub fn to_mjcf(&self) -> String {
        self.scene.to_mjcf(&self.model)
    }

    /// Finds the base and the inertial sensor, and changes the actuators.
    fn fit(&mut self, config: &SceneConfig) -> Result<(), Invalid> {
        let model = &self.model;
        let own = || (0..model.bodies.len()).filter(|body| self.owns(*body));
        let first_moving = own().find(|body| !model.bodies[*body].joints.is_empty());
        let is_free = |body: &usize| {
            model.bodies[*body].joints.clone().any(|joint| model.joints[joint].kind.dofs() == 6)
        };
        let usual = first_moving.and_then(|body| Some(body).filter(is_free).or(model.lineage(body).last()));
        self.base = match &config.robot.base_body {
            Some(name) => Names::bodies(model).one(name).map_err(|fault| fault.within("base_body"))?,
            None => usual.or(own().next()).unwrap_or(0),
        };
        self.imu = match &config.robot.imu {
            Some(name) => (Names::sites(model).one(name).map(Frame::Site))
                .or_else(|fault| Names::bodies(model).one(name).map(Frame::Body).map_err(|_| fault))
                .map_err(|fault| fault.within("imu"))?,
            None => Frame::Body(self.base),
        };
        for (name, change) in &config.robot.actuators {
            self.servos.extend(
                change.apply(&mut self.model).map_err(|fault| fault.within(&format!("actuators.{name}")))?,
            );
        }
        Ok(())
    }

    /// Whether a body is from the robot's file.
    pub(super) fn owns(&self, body: usize) -> bool {
        self.is_own.get(body) == Some(&true)
    }

    /// Whether an actuator drives a part of the robot.
    pub fn owns_actuator(&self, actuator: usize) -> bool {
        let owns_joint = |joint: usize| self.owns(self.model.joints[joint].body);
        match self.model.actuators[actuator].transmission {
            Transmission::Joint(joint) => owns_joint(joint),
            Transmission::Tendon(tendon) => {
                self.model.tendons[tendon].joints.iter().any(|(joint, _)| owns_joint(*joint))
            }
            Transmission::Site(site) => self.owns(self.model.sites[site].body),
        }
    }

    /// The body that carries a frame, and where the frame is on it.
    pub fn place(&self, frame: Frame) -> (usize, Pose) {
        let Model { sites, geoms, .. } = &self.model;
        match frame {
            Frame::Site(site) => (sites[site].body, sites[site].pose),
            Frame::Geom(geom) => (geoms[geom].body, geoms[geom].pose),
            Frame::Body(body) | Frame::Inertial(body) => (body, Pose::identity()),
        }
    }

    /// The robot's hinges and slides.
    pub fn joints(&self) -> Vec<usize> {
        let joints = self.model.joints.iter().enumerate();
        joints
            .filter(|(_, joint)| self.owns(joint.body) && joint.kind.dofs() == 1)
            .map(|(at, _)| at)
            .collect()
    }
}

/// Whether a geom can touch another.
pub fn collides(model: &Model, geom: usize) -> bool {
    model.geoms[geom].contype | model.geoms[geom].conaffinity != 0
        || model.pairs.iter().any(|pair| pair.geoms.contains(&geom))
}

fn place_robot(robot: &ObjectConfig, config: &SceneConfig, shelves: &[Shelf]) -> Result<Scene, Invalid> {
    let name = config.robot.file.file_stem().unwrap_or_default().to_string_lossy();
    let (alone, placement) = (robot.load("robot", &name, shelves)?, robot.placement()?);
    if placement.pose == Pose::identity() {
        return Ok(alone);
    }
    let mut scene = Scene::new(&alone.name);
    scene.attach(alone, &placement).map_err(|error| refusal("robot", "position", &error))?;
    Ok(scene)
}

fn add(
    scene: &mut Scene,
    table: &str,
    name: &str,
    object: &ObjectConfig,
    shelves: &[Shelf],
) -> Result<(), Invalid> {
    let mut placement = object.placement()?;
    if object.is_model() {
        placement.prefix = format!("{name}/");
    } else if scene.find::<Body>(name).is_some() || scene.find::<Geom>(name).is_some() {
        return Err(Invalid::new("", format!("the scene has a body or geom called `{name}` already")));
    }
    scene
        .attach(object.load(table, name, shelves)?, &placement)
        .map_err(|error| refusal(table, "parent", &error))
}

#[cfg(test)]
mod tests {
    use rollcage_contract::settings;
    use serde_json::{Value, json};

    use super::*;
    use crate::articulated::ActionConfig;

    /// A scene whose file `robot.xml` holds `text`.
    fn compose(text: &str, config: Value) -> Result<Composed, Invalid> {
        let shelf = Source::memory([("robot.xml", text.as_bytes().to_vec())]).into();
        Composed::new(&settings::read(&config).unwrap(), &[shelf])
    }

    #[test]
    fn a_robot_keeps_the_parts_that_follow_what_it_carries() {
        let limb = |name| format!("<body name='{name}'><joint name='{name}'/><geom size='0.1'/></body>");
        let (left, right) = (limb("left"), limb("right"));
        let text = format!("<mujoco><worldbody><body name='trunk'>{left}{right}</body></worldbody></mujoco>");
        let load = json!({ "shape": "sphere", "size": 0.1, "parent": "left" });
        let scene = compose(&text, json!({ "robot": { "file": "robot.xml" }, "scene": { "load": load } }));
        let scene = scene.unwrap();
        let bodies = scene.model.bodies.iter().enumerate();
        let own: Vec<_> = bodies.filter(|(at, _)| scene.owns(*at)).map(|(_, body)| &body.name).collect();
        assert_eq!(own, ["trunk", "left", "right"]);
        assert_eq!(scene.joints(), [0, 1]);
    }

    #[test]
    fn a_scenario_can_waive_an_impossible_inertia() {
        let text = "<robot><link name='a'><inertial><mass value='1'/>\
                    <inertia ixx='1' iyy='1' izz='3'/></inertial></link></robot>";
        let waiving =
            |waive: Value| compose(text, json!({ "robot": { "file": "robot.xml", "waive": waive } }));
        let help = waiving(json!([])).unwrap_err().help.unwrap();
        assert!(help.ends_with(r#"--set robot.waive='["impossible-inertia"]'"#), "{help}");
        let warnings = waiving(json!(["impossible-inertia"])).unwrap().model.warnings;
        assert!(warnings.iter().any(|warning| warning.contains("are raised")), "{warnings:?}");
    }

    #[test]
    fn a_wheel_radius_without_a_twist_is_refused_though_no_actuator_is_named() {
        let text = "<mujoco><worldbody><body><joint/><geom size='0.1'/></body></worldbody></mujoco>";
        let mut scene = compose(text, json!({ "robot": { "file": "robot.xml" } })).unwrap();
        let action = json!({ "kind": "torque", "actuators": [], "wheel_radius": 0.1 });
        let action: ActionConfig = settings::read(&action).unwrap();
        assert_eq!(action.channels(&mut scene, None).unwrap_err().key, "wheel_radius");
    }
}
