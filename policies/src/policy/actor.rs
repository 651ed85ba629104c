//! Running a trained policy.

use rollcage_contract::{Contract, Step, StepLayout, VecEnv};
use rollcage_kernels::{Bind, Buffer, Device, Layout, Program, Reals, Snapshot, Stage, Table, TableLayout};

use super::residual::Corrector;
use super::{ACTOR, MEMORY, NEXT_MEMORY, Policy, groups, memory_size};
use crate::engine::Placement;
use crate::expert::{Form, Networks, Sampler};
use crate::images::{self, Seen};
use crate::normalizer::Scaling;
use crate::random::stream;
use crate::{Error, Network, Result};

/// A trained policy that acts in each of an environment's columns, in single precision. It gives its
/// mean action, its likeliest tokens, or the end of a flow from noise that depends on the episode alone.
///
/// It must act on every step. It forgets where a step is `terminated` or `truncated`.
pub struct Actor {
    layout: StepLayout,
    /// A step and the actions on the network's device, where the environment is on another.
    near: Option<(Step, Buffer)>,
    /// The numbers of the images that it reads.
    images: Vec<usize>,
    kind: Kind,
    residual: Option<Corrector>,
}

/// What a step means, where that is in its buffers, and how many columns they have.
pub(crate) type Steps<'a> = (&'a Contract, &'a StepLayout, usize);

enum Kind {
    Plain(Box<Plain>),
    Expert(Box<(Sampler, Networks)>),
}

