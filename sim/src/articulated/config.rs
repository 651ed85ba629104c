//! An articulated robot and its surroundings, as a scenario describes them.

use std::path::PathBuf;

use indexmap::IndexMap;
use nalgebra::Quaternion;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_scene::model::{Pose, Rotation, Vector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ActuatorConfig, SimulationConfig};

/// The tables of a scenario that make its physical scene.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SceneConfig {
    /// A robot from a file.
    pub robot: RobotConfig,
    /// What else is in the world: further models, meshes, primitives and a floor.
    #[serde(default)]
    pub scene: IndexMap<String, ObjectConfig>,
    /// How time is stepped. What is not given is as the robot's file has it.
    #[serde(default)]
    pub simulation: SimulationConfig,
}

/// A robot from a file.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RobotConfig {
    /// The kind of robot. It follows from `file`.
    #[serde(default)]
    pub kind: Kind,
    /// MJCF, URDF or xacro, from the folder of the scenario that names it; or a shipped model's name.
    pub file: PathBuf,
    /// How its root is held, if not as the file has it.
    pub base: Option<Base>,
    /// Where the file's origin is put, in m.
    pub position: Option<[f64; 3]>,
    /// How it is turned: w, x, y, z.
    pub orientation: Option<[f64; 4]>,
    /// The same as roll, pitch and yaw about the world's axes, in rad.
    pub rpy: Option<[f64; 3]>,
    /// The density of URDF links that state no inertia, in kg/m³.
    pub density: Option<f64>,
    /// Unsupported features to go without, under the names that their refusals give.
    #[serde(default)]
    pub waive: Vec<String>,
    /// Further folders in which `package://` is looked up.
    #[serde(default)]
    pub packages: Vec<PathBuf>,
    /// Which axis is up in its mesh files, if not the one that their format says.
    pub up: Option<Up>,
    /// What its meshes collide as.
    #[serde(default)]
    pub collision: Collision,
    /// The body that the `base.*` quantities describe. If not given, it is the file's first body that moves or
    /// carries a joint.
    pub base_body: Option<String>,
    /// The site or body that the `imu.*` quantities are measured at, if not the base.
    pub imu: Option<String>,
    /// The time from an action to its effect, in s: a whole number of physics steps. `randomize.action_delay` draws
    /// it, and rounds the draw to one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action_delay: Option<f64>,
    /// Changes to the actuators, which apply in order.
    #[serde(default)]
    pub actuators: IndexMap<String, ActuatorConfig>,
}

/// One thing in the scene. Give one of `shape`, `file` and `files`. A shape or a mesh is a body and a geom
/// called NAME; the names in a model get the prefix `NAME/`.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ObjectConfig {
    /// A primitive.
    pub shape: Option<Primitive>,
    /// Its size as in MJCF, in m.
    pub size: Option<Numbers>,
    /// A model, or an STL, OBJ, DAE or glTF mesh.
    pub file: Option<PathBuf>,
    /// Meshes, of which each world draws one for each episode.
    pub files: Option<Vec<PathBuf>>,
    /// A factor on a mesh, or one for each axis.
    pub scale: Option<Numbers>,
    /// How it is held. If not given, a model is as its file has it, a plane or a concave mesh is fixed, and the
    /// rest is free.
    pub base: Option<Base>,
    /// The body or site that carries it, and that its pose is relative to, if not the world.
    pub parent: Option<String>,
    /// Where it is put, in m.
    pub position: Option<[f64; 3]>,
    /// How it is turned: w, x, y, z.
    pub orientation: Option<[f64; 4]>,
    /// The same as roll, pitch and yaw, in rad.
    pub rpy: Option<[f64; 3]>,
    /// The mass of a shape or mesh, in kg.
    pub mass: Option<f64>,
    /// Or its density, in kg/m³: 1000 if neither is given. For URDF, that of links that state no inertia.
    pub density: Option<f64>,
    /// The sliding friction of a shape or mesh, then perhaps its spinning and rolling friction, as in MJCF.
    pub friction: Option<Numbers>,
    /// The directions in which its contacts bear force, as in MJCF: 1, 3, 4 or 6.
    pub condim: Option<usize>,
    /// Of two geoms, the one with the higher priority gives a contact its parameters.
    pub priority: Option<i32>,
    /// What its meshes collide as.
    pub collision: Collision,
    /// Whether a shape or mesh is only seen: it is fixed, has no mass and touches nothing, and its file is read
    /// only for a picture or a sensor.
    pub visual: Option<bool>,
    /// The red, green and blue of a shape or mesh, from 0 to 1 in sRGB, and perhaps its opacity. It takes the
    /// place of a mesh's own materials, and tints `texture`.
    pub color: Option<Numbers>,
    /// A PNG or JPEG picture on a shape or mesh.
    pub texture: Option<PathBuf>,
    /// The copies of `texture` across each face, or in a metre of a plane: one number, or one for each axis.
    pub texture_repeat: Option<Numbers>,
    /// As `robot.waive`.
    pub waive: Vec<String>,
    /// As `robot.packages`.
    pub packages: Vec<PathBuf>,
    /// As `robot.up`.
    pub up: Option<Up>,
}

