//! A family as the three networks of an action expert.
//!
//! The viewer makes tokens of the images, once a frame, unless it learns. The reader makes a context of those, once a
//! chunk. The denoiser gives a velocity for each denoising step. A context is too large to pass through buffers, so the
//! last two share it, and its gradient.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rollcage_kernels::{Buffer, Device, Snapshot};
use tch::{Kind, Tensor};

use super::store::{Store, adapted, sorted};
use super::{Family, Part, family};
use crate::engine::{MOST_SHARES, Placement};
use crate::expert::{Foreign, INPUT, MAPS, OUTPUT, WORDS};
use crate::policy::ACTOR;
use crate::pretrained::layers::{Entry, Weights, each};
use crate::torch::{Fields, Loss, open};
use crate::vla::{Tune, Vla};
use crate::{Error, Flat, Network, Policy, Ports, Result};

/// A share on the CPU works out about this many values.
const SHARE_VALUES: usize = 4 << 20;
/// Each share has a gradient of its own, so a model that learns more numbers than this has few shares.
const MANY_PARAMETERS: usize = 10_000_000;
const FEW_SHARES: usize = 4;
/// The images that a GPU takes at a time where no gradient is wanted.
const GPU_IMAGES: usize = 64;

/// What the reader made of some columns.
struct Context {
    columns: Range<i64>,
    /// Those that the reader is to learn from, flat and with the record of how they were made, and the weights that made them.
    made: Vec<Tensor>,
    weights: Weights,
    /// The same numbers as the denoiser reads them, and the sum of its gradients for each.
    read: Vec<Tensor>,
    pulls: Vec<Tensor>,
}

struct Shared {
    family: Arc<dyn Family>,
    /// Each camera's image, with its shape.
    cameras: Vec<(String, [usize; 3])>,
    /// How many values there are in the state, the words, and a step of the task's action; and the steps of a chunk.
    state: usize,
    words: usize,
    action: i64,
    chunk: i64,
    sees: bool,
    most_shares: usize,
    device: Device,
    contexts: Mutex<Vec<Context>>,
}

enum Role {
    Viewer,
    Reader,
    /// With each share's velocity and weights after a remembered pass.
    Denoiser(Vec<(Tensor, Weights)>),
}

struct Piece {
    role: Role,
    store: Store,
    shared: Arc<Shared>,
}

fn family_of(vla: &Vla) -> Result<Arc<dyn Family>> {
    family(&vla.model).map_err(|cause| Error::Unsupported(format!("cannot run the model: {cause}")))
}

fn count(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::len).sum()
}

/// About how many numbers the networks hold, with their optimisers, while they learn from batches of `columns`.
pub(crate) fn values_needed(vla: &Vla, chunk: usize, columns: usize) -> u64 {
    let Ok(family) = family_of(vla) else { return 0 };
    let parts = [Part::Vision, Part::Language, Part::Expert, Part::Unused];
    let ([learned, fixed], cameras) =
        (sorted(&*family, &parts, vla.learning).map(|all| count(&all)), vla.cameras.len());
    let [image, context, step] = family.values(cameras);
    // Of a frozen backbone, only the keys and values stay.
    let held = match vla.learning.map(|learning| learning.tune) {
        Some(Tune::All) => cameras * image + context,
        Some(Tune::Lora) => context,
        _ => context / 6,
    };
    let passes = ((held + chunk * step) as u64).saturating_mul(columns as u64);
    passes.saturating_add((fixed + (6 + FEW_SHARES) * learned) as u64)
}

