//! The light that leaves a surface, and the sky's.

use rollcage_kernels::{Lanes, Mat3, Packet, Real, Vec3, kernel};

use super::imaging::{Heaven, Imaging};
use super::surface::Surface;
use super::texture::Spot;
use super::trace::Ray;
use super::{Variable, color, thrice, unit};
use crate::Quality;
use crate::assets::paint::BEAM;
use crate::view::LAMP;

/// The angle from the centre of a lamp to its rim, in rad, where shadows are soft.
const SOFTNESS: f64 = 0.05;
/// What lies within this share of the distance from the camera darkens a corner.
const SHELTER: f64 = 0.2;
/// How much more ambient light comes from above, and less from below, with the effects.
const OVERHEAD: f64 = 0.3;
/// The light above which the effects keep white from clipping.
const KNEE: f64 = 0.75;
/// The share of the distance from the camera at which a ray starts off a surface, clear of rounding.
const CLEARANCE: f64 = 2e-4;
/// How far away a lamp with parallel rays is, in m.
const SUN: f64 = 1e6;

/// Bright light, brought smoothly below white.
#[kernel]
fn eased<L: Lanes>(light: Real<L>) -> Real<L> {
    let excess = (light - KNEE).max(0.0);
    light.min(KNEE) + excess / excess.mul_add(1.0 / (1.0 - KNEE), 1.0)
}

/// The ray that leaves a point of a surface.
#[kernel]
pub(super) fn leaving<L: Lanes>(point: Vec3<L>, surface: &Surface<'_, L>, direction: Vec3<L>) -> Ray<L> {
    Ray {
        origin: surface.outward.get().mul_add(point.norm() * CLEARANCE, point),
        direction,
        near: 0.0.into(),
    }
}

#[kernel]
impl Imaging {
    /// What is seen at `point` along the unit vector `ahead`. `chance` is a random unit vector, for the effects.
    pub(super) fn shade<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        quality: Quality,
        surface: &Surface<'_, L>,
        [point, ahead, chance]: [Vec3<L>; 3],
    ) -> Vec3<L> {
        let (view, normal, albedo) = (&self.ranging.view, surface.normal.get(), surface.albedo.get());
        let (roughness, metallic, facing) =
            (surface.roughness.get(), surface.metallic.get(), -normal.dot(ahead));
        let (mut open, mut upward) = (Real::from(1.0), Real::from(0.0));
        if quality.effects {
            // The sum of a normal and a random unit vector leans as the cosine does.
            let ray = leaving(point, surface, unit(surface.outward.get() * 1.001 + chance));
            open = self.ranging.is_blocked(k, ray, point.norm() * SHELTER).select(0.15, 1.0);
            upward = k.get_vec3(view.sky.slice(6, 3)).dot(normal);
        }

        let (diffuse, gloss) = (
            Variable::new(k, k.get_vec3(view.ambient) * (open * upward.mul_add(OVERHEAD, 1.0))),
            Variable::new(k, Vec3::zero()),
        );
        k.repeat(self.lamps, |lamp| {
            let values = k.get_run::<LAMP>(view.lamps, lamp * LAMP);
            let beam = k.lookup_run::<BEAM>(self.paint.beams, lamp * BEAM);
            let (is_near, casts) = (beam.at(0), beam.at(1));
            let (axis, strength, distance) =
                (values.vec3(3), k.cell(lamp.eq(0).select(open, 1.0)), k.cell(SUN));
            let toward = Variable::new(k, -axis);
            k.when(is_near.gt(0.0), || {
                let apart = values.vec3(0) - point;
                let length = apart.norm().max(1e-9);
                toward.set(apart * (1.0 / length));
                distance.set(length);
                let cosine = -toward.get().dot(axis);
                let (Vec3 { x: a, y: b, z: c }, Vec3 { x: gone, y: slope, z: exponent }) =
                    (beam.vec3(2), beam.vec3(5));
                strength.set(
                    ((cosine - gone) * slope).clamp(0.0, 1.0)
                        / c.mul_add(length, b).mul_add(length, a).max(1e-9),
                );
                k.when(exponent.gt(0.0), || {
                    strength.set(strength.get() * (cosine.max(1e-9).ln() * exponent).exp())
                });
            });
            let (toward, cosine) = (toward.get(), normal.dot(toward.get()).max(0.0));
            if quality.shadows {
                k.when(casts.gt(0.0) & (cosine * strength.get()).gt(0.0), || {
                    let direction =
                        if quality.effects { unit(chance.mul_add(SOFTNESS, toward)) } else { toward };
                    let is_blocked =
                        self.ranging.is_blocked(k, leaving(point, surface, direction), distance.get());
                    strength.set(is_blocked.select(0.0, strength.get()));
                });
            }
            // GGX's distribution with Kelemen's visibility, written without the half vector.
            let (light, spread) =
                (values.vec3(6) * (cosine * strength.get()), toward.dot(ahead).mul_add(-2.0, 2.0));
            let peak =
                (cosine + facing).square().mul_add(roughness - 1.0, spread).max(roughness * spread).max(1e-6);
            diffuse.set(light.mul_add(metallic.mul_add(-0.5, 1.0), diffuse.get()));
            gloss.set(light.mul_add(roughness * spread / peak.square(), gloss.get()));
        });

        let tint =
            (albedo - thrice(surface.specular.get())).mul_add(metallic, thrice(surface.specular.get()));
        let lit =
            albedo.component_mul(diffuse.get()) + tint.component_mul(gloss.get()) + surface.emission.get();
        let lit = if quality.effects { Vec3::new(eased(lit.x), eased(lit.y), eased(lit.z)) } else { lit };
        surface.unlit.get().gt(0.0).select_vec3(albedo, lit)
    }

    /// The sky along the unit vector `ahead`, for a ray that spreads by this angle.
    pub(super) fn sky<L: Lanes>(&self, k: &Packet<'_, L>, ahead: Vec3<L>, spread: Real<L>) -> Vec3<L> {
        let values = k.get_run::<12>(self.ranging.view.sky, 0);
        let direction = Mat3 { rows: [values.vec3(0), values.vec3(3), values.vec3(6)] } * ahead;
        let color = match &self.heaven {
            Heaven::Gradient { middle, rise } => {
                Vec3::from_fn(|channel| color::decode(direction.z.mul_add(rise[channel], middle[channel])))
            }
            Heaven::Cube(texture) => {
                self.paint.sample(k, (*texture).into(), Spot::on_cube(direction, spread)).0
            }
        };
        color.component_mul(values.vec3(9))
    }
}
