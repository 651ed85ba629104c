//! Memory access and masked control flow for the lane types that compute at once.

use std::cell::Cell;

use super::memory::{Chunk, Slot, check, gather, lanes_of, prefetch, read, scatter, write};
use crate::lanes::{At, Eager, Execution};
use crate::layout::{Kind, Span};
use crate::{Int, SLOTS, TILE, kernel};

/// One block of worlds on its way through a kernel.
///
/// A frame lives only during the launch whose slots it points to, and its worlds are in its chunk.
pub struct Frame<L: Eager> {
    slots: *const [Slot; SLOTS + 1],
    /// The tile and the first place in it, where the lanes are consecutive worlds. `None` after compaction.
    first: Option<(usize, usize)>,
    /// The one world of all the lanes, where they are the members of a packet.
    only: Option<usize>,
    worlds: L,
    /// The lanes that are running the current statement.
    pub(super) active: Cell<L::Bits>,
    /// The lanes that have left the innermost loop.
    pub(super) exited: Cell<L::Bits>,
}

#[kernel]
impl<L: Eager> Frame<L> {
    /// The block of consecutive worlds from `first`. Lanes past the chunk's end stay inactive.
    pub(crate) fn block(chunk: &Chunk<'_>, first: usize) -> Self {
        let worlds = L::int_plus(L::lane_numbers(), L::int(first as i32));
        let place = if L::WIDTH == TILE { 0 } else { first % TILE };
        Self::new(
            chunk,
            Some((first / TILE, place)),
            worlds,
            L::int_less(worlds, L::int(chunk.worlds.end as i32)),
        )
    }

    /// Any worlds of the chunk, of which the first `count` are active.
    pub(crate) fn packed(chunk: &Chunk<'_>, worlds: L, count: usize) -> Self {
        Self::new(chunk, None, worlds, L::int_less(L::lane_numbers(), L::int(count as i32)))
    }

    /// One world of the chunk in every lane.
    pub(crate) fn packet(chunk: &Chunk<'_>, world: usize) -> Self {
        Self::of_one(chunk.slots, world, L::truth(true))
    }

    fn of_one(slots: *const [Slot; SLOTS + 1], world: usize, active: L::Bits) -> Self {
        let (active, exited) = (Cell::new(active), Cell::new(L::truth(false)));
        Self { slots, first: None, only: Some(world), worlds: L::int(world as i32), active, exited }
    }

    fn only_world(&self) -> usize {
        self.only.expect("only a packet has runs and calls")
    }

    fn new(chunk: &Chunk<'_>, first: Option<(usize, usize)>, worlds: L, active: L::Bits) -> Self {
        Self {
            slots: chunk.slots,
            first,
            only: None,
            worlds,
            active: Cell::new(active),
            exited: Cell::new(L::truth(false)),
        }
    }

    /// The same lanes, as the consecutive worlds from `first`.
    pub(super) fn moved_to(&self, first: usize) -> Self {
        Self {
            slots: self.slots,
            first: Some((first / TILE, first % TILE)),
            only: None,
            worlds: L::int_plus(L::lane_numbers(), L::int(first as i32)),
            active: self.active.clone(),
            exited: self.exited.clone(),
        }
    }

    /// A bit for each active lane in which `mask` holds.
    pub(crate) fn lanes_where(&self, mask: L::Bits) -> u32 {
        L::bitmask(L::both(self.active.get(), mask))
    }

    pub(super) fn is_running(&self) -> bool {
        L::bitmask(self.active.get()) != 0
    }

    /// Ends a branch that was entered with `outer` active.
    pub(super) fn rejoin(&self, outer: L::Bits) {
        self.active.set(L::both(outer, L::invert(self.exited.get())));
    }

    fn slot(&self, span: Span) -> Slot {
        // SAFETY: the launch outlives the frame.
        unsafe { (*self.slots)[usize::from(span.slot) % (SLOTS + 1)] }
    }

    /// The address of the first row of `span` in this block of consecutive worlds, and the words from
    /// it to the same row of the next block in the same tile or batch of tiles.
    pub(super) fn row(&self, span: Span, is_written: bool) -> (*mut L::Word, usize) {
        let slot = self.slot(span);
        check(span, if is_written { slot.writable } else { slot.readable });
        let Place::Together(offset) = self.locate(&slot, span, At::Constant(0)) else {
            unreachable!("a recorded stage is not compacted")
        };
        (
            slot.memory.cast::<L::Word>().wrapping_add(offset),
            if L::WIDTH == TILE { slot.rows * TILE } else { L::WIDTH },
        )
    }

