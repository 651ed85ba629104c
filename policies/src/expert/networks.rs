//! An expert's networks, each with its optimiser.

use rollcage_kernels::{Snapshot, Stream};

use super::frozen::Frozen;
use super::{Form, INPUT, Pieces, SPREAD};
use crate::adam::Adam;
use crate::engine::Placement;
use crate::{Activation, Graph, Network, Policy, Ranks, Result, pretrained};

/// A pretrained model's frozen viewer if it has one, and what stands for the encoder and for the expert.
pub(crate) type Foreign = (Option<Box<dyn Network>>, [Box<dyn Network>; 2]);

/// A network whose gradient is summed over several passes.
pub(super) struct Part {
    pub(super) network: Box<dyn Network>,
    /// The optimiser, once it has learned.
    adam: Option<Adam>,
}

impl Part {
    fn new(network: Box<dyn Network>) -> Self {
        Self { network, adam: None }
    }

    /// Adds the last backward pass's gradient to the sum.
    pub(super) fn accumulate(&mut self) -> Result<()> {
        let network = self.network.as_ref();
        match &mut self.adam {
            Some(adam) => adam.accumulate(network),
            empty => empty.insert(Adam::new(network)?).accumulate(network),
        }
    }
}

pub(crate) struct Networks {
    pub(super) frozen: Frozen,
    /// The encoder without its frozen models.
    pub(super) encoder: Option<Part>,
    pub(super) expert: Part,
    /// What gives the deviation of a flow's steps in training. It is no part of the policy.
    pub(super) noise: Option<Part>,
    /// Whether gradients reach the encoder.
    pub(super) encoder_learns: bool,
}

impl Networks {
    pub(crate) fn new(policy: &Policy, weights: &Snapshot, placement: &Placement) -> Result<Self> {
        if let Some(vla) = policy.vla() {
            let (viewer, networks) = pretrained::vla::networks(policy, vla, weights, placement)?;
            let ([encoder, expert], frozen) = (networks.map(Part::new), Frozen::of_viewer(viewer, placement));
            return Ok(Self { frozen, encoder: Some(encoder), expert, noise: None, encoder_learns: true });
        }
        let part = |graph: &Graph| placement.network(graph, weights, 1).map(Part::new);
        let pieces = policy.encoder().map(Pieces::of);
        let encoder = pieces.as_ref().map(|pieces| part(&pieces.rest)).transpose()?;
        Ok(Self {
            frozen: Frozen::new(pieces.as_ref(), weights, placement)?,
            encoder_learns: encoder.is_some(),
            encoder,
            expert: part(&policy.network)?,
            noise: None,
        })
    }

    /// Keeps the encoder as it is.
    pub(crate) fn freeze_encoder(&mut self) {
        self.encoder_learns = false;
    }

    pub(crate) fn encoder_learns(&self) -> bool {
        self.encoder_learns
    }

    /// Adds a network for the noise, if `form` has one. It starts in the middle of the range.
    pub(crate) fn add_noise(
        &mut self,
        form: &Form,
        hidden: &[usize],
        stream: Stream<f64>,
        placement: &Placement,
    ) -> Result<()> {
        let Some(inputs) = form.noise_inputs() else { return Ok(()) };
        let graph = Graph::mlp((INPUT, inputs), hidden, Activation::Tanh, (SPREAD, form.size));
        self.noise = Some(Part::new(placement.network(&graph, &graph.initial_weights(stream, 0.01), 1)?));
        Ok(())
    }

    fn parts(&self) -> impl Iterator<Item = (&'static str, &Part)> {
        let parts = [
            ("encoder", self.encoder.as_ref()),
            ("expert", Some(&self.expert)),
            ("noise", self.noise.as_ref()),
        ];
        parts.into_iter().filter_map(|(name, part)| Some((name, part?)))
    }

    fn parts_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut Part)> {
        let Self { encoder, expert, noise, .. } = self;
        let parts = [("encoder", encoder.as_mut()), ("expert", Some(expert)), ("noise", noise.as_mut())];
        parts.into_iter().filter_map(|(name, part)| Some((name, part?)))
    }

    /// Those that can learn.
    pub(crate) fn learners(&mut self) -> impl Iterator<Item = &mut Box<dyn Network>> {
        self.parts_mut().map(|(_, part)| &mut part.network)
    }

    /// Adds the other ranks' gradients.
    pub(crate) fn share(&mut self, ranks: &Ranks) -> Result<()> {
        self.parts_mut().flat_map(|(_, part)| &mut part.adam).try_for_each(|adam| adam.share(ranks))
    }

    /// Moves each network down its summed gradient, which is first shortened to at most `longest`.
    pub(crate) fn descend(&mut self, learning_rate: f64, longest: f64) -> Result<()> {
        for (_, Part { network, adam }) in self.parts_mut() {
            adam.iter_mut().try_for_each(|adam| adam.step(network.as_mut(), learning_rate, longest))?;
        }
        Ok(())
    }

    /// The policy's weights: the encoder's and the expert's, whose names differ.
    pub(crate) fn weights(&self) -> Snapshot {
        let mut weights = Snapshot::default();
        for network in
            self.encoder.iter().chain([&self.expert]).map(|part| &part.network).chain(self.frozen.networks())
        {
            weights.merge(&network.weights());
        }
        weights
    }

    fn load(&mut self, weights: &Snapshot) -> Result<()> {
        self.frozen.load(weights)?;
        self.encoder.iter_mut().chain([&mut self.expert]).try_for_each(|part| part.network.load(weights))
    }

    pub(crate) fn save(&self) -> Snapshot {
        let mut state = Snapshot::default();
        state.nest("network", self.weights());
        if let Some(Part { network, .. }) = &self.noise {
            state.nest("noise", network.weights());
        }
        for (name, Part { network, adam }) in self.parts() {
            if let Some(adam) = adam {
                state.nest(&format!("adam.{name}"), adam.save(network.as_ref()));
            }
        }
        state
    }

    pub(crate) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        self.load(&state.part("network"))?;
        self.noise.iter_mut().try_for_each(|part| part.network.load(&state.part("noise")))?;
        for (name, Part { network, adam }) in self.parts_mut() {
            let saved =
                Some(state.part(&format!("adam.{name}"))).filter(|saved| saved.iter().next().is_some());
            *adam = saved.map(|saved| Adam::restore(network.as_ref(), &saved)).transpose()?;
        }
        Ok(())
    }

    /// Each network's summed gradient, by the names of its tensors.
    #[cfg(test)]
    pub(crate) fn take_gradients(&mut self) -> Snapshot {
        let mut gradients = Snapshot::default();
        for (name, Part { network, adam }) in self.parts_mut() {
            if let Some(sum) = adam.as_mut().and_then(|adam| adam.gradient.take()) {
                let prefix = if name == "noise" { name } else { "network" };
                gradients.nest(prefix, network.unpack(&sum));
            }
        }
        gradients
    }
}
