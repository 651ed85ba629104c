//! Runs a recording on the CPU.
//!
//! Each step is decoded once and applied to a batch of blocks, so that decoding costs little beside
//! the vector work. A branch is entered only by the blocks that have a lane which wants it.

mod plan;

use std::cell::{Cell, RefCell};

use self::plan::{Action, SPARE, Step};
use super::frame::{first_lane, load_variable, store_variable};
use super::{Chunk, EagerJob, Frame, Lines, Target};
use crate::lanes::{At, Eager, Execution};
use crate::layout::{Kind, Span};
use crate::trace::{Op, PureVisitor, Recording, Value};
use crate::{TILE, kernel};

const BATCH: usize = 8;

/// One value for each block of a batch.
type Register<L> = [Cell<L>; BATCH];

thread_local! {
    static REGISTERS: RefCell<Lines> = RefCell::default();
}

pub(crate) struct Replay {
    steps: Vec<Step>,
    registers: usize,
}

impl Replay {
    pub(crate) fn new(recording: &Recording) -> Self {
        let (steps, registers) = plan::plan(recording);
        Self { steps, registers }
    }

    pub(crate) fn run(&self, target: Target, chunk: &Chunk<'_>) {
        REGISTERS.with_borrow_mut(|memory| {
            memory.grow(self.registers * size_of::<Register<[f32; TILE]>>());
            target.dispatch(Job { replay: self, chunk, memory });
        });
    }
}

struct Job<'a> {
    replay: &'a Replay,
    chunk: &'a Chunk<'a>,
    memory: &'a mut Lines,
}

#[kernel]
impl EagerJob for Job<'_> {
    fn run<L: Eager>(self) {
        const { assert!(size_of::<L>() <= size_of::<[f32; TILE]>() && align_of::<L>() <= 64) };
        let memory = self.memory.words_mut::<u8>().as_mut_ptr().cast::<Register<L>>();
        // SAFETY: the memory is large enough, aligned and borrowed alone, and any bits are a lane value.
        let registers = unsafe { std::slice::from_raw_parts(memory, self.replay.registers) };

        for first in self.chunk.worlds.clone().step_by(BATCH * L::WIDTH) {
            // Blocks past the chunk's end have no active lane, so they are never run.
            let frames = std::array::from_fn(|block| Frame::block(self.chunk, first + block * L::WIDTH));
            let mut batch = Batch { frames: &frames, registers, running: 0 };
            batch.find_running();
            let mut next = 0;
            while let Some(step) = self.replay.steps.get(next) {
                next = batch.execute(step).unwrap_or(next + 1);
            }
        }
    }
}

struct Batch<'a, L: Eager> {
    frames: &'a [Frame<L>; BATCH],
    registers: &'a [Register<L>],
    /// A bit for each block that has an active lane.
    running: u8,
}

#[kernel]
impl<'a, L: Eager> Batch<'a, L> {
    /// Does one step. Returns the step to jump to, if it is not the next.
    fn execute(&mut self, step: &Step) -> Option<usize> {
        let (result, [a, b, c, _]) = (self.register(step.result), self.arguments(step));
        match step.action {
            Action::Set(constant) => {
                let value = match constant {
                    Value::Real(bits) => L::real(f64::from_bits(bits)),
                    Value::Int(value) => L::int(value),
                    Value::Mask(value) => L::mask_to_value(L::truth(value)),
                    Value::Result(_) => unreachable!("only constants are set"),
                };
                self.fill(result, |_, _| value);
            }
            Action::Do(Op::Pure(pure)) => pure.visit(Apply { batch: self, step }),
            Action::Do(Op::Second) => self.fill(result, |block, _| self.register(SPARE)[block].get()),
            Action::Do(Op::World) => self.fill(result, |_, frame| L::world(frame)),
            Action::Do(Op::Load { span: span @ Span { len: 1, .. }, .. }) => {
                self.fill(result, |_, frame| L::load(frame, span, At::Constant(0), Kind::Real));
            }
            Action::Do(Op::Store { span: span @ Span { len: 1, .. }, .. }) => {
                self.each(|block, frame| L::store(frame, span, At::Constant(0), b[block].get()));
            }
            Action::Do(Op::Load { span, uniform }) => {
                self.fill(result, |block, frame| L::load(frame, span, at(&a[block], uniform), Kind::Real));
            }
            Action::Do(Op::Store { span, uniform }) => {
                self.each(|block, frame| L::store(frame, span, at(&a[block], uniform), b[block].get()));
            }
            Action::Do(Op::Lookup { span, uniform }) => {
                self.fill(result, |block, frame| L::lookup(frame, span, at(&a[block], uniform), Kind::Real));
            }
            Action::Do(Op::Peek { span, len }) => self.fill(result, |block, frame| {
                let window = L::window(frame, span, b[block].get(), c[block].get(), len);
                L::window_load(&window, first_lane(a[block].get()), Kind::Real)
            }),
            Action::Do(Op::Local { len }) => {
                for variable in 0..len as u32 {
                    self.fill(self.register(step.result + variable), |block, _| a[block].get());
                }
            }
            Action::Do(Op::LocalLoad { len, uniform }) => self.fill(result, |block, _| {
                load_variable(at(&a[block], uniform), len, |index| self.variable(step, index, block))
            }),
            Action::Do(Op::LocalStore { len, uniform }) => self.each(|block, frame| {
                let at = at(&a[block], uniform);
                store_variable(frame, at, len, |index| self.variable(step, index, block), c[block].get());
            }),
            Action::Do(Op::Exit) => {
                self.each(|block, frame| L::exit_when(frame, L::value_to_mask(a[block].get())));
                self.find_running();
            }
            Action::Do(Op::If) => return self.open_branch(step),
            Action::EndIf => self.close_branch(step),
            Action::Do(Op::Loop) => return self.open_loop(step),
            Action::EndLoop => return self.end_round(step),
            Action::Do(Op::End | Op::Item | Op::Parameter(_)) => {
                unreachable!("not a step of a recorded stage")
            }
        }
        None
    }

