//! The recording in progress: it folds constants and reuses what has been computed already.

use std::cell::RefCell;

use rustc_hash::FxHashMap as HashMap;

use super::{Instruction, Op, Pure, Recording, Trace, Value};
use crate::Context;
use crate::layout::Kind;

thread_local! {
    /// Values are small handles with operators, so the recording that they add to is ambient.
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Recorder {
    instructions: Vec<Instruction>,
    /// For each instruction, the `If` or `Loop` that it is directly inside.
    scopes: Vec<Option<u32>>,
    open: Vec<u32>,
    /// Earlier results that depend only on their arguments, and on memory that nothing writes.
    computed: HashMap<Instruction, u32>,
    /// Earlier loads that no store has overtaken.
    loaded: HashMap<Instruction, u32>,
}

/// Records a kernel. Its results are whatever `body` returns.
pub(crate) fn record(body: impl FnOnce(&Context<Trace>) -> Vec<Value>) -> Recording {
    record_function(|| body(&Context(())))
}

/// Records a computation that touches no memory.
pub(crate) fn record_function(body: impl FnOnce() -> Vec<Value>) -> Recording {
    let outer = RECORDER.replace(Some(Recorder::default()));
    let results = body();
    let recorder = RECORDER.replace(outer).expect("the recorder was installed above");
    Recording::new(recorder.instructions, results)
}

/// Adds an instruction, unless its result is known already.
pub(crate) fn emit(op: Op, kind: Kind, arguments: &[Value]) -> Value {
    if let Op::Pure(pure) = op {
        if let Some([result, _]) = pure.fold(arguments) {
            return Value::of_kind(kind, result);
        }
        if let Some(result) = simplify(pure, arguments) {
            return result;
        }
    }
    Value::Result(with_recorder(|recorder| {
        recorder.push(Instruction { op, kind, arguments: arguments.to_vec() })
    }))
}

pub(super) fn kind_of(value: Value) -> Kind {
    match value {
        Value::Real(_) => Kind::Real,
        Value::Int(_) => Kind::Int,
        Value::Mask(_) => Kind::Mask,
        Value::Result(index) => with_recorder(|recorder| recorder.instructions[index as usize].kind),
    }
}

fn with_recorder<R>(action: impl FnOnce(&mut Recorder) -> R) -> R {
    RECORDER.with_borrow_mut(|recorder| {
        action(recorder.as_mut().expect("a traced value was used outside its recording"))
    })
}

/// Identities of zero and one, which remove most of the work on a sparse model.
fn simplify(pure: Pure, arguments: &[Value]) -> Option<Value> {
    let is = |position: usize, constant: f64| arguments[position].constant() == Some(constant);
    let real = |pure: Pure, arguments: &[Value]| emit(Op::Pure(pure), Kind::Real, arguments);
    Some(match (pure, arguments) {
        (Pure::Add | Pure::IntAdd | Pure::Or, &[_, b]) if is(0, 0.0) => b,
        (Pure::Add | Pure::IntAdd | Pure::Or | Pure::Sub | Pure::IntSub, &[a, _]) if is(1, 0.0) => a,
        (Pure::Mul | Pure::IntMul | Pure::And, &[a, _]) if is(0, 0.0) || is(1, 1.0) => a,
        (Pure::Mul | Pure::IntMul | Pure::And, &[_, b]) if is(1, 0.0) || is(0, 1.0) => b,
        (Pure::Or, _) if is(0, 1.0) || is(1, 1.0) => Value::Mask(true),
        (Pure::Div, &[a, _]) if is(1, 1.0) => a,
        (Pure::MulAdd, &[a, b, c]) if is(2, 0.0) || (0..2).any(|side| is(side, 0.0) || is(side, 1.0)) => {
            real(Pure::Add, &[real(Pure::Mul, &[a, b]), c])
        }
        (Pure::Select, &[_, yes, no]) if is(0, 1.0) || yes == no => yes,
        (Pure::Select, &[_, _, no]) if is(0, 0.0) => no,
        _ => return None,
    })
}

impl Recorder {
    fn push(&mut self, instruction: Instruction) -> u32 {
        for argument in &instruction.arguments {
            if let Value::Result(index) = argument {
                assert!(self.is_visible(*index), "a value was used outside the branch or loop that made it");
            }
        }
        let earlier = self.computed.get(&instruction).or_else(|| self.loaded.get(&instruction));
        if let Some(&index) = earlier.filter(|index| self.is_visible(**index)) {
            return index;
        }

        let index = self.instructions.len() as u32;
        match instruction.op {
            Op::Pure(_) | Op::Second | Op::World | Op::Item | Op::Lookup { .. } | Op::Peek { .. } => {
                self.computed.insert(instruction.clone(), index);
            }
            Op::Load { .. } | Op::BlockLoad { .. } => {
                self.loaded.insert(instruction.clone(), index);
            }
            Op::Store { span, .. } | Op::BlockStore { span } => self.loaded.retain(|load, _| match load.op {
                Op::Load { span: read, .. } | Op::BlockLoad { span: read } => {
                    read.slot != span.slot
                        || read.end() <= span.start as usize
                        || span.end() <= read.start as usize
                }
                _ => false,
            }),
            Op::If => self.open.push(index),
            Op::Loop => {
                // A store later in the body comes before the next round's loads.
                self.loaded.clear();
                self.open.push(index);
            }
            Op::Exit => assert!(
                self.open.iter().any(|scope| self.instructions[*scope as usize].op == Op::Loop),
                "`exit_when` is used outside a loop"
            ),
            Op::End => {
                self.open.pop();
            }
            Op::Parameter(_) | Op::Local { .. } | Op::LocalLoad { .. } | Op::LocalStore { .. } => {}
        }
        self.scopes.push(self.open.last().copied());
        self.instructions.push(instruction);
        index
    }

    fn is_visible(&self, index: u32) -> bool {
        self.scopes
            .get(index as usize)
            .is_some_and(|scope| scope.is_none_or(|scope| self.open.contains(&scope)))
    }
}
