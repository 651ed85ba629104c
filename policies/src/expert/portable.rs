//! What an expert does in evaluation, as a plan.

use rollcage_kernels::{Real, Trace};

use super::chain::time_values;
use super::{FEATURES, Form, INPUT, Kind, OUTPUT, WORDS};
use crate::{Given, Plan, Policy};

impl Form {
    /// Returns the action. The `observation` has been normalised.
    pub(crate) fn act_in(
        &self,
        plan: &mut Plan,
        policy: &Policy,
        observation: usize,
        given: &Given,
    ) -> usize {
        let images = given.images.iter().map(|(name, value)| (name.as_str(), *value));
        let seen: Vec<_> = images.chain([(WORDS, given.words)]).collect();
        let [features] = match policy.encoder() {
            Some(encoder) => plan.network(encoder, &seen, [FEATURES]),
            None => [plan.value(0)],
        };
        (0..self.steps).fold(given.noise, |point, step| {
            let clock = || self.clock::<Trace>((step as f64).into());
            let [input] = plan.compute(&[observation, features, point], |mut parts| {
                parts.insert(
                    2,
                    if self.kind.is_flow() { time_values(clock().0, clock().1) } else { Vec::new() },
                );
                [parts.concat()]
            });
            let [output] = plan.network(&policy.network, &[(INPUT, input)], [OUTPUT]);
            let [next] = plan.compute(&[output, point], |parts| {
                let (outputs, points) = (&parts[0], &parts[1]);
                let value = |at: usize| match self.kind {
                    Kind::Gaussian => outputs[at],
                    Kind::Tokens => self.centre(likeliest(&outputs[at * self.bins..][..self.bins], 0)[1]),
                    Kind::Flow | Kind::Shortcut => {
                        self.euler(points[at], self.velocity(outputs[at], points[at], clock().0)[0])
                    }
                };
                [(0..self.size).map(value).collect()]
            });
            next
        })
    }
}

/// The greatest logit, and the first bin that has it. Halving keeps the circuit shallow.
fn likeliest(logits: &[Real<Trace>], first: usize) -> [Real<Trace>; 2] {
    if let [only] = logits {
        return [*only, (first as f64).into()];
    }
    let (low, high) = logits.split_at(logits.len() / 2);
    let [early, late] = [likeliest(low, first), likeliest(high, first + low.len())];
    [early[0].max(late[0]), late[0].gt(early[0]).select(late[1], early[1])]
}
