//! Several quadrotors in a room with pillars. `docs/swarms.md` gives the rules.
//!
//! Each drone is a column with its own copy of the room. Drones learn of one another through a board, which all
//! of them write before any reads it.

mod config;
mod contact;
mod layout;
mod look;
mod survey;

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{
    Context, Index, Int, Ints, Layout, Mask, Real, Reals, Shared, Stream, Table, TableLayout, Trace, Vec3,
};
use rollcage_sim::Clock;
use rollcage_sim::quadrotor::{Quadrotor, State};

pub(crate) use self::config::SwarmConfig;
use crate::Quantity;
use crate::quantity::Quantities;

/// Where the board is bound.
const BOARD: usize = 4;
/// The steps over which the distance to the goal is averaged.
const SETTLING: usize = 5;

type K = Context<Trace>;
type Point = Vec3<Trace>;

pub(crate) struct Swarm {
    config: SwarmConfig,
    radius: f64,
    dt: f64,
    drone: State,
    clock: Clock,
    worlds: Shared<i32>,
    pub(crate) board: Layout,

    /// The key of what a world's drones draw alike.
    key: Ints,
    /// Scratch, one for each cell.
    cells: Ints,
    /// x and y of each.
    pillars: Reals,
    /// The goal, and the distance at which it is reached.
    goal: Reals,
    /// The last few distances to it.
    distances: Reals,
    /// Where the drone was a step ago.
    previous: Reals,
    neighbors: Reals,
    clearances: Reals,
    crowding: Reals,
    flags: Reals,
}

/// The rows of [`Swarm::flags`].
#[derive(Clone, Copy)]
enum Flag {
    HitDrone,
    HitPillar,
    HitWall,
    OnFloor,
    Collided,
    Arrived,
    AtPillar,
    Done,
    AllDone,
}

/// What a drone writes on the board.
struct Notice {
    position: Point,
    previous: Point,
    velocity: Point,
    up: Point,
    is_done: Mask<Trace>,
    calls: Mask<Trace>,
}

impl Notice {
    const ROWS: usize = 14;
}

impl Swarm {
    pub(crate) fn new(
        config: &SwarmConfig,
        robot: &Quadrotor,
        clock: Clock,
        (state, settings): (&mut Layout, &mut TableLayout),
    ) -> Result<Self, Invalid> {
        config.check()?;
        let arms = robot.parameters.rotor_positions.nominal().chunks(3).map(|rotor| rotor[0].hypot(rotor[1]));
        let mut board = Layout::new(BOARD);
        board.reals("notice", Notice::ROWS);
        let (key, cells) =
            (state.ints("swarm.key", 2), state.ints("swarm.cells", config.cells * config.cells));
        let mut reals = |name: &str, count: usize| state.reals(&format!("swarm.{name}"), count);
        Ok(Self {
            config: config.clone(),
            radius: config.radius.unwrap_or(arms.fold(1e-3, f64::max)),
            dt: robot.timestep() * robot.substeps() as f64,
            drone: robot.state,
            clock,
            worlds: settings.ints(1),
            board,
            key,
            cells,
            pillars: reals("pillars", 2 * config.pillars()),
            goal: reals("goal", 4),
            distances: reals("distances", SETTLING),
            previous: reals("previous", 3),
            neighbors: reals("neighbors", 6 * config.neighbors),
            clearances: reals("clearances", 9),
            crowding: reals("crowding", 1),
            flags: reals("flags", Flag::AllDone as usize + 1),
        })
    }

    pub(crate) fn count(&self) -> usize {
        self.config.count
    }

    pub(crate) fn fill(&self, settings: &mut Table, worlds: usize) -> rollcage_kernels::Result<()> {
        settings.write(self.worlds, &[worlds as i32])
    }

    pub(crate) fn add_quantities(&self, quantities: &mut Quantities) {
        let (flags, world) = (self.flags, |quantity: Quantity| quantity.in_frame("world"));
        let flag = |meaning, flag: Flag| {
            Quantity::new(meaning, "1", move |k| k.get(flags, flag as usize).gt(0.0).into()).privileged()
        };
        let neighbors = "The position and then the velocity of each of the most threatening drones, relative to this one.";
        let clearances = "The level distance to the nearest pillar's surface from 3 × 3 points about the drone, by x and then y.";
        let crowding =
            "The sum, over the other drones, of how far each is within four radii, as a share of that.";
        let all = [
            ("goal", world(Quantity::stored("The drone's goal.", "m", self.goal.slice(0, 3)))),
            ("neighbors", world(Quantity::stored(neighbors, "m, m/s", self.neighbors))),
            ("clearances", Quantity::stored(clearances, "m", self.clearances)),
            ("crowding", Quantity::stored(crowding, "1", self.crowding).privileged()),
            ("hit_drone", flag("Whether it has just come into contact with another drone.", Flag::HitDrone)),
            ("hit_pillar", flag("The same for a pillar.", Flag::HitPillar)),
            ("hit_wall", flag("Whether it is at a wall or the ceiling.", Flag::HitWall)),
            ("on_floor", flag("Whether it is on the floor.", Flag::OnFloor)),
            (
                "collided",
                flag("Whether it has touched a drone or a pillar since `grace` ended.", Flag::Collided),
            ),
            (
                "arrived",
                flag(
                    "Whether its mean distance to the goal over five steps has been within `arrival`.",
                    Flag::Arrived,
                ),
            ),
        ];
        quantities.extend(all.map(|(name, quantity)| (format!("swarm.{name}"), quantity)));
    }

