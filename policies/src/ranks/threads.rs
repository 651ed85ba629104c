//! Ranks that are threads of one process, for tests.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use super::{Link, Ranks};

/// One rank's channels to and from every rank. A rank that panics closes its own, and so ends the others.
struct Channels {
    own: usize,
    senders: Vec<Sender<Vec<u8>>>,
    receivers: Mutex<Vec<Receiver<Vec<u8>>>>,
}

impl Channels {
    fn exchange(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.senders.iter().for_each(|rank| drop(rank.send(bytes.to_vec())));
        let receivers = self.receivers.lock().unwrap();
        receivers.iter().map(|rank| rank.recv().expect("a rank has stopped")).collect()
    }

    fn sum<T: bytemuck::Pod + std::iter::Sum>(&self, numbers: &mut [T]) {
        let all = self.exchange(bytemuck::cast_slice(numbers));
        let all: Vec<Vec<T>> = all.iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect();
        assert!(all.iter().all(|own| own.len() == numbers.len()), "the ranks are out of step");
        (0..numbers.len()).for_each(|at| numbers[at] = all.iter().map(|own| own[at]).sum());
    }
}

impl Link for Channels {
    fn sum_singles(&self, numbers: &mut [f32]) {
        self.sum(numbers);
    }

    fn sum_doubles(&self, numbers: &mut [f64]) {
        self.sum(numbers);
    }

    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let all = self.exchange(bytes);
        if self.own == 0 { all } else { Vec::new() }
    }

    fn broadcast(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.exchange(&bytes).swap_remove(0)
    }
}

/// What each of `count` ranks makes of `work`.
pub(crate) fn among<R: Send>(count: usize, work: impl Fn(Ranks) -> R + Sync) -> Vec<R> {
    let mut senders: Vec<Vec<_>> = vec![Vec::new(); count];
    let mut open = |from: usize| {
        let (sender, receiver) = channel();
        senders[from].push(sender);
        receiver
    };
    let receivers: Vec<Vec<_>> = (0..count).map(|_| (0..count).map(&mut open).collect()).collect();
    std::thread::scope(|scope| {
        let start = |(own, (senders, receivers))| {
            let (ranks, work) = (
                Ranks::linked(own, count, Channels { own, senders, receivers: Mutex::new(receivers) }),
                &work,
            );
            scope.spawn(move || work(ranks))
        };
        let threads: Vec<_> = senders.into_iter().zip(receivers).enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
