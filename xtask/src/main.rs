//! `cargo xtask`: sets up what the checks and benchmarks need, and runs them.

mod setup;
mod torch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use self::setup::Python;
use self::torch::Torch;

/// Checks and benchmarks for Rollcage's developers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install what the tests need, then run the linters and every test
    Test,
    /// Run `rollcage` with libtorch, which is fetched once unless that version of PyTorch is installed
    #[command(disable_help_flag = true)]
    Run {
        /// The arguments of `rollcage`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Run Rollcage and its peers side by side, and print the ratios
    Bench {
        /// Some of physics, articulated, cameras, driving, ppo, walking, viewer, learning, scaling, ranks, python and kernels [default: all]
        names: Vec<String>,
    },
    /// Train the shipped scenarios with libtorch, and print each one's result and time
    Scenarios {
        /// Their names [default: all, which takes over an hour on two cores]
        names: Vec<String>,
    },
    /// Run a check that is too slow for the tests, or needs root
    Check {
        name: Check,
        /// For smolvla: some of parity, full, speed and small. For hardship: kills, disk and memory [default: all]
        parts: Vec<String>,
    },
    /// Write docs/scenario.md anew from the source
    Docs,
}

#[derive(Clone, clap::ValueEnum)]
enum Check {
    /// The scripts of examples/cluster, on a one-node Slurm in a network of its own
    Slurm,
    /// Installing the last commit's Python package in each documented way
    Package,
    /// SmolVLA beside LeRobot at full size, and its learning at a reduced size
    Smolvla,
    /// Training that is killed, fills its disk, or is ten times as large under a cap on memory
    Hardship,
}

fn main() -> Result<()> {
    let (task, caller) = (Task::parse(), std::env::current_dir()?);
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    match task {
        Task::Test => test(),
        Task::Run { arguments } => run_with_torch(&arguments, &caller),
        Task::Bench { names } => bench(&names),
        Task::Scenarios { names } => scenarios(&names),
        Task::Check { name: Check::Package, .. } => run(Command::new("bash").arg("tests/apart/package.sh")),
        Task::Check { name: Check::Slurm, .. } => {
            setup::system_packages(&[setup::PACKAGES, setup::SLURM].concat())?;
            run(setup::as_root().args(["bash", "tests/apart/slurm.sh"]).arg(release()?))
        }
        Task::Check { name: Check::Smolvla, parts } => smolvla(&parts),
        Task::Check { name: Check::Hardship, parts } => {
            let torch = build_as_for_tests()?;
            let mut check = Command::new("python3");
            check.args(["-u", "tests/apart/hardship.py"]).arg(setup::target()?.join("debug/rollcage"));
            run(check.args(parts).env("LD_LIBRARY_PATH", torch.folder().join("lib")))
        }
        Task::Docs => {
            run(cargo("test --workspace --lib scenario::reference").env("ROLLCAGE_WRITE_DOCS", "1"))
        }
    }
}

