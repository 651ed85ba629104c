//! Host memory, and the checked raw view of it that running kernels use.

use std::ops::Range;
#[cfg(target_arch = "x86_64")]
use std::{arch::x86_64::_mm512_i32gather_ps, mem::transmute_copy};

use bytemuck::{Pod, Zeroable};

use crate::lanes::Eager;
use crate::layout::Span;
use crate::trace::Usage;
use crate::{Error, Result, SLOTS, TILE, kernel};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Zeroed memory that starts on a cache line.
#[derive(Default)]
pub(crate) struct Lines(Vec<Line>);

impl Lines {
    pub(crate) fn zeroed(bytes: usize) -> Result<Self> {
        let (mut lines, len) = (Vec::new(), bytes.div_ceil(size_of::<Line>()));
        let refused = |_| Error::Refused { needed: bytes as u64 };
        lines.try_reserve_exact(len).map_err(refused)?;
        #[cfg(target_os = "linux")]
        ask_for_huge_pages(lines.spare_capacity_mut());
        lines.resize(len, Line::zeroed());
        Ok(Self(lines))
    }

    pub(crate) fn grow(&mut self, bytes: usize) {
        self.0.resize(self.0.len().max(bytes.div_ceil(size_of::<Line>())), Line::zeroed());
    }

    pub(crate) fn words<W: Pod>(&self) -> &[W] {
        bytemuck::cast_slice(&self.0)
    }

    pub(crate) fn words_mut<W: Pod>(&mut self) -> &mut [W] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// A tile is several pages long, so with small pages nearly every one misses the address cache.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(memory: &mut [std::mem::MaybeUninit<Line>]) {
    const HUGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let before = start.align_offset(HUGE);
    let len = size_of_val(memory).saturating_sub(before) / HUGE * HUGE;
    if len > 0 {
        // SAFETY: the range is within `memory`, and the advice changes none of it. It may be ignored.
        unsafe { libc::madvise(start.add(before).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

/// One binding of a launch. Each limit is zero where that kind of access is not allowed, so that
/// one comparison checks both the range and the permission.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Slot {
    pub(crate) memory: *mut u8,
    /// The buffer's rows and worlds.
    pub(crate) rows: usize,
    pub(crate) worlds: usize,
    /// Rows that a world may read and write of its own, and read of any other.
    pub(crate) readable: usize,
    pub(crate) writable: usize,
    pub(crate) peekable: usize,
    /// The entries of a table.
    pub(crate) entries: usize,
}

/// Makes, once for a launch, the checks that a compiled kernel makes at each access.
pub(crate) fn check_usage(name: &str, usage: &[Usage; SLOTS], slots: &[Slot; SLOTS + 1]) {
    for (number, (usage, slot)) in usage.iter().zip(slots).enumerate() {
        let allowed = usage.read <= slot.readable
            && usage.written <= slot.writable
            && usage.peeked <= slot.peekable
            && usage.looked_up <= slot.entries;
        assert!(allowed, "`{name}` uses slot {number} as {usage:?}, which its binding does not allow");
    }
}

// SAFETY: a launch gives each tile of a writable buffer to one thread, and the rest is only read.
unsafe impl Sync for Slot {}

/// Some consecutive worlds, which start on a tile, and the memory that they may touch.
pub(crate) struct Chunk<'a> {
    pub(crate) slots: &'a [Slot; SLOTS + 1],
    pub(crate) worlds: Range<usize>,
}

/// Panics unless `span` lies within `limit`.
#[kernel]
pub(super) fn check(span: Span, limit: usize) {
    /// It takes no arguments, since keeping any at hand would slow every access down.
    #[cold]
    #[inline(never)]
    fn refuse() -> ! {
        panic!("a kernel uses a field or a table in a way that its binding does not allow");
    }
    if span.end() > limit {
        refuse();
    }
}

/// Loads one word for each lane from consecutive addresses.
///
/// # Safety
/// `L::WIDTH` words at `words` are readable.
#[kernel]
pub(super) unsafe fn read<L: Eager>(words: *const L::Word) -> L {
    // SAFETY: the caller's promise.
    L::from_words(unsafe { std::slice::from_raw_parts(words, L::WIDTH) })
}

/// Stores one word for each lane to consecutive addresses.
///
/// # Safety
/// `L::WIDTH` words at `words` are writable, and no other thread touches them.
#[kernel]
pub(super) unsafe fn write<L: Eager>(words: *mut L::Word, value: L) {
    // SAFETY: the caller's promise.
    L::to_words(value, unsafe { std::slice::from_raw_parts_mut(words, L::WIDTH) });
}

/// Asks for a cache line early, where stable Rust has a way to.
#[kernel]
pub(super) fn prefetch<W>(_address: *const W) {
    // SAFETY: a prefetch cannot fault, and every x86-64 CPU has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

#[kernel]
pub(super) fn lanes_of<L: Eager>(value: L) -> [L::Word; TILE] {
    let mut words = [L::Word::default(); TILE];
    L::to_words(value, &mut words);
    words
}

/// Loads each lane from its own offset.
///
/// # Safety
/// The word at each lane's offset from `base` is readable.
#[kernel]
pub(super) unsafe fn gather<L: Eager>(base: *const L::Word, offsets: L) -> L {
    /// It stays out of line to keep kernels small.
    #[inline(never)]
    unsafe fn one_by_one<L: Eager>(base: *const L::Word, offsets: &[L::Word; TILE]) -> [L::Word; TILE] {
        let mut words = [L::Word::default(); TILE];
        for lane in 0..L::WIDTH {
            // SAFETY: the promise of `gather`'s caller.
            words[lane] = unsafe { *base.add(L::word_to_int(offsets[lane]) as usize) };
        }
        words
    }
    // One instruction is no faster in itself, but a call makes its caller spill every vector register.
    #[cfg(target_arch = "x86_64")]
    if L::IS_AVX512 {
        // SAFETY: the caller's promise; and such an `L` is 64 bytes of any bits, on a CPU that has the instruction.
        return unsafe { transmute_copy(&_mm512_i32gather_ps::<4>(transmute_copy(&offsets), base.cast())) };
    }
    // SAFETY: the caller's promise.
    L::from_words(&unsafe { one_by_one::<L>(base, &lanes_of(offsets)) })
}

/// Stores each lane whose bit is set in `lanes` to its own offset, from the first to the last.
///
/// # Safety
/// The word at each lane's offset from `base` is writable, and no other thread touches it.
#[kernel]
pub(super) unsafe fn scatter<L: Eager>(base: *mut L::Word, offsets: L, value: L, lanes: u32) {
    /// It stays out of line to keep kernels small, so it takes words and not the vectors of one instruction set.
    #[inline(never)]
    unsafe fn one_by_one<L: Eager>(base: *mut L::Word, [offsets, words]: &[[L::Word; TILE]; 2], lanes: u32) {
        // SAFETY: the promise of `scatter`'s caller.
        let store = |lane: usize| unsafe { *base.add(L::word_to_int(offsets[lane]) as usize) = words[lane] };
        if lanes == (1 << L::WIDTH) - 1 {
            (0..L::WIDTH).for_each(store);
        } else {
            (0..L::WIDTH).filter(|lane| lanes >> lane & 1 == 1).for_each(store);
        }
    }
    // SAFETY: the caller's promise.
    unsafe { one_by_one::<L>(base, &[lanes_of(offsets), lanes_of(value)], lanes) }
}
