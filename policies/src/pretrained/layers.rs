//! The layers of published transformers, on libtorch, with their tensors looked up by name.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use rollcage_kernels::{Snapshot, Values};
use tch::{Device, Kind, Tensor};

use crate::torch::keep_to_this_thread;
use crate::{Error, Result};

/// What follows a layer's name in those of its two low-rank factors.
pub(super) const ADAPTERS: [&str; 2] = ["lora_A", "lora_B"];
/// From this many weights on, a layer is worth oneDNN's set-up, and is cut in pieces of about so many outputs.
const LARGE: usize = 1 << 16;
const PIECE: i64 = 512;
/// About how many scores of attention stay in cache.
const CACHED_SCORES: i64 = 1 << 19;

/// A tensor that a model has.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) shape: Vec<usize>,
    /// Whether bfloat16 is enough for it.
    pub(super) is_coarse: bool,
}

impl Entry {
    pub(super) fn fine(name: String, shape: &[usize]) -> Self {
        Self { name, shape: shape.to_vec(), is_coarse: false }
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn dimensions(&self) -> Vec<i64> {
        self.shape.iter().map(|length| *length as i64).collect()
    }

    /// Its precision in a model that is run in `wanted`.
    pub(super) fn kind(&self, wanted: Kind) -> Kind {
        if self.is_coarse { wanted } else { Kind::Float }
    }

    /// The weight of a linear layer within a transformer, and its bias if it has one.
    pub(super) fn linear(name: &str, shape: [usize; 2], has_bias: bool) -> Vec<Self> {
        let coarse = |part: &str, shape: &[usize]| Self {
            is_coarse: true,
            ..Self::fine(format!("{name}.{part}"), shape)
        };
        [coarse("weight", &shape)].into_iter().chain(has_bias.then(|| coarse("bias", &shape[..1]))).collect()
    }

    pub(super) fn layer_norm(name: &str, width: usize) -> Vec<Self> {
        ["weight", "bias"].map(|part| Self::fine(format!("{name}.{part}"), &[width])).into()
    }

    /// Its values in a snapshot, which are as many as its shape says.
    pub(super) fn values<'a>(&self, tensors: &'a Snapshot) -> Result<&'a [f32]> {
        match tensors.get(&self.name).filter(|tensor| tensor.shape == self.shape).map(|tensor| &tensor.values)
        {
            Some(Values::F32(values)) if values.len() == self.len() => Ok(values),
            _ => Err(Error::Unsupported(format!(
                "the weights lack `{}` of the shape {:?}",
                self.name, self.shape
            ))),
        }
    }
}

/// A model's tensors as libtorch uses them. Each thread takes a clone, which shares their numbers.
#[derive(Default)]
pub(super) struct Weights {
    places: Arc<HashMap<String, usize>>,
    tensors: Vec<Tensor>,
    /// What holds the numbers of those that are views.
    held: Arc<Snapshot>,
    /// Whether a large layer is shared among the threads, which records no gradient.
    pub(super) spreads: bool,
}

impl Clone for Weights {
    fn clone(&self) -> Self {
        Self {
            places: Arc::clone(&self.places),
            tensors: self.tensors.iter().map(Tensor::shallow_clone).collect(),
            held: Arc::clone(&self.held),
            spreads: self.spreads,
        }
    }
}

impl Weights {
    /// Tensors that do not change. In `f32` on the CPU they take no memory beside the snapshot's.
    pub(super) fn fixed(
        entries: &[Entry],
        tensors: &Snapshot,
        (place, kind): (Device, Kind),
    ) -> Result<Self> {
        keep_to_this_thread();
        let view = |entry: &Entry| {
            let (values, length) = (entry.values(tensors)?, [entry.len() as i64]);
            // SAFETY: `Entry::values` has checked their number. The view is only read. `held` keeps the values in
            // every clone of these weights, and a pass keeps a clone for as long as its record of gradients.
            let view = unsafe {
                Tensor::f_from_blob(values.as_ptr().cast(), &length, &[1], Kind::Float, Device::Cpu)
            }?;
            let shaped = view.f_reshape(entry.dimensions())?.f_to_device(place)?;
            Ok((entry.name.clone(), shaped.f_to_kind(entry.kind(kind))?))
        };
        let empty = Self { held: Arc::new(tensors.clone()), ..Self::default() };
        Ok(empty.with(entries.iter().map(view).collect::<Result<_>>()?))
    }

    pub(super) fn with(mut self, more: Vec<(String, Tensor)>) -> Self {
        for (name, tensor) in more {
            Arc::make_mut(&mut self.places).insert(name, self.tensors.len());
            self.tensors.push(tensor);
        }
        self
    }

    /// Those that gradients are recorded for, in the order in which they were added.
    pub(super) fn learned(&self) -> impl Iterator<Item = &Tensor> {
        self.tensors.iter().filter(|tensor| tensor.requires_grad())
    }

    fn find(&self, layer: &str, part: &str) -> Option<&Tensor> {
        self.places.get(&format!("{layer}.{part}")).map(|place| &self.tensors[*place])
    }

    pub(super) fn get(&self, layer: &str, part: &str) -> &Tensor {
        self.find(layer, part).unwrap_or_else(|| panic!("the model lists `{layer}.{part}`"))
    }

    /// In the precision of the layer's weight.
    pub(super) fn linear(&self, layer: &str, input: &Tensor) -> Result<Tensor> {
        let (weight, bias) = (self.get(layer, "weight"), self.find(layer, "bias"));
        let output = self.affine(input, weight, bias)?;
        let [Some(down), Some(up)] = ADAPTERS.map(|part| self.find(layer, part)) else { return Ok(output) };
        Ok(output.f_add(&self.affine(&self.affine(input, down, None)?, up, None)?)?)
    }

