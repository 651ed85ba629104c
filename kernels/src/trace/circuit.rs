//! A recording as straight-line arithmetic on reals, for exporters to print.

use rustc_hash::FxHashMap;

use super::recorder::{record, record_function};
use super::{Function, Held, Instruction, Op, Pure, Recording, Trace, Value, emit};
use crate::layout::{Kind, Span};
use crate::{Context, Real};

/// The most instructions that are run through while loops are unrolled.
const MOST_STEPS: usize = 4_000_000;

/// A number in a [`Circuit`]. A condition is 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    /// One that never changes.
    Constant(f32),
    /// One of its inputs.
    Input(usize),
    /// The result of one of its gates.
    Gate(usize),
}

/// What a gate computes. Each does what the method of that name does on a [`Real`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names are those of the language")]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    MulAdd,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Round,
    Truncate,
    Min,
    Max,
    Less,
    LessEqual,
    Equal,
    IsFinite,
    Not,
    Select,
    Sin,
    Cos,
    Exp,
    Ln,
    Atan2,
    Tanh,
}

/// A function of some rows of memory, with no loop, branch or store.
#[derive(Clone, Debug, Default)]
pub struct Circuit {
    /// The slot and the row that each input is read from. All are used.
    pub inputs: Vec<[usize; 2]>,
    /// Each one's operation and arguments, in an order in which they can run.
    pub gates: Vec<(Operation, Vec<Wire>)>,
    /// What it gives.
    pub outputs: Vec<Wire>,
}

impl Circuit {
    /// What `body` returns, as a function of memory as it was before. Otherwise, says what stands in the way.
    pub fn record(body: impl FnOnce(&Context<Trace>) -> Vec<Real<Trace>>) -> Result<Self, &'static str> {
        let source = record(|k| body(k).into_iter().map(|value| value.0.0).collect());
        let (mut unroller, mut outcome) = (Unroller::new(&source), Ok(()));
        let flat = record_function(|| {
            outcome = unroller.run(0, Value::Mask(true)).map(drop);
            source.results.iter().map(|result| unroller.value(*result)).collect()
        });
        outcome.and_then(|()| Self::of(&flat, &unroller.rows))
    }

    fn of(flat: &Recording, rows: &[[usize; 2]]) -> Result<Self, &'static str> {
        let (mut circuit, mut wires) = (Self::default(), Vec::new());
        let wire = |wires: &[Wire], value: &Value| match value {
            Value::Result(index) => wires[*index as usize],
            constant => Wire::Constant(constant.constant().unwrap_or_default() as f32),
        };
        for Instruction { op, arguments, .. } in &flat.instructions {
            let of =
                |arguments: &[Value]| arguments.iter().map(|value| wire(&wires, value)).collect::<Vec<_>>();
            let next = match (*op, &arguments[..]) {
                (Op::Parameter(number), _) => {
                    circuit.inputs.push(rows[number]);
                    Wire::Input(circuit.inputs.len() - 1)
                }
                (Op::Second, [Value::Result(call)]) => {
                    circuit.push(Operation::Cos, of(&flat.instructions[*call as usize].arguments))
                }
                (Op::Pure(Pure::ToReal), [whole]) => wire(&wires, whole),
                (Op::Pure(Pure::IntDiv(divisor)), [whole]) => {
                    let parts = vec![wire(&wires, whole), Wire::Constant(divisor as f32)];
                    let quotient = circuit.push(Operation::Div, parts);
                    circuit.push(Operation::Truncate, vec![quotient])
                }
                (Op::Pure(pure), _) => circuit.push(operation(pure)?, of(arguments)),
                _ => unreachable!("unrolling leaves only arithmetic"),
            };
            wires.push(next);
        }
        circuit.outputs = flat.results.iter().map(|value| wire(&wires, value)).collect();
        Ok(circuit)
    }

    fn push(&mut self, operation: Operation, arguments: Vec<Wire>) -> Wire {
        self.gates.push((operation, arguments));
        Wire::Gate(self.gates.len() - 1)
    }

    /// Whether an output depends on each gate. A sine is recorded with every cosine, wanted or not.
    pub fn needed(&self) -> Vec<bool> {
        let mut needed = vec![false; self.gates.len()];
        let mut pending = self.outputs.clone();
        while let Some(wire) = pending.pop() {
            if let Wire::Gate(gate) = wire
                && !std::mem::replace(&mut needed[gate], true)
            {
                pending.extend(&self.gates[gate].1);
            }
        }
        needed
    }
}

