//! The functions that an expression can call.

use std::ops::RangeInclusive;

use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Mask, Mat3, Quat, Real, Trace, Vec3};

use super::evaluate::zip;
use crate::Value;

type Number = Real<Trace>;
type Outcome = Result<Value, Invalid>;

pub(super) struct Function {
    usage: &'static str,
    meaning: &'static str,
    arguments: RangeInclusive<usize>,
    body: fn(&[Value]) -> Outcome,
}

const fn function(
    usage: &'static str,
    meaning: &'static str,
    arguments: RangeInclusive<usize>,
    body: fn(&[Value]) -> Outcome,
) -> Function {
    Function { usage, meaning, arguments, body }
}

#[rustfmt::skip]
static FUNCTIONS: [Function; 24] = [
    function("abs(x)", "The absolute value.", 1..=1, |x| each(x, Real::abs)),
    function("sqrt(x)", "The square root.", 1..=1, |x| each(x, Real::sqrt)),
    function("exp(x)", "e to the power x.", 1..=1, |x| each(x, Real::exp)),
    function("log(x)", "The natural logarithm.", 1..=1, |x| each(x, Real::ln)),
    function("sin(x)", "The sine of an angle in rad.", 1..=1, |x| each(x, Real::sin)),
    function("cos(x)", "The cosine.", 1..=1, |x| each(x, Real::cos)),
    function("tanh(x)", "The hyperbolic tangent.", 1..=1, |x| each(x, Real::tanh)),
    function("floor(x)", "The largest whole number that is not greater.", 1..=1, |x| each(x, Real::floor)),
    function("sign(x)", "−1, 0 or 1.", 1..=1, |x| each(x, |x| x.gt(0.0).select(1.0, x.lt(0.0).select(-1.0, x)))),
    function("atan2(y, x)", "The angle of the point (x, y).", 2..=2, |x| pairwise(x, |y, x| y.atan2(x))),
    function("min(a, b)", "The lesser. With one argument, its least entry.", 1..=2, |x| extreme(x, least)),
    function("max(a, b)", "The greater. With one argument, its greatest entry.", 1..=2, |x| extreme(x, greatest)),
    function("clip(x, low, high)", "The nearest value from `low` to `high`.", 3..=3, clip),
    function("if(condition, a, b)", "`a` where the condition holds, and `b` elsewhere.", 3..=3, choose),
    function("sum(v)", "The sum of the entries.", 1..=1, |v| Ok(sum(v[0].numbers()).into())),
    function("mean(v)", "The mean of the entries.", 1..=1, |v| Ok((sum(v[0].numbers()) / v[0].size() as f64).into())),
    function("norm(v)", "The length.", 1..=1, |v| Ok(norm(&v[0]).into())),
    function("normalize(v)", "The same direction at length 1; zero stays zero.", 1..=1, normalize),
    function("dot(a, b)", "The scalar product.", 2..=2, dot),
    function("cross(a, b)", "The vector product.", 2..=2, |v| Ok(v[0].vec3()?.cross(v[1].vec3()?).into())),
    function("rotate(r, v)", "From body to world. `r` is a quaternion or a matrix.", 2..=2, |v| Ok((rotation(&v[0])? * v[1].vec3()?).into())),
    function("unrotate(r, v)", "From world to body.", 2..=2, |v| Ok((rotation(&v[0])?.transpose() * v[1].vec3()?).into())),
    function("any(conditions)", "Whether one of them holds.", 1..=1, |c| fold(c, false, |a, b| a | b)),
    function("all(conditions)", "Whether all of them hold.", 1..=1, |c| fold(c, true, |a, b| a & b)),
];

/// How each function of the expression language is called, and what it gives.
pub fn functions() -> impl Iterator<Item = (&'static str, &'static str)> {
    FUNCTIONS.iter().map(|function| (function.usage, function.meaning))
}

pub(super) fn find(name: &str) -> Result<&'static Function, Invalid> {
    let unknown = || Invalid::unknown("", "function", name, FUNCTIONS.iter().map(Function::name));
    FUNCTIONS.iter().find(|function| function.name() == name).ok_or_else(unknown)
}

