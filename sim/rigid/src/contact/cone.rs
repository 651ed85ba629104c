//! The cost of one contact, as a function of its residual accelerations.
//!
//! The residuals are scaled by the coefficients of friction, so that a pyramid's edges are the normal
//! one plus and minus each other one, and an elliptic cone is round.

use rollcage_scene::model::Cone;

use crate::linear::{Symmetric, sparse_add, sparse_dot};
use crate::math::{Mask, Real, sum_of_products};

#[derive(Clone, Copy)]
pub(super) struct Law {
    pub(super) cone: Cone,
    /// Of each edge of a pyramid, or of each scaled residual inside an elliptic cone.
    pub(super) firmness: Real,
    /// The slope of an elliptic cone's side, and the firmness against crossing it.
    pub(super) slope: Real,
    pub(super) side_firmness: Real,
}

/// The derivatives of a contact's cost.
pub(super) struct Response {
    pub(super) gradient: Vec<Real>,
    pub(super) hessian: Symmetric,
    /// Whether it bears any force.
    pub(super) is_active: Mask,
}

/// An elliptic cone's derivatives, with `t` the tangential residuals.
struct Round {
    /// The gradient's normal part. The rest is `across · t`.
    normal: Real,
    /// The Hessian is `[along, mixed · tᵀ; mixed · t, across · I + outer · t tᵀ]`.
    along: Real,
    mixed: Real,
    across: Real,
    outer: Real,
}

fn dot(a: &[Real], b: &[Real]) -> Real {
    sum_of_products(0.0, a.iter().copied().zip(b.iter().copied()))
}

impl Law {
    pub(super) fn response(&self, residuals: &[Real]) -> Response {
        let (mut gradient, mut hessian) =
            (vec![Real::from(0.0); residuals.len()], Symmetric::zero(residuals.len()));
        if self.is_round(residuals) {
            let round = self.round(residuals);
            gradient[0] = round.normal;
            hessian.update(0, 0, |_| round.along);
            for (i, &tangent) in residuals.iter().enumerate().skip(1) {
                gradient[i] = round.across * tangent;
                hessian.update(i, 0, |_| round.mixed * tangent);
                for (j, &other) in residuals.iter().enumerate().take(i + 1).skip(1) {
                    hessian.update(i, j, |_| {
                        (round.outer * tangent).mul_add(other, if i == j { round.across } else { 0.0.into() })
                    });
                }
            }
        } else {
            for edge in edges(residuals.len()) {
                let residual = sparse_dot(&edge, residuals, 0.0);
                let firmness = residual.lt(0.0).select(self.firmness, 0.0);
                sparse_add(&mut gradient, &edge, firmness * residual);
                hessian.add_square(&edge, firmness);
            }
        }
        Response { is_active: hessian.get(0, 0).gt(0.0), gradient, hessian }
    }

    /// The first and the second derivative along `changes`.
    pub(super) fn slopes(&self, residuals: &[Real], changes: &[Real]) -> [Real; 2] {
        if self.is_round(residuals) {
            let (round, normal) = (self.round(residuals), changes[0]);
            let (inner, square) = (dot(&residuals[1..], &changes[1..]), dot(&changes[1..], &changes[1..]));
            let mixed = round.along.mul_add(normal, 2.0 * round.mixed * inner);
            return [
                sum_of_products(0.0, [(round.normal, normal), (round.across, inner)]),
                sum_of_products(0.0, [(mixed, normal), (round.outer * inner, inner), (round.across, square)]),
            ];
        }
        edges(residuals.len()).fold([0.0.into(); 2], |[first, second], edge| {
            let [residual, change] = [residuals, changes].map(|values| sparse_dot(&edge, values, 0.0));
            let weighted = residual.lt(0.0).select(self.firmness * change, 0.0);
            [weighted.mul_add(residual, first), weighted.mul_add(change, second)]
        })
    }

    /// Whether the contact lets go in some direction, on the way from `before` to `after`.
    pub(super) fn lets_go(&self, before: &[Real], after: &[Real]) -> Mask {
        let holds = |residuals: &[Real]| -> Vec<Mask> {
            if !self.is_round(residuals) {
                return edges(residuals.len())
                    .map(|edge| sparse_dot(&edge, residuals, 0.0).lt(0.0))
                    .collect();
            }
            let (normal, square) = (residuals[0], dot(&residuals[1..], &residuals[1..]));
            let (is_pressed, slope) = (normal.lt(0.0), self.slope.square());
            vec![
                is_pressed & square.le(normal.square() * slope),
                is_pressed | normal.square().lt(square * slope),
            ]
        };
        holds(before)
            .into_iter()
            .zip(holds(after))
            .fold(false.into(), |any, (before, after)| any | before & !after)
    }

    fn is_round(&self, residuals: &[Real]) -> bool {
        self.cone == Cone::Elliptic && residuals.len() > 1
    }

    /// The contact is open, or it sticks, or else it slips on the cone's side.
    fn round(&self, residuals: &[Real]) -> Round {
        let (normal, tangential) = (residuals[0], dot(&residuals[1..], &residuals[1..]).sqrt());
        let gap = tangential.mul_add(-self.slope, normal);
        let sticks = normal.mul_add(self.slope, tangential).le(0.0);
        let side = (gap.lt(0.0) & !sticks).select(self.side_firmness, 0.0);
        let inverse = 1.0 / tangential.max(1e-15);
        let mixed = -(side * self.slope * inverse);
        Round {
            normal: sticks.select(self.firmness * normal, side * gap),
            along: sticks.select(self.firmness, side),
            mixed,
            across: sticks.select(self.firmness, mixed * gap),
            outer: -(mixed * (normal * inverse)) * inverse,
        }
    }
}

/// A pyramid's edges, as combinations of the residuals. Without friction there is the normal alone.
fn edges(dimensions: usize) -> impl Iterator<Item = Vec<(usize, Real)>> {
    let normal = (0, Real::from(1.0));
    let sides =
        (1..dimensions).flat_map(move |axis| [1.0, -1.0].map(|sign| vec![normal, (axis, sign.into())]));
    sides.chain((dimensions == 1).then(|| vec![normal]))
}
