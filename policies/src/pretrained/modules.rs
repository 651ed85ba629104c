//! What sentence-transformers does around a model's transformer.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Caused;
use super::source::Source;

pub(super) struct Modules {
    /// Whether a sentence is the mean of its tokens. If not, it is the first.
    pub(super) takes_mean: bool,
    pub(super) normalizes: bool,
    /// Whether text is put in lower case before its tokenizer reads it.
    pub(super) lowers: bool,
    /// Beyond this many tokens, sentence-transformers would cut a sentence short.
    pub(super) most_tokens: usize,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

#[derive(Deserialize)]
struct Reading {
    max_seq_length: Option<usize>,
    do_lower_case: Option<bool>,
}

impl Modules {
    pub(super) fn describe(source: &Source) -> Caused<Self> {
        let modules: Vec<Module> = source.json("modules.json")?;
        let classes: Vec<&str> =
            modules.iter().filter_map(|module| module.class.rsplit('.').next()).collect();
        if !matches!(classes[..], ["Transformer", "Pooling"] | ["Transformer", "Pooling", "Normalize"]) {
            return Err(format!(
                "its modules are {classes:?}, and only Transformer, Pooling and Normalize are supported"
            ));
        }
        let (transformer, pooling) = (&modules[0].path, &modules[1].path);
        if !transformer.is_empty()
            || pooling.is_empty()
            || !pooling.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        {
            return Err(format!(
                "its modules are in {transformer:?} and {pooling:?}; the transformer must be in the model's own \
                 folder, and the pooling in one within it"
            ));
        }

        // Newer versions name the mode, and older ones have a switch for each.
        let pooling: Map<String, Value> = source.json(&format!("{pooling}/config.json"))?;
        let switches = pooling.iter().filter(|(_, value)| **value == true);
        let modes: Vec<&str> = match pooling.get("pooling_mode") {
            Some(Value::Array(modes)) => modes.iter().filter_map(Value::as_str).collect(),
            Some(Value::String(mode)) => vec![mode],
            _ => switches.filter_map(|(key, _)| key.strip_prefix("pooling_mode_")).collect(),
        };
        let takes_mean = match modes[..] {
            ["mean" | "mean_tokens"] => true,
            ["cls" | "cls_token"] => false,
            _ => return Err(format!("its pooling is {modes:?}, and only mean and cls are supported")),
        };
        let Reading { max_seq_length, do_lower_case } = source.json("sentence_bert_config.json")?;
        if max_seq_length == Some(0) {
            return Err("its `max_seq_length` cannot be 0".to_owned());
        }
        Ok(Self {
            takes_mean,
            normalizes: modules.len() == 3,
            lowers: do_lower_case == Some(true),
            most_tokens: max_seq_length.unwrap_or(usize::MAX),
        })
    }
}
