//! Small statistics.

use nalgebra::{DMatrix, DVector};

/// A residual of this many medians of all of them has half the weight.
const OUTLYING: f64 = 3.5;
const REWEIGHTINGS: usize = 4;

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub(super) fn rms(values: impl IntoIterator<Item = f64>) -> f64 {
    mean(&values.into_iter().map(|value| value * value).collect::<Vec<_>>()).sqrt()
}

pub(super) fn deviation(values: &[f64]) -> f64 {
    let middle = mean(values);
    rms(values.iter().map(|value| value - middle))
}

/// NaN if there are none.
pub(super) fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { f64::NAN } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// The factors on each row's first values that best give its last. A bump or a landing hardly moves them.
pub(super) fn regress(rows: &[Vec<f64>]) -> Vec<f64> {
    let count = rows[0].len() - 1;
    let scales: Vec<f64> =
        (0..count).map(|column| rms(rows.iter().map(|row| row[column])).max(f64::MIN_POSITIVE)).collect();
    let given = DMatrix::from_fn(rows.len(), count, |row, column| rows[row][column] / scales[column]);
    let wanted = DVector::from_fn(rows.len(), |row, _| rows[row][count]);
    let (mut weights, mut factors) = (DVector::repeat(rows.len(), 1.0), DVector::zeros(count));
    for _ in 0..=REWEIGHTINGS {
        let weighted = DMatrix::from_fn(count, rows.len(), |column, row| given[(row, column)] * weights[row]);
        let normal = &weighted * &given;
        let least = 1e-12 * normal.trace();
        let solved = normal
            .try_svd(true, true, f64::EPSILON, 1000)
            .and_then(|parts| parts.solve(&(weighted * &wanted), least).ok());
        factors = solved.unwrap_or(factors);
        let misses = (&given * &factors - &wanted).abs();
        let scale = (OUTLYING * median(misses.as_slice().to_vec())).max(1e-100);
        weights = misses.map(|miss| 1.0 / (1.0 + (miss / scale).powi(2)));
    }
    factors.iter().zip(scales).map(|(factor, scale)| factor / scale).collect()
}

/// Where a cost is least within a range, on a logarithmic scale: the best of a grid, which is then made finer.
pub(super) fn minimize(range: [f64; 2], cost: impl Fn(f64) -> f64) -> f64 {
    let [low, high] = range.map(f64::ln);
    let lesser = |first: (f64, f64), second: (f64, f64)| {
        if second.1 < first.1 || first.1.is_nan() { second } else { first }
    };
    let (tried, mut step) = (|at: f64| (at, cost(at.exp())), (high - low) / 10.0);
    let mut best = (0..=10).map(|at| tried(low + step * f64::from(at))).fold((low, f64::NAN), lesser);
    while step > 1e-3 {
        step *= 0.5;
        best = [best.0 - step, best.0 + step]
            .map(|at| tried(at.clamp(low, high)))
            .into_iter()
            .fold(best, lesser);
    }
    best.0.exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_found_among_outliers_whatever_the_units() {
        let row = |at: i32| {
            let (x, noise) = (f64::from(at), 1e-3 * f64::from(at * 7 % 5 - 2));
            vec![1.0, 1e6 * x, 3.0 + 0.5 * x + noise + if at % 20 == 0 { 40.0 } else { 0.0 }]
        };
        let found = regress(&(0..200).map(row).collect::<Vec<_>>());
        assert!((found[0] - 3.0).abs() < 1e-3 && (found[1] * 1e6 - 0.5).abs() < 1e-5, "{found:?}");
    }

    #[test]
    fn a_minimum_is_found_to_a_thousandth() {
        assert!((minimize([0.001, 1.0], |x| (x - 0.072).abs()) / 0.072 - 1.0).abs() < 1e-3);
    }
}