    fn open_branch(&mut self, step: &Step) -> Option<usize> {
        let (outer, condition) = (self.register(step.result), self.register(step.arguments[0]));
        for (block, frame) in self.frames.iter().enumerate() {
            outer[block].set(L::mask_to_value(frame.active.get()));
        }
        self.each(|block, frame| {
            frame.active.set(L::both(frame.active.get(), L::value_to_mask(condition[block].get())));
        });
        self.find_running();
        (self.running == 0).then_some(step.partner as usize)
    }

    fn close_branch(&mut self, step: &Step) {
        for (frame, outer) in self.frames.iter().zip(self.register(step.result)) {
            frame.rejoin(L::value_to_mask(outer.get()));
        }
        self.find_running();
    }

    fn open_loop(&mut self, step: &Step) -> Option<usize> {
        let [counter, count, active, exited] = self.loop_registers(step);
        let any_running = self.running.trailing_zeros() as usize % BATCH;
        count[0].set(self.register(step.arguments[0])[any_running].get());
        for (block, frame) in self.frames.iter().enumerate() {
            counter[block].set(L::int(-1));
            active[block].set(L::mask_to_value(frame.active.get()));
            exited[block].set(L::mask_to_value(frame.exited.replace(L::truth(false))));
        }
        Some(step.partner as usize)
    }

    fn end_round(&mut self, step: &Step) -> Option<usize> {
        let [counter, count, active, exited] = self.loop_registers(step);
        let round = first_lane(counter[0].get()) + 1;
        if self.running != 0 && round < first_lane(count[0].get()) {
            for counter in counter {
                counter.set(L::int(round));
            }
            return Some(step.partner as usize + 1);
        }
        for (block, frame) in self.frames.iter().enumerate() {
            frame.active.set(L::value_to_mask(active[block].get()));
            frame.exited.set(L::value_to_mask(exited[block].get()));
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

    fn each(&self, body: impl Fn(usize, &Frame<L>)) {
        let mut left = self.running;
        while left != 0 {
            let block = left.trailing_zeros() as usize % BATCH;
            body(block, &self.frames[block]);
            left &= left - 1;
        }
    }

    fn fill(&self, result: &Register<L>, value: impl Fn(usize, &Frame<L>) -> L) {
        self.each(|block, frame| result[block].set(value(block, frame)));
    }

    fn register(&self, number: u32) -> &'a Register<L> {
        &self.registers[number as usize]
    }

    fn arguments(&self, step: &Step) -> [&'a Register<L>; 4] {
        let [a, b, c, d] = step.arguments;
        [self.register(a), self.register(b), self.register(c), self.register(d)]
    }

    fn loop_registers(&self, step: &Step) -> [&'a Register<L>; 4] {
        std::array::from_fn(|offset| self.register(step.result + offset as u32))
    }

    fn variable(&self, step: &Step, index: usize, block: usize) -> &'a Cell<L> {
        &self.register(step.arguments[1] + index as u32)[block]
    }
}

#[kernel]
fn at<L: Eager>(index: &Cell<L>, uniform: bool) -> At<L> {
    if uniform { At::Uniform(first_lane(index.get())) } else { At::PerLane(index.get()) }
}

struct Apply<'a, L: Eager> {
    batch: &'a Batch<'a, L>,
    step: &'a Step,
}

#[kernel]
impl<L: Eager> PureVisitor<L> for Apply<'_, L> {
    fn one(self, function: impl Fn([L; 4]) -> L) {
        let (result, [a, b, c, d]) = (self.batch.register(self.step.result), self.batch.arguments(self.step));
        self.batch.fill(result, |block, _| {
            function([a[block].get(), b[block].get(), c[block].get(), d[block].get()])
        });
    }

    fn two(self, function: impl Fn([L; 4]) -> [L; 2]) {
        let (result, [a, b, c, d]) = (self.batch.register(self.step.result), self.batch.arguments(self.step));
        self.batch.fill(result, |block, _| {
            let [first, second] = function([a[block].get(), b[block].get(), c[block].get(), d[block].get()]);
            self.batch.register(SPARE)[block].set(second);
            first
        });
    }
}
