//! `cargo xtask`: sets up what the checks and benchmarks need, and runs them.

mod setup;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::setup::Python;

/// Checks and benchmarks for Rollcage's developers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, then run the linters and every test
    Test,
    /// Run Rollcage and its peers side by side, and print the ratios
    Bench {
        /// Some of physics, articulated, ppo, learning and scaling [default: all]
        names: Vec<String>,
    },
    /// Write docs/scenario.md anew from the source
    Docs,
}

fn main() -> Result<()> {
    let task = Task::parse();
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    match task {
        Task::Test => test(),
        Task::Bench { names } => bench(&names),
        Task::Docs => {
            run(cargo("test --workspace --lib scenario::reference").env("ROLLCAGE_WRITE_DOCS", "1"))
        }
    }
}

fn test() -> Result<()> {
    setup::system_packages()?;
    let python = Python::with("xtask/requirements.txt", "tests")?;
    run(&mut cargo("fmt --all --check"))?;
    for tool in ["ruff check", "ruff format --check", "mypy"] {
        run(Command::new(python.program()).arg("-m").args(tool.split(' ')))?;
    }
    run(&mut cargo("clippy --locked --workspace --all-targets -- --deny warnings"))?;
    run(cargo("doc --locked --workspace --no-deps").env("RUSTDOCFLAGS", "--deny warnings"))?;

    let mut tests = cargo("test --locked --workspace --no-fail-fast -- --include-ignored");
    tests.env("ROLLCAGE_TEST_PYTHON", python.program()).env("LD_LIBRARY_PATH", python.library_path()?);
    tests.env("PATH", python.search_path()?);
    // A cache of its own, so that the tests leave the developer's alone.
    tests.env("ROLLCAGE_CACHE", setup::target()?.join("cache"));
    if !Path::new("../shared/corpus").is_dir() {
        eprintln!("There is no ../shared/corpus, so the tests with `corpus` in their names are ignored.");
        run(&mut cargo("test --locked --workspace corpus"))?;
        tests.args(["--skip", "corpus"]);
    }
    run(&mut tests)
}

fn bench(names: &[String]) -> Result<()> {
    let python = Python::with("benches/requirements.txt", "peers")?;
    run(&mut cargo("build --locked --release --bin rollcage"))?;
    let binary = setup::target()?.join("release/rollcage");
    run(Command::new(python.program()).args(["-u", "benches/compare.py"]).arg(binary).args(names))
}

fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split(' '));
    command
}

fn run(command: &mut Command) -> Result<()> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
    ensure!(status.success(), "`{line}` failed with {status}");
    Ok(())
}
