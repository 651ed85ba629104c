//! Users' text, made harmless for each place where an export has it.

/// A ROS package's name has to differ from those of Python's modules that the node imports.
const SUFFIX: &str = "_policy";
const LONGEST: usize = 48;

/// Lower-case ASCII letters and digits with single underscores between them, starting with a letter.
pub(crate) fn identifier(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name.insert(0, 'x');
    }
    name.truncate(LONGEST);
    name.trim_end_matches('_').to_owned()
}

/// One for each text, and no two alike.
pub(crate) fn identifiers<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for text in texts {
        let plain = identifier(text);
        let mut candidates =
            std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}_{number}")));
        names.extend(candidates.find(|name| !names.contains(name)));
    }
    names
}

/// The suffix also keeps it from being a keyword in any language.
pub(super) fn package_name(text: &str) -> String {
    let name = identifier(text);
    if name.ends_with(SUFFIX) { name } else { name + SUFFIX }
}

/// A C string literal of the text's UTF-8.
pub(super) fn c_string(text: &str) -> String {
    let byte = |byte: u8| match byte.is_ascii_alphanumeric() || b" _-+.,:;/()[]'".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(byte).collect::<String>())
}

/// What cannot end a C comment, continue a line or be a trigraph.
pub(super) fn c_comment(text: &str) -> String {
    text.replace(|letter: char| is_unseen(letter) || "*?\\".contains(letter), "_")
}

/// What Markdown shows as it is, in a table too.
pub(super) fn markdown(text: &str) -> String {
    let letter = |letter: char| match letter {
        _ if is_unseen(letter) => " ".to_owned(),
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => format!("\\{letter}"),
        _ => letter.to_string(),
    };
    text.chars().map(letter).collect()
}

/// Controls, line breaks, and the marks that reorder text.
fn is_unseen(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_becomes_a_plain_name_of_its_own() {
        let texts = ["Ärm-2 (v3)", "", "7up", "a.b", "a_b", "a b", "__", &"long.".repeat(30)];
        let names = identifiers(texts);
        assert_eq!(names[..7], ["rm_2_v3", "x", "x7up", "a_b", "a_b_2", "a_b_3", "x_2"]);
        assert!(names[7].len() <= LONGEST && !names[7].ends_with('_'));
        assert_eq!(["class", "my_policy"].map(package_name), ["class_policy", "my_policy"]);
    }

    #[test]
    fn text_cannot_leave_a_string_a_comment_or_a_cell() {
        assert_eq!(c_string("a\"\n1??/é"), r#""a\042\0121\077\077/\303\251""#);
        assert_eq!(c_comment("*/ x /*\\\n??/"), "_/ x /_____/");
        assert_eq!(markdown("<b>|`\n"), r"\<b\>\|\` ");
    }
}
