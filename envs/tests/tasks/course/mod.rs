//! Obstacles and gates.

mod gates;
mod obstacles;

use nalgebra::Vector3;
use rollcage_contract::VecEnv;
use rollcage_kernels::{Stream, Values};

use crate::support::Rig;

type Point = Vector3<f64>;

impl Rig {
    fn points(&self, expression: &str) -> Vec<Point> {
        self.get(expression).chunks(3).map(Point::from_column_slice).collect()
    }

    /// Overwrites a field of three values in every world.
    fn put_points(&mut self, name: &str, points: &[Point]) {
        let mut state = self.task.save().unwrap();
        state.insert(name, &[points.len(), 3], Values::F64(points.iter().flatten().copied().collect()));
        self.task.restore(&state, &mut self.out).unwrap();
    }
}

/// A point within some half widths of the origin, which is the same for the same two numbers.
fn scattered(seed: u64, number: usize, range: [f64; 3]) -> Point {
    let draw = |axis: usize| Stream::of_seed(seed).uniform_pair(number as i32, axis as i32)[0].value();
    Point::from_fn(|axis, _| (2.0 * draw(axis) - 1.0) * range[axis])
}

/// The least and the greatest value come within a twentieth of the ends of a range, and stay inside it.
#[track_caller]
fn assert_fills(values: impl IntoIterator<Item = f64>, [low, high]: [f64; 2]) {
    let found = values
        .into_iter()
        .fold([f64::MAX, f64::MIN], |[least, most], value| [least.min(value), most.max(value)]);
    let gaps = [found[0] - low, high - found[1]];
    assert!(
        gaps.iter().all(|gap| (-1e-5..0.05 * (high - low)).contains(gap)),
        "{found:?} is not {low} to {high}"
    );
}
