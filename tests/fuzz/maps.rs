//! OpenDRIVE and tracks, from the text to steps in traffic.

use std::path::Path;

use fastrand::Rng;
use rollcage_roads::Map;
use rollcage_sim::scene::Source;

use crate::{mangle, search, steps};

fn check(path: &Path, random: &mut Rng, (scenario, settings): (&str, &[&str])) -> bool {
    let Ok(map) = Map::load(path, &Source::default()) else { return false };
    for lane in &map.lanes {
        let mut numbers = lane.points.iter().flat_map(|point| {
            [point.position.norm(), point.heading, point.width, point.speed_limit.unwrap_or_default()]
        });
        assert!(numbers.all(|number| (number as f32).is_finite()), "a lane is not finite");
        assert!(lane.points.len() >= 2 && lane.points.iter().all(|point| point.width >= 0.0));
        assert!(
            lane.successors.iter().chain(lane.beside.iter().flatten()).all(|other| *other < map.lanes.len())
        );
    }
    assert!(map.markings.iter().flat_map(|line| &line.points).all(|point| point.norm().is_finite()));
    if random.u8(..10) == 0 {
        steps(Path::new(scenario), &[settings, &[&format!("map.source={path:?}")]].concat());
    }
    true
}

const TOWN: (&str, &[&str]) =
    ("drive-town", &["route.length=[40,100]", "traffic.cars=2", "remove=['splits']"]);

#[test]
fn opendrive() {
    let sound = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/crossing.xodr");
    assert!(steps(Path::new(TOWN.0), &[TOWN.1, &[&format!("map.source={sound:?}")]].concat()));
    let make = |random: &mut Rng| mangle::one_of(&[include_str!("crossing.xodr")], random);
    search("xodr", 200, make, |path, random| check(path, random, TOWN));
}

#[test]
fn tracks() {
    let row = |at: u8| {
        let (sin, cos) = (f64::from(at) * std::f64::consts::TAU / 16.0).sin_cos();
        format!("{:.2},{:.2},1.1,1.2\n", 12.0 * cos, 8.0 * sin)
    };
    let make = |random: &mut Rng| {
        let mut text =
            "# x_m,y_m,w_tr_right_m,w_tr_left_m\n".to_owned() + &(0..16).map(row).collect::<String>();
        (0..random.u8(1..=3)).for_each(|_| mangle::text(&mut text, random));
        text.into_bytes()
    };
    search("csv", 100, make, |path, random| check(path, random, ("race", &["remove=['splits']"])));
}
