//! Installing the system's and Python's packages.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::run;

/// Software Vulkan for wgpu, a compiler for the CUDA source and libtorch's shim, Python's virtual
/// environments, videos, MuJoCo's renderer, a microcontroller's compiler and library, `ip`, and a browser with a font.
const PACKAGES: [&str; 11] = [
    "mesa-vulkan-drivers",
    "libvulkan1",
    "g++",
    "python3-venv",
    "ffmpeg",
    "libosmesa6",
    "gcc-arm-none-eabi",
    "libnewlib-arm-none-eabi",
    "iproute2",
    "chromium",
    "fonts-dejavu-core",
];

/// Adds a folder to those in which Python looks for packages.
const BORROWED: &str = "borrowed.pth";

pub(crate) fn target() -> Result<PathBuf> {
    Ok(std::path::absolute(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))?)
}

pub(crate) fn output(program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Installs the missing packages where there is apt. Elsewhere a test fails if it lacks one.
pub(crate) fn system_packages() -> Result<()> {
    let status =
        |package: &str| output("dpkg-query", &["--show", "--showformat=${db:Status-Status}", package]);
    if status("dpkg").is_none() {
        eprintln!(
            "There is no apt here. The tests need npm, and the equivalents of: {}",
            PACKAGES.join(", ")
        );
        return Ok(());
    }
    let mut missing: Vec<&str> =
        PACKAGES.into_iter().filter(|package| status(package).as_deref() != Some("installed")).collect();
    missing.extend(output("npm", &["--version"]).is_none().then_some("npm"));
    if missing.is_empty() {
        return Ok(());
    }
    let apt = || {
        let mut command =
            Command::new(if output("id", &["-u"]).as_deref() == Some("0") { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
        command
    };
    run(apt().arg("update"))?;
    run(apt().args(["install", "--yes", "--no-install-recommends"]).args(missing))
}

/// A virtual environment under `target`.
pub(crate) struct Python(PathBuf);

impl Python {
    /// The environment of this name, brought up to date with a file of requirements.
    pub(crate) fn with(requirements: &str, name: &str) -> Result<Self> {
        Self::install(requirements, name, &[])
    }

    /// The same with only the packages that are listed. The others come from the folder `lender`, such as PyTorch
    /// and the gigabytes that it needs.
    pub(crate) fn borrowing(requirements: &str, name: &str, lender: &Path) -> Result<Self> {
        let python = Self::install(requirements, name, &["--no-deps", "--no-compile"])?;
        fs::write(python.packages()?.join(BORROWED), lender.as_os_str().as_encoded_bytes())?;
        Ok(python)
    }

    fn install(requirements: &str, name: &str, options: &[&str]) -> Result<Self> {
        let (python, wanted) = (Self(target()?.join("python").join(name)), fs::read(requirements)?);
        let installed = python.0.join("requirements.txt");
        if fs::read(&installed).ok().as_ref() != Some(&wanted) || !python.program().exists() {
            // With another environment's packages in view, pip would pass over those that are there.
            let _ = python.packages().map(|packages| fs::remove_file(packages.join(BORROWED)));
            run(Command::new("python3").args(["-m", "venv"]).arg(&python.0))?;
            let pip = ["-m", "pip", "install", "--quiet", "--requirement", requirements];
            run(Command::new(python.program()).args(pip).args(options))?;
            fs::write(installed, wanted)?;
        }
        Ok(python)
    }

    pub(crate) fn program(&self) -> PathBuf {
        self.0.join("bin/python")
    }

    /// The folder of its packages.
    pub(crate) fn packages(&self) -> Result<PathBuf> {
        let packages =
            output(self.program(), &["-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]);
        let packages = packages.filter(|packages| !packages.is_empty());
        Ok(packages.context("the virtual environment's Python does not run")?.into())
    }

    /// The library path, with the folder of the environment's NVRTC and `other` in front.
    pub(crate) fn library_path(&self, other: PathBuf) -> Result<OsString> {
        in_front([self.packages()?.join("nvidia/cu13/lib"), other], "LD_LIBRARY_PATH")
    }

    /// The search path, with the environment's programs in front.
    pub(crate) fn search_path(&self) -> Result<OsString> {
        in_front([self.0.join("bin")], "PATH")
    }
}

/// The folders of an environment variable, after some more.
pub(crate) fn in_front<const N: usize>(folders: [PathBuf; N], variable: &str) -> Result<OsString> {
    let existing = std::env::var_os(variable);
    Ok(std::env::join_paths(folders.into_iter().chain(existing.iter().flat_map(std::env::split_paths)))?)
}
