//! Removes the steps that need no instruction: dead ones, copies, and loads that can wait for their use.

use super::steps::{Action, Class, Home, Id, Listing, NONE, Step};
use crate::trace::Clock;

pub(super) fn simplify(listing: &mut Listing) {
    drop_dead(listing);
    let mut reassigned = vec![false; listing.variables.len()];
    listing
        .steps
        .iter()
        .filter(|step| step.reassigns)
        .for_each(|step| reassigned[step.result as usize] = true);
    let mut last_use = last_uses(listing);
    let mut dropped = vec![false; listing.steps.len()];
    drop_copies(listing, &reassigned, &mut last_use, &mut dropped);
    find_homes(listing, &reassigned, &last_use, &mut dropped);

    // A result that only goes into a variable is computed there.
    let mut kept = 0;
    for (position, is_dropped) in dropped.into_iter().enumerate() {
        let step = listing.steps[position];
        if is_dropped {
            continue;
        }
        if let (Action::Copy, true, Some(before)) =
            (step.action, step.reassigns, listing.steps[..kept].last_mut())
            && before.result == step.arguments[0]
            && last_use[before.result as usize] == position as u32
            && !reassigned[before.result as usize]
            && matches!(before.action, Action::Binary(_) | Action::Fused { .. } | Action::Select)
        {
            (before.result, before.reassigns) = (step.result, true);
            continue;
        }
        if let (Action::Store(stored), [_, value, ..]) = (step.action, step.arguments)
            && let Home::Memory { access, from } = &mut listing.variables[value as usize].home
            && *access == stored
        {
            *from = kept as u32 + 1;
        }
        listing.steps[kept] = step;
        kept += 1;
    }
    listing.steps.truncate(kept);
}

fn drop_dead(listing: &mut Listing) {
    let mut needed = vec![false; listing.variables.len()];
    let is_needed = |step: &Step, needed: &[bool]| step.result == NONE || needed[step.result as usize];
    for step in listing.steps.iter().rev() {
        if step.reassigns || is_needed(step, &needed) {
            step.inputs().for_each(|input| needed[input as usize] = true);
        }
    }
    listing.steps.retain(|step| is_needed(step, &needed));
}

/// For each value, the last step that needs it. What a loop reads from outside lasts to the loop's end.
fn last_uses(listing: &Listing) -> Vec<u32> {
    let (mut made, mut last) = (vec![0; listing.variables.len()], vec![0; listing.variables.len()]);
    let (ends, mut open) = (loop_ends(&listing.steps), Vec::new());
    for (position, step) in (0..).zip(&listing.steps) {
        for input in step.inputs().map(|input| input as usize) {
            let outermost = open.iter().find(|start| **start > made[input]);
            last[input] = outermost.map_or(position, |start| ends[*start as usize]);
        }
        match step.action {
            Action::Enter => open.push(position),
            Action::Repeat(_) => drop(open.pop()),
            _ if step.result != NONE && !step.reassigns => made[step.result as usize] = position,
            _ => {}
        }
    }
    last
}

/// At the position of each loop's start, that of its end.
pub(super) fn loop_ends(steps: &[Step]) -> Vec<u32> {
    let (mut ends, mut open) = (vec![0; steps.len()], Vec::new());
    for (position, step) in steps.iter().enumerate() {
        match step.action {
            Action::Enter => open.push(position),
            Action::Repeat(_) => ends[open.pop().expect("a loop ends after it starts")] = position as u32,
            _ => {}
        }
    }
    ends
}

/// Uses the original in place of a copy, where it does not change while the copy lasts.
fn drop_copies(listing: &mut Listing, reassigned: &[bool], last_use: &mut [u32], dropped: &mut [bool]) {
    let mut next_change = vec![NONE; reassigned.len()];
    for (position, step) in listing.steps.iter().enumerate().rev() {
        let (copy, original) = (step.result as usize, step.arguments[0] as usize);
        if step.reassigns {
            next_change[copy] = position as u32;
        } else if step.action == Action::Copy && !reassigned[copy] && last_use[copy] <= next_change[original]
        {
            last_use[original] = last_use[original].max(last_use[copy]);
            dropped[position] = true;
        }
    }
    let mut names: Vec<Id> = (0..reassigned.len() as Id).collect();
    for (step, dropped) in listing.steps.iter_mut().zip(dropped) {
        for argument in step.arguments.iter_mut().filter(|argument| **argument != NONE) {
            *argument = names[*argument as usize];
        }
        if *dropped {
            names[step.result as usize] = step.arguments[0];
        }
    }
}

/// Finds the vectors that stay in memory for as long as they are needed, once loaded or stored.
fn find_homes(listing: &mut Listing, reassigned: &[bool], last_use: &[u32], dropped: &mut [bool]) {
    // A store is a home only if every way to a later use passes it. Then it has all their lanes too.
    let (mut stretch, mut stretches, mut is_direct) = (0, vec![NONE; reassigned.len()], Vec::new());
    for step in &listing.steps {
        stretch += u32::from(step.action.is_control());
        match step.action {
            Action::Store(_) => is_direct.push(stretches[step.arguments[1] as usize] == stretch),
            _ if step.result != NONE => stretches[step.result as usize] = stretch,
            _ => {}
        }
    }

    // Time runs backwards here, so the latest store is the next.
    let (mut stores, end) = (Clock::default(), listing.steps.len() as u32);
    for (position, step) in listing.steps.iter().enumerate().rev() {
        let time = end - position as u32;
        let lasts = |value: Id, span| end - stores.latest(span) >= last_use[value as usize];
        match step.action {
            Action::Load(access) => {
                let variable = &mut listing.variables[step.result as usize];
                if variable.class == Class::Vector
                    && lasts(step.result, listing.accesses[access as usize].span)
                {
                    variable.home = Home::Memory { access, from: 0 };
                    dropped[position] = true;
                }
            }
            Action::Store(access) => {
                let (place, value) = (listing.accesses[access as usize], step.arguments[1]);
                let is_plain = is_direct.pop() == Some(true) && place.guard == NONE;
                if is_plain && !reassigned[value as usize] && lasts(value, place.span) {
                    listing.variables[value as usize].home = Home::Memory { access, from: NONE };
                }
                stores.mark(place.span, time);
            }
            Action::Scatter(_) => stores.mark(listing.scattered.pop().expect("each has its span"), time),
            _ => {}
        }
    }
}
