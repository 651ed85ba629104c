//! The points that a solid has on all the triangles under it, and the few that are kept.

use rollcage_kernels::{Cell, Routine, Trace};

use crate::collision::narrow::Touch;
use crate::collision::spread::{Run, Sequence, fold_visits, spread};
use crate::collision::storage::{Int, Rows};
use crate::collision::vectors::{FAR, leading};
use crate::math::{Index, K, Mask, Real};

/// How many slopes a solid can touch at once, as in the corner of a room.
pub(in crate::collision) const SLOPES: usize = 3;

/// The most points that wait to be thinned.
const CAPACITY: usize = 27;

/// Points whose normals are within this cosine of each other are on one slope.
const SAME_SLOPE: f64 = 0.87;

/// A position, a distance, a normal, and one if that is a triangle's own.
type Row = [Real; 8];

pub(super) struct Storage {
    waiting: Rows<8>,
    kept: Rows<8>,
}

impl Storage {
    pub(super) fn new(routine: &mut Routine) -> Self {
        Self { waiting: Rows::new(routine, CAPACITY), kept: Rows::new(routine, 4 * SLOPES) }
    }
}

/// Each world has its own count, so what it keeps does not depend on its neighbours.
pub(super) struct Cloud<'a> {
    k: &'a K,
    storage: &'a Storage,
    count: Cell<'a, Trace, i32>,
    margin: Real,
}

fn touch(row: Row) -> Touch {
    Touch { position: leading(&row), distance: row[3], normal: leading(&row[4..]) }
}

/// Stores a row at each world's own place. A scatter would cost more than this search among so few.
fn append(k: &K, rows: &Rows<8>, count: &Cell<'_, Trace, i32>, row: Row) {
    let place = count.get();
    k.repeat(CAPACITY, |at| {
        k.when(place.eq(at), || rows.set(k, at, row));
        k.exit_when(place.le(at));
    });
    count.set(place + 1);
}

/// The waiting points that are on one slope.
struct Slope<'a, F> {
    rows: &'a Rows<8>,
    count: Int,
    has: F,
}

impl<F: Fn(Row) -> Mask> Sequence<8> for Slope<'_, F> {
    fn fold(&self, k: &K, state: &mut [Real], step: &dyn Fn(&mut [Real], Row)) {
        fold_visits(k, state, step, |visit| {
            self.rows.each(k, self.count, |_, row| k.when((self.has)(row), || visit(row)))
        });
    }
}

impl<'a> Cloud<'a> {
    pub(super) fn new(k: &'a K, storage: &'a Storage, margin: Real) -> Self {
        Self { k, storage, count: k.int_cell(0), margin }
    }

    /// Adds a point if it is within the margin.
    pub(super) fn add(&self, Touch { position, normal, distance }: Touch, is_face: Mask) {
        let row =
            [position.x, position.y, position.z, distance, normal.x, normal.y, normal.z, is_face.to_real()];
        self.k.when(distance.lt(self.margin), || append(self.k, &self.storage.waiting, &self.count, row));
    }

    /// Whether one more triangle might not fit.
    pub(super) fn is_full(&self) -> Mask {
        self.count.get().gt(CAPACITY as i32 - 4)
    }

    /// Keeps the deepest slopes, and of each a few points, or one if the solid `is_round`.
    ///
    /// A point of an edge or a corner that does not rise above the plane of a deeper contact is dropped: it
    /// is only where the solid has sunk into the surface of that contact. `tolerance` is for that height.
    pub(super) fn thin(&self, is_round: Mask, scale: Real, tolerance: Real) {
        let (k, rows, count) = (self.k, &self.storage.waiting, self.count.get());
        k.when(count.gt(1), || {
            let kept = k.int_cell(0);
            let keep =
                |row: Row| k.when(row[3].lt(self.margin), || append(k, &self.storage.kept, &kept, row));
            k.repeat(SLOPES, |_| {
                let (row, depth) = vec![Run::Stored(rows, count)].best(k, |row| -row[3]);
                k.exit_when(!depth.gt(-self.margin));
                let deepest = touch(row);
                let has = |row: Row| !is_round & touch(row).normal.dot(deepest.normal).gt(SAME_SLOPE);
                k.when(is_round, || keep(row));
                k.when(!is_round, || {
                    spread(k, &Slope { rows, count, has }, deepest.normal, self.margin, scale)
                        .into_iter()
                        .for_each(keep);
                });
                let on_ground = |touch: Touch| touch.normal.mul_add(-0.5 * touch.distance, touch.position);
                rows.each(k, count, |at, row| {
                    let is_covered =
                        (on_ground(touch(row)) - on_ground(deepest)).dot(deepest.normal).le(tolerance);
                    let is_done = has(row) | is_covered & (is_round | row[7].eq(0.0));
                    k.set(rows.column(3), at, is_done.select(FAR, row[3]));
                });
            });
            self.storage.kept.each(k, kept.get(), |at, row| rows.set(k, at, row));
            self.count.set(kept.get());
        });
    }

    pub(super) fn each(&self, body: impl Fn(Index, Touch)) {
        self.storage.waiting.each(self.k, self.count.get(), |at, row| body(at, touch(row)));
    }
}
