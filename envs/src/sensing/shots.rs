//! The world as each sensor sees it, and the sensors' part in a task's stages.

use rollcage_kernels::{Context, Mask, Real, Trace};
use rollcage_render::{Frame, Shot, World};
use rollcage_sim::scene::Scenery;

use super::looks::Parameter;
use super::view::{Place, View};
use crate::robot::Robot;
use crate::{Scope, TaskModel};

/// The world as it is now, with the visuals of every group shown.
pub(super) fn posed(robot: &dyn Robot, scenery: &Scenery, scope: &Scope<'_>) -> World {
    let mut world = World::new(scenery);
    world.visuals.iter_mut().for_each(|look| look.shown = true.into());
    robot.pose(scope, scenery, &mut world);
    world
}

/// Hides what a sensor does not see, and finds where it is.
fn look_from(view: &View, scenery: &Scenery, world: &mut World) -> Frame {
    world.visuals.iter_mut().zip(&view.sees).for_each(|(look, sees)| look.shown &= Mask::from(*sees));
    let Place { frame, pose, follow } = view.place;
    world.mount(scenery, frame, &pose, follow)
}

impl TaskModel {
    fn world(&self, k: &Context<Trace>, scenery: &Scenery) -> World {
        posed(self.robot.as_ref(), scenery, &Scope::new(k, &self.vocabulary))
    }

    /// Gives a world this episode's textures, colours and lights.
    fn dress(&self, k: &Context<Trace>, world: &mut World) {
        self.sensing.outfits.iter().for_each(|outfit| outfit.apply(self.clock.stream(k), world));
        self.sensing.looks.apply(k, world);
    }

    /// The world as a picture shows it.
    pub(crate) fn still(&self, k: &Context<Trace>, scenery: &Scenery) -> World {
        let mut world = self.world(k, scenery);
        for (look, visual) in world.visuals.iter_mut().zip(&scenery.visuals) {
            look.shown &= Mask::from((0..=2).contains(&visual.group));
        }
        self.dress(k, &mut world);
        world
    }

    pub(super) fn camera_shot(
        &self,
        k: &Context<Trace>,
        scenery: &Scenery,
        at: usize,
        wanted: Mask<Trace>,
    ) -> Shot {
        let (camera, looks) = (&self.sensing.cameras[at], &self.sensing.looks);
        let mut world = self.world(k, scenery);
        if let Some(latch) = &camera.latch {
            latch.load(k, &mut world);
        }
        self.dress(k, &mut world);
        let pose = looks.misplace(k, at, look_from(&camera.view, scenery, &mut world));
        let ([fx, fy, cx, cy], zoom) = (camera.lens.values(), looks.factor(k, Parameter::FocalLength, at));
        Shot { wanted, pose, lens: [fx * zoom, fy * zoom, cx, cy], world }
    }

    pub(super) fn scanner_shot(
        &self,
        k: &Context<Trace>,
        scenery: &Scenery,
        at: usize,
        wanted: Mask<Trace>,
    ) -> Shot {
        let (scanner, mut world) = (&self.sensing.scanners[at], self.world(k, scenery));
        let pose = scanner.origin(look_from(&scanner.view, scenery, &mut world));
        Shot { wanted, pose, lens: [1.0, 1.0, 0.0, 0.0].map(Real::from), world }
    }

    /// Forgets the last episode's readings and draws this one's looks. `strength` gives that of a table.
    pub(crate) fn reset_sensors(&self, k: &Context<Trace>, strength: &dyn Fn(&str) -> Real<Trace>) {
        self.sensing.scanners.iter().for_each(|scanner| scanner.clear(k));
        for variable in self.sensing.looks.variables() {
            variable.draw(k, self.clock.stream(k), strength(&variable.key));
        }
    }

    /// Keeps the world for each camera that is due, and whose image then holds.
    pub(crate) fn expose(&self, k: &Context<Trace>) {
        for camera in &self.sensing.cameras {
            if let (Some(latch), Some(wardrobe)) = (&camera.latch, self.sensing.in_use()) {
                k.when(camera.view.is_due(k), || latch.store(k, self.world(k, &wardrobe.scenery)));
            }
        }
    }
}
