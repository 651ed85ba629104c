//! The maps of a scenario, read or generated, and laid side by side.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rollcage_contract::settings::Invalid;
use rollcage_roads::{LaneKind, Layout, Map};
use rollcage_scene::Source;
use rollcage_scene::model::Vector;
use rollcage_sim::articulated::Shelf;

use crate::config::{MapConfig, SIGHT};

/// The width of a full-size lane, in m.
const LANE_WIDTH: f64 = 3.5;
const MOST_MAPS: usize = 1024;

/// Several maps in one frame, too far apart for anything on one to be seen from another.
pub(crate) struct Atlas {
    /// Each with what is added to its positions.
    pub(crate) maps: Vec<(Map, Vector)>,
    /// The files that were read, and from where.
    pub(crate) files: Vec<(PathBuf, Source)>,
    /// What stands for a metre in the rules of the road: 1, or less where lanes are narrower than real ones.
    pub(crate) unit: f64,
}

impl Atlas {
    /// The maps are at least `gap` apart, in m.
    pub(crate) fn new(config: &MapConfig, gap: f64, shelves: &[Shelf]) -> Result<Self, Invalid> {
        let refuse = |message: &dyn std::fmt::Display| Invalid::new("map.source", message);
        let (mut maps, mut files) = (Vec::new(), Vec::new());
        for name in config.source.all() {
            match Layout::parse(name).transpose().map_err(|message| refuse(&message))? {
                Some((layout, seeds)) => {
                    maps.par_extend(seeds.into_par_iter().map(|seed| Map::generate(layout, seed)));
                }
                None => {
                    let source = Shelf::source_of(Path::new(name), shelves);
                    maps.push(Map::load(Path::new(name), &source).map_err(|error| refuse(&error))?);
                    files.push((name.into(), source));
                }
            }
            if maps.len() > MOST_MAPS {
                return Err(refuse(&format!("names more than {MOST_MAPS} maps")));
            }
        }
        if maps.is_empty() {
            return Err(refuse(&"names no map"));
        }
        let adjust = |map: Map| if config.mirror { map.mirrored() } else { map }.scaled(config.scale);
        let maps: Vec<Map> = maps.into_iter().map(adjust).collect();

        let widths: Vec<f64> = maps.iter().map(usual_width).collect();
        let narrowest = widths.iter().copied().fold(f64::MAX, f64::min);
        // Lanes of 3 m are full size too.
        let unit = if narrowest > 0.8 * LANE_WIDTH { 1.0 } else { narrowest / LANE_WIDTH };
        let offsets =
            arrange(&maps, gap.max(SIGHT * unit) + widths.iter().sum::<f64>() / widths.len() as f64);
        Ok(Self { maps: maps.into_iter().zip(offsets).collect(), files, unit })
    }

    /// What is odd about the maps.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.maps.iter().flat_map(|(map, _)| map.warnings.clone()).collect()
    }
}

/// The median width of the driving lanes.
fn usual_width(map: &Map) -> f64 {
    let lanes = map.lanes.iter().filter(|lane| lane.kind == LaneKind::Driving);
    let mut widths: Vec<f64> = lanes.flat_map(|lane| &lane.points).map(|point| point.width).collect();
    widths.sort_unstable_by(f64::total_cmp);
    widths.get(widths.len() / 2).copied().unwrap_or(LANE_WIDTH)
}

/// Puts the maps on a square grid about the origin. One map stays where it is.
fn arrange(maps: &[Map], gap: f64) -> Vec<Vector> {
    let bounds = |map: &Map| {
        let points = map.lanes.iter().flat_map(|lane| &lane.points).map(|point| point.position);
        let nothing = [Vector::repeat(f64::MAX), Vector::repeat(f64::MIN)];
        points.fold(nothing, |[low, high], point| [low.inf(&point), high.sup(&point)])
    };
    if maps.len() == 1 {
        return vec![Vector::zeros()];
    }
    let bounds: Vec<[Vector; 2]> = maps.iter().map(bounds).collect();
    let pitch =
        bounds.iter().fold(Vector::zeros(), |most, [low, high]| most.sup(&(high - low))).add_scalar(gap);
    let columns = (maps.len() as f64).sqrt().ceil() as usize;
    let offset = |(number, [low, high]): (usize, &[Vector; 2])| {
        let [x, y] = [number % columns, number / columns].map(|at| at as f64 - 0.5 * (columns - 1) as f64);
        Vector::new(x * pitch.x - 0.5 * (low.x + high.x), y * pitch.y - 0.5 * (low.y + high.y), 0.0)
    };
    bounds.iter().enumerate().map(offset).collect()
}
