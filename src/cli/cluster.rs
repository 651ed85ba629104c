//! This process's place in a job that `mpirun` or `srun` has started.

use std::sync::atomic::{AtomicBool, Ordering};

use miette::{Result, bail};
use rollcage_kernels::Device;
use rollcage_policies::Ranks;

use super::{tell, warn};

/// What each launcher calls a process's number, how many there are, and its number on its machine.
const LAUNCHERS: [[&str; 3]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
];

static FOLLOWS: AtomicBool = AtomicBool::new(false);

/// Whether another rank speaks for this one.
pub(super) fn follows() -> bool {
    FOLLOWS.load(Ordering::Relaxed)
}

fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.trim().parse().ok()
}

/// This process's number in a Slurm array.
pub(super) fn array_task() -> Option<usize> {
    number("SLURM_ARRAY_TASK_ID")
}

/// How a command can use several processes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    /// Each does the whole of it.
    Never,
    /// They work together, over MPI.
    Ranks,
    /// Each has shards of its own, which needs no MPI.
    Shards,
}

/// The default is a process that works alone.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub(super) ranks: Ranks,
    /// Its number and how many there are, among those that share the work with or without MPI.
    pub(super) turn: Option<[usize; 2]>,
    /// Its number among those on its machine.
    local: usize,
    /// How many of them may run on the cores that it may.
    neighbours: usize,
}

impl Place {
    /// Its share of the cores, or 0 for all of them.
    pub(super) fn threads(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        if self.neighbours > 1 { (cores / self.neighbours).max(1) } else { 0 }
    }

    /// Its GPU. A scheduler may show each process only its own.
    pub(super) fn gpu(&self) -> usize {
        if self.local == 0 { 0 } else { self.local % Device::cuda_count().max(1) }
    }
}

/// The job, for as long as this process takes part. Dropping it waits for the other ranks.
#[derive(Default)]
pub(super) struct Job {
    pub(super) place: Place,
    #[cfg(feature = "mpi")]
    mpi: Option<rollcage_policies::Mpi>,
}

impl Job {
    /// Joins the job that the environment tells of, if there is one.
    pub(super) fn join(&mut self, sharing: Sharing) -> Result<()> {
        let launched = LAUNCHERS.iter().find_map(|names| {
            Some([number(names[0])?, number(names[1])?, number(names[2]).unwrap_or(0)])
                .filter(|found| found[0] < found[1])
        });
        let Some([own, count, local]) = launched.filter(|found| found[1] > 1 && sharing != Sharing::Never)
        else {
            return Ok(());
        };
        if !cfg!(feature = "mpi") && sharing == Sharing::Ranks {
            warn(format!(
                "this is one of {count} processes, but the build does not have the feature `mpi`, so each works alone"
            ));
            return Ok(());
        }
        self.place = Place { turn: Some([own, count]), local, ..Place::default() };
        #[cfg(feature = "mpi")]
        if sharing == Sharing::Ranks {
            self.connect(count)?;
        }
        Ok(())
    }

    #[cfg(feature = "mpi")]
    fn connect(&mut self, count: usize) -> Result<()> {
        use miette::{IntoDiagnostic, miette};
        use rollcage_policies::Mpi;

        const PATIENCE: &str = "ROLLCAGE_RANK_TIMEOUT";
        let seconds = match std::env::var_os(PATIENCE) {
            Some(_) => number(PATIENCE).filter(|seconds| *seconds > 0),
            None => Some(30),
        };
        let seconds =
            seconds.ok_or_else(|| miette!("{PATIENCE} must be a whole number of seconds, and at least 1"))?;
        let mpi = Mpi::start(std::time::Duration::from_secs(seconds as u64)).into_diagnostic()?;
        let ranks = self.mpi.insert(mpi).ranks().clone();
        if ranks.count() != count {
            let help = "with Slurm, start them by `srun --mpi=pmix`; with mpirun, use that of the MPI that Rollcage was built with";
            return Err(miette!(
                help = help,
                "{count} processes were started, but MPI joins only {}",
                ranks.count()
            ));
        }
        FOLLOWS.store(!ranks.leads(), Ordering::Relaxed);
        self.place.ranks = ranks.clone();

        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap_or_default();
        let all = ranks.all([Mpi::host(), cores.to_owned()]);
        let own = &all[ranks.own()];
        self.place.turn = Some([ranks.own(), count]);
        self.place.local = all[..ranks.own()].iter().filter(|other| other[0] == own[0]).count();
        self.place.neighbours = all.iter().filter(|other| *other == own).count();
        agree(&ranks, "their arguments", super::arguments())
    }

    /// Tells of an error. If there are other ranks, that ends them all.
    pub(super) fn fail(self, error: &miette::Report) {
        #[cfg(feature = "mpi")]
        if self.mpi.is_some() {
            use rollcage_policies::Mpi;
            // Most errors come to every rank, and then the first's ends the others before they repeat it.
            if follows() {
                std::thread::sleep(std::time::Duration::from_secs(2));
            }
            FOLLOWS.store(false, Ordering::Relaxed);
            tell(&format!("error on rank {} ({}): {error:?}", self.place.ranks.own(), Mpi::host()));
            Mpi::abort();
        }
        tell(&format!("error: {error:?}"));
    }
}

/// Fails unless every rank has the same `value`.
pub(super) fn agree<T>(ranks: &Ranks, what: &str, value: T) -> Result<()>
where
    T: PartialEq + serde::Serialize + serde::de::DeserializeOwned,
{
    let all = ranks.all(value);
    match all.iter().position(|other| *other != all[0]) {
        Some(rank) => bail!("ranks 0 and {rank} differ in {what}"),
        None => Ok(()),
    }
}
