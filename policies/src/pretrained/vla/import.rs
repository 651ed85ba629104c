//! Reading a policy as LeRobot saves it.

use std::path::Path;

use rollcage_kernels::Snapshot;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use super::{backbone_key, family};
use crate::Result;
use crate::pretrained::config::require;
use crate::pretrained::source::Source;
use crate::pretrained::tensors::Tensors;
use crate::pretrained::{Caused, load, tokens};
use crate::vla::{ACTION, Description, Published, STATE};

pub(super) const PIPELINES: [&str; 2] = ["policy_preprocessor", "policy_postprocessor"];
pub(super) const NORMALIZERS: [&str; 2] = ["normalizer_processor", "unnormalizer_processor"];
pub(super) const RENAMER: &str = "rename_observations_processor";
pub(super) const TOKENIZER: &str = "tokenizer_processor";
const NEW_LINE: &str = "smolvla_new_line_processor";
/// The steps that change no number.
const IDLE: [&str; 2] = ["to_batch_processor", "device_processor"];

fn steps(pipeline: &Value) -> impl Iterator<Item = &Value> {
    pipeline["steps"].as_array().into_iter().flatten()
}

fn step<'a>(pipeline: &'a Value, name: &str) -> Option<&'a Value> {
    steps(pipeline).find(|step| step["registry_name"] == name)
}

fn pipeline(source: &Source, name: &str) -> Caused<Value> {
    let pipeline: Value = source.json(&format!("{name}.json")).map_err(|cause| {
        format!("{cause}; a checkpoint from before LeRobot 0.4 must first go through its migrate_policy_normalization.py")
    })?;
    if !pipeline["steps"].is_array() {
        return Err(format!("`{name}.json` has no list of `steps`"));
    }
    let known = || NORMALIZERS.iter().chain(&IDLE).chain(&[RENAMER, TOKENIZER, NEW_LINE]);
    let is_foreign = |step: &&Value| {
        known().all(|name| step["registry_name"] != *name) && step["config"]["enabled"] != false
    };
    if let Some(step) = steps(&pipeline).find(is_foreign) {
        let step = step.get("registry_name").unwrap_or(&step["class"]);
        return Err(format!("`{name}.json` has the step {step}, which is not supported"));
    }
    Ok(pipeline)
}

/// A model that a checkpoint names: a folder, from the checkpoint's own or else from here, or a name on the hub.
fn named<T>(source: &Source, name: &Value, read: impl FnOnce(&Source) -> Caused<T>) -> Caused<T> {
    let name = name.as_str().ok_or("it names no backbone, or no tokenizer")?;
    let other = match source {
        Source::Folder(folder) if folder.join(name).is_dir() => Ok(Source::Folder(folder.join(name))),
        _ => Source::open(name),
    };
    other.and_then(|other| read(&other)).map_err(|cause| format!("it builds on {name}, and {cause}"))
}

/// The features of one type, each with its shape.
fn features<'a>(config: &'a Value, kind: &'a str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let all = ["input_features", "output_features"]
        .into_iter()
        .filter_map(|side| config[side].as_object())
        .flatten();
    all.filter(move |(_, feature)| feature["type"] == kind).map(|(name, feature)| (name, &feature["shape"]))
}

/// Each value's centre and spread, whichever way the step scales the feature.
fn statistics(
    source: &Source,
    step: Option<&Value>,
    (feature, kind): (&str, &str),
    size: usize,
) -> Caused<Vec<[f64; 2]>> {
    let step = step.ok_or(format!("no step of its processors scales `{feature}`"))?;
    let (mode, config) = (step["config"]["norm_map"][kind].as_str().unwrap_or("IDENTITY"), &step["config"]);
    let keys = config["normalize_observation_keys"].as_array().filter(|_| feature == STATE);
    let names = match mode {
        _ if mode == "IDENTITY" || keys.is_some_and(|keys| !keys.contains(&json!(feature))) => {
            return Ok(vec![[0.0, 1.0]; size]);
        }
        "MEAN_STD" => ["mean", "std"],
        "MIN_MAX" => ["min", "max"],
        "QUANTILES" => ["q01", "q99"],
        "QUANTILE10" => ["q10", "q90"],
        other => return Err(format!("it scales `{feature}` by {other}, which is not supported")),
    };
    let file = step["state_file"].as_str().filter(|file| Path::new(file).file_name() == Some(file.as_ref()));
    let file = file.ok_or(format!("it has no statistics of `{feature}`"))?;
    let (bytes, path) =
        source.read(file).map_err(|_| format!("it has no `{file}`, with the statistics of `{feature}`"))?;
    let tensors = SafeTensors::deserialize(&bytes)
        .map_err(|error| format!("{} is damaged ({error})", path.display()))?;
    let read = |name: &str| {
        let name = format!("{feature}.{name}");
        let view = tensors.tensor(&name).map_err(|_| format!("`{file}` lacks the statistics `{name}`"))?;
        let values: Vec<f32> = bytemuck::pod_collect_to_vec(view.data());
        let is_sound = view.dtype() == Dtype::F32
            && values.len() == size
            && values.iter().all(|value| value.is_finite());
        is_sound
            .then_some(values)
            .ok_or(format!("the statistics `{name}` are not {size} finite numbers in f32"))
    };
    let pairs = read(names[0])?
        .into_iter()
        .zip(read(names[1])?)
        .map(|(first, second)| [first, second].map(f64::from));
    Ok(pairs
        .map(
            |[low, high]| {
                if mode == "MEAN_STD" { [low, high] } else { [0.5 * (low + high), 0.5 * (high - low)] }
            },
        )
        .collect())
}

