//! XML as a tree whose elements know their file and line.
//!
//! It is as lenient as the parsers that robot files are written against: a comment may hold `--` or
//! come before the declaration, and a namespace need not be declared.

use std::path::Path;
use std::sync::Arc;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::{Error, Origin};

/// The deepest nesting of elements.
pub(crate) const MOST_DEPTH: usize = 256;
/// The most elements in a file.
pub(crate) const MOST_ELEMENTS: usize = 1_000_000;
const MOST_ATTRIBUTES: usize = 256;
/// No number may be larger, so that products of several stay finite in single precision.
const LARGEST: f64 = 1e30;

/// An element, with all that is within it.
#[derive(Clone, Debug)]
pub struct Element {
    /// With its namespace prefix, if it has one.
    pub tag: String,
    pub(crate) attributes: Vec<(String, String)>,
    /// In the file's order.
    pub children: Vec<Element>,
    /// The text directly within it, with its entities resolved.
    pub text: String,
    /// Where it is written.
    pub origin: Origin,
}

impl Element {
    /// The root of a document. `path` is for messages.
    pub fn parse(text: &str, path: &Path) -> Result<Self, Error> {
        let file: Arc<Path> = path.into();
        let breaks: Vec<u64> = text.match_indices('\n').map(|(at, _)| at as u64).collect();
        let origin = |at: u64| {
            let line = breaks.partition_point(|end| *end < at) as u32 + 1;
            Origin { file: Some(file.clone()), line: Some(line), element: String::new() }
        };
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut open, mut root, mut count) = (Vec::<Self>::new(), None, 0);
        loop {
            let at = reader.buffer_position();
            let event = reader.read_event().map_err(|error| {
                let help = "check the tags and quotes here, and that the file is whole";
                origin(reader.error_position()).error(format!("not well-formed XML: {error}")).help(help)
            })?;
            match event {
                Event::Start(start) => {
                    count += 1;
                    if root.is_some() {
                        return Err(origin(at).error("an element follows the end of the top-level one"));
                    }
                    if open.len() >= MOST_DEPTH {
                        return Err(
                            origin(at).error(format!("elements are nested more than {MOST_DEPTH} deep"))
                        );
                    }
                    if count > MOST_ELEMENTS {
                        return Err(origin(at).error(format!("there are more than {MOST_ELEMENTS} elements")));
                    }
                    open.push(Self::start(&start, origin(at))?);
                }
                Event::End(_) => match (open.pop(), open.last_mut()) {
                    (Some(child), Some(parent)) => parent.children.push(child),
                    (element, _) => root = element,
                },
                Event::Text(text) if !text.trim().is_empty() => add_text(&mut open, &text),
                Event::CData(text) if !text.trim().is_empty() => add_text(&mut open, &text),
                Event::GeneralRef(name) => add_text(&mut open, &resolved(&format!("&{};", &*name))),
                Event::Eof => break,
                _ => {}
            }
        }
        if let Some(unclosed) = open.last() {
            let error = unclosed.origin.error("the file ends before this element is closed");
            return Err(error.help("it may have been cut off; copy it again"));
        }
        root.ok_or_else(|| Origin::file(path).error("it holds no XML element"))
    }

    fn start(start: &BytesStart<'_>, origin: Origin) -> Result<Self, Error> {
        let tag = start.name().0.to_owned();
        let mut origin = Origin { element: format!("<{tag:.80}>"), ..origin };
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            let attribute =
                attribute.map_err(|error| origin.error(format!("not well-formed XML: {error}")))?;
            if attributes.len() >= MOST_ATTRIBUTES {
                return Err(origin.error(format!("it has more than {MOST_ATTRIBUTES} attributes")));
            }
            let value = resolved(&attribute.value);
            if attribute.key.0 == "name" {
                origin.element = format!("<{tag:.80} name=\"{value:.200}\">");
            }
            attributes.push((attribute.key.0.to_owned(), value));
        }
        Ok(Self { tag, attributes, children: Vec::new(), text: String::new(), origin })
    }

    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The value of an attribute that must be there.
    pub fn required(&self, name: &str) -> Result<&str, Error> {
        self.get(name).ok_or_else(|| self.missing(name))
    }

    /// The fault of lacking an attribute.
    pub(crate) fn missing(&self, name: &str) -> Error {
        self.origin.error(format!("the attribute `{name}` is missing"))
    }

    /// The children that have a tag.
    pub fn all<'a>(&'a self, tag: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.tag == tag)
    }

    /// However many finite numbers an attribute holds.
    pub fn list(&self, name: &str) -> Result<Option<Vec<f64>>, Error> {
        let number = |word: &str| match word.parse::<f64>() {
            // It is zero in single precision, and in a model that is written anew.
            Ok(value) if value.is_subnormal() => Ok(0.0),
            Ok(value) if value.abs() <= LARGEST => Ok(value),
            Ok(_) => {
                let error = self.origin.error(format!("`{name}` holds `{word:.40}`"));
                Err(error.help(format!("write a finite number within ±{LARGEST:e}")))
            }
            Err(_) => {
                let error = self.origin.error(format!("`{name}` holds `{word:.40}`, which is not a number"));
                Err(error.help("write numbers with a decimal point and no unit, and put spaces between them"))
            }
        };
        self.get(name).map(|text| text.split_whitespace().map(number).collect()).transpose()
    }

    /// An attribute of exactly `N` numbers.
    pub fn numbers<const N: usize>(&self, name: &str) -> Result<Option<[f64; N]>, Error> {
        let wrong = |list: Vec<f64>| {
            let plural = if N == 1 { "" } else { "s" };
            self.origin.error(format!("`{name}` needs {N} number{plural}, and has {}", list.len()))
        };
        self.list(name)?.map(|list| list.try_into().map_err(wrong)).transpose()
    }

    /// The same, where it must be there.
    pub fn needed<const N: usize>(&self, name: &str) -> Result<[f64; N], Error> {
        self.numbers(name)?.ok_or_else(|| self.missing(name))
    }

    /// An attribute of one number.
    pub fn number(&self, name: &str) -> Result<Option<f64>, Error> {
        Ok(self.numbers(name)?.map(|[value]| value))
    }
}

/// Text outside the top-level element is dropped.
fn add_text(open: &mut [Element], text: &str) {
    if let Some(element) = open.last_mut() {
        element.text.push_str(text);
    }
}

/// An ampersand that starts no entity stands for itself.
fn resolved(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_entities_and_character_data() {
        let text = |xml| Element::parse(xml, Path::new("")).unwrap().text;
        assert_eq!(text("<p>1&#10;2&#x20;3</p>"), "1\n2 3");
        assert_eq!(text("<a>black &amp; white&unknown;.png</a>"), "black & white&unknown;.png");
        assert_eq!(text("<a>\n<![CDATA[a<b.png]]>\n</a>"), "a<b.png");
    }
}
