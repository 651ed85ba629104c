//! The contacts that a step has found, link by link.
//!
//! The worlds of a block share the list: an entry is added when any of them has the contact, and the
//! others skip it. So an entry's geoms and bodies are the same in every lane, and nothing is gathered.

use rollcage_kernels::{Ints, Reals, Routine};

use crate::math::{Index, K, Mask, Real, Vec3};

/// Where two geoms touch, in the world.
#[derive(Clone, Copy)]
pub(crate) struct Point {
    /// Midway between the surfaces.
    pub(crate) position: Vec3,
    /// A unit vector from the candidate's first geom to its second.
    pub(crate) normal: Vec3,
    /// Negative where they overlap.
    pub(crate) distance: Real,
    /// Roughly the first direction of friction, or zero to take the usual one.
    pub(crate) tangent: Vec3,
}

pub(crate) struct ContactList {
    /// The most contacts that one world may have.
    pub(crate) capacity: usize,
    /// Shared by the block: the entries, the links that have any, and the entries of those links.
    counts: Ints,
    /// The contacts that this world has asked for, whether or not there was room.
    wanted: Ints,
    /// For each link with contacts, shared: its number, and its first entry and their count.
    links: [Ints; 3],
    /// For each of those, and for the one that is still open: whether this world has any of its contacts.
    touched: Ints,
    candidate: Ints,
    present: Ints,
    pub(super) position: [Reals; 3],
    pub(super) normal: [Reals; 3],
    pub(super) tangent: [Reals; 3],
    pub(super) distance: Reals,
}

const ENTRIES: usize = 0;
const LINKS: usize = 1;
const CLOSED: usize = 2;

impl ContactList {
    /// `entries` is the most that the worlds of a block can have between them.
    pub(crate) fn new(routine: &mut Routine, capacity: usize, entries: usize, links: usize) -> Self {
        // An odd length keeps the arrays out of each other's cache sets.
        let entries = entries | 1;
        Self {
            capacity,
            counts: routine.ints(3),
            wanted: routine.ints(1),
            links: std::array::from_fn(|_| routine.ints(links.min(entries))),
            touched: routine.ints(links.min(entries) + 1),
            candidate: routine.ints(entries),
            present: routine.ints(entries),
            position: std::array::from_fn(|_| routine.reals(entries)),
            normal: std::array::from_fn(|_| routine.reals(entries)),
            tangent: std::array::from_fn(|_| routine.reals(entries)),
            distance: routine.reals(entries),
        }
    }

    /// The length of an array that has a value for each entry.
    pub(crate) fn entries(&self) -> usize {
        self.present.len()
    }

    pub(crate) fn clear(&self, k: &K) {
        [ENTRIES, LINKS, CLOSED].into_iter().for_each(|count| k.set_for_block(self.counts, count, 0));
        k.set_for_block(self.touched, 0, 0);
        k.set(self.wanted, 0, 0);
    }

    /// Adds a contact in the worlds that are running.
    pub(crate) fn push(&self, k: &K, candidate: Index, point: &Point) {
        let before = k.get(self.wanted, 0);
        k.set(self.wanted, 0, before + 1);
        k.when(before.lt(self.capacity as i32), || {
            let entry = k.get_for_block(self.counts, ENTRIES);
            k.set_for_block(self.counts, ENTRIES, entry + 1);
            k.set_for_block(self.candidate, entry, candidate);
            k.set_for_block(self.present, entry, 0);
            k.set(self.present, entry, 1);
            k.set(self.touched, k.get_for_block(self.counts, LINKS), 1);
            set_vec3(k, &self.position, entry, point.position);
            set_vec3(k, &self.normal, entry, point.normal);
            set_vec3(k, &self.tangent, entry, point.tangent);
            k.set(self.distance, entry, point.distance);
        });
    }

    /// Ends a link's contacts, if it has any. Every world that pushed one must be running.
    pub(crate) fn close(&self, k: &K, link: Index) {
        let [first, end] = [CLOSED, ENTRIES].map(|count| k.get_for_block(self.counts, count));
        k.when(first.lt(end), || {
            let place = k.get_for_block(self.counts, LINKS);
            for (field, value) in self.links.iter().zip([link, first, end - first]) {
                k.set_for_block(*field, place, value);
            }
            k.set_for_block(self.counts, LINKS, place + 1);
            k.set_for_block(self.touched, place + 1, 0);
            k.set_for_block(self.counts, CLOSED, end);
        });
    }

    /// How many contacts this world asked for. More than the capacity is an overflow.
    pub(crate) fn wanted(&self, k: &K) -> rollcage_kernels::Int<rollcage_kernels::Trace> {
        k.get(self.wanted, 0)
    }

    /// Runs `body` for each link that has contacts, in the worlds that have any of them.
    pub(crate) fn each_link(&self, k: &K, body: impl Fn(Touching)) {
        k.repeat(k.get_for_block(self.counts, LINKS), |place| {
            k.when(k.get(self.touched, place).gt(0), || {
                let [link, first, count] = self.links.map(|field| k.get_for_block(field, place));
                body(Touching { link, first, count });
            });
        });
    }

    /// Runs `body` with each of a link's entries and its candidate, in the worlds that have it.
    pub(crate) fn each_of(&self, k: &K, touching: Touching, body: impl Fn(Index, Index)) {
        k.repeat(touching.count, |number| {
            let entry = touching.first + number;
            k.when(self.is_present(k, entry), || body(entry, k.get_for_block(self.candidate, entry)));
        });
    }

    /// [`each_of`](Self::each_of) for all the links.
    pub(crate) fn each(&self, k: &K, body: impl Fn(Index, Index)) {
        let count = k.get_for_block(self.counts, ENTRIES);
        self.each_of(k, Touching { link: 0.into(), first: 0.into(), count }, body);
    }

    pub(crate) fn point(&self, k: &K, entry: Index) -> Point {
        Point {
            position: get_vec3(k, &self.position, entry),
            normal: get_vec3(k, &self.normal, entry),
            distance: k.get(self.distance, entry),
            tangent: get_vec3(k, &self.tangent, entry),
        }
    }

    fn is_present(&self, k: &K, entry: Index) -> Mask {
        k.get(self.present, entry).gt(0)
    }
}

/// A link that has contacts, and its entries.
#[derive(Clone, Copy)]
pub(crate) struct Touching {
    pub(crate) link: Index,
    first: Index,
    count: Index,
}

pub(crate) fn get_vec3(k: &K, fields: &[Reals; 3], at: Index) -> Vec3 {
    Vec3::from_fn(|axis| k.get(fields[axis], at))
}

pub(crate) fn set_vec3(k: &K, fields: &[Reals; 3], at: Index, value: Vec3) {
    fields.iter().zip(value.to_array()).for_each(|(field, value)| k.set(*field, at, value));
}
