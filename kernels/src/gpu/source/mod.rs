//! Prints a recording as GPU source. What the two languages share is here.

mod cuda;
mod wgsl;

use std::collections::BTreeSet;

pub(crate) use self::cuda::CudaC;
pub(crate) use self::wgsl::Wgsl;
use crate::layout::{Kind, Span};
use crate::stage::{Pass, Role};
use crate::trace::{Function, Instruction, Op, Pure, Recording, Value};

/// The syntax in which the two languages differ.
///
/// Each has a prelude that defines the `rc_` functions for the operations that are not operators.
/// Memory holds integers, so that no load or store can alter a word's bits.
pub(crate) trait Dialect: Sync {
    /// The prelude, and anything else that comes before the functions.
    fn header(&self, bindings: &[Binding]) -> String;
    /// Opens the kernel, and defines `thread`.
    fn entry(&self, bindings: &[Binding]) -> String;
    fn signature(&self, name: &str, kind: Kind, parameters: usize, returns_pair: bool) -> String;
    /// The type of one value of `kind`, or of two.
    fn type_name(&self, kind: Kind, pair: bool) -> &'static str;
    fn constant(&self, type_name: &str, name: &str, value: &str) -> String;
    fn variables(&self, type_name: &str, name: &str, len: usize) -> String;
    fn counter(&self, name: &str, first: &str) -> String;
    fn select(&self, condition: &str, yes: &str, no: &str) -> String;
    fn pair(&self, kind: Kind, values: &str) -> String;
    fn int(&self, value: i32) -> String;
    /// One number of the launch's `Shape`.
    fn shape(&self, member: &str, index: usize) -> String;
    /// Reads or writes a word of the list of survivors.
    fn survivor(&self, index: &str, value: Option<&str>) -> String;
}

pub(crate) struct Binding {
    slot: usize,
    written: bool,
}

pub(crate) fn print(dialect: &dyn Dialect, pass: &Pass, bindings: &[usize]) -> String {
    let usage = pass.recording.usage();
    let is_written = |slot: usize| usage.get(slot).is_none_or(|usage| usage.written > 0);
    let bindings: Vec<Binding> =
        bindings.iter().map(|&slot| Binding { slot, written: is_written(slot) }).collect();
    let mut printer = Printer { dialect, text: dialect.header(&bindings), depth: 0 };

    let calls = pass.recording.instructions.iter().filter_map(|instruction| match instruction.op {
        Op::Pure(Pure::Call(function)) => Some(function),
        _ => None,
    });
    calls.collect::<BTreeSet<_>>().into_iter().for_each(|function| printer.function(function));
    printer.kernel(pass, &bindings);
    printer.text
}

struct Printer<'a> {
    dialect: &'a dyn Dialect,
    text: String,
    depth: usize,
}

