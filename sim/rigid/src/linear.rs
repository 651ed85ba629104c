//! Symmetric linear systems, unrolled. An entry that is known to be zero costs nothing, so a system
//! has whatever sparsity its model gives it.

use std::collections::BTreeMap;

use crate::math::{Real, is_zero, sum_of_products};

/// A row of a Jacobian: each degree of freedom that it depends on, and the derivative.
pub(crate) type Sparse = Vec<(usize, Real)>;

pub(crate) fn sparse_dot(row: &[(usize, Real)], vector: &[Real], start: impl Into<Real>) -> Real {
    sum_of_products(start, row.iter().map(|&(dof, value)| (value, vector[dof])))
}

/// `vector += row * factor`.
pub(crate) fn sparse_add(vector: &mut [Real], row: &[(usize, Real)], factor: Real) {
    row.iter().for_each(|&(dof, value)| vector[dof] = value.mul_add(factor, vector[dof]));
}

/// `first + second * factor`.
pub(crate) fn sparse_sum(first: &[(usize, Real)], second: &[(usize, Real)], factor: Real) -> Sparse {
    let mut sum: BTreeMap<usize, Real> = first.iter().copied().collect();
    for &(dof, value) in second {
        let entry = sum.entry(dof).or_insert(0.0.into());
        *entry = value.mul_add(factor, *entry);
    }
    sum.into_iter().filter(|(_, value)| !is_zero(*value)).collect()
}

/// The lower triangle of a symmetric matrix.
#[derive(Clone, Debug)]
pub(crate) struct Symmetric<T = Real>(Vec<BTreeMap<usize, T>>);

impl<T: Copy> Symmetric<T> {
    pub(crate) fn zero(size: usize) -> Self {
        Self(vec![BTreeMap::new(); size])
    }

    /// The row, the column and the value of each entry on or below the diagonal.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        let rows = self.0.iter().enumerate();
        rows.flat_map(|(row, entries)| entries.iter().map(move |(column, value)| (row, *column, *value)))
    }

    pub(crate) fn map<U>(&self, mut change: impl FnMut(T) -> U) -> Symmetric<U> {
        let mut row =
            |row: &BTreeMap<usize, T>| row.iter().map(|(at, value)| (*at, change(*value))).collect();
        Symmetric(self.0.iter().map(&mut row).collect())
    }
}

impl Symmetric {
    pub(crate) fn get(&self, row: usize, column: usize) -> Real {
        self.0[row.max(column)].get(&row.min(column)).copied().unwrap_or(0.0.into())
    }

    pub(crate) fn update(&mut self, row: usize, column: usize, change: impl FnOnce(Real) -> Real) {
        let value = change(self.get(row, column));
        let (entries, column) = (&mut self.0[row.max(column)], row.min(column));
        if is_zero(value) {
            entries.remove(&column)
        } else {
            entries.insert(column, value)
        };
    }

    /// Adds `weight · rowᵀ · row`.
    pub(crate) fn add_square(&mut self, row: &[(usize, Real)], weight: Real) {
        for &(i, a) in row {
            for &(j, b) in row.iter().filter(|(j, _)| *j <= i) {
                self.update(i, j, |entry| (a * weight).mul_add(b, entry));
            }
        }
    }

    /// `self * vector + addend`.
    pub(crate) fn mul_add(&self, vector: &[Real], addend: &[Real]) -> Vec<Real> {
        let mut result = addend.to_vec();
        for (row, column, value) in self.entries() {
            result[row] = value.mul_add(vector[column], result[row]);
            if row != column {
                result[column] = value.mul_add(vector[row], result[column]);
            }
        }
        result
    }

    /// Factors a positive definite matrix from its last row up, which fills in nothing in a tree's.
    /// Rounding cannot take a pivot below `epsilon` of its diagonal entry.
    pub(crate) fn factor(&self, epsilon: f64) -> Factor {
        let size = self.0.len();
        let mut factor = Factor { rows: vec![Vec::new(); size], inverse_pivots: vec![0.0.into(); size] };
        // For each column, the later rows that have it, and where.
        let mut users: Vec<Vec<(usize, usize)>> = vec![Vec::new(); size];
        // A row is finished in one go, so that its sums stay in registers.
        for row in (0..size).rev() {
            let mut sums = self.0[row].clone();
            for &(later, place) in &users[row] {
                let multiplier = -(factor.rows[later][place].1 * factor.inverse_pivots[later]);
                for &(column, value) in &factor.rows[later][..=place] {
                    let sum = sums.entry(column).or_insert(0.0.into());
                    *sum = multiplier.mul_add(value, *sum);
                }
            }
            let pivot = sums.remove(&row).unwrap_or(0.0.into());
            let pivot = if users[row].is_empty() { pivot } else { pivot.max(self.get(row, row) * epsilon) };
            factor.inverse_pivots[row] = 1.0 / pivot;
            factor.rows[row] = sums.into_iter().collect();
            for (place, (column, _)) in factor.rows[row].iter().enumerate() {
                users[*column].push((row, place));
            }
        }
        factor
    }
}

/// A matrix as `(D + U)ᵀ D⁻¹ (D + U)`, with `D` diagonal and `U` strictly lower.
pub(crate) struct Factor {
    rows: Vec<Sparse>,
    inverse_pivots: Vec<Real>,
}

impl Factor {
    pub(crate) fn inverse_pivot(&self, row: usize) -> Real {
        self.inverse_pivots[row]
    }

    /// The first half of a solution: the right-hand side as elimination leaves it.
    fn eliminate(&self, mut vector: Vec<Real>) -> Vec<Real> {
        for row in (0..vector.len()).rev() {
            if !is_zero(vector[row]) {
                let factor = -(vector[row] * self.inverse_pivots[row]);
                sparse_add(&mut vector, &self.rows[row], factor);
            }
        }
        vector
    }

    /// The inverse times `vector`.
    pub(crate) fn solve(&self, vector: &[Real]) -> Vec<Real> {
        let mut solution = self.eliminate(vector.to_vec());
        for row in 0..solution.len() {
            let known = self.rows[row].iter().map(|&(column, value)| (-value, solution[column]));
            solution[row] = sum_of_products(solution[row], known) * self.inverse_pivots[row];
        }
        solution
    }

    /// `row` times the inverse times `rowᵀ`.
    pub(crate) fn inverse_square(&self, row: &[(usize, Real)]) -> Real {
        let mut vector = vec![0.0.into(); self.rows.len()];
        sparse_add(&mut vector, row, 1.0.into());
        let half = self.eliminate(vector).into_iter().zip(&self.inverse_pivots);
        let half = half.filter(|(value, _)| !is_zero(*value));
        sum_of_products(0.0, half.map(|(value, inverse)| (value * *inverse, value)))
    }
}

/// Solves a small system that need not be symmetric, but whose symmetric part is positive definite.
pub(crate) fn solve_general<const N: usize>(mut matrix: [[Real; N]; N], mut vector: [Real; N]) -> [Real; N] {
    for pivot in 0..N {
        let (above, inverse) = (matrix[pivot], 1.0 / matrix[pivot][pivot]);
        for row in pivot + 1..N {
            let factor = -(matrix[row][pivot] * inverse);
            matrix[row] = std::array::from_fn(|column| above[column].mul_add(factor, matrix[row][column]));
            vector[row] = vector[pivot].mul_add(factor, vector[row]);
        }
    }
    for row in (0..N).rev() {
        let known = (row + 1..N).map(|column| (-matrix[row][column], vector[column]));
        vector[row] = sum_of_products(vector[row], known) * (1.0 / matrix[row][row]);
    }
    vector
}
