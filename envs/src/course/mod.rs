//! What a task puts around any kind of robot: obstacles, gates, and the markers of its goals.

mod gates;
mod obstacles;

use indexmap::IndexMap;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Action, Contract};
use rollcage_driving::Car;
use rollcage_kernels::{Context, Device, Ints, Layout, Quat, Real, Reals, Stage, Trace, Vec3};
use rollcage_render::World;
use rollcage_sim::Clock;
use rollcage_sim::articulated::{Articulated, Carry};
use rollcage_sim::quadrotor::Quadrotor;
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, Vector};
use rollcage_sim::scene::scenery::{Figure, Material, Visual, linear};

use self::gates::Gates;
pub(crate) use self::gates::GatesConfig;
pub(crate) use self::obstacles::ObstacleConfig;
use self::obstacles::Obstacles;
use crate::command::CommandConfig;
use crate::robot::{Order, Robot};
use crate::scope::Vocabulary;
use crate::swarm::Swarm;
use crate::{Scope, TaskConfig};

/// The group of the goals' markers, which sensors do not show.
const MARKERS: i32 = 4;

type Point = Vec3<Trace>;

/// A robot among the things that its physics does not know.
pub(crate) struct Course {
    robot: Box<dyn Robot>,
    obstacles: Vec<Obstacles>,
    gates: Option<Gates>,
    goals: IndexMap<String, CommandConfig>,
}

impl Course {
    pub(crate) fn new(
        robot: Box<dyn Robot>,
        config: &TaskConfig,
        clock: Clock,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let dt = 1.0 / robot.pace().0;
        let obstacles =
            config.obstacles.iter().map(|(name, table)| Obstacles::new(name, table, clock, dt, state));
        let obstacles = obstacles.collect::<Result<_, _>>()?;
        let gates = config.gates.as_ref().map(|gates| Gates::new(gates, clock, state)).transpose();
        let gates = gates.map_err(|fault| fault.within("gates"))?;
        Ok(Self { robot, obstacles, gates, goals: config.commands.clone() })
    }

    /// Places the obstacles and the gates, once the robot and the goals have their places.
    fn lay_out(&self, scope: &Scope<'_>) {
        if !self.obstacles.is_empty() {
            let kept_clear: Vec<Point> = self
                .goals
                .keys()
                .map(String::as_str)
                .chain(["base"])
                .map(|name| position_of(scope, name))
                .collect();
            self.obstacles.iter().for_each(|obstacles| obstacles.place(scope.context(), &kept_clear));
        }
        self.gates.iter().for_each(|gates| gates.place(scope));
    }
}

impl Robot for Course {
    fn name_quantities(&self, vocabulary: &mut Vocabulary) {
        self.robot.name_quantities(vocabulary);
        obstacles::add_quantities(&self.obstacles, &mut vocabulary.quantities);
        self.gates.iter().for_each(|gates| gates.add_quantities(&mut vocabulary.quantities));
    }

    fn disturb(&self, scope: &Scope<'_>, begins: bool) -> Result<(), Invalid> {
        if begins {
            self.lay_out(scope);
        }
        self.robot.disturb(scope, begins)?;
        if !begins {
            self.gates.iter().for_each(|gates| gates.before_step(scope));
        }
        Ok(())
    }

    fn scenery(&self) -> Result<Scenery, Invalid> {
        let mut scenery = self.robot.scenery()?;
        self.obstacles.iter().for_each(|obstacles| obstacles.draw(&mut scenery));
        self.gates.iter().for_each(|gates| gates.draw(&mut scenery));
        for (name, goal) in &self.goals {
            let (position, radius) = goal.marker();
            scenery.materials.push(marker_material());
            let (frame, size) = (add_frame(&mut scenery, position), Vector::new(radius, 0.0, 0.0));
            let ball = Visual::new(
                &format!("commands.{name}"),
                frame,
                Figure::Sphere,
                size,
                scenery.materials.len() - 1,
            );
            scenery.visuals.push(Visual { group: MARKERS, ..ball });
        }
        Ok(scenery)
    }

    fn pose(&self, scope: &Scope<'_>, scenery: &Scenery, world: &mut World) {
        self.robot.pose(scope, scenery, world);
        self.obstacles.iter().for_each(|obstacles| obstacles.pose(scope.context(), scenery, world));
        self.gates.iter().for_each(|gates| gates.pose(scope.context(), scenery, world));
        for name in self.goals.keys() {
            let marker = &scenery.visuals[visual_named(scenery, &format!("commands.{name}"))];
            world.frames[marker.frame].position = position_of(scope, name);
        }
    }

