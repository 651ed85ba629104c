//! The one interface between a simulator and a trainer.

use std::time::Duration;

use rollcage_kernels::{Buffer, Device, Snapshot};

use crate::{Contract, Mirror, Step, StepLayout};

/// Many worlds that step together on one device.
///
/// A world whose episode ends starts its next one within the same step. What happens in a world
/// depends on the seed, its own number and its actions, and never on the other worlds.
pub trait VecEnv: Send {
    /// What the observations and actions mean.
    fn contract(&self) -> &Contract;

    /// Where they are in the buffers.
    fn layout(&self) -> &StepLayout;

    /// The device on which the caller's buffers must be.
    fn device(&self) -> &Device;

    /// How many worlds there are.
    fn worlds(&self) -> usize;

    /// The calls of [`step`](Self::step) after which an episode is truncated. It is never truncated sooner.
    fn time_limit(&self) -> usize;

    /// Starts the episodes that `starts` asks for, one entry a world, and writes every observation.
    fn reset(&mut self, starts: &[Start], out: &mut Step) -> Result<(), EnvError>;

    /// Applies one action, or one chunk, for each agent.
    fn step(&mut self, actions: &Buffer, out: &mut Step) -> Result<(), EnvError>;

    /// Fails if an action, reward or observation has not been finite, and names the first; or if a
    /// world has run out of room for contacts.
    ///
    /// It waits for the device, so call it once a rollout, before anything is learned from it.
    fn check(&mut self) -> Result<(), EnvError>;

    /// Moves the curricula. A new environment is at [`Progress::Finished`].
    fn set_progress(&mut self, progress: Progress) -> Result<(), EnvError>;

    /// All that changes in the worlds.
    fn save(&self) -> Result<Snapshot, EnvError>;

    /// Goes back to a saved state, and writes its observations.
    fn restore(&mut self, snapshot: &Snapshot, out: &mut Step) -> Result<(), EnvError>;

    /// Makes each world `w` a copy of world `sources[w]`, and writes the observations. A copy has the
    /// same randomised parameters and noise until the episode ends, and its own episodes after that.
    fn copy_worlds(&mut self, sources: &[usize], out: &mut Step) -> Result<(), EnvError>;

    /// The mirror image of each observation group, and then that of the action.
    fn mirrors(&self) -> Result<Vec<Mirror>, EnvError> {
        Err(EnvError::Argument("the environment has no mirror image".to_owned()))
    }

    /// The present values of an expression, column by column.
    #[doc(hidden)]
    fn read(&mut self, _expression: &str) -> Result<Vec<f64>, EnvError> {
        Err(EnvError::Argument("the environment has no expressions".to_owned()))
    }

    /// Gives a command another position in each column, as if the episodes that have just begun had drawn it, and
    /// writes the observations.
    #[doc(hidden)]
    fn move_goal(&mut self, _command: &str, _positions: &[f64], _out: &mut Step) -> Result<(), EnvError> {
        Err(EnvError::Argument("the environment has no goals".to_owned()))
    }

    /// How much of the time of all its calls so far has gone into cameras and scanners.
    fn rendering_time(&self) -> Duration {
        Duration::ZERO
    }

    /// How many columns a step's buffers have.
    fn columns(&self) -> usize {
        self.worlds() * self.contract().agents
    }

    /// New buffers for the actions and for the results.
    fn buffers(&self) -> Result<(Buffer, Step), EnvError> {
        let (device, layout, columns) = (self.device(), self.layout(), self.columns());
        Ok((device.buffer(&layout.actions, columns)?, Step::new(device, layout, columns)?))
    }
}

/// What [`VecEnv::reset`] does with one world.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Start {
    /// Leaves it in its episode.
    Keep,
    /// Starts its own next episode.
    Next,
    /// Starts the evaluation episode of this number, which is below 2³¹. It is the same in whichever
    /// world it runs, and none of the episodes that `Next` gives.
    Numbered(u32),
}

/// How far training has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Progress {
    /// This many environment steps have been taken, over all worlds.
    Steps(u64),
    /// Every curriculum is at its end, as in evaluation.
    Finished,
}

/// Why an environment could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnvError {
    /// The device failed, or had no room.
    #[error(transparent)]
    Device(#[from] rollcage_kernels::Error),
    /// A value was NaN or infinite.
    #[error("{what} was not finite in world {world}, at step {step} of its episode {episode}")]
    NotFinite {
        /// The action, or the term.
        what: String,
        /// The world's number.
        world: usize,
        /// How many episodes the world had begun before.
        episode: u32,
        /// The steps taken in the episode.
        step: u32,
    },
    /// A world had more contacts than there is room for, so its physics was wrong from then on.
    #[error(
        "world {world} needed room for {needed} contacts, and has room for {capacity}; set `simulation.contacts` to at least {needed}"
    )]
    Overflow {
        /// The world's number.
        world: usize,
        /// The most contacts that one of its steps needed.
        needed: usize,
        /// The contacts that a world has room for.
        capacity: usize,
    },
    /// An argument of the call was wrong.
    #[error("{0}")]
    Argument(String),
}
