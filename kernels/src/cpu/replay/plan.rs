//! Turns a recording into steps over numbered registers.

use rustc_hash::FxHashMap as HashMap;

use crate::layout::Span;
use crate::trace::{Op, Pure, Recording, Value};

/// Blocks that each step is applied to.
pub(crate) const BATCH: usize = 8;

#[derive(Clone, Copy)]
#[repr(u8)]
pub(super) enum Action {
    Pure(Pure),
    /// Loads or stores a span of one row.
    LoadRow(Span),
    StoreRow(Span),
    Other(Op),
    /// Closes the branch that the step at `partner` opened.
    EndIf,
    /// Closes the loop that the step at `partner` opened.
    EndLoop,
}

/// Where a value is, among the lane values of the register file. That of block `b` is at
/// `first + b * stride`. A constant is kept once for all blocks, so its stride is zero.
#[derive(Clone, Copy)]
pub(super) struct Register {
    pub(super) first: u32,
    pub(super) stride: u32,
}

impl Register {
    /// A later one of the registers that were taken together with this.
    #[inline(always)]
    pub(super) fn nth(self, number: usize) -> Self {
        Self { first: self.first + (number * BATCH) as u32, ..self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) action: Action,
    pub(super) result: Register,
    pub(super) arguments: [Register; 4],
    /// The other end of a branch or loop.
    pub(super) partner: u32,
}

/// Holds the second result of the last call, and stands for a missing argument.
pub(super) const SPARE: Register = Register { first: 0, stride: 1 };

/// After its counter, a loop keeps its count and the lanes that were active and exited outside it.
const LOOP_REGISTERS: usize = 4;

pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    /// Each constant and its place.
    pub(super) constants: Vec<(Value, Register)>,
    /// How many lane values the register file holds. Every register of every step is within it.
    pub(super) size: usize,
    free: Vec<Register>,
}

impl Plan {
    pub(super) fn new(recording: &Recording) -> Self {
        let mut plan = Self { steps: Vec::new(), constants: Vec::new(), size: BATCH, free: Vec::new() };
        let (mut expiring, mut open, mut constants) = (expiry(recording), Vec::new(), HashMap::default());
        for (index, instruction) in recording.instructions.iter().enumerate() {
            let mut step = Step {
                action: Action::Other(instruction.op),
                result: SPARE,
                arguments: [SPARE; 4],
                partner: 0,
            };
            for (argument, &value) in step.arguments.iter_mut().zip(&instruction.arguments) {
                *argument = match value {
                    Value::Result(source) => plan.steps[source as usize].result,
                    constant => *constants.entry(constant).or_insert_with(|| plan.constant(constant)),
                };
            }
            step.action = match instruction.op {
                Op::Pure(pure) => Action::Pure(pure),
                Op::Load { span, .. } if span.len == 1 => Action::LoadRow(span),
                Op::Store { span, .. } if span.len == 1 => Action::StoreRow(span),
                other => Action::Other(other),
            };

            match instruction.op {
                Op::Store { .. } | Op::BlockStore { .. } | Op::LocalStore { .. } | Op::Exit => {}
                Op::Local { len } => step.result = plan.take_for_good(len),
                Op::If | Op::Loop { .. } => {
                    step.result =
                        plan.take_for_good(if instruction.op == Op::If { 1 } else { LOOP_REGISTERS });
                    open.push(index);
                }
                Op::End => {
                    let opening: usize = open.pop().expect("a recording closes only what it opened");
                    let is_loop = recording.instructions[opening].op.is_loop();
                    step.action = if is_loop { Action::EndLoop } else { Action::EndIf };
                    (step.result, step.partner) = (plan.steps[opening].result, opening as u32);
                    plan.steps[opening].partner = index as u32;
                }
                _ => step.result = plan.free.pop().unwrap_or_else(|| plan.take_for_good(1)),
            }
            plan.steps.push(step);
            let finished = expiring.remove(&index).unwrap_or_default();
            plan.free.extend(finished.into_iter().map(|source| plan.steps[source].result));
        }
        plan
    }

    fn constant(&mut self, value: Value) -> Register {
        let register = Register { first: self.size as u32, stride: 0 };
        self.constants.push((value, register));
        self.size += 1;
        register
    }

    /// Consecutive registers that nothing has used before.
    fn take_for_good(&mut self, count: usize) -> Register {
        let register = Register { first: self.size as u32, stride: 1 };
        self.size += count * BATCH;
        register
    }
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
            Op::If | Op::Loop { .. } => open.push(index),
            // What a loop reads from outside itself is needed again in every round.
            Op::End => match open.pop() {
                Some(start) if instructions[start].op.is_loop() => {
                    last_use[..start].iter_mut().filter(|last| **last > start).for_each(|last| *last = index);
                }
                _ => {}
            },
            _ => {}
        }
    }

    let mut expiring: HashMap<usize, Vec<usize>> = HashMap::default();
    for (source, last) in last_use.into_iter().enumerate() {
        if last > source && !matches!(instructions[source].op, Op::Local { .. } | Op::Loop { .. }) {
            expiring.entry(last).or_default().push(source);
        }
    }
    expiring
}
