//! Builds an expression's tree by precedence climbing.

use std::ops::Range;

use rollcage_contract::settings::Invalid;

use super::names::quoted_name;
use super::tokens::{self, Token};
use super::{Expression, Form, Operator};

const LONGEST_TEXT: usize = 10_000;
/// How deep the tree may be. Each operator of a chain such as `a + b + c` is one level.
const DEEPEST: usize = 100;

/// How tightly the operators bind, loosest first.
const NOT: u8 = 3;
const COMPARISON: u8 = 4;
const NEGATION: u8 = 7;

pub(crate) fn parse(text: &str) -> Result<Expression, Invalid> {
    if text.len() > LONGEST_TEXT {
        return Err(Invalid::new("", format!("the expression is longer than {LONGEST_TEXT} bytes")));
    }
    let mut parser = Parser { text, tokens: tokens::split(text)?, next: 0 };
    let expression = parser.expression(0, 0)?;
    if parser.peek() == Token::End { Ok(expression) } else { Err(parser.expected("an operator")) }
}

fn infix(token: Token<'_>) -> Option<(Operator, u8)> {
    Some(match token {
        Token::Word("or") => (Operator::Or, 1),
        Token::Word("and") => (Operator::And, 2),
        Token::Symbol("<") => (Operator::Less, COMPARISON),
        Token::Symbol("<=") => (Operator::LessEqual, COMPARISON),
        Token::Symbol(">") => (Operator::Greater, COMPARISON),
        Token::Symbol(">=") => (Operator::GreaterEqual, COMPARISON),
        Token::Symbol("==") => (Operator::Equal, COMPARISON),
        Token::Symbol("!=") => (Operator::NotEqual, COMPARISON),
        Token::Symbol("+") => (Operator::Add, 5),
        Token::Symbol("-") => (Operator::Subtract, 5),
        Token::Symbol("*") => (Operator::Multiply, 6),
        Token::Symbol("/") => (Operator::Divide, 6),
        Token::Symbol("^" | "**") => (Operator::Power, 8),
        _ => return None,
    })
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token<'a>, Range<usize>)>,
    next: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.next].0
    }

    fn here(&self) -> Range<usize> {
        self.tokens[self.next].1.clone()
    }

    fn take(&mut self, token: Token<'_>) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    fn close(&mut self, symbol: &'static str) -> Result<(), Invalid> {
        if self.take(Token::Symbol(symbol)) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, wanted: &str) -> Invalid {
        let found = match self.peek() {
            Token::End => "the end of the expression".to_owned(),
            _ => format!("`{}`", &self.text[self.here()]),
        };
        Invalid::new("", format!("expected {wanted}, found {found}")).at(self.here())
    }

    /// The expression from `start` to the last token that was taken.
    fn finish(&self, start: usize, form: Form) -> Expression {
        Expression { form, range: start..self.tokens[self.next - 1].1.end }
    }

    /// Keeps the tree shallow enough to walk by recursion.
    fn shallow(&self, depth: usize) -> Result<(), Invalid> {
        if depth <= DEEPEST {
            return Ok(());
        }
        Err(Invalid::new("", format!("the expression is more than {DEEPEST} operations deep"))
            .at(self.here())
            .help("name parts of it under `define`"))
    }

    /// Reads operands joined by operators that bind at least as tightly as `loosest`.
    fn expression(&mut self, loosest: u8, depth: usize) -> Result<Expression, Invalid> {
        self.shallow(depth)?;
        let start = self.here().start;
        let mut left = if self.take(Token::Symbol("-")) {
            let operand = self.expression(NEGATION, depth + 1)?;
            self.finish(start, Form::Negate(operand.into()))
        } else if self.take(Token::Word("not")) {
            let operand = self.expression(NOT, depth + 1)?;
            self.finish(start, Form::Not(operand.into()))
        } else {
            self.take(Token::Symbol("+"));
            self.operand(depth)?
        };

        let mut compared = false;
        while let Some((operator, tightness)) =
            infix(self.peek()).filter(|(_, tightness)| *tightness >= loosest)
        {
            if compared && tightness == COMPARISON {
                return Err(Invalid::new("", "comparisons do not chain")
                    .at(self.here())
                    .help("join them with `and`"));
            }
            compared = tightness == COMPARISON;
            self.shallow(depth + left.height())?;
            self.next += 1;
            let right = self.expression(tightness + u8::from(operator != Operator::Power), depth + 1)?;
            left = self.finish(start, Form::Binary(operator, left.into(), right.into()));
        }
        Ok(left)
    }

    fn operand(&mut self, depth: usize) -> Result<Expression, Invalid> {
        let start = self.here().start;
        let mut operand = self.atom(depth)?;
        loop {
            self.shallow(depth + operand.height())?;
            let form = if self.take(Token::Symbol(".")) {
                let Token::Word(word) = self.peek() else { return Err(self.expected("a name")) };
                self.next += 1;
                match operand.form {
                    Form::Name(name) => Form::Name(format!("{name}.{word}")),
                    _ => Form::Components(operand.into(), word.to_owned()),
                }
            } else if self.take(Token::Symbol("[")) {
                let (first, end) = match (self.position(), self.take(Token::Symbol(":"))) {
                    (first, true) => (first.unwrap_or(0), self.position()),
                    (Some(only), false) => (only, Some(only + 1)),
                    (None, false) => return Err(self.expected("a position, counted from 0")),
                };
                self.close("]")?;
                Form::Slice(operand.into(), first, end)
            } else {
                return Ok(operand);
            };
            operand = self.finish(start, form);
        }
    }

    fn atom(&mut self, depth: usize) -> Result<Expression, Invalid> {
        let (start, token) = (self.here().start, self.peek());
        if !matches!(token, Token::Number(_) | Token::Word(_) | Token::Symbol("(" | "["))
            || infix(token).is_some()
        {
            return Err(self.expected("a value"));
        }
        self.next += 1;
        let form = match token {
            Token::Number(number) => Form::Number(number),
            Token::Word(name) if self.take(Token::Symbol("(")) => {
                Form::Call(name.to_owned(), start, self.list(")", depth)?)
            }
            Token::Word(name) => Form::Name(self.name(name)?),
            Token::Symbol("[") => Form::List(self.list("]", depth)?),
            _ => {
                let inner = self.expression(0, depth + 1)?;
                self.close(")")?;
                inner.form
            }
        };
        Ok(self.finish(start, form))
    }

    /// A first word, with the patterns in quotes that may follow it.
    fn name(&mut self, word: &str) -> Result<String, Invalid> {
        if self.peek() != Token::Symbol("[") || !matches!(self.tokens[self.next + 1].0, Token::Text(_)) {
            return Ok(word.to_owned());
        }
        let mut patterns = Vec::new();
        while self.take(Token::Symbol(if patterns.is_empty() { "[" } else { "," })) {
            let Token::Text(pattern) = self.peek() else { return Err(self.expected("a name in quotes")) };
            patterns.push(pattern);
            self.next += 1;
        }
        self.close("]")?;
        Ok(quoted_name(word, &patterns))
    }

    fn list(&mut self, closing: &'static str, depth: usize) -> Result<Vec<Expression>, Invalid> {
        let mut items = vec![self.expression(0, depth + 1)?];
        while self.take(Token::Symbol(",")) && self.peek() != Token::Symbol(closing) {
            items.push(self.expression(0, depth + 1)?);
        }
        self.close(closing)?;
        Ok(items)
    }

    fn position(&mut self) -> Option<usize> {
        let Token::Number(number) = self.peek() else { return None };
        (number.fract() == 0.0 && number < 1e9).then(|| {
            self.next += 1;
            number as usize
        })
    }
}

impl Expression {
    fn height(&self) -> usize {
        1 + match &self.form {
            Form::Number(_) | Form::Name(_) => 0,
            Form::Negate(inner) | Form::Not(inner) | Form::Components(inner, _) | Form::Slice(inner, ..) => {
                inner.height()
            }
            Form::Binary(_, left, right) => left.height().max(right.height()),
            Form::List(items) | Form::Call(.., items) => items.iter().map(Self::height).max().unwrap_or(0),
        }
    }
}