fn operation(pure: Pure) -> Result<Operation, &'static str> {
    Ok(match pure {
        Pure::Add | Pure::IntAdd => Operation::Add,
        Pure::Sub | Pure::IntSub => Operation::Sub,
        Pure::Mul | Pure::IntMul => Operation::Mul,
        Pure::Div => Operation::Div,
        Pure::MulAdd => Operation::MulAdd,
        Pure::Neg => Operation::Neg,
        Pure::Abs => Operation::Abs,
        Pure::Sqrt => Operation::Sqrt,
        Pure::Floor => Operation::Floor,
        Pure::Round => Operation::Round,
        Pure::Truncate => Operation::Truncate,
        Pure::Min | Pure::IntMin | Pure::And => Operation::Min,
        Pure::Max | Pure::IntMax | Pure::Or => Operation::Max,
        Pure::Less | Pure::IntLess => Operation::Less,
        Pure::LessEqual => Operation::LessEqual,
        Pure::Equal | Pure::IntEqual => Operation::Equal,
        Pure::IsFinite => Operation::IsFinite,
        Pure::Not => Operation::Not,
        Pure::Select => Operation::Select,
        Pure::Call(Function::SinCos) => Operation::Sin,
        Pure::Call(Function::Exp) => Operation::Exp,
        Pure::Call(Function::Ln) => Operation::Ln,
        Pure::Call(Function::Atan2) => Operation::Atan2,
        Pure::Call(Function::Tanh) => Operation::Tanh,
        Pure::Call(Function::Threefry) => return Err("it draws random numbers"),
        _ => return Err("it works on the bits of integers"),
    })
}

/// Runs a recording symbolically, into the one that is in progress.
struct Unroller<'a> {
    source: &'a [Instruction],
    /// Each instruction's results, as of the last time that it ran.
    values: Vec<[Held; 2]>,
    /// What rows hold, by their slot; and variables, by their declaration.
    memory: FxHashMap<[usize; 2], Held>,
    variables: FxHashMap<u32, Vec<Held>>,
    /// The rows that were read before they were set.
    rows: Vec<[usize; 2]>,
    /// For each open loop, whether it goes on.
    looping: Vec<Held>,
    steps: usize,
}

fn both(first: Held, second: Held) -> Held {
    emit(Op::Pure(Pure::And), Kind::Mask, &[first, second])
}

fn position(index: Held, len: usize) -> Result<usize, &'static str> {
    let index = index.constant().ok_or("it picks from an array by a number that varies")?;
    Ok((index.max(0.0) as usize).min(len.saturating_sub(1)))
}

impl<'a> Unroller<'a> {
    fn new(source: &'a Recording) -> Self {
        Self {
            source: &source.instructions,
            values: vec![[Value::Int(0); 2]; source.instructions.len()],
            memory: FxHashMap::default(),
            variables: FxHashMap::default(),
            rows: Vec::new(),
            looping: Vec::new(),
            steps: 0,
        }
    }

    fn value(&self, value: Value) -> Held {
        value.and_then(|index| self.values[index as usize][0])
    }

    fn load(&mut self, row: [usize; 2], kind: Kind) -> Held {
        *self.memory.entry(row).or_insert_with(|| {
            self.rows.push(row);
            emit(Op::Parameter(self.rows.len() - 1), kind, &[])
        })
    }

