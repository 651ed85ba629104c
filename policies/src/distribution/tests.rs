use rollcage_kernels::{Bind, Device, Layout, Real, Stage, Stream};
use statrs::distribution::{Beta, Continuous, ContinuousCDF, Normal};
use statrs::statistics::Distribution as _;

use super::*;

const MIN_STD: f64 = 0.02;

fn head(distribution: Distribution) -> Head {
    Head { distribution, min_std: MIN_STD, size: 1 }
}

fn pair(outputs: [f64; 2]) -> Pair<f64> {
    outputs.map(Real::from)
}

fn beta(outputs: [f64; 2]) -> Beta {
    let [a, b] = outputs.map(|output| 1.0 + output.exp().ln_1p());
    Beta::new(a, b).unwrap()
}

fn normal(outputs: [f64; 2]) -> Normal {
    Normal::new(outputs[0], MIN_STD + outputs[1].exp()).unwrap()
}

/// Seeded outputs, and an action within the range.
fn cases() -> impl Iterator<Item = ([f64; 2], f64)> {
    (0..100).map(|case| {
        let [outputs, action] =
            [0, 1].map(|purpose| Stream::of_seed(1).uniform_pair(case, purpose).map(Real::value));
        (outputs.map(|draw| 6.0 * draw - 3.0), 1.98 * action[0] - 0.99)
    })
}

#[test]
fn densities_entropies_and_moments_agree_with_statrs() {
    let (gaussian, stretched) = (head(Distribution::Gaussian), head(Distribution::Beta));
    for (outputs, action) in cases() {
        let (ours, at, two) = (pair(outputs), Real::from(action), 2f64.ln());
        for (found, expected) in [
            (gaussian.log_density(ours, at).0, normal(outputs).ln_pdf(action)),
            (gaussian.entropy(ours).0, normal(outputs).entropy().unwrap()),
            (stretched.log_density(ours, at).0, beta(outputs).ln_pdf(0.5 + 0.5 * action) - two),
            (stretched.entropy(ours).0, beta(outputs).entropy().unwrap() + two),
            (stretched.mean(ours), 2.0 * beta(outputs).mean().unwrap() - 1.0),
            (stretched.deviation(ours), 2.0 * beta(outputs).std_dev().unwrap()),
        ] {
            assert!((found.value() - expected).abs() < 1e-6, "{found:?} for {expected} at {outputs:?}");
        }
    }
}

#[test]
fn slopes_agree_with_finite_differences() {
    for head in [Distribution::Gaussian, Distribution::Beta].map(head) {
        for (outputs, action) in cases() {
            let both =
                |outputs| [head.log_density(pair(outputs), action.into()), head.entropy(pair(outputs))];
            for (function, side) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
                let moved = |by: f64| {
                    both([0, 1].map(|at| outputs[at] + if at == side { by } else { 0.0 }))[function].0.value()
                };
                let (slope, expected) =
                    (both(outputs)[function].1[side].value(), (moved(1e-5) - moved(-1e-5)) / 2e-5);
                assert!(
                    (slope - expected).abs() < 1e-6 * (1.0 + expected.abs()),
                    "{head:?}: {slope} for {expected}"
                );
            }
        }
    }
}

#[test]
fn divergences_agree_with_their_integrals() {
    for (head, reach) in [(head(Distribution::Gaussian), 12.0), (head(Distribution::Beta), 1.0)] {
        let (old, new) = (pair([1.5, 0.2]), pair([0.5, 0.6]));
        let term = |point: i32| {
            let action = Real::from((f64::from(point) + 0.5) / 1e4 * reach);
            let (before, after) =
                (head.log_density(old, action).0.value(), head.log_density(new, action).0.value());
            before.exp() * (before - after) * reach / 1e4
        };
        assert!((head.divergence(old, new).value() - (-10_000..10_000).map(term).sum::<f64>()).abs() < 1e-6);
    }
}

#[test]
fn samples_pass_a_kolmogorov_smirnov_test() {
    const COUNT: usize = 20_000;
    let (device, mut layout) = (Device::cpu(1).unwrap(), Layout::new(0));
    let field = layout.reals("sample", 1);
    for outputs in [[0.3, -1.0], [-8.0, -8.0], [40.0, 2.0]] {
        for head in [Distribution::Gaussian, Distribution::Beta].map(head) {
            let stage = Stage::recorded("sample", |k| {
                let stream = Stream { key: [3.into(), 0.into()] };
                k.set(field, 0, head.sample(k, outputs.map(Real::from), stream, [k.world(), 0.into()]));
            });
            let mut buffer = device.buffer(&layout, COUNT).unwrap();
            device.program(vec![stage]).unwrap().run(COUNT, [Bind::Write(&mut buffer)]).unwrap();
            let mut samples = buffer.read(field).unwrap();
            samples.sort_by(f64::total_cmp);
            let share = |sample: f64| match head.distribution {
                Distribution::Gaussian => normal(outputs).cdf(sample),
                _ => beta(outputs).cdf(0.5 + 0.5 * sample),
            };
            let gaps = samples
                .iter()
                .enumerate()
                .map(|(rank, sample)| (share(*sample) - rank as f64 / COUNT as f64).abs());
            // The critical value at the 0.1% level.
            assert!(gaps.fold(0.0, f64::max) < 1.95 / (COUNT as f64).sqrt(), "{head:?} at {outputs:?}");
        }
    }
}

/// Pitfall T2.
#[test]
fn action_noise_never_falls_below_its_floor() {
    for (distribution, outputs) in [(Distribution::Gaussian, [0.0, -1e6]), (Distribution::Beta, [1e6, 1e6])] {
        let (head, outputs) = (head(distribution), pair(outputs));
        assert!((head.deviation(outputs).value() - MIN_STD).abs() < 1e-9);
        assert!(head.log_density(outputs, 0.5.into()).0.value().is_finite());
    }
}

#[test]
fn a_new_policy_is_centred_on_the_neutral_action() {
    for (distribution, names) in [
        (Distribution::Gaussian, &["mean.bias", "log_std"][..]),
        (Distribution::Beta, &["concentrations.bias"]),
    ] {
        let (head, mut weights) = (head(distribution), Snapshot::default());
        head.center(&mut weights, &[0.3], 0.25);
        let biases: Vec<f64> =
            names.iter().flat_map(|name| weights.reals(name, &[2 / names.len()]).unwrap()).collect();
        let outputs = pair([biases[0], biases[1]]);
        assert!(
            (head.mean(outputs).value() - 0.3).abs() < 1e-6
                && (head.deviation(outputs).value() - 0.25).abs() < 0.02
        );
    }
}