/// One number or a few.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number, or an array of numbers")]
pub enum Numbers {
    /// One.
    One(f64),
    /// A few.
    Several(Vec<f64>),
}

impl Numbers {
    pub(super) fn all(&self) -> &[f64] {
        match self {
            Self::One(number) => std::slice::from_ref(number),
            Self::Several(numbers) => numbers,
        }
    }
}

macro_rules! words {
    ($($(#[$attribute:meta])* $name:ident { $($variants:tt)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        $(#[$attribute])*
        pub enum $name { $($variants)* }
    )*};
}

words! {
    /// A kind of robot.
    #[derive(Default)]
    Kind {
        /// Bodies and joints, with contacts.
        #[default]
        Articulated,
    }

    /// How a root is held.
    Base {
        /// By nothing.
        Free,
        /// By the world.
        Fixed,
        /// For a shape or mesh: it is put where `mocap.NAME` says.
        Mocap,
    }

    /// The axis of a mesh file that points up.
    Up {
        /// As in glTF.
        Y,
        /// As in the world.
        Z,
    }

    /// What a mesh collides as.
    #[derive(Default)]
    Collision {
        /// Its convex hull.
        #[default]
        Convex,
        /// Several convex parts.
        Decomposed,
        /// Its triangles, where it cannot move.
        Concave,
        /// For a shape or mesh: it touches nothing.
        None,
    }

    /// A shape that needs no file.
    Primitive {
        /// Endless ground at z = 0. It has no size.
        Plane,
        /// Its size is a radius.
        Sphere,
        /// A radius, and half the length of its axis along z.
        Capsule,
        /// A radius, and half its height.
        Cylinder,
        /// Three radii.
        Ellipsoid,
        /// Three half widths.
        Box,
    }
}

/// The rotation that the keys `orientation` and `rpy` give, if either does.
pub(super) fn rotation(
    orientation: Option<[f64; 4]>,
    rpy: Option<[f64; 3]>,
) -> Result<Option<Rotation>, Invalid> {
    match (orientation, rpy) {
        (Some(_), Some(_)) => Err(Invalid::new("rpy", "give this or `orientation`, not both")),
        (Some([w, x, y, z]), None) => {
            Bound::Any.check_all("orientation", &[w, x, y, z])?;
            let turn = Rotation::try_new(Quaternion::new(w, x, y, z), 1e-9);
            turn.map(Some).ok_or_else(|| Invalid::new("orientation", "a quaternion cannot be zero"))
        }
        (None, Some([roll, pitch, yaw])) => {
            let within = Bound::Between(-6.3, 6.3).check_all("rpy", &[roll, pitch, yaw]);
            within.map_err(|fault| fault.help("angles are in radians"))?;
            Ok(Some(Rotation::from_euler_angles(roll, pitch, yaw)))
        }
        (None, None) => Ok(None),
    }
}

/// The same with the key `position`.
pub(super) fn pose(
    position: Option<[f64; 3]>,
    orientation: Option<[f64; 4]>,
    rpy: Option<[f64; 3]>,
) -> Result<Pose, Invalid> {
    let position = position.unwrap_or_default();
    Bound::Any.check_all("position", &position)?;
    Ok(Pose::from_parts(Vector::from(position).into(), rotation(orientation, rpy)?.unwrap_or_default()))
}
