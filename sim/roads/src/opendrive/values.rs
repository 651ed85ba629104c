//! Attributes and small records, checked.

use rollcage_scene::xml::Element;
use rollcage_scene::{Error, Origin};

use crate::curve::Cubic;
use crate::network::Records;

/// Each unit of speed, in m/s.
const UNITS: [(&str, f64); 3] = [("m/s", 1.0), ("km/h", 1.0 / 3.6), ("mph", 0.447_04)];

/// An element's id, and where it is written, with that id in place of its name.
pub(super) fn identity(element: &Element) -> Result<(String, Origin), Error> {
    let id = element.required("id")?.trim();
    let origin = Origin { element: format!("<{} id=\"{id:.40}\">", element.tag), ..element.origin.clone() };
    Ok((id.to_owned(), origin))
}

/// The children's children that have these tags.
pub(super) fn nested<'a>(
    element: &'a Element,
    outer: &'a str,
    inner: &'a str,
) -> impl Iterator<Item = &'a Element> {
    element.all(outer).flat_map(move |outer| outer.all(inner))
}

/// Fails if there are more than `most` of something in an element.
pub(super) fn limit(origin: &Origin, count: usize, most: usize, noun: &str) -> Result<(), Error> {
    if count > most {
        Err(origin.error(format!("it has {count} {noun}, and the most is {most}")))
    } else {
        Ok(())
    }
}

/// A number that must be there.
pub(super) fn number(element: &Element, name: &str) -> Result<f64, Error> {
    element.needed(name).map(|[value]| value)
}

/// A number that must be there, and within a range.
pub(super) fn within(element: &Element, name: &str, [least, most]: [f64; 2]) -> Result<f64, Error> {
    match number(element, name)? {
        value if (least..=most).contains(&value) => Ok(value),
        value => {
            Err(element.origin.error(format!("`{name}` is {value:?}, and must be from {least} to {most}")))
        }
    }
}

pub(super) fn lane_id(element: &Element, name: &str) -> Result<i32, Error> {
    match within(element, name, [-1e6, 1e6])? {
        id if id.fract() == 0.0 => Ok(id as i32),
        id => Err(element.origin.error(format!("`{name}` is {id}, and must be a whole number"))),
    }
}

/// The meaning of an attribute that is one of some words, in any letter case.
pub(super) fn choice<T: Copy>(
    element: &Element,
    name: &str,
    choices: &[(&str, T)],
) -> Result<Option<T>, Error> {
    let Some(text) = element.get(name).map(str::trim).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    found.map(|(_, meaning)| Some(*meaning)).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
        element
            .origin
            .error(format!("`{name}` is `{text:.40}`"))
            .help(format!("the choices are {}", words.join(", ")))
    })
}

/// An attribute in lower case. It is empty if it is not there.
pub(super) fn word(element: &Element, name: &str) -> String {
    element.get(name).unwrap_or_default().trim().to_ascii_lowercase()
}

/// Which end of a road a link leads to.
pub(super) fn contact(element: &Element) -> Result<Option<usize>, Error> {
    choice(element, "contactPoint", &[("start", 0), ("end", 1)])
}

/// The coefficients `a` to `d`, each followed by a suffix. One that is not there is zero.
pub(super) fn cubic(element: &Element, suffix: &str) -> Result<Cubic, Error> {
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| element.number(&format!("{name}{suffix}")));
    Ok(Cubic([a?, b?, c?, d?].map(Option::unwrap_or_default)))
}

/// Records that start at their `s`, or at their `sOffset` from `base`.
pub(super) fn records<'a, T>(
    elements: impl Iterator<Item = &'a Element>,
    base: f64,
    read: impl Fn(&Element) -> Result<T, Error>,
) -> Result<Records<T>, Error> {
    let start = |element: &Element| {
        Ok::<_, Error>(element.number("sOffset")?.or(element.number("s")?).unwrap_or(0.0))
    };
    elements.map(|element| Ok((base + start(element)?, read(element)?))).collect()
}

/// The limit of a `<speed>`, in m/s. Writers put zero or less where there is none.
pub(super) fn speed(element: &Element) -> Result<Option<f64>, Error> {
    if matches!(&*word(element, "max"), "no limit" | "undefined" | "") {
        return Ok(None);
    }
    let unit = choice(element, "unit", &UNITS)?.unwrap_or(1.0);
    Ok(Some(number(element, "max")? * unit).filter(|limit| *limit > 0.0))
}
