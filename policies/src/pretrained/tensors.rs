//! A model's `model.safetensors`, of which every tensor must be accounted for.

use std::collections::BTreeSet;

use rollcage_kernels::{Snapshot, Values};
use safetensors::{Dtype, SafeTensors};
use tch::{Kind, Tensor};

use super::Caused;
use super::layers::Entry;
use super::source::Source;
use crate::Error;

const FILE: &str = "model.safetensors";
/// How many names a message lists.
const LISTED: usize = 3;

pub(super) struct Tensors<'a> {
    file: SafeTensors<'a>,
    /// What the names start with, where the model was saved within a larger one.
    prefix: &'a str,
    /// The names that have not been asked for.
    left: BTreeSet<String>,
    missing: Vec<String>,
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    match names.split_at_checked(LISTED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl Tensors<'_> {
    /// Lets `take` take tensors, whose names may all start with `prefix`. Fails if one is missing, or if one is
    /// left that has none of `spare` as a part of its name: it would show another architecture.
    pub(super) fn read<T>(
        source: &Source,
        prefix: &str,
        spare: &[&str],
        take: impl FnOnce(&mut Tensors<'_>) -> Caused<T>,
    ) -> Caused<T> {
        let (bytes, path) = source.read(FILE)?;
        let file = SafeTensors::deserialize(&bytes).map_err(|error| {
            format!("{} is damaged ({error}); remove it and fetch it again", path.display())
        })?;
        let mut left: BTreeSet<String> = file.names().into_iter().map(str::to_owned).collect();
        left.retain(|name| !name.split('.').any(|part| spare.contains(&part)));
        let prefix = if left.iter().any(|name| name.starts_with(prefix)) { prefix } else { "" };
        let mut tensors = Tensors { file, prefix, left, missing: Vec::new() };
        let taken = take(&mut tensors)?;
        let (missing, left) = (listed(&tensors.missing), listed(&tensors.left));
        match (missing.is_empty(), left.is_empty()) {
            (true, true) => Ok(taken),
            (false, true) => Err(format!("`{FILE}` lacks {missing}")),
            (false, false) => Err(format!("`{FILE}` lacks {missing}, and has {left} that nothing uses")),
            (true, false) => Err(format!("`{FILE}` has {left}, for which `config.json` has no place")),
        }
    }

    /// The tensors of these entries, under their names.
    pub(super) fn take_all<'e>(&mut self, entries: impl IntoIterator<Item = &'e Entry>) -> Caused<Snapshot> {
        let mut tensors = Snapshot::default();
        for Entry { name, shape, .. } in entries {
            tensors.insert(name, shape, Values::F32(self.take(name, shape)?));
        }
        Ok(tensors)
    }

    /// A tensor's values. A missing one has none, and is reported with the rest at the end.
    pub(super) fn take(&mut self, name: &str, shape: &[usize]) -> Caused<Vec<f32>> {
        let name = format!("{}{name}", self.prefix);
        let Ok(view) = self.file.tensor(&name) else {
            self.missing.push(name);
            return Ok(Vec::new());
        };
        self.left.remove(&name);
        if view.shape() != shape {
            return Err(format!(
                "`{name}` has the shape {:?}, where `config.json` implies {shape:?}",
                view.shape()
            ));
        }
        let kind = match view.dtype() {
            Dtype::F32 => Kind::Float,
            Dtype::F16 => Kind::Half,
            Dtype::BF16 => Kind::BFloat16,
            Dtype::F64 => Kind::Double,
            other => {
                return Err(format!("`{name}` has the type {other}; quantised models are not supported"));
            }
        };
        crate::torch::keep_to_this_thread();
        let values = Tensor::f_from_data_size(view.data(), &[shape.iter().product::<usize>() as i64], kind)
            .and_then(|stored| Vec::<f32>::try_from(stored.f_to_kind(Kind::Float)?))
            .map_err(|error| Error::from(error).to_string())?;
        if values.iter().all(|value| value.is_finite()) {
            Ok(values)
        } else {
            Err(format!("`{name}` has values that are not finite"))
        }
    }
}
