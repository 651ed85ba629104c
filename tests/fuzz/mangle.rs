//! Slips of the hand and of other programs.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: &[&str] = &[
    "0",
    "-0",
    "1",
    "-1",
    "2",
    "3",
    "0.5",
    "-0.5",
    "100",
    "1e4",
    "-1e4",
    "1e9",
    "1e-9",
    "1e30",
    "-1e30",
    "1e-30",
    "1e300",
    "-1e308",
    "1e-320",
    "2147483648",
    "18446744073709551616",
    "nan",
    "inf",
    "",
];
const MARKS: &[&str] =
    &["", " ", "\n", "\"", "'", "<", ">", "/", ",", ";", "#", "é", "\u{feff}", "\0", "&amp;", "[", "("];

/// Where the parts of one kind are in a text.
type Finder<'a> = &'a dyn Fn(&str) -> Vec<Range<usize>>;

pub(crate) fn pick<'a, T>(random: &mut Rng, all: &'a [T]) -> &'a T {
    &all[random.usize(..all.len())]
}

pub(crate) fn number(random: &mut Rng) -> &'static str {
    pick::<&str>(random, NUMBERS)
}

/// The longest runs of letters that pass a test.
fn runs(text: &str, belongs: impl Fn(char) -> bool) -> Vec<Range<usize>> {
    let runs = text.split(|letter| !belongs(letter)).filter(|run| !run.is_empty());
    let place = |run: &str| run.as_ptr() as usize - text.as_ptr() as usize;
    runs.map(|run| place(run)..place(run) + run.len()).collect()
}

/// Changes a number, a line or a letter.
pub(crate) fn text(text: &mut String, random: &mut Rng) {
    let mut places = match random.u8(..8) {
        0 => runs(text, |letter| letter != '\n'),
        1 => text.char_indices().map(|(at, letter)| at..at + letter.len_utf8()).collect(),
        _ => {
            let mut numbers = runs(text, |letter| letter.is_ascii_digit() || "-.".contains(letter));
            numbers.retain(|run| text[run.clone()].parse::<f64>().is_ok());
            return random
                .choice(numbers)
                .into_iter()
                .for_each(|run| text.replace_range(run, number(random)));
        }
    };
    random.shuffle(&mut places);
    if let [place, other, ..] = &places[..] {
        let new = if random.bool() { &text[other.clone()] } else { *pick(random, MARKS) }.to_owned();
        text.replace_range(place.clone(), &new);
    }
}

/// The same, or a change that leaves XML well formed. Its new parts come from `others`.
pub(crate) fn xml(document: &mut String, others: &str, random: &mut Rng) {
    let spans = |text: &str, start: &str, end: &str| -> Vec<Range<usize>> {
        let span = |(at, _)| Some(at..at + start.len() + text[at + start.len()..].find(end)? + end.len());
        text.match_indices(start).filter_map(span).collect()
    };
    let values = |text: &str| spans(text, "=\"", "\"");
    let attributes = |text: &str| {
        let named = |value: Range<usize>| Some(text[..value.start].rfind(' ')?..value.end);
        values(text).into_iter().filter_map(named).collect::<Vec<_>>()
    };
    let leaves = |text: &str| {
        spans(text, "<", ">").into_iter().filter(|tag| text[tag.clone()].ends_with("/>")).collect()
    };
    let kinds: [Finder<'_>; 3] = [&values, &attributes, &leaves];
    let Some(kind) = kinds.get(random.usize(..6)) else { return text(document, random) };
    let Some(place) = random.choice(kind(document)) else { return };

    // A part is likelier to be accepted where one that starts alike has stood.
    let own = &document[place.clone()];
    let start = own.split_inclusive(['=', ' ']).find(|word| word.len() > 1).filter(|_| random.u8(..4) > 0);
    let mut parts: Vec<&str> = kind(others).into_iter().map(|part| &others[part]).collect();
    if let Some(start) = start.filter(|start| parts.iter().any(|part| part.starts_with(start))) {
        parts.retain(|part| part.starts_with(start));
    }
    let new = match random.u8(..4) {
        0 => String::new(),
        1 => [own, *pick(random, &parts)].concat(),
        _ => (*pick(random, &parts)).to_owned(),
    };
    document.replace_range(place, &new);
}

/// One of some documents, with up to three changes.
pub(crate) fn one_of(documents: &[&str], random: &mut Rng) -> Vec<u8> {
    let mut document = (*pick(random, documents)).to_owned();
    let others = if random.bool() { document.clone() } else { documents.concat() };
    (0..random.u8(1..=3)).for_each(|_| xml(&mut document, &others, random));
    document.into_bytes()
}