pub(crate) fn networks(
    policy: &Policy,
    vla: &Vla,
    weights: &Snapshot,
    placement: &Placement,
) -> Result<Foreign> {
    let (family, contract) = (family_of(vla)?, &policy.contract);
    let (weights, target) =
        (adapted(&*family, weights, vla.learning)?, (open(&placement.device)?, placement.precision().kind()));
    let image = |name: &String| {
        contract.images.iter().find(|image| image.name == *name).map(|image| (name.clone(), image.shape))
    };
    let learned = count(&sorted(&*family, &[Part::Vision, Part::Language, Part::Expert], vla.learning)[0]);
    let shared = Arc::new(Shared {
        cameras: vla.cameras.iter().filter_map(image).collect(),
        state: vla.state.len(),
        words: policy.given_sizes()[1],
        action: vla.action.len() as i64,
        chunk: contract.action.chunk as i64,
        sees: vla.vision_learns(),
        most_shares: if learned > MANY_PARAMETERS { FEW_SHARES } else { MOST_SHARES },
        device: placement.device.clone(),
        contexts: Mutex::default(),
        family,
    });
    let piece = |role: Role, parts: &[Part]| -> Result<Box<dyn Network>> {
        let store = Store::new(sorted(&*shared.family, parts, vla.learning), &weights, target)?;
        Ok(Box::new(Piece { role, store, shared: Arc::clone(&shared) }))
    };
    let read = &[Part::Language, Part::Unused, Part::Vision][..2 + usize::from(shared.sees)];
    Ok((
        (!shared.sees).then(|| piece(Role::Viewer, &[Part::Vision])).transpose()?,
        [piece(Role::Reader, read)?, piece(Role::Denoiser(Vec::new()), &[Part::Expert])?],
    ))
}

fn rows(all: &Tensor, columns: &Range<i64>) -> Result<Tensor> {
    Ok(all.f_narrow(0, columns.start, columns.end - columns.start)?)
}

fn ranges(columns: usize, each: usize) -> Vec<Range<i64>> {
    (0..columns).step_by(each).map(|first| first as i64..columns.min(first + each) as i64).collect()
}

impl Shared {
    fn contexts(&self) -> MutexGuard<'_, Vec<Context>> {
        self.contexts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn images(&self, inputs: &Fields<'_>) -> Result<Vec<Tensor>> {
        let read = |(name, shape): &(String, [usize; 3])| {
            let (count, [height, width, depth]) =
                (shape.iter().product::<usize>(), shape.map(|length| length as i64));
            let bytes = inputs.read_all(name, count.div_ceil(4), Kind::Int)?.f_view_dtype(Kind::Uint8)?;
            Ok(bytes.f_narrow(1, 0, count as i64)?.f_reshape([-1, height, width, depth])?)
        };
        self.cameras.iter().map(read).collect()
    }

    fn width(&self) -> i64 {
        self.family.sizes().action as i64
    }

    /// A flow has the task's values of every step first, and then those that pad them.
    fn by_step(&self, flow: &Tensor) -> Result<Tensor> {
        let (batch, spare) = (flow.size()[0], self.width() - self.action);
        let parts = flow.f_split_with_sizes([self.chunk * self.action, self.chunk * spare], 1)?;
        let steps = [
            parts[0].f_reshape([batch, self.chunk, self.action])?,
            parts[1].f_reshape([batch, self.chunk, spare])?,
        ];
        Ok(Tensor::f_cat(&steps, 2)?)
    }

    fn as_flow(&self, steps: &Tensor) -> Result<Tensor> {
        let parts = steps.f_split_with_sizes([self.action, self.width() - self.action], 2)?;
        Ok(Tensor::f_cat(&[parts[0].f_flatten(1, 2)?, parts[1].f_flatten(1, 2)?], 1)?)
    }
}

impl Piece {
    fn view(&mut self, inputs: &Fields<'_>, outputs: &Fields<'_>) -> Result<()> {
        let (shared, place, weights) =
            (&*self.shared, self.store.place, self.store.ready(false, inputs.columns)?);
        let size =
            if place.is_cuda() { GPU_IMAGES } else { (SHARE_VALUES / shared.family.values(0)[0]).max(1) };
        let (shares, mut jobs) = (ranges(inputs.columns, size.min(inputs.columns.div_ceil(2))), Vec::new());
        for images in shared.images(inputs)? {
            shares.iter().try_for_each(|share| {
                rows(&images, share).map(|images| jobs.push((images, weights.clone())))
            })?;
        }
        let see = |(images, weights): (Tensor, Weights)| {
            Ok(shared.family.see(&weights, &images)?.f_flatten(1, 2)?)
        };
        let seen = each((&shared.device, place), jobs, false, see)?;
        let cameras = seen.chunks(shares.len()).map(|camera| Ok(Tensor::f_cat(camera, 0)?));
        outputs.write_all(MAPS, &Tensor::f_cat(&cameras.collect::<Result<Vec<_>>>()?, 1)?)
    }

