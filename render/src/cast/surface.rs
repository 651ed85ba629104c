//! What a surface is like where a ray has hit it.

use rollcage_kernels::{Cell, Index, Int, Lanes, Packet, Real, Run, Shared, Vec3, kernel};

use super::color::ten_bits;
use super::imaging::Imaging;
use super::mesh::{Facet, Sight};
use super::texture::Spot;
use super::trace::{Hit, Ray};
use super::{Variable, length, shapes, thrice, unit};
use crate::assets::geometry::{TRIANGLE, entry, kind};
use crate::assets::paint::{MATERIAL, mapping};
use crate::view::COAT;

/// Its colours are linear.
pub(super) struct Surface<'k, L: Lanes> {
    /// Unit vectors towards the side that was hit: the one for shading, and the true one.
    pub(super) normal: Variable<'k, L>,
    pub(super) outward: Variable<'k, L>,
    pub(super) albedo: Variable<'k, L>,
    pub(super) emission: Variable<'k, L>,
    pub(super) opacity: Cell<'k, L, f64>,
    /// As in the table of materials.
    pub(super) roughness: Cell<'k, L, f64>,
    pub(super) metallic: Cell<'k, L, f64>,
    pub(super) specular: Cell<'k, L, f64>,
    pub(super) reflectance: Cell<'k, L, f64>,
    pub(super) unlit: Cell<'k, L, f64>,
}

/// A hit on one visual, in its own axes.
struct Contact<'k, L: Lanes> {
    visual: Index<L>,
    /// For a mesh: the triangle's number in it, and the weights of its corners.
    triangle: Int<L>,
    weights: Vec3<L>,
    /// In m.
    point: Vec3<L>,
    normal: Vec3<L>,
    /// The ray's width, in m, and the cosine of its angle to the normal.
    width: Real<L>,
    facing: Real<L>,
    coat: Run<'k, L, COAT>,
}

