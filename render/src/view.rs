//! Each world as one sensor sees it: everything in the sensor's frame, and sorted into its strips.

use rollcage_kernels::{Context, Int, Ints, Layout, Mask, Real, Reals, Stage, Trace, Vec3};
use rollcage_scene::Scenery;
use rollcage_scene::scenery::{Figure, Follow};

use crate::pattern::{Kind, Pattern};
use crate::world::vec3;
use crate::{Assets, Frame, Look, Sensor, Shot};

/// The visuals that share one mask.
pub(crate) const GROUP: usize = 32;
/// A visual's rows in [`View::places`], [`View::coats`] and [`View::balls`], and a lamp's in [`View::lamps`].
pub(crate) const PLACE: usize = 14;
pub(crate) const COAT: usize = 9;
pub(crate) const BALL: usize = 4;
pub(crate) const LAMP: usize = 9;

/// Half the width of an endless plane, in m.
const ENDLESS: f64 = 1e9;
/// No size is less, in m.
const THINNEST: f64 = 1e-9;

/// The rows that rays read.
#[derive(Clone, Copy)]
pub(crate) struct View {
    pub(crate) wanted: Reals,
    /// The factor and the offset that turn a column into x, and the same for a row and y, where z is −1.
    pub(crate) lens: Reals,
    /// The rows of the rotation from the sensor's axes to the world's, and the factor on the sky.
    pub(crate) sky: Reals,
    pub(crate) ambient: Reals,
    /// The position, the unit direction and the colour of the headlight, and then of each light.
    pub(crate) lamps: Reals,
    /// The rows of a matrix and an offset, which take a point to where the visual has unit size; and then a
    /// plane's half widths or a capsule's half length.
    pub(crate) places: Reals,
    /// The metres in a unit along each axis; then a factor on the material's colour, and what is added.
    pub(crate) coats: Reals,
    pub(crate) textures: Ints,
    /// The centre and the radius of a sphere around the visual.
    pub(crate) balls: Reals,
    /// For each group of visuals, a bit for those in each strip, then those shown, and those with shadows.
    pub(crate) masks: Ints,
    pub(crate) groups: usize,
}

/// A box around a visual.
pub(crate) struct Bounds {
    pub(crate) centre: Vec3<Trace>,
    /// From the centre to three faces.
    pub(crate) axes: [Vec3<Trace>; 3],
}

impl Bounds {
    pub(crate) fn new(assets: &Assets, figure: Figure, size: Vec3<Trace>, frame: Frame) -> Self {
        let (scale, [first, second]) = measures(figure, size);
        let (centre, half) = match figure {
            Figure::Plane => (Vec3::zero(), Vec3::new(first, second, 0.0)),
            Figure::Capsule => (Vec3::zero(), Vec3::new(1.0, 1.0, first + 1.0)),
            _ => assets
                .box_around(figure)
                .map_or((Vec3::zero(), vec3([1.0; 3])), |[at, half]| (vec3(at), vec3(half))),
        };
        let (turn, half) = (frame.rotation.to_matrix(), half.component_mul(scale).to_array());
        Self {
            centre: frame.position + turn * centre.component_mul(scale),
            axes: [0, 1, 2].map(|axis| turn.column(axis) * half[axis]),
        }
    }

    /// The greatest `normal · point` in the box, and a little more for rounding.
    fn reach(&self, normal: Vec3<Trace>) -> Real<Trace> {
        let [a, b, c] = self.axes.map(|axis| axis.dot(normal).abs());
        (a + b + c).mul_add(1.001, self.centre.dot(normal))
    }

    fn radius(&self) -> Real<Trace> {
        Vec3::from_fn(|axis| self.axes[axis].norm()).norm()
    }
}

