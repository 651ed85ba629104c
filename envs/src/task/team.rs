//! The agents of one world, whose episodes begin together. One whose episode has ended waits for the others.

use rollcage_contract::EnvError;
use rollcage_driving::Car;
use rollcage_kernels::{
    Bind, Buffer, Context, Device, Int, Mask, Program, Stage, Stream, Table, Trace, purpose,
};

use crate::TaskModel;
use crate::swarm::Swarm;

#[derive(Clone, Copy)]
pub(super) enum Team<'a> {
    Cars(&'a Car),
    Drones(&'a Swarm),
}

macro_rules! either {
    ($($(#[$attribute:meta])* $name:ident -> $result:ty;)*) => {$(
        $(#[$attribute])*
        pub(super) fn $name(self, k: &Context<Trace>) -> $result {
            match self {
                Self::Cars(car) => car.$name(k),
                Self::Drones(swarm) => swarm.$name(k),
            }
        }
    )*};
}

impl Team<'_> {
    either! {
        /// Whether this agent's episode has ended.
        is_done -> Mask<Trace>;
        /// Notes that it has.
        finish -> ();
        /// Whether the world's next episode is due.
        is_renewed -> Mask<Trace>;
        /// The column's world, and its agent's number there.
        seat -> [Int<Trace>; 2];
    }

    /// The stream of this agent's new episode, from that of a world's.
    pub(super) fn begin(
        self,
        k: &Context<Trace>,
        of_world: impl Fn(Int<Trace>) -> Stream<Trace>,
    ) -> Stream<Trace> {
        let [world, agent] = self.seat(k);
        let stream = of_world(world);
        if let Self::Drones(swarm) = self {
            swarm.share(k, stream);
        }
        stream.derive(agent, purpose(if matches!(self, Self::Cars(_)) { "car" } else { "drone" }))
    }
}

impl TaskModel {
    pub(super) fn team(&self) -> Option<Team<'_>> {
        self.robot.car().map(Team::Cars).or(self.robot.swarm().map(Team::Drones))
    }
}

/// A swarm's board on a device, and the programs that read it.
pub(super) struct Flock {
    board: Buffer,
    post: Program,
    /// In the order of [`Round`].
    rounds: [Program; 3],
}

/// Why drones look at the board.
#[derive(Clone, Copy)]
pub(super) enum Round {
    /// Physics has moved them.
    Moved,
    /// Their step has been judged.
    Judged,
    /// Some have begun an episode.
    Begun,
}

impl Flock {
    pub(super) fn new(
        (model, swarm): (&TaskModel, &Swarm),
        device: &Device,
        columns: usize,
    ) -> Result<Self, EnvError> {
        let replay = model.replay.as_ref();
        let post = Stage::recorded("post", |k| {
            swarm.post(k, replay.map_or(false.into(), |replay| replay.is_called(k)))
        });
        let moved = Stage::recorded("meet", |k| {
            k.when(!swarm.is_done(k), || {
                swarm.meet(k);
                swarm.survey(k);
            });
        });
        let judged = Stage::recorded("muster", |k| {
            let calls = swarm.muster(k);
            replay.iter().for_each(|replay| replay.call(k, calls));
        });
        let begun = Stage::recorded("survey", |k| k.when(model.clock.steps(k).eq(0), || swarm.survey(k)));
        let [post, moved, judged, begun] =
            [post, moved, judged, begun].map(|stage| device.program(vec![stage]));
        Ok(Self {
            board: device.buffer(&swarm.board, columns)?,
            post: post?,
            rounds: [moved?, judged?, begun?],
        })
    }

    pub(super) fn run(&mut self, round: Round, state: &mut Buffer, settings: &Table) -> Result<(), EnvError> {
        use Bind::{Nothing, Read, Table, Write};
        let columns = state.worlds();
        self.post.run(columns, [Nothing, Nothing, Read(state), Table(settings), Write(&mut self.board)])?;
        Ok(self.rounds[round as usize]
            .run(columns, [Nothing, Nothing, Write(state), Table(settings), Read(&self.board)])?)
    }
}
