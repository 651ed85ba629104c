//! Traffic on its own, spread over a whole map.

use std::sync::Arc;

use rollcage_contract::EnvError;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Bind, Buffer, Device, Program, Reals, Stage, Stream, Table, TableLayout};
use serde::Serialize;

use crate::atlas::Atlas;
use crate::chart::Chart;
use crate::config::{DriverConfig, MapConfig, TrafficConfig};
use crate::network::nodes::Surface;
use crate::network::{Network, Users};
use crate::street::Street;
use crate::street::records::Who;

/// Steps a second.
const RATE: f64 = 10.0;
/// Where the chart's table is bound.
const TABLE_SLOT: usize = 3;

/// A map that is ready for traffic.
pub struct OpenRoad {
    network: Arc<Network>,
    config: TrafficConfig,
}

/// What traffic has done, over all worlds.
#[derive(Clone, Debug, Serialize)]
pub struct TrafficReport {
    /// The mean count of the cars that were on the road in a world.
    pub cars: f64,
    /// By all cars.
    pub distance_km: f64,
    /// In m/s.
    pub mean_speed: f64,
    /// Between two cars.
    pub collisions: f64,
    /// Between a car and a pedestrian.
    pub pedestrian_collisions: f64,
    /// The times that a car has passed a red light.
    pub red_lights: f64,
    /// The times that one has passed a stop sign without stopping.
    pub stop_signs: f64,
    /// How many times a car has begun to change lanes.
    pub lane_changes: f64,
    /// The longest that any car has stood still. Gridlock makes it grow without end.
    pub longest_wait_s: f64,
}

impl OpenRoad {
    /// Reads or generates the maps.
    pub fn new(map: &MapConfig, traffic: &TrafficConfig) -> Result<Self, Invalid> {
        map.check().and(traffic.check(0))?;
        let (size, driver) = ([1.1 * traffic.size[0], traffic.size[1]], &DriverConfig::default());
        let users = Users { traffic, driver, size, speed_limit: map.speed_limit, route: 0.0, road_points: 0 };
        Ok(Self {
            network: Network::new(Atlas::new(map, 0.0, &[])?, &users)?.into(),
            config: traffic.clone(),
        })
    }

    /// What is odd about the maps.
    pub fn warnings(&self) -> Vec<String> {
        self.network.atlas.warnings()
    }

    /// The length of all driving lanes outside junctions, in m.
    pub fn lane_length(&self) -> f64 {
        let is_plain =
            |lane: &&crate::network::Lane| self.network.nodes[lane.nodes.start].surface == Surface::Lane;
        self.network.lanes.iter().filter(is_plain).map(|lane| lane.length).sum()
    }

    /// Puts cars and pedestrians on it, in each of the worlds of these `numbers`. There must be at least one car.
    pub fn fill(
        &self,
        [cars, pedestrians]: [usize; 2],
        device: &Device,
        numbers: std::ops::Range<usize>,
        seed: u64,
    ) -> Result<Traffic, EnvError> {
        let (first, worlds) = (numbers.start as i32, numbers.len());
        let config = TrafficConfig { cars, pedestrians, ..self.config.clone() };
        config.check(0).map_err(|fault| EnvError::Argument(fault.to_string()))?;
        if cars == 0 || worlds == 0 {
            return Err(EnvError::Argument("traffic needs at least one car and one world".to_owned()));
        }
        let mut tables = TableLayout::new(TABLE_SLOT);
        let chart = Arc::new(Chart::new(Arc::clone(&self.network), config.lights, &mut tables));
        let mut street = Street::new(chart, &config, None, 1.0 / RATE);
        let (seen, tallies) =
            (street.layout.reals("seen", SEEN * cars), street.layout.reals("tallies", SEEN + 3));
        device.check_room((street.layout.rows() as u64).saturating_mul(worlds as u64))?;
        let (mut table, buffer) = (device.table(&tables)?, device.buffer(&street.layout, worlds)?);
        street.chart.fill(&mut table)?;

        let key = Stream::key_of(seed);
        let begin = street
            .renewal(|k| (true.into(), Stream { key: key.map(Into::into) }.derive(k.world() + first, 0)));
        let mut step = street.step(|_| true.into());
        step.push(audit(&street, seen, tallies));
        let mut traffic =
            Traffic { program: device.program(begin)?, street, table, buffer, tallies, steps: 0 };
        traffic.launch()?;
        traffic.program = device.program(step)?;
        Ok(traffic)
    }
}

