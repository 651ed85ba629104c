//! Sets of points, and the four of them that best bear a load.

use super::storage::{Int, Rows};
use super::vectors::{FAR, leading, signed};
use crate::math::{K, Real, Vec3};

/// Points nearer than this share of the smaller geom's least half width are one point.
const APART: f64 = 0.02;

/// The tilt, in rad, below which the first point is chosen by its place and not by its depth, so that
/// rounding does not change the points of a body at rest.
const LEVEL: f64 = 0.004;

/// Rows of `N` numbers that can be gone through.
pub(super) trait Sequence<const N: usize> {
    /// Lets `step` change `state` for each row.
    fn fold(&self, k: &K, state: &mut [Real], step: &dyn Fn(&mut [Real], [Real; N]));

    /// The first row that has the highest score, and that score. No score counts that is as low as `-FAR`.
    fn best(&self, k: &K, score: impl Fn([Real; N]) -> Real) -> ([Real; N], Real) {
        let mut best = [vec![Real::from(0.0); N], vec![(-FAR).into()]].concat();
        self.fold(k, &mut best, &|best, row| {
            let score = score(row);
            let is_better = score.gt(best[N]);
            for (best, value) in best.iter_mut().zip(row.into_iter().chain([score])) {
                *best = is_better.select(value, *best);
            }
        });
        (std::array::from_fn(|column| best[column]), best[N])
    }
}

/// [`Sequence::fold`] over whatever `each` visits, which it may do inside branches and loops.
pub(super) fn fold_visits<const N: usize>(
    k: &K,
    state: &mut [Real],
    step: &dyn Fn(&mut [Real], [Real; N]),
    each: impl Fn(&dyn Fn([Real; N])),
) {
    let cells: Vec<_> = state.iter().map(|value| k.cell(*value)).collect();
    let read = || cells.iter().map(|cell| cell.get()).collect::<Vec<_>>();
    each(&|row| {
        let mut next = read();
        step(&mut next, row);
        cells.iter().zip(next).for_each(|(cell, value)| cell.set(value));
    });
    state.copy_from_slice(&read());
}

/// Part of a [`List`].
#[derive(Clone, Copy)]
pub(super) enum Run<'a, const N: usize> {
    One([Real; N]),
    /// The first rows of some scratch. Each world has its own count.
    Stored(&'a Rows<N>, Int),
}

pub(super) type List<'a, const N: usize> = Vec<Run<'a, N>>;

impl<const N: usize> Sequence<N> for List<'_, N> {
    fn fold(&self, k: &K, state: &mut [Real], step: &dyn Fn(&mut [Real], [Real; N])) {
        for run in self {
            match *run {
                Run::One(row) => step(state, row),
                Run::Stored(rows, count) => {
                    fold_visits(k, state, step, |visit| rows.each(k, count, |_, row| visit(row)))
                }
            }
        }
    }
}

/// Up to four of `points`, which enclose nearly the most area as seen along `up`.
///
/// A row begins with a position and a distance, and counts if that is below `margin`. The rows that are
/// returned have a distance of `FAR` where there are fewer than four, and those come last.
pub(super) fn spread<const N: usize>(
    k: &K,
    points: &impl Sequence<N>,
    up: Vec3,
    margin: Real,
    scale: Real,
) -> [[Real; N]; 4] {
    let best = |least: Real, score: &dyn Fn(Vec3, Real) -> Real| {
        let (mut row, score) =
            points.best(k, |row| row[3].lt(margin).select(score(leading(&row), row[3]), -FAR));
        row[3] = score.gt(least).select(row[3], FAR);
        (row, leading(&row), score)
    };
    let (bias, apart) = (Vec3::new(0.78, 0.51, 0.36) * LEVEL, APART * scale);
    let (first, a, _) = best((-FAR).into(), &|point, distance| point.dot(bias) - distance);
    let (second, b, square) = best(apart.square(), &|point, _| (point - a).dot(point - a));
    let least_area = square.gt(apart.square()).select(apart * square.max(0.0).sqrt(), FAR);
    let left = up.cross(b - a);
    let (third, c, _) = best(least_area, &|point, _| (point - a).dot(left).abs());
    let down = up * signed(1.0, -(c - a).dot(left));
    let sides = [(a, b), (b, c), (c, a)].map(|(from, to)| (from, down.cross(to - from)));
    let (fourth, ..) = best(least_area, &|point, _| {
        let [x, y, z] = sides.map(|(from, outwards)| (point - from).dot(outwards));
        x.max(y).max(z)
    });
    [first, second, third, fourth]
}

/// The point that is farthest from all that are `chosen`, if it is apart from them. Rows are as for [`spread`].
pub(super) fn another(
    k: &K,
    points: &impl Sequence<4>,
    chosen: &[[Real; 4]],
    margin: Real,
    scale: Real,
) -> [Real; 4] {
    let (mut row, square) = points.best(k, |row| {
        let squares = chosen.iter().map(|other| (row[0] - other[0]).square() + (row[1] - other[1]).square());
        row[3].lt(margin).select(squares.reduce(Real::min).expect("some are chosen"), -FAR)
    });
    row[3] =
        (square.gt((APART * scale).square()) & chosen[chosen.len() - 1][3].lt(margin)).select(row[3], FAR);
    row
}
