//! Turns a recording into steps over numbered registers.

use std::collections::HashMap;

use crate::trace::{Op, Recording, Value};

#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Fills the result register with a constant.
    Set(Value),
    Do(Op),
    /// Closes the branch that the step at `partner` opened.
    EndIf,
    /// Closes the loop that the step at `partner` opened.
    EndLoop,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) action: Action,
    pub(super) result: u32,
    pub(super) arguments: [u32; 4],
    /// The other end of a branch or loop.
    pub(super) partner: u32,
}

/// Holds the second result of the last call.
pub(super) const SPARE: u32 = 0;

/// After its counter, a loop keeps its count and the lanes that were active and exited outside it.
const LOOP_REGISTERS: usize = 4;

/// The steps, and how many registers they use.
pub(super) fn plan(recording: &Recording) -> (Vec<Step>, usize) {
    let mut expiring = expiry(recording);
    let mut registers = Registers { count: SPARE + 1, free: Vec::new() };
    let (mut steps, mut open, mut homes) = (Vec::<Step>::new(), Vec::new(), Vec::new());

    for (index, instruction) in recording.instructions.iter().enumerate() {
        // Constants are set just before each use, which keeps the registers few and in cache.
        let (mut arguments, mut temporaries) = ([SPARE; 4], Vec::new());
        for (position, &value) in instruction.arguments.iter().enumerate() {
            arguments[position] = match value {
                Value::Result(source) => homes[source as usize],
                _ if position == 0 && has_one_row(instruction.op) => SPARE,
                constant => {
                    let result = registers.take();
                    steps.push(Step {
                        action: Action::Set(constant),
                        result,
                        arguments: [SPARE; 4],
                        partner: 0,
                    });
                    temporaries.push(result);
                    result
                }
            };
        }

        let mut step = Step { action: Action::Do(instruction.op), result: SPARE, arguments, partner: 0 };
        let finished = expiring.remove(&index).unwrap_or_default();
        match instruction.op {
            Op::Store { .. } | Op::LocalStore { .. } | Op::Exit => {}
            Op::Local { len } => step.result = registers.take_for_good(len),
            Op::If | Op::Loop => {
                step.result =
                    registers.take_for_good(if instruction.op == Op::If { 1 } else { LOOP_REGISTERS });
                open.push(steps.len());
            }
            Op::End => {
                let opening: usize = open.pop().expect("a recording closes only what it opened");
                let is_loop = matches!(steps[opening].action, Action::Do(Op::Loop));
                step.action = if is_loop { Action::EndLoop } else { Action::EndIf };
                (step.result, step.partner) = (steps[opening].result, opening as u32);
                steps[opening].partner = steps.len() as u32;
            }
            _ => step.result = registers.take(),
        }
        homes.push(step.result);
        steps.push(step);
        registers
            .free
            .extend(temporaries.into_iter().chain(finished.into_iter().map(|source| homes[source])));
    }
    (steps, registers.count as usize)
}

/// Whether the operation's index can only be zero.
fn has_one_row(op: Op) -> bool {
    matches!(op, Op::Load { span, .. } | Op::Store { span, .. } | Op::Lookup { span, .. } if span.len == 1)
}

/// For each instruction, the results that are not needed after it.
fn expiry(recording: &Recording) -> HashMap<usize, Vec<usize>> {
    let instructions = &recording.instructions;
    let mut last_use: Vec<usize> = (0..instructions.len()).collect();
    let mut open = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        for argument in &instruction.arguments {
            if let Value::Result(source) = argument {
                last_use[*source as usize] = index;
            }
        }
        match instruction.op {
            Op::If | Op::Loop => open.push(index),
            // What a loop reads from outside itself is needed again in every round.
            Op::End => match open.pop() {
                Some(start) if instructions[start].op == Op::Loop => {
                    last_use[..start].iter_mut().filter(|last| **last > start).for_each(|last| *last = index);
                }
                _ => {}
            },
            _ => {}
        }
    }

    let mut expiring: HashMap<usize, Vec<usize>> = HashMap::new();
    for (source, last) in last_use.into_iter().enumerate() {
        if last > source && !matches!(instructions[source].op, Op::Local { .. } | Op::Loop) {
            expiring.entry(last).or_default().push(source);
        }
    }
    expiring
}

struct Registers {
    count: u32,
    free: Vec<u32>,
}

impl Registers {
    fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| self.take_for_good(1))
    }

    /// Consecutive registers that nothing else ever uses.
    fn take_for_good(&mut self, len: usize) -> u32 {
        self.count += len as u32;
        self.count - len as u32
    }
}
