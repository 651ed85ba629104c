//! Chooses registers: when none is free, the value that is needed last gives up its own.
//!
//! A value that ever loses its register, and has no home, is stored where it is *made*. So giving a
//! register up costs nothing on the spot, and where paths meet it is enough to forget the registers
//! on which they disagree.

mod control;
mod select;
mod uses;

use rustc_hash::FxHashMap;

use self::uses::Uses;
use super::assemble::{FRAME, Instruction, Operand, base_place};
use super::opcodes::{self, Code};
use super::steps::{Class, Home, Id, Listing, Machine, NONE};

/// A place in the table of all registers: 32 for vectors, 16 for scalars and 8 for masks.
type Register = u8;
type Holdings = [Id; 56];
/// For a value, the ends of the loops in which it loses its register.
type Crowding = FxHashMap<Id, Vec<u32>>;
const NOWHERE: Register = u8::MAX;

/// Kept free for sequences of several instructions: `rax`, `k7`, and `ymm15` under AVX2.
const SPARE_MASK: u8 = 7;
const SPARE_VECTOR: u8 = 15;

/// The number by which an instruction names a register.
fn number(register: Register) -> u8 {
    if register < 48 { register % 32 } else { register - 48 }
}

pub(super) struct Allocation {
    pub(super) instructions: Vec<Instruction>,
    /// For each value that is spilled, its last use; and `NONE` for the others.
    pub(super) spilled_until: Vec<u32>,
}

struct Allocator<'a> {
    machine: Machine,
    listing: &'a Listing,
    uses: &'a Uses,
    instructions: Vec<Instruction>,
    position: u32,
    held: Holdings,
    /// A bit for each register that holds a value, and for each that the current step relies on.
    taken: u64,
    pinned: u64,
    places: Vec<Register>,
    next_use: Vec<u32>,
    spilled_until: Vec<u32>,
    /// For each label, what all the jumps to it so far agree on.
    arrivals: Vec<Option<Holdings>>,
    /// For each open loop, its label, its end, and the registers at the start of a round.
    loops: Vec<(u32, u32, Holdings)>,
    loop_ends: &'a [u32],
    /// What an earlier attempt found that loops had no room for, and what this one finds.
    crowded_out: &'a Crowding,
    reloaded: Crowding,
}

/// A value that a loop would have to reload for every round is better left in memory. Which those
/// are shows only by trying.
pub(super) fn allocate(listing: &Listing, machine: Machine) -> Allocation {
    let (uses, loop_ends) = (Uses::new(listing), super::simplify::loop_ends(&listing.steps));
    match attempt(listing, machine, &uses, &loop_ends, &Crowding::default()) {
        (allocation, reloaded) if reloaded.is_empty() => allocation,
        (_, reloaded) => attempt(listing, machine, &uses, &loop_ends, &reloaded).0,
    }
}

fn attempt(
    listing: &Listing,
    machine: Machine,
    uses: &Uses,
    loop_ends: &[u32],
    crowded_out: &Crowding,
) -> (Allocation, Crowding) {
    let count = listing.variables.len();
    let mut allocator = Allocator {
        machine,
        listing,
        uses,
        instructions: Vec::with_capacity(listing.steps.len() * 5 / 2),
        position: 0,
        held: [NONE; _],
        taken: 0,
        pinned: 0,
        places: vec![NOWHERE; count],
        next_use: uses.first.clone(),
        spilled_until: vec![NONE; count],
        arrivals: vec![None; listing.labels as usize],
        loops: Vec::new(),
        loop_ends,
        crowded_out,
        reloaded: Crowding::default(),
    };
    for (position, step) in (0..).zip(&listing.steps) {
        (allocator.position, allocator.pinned) = (position, 0);
        for &(value, next) in uses.at(position) {
            allocator.next_use[value as usize] = next;
            if let Some(register) = allocator.place(value) {
                allocator.pinned |= 1 << register;
            }
        }
        allocator.step(step);
        allocator.release_dead();
    }
    let Allocator { instructions, spilled_until, reloaded, .. } = allocator;
    (Allocation { instructions, spilled_until }, reloaded)
}

