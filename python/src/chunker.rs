//! A flow policy for an exported ROS 2 node.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use rollcage::embed::{self, Policy};

use crate::worlds::lock;
use crate::{failure, fault};

#[pyclass(frozen)]
pub(crate) struct Chunker {
    policy: Policy,
    chunker: Mutex<embed::Chunker>,
    /// The last instruction, and its numbers.
    said: Mutex<(String, Vec<f64>)>,
}

#[pymethods]
impl Chunker {
    #[new]
    fn new(py: Python<'_>, checkpoint: PathBuf, device: &str) -> PyResult<Self> {
        let (policy, chunker) =
            py.detach(|| embed::chunker(&checkpoint, device)).map_err(|error| failure(&error))?;
        Ok(Self { policy, chunker: Mutex::new(chunker), said: Mutex::default() })
    }

    fn words(&self, sentence: String) -> PyResult<Vec<f64>> {
        if sentence.trim().is_empty() {
            return Err(fault("the instruction is empty"));
        }
        let mut said = lock(&self.said)?;
        if said.0 != sentence {
            *said = (sentence.clone(), self.policy.words(&[sentence]).map_err(fault)?);
        }
        Ok(said.1.clone())
    }

    fn chunk(
        &self,
        py: Python<'_>,
        observation: Vec<f64>,
        images: Vec<(String, Vec<u8>)>,
        words: Vec<f64>,
        noise: Vec<f64>,
    ) -> PyResult<Vec<f64>> {
        let images: Vec<(&str, &[u8])> =
            images.iter().map(|(name, bytes)| (name.as_str(), &bytes[..])).collect();
        py.detach(|| lock(&self.chunker)?.chunk(&observation, &images, &words, &noise).map_err(fault))
    }
}