    /// The value of the first lane in `lanes`.
    fn lane_of(value: L, lanes: u32) -> i32 {
        // The first lane needs no trip through memory.
        if lanes & 1 == 1 {
            return first_lane(value);
        }
        L::word_to_int(lanes_of(value)[lanes.trailing_zeros() as usize % L::WIDTH])
    }

    /// Where one row of each lane's world is.
    fn locate(&self, slot: &Slot, span: Span, at: At<L>) -> Place<L> {
        match (self.first, resolve(at, span.len as usize)) {
            (Some((tile, place)), Place::Together(row)) => {
                Place::Together((tile * slot.rows + span.start as usize + row) * TILE + place)
            }
            (_, Place::Together(row)) => {
                Place::Apart(offsets(slot, span, Int(self.worlds), Int::from(row as i32)))
            }
            (_, Place::Apart(rows)) => Place::Apart(offsets(slot, span, Int(self.worlds), rows)),
        }
    }
}

/// A position that is one number for the whole block, or a number a lane.
pub(super) enum Place<L> {
    Together(usize),
    Apart(Int<L>),
}

/// Brings an index into an array of `len`.
#[kernel]
pub(super) fn resolve<L: Eager>(at: At<L>, len: usize) -> Place<L> {
    match at {
        At::Constant(index) => {
            assert!(index < len, "a constant index is outside its array");
            Place::Together(index)
        }
        _ if len == 0 => panic!("a kernel indexes an empty array"),
        At::Uniform(index) => Place::Together((index.max(0) as usize).min(len - 1)),
        At::PerLane(index) => Place::Apart(Int(index).max(0).min(len as i32 - 1)),
    }
}

/// Each lane's offset in words. A buffer has fewer than 2³¹ of them.
#[kernel]
fn offsets<L: Eager>(slot: &Slot, span: Span, world: Int<L>, row: Int<L>) -> Int<L> {
    (((world >> 4) * slot.rows as i32 + row + span.start as i32) << 4) + (world & 15)
}

/// The offset of one world's first row.
#[kernel]
fn offset_of(slot: &Slot, span: Span, world: usize) -> usize {
    (world / TILE * slot.rows + span.start as usize) * TILE + world % TILE
}

#[derive(Clone, Copy)]
pub struct Window<L: Eager> {
    memory: *const L::Word,
    offsets: L,
    /// The first lane's offset, when the others follow it in memory.
    together: Option<usize>,
    len: usize,
}

#[kernel]
impl<L: Eager> Execution for L {
    type Frame = Frame<L>;
    type Local<const N: usize> = [Cell<L>; N];
    type Window = Window<L>;
    type Cursors<const N: usize> = [Cell<i32>; N];
    /// The first word, and the words from one value to the next.
    type Run = (*const L::Word, usize);

    fn world(frame: &Frame<L>) -> L {
        frame.worlds
    }

    fn load(frame: &Frame<L>, span: Span, at: At<L>, _: Kind) -> L {
        let slot = frame.slot(span);
        check(span, slot.readable);
        let memory = slot.memory.cast::<L::Word>();
        // SAFETY: the row is in the buffer, and a readable buffer has the tiles of all launched worlds.
        unsafe {
            if let (Some(world), Place::Together(row)) = (frame.only, resolve(at, span.len as usize)) {
                return L::splat_word(*memory.add(offset_of(&slot, span, world) + row * TILE));
            }
            match frame.locate(&slot, span, at) {
                Place::Together(offset) => {
                    // The next tile will want the same row, and is too far on for the CPU to guess.
                    prefetch(memory.wrapping_add(offset + slot.rows * TILE));
                    read(memory.add(offset))
                }
                Place::Apart(offsets) => gather(memory, offsets.0),
            }
        }
    }

    fn store(frame: &Frame<L>, span: Span, at: At<L>, value: L) {
        let slot = frame.slot(span);
        check(span, slot.writable);
        let (memory, active) = (slot.memory.cast::<L::Word>(), frame.active.get());
        // SAFETY: as for `load`; and this thread alone holds the chunk's tiles.
        unsafe {
            match frame.locate(&slot, span, at) {
                Place::Together(offset) => {
                    write(memory.add(offset), L::choose(active, value, read(memory.add(offset))));
                }
                Place::Apart(offsets) => {
                    scatter(memory, offsets.0, value, L::bitmask(active));
                }
            }
        }
    }

