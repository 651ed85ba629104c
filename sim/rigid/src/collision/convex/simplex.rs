//! The triangle that a search keeps, and its nearest point to a target.

use crate::collision::storage::VectorCell;
use crate::collision::vectors::{FAR, NOTHING, select};
use crate::math::{K, Mask, Real, Vec3};

/// A point of the difference of two solids, and the point of the first solid that it comes from.
pub(super) type Corner = [Vec3; 2];

pub(super) struct Simplex<'k> {
    /// The newest first.
    corners: [[VectorCell<'k>; 2]; 3],
}

/// The nearest point of an edge or a face that has the newest corner.
#[derive(Clone, Copy)]
struct Nearest {
    /// From it to the target.
    gap: Vec3,
    square: Real,
    /// The shares of the three older corners.
    weights: Vec3,
}

impl Nearest {
    fn or_nearer(self, other: Self) -> Self {
        let is_nearer = other.square.lt(self.square);
        Self {
            gap: select(is_nearer, other.gap, self.gap),
            square: is_nearer.select(other.square, self.square),
            weights: select(is_nearer, other.weights, self.weights),
        }
    }
}

impl<'k> Simplex<'k> {
    pub(super) fn new(k: &'k K) -> Self {
        let cell = || VectorCell::new(k, Vec3::zero());
        Self { corners: [(); 3].map(|()| [cell(), cell()]) }
    }

    /// Takes in a corner, and drops one that the nearest point to `target` has no share in. Returns the
    /// vector from that point to the target, which must not be inside the solid, and where the point comes from.
    pub(super) fn add(&self, corner: Corner, is_first: Mask, target: Vec3, epsilon: f64) -> [Vec3; 2] {
        let old = self
            .corners
            .each_ref()
            .map(|old| [0, 1].map(|part| select(is_first, corner[part], old[part].get())));
        let (edges, offset) = (old.map(|old| old[0] - corner[0]), target - corner[0]);
        let squares = edges.map(|edge| edge.dot(edge));
        let inverses = squares.map(|square| 1.0 / square.max(NOTHING));
        let shares = [0, 1, 2].map(|i| offset.dot(edges[i]) * inverses[i]);

        let on_edges = [0, 1, 2].map(|i| {
            let share = shares[i].clamp(0.0, 1.0);
            let gap = edges[i].mul_add(-share, offset);
            // A second pass removes what rounding left along the edge, which would turn a short gap.
            let gap =
                edges[i].mul_add(share.eq(shares[i]).select(-gap.dot(edges[i]) * inverses[i], 0.0), gap);
            Nearest {
                gap,
                square: gap.dot(gap),
                weights: Vec3::from_fn(|at| if at == i { share } else { 0.0.into() }),
            }
        });
        let on_faces = [(0, 1), (0, 2), (1, 2)].map(|(i, j)| {
            let skew = edges[j].dot(edges[i]) * inverses[i];
            let across = edges[i].mul_add(-skew, edges[j]);
            let width = across.dot(across);
            let inverse = 1.0 / width.max(NOTHING);
            let second = edges[i].mul_add(-shares[i], offset).dot(across) * inverse;
            let first = shares[i] - skew * second;
            let is_inside = first.min(second).ge(0.0)
                & (first + second).le(1.0)
                & width.min(squares[i]).gt(squares[j].mul_add((8.0 * epsilon).powi(2), NOTHING));
            let normal = edges[i].cross(across);
            let gap = normal * (offset.dot(normal) * inverses[i] * inverse);
            let weights = Vec3::from_fn(|at| {
                if at == i {
                    first
                } else if at == j {
                    second
                } else {
                    0.0.into()
                }
            });
            // Its direction is the more exact, so it wins where rounding alone would decide.
            Nearest { gap, square: is_inside.select(gap.dot(gap) * (1.0 - 16.0 * epsilon), FAR), weights }
        });
        let nearest = on_edges.into_iter().chain(on_faces).reduce(Nearest::or_nearer).expect("there are six");

        let weights = nearest.weights;
        let keeps_oldest = weights.z.gt(0.0);
        let drops_newest = keeps_oldest & weights.y.gt(0.0);
        for part in 0..2 {
            self.corners[0][part].set(corner[part]);
            self.corners[1][part].set(select(drops_newest, old[1][part], old[0][part]));
            self.corners[2][part].set(select(keeps_oldest, old[2][part], old[1][part]));
        }
        let terms = old.into_iter().zip(weights.to_array());
        [nearest.gap, terms.fold(corner[1], |sum, (old, weight)| (old[1] - corner[1]).mul_add(weight, sum))]
    }
}