impl Allocator<'_> {
    fn class(&self, value: Id) -> Class {
        self.listing.variables[value as usize].class
    }

    /// A bit for each register that a value of this class can have.
    fn registers(&self, class: Class) -> u64 {
        match class {
            Class::Vector if self.machine.evex => 0xffff_ffff,
            Class::Vector => 0x7fff,
            // All but `rax`, the stack pointer and the frame's.
            Class::Scalar => 0xff6e << 32,
            Class::Mask => 0x7e << 48,
        }
    }

    fn place(&self, value: Id) -> Option<Register> {
        Some(self.places[value as usize]).filter(|register| *register != NOWHERE)
    }

    fn is_last_use(&self, value: Id) -> bool {
        self.next_use[value as usize] == NONE
    }

    fn home(&self, value: Id) -> Home {
        match self.listing.variables[value as usize].home {
            Home::Memory { from, .. } if from > self.position => Home::Nowhere,
            home => home,
        }
    }

    fn bind(&mut self, value: Id, register: Register) {
        (self.held[usize::from(register)], self.places[value as usize]) = (value, register);
        self.taken |= 1 << register;
        self.pinned |= 1 << register;
    }

    /// Empties a register. Its value is spilled if it is needed again and has no home.
    fn vacate(&mut self, register: Register) {
        let value = std::mem::replace(&mut self.held[usize::from(register)], NONE);
        if value != NONE {
            if !self.is_last_use(value) && self.home(value) == Home::Nowhere {
                self.spilled_until[value as usize] = self.uses.last[value as usize];
            }
            self.places[value as usize] = NOWHERE;
            self.taken &= !(1 << register);
        }
    }

    fn release_dead(&mut self) {
        for &(value, next) in self.uses.at(self.position) {
            if next == NONE
                && let Some(register) = self.place(value)
            {
                self.vacate(register);
            }
        }
    }

    /// An empty register, made so if need be.
    fn take(&mut self, class: Class) -> Register {
        let mut candidates = self.registers(class) & !self.pinned;
        if candidates & !self.taken != 0 {
            return (candidates & !self.taken).trailing_zeros() as Register;
        }
        let loop_end = self.loops.last().map_or(NONE, |(_, end, _)| *end);
        let mut best = (0, NOWHERE);
        while candidates != 0 {
            let register = candidates.trailing_zeros() as Register;
            let value = self.held[usize::from(register)];
            let next = self.next_use[value as usize];
            // One that is in memory already costs no store.
            let is_clean = self.spilled_until[value as usize] != NONE || self.home(value) != Home::Nowhere;
            let worth =
                (u64::from(next - self.position) << u8::from(is_clean)) + (u64::from(next > loop_end) << 40);
            if worth >= best.0 {
                best = (worth, register);
            }
            candidates &= candidates - 1;
        }
        self.vacate(best.1);
        best.1
    }

    /// Brings a value into a register for this step, and returns the register's number.
    fn acquire(&mut self, value: Id) -> u8 {
        let register = self.place(value).unwrap_or_else(|| {
            let register = self.take(self.class(value));
            self.copy(value, register);
            register
        });
        self.bind(value, register);
        number(register)
    }

    /// A value as the last operand of a vector instruction, which may be in memory.
    fn operand(&mut self, value: Id, code: Code) -> Operand {
        let must_load = matches!(self.home(value), Home::Memory { access, .. }
            if self.listing.accesses[access as usize].broadcast && (!self.machine.evex || code.wide));
        if must_load { Operand::Register(self.acquire(value)) } else { self.locate(value) }
    }

    fn locate(&mut self, value: Id) -> Operand {
        match (self.place(value), self.home(value)) {
            (Some(register), _) => Operand::Register(number(register)),
            (None, Home::Memory { access, .. }) => self.memory(access),
            _ => Operand::Spill(value),
        }
    }

    fn memory(&mut self, access: u32) -> Operand {
        Operand::Access { base: self.acquire(self.listing.accesses[access as usize].pointer), access }
    }

    /// Copies a value into a register from wherever it is. It changes no flag unless it is a vector.
    fn copy(&mut self, value: Id, register: Register) {
        let target = number(register);
        if self.place(value) == Some(register) {
            return;
        }
        if let Home::Base { slot, offset } = self.home(value) {
            self.instructions.push(Instruction::load(true, target, Operand::at(FRAME, base_place(slot))));
            if offset != 0 {
                self.instructions.push(Instruction::address(true, target, Operand::at(target, offset)));
            }
        } else {
            let operand = self.locate(value);
            self.instructions.push(self.load(self.class(value), target, operand));
        }
    }

    fn load(&self, class: Class, target: u8, operand: Operand) -> Instruction {
        match (class, operand) {
            (Class::Scalar, _) => {
                Instruction::load(!matches!(operand, Operand::Access { .. }), target, operand)
            }
            (Class::Mask, _) => Instruction::short(opcodes::MASK_LOAD, target, operand),
            (_, Operand::Register(_)) => Instruction::vector(opcodes::MOVE, target, 0, operand),
            (_, Operand::Access { access, .. }) if self.listing.accesses[access as usize].broadcast => {
                Instruction::vector(opcodes::BROADCAST, target, 0, operand)
            }
            _ => Instruction::vector(opcodes::LOAD, target, 0, operand),
        }
    }

    /// A register for a result that is written only after the operands have been read.
    fn target(&mut self, result: Id) -> Register {
        if let Some(register) = self.place(result) {
            return register;
        }
        self.release_dead();
        self.pinned = 0;
        self.take(self.class(result))
    }

    /// Notes that the result is now in this register.
    fn define(&mut self, result: Id, register: Register) {
        if self.place(result) != Some(register) {
            self.vacate(register);
            self.bind(result, register);
        }
        self.instructions.push(Instruction::Made {
            value: result,
            register: number(register),
            position: self.position,
        });
        if self.is_last_use(result) {
            self.vacate(register);
        }
    }
}
