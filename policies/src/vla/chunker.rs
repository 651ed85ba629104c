//! A flow policy on a robot, which has no worlds.

use rollcage_contract::{Contract, Step, StepLayout};
use rollcage_kernels::{Buffer, Device, Snapshot};

use crate::engine::Placement;
use crate::expert::{Form, Networks, Sampler};
use crate::policy::groups;
use crate::random::stream;
use crate::{Error, Policy, Result};

/// Gives a flow policy's chunks, for one robot.
pub struct Chunker {
    contract: Contract,
    layout: StepLayout,
    sizes: [usize; 3],
    sampler: Sampler,
    networks: Networks,
    step: Step,
    actions: Buffer,
}

impl Chunker {
    /// It runs on `gpu` if that is CUDA, and else on `cpu`.
    pub fn new(policy: &Policy, weights: &Snapshot, [gpu, cpu]: [&Device; 2]) -> Result<Self> {
        let (policy, sizes) = (policy.at_rest(), policy.given_sizes());
        if sizes[2] == 0 {
            return Err(Error::Unsupported("the policy is not a flow".to_owned()));
        }
        let (mut contract, placement) = (policy.contract.clone(), Placement::new(true, gpu, cpu));
        contract.texts.iter_mut().for_each(|text| text.sentences = vec![String::new()]);
        let (layout, device) = (StepLayout::new(&contract, &[]), &placement.device);
        let mut sampler = Sampler::new(&policy, &Form::new(&policy, None), (&contract, &layout, 1), device)?;
        sampler.set_normalizer(policy.normalizer())?;
        let mut step = Step::new(device, &layout, 1)?;
        step.values.write(layout.active, &[1.0])?;
        let (networks, actions) =
            (Networks::new(&policy, weights, &placement)?, device.buffer(&layout.actions, 1)?);
        Ok(Self { contract, layout, sizes, sampler, networks, step, actions })
    }

    /// The outputs of a chunk, before any residual. The arguments are as in [`Given`](crate::Given).
    pub fn chunk(
        &mut self,
        observation: &[f64],
        images: &[(&str, &[u8])],
        words: &[f64],
        noise: &[f64],
    ) -> Result<Vec<f64>> {
        let (field, [_, length, size]) = (self.layout.observations[groups(&self.contract)[0]], self.sizes);
        for (name, found, wanted) in
            [("observation", observation, field.len()), ("words", words, length), ("noise", noise, size)]
        {
            if found.len() != wanted || !found.iter().all(|value| value.is_finite()) {
                return Err(Error::Unsupported(format!("the {name} must be {wanted} finite numbers")));
            }
        }
        self.step.values.write(field, observation)?;
        for number in self.sampler.images() {
            let (image, field) = (&self.contract.images[number], self.layout.image_fields(number)[0]);
            let count: usize = image.shape.iter().product();
            let given = images.iter().find(|given| given.0 == image.name && given.1.len() == count);
            let missing = || {
                Error::Unsupported(format!(
                    "the image `{}` of the shape {:?} is missing",
                    image.name, image.shape
                ))
            };
            let mut packed = vec![0_i32; field.len()];
            bytemuck::cast_slice_mut(&mut packed)[..count].copy_from_slice(given.ok_or_else(missing)?.1);
            self.step.images[number].write(field, &packed)?;
        }
        (self.sampler.unread, self.sampler.given_noise) = (Some(words.to_vec()), Some(noise.to_vec()));
        self.sampler.act(&mut self.networks, &self.step, stream(0, "evaluation", 0), &mut self.actions)?;
        Ok(self.actions.read(self.layout.action)?)
    }
}