#[kernel]
impl Imaging {
    /// The surface at `point`, for a ray of this `width` that comes along the unit vector `ahead`.
    pub(super) fn surface<'k, L: Lanes>(
        &self,
        k: &'k Packet<'_, L>,
        hit: &Hit<'_, L>,
        [point, ahead]: [Vec3<L>; 2],
        width: Real<L>,
    ) -> Surface<'k, L> {
        let (rays, zero) = (&self.ranging, Vec3::zero());
        let surface = Surface {
            normal: Variable::new(k, zero),
            outward: Variable::new(k, zero),
            albedo: Variable::new(k, zero),
            emission: Variable::new(k, zero),
            opacity: k.cell(1.0),
            roughness: k.cell(1.0),
            metallic: k.cell(0.0),
            specular: k.cell(0.0),
            reflectance: k.cell(0.0),
            unlit: k.cell(0.0),
        };
        k.by_value(hit.visual.get(), |visual| {
            let (place, kind) = (rays.place(k, visual), rays.entry(k, visual, entry::KIND));
            let (own, normal) = (place.inward(point), Variable::new(k, Vec3::new(0.0, 0.0, 1.0)));
            k.case(kind, kind::BALL, || normal.set(own));
            k.case(kind, kind::CAPSULE, || normal.set(shapes::capsule_normal(own, place.sizes[0])));
            k.case(kind, kind::CYLINDER, || normal.set(shapes::cylinder_normal(own)));
            k.case(kind, kind::BOX, || normal.set(shapes::cuboid_normal(own)));
            let weights = Variable::new(k, zero);
            k.case(kind, kind::MESH, || {
                let (list, first) = (rays.geometry.triangles, hit.triangle.get() * TRIANGLE as i32);
                let [a, b, c] =
                    [corner(k, list, first), corner(k, list, first + 3), corner(k, list, first + 6)];
                let sight =
                    Sight::new(Ray { origin: own, direction: place.matrix * ahead, near: 0.0.into() });
                weights.set(Facet::new(sight, [a, b, c]).weights());
                normal.set((b - a).cross(c - a));
            });
            let outward = place.matrix.transpose() * normal.get();
            let outward = outward * (outward.dot(ahead).gt(0.0).select(-1.0, 1.0) / length(outward));
            let facing = outward.dot(ahead);
            surface.outward.set(outward);
            surface.normal.set(outward);

            let coat = k.get_run::<COAT>(rays.view.coats, visual * COAT);
            let contact = Contact {
                weights: weights.get(),
                visual,
                triangle: hit.triangle.get() - rays.entry(k, visual, entry::TRIANGLES),
                point: own.component_mul(coat.vec3(0)),
                normal: normal.get(),
                width,
                facing,
                coat,
            };
            let (material, shade) =
                (k.int_cell(rays.entry(k, visual, entry::MATERIAL)), Variable::new(k, thrice(1.0)));
            k.case(kind, kind::MESH, || {
                self.listed(k, &contact, entry::NORMALS, 3, |first| {
                    let smooth = blend(k, rays.geometry.normals, first, contact.weights) - thrice(512.0);
                    let smooth = unit(place.matrix.transpose() * smooth);
                    surface.normal.set(smooth * smooth.dot(outward).lt(0.0).select(-1.0, 1.0));
                });
                self.listed(k, &contact, entry::COLORS, 3, |first| {
                    shade.set(blend(k, rays.geometry.colors, first, contact.weights) * (1.0 / 1023.0));
                });
                self.listed(k, &contact, entry::MATERIALS, 1, |at| {
                    material.set(k.lookup(rays.geometry.materials, at))
                });
            });
            k.by_value(material.get(), |material| self.cover(k, &surface, &contact, material, shade.get()));
        });
        surface
    }

    /// Runs `body` with the triangle's place in one of the optional lists, if its mesh is in that.
    fn listed<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        contact: &Contact<'_, L>,
        list: usize,
        stride: i32,
        body: impl Fn(Int<L>),
    ) {
        let start = self.ranging.entry(k, contact.visual, list).to_int();
        k.when(start.ge(0), || body(contact.triangle * stride + start));
    }

    /// Gives the surface its material.
    fn cover<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        surface: &Surface<'_, L>,
        contact: &Contact<'_, L>,
        material: Index<L>,
        shade: Vec3<L>,
    ) {
        let (paint, coat) = (&self.paint, contact.coat);
        let values = k.lookup_run::<MATERIAL>(paint.materials, material * MATERIAL);
        let (opacity, cutoff, reflectance, unlit) =
            (values.at(3), values.at(4), values.at(11), values.at(12));
        let Vec3 { x: roughness, y: metallic, z: specular } = values.vec3(8);
        surface.albedo.set(values.vec3(0).component_mul(shade).component_mul(coat.vec3(3)) + coat.vec3(6));
        surface.emission.set(values.vec3(5));
        surface.opacity.set(opacity);
        surface.roughness.set(roughness);
        surface.metallic.set(metallic);
        surface.specular.set(specular);
        surface.reflectance.set(reflectance);
        surface.unlit.set(unlit);

        let drawn = k.get(self.ranging.view.textures, contact.visual);
        let textures = [
            drawn.ge(0).select_int(drawn, k.lookup(paint.layers, material * 3)),
            k.lookup(paint.layers, material * 3 + 2),
        ];
        k.when(textures[0].max(textures[1]).ge(0), || {
            k.repeat(2, |layer| {
                let is_color = layer.eq(0);
                let texture = is_color.select_int(textures[0], textures[1]);
                k.when(texture.ge(0), || {
                    let kind = k.lead(
                        is_color.select_int(k.lookup(paint.layers, material * 3 + 1), mapping::UV as i32),
                    );
                    let (color, opacity) = paint.sample(
                        k,
                        k.lead(texture),
                        self.spot(
                            k,
                            contact,
                            kind,
                            [values.at(13), values.at(14), values.at(15), values.at(16)],
                        ),
                    );
                    surface
                        .albedo
                        .set(surface.albedo.get().component_mul(is_color.select_vec3(color, thrice(1.0))));
                    surface
                        .emission
                        .set(surface.emission.get().component_mul(is_color.select_vec3(thrice(1.0), color)));
                    surface.opacity.set(surface.opacity.get() * is_color.select(opacity, 1.0));
                });
            });
        });
        let opacity = surface.opacity.get();
        surface.opacity.set(cutoff.ge(0.0).select(opacity.ge(cutoff).to_real(), opacity));
    }

    /// Where a hit is in a texture, by a mapping and its numbers.
    fn spot<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        contact: &Contact<'_, L>,
        kind: Index<L>,
        [a, b, c, d]: [Real<L>; 4],
    ) -> Spot<L> {
        let (point, width) = (contact.point, contact.width / contact.facing.abs().max(1e-3).sqrt());
        // By the faces, which also serves what has no places of its own.
        let [is_x, is_y] = shapes::largest(contact.normal);
        let (across, up) = (is_x.select(point.y, point.x), (is_x | is_y).select(point.z, point.y));
        let (spot, face) =
            (Variable::new(k, Vec3::new(across * a + 0.5, 0.5 - up * a, width * a)), k.cell(-1.0));
        k.case(kind, mapping::PLANAR, || {
            spot.set(Vec3::new(point.x * a + c + 0.5, d + 0.5 - point.y * b, width * a.abs().max(b.abs())));
        });
        k.case(kind, mapping::CUBE, || {
            let found =
                Spot::on_cube(point.component_mul(Vec3::new(a, b, c)), width * a.max(b).min(a.min(b).max(c)));
            spot.set(Vec3::new(found.u, found.v, found.width));
            face.set(found.face);
        });
        k.case(kind, mapping::UV, || {
            self.listed(k, contact, entry::UVS, 7, |first| {
                let (uvs, weights) = (self.ranging.geometry.uvs, contact.weights);
                let u = Vec3::from_fn(|corner| k.lookup(uvs, first + 2 * corner as i32));
                let v = Vec3::from_fn(|corner| k.lookup(uvs, first + (2 * corner as i32 + 1)));
                let scale = contact.coat.vec3(0).dot(thrice(1.0 / 3.0));
                spot.set(Vec3::new(u.dot(weights), v.dot(weights), width * k.lookup(uvs, first + 6) / scale));
            });
        });
        let Vec3 { x: u, y: v, z: width } = spot.get();
        Spot { u, v, width, face: face.get() }
    }
}

#[kernel]
fn corner<L: Lanes>(k: &Packet<'_, L>, list: Shared<f64>, first: Int<L>) -> Vec3<L> {
    Vec3::from_fn(|axis| k.lookup(list, first + axis as i32))
}

/// The values of a triangle's three corners, at a hit.
#[kernel]
fn blend<L: Lanes>(k: &Packet<'_, L>, list: Shared<i32>, first: Int<L>, weights: Vec3<L>) -> Vec3<L> {
    let (a, b, c) = (k.lookup(list, first), k.lookup(list, first + 1), k.lookup(list, first + 2));
    ten_bits(a).mul_add(weights.x, ten_bits(b).mul_add(weights.y, ten_bits(c) * weights.z))
}
