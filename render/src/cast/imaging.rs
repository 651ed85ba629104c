//! Following each of a pixel's rays through glass and off mirrors, and adding up what they see.

use std::f64::consts::TAU;

use rollcage_kernels::{Cell, Constant, Index, Lanes, Packet, PacketKernel, Real, Vec3, kernel};
use rollcage_scene::scenery::{Sky, srgb};

use super::light::leaving;
use super::trace::{Hit, Ray};
use super::{Ranging, Variable, color, fraction, unit};
use crate::assets::paint::Paint;
use crate::pattern::Kind;
use crate::{Assets, Quality};

/// The most surfaces that one ray goes through. The last counts as opaque.
const LAYERS: usize = 12;
/// A ray with less weight changes no byte.
const FAINT: f64 = 1e-4;
/// Steps that spread any number of points evenly over a square, and over a line.
const OVER_SQUARE: [f64; 2] = [0.754_877_666, 0.569_840_291];
const OVER_LINE: f64 = 0.618_033_989;

/// The sky, as a kernel wants it.
pub(super) enum Heaven {
    /// In sRGB: at the horizon, and what is added straight up.
    Gradient {
        middle: [Constant; 3],
        rise: [Constant; 3],
    },
    Cube(usize),
}

/// How much work a pixel takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Effort {
    pub(super) quality: Quality,
    /// The most surfaces that a ray meets.
    layers: usize,
    has_color: bool,
}

impl Effort {
    /// That of most cameras in training.
    pub(super) const LEAST: Self =
        Self { quality: Quality { samples: 1, shadows: false, effects: false }, layers: 1, has_color: true };
}

/// [`Imaging`] with the [least effort](Effort::LEAST) as a constant, so that the compiler drops all the rest.
pub(super) struct Plain(pub(super) Imaging);

pub(super) struct Imaging {
    pub(super) ranging: Ranging,
    pub(super) paint: Paint,
    pub(super) effort: Effort,
    pub(super) heaven: Heaven,
    /// With the headlight.
    pub(super) lamps: usize,
    /// The share of a pixel that one of its rays stands for, and the root of that.
    share: [Constant; 2],
}

impl Imaging {
    pub(super) fn new(ranging: Ranging, assets: &Assets, quality: Option<Quality>) -> Self {
        let mut quality = quality.unwrap_or_default();
        quality.samples = quality.samples.max(1);
        let (scenery, share) = (assets.scenery(), 1.0 / quality.samples as f64);
        let heaven = match scenery.sky {
            Sky::Gradient { top, bottom } => {
                let half = |sign: f64| {
                    [0, 1, 2]
                        .map(|channel| (0.5 * (srgb(top[channel]) + sign * srgb(bottom[channel]))).into())
                };
                Heaven::Gradient { middle: half(1.0), rise: half(-1.0) }
            }
            Sky::Cube(texture) => Heaven::Cube(texture),
        };
        let layers = if assets.has_holes() || assets.any_material(|material| material.opacity < 1.0) {
            LAYERS
        } else {
            1 + usize::from(quality.effects)
        };
        let (paint, lamps) = (assets.paint(), 1 + scenery.lights.len());
        let effort = Effort { quality, layers, has_color: ranging.film.color.is_some() };
        Self { ranging, paint, effort, heaven, lamps, share: [share.into(), share.sqrt().into()] }
    }
}

/// What a pixel has seen so far.
struct Seen<'k, L: Lanes> {
    color: Variable<'k, L>,
    depth: Cell<'k, L, f64>,
    visual: Cell<'k, L, i32>,
}

#[kernel]
impl PacketKernel for Imaging {
    fn run<L: Lanes>(&self, k: &Packet<'_, L>) {
        self.expose(k, self.effort);
    }
}

#[kernel]
impl PacketKernel for Plain {
    fn run<L: Lanes>(&self, k: &Packet<'_, L>) {
        self.0.expose(k, Effort::LEAST);
    }
}

#[kernel]
impl Imaging {
    fn expose<L: Lanes>(&self, k: &Packet<'_, L>, effort: Effort) {
        let rays = &self.ranging;
        rays.each_ray(k, |place| {
            let seen = Seen {
                color: Variable::new(k, Vec3::zero()),
                depth: k.cell(rays.far),
                visual: k.int_cell(-1),
            };
            k.repeat(effort.quality.samples, |sample| self.follow(k, effort, sample, &seen));
            rays.record(k, place, seen.depth.get(), seen.visual.get());
            if let Some(field) = rays.film.color {
                k.set(field, place, color::pixel(seen.color.get()));
            }
        });
    }

