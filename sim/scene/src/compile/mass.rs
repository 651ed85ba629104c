//! The mass and inertia of bodies.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Compiler;
use crate::Error;
use crate::model::{Choice, Inertial, Vector};
use crate::scene::{self, Entity, MassRules};

/// A geom that is lighter gives its body nothing, in kg.
const LIGHTEST_GEOM: f64 = 1e-14;
/// The least mass and moment of a body that moves.
const LEAST: f64 = 1e-15;

/// The mass of one geom, in its body's frame.
pub(super) struct Lump {
    pub(super) inertial: Inertial,
    pub(super) alternative: Option<usize>,
}

impl Compiler<'_> {
    /// Gives a body its inertia, and makes it a choice if its geoms are alternatives.
    pub(super) fn weigh(&mut self, number: usize, body: &scene::Body, lumps: &[Lump]) -> Result<(), Error> {
        if number == 0 {
            return Ok(());
        }
        let entity = self.bodies[number];
        let alternatives: BTreeSet<usize> = lumps.iter().filter_map(|lump| lump.alternative).collect();
        self.require(
            entity,
            alternatives.iter().copied().eq(0..alternatives.len()),
            || "its alternatives must be numbered from zero, without gaps",
        )?;
        let inertial = |alternative| {
            let present = lumps.iter().filter(|lump| lump.alternative.is_none_or(|own| own == alternative));
            let parts: Vec<Inertial> =
                present.map(|lump| lump.inertial).filter(|part| part.mass > LIGHTEST_GEOM).collect();
            let from_geoms = || if parts.is_empty() { body.rules.otherwise } else { Inertial::sum(&parts) };
            self.adjust(entity, body.inertial.unwrap_or_else(from_geoms), &body.rules)
        };
        let inertials = (0..alternatives.len().max(1)).map(inertial).collect::<Result<Vec<_>, _>>()?;
        self.model.bodies[number].inertial = inertials[0];
        if !alternatives.is_empty() {
            self.model.choices.push(Choice { body: number, inertials });
        }
        Ok(())
    }

    fn adjust(&self, entity: Entity, mut inertial: Inertial, rules: &MassRules) -> Result<Inertial, Error> {
        self.check_pose(entity, &inertial.pose)?;
        self.check_finite(entity, "inertia", inertial.moments.as_slice())?;
        let rounding = 1e-12 * inertial.moments.amax();
        if rules.least_mass > 0.0 && inertial.mass < rules.least_mass {
            inertial.mass = rules.least_mass;
        }
        self.check_not_negative(entity, "mass", &[inertial.mass])?;
        if rules.least_moment > 0.0 || inertial.moments.min() >= -rounding {
            inertial.moments.apply(|moment| *moment = moment.max(rules.least_moment).max(0.0));
        }
        let moments = inertial.moments;
        if moments.min() >= 0.0 && 2.0 * moments.max() <= moments.sum() + rounding {
            return Ok(inertial);
        }
        if rules.balance && moments.min() >= 0.0 {
            return Ok(Inertial { moments: Vector::repeat(moments.mean()), ..inertial });
        }
        let [a, b, c] = moments.map(|moment| moment as f32).into();
        let error =
            self.scene.origin(entity).error(format!("its principal moments {a}, {b} and {c} are impossible"));
        Err(error.help("none can be negative, or more than the sum of the other two; correct its inertia"))
    }

    /// Scales each set of bodies that shares a total mass.
    pub(super) fn scale_to_totals(&mut self) {
        let total = |body: usize| self.scene.get::<scene::Body>(self.bodies[body])?.rules.total.as_ref();
        let mut sums = HashMap::new();
        for (number, body) in self.model.bodies.iter().enumerate() {
            *sums.entry(total(number).map(Arc::as_ptr)).or_insert(0.0) += body.inertial.mass;
        }
        let choices = self.model.choices.iter_mut();
        let choices = choices.flat_map(|choice| std::iter::repeat(choice.body).zip(&mut choice.inertials));
        for (body, inertial) in
            self.model.bodies.iter_mut().map(|body| &mut body.inertial).enumerate().chain(choices)
        {
            if let Some(total) = total(body) {
                let factor = **total / f64::max(sums[&Some(Arc::as_ptr(total))], LEAST);
                inertial.mass *= factor;
                inertial.moments *= factor;
            }
        }
    }

    /// Each joint must move some mass: that of its own body, or of one that is fixed to it.
    pub(super) fn check_moving_masses(&self) -> Result<(), Error> {
        let is_massive = |inertial: &Inertial| inertial.mass >= LEAST && inertial.moments.min() >= LEAST;
        let mut massive: Vec<bool> =
            self.model.bodies.iter().map(|body| is_massive(&body.inertial)).collect();
        self.model
            .choices
            .iter()
            .for_each(|choice| massive[choice.body] = choice.inertials.iter().all(is_massive));
        for (number, body) in self.model.bodies.iter().enumerate().rev() {
            if body.joints.is_empty() {
                massive[body.parent] |= massive[number];
            } else if !massive[number] {
                let error =
                    self.scene.origin(self.bodies[number]).error("it moves, but has no mass or no inertia");
                return Err(error.help("give it an <inertial>, or a geom with a mass"));
            }
        }
        Ok(())
    }
}
