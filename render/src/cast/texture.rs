//! Reading a texture.

use std::f64::consts::LOG2_E;

use rollcage_kernels::{Index, Lanes, Mask, Packet, Real, Vec3, kernel};

use super::shapes::largest;
use super::{Variable, color, fraction, thrice};
use crate::assets::paint::{Paint, TEXTURE};

/// Where a ray meets a texture.
#[derive(Clone, Copy)]
pub(super) struct Spot<L> {
    /// From the top left, in copies of the texture or of a cube's face.
    pub(super) u: Real<L>,
    pub(super) v: Real<L>,
    /// How wide the ray is there, in the same unit.
    pub(super) width: Real<L>,
    /// The face of a cube, or −1.
    pub(super) face: Real<L>,
}

#[kernel]
impl<L: Lanes> Spot<L> {
    /// Where a direction meets an OpenGL cube map. `width` is in the direction's unit.
    pub(super) fn on_cube(direction: Vec3<L>, width: Real<L>) -> Self {
        let ([is_x, is_y], Vec3 { x, y, z }) = (largest(direction), direction);
        let major = is_x.select(x, is_y.select(y, z));
        let (sign, scale) = (major.lt(0.0).select(-1.0, 1.0), 0.5 / major.abs().max(1e-20));
        Self {
            u: is_x.select(-sign * z, is_y.select(x, sign * x)).mul_add(scale, 0.5),
            v: is_y.select(sign * z, -y).mul_add(scale, 0.5),
            width: width * scale,
            face: is_x.select(0.0, is_y.select(2.0, 4.0)) + major.lt(0.0).to_real(),
        }
    }
}

/// A coordinate, brought into the texture.
#[kernel]
fn wrap<L: Lanes>(at: Real<L>, repeats: Mask<L>, mirrors: Mask<L>) -> Real<L> {
    let mirrored = 1.0 - fraction(at * 0.5).mul_add(2.0, -1.0).abs();
    repeats.select(fraction(at), mirrors.select(mirrored, at.clamp(0.0, 1.0)))
}

/// The two texels around a coordinate, of `count`, and the weight of the second.
#[kernel]
fn neighbours<L: Lanes>(
    at: Real<L>,
    count: Real<L>,
    repeats: Mask<L>,
    blends: Mask<L>,
) -> ([Real<L>; 2], Real<L>) {
    let (at, last) = (at.mul_add(count, -0.5), count - 1.0);
    let (first, weight) = (at.floor(), fraction(at));
    let before = first.lt(0.0).select(repeats.select(last, 0.0), first);
    let after = first.ge(last).select(repeats.select(0.0, last), first + 1.0);
    ([before, after], blends.select(weight, weight.ge(0.5).to_real()))
}

#[kernel]
impl Paint {
    /// The linear colour and the opacity of a texture, blended over the ray's width.
    pub(super) fn sample<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        texture: Index<L>,
        spot: Spot<L>,
    ) -> (Vec3<L>, Real<L>) {
        k.apart(|k| self.blend(k, texture, spot))
    }

    fn blend<L: Lanes>(&self, k: &Packet<'_, L>, texture: Index<L>, spot: Spot<L>) -> (Vec3<L>, Real<L>) {
        let values = k.lookup_run::<TEXTURE>(self.textures, texture * TEXTURE);
        let (Vec3 { x: side, y: width, z: last }, faces, smooth) =
            (values.vec3(0), values.at(3), values.at(4));
        let (repeat_u, mirror_u, repeat_v, mirror_v) =
            (values.at(5), values.at(6), values.at(7), values.at(8));
        let is_flat = spot.face.lt(0.0);
        let repeats = [is_flat & repeat_u.gt(0.0), is_flat & repeat_v.gt(0.0)];
        let (u, v) = (wrap(spot.u, repeats[0], mirror_u.gt(0.0)), wrap(spot.v, repeats[1], mirror_v.gt(0.0)));
        let (faces, face) = (is_flat.select(1.0, faces), spot.face.min(faces - 1.0).max(0.0));

        let texels = spot.width * is_flat.select(side, width);
        let depth = (texels.clamp(1.0, 1e9).ln() * LOG2_E).min(last);
        // Only the middle between two levels blends them, so that most packets read one.
        let further = fraction(depth).mul_add(3.0, -1.0).clamp(0.0, 1.0);
        let (level, further) = (depth.floor() + further.floor(), fraction(further));
        let (blends, pyramid) = (smooth.gt(0.0) | texels.gt(1.0), k.lookup_index(self.pyramids, texture));

        let (color, opacity) = (Variable::new(k, Vec3::zero()), k.cell(0.0));
        k.repeat_while(
            2,
            |step| step.eq(0) | further.gt(0.0),
            |step| {
                let (start, columns, rows) = (k.int_cell(0), k.int_cell(1), k.int_cell(1));
                k.by_value(level.to_int() + step + pyramid, |level| {
                    start.set(k.lookup(self.levels, level * 3));
                    columns.set(k.lookup(self.levels, level * 3 + 1));
                    rows.set(k.lookup(self.levels, level * 3 + 2));
                });
                let band = (rows.get().to_real() / faces).round();
                let (xs, right) = neighbours(u, columns.get().to_real(), repeats[0], blends);
                let (ys, down) = neighbours(v, band, repeats[1], blends);
                let share = step.eq(0).select(1.0 - further, further);
                let upper = face.mul_add(band, ys[0]).to_int() * columns.get() + start.get();
                let lower = face.mul_add(band, ys[1]).to_int() * columns.get() + start.get();
                let (first, second) = (xs[0].to_int(), xs[1].to_int());
                let (a, b) = (k.lookup(self.texels, upper + first), k.lookup(self.texels, upper + second));
                let (c, d) = (k.lookup(self.texels, lower + first), k.lookup(self.texels, lower + second));
                let corner = color::texel(a);
                color.add(corner.0 * share);
                opacity.set(corner.1.mul_add(share, opacity.get()));
                // Much of a texture is flat, and then one texel says all.
                k.when(!((a ^ b) | (a ^ c) | (a ^ d)).eq(0), || {
                    let (b, c, d) = (color::texel(b), color::texel(c), color::texel(d));
                    let weights = Vec3::new(right - right * down, down - right * down, right * down) * share;
                    let rest = (c.0 - corner.0).mul_add(weights.y, (d.0 - corner.0) * weights.z);
                    color.add((b.0 - corner.0).mul_add(weights.x, rest));
                    opacity.set(opacity.get() + (Vec3::new(b.1, c.1, d.1) - thrice(corner.1)).dot(weights));
                });
            },
        );
        (color.get(), opacity.get())
    }
}
