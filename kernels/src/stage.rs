//! Kernels, and the ways to launch them.

use crate::cpu::{CHUNK, Chunk, EagerJob, Frame, Target};
use crate::lanes::Eager;
use crate::layout::Kind;
use crate::routine::Script;
use crate::trace::{Op, Recording, emit, record};
use crate::{Context, Index, Int, Lanes, Mask, Packet, Part, Routine, TILE, Trace, kernel};

/// Code that runs once for each world. Mark the `impl` with [`kernel`].
pub trait Kernel: Send + Sync + 'static {
    /// One world's work.
    fn run<L: Lanes>(&self, k: &Context<L>);
}

/// Code that runs once for each item of each world, such as its agents.
///
/// Items run in no set order, so one must not touch a value that another writes.
pub trait ItemKernel: Send + Sync + 'static {
    /// One item's work.
    fn run<L: Lanes>(&self, k: &Context<L>, item: Index<L>);
}

/// Code that runs only for the items that pass a cheap test, such as the pairs that may touch.
///
/// The survivors are packed into full lanes, whichever worlds they come from. Items run in no set
/// order, so one must not touch a value that another writes.
pub trait SparseKernel: Send + Sync + 'static {
    /// Whether the item needs [`run`](Self::run). It may write the result for an item that does not.
    fn keep<L: Lanes>(&self, k: &Context<L>, item: Index<L>) -> Mask<L>;
    /// One surviving item's work.
    fn run<L: Lanes>(&self, k: &Context<L>, item: Int<L>);
}

/// Code that runs once for each member of each packet of each world, such as the rays of a patch of pixels.
///
/// A packet has [`TILE`] members. On the CPU they are the lanes, so a read of the world's values at an
/// [`Index`] is one load, and a branch is skipped when no member wants it. Members run in no set order,
/// so one must not touch a value that another writes.
pub trait PacketKernel: Send + Sync + 'static {
    /// One member's work.
    fn run<L: Lanes>(&self, k: &Packet<'_, L>);
}

/// A kernel with its manner of launch. Each stage of a program sees all that earlier ones wrote.
pub struct Stage {
    pub(crate) name: String,
    pub(crate) work: Work,
}

pub(crate) enum Work {
    Compiled(Box<dyn Body>),
    Recorded(Script),
}

impl Stage {
    fn new(name: &str, work: Work) -> Self {
        Self { name: name.to_owned(), work }
    }

    /// Its different GPU launches, by name.
    pub(crate) fn passes(&self) -> Vec<(String, Pass)> {
        match &self.work {
            Work::Compiled(body) => body.passes().into_iter().map(|pass| (self.name.clone(), pass)).collect(),
            Work::Recorded(script) => script
                .parts
                .iter()
                .map(|(name, part)| (name.clone(), Pass::over_worlds(part.clone())))
                .collect(),
        }
    }

    /// Runs `kernel` for each world.
    pub fn worlds(name: &str, kernel: impl Kernel) -> Self {
        Self::new(name, Work::Compiled(Box::new(OverWorlds(kernel))))
    }

    /// [`worlds`](Self::worlds) for a kernel that has many settings. The vector lanes of x86 run a recording of
    /// it, in which they are constants. That is faster, and spares Rust three instruction sets.
    #[doc(hidden)]
    pub fn folded(name: &str, kernel: impl Kernel) -> Self {
        Self::new(name, Work::Compiled(Box::new(Folded(OverWorlds(kernel)))))
    }

    /// Runs `kernel` for `items` items of each world.
    pub fn items(name: &str, items: usize, kernel: impl ItemKernel) -> Self {
        Self::new(name, Work::Compiled(Box::new(OverItems(kernel, items))))
    }

    /// Runs `kernel` for those of each world's `items` items that it keeps.
    #[doc(hidden)]
    pub fn sparse(name: &str, items: usize, kernel: impl SparseKernel) -> Self {
        Self::new(name, Work::Compiled(Box::new(OverSurvivors(kernel, items))))
    }

    /// Runs `kernel` for the members of `packets` packets of each world.
    #[doc(hidden)]
    pub fn packets(name: &str, packets: usize, kernel: impl PacketKernel) -> Self {
        Self::new(name, Work::Compiled(Box::new(OverPackets(kernel, packets))))
    }

