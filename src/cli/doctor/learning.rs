//! Training with everything on one device: worlds, cameras, samples, networks and optimiser.

use miette::{IntoDiagnostic, Result, miette};
use rollcage_contract::VecEnv;
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use rollcage_policies::Ranks;

use crate::Scenario;
use crate::cli::Devices;
use crate::cli::learning::prepare;

/// Each scenario with its worlds: a perceptron on the native engine, and a convolutional network with a camera on libtorch.
const SCENARIOS: &[(&str, usize)] = &[
    ("quadrotor-hover", 512),
    #[cfg(feature = "torch")]
    ("quadrotor-gates", 32),
];
const SETTINGS: [&str; 4] =
    ["train.horizon=8", "train.epochs=1", "train.schedule=\"constant\"", "train.learning_rate=1e-4"];
const ITERATIONS: usize = 3;
const COMPARED: [&str; 3] = ["reward", "value_loss", "entropy"];
/// On |difference| / (1 + |the CPU's|). libtorch may run a GPU's convolutions with ten bits of mantissa.
const TOLERANCE: f64 = 1e-2;

/// How a device's training compares with the CPU's.
#[derive(Debug, Default, serde::Serialize)]
pub(super) struct Trial {
    error: f64,
    /// Of the last iteration: the bytes that came to the host, and those that its observations took.
    fetched_bytes: u64,
    observed_bytes: u64,
    /// Whether NCCL's sum over the ranks was right, on a real GPU and with libtorch.
    nccl: Option<bool>,
}

/// Each iteration's statistics, and the last one's bytes. An iteration has two gradient steps.
fn train((name, count): (&str, usize), [worlds, cpu]: [&Device; 2]) -> Result<(Vec<f64>, [u64; 2])> {
    let sizes = [format!("train.worlds={count}"), format!("train.minibatch={}", 4 * count)];
    let settings: Vec<&str> = sizes.iter().map(String::as_str).chain(SETTINGS).collect();
    let scenario = &Scenario::load(name, &settings, &Terms::default())?;
    let devices = Devices { worlds: worlds.clone(), networks: cpu.clone(), ranks: Ranks::default() };
    let ((mut task, mut trainer), mut statistics, mut before) =
        (prepare(scenario, None, None, &devices)?, Vec::new(), 0);
    for _ in 0..ITERATIONS {
        before = worlds.bytes_fetched();
        let all = trainer.iterate(&mut task).into_diagnostic()?.statistics.into_iter();
        statistics.extend(all.filter(|(name, _)| COMPARED.contains(name)).map(|(_, value)| value));
    }
    let images = task.contract().images.iter().map(|image| image.shape.iter().product::<usize>());
    let step = images.chain(task.layout().observations.iter().map(|group| 4 * group.len())).sum::<usize>();
    Ok((
        statistics,
        [worlds.bytes_fetched() - before, step as u64 * scenario.settings.train.steps_per_iteration()],
    ))
}

impl Trial {
    pub(super) fn run(device: &Device, cpu: &Device, ranks: &Ranks) -> Result<Self> {
        let mut trial = Self::default();
        let trained = SCENARIOS.iter().try_for_each(|scenario| -> Result<()> {
            let (expected, (found, [fetched, observed])) =
                (train(*scenario, [cpu, cpu])?.0, train(*scenario, [device, cpu])?);
            trial.error = trial.error.max(super::largest_error(&expected, &found));
            trial.fetched_bytes += fetched;
            trial.observed_bytes += observed;
            Ok(())
        });
        let failed = ranks.all(trained.is_ok()).into_iter().position(|is_ok| !is_ok);
        trained?;
        failed.map_or(Ok(()), |rank| Err(miette!("rank {rank} could not train")))?;
        #[cfg(feature = "torch")]
        let trial = Self { nccl: ranks.try_nccl(device).into_diagnostic()?, ..trial };
        Ok(trial)
    }

    /// Only sums of statistics may come to the host.
    pub(super) fn passes(&self) -> bool {
        self.error <= TOLERANCE && self.fetched_bytes < self.observed_bytes / 10 && self.nccl != Some(false)
    }

    pub(super) fn describe(&self) -> String {
        let Self { error, fetched_bytes, observed_bytes, nccl } = self;
        let nccl = nccl
            .map_or("", |is_right| if is_right { "; NCCL sums rightly" } else { "; NCCL's sum is wrong" });
        format!(
            "{error:.1e} in training, with {fetched_bytes} bytes fetched for {observed_bytes} observed{nccl}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC, a C++ compiler and Vulkan"]
    fn training_on_cuda_keeps_its_observations_there_and_on_wgpu_is_seen_not_to() {
        let run = |device: Device| Trial::run(&device, &Device::cpu(1).unwrap(), &Ranks::default());
        let trial = run(Device::cuda_on_host().unwrap()).unwrap();
        assert!(trial.passes() && trial.fetched_bytes > 0, "{trial:?}");

        let [fetched, observed] =
            train(SCENARIOS[0], [&Device::wgpu().unwrap(), &Device::cpu(1).unwrap()]).unwrap().1;
        assert!(!Trial { fetched_bytes: fetched, observed_bytes: observed, ..trial }.passes());
    }
}
