//! Worlds to step, and MuJoCo to ask.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use rollcage_kernels::{Bind, Buffer, Device, Layout, Program, Reals, Stage};
use rollcage_rigid::{Physics, Settings, State};
use rollcage_scene::{Import, Model, Scene};
use serde::de::DeserializeOwned;

pub(crate) fn path(from_crate: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(from_crate)
}

pub(crate) fn corpus(file: &str) -> PathBuf {
    path("../../../shared/corpus").join(file)
}

pub(crate) fn load(path: &Path) -> Model {
    Scene::load(path, &Import::default())
        .and_then(|scene| scene.compile())
        .unwrap_or_else(|error| panic!("{error}"))
}

/// Writes MJCF to a file that lasts as long as the folder.
pub(crate) fn write(text: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.xml");
    std::fs::write(&path, text).unwrap();
    (folder, path)
}

pub(crate) fn parse(text: &str) -> Model {
    load(&write(text).1)
}

pub(crate) fn reference() -> Device {
    Device::reference(1).unwrap()
}

pub(crate) fn cpu() -> Device {
    Device::cpu(1).unwrap()
}

pub(crate) fn python<T: DeserializeOwned>(script: &str, request: &serde_json::Value) -> T {
    let python =
        std::env::var_os("ROLLCAGE_TEST_PYTHON").expect("ROLLCAGE_TEST_PYTHON names a Python with MuJoCo");
    let mut command = Command::new(python);
    let mut child = command.arg(path(script)).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(request.to_string().as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "MuJoCo could not answer {request}");
    serde_json::from_slice(&output.stdout).unwrap()
}

pub(crate) fn mujoco<T: DeserializeOwned>(request: &serde_json::Value) -> T {
    python("tests/physics/oracle.py", request)
}

pub(crate) fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values
        .into_iter()
        .map(f64::abs)
        .fold(0.0, |most, size| if size > most || size.is_nan() { size } else { most })
}

pub(crate) fn difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    largest(a.iter().zip(b).map(|(a, b)| a - b))
}

/// Seeded numbers, by SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + (high - low) * ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub(crate) fn several(&mut self, count: usize, size: f64) -> Vec<f64> {
        (0..count).map(|_| self.between(-size, size)).collect()
    }
}

/// Worlds of one model, which start from its first keyframe if it has one.
pub(crate) struct Worlds {
    pub(crate) physics: Physics,
    pub(crate) state: State,
    pub(crate) buffer: Buffer,
    step: Program,
}

impl Worlds {
    pub(crate) fn new(model: &Model, device: &Device, count: usize) -> Self {
        Self::with(model, &Settings::default(), device, count, 1)
    }

    pub(crate) fn with(
        model: &Model,
        settings: &Settings,
        device: &Device,
        count: usize,
        substeps: usize,
    ) -> Self {
        let mut layout = Layout::new(0);
        let physics = Physics::new(Arc::new(model.clone()), settings, &mut layout).unwrap();
        let mut worlds = Self {
            state: physics.state().clone(),
            buffer: device.buffer(&layout, count).unwrap(),
            step: device.program(vec![physics.step(device, substeps)]).unwrap(),
            physics,
        };
        worlds.reset();
        worlds
    }

    pub(crate) fn reset(&mut self) {
        let model = self.physics.model();
        let stage = Stage::recorded("reset", |k| {
            self.physics.reset(k, model.keyframes.first().unwrap_or(&model.drawn))
        });
        let mut program = self.buffer.device().program(vec![stage]).unwrap();
        program.run(self.buffer.worlds(), [Bind::Write(&mut self.buffer)]).unwrap();
    }

    pub(crate) fn step(&mut self, times: usize) {
        for _ in 0..times {
            self.step.run(self.buffer.worlds(), [Bind::Write(&mut self.buffer)]).unwrap();
        }
    }

    /// A field's values in all the worlds.
    pub(crate) fn all(&self, field: Reals) -> Vec<f64> {
        self.buffer.read(field).unwrap()
    }

    pub(crate) fn get(&self, field: Reals, world: usize) -> Vec<f64> {
        self.all(field)[world * field.len()..][..field.len()].to_vec()
    }

    pub(crate) fn set(&mut self, field: Reals, values: &[f64]) {
        self.buffer.write(field, values).unwrap();
    }
}
