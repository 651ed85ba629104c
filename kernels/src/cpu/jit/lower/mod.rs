//! Turns a recording into [`Step`]s: it finds what is the same in every lane, folds signs into the
//! instructions that take them, and makes masks and addresses explicit.

mod address;
mod arithmetic;
mod control;
mod memory;
mod scalar;

use rustc_hash::FxHashMap;

use self::control::Scope;
use self::memory::Local;
use self::scalar::{Comparison, Sum};
use super::opcodes::{self, Alu, Code, Condition};
use super::steps::{Action, Class, Home, Id, Listing, Machine, NONE, Step, Variable};
use crate::trace::{Clock, Op, Recording, Value};

/// What a recorded value has become.
#[derive(Clone, Copy, Debug)]
enum Lowered {
    /// The bits of a constant real.
    Real(u32),
    Uniform(Sum),
    Truth(bool),
    Comparison(Comparison),
    /// A vector or a mask, and whether the value is its negation.
    Lanes(Id, bool),
    Local(Local),
}

/// Work that lowering adds, and shares within a branch or loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shared {
    Opposite(Id),
    Spread(Id, Class),
    Number(i32),
    Scalar(Alu, Id, Id, i32),
    Flag(Condition, Id, Id, i32),
    Pointer(Id, u8),
    Offsets(Id, u32, u8),
    World,
}

struct Lowering {
    machine: Machine,
    listing: Listing,
    scopes: Vec<Scope>,
    /// The lanes that hold launched worlds.
    launched: Id,
    shared: FxHashMap<Shared, Id>,
    /// The keys of `shared`, oldest first.
    shared_order: Vec<Shared>,
    constants: FxHashMap<u32, Id>,
    bases: FxHashMap<(u8, i32), Id>,
    lane_numbers: Id,
    /// For each value, how many steps there were once it had been made.
    made: Vec<u32>,
    guard_of: FxHashMap<Id, u32>,
    /// The same count at the last jump or label, and at the last access to each row.
    straight_since: u32,
    touched: Clock,
    /// Stores that go right after their values are made.
    early: Vec<(u32, Step)>,
}

pub(super) fn lower(recording: &Recording, machine: Machine) -> Listing {
    let mut lowering = Lowering {
        machine,
        listing: Listing::default(),
        scopes: Vec::new(),
        launched: NONE,
        shared: FxHashMap::default(),
        shared_order: Vec::new(),
        constants: FxHashMap::default(),
        bases: FxHashMap::default(),
        lane_numbers: NONE,
        made: Vec::new(),
        guard_of: FxHashMap::default(),
        straight_since: 0,
        touched: Clock::default(),
        early: Vec::new(),
    };
    lowering.listing.steps.reserve(recording.instructions.len() * 5 / 4);
    lowering.open_recording();
    lowering.body(recording, &[]);

    let Lowering { mut listing, mut early, .. } = lowering;
    early.sort_by_key(|(position, _)| *position);
    let (mut steps, mut done) = (Vec::with_capacity(listing.steps.len() + early.len()), 0);
    for (position, store) in early {
        steps.extend_from_slice(&listing.steps[done..position as usize]);
        steps.push(store);
        done = position as usize;
    }
    steps.extend_from_slice(&listing.steps[done..]);
    listing.steps = steps;
    listing
}

fn lowered(values: &[Lowered], value: Value) -> Lowered {
    match value {
        Value::Real(bits) => Lowered::Real((f64::from_bits(bits) as f32).to_bits()),
        Value::Int(value) => Lowered::Uniform(Sum::constant(value)),
        Value::Mask(value) => Lowered::Truth(value),
        Value::Result(index) => values[index as usize],
    }
}

