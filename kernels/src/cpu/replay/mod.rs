//! Runs a recording on the CPU.
//!
//! Each step is decoded once and applied to a batch of blocks, so that decoding costs little beside
//! the vector work. A branch is entered only by the blocks that have a lane which wants it.

mod plan;

use std::cell::{Cell, RefCell};

use self::plan::{Action, BATCH, Plan, Register, SPARE, Step};
use super::frame::{first_lane, load_variable, store_variable};
use super::memory::{read, write};
use super::{Chunk, EagerJob, Frame, Lines, Target};
use crate::lanes::{At, Eager, Execution};
use crate::layout::{Kind, Span};
use crate::routine::{SCRATCH_SLOT, Script};
use crate::trace::{Op, PureVisitor, Value};
use crate::{TILE, kernel};

/// The size of the largest lane value.
const LANE_BYTES: usize = size_of::<[f32; TILE]>();

thread_local! {
    static REGISTERS: RefCell<Lines> = RefCell::default();
}

/// Worlds that scratch must hold for a replay.
pub(super) const SCRATCH_WORLDS: usize = BATCH * TILE;

pub(super) struct Replay {
    plans: Vec<Plan>,
    /// The slot whose memory is for one batch at a time.
    scratch: Option<u8>,
}

impl Replay {
    pub(super) fn new(script: &Script) -> Self {
        let plans = script.parts.iter().map(|(_, recording)| Plan::new(recording)).collect();
        Self { plans, scratch: script.private.as_ref().map(|_| SCRATCH_SLOT as u8) }
    }

    pub(super) fn run(&self, target: Target, order: &[usize], chunk: &Chunk<'_>) {
        REGISTERS.with_borrow_mut(|memory| {
            memory.grow(self.plans.iter().map(|plan| plan.size).max().unwrap_or(0) * LANE_BYTES);
            target.dispatch(Job { replay: self, order, chunk, memory });
        });
    }
}

struct Job<'a> {
    replay: &'a Replay,
    order: &'a [usize],
    chunk: &'a Chunk<'a>,
    memory: &'a mut Lines,
}

#[kernel]
impl EagerJob for Job<'_> {
    fn run<L: Eager>(self) {
        const { assert!(size_of::<L>() <= LANE_BYTES && align_of::<L>() <= 64) };
        let memory = self.memory.words_mut::<u8>().as_mut_ptr().cast::<Cell<L>>();
        for first in self.chunk.worlds.clone().step_by(BATCH * L::WIDTH) {
            // Blocks past the chunk's end have no active lane, so they are never run.
            let frames = std::array::from_fn(|block| Frame::block(self.chunk, first + block * L::WIDTH));
            for &part in self.order {
                let plan = &self.replay.plans[part];
                // SAFETY: the memory is large enough, aligned and borrowed alone, and any bits are a lane value.
                let registers = unsafe { std::slice::from_raw_parts(memory, plan.size) };
                for (constant, register) in &plan.constants {
                    registers[register.first as usize].set(match *constant {
                        Value::Real(bits) => L::real(f64::from_bits(bits)),
                        Value::Int(value) => L::int(value),
                        Value::Mask(value) => L::mask_to_value(L::truth(value)),
                        Value::Result(_) => unreachable!("a result is not a constant"),
                    });
                }

                let mut batch =
                    Batch { frames: &frames, registers, first, scratch: self.replay.scratch, running: 0 };
                batch.find_running();
                let mut next = 0;
                while let Some(step) = plan.steps.get(next) {
                    next = batch.execute(step).unwrap_or(next + 1);
                }
            }
        }
    }
}

struct Batch<'a, L: Eager> {
    frames: &'a [Frame<L>; BATCH],
    registers: &'a [Cell<L>],
    /// The batch's first world.
    first: usize,
    scratch: Option<u8>,
    /// A bit for each block that has an active lane.
    running: u8,
}

