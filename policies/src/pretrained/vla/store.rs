//! The tensors of some parts of a model: those that learn, those that do not, and low-rank adapters.

use rollcage_kernels::{Snapshot, Stream, Values};
use tch::{Device, Kind, Tensor};

use super::{Duty, Family, Part};
use crate::graph::drawn_weights;
use crate::pretrained::layers::{ADAPTERS, Entry, Weights};
use crate::torch::keep_to_this_thread;
use crate::vla::{Learning, Tune};
use crate::{Error, Flat, Result};

const FEW_COLUMNS: usize = 2;

/// The tensors of some parts that learn, and the others.
pub(super) fn sorted(family: &dyn Family, parts: &[Part], learning: Option<Learning>) -> [Vec<Entry>; 2] {
    let (mut learned, mut fixed) = (Vec::new(), Vec::new());
    for (entry, part, duty) in family.entries().into_iter().filter(|entry| parts.contains(&entry.1)) {
        let Some(Learning { tune, rank }) = learning.filter(|_| part != Part::Unused) else {
            fixed.push(entry);
            continue;
        };
        if tune == Tune::Lora && duty == Duty::Adaptable {
            learned.extend(adapters(&entry, rank));
        }
        let learns =
            duty == Duty::Link || tune == Tune::All || (tune == Tune::Expert && part == Part::Expert);
        if learns { learned.push(entry) } else { fixed.push(entry) }
    }
    [learned, fixed]
}

/// The two factors whose product is added to a layer's weight.
fn adapters(weight: &Entry, rank: usize) -> [Entry; 2] {
    let (layer, shapes) =
        (weight.name.trim_end_matches("weight"), [[rank, weight.shape[1]], [weight.shape[0], rank]]);
    [0, 1].map(|at| Entry {
        name: format!("{layer}{}", ADAPTERS[at]),
        shape: shapes[at].into(),
        is_coarse: true,
    })
}

/// The model's own tensors, with the adapters that `learning` needs. Others are added to their layers' weights, and new
/// ones change nothing yet.
pub(super) fn adapted(family: &dyn Family, given: &Snapshot, learning: Option<Learning>) -> Result<Snapshot> {
    keep_to_this_thread();
    let wanted = learning.filter(|learning| learning.tune == Tune::Lora).map(|learning| learning.rank);
    let mut tensors = Snapshot::default();
    let keep = |tensors: &mut Snapshot, entry: &Entry| {
        entry.values(given)?;
        given.get(&entry.name).into_iter().for_each(|tensor| tensors.share(&entry.name, tensor.clone()));
        Ok::<_, Error>(())
    };
    for (entry, part, duty) in family.entries() {
        keep(&mut tensors, &entry)?;
        if duty != Duty::Adaptable || part == Part::Unused {
            continue;
        }
        let found = given.get(&adapters(&entry, 0)[0].name).and_then(|down| down.shape.first().copied());
        if let Some(rank) = found {
            let factors = adapters(&entry, rank);
            if found == wanted {
                factors.iter().try_for_each(|factor| keep(&mut tensors, factor))?;
                continue;
            }
            let matrix = |entry: &Entry| {
                Ok::<_, Error>(Tensor::f_from_slice(entry.values(given)?)?.f_reshape(entry.dimensions())?)
            };
            let merged = matrix(&entry)?.f_addmm(&matrix(&factors[1])?, &matrix(&factors[0])?)?;
            tensors.insert(&entry.name, &entry.shape, Values::F32(merged.f_flatten(0, -1)?.try_into()?));
        }
        if let Some([down, up]) = wanted.map(|rank| adapters(&entry, rank)) {
            let values = drawn_weights(Stream::of_seed(0), &down.name, (down.len(), entry.shape[1]), 1.0);
            tensors.insert(&down.name, &down.shape, Values::F32(values));
            tensors.insert(&up.name, &up.shape, Values::F32(vec![0.0; up.len()]));
        }
    }
    Ok(tensors)
}

pub(super) struct Store {
    learned: Vec<Entry>,
    fixed: Vec<Entry>,
    /// The values of the fixed ones, on the host and as libtorch uses them.
    kept: Snapshot,
    views: Weights,
    /// The learned ones, one after another.
    parameters: Tensor,
    gradients: Tensor,
    /// All as libtorch uses them. They are made anew after an update.
    ready: Option<Weights>,
    pub(super) place: Device,
    kind: Kind,
}

