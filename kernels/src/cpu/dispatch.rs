//! Choosing an instruction set at run time.

use std::fmt;

use crate::lanes::{Eager, Token, Wide};
use crate::{Lanes, Real, TILE, kernel};

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
compile_error!("Rollcage runs on x86-64 and AArch64");

/// A vector instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSet(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Sse2,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl InstructionSet {
    /// Those that this CPU has, fastest first. There is always one.
    pub fn available() -> Vec<Self> {
        let cpu = fearless_simd::Level::new();
        #[cfg(target_arch = "x86_64")]
        let levels =
            [cpu.as_avx512().map(|_| Level::Avx512), cpu.as_avx2().map(|_| Level::Avx2), Some(Level::Sse2)];
        #[cfg(target_arch = "aarch64")]
        let levels = [cpu.as_neon().map(|_| Level::Neon)];
        levels.into_iter().flatten().map(Self).collect()
    }

    /// Whether machine code for it is AVX-512 or AVX2. `None` if it is neither.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn has_evex(self) -> Option<bool> {
        (self.0 != Level::Sse2 && is_x86_feature_detected!("bmi2")).then_some(self.0 == Level::Avx512)
    }

    /// Runs vector code that is not a kernel, such as a matrix product.
    #[doc(hidden)]
    pub fn dispatch<J: VectorJob>(self, job: J) -> J::Output {
        #[kernel]
        fn enabled<S: Token, J: VectorJob>(job: J) -> J::Output {
            Wide::<S>::enable(|| job.run::<Wide<S>>())
        }
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => enabled::<fearless_simd::Avx512, J>(job),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => enabled::<fearless_simd::Avx2, J>(job),
            #[cfg(target_arch = "x86_64")]
            Level::Sse2 => enabled::<fearless_simd::Sse2, J>(job),
            #[cfg(target_arch = "aarch64")]
            Level::Neon => enabled::<fearless_simd::Neon, J>(job),
        }
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{:?}", self.0).to_uppercase())
    }
}

/// The lane types of sixteen `f32`, which can be loaded from and stored to plain memory.
pub trait Vector: Lanes + Eager<Word = f32> {
    /// How many such values fit in the CPU's registers.
    const REGISTERS: usize;

    /// The even lanes of two values, and then their odd lanes.
    fn unzip(pair: [Real<Self>; 2]) -> [Real<Self>; 2];
}

#[kernel]
impl<S: Token> Vector for Wide<S> {
    const REGISTERS: usize = S::REGISTERS;

    fn unzip([first, second]: [Real<Self>; 2]) -> [Real<Self>; 2] {
        let [even, odd] = first.0.unzip(second.0);
        [Real(even), Real(odd)]
    }
}

#[doc(hidden)]
#[kernel]
impl<L: Vector> Real<L> {
    /// Loads sixteen values.
    pub fn load(values: &[f32; TILE]) -> Self {
        Self(L::from_words(values))
    }

    /// Stores sixteen values.
    pub fn store(self, values: &mut [f32; TILE]) {
        L::to_words(self.0, values);
    }

    /// One value in all sixteen lanes.
    pub fn splat(value: f32) -> Self {
        Self(L::splat_word(value))
    }
}

/// Work for [`InstructionSet::dispatch`]. Mark the `impl` with [`kernel`].
pub trait VectorJob {
    /// What the work returns.
    type Output;
    /// Does the work.
    fn run<L: Vector>(self) -> Self::Output;
}

/// The lane type of a CPU device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    Reference,
    Vector(InstructionSet),
}

pub(crate) trait EagerJob {
    fn run<L: Eager>(self);
}

impl Target {
    pub(crate) fn dispatch<J: EagerJob>(self, job: J) {
        struct OnVectors<J>(J);

        #[kernel]
        impl<J: EagerJob> VectorJob for OnVectors<J> {
            type Output = ();
            fn run<L: Vector>(self) {
                self.0.run::<L>();
            }
        }

        match self {
            Self::Reference => job.run::<f64>(),
            Self::Vector(set) => set.dispatch(OnVectors(job)),
        }
    }
}