#[kernel]
impl<'a, L: Eager> Batch<'a, L> {
    /// Does one step. Returns the step to jump to, if it is not the next.
    fn execute(&mut self, step: &Step) -> Option<usize> {
        match step.action {
            Action::Pure(pure) => pure.visit(Apply { batch: self, step }),
            Action::LoadRow(span) => {
                let (row, stride) = self.frame_for(span, 0).row(span, false);
                // SAFETY: a running block has a launched world, whose tile the checked buffer holds.
                self.fill_quickly(step.result, |block| unsafe { read(row.add(block * stride)) });
            }
            Action::StoreRow(span) => {
                let ((row, stride), value) = (self.frame_for(span, 0).row(span, true), step.arguments[1]);
                // SAFETY: as for a load; and this thread alone holds the chunk's tiles.
                self.each_quickly(|block| unsafe {
                    let (row, active) = (row.add(block * stride), self.frames[block].active.get());
                    write(row, L::choose(active, self.get(value, block), read(row)));
                });
            }
            Action::Other(Op::Second) => self.fill_quickly(step.result, |block| self.get(SPARE, block)),
            Action::Other(Op::If) => return self.open_branch(step),
            Action::EndIf => self.close_branch(step),
            Action::Other(Op::Loop { .. }) => return self.open_loop(step),
            Action::EndLoop => return self.end_round(step),
            Action::Other(Op::Exit) => {
                self.each(|block| {
                    L::exit_when(&self.frames[block], L::value_to_mask(self.get(step.arguments[0], block)))
                });
                self.find_running();
            }
            Action::Other(op) => self.each(|block| self.access(op, step, block)),
        }
        None
    }

    /// Does one of the rarer operations on memory, in one block.
    fn access(&self, op: Op, step: &Step, block: usize) {
        let (frame, [a, b, c, _]) = (&self.frames[block], self.arguments(step, block));
        let variable = step.arguments[1];
        let result = match op {
            Op::World => L::world(frame),
            Op::Load { span, uniform } => {
                L::load(&self.frame_for(span, block), span, at(a, uniform), Kind::Real)
            }
            Op::BlockLoad { span } => {
                L::int(first_lane(L::load(&self.frame_for(span, block), span, at(a, true), Kind::Int)))
            }
            Op::Lookup { span, uniform } => L::lookup(frame, span, at(a, uniform), Kind::Real),
            Op::Peek { span, len } => {
                L::window_load(&L::window(frame, span, b, c, len), first_lane(a), Kind::Real)
            }
            Op::LocalLoad { len, uniform } => {
                load_variable(at(a, uniform), len, |index| self.cell(variable.nth(index), block))
            }
            Op::Store { span, uniform } => {
                return L::store(&self.frame_for(span, block), span, at(a, uniform), b);
            }
            Op::BlockStore { span } => {
                let frame = self.frame_for(span, block);
                frame.active.set(L::truth(true));
                return L::store(&frame, span, at(a, true), b);
            }
            Op::LocalStore { len, uniform } => {
                return store_variable(
                    frame,
                    at(a, uniform),
                    len,
                    |index| self.cell(variable.nth(index), block),
                    c,
                );
            }
            Op::Local { len } => {
                return (0..len).for_each(|index| self.cell(step.result.nth(index), block).set(a));
            }
            _ => unreachable!("not a step of a recorded stage"),
        };
        self.cell(step.result, block).set(result);
    }

    /// A copy of a block's frame through which to reach `span`.
    fn frame_for(&self, span: Span, block: usize) -> Frame<L> {
        let first = if self.scratch == Some(span.slot) { 0 } else { self.first };
        self.frames[block].moved_to(first + block * L::WIDTH)
    }

    fn open_branch(&mut self, step: &Step) -> Option<usize> {
        for (block, frame) in self.frames.iter().enumerate() {
            // A block that is not running has no active lane, so its stale condition is harmless.
            let (outer, condition) =
                (frame.active.get(), L::value_to_mask(self.get(step.arguments[0], block)));
            self.cell(step.result, block).set(L::mask_to_value(outer));
            frame.active.set(L::both(outer, condition));
        }
        self.find_running();
        (self.running == 0).then_some(step.partner as usize)
    }

