//! The interquartile mean of a few seeds, how sure it is, and whether two differ.

use rollcage_kernels::Stream;

/// The resamples of an interval, and the most ways of dealing the seeds that a test tries.
const RESAMPLES: usize = 4000;
const DEALS: usize = 20_000;

/// The mean without the lowest and the highest quarter, each rounded down.
pub(super) fn interquartile_mean(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let middle = &sorted[values.len() / 4..values.len() - values.len() / 4];
    middle.iter().sum::<f64>() / middle.len() as f64
}

/// A whole number below `count`, which is always the same for a `round` and a `place` in it.
fn draw(round: usize, place: usize, count: usize) -> usize {
    let share = Stream::of_seed(0).uniform_pair(round as i32, place as i32)[0].value();
    ((share * count as f64) as usize).min(count - 1)
}

/// The same resamples of so many seeds, for all their figures.
pub(super) struct Bootstrap(Vec<Vec<usize>>);

impl Bootstrap {
    pub(super) fn new(seeds: usize) -> Self {
        Self(
            (0..RESAMPLES).map(|round| (0..seeds).map(|place| draw(round, place, seeds)).collect()).collect(),
        )
    }

    /// The interquartile mean, and the ends of its 95% percentile interval.
    pub(super) fn estimate(&self, values: &[f64]) -> [f64; 3] {
        let mean =
            |picks: &Vec<usize>| interquartile_mean(&picks.iter().map(|at| values[*at]).collect::<Vec<_>>());
        let mut means: Vec<f64> = self.0.iter().map(mean).collect();
        means.sort_by(f64::total_cmp);
        [interquartile_mean(values), means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]]
    }
}

/// The ways of choosing `some` of `all`.
fn ways(all: usize, some: usize) -> f64 {
    (0..some).map(|taken| (all - taken) as f64 / (taken + 1) as f64).product::<f64>().round()
}

/// The least that [`p_value`] can be for groups of these sizes.
pub(super) fn least_p_value(one: usize, other: usize) -> f64 {
    (1.0 + f64::from(one == other)) / ways(one + other, one)
}

/// The share of all deals of the values into two such groups in which the means are at least as far apart.
///
/// A trimmed mean would not do here: it is the same for so many deals that few seeds could never differ.
pub(super) fn p_value(one: &[f64], other: &[f64]) -> f64 {
    let all = [one, other].concat();
    let mean = all.iter().sum::<f64>() / all.len() as f64;
    let excess = |picks: &[usize]| picks.iter().map(|at| all[*at] - mean).sum::<f64>().abs();
    let mut picks: Vec<usize> = (0..one.len()).collect();
    let least = excess(&picks) - 1e-12 * all.iter().map(|value| value.abs()).sum::<f64>();
    let deals = ways(all.len(), one.len());
    if deals > DEALS as f64 {
        picks = (0..all.len()).collect();
        let is_as_far = |round: &usize| {
            (0..one.len())
                .for_each(|place| picks.swap(place, place + draw(*round, place, all.len() - place)));
            excess(&picks[..one.len()]) >= least
        };
        return (1 + (0..DEALS).filter(is_as_far).count()) as f64 / (1 + DEALS) as f64;
    }
    let mut as_far = 1.0;
    // The choices are taken in order: the last pick that can move on does, and the later ones follow it.
    while let Some(place) = (0..one.len()).rev().find(|place| picks[*place] < other.len() + place) {
        (picks[place] + 1..).zip(&mut picks[place..]).for_each(|(next, pick)| *pick = next);
        as_far += f64::from(excess(&picks) >= least);
    }
    as_far / deals
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normals(case: i32, count: usize) -> Vec<f64> {
        (0..count as i32).map(|at| Stream::of_seed(9).normal_pair(case, at)[0].value()).collect()
    }

    #[test]
    fn outliers_are_left_out_and_groups_that_do_not_overlap_have_the_least_p_value() {
        assert_eq!(interquartile_mean(&[1e9, 3.0, 2.0, -1e9, 4.0, 7.0, 0.0, 1.0]), 2.5);
        assert_eq!(interquartile_mean(&[1.0, 2.0, 6.0]), 3.0);
        assert_eq!([p_value(&[1.0, 2.0, 3.0], &[7.0, 8.0, 9.0]), least_p_value(3, 3)], [0.1; 2]);
        assert_eq!(
            [p_value(&[1.0, 2.0, 3.0, 4.0], &[6.0, 7.0, 8.0, 9.0]), least_p_value(4, 4)],
            [2.0 / 70.0; 2]
        );
        assert_eq!(p_value(&[0.1; 4], &[0.1; 5]), 1.0);
    }

    #[test]
    fn noise_is_called_a_difference_once_in_twenty() {
        let is_called = |case: &i32| p_value(&normals(2 * case, 5), &normals(2 * case + 1, 6)) < 0.05;
        assert!((30..=70).contains(&(0..1000).filter(is_called).count()));
    }

    /// For large groups the test is nearly a z-test, and the interval of the mean of the middle half is 1.09 times
    /// as wide as that of the mean.
    #[test]
    fn many_seeds_give_the_figures_of_a_normal_distribution() {
        let one: Vec<f64> = (0..100).map(|at| f64::from(at % 2) * 2.0 - 1.0).collect();
        let other: Vec<f64> =
            one.iter().zip(normals(0, 100)).map(|(value, noise)| value + 0.28 + 1e-3 * noise).collect();
        assert!((p_value(&one, &other) - 0.05).abs() < 0.02, "{}", p_value(&one, &other));
        let [_, low, high] = Bootstrap::new(400).estimate(&normals(1, 400));
        assert!(((high - low) / (2.0 * 1.96 * 1.09 / 20.0) - 1.0).abs() < 0.15, "{low} to {high}");
    }
}
