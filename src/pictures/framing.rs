//! Where to put a camera so that it shows its subject well, and how to follow one that moves.

use rollcage_render::Lens;
use rollcage_sim::scene::model::{Pose, Rotation, Vector};

/// Across the picture's shorter side, in degrees. A long lens keeps shapes true.
const FIELD: f64 = 32.0;
/// The share of the picture's width or height that the subject fills.
const FILL: f64 = 0.84;
/// The time in which a following camera makes up most of its lag, in s.
const LAG: f64 = 0.35;
/// How far from the middle the subject can get, in halves of the picture's shorter side.
const STRAY: f64 = 0.4;
/// The camera swings behind its subject as if it were towed on a rope this many times its distance.
const ROPE: f64 = 2.0;

/// The smallest box that holds some points.
pub(super) fn extent<'a>(points: impl IntoIterator<Item = &'a Vector>) -> Option<[Vector; 2]> {
    let boxes = points.into_iter().map(|point| [*point; 2]);
    boxes.reduce(|[low, high], [point, _]| [low.inf(&point), high.sup(&point)])
}

/// The diagonal of that box.
pub(super) fn span<'a>(points: impl IntoIterator<Item = &'a Vector>) -> f64 {
    extent(points).map_or(0.0, |[low, high]| (high - low).norm())
}

/// A level camera that looks at a point.
#[derive(Clone, Copy)]
pub(super) struct Orbit {
    pub(super) target: Vector,
    pub(super) distance: f64,
    /// Of the camera from the target, in rad: anticlockwise from x, and up from the level.
    pub(super) azimuth: f64,
    pub(super) elevation: f64,
}

fn spread() -> f64 {
    (0.5 * FIELD.to_radians()).tan()
}

pub(super) fn lens([width, height]: [u32; 2]) -> Lens {
    let focal = 0.5 * f64::from(width.min(height)) / spread();
    Lens { fx: focal, fy: focal, cx: 0.5 * f64::from(width - 1), cy: 0.5 * f64::from(height - 1) }
}

impl Orbit {
    /// The nearest one from this direction that shows all the points.
    pub(super) fn framing(points: &[Vector], [azimuth, elevation]: [f64; 2], size: [u32; 2]) -> Self {
        let mut orbit = Self { target: Vector::zeros(), distance: 1.0, azimuth, elevation };
        let rotation = orbit.rotation();
        let points: Vec<Vector> = points.iter().map(|point| rotation.inverse() * point).collect();
        let Some([low, high]) = extent(&points) else { return orbit };

        // Push each side of the view's pyramid in until it touches a point. Opposite sides meet at the eye.
        let [(x, back_for_x), (y, back_for_y)] = [0, 1].map(|axis| {
            let slope = FILL * spread() * f64::from(size[axis]) / f64::from(size[0].min(size[1]));
            let [plus, minus] = [slope, -slope].map(|slope| {
                points.iter().map(|point| point.z + point[axis] / slope).fold(f64::MIN, f64::max)
            });
            (0.5 * slope * (plus - minus), 0.5 * (plus + minus))
        });
        let middle = 0.5 * (low.z + high.z);
        orbit.target = rotation * Vector::new(x, y, middle);
        orbit.distance = (back_for_x.max(back_for_y) - middle).max(0.6 * (high - low).norm()).max(1e-6);
        orbit
    }

    /// The distance from which a ball of this radius fills the picture.
    pub(super) fn distance_for(radius: f64) -> f64 {
        radius / (FILL * spread())
    }

    fn rotation(&self) -> Rotation {
        let quarter = std::f64::consts::FRAC_PI_2;
        Rotation::from_euler_angles(quarter - self.elevation, 0.0, quarter + self.azimuth)
    }

    pub(super) fn pose(&self) -> Pose {
        let rotation = self.rotation();
        Pose::from_parts((self.target + rotation * Vector::z() * self.distance).into(), rotation)
    }

    /// Goes after a point for `seconds`, and perhaps `swings` round behind it.
    pub(super) fn follow(&mut self, point: Vector, seconds: f64, swings: bool) {
        let (lag, most) = ((self.target - point) * (-seconds / LAG).exp(), STRAY * spread() * self.distance);
        let length = lag.norm().max(1e-9 * most);
        let target = point + lag * (most * (length / most).tanh() / length);
        if swings {
            let rope = ROPE * self.distance * Vector::new(self.azimuth.cos(), self.azimuth.sin(), 0.0);
            let rope = self.target + rope - target;
            self.azimuth = rope.y.atan2(rope.x);
        }
        self.target = target;
    }
}

/// Where a camera sees a point: its column, its row and its depth.
pub(super) fn project(pose: &Pose, lens: &Lens, point: &Vector) -> Vector {
    let seen = pose.inverse_transform_point(&(*point).into());
    Vector::new(lens.cx - lens.fx * seen.x / seen.z, lens.cy + lens.fy * seen.y / seen.z, -seen.z)
}

#[cfg(test)]
mod tests {
    use rollcage_kernels::Stream;

    use super::*;

    /// How far a point is from the middle, in halves of the picture.
    fn offset(orbit: &Orbit, size: [u32; 2], point: &Vector) -> f64 {
        let (lens, seen) = (lens(size), project(&orbit.pose(), &lens(size), point));
        assert!(seen.z > 0.0);
        (2.0 * (seen.x - lens.cx).abs() / f64::from(size[0]))
            .max(2.0 * (seen.y - lens.cy).abs() / f64::from(size[1]))
    }

    #[test]
    fn any_points_are_framed_tightly_and_a_fast_one_stays_in_view() {
        for case in 0..200 {
            let draw = |value: i32| 2.0 * Stream::of_seed(5).uniform_pair(case, value)[0].value() - 1.0;
            let (scale, size) = (10_f64.powf(3.0 * draw(100)), [[640, 360], [300, 500]][case as usize % 2]);
            let point = |at: i32| scale * Vector::from_fn(|axis, _| 3.0 + draw(3 * at + axis as i32));
            let points: Vec<Vector> = (0..20).map(point).collect();
            let mut orbit = Orbit::framing(&points, [3.0 * draw(101), 1.57 * draw(102)], size);
            let widest = points.iter().map(|point| offset(&orbit, size, point)).fold(0.0, f64::max);
            assert!((widest - FILL).abs() < 1e-6, "{widest}");

            for step in 0..50 {
                let runner = points[0] + f64::from(step) * points[1];
                orbit.follow(runner, 0.04, true);
                assert!(offset(&orbit, size, &runner) < 0.5);
            }
        }
    }
}
