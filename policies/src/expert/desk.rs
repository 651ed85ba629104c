//! The buffers between a batch and an expert's networks, and the passes over them.

use rollcage_kernels::{
    Bind, Buffer, Context, Device, Index, Layout, Program, Real, Reals, Stage, Sum, Table, Trace,
};

use super::chain::time_values;
use super::{FEATURES, Form, INPUT, Networks, OUTPUT, SPREAD};
use crate::{Ports, Result};

/// The bindings of a desk's programs. Slot 0 is the batch.
const VECTOR: usize = 1;
const OUTPUTS: usize = 2;
const GRADIENTS: usize = 3;
/// Any one other buffer that a program reads.
pub(super) const OTHER: usize = 4;
pub(super) const TABLE: usize = 5;
pub(super) const ACTIONS: usize = 6;

/// One field for each output of the networks.
#[derive(Clone, Copy)]
pub(super) struct Outputs {
    pub(super) features: Reals,
    pub(super) output: Reals,
    pub(super) spread: Reals,
}

impl Outputs {
    fn new(layout: &mut Layout, form: &Form) -> Self {
        Self {
            features: layout.reals(FEATURES, form.features),
            output: layout.reals(OUTPUT, form.size * form.bins),
            spread: layout.reals(SPREAD, form.size),
        }
    }

    fn ports(&self) -> [(&'static str, Reals); 3] {
        [(FEATURES, self.features), (OUTPUT, self.output), (SPREAD, self.spread)]
    }

    /// The output and the spread of one value of a Gaussian or a flow.
    pub(super) fn pair(&self, k: &Context<Trace>, value: Index<Trace>) -> [Real<Trace>; 2] {
        [k.get(self.output, value), k.get(self.spread, value)]
    }
}

/// Where a desk's values are.
#[derive(Clone, Copy)]
pub(super) struct Places {
    /// The expert's input, and its parts. Only a flow has the last two.
    vector: Reals,
    pub(super) observation: Reals,
    features: Reals,
    pub(super) time: Reals,
    pub(super) noisy: Reals,
    pub(super) outputs: Outputs,
    pub(super) gradients: Outputs,
    /// Two numbers of a program's own for each value of the action.
    pub(super) notes: [Reals; 2],
    /// Each sample's weight, and then each statistic times that weight.
    pub(super) statistics: Reals,
}

pub(super) fn copy(k: &Context<Trace>, from: Reals, to: Reals) {
    if !to.is_empty() {
        k.repeat(to.len(), |entry| k.set(to, entry, k.get(from, entry)));
    }
}

impl Places {
    /// Puts what was observed in the expert's input.
    pub(super) fn show(
        &self,
        k: &Context<Trace>,
        observation: impl Fn(Index<Trace>) -> Real<Trace>,
        features: Reals,
    ) {
        k.repeat(self.observation.len(), |entry| k.set(self.observation, entry, observation(entry)));
        copy(k, features, self.features);
    }

    /// Tells a flow the time, and the size of its step.
    pub(super) fn tell(&self, k: &Context<Trace>, (time, stride): (Real<Trace>, Real<Trace>)) {
        let values = if self.time.len() == 1 { vec![time] } else { time_values(time, stride) };
        values.into_iter().enumerate().for_each(|(row, value)| k.set(self.time, row, value));
    }
}

pub(super) struct Desk {
    form: Form,
    pub(super) at: Places,
    pub(super) vector: Buffer,
    pub(super) outputs: Buffer,
    gradients: Buffer,
    /// The gradient of the expert's input, and what adds its features' part to their gradient.
    back: Buffer,
    pass_back: Program,
    sum: Sum,
}

impl Desk {
    pub(super) fn new(form: &Form, device: &Device, columns: usize, statistics: usize) -> Result<Self> {
        let [mut vector, mut outputs, mut gradients] = [VECTOR, OUTPUTS, GRADIENTS].map(Layout::new);
        let flows = usize::from(form.kind.is_flow());
        let at = Places {
            observation: vector.reals("observation", form.observation),
            features: vector.reals(FEATURES, form.features),
            time: vector.reals("time", form.time),
            noisy: vector.reals("noisy", flows * form.size),
            vector: vector.all(),
            outputs: Outputs::new(&mut outputs, form),
            gradients: Outputs::new(&mut gradients, form),
            notes: ["first note", "second note"].map(|name| gradients.reals(name, form.size)),
            statistics: gradients.reals("statistics", 1 + statistics),
        };
        let pass_back = Stage::recorded("pass back", |k| {
            if form.features > 0 {
                let pulls = at.features.at_slot(OTHER);
                k.repeat(form.features, |entry| k.add(at.gradients.features, entry, k.get(pulls, entry)));
            }
        });
        Ok(Self {
            form: *form,
            at,
            vector: device.buffer(&vector, columns)?,
            outputs: device.buffer(&outputs, columns)?,
            gradients: device.buffer(&gradients, columns)?,
            back: device.buffer(&vector, columns)?,
            pass_back: device.program(vec![pass_back])?,
            sum: Sum::new(device, at.statistics, columns)?,
        })
    }

