//! Sentences as the numbers of their words.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::pretrained::{TextModel, tokenize};
use crate::{Error, Result};

/// The numbers of the padding after a sentence and of a word that training never saw. Known words follow.
const PADDING: i32 = -1;
const UNKNOWN: usize = 0;
/// A sentence may be this many words, or tokens, longer than the longest in training.
const SPARE_WORDS: usize = 6;

/// The words that a policy knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Vocabulary {
    #[serde(flatten)]
    known: Known,
    /// How many words a sentence is padded to.
    pub(super) length: usize,
    /// What is added to a sentence that does not end with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ending: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Known {
    /// In lower case, in alphabetical order.
    Words(Vec<String>),
    /// A pretrained model's, as JSON.
    Tokenizer(String),
}

fn words(sentence: &str) -> impl Iterator<Item = String> {
    sentence
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

impl Known {
    /// Each sentence's numbers, with no padding.
    fn numbers(&self, sentences: &[String]) -> Result<Vec<Vec<i32>>> {
        match self {
            Self::Words(known) => {
                let number =
                    |word: String| known.binary_search(&word).map_or(UNKNOWN, |at| UNKNOWN + 1 + at) as i32;
                Ok(sentences.iter().map(|sentence| words(sentence).map(number).collect()).collect())
            }
            Self::Tokenizer(json) => {
                let mut rows = tokenize(json, sentences)?;
                rows.iter_mut().for_each(|row| row.retain(|token| *token != PADDING));
                Ok(rows)
            }
        }
    }
}

impl Vocabulary {
    /// For these sentences: their own words, or the tokens of a model.
    pub(super) fn of(sentences: &[String], model: Option<&TextModel>) -> Self {
        let own = || sentences.iter().flat_map(|sentence| words(sentence)).collect::<BTreeSet<_>>();
        let known = match model {
            Some(model) => Known::Tokenizer(model.tokenizer().to_owned()),
            None => Known::Words(own().into_iter().collect()),
        };
        // `numbers` names a sentence that cannot be read, or is too long for the model, before any is used.
        let longest = known.numbers(sentences).iter().flatten().map(Vec::len).max().unwrap_or(0);
        let length = (longest + SPARE_WORDS).min(model.map_or(usize::MAX, TextModel::most_tokens));
        Self { known, length, ending: None }
    }

    pub(crate) fn of_tokenizer(json: &str, length: usize, ending: Option<String>) -> Self {
        Self { known: Known::Tokenizer(json.to_owned()), length, ending }
    }

    /// How many numbers its own words have. A model's tokens have none of them.
    pub(super) fn count(&self) -> usize {
        if let Known::Words(known) = &self.known { UNKNOWN + 1 + known.len() } else { 0 }
    }

    /// The numbers of each sentence's words, one sentence after another.
    pub(crate) fn numbers(&self, sentences: &[String]) -> Result<Vec<f64>> {
        let mut numbers = Vec::with_capacity(sentences.len() * self.length);
        let ending = self.ending.as_deref().unwrap_or_default();
        let ended =
            |sentence: &String| format!("{}{ending}", sentence.strip_suffix(ending).unwrap_or(sentence));
        let ended: Vec<String> = sentences.iter().map(ended).collect();
        for (sentence, mut own) in sentences.iter().zip(self.known.numbers(&ended)?) {
            if own.len() > self.length {
                let (found, most) = (own.len(), self.length);
                let unit = if matches!(self.known, Known::Words(_)) { "words" } else { "tokens" };
                return Err(Error::Unsupported(format!(
                    "the instruction {sentence:?} has {found} {unit}, and the policy reads at most {most}"
                )));
            }
            own.resize(self.length, PADDING);
            numbers.extend(own.into_iter().map(f64::from));
        }
        Ok(numbers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_numbered_whatever_their_case_and_a_long_sentence_is_refused() {
        let vocabulary = Vocabulary::of(&["Put it down.".to_owned(), "lift it".to_owned()], None);
        let numbers = vocabulary.numbers(&["LIFT the crème, put-down".to_owned()]).unwrap();
        assert_eq!(numbers, [3.0, 0.0, 0.0, 4.0, 1.0, -1.0, -1.0, -1.0, -1.0]);
        let error = vocabulary.numbers(&["it ".repeat(10)]).unwrap_err().to_string();
        assert!(error.ends_with("has 10 words, and the policy reads at most 9"), "{error}");
    }
}
