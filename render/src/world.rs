//! One world at one moment, as values of a recording.

use std::f64::consts::FRAC_PI_2;
use std::ops::Mul;

use rollcage_kernels::{Context, Int, Mask, Quat, Real, Reals, Trace, Vec3};
use rollcage_scene::Scenery;
use rollcage_scene::model::Pose;
use rollcage_scene::scenery::Follow;

pub(crate) fn vec3(values: impl Into<[f64; 3]>) -> Vec3<Trace> {
    let [x, y, z] = values.into();
    Vec3::new(x, y, z)
}

/// A pose.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// Its origin, in m.
    pub position: Vec3<Trace>,
    /// Of unit length.
    pub rotation: Quat<Trace>,
}

impl Frame {
    /// That of a camera at `from` that looks towards `at`, with the world's z up.
    pub fn looking(from: Vec3<Trace>, at: Vec3<Trace>) -> Self {
        let ahead = at - from;
        let (yaw, pitch) = (ahead.y.atan2(ahead.x), ahead.z.atan2(Vec3::new(ahead.x, ahead.y, 0.0).norm()));
        let turn = Quat::from_axis_angle(Vec3::new(0.0, 0.0, 1.0), yaw - FRAC_PI_2);
        Self {
            position: from,
            rotation: turn * Quat::from_axis_angle(Vec3::new(1.0, 0.0, 0.0), pitch + FRAC_PI_2),
        }
    }

    /// `other`, as seen from this frame.
    pub(crate) fn seeing(self, other: Self) -> Self {
        let back = self.rotation.conjugate();
        Self { position: back.rotate(other.position - self.position), rotation: back * other.rotation }
    }

    /// The position, then w, x, y and z.
    pub(crate) fn values(self) -> impl Iterator<Item = Real<Trace>> {
        self.position.to_array().into_iter().chain(self.rotation.to_array())
    }

    /// From [`values`](Self::values).
    pub(crate) fn read(next: &mut impl FnMut() -> Real<Trace>) -> Self {
        Self { position: read_vec3(next), rotation: Quat { w: next(), v: read_vec3(next) } }
    }
}

fn read_vec3(next: &mut impl FnMut() -> Real<Trace>) -> Vec3<Trace> {
    Vec3::new(next(), next(), next())
}

impl From<&Pose> for Frame {
    fn from(pose: &Pose) -> Self {
        let rotation = Quat { w: pose.rotation.w.into(), v: vec3(pose.rotation.imag()) };
        Self { position: vec3(pose.translation.vector), rotation }
    }
}

impl Mul for Frame {
    type Output = Self;
    fn mul(self, inner: Self) -> Self {
        Self {
            position: self.position + self.rotation.rotate(inner.position),
            rotation: self.rotation * inner.rotation,
        }
    }
}

/// What may differ between worlds in a visual.
#[derive(Clone, Copy)]
pub struct Look {
    /// Whether rays can hit it.
    pub shown: Mask<Trace>,
    /// As in its [`Visual`](rollcage_scene::scenery::Visual).
    pub size: Vec3<Trace>,
    /// A linear colour.
    pub color: Vec3<Trace>,
    /// From 0 to 1: how far `color` takes the place of its materials' colours.
    pub recolor: Real<Trace>,
    /// A factor on its colour.
    pub tint: Vec3<Trace>,
    /// The texture that takes the place of its materials', or −1. Without a mapping, a copy covers 1 m.
    pub texture: Int<Trace>,
}

/// What may differ between worlds in a [`Light`](rollcage_scene::scenery::Light).
#[derive(Clone, Copy, Debug)]
pub struct Lamp {
    /// In the light's frame, in m.
    pub position: Vec3<Trace>,
    /// In the light's frame, at any length.
    pub direction: Vec3<Trace>,
    /// Linear.
    pub color: Vec3<Trace>,
}

/// All that may differ between worlds in a [`Scenery`]. Each list is in the scenery's order.
#[derive(Clone)]
pub struct World {
    /// In the world's frame.
    pub frames: Vec<Frame>,
    /// One for each visual.
    pub visuals: Vec<Look>,
    /// One for each light.
    pub lights: Vec<Lamp>,
    /// The light from all sides.
    pub ambient: Vec3<Trace>,
    /// The light from the camera.
    pub headlight: Vec3<Trace>,
    /// A factor on the sky's colour.
    pub sky: Vec3<Trace>,
}

