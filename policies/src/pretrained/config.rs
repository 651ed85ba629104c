//! Reading a model's settings, and refusing those that are not supported.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Caused;

/// No model has more layers, or a longer axis.
const MOST_LAYERS: usize = 256;
const LONGEST: usize = 1 << 20;

/// Refuses a setting that is given and is not the one supported.
pub(super) fn require(config: &Value, key: &str, supported: Value) -> Caused<()> {
    match &config[key] {
        found if found.is_null() || *found == supported => Ok(()),
        found => Err(format!("its `{key}` is {found}, and only {supported} is supported")),
    }
}

/// Reads some settings of a `config.json` that has been read already.
pub(super) fn settings<T: DeserializeOwned>(config: &Value) -> Caused<T> {
    rollcage_contract::settings::read(config).map_err(|fault| format!("in `config.json`, {fault}"))
}

/// Refuses sizes of a `config.json` that no model has.
pub(super) fn check_sizes(layers: usize, lengths: &[usize]) -> Caused<()> {
    let fit =
        (1..=MOST_LAYERS).contains(&layers) && lengths.iter().all(|length| (1..=LONGEST).contains(length));
    fit.then_some(()).ok_or_else(|| "its `config.json` has a size that is zero, or far too large".to_owned())
}

/// `config` over the `defaults`, which transformers leaves out of the file.
pub(super) fn filled(config: &Value, mut defaults: Value) -> Value {
    let given = config.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    given.for_each(|(key, value)| defaults[key] = value.clone());
    defaults
}

/// Each channel's mean and deviation in the images of a model's training, on a scale of 0 to 1.
#[derive(Clone, Copy)]
pub(super) struct Pixels {
    pub(super) mean: [f64; 3],
    pub(super) deviation: [f64; 3],
}

impl Pixels {
    pub(super) fn new(mean: [f64; 3], deviation: [f64; 3]) -> Caused<Self> {
        if deviation.iter().any(|deviation| *deviation <= 0.0) {
            return Err(format!("its pixels' deviation, {deviation:?}, is not positive"));
        }
        Ok(Self { mean, deviation })
    }

    /// From transformers' `preprocessor_config.json`.
    pub(super) fn of_preprocessor(steps: &Value) -> Caused<Self> {
        #[derive(Deserialize)]
        struct Steps {
            image_mean: [f64; 3],
            image_std: [f64; 3],
        }
        require(steps, "do_normalize", json!(true))?;
        require(steps, "do_rescale", json!(true))?;
        require(steps, "rescale_factor", json!(1.0 / 255.0))?;
        let Steps { image_mean, image_std } = rollcage_contract::settings::read(steps)
            .map_err(|fault| format!("in `preprocessor_config.json`, {fault}"))?;
        Self::new(image_mean, image_std)
    }
}
