use rollcage_kernels::Real;

use super::*;

fn flow(steps: usize, exploration: Exploration) -> Form {
    Form {
        kind: Kind::Flow,
        predicts: Prediction::Velocity,
        steps,
        bins: 1,
        bounded: false,
        min_std: 0.0,
        observation: 1,
        features: 0,
        words: 0,
        maps: 0,
        keeps_maps: false,
        portion: Portion::default(),
        size: 1,
        acted: 1,
        time: TIME_VALUES,
        exploration: Some(exploration),
    }
}

/// The mean and the deviation after a step from 0.3 at a velocity of −0.8.
fn after(form: &Form, step: usize, spread: f64) -> [f64; 2] {
    let normal =
        form.transition::<f64>((step as f64).into(), 0.3.into(), [-0.8, spread].map(Real::from)).normal;
    [normal.mean().value(), normal.deviation().value()]
}

#[test]
fn flow_sde_has_the_published_means_and_deviations() {
    let expected = [[0.4625, 0.5], [0.4875, 0.433_013], [0.50625, 0.25], [0.5125, 0.144_338]];
    for (step, expected) in expected.into_iter().enumerate() {
        let found = after(&flow(4, Exploration::Sde { level: 0.5 }), step, 0.0);
        assert!((0..2).all(|at| (found[at] - expected[at]).abs() < 1e-6), "{step}: {found:?}");
    }
}

#[test]
fn predicting_the_action_that_a_velocity_leads_to_takes_the_same_steps() {
    for exploration in [Exploration::Sde { level: 0.5 }, Exploration::Learned { range: [0.08, 0.16] }] {
        for (step, action) in [1.1, 0.9, 0.7, 0.5].into_iter().enumerate() {
            let form = Form { predicts: Prediction::Action, ..flow(4, exploration) };
            let found =
                form.transition::<f64>((step as f64).into(), 0.3.into(), [action, 0.0].map(Real::from));
            assert!((found.normal.mean().value() - after(&flow(4, exploration), step, 0.0)[0]).abs() < 1e-12);
        }
    }
}

/// Pitfall F2.
#[test]
fn without_noise_a_step_is_eulers_and_with_it_the_first_has_the_noise_level() {
    for steps in [1, 3, 10] {
        for step in 0..steps {
            let [mean, deviation] = after(&flow(steps, Exploration::Sde { level: 0.0 }), step, 0.0);
            assert!((mean - 0.3 - 0.8 / steps as f64).abs() < 1e-12 && deviation == 0.0);
        }
        assert!((after(&flow(steps, Exploration::Sde { level: 0.7 }), 0, 0.0)[1] - 0.7).abs() < 1e-12);
    }
}

#[test]
fn a_learned_deviation_spans_its_range_and_reinflow_clips_the_mean() {
    let form = flow(1, Exploration::Learned { range: [0.08, 0.16] });
    for (spread, deviation) in [(-20.0, 0.08), (0.0, 0.08 * 2f64.sqrt()), (20.0, 0.16)] {
        let found = after(&form, 0, spread);
        assert!((found[0] - 1.1).abs() < 1e-12 && (found[1] - deviation).abs() < 1e-7, "{found:?}");
    }
    assert_eq!(after(&Form { bounded: true, ..form }, 0, 0.0)[0], 1.0);
}

#[test]
fn a_value_is_within_half_a_bin_of_its_tokens_centre() {
    for bins in [2, 33, 256] {
        let form = Form { bins, ..flow(1, Exploration::Direct { temperature: 1.0 }) };
        for value in (-100..=100).map(|hundredths| f64::from(hundredths) / 100.0) {
            let centre = form.centre::<f64>(form.token(value.into())).value();
            assert!((centre - value).abs() <= 1.0 / bins as f64 + 1e-12, "{bins} {value}");
        }
    }
}