impl Lowering {
    /// Lowers a recording, or a function in place of its call. Returns the results.
    fn body(&mut self, recording: &Recording, parameters: &[Lowered]) -> [Lowered; 2] {
        const NOTHING: Lowered = Lowered::Truth(false);
        let special = control::survey(recording);
        let (mut values, mut second) = (Vec::with_capacity(recording.instructions.len()), NOTHING);
        for (instruction, special) in recording.instructions.iter().zip(special) {
            let mut arguments = [NOTHING; 4];
            for (argument, value) in arguments.iter_mut().zip(&instruction.arguments) {
                *argument = lowered(&values, *value);
            }
            let ([a, b, c, _], kind) = (arguments, instruction.kind);
            let mut result = NOTHING;
            match instruction.op {
                Op::Pure(crate::trace::Pure::Call(function)) => {
                    [result, second] = self.body(function.definition(), &arguments);
                }
                Op::Pure(pure) => result = self.pure(pure, a, b, c),
                Op::Second => result = second,
                Op::Parameter(number) => result = parameters[number],
                Op::World => result = Lowered::Lanes(self.world(), false),
                Op::Item => unreachable!("a recorded stage has no items"),
                Op::Load { span, .. } => result = self.load(span, a),
                Op::Store { span, .. } => self.store(span, a, b, self.mask_for(span)),
                Op::BlockLoad { span } => result = self.load_scalar(span, a, false),
                Op::BlockStore { span } => self.store(span, a, b, NONE),
                Op::Lookup { span, .. } => result = self.lookup(span, a, kind),
                Op::Peek { span, len } => result = self.peek(span, len, [a, b, c]),
                Op::Local { len } => result = self.declare(len, a, special),
                Op::LocalLoad { .. } => result = self.load_local(b, a),
                Op::LocalStore { .. } => self.store_local(b, a, c),
                Op::If => self.open_branch(a),
                Op::Loop { .. } => result = self.open_loop(a, special),
                Op::Exit => self.exit(a),
                Op::End => self.close(),
            }
            values.push(result);
        }
        [0, 1].map(|number| recording.results.get(number).map_or(NOTHING, |value| lowered(&values, *value)))
    }

    fn variable(&mut self, class: Class, home: Home) -> Id {
        self.listing.variables.push(Variable { class, home });
        self.made.push(0);
        self.listing.variables.len() as Id - 1
    }

    fn push(&mut self, class: Class, action: Action, arguments: &[Id]) -> Id {
        let result = self.variable(class, Home::Nowhere);
        self.listing.steps.push(Step::new(action, result, arguments));
        self.made[result as usize] = self.now();
        result
    }

    fn effect(&mut self, action: Action, arguments: &[Id]) {
        self.listing.steps.push(Step::new(action, NONE, arguments));
        if action.is_control() {
            self.straight_since = self.now();
        }
    }

    fn assign(&mut self, variable: Id, action: Action, arguments: &[Id]) {
        self.listing.steps.push(Step { reassigns: true, ..Step::new(action, variable, arguments) });
    }

    fn now(&self) -> u32 {
        self.listing.steps.len() as u32
    }

    fn share(&mut self, key: Shared, make: impl FnOnce(&mut Self) -> Id) -> Id {
        if let Some(id) = self.shared.get(&key) {
            return *id;
        }
        let id = make(self);
        self.shared.insert(key, id);
        self.shared_order.push(key);
        id
    }

    fn binary(&mut self, code: Code, a: Id, b: Id) -> Id {
        self.push(Class::Vector, Action::Binary(code), &[a, b])
    }

    fn with_constant(&mut self, code: Code, a: Id, constant: i32) -> Id {
        let constant = self.constant(constant as u32);
        self.binary(code, a, constant)
    }

    /// A vector, and whether the value is its negation.
    fn signed(&mut self, value: Lowered) -> (Id, bool) {
        match value {
            Lowered::Lanes(id, negated) => (id, negated),
            Lowered::Real(bits) => (self.constant(bits), false),
            Lowered::Uniform(Sum { root: NONE, offset }) => (self.constant(offset as u32), false),
            Lowered::Uniform(sum) => {
                let scalar = self.scalar(sum);
                (self.spread(scalar, Class::Vector), false)
            }
            _ => unreachable!("not a number"),
        }
    }

    fn vector(&mut self, value: Lowered) -> Id {
        match self.signed(value) {
            (id, false) => id,
            (id, true) => {
                self.share(Shared::Opposite(id), |this| this.with_constant(opcodes::XOR, id, i32::MIN))
            }
        }
    }

    /// A mask, and whether the value is its inverse.
    fn signed_mask(&mut self, value: Lowered) -> (Id, bool) {
        if let Lowered::Lanes(id, inverted) = value {
            return (id, inverted);
        }
        let flag = self.flag(value);
        (self.spread(flag, self.machine.mask_class()), false)
    }

    fn spread(&mut self, scalar: Id, class: Class) -> Id {
        self.share(Shared::Spread(scalar, class), |this| this.push(class, Action::Spread, &[scalar]))
    }
}
