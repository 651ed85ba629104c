//! Traffic on its own.

use rollcage_contract::settings;
use rollcage_driving::{MapConfig, OpenRoad, Traffic, TrafficReport};
use rollcage_kernels::Device;
use serde_json::{Value, json};

fn start(source: &str, traffic: Value, actors: impl Fn(f64) -> [usize; 2], worlds: usize) -> Traffic {
    let road = OpenRoad::new(&MapConfig::of(source), &settings::read(&traffic).unwrap()).unwrap();
    road.fill(actors(road.lane_length()), &Device::cpu(2).unwrap(), 0..worlds, 0).unwrap()
}

/// With a car for each 80 m of lane, and a pedestrian for each 400 m.
fn assert_flows(source: &str, minutes: usize) -> TrafficReport {
    let mut traffic =
        start(source, json!({}), |length| [80.0, 400.0].map(|spacing| (length / spacing) as usize), 4);
    (0..600 * minutes).for_each(|_| traffic.step().unwrap());
    let report = traffic.report().unwrap();
    println!("{source}: {report:.2?}");
    assert!(
        report.collisions + report.pedestrian_collisions < report.distance_km / 100.0,
        "{source}: {report:?}"
    );
    assert!(report.longest_wait_s < 180.0 && report.mean_speed > 3.0, "{source}: {report:?}");
    assert!(report.red_lights + report.stop_signs < report.distance_km / 100.0, "{source}: {report:?}");
    report
}

#[test]
fn traffic_flows_through_a_town_and_overtakes_on_a_highway() {
    assert_flows("town:1", 10);
    assert!(assert_flows("highway:1", 1).lane_changes > 100.0);
}

#[test]
#[ignore = "needs the corpus"]
fn traffic_flows_on_each_corpus_map() {
    for name in [
        "carla/Town03",
        "esmini/multi_intersections",
        "esmini/e6mini",
        "esmini/soderleden",
        "esmini/curves_elevation",
        "esmini/velodrome",
    ] {
        assert_flows(
            &format!("{}/../../../shared/corpus/opendrive/{name}.xodr", env!("CARGO_MANIFEST_DIR")),
            10,
        );
    }
}

#[test]
fn cars_on_a_ring_settle_at_the_steady_gap_of_idm() {
    let folder = tempfile::tempdir().unwrap();
    let (path, radius) = (folder.path().join("ring.csv"), 200.0);
    let point = |at: i32| f64::from(at).to_radians().sin_cos();
    let rows: String = (0..360)
        .map(point)
        .map(|(sine, cosine)| format!("{},{},2,2\n", radius * cosine, radius * sine))
        .collect();
    std::fs::write(&path, rows).unwrap();
    let mut traffic = start(path.to_str().unwrap(), json!({ "speed": [1, 1] }), |_| [30, 0], 1);
    (0..4000).for_each(|_| traffic.step().unwrap());

    let speeds: Vec<f64> = traffic.actors().unwrap().into_iter().flatten().map(|car| car[3]).collect();
    let cars = speeds.len() as f64;
    let (speed, gap) = (speeds.iter().sum::<f64>() / cars, std::f64::consts::TAU * radius / cars - 4.5);
    assert!(cars >= 20.0, "only {cars} found room");
    let steady = (2.0 + 1.3 * speed) / (1.0 - (speed / 13.9_f64).powi(4)).sqrt();
    assert!(
        (steady / gap - 1.0).abs() < 0.02 && speeds.iter().all(|own| (own - speed).abs() < 0.2),
        "{steady} {gap} {speeds:?}"
    );
}