    fn lookup(frame: &Frame<L>, span: Span, at: At<L>, _: Kind) -> L {
        let slot = frame.slot(span);
        check(span, slot.entries);
        // SAFETY: the span is in the table, and the index is in the span.
        unsafe {
            let table = slot.memory.cast::<L::Word>().add(span.start as usize);
            match resolve(at, span.len as usize) {
                Place::Together(index) => L::splat_word(*table.add(index)),
                // The members of a packet often have consecutive entries.
                Place::Apart(indices) if frame.only.is_some() && is_consecutive(indices) => {
                    read(table.add(first_lane(indices.0) as usize))
                }
                Place::Apart(indices) => gather(table, indices.0),
            }
        }
    }

    fn lookup_uniform(frame: &Frame<L>, span: Span, at: i32) -> i32 {
        first_lane(L::lookup(frame, span, At::Uniform(at), Kind::Int))
    }

    fn window(frame: &Frame<L>, span: Span, world: L, first: L, len: usize) -> Window<L> {
        let slot = frame.slot(span);
        check(span, slot.peekable);
        let world = Int(world).max(0).min(slot.worlds as i32 - 1);
        let offsets = offsets(&slot, span, world, Int(first).max(0).min((span.len as usize - len) as i32));
        let start = first_lane(offsets.0);
        let together = if is_consecutive(offsets) { Some(start as usize) } else { None };
        Window { memory: slot.memory.cast(), offsets: offsets.0, together, len }
    }

    fn window_prefetch(window: &Window<L>, at: i32) {
        if let Some(offset) = window.together {
            prefetch(window.memory.wrapping_add(offset + (at.max(0) as usize).min(window.len - 1) * TILE));
        }
    }

    fn window_load(window: &Window<L>, at: i32, _: Kind) -> L {
        // SAFETY: `window` clamped each lane's world and first row so that `len` rows follow.
        unsafe {
            let row = window.memory.add((at.max(0) as usize).min(window.len - 1) * TILE);
            match window.together {
                Some(offset) => read(row.add(offset)),
                None => gather(row, window.offsets),
            }
        }
    }

    fn local<const N: usize>(initial: L, _: Kind) -> [Cell<L>; N] {
        std::array::from_fn(|_| Cell::new(initial))
    }

    fn local_load<const N: usize>(local: &[Cell<L>; N], at: At<L>) -> L {
        load_variable(at, N, |index| &local[index])
    }

    fn local_store<const N: usize>(frame: &Frame<L>, local: &[Cell<L>; N], at: At<L>, value: L) {
        store_variable(frame, at, N, |index| &local[index], value);
    }

    fn when(frame: &Frame<L>, mask: L::Bits, body: impl Fn()) {
        let outer = frame.active.get();
        if frame.lanes_where(mask) != 0 {
            frame.active.set(L::both(outer, mask));
            body();
            frame.rejoin(outer);
        }
    }

    fn repeat(frame: &Frame<L>, count: i32, body: impl Fn(i32)) {
        let (active, exited) = (frame.active.get(), frame.exited.replace(L::truth(false)));
        let mut counter = 0;
        while counter < count && frame.is_running() {
            body(counter);
            counter += 1;
        }
        frame.active.set(active);
        frame.exited.set(exited);
    }

    fn repeat_parallel(frame: &Frame<L>, count: i32, body: impl Fn(i32)) {
        Self::repeat(frame, count, body);
    }

    fn exit_when(frame: &Frame<L>, mask: L::Bits) {
        let active = frame.active.get();
        frame.exited.set(L::either(frame.exited.get(), L::both(active, mask)));
        frame.active.set(L::both(active, L::invert(mask)));
    }

    fn run(frame: &Frame<L>, span: Span, is_table: bool, first: i32, len: usize) -> Self::Run {
        let slot = frame.slot(span);
        check(span, if is_table { slot.entries } else { slot.readable });
        assert!(len <= span.len as usize, "a run is longer than its array");
        let (start, stride) = if is_table {
            (span.start as usize, 1)
        } else {
            (offset_of(&slot, span, frame.only_world()), TILE)
        };
        let first = (first.max(0) as usize).min(span.len as usize - len);
        (slot.memory.cast::<L::Word>().wrapping_add(start + first * stride).cast_const(), stride)
    }

