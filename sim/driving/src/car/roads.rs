//! A driving scenario with its maps read, before it has any state.

use std::path::PathBuf;
use std::sync::Arc;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_scene::Source;
use rollcage_sim::articulated::Shelf;

use crate::atlas::Atlas;
use crate::config::{Config, RasterConfig, SIGHT};
use crate::network::paint::Paint;
use crate::network::{Network, Users};

/// What a [`Car`](crate::Car) is made from. Its copies share the maps.
#[derive(Clone)]
pub struct Roads {
    /// The scenario's tables.
    pub config: Config,
    pub(super) network: Arc<Network>,
    pub(super) paint: Option<Arc<Paint>>,
}

impl Roads {
    /// Checks the tables, and reads each file from the first of `shelves` that has it, or else from the disk.
    pub fn new(config: Config, shelves: &[Shelf]) -> Result<Self, Invalid> {
        config.check()?;
        let Config { robot, traffic, driver, map, route, perception, raster, .. } = &config;
        let atlas = Atlas::new(map, raster.as_ref().map_or(0.0, RasterConfig::reach), shelves)?;
        let range = Bound::Between(0.0, (SIGHT * atlas.unit * 100.0).floor() / 100.0);
        range
            .check("perception.range", perception.range)
            .map_err(|fault| fault.help("no driver sees further on these maps"))?;

        let others = if traffic.cars > 0 { [1.1 * traffic.size[0], traffic.size[1]] } else { [0.0; 2] };
        let users = Users {
            traffic,
            driver,
            size: [0, 1].map(|axis| robot.size[axis].max(others[axis])),
            speed_limit: map.speed_limit,
            route: route.length.map_or(0.0, |[_, longest]| longest),
            road_points: perception.road_points,
        };
        let network = Network::new(atlas, &users)?;
        if route.laps.is_some() && network.lanes.iter().enumerate().any(|(at, lane)| lane.successors != [at])
        {
            return Err(Invalid::new("route.laps", "needs maps whose lanes are all closed circuits")
                .help("give `route.length`, with `remove = [\"route.laps\"]` if that is inherited"));
        }
        let paint = raster.as_ref().map(|raster| Paint::new(&network, raster.pixel).into());
        Ok(Self { network: network.into(), paint, config })
    }

    /// The maps' files, and where each was found.
    pub fn files(&self) -> &[(PathBuf, Source)] {
        &self.network.atlas.files
    }

    /// What is odd about the maps.
    pub fn warnings(&self) -> Vec<String> {
        let (network, mut warnings) = (&self.network, self.network.atlas.warnings());
        let shortest = network.least_reach.iter().copied().fold(f64::MAX, f64::min);
        if let Some([least, _]) = self.config.route.length.filter(|[least, _]| shortest < *least) {
            warnings.push(format!(
                "the roads end too soon for routes of {least} m, so some are as short as {shortest:.0} m"
            ));
        }
        warnings
    }
}
