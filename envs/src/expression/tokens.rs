//! Splits an expression into tokens.

use std::ops::Range;

use rollcage_contract::settings::Invalid;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Word(&'a str),
    /// What stands between two quotes.
    Text(&'a str),
    Symbol(&'static str),
    End,
}

/// The longer symbols come first, so that they are matched whole.
const SYMBOLS: [&str; 19] =
    ["<=", ">=", "==", "!=", "**", "<", ">", "+", "-", "*", "/", "^", "(", ")", "[", "]", ",", ":", "."];

pub(super) fn split(text: &str) -> Result<Vec<(Token<'_>, Range<usize>)>, Invalid> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let start = text.len() - rest.len();
        let fault = |len: usize, message: String| Invalid::new("", message).at(start..start + len);
        let (token, len) =
            if rest.strip_prefix('.').unwrap_or(rest).starts_with(|next: char| next.is_ascii_digit()) {
                let digits = &rest[..number_length(rest)];
                let number = digits.parse::<f64>().ok().filter(|number| (*number as f32).is_finite());
                let number = number
                    .ok_or_else(|| fault(digits.len(), format!("`{digits}` is not a number within ±3e38")))?;
                (Token::Number(number), digits.len())
            } else if first.is_ascii_alphabetic() || first == '_' {
                let len = rest
                    .find(|next: char| !next.is_ascii_alphanumeric() && next != '_')
                    .unwrap_or(rest.len());
                (Token::Word(&rest[..len]), len)
            } else if first == '"' || first == '\'' {
                let unclosed = || fault(rest.len(), "the quote is not closed".to_owned());
                let (inner, _) = rest[1..].split_once(first).ok_or_else(unclosed)?;
                (Token::Text(inner), inner.len() + 2)
            } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
                (Token::Symbol(symbol), symbol.len())
            } else {
                let fault = fault(first.len_utf8(), format!("unexpected `{first}`"));
                return Err(match first {
                    '&' | '|' | '!' | '~' => fault.help("write `and`, `or` and `not`"),
                    '=' => fault.help("write `==` to compare"),
                    '−' | '–' => fault.help("write the ASCII minus sign, `-`"),
                    _ => fault,
                });
            };
        tokens.push((token, start..start + len));
        rest = rest[len..].trim_start();
    }
    tokens.push((Token::End, text.trim_end().len()..text.trim_end().len()));
    Ok(tokens)
}

/// Takes in trailing letters too, so that `2x` is refused as a number instead of being read as two tokens.
fn number_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let belongs = |at: &usize| match bytes[*at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'.',
    };
    (1..bytes.len()).find(|at| !belongs(at)).unwrap_or(bytes.len())
}
