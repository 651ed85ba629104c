//! Ranks that MPI has started, and the pulse by which each shows its neighbour that it is alive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::request::StaticScope;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Root, Source};
use mpi::{Tag, Threading};

use super::{Link, Ranks};
use crate::{Error, Result};

const GATHERED: Tag = 1;
const PULSE: Tag = 2;
/// What a pulse says.
static ALIVE: u8 = 0;
static FINISHED: u8 = 1;
/// The time between pulses, and the longest between looks at a rank that is waited for.
const BEAT: Duration = Duration::from_millis(250);
const GLANCE: Duration = Duration::from_millis(10);

/// MPI, from its start to its end. Dropping it waits for the other ranks to finish.
pub struct Mpi {
    ranks: Ranks,
    is_finished: Arc<AtomicBool>,
    watch: Option<JoinHandle<()>>,
    _universe: Universe,
}

struct World;

fn world() -> SimpleCommunicator {
    SimpleCommunicator::world()
}

impl Mpi {
    /// Joins the job. It is ended once a rank has given no sign of life for `patience`.
    pub fn start(patience: Duration) -> Result<Self> {
        let refuse = |why: &str| Error::Unsupported(why.to_owned());
        let (universe, threading) = mpi::initialize_with_threading(Threading::Multiple)
            .ok_or_else(|| refuse("MPI has been started already in this process"))?;
        if threading != Threading::Multiple {
            return Err(refuse(
                "this MPI does not give MPI_THREAD_MULTIPLE, without which a lost rank would hang the job",
            ));
        }
        let ranks = Ranks::linked(world().rank() as usize, world().size() as usize, World);
        let (hosts, is_finished) = (ranks.all(Self::host()), Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&is_finished);
        let watch = Some(thread::spawn(move || watch(&hosts, patience, &flag)));
        Ok(Self { ranks, is_finished, watch, _universe: universe })
    }

    /// This process's place.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// The name of this process's machine.
    pub fn host() -> String {
        mpi::environment::processor_name().unwrap_or_default()
    }

    /// Ends every rank at once.
    pub fn abort() -> ! {
        world().abort(1)
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if thread::panicking() {
            Self::abort();
        }
        self.ranks.hear(Some(()));
        self.is_finished.store(true, Ordering::Relaxed);
        if let Some(watch) = self.watch.take() {
            watch.thread().unpark();
            drop(watch.join());
        }
    }
}

/// Sends pulses to the next rank and listens to the one before, until both have finished.
///
/// Silence is counted in this thread's own beats, so a job that is suspended as a whole goes on afterwards.
fn watch(hosts: &[String], patience: Duration, is_finished: &AtomicBool) {
    let (world, count) = (world(), hosts.len() as i32);
    let [next, before] = [1, count - 1].map(|step| world.process_at_rank((world.rank() + step) % count));
    let (mut sending, mut has_said, mut has_heard, mut silence) = (None, false, false, Duration::ZERO);
    while !has_said || !has_heard || sending.is_some() {
        if sending.is_none() && !has_said {
            has_said = is_finished.load(Ordering::Relaxed);
            let pulse = if has_said { &FINISHED } else { &ALIVE };
            sending = Some(next.immediate_send_with_tag(StaticScope, pulse, PULSE));
        }
        let pause = if has_said { GLANCE } else { BEAT };
        thread::park_timeout(pause);
        silence += pause;
        sending = sending.and_then(|request| request.test().err());
        while let Some((message, _)) = before.immediate_matched_probe_with_tag(PULSE) {
            has_heard |= message.matched_receive::<u8>().0 == FINISHED;
            silence = Duration::ZERO;
        }
        if silence > patience && !has_heard {
            let (rank, seconds) = (before.rank() as usize, patience.as_secs_f64());
            eprintln!(
                "error: rank {rank} on {} has given no sign of life for {seconds} s, so the job ends",
                hosts[rank]
            );
            Mpi::abort();
        }
    }
}

fn sum<T: Equivalence + Clone>(numbers: &mut [T]) {
    let own = numbers.to_vec();
    world().all_reduce_into(&own[..], numbers, SystemOperation::sum());
}

impl Link for World {
    fn sum_singles(&self, numbers: &mut [f32]) {
        sum(numbers);
    }

    fn sum_doubles(&self, numbers: &mut [f64]) {
        sum(numbers);
    }

    /// One message from each rank, since MPI counts the bytes of a call in 32 bits.
    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let world = world();
        if world.rank() > 0 {
            world.process_at_rank(0).send_with_tag(bytes, GATHERED);
            return Vec::new();
        }
        let others =
            (1..world.size()).map(|rank| world.process_at_rank(rank).receive_vec_with_tag(GATHERED).0);
        [bytes.to_vec()].into_iter().chain(others).collect()
    }

    fn broadcast(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let world = world();
        // MPI spins while it waits, and the first rank may be away for minutes.
        let (mut barrier, mut pause) = (world.immediate_barrier(), Duration::from_micros(10));
        while let Err(pending) = barrier.test() {
            thread::sleep(pause);
            (barrier, pause) = (pending, GLANCE.min(pause * 5 / 4));
        }
        let (first, mut length) = (world.process_at_rank(0), bytes.len() as u64);
        first.broadcast_into(&mut length);
        bytes.resize(length as usize, 0);
        first.broadcast_into(&mut bytes[..]);
        bytes
    }
}
