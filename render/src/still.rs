//! One world at one moment, on the host.

use nalgebra::Quaternion;
use rollcage_kernels::{Real, Trace, Vec3};
use rollcage_scene::Scenery;
use rollcage_scene::model::{Pose, Rotation, Vector};
use rollcage_scene::scenery::{Figure, Follow};

use crate::view::Bounds;
use crate::{Assets, Frame, World};

/// A [`World`] whose values are all known.
#[derive(Clone)]
pub struct Still(World);

/// Arithmetic on constants folds, with or without a recording.
fn known(value: Real<Trace>) -> f64 {
    value.constant().expect("a still is made of constants")
}

fn vector(value: Vec3<Trace>) -> Vector {
    value.to_array().map(known).into()
}

fn pose(frame: Frame) -> Pose {
    let rotation = Quaternion::from_parts(known(frame.rotation.w), vector(frame.rotation.v));
    Pose::from_parts(vector(frame.position).into(), Rotation::new_normalize(rotation))
}

impl Still {
    /// The scenery as [`World::new`] has it, with its first frames at these poses.
    pub fn posed(scenery: &Scenery, frames: &[Pose]) -> Self {
        let mut world = World::new(scenery);
        world.frames.iter_mut().zip(frames).for_each(|(frame, pose)| *frame = pose.into());
        Self(world)
    }

    /// From what [`World::store`] wrote.
    pub fn from_rows(rows: Vec<f64>) -> Self {
        let mut rest = rows[3..].iter();
        let mut next = || Real::from(*rest.next().expect("the rows are those of a whole world"));
        Self(World::read([0, 1, 2].map(|list| rows[list] as usize), &mut next))
    }

    pub(crate) fn rows(&self) -> Vec<f64> {
        self.0.values().into_iter().map(known).collect()
    }

    /// Where one of its frames is.
    pub fn frame(&self, frame: usize) -> Pose {
        pose(self.0.frames[frame])
    }

    /// The moment that is a `share` of the way from an `earlier` one to this. A frame that has gone `furthest` m
    /// or more has jumped, and is where it is now.
    pub fn after(&self, earlier: &Self, share: f64, furthest: f64) -> Self {
        let mut world = self.0.clone();
        for (at, frame) in world.frames.iter_mut().enumerate() {
            let (from, to) = (earlier.frame(at), self.frame(at));
            if (to.translation.vector - from.translation.vector).norm() < furthest {
                *frame = (&from.try_lerp_slerp(&to, share, 1e-9).unwrap_or(to)).into();
            }
        }
        Self(world)
    }

    /// Shows or hides a visual.
    pub fn show(&mut self, visual: usize, shown: bool) {
        self.0.visuals[visual].shown = shown.into();
    }

    /// Whether a visual is shown.
    pub fn is_shown(&self, visual: usize) -> bool {
        self.0.visuals[visual].shown.constant() == Some(true)
    }

    /// The same moment in a scenery that has more frames, visuals or lights after those of this one's, and
    /// perhaps other ambient light.
    pub fn extended(&self, scenery: &Scenery) -> Self {
        let (mut world, own) = (World::new(scenery), &self.0);
        world.frames[..own.frames.len()].copy_from_slice(&own.frames);
        world.visuals[..own.visuals.len()].copy_from_slice(&own.visuals);
        world.lights[..own.lights.len()].copy_from_slice(&own.lights);
        Self(World { sky: own.sky, ..world })
    }

    /// See [`World::mount`].
    pub fn mount(&self, scenery: &Scenery, frame: usize, place: &Pose, follow: Follow) -> Pose {
        pose(self.0.mount(scenery, frame, place, follow))
    }

    /// The least and greatest corners of a box around a visual, in the world's frame. One that is hidden or
    /// endless has none.
    pub fn bounds(&self, assets: &Assets, visual: usize) -> Option<[Vector; 2]> {
        let (drawn, size) = (&assets.scenery().visuals[visual], self.0.visuals[visual].size);
        let is_endless = drawn.figure == Figure::Plane && vector(size).xy().min() <= 0.0;
        (self.is_shown(visual) && !assets.is_invisible(visual) && !is_endless).then(|| {
            let bounds =
                Bounds::new(assets, drawn.figure, size, self.0.frames[drawn.frame] * (&drawn.pose).into());
            let half: Vector = bounds.axes.into_iter().map(|axis| vector(axis).abs()).sum();
            [vector(bounds.centre) - half, vector(bounds.centre) + half]
        })
    }
}
