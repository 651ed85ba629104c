//! The recording in progress: it folds constants and reuses what has been computed already.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Clock, Held, Instruction, Op, Origin, Pure, Recording, Trace, Value};
use crate::Context;
use crate::layout::Kind;

thread_local! {
    /// Values are small handles with operators, so the recording that they add to is ambient.
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Recorder {
    /// What tells its values from those of other recordings.
    number: u32,
    instructions: Vec<Instruction>,
    /// For each instruction, the `If` or `Loop` that it is directly inside.
    scopes: Vec<Option<u32>>,
    /// For each instruction, whether it opened a branch or loop that has not been closed.
    is_open: Vec<bool>,
    /// The open branches and loops, and the open loops alone.
    open: Vec<u32>,
    loops: Vec<u32>,
    /// By the hash of an instruction, the last one that gave its result. For a load that may be a store.
    known: FxHashMap<u64, u32>,
    /// The number of the last store to each row, plus one.
    stores: Clock,
}

/// Records a kernel. Its results are whatever `body` returns.
pub(crate) fn record(body: impl FnOnce(&Context<Trace>) -> Vec<Held>) -> Recording {
    record_function(|| body(&Context(())))
}

/// Records a computation that touches no memory.
pub(super) fn record_function(body: impl FnOnce() -> Vec<Held>) -> Recording {
    /// Puts back the recording that was in progress before, also after a panic.
    struct Outer(Option<Recorder>);

    impl Drop for Outer {
        fn drop(&mut self) {
            RECORDER.set(self.0.take());
        }
    }

    static BEGUN: AtomicU32 = AtomicU32::new(0);
    let number = BEGUN.fetch_add(1, Ordering::Relaxed);
    let _outer = Outer(RECORDER.replace(Some(Recorder { number, ..Recorder::default() })));
    let results = body();
    let recorder = RECORDER.take().expect("the recorder was installed above");
    let results = results.into_iter().map(|result| recorder.own(result)).collect();
    Recording::new(recorder.instructions, results)
}

/// Adds an instruction, unless its result is known already.
pub(crate) fn emit(op: Op, kind: Kind, arguments: &[Held]) -> Held {
    let mut is_reversed = false;
    if let Op::Pure(pure) = op {
        if arguments.iter().any(|argument| !matches!(argument, Value::Result(_))) {
            if let Some([result, _]) = pure.fold(arguments) {
                return Value::of_kind(kind, result);
            }
            if let Some(result) = simplify(pure, arguments) {
                return result;
            }
        }
        match (pure, arguments) {
            (Pure::Select, &[_, yes, no]) if yes == no => return yes,
            (_, [a, b, ..]) => is_reversed = pure.commutes() && a < b,
            _ => {}
        }
    }
    with_recorder(|recorder| {
        let arguments = arguments.iter().map(|argument| recorder.own(*argument)).collect();
        let (mut instruction, recording) = (Instruction { op, kind, arguments }, recorder.number);
        if is_reversed {
            instruction.arguments.swap(0, 1);
        }
        recorder.push(instruction).and_then(|index| Value::Result(Origin { recording, index }))
    })
}

pub(super) fn kind_of(value: Held) -> Kind {
    match value {
        Value::Real(_) => Kind::Real,
        Value::Int(_) => Kind::Int,
        Value::Mask(_) => Kind::Mask,
        Value::Result(origin) => {
            with_recorder(|recorder| recorder.instructions[recorder.index_of(origin) as usize].kind)
        }
    }
}

fn with_recorder<R>(action: impl FnOnce(&mut Recorder) -> R) -> R {
    RECORDER.with_borrow_mut(|recorder| {
        action(recorder.as_mut().expect("a traced value was used outside its recording"))
    })
}

/// Identities of zero and one, which remove most of the work on a sparse model.
fn simplify(pure: Pure, arguments: &[Held]) -> Option<Held> {
    let is = |position: usize, constant: f64| arguments[position].constant() == Some(constant);
    let is_trivial = |position: usize| [0.0, 1.0, -1.0].into_iter().any(|constant| is(position, constant));
    let real = |pure: Pure, arguments: &[Held]| emit(Op::Pure(pure), Kind::Real, arguments);
    Some(match (pure, arguments) {
        (Pure::Add | Pure::IntAdd | Pure::Or, &[_, b]) if is(0, 0.0) => b,
        (Pure::Add | Pure::IntAdd | Pure::Or | Pure::Sub | Pure::IntSub, &[a, _]) if is(1, 0.0) => a,
        (Pure::Mul | Pure::IntMul | Pure::And, &[a, _]) if is(0, 0.0) || is(1, 1.0) => a,
        (Pure::Mul | Pure::IntMul | Pure::And, &[_, b]) if is(1, 0.0) || is(0, 1.0) => b,
        (Pure::Or, _) if is(0, 1.0) || is(1, 1.0) => Value::Mask(true),
        (Pure::Div, &[a, _]) if is(1, 1.0) => a,
        (Pure::Mul | Pure::Div, &[a, _]) if is(1, -1.0) => real(Pure::Neg, &[a]),
        (Pure::Mul, &[_, b]) if is(0, -1.0) => real(Pure::Neg, &[b]),
        (Pure::Sub, &[_, b]) if is(0, 0.0) => real(Pure::Neg, &[b]),
        (Pure::MulAdd, &[a, b, c]) if is(2, 0.0) || is_trivial(0) || is_trivial(1) => {
            real(Pure::Add, &[real(Pure::Mul, &[a, b]), c])
        }
        (Pure::Select, &[_, yes, _]) if is(0, 1.0) => yes,
        (Pure::Select, &[_, _, no]) if is(0, 0.0) => no,
        _ => return None,
    })
}

/// The load that would read what a store has written.
fn load_of(store: &Instruction) -> Option<Instruction> {
    let op = match store.op {
        Op::Store { span, uniform } => Op::Load { span, uniform },
        Op::BlockStore { span } => Op::BlockLoad { span },
        _ => return None,
    };
    Some(Instruction { op, kind: store.kind, arguments: [store.arguments[0]].into_iter().collect() })
}

impl Recorder {
    /// The interpreter and machine code reach registers unchecked, trusting each index to mean what it did when made.
    fn index_of(&self, origin: Origin) -> u32 {
        assert!(origin.recording == self.number, "a traced value was used outside its recording");
        origin.index
    }

    fn own(&self, value: Held) -> Value {
        value.and_then(|origin| Value::Result(self.index_of(origin)))
    }

    fn push(&mut self, instruction: Instruction) -> Value {
        for argument in &instruction.arguments {
            if let Value::Result(index) = argument {
                assert!(self.is_visible(*index), "a value was used outside the branch or loop that made it");
            }
        }
        if let (Op::Pure(Pure::Neg | Pure::Not), &[Value::Result(source)]) =
            (instruction.op, &instruction.arguments[..])
            && self.instructions[source as usize].op == instruction.op
        {
            return self.instructions[source as usize].arguments[0];
        }

        let index = self.instructions.len() as u32;
        match instruction.op {
            Op::Store { span, .. } | Op::BlockStore { span } => {
                self.stores.mark(span, index + 1);
                self.known.extend(load_of(&instruction).map(|load| (FxBuildHasher.hash_one(load), index)));
            }
            Op::If => self.open.push(index),
            Op::Loop { .. } => {
                self.open.push(index);
                self.loops.push(index);
            }
            Op::Exit => assert!(!self.loops.is_empty(), "`exit_when` is used outside a loop"),
            Op::End => {
                let scope = self.open.pop().expect("only what was opened is closed");
                self.is_open[scope as usize] = false;
                self.loops.pop_if(|innermost| *innermost == scope);
            }
            Op::Parameter(_) | Op::Local { .. } | Op::LocalLoad { .. } | Op::LocalStore { .. } => {}
            _ => {
                let hash = FxBuildHasher.hash_one(&instruction);
                if let Some(earlier) = self.known.insert(hash, index)
                    && let Some(value) = self.reuse(earlier, &instruction)
                {
                    self.known.insert(hash, earlier);
                    return value;
                }
            }
        }
        self.scopes.push(self.open.last().copied());
        self.is_open.push(matches!(instruction.op, Op::If | Op::Loop { .. }));
        self.instructions.push(instruction);
        Value::Result(index)
    }

    /// The instruction's result, if the earlier one has it. While a branch or loop is open its lanes
    /// only get fewer, so all that are running now also ran any store that is visible.
    fn reuse(&self, index: u32, instruction: &Instruction) -> Option<Value> {
        let is_current = match instruction.op {
            // A store later in a loop's body comes before the next round's loads.
            Op::Load { span, .. } | Op::BlockLoad { span } => {
                self.stores.latest(span) <= index + 1 && self.loops.last().is_none_or(|start| *start < index)
            }
            _ => true,
        };
        let earlier = &self.instructions[index as usize];
        if !is_current || !self.is_visible(index) {
            None
        } else if earlier == instruction {
            Some(Value::Result(index))
        } else {
            load_of(earlier).filter(|load| load == instruction).map(|_| earlier.arguments[1])
        }
    }

    fn is_visible(&self, index: u32) -> bool {
        self.scopes
            .get(index as usize)
            .is_some_and(|scope| scope.is_none_or(|scope| self.is_open[scope as usize]))
    }
}