/// The metres in a unit of a visual's own space, along each axis, and the sizes that are left there.
fn measures(figure: Figure, size: Vec3<Trace>) -> (Vec3<Trace>, [Real<Trace>; 2]) {
    let (none, [x, y, z]) = ([Real::from(0.0); 2], size.to_array().map(|size| size.max(THINNEST)));
    match figure {
        Figure::Plane => (vec3([1.0; 3]), [size.x, size.y].map(|half| half.gt(0.0).select(half, ENDLESS))),
        Figure::Sphere => (Vec3::new(x, x, x), none),
        Figure::Capsule => (Vec3::new(x, x, x), [y / x, none[1]]),
        Figure::Cylinder => (Vec3::new(x, x, y), none),
        Figure::Ellipsoid | Figure::Box | Figure::Mesh(_) | Figure::HeightField(_) => {
            (Vec3::new(x, y, z), none)
        }
    }
}

fn write(k: &Context<Trace>, field: Reals, first: usize, vectors: &[Vec3<Trace>], rest: &[Real<Trace>]) {
    let values = vectors.iter().flat_map(|vector| vector.to_array()).chain(rest.iter().copied());
    (first..).zip(values).for_each(|(row, value)| k.set(field, row, value));
}

fn bits(masks: impl Iterator<Item = Mask<Trace>>) -> Int<Trace> {
    masks.enumerate().fold(0.into(), |all, (bit, mask)| all | mask.select_int(1 << bit, 0))
}

impl View {
    pub(crate) fn new(scenery: &Scenery, strips: usize, layout: &mut Layout) -> Self {
        let (visuals, groups) = (scenery.visuals.len().max(1), scenery.visuals.len().div_ceil(GROUP));
        Self {
            wanted: layout.reals("wanted", 1),
            lens: layout.reals("lens", 4),
            sky: layout.reals("sky", 12),
            ambient: layout.reals("ambient", 3),
            lamps: layout.reals("lamps", LAMP * (1 + scenery.lights.len())),
            places: layout.reals("places", PLACE * visuals),
            coats: layout.reals("coats", COAT * visuals),
            textures: layout.ints("textures", visuals),
            balls: layout.reals("balls", BALL * visuals),
            masks: layout.ints("masks", (strips + 2) * groups.max(1)),
            groups,
        }
    }

    /// The stages that fill it. Each has one group of visuals, so that none is too long for a GPU.
    pub(crate) fn stages(
        &self,
        assets: &Assets,
        (sensor, pattern): (&Sensor, &Pattern),
        shot: impl Fn(&Context<Trace>) -> Shot,
    ) -> Vec<Stage> {
        let surroundings = Stage::recorded("view", |k| {
            let shot = shot(k);
            k.set(self.wanted, 0, shot.wanted.to_real());
            if pattern.kind == Kind::Camera {
                let [fx, fy, cx, cy] = shot.lens;
                write(k, self.lens, 0, &[], &[1.0 / fx, -cx / fx, -1.0 / fy, cy / fy]);
            }
            if sensor.color.is_some() {
                self.light(k, assets.scenery(), &shot);
            }
        });
        let groups = (0..self.groups).map(|group| {
            Stage::recorded(&format!("view of group {group}"), |k| {
                let shot = shot(k);
                k.when(shot.wanted, || self.sort(k, assets, (sensor, pattern), &shot, group));
            })
        });
        [surroundings].into_iter().chain(groups).collect()
    }

    fn light(&self, k: &Context<Trace>, scenery: &Scenery, Shot { pose, world, .. }: &Shot) {
        let [x, y, z] = pose.rotation.to_matrix().rows;
        write(k, self.sky, 0, &[x, y, z, world.sky], &[]);
        write(k, self.ambient, 0, &[world.ambient], &[]);
        write(k, self.lamps, 0, &[Vec3::zero(), vec3([0.0, 0.0, -1.0]), world.headlight], &[]);
        for (number, (light, lamp)) in scenery.lights.iter().zip(&world.lights).enumerate() {
            let own = Frame { position: lamp.position, ..Frame::from(&Default::default()) };
            let seen = pose.seeing(world.carry(scenery, light.frame, own, light.follow));
            let ahead = match light.follow {
                Follow::Target(_) => vec3([0.0, 0.0, -1.0]),
                _ => lamp.direction * (1.0 / lamp.direction.norm().max(THINNEST)),
            };
            write(
                k,
                self.lamps,
                (number + 1) * LAMP,
                &[seen.position, seen.rotation.rotate(ahead), lamp.color],
                &[],
            );
        }
    }

