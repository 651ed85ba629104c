//! What a task adds for a robot that walks: a commanded velocity, feet and terrain.

mod feet;
mod terrain;
mod tiles;
mod twist;

use std::sync::Arc;

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Context, Layout, Mask, Reals, Table, TableLayout, Trace};
use rollcage_sim::Clock;

use self::feet::Feet;
pub(crate) use self::feet::FeetConfig;
use self::terrain::Terrain;
pub(crate) use self::tiles::TerrainConfig;
use self::twist::Twist;
pub(crate) use self::twist::TwistConfig;
use crate::robot::Robot;
use crate::scope::Vocabulary;
use crate::{Scope, TaskConfig};

pub(crate) struct Walking {
    pub(crate) feet: Option<Feet>,
    pub(crate) terrain: Option<Arc<Terrain>>,
    pub(crate) warnings: Vec<String>,
    /// 1 if a person gives the twist, and then their share of its greatest value on each axis.
    pub(crate) steered: Option<Reals>,
    clock: Clock,
}

impl Walking {
    /// Checks the tables, and adds their quantities.
    pub(crate) fn new(
        config: &TaskConfig,
        (robot, clock): (&dyn Robot, Clock),
        vocabulary: &mut Vocabulary,
        (state, settings): (&mut Layout, &mut TableLayout),
    ) -> Result<Self, Invalid> {
        let (rate, Vocabulary { quantities, parts, .. }) = (robot.pace().0, vocabulary);
        let twist = config.twist.as_ref().map(|twist| Twist::new(twist, clock, rate));
        let mut twist = twist.transpose().map_err(|fault| fault.within("twist"))?;
        let steered = (config.is_hands_on && twist.is_some()).then(|| state.reals("twist.steered", 4));
        twist.iter_mut().for_each(|twist| twist.steered = steered);
        twist.iter().for_each(|twist| twist.add_quantities(quantities));
        let mut walking = Self { feet: None, terrain: None, warnings: Vec::new(), steered, clock };
        let Some((robot, parts)) = robot.articulated().zip(parts.as_ref()) else { return Ok(walking) };

        if let Some(table) = &config.terrain {
            let terrain = Arc::new(Terrain::new(table, robot, (state, settings))?);
            terrain.add_quantities(quantities);
            let (way, reach) =
                (twist.map_or(0.0, |twist| twist.top_speed()) * config.episode.duration, terrain.reach());
            walking.warnings.extend((way > reach).then(|| {
                format!("`twist` can take the robot {way:.1} m, and the ground may end after {reach:.1} m; raise `terrain.border`")
            }));
            walking.terrain = Some(terrain);
        }
        if let Some(table) = &config.feet {
            let feet = Feet::new(table, &robot.scene.model, 1.0 / rate, state);
            let feet = feet.map_err(|fault| fault.within("feet"))?;
            feet.add_quantities(parts, walking.terrain.as_ref(), clock, quantities)?;
            walking.feet = Some(feet);
        }
        Ok(walking)
    }

    pub(crate) fn fill(&self, settings: &mut Table) -> rollcage_kernels::Result<()> {
        self.terrain.iter().try_for_each(|terrain| terrain.fill(settings))
    }

    /// Follows the robot's own reset. `kind` is whether the episode is its world's first, and whether an evaluation's.
    pub(crate) fn reset(&self, k: &Context<Trace>, kind: [Mask<Trace>; 2]) {
        self.terrain.iter().for_each(|terrain| terrain.place(k, self.clock.stream(k), kind));
        self.feet.iter().for_each(|feet| feet.reset(k));
    }

    /// Follows physics. It changes only what `scope` has not read yet, so terms can go on with that scope.
    pub(crate) fn follow(&self, scope: &Scope<'_>) {
        self.terrain.iter().for_each(|terrain| terrain.follow(scope.context()));
        self.feet.iter().for_each(|feet| feet.follow(scope));
    }

    /// Follows the verdict on a step.
    pub(crate) fn grade(&self, scope: &Scope<'_>) -> Result<(), Invalid> {
        self.terrain.iter().try_for_each(|terrain| terrain.grade(scope))
    }
}