    fn close_branch(&mut self, step: &Step) {
        for (block, frame) in self.frames.iter().enumerate() {
            frame.rejoin(L::value_to_mask(self.get(step.result, block)));
        }
        self.find_running();
    }

    fn open_loop(&mut self, step: &Step) -> Option<usize> {
        let [counter, count, active, exited] = std::array::from_fn(|number| step.result.nth(number));
        for (block, frame) in self.frames.iter().enumerate() {
            self.cell(count, block).set(self.get(step.arguments[0], block));
            self.cell(counter, block).set(L::int(-1));
            self.cell(active, block).set(L::mask_to_value(frame.active.get()));
            self.cell(exited, block).set(L::mask_to_value(frame.exited.replace(L::truth(false))));
        }
        Some(step.partner as usize)
    }

    fn end_round(&mut self, step: &Step) -> Option<usize> {
        let [counter, count, active, exited] = std::array::from_fn(|number| step.result.nth(number));
        let round = L::int_plus(self.get(counter, 0), L::int(1));
        // Each block has its own count.
        for (block, frame) in self.frames.iter().enumerate() {
            self.cell(counter, block).set(round);
            frame.active.set(L::both(frame.active.get(), L::int_less(round, self.get(count, block))));
        }
        self.find_running();
        if self.running != 0 {
            return Some(step.partner as usize + 1);
        }
        for (block, frame) in self.frames.iter().enumerate() {
            frame.active.set(L::value_to_mask(self.get(active, block)));
            frame.exited.set(L::value_to_mask(self.get(exited, block)));
        }
        self.find_running();
        None
    }

    fn find_running(&mut self) {
        self.running = 0;
        for (block, frame) in self.frames.iter().enumerate() {
            self.running |= u8::from(frame.is_running()) << block;
        }
    }

    fn each(&self, body: impl Fn(usize)) {
        let mut left = self.running;
        while left != 0 {
            body(left.trailing_zeros() as usize % BATCH);
            left &= left - 1;
        }
    }

    /// [`each`](Self::each), unrolled for the usual case in which every block runs.
    fn each_quickly(&self, body: impl Fn(usize)) {
        if self.running == u8::MAX {
            for block in 0..BATCH {
                body(block);
            }
        } else {
            self.each(body);
        }
    }

    fn fill_quickly(&self, result: Register, value: impl Fn(usize) -> L) {
        let result = Register { stride: 1, ..result };
        self.each_quickly(|block| self.cell(result, block).set(value(block)));
    }

    fn cell(&self, register: Register, block: usize) -> &'a Cell<L> {
        // SAFETY: the plan keeps every register within the file, for each of the batch's blocks.
        unsafe { self.registers.get_unchecked(register.first as usize + block * register.stride as usize) }
    }

    fn get(&self, register: Register, block: usize) -> L {
        self.cell(register, block).get()
    }

    fn arguments(&self, step: &Step, block: usize) -> [L; 4] {
        let [a, b, c, d] = step.arguments;
        [self.get(a, block), self.get(b, block), self.get(c, block), self.get(d, block)]
    }
}

#[kernel]
fn at<L: Eager>(index: L, uniform: bool) -> At<L> {
    if uniform { At::Uniform(first_lane(index)) } else { At::PerLane(index) }
}

struct Apply<'a, L: Eager> {
    batch: &'a Batch<'a, L>,
    step: &'a Step,
}

#[kernel]
impl<L: Eager> PureVisitor<L> for Apply<'_, L> {
    fn one(self, function: impl Fn([L; 4]) -> L) {
        let (batch, step) = (self.batch, *self.step);
        batch.fill_quickly(step.result, |block| function(batch.arguments(&step, block)));
    }

    fn two(self, function: impl Fn([L; 4]) -> [L; 2]) {
        let (batch, step) = (self.batch, *self.step);
        batch.each(|block| {
            let [first, second] = function(batch.arguments(&step, block));
            batch.cell(step.result, block).set(first);
            batch.cell(SPARE, block).set(second);
        });
    }
}