    fn read(&mut self, inputs: &Fields<'_>, remember: bool) -> Result<()> {
        let (shared, place, weights) =
            (&*self.shared, self.store.place, self.store.ready(remember, inputs.columns)?);
        shared.contexts().clear();
        let (family, cameras, columns) = (&*shared.family, shared.cameras.len(), inputs.columns);
        let seen = match shared.sees {
            true => shared.images(inputs)?,
            false => inputs
                .read_all(MAPS, cameras * family.sizes().image, Kind::Float)?
                .f_chunk(cameras as i64, 1)?,
        };
        let told = [
            inputs.read_all(WORDS, shared.words, Kind::Float)?,
            inputs.read_all(ACTOR, shared.state, Kind::Float)?,
        ];
        let [_, context, step] = family.values(cameras);
        let shares =
            (columns * (context + shared.chunk as usize * step)).div_ceil(SHARE_VALUES).next_power_of_two();
        let shares = if place.is_cuda() {
            1
        } else {
            shares.clamp(2, if remember { shared.most_shares } else { MOST_SHARES })
        };
        let job = |columns: Range<i64>| {
            let parts =
                told.iter().chain(&seen).map(|all| rows(all, &columns)).collect::<Result<Vec<_>>>()?;
            Ok((columns, parts, weights.clone()))
        };
        let jobs = ranges(columns, columns.div_ceil(shares)).into_iter().map(job).collect::<Result<_>>()?;
        *shared.contexts() =
            each((&shared.device, place), jobs, remember, |(columns, mut parts, weights)| {
                for images in parts[2..].iter_mut().filter(|_| shared.sees) {
                    *images = family.see(&weights, images)?;
                }
                let made = family.read(&weights, &parts[2..], &parts[0], &parts[1])?;
                let leaf = |made: &Tensor| Ok(made.f_detach()?.f_set_requires_grad(made.requires_grad())?);
                let learning = made.iter().filter(|made| made.requires_grad());
                Ok(Context {
                    read: made.iter().map(leaf).collect::<Result<_>>()?,
                    pulls: Vec::new(),
                    columns,
                    made: learning.map(|made| Ok(made.f_flatten(0, -1)?)).collect::<Result<_>>()?,
                    weights,
                })
            })?;
        Ok(())
    }

    fn denoise(&mut self, inputs: &Fields<'_>, outputs: &Fields<'_>, remember: bool) -> Result<()> {
        self.role = Role::Denoiser(Vec::new());
        let (shared, place, weights) =
            (&*self.shared, self.store.place, self.store.ready(remember, inputs.columns)?);
        let (state, size) = (shared.state as i64, shared.chunk * shared.width());
        let all = inputs.read_all(INPUT, (state + 1 + size) as usize, Kind::Float)?;
        let mut contexts = shared.contexts();
        assert_eq!(
            contexts.last().map(|last| last.columns.end as usize),
            Some(inputs.columns),
            "the batch has been read"
        );
        let job = |context: &mut Context| {
            let read: Vec<Tensor> = context.read.iter().map(Tensor::shallow_clone).collect();
            Ok((rows(&all, &context.columns)?, read, weights.clone()))
        };
        let jobs = contexts.iter_mut().map(job).collect::<Result<_>>()?;
        let passes = each((&shared.device, place), jobs, remember, |(input, context, weights)| {
            let noisy = shared.by_step(&input.f_narrow(1, state + 1, size)?)?;
            let velocity = shared.family.velocity(&weights, &context, &noisy, &input.f_select(1, state)?)?;
            Ok((shared.as_flow(&velocity)?, weights))
        })?;
        let velocities = passes.iter().map(|pass| Ok(pass.0.f_detach()?)).collect::<Result<Vec<_>>>()?;
        outputs.write_all(OUTPUT, &Tensor::f_cat(&velocities, 0)?)?;
        if remember {
            self.role = Role::Denoiser(passes);
        }
        Ok(())
    }
}

