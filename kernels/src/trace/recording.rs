//! A finished recording.

use arrayvec::ArrayVec;

use super::{Op, Value};
use crate::SLOTS;
use crate::layout::Kind;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub(crate) op: Op,
    /// The type of the result, or of the value that is stored.
    pub(crate) kind: Kind,
    pub(crate) arguments: ArrayVec<Value, 4>,
}

/// Instructions in the order they run. [`Value::Result`] numbers them.
#[derive(Clone, Debug)]
pub(crate) struct Recording {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) results: Vec<Value>,
}

/// How far into one binding a recording reaches, for each kind of access.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Usage {
    pub(crate) read: usize,
    pub(crate) written: usize,
    pub(crate) peeked: usize,
    pub(crate) looked_up: usize,
}

impl Recording {
    /// Drops the instructions that nothing depends on.
    pub(super) fn new(mut instructions: Vec<Instruction>, mut results: Vec<Value>) -> Self {
        fn need(needed: &mut [bool], values: &[Value]) {
            for value in values {
                if let Value::Result(index) = value {
                    needed[*index as usize] = true;
                }
            }
        }
        let mut needed = vec![false; instructions.len()];
        need(&mut needed, &results);
        for (index, instruction) in instructions.iter().enumerate().rev() {
            needed[index] |= matches!(
                instruction.op,
                Op::Store { .. }
                    | Op::BlockStore { .. }
                    | Op::LocalStore { .. }
                    | Op::If
                    | Op::Loop { .. }
                    | Op::Exit
                    | Op::End
            );
            if needed[index] {
                need(&mut needed, &instruction.arguments);
            }
        }

        let renumber = |numbers: &[u32], values: &mut [Value]| {
            for value in values {
                if let Value::Result(index) = value {
                    *index = numbers[*index as usize];
                }
            }
        };
        let (mut kept, mut numbers) = (0, Vec::with_capacity(needed.len()));
        instructions.retain_mut(|instruction| {
            let is_needed = needed[numbers.len()];
            numbers.push(kept);
            kept += u32::from(is_needed);
            renumber(&numbers, &mut instruction.arguments);
            is_needed
        });
        renumber(&numbers, &mut results);
        Self { instructions, results }
    }

    pub(crate) fn usage(&self) -> [Usage; SLOTS] {
        let mut usage = [Usage::default(); SLOTS];
        self.add_usage(&mut usage);
        usage
    }

    pub(crate) fn add_usage(&self, usage: &mut [Usage; SLOTS]) {
        for instruction in &self.instructions {
            let (span, reach) = match instruction.op {
                Op::Load { span, .. } | Op::BlockLoad { span } => {
                    (span, &mut usage[usize::from(span.slot)].read)
                }
                Op::Store { span, .. } | Op::BlockStore { span } => {
                    (span, &mut usage[usize::from(span.slot)].written)
                }
                Op::Peek { span, .. } => (span, &mut usage[usize::from(span.slot)].peeked),
                Op::Lookup { span, .. } => (span, &mut usage[usize::from(span.slot)].looked_up),
                _ => continue,
            };
            *reach = span.end().max(*reach);
        }
    }
}
