//! Fitting parameters to logs.

use rollcage::Scenario;
use rollcage::contract::{Start, VecEnv};
use rollcage::envs::{Task, Terms};
use rollcage::kernels::Device;
use serde_json::Value;

use crate::support::{Folder, in_corpus};

/// What is to be found, under a rate loop that keeps it from spinning up.
const OTHER_DRONE: &str = r#"
extends = "quadrotor-hover"
remove = ["terminations", "curriculum", "randomize", "start"]
simulation = { control_rate = 500, physics_rate = 500 }
episode.duration = 100
action.kind = "rates"
[robot]
thrust_curve = [0.01, -8e-6, 3.4e-8]
motor_time_constant = 0.06
inertia = [1.2e-5, 1.5e-5, 2.09e-5]
torque_ratio = 0.009
gyro_noise = 0.02
accelerometer_noise = 0.3
"#;

/// Flies for 20 s under commands of this size, and logs every `stride`-th step.
fn fly(folder: &Folder, size: f64, stride: usize) -> String {
    folder.write("other.toml", OTHER_DRONE);
    let scenario = Scenario::load(folder.path("other.toml"), &[], &Terms::default()).unwrap();
    let mut task = Task::new(scenario.model(), &Device::reference(1).unwrap(), 1, 0).unwrap();
    let ((mut actions, mut step), mut text) = (
        task.buffers().unwrap(),
        "time,acc_z,gyro_x,gyro_y,gyro_z,motor_1,motor_2,motor_3,motor_4\n".to_owned(),
    );
    task.reset(&[Start::Next], &mut step).unwrap();
    let (mut imu, hover) = (
        task.probe("[time, sensor.accelerometer.z, sensor.gyro]").unwrap(),
        task.contract().action.neutral[0],
    );
    for number in 0..10_000 {
        let wave = |axis: f64| {
            size * ((number as f64 * 0.002 * (5.0 + 3.1 * axis)).sin()
                + (number as f64 * 0.002 * (17.0 - 2.3 * axis)).sin())
        };
        actions.write(task.layout().action, &[hover + wave(0.0), wave(1.0), wave(2.0), wave(3.0)]).unwrap();
        let sensed = imu.read(&task).unwrap();
        task.step(&actions, &mut step).unwrap();
        let motors = task
            .save()
            .unwrap()
            .reals("control.rotor_targets", &[1, 4])
            .unwrap()
            .into_iter()
            .map(|speed| speed / 2272.62813);
        if number % stride == 0 {
            text += &(sensed
                .into_iter()
                .chain(motors)
                .map(|value| format!("{value:.6}"))
                .collect::<Vec<_>>()
                .join(",")
                + "\n");
        }
    }
    text
}

#[track_caller]
fn assert_found(fit: &Value, truths: &[(&str, f64)]) {
    for (name, truth) in truths {
        let estimate =
            fit["parameters"].as_array().unwrap().iter().find(|estimate| estimate["name"] == *name).unwrap();
        let error = estimate["value"].as_f64().unwrap() / truth - 1.0;
        println!("{name}: {:+.2}%", 100.0 * error);
        assert!(error.abs() < 0.05, "{estimate} for {truth}");
    }
}

#[test]
fn a_quadrotor_is_found_from_a_noisy_flight_however_that_is_saved() {
    let (folder, header) =
        (Folder::new(), "Timestamp;acc.z;gyro.x;gyro.y;gyro.z;motor.m1;motor.m2;motor.m3;motor.m4\r\n");
    let log = fly(&folder, 0.2, 1);
    folder.write("flight.csv", &log);
    let fit = folder.json("identify flight.csv");
    let truths = [
        ("motor_time_constant", 0.06),
        ("inertia.x", 1.2e-5),
        ("inertia.y", 1.5e-5),
        ("inertia.z", 2.09e-5),
        ("torque_ratio", 0.009),
    ];
    assert_found(&fit, &truths);
    let curve = folder.json("inspect identified.toml")["scenario"]["robot"]["thrust_curve"].clone();
    for speed in [1100.0, 1500.0, 1900.0] {
        let [a, b, c] = [0, 1, 2].map(|term| curve[term].as_f64().unwrap());
        let error = (a + (b + c * speed) * speed) / (0.01 + (-8e-6 + 3.4e-8 * speed) * speed) - 1.0;
        println!("thrust at {speed}: {:+.2}%", 100.0 * error);
        assert!(error.abs() < 0.05, "{curve}");
    }
    assert!(fit["warnings"][0].is_null() && folder.text("identified.svg").contains("roll acceleration"));
    folder.refuses("identify flight.csv", &["identified.toml exists already"]);

    // The Crazyflie's names and units, from a German spreadsheet.
    let factors = [1e3, 1.0 / 9.80665, 57.29578, 57.29578, 57.29578, 65535.0, 65535.0, 65535.0, 65535.0];
    let row = |line: &str| {
        line.split(',')
            .zip(factors)
            .map(|(cell, factor)| format!("{:.5}", cell.parse::<f64>().unwrap() * factor).replace('.', ","))
            .collect::<Vec<_>>()
            .join(";")
            + "\r\n"
    };
    folder
        .write("Flug 1.CSV", format!("\u{feff}{header}{}", log.lines().skip(1).map(row).collect::<String>()));
    assert_found(&folder.json("identify Flug␣1.CSV --force --scenario small.toml"), &truths);
    assert!(folder.text("identified.toml").contains("extends = \"small.toml\""));
}