impl Function {
    fn name(&self) -> &'static str {
        self.usage.split('(').next().unwrap_or_default()
    }

    pub(super) fn call(&self, arguments: &[Value]) -> Outcome {
        if !self.arguments.contains(&arguments.len()) {
            return Err(Invalid::new(
                "",
                format!("`{}` does not take {} arguments", self.name(), arguments.len()),
            )
            .help(format!("it is called as `{}`", self.usage)));
        }
        (self.body)(arguments)
    }
}

fn each(arguments: &[Value], function: fn(Number) -> Number) -> Outcome {
    Ok(arguments[0].numbers().into_iter().map(function).collect())
}

fn pairwise(arguments: &[Value], function: fn(Number, Number) -> Number) -> Outcome {
    Ok(zip(&arguments[0].numbers(), &arguments[1].numbers())?
        .into_iter()
        .map(|(a, b)| function(a, b))
        .collect())
}

/// A NaN on either side comes through, so that it is reported instead of being hidden.
fn least(a: Number, b: Number) -> Number {
    a.le(b).select(a, b.le(a).select(b, a + b))
}

fn greatest(a: Number, b: Number) -> Number {
    a.ge(b).select(a, b.ge(a).select(b, a + b))
}

fn extreme(arguments: &[Value], pick: fn(Number, Number) -> Number) -> Outcome {
    match arguments {
        [only] => Ok(only.numbers().into_iter().reduce(pick).into_iter().collect()),
        _ => pairwise(arguments, pick),
    }
}

fn clip(arguments: &[Value]) -> Outcome {
    let bounds = zip(&arguments[1].numbers(), &arguments[2].numbers())?;
    if bounds.iter().any(|(low, high)| low.gt(*high).constant() == Some(true)) {
        return Err(Invalid::new("", "the low bound is above the high one"));
    }
    Ok(zip(&arguments[0].numbers(), &bounds)?
        .into_iter()
        .map(|(x, (low, high))| x.clamp(low, high))
        .collect())
}

fn choose(arguments: &[Value]) -> Outcome {
    let choices = zip(&arguments[1].numbers(), &arguments[2].numbers())?;
    Ok(zip(arguments[0].conditions()?, &choices)?
        .into_iter()
        .map(|(condition, (a, b))| condition.select(a, b))
        .collect())
}

fn sum(numbers: Vec<Number>) -> Number {
    numbers.into_iter().fold(0.0.into(), |sum, number| sum + number)
}

fn inner_product(a: &Value, b: &Value) -> Number {
    a.numbers().into_iter().zip(b.numbers()).fold(0.0.into(), |sum, (a, b)| a.mul_add(b, sum))
}

fn norm(vector: &Value) -> Number {
    inner_product(vector, vector).sqrt()
}

fn normalize(arguments: &[Value]) -> Outcome {
    let scale = 1.0 / norm(&arguments[0]).max(1e-18);
    Ok(arguments[0].numbers().into_iter().map(|entry| entry * scale).collect())
}

fn dot(arguments: &[Value]) -> Outcome {
    match (arguments[0].size(), arguments[1].size()) {
        (first, second) if first == second => Ok(inner_product(&arguments[0], &arguments[1]).into()),
        (first, second) => Err(Invalid::new("", format!("the sizes {first} and {second} do not match"))),
    }
}

fn rotation(value: &Value) -> Result<Mat3<Trace>, Invalid> {
    match value.numbers()[..] {
        [w, x, y, z] => Ok(Quat { w, v: Vec3 { x, y, z } }.to_matrix()),
        ref entries if entries.len() == 9 => {
            Ok(Mat3 { rows: [0, 3, 6].map(|first| Vec3::from_fn(|column| entries[first + column])) })
        }
        _ => Err(Invalid::new("", format!("a rotation has 4 or 9 entries, not {}", value.size()))),
    }
}

fn fold(arguments: &[Value], start: bool, combine: fn(Mask<Trace>, Mask<Trace>) -> Mask<Trace>) -> Outcome {
    Ok(arguments[0].conditions()?.iter().copied().fold(start.into(), combine).into())
}
