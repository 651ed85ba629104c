//! Finding the one version of libtorch that tch builds against.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::setup::{self, Python};

const REQUIREMENTS: &str = "xtask/torch.txt";

/// Prints the package's folder without importing it, which takes seconds.
const LOCATE: &str = "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])";

/// A folder with libtorch's `include` and `lib`.
pub(crate) struct Torch(PathBuf);

impl Torch {
    /// The one that `LIBTORCH` names, from the folder `caller`; else `python3`'s, if it has the right
    /// version; else one that is fetched, once, into a virtual environment under `target`.
    pub(crate) fn find(caller: &Path) -> Result<Self> {
        let requirement = fs::read_to_string(REQUIREMENTS)?;
        let wanted = requirement.trim().trim_start_matches("torch==");
        if let Some(folder) = std::env::var_os("LIBTORCH").filter(|folder| !folder.is_empty()) {
            let named = Self(std::path::absolute(caller.join(folder))?);
            let found = named.version();
            ensure!(
                found.as_deref() == Some(wanted),
                "LIBTORCH is {}, which has {}; set it to a libtorch {wanted}, or unset it to have one fetched",
                named.0.display(),
                found.map_or("no libtorch".to_owned(), |version| format!("libtorch {version}")),
            );
            return Ok(named);
        }
        let of = |python: &Path| {
            let folder = setup::output(python, &["-c", LOCATE]).filter(|folder| !folder.is_empty())?;
            Some(Self(folder.into())).filter(|torch| torch.version().as_deref() == Some(wanted))
        };
        if let Some(installed) = of(Path::new("python3")) {
            return Ok(installed);
        }
        let python = Python::with(REQUIREMENTS, "torch").with_context(|| {
            format!(
                "cannot fetch PyTorch {wanted}, which takes about 5 GB and needs python3 with venv and pip"
            )
        })?;
        of(&python.program())
            .context("the fetched PyTorch is damaged; remove target/python/torch and try again")
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.0
    }

    /// The folder of Python's packages that has this PyTorch. A plain libtorch has none, so then one is fetched.
    pub(crate) fn packages(&self) -> Result<PathBuf> {
        match self.0.parent() {
            Some(packages) if self.0.join("__init__.py").exists() => Ok(packages.to_owned()),
            _ => Python::with(REQUIREMENTS, "torch")?.packages(),
        }
    }

    /// As its headers give it, which a wheel and a plain libtorch both have.
    fn version(&self) -> Option<String> {
        let header = fs::read_to_string(self.0.join("include/torch/headeronly/version.h"))
            .or_else(|_| fs::read_to_string(self.0.join("include/torch/csrc/api/include/torch/version.h")))
            .ok()?;
        let number = |part: &str| {
            let prefix = format!("#define TORCH_VERSION_{part} ");
            header.lines().find_map(|line| line.strip_prefix(&prefix)).map(str::trim)
        };
        Some([number("MAJOR")?, number("MINOR")?, number("PATCH")?].join("."))
    }
}
