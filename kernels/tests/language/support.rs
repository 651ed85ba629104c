use rollcage_kernels::{Bind, Buffer, Device, InstructionSet, Kernel, Stage, Stream};

pub(crate) fn cpu_devices() -> Vec<Device> {
    let vectors = InstructionSet::available().into_iter().map(|set| Device::cpu_with(set, 2).unwrap());
    vectors.chain([Device::reference(2).unwrap()]).collect()
}

/// The kernel as a recording, run either way, and as compiled code. These are one and the same on a GPU.
pub(crate) fn both_ways(device: &Device, kernel: impl Kernel + Clone) -> Vec<Stage> {
    let mut stages = vec![Stage::recorded("recorded", |k| kernel.run(k))];
    if device.description().starts_with("CPU") {
        stages.push(Stage::recorded("interpreted", |k| kernel.run(k)).interpreted());
        stages.push(Stage::worlds("compiled", kernel));
    }
    stages
}

pub(crate) fn run(stage: Stage, buffer: &mut Buffer) {
    let mut program = buffer.device().program(vec![stage]).unwrap();
    program.run(buffer.worlds(), [Bind::Write(buffer)]).unwrap();
}

/// Seeded test data.
pub(crate) struct Dice(Stream<f64>, i32);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Stream::of_seed(seed), 0)
    }

    pub(crate) fn int(&mut self) -> i32 {
        self.1 += 1;
        self.0.bits(self.1, 0)[0].value()
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        self.int() as u32 as usize % limit
    }

    /// A number that `f32` holds exactly.
    pub(crate) fn between(&mut self, low: f64, high: f64) -> f64 {
        f64::from((low + (high - low) * f64::from(self.int() as u32) / 2f64.powi(32)) as f32)
    }
}
