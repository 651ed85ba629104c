//! Records what an expression computes.

use std::f64::consts::PI;

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Mask, Real, Trace};

use super::{Expression, Form, Operator, functions};
use crate::{Scope, Term, Value};

const LONGEST_VECTOR: usize = 4096;

impl Term for Expression {
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Expression::evaluate(self, world)
    }
}

impl Expression {
    /// A fault points at the smallest part of the text that has it.
    pub(crate) fn evaluate(&self, scope: &Scope<'_>) -> Result<Value, Invalid> {
        let unplaced = |fault: &Invalid| fault.range.is_none() && fault.key.is_empty();
        let value = self.compute(scope).and_then(|value| {
            let undefined =
                |number: &Real<Trace>| number.constant().is_some_and(|number| !(number as f32).is_finite());
            if value.numbers().iter().any(undefined) {
                Err(Invalid::new("", "this is never finite"))
            } else {
                Ok(value)
            }
        });
        value.map_err(|fault| if unplaced(&fault) { fault.at(self.range.clone()) } else { fault })
    }

    fn compute(&self, scope: &Scope<'_>) -> Result<Value, Invalid> {
        let all =
            |items: &[Self]| items.iter().map(|item| item.evaluate(scope)).collect::<Result<Vec<_>, _>>();
        match &self.form {
            Form::Number(number) => Ok((*number).into()),
            Form::Name(name) => resolve(name, scope),
            Form::List(items) => join(&all(items)?),
            Form::Negate(inner) => {
                Ok(inner.evaluate(scope)?.numbers().into_iter().map(|number| -number).collect())
            }
            Form::Not(inner) => {
                Ok(inner.evaluate(scope)?.conditions()?.iter().map(|condition| !*condition).collect())
            }
            Form::Binary(operator, left, right) => {
                apply(*operator, &left.evaluate(scope)?, &right.evaluate(scope)?)
            }
            Form::Call(name, start, arguments) => {
                let name_range = *start..start + name.len();
                functions::find(name).map_err(|fault| fault.at(name_range))?.call(&all(arguments)?)
            }
            Form::Components(inner, letters) => components(&inner.evaluate(scope)?, letters),
            Form::Slice(inner, first, end) => {
                let value = inner.evaluate(scope)?;
                match end.unwrap_or(value.size()) {
                    end if *first < end && end <= value.size() => {
                        Ok(value.pick(&(*first..end).collect::<Vec<_>>()))
                    }
                    _ => Err(Invalid::new(
                        "",
                        format!("the positions here run from 0 to {}", value.size() - 1),
                    )),
                }
            }
        }
    }
}

fn resolve(name: &str, scope: &Scope<'_>) -> Result<Value, Invalid> {
    if let Some(value) = scope.lookup(name)? {
        return Ok(value);
    }
    let (stem, letters) = name.rsplit_once('.').unwrap_or((name, ""));
    if let Some(value) = scope.lookup(stem)? {
        if value.size() == 4 && scope.is_plain_quantity(stem) {
            return Err(Invalid::new("", format!("`{stem}` is not a quaternion, so it has no `.{letters}`"))
                .help("use `[0]` to `[3]`"));
        }
        return components(&value, letters);
    }
    let name = if !letters.is_empty() && letters.chars().all(|letter| "wxyz".contains(letter)) {
        stem
    } else {
        name
    };
    match name {
        "pi" if letters.is_empty() => Ok(PI.into()),
        "failed" | "succeeded" => {
            Err(Invalid::new("", format!("`{name}` can be read only by rewards and metrics")))
        }
        _ => Err(Invalid::unknown("", "quantity", name, scope.names())),
    }
}

/// Picks entries by letter: x, y, z of a vector, or w, x, y, z of a quaternion.
fn components(value: &Value, letters: &str) -> Result<Value, Invalid> {
    let known = match value.size() {
        size @ 2..=3 => &"xyz"[..size],
        4 => "wxyz",
        size => {
            return Err(Invalid::new("", format!("a value of size {size} has no `.{letters}`"))
                .help("use `[0]`, `[1]`, …"));
        }
    };
    match letters.chars().map(|letter| known.find(letter)).collect::<Option<Vec<_>>>() {
        Some(positions) => Ok(value.pick(&positions)),
        None => Err(Invalid::new("", format!("there is no `.{letters}`; the components here are `{known}`"))),
    }
}

fn join(values: &[Value]) -> Result<Value, Invalid> {
    if values.iter().map(Value::size).sum::<usize>() > LONGEST_VECTOR {
        return Err(Invalid::new("", format!("a vector has at most {LONGEST_VECTOR} entries")));
    }
    Ok(match values.iter().map(Value::conditions).collect::<Result<Vec<_>, _>>() {
        Ok(conditions) => conditions.concat().into_iter().collect(),
        Err(_) => values.iter().flat_map(Value::numbers).collect(),
    })
}

/// Pairs the entries of two values of one size. A single entry pairs with each of the other's.
pub(super) fn zip<A: Copy, B: Copy>(left: &[A], right: &[B]) -> Result<Vec<(A, B)>, Invalid> {
    let (first, second) = (left.len(), right.len());
    if first != second && first != 1 && second != 1 {
        return Err(Invalid::new("", format!("the sizes {first} and {second} do not match")));
    }
    Ok((0..first.max(second)).map(|at| (left[at % first], right[at % second])).collect())
}

fn apply(operator: Operator, left: &Value, right: &Value) -> Result<Value, Invalid> {
    type Number = Real<Trace>;
    let pairs = || zip(&left.numbers(), &right.numbers()).map(Vec::into_iter);
    let number = |combine: fn(Number, Number) -> Number| Ok(pairs()?.map(|(a, b)| combine(a, b)).collect());
    let compare = |test: fn(Number, Number) -> Mask<Trace>| Ok(pairs()?.map(|(a, b)| test(a, b)).collect());
    let logic = |combine: fn(Mask<Trace>, Mask<Trace>) -> Mask<Trace>| {
        Ok(zip(left.conditions()?, right.conditions()?)?.into_iter().map(|(a, b)| combine(a, b)).collect())
    };
    match operator {
        Operator::Or => logic(|a, b| a | b),
        Operator::And => logic(|a, b| a & b),
        Operator::Less => compare(|a, b| a.lt(b)),
        Operator::LessEqual => compare(|a, b| a.le(b)),
        Operator::Greater => compare(|a, b| a.gt(b)),
        Operator::GreaterEqual => compare(|a, b| a.ge(b)),
        Operator::Equal => compare(|a, b| a.eq(b)),
        Operator::NotEqual => compare(|a, b| a.lt(b) | a.gt(b)),
        Operator::Add => number(|a, b| a + b),
        Operator::Subtract => number(|a, b| a - b),
        Operator::Multiply => number(|a, b| a * b),
        Operator::Divide => number(|a, b| a / b),
        Operator::Power => number(power),
    }
}

fn power(base: Real<Trace>, exponent: Real<Trace>) -> Real<Trace> {
    match exponent.constant() {
        Some(0.5) => base.sqrt(),
        Some(whole) if whole.fract() == 0.0 && whole.abs() < 1e9 => {
            let (mut product, mut square, mut bits) = (Real::from(1.0), base, whole.abs() as u32);
            while bits > 0 {
                product = if bits & 1 == 1 { product * square } else { product };
                (square, bits) = (square.square(), bits >> 1);
            }
            if whole < 0.0 { 1.0 / product } else { product }
        }
        _ => exponent.eq(0.0).select(1.0, (base.ln() * exponent).exp()),
    }
}
