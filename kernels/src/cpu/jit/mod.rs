//! Compiles recordings to x86-64 machine code, for AVX-512 and AVX2.
//!
//! A recording is [lowered](lower), [simplified](simplify), given [registers](allocate) and
//! [assembled](assemble). The code gives the same bits as the interpreter. It works on one vector of
//! worlds, so under AVX2 a block is half a tile.

mod allocate;
mod assemble;
mod lower;
mod opcodes;
mod simplify;
mod steps;

use std::cell::RefCell;
use std::io::Write;

use memmap2::{Mmap, MmapMut};
use rayon::prelude::*;

use self::assemble::{BELOW, base_place};
use self::steps::{ARRAYS, BASES, CONSTANTS, Machine, PEEK, SIZES};
use super::{Chunk, InstructionSet, Lines, check_usage};
use crate::routine::{SCRATCH_SLOT, Script};
use crate::trace::Usage;
use crate::{SLOTS, TILE};

/// Displacements have 32 bits, which reach this many rows with room to spare.
const MOST_ROWS: usize = 1 << 23;
const MOST_ENTRIES: usize = 1 << 27;

thread_local! {
    static FRAME: RefCell<Lines> = RefCell::default();
}

/// The numbers of a launch that the code reads as a table.
#[repr(C)]
struct Sizes {
    /// The block's first world, and how many are launched from it on.
    first: i32,
    launched: i32,
    rows: [i32; SLOTS],
    last_worlds: [i32; SLOTS],
}

/// Where one part's code and constants start.
struct Entry {
    code: usize,
    constants: usize,
}

/// The machine code of a script's parts.
pub(super) struct Jit {
    machine: Machine,
    code: Mmap,
    constants: Lines,
    entries: Vec<Entry>,
    /// What all the parts together need of the bindings, and the name to blame.
    usage: [Usage; SLOTS],
    name: String,
    /// Where in the frame the local arrays start, and its size.
    arrays: usize,
    frame: usize,
}

impl Jit {
    /// `None` if the script must be interpreted: for its instruction set, for its size, or because the
    /// system refuses executable memory.
    pub(super) fn new(set: InstructionSet, name: &str, script: &Script) -> Option<Self> {
        let machine =
            Machine { evex: set.has_evex()?, scratch: script.private.as_ref().map(|_| SCRATCH_SLOT as u8) };
        let mut usage = [Usage::default(); SLOTS];
        script.parts.iter().for_each(|(_, recording)| recording.add_usage(&mut usage));
        let is_near = |usage: &Usage| {
            usage.read.max(usage.written).max(usage.peeked) <= MOST_ROWS && usage.looked_up <= MOST_ENTRIES
        };
        if !usage.iter().all(is_near) {
            return None;
        }

        let (mut bytes, mut words, mut entries, mut symbols) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut spill_bytes, mut array_rows) = (0, 0);
        let compiled = script.parts.par_iter().map(|(name, recording)| {
            let mut listing = lower::lower(recording, machine);
            simplify::simplify(&mut listing);
            let function = assemble::assemble(&listing, &allocate::allocate(&listing, machine), machine);
            (name, listing, function)
        });
        for (name, listing, function) in compiled.collect::<Vec<_>>() {
            (spill_bytes, array_rows) =
                (function.frame.max(spill_bytes), array_rows.max(listing.array_rows as usize));
            entries.push(Entry { code: bytes.len(), constants: words.len() });
            symbols.push((
                name.as_str(),
                [0, function.clamping, function.bytes.len()].map(|offset| bytes.len() + offset),
            ));
            bytes.extend(function.bytes);
            bytes.resize(bytes.len().next_multiple_of(64), 0xcc);
            words.extend(listing.constants);
            words.resize(words.len().next_multiple_of(TILE), 0);
        }
        if array_rows > MOST_ROWS {
            return None;
        }

        // The memory is never writable and executable at once.
        let mut code = MmapMut::map_anon(bytes.len().max(1)).ok()?;
        code[..bytes.len()].copy_from_slice(&bytes);
        let code = code.make_exec().ok()?;
        if std::env::var_os("ROLLCAGE_PERF_MAP").is_some_and(|value| value == "1")
            && let Err(error) = write_perf_map(code.as_ptr().addr(), &symbols)
        {
            eprintln!("ROLLCAGE_PERF_MAP is set, but the map could not be written: {error}");
        }
        let mut constants = Lines::default();
        constants.grow(size_of_val(&words[..]));
        constants.words_mut().copy_from_slice(&words);
        let arrays = (BELOW as usize + spill_bytes).next_multiple_of(64);
        let frame = arrays + array_rows * machine.vector_bytes() as usize;
        Some(Self { machine, code, constants, entries, usage, name: name.to_owned(), arrays, frame })
    }

    pub(super) fn run(&self, order: &[usize], chunk: &Chunk<'_>) {
        check_usage(&self.name, &self.usage, chunk.slots);
        let mut sizes = Sizes {
            first: 0,
            launched: 0,
            rows: std::array::from_fn(|slot| chunk.slots[slot].rows as i32),
            last_worlds: std::array::from_fn(|slot| chunk.slots[slot].worlds as i32 - 1),
        };
        FRAME.with_borrow_mut(|frame| {
            frame.grow(self.frame);
            let frame = frame.words_mut::<u8>().as_mut_ptr();
            let middle = frame.wrapping_add(BELOW as usize);
            let mut bases = [std::ptr::null(); BASES];
            bases[usize::from(ARRAYS)] = frame.wrapping_add(self.arrays).cast_const();
            for first in chunk.worlds.clone().step_by(self.machine.lanes()) {
                (sizes.first, sizes.launched) = (first as i32, (chunk.worlds.end - first) as i32);
                bases[usize::from(SIZES)] = (&raw const sizes).cast();
                for (number, slot) in chunk.slots[..SLOTS].iter().enumerate() {
                    let is_tiled = slot.rows > 0 && self.machine.scratch != Some(number as u8);
                    let words = if is_tiled { first / TILE * slot.rows * TILE + first % TILE } else { 0 };
                    bases[number] = slot.memory.wrapping_add(words * size_of::<f32>());
                    bases[usize::from(PEEK) + number] = slot.memory;
                }
                let table = middle.wrapping_offset(base_place(0) as isize).cast::<[*const u8; BASES]>();
                // SAFETY: the frame is large enough for every part, aligned, and borrowed alone. An entry
                // starts a function of this type, for an instruction set that the CPU has. It keeps each
                // access within its span, the spans were checked above, and this thread alone holds the
                // chunk's tiles.
                unsafe {
                    table.write(bases);
                    for entry in order.iter().map(|part| &self.entries[*part]) {
                        (*table)[usize::from(CONSTANTS)] =
                            self.constants.words::<u32>()[entry.constants..].as_ptr().cast();
                        let code = self.code.as_ptr().add(entry.code);
                        std::mem::transmute::<*const u8, unsafe extern "sysv64" fn(*mut u8)>(code)(middle);
                    }
                }
            }
        });
    }
}

/// Tells Linux's `perf` where each part's two copies are.
fn write_perf_map(address: usize, symbols: &[(&str, [usize; 3])]) -> std::io::Result<()> {
    let mut text = String::new();
    for (name, [start, clamping, end]) in symbols {
        text += &format!("{:x} {:x} {name}\n", address + start, clamping - start);
        if end > clamping {
            text += &format!("{:x} {:x} {name} (clamping)\n", address + clamping, end - clamping);
        }
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    std::fs::File::options().create(true).append(true).open(path)?.write_all(text.as_bytes())
}
