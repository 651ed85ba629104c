//! The kinematic and the dynamic bicycle model. `docs/driving.md` has their equations.

use rollcage_kernels::{Lanes, Mask, Real};

use crate::config::Model;

const GRAVITY: f64 = 9.81;
/// The dynamic equations divide by the speed, so a slower car than this follows the kinematic ones. In m/s.
const CRAWL: f64 = 0.5;
/// Runge–Kutta is stable while the rate of decay times the step is under 2.78. This leaves room for load transfer.
const STABLE: f64 = 2.0;

/// Of the centre of mass.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Motion<L> {
    pub(crate) x: Real<L>,
    pub(crate) y: Real<L>,
    pub(crate) yaw: Real<L>,
    pub(crate) speed: Real<L>,
    pub(crate) steering: Real<L>,
    pub(crate) yaw_rate: Real<L>,
    /// From the heading to the velocity, in rad.
    pub(crate) slip: Real<L>,
}

impl<L: Lanes> Motion<L> {
    pub(crate) fn from_fn(value: impl Fn(usize) -> Real<L>) -> Self {
        let [x, y, yaw, speed, steering, yaw_rate, slip] = std::array::from_fn(value);
        Self { x, y, yaw, speed, steering, yaw_rate, slip }
    }

    pub(crate) fn values(self) -> [Real<L>; 7] {
        [self.x, self.y, self.yaw, self.speed, self.steering, self.yaw_rate, self.slip]
    }

    fn plus(self, rates: Self, time: f64) -> Self {
        Self::from_fn(|row| rates.values()[row].mul_add(time, self.values()[row]))
    }

    fn select(choice: Mask<L>, yes: Self, no: Self) -> Self {
        Self::from_fn(|row| choice.select(yes.values()[row], no.values()[row]))
    }
}

/// A car's parameters in one world, in SI units.
pub(crate) struct Bicycle<L> {
    pub(crate) model: Model,
    /// From the centre of mass to the front axle, and to the rear one.
    pub(crate) axles: [f64; 2],
    pub(crate) mass_height: f64,
    pub(crate) max_speed: f64,
    pub(crate) switching_speed: f64,
    pub(crate) mass: Real<L>,
    pub(crate) inertia: Real<L>,
    pub(crate) friction: Real<L>,
    pub(crate) stiffness: [Real<L>; 2],
    pub(crate) max_steering_rate: Real<L>,
    pub(crate) max_acceleration: Real<L>,
}

impl<L: Lanes> Bicycle<L> {
    /// Takes a step of `time` towards a steering angle, with a wanted acceleration. Brakes stop it, and no more.
    pub(crate) fn step(&self, now: Motion<L>, [steering, wanted]: [Real<L>; 2], time: f64) -> Motion<L> {
        let rate = ((steering - now.steering) / time).clamp(-self.max_steering_rate, self.max_steering_rate);
        let pushed = self.limit(wanted, now.speed).min((self.max_speed - now.speed) / time);
        let inputs = [rate, pushed.max(-now.speed / time)];
        let rolls = match self.model {
            Model::Kinematic => Mask::from(true),
            _ => now.speed.lt((self.decay() * (time / STABLE)).max(CRAWL)),
        };
        let rates =
            |motion| Motion::select(rolls, self.rolling(motion, inputs), self.sliding(motion, inputs));

        let first = rates(now);
        let second = rates(now.plus(first, 0.5 * time));
        let third = rates(now.plus(second, 0.5 * time));
        let fourth = rates(now.plus(third, time));
        let mut next = now.plus(first, time / 6.0).plus(second, time / 3.0).plus(third, time / 3.0);
        next = next.plus(fourth, time / 6.0);
        next.speed = next.speed.max(0.0);
        let [slip, yaw_rate] = self.without_slip(next);
        Motion::select(rolls, Motion { slip, yaw_rate, ..next }, next)
    }

    /// What the engine, the brakes and the tyres allow of an acceleration.
    pub(crate) fn limit(&self, wanted: Real<L>, speed: Real<L>) -> Real<L> {
        let power = self.switching_speed / speed.max(self.switching_speed);
        let allowed = wanted.clamp(-self.max_acceleration, self.max_acceleration * power);
        let grip = self.friction * GRAVITY;
        if self.model == Model::Dynamic { allowed.clamp(-grip, grip) } else { allowed }
    }

