//! The paths in a scenario, each of which starts from the folder of the file that names it.

use std::path::{Path, PathBuf};

use rollcage_roads::Layout;
use serde_json::{Map, Value};

use super::shipped;

/// The table that leads from the path of a model's file to a copy of it.
pub(super) const COPIES: &str = "copies";

/// Makes each path of one layer hold in any folder. Returns those of models, meshes and maps.
pub(super) fn anchor_all(layer: &mut Map<String, Value>, folder: &Path) -> Vec<String> {
    let (mut files, place) = (Vec::new(), |path: &mut String| *path = anchor(folder, Path::new(path)));
    layer.get_mut("start_from").into_iter().flat_map(strings).for_each(place);
    for (name, table) in
        layer.iter_mut().filter_map(|(name, table)| Some((name.as_str(), table.as_object_mut()?)))
    {
        let objects = match name {
            "robot" => vec![table],
            "scene" | "textures" => table.values_mut().filter_map(Value::as_object_mut).collect(),
            "tabletop" => {
                let objects = table.get_mut("objects").and_then(Value::as_object_mut).into_iter().flatten();
                objects.filter_map(|(_, object)| object.as_object_mut()).collect()
            }
            COPIES => {
                table.values_mut().flat_map(strings).for_each(|path| *path = anchor(folder, Path::new(path)));
                continue;
            }
            "map" => {
                let is_file =
                    |source: &&mut String| Layout::parse(source).is_none() || folder.join(source).is_file();
                for source in table.get_mut("source").into_iter().flat_map(strings).filter(is_file) {
                    place(source);
                    files.push(source.clone());
                }
                continue;
            }
            "clone" | "demonstrations" => {
                let datasets = table.get_mut("datasets").and_then(Value::as_object_mut).into_iter().flatten();
                datasets.filter_map(|(_, dataset)| dataset.get_mut("path")).flat_map(strings).for_each(place);
                continue;
            }
            "distill" => {
                table.get_mut("from").into_iter().flat_map(strings).for_each(place);
                continue;
            }
            "teacher" => {
                anchor_all(table, folder);
                continue;
            }
            "splits" => {
                table
                    .values_mut()
                    .filter_map(Value::as_object_mut)
                    .for_each(|split| drop(anchor_all(split, folder)));
                continue;
            }
            "image_rewards" => {
                for reward in table.values_mut() {
                    reward.pointer_mut("/classifier/path").into_iter().flat_map(strings).for_each(place);
                    reward
                        .get_mut("model")
                        .into_iter()
                        .flat_map(strings)
                        .for_each(|model| anchor_pretrained(folder, model));
                }
                continue;
            }
            "policy" => {
                let model = table.get_mut("vla").and_then(|vla| vla.get_mut("model"));
                model.into_iter().flat_map(strings).for_each(|model| anchor_pretrained(folder, model));
                let keys = table.get_mut("encoder").and_then(Value::as_object_mut).into_iter().flatten();
                let models = keys.filter(|(key, _)| ["image_model", "text_model"].contains(&key.as_str()));
                models
                    .flat_map(|(_, model)| strings(model))
                    .for_each(|model| anchor_pretrained(folder, model));
                continue;
            }
            _ => continue,
        };
        for (key, value) in objects
            .into_iter()
            .flatten()
            .filter(|(key, _)| ["file", "files", "packages", "texture"].contains(&key.as_str()))
        {
            for path in strings(value) {
                *path = if key == "file" {
                    anchor_model(folder, Path::new(path))
                } else {
                    anchor(folder, Path::new(path))
                };
                files.push(path.clone());
            }
        }
    }
    files
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

/// A file, or the shipped model of that name if there is no such file.
pub(super) fn anchor_model(folder: &Path, path: &Path) -> String {
    let shipped = shipped::model(&path.to_string_lossy()).filter(|_| !folder.join(path).is_file());
    shipped.unwrap_or_else(|| anchor(folder, path))
}

/// What has the form OWNER/MODEL, and is not in `folder`, stays a name on Hugging Face.
fn anchor_pretrained(folder: &Path, model: &mut String) {
    let is_name = model.matches('/').count() == 1 && !model.starts_with('.');
    if !model.is_empty() && (!is_name || folder.join(&model).exists()) {
        *model = anchor(folder, Path::new(model));
    }
}

fn anchor(folder: &Path, path: &Path) -> String {
    let whole = || -> PathBuf {
        let folder = Path::new(".").join(folder);
        folder.canonicalize().unwrap_or(folder).join(path)
    };
    match path.to_string_lossy() {
        text if path.starts_with(shipped::FOLDER) => text.into_owned(),
        text if folder == Path::new(shipped::FOLDER) => format!("{}/{text}", shipped::FOLDER),
        _ => whole().to_string_lossy().into_owned(),
    }
}
