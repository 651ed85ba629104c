//! Meddling from the host with the first agent of the first world, in a [hands-on](TaskModel::hands_on) task.

use indexmap::IndexMap;
use rollcage_contract::{EnvError, Step};
use rollcage_kernels::Reals;
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model::{Joint, Vector};

use super::Task;
use crate::TaskModel;
use crate::robot::DRONE_FRAME;

/// The most contacts that [`Task::touches`] gives.
pub(crate) const LISTED_CONTACTS: usize = 48;

pub(crate) fn movable_bodies(model: &Model) -> impl Iterator<Item = usize> {
    (1..model.bodies.len()).filter(|body| model.weld(*body) != 0)
}

#[doc(hidden)]
impl TaskModel {
    /// Whether a frame of the scenery can be pulled.
    pub fn is_pullable(&self, frame: usize) -> bool {
        match self.scene() {
            Some(scene) => movable_bodies(&scene.model).any(|body| body == frame),
            None => self.quadrotor().is_some() && frame == DRONE_FRAME,
        }
    }

    /// Whether its robots are a swarm.
    pub fn is_swarm(&self) -> bool {
        self.robot.swarm().is_some()
    }

    /// Whether it has a twist to steer.
    pub fn is_steerable(&self) -> bool {
        self.walking.steered.is_some()
    }
}

#[doc(hidden)]
impl Task {
    fn peek(&self, field: Reals) -> Result<Vec<f64>, EnvError> {
        let mut values = self.state.read(field)?;
        values.truncate(field.len());
        Ok(values)
    }

    fn poke(&mut self, field: Reals, own: &[f64]) -> Result<(), EnvError> {
        let mut values = self.state.read(field)?;
        values[..field.len()].copy_from_slice(own);
        Ok(self.state.write(field, &values)?)
    }

    fn nudge(&mut self, field: Reals, change: Vector) -> Result<(), EnvError> {
        let sum = Vector::from_row_slice(&self.peek(field)?) + change;
        self.poke(field, sum.as_slice())
    }

    /// For the next step, gives a frame the force that would accelerate it and all that it carries by so many m/s².
    pub fn pull(&mut self, pull: Option<(usize, Vector)>) -> Result<(), EnvError> {
        let model = self.model.clone();
        if let Some(robot) = model.articulated() {
            let (scene, pushes) = (&robot.scene.model, &robot.physics.state().pushes);
            let bodies: Vec<usize> = movable_bodies(scene).collect();
            for (body, field) in bodies.iter().zip(&pushes[pushes.len() - bodies.len()..]) {
                let own = pull.filter(|(frame, _)| frame == body);
                let force = own.map_or(Vector::zeros(), |(_, pull)| pull * scene.subtree_mass(*body));
                self.poke(field.slice(0, 3), force.as_slice())?;
            }
        } else if let Some((robot, (_, pull))) = model.quadrotor().zip(pull) {
            self.nudge(robot.state.velocity, pull / model.contract().rate_hz)?;
        }
        Ok(())
    }

    /// Commands these shares of the greatest forward speed, sideways speed and rate of turn, or else the drawn twist.
    pub fn steer(&mut self, shares: Option<[f64; 3]>) -> Result<(), EnvError> {
        let values = shares.map_or([0.0; 4], |[forward, left, turn]| [1.0, forward, left, turn]);
        self.model.walking.steered.map_or(Ok(()), |field| self.poke(field, &values))
    }

    /// Moves the first goal for the rest of the episode, in m.
    pub fn nudge_goal(&mut self, by: Vector) -> Result<(), EnvError> {
        self.model.commands.first().map(|goal| goal.shift).map_or(Ok(()), |field| self.nudge(field, by))
    }

    /// MuJoCo's `qpos`, if the robot is articulated.
    pub fn positions(&self) -> Result<Vec<f64>, EnvError> {
        self.model.articulated().map_or(Ok(Vec::new()), |robot| self.peek(robot.physics.state().qpos))
    }

    /// Puts a hinge or a slide at rest in a position, in rad or m.
    pub fn place_joint(&mut self, joint: &Joint, position: f64, out: &mut Step) -> Result<(), EnvError> {
        let model = self.model.clone();
        let Some(state) = model.articulated().map(|robot| robot.physics.state()) else { return Ok(()) };
        self.poke(state.qpos.slice(joint.qpos, 1), &[position])?;
        self.poke(state.qvel.slice(joint.dof, 1), &[0.0])?;
        self.observe(out)
    }

    /// The position and the force of each contact in the last physics step, in m and N.
    pub fn touches(&self) -> Result<Vec<[Vector; 2]>, EnvError> {
        let field = self.model.articulated().and_then(|robot| robot.physics.state().touches);
        let rows = field.map_or(Ok(Vec::new()), |field| self.peek(field))?;
        let all = rows.chunks(6).map(|row| [&row[..3], &row[3..]].map(Vector::from_row_slice));
        Ok(all.filter(|[_, force]| force.norm() > 0.0).collect())
    }

    /// Each reward's sum over the episode so far.
    pub fn earnings(&self) -> Result<Vec<f64>, EnvError> {
        self.model.judge.reward_tallies().map(|field| Ok(self.peek(field)?[0])).collect()
    }

    /// Takes on the state and the parameters of a [`Diverged`](super::Diverged), straight after a reset.
    pub fn revisit(&mut self, saved: &IndexMap<String, Vec<f64>>, out: &mut Step) -> Result<(), EnvError> {
        let model = self.model.clone();
        let moving = model.robot.moving_parts().into_iter().map(|(name, field)| (name.to_owned(), field));
        for (name, field) in moving.chain(model.robot.circumstances()) {
            let values = saved.get(&name).filter(|values| values.len() == field.len()).ok_or_else(|| {
                EnvError::Argument(format!("the saved state has no `{name}` of {} values", field.len()))
            })?;
            self.poke(field, values)?;
        }
        if let Some(robot) = model.articulated() {
            for draw in robot.draws() {
                let effects = robot.effects(draw, &self.peek(draw.field)?);
                effects.into_iter().try_for_each(|(row, value)| self.poke(row, &[value]))?;
            }
        }
        self.observe(out)
    }
}