impl Store {
    pub(super) fn new(
        [learned, fixed]: [Vec<Entry>; 2],
        tensors: &Snapshot,
        (place, kind): (Device, Kind),
    ) -> Result<Self> {
        let (kept, views, parameters, gradients) = Default::default();
        let mut store = Self { learned, fixed, kept, views, parameters, gradients, ready: None, place, kind };
        store.load(tensors)?;
        Ok(store)
    }

    fn pieces(&self, flat: &Tensor) -> Result<Vec<Tensor>> {
        let lengths: Vec<i64> = self.learned.iter().map(|entry| entry.len() as i64).collect();
        Ok(if lengths.is_empty() { Vec::new() } else { flat.f_split_with_sizes(lengths, 0)? })
    }

    /// The tensors for a pass over so many columns. A few are too few to keep the threads busy.
    pub(super) fn ready(&mut self, remember: bool, columns: usize) -> Result<Weights> {
        let leaf = |(entry, values): (&Entry, Tensor)| {
            let values = values.f_reshape(entry.dimensions())?.f_to_kind(entry.kind(self.kind))?;
            Ok((entry.name.clone(), values.f_detach()?.f_set_requires_grad(true)?))
        };
        let mut weights = match &self.ready {
            Some(ready) => ready.clone(),
            None => {
                let leaves = self.learned.iter().zip(self.pieces(&self.parameters)?).map(leaf);
                let all = self.views.clone().with(leaves.collect::<Result<_>>()?);
                self.ready.insert(all).clone()
            }
        };
        weights.spreads = !remember && columns <= FEW_COLUMNS;
        Ok(weights)
    }

    /// Adds up each share's gradients of [`Weights::learned`], in order.
    pub(super) fn gather(&mut self, shares: Vec<Vec<Tensor>>) -> Result<()> {
        self.gradients = self.parameters.f_zeros_like()?;
        let mut sums = self.pieces(&self.gradients)?;
        for share in shares {
            for (sum, gradient) in sums.iter_mut().zip(share).filter(|pair| pair.1.defined()) {
                drop(sum.f_add_(&gradient.f_flatten(0, -1)?)?);
            }
        }
        Ok(())
    }

    pub(super) fn parameters(&self) -> Flat {
        Flat::Torch(self.parameters.shallow_clone())
    }

    pub(super) fn gradients(&self) -> Flat {
        Flat::Torch(self.gradients.shallow_clone())
    }

    pub(super) fn set_parameters(&mut self, parameters: Flat) {
        let Flat::Torch(parameters) = parameters else { panic!("the parameters are another engine's") };
        (self.parameters, self.ready) = (parameters, None);
    }

    pub(super) fn unpack(&self, packed: &Flat) -> Snapshot {
        let (packed, mut tensors, mut end) = (packed.to_vec(), Snapshot::default(), 0);
        for entry in &self.learned {
            tensors.insert(&entry.name, &entry.shape, Values::F32(packed[end..][..entry.len()].to_vec()));
            end += entry.len();
        }
        tensors
    }

    pub(super) fn pack(&self, tensors: &Snapshot) -> Result<Flat> {
        let values = self.learned.iter().map(|entry| entry.values(tensors)).collect::<Result<Vec<_>>>()?;
        Ok(Flat::Torch(Tensor::f_from_slice(&values.concat())?.f_to_device(self.place)?))
    }

    pub(super) fn weights(&self) -> Snapshot {
        let mut weights = self.unpack(&self.parameters());
        weights.merge(&self.kept);
        weights
    }

    pub(super) fn load(&mut self, tensors: &Snapshot) -> Result<()> {
        let (parameters, mut kept) = (self.pack(tensors)?, Snapshot::default());
        for name in self.fixed.iter().map(|entry| &entry.name) {
            tensors.get(name).into_iter().for_each(|tensor| kept.share(name, tensor.clone()));
        }
        (self.views, self.kept) = (Weights::fixed(&self.fixed, &kept, (self.place, self.kind))?, kept);
        self.set_parameters(parameters);
        Ok(())
    }
}