    /// How quickly slip and yaw rate settle, times the speed, in m/s².
    fn decay(&self) -> Real<L> {
        let turning = self.mass * (self.axles[0] * self.axles[1]) / self.inertia;
        self.friction * GRAVITY * self.stiffness[0].max(self.stiffness[1]) * turning.max(1.0)
    }

    /// The slip angle and the yaw rate at which each wheel rolls the way that it points.
    fn without_slip(&self, motion: Motion<L>) -> [Real<L>; 2] {
        let ([front, rear], (sine, cosine)) = (self.axles, motion.steering.sin_cos());
        let (across, along) = (sine * rear, cosine * (front + rear));
        let turn = sine / across.mul_add(across, along.square()).sqrt();
        [across.atan2(along), motion.speed * turn]
    }

    /// The kinematic model's rates, for a steering rate and an acceleration.
    pub(crate) fn rolling(&self, motion: Motion<L>, [steering, speed]: [Real<L>; 2]) -> Motion<L> {
        let [slip, yaw] = self.without_slip(motion);
        let ((sine, cosine), none) = ((motion.yaw + slip).sin_cos(), Real::from(0.0));
        let (x, y) = (motion.speed * cosine, motion.speed * sine);
        Motion { x, y, yaw, speed, steering, yaw_rate: none, slip: none }
    }

