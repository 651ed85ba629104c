//! Logs of flights and of joints, from the bytes to a fit.

use std::path::Path;

use crc::{CRC_32_ISO_HDLC, Crc};
use fastrand::Rng;
use rollcage::Scenario;
use rollcage::envs::Terms;
use rollcage_sim2real::identify::{self, Fit, JointOptions, Log};

use crate::{assert_finite, mangle, search};

const NAMES: [&str; 8] =
    ["acc.z", "gyro.x", "gyro.y", "gyro.z", "motor.m1", "motor.m2", "motor.m3", "motor.m4"];

/// 14 s at 100 Hz, in the Crazyflie's units. The thrust follows the commands with a lag.
fn flight() -> Vec<(u32, [f32; 8])> {
    let mut speed = 0.6;
    let row = |at: u32| {
        let command = 0.6 + 0.2 * (at as f32 * 0.13).sin();
        speed += 0.15 * (command - speed);
        let motor = 65535.0 * command;
        (10 * at, [speed * speed / 0.36, 0.0, 0.0, 0.0, motor, motor, motor, motor])
    };
    (0..1400).map(row).collect()
}

fn assert_usable(fit: &Fit) {
    assert_finite(
        "an estimate",
        &fit.parameters.iter().map(|one| (one.value, one.uncertainty)).collect::<Vec<_>>(),
    );
    assert!(!fit.fragment.to_string().contains("nan"), "the scenario is not finite");
}

fn check(log: Result<Log, rollcage_sim2real::Error>, random: &mut Rng) -> bool {
    let Ok(mut log) = log else { return false };
    if random.u8(..8) == 0 && log.keep([0.5, 13.5]).is_err() {
        return false;
    }
    let fit = if log.is_flight() {
        let scenario = Scenario::load("quadrotor-hover", &[], &Terms::default()).unwrap();
        identify::quadrotor(&[log], scenario.model().quadrotor().unwrap())
    } else {
        identify::joints(&[log], &JointOptions { names: &[], inertia: None, timestep: None })
    };
    fit.inspect(assert_usable).is_ok()
}

/// Mangles the header, the first rows or the last, where most of the checks are.
fn tables(ending: &str, rounds: u64, lines: &[String]) {
    let make = |random: &mut Rng| {
        let mut parts =
            [&lines[..3], &lines[3..lines.len() - 2], &lines[lines.len() - 2..]].map(<[String]>::concat);
        (0..random.u8(1..=3)).for_each(|_| mangle::text(&mut parts[random.usize(..3)], random));
        parts.concat().into_bytes()
    };
    let read = |path: &Path| Log::table("log", &std::fs::read_to_string(path).unwrap());
    search(ending, rounds, make, |path, random| check(read(path), random));
}

#[test]
fn flights_in_tables() {
    let row = |(time, values): (u32, [f32; 8])| {
        format!("{time},{}\n", values.map(|value| value.to_string()).join(","))
    };
    let header = format!("timestamp,{}\n", NAMES.join(","));
    tables("flight", 20, &[header].into_iter().chain(flight().into_iter().map(row)).collect::<Vec<_>>());
}

#[test]
fn joints_in_tables() {
    let (mut lines, mut position, mut velocity) =
        (vec!["time,a.command,a.position,a.effort\n".to_owned()], 0.0, 0.0);
    for at in 0..14_000 {
        let command = f64::from(at / 300 * 7 % 5) * 0.1;
        let effort = 20.0 * (command - position) - 0.8 * velocity;
        lines.extend(
            (at % 20 == 0)
                .then(|| format!("{},{command:.1},{position:.4},{effort:.3}\n", f64::from(at) / 1e3)),
        );
        velocity += 1e-3 * effort / 0.05;
        position += 1e-3 * velocity;
    }
    tables("joint", 20, &lines);
}

/// The checksum is made after the damage, so that the rest of the reader sees it.
#[test]
fn flights_from_the_card() {
    let mut sound = b"\xbc\x01\0\x01\0\x07\0fixedFrequency\0\x08\0".to_vec();
    NAMES.iter().for_each(|name| sound.extend(format!("{name}(f)\0").bytes()));
    for (time, values) in flight() {
        sound.extend(
            [7, 0].into_iter().chain(time.to_le_bytes()).chain(values.into_iter().flat_map(f32::to_le_bytes)),
        );
    }
    let make = |random: &mut Rng| {
        let mut bytes = sound.clone();
        for _ in 0..random.u8(1..=3) {
            let reach = *mangle::pick(random, &[200, bytes.len(), bytes.len()]);
            let (at, any) = (random.usize(1..reach), random.u8(..));
            match random.u8(..8) {
                0 => drop(bytes.remove(at)),
                _ => bytes[at] = *mangle::pick(random, &[0, 0x7e, 0x7f, 0xff, any]),
            }
        }
        bytes.extend(Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&bytes).to_le_bytes());
        bytes
    };
    search("card", 20, make, |path, random| check(Log::binary("log", &std::fs::read(path).unwrap()), random));
}
