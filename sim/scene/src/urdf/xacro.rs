//! Expands macros with the `xacro` program.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::packages::Packages;
use crate::files::Files;
use crate::xml::Element;
use crate::{Error, Origin};

const MOST_TIME: Duration = Duration::from_secs(60);

/// Stands in for the ROS module by which xacro resolves `$(find …)`. It reads names and folders, each
/// ended by a zero byte, from the file beside it.
const FINDER: &str = r#"import os


def get_package_share_directory(name):
    with open(os.path.join(os.path.dirname(__file__), "known"), "rb") as file:
        words = os.fsdecode(file.read()).split("\0")
    for known, folder in zip(words[::2], words[1::2]):
        if known == name:
            return folder
    raise LookupError(f"no package `{name}` is near the file, in `packages` or on ROS_PACKAGE_PATH")
"#;

/// The first element that only xacro can make sense of. What is never read, such as `<gazebo>`, does not count.
pub(super) fn first_use(element: &Element) -> Option<&Element> {
    let is_formula = |(_, value): &(String, String)| {
        value.contains("${") || value.split("$(").skip(1).any(|rest| !rest.starts_with("find "))
    };
    if matches!(element.tag.as_str(), "gazebo" | "transmission" | "ros2_control") {
        return None;
    }
    if element.tag.starts_with("xacro:") || element.attributes.iter().any(is_formula) {
        return Some(element);
    }
    element.children.iter().find_map(first_use)
}

/// `origin` is where the file first needs xacro.
pub(super) fn expand(
    origin: &Origin,
    path: &Path,
    packages: &Packages,
    files: &Files,
) -> Result<String, Error> {
    if !files.source.is_disk() {
        return Err(origin.error("xacro needs files on disk").help("expand the file beforehand"));
    }
    if path.to_string_lossy().contains(":=") {
        return Err(origin
            .error("xacro takes a path that holds `:=` for an argument")
            .help("rename the file"));
    }
    let failure = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => origin
            .error("this needs the `xacro` program, which is not on the PATH")
            .help("install it with `pip install xacro`, or load the expanded URDF"),
        _ => Origin::file(path).error(format!("xacro failed: {error}")),
    };
    let scratch = prepare(packages)
        .map_err(|error| origin.error(format!("xacro needs a temporary folder: {error}")))?;
    let text = run(path, &[], scratch.path()).map_err(failure)?;

    // The included files are listed with spaces between them, which their own names may hold too.
    let mut name = String::new();
    for word in run(path, &["--deps"], scratch.path()).map_err(failure)?.trim_end().split(' ') {
        name.push_str(word);
        if Path::new(&name).is_file() {
            files.note(Path::new(&std::mem::take(&mut name)));
        } else {
            name.push(' ');
        }
    }
    Ok(text)
}

fn prepare(packages: &Packages) -> io::Result<tempfile::TempDir> {
    let scratch = tempfile::tempdir()?;
    let module = scratch.path().join("ament_index_python");
    fs::create_dir(&module)?;
    fs::write(module.join("__init__.py"), "from .packages import get_package_share_directory\n")?;
    fs::write(module.join("packages.py"), FINDER)?;
    let words = packages
        .known()
        .iter()
        .flat_map(|(name, folder)| [name.as_bytes(), b"\0", folder.as_os_str().as_encoded_bytes(), b"\0"]);
    fs::write(module.join("known"), words.collect::<Vec<_>>().concat())?;
    Ok(scratch)
}

/// What xacro prints. The path is made absolute so that it cannot be taken for an option.
fn run(path: &Path, options: &[&str], scratch: &Path) -> io::Result<String> {
    let inherited = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
    let paths = std::iter::once(scratch.to_owned()).chain(inherited.iter().flat_map(std::env::split_paths));
    let python_path: OsString = std::env::join_paths(paths).map_err(io::Error::other)?;
    let (output, errors) = (scratch.join("output"), scratch.join("errors"));
    let mut child = Command::new("xacro")
        .args(options)
        .arg(std::path::absolute(path)?)
        .env("PYTHONPATH", python_path)
        .env("PYTHONUTF8", "1")
        .stdin(Stdio::null())
        .stdout(File::create(&output)?)
        .stderr(File::create(&errors)?)
        .spawn()?;
    let start = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if start.elapsed() > MOST_TIME {
            child.kill()?;
            child.wait()?;
            return Err(io::Error::other(format!("it did not end within {} s", MOST_TIME.as_secs())));
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    let read = |path| Files::default().text(path).map_err(|error| io::Error::other(error.message));
    if !status.success() {
        let said = read(&errors)?;
        return Err(io::Error::other(format!(
            "{:.1000}",
            said.split_whitespace().collect::<Vec<_>>().join(" ")
        )));
    }
    read(&output)
}
