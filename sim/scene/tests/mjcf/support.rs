//! Models from text.

use std::path::{Path, PathBuf};

use rollcage_scene::{Error, Import, Model, Scene, Source};

/// A body with a hinge `j`, a geom `g` and a site `s`.
pub(crate) const PENDULUM: &str = r#"<worldbody><body name="b"><joint name="j"/><geom name="g" size="0.1"/><site name="s"/></body></worldbody>"#;

pub(crate) fn in_memory(files: &[(&str, &[u8])]) -> Import {
    Import {
        source: Source::memory(files.iter().map(|(path, bytes)| (path, bytes.to_vec()))),
        ..Import::default()
    }
}

/// `sections` is what goes inside `<mujoco>`.
pub(crate) fn scene_with(sections: &str, import: Import) -> Result<Scene, Error> {
    let text = format!("<mujoco>{sections}</mujoco>");
    Scene::load(
        "model.xml",
        &Import { source: in_memory(&[("model.xml", text.as_bytes())]).source, ..import },
    )
}

pub(crate) fn scene(sections: &str) -> Scene {
    scene_with(sections, Import::default()).unwrap()
}

pub(crate) fn compile(sections: &str) -> Result<Model, Error> {
    scene_with(sections, Import::default())?.compile()
}

pub(crate) fn model(sections: &str) -> Model {
    compile(sections).unwrap()
}

pub(crate) fn world(contents: &str) -> String {
    format!("<worldbody>{contents}</worldbody>")
}

pub(crate) fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The XML files of a folder, of which there must be some.
pub(crate) fn models_in(folder: &Path) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> =
        files.filter(|path| path.extension().is_some_and(|kind| kind == "xml")).collect();
    assert!(!files.is_empty(), "no models in {}", folder.display());
    files.sort();
    files
}

#[track_caller]
pub(crate) fn assert_near<'a>(found: impl IntoIterator<Item = &'a f64>, expected: &[f64]) {
    let found: Vec<f64> = found.into_iter().copied().collect();
    let is_near =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9);
    assert!(is_near, "found {found:?}, expected {expected:?}");
}
