//! Finding the actors within sight of one.

use rollcage_kernels::{Ints, Layout};

use super::Street;
use super::records::Who;
use crate::config::SIGHT;
use crate::network::nodes::STOREY;
use crate::plane::{Body, Flat, Recorder, Truth, Whole};

/// Up to this many actors, reading them all in step is quicker than following each world's own lists.
const FEW: usize = 256;
/// The buckets along a side. Squares that are this many apart share one.
const SIDE: i32 = 32;

/// A spatial hash of squares as wide as a driver can see, each with a linked list of its actors.
pub(super) struct Buckets {
    first: Ints,
    next: Ints,
}

impl Buckets {
    pub(super) fn new(actors: usize, layout: &mut Layout) -> Option<Self> {
        let buckets = (SIDE * SIDE) as usize;
        (actors > FEW)
            .then(|| Self { first: layout.ints("buckets", buckets), next: layout.ints("next", actors) })
    }
}

/// Another actor.
pub(super) struct Other {
    pub(super) who: Who,
    /// From the one who looks.
    pub(super) offset: Flat,
    /// Whether it is within sight and on the same level. It may not be.
    pub(super) is_near: Truth,
}

impl Street {
    /// The bucket of the square that is some columns and rows on from a point's.
    fn bucket(&self, point: Flat, steps: [Whole; 2]) -> Whole {
        let [x, y] = [(point.x, steps[0]), (point.y, steps[1])].map(|(value, step)| {
            ((value * (1.0 / (SIGHT * self.chart.unit()))).floor().to_int() + step) & (SIDE - 1)
        });
        y * SIDE + x
    }

    pub(super) fn sort_into_buckets(&self, k: &Recorder) {
        let Some(Buckets { first, next }) = self.buckets else { return };
        k.repeat(first.len(), |bucket| k.set(first, bucket, -1));
        self.each(k, 0..next.len(), |who| {
            let bucket = self.bucket(self.of.center(k, who), [0.into(); 2]);
            who.set(k, next, k.get(first, bucket));
            k.set(first, bucket, who.number());
        });
    }

    /// Calls `visit` for every actor within sight of `me`, in no set order, and for some others.
    pub(super) fn around(&self, k: &Recorder, (me, body): (Who, &Body), visit: impl Fn(Other)) {
        let (unit, actors) = (self.chart.unit(), self.of.x.len());
        let offer = |who: Who| {
            let (offset, rise) =
                (self.of.center(k, who) - body.center, who.get(k, self.of.height) - body.height);
            // A road that climbs is no bridge.
            let (squared, storey) = (offset.dot(offset), (STOREY * unit).powi(2));
            let is_near =
                squared.lt((SIGHT * unit).powi(2)) & rise.square().lt(squared.mul_add(0.02, storey));
            visit(Other { who, offset, is_near: is_near & !who.number().eq(me.number()) });
        };
        let Some(Buckets { first, next }) = self.buckets else {
            return k.repeat(actors, |number| offer(Who::Same(number)));
        };
        k.repeat(9, |square| {
            let steps = [square.to_int() % 3 - 1, square.to_int() / 3 - 1];
            let at = k.int_cell(k.get(first, self.bucket(body.center, steps)));
            k.repeat(actors, |_| {
                let number = at.get();
                k.exit_when(number.lt(0));
                offer(Who::Each(number));
                at.set(k.get(next, number));
            });
        });
    }
}
