//! Lidars and height scans: sensors whose readings are quantities.

pub(super) mod beams;

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Index, Layout, Quat, Real, Reals, Trace, Vec3, purpose};
use rollcage_render::{Frame, Rays, Sensor};
use rollcage_sim::scene::model::Pose;

use super::config::{HeightScanConfig, LidarConfig};
use super::view::{Setting, View, pose};
use crate::Quantity;

/// Terms are unrolled over a quantity's values, so there cannot be very many.
const MOST_VALUES: usize = 16_384;
const MOST_BEAMS: f64 = 65_536.0;
const LARGEST_POOL: f64 = 256.0;

pub(crate) struct Scanner {
    pub(super) view: View,
    rays: Rays,
    /// For a height scan: how far above its link the rays start, in m.
    above: Option<f64>,
    /// The least and the greatest length of a ray that it reports, in m.
    limits: [f64; 2],
    pub(super) noise: f64,
    pool: usize,
    /// The last reading.
    values: Reals,
}

impl Scanner {
    pub(super) fn lidar(
        key: &str,
        config: &LidarConfig,
        setting: Setting<'_>,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let LidarConfig { beams, fov, min_range, max_range, noise, pool, .. } = *config;
        Bound::Between(1.0, MOST_BEAMS).check("beams", beams as f64)?;
        Bound::Between(1e-6, 6.29).check("fov", fov).map_err(Invalid::in_radians)?;
        let upright = Bound::Between(-FRAC_PI_2 - 1e-3, FRAC_PI_2 + 1e-3);
        upright.check_all("elevations", &config.elevations).map_err(Invalid::in_radians)?;
        if config.elevations.is_empty() {
            return Err(Invalid::new("elevations", "must have at least one angle"));
        }
        Bound::NonNegative
            .check("min_range", min_range)
            .and(Bound::Positive.check("max_range", max_range))?;
        if max_range <= min_range {
            return Err(Invalid::new(
                "max_range",
                format!("must be beyond `min_range`, which is {min_range}"),
            ));
        }
        Bound::NonNegative.check("noise", noise)?;
        Bound::Between(1.0, LARGEST_POOL).check("pool", pool as f64)?;
        if beams % pool != 0 {
            return Err(Invalid::new("pool", format!("must divide the {beams} beams evenly")));
        }

        // A full turn is often written as 6.28, and its last beam must not fall on its first.
        let azimuths = if fov > TAU - 0.005 {
            (0..beams).map(|beam| TAU * beam as f64 / beams as f64 - PI).collect()
        } else {
            spread(beams, fov, 0.0)
        };
        let place = setting.place(&config.body, pose(config.position, config.rpy)?)?;
        Ok(Self {
            view: View::new(key, place, config.common(), setting)?,
            values: field(key, "beams", beams / pool * config.elevations.len(), state)?,
            rays: Rays::Fan { azimuths, elevations: config.elevations.clone() },
            above: None,
            limits: [min_range, max_range],
            noise,
            pool,
        })
    }

    pub(super) fn height_scan(
        key: &str,
        config: &HeightScanConfig,
        setting: Setting<'_>,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        let HeightScanConfig { offset, size, points, above, below, noise, .. } = *config;
        Bound::Any.check_all("offset", &offset)?;
        Bound::NonNegative.check_all("size", &size)?;
        Bound::Between(1.0, MOST_VALUES as f64).check_all("points", &points.map(|count| count as f64))?;
        if (0..2).any(|axis| points[axis] > 1 && size[axis] == 0.0) {
            return Err(Invalid::new("size", "must be positive along a side that has several points"));
        }
        Bound::NonNegative.check("above", above).and(Bound::Positive.check("below", below))?;
        Bound::NonNegative.check("noise", noise)?;
        let [xs, ys] = [0, 1].map(|axis| spread(points[axis], size[axis], offset[axis]));
        Ok(Self {
            view: View::new(key, setting.place(&config.body, Pose::identity())?, config.common(), setting)?,
            values: field(key, "points", points[0] * points[1], state)?,
            rays: Rays::Grid { xs, ys },
            above: Some(above),
            limits: [0.0, above + below],
            noise,
            pool: 1,
        })
    }

    pub(super) fn quantity(&self) -> Quantity {
        let meaning = match self.above {
            Some(_) => "How far the link is above what is at each point of the grid.",
            None => "The range along each beam.",
        };
        Quantity::stored(meaning, "m", self.values)
    }

    pub(super) fn rays(&self) -> usize {
        self.values.len() * self.pool
    }

    /// Its rays start at the sensor itself, so that nothing is missed for being too near.
    pub(super) fn sensor(&self) -> Sensor {
        let mut sensor = Sensor::new(self.rays.clone(), 0.0, self.limits[1]);
        sensor.range = true;
        sensor
    }

    /// Where its rays start, when it is mounted at `mount`.
    pub(super) fn origin(&self, mount: Frame) -> Frame {
        let Some(above) = self.above else { return mount };
        let ahead = mount.rotation.rotate(Vec3::new(1.0, 0.0, 0.0));
        let up = Vec3::new(0.0, 0.0, 1.0);
        Frame {
            position: mount.position + up * above,
            rotation: Quat::from_axis_angle(up, ahead.y.atan2(ahead.x)),
        }
    }

    /// Forgets the last episode's reading: every ray misses.
    pub(super) fn clear(&self, k: &Context<Trace>) {
        k.repeat(self.values.len(), |row| {
            k.set(self.values, row, self.limits[1] - self.above.unwrap_or(0.0))
        });
    }

    /// Makes a reading of the rays' lengths. `loudness` is this world's factor on the noise.
    pub(super) fn read(&self, k: &Context<Trace>, lengths: Reals, loudness: Real<Trace>) {
        let (clock, [least, most]) = (self.view.clock, self.limits);
        let stream = clock.stream(k).derive(clock.steps(k), purpose(&self.view.key));
        k.repeat_parallel(self.values.len(), |row: Index<Trace>| {
            let beams = (0..self.pool).map(|beam| {
                let truth = k.get(lengths, row * self.pool + beam);
                truth.lt(most).select(stream.normal(row, 0, beam).mul_add(loudness * self.noise, truth), most)
            });
            let nearest = beams.fold(Real::from(most), |nearest, beam| nearest.min(beam));
            k.set(self.values, row, nearest.max(least) - self.above.unwrap_or(0.0));
        });
    }
}

/// `count` evenly spaced numbers about `middle`, with `width` from the first to the last.
fn spread(count: usize, width: f64, middle: f64) -> Vec<f64> {
    let last = (count - 1) as f64;
    (0..count).map(|at| middle + width * (at as f64 - last / 2.0) / last.max(1.0)).collect()
}

fn field(name: &str, culprit: &str, count: usize, state: &mut Layout) -> Result<Reals, Invalid> {
    if count > MOST_VALUES {
        return Err(Invalid::new(
            culprit,
            format!("gives {count} values, and a sensor has at most {MOST_VALUES}"),
        ));
    }
    Ok(state.reals(name, count))
}
