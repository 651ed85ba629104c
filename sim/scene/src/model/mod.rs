//! The flat, constant model that physics runs on.
//!
//! Everything is in SI units and radians, with defaults applied and references resolved to positions
//! in the model's lists. The lists are in MuJoCo's order, and each field means what it does there.

mod drive;
mod inertia;
mod options;
mod sensor;
mod shape;
mod tree;

pub use self::drive::{Activation, Actuator, Equality, EqualityKind, MotorCurve, Tendon, Transmission};
pub(crate) use self::inertia::principal_axes;
pub use self::options::{Cone, Flags, Integrator, Options};
pub use self::sensor::{Frame, Sensor, SensorKind};
pub use self::shape::{Geom, HeightField, Hull, Mesh, Pair, Shape, Site, Surface};
pub use self::tree::{Body, Choice, Inertial, Joint, JointKind, Limit, Softness};

/// A point or a direction.
pub type Vector = nalgebra::Vector3<f64>;
/// A rotation.
pub type Rotation = nalgebra::UnitQuaternion<f64>;
/// A frame, as seen from its parent.
pub type Pose = nalgebra::Isometry3<f64>;

/// The rotation of a quaternion's w, x, y and z, which may have any length. Zeros give no rotation.
pub fn rotation_from(numbers: &[f64]) -> Rotation {
    let quaternion = nalgebra::Quaternion::new(numbers[0], numbers[1], numbers[2], numbers[3]);
    Rotation::try_new(quaternion, 0.0).unwrap_or_default()
}

/// The frame of a position and a quaternion.
pub fn pose_from(numbers: &[f64]) -> Pose {
    Pose::from_parts(Vector::from_column_slice(&numbers[..3]).into(), rotation_from(&numbers[3..]))
}

/// A frame's position and quaternion.
pub(crate) fn pose_numbers(pose: &Pose) -> [f64; 7] {
    let (at, turn) = (pose.translation, pose.rotation);
    [at.x, at.y, at.z, turn.w, turn.i, turn.j, turn.k]
}

/// A whole scene, ready to simulate. What has no name has an empty one.
#[derive(Clone, Debug, Default)]
pub struct Model {
    /// The name that its file gives it.
    pub name: String,
    /// Time, gravity, air and the friction cone.
    pub options: Options,
    /// Depth first. The first is the world.
    pub bodies: Vec<Body>,
    /// In the order of their bodies.
    pub joints: Vec<Joint>,
    /// In the order of their bodies.
    pub geoms: Vec<Geom>,
    /// The geoms that each of the scene's became: one, its convex parts, or none if its mesh is missing.
    pub pieces: Vec<std::ops::Range<usize>>,
    /// In the order of their bodies.
    pub sites: Vec<Site>,
    /// What [`Shape::Convex`] and [`Shape::Concave`] refer to.
    pub meshes: Vec<Mesh>,
    /// What [`Shape::HeightField`] refers to.
    pub height_fields: Vec<HeightField>,
    /// Geoms that collide whatever the filters say, with parameters of their own.
    pub pairs: Vec<Pair>,
    /// Bodies that do not collide with each other.
    pub excludes: Vec<[usize; 2]>,
    /// Bodies whose shape differs between worlds.
    pub choices: Vec<Choice>,
    /// Weighted sums of joint positions.
    pub tendons: Vec<Tendon>,
    /// Constraints that close loops or couple joints.
    pub equalities: Vec<Equality>,
    /// One for each control.
    pub actuators: Vec<Actuator>,
    /// In the order of their readings.
    pub sensors: Vec<Sensor>,
    /// The state in which the model is drawn: MuJoCo's `qpos0`, at rest.
    pub drawn: Keyframe,
    /// Named states.
    pub keyframes: Vec<Keyframe>,
    /// What is odd about the files, though the model can run.
    pub warnings: Vec<String>,
}

/// A whole state. Each list has its full length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keyframe {
    /// Its name.
    pub name: String,
    /// In s.
    pub time: f64,
    /// Joint positions.
    pub qpos: Vec<f64>,
    /// Joint velocities.
    pub qvel: Vec<f64>,
    /// One for each actuator that has an [`Activation`].
    pub act: Vec<f64>,
    /// One for each actuator.
    pub ctrl: Vec<f64>,
    /// One for each mocap body.
    pub mocap: Vec<Pose>,
}

impl Model {
    /// How many position coordinates there are.
    pub fn nq(&self) -> usize {
        self.joints.last().map_or(0, |joint| joint.qpos + joint.kind.positions())
    }

    /// How many degrees of freedom there are.
    pub fn nv(&self) -> usize {
        self.joints.last().map_or(0, |joint| joint.dof + joint.kind.dofs())
    }

    /// How many values the sensors give together.
    pub fn readings(&self) -> usize {
        self.sensors.iter().map(|sensor| sensor.kind.size()).sum()
    }

    /// The mass of all the bodies, in kg.
    pub fn mass(&self) -> f64 {
        self.bodies.iter().map(|body| body.inertial.mass).sum()
    }

    /// A body, its parent, and so on up to the world, which is left out.
    pub fn lineage(&self, body: usize) -> impl Iterator<Item = usize> + '_ {
        std::iter::successors(Some(body), |body| Some(self.bodies[*body].parent))
            .take_while(|body| *body != 0)
    }

    /// A body and all that it carries, which follow it in the list.
    pub fn subtree(&self, body: usize) -> std::ops::Range<usize> {
        body..body + 1 + self.bodies[body + 1..].iter().take_while(|other| other.parent >= body).count()
    }

    /// The mass of a body and of all that it carries, in kg.
    pub fn subtree_mass(&self, body: usize) -> f64 {
        self.bodies[self.subtree(body)].iter().map(|body| body.inertial.mass).sum()
    }

    /// The geoms of a body, and perhaps of all that it carries.
    pub fn geoms_of(&self, body: usize, subtree: bool) -> Vec<usize> {
        let bodies = if subtree { self.subtree(body) } else { body..body + 1 };
        (0..self.geoms.len()).filter(|geom| bodies.contains(&self.geoms[*geom].body)).collect()
    }

    /// Where each body is in the world, as drawn.
    pub fn drawn_poses(&self) -> Vec<Pose> {
        let mut poses: Vec<Pose> = Vec::with_capacity(self.bodies.len());
        for body in &self.bodies {
            poses.push(poses.get(body.parent).map_or(body.pose, |parent| parent * body.pose));
        }
        poses
    }

    /// The nearest body of its [`lineage`](Self::lineage) that has a joint, or else the world. Bodies
    /// that share it move as one.
    pub fn weld(&self, body: usize) -> usize {
        self.lineage(body).find(|body| !self.bodies[*body].joints.is_empty()).unwrap_or(0)
    }
}