    unsafe fn run_load(&(first, stride): &Self::Run, place: usize) -> L {
        // SAFETY: `run` checked its span, and clamped its start so that all its values are in that.
        L::splat_word(unsafe { *first.add(place * stride) })
    }

    fn apart<R>(frame: &Frame<L>, body: impl Fn(Frame<L>) -> R) -> R {
        /// It makes its frame anew, so that the compiler knows what kind that is.
        #[inline(never)]
        fn call<L: Eager, R>(
            slots: *const [Slot; SLOTS + 1],
            world: usize,
            active: L::Bits,
            body: &impl Fn(Frame<L>) -> R,
        ) -> R {
            L::enable(|| body(Frame::of_one(slots, world, active)))
        }
        call::<L, R>(frame.slots, frame.only_world(), frame.active.get(), &body)
    }

    fn lead(frame: &Frame<L>, value: L) -> i32 {
        Frame::lane_of(value, L::bitmask(frame.active.get()))
    }

    fn case(_: &Frame<L>, value: i32, wanted: i32, body: impl Fn()) {
        if value == wanted {
            body();
        }
    }

    fn by_value(frame: &Frame<L>, value: L, body: impl Fn(i32)) {
        let mut waiting = L::bitmask(frame.active.get());
        while waiting != 0 {
            let shared = Frame::lane_of(value, waiting);
            let alike = L::int_equal(value, L::int(shared));
            waiting &= !L::bitmask(alike);
            L::when(frame, alike, || body(shared));
        }
    }

    fn each_bit(_: &Frame<L>, mut bits: i32, body: impl Fn(i32)) {
        while bits != 0 {
            body(bits.trailing_zeros() as i32);
            bits &= bits.wrapping_sub(1);
        }
    }

    fn cursors<const N: usize>() -> [Cell<i32>; N] {
        [const { Cell::new(0) }; N]
    }

    fn cursor_load<const N: usize>(cursors: &[Cell<i32>; N], at: i32) -> i32 {
        cursors[(at.max(0) as usize).min(N - 1)].get()
    }

    fn cursor_store<const N: usize>(cursors: &[Cell<i32>; N], at: i32, value: i32) {
        cursors[(at.max(0) as usize).min(N - 1)].set(value);
    }

    fn follow(_: &Frame<L>, [cursor]: &[Cell<i32>; 1], limit: usize, body: impl Fn(i32)) {
        let mut left = limit;
        while left > 0 && cursor.get() >= 0 {
            body(cursor.get());
            left -= 1;
        }
    }
}

/// Whether each lane holds one more than the last.
#[kernel]
fn is_consecutive<L: Eager>(values: Int<L>) -> bool {
    L::bitmask((!values.eq(Int(L::lane_numbers()) + first_lane(values.0))).0) == 0
}

#[kernel]
pub(super) fn first_lane<L: Eager>(value: L) -> i32 {
    L::word_to_int(lanes_of(value)[0])
}

/// Reads one of `len` variables. A per-lane index costs one select for each of them.
#[kernel]
pub(super) fn load_variable<'a, L: Eager>(
    at: At<L>,
    len: usize,
    variable: impl Fn(usize) -> &'a Cell<L>,
) -> L {
    match resolve(at, len) {
        Place::Together(index) => variable(index).get(),
        Place::Apart(indices) => {
            let mut value = variable(0).get();
            for index in 1..len {
                value = L::choose(indices.eq(index as i32).0, variable(index).get(), value);
            }
            value
        }
    }
}

#[kernel]
pub(super) fn store_variable<'a, L: Eager>(
    frame: &Frame<L>,
    at: At<L>,
    len: usize,
    variable: impl Fn(usize) -> &'a Cell<L>,
    value: L,
) {
    let active = frame.active.get();
    match resolve(at, len) {
        Place::Together(index) => variable(index).set(L::choose(active, value, variable(index).get())),
        Place::Apart(indices) => {
            for index in 0..len {
                let chosen = L::both(active, indices.eq(index as i32).0);
                variable(index).set(L::choose(chosen, value, variable(index).get()));
            }
        }
    }
}