fn joined<T>(thread: std::thread::JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn test() -> Result<()> {
    // Fetching PyTorch takes one core for minutes, so the other installs the rest meanwhile.
    setup::system_packages(&["python3-venv"])?;
    let torch = std::thread::spawn(|| Torch::find(Path::new("")));
    setup::system_packages(setup::PACKAGES)?;
    let python = Python::with("xtask/requirements.txt", "tests")?;
    let install = "-m pip install --quiet --no-deps --no-compile --requirement xtask/encoders.txt";
    run(Command::new(python.program()).args(install.split(' ')))?;
    run(&mut cargo("fmt --all --check"))?;
    for tool in ["ruff check", "ruff format --check", "mypy"] {
        run(Command::new(python.program()).arg("-m").args(tool.split(' ')))?;
    }
    for task in ["install --no-package-lock --no-audit --no-fund --ignore-scripts", "run check"] {
        run(Command::new("npm").args(task.split(' ')))?;
    }

    // The default code is checked with the crates of the features switched on but unused. Both builds then
    // share every dependency, and only `rollcage` and its policies are compiled twice.
    let torch = joined(torch)?;
    let packages = torch.packages()?;
    let peers = std::thread::spawn(move || {
        anyhow::Ok([
            Python::borrowing("xtask/lerobot.txt", "lerobot", &packages)?,
            Python::with("xtask/ros.txt", "ros")?,
            Python::borrowing("xtask/trainers.txt", "trainers", &packages)?,
        ])
    });
    let features = ["torch,mpi", "rollcage-policies/torch-dependencies,rollcage-policies/mpi"];
    let [with, without] = features.map(|feature| {
        let torch = &torch;
        move |task: &str, options: &str| {
            let mut command = cargo(&format!("{task} --locked --workspace --features {feature} {options}"));
            command.env("LIBTORCH", torch.folder());
            command
        }
    });
    for build in [with, without] {
        run(&mut build("clippy", "--all-targets -- --deny warnings"))?;
    }
    run(with("doc", "--no-deps").env("RUSTDOCFLAGS", "--deny warnings"))?;
    // That test needs no speed, and these two take minutes to optimise.
    let plain = ["rollcage", "rollcage-policies"]
        .map(|name| format!("--config profile.dev.package.{name}.opt-level=0"));
    run(&mut without("test", &format!("{} --test cli without_the_feature", plain.join(" "))))?;

    let mut tests = with("test", "--no-fail-fast -- --include-ignored");
    tests.env("ROLLCAGE_TEST_PYTHON", python.program()).env("PATH", python.search_path()?);
    let [lerobot, ros, trainers] = joined(peers)?;
    tests.env("ROLLCAGE_LEROBOT_PYTHON", lerobot.program()).env("ROLLCAGE_ROS_PYTHON", ros.program());
    tests.env("LD_LIBRARY_PATH", python.library_path(torch.folder().join("lib"))?);
    // A cache of its own, so that the tests leave the developer's alone.
    tests.env("ROLLCAGE_CACHE", setup::target()?.join("cache"));
    if !Path::new("../shared/corpus").is_dir() {
        eprintln!("There is no ../shared/corpus, so the tests with `corpus` in their names are ignored.");
        tests.args(["--skip", "corpus"]);
        run(with("test", "corpus").env("LD_LIBRARY_PATH", torch.folder().join("lib")))?;
    }
    // With the tests as targets too, the module shares their build.
    run(&mut with("build", "--lib --tests"))?;
    let package = setup::stage_package("debug")?;
    let rust = run(tests.env("ROLLCAGE_TEST_PACKAGE", &package));

    let mut tests = Command::new(trainers.program());
    tests.args(["-m", "pytest", "--quiet", "python/tests"]).env("PYTHONPATH", package);
    rust.and(run(tests.env("LD_LIBRARY_PATH", torch.folder().join("lib"))))
}

/// Returns the libtorch that the build needs.
fn build_as_for_tests() -> Result<Torch> {
    setup::system_packages(setup::PACKAGES)?;
    let torch = Torch::find(Path::new(""))?;
    run(cargo("build --locked --workspace --features torch,mpi --bins --tests")
        .env("LIBTORCH", torch.folder()))?;
    Ok(torch)
}

/// It takes the tests' build, since nearly all the time is libtorch's.
fn smolvla(parts: &[String]) -> Result<()> {
    let torch = build_as_for_tests()?;
    let python = Python::borrowing("xtask/lerobot.txt", "lerobot", &torch.packages()?)?;
    let mut check = for_cargo(python.program());
    check.args(["-u", "tests/apart/smolvla.py"]).arg(setup::target()?).args(parts);
    check.env("LD_LIBRARY_PATH", torch.folder().join("lib")).env("ROLLCAGE_LEROBOT_PYTHON", python.program());
    run(check.env("LIBTORCH", torch.folder()))
}

/// Builds `rollcage` with the feature `torch`. Returns the binary, and the variable that it needs with its value.
fn release_with_torch(caller: &Path) -> Result<(PathBuf, [(&'static str, OsString); 1])> {
    let torch = Torch::find(caller)?;
    run(cargo("build --locked --release --features torch --bin rollcage").env("LIBTORCH", torch.folder()))?;
    // The binary knows where libtorch is, but another version on the library path would come first.
    let libraries = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
    let folders = setup::in_front([torch.folder().join("lib")], libraries)?;
    Ok((setup::target()?.join("release/rollcage"), [(libraries, folders)]))
}

fn scenarios(names: &[String]) -> Result<()> {
    let (binary, variables) = release_with_torch(Path::new(""))?;
    run(Command::new("python3").args(["-u", "benches/scenarios.py"]).arg(binary).args(names).envs(variables))
}

/// Lets `rollcage` take over this process in the folder `caller`.
fn run_with_torch(arguments: &[OsString], caller: &Path) -> Result<()> {
    let (binary, variables) = release_with_torch(caller)?;
    let mut command = Command::new(binary);
    command.args(arguments).envs(variables).current_dir(caller);
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command)).context("cannot start rollcage");
    #[cfg(not(unix))]
    std::process::exit(command.status()?.code().unwrap_or(1));
}

fn bench(names: &[String]) -> Result<()> {
    setup::system_packages(setup::PACKAGES)?;
    let python = Python::with("benches/requirements.txt", "peers")?;
    let (binary, mut command) = (release()?, Command::new(python.program()));
    command.env("PYTHONPATH", setup::stage_package("release")?);
    run(command.args(["-u", "benches/compare.py"]).arg(binary).args(names))
}

/// Builds the binary with MPI, and the Python package's module. Returns the binary.
fn release() -> Result<PathBuf> {
    run(&mut cargo(
        "build --locked --release --package rollcage --package rollcage-python --features rollcage/mpi",
    ))?;
    Ok(setup::target()?.join("release/rollcage"))
}

fn cargo(arguments: &str) -> Command {
    let mut command = for_cargo(env!("CARGO"));
    command.args(arguments.split(' '));
    command
}

/// Cargo, or a program that calls it.
fn for_cargo(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    // PyO3 needs no interpreter for the stable ABI, and would otherwise be built again whenever PATH changes.
    command.env("PYO3_NO_PYTHON", "1");
    // Some build scripts watch what Cargo tells this program of itself, and would run again after a plain `cargo build`.
    let is_own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_own(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    // pip compiles nothing, so Python must keep what it compiles, or every start would take seconds.
    command
        .env_remove("PYTHONDONTWRITEBYTECODE")
        .env("PYTHONPYCACHEPREFIX", setup::target()?.join("python/cache"));
    let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
    ensure!(status.success(), "`{line}` failed with {status}");
    Ok(())
}
