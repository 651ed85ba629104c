//! Mangled input to the parsers that we wrote. Each must refuse it, or give something that can be used.
//!
//! `ROLLCAGE_FUZZ=100` makes the search so many times longer.

mod expressions;
mod logs;
mod mangle;
mod maps;
mod models;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use fastrand::Rng;
use rollcage::Scenario;
use rollcage::contract::{Start, VecEnv};
use rollcage::envs::{Task, Terms};
use rollcage::kernels::Device;

/// Gives `check` an input for each seed, in a file with this ending. It says whether that was accepted.
/// The first input of each kind of fault is kept, and so is the one that ends the process or never returns.
fn search(
    ending: &str,
    rounds: u64,
    make: impl Fn(&mut Rng) -> Vec<u8>,
    check: impl Fn(&Path, &mut Rng) -> bool,
) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz");
    std::fs::create_dir_all(&folder).unwrap();
    let rounds = rounds * std::env::var("ROLLCAGE_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    let (path, mut faults, mut accepted) = (folder.join(format!("latest.{ending}")), BTreeMap::new(), 0);
    for seed in 0..rounds {
        let mut random = Rng::with_seed(seed);
        std::fs::write(&path, make(&mut random)).unwrap();
        match catch_unwind(AssertUnwindSafe(|| check(&path, &mut random))) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(panic) => {
                let said =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                let kind: String = said
                    .unwrap_or_default()
                    .chars()
                    .filter(|letter| !letter.is_numeric())
                    .take(120)
                    .collect();
                faults.entry(kind).or_insert_with(|| {
                    let kept = folder.join(format!("{seed}.{ending}"));
                    std::fs::copy(&path, &kept).map(|_| kept).unwrap()
                });
            }
        }
    }
    println!("{ending}: {accepted} of {rounds} were accepted");
    assert!(faults.is_empty(), "{faults:#?}");
    assert!((rounds / 20..rounds).contains(&accepted), "so the search tells little");
}

/// Takes a few steps of a scenario, unless it is refused. Returns whether it did.
fn steps(path: &Path, overrides: &[&str]) -> bool {
    let Ok(scenario) = Scenario::load(path, overrides, &Terms::default()) else { return false };
    let Ok(mut task) = Task::new(scenario.model(), &Device::cpu(1).unwrap(), 2, 0) else { return false };
    let (actions, mut step) = task.buffers().unwrap();
    task.reset(&[Start::Next; 2], &mut step).is_ok() && (0..3).all(|_| task.step(&actions, &mut step).is_ok())
}

#[track_caller]
fn assert_finite(what: &str, value: &impl std::fmt::Debug) {
    let shown = format!("{value:?}");
    let mut words = shown.split([' ', ',', '[', ']', '(', ')']);
    assert!(words.all(|word| word.parse().map_or(true, f32::is_finite)), "{what} is not finite");
}
