//! The kernels that cast a packet of rays. All their vectors are in the sensor's frame.

mod color;
mod imaging;
mod light;
mod mesh;
mod shapes;
mod surface;
mod texture;
mod trace;

use rollcage_kernels::{Cell, Constant, Index, Int, Lanes, Packet, PacketKernel, Real, Stage, Vec3, kernel};

use self::imaging::{Effort, Imaging, Plain};
use self::trace::{Hit, Ray};
use crate::assets::geometry::Geometry;
use crate::pattern::{Kind, Pattern};
use crate::view::View;
use crate::{Assets, Film, Sensor};

/// The stage that fills the film from the view.
pub(crate) fn stage(assets: &Assets, sensor: &Sensor, pattern: Pattern, view: View, film: Film) -> Stage {
    let (near, far) = (sensor.near.into(), sensor.far.into());
    let ranging = Ranging { geometry: assets.geometry(), pattern, view, film, near, far };
    if sensor.color.is_none() && !assets.has_holes() {
        return Stage::packets("range", pattern.packets, ranging);
    }
    let imaging = Imaging::new(ranging, assets, sensor.color);
    if imaging.effort == Effort::LEAST {
        Stage::packets("image", pattern.packets, Plain(imaging))
    } else {
        Stage::packets("image", pattern.packets, imaging)
    }
}

/// Finds the first thing on each ray.
#[derive(Clone, Copy)]
struct Ranging {
    geometry: Geometry,
    pattern: Pattern,
    view: View,
    film: Film,
    near: Constant,
    far: Constant,
}

#[kernel]
impl PacketKernel for Ranging {
    fn run<L: Lanes>(&self, k: &Packet<'_, L>) {
        self.each_ray(k, |place| {
            let (ray, hit) = (self.ray(k, [0.0.into(); 2]), Hit::new(k, self.far.into()));
            self.trace(k, ray, &hit, |group| self.in_strips(k, group));
            self.record(k, place, hit.distance.get(), hit.visual.get());
        });
    }
}

#[kernel]
impl Ranging {
    /// Runs `body` with the member's place in the film, if it has one and its world wants it filled.
    fn each_ray<L: Lanes>(&self, k: &Packet<'_, L>, body: impl Fn(Int<L>)) {
        k.when(k.get(self.view.wanted, 0).gt(0.0), || {
            let place = k.lookup(self.pattern.places, k.item());
            k.when(place.ge(0), || body(place));
        });
    }

    /// The member's ray, moved by a part of a pixel. A unit of its distance is a metre of depth.
    fn ray<L: Lanes>(&self, k: &Packet<'_, L>, [right, down]: [Real<L>; 2]) -> Ray<L> {
        let given = Vec3::from_fn(|axis| k.lookup(self.pattern.coordinates[axis], k.item()));
        let (origin, direction) = match self.pattern.kind {
            Kind::Camera => {
                let lens = k.get_run::<4>(self.view.lens, 0);
                let (x, y) = (
                    (given.x + right).mul_add(lens.at(0), lens.at(1)),
                    (given.y + down).mul_add(lens.at(2), lens.at(3)),
                );
                (Vec3::zero(), Vec3::new(x, y, -1.0))
            }
            Kind::Fan => (Vec3::zero(), given),
            Kind::Grid => (given, Vec3::new(0.0, 0.0, -1.0)),
        };
        Ray { origin, direction, near: self.near.into() }
    }

    /// One of a group's masks: that of a strip, or one of the two after those.
    fn mask<L: Lanes>(&self, k: &Packet<'_, L>, group: Index<L>, number: Index<L>) -> Int<L> {
        k.get(self.view.masks, group * (self.pattern.strips + 2) + number)
    }

    /// The visuals of a group that the packet may hit.
    fn in_strips<L: Lanes>(&self, k: &Packet<'_, L>, group: Index<L>) -> Int<L> {
        let (crossings, first) = (self.pattern.crossings, k.number() * 2);
        self.mask(k, group, k.lookup_index(crossings, first))
            & self.mask(k, group, k.lookup_index(crossings, first + 1))
    }

    /// Writes all but the colour.
    fn record<L: Lanes>(&self, k: &Packet<'_, L>, place: Int<L>, depth: Real<L>, visual: Int<L>) {
        if let Some(field) = self.film.depth {
            k.set(field, place, depth);
        }
        if let Some(field) = self.film.range {
            let is_camera = self.pattern.kind == Kind::Camera;
            let range = if is_camera { depth * self.ray(k, [0.0.into(); 2]).direction.norm() } else { depth };
            k.set(field, place, range.min(self.far));
        }
        if let Some(field) = self.film.segmentation {
            k.set(field, place, visual);
        }
    }
}

/// A vector that may change inside a branch or loop.
struct Variable<'k, L: Lanes>([Cell<'k, L, f64>; 3]);

#[kernel]
impl<'k, L: Lanes> Variable<'k, L> {
    fn new(k: &'k Packet<'_, L>, initial: Vec3<L>) -> Self {
        Self([k.cell(initial.x), k.cell(initial.y), k.cell(initial.z)])
    }

    fn get(&self) -> Vec3<L> {
        Vec3::from_fn(|axis| self.0[axis].get())
    }

    fn set(&self, value: Vec3<L>) {
        self.0[0].set(value.x);
        self.0[1].set(value.y);
        self.0[2].set(value.z);
    }

    fn add(&self, value: Vec3<L>) {
        self.set(self.get() + value);
    }
}

#[kernel]
fn thrice<L: Lanes>(value: impl Into<Real<L>>) -> Vec3<L> {
    let value = value.into();
    Vec3::new(value, value, value)
}

/// It is never zero.
#[kernel]
fn length<L: Lanes>(vector: Vec3<L>) -> Real<L> {
    vector.dot(vector).max(1e-36).sqrt()
}

/// The same direction at unit length. Zero stays zero.
#[kernel]
fn unit<L: Lanes>(vector: Vec3<L>) -> Vec3<L> {
    vector * (1.0 / length(vector))
}

#[kernel]
fn fraction<L: Lanes>(value: Real<L>) -> Real<L> {
    value - value.floor()
}