    /// Runs from the instruction `at` to the end of its branch or loop, and returns where that is.
    fn run(&mut self, mut at: usize, taken: Held) -> Result<usize, &'static str> {
        while let Some(Instruction { op, kind, arguments: written }) = self.source.get(at) {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                return Err("its loops are too long to write out");
            }
            let arguments: Vec<Held> = written.iter().map(|value| self.value(*value)).collect();
            let active = |looping: &[Held]| looping.iter().fold(taken, |all, one| both(all, *one));
            let row = |span: Span| {
                position(arguments[0], span.len as usize)
                    .map(|at| [span.slot.into(), span.start as usize + at])
            };
            let declaration = || if let Value::Result(index) = written[1] { index } else { 0 };
            let choose = |active, new, old| emit(Op::Pure(Pure::Select), *kind, &[active, new, old]);
            match *op {
                Op::Pure(pure @ Pure::Call(function)) if function.has_two_results() => {
                    self.values[at] = match pure.fold(&arguments) {
                        Some(pair) => pair.map(|result| Value::of_kind(*kind, result)),
                        None => {
                            let first = emit(*op, *kind, &arguments);
                            [first, emit(Op::Second, *kind, &[first])]
                        }
                    };
                }
                Op::Pure(_) => self.values[at][0] = emit(*op, *kind, &arguments),
                Op::Second => {
                    let Value::Result(call) = written[0] else { unreachable!("it follows a call") };
                    self.values[at][0] = self.values[call as usize][1];
                }
                Op::Load { span, .. } => self.values[at][0] = self.load(row(span)?, *kind),
                Op::Store { span, .. } => {
                    let old = self.load(row(span)?, *kind);
                    self.memory.insert(row(span)?, choose(active(&self.looping), arguments[1], old));
                }
                Op::Local { len } => drop(self.variables.insert(at as u32, vec![arguments[0]; len])),
                Op::LocalLoad { len, .. } => {
                    self.values[at][0] = self.variables[&declaration()][position(arguments[0], len)?];
                }
                Op::LocalStore { len, .. } => {
                    let (active, entries) =
                        (active(&self.looping), self.variables.entry(declaration()).or_default());
                    let entry = &mut entries[position(arguments[0], len)?];
                    *entry = choose(active, arguments[2], *entry);
                }
                Op::If => at = self.run(at + 1, both(taken, arguments[0]))?,
                Op::Loop { .. } => at = self.repeat(at, arguments[0], taken)?,
                Op::Exit => {
                    let stays = emit(Op::Pure(Pure::Not), Kind::Mask, &[both(taken, arguments[0])]);
                    self.looping.last_mut().into_iter().for_each(|goes_on| *goes_on = both(*goes_on, stays));
                }
                Op::End => break,
                _ => return Err("it reads a table of the simulator's"),
            }
            at += 1;
        }
        Ok(at)
    }

    fn repeat(&mut self, at: usize, count: Held, taken: Held) -> Result<usize, &'static str> {
        let (count, mut end) = (count.constant().ok_or("it has a loop whose length varies")? as i32, at);
        self.looping.push(Value::Mask(count > 0));
        for round in 0..count.max(1) {
            self.values[at][0] = Value::Int(round);
            end = self.run(at + 1, taken)?;
            if self.looping.last() == Some(&Value::Mask(false)) {
                break;
            }
        }
        self.looping.pop();
        Ok(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Bind, Device, Layout, Stage, Stream};

    fn evaluate(circuit: &Circuit, memory: &[f64]) -> Vec<f64> {
        let mut gates = Vec::new();
        let read = |gates: &[f64], wire: &Wire| match *wire {
            Wire::Constant(value) => f64::from(value),
            Wire::Input(input) => memory[circuit.inputs[input][1]],
            Wire::Gate(gate) => gates[gate],
        };
        for (operation, arguments) in &circuit.gates {
            let [a, b, c] = [0, 1, 2].map(|at| arguments.get(at).map_or(0.0, |wire| read(&gates, wire)));
            gates.push(match operation {
                Operation::Add => a + b,
                Operation::Mul => a * b,
                Operation::Less => f64::from(a < b),
                Operation::Min => a.min(b),
                Operation::Not => 1.0 - a,
                Operation::Select => [c, b][a as usize],
                Operation::Sin => a.sin(),
                Operation::Cos => a.cos(),
                other => panic!("{other:?}"),
            });
        }
        circuit.outputs.iter().map(|wire| read(&gates, wire)).collect()
    }

    #[test]
    fn loops_branches_and_stores_give_what_the_kernel_does() {
        let mut layout = Layout::new(0);
        let (field, given) =
            (layout.reals("field", 4), [0.3, 1.7, -2.0, 0.9, -0.4, 0.2, 5.0, 1.1, 3.0, 3.0, 3.0, 3.0]);
        let body = |k: &Context<Trace>| {
            let sum = k.cell(0.0);
            k.repeat(4, |row| {
                sum.set(sum.get() + k.get(field, row));
                k.when(sum.get().gt(0.0), || {
                    k.exit_when(sum.get().gt(2.5));
                    k.set(field, row, sum.get().cos() * sum.get().sin());
                });
            });
            (0..4).map(|row| k.get(field, row)).collect::<Vec<_>>()
        };
        let device = Device::reference(1).unwrap();
        let mut buffer = device.buffer(&layout, 3).unwrap();
        buffer.write(field, &given).unwrap();
        let stage = Stage::recorded("test", |k| drop(body(k)));
        device.program(vec![stage]).unwrap().run(3, [Bind::Write(&mut buffer)]).unwrap();

        let circuit = Circuit::record(body).unwrap();
        let found: Vec<f64> = given.chunks(4).flat_map(|memory| evaluate(&circuit, memory)).collect();
        assert!(
            found.iter().zip(buffer.read(field).unwrap()).all(|(a, b)| (a - b).abs() < 1e-12),
            "{found:?}"
        );
    }

    #[test]
    fn what_is_not_arithmetic_is_named() {
        let mut layout = Layout::new(0);
        let (reals, ints) = (layout.reals("reals", 2), layout.ints("ints", 1));
        let varying = Circuit::record(|k| vec![k.get(reals, k.get(ints, 0))]);
        assert!(varying.unwrap_err().contains("varies"));
        let random = Circuit::record(|k| vec![Stream { key: [k.get(ints, 0); 2] }.uniform(0, 0, 0)]);
        assert!(random.unwrap_err().contains("random"));
    }
}
