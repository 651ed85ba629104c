//! Adam, with a limit on the gradient's length. A gradient may be the sum of several passes, and of all ranks'.

use rollcage_kernels::{Snapshot, Values};

use crate::flat::{Flat, Stride};
use crate::{Error, Network, Ranks, Result};

const DECAYS: [f64; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;

pub(crate) struct Adam {
    /// The running means of the gradient and of its square.
    moments: [Flat; 2],
    steps: i32,
    /// The gradient of the next step, as far as it has come.
    pub(crate) gradient: Option<Flat>,
}

impl Adam {
    pub(crate) fn new(network: &dyn Network) -> Result<Self> {
        let parameters = network.parameters();
        Ok(Self {
            moments: [parameters.zeros_beside()?, parameters.zeros_beside()?],
            steps: 0,
            gradient: None,
        })
    }

    /// Adds the network's last backward pass to the gradient.
    pub(crate) fn accumulate(&mut self, network: &dyn Network) -> Result<()> {
        match &mut self.gradient {
            Some(sum) => sum.add(&network.gradients())?,
            empty => *empty = Some(network.gradients()),
        }
        Ok(())
    }

    /// Adds the other ranks' gradients.
    pub(crate) fn share(&mut self, ranks: &Ranks) -> Result<()> {
        self.gradient.iter_mut().try_for_each(|gradient| gradient.share(ranks))
    }

    /// Moves the network down the gradient, if there is one, which is first shortened to at most `longest`.
    pub(crate) fn step(&mut self, network: &mut dyn Network, learning_rate: f64, longest: f64) -> Result<()> {
        let Some(gradient) = self.gradient.take() else { return Ok(()) };
        let length = gradient.length()?;
        if !length.is_finite() {
            return Err(Error::Overflow("a gradient"));
        }
        self.steps = self.steps.saturating_add(1);
        let [first_debias, second_debias] = DECAYS.map(|decay| 1.0 / (1.0 - decay.powi(self.steps)));
        let stride = Stride {
            shorten: (longest / (length + 1e-6)).min(1.0) as f32,
            gains: DECAYS.map(|decay| (1.0 - decay) as f32),
            pace: (learning_rate * first_debias) as f32,
            second_debias: second_debias as f32,
            epsilon: EPSILON,
        };
        let mut parameters = network.parameters();
        parameters.descend(&gradient, &mut self.moments, stride)?;
        network.set_parameters(parameters);
        Ok(())
    }

    pub(crate) fn save(&self, network: &dyn Network) -> Snapshot {
        let mut state = Snapshot::default();
        state.nest("mean", network.unpack(&self.moments[0]));
        state.nest("square", network.unpack(&self.moments[1]));
        state.insert("steps", &[], Values::I32(vec![self.steps]));
        state
    }

    pub(crate) fn restore(network: &dyn Network, state: &Snapshot) -> Result<Self> {
        let moments = [network.pack(&state.part("mean"))?, network.pack(&state.part("square"))?];
        Ok(Self { moments, steps: state.ints("steps", &[])?[0], gradient: None })
    }
}

#[cfg(test)]
mod tests {
    use rollcage_kernels::{Device, Layout, Stream};

    use super::*;
    use crate::engine::Placement;
    use crate::{Activation, Engine, Graph, NativeOnGpu};

    #[test]
    fn steps_follow_the_published_rule_after_clipping() {
        let with = |engine| {
            move |graph: &Graph, weights: &Snapshot, device: &Device| {
                Placement::new(false, device, device).with(Some(engine), None).network(graph, weights, 1)
            }
        };
        follows_the_rule(with(Engine::Native));
        follows_the_rule(|graph, weights, device| Ok(Box::new(NativeOnGpu::new(graph, weights, device)?)));
        #[cfg(feature = "torch")]
        follows_the_rule(with(Engine::Torch));
    }

    fn follows_the_rule(make: impl Fn(&Graph, &Snapshot, &Device) -> Result<Box<dyn Network>>) {
        let (device, mut layout) = (Device::cpu(1).unwrap(), Layout::new(0));
        let graph = Graph::mlp(("in", 1), &[1], Activation::Tanh, ("out", 1)).with_parameter("free", 1);
        let mut network = make(&graph, &graph.initial_weights(Stream::of_seed(0), 1.0), &device).unwrap();
        let ports = ["in", "out", "free"].map(|name| (name, layout.reals(name, 1)));
        let (mut given, mut outputs) =
            (device.buffer(&layout, 1).unwrap(), device.buffer(&layout, 1).unwrap());

        let (mut adam, mut expected, mut mean, mut square) =
            (Adam::new(network.as_ref()).unwrap(), 0.0, 0.0, 0.0);
        for (step, gradient) in (1..).zip([0.5, -3.0, 0.1_f64]) {
            given.write(ports[2].1, &[gradient]).unwrap();
            network.forward((&given, &ports), (&mut outputs, &ports), true).unwrap();
            network.backward((&given, &ports), (&given, &ports), None).unwrap();
            adam.accumulate(network.as_ref()).unwrap();
            adam.step(network.as_mut(), 0.1, 1.0).unwrap();

            let clipped = gradient.clamp(-1.0, 1.0);
            (mean, square) = (0.9 * mean + 0.1 * clipped, 0.999 * square + 0.001 * clipped * clipped);
            expected -=
                0.1 * mean / (1.0 - 0.9_f64.powi(step)) / (square / (1.0 - 0.999_f64.powi(step))).sqrt();
            assert!((network.weights().reals("free", &[1]).unwrap()[0] - expected).abs() < 1e-6);
        }
    }
}