    pub(super) fn program(&self, name: &str, body: impl FnOnce(&Context<Trace>)) -> Result<Program> {
        Ok(self.vector.device().program(vec![Stage::recorded(name, body)])?)
    }

    pub(super) fn run(
        &mut self,
        program: &mut Program,
        batch: Bind<'_>,
        (other, table): (Option<&Buffer>, &Table),
        actions: Option<&mut Buffer>,
    ) -> Result<()> {
        let bindings = [
            batch,
            Bind::Write(&mut self.vector),
            Bind::Read(&self.outputs),
            Bind::Write(&mut self.gradients),
            other.map_or(Bind::Nothing, Bind::Read),
            Bind::Table(table),
            actions.map_or(Bind::Nothing, Bind::Write),
        ];
        Ok(program.run(self.outputs.worlds(), bindings)?)
    }

    /// Finds the features. With `learn`, [`finish`](Self::finish) must follow.
    pub(super) fn encode(
        &mut self,
        networks: &mut Networks,
        batch: Ports<'_, &Buffer>,
        learn: bool,
    ) -> Result<()> {
        let (ports, remember) = (self.at.outputs.ports(), learn && networks.encoder_learns);
        let mut encoder = networks.encoder.iter_mut();
        encoder.try_for_each(|part| part.network.forward(batch, (&mut self.outputs, &ports), remember))
    }

    fn noise_port(&self) -> [(&'static str, Reals); 1] {
        [(INPUT, self.at.vector.slice(0, self.form.noise_inputs().unwrap_or(0)))]
    }

    /// Runs the expert, and the network of its noise where this desk's form has one.
    pub(super) fn think(&mut self, networks: &mut Networks, remember: bool) -> Result<()> {
        let (ports, input, noise_port) =
            (self.at.outputs.ports(), [(INPUT, self.at.vector)], self.noise_port());
        networks.expert.network.forward((&self.vector, &input), (&mut self.outputs, &ports), remember)?;
        let mut noise = networks.noise.iter_mut().filter(|_| self.form.noise_inputs().is_some());
        noise.try_for_each(|part| {
            part.network.forward((&self.vector, &noise_port), (&mut self.outputs, &ports), remember)
        })
    }

    /// Starts a batch's gradients and statistics from zero.
    pub(super) fn clear(&mut self) -> Result<()> {
        Ok(self.gradients.clear()?)
    }

    /// Passes the gradients back through the last remembered [`think`](Self::think), as far as the features.
    pub(super) fn learn(&mut self, networks: &mut Networks) -> Result<()> {
        let (ports, input, noise_port) =
            (self.at.gradients.ports(), [(INPUT, self.at.vector)], self.noise_port());
        let back = networks.encoder_learns.then_some((&mut self.back, &input[..]));
        networks.expert.network.backward((&self.vector, &input), (&self.gradients, &ports), back)?;
        networks.expert.accumulate()?;
        for part in networks.noise.iter_mut().filter(|_| self.form.noise_inputs().is_some()) {
            part.network.backward((&self.vector, &noise_port), (&self.gradients, &ports), None)?;
            part.accumulate()?;
        }
        if networks.encoder_learns {
            use Bind::{Nothing, Read, Write};
            let bindings = [Nothing, Nothing, Nothing, Write(&mut self.gradients), Read(&self.back)];
            self.pass_back.run(self.back.worlds(), bindings)?;
        }
        Ok(())
    }

    /// Passes the features' gradient through the encoder. Returns the sums of the statistics.
    pub(super) fn finish(&mut self, networks: &mut Networks, batch: Ports<'_, &Buffer>) -> Result<Vec<f64>> {
        for part in networks.encoder.iter_mut().filter(|_| networks.encoder_learns) {
            part.network.backward(batch, (&self.gradients, &self.at.gradients.ports()), None)?;
            part.accumulate()?;
        }
        Ok(self.sum.of(&self.gradients)?)
    }
}