    pub(super) fn affine(&self, input: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let input = input.f_to_kind(weight.kind())?;
        if weight.numel() < LARGE || weight.device().is_cuda() {
            return Ok(input.f_linear(weight, bias)?);
        }
        // On AMD's processors oneDNN is more than half as fast again as MKL, which libtorch would call.
        let uses_onednn = cfg!(target_arch = "x86_64") && weight.kind() == Kind::Float;
        let (mut shape, (outputs, inputs)) = (input.size(), weight.size2()?);
        let rows = input.f_reshape([-1, inputs])?;
        let rows = if uses_onednn { rows.f_contiguous()?.f_to_mkldnn(None)? } else { rows };
        let product = |(rows, weight, bias): (Tensor, Tensor, Option<Tensor>)| match uses_onednn {
            true => rows.f_mkldnn_linear(&weight, bias)?.f_to_dense(None, false),
            false => rows.f_linear(&weight, bias),
        };
        let count = if self.spreads { (outputs + PIECE - 1) / PIECE } else { 1 };
        let output = if count == 1 {
            product((rows, weight.shallow_clone(), bias.map(Tensor::shallow_clone)))?
        } else {
            let mut biases = bias.map(|bias| bias.f_chunk(count, 0)).transpose()?.into_iter().flatten();
            let pieces = weight.f_chunk(count, 0)?.into_iter();
            let pieces: Vec<_> = pieces.map(|weight| (rows.shallow_clone(), weight, biases.next())).collect();
            let products = pieces.into_par_iter().with_max_len(1).map(|piece| {
                keep_to_this_thread();
                Ok(tch::no_grad(|| product(piece))?)
            });
            Tensor::f_cat(&products.collect::<Result<Vec<_>>>()?, 1)?
        };
        *shape.last_mut().expect("an input has an axis") = outputs;
        Ok(output.f_reshape(shape)?)
    }

    pub(super) fn layer_norm(&self, layer: &str, input: &Tensor, epsilon: f64) -> Result<Tensor> {
        let (gain, bias) = (self.get(layer, "weight"), self.get(layer, "bias"));
        Ok(input.f_to_kind(Kind::Float)?.f_layer_norm(gain.size(), Some(gain), Some(bias), epsilon, false)?)
    }

    pub(super) fn rms_norm(&self, layer: &str, input: &Tensor, epsilon: f64) -> Result<Tensor> {
        let gain = self.get(layer, "weight");
        Ok(input.f_to_kind(Kind::Float)?.f_rms_norm(gain.size(), Some(gain), epsilon)?)
    }
}

/// From `[batch, tokens, heads × size]` to `[batch, heads, tokens, size]`.
pub(super) fn split(tokens: &Tensor, size: usize) -> Result<Tensor> {
    let (batch, count, _) = tokens.size3()?;
    Ok(tokens.f_reshape([batch, count, -1, size as i64])?.f_transpose(1, 2)?)
}

/// Attention by heads that have been [`split`], which it joins again. Several queries' heads may share a key's.
/// `mask` is added to the scores.
pub(super) fn attend(query: &Tensor, [key, value]: [&Tensor; 2], mask: Option<&Tensor>) -> Result<Tensor> {
    let (kind, shares) = (value.kind(), query.size()[1] != key.size()[1]);
    let (query, key) = (query.f_to_kind(kind)?, key.f_to_kind(kind)?);
    if mask.is_none() && !shares && kind == Kind::BFloat16 && !query.device().is_cuda() {
        // libtorch's fused attention leaves the processor's bfloat16 instructions unused, and takes twice as long.
        let (batch, heads, count, size) = query.size4()?;
        let each = (CACHED_SCORES / (batch * count * key.size()[2])).clamp(1, heads);
        let query = query.f_mul_scalar((size as f64).sqrt().recip())?;
        let some = |first: i64| {
            let own = |all: &Tensor| all.f_narrow(1, first, each.min(heads - first));
            let scores = own(&query)?.f_matmul(&own(&key)?.f_transpose(2, 3)?)?;
            Ok(scores.f_softmax(-1, None)?.f_matmul(&own(value)?)?.f_transpose(1, 2)?)
        };
        let parts = (0..heads).step_by(each as usize).map(some).collect::<Result<Vec<_>>>()?;
        return Ok(Tensor::f_cat(&parts, 2)?.f_flatten(2, 3)?);
    }
    let mask = mask.map(|mask| mask.f_to_kind(kind)).transpose()?;
    let attended =
        Tensor::f_scaled_dot_product_attention(&query, &key, value, mask, 0.0, false, None, shares)?;
    Ok(attended.f_transpose(1, 2)?.f_flatten(2, 3)?)
}

/// Does `work` for each job: on the device's threads on the CPU, and in turn on a GPU.
pub(super) fn each<J: Send, R: Send>(
    (device, place): (&rollcage_kernels::Device, Device),
    jobs: Vec<J>,
    records: bool,
    work: impl Fn(J) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    // A thread that waits within one job may take up another's, so each says whether it records gradients.
    let work = |job: J| {
        keep_to_this_thread();
        if records { tch::with_grad(|| work(job)) } else { tch::no_grad(|| work(job)) }
    };
    if place.is_cuda() {
        return jobs.into_iter().map(work).collect();
    }
    device.install(|| jobs.into_par_iter().with_max_len(1).map(work).collect())
}
