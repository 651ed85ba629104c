//! The processes that share one job, and what they tell each other. `docs/clusters.md` describes the method.
//!
//! Every call that sends anything must be made by all ranks, in the same order. None of them fails: a rank that
//! cannot be reached ends the whole job.

#[cfg(feature = "mpi")]
mod mpi;
mod portion;
#[cfg(test)]
pub(crate) mod threads;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
pub(crate) use self::portion::Portion;

/// What carries messages between the ranks.
pub(crate) trait Link: Send + Sync {
    /// Replaces each number with its sum over the ranks, which has the same bits on all.
    fn sum_singles(&self, numbers: &mut [f32]);
    fn sum_doubles(&self, numbers: &mut [f64]);
    /// Every rank's bytes on the first, and nothing on the others.
    fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>>;
    /// The first rank's bytes. The others wait for it without keeping a core busy.
    fn broadcast(&self, bytes: Vec<u8>) -> Vec<u8>;
}

/// What the sums have cost so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Their time, with the waiting for slower ranks.
    pub time: Duration,
    /// How many there were.
    pub messages: u64,
    /// The bytes that this rank put into them.
    pub bytes: u64,
}

impl Traffic {
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            time: self.time - earlier.time,
            messages: self.messages - earlier.messages,
            bytes: self.bytes - earlier.bytes,
        }
    }
}

/// One process's place among those of a job. The default is a process that works alone.
#[derive(Clone, Default)]
pub struct Ranks(Option<Arc<Linked>>);

struct Linked {
    own: usize,
    count: usize,
    link: Box<dyn Link>,
    traffic: Mutex<Traffic>,
    /// Opened by the first sum on CUDA.
    #[cfg(feature = "torch")]
    nccl: Mutex<Option<crate::torch::Nccl>>,
}

impl std::fmt::Debug for Ranks {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "rank {} of {}", self.own(), self.count())
    }
}

impl Ranks {
    #[cfg(any(test, feature = "mpi"))]
    fn linked(own: usize, count: usize, link: impl Link + 'static) -> Self {
        Self(Some(Arc::new(Linked {
            own,
            count,
            link: Box::new(link),
            traffic: Mutex::default(),
            #[cfg(feature = "torch")]
            nccl: Mutex::default(),
        })))
    }

    /// This process's number.
    pub fn own(&self) -> usize {
        self.0.as_ref().map_or(0, |linked| linked.own)
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.as_ref().map_or(1, |linked| linked.count)
    }

    /// Whether this is the first, which writes the job's files.
    pub fn leads(&self) -> bool {
        self.own() == 0
    }

    /// This rank's part of `0..count`, which starts at a multiple of `unit`.
    pub fn part(&self, count: usize, unit: usize) -> Range<usize> {
        part(count, unit, self.own(), self.count())
    }

    /// What the sums have cost so far.
    pub fn traffic(&self) -> Traffic {
        let of = |linked: &Arc<Linked>| *linked.traffic.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.as_ref().map(of).unwrap_or_default()
    }

    /// Does a sum of so many bytes, and counts it.
    fn counted<R>(&self, bytes: usize, sum: impl FnOnce(&Linked) -> R) -> Option<R> {
        let (linked, start) = (self.0.as_ref()?, Instant::now());
        let result = sum(linked);
        let mut traffic = linked.traffic.lock().unwrap_or_else(PoisonError::into_inner);
        traffic.time += start.elapsed();
        traffic.messages += 1;
        traffic.bytes += bytes as u64;
        Some(result)
    }

    /// Replaces each number with its sum over the ranks.
    pub fn sum(&self, numbers: &mut [f64]) {
        self.counted(size_of_val(numbers), |linked| linked.link.sum_doubles(numbers));
    }

    pub(crate) fn sum_singles(&self, numbers: &mut [f32]) {
        self.counted(size_of_val(numbers), |linked| linked.link.sum_singles(numbers));
    }

    /// The same for a tensor on CUDA.
    #[cfg(feature = "torch")]
    pub(crate) fn sum_on_gpu(&self, tensor: &mut tch::Tensor) -> crate::Result<()> {
        let bytes = tensor.numel() * size_of::<f32>();
        let sum = |linked: &Linked| match &mut *linked.nccl.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(nccl) => nccl.sum(tensor),
            empty => empty.insert(crate::torch::Nccl::open(self)?).sum(tensor),
        };
        self.counted(bytes, sum).unwrap_or(Ok(()))
    }

    /// Every rank's number, in their order.
    pub fn numbers(&self, own: f64) -> Vec<f64> {
        let mut all = vec![0.0; self.count()];
        all[self.own()] = own;
        self.sum(&mut all);
        all
    }

    /// Every rank's bytes on the first, and nothing on the others.
    pub fn gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        self.0.as_ref().map_or_else(|| vec![bytes.to_vec()], |linked| linked.link.gather(bytes))
    }

    /// Every rank's value, on all of them. A real that is not finite cannot be sent.
    pub fn all<T: Serialize + DeserializeOwned>(&self, own: T) -> Vec<T> {
        if self.0.is_none() {
            return vec![own];
        }
        let all = self.gather(&encode(&own)).iter().map(|bytes| decode(bytes)).collect();
        self.hear(Some(all))
    }

    /// The value that the first rank gives. The others' are not used.
    pub fn hear<T: Serialize + DeserializeOwned>(&self, said: Option<T>) -> T {
        let said = said.filter(|_| self.leads());
        match &self.0 {
            Some(linked) => decode(&linked.link.broadcast(said.as_ref().map(encode).unwrap_or_default())),
            None => said.expect("the first rank gives a value"),
        }
    }

    /// The first rank does `work` while the others wait, and all get its result. After an error they wait until the
    /// job is ended.
    pub fn lead<T: Serialize + DeserializeOwned, E>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        Ok(self.hear(self.leads().then(work).transpose()?))
    }
}

/// The `own` of `parts` even parts of `0..count`, each of which starts at a multiple of `unit`.
pub fn part(count: usize, unit: usize, own: usize, parts: usize) -> Range<usize> {
    let start = |part: usize| (count.div_ceil(unit) * part / parts * unit).min(count);
    start(own)..start(own + 1)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("only plain data is sent")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    serde_json::from_slice(bytes).expect("all ranks make the same calls")
}

/// A sample's weight, and statistics times that weight, summed over the passes of one gradient step.
#[derive(Default)]
pub(crate) struct Sums(Vec<f64>);

impl Sums {
    pub(crate) fn add(&mut self, more: &[f64]) {
        self.0.resize(more.len(), 0.0);
        self.0.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    }

    /// The statistics' means over all ranks. The sums then start again.
    pub(crate) fn take_means(&mut self, ranks: &Ranks) -> Vec<f64> {
        let mut sums = std::mem::take(&mut self.0);
        ranks.sum(&mut sums);
        sums[1..].iter().map(|sum| sum / sums[0].max(f64::MIN_POSITIVE)).collect()
    }
}