    /// Places a group's visuals, and finds the strips that each is in.
    fn sort(
        &self,
        k: &Context<Trace>,
        assets: &Assets,
        (sensor, pattern): (&Sensor, &Pattern),
        shot: &Shot,
        group: usize,
    ) {
        let visuals = group * GROUP..assets.scenery().visuals.len().min((group + 1) * GROUP);
        let placed: Vec<_> = visuals.clone().map(|visual| self.place(k, assets, shot, visual)).collect();
        let first = group * (pattern.strips + 2);
        let shown = || placed.iter().map(|(shown, _)| *shown);
        k.set(self.masks, first + pattern.strips, bits(shown()));
        let solid = shown().zip(visuals).map(|(shown, visual)| shown & assets.casts_shadow(visual));
        k.set(self.masks, first + pattern.strips + 1, bits(solid));

        let is_in_range = |bounds: &Bounds| match pattern.kind {
            Kind::Fan => (bounds.centre.norm() - bounds.radius()).lt(sensor.far),
            _ => {
                bounds.reach(vec3([0.0, 0.0, -1.0])).ge(sensor.near)
                    & bounds.reach(vec3([0.0, 0.0, 1.0])).ge(-sensor.far)
            }
        };
        let near: Vec<_> = placed.iter().map(|(shown, bounds)| *shown & is_in_range(bounds)).collect();
        k.repeat(pattern.strips, |strip| {
            let sides = [0, 4].map(|side| {
                let [a, b, c, d] =
                    [0, 1, 2, 3].map(|entry| k.lookup(pattern.sides, strip * 8 + (side + entry)));
                let [fx, fy, cx, cy] = shot.lens;
                match pattern.kind {
                    Kind::Camera => (Vec3::new(a * fx, -b * fy, -(a * cx + b * cy + c)), Real::from(0.0)),
                    // These rays lie on the sides themselves.
                    _ => (Vec3::new(a, b, c), d + 1e-4),
                }
            });
            let reaching = placed.iter().zip(&near).map(|((_, bounds), near)| {
                sides.into_iter().fold(*near, |all, (normal, offset)| all & bounds.reach(normal).ge(-offset))
            });
            k.set(self.masks, strip + first, bits(reaching));
        });
    }

    /// Writes one visual's rows. Returns whether it is shown, and where.
    fn place(
        &self,
        k: &Context<Trace>,
        assets: &Assets,
        shot: &Shot,
        number: usize,
    ) -> (Mask<Trace>, Bounds) {
        let visual = &assets.scenery().visuals[number];
        let Look { shown, size, color, recolor, tint, texture } = shot.world.visuals[number];
        let frame = shot.pose.seeing(shot.world.frames[visual.frame] * (&visual.pose).into());
        let (shown, bounds) =
            (shown & !assets.is_invisible(number), Bounds::new(assets, visual.figure, size, frame));
        if shown.constant() != Some(false) {
            let ((scale, rest), turn) = (measures(visual.figure, size), frame.rotation.to_matrix());
            let [x, y, z] = [0, 1, 2].map(|axis| turn.column(axis) * (1.0 / scale.to_array()[axis]));
            let offset = -Vec3::from_fn(|axis| [x, y, z][axis].dot(frame.position));
            write(k, self.places, number * PLACE, &[x, y, z, offset], &rest);
            let coat = [scale, tint * (1.0 - recolor), tint.component_mul(color) * recolor];
            write(k, self.coats, number * COAT, &coat, &[]);
            write(k, self.balls, number * BALL, &[bounds.centre], &[bounds.radius()]);
            k.set(self.textures, number, texture);
        }
        (shown, bounds)
    }
}
