//! The parameters of each candidate's contacts, as tables.

use rollcage_kernels::{Routine, Shared};

use super::pairs::Candidate;
use crate::constraint::Spring;
use crate::math::{Index, K, Real};
use crate::parameters::World;
use crate::{Physics, Property};

/// MuJoCo's least coefficient of friction.
const LEAST_FRICTION: f64 = 1e-5;

/// A number for each candidate. Where those that matter all agree, it is known while recording.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Column {
    Same(f64),
    Table(Shared<f64>),
}

impl Column {
    /// A value that is `None` is never read.
    pub(crate) fn new(routine: &mut Routine, values: impl Iterator<Item = Option<f64>>) -> Self {
        let values: Vec<Option<f64>> = values.collect();
        let first = values.iter().flatten().next().copied().unwrap_or(0.0);
        if values.iter().flatten().all(|value| *value == first) {
            return Self::Same(first);
        }
        Self::Table(routine.real_table(&values.iter().map(|value| value.unwrap_or(0.0)).collect::<Vec<_>>()))
    }

    pub(crate) fn get(self, k: &K, candidate: Index) -> Real {
        match self {
            Self::Same(value) => value.into(),
            Self::Table(table) => k.lookup(table, candidate),
        }
    }
}

/// The candidates whose contacts have one number of dimensions.
pub(super) struct Surfaces {
    pub(super) dimensions: usize,
    /// −1 where the candidate is flipped, and else 1.
    pub(super) sign: Column,
    pub(super) margin: Column,
    pub(super) spring: Spring<Column>,
    pub(super) friction_damping: Column,
    /// The greatest of the frictions that are the same in every world.
    friction: [Column; 5],
    /// For each side, where its friction is among the world's parameters, and 1 if it is there at all.
    varied_friction: [(Shared<i32>, Column); 2],
    inverse_weight: Column,
    /// A bound on the acceleration for a unit force anywhere on the two geoms, in 1/kg.
    pub(super) mobility: Column,
    /// Where each side's is among the world's own weights.
    weight_rows: [Shared<i32>; 2],
}

impl Surfaces {
    pub(super) fn new(physics: &Physics, dimensions: usize, routine: &mut Routine) -> Self {
        let (model, candidates) = (physics.model(), &physics.pairs.candidates);
        let body = |candidate: &Candidate, side: usize| model.geoms[candidate.geoms[side]].body;
        let varied_row = |candidate: &Candidate, side: usize| {
            let field = physics.field(Property::Friction(candidate.friction_from?[side]))?;
            Some(field.start() - physics.state().parameters.start())
        };
        let mut rows = |row: &dyn Fn(&Candidate) -> usize| {
            routine.int_table(&candidates.iter().map(|candidate| row(candidate) as i32).collect::<Vec<_>>())
        };
        let friction_rows = [0, 1].map(|side| rows(&|candidate| varied_row(candidate, side).unwrap_or(0)));
        let weight_rows = [0, 1].map(|side| rows(&|candidate| 2 * body(candidate, side)));

        let springs: Vec<_> =
            candidates.iter().map(|one| Spring::new(&one.surface.softness, &model.options)).collect();
        let mut column = |value: &dyn Fn(&Candidate, &Spring<f64>) -> f64| {
            let values = candidates.iter().zip(&springs);
            Column::new(
                routine,
                values.map(|(one, spring)| (one.surface.condim == dimensions).then(|| value(one, spring))),
            )
        };
        let fixed_friction = |candidate: &Candidate, axis: usize| match candidate.friction_from {
            Some(geoms) => (0..2)
                .filter(|side| varied_row(candidate, *side).is_none())
                .map(|side| model.geoms[geoms[side]].surface.friction[axis])
                .fold(LEAST_FRICTION, f64::max),
            None => candidate.surface.friction[axis].max(LEAST_FRICTION),
        };
        let friction_damping = |candidate: &Candidate, spring: &Spring<f64>| match candidate.friction_solref {
            Some(solref) => {
                let softness = rollcage_scene::model::Softness { solref, ..candidate.surface.softness };
                Spring::new(&softness, &model.options).damping
            }
            None => spring.damping,
        };
        let weight = |candidate: &Candidate, side: usize| physics.weights[2 * body(candidate, side)];
        let mobility = |candidate: &Candidate, side: usize| {
            let (geom, body) = (&model.geoms[candidate.geoms[side]], body(candidate, side));
            let offset = geom.pose.translation.vector - model.bodies[body].inertial.pose.translation.vector;
            weight(candidate, side)
                + physics.weights[2 * body + 1] * (offset.norm() + geom.size.norm()).powi(2)
        };
        Self {
            dimensions,
            mobility: column(&|candidate, _| mobility(candidate, 0) + mobility(candidate, 1)),
            sign: column(&|candidate, _| if candidate.flipped { -1.0 } else { 1.0 }),
            margin: column(&|candidate, _| candidate.surface.margin),
            spring: Spring::from_array(std::array::from_fn(|place| {
                column(&|_, spring| spring.to_array()[place])
            })),
            friction_damping: column(&friction_damping),
            friction: std::array::from_fn(|axis| column(&|candidate, _| fixed_friction(candidate, axis))),
            varied_friction: [0, 1].map(|side| {
                (
                    friction_rows[side],
                    column(&|candidate, _| f64::from(varied_row(candidate, side).is_some())),
                )
            }),
            inverse_weight: column(&|candidate, _| weight(candidate, 0) + weight(candidate, 1)),
            weight_rows,
        }
    }

    /// The five coefficients of friction.
    pub(super) fn friction(&self, world: World<'_>, candidate: Index) -> [Real; 5] {
        let (k, parameters) = (world.k, world.physics.state().parameters);
        let varied =
            self.varied_friction.iter().filter(|(_, is_varied)| !matches!(is_varied, Column::Same(0.0)));
        std::array::from_fn(|axis| {
            varied.clone().fold(self.friction[axis].get(k, candidate), |greatest, (rows, is_varied)| {
                let row = k.lookup_index(*rows, candidate) + [0, 0, 1, 2, 2][axis];
                greatest.max(k.get(parameters, row) * is_varied.get(k, candidate))
            })
        })
    }

    /// How easily the two bodies are pushed apart, in 1/kg.
    pub(super) fn inverse_weight(&self, world: World<'_>, candidate: Index) -> Real {
        let k = world.k;
        let Some((weights, _)) = world.physics.state().weights else {
            return self.inverse_weight.get(k, candidate);
        };
        let [first, second] = self.weight_rows.map(|rows| k.get(weights, k.lookup_index(rows, candidate)));
        first + second
    }
}