/// How many of a car's fields are watched for rises.
const SEEN: usize = 5;

/// Adds to the `tallies` the rises of the watched fields, then the cars that are present and their speeds. The last
/// tally is the longest wait. `seen` holds each car's watched fields as they were a step before.
fn audit(street: &Street, seen: Reals, tallies: Reals) -> Stage {
    Stage::recorded("street: audit", |k| {
        let (of, sums) = (&street.of, [(); SEEN + 2].map(|()| k.cell(0.0)));
        k.repeat(street.traffic().len(), |number| {
            let (who, changing) = (Who::Same(number), Who::Same(number).is(k, of.drift).to_real());
            let counts = [of.cars_hit, of.pedestrians_hit, of.red_lights, of.stop_signs]
                .map(|field| who.get(k, field));
            for (row, count) in counts.into_iter().chain([changing]).enumerate() {
                sums[row].set(sums[row].get() + (count - k.get(seen, number * SEEN + row)).max(0.0));
                k.set(seen, number * SEEN + row, count);
            }
            for (sum, field) in sums[SEEN..].iter().zip([of.present, of.speed]) {
                sum.set(sum.get() + who.get(k, field));
            }
            k.set(tallies, SEEN + 2, k.get(tallies, SEEN + 2).max(who.get(k, of.standing)));
        });
        sums.iter().enumerate().for_each(|(row, sum)| k.add(tallies, row, sum.get()));
    })
}

/// Worlds of traffic on a device. Made by [`OpenRoad::fill`].
pub struct Traffic {
    street: Street,
    table: Table,
    buffer: Buffer,
    program: Program,
    tallies: Reals,
    steps: u64,
}

impl Traffic {
    /// Steps a second.
    pub const RATE: f64 = RATE;

    fn launch(&mut self) -> Result<(), EnvError> {
        use Bind::{Nothing, Write};
        let (worlds, table) = (self.buffer.worlds(), Bind::Table(&self.table));
        Ok(self.program.run(worlds, [Nothing, Nothing, Nothing, table, Write(&mut self.buffer)])?)
    }

    /// Takes one step.
    pub fn step(&mut self) -> Result<(), EnvError> {
        self.steps += 1;
        self.launch()
    }

    /// The x, y, heading and speed of each car and then each pedestrian, world by world, or nothing if it is absent.
    /// They are in the frame of the first map's file.
    pub fn actors(&self) -> Result<Vec<Option<[f64; 4]>>, EnvError> {
        let (of, (map, offset)) = (&self.street.of, &self.street.chart.network.atlas.maps[0]);
        let fields =
            [of.present, of.x, of.y, of.cosine, of.sine, of.speed].map(|field| self.buffer.read(field));
        let (fields, origin) = (fields.into_iter().collect::<Result<Vec<_>, _>>()?, map.origin - offset);
        let actor = |at: usize| {
            let [present, x, y, cosine, sine, speed] = std::array::from_fn(|field| fields[field][at]);
            (present > 0.0).then(|| [x + origin.x, y + origin.y, sine.atan2(cosine), speed])
        };
        Ok((0..fields[0].len()).map(actor).collect())
    }

    /// The figures of all steps so far.
    pub fn report(&self) -> Result<TrafficReport, EnvError> {
        let all = self.buffer.read(self.tallies)?;
        let column = |row: usize| all.iter().skip(row).step_by(self.tallies.len()).copied();
        let [hits, pedestrian_collisions, red_lights, stop_signs, lane_changes, cars, speeds] =
            std::array::from_fn(|row| column(row).sum::<f64>());
        Ok(TrafficReport {
            cars: cars / (self.steps.max(1) * self.buffer.worlds() as u64) as f64,
            distance_km: speeds / RATE / 1e3,
            mean_speed: speeds / cars.max(1.0),
            // Both cars count each.
            collisions: (hits / 2.0).ceil(),
            pedestrian_collisions,
            red_lights,
            stop_signs,
            lane_changes,
            longest_wait_s: column(SEEN + 2).fold(0.0, f64::max),
        })
    }
}