    fn is(&self, k: &K, flag: Flag) -> Mask<Trace> {
        k.get(self.flags, flag as usize).gt(0.0)
    }

    fn mark(&self, k: &K, flag: Flag, truth: Mask<Trace>) {
        k.set(self.flags, flag as usize, truth.to_real());
    }

    /// Whether the drone's episode has ended, so that it waits for the others.
    pub(crate) fn is_done(&self, k: &K) -> Mask<Trace> {
        self.is(k, Flag::Done)
    }

    pub(crate) fn finish(&self, k: &K) {
        self.mark(k, Flag::Done, true.into());
    }

    /// Whether [`muster`](Self::muster) has found all the world's drones done.
    pub(crate) fn is_renewed(&self, k: &K) -> Mask<Trace> {
        self.is(k, Flag::AllDone)
    }

    /// The column's world, and its drone's number there.
    pub(crate) fn seat(&self, k: &K) -> [Int<Trace>; 2] {
        let (worlds, drone) = (k.lookup(self.worlds, 0), k.int_cell(0));
        k.repeat(self.count() - 1, |other| {
            drone.set(drone.get() + k.world().ge((other.to_int() + 1) * worlds).select_int(1, 0));
        });
        [k.world() - drone.get() * worlds, drone.get()]
    }

    /// The stream that all the world's drones share.
    pub(crate) fn stream(&self, k: &K) -> Stream<Trace> {
        Stream { key: [k.get(self.key, 0), k.get(self.key, 1)] }
    }

    pub(crate) fn share(&self, k: &K, stream: Stream<Trace>) {
        stream.key.into_iter().enumerate().for_each(|(row, word)| k.set(self.key, row, word));
    }

    /// Writes the drone's notice. `calls` is passed on to all of them by [`muster`](Self::muster).
    pub(crate) fn post(&self, k: &K, calls: Mask<Trace>) {
        let up = k.get_quat(self.drone.orientation).to_matrix().column(2);
        let vectors =
            [k.get_vec3(self.drone.position), k.get_vec3(self.previous), k.get_vec3(self.drone.velocity), up];
        let rows =
            vectors.into_iter().flat_map(Vec3::to_array).chain([self.is_done(k), calls].map(Mask::to_real));
        rows.enumerate().for_each(|(row, value)| k.set(self.board.all::<f64>(), row, value));
    }

    /// Runs `body` with the number and the notice of each of the world's drones, and whether it is another one that flies.
    fn each(&self, k: &K, body: impl Fn(Index<Trace>, Notice, Mask<Trace>)) {
        let [world, own] = self.seat(k);
        k.repeat(self.count(), |drone| {
            let column = drone.to_int() * k.lookup(self.worlds, 0) + world;
            let rows = k.window(self.board.all::<f64>(), column, 0, Notice::ROWS);
            let [position, previous, velocity, up] =
                [0, 3, 6, 9].map(|first| Vec3::from_fn(|axis| rows.get(first + axis)));
            let [is_done, calls] = [12, 13].map(|row: usize| rows.get(row).gt(0.0));
            body(
                drone,
                Notice { position, previous, velocity, up, is_done, calls },
                !is_done & !own.eq(drone.to_int()),
            );
        });
    }

    /// Finds whether all the world's drones are done. Returns whether any of them calls.
    pub(crate) fn muster(&self, k: &K) -> Mask<Trace> {
        let (flying, calling) = (k.cell(0.0), k.cell(0.0));
        self.each(k, |_, notice, _| {
            flying.set(notice.is_done.select(flying.get(), 1.0));
            calling.set(notice.calls.select(1.0, calling.get()));
        });
        self.mark(k, Flag::AllDone, flying.get().eq(0.0));
        calling.get().gt(0.0)
    }

    /// The length of the room's diagonal, which stands for a distance to nothing, in m.
    fn far(&self) -> f64 {
        self.config.room.iter().map(|side| side * side).sum::<f64>().sqrt()
    }

    /// Runs `body` with the level vector from each pillar's axis to a point.
    fn each_pillar(&self, k: &K, point: Point, body: impl Fn([Real<Trace>; 2])) {
        if !self.pillars.is_empty() {
            k.repeat(self.config.pillars(), |at| {
                body([point.x - k.get(self.pillars, at * 2), point.y - k.get(self.pillars, at * 2 + 1)]);
            });
        }
    }
}