    /// The dynamic model's.
    pub(crate) fn sliding(&self, motion: Motion<L>, [steering, push]: [Real<L>; 2]) -> Motion<L> {
        let (Motion { yaw_rate, slip, steering: angle, .. }, [front, rear]) = (motion, self.axles);
        let speed = motion.speed.max(0.5 * CRAWL);
        // The most that each axle's tyres can give, for each kg of the car.
        let shift = push * self.mass_height;
        let grips = [GRAVITY * rear - shift, GRAVITY * front + shift]
            .map(|load| load.max(0.0) * self.friction * (1.0 / (front + rear)));

        let [along, across, torque] = if self.model == Model::Linear {
            let slips = [angle - slip - front * yaw_rate / speed, rear * yaw_rate / speed - slip];
            let [ahead, behind] = [0, 1].map(|axle| grips[axle] * self.stiffness[axle] * slips[axle]);
            [push, ahead + behind, front * ahead - rear * behind]
        } else {
            let (sine, cosine) = slip.sin_cos();
            let drift = |arm: f64| speed.mul_add(sine, yaw_rate * arm).atan2((speed * cosine).abs());
            let slips = [angle - drift(front), -drift(-rear)];
            // What driving or braking takes of the grip is not there for cornering.
            let spare = (1.0 - (push / (self.friction * GRAVITY)).square()).max(0.01).sqrt();
            let [ahead, behind] =
                [0, 1].map(|axle| grips[axle] * spare * (self.stiffness[axle] * slips[axle] / spare).tanh());
            let (drive, brake, (off_sine, off_cosine)) =
                (push.max(0.0), push.min(0.0), (angle - slip).sin_cos());
            [
                brake + drive * cosine - ahead * off_sine + behind * sine,
                ahead * off_cosine + behind * cosine - drive * sine,
                front * ahead * angle.cos() - rear * behind,
            ]
        };
        let (sine, cosine) = (motion.yaw + slip).sin_cos();
        Motion {
            x: motion.speed * cosine,
            y: motion.speed * sine,
            yaw: yaw_rate,
            speed: along,
            steering,
            yaw_rate: torque * self.mass / self.inertia,
            slip: across / speed - yaw_rate,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sedan(model: Model) -> Bicycle<f64> {
        Bicycle {
            model,
            axles: [1.156196, 1.422717],
            mass_height: 0.613730,
            max_speed: 50.8,
            switching_speed: 7.319,
            mass: 1093.295.into(),
            inertia: 1791.600.into(),
            friction: 1.0489.into(),
            stiffness: [20.89808.into(); 2],
            max_steering_rate: 0.4.into(),
            max_acceleration: 11.5.into(),
        }
    }

    fn motion(values: [f64; 7]) -> Motion<f64> {
        Motion::from_fn(|row| values[row].into())
    }

    fn assert_near(found: Real<f64>, expected: f64, bound: f64) {
        assert!((found.value() - expected).abs() < bound, "{found:?} is not {expected}");
    }

    #[test]
    fn both_models_give_the_published_rates() {
        let (car, wanted) = (sedan(Model::Linear), Real::from(0.63 * 9.81));
        let now = motion([0.0, 0.0, 0.0025858, 15.721624, 0.0197545, 0.0529001, 0.0033012]);
        let rates = car.sliding(now, [0.15.into(), car.limit(wanted, now.speed)]);
        for (found, expected) in
            rates.values().into_iter().zip([15.72135, 0.09255, 0.0529001, 5.35368, 0.15, 0.64356, 0.03133])
        {
            assert_near(found, expected, 2e-5);
        }

        // These are published for the rear axle, which is slower than the centre of mass.
        let (speed, mut now) = (16.354696, motion([0.0, 0.0, 0.0294717, 0.0, 0.0378491, 0.0, 0.0]));
        now.speed = speed / car.without_slip(now)[0].cos();
        let rates = car.rolling(now, [0.15.into(), car.limit(wanted, speed.into())]);
        let swing = rates.yaw * car.axles[1];
        assert_near(rates.x + swing * now.yaw.sin(), 16.34759, 1e-5);
        assert_near(rates.y - swing * now.yaw.cos(), 0.48193, 1e-5);
        assert_near(rates.speed, 5.14644, 1e-5);
        assert_near(rates.yaw, 0.24014, 1e-5);
    }

    #[test]
    fn p13_the_rear_axle_and_the_middle_circle_at_their_own_radii() {
        let car = Bicycle { axles: [1.25; 2], ..sedan(Model::Kinematic) };
        let center = [-1.25, 2.5 / 0.2_f64.tan()];
        let mut now = motion([0.0, 0.0, 0.0, 5.0, 0.2, 0.0, 0.0]);
        for _ in 0..200 {
            now = car.step(now, [0.2.into(), 0.0.into()], 0.1);
            for (back, radius) in [(1.25, 12.33), (0.0, 12.40)] {
                let (x, y) =
                    (now.x - back * now.yaw.cos() - center[0], now.y - back * now.yaw.sin() - center[1]);
                assert_near((x * x + y * y).sqrt(), radius, 0.005);
            }
        }
    }

    #[test]
    fn saturating_tyres_never_pull_more_than_friction_allows_and_add_no_energy() {
        let mut hardest = [0.0; 2];
        for (hardest, model) in hardest.iter_mut().zip([Model::Linear, Model::Dynamic]) {
            let (car, mut now) = (sedan(model), motion([0.0, 0.0, 0.0, 30.0, 0.0, 0.0, 0.0]));
            let energy =
                |m: Motion<f64>| (car.mass * m.speed.square() + car.inertia * m.yaw_rate.square()).value();
            for _ in 0..300 {
                let next = car.step(now, [0.3.into(), 0.0.into()], 0.01);
                let turn = (next.yaw + next.slip - now.yaw - now.slip) * now.speed;
                *hardest = (100.0 * turn.value().hypot((next.speed - now.speed).value())).max(*hardest);
                assert!(model == Model::Linear || energy(next) <= energy(now));
                now = next;
            }
        }
        let grip = 1.0489 * GRAVITY;
        assert!(hardest[0] > 3.0 * grip && (0.9 * grip..1.001 * grip).contains(&hardest[1]), "{hardest:?}");
    }

    #[test]
    fn a_dynamic_car_starts_and_stops_as_a_kinematic_one_does() {
        let [dynamic, kinematic] = [Model::Dynamic, Model::Kinematic].map(|model| {
            let step = |now, number| {
                sedan(model).step(now, [0.2.into(), if number < 300 { 1.0 } else { -2.0 }.into()], 0.01)
            };
            (0..600).fold(motion([0.0; 7]), step)
        });
        assert_near(dynamic.speed, 0.0, 1e-9);
        assert_near(dynamic.x, kinematic.x.value(), 0.05);
        assert_near(dynamic.yaw, kinematic.yaw.value(), 0.01);
    }
}
