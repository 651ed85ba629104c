//! Sentences as token numbers.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tokenizers::Tokenizer;

use super::Caused;
use super::source::Source;
use crate::{Error, Result};

/// The number that fills a sentence up.
const PADDING: i32 = -1;

/// Each sentence's token numbers by a `tokenizer.json`, padded with −1 to the longest. None is cut short.
pub fn tokenize(tokenizer_json: &str, sentences: &[impl AsRef<str>]) -> Result<Vec<Vec<i32>>> {
    let tokenizer = parse(tokenizer_json).map_err(Error::Unsupported)?;
    let numbers = |sentence: &str| {
        let failed = |error| Error::Unsupported(format!("cannot tokenize {sentence:?}: {error}"));
        let encoding = tokenizer.encode_fast(sentence, true).map_err(failed)?;
        encoding.get_ids().iter().map(|id| i32::try_from(*id).map_err(|error| failed(error.into()))).collect()
    };
    let mut rows: Vec<Vec<i32>> =
        sentences.iter().map(|sentence| numbers(sentence.as_ref())).collect::<Result<_>>()?;
    let longest = rows.iter().map(Vec::len).max().unwrap_or(0);
    rows.iter_mut().for_each(|row| row.resize(longest, PADDING));
    Ok(rows)
}

fn parse(json: &str) -> Caused<Tokenizer> {
    let unreadable = |error| format!("cannot read the tokenizer: {error}");
    // Not `from_bytes`, which is generic, and would compile the whole reader again in this crate.
    let mut tokenizer: Tokenizer = json.parse().map_err(unreadable)?;
    tokenizer.with_padding(None).with_truncation(None).map_err(unreadable)?;
    Ok(tokenizer)
}

/// A model's tokenizer, which must give only numbers below `count`. With `lowers`, it reads text in lower case.
pub(super) fn read(source: &Source, count: usize, lowers: bool) -> Caused<String> {
    let mut all: serde_json::Map<String, Value> = source.json("tokenizer.json")?;
    if lowers {
        let own = all.get("normalizer").filter(|own| !own.is_null()).cloned();
        let both: Vec<Value> = std::iter::once(json!({"type": "Lowercase"})).chain(own).collect();
        all.insert("normalizer".to_owned(), json!({"type": "Sequence", "normalizers": both}));
    }
    let text = Value::Object(all).to_string();
    check(&text, count).map(|()| text)
}

/// Fails unless a tokenizer gives only numbers below `count`.
pub(super) fn check(json: &str, count: usize) -> Caused<()> {
    match parse(json)?.get_vocab(true).into_values().max() {
        Some(last) if last as usize >= count => {
            Err(format!("its tokenizer has the token {last}, but its `vocab_size` is {count}"))
        }
        _ => Ok(()),
    }
}

/// The numbers of the tokens that were added to a tokenizer's vocabulary.
pub(super) fn marks(json: &str) -> BTreeMap<String, i64> {
    let all: Value = serde_json::from_str(json).unwrap_or_default();
    let added = all["added_tokens"].as_array().into_iter().flatten();
    added.filter_map(|token| Some((token["content"].as_str()?.to_owned(), token["id"].as_i64()?))).collect()
}
