//! Contacts between two moving bodies, which fill in the Hessian between their branches.

use std::collections::BTreeSet;

use rollcage_kernels::{Device, Ints, Reals, Routine, Shared};

use crate::Physics;
use crate::contact::{Links, Spatials};
use crate::linear::Symmetric;
use crate::math::{Index, K, Mask, Real};
use crate::spatial::{Resistance, Spatial};

/// With more degrees of freedom than this among the links, an unrolled factorisation is too long.
const MOST_UNROLLED: usize = 32;

pub(super) struct Coupling {
    size: usize,
    /// For each link, the start and the length of its path: the degrees of freedom that move one of its
    /// bodies and not the other, in rising order.
    paths: [Shared<i32>; 2],
    /// For each place on a path: the degree of freedom, and −1 if it moves the first body and else 1.
    dofs: Shared<i32>,
    signs: Shared<f64>,
    /// Where each row of the lower triangle starts.
    starts: Shared<i32>,
    /// Each degree of freedom's axis, and those of the path in hand as they move the link.
    axes: Spatials,
    columns: Spatials,
    used: BTreeSet<usize>,
    /// The links' Hessian and gradient. They are zero between iterations.
    triangle: Reals,
    gradient: Reals,
    method: Method,
    epsilon: f64,
}

enum Method {
    /// With the entries that a link can fill, and a flag that the block shares.
    Unrolled(BTreeSet<(usize, usize)>, Ints),
    /// With room for the least pivots.
    Looped(Reals),
}

fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

impl Coupling {
    pub(super) fn new(physics: &Physics, device: &Device, routine: &mut Routine) -> Option<Self> {
        let path = |[first, second]: [usize; 2]| -> Vec<(usize, f64)> {
            let [a, b] = [first, second].map(|body| physics.tree.movers(body).collect::<BTreeSet<_>>());
            let dofs = a.symmetric_difference(&b).filter(|_| first != 0);
            dofs.map(|dof| (*dof, if a.contains(dof) { -1.0 } else { 1.0 })).collect()
        };
        let paths: Vec<_> = physics.pairs.links.iter().map(|link| path(link.bodies)).collect();
        let longest = paths.iter().map(Vec::len).max().filter(|longest| *longest > 0)?;
        let used: BTreeSet<usize> = paths.iter().flatten().map(|(dof, _)| *dof).collect();
        let size = physics.model().nv();
        // On a GPU the unrolled one spills registers, and is still up to twice as fast as the loops.
        let method = if used.len() <= MOST_UNROLLED {
            let pairs = paths
                .iter()
                .flat_map(|path| path.iter().flat_map(move |(i, _)| path.iter().map(move |(j, _)| (*i, *j))));
            Method::Unrolled(pairs.filter(|(i, j)| j <= i).collect(), routine.ints(1))
        } else {
            Method::Looped(routine.reals(size))
        };

        let mut ints = |values: &mut dyn Iterator<Item = usize>| {
            routine.int_table(&values.map(|value| value as i32).collect::<Vec<_>>())
        };
        let firsts = &mut paths.iter().scan(0, |end, path| Some(std::mem::replace(end, *end + path.len())));
        Some(Self {
            size,
            paths: [ints(firsts), ints(&mut paths.iter().map(Vec::len))],
            dofs: ints(&mut paths.iter().flatten().map(|(dof, _)| *dof)),
            starts: ints(&mut (0..size).map(start)),
            signs: routine.real_table(&paths.iter().flatten().map(|(_, sign)| *sign).collect::<Vec<_>>()),
            axes: Spatials::new(routine, size),
            columns: Spatials::new(routine, longest),
            used,
            triangle: routine.reals(start(size)),
            gradient: routine.reals(size),
            method,
            epsilon: device.epsilon(),
        })
    }

    pub(super) fn begin(&self, k: &K) {
        for field in [self.triangle, self.gradient] {
            k.repeat(field.len(), |row| k.set(field, row, 0.0));
        }
    }

    pub(super) fn place(&self, k: &K, axes: &[Spatial]) {
        self.used.iter().for_each(|dof| self.axes.set(k, *dof, axes[*dof]));
    }