#[test]
fn a_flight_that_cannot_be_fitted_is_refused_with_its_cause() {
    let folder = Folder::new();
    let log = fly(&folder, 0.2, 4);
    for (text, words) in [
        (log[..log.len() - 30].to_owned(), "is the log cut off?"),
        (format!("{log}1e30,9.8,0,0,0,0.5,0.5,0.5,0.5\n"), "a sample at 1.00e30 s"),
        (log.replace("gyro_y", "gyro_q"), "lacks the columns gyro_y"),
        (log.replace("acc_z", "acc_z [g]"), "is its unit right"),
        (log.replace("time", "time (ms)"), "is the time's unit right?"),
        (
            log.replace("motor_1,motor_2,motor_3,motor_4", "motor_3,motor_4,motor_1,motor_2"),
            "do the motors' order and spins match",
        ),
        (log.lines().take(500).map(|line| format!("{line}\n")).collect(), "a fit needs 12 s"),
        (fly(&folder, 0.0, 4), "no excitation"),
        (String::new(), "it is empty"),
    ] {
        folder.write("bad.csv", text);
        folder.refuses("identify bad.csv", &[words]);
    }
    folder.write("flight.csv", &log);
    folder.refuses("identify flight.csv --window 30:40", &["outside the window"]);
    folder.refuses("identify flight.csv --scenario arm-pick", &["not a quadrotor"]);
    assert!(!folder.path("identified.toml").exists() && !folder.path("identified.svg").exists());
}

#[test]
#[ignore = "needs the corpus; run by `cargo xtask test`"]
fn the_corpus_flights_are_predicted_better_than_by_the_preset() {
    let folder = Folder::new();
    for name in ["log10", "log15"] {
        folder.write(name, std::fs::read(in_corpus("flight-logs/crazyflie-arpl").join(name)).unwrap());
    }
    let fit = folder.json("identify log10 log15");
    for miss in fit["errors"].as_array().unwrap() {
        assert!(miss["fitted"].as_f64().unwrap() < 0.7 * miss["before"].as_f64().unwrap(), "{miss}");
    }
    let mut whole = folder.read("log10");
    folder.write("cut", &whole[..whole.len() / 2]);
    whole[5000] ^= 1;
    folder.write("damaged", whole);
    ["cut", "damaged"]
        .iter()
        .for_each(|name| folder.refuses(&format!("identify {name} --force"), &[name, "cut off or damaged"]));
}

#[test]
#[ignore = "needs MuJoCo and mcap; run by `cargo xtask test`"]
fn joints_are_found_from_mujocos_noisy_logs() {
    let folder = Folder::new();
    folder.python("joint_logs.py", &[]);
    let truths = |joint: &str, values: [f64; 6]| {
        let names =
            ["kp", "kd", "damping", "dry_friction", "delay", "inertia"].map(|name| format!("{joint}.{name}"));
        names.into_iter().zip(values).collect::<Vec<_>>()
    };
    let [knee, hip] = [
        truths("front_left_knee", [20.0, 0.5, 0.3, 0.4, 0.015, 0.03]),
        truths("front_left_hip", [60.0, 1.5, 1.0, 0.8, 0.02, 0.1]),
    ];
    let found = |arguments: &str, truths: &[(String, f64)]| {
        let fit = folder.json(&format!("identify {arguments} --force"));
        assert_found(&fit, &truths.iter().map(|(name, value)| (name.as_str(), *value)).collect::<Vec<_>>());
        fit
    };
    folder.write("robot.toml", "extends = 'quadruped-stand'\nremove = ['randomize']");
    let fit = found("bag.mcap --scenario robot.toml", &[knee.clone(), hip].concat());
    assert!(fit["warnings"][0].is_null(), "{fit}");
    let drives = folder.json("inspect identified.toml")["contract"]["action"]["drives"].clone();
    assert!((drives[0]["kp"].as_f64().unwrap() - 60.0).abs() < 3.0 && drives[1]["kp"] == 30.0, "{drives}");

    let lumped = [knee[0].clone(), (knee[1].0.clone(), 0.8), knee[3].clone(), knee[4].clone()];
    found("motion.csv --joint front_left_knee --inertia 0.03", &lumped);
    folder.refuses("identify motion.csv --force", &["give --joint"]);
    folder.refuses("identify motion.csv --joint knee --force", &["no effort", "--inertia"]);
    folder.refuses("identify bag.mcap --joint elbow --force", &["lacks the columns elbow.command"]);
    ["still.csv", "slow.csv"].iter().for_each(|log| {
        folder.refuses(&format!("identify {log} --joint knee --inertia 0.03 --force"), &["no excitation"])
    });
    let bag = folder.read("bag.mcap");
    folder.write("cut.mcap", &bag[..bag.len() / 2]);
    folder.refuses("identify cut.mcap --force", &["cut off"]);
}
