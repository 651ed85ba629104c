//! The rule-based driver: pure pursuit, a speed that leaves time to brake for each bend, and IDM behind others.

use rollcage_kernels::{Context, Real, Trace};

use super::Car;
use crate::chart::OfNode;
use crate::config::Config;
use crate::plane::{Flat, Number, Recorder};

/// It makes up a difference in speed over this many control steps.
const RESPONSE: f64 = 3.0;
/// In the tightest bend it still has this share of its acceleration.
const LEAST_PULL: f64 = 0.3;

impl Car {
    /// The outputs that the rule-based driver gives for the next control step.
    pub fn advice(&self, k: &Context<Trace>) -> Vec<Real<Trace>> {
        let ([steering, throttle, brake], acceleration) = (self.reach(), self.wanted_acceleration(k));
        let pedal = acceleration * acceleration.gt(0.0).select(1.0 / throttle, 1.0 / brake);
        [self.pursuit(k) * (1.0 / steering), pedal].map(|output| output.clamp(-1.0, 1.0)).to_vec()
    }

    /// The steering angle whose arc takes the rear axle to a point of the route.
    fn pursuit(&self, k: &Recorder) -> Number {
        let (Config { robot, driver, .. }, body) = (&self.roads.config, self.body(k));
        let [front, rear] = robot.axles;
        let ahead =
            body.speed.mul_add(driver.look_ahead_time, driver.look_ahead * (front + rear) - rear).max(0.0);
        let aim = self.chart.spot(k, self.chart.advance(k, self.state.way(k), ahead)).place;
        let aim = (aim - body.center).seen_along(body.ahead) + Flat::new(rear, 0.0);
        (aim.y * (2.0 * (front + rear))).atan2(aim.dot(aim))
    }

    fn wanted_acceleration(&self, k: &Recorder) -> Number {
        let (Config { driver, traffic, .. }, state, chart) = (&self.roads.config, &self.state, &self.chart);
        let (get, way, time) = (|field| k.get(field, 0), state.way(k), RESPONSE * self.dt);
        let (speed, here) = (get(state.speed), chart.spot(k, way).node);
        let soon = chart.spot(k, chart.advance(k, way, speed * time)).node;
        let gate = (k.get(state.gate, 0), get(state.distance) - speed * time);
        let pace = (chart.node(k, here, OfNode::DriverPace).min(chart.node(k, soon, OfNode::DriverPace)))
            .min(self.street.gate_pace(k, gate, (OfNode::DriverPace, driver.deceleration)));

        // What a bend takes of the grip is not there for gathering speed.
        let cornering =
            speed.square() * chart.node(k, here, OfNode::Curvature) * (1.0 / driver.lateral_acceleration);
        let spare = (1.0 - cornering.square()).max(LEAST_PULL * LEAST_PULL).sqrt();
        let restraint =
            self.street.restraint(speed, [get(state.gap), get(state.lead_speed)], get(state.hold));
        let allowed = spare.min(1.0 - restraint * (1.0 / traffic.acceleration)) * driver.acceleration;
        allowed.min((pace - speed) * (1.0 / time))
    }
}