    /// Adds what one of a pixel's rays sees. The first goes through its centre.
    fn follow<L: Lanes>(&self, k: &Packet<'_, L>, effort: Effort, sample: Index<L>, seen: &Seen<'_, L>) {
        let (rays, number, effects) = (&self.ranging, sample.to_int().to_real(), effort.quality.effects);
        let (right, down) = (number * OVER_SQUARE[0], number * OVER_SQUARE[1]);
        let first = rays.ray(k, [right - right.round(), down - down.round()]);
        let is_camera = rays.pattern.kind == Kind::Camera;
        let spread = if is_camera { k.get(rays.view.lens, 0).abs() * self.share[1] } else { 0.0.into() };
        let chance = if effects { self.chance(k, number) } else { Vec3::zero() };

        let (origin, direction) = (Variable::new(k, first.origin), Variable::new(k, first.direction));
        let (near, weight, travelled) = (k.cell(first.near), k.cell(1.0), k.cell(0.0));
        k.repeat_while(
            effort.layers,
            |_| weight.get().gt(FAINT),
            |layer| {
                let ray = Ray { origin: origin.get(), direction: direction.get(), near: near.get() };
                let (hit, is_mirrored) = (Hit::new(k, rays.far.into()), travelled.get().gt(0.0));
                rays.trace(k, ray, &hit, |group| {
                    let ahead = rays.in_strips(k, group);
                    if effects {
                        is_mirrored.select_int(rays.mask(k, group, rays.pattern.strips.into()), ahead)
                    } else {
                        ahead
                    }
                });
                let (ahead, distance, arriving) = (unit(ray.direction), hit.distance.get(), weight.get());
                // The far distance fades out, so that the ground has no edge.
                let haze = if effects {
                    (distance / rays.far).mul_add(1.25, -0.25).clamp(0.0, 1.0)
                } else {
                    0.0.into()
                };
                let haze = hit.visual.get().lt(0).select(1.0, haze * (2.0 - haze));
                weight.set(0.0);

                k.when(hit.visual.get().ge(0), || {
                    let point = ray.at(distance);
                    let surface =
                        self.surface(k, &hit, [point, ahead], (distance + travelled.get()) * spread);
                    let is_last = layer.eq(effort.layers - 1);
                    let opacity = is_last.select(1.0, surface.opacity.get());
                    let is_first = sample.eq(0) & seen.visual.get().lt(0) & opacity.gt(0.0);
                    seen.depth.set(is_first.select(distance, seen.depth.get()));
                    seen.visual.set(is_first.select_int(hit.visual.get(), seen.visual.get()));

                    let mirrors = opacity.gt(1.0 - FAINT) & !is_mirrored & !is_last & effects;
                    let (left, onward) =
                        (arriving * (1.0 - haze), mirrors.select(surface.reflectance.get(), 1.0 - opacity));
                    if effort.has_color {
                        seen.color.add(
                            self.shade(k, effort.quality, &surface, [point, ahead, chance])
                                * (left * (1.0 - onward) * self.share[0]),
                        );
                    }
                    weight.set(left * onward);
                    near.set(distance.mul_add(1.0 + 1e-5, 1e-7));
                    k.when(mirrors, || {
                        let normal = surface.normal.get();
                        let next = leaving(point, &surface, normal.mul_add(-2.0 * normal.dot(ahead), ahead));
                        origin.set(next.origin);
                        direction.set(next.direction);
                        near.set(next.near);
                        travelled.set(distance);
                    });
                });
                if effort.has_color {
                    k.when(haze.gt(0.0), || {
                        seen.color.add(self.sky(k, ahead, spread) * (arriving * haze * self.share[0]))
                    });
                }
            },
        );
    }

    /// A unit vector. Those of a pixel's samples cover the sphere evenly, and its neighbours' fill the gaps.
    fn chance<L: Lanes>(&self, k: &Packet<'_, L>, sample: Real<L>) -> Vec3<L> {
        let [columns, rows, _] = self.ranging.pattern.coordinates;
        let (column, row) = (k.lookup(columns, k.item()), k.lookup(rows, k.item()));
        let first = fraction(column * OVER_SQUARE[0] + row * OVER_SQUARE[1]);
        let second = fraction(column * OVER_SQUARE[1] - row * OVER_SQUARE[0]);
        let height = ((sample + first) * self.share[0]).mul_add(2.0, -1.0);
        let ((sine, cosine), radius) =
            ((sample.mul_add(OVER_LINE, second) * TAU).sin_cos(), (1.0 - height.square()).max(0.0).sqrt());
        Vec3::new(radius * cosine, radius * sine, height)
    }
}
