//! Expressions over named quantities. `docs/tasks.md` describes the language.

mod evaluate;
mod functions;
mod names;
mod parser;
mod tokens;

use std::ops::Range;

pub use functions::functions;
pub(crate) use names::{part_name, split_name};
pub(crate) use parser::parse;

/// A parsed expression, with the bytes of the text that it came from.
#[derive(Debug)]
pub(crate) struct Expression {
    form: Form,
    range: Range<usize>,
}

impl Expression {
    /// The name that it is, if it is only that.
    pub(crate) fn name(&self) -> Option<&str> {
        if let Form::Name(name) = &self.form { Some(name) } else { None }
    }
}

#[derive(Debug)]
enum Form {
    Number(f64),
    /// A dotted name. Its last parts may pick components, which only evaluation can tell.
    Name(String),
    /// Values joined into one vector.
    List(Vec<Expression>),
    Negate(Box<Expression>),
    Not(Box<Expression>),
    Binary(Operator, Box<Expression>, Box<Expression>),
    /// A function's name, the byte at which that starts, and the arguments.
    Call(String, usize, Vec<Expression>),
    /// `.xy` and the like, after something that is not a name.
    Components(Box<Expression>, String),
    /// `[i]` or `[start:end]`. An open end is `None`.
    Slice(Box<Expression>, usize, Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Or,
    And,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}