/// The gradients of the sum of each value times its pull, with respect to `wanted`.
fn pulled<'a>(
    pairs: impl Iterator<Item = (&'a Tensor, &'a Tensor)>,
    wanted: impl Iterator<Item = &'a Tensor>,
) -> Result<Vec<Tensor>> {
    let mut loss = Loss::default();
    pairs.filter(|pair| pair.1.defined()).try_for_each(|(value, pull)| loss.add(value, pull))?;
    loss.gradients(&wanted.collect::<Vec<_>>(), true)
}

impl Network for Piece {
    fn forward(
        &mut self,
        inputs: Ports<'_, &Buffer>,
        outputs: Ports<'_, &mut Buffer>,
        remember: bool,
    ) -> Result<()> {
        crate::torch::keep_to_this_thread();
        let (inputs, outputs) = (Fields::reading(inputs)?, Fields::writing(outputs)?);
        match self.role {
            Role::Viewer => self.view(&inputs, &outputs),
            Role::Reader => self.read(&inputs, remember),
            Role::Denoiser(_) => self.denoise(&inputs, &outputs, remember),
        }
    }

    fn backward(
        &mut self,
        _: Ports<'_, &Buffer>,
        output_gradients: Ports<'_, &Buffer>,
        _: Option<Ports<'_, &mut Buffer>>,
    ) -> Result<()> {
        let (shared, mut contexts) = (&*self.shared, self.shared.contexts());
        let target = (&shared.device, self.store.place);
        let shares = if let Role::Denoiser(passes) = &mut self.role {
            let size = (shared.chunk * shared.width()) as usize;
            let pulls = Fields::reading(output_gradients)?.read_all(OUTPUT, size, Kind::Float)?;
            let jobs = passes.drain(..).zip(contexts.iter_mut());
            let jobs = jobs.map(|(pass, context)| Ok((rows(&pulls, &context.columns)?, pass, context)));
            each(target, jobs.collect::<Result<_>>()?, true, |(pull, (velocity, weights), context)| {
                let velocity = velocity.f_flatten(0, -1)?;
                let read = context.read.iter().filter(|read| read.requires_grad());
                let mut found =
                    pulled([(&velocity, &pull)].into_iter(), read.clone().chain(weights.learned()))?;
                for (at, mut pull) in found.drain(..read.count()).enumerate() {
                    match context.pulls.get_mut(at) {
                        Some(sum) => *sum = pull.f_add_(sum)?,
                        None => context.pulls.push(pull),
                    }
                }
                Ok(found)
            })?
        } else {
            each(target, std::mem::take(&mut *contexts), true, |Context { made, weights, pulls, .. }| {
                pulled(made.iter().zip(&pulls), weights.learned())
            })?
        };
        self.store.gather(shares)
    }

    fn parameters(&self) -> Flat {
        self.store.parameters()
    }

    fn gradients(&self) -> Flat {
        self.store.gradients()
    }

    fn set_parameters(&mut self, parameters: Flat) {
        self.store.set_parameters(parameters);
    }

    fn unpack(&self, packed: &Flat) -> Snapshot {
        self.store.unpack(packed)
    }

    fn pack(&self, tensors: &Snapshot) -> Result<Flat> {
        self.store.pack(tensors)
    }

    fn weights(&self) -> Snapshot {
        self.store.weights()
    }

    fn load(&mut self, tensors: &Snapshot) -> Result<()> {
        self.store.load(tensors)
    }
}