    /// Records `body` now, once, and runs the recording for each world.
    ///
    /// This is for code that is put together at run time, such as a task's terms. `body` need not be
    /// generic, and may allocate and call through `dyn`. Constants are folded, repeated work is
    /// shared and unused work is dropped. A GPU compiles the result like any kernel. With AVX-512 or
    /// AVX2 it becomes machine code; other CPUs interpret it, which is many times slower.
    pub fn recorded(name: &str, body: impl FnOnce(&Context<Trace>)) -> Self {
        let recording = record_effects(body);
        // It would be right on the CPU, so what would race on a GPU is refused on every device.
        recording.parallel_rounds();
        Self::new(name, Work::Recorded(Script::single(name, recording)))
    }

    /// Runs the routine's parts for each world, in the given order. A part may come more than once.
    ///
    /// # Panics
    /// If a part was recorded by another routine.
    #[doc(hidden)]
    pub fn routine(name: &str, routine: Routine, order: Vec<Part>) -> Self {
        Self::new(name, Work::Recorded(routine.into_script(name, &order)))
    }

    /// Has the CPU interpret a recorded stage where it would make machine code, to check one against
    /// the other. `ROLLCAGE_JIT=0` does so for every stage.
    #[doc(hidden)]
    pub fn interpreted(mut self) -> Self {
        if let Work::Recorded(script) = &mut self.work {
            script.is_interpreted = true;
        }
        self
    }

    /// Says that a recorded stage does much in each world, so that threads share even a few worlds.
    #[doc(hidden)]
    pub fn heavy(mut self) -> Self {
        if let Work::Recorded(script) = &mut self.work {
            script.chunk = crate::TILE;
        }
        self
    }
}

pub(crate) trait Body: Send + Sync {
    fn run(&self, target: Target, chunk: &Chunk<'_>);
    /// The GPU launches that make up the stage.
    fn passes(&self) -> Vec<Pass>;
    /// Whether the target is to run the recording of its one pass instead.
    fn is_recorded_on(&self, _: Target) -> bool {
        false
    }
    /// How many worlds a thread should take at once.
    fn chunk(&self) -> usize {
        CHUNK
    }
}

/// One GPU launch, with a thread for each item of each world.
pub(crate) struct Pass {
    pub(crate) recording: Recording,
    pub(crate) items: usize,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Plain,
    /// Appends the threads whose result is true to the list of survivors.
    Select,
    /// Takes its world and item from the list of survivors.
    Survivors,
    /// Gives the members of a packet, which are consecutive items, to consecutive threads.
    Packets,
    /// Shares the rounds of its parallel loops among as many of a world's items as the launch has threads for.
    Parallel,
}

impl Pass {
    /// The launch of a kernel that is written for whole worlds.
    pub(crate) fn over_worlds(recording: Recording) -> Self {
        let (items, role) =
            recording.parallel_rounds().map_or((1, Role::Plain), |rounds| (rounds, Role::Parallel));
        Self { recording, items, role }
    }
}

pub(crate) fn record_effects(body: impl FnOnce(&Context<Trace>)) -> Recording {
    record(|k| {
        body(k);
        Vec::new()
    })
}

fn traced_item() -> Trace {
    Trace(emit(Op::Item, Kind::Int, &[]))
}

struct OverWorlds<K>(K);
struct OverItems<K>(K, usize);
struct OverSurvivors<K>(K, usize);
struct OverPackets<K>(K, usize);
struct Folded<K>(OverWorlds<K>);

impl<K: Kernel> Body for OverWorlds<K> {
    fn run(&self, target: Target, chunk: &Chunk<'_>) {
        target.dispatch((self, chunk));
    }

    fn passes(&self) -> Vec<Pass> {
        vec![Pass::over_worlds(record_effects(|k| self.0.run(k)))]
    }
}

impl<K: Kernel> Body for Folded<K> {
    fn run(&self, target: Target, chunk: &Chunk<'_>) {
        assert!(!self.is_recorded_on(target), "the target is to run the recording");
        #[cfg(target_arch = "x86_64")]
        (&self.0, chunk).run::<f64>();
        #[cfg(not(target_arch = "x86_64"))]
        self.0.run(target, chunk);
    }

    fn passes(&self) -> Vec<Pass> {
        self.0.passes()
    }

    fn is_recorded_on(&self, target: Target) -> bool {
        cfg!(target_arch = "x86_64") && target != Target::Reference
    }
}

impl<K: ItemKernel> Body for OverItems<K> {
    fn run(&self, target: Target, chunk: &Chunk<'_>) {
        target.dispatch((self, chunk));
    }

