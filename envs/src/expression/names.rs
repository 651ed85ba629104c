//! The names of parts: `body.hand.position`, or with any text in quotes, `body["left hand"].position`.

/// A name's first word, the part or parts that it goes on to name, and the words after that.
pub(crate) fn split_name(name: &str) -> (&str, Vec<&str>, Vec<&str>) {
    let (kind, mut rest) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
    let mut patterns = Vec::new();
    while let Some(inner) = rest.strip_prefix('[').or(rest.strip_prefix(", ")) {
        let Some((pattern, after)) =
            inner.chars().next().and_then(|quote| inner[quote.len_utf8()..].split_once(quote))
        else {
            break;
        };
        patterns.push(pattern);
        rest = after;
    }
    let mut words = rest.split('.').skip(1);
    if patterns.is_empty() {
        patterns.extend(words.next());
    }
    (kind, patterns, words.collect())
}

/// How an expression names one part.
pub(crate) fn part_name(kind: &str, name: &str) -> String {
    if crate::quantity::is_plain(name) { format!("{kind}.{name}") } else { quoted_name(kind, &[name]) }
}

/// The one spelling of a name that has patterns in quotes.
pub(super) fn quoted_name(kind: &str, patterns: &[&str]) -> String {
    let quoted = |pattern: &&str| {
        if pattern.contains('"') { format!("'{pattern}'") } else { format!("\"{pattern}\"") }
    };
    format!("{kind}[{}]", patterns.iter().map(quoted).collect::<Vec<_>>().join(", "))
}