/// An actor that is one network.
struct Plain {
    network: Box<dyn Network>,
    inputs: (Buffer, Vec<(String, Reals)>),
    outputs: (Buffer, Vec<(&'static str, Reals)>),
    next_memory: Reals,
    table: Table,
    observe: Program,
    /// Each image's number, and what copies it to the inputs.
    images: Vec<(usize, Program)>,
    choose: Program,
}

impl Actor {
    /// Fails, with the differences, unless `env` has what the actor was trained for. `cpu` runs the
    /// network, unless the environment is on CUDA.
    pub fn new(policy: &Policy, weights: &Snapshot, env: &dyn VecEnv, cpu: &Device) -> Result<Self> {
        policy.check_fit(env.contract())?;
        let placement = Placement::new(policy.needs_torch(), env.device(), cpu);
        let (device, layout, columns) = (&placement.device, env.layout(), env.columns());
        let (images, kind) = if policy.expert.is_some() {
            let (policy, steps) = (&policy.at_rest(), (env.contract(), layout, columns));
            let mut sampler = Sampler::new(policy, &Form::new(policy, None), steps, device)?;
            sampler.set_normalizer(policy.normalizer())?;
            let networks = Networks::new(policy, weights, &placement)?;
            (sampler.images().collect(), Kind::Expert(Box::new((sampler, networks))))
        } else {
            let plain = Plain::new((policy, weights), (env.contract(), layout, columns), &placement)?;
            (plain.images.iter().map(|image| image.0).collect(), Kind::Plain(Box::new(plain)))
        };
        let near = || {
            Ok::<_, Error>((Step::new(device, layout, columns)?, device.buffer(&layout.actions, columns)?))
        };
        let near = (!env.device().shares_memory(device)).then(near).transpose()?;
        let residual = policy
            .residual
            .as_ref()
            .map(|residual| Corrector::new((policy, residual), weights, env, &placement));
        Ok(Self { layout: layout.clone(), near, images, kind, residual: residual.transpose()? })
    }

    /// One that is a single network, for steps that are on its own device.
    pub(crate) fn plain(
        trained: (&Policy, &Snapshot),
        steps: Steps<'_>,
        placement: &Placement,
    ) -> Result<Self> {
        let kind = Kind::Plain(Box::new(Plain::new(trained, steps, placement)?));
        Ok(Self { layout: steps.1.clone(), near: None, residual: None, images: Vec::new(), kind })
    }

    /// Fills `actions` from the observations in `step`.
    pub fn act(&mut self, step: &Step, actions: &mut Buffer) -> Result<()> {
        self.sample(step, 0, actions)
    }

    /// The same, with a flow's noise from the draw of this number. [`act`](Self::act) takes draw 0.
    pub fn sample(&mut self, step: &Step, draw: u64, actions: &mut Buffer) -> Result<()> {
        let (step, chosen) = match &mut self.near {
            Some((near, chosen)) => {
                images::copy_step(near, step, &self.layout, self.images.iter().copied())?;
                (&*near, chosen)
            }
            None => (step, &mut *actions),
        };
        match &mut self.kind {
            Kind::Plain(plain) => plain.act(step, chosen)?,
            Kind::Expert(expert) => {
                expert.0.act(&mut expert.1, step, stream(0, "evaluation", draw), chosen)?
            }
        }
        self.residual.iter_mut().try_for_each(|residual| residual.correct(step, chosen))?;
        Ok(self.near.iter().try_for_each(|(_, chosen)| actions.copy_from(chosen))?)
    }

    /// What it carries from one call to the next, column by column.
    pub fn memory(&self) -> Result<Vec<f64>> {
        Ok(match &self.kind {
            Kind::Plain(plain) => plain.outputs.0.read(plain.next_memory)?,
            Kind::Expert(expert) => expert.0.batch.read(expert.0.age)?.into_iter().map(f64::from).collect(),
        })
    }

    /// Goes back to an earlier [`memory`](Self::memory).
    pub fn recall(&mut self, memory: &[f64]) -> Result<()> {
        match &mut self.kind {
            Kind::Plain(plain) => plain.outputs.0.write(plain.next_memory, memory)?,
            Kind::Expert(expert) => {
                let ages: Vec<i32> = memory.iter().map(|age| *age as i32).collect();
                expert.0.batch.write(expert.0.age, &ages)?;
            }
        }
        Ok(())
    }

    /// Has it read other `sentences` than the environment's: as many, or one in the place of all. `policy` is its own.
    pub fn instruct(&mut self, policy: &Policy, sentences: &[String]) -> Result<()> {
        if let Kind::Expert(expert) = &mut self.kind {
            expert.0.unread = Some(policy.words(sentences)?);
        }
        Ok(())
    }

    /// The noise that each column's last action started from. Empty unless `policy`, which is its own, is a flow.
    pub fn noise(&self, policy: &Policy) -> Result<Vec<f64>> {
        match &self.kind {
            Kind::Expert(expert) if policy.given_sizes()[2] > 0 => expert.0.noise(),
            _ => Ok(Vec::new()),
        }
    }
}

impl Plain {
    fn new(
        (policy, weights): (&Policy, &Snapshot),
        (contract, layout, columns): Steps<'_>,
        placement: &Placement,
    ) -> Result<Self> {
        let (graph, device, head, [group, _]) =
            (&policy.network, &placement.device, policy.head, groups(contract));
        let network = placement.network(graph, weights, 1)?;
        let (raw, action, size) = (layout.observations[group], layout.action, memory_size(graph));
        let (mut inputs, mut outputs, mut tables) = (Layout::new(1), Layout::new(3), TableLayout::new(2));
        let (input, output) = (inputs.reals("input", raw.len()), outputs.reals("output", 2 * head.size));
        let (memory, next_memory) = (inputs.reals(MEMORY, size), outputs.reals(NEXT_MEMORY, size));
        let scaling = Scaling::new(&mut tables, raw.len());
        let mut table = device.table(&tables)?;
        scaling.write(&mut table, policy.normalizer())?;

        let observe = Stage::recorded("observe", |k| {
            k.repeat(raw.len(), |entry| k.set(input, entry, scaling.apply(k, entry, k.get(raw, entry))));
            if size > 0 {
                let ended = (k.get(layout.terminated, 0) + k.get(layout.truncated, 0)).gt(0.0);
                let forgets = ended | k.get(layout.active, 0).lt(0.5);
                k.repeat(size, |entry| k.set(memory, entry, forgets.select(0.0, k.get(next_memory, entry))));
            }
        });
        let choose = Stage::recorded("choose", |k| {
            k.repeat(head.size, |value| k.set(action, value, head.mean(head.outputs(k, output, value))));
        });
        let (mut ports, mut images) =
            (vec![(ACTOR.to_owned(), input), (MEMORY.to_owned(), memory)], Vec::new());
        for Seen { name, number, now, .. } in Seen::by(graph, contract, layout) {
            let image = inputs.ints(&format!("image.{name}"), now.len());
            let copy = Stage::recorded("look", |k| {
                k.repeat_parallel(now.len(), |word| k.set(image, word, k.get(now, word)))
            });
            images.push((number, device.program(vec![copy])?));
            ports.push((name, images::port(&inputs, image)));
        }
        device.check_room((columns * (inputs.rows() + outputs.rows())) as u64)?;
        Ok(Self {
            network,
            inputs: (device.buffer(&inputs, columns)?, ports),
            outputs: (
                device.buffer(&outputs, columns)?,
                [head.ports(output), vec![(NEXT_MEMORY, next_memory)]].concat(),
            ),
            next_memory,
            table,
            observe: device.program(vec![observe])?,
            images,
            choose: device.program(vec![choose])?,
        })
    }

    fn act(&mut self, step: &Step, chosen: &mut Buffer) -> Result<()> {
        use Bind::{Nothing, Read, Table, Write};
        let Self { inputs: (inputs, names), outputs: (outputs, ports), .. } = self;
        let columns = inputs.worlds();
        self.observe.run(columns, [Read(&step.values), Write(inputs), Table(&self.table), Read(outputs)])?;
        for (number, copy) in &mut self.images {
            copy.run(columns, [Read(&step.images[*number]), Write(inputs)])?;
        }
        self.network.forward((inputs, &images::borrowed(names)), (outputs, ports), false)?;
        Ok(self.choose.run(columns, [Nothing, Write(chosen), Nothing, Read(outputs)])?)
    }
}
