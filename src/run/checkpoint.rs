//! Checkpoints: safetensors files with one JSON entry of metadata.
//!
//! They hold no time, path or machine name, so that equal training gives equal bytes.

use std::collections::HashMap;
use std::path::Path;

use miette::{Result, miette};
use rollcage_kernels::{Snapshot, Values};
use rollcage_policies::Policy;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use super::{CRC, check_format};
use crate::files::{failure, write_whole};

const FORMAT: u32 = 1;
/// There is one key because the library writes several in no set order.
const KEY: &str = "rollcage";

pub(crate) struct Checkpoint {
    pub(crate) policy: Policy,
    pub(crate) state: Snapshot,
}

fn raw(values: &Values) -> (Dtype, &[u8]) {
    match values {
        Values::F32(values) => (Dtype::F32, bytemuck::cast_slice(values)),
        Values::F64(values) => (Dtype::F64, bytemuck::cast_slice(values)),
        Values::I32(values) => (Dtype::I32, bytemuck::cast_slice(values)),
    }
}

/// Covers the policy's JSON, and each tensor's name and data in the order of the names.
fn checksum(policy: &Value, state: &Snapshot) -> u32 {
    let mut digest = CRC.digest();
    digest.update(policy.to_string().as_bytes());
    for (name, tensor) in state.iter() {
        digest.update(name.as_bytes());
        digest.update(raw(&tensor.values).1);
    }
    digest.finalize()
}

impl Checkpoint {
    pub(crate) fn checksum(&self) -> u32 {
        checksum(&json!(self.policy), &self.state)
    }

    pub(crate) fn write(&self, path: &Path) -> Result<()> {
        write_whole(path, &self.encode(path)?)
    }

    /// The content of the file at `path`.
    pub(crate) fn encode(&self, path: &Path) -> Result<Vec<u8>> {
        let policy = json!(self.policy);
        let metadata =
            json!({ "format": FORMAT, "checksum": checksum(&policy, &self.state), "policy": policy });
        let encode = || {
            let mut views = Vec::new();
            for (name, tensor) in self.state.iter() {
                let (kind, bytes) = raw(&tensor.values);
                views.push((name, TensorView::new(kind, tensor.shape.clone(), bytes)?));
            }
            safetensors::serialize(views, Some(HashMap::from([(KEY.to_owned(), metadata.to_string())])))
        };
        encode().map_err(|error| failure("encode", path, &error))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let damaged = |reason: &dyn std::fmt::Display| {
            let help =
                "restore it from a copy; or, if there is an earlier one beside it, move it away to use that";
            miette!(help = help, "the checkpoint {} is damaged: {reason}", path.display())
        };
        let bytes = std::fs::read(path).map_err(|error| failure("read", path, &error))?;
        let (_, header) = SafeTensors::read_metadata(&bytes).map_err(|error| damaged(&error))?;
        let text = header.metadata().as_ref().and_then(|entries| entries.get(KEY));
        let text = text.ok_or_else(|| damaged(&"it has no Rollcage metadata"))?;
        let metadata: Value = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        check_format(path, &metadata, FORMAT)?;

        let mut state = Snapshot::default();
        for (name, view) in SafeTensors::deserialize(&bytes).map_err(|error| damaged(&error))?.iter() {
            let values = match view.dtype() {
                Dtype::F32 => Values::F32(bytemuck::pod_collect_to_vec(view.data())),
                Dtype::F64 => Values::F64(bytemuck::pod_collect_to_vec(view.data())),
                Dtype::I32 => Values::I32(bytemuck::pod_collect_to_vec(view.data())),
                other => return Err(damaged(&format!("`{name}` has the type {other}"))),
            };
            state.insert(name, view.shape(), values);
        }
        if metadata["checksum"] != checksum(&metadata["policy"], &state) {
            return Err(damaged(&"its content does not match its checksum"));
        }
        Ok(Self {
            policy: serde_json::from_value(metadata["policy"].clone()).map_err(|error| damaged(&error))?,
            state,
        })
    }
}