    pub(super) fn add(&self, k: &K, links: &Links, link: Index, resistance: &Resistance) {
        let ([first, count], shift) =
            (self.paths.map(|table| k.lookup_index(table, link)), links.shift(k, link));
        k.repeat(count, |i| {
            let (dof, sign) = (k.lookup_index(self.dofs, first + i), k.lookup(self.signs, first + i));
            let axis = self.axes.get(k, dof).about(shift * sign.mul_add(-0.5, 0.5));
            let column = axis.mul_add(sign, Spatial::zero());
            self.columns.set(k, i, column);
            k.set(self.gradient, dof, column.dot_add(resistance.gradient(), k.get(self.gradient, dof)));

            let (wrench, row) = (resistance.times(column), k.lookup_index(self.starts, dof));
            k.repeat(i + 1, |j| {
                let entry = row + k.lookup_index(self.dofs, first + j);
                k.set(
                    self.triangle,
                    entry,
                    self.columns.get(k, j).dot_add(wrench, k.get(self.triangle, entry)),
                );
            });
        });
    }

    /// The worlds that are to go through [`solve`](Self::solve), given those that must.
    ///
    /// Where the links add nothing, the unrolled method does the tree's own arithmetic and adds zeros. So a block
    /// that takes it for one world takes it for all, and is spared the other.
    pub(super) fn takers(&self, k: &K, is_coupled: Mask) -> Mask {
        let Method::Unrolled(_, flag) = self.method else { return is_coupled };
        k.set_for_block(flag, 0, 0);
        k.when(is_coupled, || k.set_for_block(flag, 0, 1));
        k.get_for_block(flag, 0).eq(1)
    }

    /// Adds the links' share to `matrix` and `gradient`. Returns the solution, and the whole gradient.
    pub(super) fn solve(&self, k: &K, matrix: &Symmetric, gradient: &[Real]) -> (Vec<Real>, Vec<Real>) {
        let take = |field: Reals, row: usize| {
            let value = k.get(field, row);
            k.set(field, row, 0.0);
            value
        };
        let gradient: Vec<Real> =
            (0..self.size).map(|dof| gradient[dof] + take(self.gradient, dof)).collect();
        let solution = match &self.method {
            Method::Unrolled(entries, _) => {
                let mut matrix = matrix.clone();
                for &(row, column) in entries.iter().rev() {
                    matrix.update(row, column, |entry| entry + k.get(self.triangle, start(row) + column));
                }
                let solution = matrix.factor(self.epsilon).solve(&gradient);
                entries.iter().for_each(|(row, column)| k.set(self.triangle, start(*row) + column, 0.0));
                solution
            }
            Method::Looped(floors) => {
                matrix
                    .entries()
                    .for_each(|(row, column, value)| k.add(self.triangle, start(row) + column, value));
                for (dof, value) in gradient.iter().enumerate() {
                    k.set(self.gradient, dof, *value);
                    k.set(*floors, dof, k.get(self.triangle, start(dof) + dof) * self.epsilon);
                }
                self.eliminate(k, *floors);
                self.substitute(k);
                (0..self.size).map(|dof| take(self.gradient, dof)).collect()
            }
        };
        (solution, gradient)
    }

    /// Eliminates in place from the last row up, and skips what is zero. The diagonal is left inverted.
    fn eliminate(&self, k: &K, floors: Reals) {
        let (triangle, vector) = (self.triangle, self.gradient);
        k.repeat(self.size, |counter| {
            let pivot = counter.down_from(self.size - 1);
            let row = k.lookup_index(self.starts, pivot);
            let (inverse, known) =
                (1.0 / k.get(triangle, row + pivot).max(k.get(floors, pivot)), k.get(vector, pivot));
            k.set(triangle, row + pivot, inverse);
            k.repeat(pivot, |i| {
                let multiplier = -(k.get(triangle, row + i) * inverse);
                k.when(!multiplier.eq(0.0), || {
                    k.set(vector, i, multiplier.mul_add(known, k.get(vector, i)));
                    let other = k.lookup_index(self.starts, i);
                    k.repeat(i + 1, |j| {
                        k.set(
                            triangle,
                            other + j,
                            multiplier.mul_add(k.get(triangle, row + j), k.get(triangle, other + j)),
                        );
                    });
                });
            });
        });
    }

    /// Turns the eliminated gradient into the solution, and leaves the triangle zero.
    fn substitute(&self, k: &K) {
        let (triangle, vector) = (self.triangle, self.gradient);
        k.repeat(self.size, |i| {
            let (row, sum) = (k.lookup_index(self.starts, i), k.cell(k.get(vector, i)));
            k.repeat(i, |j| {
                sum.set((-k.get(triangle, row + j)).mul_add(k.get(vector, j), sum.get()));
                k.set(triangle, row + j, 0.0);
            });
            k.set(vector, i, sum.get() * k.get(triangle, row + i));
            k.set(triangle, row + i, 0.0);
        });
    }
}
