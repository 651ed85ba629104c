//! Driving scenarios, from the command line.

use crate::films::gif_frames;
use crate::support::Folder;

const TINY: &str = "--set eval.episodes=4 --set train.worlds=16 --set train.minibatch=256";

fn ring(radius: f64) -> String {
    let point = |at: i32| f64::from(4 * at).to_radians().sin_cos();
    (0..90).map(point).map(|(sine, cosine)| format!("{},{},6,6\n", radius * cosine, radius * sine)).collect()
}

#[test]
fn the_rule_based_driver_is_judged_like_a_policy() {
    let eval = Folder::new()
        .json("eval drive-town --expert --episodes 8 --set map.source=town:2 --set route.length=[200,200]");
    assert_eq!([&eval["success_rate"], &eval["metrics"]["driving_score"]], [1.0, 100.0], "{eval}");
}

#[test]
fn a_car_learns_to_lap_a_track_that_it_has_not_seen() {
    let folder = Folder::new();
    folder.write("short.toml", "extends = 'race'\nremove = ['splits']\nmap.source = 'track:0-7'");
    folder
        .run("train short.toml --out run --set train.steps=2e6 --set train.worlds=512 --set eval.episodes=4");
    let eval = folder.json("eval run --episodes 32 --set map.source=track:100-103");
    assert!(eval["success_rate"].as_f64().unwrap() > 0.6, "{eval}");
}

#[test]
fn a_run_keeps_its_map_and_resumes_exactly() {
    let folder = Folder::new();
    folder.write("tasks/my ring.csv", ring(60.0));
    let scenario = "extends = 'race'\nremove = ['splits']\nmap.source = 'my ring.csv'\nepisode.duration = 3";
    folder.write("tasks/ring.toml", scenario);
    let straight =
        folder.json(&format!("train tasks/ring.toml --out straight --set train.steps=2048 {TINY}"));
    let constant = "--set train.schedule=constant";
    folder.run(&format!("train tasks/ring.toml --out whole --set train.steps=2048 {constant} {TINY}"));
    folder.run(&format!("train tasks/ring.toml --out stopped --set train.steps=1024 {constant} {TINY}"));
    std::fs::remove_dir_all(folder.path("tasks")).unwrap();
    folder.run("train stopped --resume --set train.steps=2048");
    assert!(folder.checkpoint("whole") == folder.checkpoint("stopped"));

    std::fs::rename(folder.path("straight"), folder.path("moved")).unwrap();
    assert_eq!(folder.json("eval moved --video laps.gif")["mean_return"], straight["eval"]["mean_return"]);
    assert!(gif_frames(&folder.read("laps.gif")).len() > 5);
}

#[test]
fn each_car_of_a_world_counts_as_an_episode_and_has_its_own_rows() {
    let folder = Folder::new();
    let few = "--set robot.count=3 --set map.source=town:1";
    folder.run(&format!("simulate drive-selfplay {few} --expert --worlds 2 --steps 4 --out cars.csv"));
    let (header, rows) = folder.table("cars.csv");
    let agent = header.iter().position(|name| name == "agent").unwrap();
    let counts = [0.0, 1.0, 2.0].map(|car| rows.iter().filter(|row| row[agent] == car).count());
    assert_eq!(counts, [8; 3]);

    let bench = folder.json(&format!("bench drive-selfplay {few} --worlds 16 --seconds 0.1"));
    let [cars, worlds] = ["agent_steps_per_s", "env_steps_per_s"].map(|key| bench[key].as_f64().unwrap());
    assert!(cars > worlds && cars <= 3.000_001 * worlds, "{bench}");
    assert_eq!(folder.json(&format!("eval drive-selfplay {few} --expert --episodes 5"))["episodes"], 15);
    folder.refuses(&format!("collect drive-selfplay {few} --episodes 2 --out data"), &["robot.count"]);
}

#[test]
fn traffic_alone_is_written_in_the_files_coordinates() {
    let folder = Folder::new();
    let shift = |row: &str| {
        let (x, rest) = row.split_once(',').unwrap();
        format!("{},{rest}\n", x.parse::<f64>().unwrap() + 5000.0)
    };
    folder.write("ring.csv", ring(100.0).lines().map(shift).collect::<String>());
    let result = folder.json("simulate ring.csv --steps 300 --set traffic.cars=2 --out cars.csv");
    let (header, rows) = folder.table("cars.csv");
    let column = |name: &str| header.iter().position(|known| known == name).unwrap();
    assert!(
        rows.iter().all(|row| ((row[column("x_1")] - 5000.0).hypot(row[column("y_1")]) - 100.0).abs() < 0.1)
    );
    let driven: f64 = rows.iter().map(|row| 0.1 * (row[column("speed_0")] + row[column("speed_1")])).sum();
    assert!(
        (result["traffic"]["distance_km"].as_f64().unwrap() * 1000.0 / driven - 1.0).abs() < 0.01,
        "{result}"
    );
    folder.refuses("simulate ring.csv --set traffic.carz=2", &["carz", "cars"]);
}

#[test]
fn laps_need_a_closed_track() {
    Folder::new().refuses("inspect race --set map.source=town:0 --set map.scale=1", &["route.laps"]);
}