impl Printer<'_> {
    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
    }

    fn open(&mut self, line: &str) {
        self.line(line);
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }

    fn define(&mut self, kind: Kind, name: &str, value: &str) {
        self.line(&self.dialect.constant(self.dialect.type_name(kind, false), name, value));
    }

    fn kernel(&mut self, pass: &Pass, bindings: &[Binding]) {
        let dialect = self.dialect;
        let (worlds, padded) = (dialect.shape("launch", 0), dialect.shape("launch", 1));
        let is_parallel = pass.recording.parallel_rounds().is_some();
        assert!(
            is_parallel == (pass.role == Role::Parallel),
            "only a kernel for whole worlds may have a parallel loop"
        );
        self.open(&dialect.entry(bindings));
        if pass.role == Role::Survivors {
            self.line(&format!("if (thread >= {}) {{ return; }}", dialect.survivor("0", None)));
            self.define(Kind::Int, "job", &dialect.survivor("thread + 1", None));
        } else {
            self.define(Kind::Int, "job", "thread");
        }
        let (world, item) = match pass.role {
            Role::Packets => (format!("job / 16 % {padded}"), format!("job / 16 / {padded} * 16 + job % 16")),
            _ => (format!("job % {padded}"), format!("job / {padded}")),
        };
        self.define(Kind::Int, "world", &world);
        self.define(Kind::Int, "item", &item);
        let items = match pass.role {
            Role::Parallel => format!("rc_int_min({}, {})", dialect.shape("launch", 2), pass.items),
            _ => pass.items.to_string(),
        };
        self.line(&format!("if (world >= {worlds} || item >= {items}) {{ return; }}"));
        for (slot, usage) in pass.recording.usage().iter().enumerate() {
            if usage.read > 0 || usage.written > 0 {
                self.define(
                    Kind::Int,
                    &format!("own{slot}"),
                    &format!("rc_offset(world, {})", dialect.shape("rows", slot)),
                );
            }
        }

        self.body(&pass.recording);
        if pass.role == Role::Select {
            let keep = self.value(pass.recording.results[0]);
            self.open(&format!("if ({keep}) {{"));
            self.define(Kind::Int, "place", "atomicAdd(&survivors[0], 1)");
            self.line(&format!("{};", dialect.survivor("place + 1", Some("job"))));
            self.close();
        }
        self.close();
    }

    /// Prints one of the language's functions from a recording of its definition.
    fn function(&mut self, function: Function) {
        let ((kind, parameters), recording) = (function.signature(), function.definition());
        let pair = function.has_two_results();
        self.open(&self.dialect.signature(&function_name(function), kind, parameters, pair));
        self.body(recording);
        let results: Vec<String> = recording.results.iter().map(|result| self.value(*result)).collect();
        let results = results.join(", ");
        self.line(&format!("return {};", if pair { self.dialect.pair(kind, &results) } else { results }));
        self.close();
    }

    fn body(&mut self, recording: &Recording) {
        for (number, instruction) in recording.instructions.iter().enumerate() {
            let arguments: Vec<String> =
                instruction.arguments.iter().map(|argument| self.value(*argument)).collect();
            self.instruction(&format!("v{number}"), instruction, &arguments);
        }
    }

    fn instruction(&mut self, name: &str, instruction: &Instruction, arguments: &[String]) {
        let (dialect, kind) = (self.dialect, instruction.kind);
        // Constant indices were brought into range when they were recorded.
        let index = |len: usize| match instruction.arguments[0] {
            Value::Int(index) => index.to_string(),
            _ => format!("rc_clamp({}, {})", arguments[0], len - 1),
        };
        let own = |span: Span| {
            format!("b{0}[own{0} + ({1} + {2}) * 16]", span.slot, span.start, index(span.len as usize))
        };
        let loaded = |word: String| if kind == Kind::Real { format!("rc_from_bits({word})") } else { word };

        let value = match instruction.op {
            Op::Pure(Pure::Call(function)) if function.has_two_results() => {
                let call = self.pure(Pure::Call(function), arguments);
                self.line(&dialect.constant(dialect.type_name(kind, true), &format!("{name}_pair"), &call));
                format!("{name}_pair.x")
            }
            Op::Pure(pure) => self.pure(pure, arguments),
            Op::Second => format!("{}_pair.y", arguments[0]),
            Op::World => "world".to_owned(),
            Op::Item => "item".to_owned(),
            Op::Parameter(number) => format!("p{number}"),
            Op::Load { span, .. } | Op::BlockLoad { span } => loaded(own(span)),
            Op::Lookup { span, .. } => {
                loaded(format!("b{}[{} + {}]", span.slot, span.start, index(span.len as usize)))
            }
            Op::Peek { span, len } => {
                let slot = usize::from(span.slot);
                let world = format!("rc_clamp({}, {} - 1)", arguments[1], dialect.shape("worlds", slot));
                let row = format!(
                    "{} + rc_clamp({}, {}) + {}",
                    span.start,
                    arguments[2],
                    span.len as usize - len,
                    index(len)
                );
                loaded(format!("b{slot}[rc_offset({world}, {}) + ({row}) * 16]", dialect.shape("rows", slot)))
            }
            Op::LocalLoad { len, .. } => format!("{}[{}]", arguments[1], index(len)),
            Op::Store { span, .. } if kind == Kind::Real => {
                return self.line(&format!("{} = rc_to_bits({});", own(span), arguments[1]));
            }
            Op::Store { span, .. } | Op::BlockStore { span } => {
                return self.line(&format!("{} = {};", own(span), arguments[1]));
            }
            Op::LocalStore { len, .. } => {
                return self.line(&format!("{}[{}] = {};", arguments[1], index(len), arguments[2]));
            }
            Op::Local { len } => {
                self.line(&dialect.variables(dialect.type_name(kind, false), name, len));
                return (0..len).for_each(|index| self.line(&format!("{name}[{index}] = {};", arguments[0])));
            }
            Op::If => return self.open(&format!("if ({}) {{", arguments[0])),
            Op::Loop { is_parallel } => {
                let (counter, count) = (format!("{name}_counter"), &arguments[0]);
                let (first, stride) =
                    if is_parallel { ("item", dialect.shape("launch", 2)) } else { ("0", "1".to_owned()) };
                let start = dialect.counter(&counter, first);
                self.open(&format!("for ({start}; {counter} < {count}; {counter} += {stride}) {{"));
                counter
            }
            Op::Exit => return self.line(&format!("if ({}) {{ break; }}", arguments[0])),
            Op::End => return self.close(),
        };
        self.define(kind, name, &value);
    }

    fn pure(&self, pure: Pure, arguments: &[String]) -> String {
        let infix = |operator: &str| format!("{} {operator} {}", arguments[0], arguments[1]);
        let call = |function: &str| format!("{function}({})", arguments.join(", "));
        match pure {
            Pure::Add => infix("+"),
            Pure::Sub => infix("-"),
            Pure::Mul => infix("*"),
            Pure::Div => infix("/"),
            Pure::Less | Pure::IntLess => infix("<"),
            Pure::LessEqual => infix("<="),
            Pure::Equal | Pure::IntEqual => infix("=="),
            Pure::IntAnd | Pure::And => infix("&"),
            Pure::IntOr | Pure::Or => infix("|"),
            Pure::IntXor => infix("^"),
            Pure::Neg => call("-"),
            Pure::Not => call("!"),
            Pure::MulAdd => call("rc_fma"),
            Pure::Abs => call("rc_abs"),
            Pure::Sqrt => call("rc_sqrt"),
            Pure::Floor => call("rc_floor"),
            Pure::Round => call("rc_round"),
            Pure::Min => call("rc_min"),
            Pure::Max => call("rc_max"),
            Pure::Truncate => call("rc_truncate"),
            Pure::ToReal => call("rc_to_real"),
            Pure::ToBits => call("rc_to_bits"),
            Pure::FromBits => call("rc_from_bits"),
            Pure::IntAdd => call("rc_add"),
            Pure::IntSub => call("rc_sub"),
            Pure::IntMul => call("rc_mul"),
            Pure::IntMin => call("rc_int_min"),
            Pure::IntMax => call("rc_int_max"),
            Pure::Call(function) => call(&function_name(function)),
            Pure::IsFinite => format!("(rc_to_bits({}) & 0x7f800000) != 0x7f800000", arguments[0]),
            Pure::IntDiv(divisor) => format!("{} / {divisor}", arguments[0]),
            Pure::ShiftLeft(bits) => format!("rc_shift_left({}, {bits}u)", arguments[0]),
            Pure::ShiftRight(bits) => format!("rc_shift_right({}, {bits}u)", arguments[0]),
            Pure::Select => self.dialect.select(&arguments[0], &arguments[1], &arguments[2]),
        }
    }

    fn value(&self, value: Value) -> String {
        match value {
            Value::Result(number) => format!("v{number}"),
            Value::Mask(value) => value.to_string(),
            Value::Int(value) => self.dialect.int(value),
            Value::Real(bits) => match f64::from_bits(bits) as f32 {
                value if value.is_finite() => format!("({value:e}f)"),
                // Neither language has a literal for these.
                value => format!("rc_from_bits({})", self.dialect.int(value.to_bits() as i32)),
            },
        }
    }
}

fn function_name(function: Function) -> String {
    format!("rc_{function:?}").to_lowercase()
}