    fn pace(&self) -> (f64, usize) {
        self.robot.pace()
    }

    fn action(&self) -> Action {
        self.robot.action()
    }

    fn moving_parts(&self) -> Vec<(&'static str, Reals)> {
        self.robot.moving_parts()
    }

    fn circumstances(&self) -> Vec<(String, Reals)> {
        self.robot.circumstances()
    }

    fn start_strength(&self) -> Option<&str> {
        self.robot.start_strength()
    }

    fn warnings(&self) -> Vec<String> {
        self.robot.warnings()
    }

    fn reset(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) -> Vec<f64> {
        self.robot.reset(k, strength)
    }

    fn command(&self, k: &Context<Trace>, action: &[Real<Trace>], carry: Option<Carry>) {
        self.robot.command(k, action, carry);
    }

    fn orders(&self) -> Vec<Order> {
        self.robot.orders()
    }

    fn translate(
        &self,
        k: &Context<Trace>,
        action: &[Real<Trace>],
        carry: Option<Carry>,
    ) -> Vec<Real<Trace>> {
        self.robot.translate(k, action, carry)
    }

    fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>]) {
        self.robot.obey(k, orders);
    }

    fn stage(&self, device: &Device) -> Stage {
        self.robot.stage(device)
    }

    fn mount(&self, name: &str) -> Result<(usize, Pose), Invalid> {
        self.robot.mount(name)
    }

    fn owns(&self, frame: usize) -> bool {
        self.robot.owns(frame)
    }

    fn describe(&self, contract: &mut Contract) {
        self.robot.describe(contract);
    }

    fn scratch_values(&self, device: &Device) -> usize {
        self.robot.scratch_values(device)
    }

    fn overflow(&self) -> Option<(Ints, usize)> {
        self.robot.overflow()
    }

    fn articulated(&self) -> Option<&Articulated> {
        self.robot.articulated()
    }

    fn quadrotor(&self) -> Option<&Quadrotor> {
        self.robot.quadrotor()
    }

    fn swarm(&self) -> Option<&Swarm> {
        self.robot.swarm()
    }

    fn car(&self) -> Option<&Car> {
        self.robot.car()
    }
}

/// Where the base or a goal is.
fn position_of(scope: &Scope<'_>, name: &str) -> Point {
    let position =
        scope.lookup(&format!("{name}.position")).ok().flatten().and_then(|value| value.vec3().ok());
    position.expect("every robot has a base, and every goal a position")
}

/// From a draw between 0 and 1 to one between −`range` and `range`.
fn spread(draw: Real<Trace>, range: f64) -> Real<Trace> {
    draw.mul_add(2.0, -1.0) * range
}

/// A vector of the world, seen from a frame whose x axis is the level unit vector `ahead`.
fn seen_along(ahead: Point, vector: Point) -> Point {
    Vec3::new(ahead.dot(vector), ahead.cross(vector).z, vector.z)
}

/// The rotation about z that takes x to the level unit vector `ahead`.
fn facing(ahead: Point) -> Quat<Trace> {
    Quat::from_axis_angle(Vec3::new(0.0, 0.0, 1.0), ahead.y.atan2(ahead.x))
}

/// A spread must leave its number positive.
fn check_spread(key: &str, range: f64, middle: f64) -> Result<(), Invalid> {
    Bound::NonNegative.check(key, range)?;
    if range < middle {
        Ok(())
    } else {
        Err(Invalid::new(key, format!("must be less than {middle}, not {range}")))
    }
}

fn check_color(color: &[f64; 3]) -> Result<(), Invalid> {
    Bound::Between(0.0, 1.0).check_all("color", color)
}

/// The glowing green of the ball at a goal.
pub(crate) fn marker_material() -> Material {
    Material { emission: [0.02, 0.3, 0.08], ..Material::colored([0.05, 0.6, 0.15]) }
}

/// Adds a material of an sRGB colour.
fn add_paint(scenery: &mut Scenery, color: [f64; 3]) -> usize {
    scenery.materials.push(Material::colored(color.map(linear)));
    scenery.materials.len() - 1
}

fn add_frame(scenery: &mut Scenery, position: [f64; 3]) -> usize {
    scenery.frames.push(Vector::from(position).into());
    scenery.frames.len() - 1
}

/// One of the course's visuals. They follow the robot's, whose names may be anything.
fn visual_named(scenery: &Scenery, name: &str) -> usize {
    scenery.visuals.iter().rposition(|visual| visual.name == name).expect("the scenery is this course's")
}
