//! How a swarm looks to its first drone, whose frame is the scenery's second.

use rollcage_kernels::{Quat, Reals, Vec3};
use rollcage_render::{Frame, World};
use rollcage_sim::scene::Scenery;
use rollcage_sim::scene::model::{Pose, Vector};
use rollcage_sim::scene::scenery::{Figure, Material, Visual};

use super::{K, Swarm};
use crate::course::marker_material;
use crate::robot::DRONE_FRAME;

/// Pillars are drawn only this much higher than anything flies, so that a camera can see in. In m.
const HEADROOM: f64 = 0.3;

impl Swarm {
    /// Adds a frame for each other drone, each goal and each pillar to the scenery of one drone.
    pub(crate) fn draw(&self, scenery: &mut Scenery) {
        let drone: Vec<Visual> =
            scenery.visuals.iter().filter(|visual| visual.frame == DRONE_FRAME).cloned().collect();
        let stone = scenery.materials.len();
        scenery.materials.extend([Material::colored([0.62, 0.5, 0.38]), marker_material()]);
        let half = 0.5 * (self.config.heights[1] + HEADROOM);
        let pillar = Visual::new(
            "pillar",
            0,
            Figure::Cylinder,
            Vector::new(self.config.pillar_radius, half, 0.0),
            stone,
        );
        let pillar = vec![Visual { pose: Pose::translation(0.0, 0.0, half), ..pillar }];
        let goal =
            vec![Visual::new("goal", 0, Figure::Sphere, Vector::new(0.5 * self.radius, 0.0, 0.0), stone + 1)];
        for (parts, count) in
            [(drone, self.count() - 1), (goal, self.count()), (pillar, self.config.pillars())]
        {
            for number in 0..count {
                let frame = scenery.frames.len();
                scenery.frames.push(Pose::identity());
                let copy = |part: &Visual| Visual {
                    name: format!("swarm/{number}/{}", part.name),
                    frame,
                    ..part.clone()
                };
                scenery.visuals.extend(parts.iter().map(copy));
            }
        }
    }

    /// The state must be bound for reading only.
    pub(crate) fn pose(&self, k: &K, world: &mut World) {
        let (count, [own_world, _]) = (self.count(), self.seat(k));
        for drone in 0..count {
            let column = k.lookup(self.worlds, 0) * drone as i32 + own_world;
            let read = |field: Reals, row: usize| k.window(field, column, 0, field.len()).get(row);
            let turn = |row: usize| read(self.drone.orientation, row);
            world.frames[DRONE_FRAME + drone] = Frame {
                position: Vec3::from_fn(|axis| read(self.drone.position, axis)),
                rotation: Quat { w: turn(0), v: Vec3::from_fn(|axis| turn(1 + axis)) },
            };
            world.frames[DRONE_FRAME + count + drone].position = Vec3::from_fn(|axis| read(self.goal, axis));
        }
        for pillar in 0..self.config.pillars() {
            let [x, y] = [0, 1].map(|axis| k.get(self.pillars, 2 * pillar + axis));
            world.frames[DRONE_FRAME + 2 * count + pillar].position = Vec3::new(x, y, 0.0);
        }
    }
}