/// All of a checkpoint but its weights.
pub(crate) fn describe(name: &str, shifted_patches: bool) -> Result<Description> {
    load(name, |source| {
        let config: Value = source.json("config.json")?;
        let key = backbone_key(&config)?;
        require(&config, "use_peft", json!(false))
            .map_err(|cause| format!("{cause}; merge its adapters first"))?;
        let backbone = named(source, &config[key], |backbone| backbone.json("config.json"))?;
        let pipelines = [pipeline(source, PIPELINES[0])?, pipeline(source, PIPELINES[1])?];
        let reading = step(&pipelines[0], TOKENIZER).ok_or("its preprocessor has no tokenizer")?;
        // LeRobot 0.7 names its own copy of the backbone's tokenizer.
        let owner =
            if reading["artifacts"].is_null() { &reading["config"]["tokenizer_name"] } else { &config[key] };
        let (tokenizer, reading) =
            (named(source, owner, |other| tokens::read(other, usize::MAX, false))?, &reading["config"]);
        let (length, marks) = (
            reading["max_length"].as_u64().unwrap_or(512).clamp(1, 4096) as usize,
            tokens::marks(&tokenizer),
        );
        let model = Published { config, backbone, pipelines, marks, shifted_patches };
        let sizes = family(&model)?.sizes();
        tokens::check(&tokenizer, sizes.words)?;

        let scalers = [0, 1].map(|side| step(&model.pipelines[side], NORMALIZERS[side]));
        scalers[0]
            .map_or(Ok(()), |step| require(&step["config"]["norm_map"], "VISUAL", json!("IDENTITY")))?;
        let own = |side: usize, feature: (&str, &str)| {
            let size = features(&model.config, feature.1)
                .find(|found| found.0 == feature.0)
                .and_then(|found| found.1[0].as_u64());
            let size =
                size.filter(|size| *size <= 4096).ok_or(format!("it has no feature `{}`", feature.0))?;
            statistics(source, scalers[side], feature, size as usize)
        };
        let renamed =
            step(&model.pipelines[0], RENAMER).and_then(|step| step["config"]["rename_map"].as_object());
        let renamed = renamed
            .into_iter()
            .flatten()
            .filter_map(|(old, new)| Some((old.clone(), new.as_str()?.to_owned())));
        let cameras = features(&model.config, "VISUAL").map(|camera| camera.0.clone());
        Ok(Description {
            statistics: own(0, (STATE, "STATE")).and_then(|state| Ok([state, own(1, (ACTION, "ACTION"))?])),
            cameras: cameras.filter(|name| !name.contains(".empty_camera_")).collect(),
            renamed: renamed.collect(),
            ending: step(&model.pipelines[0], NEW_LINE).map(|_| "\n".to_owned()),
            model,
            sizes,
            tokenizer,
            length,
        })
    })
}

/// Every tensor of a checkpoint.
pub(crate) fn weights(name: &str, model: &Published) -> Result<Snapshot> {
    load(name, |source| {
        let entries = family(model)?.entries();
        Tensors::read(source, "", &[], |file| file.take_all(entries.iter().map(|(entry, ..)| entry)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_processor_without_a_list_of_steps_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let read = |content: Value| {
            std::fs::write(folder.path().join("processor.json"), content.to_string()).unwrap();
            pipeline(&Source::Folder(folder.path().to_owned()), "processor")
        };
        assert!(read(json!({ "steps": [] })).is_ok());
        for content in [json!({}), json!({ "steps": {} }), json!([])] {
            assert_eq!(read(content).unwrap_err(), "`processor.json` has no list of `steps`");
        }
    }
}
