//! A circuit as C statements.

use rollcage_kernels::{Circuit, Operation, Wire};

use super::source::{Source, literal};

/// `inputs` and `targets` are expressions, for the circuit's inputs and for where its outputs go.
pub(super) fn print(
    source: &mut Source<'_>,
    circuit: &Circuit,
    inputs: &[String],
    targets: impl Iterator<Item = String>,
) {
    let read = |wire: &Wire| match *wire {
        Wire::Constant(value) if value.is_sign_negative() => format!("({})", literal(value)),
        Wire::Constant(value) => literal(value),
        Wire::Input(input) => inputs[input].clone(),
        Wire::Gate(gate) => format!("g{gate}"),
    };
    source.open("{");
    for (gate, ((operation, arguments), needed)) in circuit.gates.iter().zip(circuit.needed()).enumerate() {
        if needed {
            let value = expression(*operation, &arguments.iter().map(read).collect::<Vec<_>>());
            source.line(&format!("const float g{gate} = {value};"));
        }
    }
    targets
        .zip(&circuit.outputs)
        .for_each(|(target, wire)| source.line(&format!("{target} = {};", read(wire))));
    source.close();
}

fn expression(operation: Operation, arguments: &[String]) -> String {
    let [a, b, c] = [0, 1, 2].map(|at| arguments.get(at).map_or("", String::as_str));
    let call = |function: &str| format!("{function}({})", arguments.join(", "));
    match operation {
        Operation::Add => format!("{a} + {b}"),
        Operation::Sub => format!("{a} - {b}"),
        Operation::Mul => format!("{a} * {b}"),
        Operation::Div => format!("{a} / {b}"),
        Operation::Neg => format!("-{a}"),
        Operation::Min => format!("{a} < {b} ? {a} : {b}"),
        Operation::Max => format!("{a} > {b} ? {a} : {b}"),
        Operation::Less => format!("(float)({a} < {b})"),
        Operation::LessEqual => format!("(float)({a} <= {b})"),
        Operation::Equal => format!("(float)({a} == {b})"),
        Operation::IsFinite => format!("(float)(fabsf({a}) <= FLT_MAX)"),
        Operation::Not => format!("1.0f - {a}"),
        Operation::Select => format!("{a} != 0.0f ? {b} : {c}"),
        Operation::MulAdd => call("fmaf"),
        Operation::Abs => call("fabsf"),
        Operation::Sqrt => call("sqrtf"),
        Operation::Floor => call("floorf"),
        Operation::Round => call("rintf"),
        Operation::Truncate => call("truncf"),
        Operation::Sin => call("sinf"),
        Operation::Cos => call("cosf"),
        Operation::Exp => call("expf"),
        Operation::Ln => call("logf"),
        Operation::Atan2 => call("atan2f"),
        Operation::Tanh => call("tanhf"),
    }
}
