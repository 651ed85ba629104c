//! Adam, with a limit on the gradient's length.

use rollcage_kernels::{Snapshot, TILE, Values};

use crate::{Error, Network, Result};

const DECAYS: [f64; 2] = [0.9, 0.999];
const EPSILON: f32 = 1e-8;

pub(crate) struct Adam {
    /// The running means of the gradient and of its square.
    moments: [Vec<f32>; 2],
    steps: i32,
}

impl Adam {
    pub(crate) fn new(network: &dyn Network) -> Self {
        Self { moments: [0, 1].map(|_| vec![0.0; network.parameters().len()]), steps: 0 }
    }

    /// Moves the network down its last gradient, which is first shortened to at most `longest`.
    pub(crate) fn step(&mut self, network: &mut dyn Network, learning_rate: f64, longest: f64) -> Result<()> {
        self.step_along(network, None, learning_rate, longest)
    }

    /// The same down another gradient, if one is given.
    pub(crate) fn step_along(
        &mut self,
        network: &mut dyn Network,
        given: Option<&[f32]>,
        learning_rate: f64,
        longest: f64,
    ) -> Result<()> {
        let length = length(given.unwrap_or(network.gradients()));
        if !length.is_finite() {
            return Err(Error::Overflow("a gradient"));
        }
        self.steps = self.steps.saturating_add(1);
        let [first_debias, second_debias] = DECAYS.map(|decay| 1.0 / (1.0 - decay.powi(self.steps)));
        let (shorten, pace) =
            ((longest / (length + 1e-6)).min(1.0) as f32, (learning_rate * first_debias) as f32);
        let ([first_gain, second_gain], second_debias) =
            (DECAYS.map(|decay| (1.0 - decay) as f32), second_debias as f32);

        let [means, squares] = &mut self.moments;
        network.update(&mut |parameters, gradients| {
            for (((parameter, gradient), mean), square) in
                parameters.iter_mut().zip(given.unwrap_or(gradients)).zip(&mut *means).zip(&mut *squares)
            {
                let gradient = gradient * shorten;
                *mean += (gradient - *mean) * first_gain;
                *square += (gradient * gradient - *square) * second_gain;
                *parameter -= pace * *mean / ((*square * second_debias).sqrt() + EPSILON);
            }
        });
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
        Ok(Self { moments, steps: state.ints("steps", &[])?[0] })
    }
}

/// Summed in lanes, so that it vectorises without leaving the order to the compiler.
fn length(vector: &[f32]) -> f64 {
    let mut lanes = [0.0_f32; TILE];
    for chunk in vector.chunks(TILE) {
        lanes.iter_mut().zip(chunk).for_each(|(lane, value)| *lane += value * value);
    }
    lanes.iter().map(|lane| f64::from(*lane)).sum::<f64>().sqrt()
}

#[cfg(test)]
mod tests {
    use rollcage_kernels::{Device, Layout, Stream};

    use super::*;
    use crate::{Activation, Graph, Native};

    #[test]
    fn steps_follow_the_published_rule_after_clipping() {
        let (device, mut layout) = (Device::cpu(1).unwrap(), Layout::new(0));
        let graph = Graph::mlp(("in", 1), &[1], Activation::Tanh, ("out", 1)).with_parameter("free", 1);
        let mut network =
            Native::new(&graph, &graph.initial_weights(Stream::of_seed(0), 1.0), &device).unwrap();
        let ports = ["in", "out", "free"].map(|name| (name, layout.reals(name, 1)));
        let (mut given, mut outputs) =
            (device.buffer(&layout, 1).unwrap(), device.buffer(&layout, 1).unwrap());

        let (mut adam, mut expected, mut mean, mut square) = (Adam::new(&network), 0.0, 0.0, 0.0);
        for (step, gradient) in (1..).zip([0.5, -3.0, 0.1_f64]) {
            given.write(ports[2].1, &[gradient]).unwrap();
            network.forward((&given, &ports), (&mut outputs, &ports), true).unwrap();
            network.backward((&given, &ports), (&given, &ports), None).unwrap();
            adam.step(&mut network, 0.1, 1.0).unwrap();

            let clipped = gradient.clamp(-1.0, 1.0);
            (mean, square) = (0.9 * mean + 0.1 * clipped, 0.999 * square + 0.001 * clipped * clipped);
            expected -=
                0.1 * mean / (1.0 - 0.9_f64.powi(step)) / (square / (1.0 - 0.999_f64.powi(step))).sqrt();
            assert!(
                (network.unpack(network.parameters()).reals("free", &[1]).unwrap()[0] - expected).abs()
                    < 1e-6
            );
        }
    }
}
