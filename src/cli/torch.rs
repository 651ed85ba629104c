//! What a build without the feature `torch` says to a command that needs it.

use std::path::Path;

use miette::{Result, miette};

/// Fails, with the command to run instead, if libtorch is `needed` and this build lacks it.
pub(super) fn require(needed: bool) -> Result<()> {
    if !needed || cfg!(feature = "torch") {
        return Ok(());
    }
    const LACK: &str = "this policy needs libtorch, and this build does not have the feature `torch`";
    if super::embed::is_in_python() {
        let help = "install the package again from the folder `python/vla` of Rollcage's source, as docs/python.md shows";
        return Err(miette!(help = help, "{LACK}"));
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manifest = source.join("xtask/Cargo.toml");
    let is_inside = std::env::current_dir().is_ok_and(|folder| folder.starts_with(source));
    // Cargo knows the alias `xtask` only inside the source's folder.
    let (place, xtask) = match manifest.exists() {
        true if is_inside => ("", "xtask".to_owned()),
        true => ("", format!("run --quiet --manifest-path {} --", quoted(&manifest.to_string_lossy()))),
        false => (" in a copy of Rollcage's source, with any paths adjusted", "xtask".to_owned()),
    };
    let arguments: Vec<String> =
        super::arguments().iter().map(|word| quoted(&word.to_string_lossy())).collect();
    let help = format!(
        "run this{place}; the first time, it fetches PyTorch unless that is installed:\ncargo {xtask} run {}",
        arguments.join(" ")
    );
    Err(miette!(help = help, "{LACK}"))
}

/// A word as a POSIX shell reads it back.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).expect("an argument or a path has no NUL").into_owned()
}
