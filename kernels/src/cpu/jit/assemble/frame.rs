//! The memory that generated code keeps its pointers and spills in.
//!
//! The frame register points into its middle, so that short displacements reach both ways. Nearest
//! are the slots' addresses and some scalars, and vectors lie on either side of those.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Instruction;
use crate::cpu::jit::allocate::Allocation;
use crate::cpu::jit::steps::{BASES, Class, Listing, Machine, NONE};

/// The bytes below the frame register.
pub(in crate::cpu::jit) const BELOW: i32 = 128 * 64;
/// Room for three vectors of AVX2.
pub(in crate::cpu::jit) const STAGING: i32 = 128;
const ABOVE: i32 = 256;

/// Where the address of a slot's first row is.
pub(in crate::cpu::jit) const fn base_place(slot: u8) -> i32 {
    8 * slot as i32 - 128
}

/// Each spilled value's place, and where the frame ends.
pub(super) fn place_spills(listing: &Listing, allocation: &Allocation, machine: Machine) -> (Vec<i32>, i32) {
    let size = machine.vector_bytes();
    let mut small: Vec<i32> = (base_place(BASES as u8)..STAGING).step_by(8).rev().collect();
    let mut large: Vec<i32> = (-BELOW..base_place(0)).step_by(size as usize).collect();
    let (mut places, mut end, mut in_use) = (vec![0; listing.variables.len()], ABOVE, BinaryHeap::new());
    for instruction in &allocation.instructions {
        let Instruction::Made { value, position, .. } = *instruction else { continue };
        let (value, until) = (value as usize, allocation.spilled_until[value as usize]);
        if until == NONE || places[value] != 0 {
            continue;
        }
        while let Some(&Reverse((_, place))) = in_use.peek().filter(|Reverse((until, _))| *until <= position)
        {
            if (0..STAGING).contains(&place) { &mut small } else { &mut large }.push(place);
            in_use.pop();
        }
        let near = if listing.variables[value].class == Class::Vector { None } else { small.pop() };
        places[value] = near.or_else(|| large.pop()).unwrap_or_else(|| {
            end += size;
            end - size
        });
        in_use.push(Reverse((until, places[value])));
    }
    (places, end)
}
