//! When each value is next needed.

use crate::cpu::jit::steps::{Action, Home, Id, Listing, NONE};

pub(super) struct Uses {
    /// Step by step, the values that each needs, and the position of their next use after it.
    entries: Vec<(Id, u32)>,
    starts: Vec<u32>,
    /// For each value, its first use and its last.
    pub(super) first: Vec<u32>,
    pub(super) last: Vec<u32>,
}

impl Uses {
    /// A value in memory needs its pointer too, and the end of a loop needs all that the loop reads
    /// from outside itself.
    pub(super) fn new(listing: &Listing) -> Self {
        let count = listing.variables.len();
        let (mut entries, mut starts) = (Vec::with_capacity(listing.steps.len() * 4), vec![0]);
        let (mut made, mut last) = (vec![0; count], vec![0; count]);
        let mut open: Vec<(u32, Vec<Id>)> = Vec::new();
        for (position, step) in (0..).zip(&listing.steps) {
            let mut note = |value: Id| {
                entries.push((value, NONE));
                let seen = std::mem::replace(&mut last[value as usize], position);
                let since = seen.max(made[value as usize]);
                open.iter_mut()
                    .rev()
                    .take_while(|(start, _)| *start >= since)
                    .for_each(|(_, read)| read.push(value));
            };
            for input in step.inputs() {
                note(input);
                if let Home::Memory { access, from } = listing.variables[input as usize].home
                    && from <= position
                {
                    note(listing.accesses[access as usize].pointer);
                }
            }
            match step.action {
                Action::Enter => open.push((position, Vec::new())),
                Action::Repeat(_) => {
                    for value in open.pop().expect("a loop ends after it starts").1 {
                        entries.push((value, NONE));
                        last[value as usize] = position;
                    }
                }
                _ if step.result != NONE && !step.reassigns => made[step.result as usize] = position,
                _ => {}
            }
            starts.push(entries.len() as u32);
        }

        let mut first = vec![NONE; count];
        for (position, range) in starts.windows(2).enumerate().rev() {
            let entries = &mut entries[range[0] as usize..range[1] as usize];
            entries.iter_mut().for_each(|(value, next)| *next = first[*value as usize]);
            entries.iter().for_each(|(value, _)| first[*value as usize] = position as u32);
        }
        Self { entries, starts, first, last }
    }

    pub(super) fn at(&self, position: u32) -> &[(Id, u32)] {
        &self.entries[self.starts[position as usize] as usize..self.starts[position as usize + 1] as usize]
    }
}
