//! The bounds on a driving scenario's settings.

use rollcage_contract::settings::{Bound, Invalid};

use super::{ACTOR_BITS, CarConfig, Config, MapConfig, Model, RasterConfig, SimulationConfig, TrafficConfig};

fn check(table: &str, bound: Bound, entries: &[(&str, &[f64])]) -> Result<(), Invalid> {
    entries.iter().try_for_each(|(key, values)| bound.check_all(&format!("{table}.{key}"), values))
}

fn check_rising(key: &str, values: &[f64]) -> Result<(), Invalid> {
    if values.is_sorted() { Ok(()) } else { Err(Invalid::new(key, "must be in rising order")) }
}

impl CarConfig {
    fn check(&self) -> Result<(), Invalid> {
        let positive: [(&str, &[f64]); 10] = [
            ("size", &self.size),
            ("axles", &self.axles),
            ("mass", &[self.mass]),
            ("inertia", &[self.inertia]),
            ("friction", &[self.friction]),
            ("cornering_stiffness", &self.cornering_stiffness),
            ("max_steering_rate", &[self.max_steering_rate]),
            ("max_speed", &[self.max_speed]),
            ("max_acceleration", &[self.max_acceleration]),
            ("switching_speed", &[self.switching_speed]),
        ];
        check("robot", Bound::Positive, &positive)?;
        Bound::NonNegative.check("robot.mass_height", self.mass_height)?;
        Bound::Between(0.001, 1.4)
            .check("robot.max_steering", self.max_steering)
            .map_err(Invalid::in_radians)?;
        Bound::Between(1.0, 512.0).check("robot.count", self.count as f64)?;
        let comfort = self.comfort;
        let limits: [(&str, &[f64]); 5] = [
            ("lateral_acceleration", &[comfort.lateral_acceleration]),
            ("jerk", &[comfort.jerk]),
            ("longitudinal_jerk", &[comfort.longitudinal_jerk]),
            ("yaw_rate", &[comfort.yaw_rate]),
            ("yaw_acceleration", &[comfort.yaw_acceleration]),
        ];
        check("robot.comfort", Bound::Positive, &limits)?;
        Bound::Any.check_all("robot.comfort.acceleration", &comfort.acceleration)?;
        check_rising("robot.comfort.acceleration", &comfort.acceleration)
    }
}

impl TrafficConfig {
    /// Checks it for a world with this many cars of the policy.
    pub(crate) fn check(&self, learners: usize) -> Result<(), Invalid> {
        let room = (1 << ACTOR_BITS) - learners;
        Bound::Between(0.0, room as f64).check("traffic.cars", self.cars as f64)?;
        Bound::Between(0.0, (room - self.cars) as f64)
            .check("traffic.pedestrians", self.pedestrians as f64)?;
        let positive: [(&str, &[f64]); 8] = [
            ("radius", &[self.radius]),
            ("size", &self.size),
            ("speed", &self.speed),
            ("lateral_acceleration", &[self.lateral_acceleration]),
            ("acceleration", &[self.acceleration]),
            ("deceleration", &[self.deceleration]),
            ("gap", &[self.gap]),
            ("safe_deceleration", &[self.safe_deceleration]),
        ];
        check("traffic", Bound::Positive, &positive)?;
        let others: [(&str, &[f64]); 4] = [
            ("headway", &[self.headway]),
            ("politeness", &[self.politeness]),
            ("threshold", &[self.threshold]),
            ("lights", &self.lights),
        ];
        check("traffic", Bound::NonNegative, &others)?;
        Bound::Positive.check("traffic.lights.0", self.lights[0])?;
        check_rising("traffic.speed", &self.speed)
    }
}

impl MapConfig {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        Bound::Between(0.001, 1000.0).check("map.scale", self.scale)?;
        Bound::Positive.check_all("map.walls", self.walls.as_slice())?;
        Bound::Positive.check("map.speed_limit", self.speed_limit)
    }
}

impl RasterConfig {
    fn check(&self) -> Result<(), Invalid> {
        let ([width, height], layers) = (self.resolution, &self.layers);
        Bound::Between(4.0, 1024.0).check_all("raster.resolution", &[width as f64, height as f64])?;
        if width % 4 != 0 {
            return Err(Invalid::new(
                "raster.resolution",
                format!("the width must be a multiple of 4, not {width}"),
            ));
        }
        Bound::Between(1e-4, 100.0).check("raster.pixel", self.pixel)?;
        Bound::Between(0.0, height as f64 * self.pixel).check("raster.behind", self.behind)?;
        if layers.is_empty() || (1..layers.len()).any(|at| layers[..at].contains(&layers[at])) {
            return Err(Invalid::new("raster.layers", "must name at least one layer, and each only once"));
        }
        Ok(())
    }
}

impl Config {
    /// Checks every table but for what depends on the maps.
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let Self { robot, action, start, route, driver, perception, .. } = self;
        robot.check().and(self.map.check()).and_then(|()| self.traffic.check(robot.count))?;
        self.substeps()?;
        self.raster.iter().try_for_each(RasterConfig::check)?;
        Bound::Between(1e-6, robot.max_steering).check_all("action.steering", action.steering.as_slice())?;
        let pedals = [("throttle", action.throttle.as_slice()), ("brake", action.brake.as_slice())];
        check("action", Bound::Between(1e-6, robot.max_acceleration), &pedals)?;
        Bound::Between(1.0, 1024.0).check("action.chunk", action.chunk.unwrap_or(1) as f64)?;
        Bound::Between(0.0, 1.0).check("start.speed", start.speed)?;
        Bound::Positive.check("start.radius", start.radius)?;
        match (route.length, route.laps) {
            (Some(length), None) => {
                Bound::Between(0.01, 1e5).check_all("route.length", &length)?;
                check_rising("route.length", &length)?;
            }
            (None, Some(laps)) => Bound::Between(0.001, 100.0).check("route.laps", laps)?,
            _ => return Err(Invalid::new("route", "give exactly one of `length` and `laps`")),
        }
        let positive: [(&str, &[f64]); 4] = [
            ("look_ahead", &[driver.look_ahead]),
            ("acceleration", &[driver.acceleration]),
            ("lateral_acceleration", &[driver.lateral_acceleration]),
            ("deceleration", &[driver.deceleration]),
        ];
        check("driver", Bound::Positive, &positive)?;
        Bound::NonNegative.check("driver.look_ahead_time", driver.look_ahead_time)?;
        Bound::Between(1.0, 64.0).check("perception.agents", perception.agents as f64)?;
        Bound::Between(0.0, 256.0).check("perception.road_points", perception.road_points as f64)?;
        Bound::Positive.check("perception.range", perception.range)?;
        if !(1..=64).contains(&perception.route.len()) {
            return Err(Invalid::new("perception.route", "must have from 1 to 64 distances"));
        }
        Bound::Between(0.0, 1e4).check_all("perception.route", &perception.route)?;
        check_rising("perception.route", &perception.route)
    }

    /// The physics steps in a control step.
    pub(crate) fn substeps(&self) -> Result<usize, Invalid> {
        let SimulationConfig { control_rate, physics_rate } = self.simulation;
        Bound::Between(5.0, 200.0).check("simulation.control_rate", control_rate)?;
        let usual = if self.robot.model == Model::Kinematic { 1.0 } else { (100.0 / control_rate).ceil() };
        let mut rates = rollcage_sim::Simulation::default();
        (rates.control_rate, rates.physics_rate) =
            (control_rate, physics_rate.or(Some(usual * control_rate)));
        rates.substeps()
    }
}