/// What a sensor looks from and at, in one world.
#[derive(Clone)]
pub struct Shot {
    /// Where it does not hold, the film keeps what it had, at almost no cost.
    pub wanted: Mask<Trace>,
    /// The sensor, in the world's frame.
    pub pose: Frame,
    /// A camera's [`Lens::values`](crate::Lens::values).
    pub lens: [Real<Trace>; 4],
    /// What it sees.
    pub world: World,
}

impl World {
    /// The scenery as drawn, with the groups 0 to 2 and the first alternative of each choice. It is all constants.
    pub fn new(scenery: &Scenery) -> Self {
        let white = vec3([1.0; 3]);
        let visuals = scenery.visuals.iter().map(|visual| Look {
            shown: ((0..=2).contains(&visual.group)
                && visual.alternative.is_none_or(|[_, which]| which == 0))
            .into(),
            size: vec3(visual.size),
            color: white,
            recolor: 0.0.into(),
            tint: white,
            texture: (-1).into(),
        });
        let lights = scenery.lights.iter().map(|light| Lamp {
            position: vec3(light.position),
            direction: vec3(light.direction),
            color: vec3(light.color),
        });
        Self {
            frames: scenery.frames.iter().map(Frame::from).collect(),
            visuals: visuals.collect(),
            lights: lights.collect(),
            ambient: vec3(scenery.ambient),
            headlight: vec3(scenery.headlight),
            sky: white,
        }
    }

    /// Where in the world a camera is, that has this `pose` in one of the frames.
    pub fn mount(&self, scenery: &Scenery, frame: usize, pose: &Pose, follow: Follow) -> Frame {
        self.carry(scenery, frame, pose.into(), follow)
    }

    pub(crate) fn carry(&self, scenery: &Scenery, frame: usize, pose: Frame, follow: Follow) -> Frame {
        let carrier = self.frames[frame];
        match follow {
            Follow::Fixed => carrier * pose,
            Follow::Track => {
                Frame { position: carrier.position, ..Frame::from(&scenery.frames[frame]) } * pose
            }
            Follow::Target(target) => Frame::looking((carrier * pose).position, self.frames[target].position),
        }
    }

    /// How many values [`store`](Self::store) writes.
    pub fn rows(scenery: &Scenery) -> usize {
        Self::new(scenery).values().len()
    }

    /// Writes it down, for [`Still::from_rows`](crate::Still::from_rows).
    pub fn store(&self, k: &Context<Trace>, field: Reals) {
        self.values().into_iter().enumerate().for_each(|(row, value)| k.set(field, row, value));
    }

    /// The lengths of its three lists, and then all its numbers.
    pub(crate) fn values(&self) -> Vec<Real<Trace>> {
        let counts = [self.frames.len(), self.visuals.len(), self.lights.len()];
        let mut values: Vec<_> = counts.map(|count| Real::from(count as f64)).into();
        values.extend(self.frames.iter().flat_map(|frame| frame.values()));
        for look in &self.visuals {
            values.extend([look.shown.to_real(), look.recolor, look.texture.to_real()]);
            values.extend([look.size, look.color, look.tint].into_iter().flat_map(Vec3::to_array));
        }
        let lamps = self.lights.iter().flat_map(|lamp| [lamp.position, lamp.direction, lamp.color]);
        values.extend(lamps.chain([self.ambient, self.headlight, self.sky]).flat_map(Vec3::to_array));
        values
    }

    /// From the lengths of its lists, and the [`values`](Self::values) that follow them.
    pub(crate) fn read(
        [frames, visuals, lights]: [usize; 3],
        next: &mut impl FnMut() -> Real<Trace>,
    ) -> Self {
        Self {
            frames: (0..frames).map(|_| Frame::read(next)).collect(),
            visuals: (0..visuals)
                .map(|_| Look {
                    shown: next().gt(0.0),
                    recolor: next(),
                    texture: next().to_int(),
                    size: read_vec3(next),
                    color: read_vec3(next),
                    tint: read_vec3(next),
                })
                .collect(),
            lights: (0..lights)
                .map(|_| Lamp {
                    position: read_vec3(next),
                    direction: read_vec3(next),
                    color: read_vec3(next),
                })
                .collect(),
            ambient: read_vec3(next),
            headlight: read_vec3(next),
            sky: read_vec3(next),
        }
    }
}
