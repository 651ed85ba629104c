//! The kinds of robot, behind the one interface that the rest of a task uses.

mod articulated;
mod blueprint;
mod car;
mod drone;
mod forces;
mod order;
mod parts;
mod quadrotor;
mod sensors;
mod whole;

use rollcage_contract::settings::Invalid;
use rollcage_contract::{Action, Contract};
use rollcage_driving::Car;
use rollcage_kernels::{Context, Device, Ints, Real, Reals, Stage, Trace};
use rollcage_render::World;
use rollcage_sim::articulated::{Articulated, Carry, Composed};
use rollcage_sim::quadrotor::Quadrotor;
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::Pose;

pub(crate) use self::articulated::ArticulatedTables;
pub(crate) use self::blueprint::Blueprint;
pub(crate) use self::drone::FRAME as DRONE_FRAME;
pub use self::order::{Order, OrderKind};
pub(crate) use self::parts::Parts;
pub(crate) use self::quadrotor::QuadrotorTables;
use crate::Scope;
use crate::scope::Vocabulary;
use crate::swarm::Swarm;

/// What a task's stages need of its robot.
pub(crate) trait Robot: Send + Sync {
    /// Actions a second, and the physics steps that each lasts.
    fn pace(&self) -> (f64, usize);

    /// What the policy commands.
    fn action(&self) -> Action;

    /// Adds its quantities.
    fn name_quantities(&self, vocabulary: &mut Vocabulary);

    /// The fields that physics advances, by the names of their quantities.
    fn moving_parts(&self) -> Vec<(&'static str, Reals)>;

    /// The other fields that a step depends on and that differ between worlds.
    fn circumstances(&self) -> Vec<(String, Reals)>;

    /// The expression `strength` of its start, if there is one.
    fn start_strength(&self) -> Option<&str>;

    /// What is odd about it, though it can be simulated.
    fn warnings(&self) -> Vec<String>;

    /// Draws its parameters and its start, after the clock has restarted. `strength` gives that of a table,
    /// by its key. Returns the action that counts as the last one.
    fn reset(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) -> Vec<f64>;

    /// Hands over the next action, whose values are from −1 to 1.
    fn command(&self, k: &Context<Trace>, action: &[Real<Trace>], carry: Option<Carry>);

    /// What a real one would be sent.
    fn orders(&self) -> Vec<Order>;

    /// Those for such an action.
    fn translate(&self, k: &Context<Trace>, action: &[Real<Trace>], carry: Option<Carry>)
    -> Vec<Real<Trace>>;

    /// Hands them over, in place of an action.
    fn obey(&self, k: &Context<Trace>, orders: &[Real<Trace>]);

    /// The stage that takes one control step.
    fn stage(&self, device: &Device) -> Stage;

    /// How it and all around it look. This reads meshes and textures, so call it once.
    fn scenery(&self) -> Result<Scenery, Invalid>;

    /// Puts the frames and visuals of its `scenery` as they are in this world.
    fn pose(&self, scope: &Scope<'_>, scenery: &Scenery, world: &mut World);

    /// The frame of the scenery that carries a body, link or site, and where it is in that frame. Every robot
    /// has `base`.
    fn mount(&self, name: &str) -> Result<(usize, Pose), Invalid>;

    /// Whether a frame of the scenery is a part of the robot.
    fn owns(&self, frame: usize) -> bool;

    /// Works out what the scenario's expressions do to it, before a step or when an episode `begins`.
    fn disturb(&self, _scope: &Scope<'_>, _begins: bool) -> Result<(), Invalid> {
        Ok(())
    }

    /// Adds to the contract what only it knows.
    fn describe(&self, _contract: &mut Contract) {}

    /// The values that each world needs on a device during a step, beyond its state.
    fn scratch_values(&self, _device: &Device) -> usize {
        0
    }

    /// Where physics notes the contacts that it had no room for, and how many it has room for.
    fn overflow(&self) -> Option<(Ints, usize)> {
        None
    }

    /// Its model, if it is articulated.
    fn articulated(&self) -> Option<&Articulated> {
        None
    }

    /// Its scene, if it is articulated.
    fn scene(&self) -> Option<&Composed> {
        self.articulated().map(|robot| &robot.scene)
    }

    /// The quadrotor, if it is one.
    fn quadrotor(&self) -> Option<&Quadrotor> {
        None
    }

    /// Its swarm, if it is in one.
    fn swarm(&self) -> Option<&Swarm> {
        None
    }

    /// The car, if it is one.
    fn car(&self) -> Option<&Car> {
        None
    }
}

/// [`Robot::mount`] for a robot that is one frame.
fn mount_on_base(name: &str, frame: usize) -> Result<(usize, Pose), Invalid> {
    match name {
        "base" => Ok((frame, Pose::identity())),
        "world" => Ok((0, Pose::identity())),
        _ => Err(Invalid::unknown("", "body", name, ["base", "world"])),
    }
}
