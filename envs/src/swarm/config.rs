//! A swarm as a scenario describes it.

use rollcage_contract::settings::{Bound, Invalid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct SwarmConfig {
    /// The drones of a world. They share one policy.
    pub(super) count: usize,
    /// The room's length, width and height, in m. Its floor is at z = 0, with the origin in the middle.
    pub(super) room: [f64; 3],
    /// The cells along each side of the square in the room's middle, where pillars, starts and goals are.
    pub(super) cells: usize,
    /// The side of a cell, in m.
    pub(super) cell_size: f64,
    /// The share of the cells that have a pillar in their middle, rounded down.
    pub(super) density: f64,
    /// A pillar's radius, in m. It reaches the ceiling.
    pub(super) pillar_radius: f64,
    /// The least and the greatest height of starts and goals, in m.
    pub(super) heights: [f64; 2],
    /// The share of episodes in which all have one goal, in the largest free square. In the others each has a cell.
    pub(super) shared_goal_share: f64,
    /// The distance at which a drone has arrived, at its own goal and at a shared one, in m.
    pub(super) arrival: [f64; 2],
    /// The radius of the ball that a drone collides as, in m. If not given, the distance of its farthest rotor.
    pub(super) radius: Option<f64>,
    /// The time at an episode's start in which contacts do not count for `swarm.collided`, in s.
    pub(super) grace: f64,
    /// How many other drones `swarm.neighbors` has.
    pub(super) neighbors: usize,
    /// The distance between the points of `swarm.clearances`, in m.
    pub(super) spacing: f64,
    /// Whether a drone's rotors push on those below it.
    pub(super) downwash: bool,
}

impl Default for SwarmConfig {
    fn default() -> Self {
        Self {
            count: 8,
            room: [10.0; 3],
            cells: 8,
            cell_size: 1.0,
            density: 0.2,
            pillar_radius: 0.3,
            heights: [1.0, 3.0],
            shared_goal_share: 0.5,
            arrival: [0.5, 1.0],
            radius: None,
            grace: 1.5,
            neighbors: 2,
            spacing: 0.1,
            downwash: true,
        }
    }
}

impl SwarmConfig {
    pub(super) fn pillars(&self) -> usize {
        (self.density * (self.cells * self.cells) as f64 + 1e-9) as usize
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(2.0, 256.0).check("count", self.count as f64)?;
        Bound::Between(2.0, 24.0).check("cells", self.cells as f64)?;
        Bound::Positive.check_all("room", &self.room)?;
        Bound::Between(1e-3, self.room[0].min(self.room[1]) / self.cells as f64)
            .check("cell_size", self.cell_size)
            .map_err(|fault| fault.help("the cells must fit in the `room`"))?;
        Bound::Between(0.0, 1.0).check("density", self.density)?;
        Bound::Between(1e-3, 0.5 * self.cell_size).check("pillar_radius", self.pillar_radius)?;
        Bound::Between(self.heights[0].max(0.0), self.room[2]).check_all("heights", &self.heights)?;
        Bound::Between(0.0, 1.0).check("shared_goal_share", self.shared_goal_share)?;
        Bound::Positive.check_all("arrival", &self.arrival)?;
        Bound::Between(1e-4, 0.5 * self.cell_size).check_all("radius", self.radius.as_slice())?;
        Bound::NonNegative.check("grace", self.grace)?;
        Bound::Between(1.0, (self.count as f64 - 1.0).min(16.0)).check("neighbors", self.neighbors as f64)?;
        Bound::Positive.check("spacing", self.spacing)?;
        let free = self.cells * self.cells - self.pillars();
        if free < self.count {
            return Err(Invalid::new(
                "count",
                format!("is more than the {free} free cells, and each drone starts in its own"),
            )
            .help("lower `density`, or raise `cells` and the `room`"));
        }
        Ok(())
    }
}
