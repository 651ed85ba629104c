//! Drag in a fluid, on the box that has a body's inertia.

use std::f64::consts::PI;

use super::Bodies;
use crate::linear::Symmetric;
use crate::math::{TINY, Vec3, vector};
use crate::spatial::Spatial;

/// The fluid's wrench on a body. Adds its damping, if the integrator takes that implicitly.
pub(super) fn drag(bodies: &Bodies<'_>, body: usize, implicit: &mut Symmetric) -> Spatial {
    let (options, mass) = (&bodies.world.model().options, &bodies.masses[body]);
    let is_still =
        options.density == 0.0 && options.viscosity == 0.0 || !(options.flags.spring || options.flags.damper);
    if is_still || mass.mass.constant().is_some_and(|mass| mass < TINY) {
        return Spatial::zero();
    }

    let moments = mass.moments.to_array();
    let half = [0, 1, 2].map(|i| {
        let spread = moments[(i + 1) % 3] + moments[(i + 2) % 3] - moments[i];
        (1.5 * spread.max(TINY) / mass.mass.max(TINY)).sqrt()
    });
    let radius = (half[0] + half[1] + half[2]) * (1.0 / 3.0);
    let (moving, center) = (&bodies.kinematics.bodies[body], bodies.center(body));
    let flow = moving.velocity - Spatial { angular: Vec3::zero(), linear: vector(&options.wind) };

    let mut wrench = Spatial::zero();
    for (i, axis) in (moving.frame.rotation * mass.axes).transpose().rows.into_iter().enumerate() {
        let (a, b) = (half[(i + 1) % 3], half[(i + 2) % 3]);
        let along = (Spatial::wrench(center, axis, Vec3::zero()), 6.0 * PI * radius, 2.0 * a * b);
        let swept = 0.5 * half[i] * (a.square().square() + b.square().square());
        let about = (Spatial::wrench(center, Vec3::zero(), axis), 8.0 * PI * radius * radius.square(), swept);
        for (direction, viscous, quadratic) in [along, about] {
            let speed = direction.dot(flow);
            let (viscous, quadratic) =
                (viscous * options.viscosity, quadratic * options.density * speed.abs());
            wrench = direction.mul_add(-(viscous + quadratic) * speed, wrench);
            if bodies.is_implicit() {
                let jacobian = bodies.kinematics.jacobian(bodies.world, body, direction);
                implicit.add_square(&jacobian, quadratic.mul_add(2.0, viscous));
            }
        }
    }
    wrench
}