    fn passes(&self) -> Vec<Pass> {
        let recording = record_effects(|k| self.0.run(k, Index(traced_item())));
        vec![Pass { recording, items: self.1, role: Role::Plain }]
    }
}

impl<K: SparseKernel> Body for OverSurvivors<K> {
    fn run(&self, target: Target, chunk: &Chunk<'_>) {
        target.dispatch((self, chunk));
    }

    fn passes(&self) -> Vec<Pass> {
        let select = record(|k| vec![self.0.keep(k, Index(traced_item())).0.0]);
        let survivors = record_effects(|k| self.0.run(k, Int(traced_item())));
        vec![
            Pass { recording: select, items: self.1, role: Role::Select },
            Pass { recording: survivors, items: self.1, role: Role::Survivors },
        ]
    }
}

impl<K: PacketKernel> Body for OverPackets<K> {
    fn run(&self, target: Target, chunk: &Chunk<'_>) {
        target.dispatch((self, chunk));
    }

    fn passes(&self) -> Vec<Pass> {
        let recording = record_effects(|context| {
            let item = Int(traced_item());
            self.0.run(&Packet { context, number: Index((item >> TILE.ilog2()).0), item });
        });
        vec![Pass { recording, items: self.1 * TILE, role: Role::Packets }]
    }

    fn chunk(&self) -> usize {
        TILE
    }
}

#[kernel]
impl<K: PacketKernel> EagerJob for (&OverPackets<K>, &Chunk<'_>) {
    /// Takes one packet through all the worlds, which share its cache lines and tend to branch alike.
    fn run<L: Eager>(self) {
        let (OverPackets(kernel, packets), chunk) = self;
        for first in (0..packets * TILE).step_by(L::WIDTH) {
            let (number, item) = ((first / TILE).into(), Int(L::lane_numbers()) + first as i32);
            for world in chunk.worlds.clone() {
                kernel.run(&Packet { context: &Context::<L>(Frame::packet(chunk, world)), number, item });
            }
        }
    }
}

#[kernel]
impl<K: Kernel> EagerJob for (&OverWorlds<K>, &Chunk<'_>) {
    fn run<L: Eager>(self) {
        let (OverWorlds(kernel), chunk) = self;
        for first in chunk.worlds.clone().step_by(L::WIDTH) {
            kernel.run(&Context::<L>(Frame::block(chunk, first)));
        }
    }
}

#[kernel]
impl<K: ItemKernel> EagerJob for (&OverItems<K>, &Chunk<'_>) {
    fn run<L: Eager>(self) {
        let (OverItems(kernel, items), chunk) = self;
        for first in chunk.worlds.clone().step_by(L::WIDTH) {
            for item in 0..*items {
                kernel.run(&Context::<L>(Frame::block(chunk, first)), item.into());
            }
        }
    }
}

#[kernel]
impl<K: SparseKernel> EagerJob for (&OverSurvivors<K>, &Chunk<'_>) {
    /// Goes item by item, so that the lanes of a pack tend to share an item and its branches.
    fn run<L: Eager>(self) {
        let (OverSurvivors(kernel, items), chunk) = self;
        let (mut worlds, mut kept) = ([L::Word::default(); 2 * TILE], [L::Word::default(); 2 * TILE]);
        // Idle lanes of the last pack still load, so they must name a world of this chunk.
        worlds.fill(L::int_to_word(chunk.worlds.start as i32));
        let (mut item, mut first, mut waiting) = (0, chunk.worlds.start, 0);
        while item < *items || waiting > 0 {
            while item < *items && waiting < L::WIDTH {
                let k = Context::<L>(Frame::block(chunk, first));
                let mut lanes = k.0.lanes_where(kernel.keep(&k, item.into()).0);
                while lanes != 0 {
                    worlds[waiting] = L::int_to_word((first + lanes.trailing_zeros() as usize) as i32);
                    kept[waiting] = L::int_to_word(item as i32);
                    (waiting, lanes) = (waiting + 1, lanes & (lanes - 1));
                }
                first += L::WIDTH;
                if first >= chunk.worlds.end {
                    (item, first) = (item + 1, chunk.worlds.start);
                }
            }
            let count = waiting.min(L::WIDTH);
            if count > 0 {
                let k = Context::<L>(Frame::packed(chunk, L::from_words(&worlds), count));
                kernel.run(&k, Int(L::from_words(&kept)));
                worlds.copy_within(count..waiting, 0);
                kept.copy_within(count..waiting, 0);
                waiting -= count;
            }
        }
    }
}
